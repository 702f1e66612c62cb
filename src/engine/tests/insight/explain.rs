use std::sync::Arc;

use super::*;
use crate::engine::insight::{DriftKind, Explanation, Fate, InsightError, Question, Source, Verdict};
use crate::model::{Decision, Entry, Object, Placement, capacity_keys};

fn about(cluster: &str) -> Question {
    Question { cluster: Some(cluster.into()), ..Question::default() }
}

fn verdict(hub: &Hub, placement: &str, n: usize) -> Verdict {
    leader(hub).explain(&key(placement), &about(&site(n))).unwrap().cluster.unwrap()
}

fn funnel(explanation: &Explanation) -> Vec<(&str, u64)> {
    explanation.funnel.iter().map(|stage| (stage.name.as_str(), stage.remaining)).collect()
}

#[test]
fn each_cluster_gets_the_term_that_ruled_it_out_or_its_distance_from_the_cut() {
    let mut hub = Hub::with_sites(7);
    (0..6).for_each(|n| hub.label(&site(n), json!({"env": "prod"})));
    hub.label(&site(6), json!({"env": "dev"}));
    (0..5).for_each(|n| hub.score(&site(n), 10 * n as i32, None));
    hub.taint(&site(4), "drain", "NoSelect");
    let mut predicate = labelled(json!({"env": "prod"}));
    predicate["requiredClusterSelector"]["celSelector"] =
        json!({"celExpressions": ["managedCluster.scores('usage').all(s, s.value > 0)"]});
    hub.place("web", json!({"numberOfClusters": 2, "predicates": [predicate], "prioritizerPolicy": by_score()}));

    let explanation = leader(&hub).explain(&key("web"), &Question::default()).unwrap();
    assert_eq!(funnel(&explanation), [("Bound", 7), ("Predicate", 4), ("TaintToleration", 3), ("Selected", 2)]);
    let ranking: Vec<_> = explanation.ranking.iter().map(|it| (it.cluster.as_str(), it.total, it.selected)).collect();
    assert_eq!(ranking, [("site-003", 30, true), ("site-002", 20, true), ("site-001", 10, false)]);
    assert_eq!(explanation.funnel[1].losses.iter().map(|loss| loss.count).collect::<Vec<_>>(), [2, 1]);
    assert_eq!((&explanation.drift, &explanation.groups[0].clusters), (&None, &sites(&[2, 3])));

    assert_eq!((verdict(&hub, "web", 3).fate, verdict(&hub, "web", 3).rank), (Fate::Selected, Some(1)));
    assert_eq!((verdict(&hub, "web", 1).fate, verdict(&hub, "web", 1).behind), (Fate::Outranked, Some(10)));
    let words =
        [(0, "and it is false"), (4, "taint drain:NoSelect"), (5, "and it fails: "), (6, "cluster has env=dev")];
    for (n, words) in words {
        let Verdict { fate, details, .. } = verdict(&hub, "web", n);
        assert!(fate == Fate::Filtered && details.concat().contains(words), "{n}: {fate:?} {details:?}");
    }
    let on_standby = standby(&hub).explain(&key("web"), &Question::default()).unwrap();
    assert_eq!(on_standby, Explanation { source: Source::Published, ..explanation });
}

#[test]
fn the_selection_that_stands_is_explained_where_balance_has_moved_on() {
    let mut hub = Hub::with_sites(2);
    hub.place("one", json!({"numberOfClusters": 1}));
    hub.label(&site(0), json!({"busy": "yes"}));
    hub.place("crowd", json!({"predicates": [labelled(json!({"busy": "yes"}))]}));
    assert_eq!(hub.sites("one"), [0]);
    for insight in [leader(&hub), standby(&hub)] {
        let explanation = insight.explain(&key("one"), &about(&site(1))).unwrap();
        assert_eq!((explanation.ranking[0].cluster.as_str(), explanation.ranking[0].selected), ("site-000", true));
        assert_eq!(explanation.drift.unwrap().kind, DriftKind::Balance);
        assert_eq!(explanation.cluster.unwrap().behind, Some(-100));
    }
    hub.taint(&site(0), "drain", "NoSelect");
    let unpublished = standby(&hub).explain(&key("one"), &Question::default()).unwrap();
    assert_eq!(unpublished.drift.unwrap().kind, DriftKind::Inputs);
}

#[test]
fn holds_mistakes_and_capacity_are_named() {
    let mut hub = Hub::with_sites(4);
    hub.place("all", json!({}));
    hub.lose([0, 1]);
    for insight in [leader(&hub), standby(&hub)] {
        let explanation = insight.explain(&key("all"), &about(&site(1))).unwrap();
        assert_eq!((explanation.held, explanation.cluster.unwrap().fate), (sites(&[1]), Fate::Held));
    }

    hub.place("all", json!({"numberOfClusters": -1}));
    let explanation = leader(&hub).explain(&key("all"), &about(&site(0))).unwrap();
    assert!(explanation.mistake.unwrap().contains("numberOfClusters"));
    assert_eq!((explanation.selected, explanation.cluster.unwrap().fate), (3, Fate::HoldingStill));

    hub.cluster(&site(2), json!({"status": {"allocatable": {"gpu": "3"}}}));
    hub.annotate("job", capacity_keys::REQUESTS, "gpu=4");
    hub.settle();
    assert_eq!(verdict(&hub, "job", 2).details, ["Capacity: not enough free gpu (1 gpu short)"]);
}

#[test]
fn nothing_tells_of_a_cluster_outside_the_bindings() {
    let mut hub = Hub::with_sites(4);
    let own = with_tenant(&mut hub, json!({"clusterSets": ["few", "all", "absent"]}));
    let mut answers = Vec::new();
    for name in ["site-003", "site-999"] {
        // Whoever may write decisions in the namespace can put any name there.
        let Object::Decision(slice) = &hub.objects[&(Kind::Decision, Key::new("tenant", "own-decision-1"))] else {
            unreachable!()
        };
        let entries = ["site-000", name].map(|name| Entry { cluster_name: name.into(), ..slice.entries[0].clone() });
        hub.store(Object::Decision(Decision { entries: entries.into(), ..Decision::clone(slice) }.into()));
        let mut explanation = standby(&hub).explain(&own, &about(name)).unwrap();
        explanation.cluster.as_mut().unwrap().cluster = Name::default();
        assert!(!json!(explanation).to_string().contains(name), "{explanation:?}");
        answers.push(explanation);
    }
    assert_eq!(answers[0], answers[1]);
    assert_eq!(answers[0].sets.iter().map(|set| set.clusters).collect::<Vec<_>>(), [Some(2), None, None]);
}

#[test]
fn a_preview_selects_what_applying_it_does_and_can_run_out_of_time() {
    let mut hub = Hub::with_sites(5);
    hub.place("old", json!({"numberOfClusters": 2}));
    let before = leader(&hub);
    hub.place("new", json!({"numberOfClusters": 2, "predicates": [cel("managedCluster.metadata.name != 'site-002'")]}));
    let given = Arc::new(Placement { status: Default::default(), ..Placement::clone(&hub.placement("new")) });

    let preview = before.clone().preview(given.clone(), &Question::default()).unwrap();
    assert_eq!((preview.source, &preview.groups[0].clusters), (Source::Preview, &sites(&hub.sites("new"))));
    assert_eq!(hub.sites("new"), [3, 4]);
    let hurried = before.clone().giving_up_when(|| true).preview(given, &Question::default());
    assert_eq!(hurried, Err(InsightError::OutOfTime));
    assert_eq!(before.explain(&key("new"), &Question::default()), Err(InsightError::NotFound(key("new"))));
}
