//! PlacementDecision.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Name, or_default};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(extend("required" = ["decisions"]))]
pub struct DecisionStatus {
    #[serde(default, deserialize_with = "or_default")]
    pub decisions: Vec<Entry>,
}

/// One selected cluster.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
#[schemars(extend("required" = ["clusterName", "reason"]))]
pub struct Entry {
    pub cluster_name: Name,
    /// Why the cluster was added.
    pub reason: Name,
    /// Written only under `sortBy: Score`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub score: Option<i64>,
}
