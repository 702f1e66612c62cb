//! Short forms of the manifests that most tests need.

use placement_hub::api::keys;
use serde_json::{Value, json};

use super::requests::api_version;

/// `body`, with a type and a name. The key is `name` or `namespace/name`.
pub fn object(kind: &str, key: &str, mut body: Value) -> Value {
    body["apiVersion"] = api_version(kind).into();
    body["kind"] = kind.into();
    body["metadata"]["name"] = key.rsplit('/').next().into();
    if let Some((namespace, _)) = key.split_once('/') {
        body["metadata"]["namespace"] = namespace.into();
    }
    body
}

pub fn cluster(name: &str, labels: Value) -> Value {
    object("ManagedCluster", name, json!({"metadata": {"labels": labels}, "spec": {"hubAcceptsClient": true}}))
}

/// The set `global`, of every cluster, and its binding in `namespace`.
pub fn bound_set(namespace: &str) -> [Value; 2] {
    let everything = json!({"spec": {"clusterSelector": {"selectorType": "LabelSelector", "labelSelector": {}}}});
    [object("ManagedClusterSet", "global", everything), binding(namespace, "global")]
}

pub fn binding(namespace: &str, set: &str) -> Value {
    object("ManagedClusterSetBinding", &format!("{namespace}/{set}"), json!({"spec": {"clusterSet": set}}))
}

pub fn placement(key: &str, spec: Value) -> Value {
    object("Placement", key, json!({"spec": spec}))
}

/// A Placement's spec that takes every cluster with these labels.
pub fn matching(labels: Value) -> Value {
    json!({"predicates": [{"requiredClusterSelector": {"labelSelector": {"matchLabels": labels}}}]})
}

/// A patch that taints a ManagedCluster as unreachable, as of now.
pub fn unreachable() -> Value {
    let now = jiff::Timestamp::now().strftime("%FT%TZ").to_string();
    json!({"spec": {"taints": [{"key": keys::UNREACHABLE, "effect": "NoSelect", "timeAdded": now}]}})
}
