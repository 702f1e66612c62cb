//! Where spokes' capacity reports go.

use futures::future::BoxFuture;

use crate::model::{CapacityReport, Name};

/// Any replica may store a report. It reaches the leader through the feed.
pub trait ReportStore: Send + Sync {
    fn store<'a>(&'a self, cluster: &'a Name, report: &'a CapacityReport) -> BoxFuture<'a, Result<(), String>>;
}
