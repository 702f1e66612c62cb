//! CustomResourceDefinitions that accept what OCM's accept, for tests and for hubs without OCM.

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use schemars::JsonSchema;
use serde_json::{Value, json};

use super::GROUP;
use super::objects::{
    AddOnPlacementScore, ManagedCluster, ManagedClusterSet, ManagedClusterSetBinding, Placement, PlacementDecision,
};
use super::schema::structural;

/// One for each kind that the hub watches.
pub fn crds() -> Vec<CustomResourceDefinition> {
    let age = column("Age", "date", ".metadata.creationTimestamp");
    let cluster_columns = [
        column("Hub Accepted", "boolean", ".spec.hubAcceptsClient"),
        column("Managed Cluster URLs", "string", ".spec.managedClusterClientConfigs[*].url"),
        condition_column("Joined", "ManagedClusterJoined", "status"),
        condition_column("Available", "ManagedClusterConditionAvailable", "status"),
        age.clone(),
    ];
    let set_columns = [condition_column("Empty", "ClusterSetEmpty", "status"), age];
    let placement_columns = [
        condition_column("Succeeded", "PlacementSatisfied", "status"),
        condition_column("Reason", "PlacementSatisfied", "reason"),
        column("SelectedClusters", "integer", ".status.numberOfSelectedClusters"),
    ];
    vec![
        crd::<ManagedCluster>("v1", "Cluster", &["mcl", "mcls"], &cluster_columns),
        crd::<ManagedClusterSet>("v1beta2", "Cluster", &["mclset", "mclsets"], &set_columns),
        crd::<ManagedClusterSetBinding>("v1beta2", "Namespaced", &["mclsetbinding", "mclsetbindings"], &[]),
        crd::<AddOnPlacementScore>("v1alpha1", "Namespaced", &[], &[]),
        crd::<Placement>("v1beta1", "Namespaced", &[], &placement_columns),
        crd::<PlacementDecision>("v1beta1", "Namespaced", &[], &[]),
    ]
}

fn crd<T: JsonSchema>(version: &str, scope: &str, short_names: &[&str], columns: &[Value]) -> CustomResourceDefinition {
    let kind = T::schema_name();
    let singular = kind.to_lowercase();
    let mut schema = structural::<T>();
    schema.remove("title");
    let mut schema = schema.to_value();
    for (field, of_type) in [("apiVersion", "string"), ("kind", "string"), ("metadata", "object")] {
        schema["properties"][field] = json!({"type": of_type});
    }
    let definition = json!({
        "metadata": {"name": format!("{singular}s.{GROUP}")},
        "spec": {
            "group": GROUP,
            "scope": scope,
            "names": {
                "kind": kind,
                "listKind": format!("{kind}List"),
                "singular": singular,
                "plural": format!("{singular}s"),
                "shortNames": (!short_names.is_empty()).then_some(short_names),
            },
            "versions": [{
                "name": version,
                "served": true,
                "storage": true,
                "subresources": {"status": {}},
                "additionalPrinterColumns": (!columns.is_empty()).then_some(columns),
                "schema": {"openAPIV3Schema": schema},
            }],
        },
    });
    serde_json::from_value(definition).expect("the definition above has the shape of a CRD")
}

fn column(name: &str, of_type: &str, path: &str) -> Value {
    json!({"name": name, "type": of_type, "jsonPath": path})
}

fn condition_column(name: &str, condition: &str, field: &str) -> Value {
    column(name, "string", &format!(".status.conditions[?(@.type==\"{condition}\")].{field}"))
}
