use serde_json::json;

use super::hub::*;
use crate::api::keys;
use crate::engine::SATISFIED;
use crate::model::{Cause, Direction, Key, Kind};

#[test]
fn the_satisfied_condition_takes_the_first_reason_that_applies() {
    let mut hub = Hub::with_sites(2);
    hub.patch(Kind::ClusterSet, Key::new("", "empty"), json!({}));
    hub.patch(Kind::Binding, key("empty"), json!({}));
    for (spec, reason) in [
        (json!({"clusterSets": ["other"]}), "False/NoIntersection"),
        (json!({"clusterSets": ["empty"]}), "False/AllManagedClusterSetsEmpty"),
        (json!({"clusterSets": null, "numberOfClusters": 0}), "False/NoManagedClusterMatched"),
        (json!({"numberOfClusters": 3}), "False/NotAllDecisionsScheduled"),
        (json!({"numberOfClusters": 2}), "True/AllDecisionsScheduled"),
    ] {
        hub.place("p", spec);
        assert_eq!(hub.reason("p", SATISFIED), reason);
    }
    ["all", "empty"].into_iter().for_each(|set| hub.delete(Kind::ClusterSet, Key::new("", set)));
    hub.settle();
    assert_eq!(hub.reason("p", SATISFIED), "False/NoManagedClusterSetBindings");
}

#[test]
fn the_softer_taints_spare_a_cluster_that_is_already_selected() {
    let mut hub = Hub::with_sites(3);
    hub.score(&site(0), 100, None);
    hub.place("old", json!({"numberOfClusters": 2, "prioritizerPolicy": by_score()}));
    hub.taint(&site(0), "costly", "PreferNoSelect");
    hub.taint(&site(1), "full", "NoSelectIfNew");
    hub.place("new", json!({"numberOfClusters": 1, "prioritizerPolicy": by_score()}));
    hub.place("greedy", json!({"numberOfClusters": 3}));
    assert_eq!((hub.sites("old"), hub.sites("new"), hub.sites("greedy")), (vec![0, 1], vec![2], vec![0, 2]));
}

#[test]
fn later_predicates_fill_only_what_earlier_ones_cannot() {
    let mut hub = Hub::with_sites(5);
    (0..5).for_each(|n| hub.label(&site(n), json!({"where": if n < 3 { "cloud" } else { "home" }})));
    for (name, wanted) in [("three", Some(3)), ("all", None)] {
        hub.annotate(name, keys::FALLBACK, "ordered");
        let predicates = ["home", "cloud"].map(|place| labelled(json!({"where": place})));
        hub.place(name, json!({"numberOfClusters": wanted, "predicates": predicates}));
    }
    assert_eq!((hub.sites("three"), hub.sites("all")), (vec![0, 3, 4], vec![3, 4]));
    (3..5).for_each(|n| hub.taint(&site(n), "flood", "NoSelect"));
    hub.settle();
    assert_eq!((hub.sites("three"), hub.sites("all")), (vec![0, 1, 2], vec![0, 1, 2]));
    hub.recover([4]);
    assert_eq!((hub.sites("three"), hub.sites("all")), (vec![0, 1, 4], vec![4]));
}

#[test]
fn any_resource_can_be_ranked_by() {
    let mut hub = Hub::with_sites(3);
    for (n, gpus) in [(0, "2"), (1, "8"), (2, "4")] {
        let resources = json!({"nvidia.com/gpu": gpus});
        hub.cluster(&site(n), json!({"status": {"allocatable": resources, "capacity": resources}}));
    }
    let policy = json!({"mode": "Exact", "configurations": [built_in("ResourceAllocatable:nvidia.com/gpu", 1)]});
    hub.place("p", json!({"sortBy": "Score", "prioritizerPolicy": policy}));
    assert_eq!(
        hub.slices("p")[0].entries.iter().map(|entry| entry.score().unwrap()).collect::<Vec<_>>(),
        [100, -33, -100]
    );
}

#[test]
fn a_burst_is_balanced_and_those_without_a_choice_go_first() {
    let mut hub = Hub::with_sites(4);
    hub.label(&site(0), json!({"special": "yes"}));
    ["a", "b", "c"]
        .into_iter()
        .for_each(|name| hub.patch(Kind::Placement, key(name), json!({"spec": {"numberOfClusters": 1}})));
    hub.place("z", json!({"predicates": [labelled(json!({"special": "yes"}))]}));
    assert_eq!(["a", "b", "c", "z"].map(|name| hub.sites(name)), [[1], [2], [3], [0]]);
}

#[test]
fn a_move_names_the_label_that_caused_it_also_for_the_replacement() {
    let mut hub = Hub::with_sites(2);
    (0..2).for_each(|n| hub.label(&site(n), json!({"env": "prod", "zone": "a"})));
    let selector = json!({"matchLabels": {"env": "prod"}, "matchExpressions": [{"key": "zone", "operator": "Exists"}]});
    hub.place(
        "p",
        json!({"numberOfClusters": 1, "predicates": [{"requiredClusterSelector": {"labelSelector": selector}}]}),
    );
    hub.label(&site(0), json!({"env": "dev", "zone": "b"}));
    hub.settle();
    let cause =
        Cause::Label { cluster: site(0).into(), key: "env".into(), old: Some("prod".into()), new: Some("dev".into()) };
    let [added, removed] = &hub.intents.last().unwrap().moves[..] else { panic!("{:?}", hub.intents) };
    assert_eq!((added.direction, &added.cause, &*added.clusters[0]), (Direction::Added, &cause, "site-001"));
    assert_eq!((&removed.cause, removed.reason.as_str()), (&cause, "fails predicate 1: label env=prod"));
}

#[test]
fn an_event_schedules_only_the_placements_whose_answer_it_can_change() {
    let mut hub = Hub::with_sites(50);
    (0..50).for_each(|n| hub.score(&site(n), n as i32, None));
    hub.place("best", json!({"numberOfClusters": 2, "prioritizerPolicy": by_score()}));
    hub.place("everywhere", json!({"tolerations": [{"operator": "Exists"}]}));
    let before = hub.engine.decisions_made();
    hub.label(&site(3), json!({"unread": "yes"}));
    hub.score(&site(4), 40, None);
    hub.score(&site(49), 99, None);
    hub.lose([5]);
    assert_eq!(hub.engine.decisions_made(), before);
    hub.score(&site(6), 60, None);
    hub.settle();
    assert_eq!((hub.engine.decisions_made(), hub.sites("best")), (before + 1, vec![6, 49]));
}

#[test]
fn a_placement_that_waits_for_cel_holds_up_no_other() {
    let mut hub = Hub::with_sites(3);
    hub.place("pick", json!({"numberOfClusters": 1}));
    hub.patch(
        Kind::Placement,
        key("slow"),
        json!({"spec": {"predicates": [cel("managedCluster.metadata.name != ''")]}}),
    );
    hub.deliver(usize::MAX);
    let never_finished = hub.engine.evaluations();
    hub.lose([0]);
    assert_eq!((never_finished.len(), hub.sites("pick"), hub.slices("slow").len()), (1, vec![1], 0));
}
