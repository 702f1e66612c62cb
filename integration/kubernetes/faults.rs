//! Two replicas keep the decisions whole through kills, failed writes, lost watches and a restart of the API server.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::proxy::Proxy;
use crate::rig::{ApiServer, Consumer, Hub, PATIENCE, Setup, View, objects, until};

const CLUSTERS: usize = 260;
/// Takes every `tier=web` cluster, in several slices of one group.
const FLAT: &str = "team/flat";
/// Takes the same, in a canary group and waves.
const WAVES: &str = "team/waves";

#[derive(Clone, Copy, Debug)]
enum Fault {
    KillLeader,
    StopLeader,
    CutLeaderOffFromLeases,
    ExpireWatches,
    RestartApiServer,
}

/// The inputs, from which the right answer is worked out without the hub's code.
struct Fleet {
    web: BTreeSet<String>,
    canaries: BTreeSet<String>,
    wave_size: usize,
}

fn name(index: usize) -> String {
    format!("cluster-{index:03}")
}

impl Fleet {
    fn labels(&self, cluster: &str) -> Value {
        let tier = if self.web.contains(cluster) { "web" } else { "batch" };
        json!({"tier": tier, "ring": if self.canaries.contains(cluster) { "canary" } else { "stable" }})
    }

    fn waves(&self) -> Value {
        let mut spec = objects::matching(json!({"tier": "web"}));
        let ring = json!({"labelSelector": {"matchLabels": {"ring": "canary"}}});
        let canary = json!({"groupName": "canary", "groupClusterSelector": ring});
        spec["decisionStrategy"]["groupStrategy"] =
            json!({"decisionGroups": [canary], "clustersPerDecisionGroup": self.wave_size});
        objects::placement(WAVES, spec)
    }

    fn is_published(&self, view: &View) -> bool {
        let mut by_name = BTreeMap::<String, BTreeSet<String>>::new();
        let groups = view.groups(WAVES);
        for ((_, name), clusters) in &groups {
            by_name.entry(name.clone()).or_default().extend(clusters.clone());
        }
        let (canaries, rest) = (&self.web & &self.canaries, &self.web - &self.canaries);
        let group_count = canaries.len().div_ceil(self.wave_size) + rest.len().div_ceil(self.wave_size);
        let expected = [("canary".into(), canaries), (String::new(), rest)];
        [FLAT, WAVES].iter().all(|placement| *view.selected(placement) == self.web && view.is_answered(placement))
            && view.is_well_formed()
            && by_name == expected.into_iter().filter(|(_, clusters)| !clusters.is_empty()).collect()
            && groups.len() == group_count
            && groups.values().all(|clusters| clusters.len() <= self.wave_size)
    }

    /// Regroups the waves, which takes many writes, and relabels some clusters, each once.
    async fn change(&mut self, api: &ApiServer, random: &mut fastrand::Rng) {
        self.wave_size = if self.wave_size > 100 { random.usize(25..50) } else { random.usize(110..200) };
        api.apply(self.waves()).await;
        let mut touched: BTreeSet<String> = (0..12).map(|_| name(random.usize(..CLUSTERS))).collect();
        // The canary group comes and goes, which shifts every index.
        let canaries =
            if self.canaries.is_empty() { touched.iter().take(4).cloned().collect() } else { BTreeSet::new() };
        self.web = &self.web ^ &(&touched - &canaries);
        touched.extend(std::mem::replace(&mut self.canaries, canaries));
        for cluster in touched {
            api.label(&cluster, self.labels(&cluster)).await;
        }
    }
}

#[tokio::test]
async fn no_fault_makes_a_gap_or_a_second_writer() {
    let seed = std::env::var("PLACEMENT_HUB_TEST_SEED").map_or(1, |seed| seed.parse().expect("a number"));
    let mut random = fastrand::Rng::with_seed(seed);
    let mut fleet = Fleet { web: (0..205).map(name).collect(), canaries: BTreeSet::new(), wave_size: 120 };
    let mut stored = vec![objects::object("Namespace", "team", json!({}))];
    stored.extend((0..CLUSTERS).map(name).map(|name| objects::cluster(&name, fleet.labels(&name))));
    let api = ApiServer::start_with(Setup { stored, ..Setup::default() }).await;
    api.apply_all(objects::bound_set("team")).await;
    api.apply_all([objects::placement(FLAT, objects::matching(json!({"tier": "web"}))), fleet.waves()]).await;

    let (consumer, proxy) = (Consumer::start(&api).await, Proxy::new(api.client.clone(), seed));
    let mut hubs = Vec::new();
    for replica in 0..2 {
        let kubeconfig = api.kubeconfig_with_server(&proxy.listen(replica).await);
        hubs.push(Hub::with_kubeconfig(&kubeconfig).args(["--lease-duration", "5s"]).start().await);
    }
    consumer.until("the first decisions", |view| fleet.is_published(view)).await;
    proxy.state().failure_rate = 0.12;

    let mut faults = [Fault::KillLeader, Fault::KillLeader, Fault::KillLeader, Fault::StopLeader].to_vec();
    faults.extend([Fault::CutLeaderOffFromLeases, Fault::ExpireWatches, Fault::RestartApiServer]);
    random.shuffle(&mut faults);
    for fault in faults {
        eprintln!("seed {seed}: {fault:?}");
        let (mark, alarm) = (consumer.mark(), proxy.after_writes(random.usize(1..8)));
        let strike = async {
            let leader = tokio::time::timeout(PATIENCE, alarm).await.expect("a change makes writes").unwrap();
            match fault {
                Fault::KillLeader => hubs[leader].resume().await,
                Fault::StopLeader => hubs[leader].restart().await,
                Fault::CutLeaderOffFromLeases => proxy.state().cut_off = Some(leader),
                Fault::ExpireWatches => proxy.expire_watches(),
                Fault::RestartApiServer => {}
            }
            leader
        };
        let (leader, ()) = tokio::join!(strike, fleet.change(&api, &mut random));
        match fault {
            Fault::RestartApiServer => api.restart().await,
            Fault::CutLeaderOffFromLeases => {
                until("the standby to take over", async || proxy.state().lock_holder == Some(1 - leader)).await;
                // The old leader sees this too, and has not been told that it was replaced.
                fleet.wave_size /= 2;
                api.apply(fleet.waves()).await;
            }
            _ => {}
        }
        let settled = consumer.within(PATIENCE, |view| fleet.is_published(view)).await;
        assert!(settled, "wrong decisions for waves of {}: {:?}", fleet.wave_size, consumer.view().slices);
        consumer.assert_no_gaps_since(mark);
        proxy.state().cut_off = None;
        assert_eq!(proxy.state().trespasses, [""; 0]);
    }
    assert!(proxy.state().failures > 0);
    hubs.iter_mut().for_each(|hub| hub.assert_running());
}
