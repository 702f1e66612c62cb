use serde_json::json;

use super::hub::*;
use crate::engine::{MISCONFIGURED, SATISFIED};
use crate::model::{Key, Kind, Meta, Update, Write};

#[test]
fn a_mistake_is_named_and_holds_the_selection_still() {
    let misspelt = json!({"labelSelector": {"matchExpressions": [{"key": "a", "operator": "in", "values": ["b"]}]}});
    for (edit, message) in [
        (
            json!({"predicates": [{"requiredClusterSelector": misspelt}]}),
            "matchExpressions[0]: unknown operator \"in\"; did you mean In?",
        ),
        (json!({"predicates": [labelled(json!({"a": "b, c"}))]}), "is not a label value"),
        (json!({"predicates": [cel("managedClustr.metadata.name != ''")]}), "celExpressions[0]"),
        (json!({"prioritizerPolicy": {"configurations": [built_in("Stedy", 1)]}}), "did you mean Steady?"),
        (json!({"prioritizerPolicy": {"configurations": [{"scoreCoordinate": {"type": "AddOn"}}]}}), "needs addOn"),
        (json!({"prioritizerPolicy": {"mode": "exact"}}), "did you mean Exact?"),
        (json!({"tolerations": [{"value": "x"}]}), "needs the operator Exists"),
        (json!({"tolerations": [{"operator": "Exists", "value": "x"}]}), "takes no value"),
        (json!({"predicates": vec![cel(&format!("'{}' != ''", "x".repeat(40_000))); 3]}), "too much CEL"),
        (json!({"numberOfClusters": -1}), "cannot be negative"),
        (json!({"numberOfClusters": "three"}), "numberOfClusters"),
    ] {
        let mut hub = Hub::with_sites(7);
        hub.place("p", json!({"decisionStrategy": {"groupStrategy": {"clustersPerDecisionGroup": 3}}}));
        let writes = hub.writes_after(|hub| hub.place("p", edit.clone()));
        assert!(matches!(writes[..], [Write::Status { .. }]), "{edit}");
        let said = hub.condition("p", MISCONFIGURED).unwrap();
        assert!(said.status == "True" && said.message.contains(message), "{said:?}");
        assert_eq!(hub.reason("p", SATISFIED), "False/NotAllDecisionsScheduled");

        hub.restart();
        hub.delete(Kind::Cluster, Key::new("", site(1)));
        hub.cluster(&site(9), json!({}));
        hub.settle();
        assert_eq!(hub.slices("p").iter().map(|slice| slice.entries.len()).collect::<Vec<_>>(), [2, 3, 1]);
        hub.delete(Kind::Binding, key("all"));
        hub.settle();
        assert!(hub.selected("p").is_empty());
    }
}

#[test]
fn a_new_misconfigured_placement_gets_one_empty_slice_unless_its_name_is_too_long() {
    let mut hub = Hub::with_sites(3);
    hub.place("p", json!({"numberOfClusters": -1}));
    assert!(matches!(&hub.slices("p")[..], [slice] if slice.entries.is_empty()));
    let long = "a".repeat(64);
    hub.place(&long, json!({}));
    assert!(hub.slices(&long).is_empty());
    assert!(hub.condition(&long, MISCONFIGURED).unwrap().message.contains("63"));
}

#[test]
fn a_broken_set_holds_only_the_placements_that_use_it() {
    let mut hub = Hub::with_sites(3);
    let selecting = |operator| {
        let selector = json!({"matchExpressions": [{"key": "tier", "operator": operator}]});
        json!({"spec": {"clusterSelector": {"selectorType": "LabelSelector", "labelSelector": selector}}})
    };
    hub.patch(Kind::ClusterSet, Key::new("", "edge"), selecting("DoesNotExist"));
    hub.patch(Kind::Binding, key("edge"), json!({}));
    hub.place("user", json!({"clusterSets": ["edge"]}));
    hub.place("bystander", json!({"clusterSets": ["all"]}));
    hub.patch(Kind::ClusterSet, Key::new("", "edge"), selecting("Missing"));
    hub.cluster(&site(3), json!({}));
    hub.settle();
    assert_eq!((hub.sites("user"), hub.sites("bystander")), (vec![0, 1, 2], vec![0, 1, 2, 3]));
    assert!(hub.condition("user", MISCONFIGURED).unwrap().message.starts_with("ManagedClusterSet edge"));
}

#[test]
fn an_unreadable_cluster_is_not_taken_for_deleted() {
    let mut hub = Hub::with_sites(3);
    hub.place("p", json!({"numberOfClusters": 2}));
    let meta = Meta { key: Key::new("", site(0)), ..Meta::default() };
    hub.objects.remove(&(Kind::Cluster, meta.key.clone()));
    let writes = hub.writes_after(|hub| {
        hub.restart();
        hub.engine.apply(&Update::Unreadable(Kind::Cluster, meta.clone()), hub.now);
    });
    assert_eq!(writes, []);
    hub.engine.apply(&Update::UnreadableDeleted(Kind::Cluster, meta), hub.now);
    hub.settle();
    assert_eq!(hub.sites("p"), [1, 2]);
}

#[test]
fn a_shortfall_says_where_the_clusters_went_and_heartbeats_do_not_rewrite_it() {
    let mut hub = Hub::with_sites(5);
    for n in 0..2 {
        hub.label(&site(n), json!({"tier": "1"}));
        hub.taint(&site(n), "maintenance", "NoSelect");
    }
    hub.label(&site(2), json!({"tier": "top"}));
    hub.place("p", json!({"predicates": [cel("int(managedCluster.metadata.?labels.tier.orValue('0')) > 0")]}));
    let message = hub.condition("p", SATISFIED).unwrap().message;
    let counts = "0 of 5 clusters: 3 fail predicate 1, 2 have the untolerated taint maintenance";
    assert!(message.starts_with(&format!("{counts}. CEL failed on site-002: ")), "{message}");
    for beat in 0..5 {
        hub.wait(60);
        assert_eq!(hub.writes_after(|hub| hub.label(&site(2), json!({"tier": format!("top-{beat}")}))), []);
    }
}
