//! Wires the adapters into a running hub.

mod console;
mod horizon;
mod kueue;
mod logging;
mod probes;
mod recording;
mod run;
mod serving;
mod source;

use std::path::PathBuf;
use std::sync::Arc;

use prometheus_client::registry::Registry;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

pub use kueue::{Kueue, KueueOptions};
pub use logging::{LogFormat, LogOptions};
pub use probes::HttpListen;
pub use recording::{Recording, RecordingOptions};
pub use run::{DEFAULT_DATA_DIR, Options, Started, run};
pub use serving::{Serving, ServingOptions};
pub use source::{Origin, SourceOptions};

use crate::model::Authority;
use crate::ports::{DecisionLog, Feed, Snapshots};

/// What each part of the hub is started with.
pub struct Context {
    /// Exists, and is private to the user.
    pub data_dir: PathBuf,
    /// Whether the user named `data_dir`.
    pub data_dir_given: bool,
    /// `None` when the inventory is a folder.
    pub kubernetes: Option<kube::Client>,
    /// Where the Leases are, on an API server.
    pub lease_namespace: String,
    pub feed: Feed,
    pub decision_log: Arc<dyn DecisionLog>,
    pub authority: watch::Receiver<Authority>,
    pub snapshots: Snapshots,
    pub metrics: Registry,
    /// Cancelled once the scheduler has stopped writing. The process then waits briefly for `tasks`.
    pub stop: CancellationToken,
    pub tasks: TaskTracker,
}
