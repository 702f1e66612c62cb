//! `placement-hub spokes`.

use jiff::Timestamp;
use serde::Serialize;

use super::warn;
use crate::cli::connection::Connection;
use crate::cli::output::Format;
use crate::client::{assignment_client, describe};
use crate::grpc::proto::{self, ListSpokesRequest, SpokeProgress};

const HEADER: [&str; 8] = ["CLUSTER", "AGENT", "CONNECTED", "SINCE", "STATE", "BEHIND SINCE", "ACKNOWLEDGED", "ERROR"];

#[derive(clap::Args)]
pub struct Options {
    /// Only this ManagedCluster
    #[arg(env = "PLACEMENT_HUB_CLUSTER")]
    cluster: Option<String>,
    /// Only agents that are behind or failing
    #[arg(long, env = "PLACEMENT_HUB_BEHIND")]
    behind: bool,
    /// How to print
    #[arg(short, long, env = "PLACEMENT_HUB_OUTPUT", value_enum, default_value_t)]
    output: Format,
    #[command(flatten)]
    connection: Connection,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Spoke {
    cluster: String,
    agent: String,
    connected: bool,
    since: Option<Timestamp>,
    state: &'static str,
    behind_since: Option<Timestamp>,
    acknowledged: Option<Timestamp>,
    revision: String,
    error: String,
}

impl Options {
    pub async fn run(self) -> anyhow::Result<()> {
        let request = ListSpokesRequest { cluster: self.cluster.unwrap_or_default() };
        let mut client = assignment_client(self.connection.connect().await?);
        let list = client.list_spokes(request).await.map_err(describe)?.into_inner();
        if !list.warning.is_empty() {
            warn(&list.warning);
        }
        let spokes = list.spokes.into_iter().filter(|spoke| !self.behind || spoke.behind_time.is_some());
        let spokes: Vec<Spoke> = spokes.map(Spoke::from).collect();
        self.output.print(&spokes, &HEADER, spokes.iter().map(Spoke::row))
    }
}

impl From<proto::Spoke> for Spoke {
    fn from(spoke: proto::Spoke) -> Self {
        let time = |time: Option<prost_types::Timestamp>| Timestamp::from_second(time?.seconds).ok();
        Self {
            state: match spoke.progress() {
                SpokeProgress::Unspecified => "unreported",
                SpokeProgress::Current => "current",
                SpokeProgress::Behind => "behind",
                SpokeProgress::Failing => "failing",
            },
            since: time(spoke.connection_time),
            behind_since: time(spoke.behind_time),
            acknowledged: time(spoke.acknowledge_time),
            cluster: spoke.cluster,
            agent: spoke.agent,
            connected: spoke.connected,
            revision: spoke.revision,
            error: spoke.error,
        }
    }
}

impl Spoke {
    fn row(&self) -> Vec<String> {
        let time = |time: Option<Timestamp>| time.map(|time| time.to_string()).unwrap_or_default();
        vec![
            self.cluster.clone(),
            self.agent.trim_start_matches("system:open-cluster-management:").into(),
            if self.connected { "yes" } else { "no" }.into(),
            time(self.since),
            self.state.into(),
            time(self.behind_since),
            time(self.acknowledged),
            self.error.clone(),
        ]
    }
}
