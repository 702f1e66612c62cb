//! How the recording is doing.

use std::sync::Arc;

use prometheus_client::collector::Collector;
use prometheus_client::encoding::{DescriptorEncoder, EncodeMetric};
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::gauge::{ConstGauge, Gauge};

use super::Shared;

#[derive(Default)]
pub struct Metrics {
    pub database_up: Gauge,
    pub moves: Counter,
    pub gaps: Counter,
    pub dropped_remarks: Counter,
    /// In seconds since 1970, or 0 if nothing waits.
    pub oldest_waiting: Gauge,
}

/// Reads the spool's size and the lag when they are asked for.
pub struct Report(pub Arc<Shared>);

impl Collector for Report {
    fn encode(&self, mut encoder: DescriptorEncoder) -> std::fmt::Result {
        let Shared { metrics, spool, .. } = &*self.0;
        let oldest = Some(metrics.oldest_waiting.get()).filter(|oldest| *oldest > 0);
        let lag = oldest.map_or(0, |oldest| (jiff::Timestamp::now().as_second() - oldest).max(0));
        let all: [(&str, &str, &dyn EncodeMetric); 6] = [
            ("history_database_up", "Whether the last use of the history database worked", &metrics.database_up),
            ("history_lag_seconds", "The age of the oldest record that waits for the database", &ConstGauge::new(lag)),
            ("history_spool_bytes", "The size of the spool", &ConstGauge::new(spool.size() as i64)),
            ("history_moves", "Additions and removals of clusters that this replica recorded", &metrics.moves),
            ("history_gaps", "Gaps in the history that this replica recorded", &metrics.gaps),
            ("history_dropped_remarks", "Remarks for which the spool had no room", &metrics.dropped_remarks),
        ];
        all.into_iter().try_for_each(|(name, help, metric)| {
            metric.encode(encoder.encode_descriptor(name, help, None, metric.metric_type())?)
        })
    }
}

impl std::fmt::Debug for Report {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("the history's metrics")
    }
}
