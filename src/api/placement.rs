//! Placement. An absent part reads as its default, so a decoded spec has the CRD's defaults applied.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Condition, LabelSelector, Name, SelectorRequirement, TaintEffect, or_default};

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct PlacementSpec {
    #[serde(deserialize_with = "or_default", skip_serializing_if = "is_default")]
    pub cluster_sets: Vec<Name>,
    #[serde(skip_serializing_if = "is_default")]
    pub number_of_clusters: Option<i32>,
    #[serde(deserialize_with = "or_default", skip_serializing_if = "is_default")]
    pub predicates: Vec<Predicate>,
    #[serde(deserialize_with = "or_default", skip_serializing_if = "is_default")]
    pub prioritizer_policy: PrioritizerPolicy,
    #[serde(deserialize_with = "or_default", skip_serializing_if = "is_default")]
    pub spread_policy: SpreadPolicy,
    #[serde(deserialize_with = "or_default", skip_serializing_if = "is_default")]
    pub tolerations: Vec<Toleration>,
    #[serde(deserialize_with = "or_default", skip_serializing_if = "is_default")]
    pub decision_strategy: DecisionStrategy,
    #[serde(deserialize_with = "or_default", skip_serializing_if = "is_default")]
    pub sort_by: SortBy,
    /// `1m` if absent.
    #[serde(skip_serializing_if = "is_default")]
    pub score_rate_limit: Option<Name>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Predicate {
    #[serde(deserialize_with = "or_default")]
    pub required_cluster_selector: ClusterSelector,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct ClusterSelector {
    #[serde(deserialize_with = "or_default", skip_serializing_if = "is_default")]
    pub label_selector: LabelSelector,
    #[serde(deserialize_with = "or_default", skip_serializing_if = "is_default")]
    pub claim_selector: ClaimSelector,
    #[serde(deserialize_with = "or_default", skip_serializing_if = "is_default")]
    pub cel_selector: CelSelector,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct ClaimSelector {
    #[serde(deserialize_with = "or_default")]
    pub match_expressions: Vec<SelectorRequirement>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct CelSelector {
    #[serde(deserialize_with = "or_default")]
    pub cel_expressions: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct PrioritizerPolicy {
    /// `Additive` if absent.
    #[serde(skip_serializing_if = "is_default")]
    pub mode: Option<Name>,
    #[serde(deserialize_with = "or_default", skip_serializing_if = "is_default")]
    pub configurations: Vec<PrioritizerConfig>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PrioritizerConfig {
    pub score_coordinate: ScoreCoordinate,
    /// 1 if absent.
    #[serde(default, skip_serializing_if = "is_default")]
    pub weight: Option<i32>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct ScoreCoordinate {
    #[serde(rename = "type", deserialize_with = "or_default")]
    pub kind: ScoreType,
    #[serde(deserialize_with = "or_default", skip_serializing_if = "is_default")]
    pub built_in: Name,
    #[serde(skip_serializing_if = "is_default")]
    pub add_on: Option<AddOnScore>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum ScoreType {
    #[default]
    BuiltIn,
    AddOn,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct AddOnScore {
    pub resource_name: Name,
    pub score_name: Name,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct SpreadPolicy {
    #[serde(deserialize_with = "or_default")]
    pub spread_constraints: Vec<SpreadConstraint>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SpreadConstraint {
    pub topology_key: Name,
    pub topology_key_type: TopologyKeyType,
    /// 1 if absent.
    #[serde(default, skip_serializing_if = "is_default")]
    pub max_skew: Option<i32>,
    #[serde(default, deserialize_with = "or_default")]
    pub when_unsatisfiable: WhenUnsatisfiable,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum TopologyKeyType {
    Label,
    Claim,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum WhenUnsatisfiable {
    DoNotSchedule,
    #[default]
    ScheduleAnyway,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Toleration {
    #[serde(deserialize_with = "or_default", skip_serializing_if = "is_default")]
    pub key: Name,
    /// `Equal` if empty.
    #[serde(deserialize_with = "or_default", skip_serializing_if = "is_default")]
    pub operator: Name,
    #[serde(deserialize_with = "or_default", skip_serializing_if = "is_default")]
    pub value: Name,
    #[serde(skip_serializing_if = "is_default")]
    pub effect: Option<TaintEffect>,
    #[serde(skip_serializing_if = "is_default")]
    pub toleration_seconds: Option<i64>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct DecisionStrategy {
    #[serde(deserialize_with = "or_default")]
    pub group_strategy: GroupStrategy,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct GroupStrategy {
    #[serde(deserialize_with = "or_default", skip_serializing_if = "is_default")]
    pub decision_groups: Vec<DecisionGroup>,
    /// `100%` if absent.
    #[serde(skip_serializing_if = "is_default")]
    pub clusters_per_decision_group: Option<CountOrPercent>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum CountOrPercent {
    Count(i32),
    Text(Name),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct DecisionGroup {
    pub group_name: Name,
    pub group_cluster_selector: GroupClusterSelector,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct GroupClusterSelector {
    #[serde(deserialize_with = "or_default", skip_serializing_if = "is_default")]
    pub label_selector: LabelSelector,
    #[serde(deserialize_with = "or_default", skip_serializing_if = "is_default")]
    pub claim_selector: ClaimSelector,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum SortBy {
    #[default]
    ClusterName,
    Score,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct PlacementStatus {
    pub number_of_selected_clusters: i32,
    #[serde(deserialize_with = "or_default")]
    pub decision_groups: Vec<DecisionGroupStatus>,
    #[serde(deserialize_with = "or_default")]
    pub conditions: Vec<Condition>,
    #[serde(skip_serializing_if = "is_default")]
    pub last_score_update_time: Option<Timestamp>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct DecisionGroupStatus {
    pub decision_group_index: i32,
    pub decision_group_name: Name,
    #[serde(deserialize_with = "or_default")]
    pub decisions: Vec<Name>,
    pub cluster_count: i32,
}
