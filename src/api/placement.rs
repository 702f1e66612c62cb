//! Placement. An absent part reads as its default, so a decoded spec has the CRD's defaults applied.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::schema::{DURATION, GROUP_NAME, GROUP_SIZE, IntOrString, QUALIFIED_NAME};
use super::{Condition, LabelSelector, Name, SelectorRequirement, TaintEffect, or_default};

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct PlacementSpec {
    /// The sets to choose from. If empty, every set that is bound to the namespace.
    #[serde(deserialize_with = "or_default", skip_serializing_if = "is_default")]
    pub cluster_sets: Vec<Name>,
    /// How many clusters to select. If absent, all that pass.
    #[serde(skip_serializing_if = "is_default")]
    pub number_of_clusters: Option<i32>,
    /// A cluster passes if it meets any one of these, or if there are none.
    #[serde(deserialize_with = "or_default", skip_serializing_if = "is_default")]
    pub predicates: Vec<Predicate>,
    /// How the clusters that pass are ranked.
    #[serde(deserialize_with = "or_default", skip_serializing_if = "is_default")]
    pub prioritizer_policy: PrioritizerPolicy,
    /// How the selection is spread over regions, zones and the like.
    #[serde(deserialize_with = "or_default", skip_serializing_if = "is_default")]
    pub spread_policy: SpreadPolicy,
    /// The taints that do not rule a cluster out.
    #[serde(deserialize_with = "or_default", skip_serializing_if = "is_default")]
    pub tolerations: Vec<Toleration>,
    /// How the selection is cut into rollout groups.
    #[serde(deserialize_with = "or_default", skip_serializing_if = "is_default")]
    pub decision_strategy: DecisionStrategy,
    /// The order of the clusters in each group.
    #[serde(deserialize_with = "or_default", skip_serializing_if = "is_default")]
    #[schemars(extend("x-default" = "ClusterName"))]
    pub sort_by: SortBy,
    /// The least time between writes that change only scores or order. `1m` if absent.
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(regex(pattern = DURATION), extend("x-default" = "1m"))]
    pub score_rate_limit: Option<Name>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Predicate {
    /// A cluster must meet every part of this.
    #[serde(deserialize_with = "or_default")]
    pub required_cluster_selector: ClusterSelector,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct ClusterSelector {
    #[serde(deserialize_with = "or_default", skip_serializing_if = "is_default")]
    pub label_selector: LabelSelector,
    #[serde(deserialize_with = "or_default", skip_serializing_if = "is_default")]
    pub claim_selector: ClaimSelector,
    #[serde(deserialize_with = "or_default", skip_serializing_if = "is_default")]
    pub cel_selector: CelSelector,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct ClaimSelector {
    #[serde(deserialize_with = "or_default")]
    pub match_expressions: Vec<SelectorRequirement>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct CelSelector {
    /// Each sees `managedCluster`, and must be true.
    #[serde(deserialize_with = "or_default")]
    pub cel_expressions: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct PrioritizerPolicy {
    /// `Additive`, if absent, starts from Balance and Steady; `Exact` starts from nothing.
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(extend("x-default" = "Additive"))]
    pub mode: Option<Name>,
    #[serde(deserialize_with = "or_default", skip_serializing_if = "is_default")]
    pub configurations: Vec<PrioritizerConfig>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PrioritizerConfig {
    pub score_coordinate: ScoreCoordinate,
    /// 1 if absent. 0 turns the prioritizer off.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(range(min = -10, max = 10), extend("x-default" = 1))]
    pub weight: Option<i32>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
#[schemars(extend("required" = ["type"]))]
pub struct ScoreCoordinate {
    #[serde(rename = "type", deserialize_with = "or_default")]
    #[schemars(extend("x-default" = "BuiltIn"))]
    pub kind: ScoreType,
    #[serde(deserialize_with = "or_default", skip_serializing_if = "is_default")]
    pub built_in: Name,
    #[serde(skip_serializing_if = "is_default")]
    pub add_on: Option<AddOnScore>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum ScoreType {
    #[default]
    BuiltIn,
    AddOn,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct AddOnScore {
    pub resource_name: Name,
    pub score_name: Name,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct SpreadPolicy {
    /// From the widest level to the narrowest.
    #[serde(deserialize_with = "or_default")]
    #[schemars(length(max = 8))]
    pub spread_constraints: Vec<SpreadConstraint>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SpreadConstraint {
    #[schemars(length(max = 316), regex(pattern = QUALIFIED_NAME))]
    pub topology_key: Name,
    pub topology_key_type: TopologyKeyType,
    /// How far a domain may be ahead of its emptiest sibling. 1 if absent.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(range(min = 1), extend("x-default" = 1))]
    pub max_skew: Option<i32>,
    #[serde(default, deserialize_with = "or_default")]
    #[schemars(extend("x-default" = "ScheduleAnyway"))]
    pub when_unsatisfiable: WhenUnsatisfiable,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum TopologyKeyType {
    Label,
    Claim,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum WhenUnsatisfiable {
    DoNotSchedule,
    #[default]
    ScheduleAnyway,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Toleration {
    #[serde(deserialize_with = "or_default", skip_serializing_if = "is_default")]
    #[schemars(length(max = 316), regex(pattern = QUALIFIED_NAME))]
    pub key: Name,
    /// `Exists`, or `Equal` if empty.
    #[serde(deserialize_with = "or_default", skip_serializing_if = "is_default")]
    #[schemars(extend("x-default" = "Equal"))]
    pub operator: Name,
    #[serde(deserialize_with = "or_default", skip_serializing_if = "is_default")]
    #[schemars(length(max = 1024))]
    pub value: Name,
    #[serde(skip_serializing_if = "is_default")]
    pub effect: Option<TaintEffect>,
    /// How long after the taint's `timeAdded` the toleration ends.
    #[serde(skip_serializing_if = "is_default")]
    pub toleration_seconds: Option<i64>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct DecisionStrategy {
    #[serde(deserialize_with = "or_default")]
    pub group_strategy: GroupStrategy,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct GroupStrategy {
    #[serde(deserialize_with = "or_default", skip_serializing_if = "is_default")]
    pub decision_groups: Vec<DecisionGroup>,
    /// The largest size of a group: a count, or a share of the selection. `100%` if absent.
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(with = "Option<IntOrString>", extend("pattern" = GROUP_SIZE, "x-default" = "100%"))]
    pub clusters_per_decision_group: Option<CountOrPercent>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum CountOrPercent {
    Count(i32),
    Text(Name),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct DecisionGroup {
    #[schemars(regex(pattern = GROUP_NAME))]
    pub group_name: Name,
    pub group_cluster_selector: GroupClusterSelector,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct GroupClusterSelector {
    #[serde(deserialize_with = "or_default", skip_serializing_if = "is_default")]
    pub label_selector: LabelSelector,
    #[serde(deserialize_with = "or_default", skip_serializing_if = "is_default")]
    pub claim_selector: ClaimSelector,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum SortBy {
    #[default]
    ClusterName,
    Score,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct PlacementStatus {
    pub number_of_selected_clusters: i32,
    #[serde(deserialize_with = "or_default")]
    pub decision_groups: Vec<DecisionGroupStatus>,
    #[serde(deserialize_with = "or_default")]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
    pub conditions: Vec<Condition>,
    #[serde(skip_serializing_if = "is_default")]
    pub last_score_update_time: Option<Timestamp>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct DecisionGroupStatus {
    pub decision_group_index: i32,
    pub decision_group_name: Name,
    #[serde(deserialize_with = "or_default")]
    pub decisions: Vec<Name>,
    #[schemars(extend("x-default" = 0))]
    pub cluster_count: i32,
}
