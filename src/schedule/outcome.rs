//! The result of scheduling one Placement, and the test of whether a change to one cluster leaves it standing.

use std::collections::BTreeMap;

use jiff::Timestamp;

use super::{CAPACITY, Context, Filter, Policy, Rank, Ranker, Rejection, Standing};
use crate::fleet::{Candidate, ClusterId, Clusters, include};
use crate::model::Cause;

#[derive(Clone, Default)]
pub struct Outcome {
    pub selected: Clusters,
    /// The clusters that competed: those that passed every filter, and those that the brake holds.
    pub passed: Clusters,
    /// The selected clusters that only the eviction brake keeps.
    pub held: Clusters,
    /// The selected clusters of each named group, and last the rest. Unreadable clusters are in none.
    pub cohorts: Vec<Clusters>,
    /// With `sortBy: Score`: the selected clusters, best first, with their totals.
    pub totals: Option<Vec<(ClusterId, i64)>>,
    /// Where the candidates went, if the Placement has none or too few.
    pub shortfall: Option<Funnel>,
    /// When time alone will change the result.
    pub expires: Option<(Timestamp, Cause)>,
    pub(super) cut: Option<Cut>,
}

/// Where the candidates went.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Funnel {
    pub candidates: u64,
    pub rejected: BTreeMap<Rejection, u64>,
    /// Those that passed, and that a hard spread constraint kept out.
    pub skewed: u64,
    pub first_error: Option<String>,
    /// Those that nothing but capacity ruled out.
    pub too_full: Clusters,
    /// The candidates.
    pub(super) considered: Clusters,
    /// Those that match no predicate.
    pub(super) unmatched: Clusters,
}

/// The line between the selected clusters and the others.
#[derive(Clone)]
pub(super) struct Cut {
    pub ranker: Ranker,
    pub edge: Edge,
}

#[derive(Clone)]
pub(super) enum Edge {
    /// No selected cluster ranks after this, and every other one does.
    Last(Rank),
    /// Under spread, the best cluster left over in each innermost domain. Those behind them play no part.
    /// The ranks are kept, since Balance and bookings change them without notice.
    RunnersUp(Vec<Rank>),
}

impl Outcome {
    /// Of a misconfigured Placement, which keeps these clusters.
    pub fn holding_still(selected: Clusters) -> Self {
        Self { selected, ..Self::default() }
    }

    /// The only clusters whose changes need [`Outcome::absorb`], if the indexes can tell.
    pub fn concerns(&self, policy: &Policy, context: &Context<'_>) -> Option<Clusters> {
        let matching = || policy.predicates.passing(context, context.fleet.live());
        self.shortfall.is_none().then(|| matching() | &self.passed | &self.selected)
    }

    /// Takes in a change to one cluster, without looking at the rest of the fleet. Returns false if the result
    /// may have changed, and the Placement must be scheduled again.
    ///
    /// `totals_due` says that the published scores are to be renewed anyway.
    pub fn absorb(&mut self, policy: &Policy, context: &Context<'_>, id: ClusterId, totals_due: bool) -> bool {
        // Any change may alter what the conditions say of a hold or a booking.
        let selected = self.selected.contains(id);
        if self.held.contains(id) || (selected && policy.needs.is_some()) {
            return false;
        }
        let scope = context.fleet.tenancy.scope(&context.placement.meta.key.namespace, &policy.sets);
        let in_scope = |candidate: &Candidate<'_>| scope.contains(candidate.cluster);
        let rejection = |candidate| policy.all_filters().find_map(|(_, filter)| filter.check(context, candidate).err());
        if let Some(funnel) = &self.shortfall {
            // Its message counts the rejections, so each must stay what it was.
            return match context.fleet.candidate(id).filter(in_scope).map(rejection) {
                None => !selected && !funnel.considered.contains(id),
                Some(Some(Rejection::Predicates(_))) => {
                    funnel.unmatched.contains(id) && policy.predicates.expressions().next().is_none()
                }
                Some(Some(Rejection::Other { filter, .. })) => filter == CAPACITY && funnel.too_full.contains(id),
                Some(_) => false,
            };
        }
        let passing = context.fleet.candidate(id).filter(|&each| rejection(each).is_none()).filter(in_scope);
        if passing.is_none() && !selected && !self.passed.contains(id) {
            return true;
        }
        let stands = match passing {
            None => !selected && self.keeps_cut(policy, context, id, None),
            Some(candidate) => {
                policy.tolerations.tolerance(context, candidate).expires.is_none()
                    && (!selected || self.keeps_place(policy, candidate, totals_due))
                    && if policy.wanted.is_some() {
                        self.keeps_cut(policy, context, id, passing)
                    } else {
                        selected && !policy.fallback && !policy.spread.as_ref().is_some_and(|spread| spread.is_hard())
                    }
            }
        };
        if stands {
            include(&mut self.passed, id, passing.is_some());
        }
        stands
    }

    /// Whether a selected cluster is still published as it should be.
    fn keeps_place(&self, policy: &Policy, candidate: Candidate<'_>, totals_due: bool) -> bool {
        (self.totals.is_none() || totals_due)
            && self.cohorts[policy.grouping.position(candidate.cluster)].contains(candidate.id)
    }

    /// Whether the cluster is still on its side of the cut, and the others' scores are as they were.
    fn keeps_cut(&self, policy: &Policy, context: &Context<'_>, id: ClusterId, passing: Option<Candidate<'_>>) -> bool {
        let Some(Cut { ranker, edge }) = self.cut.as_ref().filter(|cut| !cut.ranker.is_outdated_by(id, passing)) else {
            return false;
        };
        let rank = |candidate| ranker.rank(policy, context, candidate, Standing::Ordinary).into_owned();
        let selected = self.selected.contains(id);
        match edge {
            Edge::Last(last) => passing.is_none_or(|candidate| (rank(candidate) <= *last) == selected),
            Edge::RunnersUp(runners_up) if selected || runners_up.iter().any(|other| other.id == id) => false,
            Edge::RunnersUp(runners_up) => passing.zip(policy.spread.as_ref()).is_none_or(|(candidate, spread)| {
                let is_near = |other: Candidate<'_>| spread.are_neighbours(other.cluster, candidate.cluster);
                let ahead = runners_up.iter().find(|other| context.fleet.candidate(other.id).is_some_and(is_near));
                ahead.is_some_and(|ahead| *ahead < rank(candidate))
            }),
        }
    }
}
