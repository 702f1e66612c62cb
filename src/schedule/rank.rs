//! The order among the clusters that passed.

use std::cmp::Reverse;
use std::sync::Arc;

use super::{Context, Policy, Scorer, Stage};
use crate::fleet::{Candidate, ClusterId, Clusters};
use crate::model::Name;

/// Less is better. The fields are in order of precedence.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Rank<N = Name> {
    pub standing: Standing,
    /// It has an untolerated `PreferNoSelect` taint, and is not selected yet.
    pub avoided: bool,
    /// Under fallback, the index of the first predicate that it matches.
    pub preference: usize,
    pub total: Reverse<i64>,
    pub name: N,
    pub id: ClusterId,
}

impl Rank<&str> {
    pub fn into_owned(self) -> Rank {
        let Self { standing, avoided, preference, total, name, id } = self;
        Rank { standing, avoided, preference, total, name: name.into(), id }
    }

    pub(super) fn with_bonus(&self, bonus: i64) -> Self {
        Self { total: Reverse(self.total.0 + bonus), ..self.clone() }
    }
}

/// What the eviction brake makes of a cluster.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Standing {
    Held,
    Ordinary,
    /// Held in an outage that has lasted long enough for a healthy cluster to take its place.
    Replaceable,
    /// Back from an outage too recently to replace a held cluster.
    JustRecovered,
}

/// A Placement's prioritizers, ready to score one set of passing clusters.
#[derive(Clone)]
pub struct Ranker {
    /// In the order of [`Policy::prioritizers`].
    scorers: Vec<Arc<dyn Scorer>>,
}

impl Ranker {
    pub fn new(policy: &Policy, context: &Context<'_>, passed: &Clusters) -> Self {
        Self { scorers: policy.prioritizers.iter().map(|each| each.prioritizer.scorer(context, passed)).collect() }
    }

    /// Unweighted, in the order of [`Policy::prioritizers`].
    pub fn scores(&self, context: &Context<'_>, candidate: Candidate<'_>) -> impl Iterator<Item = i64> {
        self.scorers.iter().map(move |scorer| scorer.score(context, candidate))
    }

    pub fn rank<'a>(
        &self,
        policy: &Policy,
        context: &Context<'_>,
        candidate: Candidate<'a>,
        standing: Standing,
    ) -> Rank<&'a str> {
        let weighted = self.scores(context, candidate).zip(&policy.prioritizers).map(|(score, by)| score * by.weight);
        unscored(policy, context, candidate, standing).with_bonus(weighted.sum())
    }

    /// [`Ranker::rank`] for many clusters, one prioritizer at a time.
    pub(super) fn rank_all<'a>(
        &self,
        policy: &Policy,
        context: &Context<'a>,
        clusters: &Clusters,
        standing: impl Fn(Candidate<'_>) -> Standing,
    ) -> Vec<Rank<&'a str>> {
        let mut candidates = Vec::with_capacity(clusters.len() as usize);
        candidates.extend(clusters.iter().filter_map(|id| context.fleet.candidate(id)));
        let mut ranks: Vec<_> =
            candidates.iter().map(|&each| unscored(policy, context, each, standing(each))).collect();
        for (scorer, by) in self.scorers.iter().zip(&policy.prioritizers) {
            context.timed(Stage::Prioritizer, &by.name, || {
                for (rank, score) in ranks.iter_mut().zip(scorer.score_all(context, &candidates)) {
                    rank.total.0 += by.weight * score;
                }
            });
        }
        ranks
    }

    pub(super) fn is_outdated_by(&self, id: ClusterId, passing: Option<Candidate<'_>>) -> bool {
        self.scorers.iter().any(|scorer| scorer.is_outdated_by(id, passing))
    }
}

fn unscored<'a>(policy: &Policy, context: &Context<'_>, candidate: Candidate<'a>, standing: Standing) -> Rank<&'a str> {
    Rank {
        standing,
        avoided: !candidate.cluster.taints.is_empty() && policy.tolerations.tolerance(context, candidate).avoided,
        preference: if policy.fallback { policy.predicates.first_match(context, candidate).unwrap_or(0) } else { 0 },
        total: Reverse(0),
        name: &candidate.member.name,
        id: candidate.id,
    }
}
