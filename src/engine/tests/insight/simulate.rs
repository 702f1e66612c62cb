use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;

use super::*;
use crate::api::keys;
use crate::engine::insight::{Edit, InsightError, Movement, Scenario, Sight, Simulation};
use crate::model::{Direction, Object, capacity_keys};

const SITES: usize = 30;
const ZONES: [&str; 5] = ["a", "b", "c", "d", "e"];

type Selections = BTreeMap<String, BTreeSet<String>>;

fn edits(edits: impl IntoIterator<Item = Result<Edit, String>>) -> Scenario {
    Scenario { objects: Vec::new(), edits: edits.into_iter().map(Result::unwrap).collect() }
}

fn zone(rng: &mut Rng) -> &'static str {
    ZONES[rng.usize(..ZONES.len())]
}

/// Every field is there, so that merging it into a spec replaces that.
fn manifest(rng: &mut Rng, name: &str, balance: i32) -> Value {
    let predicate = match rng.u8(..4) {
        0 => labelled(json!({"zone": zone(rng)})),
        1 => cel(&format!("managedCluster.metadata.labels.zone != '{}'", zone(rng))),
        _ => json!({}),
    };
    let spreads = rng.u8(..4) == 0;
    let requests = (rng.u8(..4) == 0).then(|| format!("gpu={}", rng.u8(1..4)));
    let weights = [built_in("Balance", balance), by_score()["configurations"][0].clone()];
    json!({
        "metadata": {"name": name, "namespace": TEAM, "annotations": {capacity_keys::REQUESTS: requests.unwrap_or_default()}},
        "spec": {
            "numberOfClusters": rng.bool().then(|| rng.u8(1..12)),
            "predicates": [predicate],
            "tolerations": Vec::from_iter((rng.u8(..4) == 0).then(|| json!({"operator": "Exists", "tolerationSeconds": 45}))),
            "prioritizerPolicy": {"configurations": weights},
            "spreadPolicy": {"spreadConstraints": Vec::from_iter(spreads.then(|| json!({"topologyKey": "zone", "topologyKeyType": "Label"})))},
        },
    })
}

fn fleet(rng: &mut Rng, balance: i32) -> Hub {
    let mut hub = Hub::with_sites(SITES);
    for n in 0..SITES {
        let status = json!({"allocatable": {"gpu": rng.u8(..5).to_string()}});
        hub.cluster(&site(n), json!({"metadata": {"labels": {"zone": ZONES[n % ZONES.len()]}}, "status": status}));
        hub.score(&site(n), rng.i32(-100..=100), None);
    }
    for n in 0..8 {
        hub.patch(Kind::Placement, key(&format!("p{n}")), manifest(rng, &format!("p{n}"), balance));
        hub.settle();
    }
    hub
}

/// Does something to the hub's objects, and returns it as a scenario.
fn act(rng: &mut Rng, hub: &mut Hub, balance: i32) -> Scenario {
    let mut scenario = Scenario::default();
    if rng.bool() {
        let name = format!("p{}", rng.u8(..10));
        hub.patch(Kind::Placement, key(&name), manifest(rng, &name, balance));
        let mut given = crate::model::Placement::clone(&hub.placement(&name));
        given.status = Default::default();
        scenario.objects.push(Object::Placement(given.into()));
    }
    let (one, at, to) = (site(rng.usize(..SITES)), rng.usize(..ZONES.len()), zone(rng));
    let in_zone = || (at..SITES).step_by(ZONES.len()).map(site);
    let edit = match rng.u8(..5) {
        0 => {
            in_zone().for_each(|name| hub.taint(&name, keys::UNREACHABLE, "NoSelect"));
            Edit::loss(&format!("zone={}", ZONES[at]))
        }
        1 => {
            let outside = (0..SITES).filter(|n| n % ZONES.len() != at);
            outside.for_each(|n| hub.taint(&site(n), keys::UNREACHABLE, "NoSelect"));
            Edit::loss(&format!("zone!={}", ZONES[at]))
        }
        2 => {
            let effect = ["NoSelect", "NoSelectIfNew", "PreferNoSelect"][rng.usize(..3)];
            in_zone().for_each(|name| hub.taint(&name, "drain", effect));
            Edit::taint(&format!("zone={}:drain:{effect}", ZONES[at]))
        }
        3 => {
            hub.label(&one, json!({"zone": to}));
            Edit::label(&format!("{one}:zone={to}"))
        }
        _ => {
            hub.label(&one, json!({"zone": null}));
            Edit::label(&format!("{one}:zone-"))
        }
    };
    scenario.edits.push(edit.unwrap());
    scenario
}

