//! The six kinds in full, with the fields that the hub never reads. The CRDs are generated from these.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde_json::json;

use super::schema::{DNS_LABEL, IntOrString, QUANTITY};
use super::{ClusterSetSpec, Condition, DecisionStatus, Name, PlacementSpec, PlacementStatus, ScoreStatus, Taint};

/// A cluster that has registered with the hub.
#[derive(JsonSchema)]
pub struct ManagedCluster {
    pub spec: Option<ClusterSpec>,
    pub status: Option<ClusterStatus>,
}

#[derive(JsonSchema)]
#[schemars(rename_all = "camelCase")]
pub struct ClusterSpec {
    /// Whether the hub lets the cluster's agent in.
    pub hub_accepts_client: Option<bool>,
    /// How often the agent renews its Lease.
    #[schemars(extend("x-default" = 60))]
    pub lease_duration_seconds: Option<i32>,
    pub managed_cluster_client_configs: Option<Vec<ClientConfig>>,
    /// Each keeps away the Placements that do not tolerate it.
    pub taints: Option<Vec<Taint>>,
}

/// How to reach the cluster's API server.
#[derive(JsonSchema)]
#[schemars(rename_all = "camelCase")]
pub struct ClientConfig {
    pub url: String,
    #[schemars(extend("format" = "byte"))]
    pub ca_bundle: Option<String>,
}

#[derive(JsonSchema)]
#[schemars(rename_all = "camelCase")]
pub struct ClusterStatus {
    /// What all schedulable nodes offer to pods, in total.
    #[schemars(with = "Option<BTreeMap<Name, Amount>>")]
    pub allocatable: Option<BTreeMap<Name, Name>>,
    #[schemars(with = "Option<BTreeMap<Name, Amount>>")]
    pub capacity: Option<BTreeMap<Name, Name>>,
    /// What the cluster says about itself.
    pub cluster_claims: Option<Vec<Claim>>,
    pub conditions: Option<Conditions>,
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["clusterSet", "name"]))]
    pub managed_namespaces: Option<Vec<NamespaceStatus>>,
    pub version: Option<ClusterVersion>,
}

#[derive(JsonSchema)]
#[schemars(with = "IntOrString", extend("pattern" = QUANTITY))]
struct Amount;

#[derive(JsonSchema)]
pub struct Claim {
    #[schemars(length(min = 1, max = 253))]
    pub name: Option<Name>,
    #[schemars(length(min = 1, max = 1024))]
    pub value: Option<Name>,
}

#[derive(JsonSchema)]
pub struct ClusterVersion {
    pub kubernetes: Option<Name>,
}

/// At most one of each type.
#[derive(JsonSchema)]
#[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
pub struct Conditions(pub Vec<Condition>);

/// A namespace that a set keeps on each of its members.
#[derive(JsonSchema)]
pub struct ManagedNamespace {
    #[schemars(length(max = 63), regex(pattern = DNS_LABEL))]
    pub name: Name,
}

#[derive(JsonSchema)]
#[schemars(rename_all = "camelCase")]
pub struct NamespaceStatus {
    pub cluster_set: Name,
    #[schemars(flatten)]
    pub namespace: ManagedNamespace,
    pub conditions: Option<Conditions>,
}

/// A named group of clusters.
#[derive(JsonSchema)]
pub struct ManagedClusterSet {
    #[schemars(extend("x-default" = json!(ClusterSetSpec::default())))]
    pub spec: Option<WholeSetSpec>,
    pub status: Option<PlainStatus>,
}

#[derive(JsonSchema)]
#[schemars(rename_all = "camelCase")]
pub struct WholeSetSpec {
    #[schemars(flatten)]
    pub membership: ClusterSetSpec,
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["name"]))]
    pub managed_namespaces: Option<Vec<ManagedNamespace>>,
}

#[derive(JsonSchema)]
pub struct PlainStatus {
    pub conditions: Option<Vec<Condition>>,
}

/// Lets the Placements of its namespace select from the set that has its name.
#[derive(JsonSchema)]
pub struct ManagedClusterSetBinding {
    pub spec: Option<BindingSpec>,
    pub status: Option<PlainStatus>,
}

#[derive(JsonSchema)]
#[schemars(rename_all = "camelCase")]
pub struct BindingSpec {
    /// The same as the binding's name.
    #[schemars(length(min = 1))]
    pub cluster_set: Option<Name>,
}

/// The scores that an add-on gives the cluster after which the namespace is named.
#[derive(JsonSchema)]
pub struct AddOnPlacementScore {
    pub status: Option<WholeScoreStatus>,
}

#[derive(JsonSchema)]
pub struct WholeScoreStatus {
    #[schemars(flatten)]
    pub scores: ScoreStatus,
    pub conditions: Option<Conditions>,
}

/// Asks for clusters. The answer is in the PlacementDecisions that are labelled with its name.
#[derive(JsonSchema)]
pub struct Placement {
    pub spec: PlacementSpec,
    pub status: Option<PlacementStatus>,
}

/// Up to 100 of the clusters that a Placement has selected.
#[derive(JsonSchema)]
pub struct PlacementDecision {
    pub status: Option<DecisionStatus>,
}
