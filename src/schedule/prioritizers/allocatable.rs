//! Prefers the clusters with the most of one resource.

use std::sync::Arc;

use crate::fleet::{Candidate, ClusterId, Clusters, Fact};
use crate::model::Name;
use crate::schedule::{Context, Prioritizer, Scorer};

pub struct Allocatable(pub Name);

struct Range {
    resource: Name,
    /// The least and the most, each with one cluster that has it.
    ends: Option<((f64, ClusterId), (f64, ClusterId))>,
}

fn amount(candidate: Candidate<'_>, resource: &str) -> Option<f64> {
    candidate.cluster.rankable.get(resource).copied()
}

impl Prioritizer for Allocatable {
    fn reads(&self) -> Vec<Fact> {
        vec![Fact::Resource(self.0.clone())]
    }

    fn scorer(&self, context: &Context<'_>, passed: &Clusters) -> Arc<dyn Scorer> {
        let amount_on = context.fleet.amounts(&self.0);
        let amounts = passed.iter().filter_map(|id| Some((amount_on(id)?, id)));
        // Quicker than `minmax`, which steps through the bitmap and compares the ids too.
        let ends = amounts.map(|each| (each, each)).reduce(|(least, most), (each, _)| {
            (if each.0 < least.0 { each } else { least }, if each.0 >= most.0 { each } else { most })
        });
        Arc::new(Range { resource: self.0.clone(), ends })
    }
}

impl Range {
    fn place(&self, amount: Option<f64>) -> i64 {
        match (amount, self.ends) {
            (Some(_), Some(((min, _), (max, _)))) if min == max => 100,
            (Some(amount), Some(((min, _), (max, _)))) => (((amount - min) / (max - min) - 0.5) * 2.0 * 100.0) as i64,
            _ => 0,
        }
    }
}

impl Scorer for Range {
    fn score(&self, _: &Context<'_>, candidate: Candidate<'_>) -> i64 {
        self.place(amount(candidate, &self.resource))
    }

    fn score_all(&self, context: &Context<'_>, candidates: &[Candidate<'_>]) -> Vec<i64> {
        let amount_on = context.fleet.amounts(&self.resource);
        candidates.iter().map(|candidate| self.place(amount_on(candidate.id))).collect()
    }

    fn is_outdated_by(&self, id: ClusterId, passing: Option<Candidate<'_>>) -> bool {
        let amount = passing.and_then(|candidate| amount(candidate, &self.resource));
        let Some(((min, least), (max, most))) = self.ends else { return amount.is_some() };
        (id == least && amount != Some(min))
            || (id == most && amount != Some(max))
            || amount.is_some_and(|amount| amount < min || max < amount)
    }
}