fn selections(hub: &Hub) -> Selections {
    let names = hub.engine.placements().map(|view| view.placement().meta.key.name.to_string());
    names.map(|name| (name.clone(), hub.selected(&name))).collect()
}

fn predicted(mut selections: Selections, simulation: &Simulation, in_the_end: bool) -> Selections {
    for effect in &simulation.effects {
        let selection = selections.entry(effect.placement.name.to_string()).or_default();
        let later = effect.later.iter().filter(|_| in_the_end);
        let moves = effect.at_first.iter().chain(later);
        for Movement { direction, clusters, .. } in moves {
            for name in clusters.iter().map(Name::to_string) {
                let is_news =
                    if *direction == Direction::Added { selection.insert(name) } else { selection.remove(&name) };
                assert!(is_news, "{effect:?}");
            }
        }
    }
    selections
}

#[test]
fn a_simulation_predicts_what_the_engine_then_does() {
    let (mut moved, mut delayed, mut held_for_good) = (0, 0, 0);
    for seed in 0..120 {
        let rng = &mut Rng::with_seed(seed);
        let balance = i32::from(rng.bool());
        let mut hub = fleet(rng, balance);
        let (before, insight, on_standby) = (selections(&hub), leader(&hub), standby(&hub));
        let scenario = act(rng, &mut hub, balance);
        let simulation = insight.simulate(&scenario, &Sight::EVERYTHING).unwrap();
        if balance == 0 {
            assert_eq!(on_standby.simulate(&scenario, &Sight::EVERYTHING).unwrap(), simulation, "seed {seed}");
        }
        hub.settle();
        assert_eq!(predicted(before.clone(), &simulation, false), selections(&hub), "seed {seed}");

        hub.wait(900);
        let (end, truth) = (predicted(before, &simulation, true), selections(&hub));
        for (name, selection) in &truth {
            // Replacements come one at a time, and these let each one bear on the next.
            let placement = hub.placement(name);
            let books = placement.annotations.get(capacity_keys::REQUESTS).is_some_and(|it| !it.is_empty());
            let spreads = !placement.spec.as_ref().unwrap().spread_policy.spread_constraints.is_empty();
            match (books, balance == 0 && !spreads) {
                (true, _) => {}
                (false, true) => assert_eq!(&end[name], selection, "seed {seed}, {name}"),
                (false, false) => assert_eq!(end[name].len(), selection.len(), "seed {seed}, {name}"),
            }
        }
        moved += simulation.removals;
        delayed += simulation.effects.iter().filter(|effect| !effect.later.is_empty()).count();
        held_for_good += simulation.held_in_the_end;
    }
    assert!(moved > 500 && delayed > 50 && held_for_good > 50, "{moved} {delayed} {held_for_good}");
}

#[test]
fn what_would_happen_anyway_is_not_laid_to_the_scenario() {
    let mut hub = Hub::with_sites(10);
    hub.place("one", json!({"numberOfClusters": 1}));
    hub.label(&site(0), json!({"busy": "yes"}));
    hub.place("crowd", json!({"predicates": [labelled(json!({"busy": "yes"}))]}));
    hub.place("all", json!({}));
    hub.lose([7, 8]);
    let mut scenario = edits([Edit::label("site-005:colour=red")]);
    scenario.objects.push(Object::Placement(hub.placement("one")));
    for insight in [leader(&hub), standby(&hub)] {
        let simulation = insight.simulate(&scenario, &Sight::EVERYTHING).unwrap();
        assert_eq!(simulation, Simulation { clusters_changed: 1, placements: 3, ..Simulation::default() });
    }
}

