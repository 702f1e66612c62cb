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
        let max = context.load.max();
        Arc::new(move |context: &Context<'_>, candidate: Candidate<'_>| match context.load.of(candidate.id) {
            0 => 100,
            // A kept scorer can meet a count that has grown past the maximum of its day.
            count => 2 * (100.0 * (0.5 - f64::from(count) / f64::from(max.max(count)))) as i64,
        })
    }
}
