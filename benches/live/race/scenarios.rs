//! What happens to the hub in each scenario, and when the controller has dealt with it.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use tokio::time::MissedTickBehavior;

use super::fleet::{self, RESERVE_SET, SCORES, key};
use super::median;
use super::track::{Track, each, rounded};
use crate::rig::{View, objects, path};

/// A Placement that selects nothing until one cluster gets `label`.
struct Probe {
    placement: String,
    cluster: String,
    label: Value,
}

impl Probe {
    fn is_out(&self) -> impl FnMut(&View) -> bool {
        |view| view.selected(&self.placement).contains(&self.cluster)
    }
}

impl Track {
    pub async fn cold_start(&mut self) -> Value {
        let placements = self.placement_keys();
        let lap = self.lap().await;
        self.controller.start();
        let mut figures = self.finish(lap, each(placements.clone(), |view, key| view.is_answered(key))).await;
        let view = self.consumer.view();
        figures["entries"] = placements.iter().map(|key| view.selected(key).len()).sum::<usize>().into();
        figures
    }

    pub async fn restart(&mut self) -> Value {
        let probe = self.probe().await;
        self.controller.stop().await;
        self.api.label(&probe.cluster, probe.label.clone()).await;
        let lap = self.lap().await;
        self.controller.start();
        self.finish(lap, probe.is_out()).await
    }

    pub async fn relabel(&mut self) -> Value {
        let probe = self.probe().await;
        let lap = self.lap().await;
        self.api.label(&probe.cluster, probe.label.clone()).await;
        self.finish(lap, probe.is_out()).await
    }

    pub async fn failover(&mut self) -> Value {
        let (cluster, holders) = self.selected_cluster();
        let count = holders.len();
        let lap = self.lap().await;
        self.api.patch("ManagedCluster", &cluster, objects::unreachable()).await;
        let mut figures = self.finish(lap, each(holders, |view, key| !view.selected(key).contains(&cluster))).await;
        figures["placements"] = count.into();
        figures
    }

    pub async fn join(&mut self) -> Value {
        let takes_all = |placement: &&Value| {
            placement["spec"]["predicates"].is_null() && placement["spec"]["numberOfClusters"].is_null()
        };
        let mut takers: Vec<String> = self.fleet.placements.iter().filter(takes_all).map(key).collect();
        takers.push(self.settled_placement(json!({})).await);
        // It sorts before every other cluster, which is the worst case for slices cut in the order of names.
        let name = self.new_name();
        let cluster = fleet::cluster(&name, &mut self.random);
        let lap = self.lap().await;
        self.api.post(&path("ManagedCluster", ""), &cluster).await.unwrap();
        self.finish(lap, each(takers, |view, key| view.selected(key).contains(&name))).await
    }

    pub async fn churn(&mut self) -> Value {
        let (client, mut random) = (self.api.client.clone(), self.random.fork());
        let clusters: Vec<String> = self.fleet.clusters.iter().map(key).collect();
        let updates = tokio::spawn(async move {
            let mut ticks = tokio::time::interval(Duration::from_millis(50));
            ticks.set_missed_tick_behavior(MissedTickBehavior::Skip);
            loop {
                ticks.tick().await;
                let cluster = &clusters[random.usize(..clusters.len())];
                let (object, status) = if random.bool() {
                    (path("AddOnPlacementScore", &format!("{cluster}/{SCORES}")), fleet::scores(&mut random))
                } else {
                    (
                        path("ManagedCluster", cluster),
                        json!({"allocatable": {"memory": format!("{}Gi", random.u32(24..32))}}),
                    )
                };
                let patch = http::Request::patch(format!("{object}/status"))
                    .header("content-type", "application/merge-patch+json");
                client.request_text(patch.body(json!({"status": status}).to_string().into()).unwrap()).await.unwrap();
            }
        });
        let (cpu_seconds, started, mut waits) = (self.controller.cpu_seconds(), Instant::now(), Vec::new());
        for _ in 0..5 {
            tokio::time::sleep(Duration::from_secs(2)).await;
            let asked = Instant::now();
            let key = self.create_placement(json!({"numberOfClusters": 3})).await;
            self.until(|view| view.selected(&key).len() == 3).await;
            waits.push(asked.elapsed().as_secs_f64());
        }
        let cores = (self.controller.cpu_seconds() - cpu_seconds) / started.elapsed().as_secs_f64();
        updates.abort();
        assert!(updates.await.is_err_and(|end| end.is_cancelled()), "an update failed");
        self.settle().await;
        json!({"seconds": rounded(median(waits)), "cores": rounded(cores)})
    }

