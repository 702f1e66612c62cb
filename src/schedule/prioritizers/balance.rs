//! Prefers the clusters that other Placements use least.

use std::sync::Arc;

use crate::fleet::{Candidate, Clusters, Fact};
use crate::schedule::{Context, Prioritizer, Scorer};

pub struct Balance;

impl Prioritizer for Balance {
    /// Nothing: were Placements to react to each other's decisions, one change would ripple through the hub.
    fn reads(&self) -> Vec<Fact> {
        Vec::new()
    }

    fn scorer(&self, context: &Context<'_>, _: &Clusters) -> Arc<dyn Scorer> {
        Arc::new(Scale { max: context.load.max() })
    }
}

struct Scale {
    max: u32,
}

impl Scale {
    fn place(&self, count: u32) -> i64 {
        match count {
            0 => 100,
            // A kept scorer can meet a count that has grown past the maximum of its day.
            count => 2 * (100.0 * (0.5 - f64::from(count) / f64::from(self.max.max(count)))) as i64,
        }
    }
}

impl Scorer for Scale {
    fn score(&self, context: &Context<'_>, candidate: Candidate<'_>) -> i64 {
        self.place(context.load.of(candidate.id))
    }

    fn score_all(&self, context: &Context<'_>, candidates: &[Candidate<'_>]) -> Vec<i64> {
        context.load.of_each(candidates).map(|count| self.place(count)).collect()
    }
}
