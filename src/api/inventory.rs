//! ManagedCluster, ManagedClusterSet and AddOnPlacementScore.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::schema::QUALIFIED_NAME;
use super::{LabelSelector, Name, or_default};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Taint {
    #[schemars(length(max = 316), regex(pattern = QUALIFIED_NAME))]
    pub key: Name,
    #[serde(default, skip_serializing_if = "Name::is_empty")]
    #[schemars(length(max = 1024))]
    pub value: Name,
    pub effect: TaintEffect,
    /// What `tolerationSeconds` counts from.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(extend("nullable" = true))]
    pub time_added: Option<Timestamp>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub enum TaintEffect {
    NoSelect,
    PreferNoSelect,
    NoSelectIfNew,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct ClusterSetSpec {
    /// Which clusters are members.
    #[serde(deserialize_with = "or_default")]
    #[schemars(extend("x-default" = SetSelector::default()))]
    pub cluster_selector: SetSelector,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
#[schemars(extend("required" = ["selectorType"]))]
pub struct SetSelector {
    /// Members carry the `clusterset` label with the name of the set, or match `labelSelector`.
    #[schemars(extend("x-default" = "ExclusiveClusterSetLabel"))]
    pub selector_type: SetSelectorType,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub label_selector: Option<LabelSelector>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum SetSelectorType {
    #[default]
    ExclusiveClusterSetLabel,
    LabelSelector,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct ScoreStatus {
    #[serde(deserialize_with = "or_default")]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["name"]))]
    pub scores: Vec<ScoreItem>,
    /// After this time, the scores count as 0.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub valid_until: Option<Timestamp>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ScoreItem {
    pub name: Name,
    #[schemars(range(min = -100, max = 100))]
    pub value: i32,
}
