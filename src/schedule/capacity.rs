//! What a Placement needs on each cluster: a filter for where it fits, and a prioritizer that packs or spreads.

use std::sync::Arc;

use super::{Context, Filter, Prioritizer, Rejection, Scorer};
use crate::fleet::{Candidate, Clusters, Fact, Holder, Shortage, allocatable};
use crate::model::{CAPACITY_REPORT, Mistake, Name, Placement, Resources, capacity_keys, parse_resources, unknown};

/// The name of both the filter and the prioritizer.
pub const CAPACITY: &str = "Capacity";

#[derive(Clone)]
pub struct Needs {
    holder: Holder,
    pub requests: Arc<Resources>,
    largest_pod: Resources,
    packs: bool,
}

impl Needs {
    /// `None` for a Placement that asks for nothing.
    pub fn of(placement: &Placement) -> Result<Option<Self>, Mistake> {
        let resources = |key| {
            let text = placement.annotations.get(key).map_or("", Name::as_str);
            parse_resources(text).map_err(|problem| Mistake::annotation(key, problem))
        };
        let (requests, largest_pod) = (resources(capacity_keys::REQUESTS)?, resources(capacity_keys::LARGEST_POD)?);
        let packs = match placement.annotations.get(capacity_keys::PACKING).map(Name::as_str) {
            None | Some("pack") => true,
            Some("spread") => false,
            Some(other) => {
                return Err(Mistake::annotation(capacity_keys::PACKING, unknown("value", other, ["pack", "spread"])));
            }
        };
        let holder = Holder::Placement(placement.meta.key.clone());
        Ok((!requests.is_empty()).then(|| Self { holder, requests: requests.into(), largest_pod, packs }))
    }

    pub fn fit(&self, context: &Context<'_>, candidate: Candidate<'_>) -> Result<(), Shortage> {
        let unbooked = || context.ledger.booking(&self.holder, candidate.id).is_none();
        if context.selected.contains(candidate.id) && unbooked() && context.ledger.covers(candidate, &self.requests) {
            return Ok(());
        }
        context.ledger.fit(Some(&self.holder), candidate, &self.requests, &self.largest_pod, context.now)
    }

    fn facts(&self) -> Vec<Fact> {
        let resources = self.requests.iter().map(|(resource, _)| Fact::Resource(resource.clone()));
        resources.chain([Fact::Scores, Fact::Validity].map(|fact| fact(CAPACITY_REPORT.into()))).collect()
    }
}

impl Filter for Needs {
    fn reads(&self) -> Vec<Fact> {
        self.facts()
    }

    fn check(&self, context: &Context<'_>, candidate: Candidate<'_>) -> Result<(), Rejection> {
        self.fit(context, candidate).map_err(|Shortage { resource, .. }| Rejection::Other {
            filter: Name::new_static(CAPACITY),
            reason: smol_str::format_smolstr!("not enough free {resource}"),
        })
    }
}

impl Prioritizer for Needs {
    fn reads(&self) -> Vec<Fact> {
        self.facts()
    }

    fn scorer(&self, _: &Context<'_>, _: &Clusters) -> Arc<dyn Scorer> {
        Arc::new(self.clone())
    }
}

impl Scorer for Needs {
    /// From 0 to 100, by how full the cluster would be of the scarcest resource asked for.
    fn score(&self, context: &Context<'_>, candidate: Candidate<'_>) -> i64 {
        // A tidier packing is never worth moving a workload that runs.
        if context.selected.contains(candidate.id) {
            return 100;
        }
        let shares_left = self.requests.iter().map(|(resource, &amount)| {
            let left = context.ledger.free(candidate, resource, context.now).saturating_sub(amount);
            left.approximate() / allocatable(candidate, resource).approximate()
        });
        let left = shares_left.fold(1.0, f64::min).max(0.0);
        (100.0 * if self.packs { 1.0 - left } else { left }) as i64
    }
}
