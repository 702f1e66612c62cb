//! Random events against two invariants: incremental results equal recomputed ones, and faults open no gap.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;
use jiff::SignedDuration;
use serde_json::{Value, json};

use super::hub::*;
use crate::api::keys;
use crate::model::{Key, Kind, WriteError};

const PLACEMENTS: [&str; 6] = ["a", "b", "c", "d", "e", "f"];

fn pick<T: Clone>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())].clone()
}

fn random_spec(rng: &mut Rng, sites: usize, balance: i32) -> Value {
    let requirement = |key, operator, values: &[&str]| json!({"matchExpressions": [{"key": key, "operator": operator, "values": values}]});
    let predicates = [
        labelled(json!({"env": "x"})),
        json!({"requiredClusterSelector": {"labelSelector": requirement("zone", "NotIn", &["x", "y"])}}),
        json!({"requiredClusterSelector": {"claimSelector": requirement("cloud", "Exists", &[])}}),
        cel("managedCluster.metadata.labels.zone != 'z'"),
        cel("managedCluster.scores('usage').exists(s, s.value > 0)"),
    ];
    let mut weights = vec![built_in("Balance", balance), built_in("Steady", rng.i32(0..3))];
    weights.push(built_in("ResourceAllocatableCPU", rng.i32(-1..2)));
    weights.extend(rng.bool().then(|| by_score()["configurations"][0].clone()));
    let mut level = |key| {
        let when = pick(rng, &["DoNotSchedule", "ScheduleAnyway"]);
        json!({"topologyKey": key, "topologyKeyType": "Label", "whenUnsatisfiable": when})
    };
    let levels = [level("env"), level("zone")];
    let group = |name: &str| json!({"groupName": name, "groupClusterSelector": {"labelSelector": {"matchLabels": {"zone": name}}}});
    let (count, groups) = (rng.usize(..=sites / 2), pick(rng, &[&[][..], &[], &["x"], &["y", "x"], &["x", "y"]]));
    json!({
        "clusterSets": pick(rng, &[&[][..], &[], &["x"]]),
        "numberOfClusters": rng.bool().then_some(count),
        "predicates": (0..rng.usize(..3)).map(|_| pick(rng, &predicates)).collect::<Vec<_>>(),
        "tolerations": pick(rng, &[json!([]), json!([{"operator": "Exists", "tolerationSeconds": 20}])]),
        "prioritizerPolicy": {"configurations": weights},
        "spreadPolicy": {"spreadConstraints": levels[..pick(rng, &[0, 0, 0, 1, 2])]},
        "sortBy": pick(rng, &["ClusterName", "ClusterName", "Score"]),
        "scoreRateLimit": "0s",
        "decisionStrategy": {"groupStrategy": {
            "decisionGroups": groups.iter().map(|name| group(name)).collect::<Vec<_>>(),
            "clustersPerDecisionGroup": pick(rng, &["100%", "100%", "30%"]),
        }},
    })
}

fn random_event(rng: &mut Rng, hub: &mut Hub, sites: usize, balance: i32) {
    let name = site(rng.usize(..sites));
    let value = pick(rng, &[Some("x"), Some("y"), Some("z"), None]);
    match rng.u8(..22) {
        0..6 => hub.label(&name, json!({pick(rng, &["env", "zone", keys::CLUSTER_SET]): value})),
        6 => {
            let claims = Vec::from_iter(value.map(|value| json!({"name": "cloud", "value": value})));
            hub.cluster(&name, json!({"status": {"clusterClaims": claims}}));
        }
        7..10 => {
            let cpu = json!({"cpu": rng.u8(1..9).to_string()});
            hub.cluster(&name, json!({"status": {"allocatable": cpu, "capacity": cpu}}));
        }
        10..14 => hub.score(&name, rng.i32(-100..=100), rng.bool().then_some(15)),
        14 | 15 => {
            let effect = pick(rng, &["NoSelect", "NoSelectIfNew", "PreferNoSelect"]);
            hub.taint(&name, pick(rng, &["drain", keys::UNREACHABLE]), effect);
        }
        16 => hub.cluster(&name, json!({"spec": {"taints": null}})),
        17 => hub.delete(Kind::Cluster, Key::new("", name)),
        18 if rng.u8(..3) == 0 => hub.delete(Kind::Binding, key("x")),
        18 => hub.patch(Kind::Binding, key("x"), json!({})),
        19 => hub.annotate(pick(rng, &PLACEMENTS), keys::FALLBACK, pick(rng, &["ordered", "none"])),
        _ => hub.patch(Kind::Placement, key(pick(rng, &PLACEMENTS)), json!({"spec": random_spec(rng, sites, balance)})),
    }
}

fn random_hub(rng: &mut Rng, sites: usize, balance: i32) -> Hub {
    let mut hub = Hub::with_sites(sites);
    // The brake has a memory, which a run from scratch lacks.
    hub.settings.eviction_brake = false;
    hub.patch(Kind::ClusterSet, Key::new("", "x"), json!({}));
    (0..sites * 6).for_each(|_| random_event(rng, &mut hub, sites, balance));
    for name in PLACEMENTS {
        hub.patch(Kind::Placement, key(name), json!({"spec": random_spec(rng, sites, balance)}));
    }
    hub.restart();
    hub.settle();
    hub
}

