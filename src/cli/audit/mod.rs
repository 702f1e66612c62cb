//! Questions about the past.

mod decisions;
mod history;
mod remarks;
mod transfer;

use std::process::ExitCode;

use jiff::{Timestamp, Zoned};
use serde::Serialize;

use super::block_on;
use super::connection::Connection;
use super::output::Format;
use crate::client::Channel;
use crate::grpc::audit::wire::from_wire;
use crate::grpc::proto::{self, audit_service_client::AuditServiceClient};
use crate::model::Key;
use crate::schedule::Plugins;

/// The decisions of a whole fleet are more than gRPC's usual 4 MiB.
const LARGEST_ANSWER: usize = 512 << 20;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Show which clusters entered and left Placements, when and why
    History(Box<history::Options>),
    /// Show what was selected, now or at an earlier time
    Decisions(decisions::StateOptions),
    /// Show what was gained and lost between two times
    Diff(decisions::DiffOptions),
    /// Show what the history holds besides changes, such as spokes' acknowledgements
    Remarks(remarks::Options),
}

impl Command {
    pub fn run(self, _plugins: Plugins) -> anyhow::Result<ExitCode> {
        match self {
            Self::History(options) => block_on(options.run()),
            Self::Decisions(options) => block_on(options.run()),
            Self::Diff(options) => block_on(options.run()),
            Self::Remarks(options) => block_on(options.run()),
        }?;
        Ok(ExitCode::SUCCESS)
    }
}

/// What every question has: what it is about, how to print the answer, and whom to ask.
#[derive(clap::Args)]
struct Question {
    /// Only this Placement
    #[arg(value_name = "NAMESPACE/NAME")]
    placement: Option<Key>,
    /// Only Placements in this namespace
    #[arg(short, long, conflicts_with = "placement")]
    namespace: Option<String>,
    /// Only this cluster
    #[arg(long)]
    cluster: Option<String>,
    #[arg(short, long, env = "PLACEMENT_HUB_OUTPUT", value_enum, default_value_t, value_name = "FORMAT")]
    output: Format,
    #[command(flatten)]
    connection: Connection,
}

impl Question {
    async fn client(&self) -> anyhow::Result<AuditServiceClient<Channel>> {
        Ok(AuditServiceClient::new(self.connection.connect().await?).max_decoding_message_size(LARGEST_ANSWER))
    }

    /// The namespace, Placement and cluster of a request.
    fn subject(&self) -> (String, String, String) {
        let Key { namespace, name } = self.placement.clone().unwrap_or_default();
        (self.namespace.clone().unwrap_or(namespace.into()), name.into(), self.cluster.clone().unwrap_or_default())
    }

    /// Tables have the local time, to the second. Scripts get all of it, in UTC.
    fn show(&self, time: Timestamp) -> String {
        if self.output == Format::Table { local(time) } else { time.to_string() }
    }
}

fn time(text: &str) -> Result<Timestamp, String> {
    crate::history::parse_time(text, &Zoned::now())
}

fn local(time: Timestamp) -> String {
    time.to_zoned(jiff::tz::TimeZone::system()).strftime("%F %T").to_string()
}

#[derive(Clone, PartialEq, Serialize)]
struct Gap {
    since: Timestamp,
    until: Timestamp,
    reason: String,
}

impl Gap {
    /// Also tells of it on stderr, so that no format hides it.
    fn reported(gap: proto::Gap) -> Self {
        let (since, until) = (from_wire(gap.since).unwrap_or_default(), from_wire(gap.until).unwrap_or_default());
        let reason = crate::text::printable(&gap.reason);
        eprintln!("warning: changes may be missing from {} to {}: {reason}", local(since), local(until));
        Self { since, until, reason }
    }
}
