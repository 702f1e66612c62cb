use jiff::SignedDuration;
use serde_json::json;

use super::hub::*;
use crate::model::{Cause, Key, Kind, Update};

fn listed(hub: &Hub) -> Vec<(String, Option<i64>)> {
    hub.slices("p")
        .iter()
        .flat_map(|slice| slice.entries.iter())
        .map(|e| (e.cluster_name.to_string(), e.score()))
        .collect()
}

fn scored_pick() -> Hub {
    let mut hub = Hub::with_sites(3);
    hub.score(&site(1), 90, Some(8));
    hub.score(&site(2), 50, None);
    hub.place("p", json!({"numberOfClusters": 1, "prioritizerPolicy": by_score()}));
    hub
}

#[test]
fn an_expired_score_counts_as_zero() {
    let mut hub = scored_pick();
    hub.wait(8);
    assert_eq!(hub.sites("p"), [1]);
    hub.wait(1);
    assert_eq!(hub.sites("p"), [2]);
    assert!(hub.intents.last().unwrap().moves.iter().all(|each| matches!(each.cause, Cause::ScoreExpired { .. })));
}

#[test]
fn a_move_is_put_down_to_the_score_that_the_placement_reads() {
    let mut hub = scored_pick();
    let scores = json!([{"name": "free", "value": 99}, {"name": "unread", "value": 1}]);
    hub.patch(Kind::Score, Key::new(site(2), "usage"), json!({"status": {"scores": scores}}));
    hub.settle();
    let moves = &hub.intents.last().unwrap().moves;
    assert!(moves.iter().all(|each| matches!(&each.cause, Cause::Score { score, .. } if score == "free")), "{moves:?}");
}

#[test]
fn no_score_expires_while_its_watch_is_down() {
    let mut hub = scored_pick();
    hub.engine.apply(&Update::Lost(Kind::Score), hub.now);
    hub.wait(60);
    hub.score(&site(1), 90, Some(8));
    hub.intents.clear();
    hub.settle();
    assert_eq!((hub.sites("p"), hub.intents), (vec![1], vec![]));
}

#[test]
fn a_toleration_runs_out() {
    let mut hub = Hub::with_sites(2);
    hub.place("p", json!({"tolerations": [{"key": "drain", "operator": "Exists", "tolerationSeconds": 30}]}));
    hub.taint(&site(0), "drain", "NoSelect");
    hub.wait(29);
    assert_eq!(hub.sites("p"), [0, 1]);
    hub.wait(1);
    assert_eq!(hub.sites("p"), [1]);
}

#[test]
fn cel_follows_a_score() {
    let mut hub = Hub::with_sites(3);
    hub.place("p", json!({"predicates": [cel("managedCluster.scores('usage').exists(s, s.value > 0)")]}));
    hub.score(&site(2), 4, None);
    hub.settle();
    assert_eq!(hub.sites("p"), [2]);
    hub.delete(Kind::Score, Key::new(site(2), "usage"));
    hub.settle();
    assert!(hub.sites("p").is_empty());
}

#[test]
fn balance_alone_moves_nothing_until_the_resync() {
    let mut hub = Hub::with_sites(2);
    hub.settings.resync = SignedDuration::from_mins(10);
    hub.restart();
    hub.place("p", json!({"numberOfClusters": 1}));
    hub.label(&site(0), json!({"popular": "yes"}));
    hub.place("other", json!({"predicates": [labelled(json!({"popular": "yes"}))]}));
    hub.wait(599);
    assert_eq!(hub.sites("p"), [0]);
    hub.wait(1);
    assert_eq!(hub.sites("p"), [1]);
}

#[test]
fn scores_are_published_in_order_and_at_a_limited_rate() {
    let mut hub = Hub::with_sites(2);
    hub.score(&site(1), 20, None);
    hub.place("p", json!({"sortBy": "Score", "scoreRateLimit": "30s", "prioritizerPolicy": by_score()}));
    let first = [(site(1), Some(20)), (site(0), Some(0))];
    assert_eq!(listed(&hub), first);

    hub.score(&site(0), 40, None);
    hub.wait(10);
    hub.restart();
    hub.score(&site(0), 50, None);
    hub.wait(10);
    hub.delete(Kind::Decision, key("p-decision-1"));
    hub.wait(9);
    assert_eq!(listed(&hub), first, "a repair does not wait, and new scores do");
    hub.wait(1);
    assert_eq!(listed(&hub), [(site(0), Some(50)), (site(1), Some(20))]);

    hub.cluster(&site(2), json!({}));
    hub.settle();
    assert_eq!(listed(&hub).len(), 3, "a change of members does not wait");
}

#[test]
fn the_published_score_is_the_total_once_selected() {
    let mut hub = Hub::with_sites(1);
    hub.place("p", json!({"sortBy": "Score"}));
    assert_eq!(listed(&hub), [(site(0), Some(200))]);
    hub.place("p", json!({"sortBy": "ClusterName"}));
    assert_eq!(listed(&hub), [(site(0), None)]);
}
