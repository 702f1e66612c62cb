use serde_json::{Value, json};

use super::*;

fn decode(json: Value) -> Cluster {
    Cluster::decode(&json.to_string()).unwrap()
}

#[test]
fn the_document_is_what_go_would_write() {
    let cluster = decode(json!({
        "metadata": {
            "name": "oslo", "labels": {}, "annotations": {"note": null}, "finalizers": [], "generation": 0,
            "creationTimestamp": "2030-01-01T02:00:00.75+02:00", "managedFields": [{"manager": "kubectl"}],
        },
        "spec": {"taints": [{"key": "gpu", "value": "", "effect": "NoSelect"}], "addedLater": {"a": 1}},
        "status": {"capacity": {"cpu": 8, "memory": "1048576Ki", "disk": "1.500", "gpu": 0.5}, "clusterClaims": null},
    }));
    let expected = json!({
        "metadata": {"name": "oslo", "annotations": {"note": ""}, "creationTimestamp": "2030-01-01T00:00:00Z"},
        "spec": {
            "hubAcceptsClient": false, "leaseDurationSeconds": 60,
            "taints": [{"key": "gpu", "effect": "NoSelect", "timeAdded": null}],
        },
        "status": {
            "capacity": {"cpu": "8", "memory": "1Gi", "disk": "1.500", "gpu": "500m"},
            "conditions": null, "version": {},
        },
    });
    assert_eq!(json!(cluster.document), expected);
}

#[test]
fn the_fields_come_from_the_document() {
    let cluster = decode(json!({
        "metadata": {
            "name": "oslo", "uid": "u1", "resourceVersion": "42", "deletionTimestamp": "2030-01-01T00:00:00Z",
            "labels": {"b": "2", "a": "1"},
        },
        "spec": {"hubAcceptsClient": true, "taints": [
            {"key": "new", "effect": "NoSelectIfNew", "value": "v", "timeAdded": "2030-01-01T00:00:00Z"},
            {"key": "odd", "effect": "NoExecute"},
        ]},
        "status": {
            "allocatable": {"cpu": "1500m", "odd": "1e1.5", "vast": "1e4000"},
            "clusterClaims": [{"name": "zone", "value": "a"}, {"name": "zone", "value": "b"}, {"name": "bare"}],
        },
    }));
    assert_eq!(
        cluster.meta,
        Meta { key: Key::new("", "oslo"), uid: "u1".into(), version: Version(42), deleting: true }
    );
    assert!(cluster.accepted);
    assert_eq!(cluster.labels, [("a", "1".into()), ("b", "2".into())].into_iter().collect());
    assert_eq!(cluster.claims, [("bare", "".into()), ("zone", "b".into())].into_iter().collect());
    let taints: Vec<_> = cluster.taints.iter().map(|taint| (taint.effect, taint.time_added.is_some())).collect();
    assert_eq!(taints, [(TaintEffect::NoSelectIfNew, true), (TaintEffect::NoSelect, false)]);
    assert_eq!(cluster.allocatable.iter().map(|(key, _)| key).collect::<Vec<_>>(), ["cpu", "vast"]);
    assert_eq!(cluster.allocatable.get("cpu").unwrap().approximate(), 1.5);
}

#[test]
fn clusters_share_their_long_keys() {
    let key_of = |name: &str| {
        let cluster = decode(json!({"metadata": {"name": name, "labels": {crate::api::keys::CLUSTER_SET: "edge"}}}));
        cluster.labels.iter().next().unwrap().0.clone()
    };
    let (first, second) = (key_of("oslo"), key_of("lima"));
    assert!(std::ptr::eq(first.as_str(), second.as_str()));
}

#[test]
fn an_error_names_the_field() {
    for (json, start) in [
        (
            json!({"metadata": {"labels": {"ring": 1}}}),
            "metadata.labels.ring: invalid type: integer `1`, expected a string",
        ),
        (json!({"status": {"capacity": {"memory": "4 GB"}}}), "status.capacity.memory: invalid value"),
        (json!({"spec": {"taints": {"key": "a"}}}), "spec.taints: invalid type: map, expected a list"),
        (json!({"spec": {"taints": [{"timeAdded": "noon"}]}}), "spec.taints[0].timeAdded: expected a time"),
        (json!(null), "expected an object"),
    ] {
        let problem = Cluster::decode(&json.to_string()).unwrap_err();
        assert!(problem.starts_with(start), "{problem}");
    }
}
