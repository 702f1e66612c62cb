use serde_json::json;

use super::hub::*;
use crate::api::keys;
use crate::engine::EVICTIONS_HELD;
use crate::model::{Cause, Key, Kind};

/// 100 clusters: an allowance of 5, and one more every 10 s.
fn hub() -> Hub {
    let mut hub = Hub::with_sites(100);
    hub.place("all", json!({}));
    hub
}

fn count(hub: &Hub) -> usize {
    hub.selected("all").len()
}

#[test]
fn the_allowance_goes_at_once_and_a_regional_outage_fails_over_within_five_minutes() {
    let mut hub = hub();
    hub.lose(0..30);
    assert_eq!((count(&hub), hub.reason("all", EVICTIONS_HELD).as_str()), (95, "True/AllowanceSpent"));
    assert_eq!(hub.engine.summary().held_clusters, 25);
    hub.wait(101);
    assert_eq!(count(&hub), 85);
    assert!(matches!(hub.intents.last().unwrap().moves[0].cause, Cause::BrakeReleased { .. }));
    hub.wait(150);
    assert_eq!((count(&hub), hub.condition("all", EVICTIONS_HELD)), (70, None));
}

#[test]
fn the_allowance_is_at_least_one() {
    let mut hub = Hub::with_sites(5);
    hub.place("all", json!({}));
    hub.lose(0..2);
    assert_eq!(hub.sites("all"), [1, 2, 3, 4]);
}

#[test]
fn a_cluster_is_paid_for_once_however_many_placements_it_leaves() {
    let mut hub = hub();
    (0..9).for_each(|n| hub.place(&format!("more-{n}"), json!({})));
    hub.lose(0..5);
    assert_eq!((count(&hub), hub.selected("more-8").len()), (95, 95));
}

#[test]
fn a_start_counts_the_clusters_that_are_already_tainted() {
    let mut hub = hub();
    hub.lose(0..3);
    hub.restart();
    hub.lose(3..10);
    assert_eq!(count(&hub), 95);
}

#[test]
fn an_expiring_toleration_spends_the_allowance() {
    let mut hub = Hub::with_sites(100);
    hub.place(
        "all",
        json!({"tolerations": [{"key": keys::UNREACHABLE, "operator": "Exists", "tolerationSeconds": 60}]}),
    );
    hub.lose(0..20);
    hub.wait(59);
    assert_eq!(count(&hub), 100);
    hub.wait(2);
    assert_eq!(count(&hub), 95);
}

#[test]
fn in_an_outage_nothing_leaves_without_a_replacement() {
    let mut hub = hub();
    hub.lose(0..56);
    hub.wait(3600);
    assert_eq!((count(&hub), hub.reason("all", EVICTIONS_HELD).as_str()), (100, "True/FleetOutage"));
}

#[test]
fn exactly_55_percent_is_no_outage() {
    let mut hub = hub();
    hub.lose(0..55);
    assert_eq!(count(&hub), 95);
}

#[test]
fn in_an_outage_replacements_wait_five_minutes() {
    let mut hub = Hub::with_sites(100);
    hub.place("pick", json!({"numberOfClusters": 3}));
    hub.lose(0..98);
    hub.wait(299);
    assert_eq!(hub.sites("pick"), [0, 1, 2]);
    hub.wait(2);
    assert_eq!(hub.sites("pick"), [0, 98, 99]);
}

#[test]
fn clusters_that_return_one_by_one_attract_no_stampede() {
    let mut hub = Hub::with_sites(100);
    (0..50).for_each(|n| hub.place(&format!("pick-{n:02}"), json!({"numberOfClusters": 2})));
    hub.lose(0..100);
    hub.wait(1800);
    hub.intents.clear();
    for n in 0..100 {
        hub.recover([n]);
        hub.wait(2);
    }
    hub.wait(1800);
    assert_eq!(hub.intents, []);
    assert!(!hub.engine.summary().in_outage);
}

#[test]
fn an_outage_lasts_until_five_calm_minutes_have_passed() {
    let mut hub = hub();
    hub.lose(0..80);
    hub.recover(20..80);
    hub.wait(299);
    assert_eq!(count(&hub), 100);
    hub.wait(2);
    assert_eq!(count(&hub), 95);
}

