//! The scheduler's metrics. The histograms have the names that OCM's dashboards read.

use std::time::{Duration, Instant};

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;

use crate::engine::{Lane, Summary};
use crate::model::WriteError;
use crate::schedule::{Stage, Stopwatch};

type Reading = fn(&Summary) -> u64;

const GAUGES: [(&str, &str, Reading); 10] = [
    ("clusters", "ManagedClusters that are not being deleted", |s| s.clusters),
    ("placements", "Placements that this replica schedules", |s| s.placements),
    ("placements_misconfigured", "Placements that hold still because of a mistake", |s| s.misconfigured),
    ("placements_short", "Placements with no clusters, or fewer than they want", |s| s.short),
    ("placements_queued", "Placements that wait for a write", |s| s.queued),
    ("placements_awaiting_cel", "Placements that wait for a CEL result", |s| s.awaiting_cel),
    ("placements_over_committed", "Placements on a cluster that has less than is booked", |s| s.over_committed),
    ("expansion_requests", "Open requests that a cluster grow", |s| s.expansions),
    ("evictions_held", "Clusters that the eviction brake keeps selected", |s| s.held_clusters),
    ("fleet_outage", "1 while the eviction brake treats the fleet as in an outage", |s| s.in_outage.into()),
];

#[derive(Clone)]
pub(super) struct Metrics {
    gauges: Vec<Gauge>,
    writes: Family<[(&'static str, &'static str); 2], Counter>,
    scheduling: Histogram,
    bind: Histogram,
    plugins: Family<[(&'static str, String); 2], Histogram>,
    pub cel: Histogram,
}

impl Metrics {
    pub fn register(registry: &mut Registry) -> Self {
        let ocm = registry.sub_registry_with_label(("name".into(), "placement_scheduling".into()));
        let plugins = Family::new_with_constructor(seconds as fn() -> Histogram);
        ocm.register(
            "scheduling_plugin_duration_seconds",
            "Time for one plugin to run for one Placement",
            plugins.clone(),
        );
        let mut histogram = |name: &str, help: &str| {
            let histogram = seconds();
            ocm.register(format!("scheduling_{name}_duration_seconds"), help, histogram.clone());
            histogram
        };
        let metrics = Self {
            scheduling: histogram("scheduling", "Time to decide one Placement, averaged over each pass"),
            bind: histogram("bind", "Time for one write to a PlacementDecision"),
            cel: histogram("cel_runtime", "Time to evaluate one CEL expression on the clusters that changed"),
            gauges: GAUGES.iter().map(|_| Gauge::default()).collect(),
            writes: Family::default(),
            plugins,
        };
        for ((name, help, _), gauge) in GAUGES.iter().zip(&metrics.gauges) {
            registry.register(format!("placement_hub_{name}"), *help, gauge.clone());
        }
        registry.register("placement_hub_writes", "Writes by target and result", metrics.writes.clone());
        metrics
    }

    pub fn show(&self, summary: Summary) {
        for ((.., reading), gauge) in GAUGES.iter().zip(&self.gauges) {
            gauge.set(reading(&summary) as i64);
        }
    }

    pub fn decided(&self, placements: u64, took: Duration) {
        (0..placements).for_each(|_| self.scheduling.observe(took.as_secs_f64() / placements as f64));
    }

    pub fn wrote<T>(&self, lane: Lane, result: &Result<T, WriteError>, took: Duration) {
        let target = match lane {
            Lane::Urgent | Lane::Backlog => {
                self.bind.observe(took.as_secs_f64());
                "decision"
            }
            Lane::Status => "status",
            Lane::Events => "event",
        };
        let result = match result {
            Ok(_) => "ok",
            Err(WriteError::Conflict) => "conflict",
            Err(WriteError::Throttled { .. }) => "throttled",
            Err(WriteError::Refused(_) | WriteError::Failed(_)) => "failed",
        };
        self.writes.get_or_create(&[("target", target), ("result", result)]).inc();
    }
}

impl Stopwatch for Metrics {
    fn time(&self, stage: Stage, rule: &str, work: &mut dyn FnMut()) {
        let started = Instant::now();
        work();
        let plugin_type = if stage == Stage::Filter { "filter" } else { "prioritizer" };
        // What follows the plugin's name is a tenant's choice, and so no fit label.
        let plugin_name = rule.split(['/', ':']).next().unwrap_or(rule);
        let labels = [("plugin_type", plugin_type.to_owned()), ("plugin_name", plugin_name.to_owned())];
        self.plugins.get_or_create(&labels).observe(started.elapsed().as_secs_f64());
    }
}

fn seconds() -> Histogram {
    Histogram::new(exponential_buckets(1e-6, 10.0, 10))
}
