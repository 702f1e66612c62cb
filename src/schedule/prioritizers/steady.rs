//! Prefers the clusters that the Placement already has.

use std::sync::Arc;

use crate::fleet::{Candidate, Clusters, Fact, are_among};
use crate::schedule::{Context, Prioritizer, Scorer};

pub struct Steady;

impl Prioritizer for Steady {
    fn reads(&self) -> Vec<Fact> {
        Vec::new()
    }

    fn scorer(&self, _: &Context<'_>, _: &Clusters) -> Arc<dyn Scorer> {
        Arc::new(Self)
    }
}

fn worth(selected: bool) -> i64 {
    if selected { 100 } else { 0 }
}

impl Scorer for Steady {
    fn score(&self, context: &Context<'_>, candidate: Candidate<'_>) -> i64 {
        worth(context.selected.contains(candidate.id))
    }

    fn score_all(&self, context: &Context<'_>, candidates: &[Candidate<'_>]) -> Vec<i64> {
        are_among(candidates, context.selected).map(worth).collect()
    }
}
