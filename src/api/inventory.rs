//! ManagedCluster, ManagedClusterSet and AddOnPlacementScore.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{LabelSelector, Name, or_default};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Taint {
    pub key: Name,
    #[serde(default, skip_serializing_if = "Name::is_empty")]
    pub value: Name,
    pub effect: TaintEffect,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub time_added: Option<Timestamp>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum TaintEffect {
    NoSelect,
    PreferNoSelect,
    NoSelectIfNew,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct ClusterSetSpec {
    #[serde(deserialize_with = "or_default")]
    pub cluster_selector: SetSelector,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct SetSelector {
    pub selector_type: SetSelectorType,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub label_selector: Option<LabelSelector>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum SetSelectorType {
    #[default]
    ExclusiveClusterSetLabel,
    LabelSelector,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct ScoreStatus {
    #[serde(deserialize_with = "or_default")]
    pub scores: Vec<ScoreItem>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub valid_until: Option<Timestamp>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ScoreItem {
    pub name: Name,
    pub value: i32,
}
