//! The commands of and about spokes.

mod agent;
mod assignments;
mod capacity;
mod roster;

use std::process::ExitCode;

use super::block_on;
use crate::grpc::proto::WatchAssignmentsRequest;
use crate::schedule::Plugins;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Show what a cluster should run
    Assignments(assignments::Options),
    /// Keep a JSON file of this cluster's assignments current, and run a command on each change
    Agent(agent::Options),
    /// Tell the hub what this cluster has free; it counts for three minutes
    ReportCapacity(capacity::Options),
    /// Show which spokes are connected, and which are behind
    Spokes(roster::Options),
}

impl Command {
    pub fn run(self, _plugins: Plugins) -> anyhow::Result<ExitCode> {
        match self {
            Self::Assignments(options) => block_on(options.run()),
            Self::Agent(options) => block_on(options.run()),
            Self::ReportCapacity(options) => block_on(options.run()),
            Self::Spokes(options) => block_on(options.run()),
        }?;
        Ok(ExitCode::SUCCESS)
    }
}

/// Whose assignments, and which of them.
#[derive(clap::Args)]
struct Scope {
    /// The ManagedCluster [default: the one that the credentials are for]
    #[arg(env = "PLACEMENT_HUB_CLUSTER")]
    cluster: Option<String>,
    /// Only Placements in this namespace
    #[arg(short, long, env = "PLACEMENT_HUB_NAMESPACE")]
    namespace: Option<String>,
    /// Only Placements with these labels, such as tier=web
    #[arg(short = 'l', long, env = "PLACEMENT_HUB_SELECTOR")]
    selector: Option<String>,
}

impl Scope {
    fn request(self) -> WatchAssignmentsRequest {
        WatchAssignmentsRequest {
            cluster: self.cluster.unwrap_or_default(),
            namespace: self.namespace.unwrap_or_default(),
            label_selector: self.selector.unwrap_or_default(),
            revision: String::new(),
        }
    }
}

/// Tells of a problem that the command outlives.
fn warn(problem: impl std::fmt::Display) {
    eprintln!("warning: {}", crate::text::printable(&problem.to_string()));
}
