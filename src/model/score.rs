//! The scores that add-ons give a cluster.

use jiff::Timestamp;

use super::{CAPACITY_REPORT, CapacityReport, Meta, capacity_keys};
use crate::api::{ObjectMeta, ScoreStatus};

/// An AddOnPlacementScore. Its namespace is the cluster's name.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ScoreCard {
    pub meta: Meta,
    pub status: ScoreStatus,
    /// Only on the card named [`CAPACITY_REPORT`].
    pub report: Option<Box<CapacityReport>>,
}

impl ScoreCard {
    pub fn new(meta: &ObjectMeta, status: ScoreStatus) -> Self {
        let report = meta.annotations.get(capacity_keys::REPORT).filter(|_| meta.name == CAPACITY_REPORT);
        // A report only refines the fit, so an unreadable one is as good as none.
        Self { meta: meta.into(), status, report: report.and_then(|json| serde_json::from_str(json).ok()) }
    }

    /// The last moment at which the card counts.
    pub fn valid_until(&self) -> Option<Timestamp> {
        self.report.as_ref().map(|report| report.valid_until()).or(self.status.valid_until)
    }
}