/// A new process has nothing cached, so it schedules everything from scratch, on the published selections.
#[test]
fn after_any_events_a_run_from_scratch_writes_nothing() {
    for seed in 0..120 {
        // In the larger fleets, a spread's domains have clusters to spare.
        let (rng, sites) = (&mut Rng::with_seed(seed), if seed < 60 { 14 } else { 48 });
        let mut hub = random_hub(rng, sites, 0);
        for step in 0..25 {
            // A mass event takes another path.
            for name in (0..sites).map(site).filter(|_| step % 8 == 7) {
                match rng.u8(..4) {
                    0 => hub.taint(&name, "drain", pick(rng, &["NoSelect", "NoSelectIfNew", "PreferNoSelect"])),
                    1 => hub.cluster(&name, json!({"spec": {"taints": null}})),
                    _ => hub.label(&name, json!({"env": pick(rng, &["x", "y"]), "zone": pick(rng, &["x", "y", "z"])})),
                }
            }
            (0..rng.usize(1..4)).for_each(|_| random_event(rng, &mut hub, sites, 0));
            // Long enough for a message that was put off.
            hub.wait(11);
            hub.wait(10);
            let running = hub.engine.clone();
            let mut writes = hub.writes_after(Hub::restart);
            writes.retain(|write| !is_only_a_message(write));
            assert_eq!(writes, [], "seed {seed}, step {step}");
            hub.engine = running;
            // The fresh engine took these from the watch.
            let placements = PLACEMENTS.map(|name| hub.placement(name));
            placements.into_iter().for_each(|placement| _ = hub.store(crate::model::Object::Placement(placement)));
        }
    }
}

/// A running hub keeps the first CEL error that it met, and may be putting a message off.
fn is_only_a_message(write: &crate::model::Write) -> bool {
    matches!(write, crate::model::Write::Status { placement, status }
        if crate::engine::status::differs_only_in_messages(&placement.status, status))
}

#[test]
fn with_balance_a_rescheduled_placement_equals_a_run_from_scratch_on_the_same_counts() {
    let mut compared = 0;
    for seed in 0..40 {
        let rng = &mut Rng::with_seed(seed);
        let mut hub = random_hub(rng, 14, 1);
        for _ in 0..20 {
            // One Placement is ours, so the counts that it sees are the same in both runs.
            let ours = pick(rng, &PLACEMENTS);
            PLACEMENTS
                .into_iter()
                .for_each(|name| hub.annotate(name, keys::SCHEDULING_DISABLED, (name != ours).to_string()));
            hub.settle();
            random_event(rng, &mut hub, 14, 1);
            let mut fresh =
                crate::engine::Engine::offline(hub.settings.clone(), hub.objects.values().cloned(), hub.now);
            fresh.settle(hub.now);
            let before = hub.engine.decisions_made();
            hub.settle();
            if hub.engine.decisions_made() > before {
                let selected = fresh.placement(&key(ours)).unwrap().selected();
                assert_eq!(
                    hub.selected(ours),
                    selected.iter().map(|id| fresh.fleet().name(id).to_string()).collect(),
                    "seed {seed}"
                );
                compared += 1;
            }
        }
    }
    assert!(compared > 100, "{compared}");
}

#[test]
fn lagging_watches_failed_writes_and_crashes_open_no_gap() {
    for seed in 0..12 {
        let rng = &mut Rng::with_seed(seed);
        let sites = pick(rng, &[12, 12, 230]);
        let mut hub = random_hub(rng, sites, 0);
        // The clusters that each Placement has had in every decision since the hub was last at rest.
        let everything = |hub: &Hub| BTreeMap::from(PLACEMENTS.map(|name| (name, hub.selected(name))));
        let mut staying = everything(&hub);
        for step in 0..400 {
            match rng.u8(..40) {
                0..4 => random_event(rng, &mut hub, sites, 0),
                4 => hub.restart(),
                5..16 => hub.deliver(rng.usize(..6)),
                _ => hub.now += SignedDuration::from_millis(100),
            }
            hub.engine.decide_here(hub.now);
            for (name, clusters) in &mut staying {
                let (decided, fleet) = (hub.engine.placement(&key(name)).unwrap().selected(), hub.engine.fleet());
                clusters.retain(|cluster| fleet.id(cluster).is_some_and(|id| decided.contains(id)));
            }
            let Some((ticket, write)) = hub.next_write() else { continue };
            let lost = || Err(WriteError::Failed("timed out".into()));
            let result = match rng.u8(..12) {
                0 => lost(),
                1 => hub.serve(write).and(lost()),
                2 => Err(WriteError::Refused("denied".into())),
                _ => hub.serve(write),
            };
            let name = &*ticket.placement.name.clone();
            let gap: BTreeSet<_> = staying[name].difference(&hub.selected(name)).cloned().collect();
            assert_eq!(gap, BTreeSet::new(), "seed {seed}, step {step}, {name}");
            // The watch can be quicker than the reply.
            hub.deliver(pick(rng, &[0, 0, usize::MAX]));
            hub.engine.written(ticket, result, hub.now);
            if step % 50 == 49 {
                hub.wait(30);
                staying = everything(&hub);
            }
        }
        hub.wait(60);
        assert_eq!(
            hub.writes_after(Hub::restart).iter().filter(|write| !is_only_a_message(write)).count(),
            0,
            "seed {seed}"
        );
    }
}