#[test]
fn scores_that_are_valid_now_still_count_in_the_end() {
    let mut hub = Hub::with_sites(4);
    (0..4).for_each(|n| hub.score(&site(n), 10 * n as i32, Some(60)));
    let tolerations = [json!({"operator": "Exists", "tolerationSeconds": 300})];
    hub.place("best", json!({"numberOfClusters": 1, "prioritizerPolicy": by_score(), "tolerations": tolerations}));
    let simulation = leader(&hub).simulate(&edits([Edit::loss("site-003")]), &Sight::EVERYTHING).unwrap();
    let effect = &simulation.effects[0];
    assert_eq!((effect.at_first.len(), &effect.later[0].clusters), (0, &sites(&[2])));
}

#[test]
fn a_tenant_supposes_and_sees_only_its_own() {
    let mut hub = Hub::with_sites(5);
    hub.place("all", json!({}));
    let own = with_tenant(&mut hub, json!({"numberOfClusters": 2}));
    let sight = Sight { namespaces: Some(["tenant".into()].into()), every_cluster: false };
    let simulate = |scenario| leader(&hub).simulate(&scenario, &sight);

    let simulation = simulate(edits([Edit::taint("*:drain")])).unwrap();
    assert_eq!((simulation.clusters_changed, simulation.placements, simulation.removals), (2, 1, 2));
    assert!(simulation.effects[0].placement == own && simulation.effects[0].shortfall.is_some());
    for name in ["site-004", "site-999"] {
        let refusal = format!("no cluster that is bound to your namespaces is named {name}");
        let joining = edits([Edit::label(&format!("{name}:{}=few", keys::CLUSTER_SET))]);
        assert_eq!(simulate(joining), Err(InsightError::Invalid(refusal)));
    }
    let others = [(Kind::Binding, key("all")), (Kind::Placement, key("all")), (Kind::Cluster, Key::new("", site(0)))];
    for id in others {
        let scenario = Scenario { objects: vec![hub.objects[&id].clone()], edits: Vec::new() };
        assert!(matches!(simulate(scenario), Err(InsightError::Denied(_))), "{id:?}");
    }
}

#[test]
fn a_clusters_manifest_without_a_status_keeps_its_claims() {
    let mut hub = Hub::with_sites(1);
    hub.cluster(&site(0), json!({"status": {"clusterClaims": [{"name": "cloud", "value": "x"}]}}));
    let claimed = json!({"claimSelector": {"matchExpressions": [{"key": "cloud", "operator": "Exists"}]}});
    hub.place("claimed", json!({"predicates": [{"requiredClusterSelector": claimed}]}));
    hub.place("labelled", json!({"predicates": [labelled(json!({"env": "prod"}))]}));
    let given = json!({"metadata": {"name": site(0), "labels": {"env": "prod"}}}).to_string();
    let scenario = Scenario { objects: vec![Object::decode(Kind::Cluster, &given).unwrap()], edits: Vec::new() };
    let simulation = leader(&hub).simulate(&scenario, &Sight::EVERYTHING).unwrap();
    assert_eq!((simulation.additions, simulation.removals), (1, 0));
}

#[test]
fn a_mistyped_edit_says_what_is_expected() {
    let cases = [
        (Edit::taint("east"), "CLUSTERS:KEY[=VALUE][:EFFECT]"),
        (Edit::taint("east:drain:NoSchedule"), "NoSelect"),
        (Edit::label("east:env"), "CLUSTERS:KEY=VALUE"),
        (Edit::label("east:env=a b"), "not a label value"),
        (Edit::loss(" "), "name the clusters"),
    ];
    for (edit, words) in cases {
        assert!(edit.as_ref().is_err_and(|problem| problem.contains(words)), "{edit:?}");
    }
}
