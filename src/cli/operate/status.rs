//! `status`.

use std::process::ExitCode;

use itertools::Itertools;

use super::{AMISS, Configured, Found, Whereabouts};
use crate::cli::output::Format;
use crate::install::{History, Status};

/// A table names this many Placements in a row.
const NAMED: usize = 5;

#[derive(clap::Args)]
pub struct Show {
    /// The hub's namespace [default: where it is installed]
    #[arg(short, long, env = "PLACEMENT_HUB_NAMESPACE")]
    namespace: Option<String>,
    /// The leader's --http-listen, for the history's lag [default: its pod, through the API server]
    #[arg(long, env = "PLACEMENT_HUB_HTTP_ADDRESS", value_name = "HOST:PORT")]
    http_address: Option<String>,
    #[arg(short, long, value_enum, default_value_t, env = "PLACEMENT_HUB_OUTPUT")]
    output: Format,
    #[command(flatten)]
    whereabouts: Whereabouts,
}

impl Show {
    pub async fn run(self, configured: Configured) -> anyhow::Result<ExitCode> {
        let Found { cluster, installation, .. } = self.whereabouts.find(self.namespace.as_deref(), &configured).await?;
        let status = installation.status(&cluster, self.http_address.as_deref()).await?;
        self.output.print(&status, &["ITEM", "STATE"], rows(&status))?;
        Ok(if status.problems.is_empty() { ExitCode::SUCCESS } else { ExitCode::from(AMISS) })
    }
}

fn rows(status: &Status) -> impl Iterator<Item = Vec<String>> {
    let writer = match &status.writer {
        None => "nobody".into(),
        writer if *writer == status.leader => "this hub".into(),
        Some(other) => other.clone(),
    };
    let history = match &status.history {
        History::Known { database_up: true, lag_seconds } => format!("{lag_seconds} s"),
        History::Known { lag_seconds, .. } => format!("{lag_seconds} s, and the database is down"),
        History::Unknown { unknown } => format!("unknown: {unknown}"),
    };
    let healthy = status.problems.is_empty().then(|| "ok".into());
    let health = healthy.into_iter().chain(status.problems.clone()).map(|state| ("Health", state));
    let replicas = status.available_replicas.map(|count| ("Replicas", format!("{count} available")));
    let rest = [
        ("Leader", status.leader.clone().unwrap_or("none".into())),
        ("Mode", status.mode.unwrap_or("none").into()),
        ("Decisions written by", writer),
        ("OCM's controller", if status.ocm_parked { "parked" } else { "not parked" }.into()),
        ("History lag", history),
        ("Placements", status.placements.to_string()),
        ("Handed over", some_of(&status.handed_over)),
        ("Evictions held in", some_of(&status.evictions_held)),
    ];
    health.chain(replicas).chain(rest).map(|(item, state)| vec![item.into(), state])
}

fn some_of(names: &[String]) -> String {
    match names.len() {
        0 => "none".into(),
        1..=NAMED => names.join(", "),
        count => format!("{} and {} more", names.iter().take(NAMED).format(", "), count - NAMED),
    }
}
