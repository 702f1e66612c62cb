//! Runs the engine: feeds it updates and the time, evaluates its CEL, and carries out its writes.

use std::sync::Arc;

use prometheus_client::registry::Registry;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use crate::engine::Settings;
use crate::model::Authority;
use crate::ports::{Journal, Publisher, Snapshots, Updates};

pub struct Connections {
    pub updates: Updates,
    pub authority: watch::Receiver<Authority>,
    pub publisher: Arc<dyn Publisher>,
    pub journal: Arc<dyn Journal>,
}

pub struct Scheduler(crate::ports::SnapshotRequests);

impl Scheduler {
    pub fn new(_settings: Settings, _metrics: &mut Registry) -> (Self, Snapshots) {
        let (snapshots, requests) = Snapshots::channel();
        (Self(requests), snapshots)
    }

    /// Returns after `stop`, once no write is in flight.
    pub async fn run(self, _connections: Connections, stop: CancellationToken) {
        let _requests = self.0;
        stop.cancelled().await;
    }
}
