//! PlacementDecision.

use std::sync::{Arc, LazyLock};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Name, or_default};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(extend("required" = ["decisions"]))]
pub struct DecisionStatus {
    #[serde(default, deserialize_with = "or_default")]
    #[schemars(with = "Vec<WireEntry>")]
    pub decisions: Vec<Entry>,
}

/// One selected cluster. A hub holds hundreds of thousands, and most differ only in the name, so the rest is shared.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "WireEntry", into = "WireEntry")]
pub struct Entry {
    pub cluster_name: Name,
    pub remainder: Remainder,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Remainder(Option<Arc<(Name, Option<i64>)>>);

impl Entry {
    /// The `reason` of every entry that the hub adds.
    pub const SELECTED: Name = Name::new_inline("Selected");

    pub fn new(cluster_name: Name, reason: Name, score: Option<i64>) -> Self {
        static OURS: LazyLock<Arc<(Name, Option<i64>)>> = LazyLock::new(|| Arc::new((Entry::SELECTED, None)));
        let remainder = match score {
            None if reason.is_empty() => None,
            None if reason == Self::SELECTED => Some(OURS.clone()),
            _ => Some(Arc::new((reason, score))),
        };
        Self { cluster_name, remainder: Remainder(remainder) }
    }

    pub fn reason(&self) -> &Name {
        static NONE: Name = Name::new_inline("");
        self.remainder.0.as_deref().map_or(&NONE, |(reason, _)| reason)
    }

    pub fn score(&self) -> Option<i64> {
        self.remainder.0.as_deref()?.1
    }
}

impl From<WireEntry> for Entry {
    fn from(WireEntry { cluster_name, reason, score }: WireEntry) -> Self {
        Self::new(cluster_name, reason, score)
    }
}

impl From<Entry> for WireEntry {
    fn from(entry: Entry) -> Self {
        Self { reason: entry.reason().clone(), score: entry.score(), cluster_name: entry.cluster_name }
    }
}

/// One selected cluster.
#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
#[schemars(extend("required" = ["clusterName", "reason"]))]
struct WireEntry {
    cluster_name: Name,
    /// Why the cluster was added.
    reason: Name,
    /// Written only under `sortBy: Score`.
    #[serde(skip_serializing_if = "Option::is_none")]
    score: Option<i64>,
}
