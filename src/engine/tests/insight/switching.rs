use std::collections::BTreeSet;

use super::*;
use crate::engine::insight::{Disagreement, Sight};
use crate::model::{Direction, WriteError};

/// Carries out the rewrite, and checks after each write that no cluster that stays is missing.
fn hand_back(hub: &mut Hub) -> Vec<crate::engine::insight::Reversion> {
    let handback = standby(hub).handback(|_| true).unwrap();
    let names: Vec<_> = hub.engine.placements().map(|view| view.placement().meta.key.name.clone()).collect();
    let staying = |name: &Name| {
        let reversion = handback.reversions.iter().find(|it| it.placement.name == *name);
        let dropped: BTreeSet<_> = reversion.iter().flat_map(|it| &it.dropped).map(Name::to_string).collect();
        &hub.selected(name) - &dropped
    };
    let staying: Vec<_> = names.iter().map(staying).collect();
    let mut rewrite = handback.rewrite;
    while let Some((ticket, write)) = rewrite.next_write() {
        let result = hub.serve(write);
        rewrite.written(ticket, result);
        for (name, staying) in names.iter().zip(&staying) {
            assert!(staying.is_subset(&hub.selected(name)), "{name}");
        }
    }
    assert_eq!(rewrite.unfinished(), []);
    handback.reversions
}

#[test]
fn handing_back_reaches_ocms_layout_without_a_gap() {
    let mut hub = Hub::with_sites(230);
    (5..230).for_each(|n| hub.label(&site(n), json!({"on": "yes"})));
    let waves = json!({"groupStrategy": {"clustersPerDecisionGroup": 120}});
    hub.place("waves", json!({"predicates": [labelled(json!({"on": "yes"}))], "decisionStrategy": waves}));
    (0..5).for_each(|n| hub.label(&site(n), json!({"on": "yes"})));
    hub.settle();

    let mut failing = standby(&hub).handback(|_| true).unwrap().rewrite;
    let (ticket, _) = failing.next_write().unwrap();
    failing.written(ticket, Err(WriteError::Conflict));
    assert_eq!((failing.next_write().is_none(), failing.unfinished()), (true, vec![key("waves")]));

    let reversions = hand_back(&mut hub);
    let moved: Vec<_> = reversions[0].regrouped.iter().map(|it| (it.to.index, it.clusters.clone())).collect();
    assert_eq!(moved, [(1, sites(&[120, 121, 122, 123, 124])), (0, sites(&[0, 1, 2, 3, 4]))]);
    let listed = hub
        .slices("waves")
        .iter()
        .flat_map(|slice| slice.entries.to_vec())
        .map(|it| it.cluster_name)
        .collect::<Vec<_>>();
    assert_eq!(listed, sites(&Vec::from_iter(0..230)));
    assert!(standby(&hub).handback(|_| true).unwrap().rewrite.next_write().is_none());
}

#[test]
fn each_rule_that_ocm_lacks_shows_in_both_directions() {
    let mut hub = Hub::with_sites(8);
    (0..8).for_each(|n| hub.label(&site(n), json!({"zone": if n < 4 { "a" } else { "b" }})));
    let plain = json!({"mode": "Exact"});
    let spread = json!({"spreadConstraints": [{"topologyKey": "zone", "topologyKeyType": "Label", "whenUnsatisfiable": "DoNotSchedule"}]});
    hub.place(
        "agreed",
        json!({"numberOfClusters": 2, "prioritizerPolicy": plain, "tolerations": [{"operator": "Exists"}]}),
    );
    hub.place("braked", json!({}));
    hub.place("broken", json!({"numberOfClusters": 1, "prioritizerPolicy": plain}));
    hub.place("broken", json!({"predicates": [labelled(json!({"no good": "x"}))]}));
    hub.place(
        "semver",
        json!({"numberOfClusters": 1, "prioritizerPolicy": plain, "predicates": [cel("isSemver('v1', true)")]}),
    );
    hub.taint(&site(0), "costly", "PreferNoSelect");
    hub.place("shy", json!({"numberOfClusters": 1, "prioritizerPolicy": plain}));
    hub.place("spread", json!({"numberOfClusters": 2, "prioritizerPolicy": plain, "spreadPolicy": spread}));
    hub.lose([6, 7]);
    assert_eq!(standby(&hub).compare(&Sight::EVERYTHING).unwrap().differences, []);
    assert_eq!(leader(&hub).compare(&Sight::EVERYTHING).unwrap().ours, 6);

    let expected = [
        ("braked", 7, "the eviction brake"),
        ("broken", 0, "misconfigured"),
        ("semver", 0, "one argument"),
        ("shy", 1, "PreferNoSelect"),
        ("spread", 4, "spreadPolicy"),
    ];
    let reversions = hand_back(&mut hub);
    assert_eq!(reversions.len(), expected.len(), "{reversions:?}");
    for (reversion, (name, dropped, words)) in reversions.iter().zip(expected) {
        assert_eq!((&reversion.placement, &reversion.dropped), (&key(name), &sites(&[dropped])));
        assert!(reversion.why.contains(words), "{reversion:?}");
    }

    // What is published is now OCM's. A hard spread constraint takes no place away, so it makes no difference.
    hub.taint(&site(5), "drain", "NoSelect");
    let comparison = standby(&hub).compare(&Sight::EVERYTHING).unwrap();
    let kinds: Vec<_> = comparison.differences.iter().map(|it| (it.placement.name.as_str(), it.kind)).collect();
    let (stale, rules) = (Disagreement::Stale, Disagreement::Rules);
    assert_eq!(kinds, [("braked", stale), ("semver", rules)]);
    let removal = &comparison.differences[0].moves[0];
    assert_eq!((removal.direction, &removal.clusters), (Direction::Removed, &sites(&[5])));
    let blind = standby(&hub).compare(&Sight { namespaces: Some(["other".into()].into()), every_cluster: true });
    assert_eq!(blind.unwrap(), Default::default());
}

#[test]
fn balance_alone_is_told_apart_and_costs_no_cluster_its_place() {
    let mut hub = Hub::with_sites(2);
    hub.place("one", json!({"numberOfClusters": 1}));
    hub.label(&site(0), json!({"busy": "yes"}));
    hub.place("crowd", json!({"predicates": [labelled(json!({"busy": "yes"}))]}));
    let comparison = standby(&hub).compare(&Sight::EVERYTHING).unwrap();
    assert_eq!(comparison.differences.iter().map(|it| it.kind).collect::<Vec<_>>(), [Disagreement::Balance]);
    assert_eq!((hand_back(&mut hub), hub.sites("one")), (vec![], vec![0]));
}
