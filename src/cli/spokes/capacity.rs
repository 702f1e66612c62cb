//! `placement-hub report-capacity`.

use crate::cli::connection::Connection;
use crate::client::describe;
use crate::grpc::proto::ReportCapacityRequest;
use crate::grpc::proto::capacity_service_client::CapacityServiceClient;
use crate::model::{Resources, parse_resources};

#[derive(clap::Args)]
pub struct Options {
    /// What is free in the whole cluster, such as nvidia.com/gpu=4,cpu=16
    #[arg(long, env = "PLACEMENT_HUB_FREE", value_name = "AMOUNTS", value_parser = parse_resources)]
    free: Resources,
    /// What is free on the node that has the most
    #[arg(long, env = "PLACEMENT_HUB_LARGEST_NODE", value_name = "AMOUNTS", value_parser = parse_resources)]
    largest_node: Option<Resources>,
    #[command(flatten)]
    connection: Connection,
}

impl Options {
    pub async fn run(self) -> anyhow::Result<()> {
        let wire = |amounts: Resources| amounts.iter().map(|(name, it)| (name.to_string(), it.to_string())).collect();
        let (free, largest_node) = (wire(self.free), wire(self.largest_node.unwrap_or_default()));
        let request = ReportCapacityRequest { cluster: String::new(), free, largest_node };
        CapacityServiceClient::new(self.connection.connect().await?)
            .report_capacity(request)
            .await
            .map_err(describe)?;
        Ok(())
    }
}
