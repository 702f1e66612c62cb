//! Prefers the clusters that the Placement already has.

use std::sync::Arc;

use crate::fleet::{Candidate, Clusters, Fact};
use crate::schedule::{Context, Prioritizer, Scorer};

pub struct Steady;

impl Prioritizer for Steady {
    fn reads(&self) -> Vec<Fact> {
        Vec::new()
    }

    fn scorer(&self, _: &Context<'_>, _: &Clusters) -> Arc<dyn Scorer> {
        Arc::new(
            |context: &Context<'_>, candidate: Candidate<'_>| {
                if context.selected.contains(candidate.id) { 100 } else { 0 }
            },
        )
    }
}
