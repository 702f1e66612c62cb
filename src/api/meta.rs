//! The parts that objects of every kind share.

use std::collections::BTreeMap;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize};

use super::Name;
use super::schema::{QUALIFIED_NAME, REASON};

/// Reads `null` as the default, as the API server does when it prunes an object.
pub(crate) fn or_default<'de, D: Deserializer<'de>, T: Default + Deserialize<'de>>(from: D) -> Result<T, D::Error> {
    Ok(Option::deserialize(from)?.unwrap_or_default())
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct ObjectMeta {
    pub name: Name,
    pub namespace: Name,
    pub uid: Name,
    pub resource_version: Name,
    pub generation: i64,
    pub creation_timestamp: Option<Timestamp>,
    pub deletion_timestamp: Option<Timestamp>,
    #[serde(deserialize_with = "or_default")]
    pub labels: BTreeMap<Name, Name>,
    #[serde(deserialize_with = "or_default")]
    pub annotations: BTreeMap<Name, Name>,
    #[serde(deserialize_with = "or_default")]
    pub owner_references: Vec<OwnerReference>,
    #[serde(deserialize_with = "or_default")]
    pub managed_fields: Vec<ManagedFields>,
    #[serde(deserialize_with = "or_default")]
    pub finalizers: Vec<Name>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct OwnerReference {
    pub api_version: Name,
    pub kind: Name,
    pub name: Name,
    pub uid: Name,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub controller: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub block_owner_deletion: Option<bool>,
}

/// Who wrote to an object, and when.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct ManagedFields {
    pub manager: Name,

    pub time: Option<Timestamp>,
    #[serde(rename = "fieldsV1")]
    pub fields: OwnedParts,
}

/// The top-level parts of an object in which a manager owns a field.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
pub struct OwnedParts {
    #[serde(rename = "f:spec")]
    pub spec: Option<serde::de::IgnoredAny>,
    #[serde(rename = "f:status", default)]
    pub status: OwnedStatus,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
pub struct OwnedStatus {
    #[serde(rename = "f:decisions")]
    pub decisions: Option<serde::de::IgnoredAny>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
#[schemars(extend("required" = ["lastTransitionTime", "message", "reason", "status", "type"]))]
pub struct Condition {
    #[serde(rename = "type")]
    #[schemars(length(max = 316), regex(pattern = QUALIFIED_NAME))]
    pub kind: Name,
    #[schemars(extend("enum" = ["True", "False", "Unknown"]))]
    pub status: Name,
    #[schemars(length(min = 1, max = 1024), regex(pattern = REASON))]
    pub reason: Name,
    #[schemars(length(max = 32768))]
    pub message: String,
    pub last_transition_time: Timestamp,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 0))]
    pub observed_generation: Option<i64>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
#[schemars(extend("x-kubernetes-map-type" = "atomic"))]
pub struct LabelSelector {
    #[serde(deserialize_with = "or_default", skip_serializing_if = "BTreeMap::is_empty")]
    pub match_labels: BTreeMap<Name, Name>,
    #[serde(deserialize_with = "or_default", skip_serializing_if = "Vec::is_empty")]
    #[schemars(extend("x-kubernetes-list-type" = "atomic"))]
    pub match_expressions: Vec<SelectorRequirement>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct SelectorRequirement {
    pub key: Name,
    /// In, NotIn, Exists or DoesNotExist.
    pub operator: Name,
    #[serde(default, deserialize_with = "or_default", skip_serializing_if = "Vec::is_empty")]
    #[schemars(extend("x-kubernetes-list-type" = "atomic"))]
    pub values: Vec<Name>,
}
