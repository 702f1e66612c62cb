use serde_json::{Value, json};

use super::hub::*;
use crate::engine::SATISFIED;

fn level(key: &str, max_skew: Option<u32>) -> Value {
    let when = if max_skew.is_some() { "DoNotSchedule" } else { "ScheduleAnyway" };
    json!({"topologyKey": key, "topologyKeyType": "Label", "maxSkew": max_skew, "whenUnsatisfiable": when})
}

fn add(hub: &mut Hub, zone: &str, count: usize) {
    let region = zone.split('-').next().unwrap();
    (0..count).for_each(|n| hub.label(&format!("{zone}.{n}"), json!({"zone": zone, "region": region})));
}

fn spread(supply: &[(&str, usize)], wanted: Option<u32>, levels: &[Value]) -> Hub {
    let mut hub = Hub::with_sites(0);
    supply.iter().for_each(|&(zone, count)| add(&mut hub, zone, count));
    hub.place("p", json!({"numberOfClusters": wanted, "spreadPolicy": {"spreadConstraints": levels}}));
    hub
}

fn counts(hub: &Hub) -> Vec<usize> {
    let names = Vec::from_iter(hub.selected("p"));
    names.chunk_by(|a, b| a.split('.').next() == b.split('.').next()).map(<[_]>::len).collect()
}

#[test]
fn a_soft_constraint_evens_out_the_zones() {
    assert_eq!(counts(&spread(&[("a", 5), ("b", 5)], Some(4), &[level("zone", None)])), [2, 2]);
}

#[test]
fn a_soft_constraint_still_fills_the_number() {
    assert_eq!(counts(&spread(&[("a", 5), ("b", 1)], Some(4), &[level("zone", None)])), [3, 1]);
}

#[test]
fn a_hard_constraint_stops_short() {
    let hub = spread(&[("a", 3), ("b", 1)], Some(4), &[level("zone", Some(1))]);
    assert_eq!(counts(&hub), [2, 1]);
    assert_eq!(
        hub.condition("p", SATISFIED).unwrap().message,
        "3 of 4 clusters, 4 wanted: 1 would break a spread constraint"
    );
}

#[test]
fn a_cluster_that_is_outranked_in_its_zone_does_not_stay_on_beyond_the_skew() {
    let mut hub = spread(&[("a", 3), ("b", 1)], Some(4), &[level("zone", Some(1))]);
    hub.score("a.2", 50, None);
    hub.place("p", json!({"prioritizerPolicy": by_score()}));
    assert_eq!(Vec::from_iter(hub.selected("p")), ["a.0", "a.2", "b.0"]);
}

#[test]
fn a_larger_skew_allows_more() {
    assert_eq!(counts(&spread(&[("a", 3), ("b", 1)], Some(4), &[level("zone", Some(2))])), [3, 1]);
}

#[test]
fn the_first_level_comes_before_the_second() {
    let supply = [("east-a", 4), ("east-b", 4), ("west-a", 4)];
    assert_eq!(counts(&spread(&supply, Some(4), &[level("region", None), level("zone", None)])), [1, 1, 2]);
}

#[test]
fn a_hard_constraint_limits_a_placement_that_takes_every_match_and_needs_its_key() {
    let mut hub = spread(&[("a", 5), ("b", 2)], None, &[level("zone", Some(1))]);
    hub.cluster("nowhere.0", json!({}));
    hub.settle();
    assert_eq!(counts(&hub), [3, 2]);
}

#[test]
fn a_hard_constraint_evicts_nothing_when_a_new_zone_appears() {
    for (wanted, after) in [(Some(6), vec![3, 3]), (Some(7), vec![3, 3, 1]), (None, vec![3, 3, 3])] {
        let mut hub = spread(&[("a", 3), ("b", 3)], wanted, &[level("zone", Some(1))]);
        add(&mut hub, "c", 3);
        hub.settle();
        hub.restart();
        hub.settle();
        assert_eq!(counts(&hub), after);
    }
}

#[test]
fn under_a_hard_constraint_a_better_score_still_wins_within_its_zone() {
    let mut hub = spread(&[("a", 2), ("b", 2)], Some(2), &[level("zone", Some(1))]);
    hub.place("p", json!({"prioritizerPolicy": by_score()}));
    hub.score("a.1", 50, None);
    hub.settle();
    assert_eq!(Vec::from_iter(hub.selected("p")), ["a.1", "b.0"]);
}

#[test]
fn only_a_cluster_that_could_be_next_in_its_domain_is_worth_scheduling_for() {
    let mut hub = spread(&[("a", 5), ("b", 5)], Some(4), &[level("zone", None)]);
    let before = hub.engine.decisions_made();
    hub.label("a.9", json!({"zone": "a"}));
    hub.taint("b.4", "drain", "NoSelect");
    hub.settle();
    assert_eq!(hub.engine.decisions_made(), before);
    add(&mut hub, "c", 1);
    hub.settle();
    assert_eq!(counts(&hub), [2, 1, 1]);
}

#[test]
fn a_runner_up_that_balance_has_since_raised_hides_no_other_cluster() {
    let mut hub = spread(&[("a", 3)], Some(1), &[level("zone", None)]);
    hub.label("a.1", json!({"busy": "yes"}));
    hub.place("other", json!({"predicates": [labelled(json!({"busy": "yes"}))]}));
    [("a.0", 50), ("a.1", 100), ("a.2", -100)].into_iter().for_each(|(name, score)| hub.score(name, score, None));
    let mut ranking = by_score();
    ranking["configurations"].as_array_mut().unwrap().push(built_in("Balance", 1));
    hub.place("p", json!({"prioritizerPolicy": ranking}));
    hub.place("other", json!({"numberOfClusters": 0}));
    assert_eq!(Vec::from_iter(hub.selected("p")), ["a.0"]);
    hub.score("a.2", 60, None);
    hub.settle();
    assert_eq!(Vec::from_iter(hub.selected("p")), ["a.1"]);
}
