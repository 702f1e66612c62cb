//! The commands that need no hub.

mod report;

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use jiff::Timestamp;
use rustc_hash::FxHashMap;

use super::output::Format;
use crate::engine::{Engine, Settings};
use crate::manifests::{self, Id, Manifest, Problem};
use crate::model::{Kind, Membership, Object};
use crate::schedule::Plugins;

/// The exit code when the plan was printed, but a Placement or a set in it is misconfigured.
const MISCONFIGURED: u8 = 1;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Schedule the Placements in some manifests, offline, and print the result
    #[command(after_help = "Exit codes: 0 fine, 1 something is misconfigured, 2 the input is unreadable.")]
    Plan(Plan),
    /// Print the CustomResourceDefinitions, for a hub that does not have OCM's
    Crds,
}

#[derive(clap::Args)]
pub struct Plan {
    /// YAML or JSON: a file, a folder, or - for standard input
    #[arg(short, long, value_name = "PATH", required = true, num_args = 1.., env = "PLACEMENT_HUB_FILENAME")]
    filename: Vec<PathBuf>,
    /// JSON and YAML give a List of the Placements and their PlacementDecisions
    #[arg(short, long, value_enum, default_value_t, env = "PLACEMENT_HUB_OUTPUT")]
    output: Format,
    /// The time against which tolerations and scores expire, such as 2026-01-31T08:00:00Z [default: now]
    #[arg(long, value_name = "TIME", value_parser = parse_time, env = "PLACEMENT_HUB_AT")]
    at: Option<Timestamp>,
}

/// A date or a time without an offset is in UTC, like every time in a manifest.
fn parse_time(text: &str) -> Result<Timestamp, String> {
    let in_utc = || jiff::tz::Offset::UTC.to_timestamp(text.parse()?);
    text.parse().or_else(|_| in_utc()).map_err(|_| "write a date, or a time such as 2026-01-31T08:00:00Z".into())
}

impl Command {
    pub fn run(self, plugins: Plugins) -> anyhow::Result<ExitCode> {
        match self {
            Self::Plan(plan) => plan.run(plugins),
            Self::Crds => {
                io::stdout().write_all(serde_saphyr::to_string_multiple(&crate::api::crds())?.as_bytes())?;
                Ok(ExitCode::SUCCESS)
            }
        }
    }
}

impl Plan {
    fn run(self, plugins: Plugins) -> anyhow::Result<ExitCode> {
        let loaded = manifests::read_paths(&self.filename)?;
        let now = self.at.unwrap_or_else(Timestamp::now);
        let mut engine = Engine::offline(Settings::new(plugins), loaded.objects(), now);
        engine.settle(now);

        let by_id: FxHashMap<Id, &Manifest> = loaded.manifests.iter().map(|it| (it.id(), it)).collect();
        let published = engine.published();
        let errors = mistakes(&engine, &loaded.manifests, &by_id);
        Problem::summarise(&loaded.warnings).for_each(|warning| eprintln!("warning: {warning}"));
        if published.is_empty() {
            eprintln!("warning: the input holds no Placement");
        }
        let printed = report::print(self.output, &published, &by_id);
        Problem::summarise(&errors).for_each(|error| eprintln!("error: {error}"));
        if errors.is_empty() { printed.map(|()| ExitCode::SUCCESS) } else { Ok(ExitCode::from(MISCONFIGURED)) }
    }
}

/// Everything that is misconfigured, by file and line.
fn mistakes(engine: &Engine, manifests: &[Manifest], by_id: &FxHashMap<Id, &Manifest>) -> Vec<Problem> {
    let refused = manifests.iter().flat_map(|manifest| manifest.refusals.clone());
    let broken_sets = manifests.iter().filter_map(|manifest| match &manifest.object {
        Object::ClusterSet(set) if let Membership::Broken(mistake) = &set.members => Some(manifest.locate(mistake)),
        _ => None,
    });
    let in_placements = engine.mistakes().into_iter().filter_map(|(key, mistake)| {
        let manifest = by_id.get(&(Kind::Placement, key))?;
        manifest.refusals.is_empty().then(|| manifest.locate(&mistake))
    });
    let mut problems: Vec<Problem> = refused.chain(broken_sets).chain(in_placements).collect();
    problems.sort_by(|a, b| (&a.file, a.line).cmp(&(&b.file, b.line)));
    problems
}