    pub async fn binding(&mut self) -> Value {
        let (probe, newcomer) = (self.settled_placement(json!({})).await, key(&self.fleet.reserve[0]));
        let bindings: Vec<Value> = self.fleet.teams.iter().map(|team| objects::binding(team, RESERVE_SET)).collect();
        let lap = self.lap().await;
        self.api.store(&bindings).await;
        self.finish(lap, |view| view.selected(&probe).contains(&newcomer)).await
    }

    pub async fn outage(&mut self, taint: &str) -> Value {
        let mut healthy = self.api.list("ManagedCluster", "").await;
        self.random.shuffle(&mut healthy);
        healthy.truncate(healthy.len() * 3 / 10);
        for cluster in &mut healthy {
            cluster["metadata"].as_object_mut().unwrap().remove("resourceVersion");
        }
        let (names, mut failed) = (healthy.iter().map(key).collect::<BTreeSet<_>>(), healthy.clone());
        let mut taints = objects::unreachable()["spec"]["taints"].take();
        taints[0]["key"] = taint.into();
        failed.iter_mut().for_each(|cluster| cluster["spec"]["taints"] = taints.clone());

        let placements = self.placement_keys();
        let lap = self.lap().await;
        self.api.store(&failed).await;
        let figures = self.finish(lap, each(placements, |view, key| view.selected(key).is_disjoint(&names))).await;
        self.api.store(&healthy).await;
        self.settle().await;
        figures
    }

    pub async fn takeover(&mut self) -> Value {
        let mut figures = json!({});
        for (name, clean) in [("after_stop_seconds", true), ("after_kill_seconds", false)] {
            self.standby.start();
            let probe = self.probe().await;
            let lap = self.lap().await;
            if clean {
                self.controller.stop().await;
            } else {
                self.controller.kill();
            }
            std::mem::swap(&mut self.controller, &mut self.standby);
            self.api.label(&probe.cluster, probe.label.clone()).await;
            let mut result = self.finish(lap, probe.is_out()).await;
            figures[name] = result["seconds"].take();
            figures["gaps"] = (figures["gaps"].as_u64().unwrap_or(0) + result["gaps"].as_u64().unwrap()).into();
        }
        figures
    }

    pub async fn backlog(&mut self) -> Value {
        let (cluster, holders) = self.selected_cluster();
        self.controller.stop().await;
        let mut twins = self.fleet.placements.clone();
        for twin in &mut twins {
            twin["metadata"]["name"] = format!("{}-twin", twin["metadata"]["name"].as_str().unwrap()).into();
        }
        self.api.store(&twins).await;
        let twins: Vec<String> = twins.iter().map(key).collect();
        let under_way = self.consumer.view().decision_writes + twins.len() / 10;
        self.controller.start();
        self.until(|view| view.decision_writes >= under_way).await;

        let started = Instant::now();
        self.api.patch("ManagedCluster", &cluster, objects::unreachable()).await;
        self.until(each(holders, |view, key| !view.selected(key).contains(&cluster))).await;
        let seconds = started.elapsed().as_secs_f64();
        let waiting = twins.iter().filter(|key| !self.consumer.view().is_answered(key)).count();
        self.until(each(twins, |view, key| view.is_answered(key))).await;
        let backlog_seconds = rounded(started.elapsed().as_secs_f64());
        self.settle().await;
        json!({"seconds": rounded(seconds), "placements_overtaken": waiting, "backlog_seconds": backlog_seconds})
    }

    fn placement_keys(&self) -> Vec<String> {
        self.fleet.placements.iter().map(key).collect()
    }

    async fn probe(&mut self) -> Probe {
        let label = json!({self.new_name(): "yes"});
        let cluster = key(&self.fleet.clusters[self.random.usize(..self.fleet.clusters.len())]);
        Probe { placement: self.settled_placement(objects::matching(label.clone())).await, cluster, label }
    }

    /// A cluster that is in use, and the Placements that use it. It is left out of later probes, since it will fail.
    fn selected_cluster(&mut self) -> (String, Vec<String>) {
        let view = self.consumer.view();
        loop {
            let placement = key(&self.fleet.placements[self.random.usize(..self.fleet.placements.len())]);
            if let Some(cluster) = self.random.choice(view.selected(&placement)) {
                self.fleet.clusters.retain(|other| key(other) != *cluster);
                return (cluster.clone(), view.holders(cluster));
            }
        }
    }
}
