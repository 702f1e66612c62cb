//! PlacementDecision.

use serde::{Deserialize, Serialize};

use super::{Name, or_default};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct DecisionStatus {
    #[serde(default, deserialize_with = "or_default")]
    pub decisions: Vec<Entry>,
}

/// One selected cluster.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Entry {
    pub cluster_name: Name,
    pub reason: Name,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub score: Option<i64>,
}
