//! Prefers the clusters with the most of one resource.

use std::sync::Arc;

use itertools::Itertools;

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
        let amounts = context.fleet.candidates(passed).filter_map(|each| Some((amount(each, &self.0)?, each.id)));
        Arc::new(Range { resource: self.0.clone(), ends: amounts.minmax().into_option() })
    }
}

impl Scorer for Range {
    fn score(&self, _: &Context<'_>, candidate: Candidate<'_>) -> i64 {
        match (amount(candidate, &self.resource), self.ends) {
            (Some(_), Some(((min, _), (max, _)))) if min == max => 100,
            (Some(amount), Some(((min, _), (max, _)))) => (((amount - min) / (max - min) - 0.5) * 2.0 * 100.0) as i64,
            _ => 0,
        }
    }

    fn is_outdated_by(&self, id: ClusterId, passing: Option<Candidate<'_>>) -> bool {
        let amount = passing.and_then(|candidate| amount(candidate, &self.resource));
        let Some(((min, least), (max, most))) = self.ends else { return amount.is_some() };
        (id == least && amount != Some(min))
            || (id == most && amount != Some(max))
            || amount.is_some_and(|amount| amount < min || max < amount)
    }
}
