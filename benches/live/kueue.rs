//! Dispatching Kueue's Workloads, against the rate at which the API server takes the same writes.

#[allow(dead_code, reason = "shared with the tests")]
#[path = "../../integration/kueue/fixtures.rs"]
mod fixtures;

use std::time::{Duration, Instant};

use futures::{StreamExt, stream};
use serde_json::{Value, json};

use crate::rig::{ApiServer, Hub, objects, until};
use fixtures::*;

/// The most that a MultiKueueConfig holds.
const CLUSTERS_PER_QUEUE: usize = 20;
const POLL: Duration = Duration::from_millis(20);

#[derive(clap::Subcommand)]
pub enum Command {
    /// How fast a backlog of Workloads is nominated
    Kueue(Options),
}

#[derive(clap::Args)]
pub struct Options {
    #[arg(long, default_value_t = 10_000)]
    workloads: usize,
    #[arg(long, default_value_t = 500)]
    clusters: usize,
    /// How many writes the floor has in flight
    #[arg(long, default_value_t = 32)]
    writers: usize,
}

impl Command {
    pub async fn run(self) -> Value {
        let Self::Kueue(options) = self;
        // A server each, so that neither finds the other's objects or warm caches.
        let floor = options.workloads as f64 / options.floor().await.as_secs_f64();
        let (time, mut figures) = options.hub().await;
        let rate = options.workloads as f64 / time.as_secs_f64();
        figures["nominations_per_second"] = rate.round().into();
        figures["api_server_writes_per_second"] = floor.round().into();
        figures["percent_of_floor"] = (100.0 * rate / floor).round().into();
        figures
    }
}

impl Options {
    fn queues(&self) -> usize {
        self.clusters.div_ceil(CLUSTERS_PER_QUEUE)
    }

    fn status(&self, workload: usize) -> Value {
        reservation(&format!("q{}", workload % self.queues()), 1, "any")
    }

    async fn in_parallel(&self, count: usize, work: impl AsyncFn(usize)) {
        stream::iter(0..count).for_each_concurrent(self.writers, |n| work(n)).await;
    }

    /// With just enough GPUs, so that the clusters fill up.
    async fn backlog(&self) -> ApiServer {
        let api = ApiServer::start().await;
        install_crds(&api).await;
        api.apply_all(objects::bound_set(NAMESPACE)).await;
        api.ensure_namespace("team").await;
        let gpus = self.workloads.div_ceil(self.queues()).div_ceil(self.clusters / self.queues());
        self.in_parallel(self.clusters, async |n| {
            let (name, labels) = (format!("c{n}"), json!({"queue": format!("q{}", n % self.queues())}));
            api.apply_all([gpu_cluster(&name, gpus as u32, labels), worker(&name, true)]).await;
        })
        .await;
        for queue in (0..self.queues()).map(|n| format!("q{n}")) {
            api.apply(objects::placement(&format!("{NAMESPACE}/{queue}"), objects::matching(json!({"queue": queue}))))
                .await;
            api.apply_all(checks(&queue)).await;
        }
        self.in_parallel(self.workloads, async |n| {
            api.apply(workload(&format!("team/w{n}"))).await;
            apply_as_kueue(&api, &format!("team/w{n}"), self.status(n)).await.unwrap();
        })
        .await;
        api
    }

    /// The same applies, with nothing to decide and nobody watching.
    async fn floor(&self) -> Duration {
        let (api, start) = (self.backlog().await, Instant::now());
        self.in_parallel(self.workloads, async |n| {
            let mut status = self.status(n);
            status["nominatedClusterNames"] = json!([format!("c{}", n % self.clusters)]);
            status["admissionChecks"][1]["state"] = "Ready".into();
            apply_as_kueue(&api, &format!("team/w{n}"), status).await.unwrap();
        })
        .await;
        start.elapsed()
    }

    /// From the first nomination to the last.
    async fn hub(&self) -> (Duration, Value) {
        let (api, launched) = (self.backlog().await, Instant::now());
        let before = api.writes(&["workloads/status"]).await;
        let hub = Hub::on(&api).args(["--kueue", "--kueue-dispatcher", "--kueue-nomination-timeout=1h"]).spawn();
        let nominations = async || hub.metric("placement_hub_kueue_nominations_total").await.unwrap_or(0.0) as usize;
        let (mut first, mut progress) = (None, (0, Instant::now()));
        while progress.0 < self.workloads {
            tokio::time::sleep(POLL).await;
            let count = nominations().await;
            if count > progress.0 {
                progress = (count, Instant::now());
                first.get_or_insert(progress.1);
            }
            assert!(progress.1.elapsed() < crate::rig::PATIENCE, "stuck at {count} nominations");
        }
        let first = first.expect("--workloads is more than 0");
        let figures = json!({
            "workloads": self.workloads,
            "clusters": self.clusters,
            "seconds_to_first_nomination": (first - launched).as_secs_f64(),
            "writes": api.writes(&["workloads/status"]).await - before,
            "hub_cpu_seconds": hub.cpu_seconds(),
            "hub_peak_mib": hub.peak_memory_mib(),
        });
        let is_nominated = |workload: &Value| workload["status"]["nominatedClusterNames"][0].is_string();
        until("every nomination", async || api.list(&kind("Workload"), "team").await.iter().all(is_nominated)).await;
        (progress.1 - first, figures)
    }
}
