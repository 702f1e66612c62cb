//! Where a Placement's candidates go, one filter at a time.

use std::cmp::Reverse;
use std::ptr;

use itertools::Itertools;
use serde::Serialize;

use super::sight::bound;
use crate::fleet::Clusters;
use crate::model::Name;
use crate::schedule::filters::Unmet;
use crate::schedule::{Context, Filter, Policy, Rejection};
use crate::text::shortened;

const BOUND: &str = "Bound";
const CLUSTER_SETS: &str = "ClusterSets";
pub(super) const SELECTED: &str = "Selected";

pub(super) const LONGEST_REASON: usize = 1024;
/// A plugin may have a reason of its own for each cluster.
const MOST_LOSSES: usize = 50;

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Stage {
    /// `Bound`, `ClusterSets`, the name of a filter, or `Selected`.
    pub name: Name,
    pub remaining: u64,
    /// The commonest first. A cluster that fails several predicates counts once for each.
    pub losses: Vec<Loss>,
    /// The clusters that remain, for those who ask with [`super::Question::with_survivors`].
    #[serde(skip)]
    pub survivors: Vec<Name>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Loss {
    pub count: u64,
    /// Completes "3 clusters …".
    pub reason: String,
}

impl Stage {
    pub fn is_filter(&self) -> bool {
        ![BOUND, CLUSTER_SETS, SELECTED].contains(&self.name.as_str())
    }
}

impl Loss {
    pub(super) fn of(count: u64, reason: impl Into<String>) -> Option<Self> {
        (count > 0).then(|| Self { count, reason: shortened(reason.into(), LONGEST_REASON) })
    }
}

/// Each stage up to the last filter, with the clusters that remain. `passed` includes those that the brake holds.
pub(super) fn stages(policy: &Policy, context: &Context<'_>, passed: &Clusters) -> Vec<(Stage, Clusters)> {
    let (fleet, namespace) = (context.fleet, &context.placement.meta.key.namespace);
    let stage = |name: &str, clusters: &Clusters, losses| {
        (Stage { name: name.into(), remaining: clusters.len(), losses, survivors: Vec::new() }, clusters.clone())
    };
    let bound = bound(fleet, namespace);
    let mut remaining = fleet.tenancy.scope(namespace, &policy.sets).clusters(fleet);
    let elsewhere = Loss::of(bound.len() - remaining.len(), "are in none of spec.clusterSets");
    let mut stages = vec![stage(BOUND, &bound, Vec::new())];
    if !policy.sets.is_empty() {
        stages.push(stage(CLUSTER_SETS, &remaining, Vec::from_iter(elsewhere)));
    }
    for (name, filter) in policy.all_filters() {
        let after = filter.passing(context, &remaining) | passed;
        stages.push(stage(name, &after, losses(policy, filter, context, &(remaining - &after))));
        remaining = after;
    }
    stages
}

fn losses(policy: &Policy, filter: &dyn Filter, context: &Context<'_>, lost: &Clusters) -> Vec<Loss> {
    let rejections = context.fleet.candidates(lost).filter_map(|candidate| filter.check(context, candidate).err());
    let each = |(rejection, count): (Rejection, usize)| match rejection {
        Rejection::Predicates(_) => unmet_terms(policy, context, lost),
        other => Vec::from_iter(Loss::of(count as u64, other.to_string())),
    };
    let losses = rejections.counts().into_iter().sorted().flat_map(each);
    losses.sorted_by_key(|loss| Reverse(loss.count)).take(MOST_LOSSES).collect()
}

/// For each predicate, how many of the clusters each term was the first to rule out.
fn unmet_terms(policy: &Policy, context: &Context<'_>, lost: &Clusters) -> Vec<Loss> {
    let mut losses = Vec::new();
    for (predicate, number) in policy.predicates.0.iter().zip(1..) {
        let unmet = context.fleet.candidates(lost).filter_map(|candidate| predicate.first_unmet(context, candidate));
        let by_term = unmet.into_group_map_by(|term| match *term {
            Unmet::Label(requirement) | Unmet::Claim(requirement) => ptr::from_ref(requirement).addr(),
            Unmet::Expression(expression) => ptr::from_ref(expression).addr(),
        });
        let counted = by_term.into_values().map(|same| (format!("fail predicate {number}: {}", same[0]), same.len()));
        losses.extend(counted.sorted().filter_map(|(reason, count)| Loss::of(count as u64, reason)));
    }
    losses
}