#[test]
fn a_restart_in_mid_outage_releases_nothing() {
    let mut hub = hub();
    hub.place("pick", json!({"numberOfClusters": 2}));
    hub.lose(0..80);
    hub.wait(200);
    hub.restart();
    hub.wait(200);
    assert_eq!((count(&hub), hub.sites("pick")), (100, vec![0, 1]));

    // Few are tainted now, so only the published condition tells the successor of the outage.
    hub.recover(2..80);
    hub.restart();
    hub.wait(299);
    assert_eq!((count(&hub), hub.sites("pick")), (100, vec![0, 1]));
}

#[test]
fn a_held_cluster_ranks_first_counts_and_is_never_newly_selected() {
    let mut hub = hub();
    hub.lose(90..95);
    hub.place("pick", json!({"numberOfClusters": 2, "prioritizerPolicy": by_score()}));
    hub.score(&site(50), 100, None);
    hub.score(&site(51), 90, None);
    hub.lose([0]);
    assert_eq!(hub.sites("pick"), [0, 50]);
    hub.place("late", json!({}));
    assert!(!hub.selected("late").contains(&site(0)));
    hub.recover([0]);
    assert!(hub.selected("late").contains(&site(0)));
    assert_eq!(hub.sites("pick"), [50, 51]);
}

#[test]
fn only_the_health_taints_are_braked() {
    let mut hub = Hub::with_sites(100);
    let not_retired = json!({"matchExpressions": [{"key": "retired", "operator": "DoesNotExist"}]});
    hub.place("all", json!({"predicates": [{"requiredClusterSelector": {"labelSelector": not_retired}}]}));
    hub.lose(0..100);
    hub.delete(Kind::Cluster, Key::new("", site(0)));
    hub.label(&site(1), json!({"retired": "yes"}));
    let taints = [keys::UNAVAILABLE, "maintenance"].map(|key| json!({"key": key, "effect": "NoSelect"}));
    hub.cluster(&site(2), json!({"spec": {"taints": taints}}));
    hub.settle();
    assert_eq!(hub.sites("all"), Vec::from_iter(3..100));
    hub.delete(Kind::Binding, key("all"));
    hub.settle();
    assert_eq!(count(&hub), 0);
}

#[test]
fn an_operator_releases_the_present_hold_and_no_later_one() {
    let mut hub = hub();
    hub.lose(0..60);
    hub.cluster(&site(0), json!({"metadata": {"annotations": {keys::RELEASE_EVICTIONS: hub.now}}}));
    hub.settle();
    assert_eq!(count(&hub), 99);
    hub.annotate("all", keys::RELEASE_EVICTIONS, hub.now);
    hub.wait(1);
    assert_eq!(count(&hub), 40);
    hub.lose(60..70);
    assert_eq!(count(&hub), 40);
}

#[test]
fn an_old_release_does_not_cover_a_later_taint_that_has_no_time() {
    let mut hub = hub();
    hub.annotate("all", keys::RELEASE_EVICTIONS, hub.now);
    hub.wait(1);
    let taints = json!({"spec": {"taints": [{"key": keys::UNREACHABLE, "effect": "NoSelect"}]}});
    (0..100).for_each(|n| hub.cluster(&site(n), taints.clone()));
    hub.settle();
    assert_eq!(count(&hub), 100);
}

#[test]
fn the_stale_condition_of_a_disabled_placement_starts_no_outage() {
    let mut hub = hub();
    hub.lose(0..60);
    hub.annotate("all", keys::SCHEDULING_DISABLED, "true");
    hub.recover(1..60);
    hub.restart();
    assert!(!hub.engine.summary().in_outage);
}

#[test]
fn in_a_long_outage_fallback_moves_on_to_a_healthy_predicate() {
    let mut hub = Hub::with_sites(10);
    (0..8).for_each(|n| hub.label(&site(n), json!({"where": "home"})));
    hub.annotate("all", keys::FALLBACK, "ordered");
    hub.place("all", json!({"predicates": [labelled(json!({"where": "home"})), {}]}));
    hub.lose(0..8);
    hub.wait(299);
    assert_eq!(hub.sites("all"), Vec::from_iter(0..8));
    hub.wait(2);
    assert!(hub.sites("all").ends_with(&[8, 9]));
}

#[test]
fn the_brake_can_be_turned_off() {
    let mut hub = hub();
    hub.settings.eviction_brake = false;
    hub.restart();
    hub.lose(0..100);
    assert_eq!(count(&hub), 0);
}
