//! `spec.spreadPolicy`: picks clusters one at a time, evening out the topology domains.

use itertools::Itertools;

use super::topology::Topology;
use super::{Context, Rank};
use crate::api::{SpreadConstraint, TopologyKeyType, WhenUnsatisfiable};
use crate::fleet::{Clusters, Fact};
use crate::model::{Cluster, Mistake, Name};

/// Each level takes six bits of one 64-bit score.
const MOST_LEVELS: usize = 8;

pub(super) struct Spread {
    levels: Vec<Level>,
    weight: i64,
}

pub(super) struct Level {
    key: Name,
    source: TopologyKeyType,
    /// Only on a `DoNotSchedule` level.
    pub max_skew: Option<u32>,
}

impl Level {
    pub fn value<'a>(&self, cluster: &'a Cluster) -> Option<&'a Name> {
        match self.source {
            TopologyKeyType::Label => cluster.labels.get(&self.key),
            TopologyKeyType::Claim => cluster.claims.get(&self.key),
        }
    }
}

impl Spread {
    pub fn compile(constraints: &[SpreadConstraint], weight: i64) -> Result<Option<Self>, Mistake> {
        const FIELD: &str = "spec.spreadPolicy.spreadConstraints";
        if constraints.len() > MOST_LEVELS {
            return Err(Mistake::new(FIELD, format!("more than {MOST_LEVELS} constraints")));
        }
        let mut levels = Vec::new();
        for (index, constraint) in constraints.iter().enumerate() {
            let Ok(max_skew @ 1..) = u32::try_from(constraint.max_skew.unwrap_or(1)) else {
                return Err(Mistake::new(format!("{FIELD}[{index}].maxSkew"), "it must be at least 1"));
            };
            levels.push(Level {
                key: constraint.topology_key.clone(),
                source: constraint.topology_key_type,
                max_skew: (constraint.when_unsatisfiable == WhenUnsatisfiable::DoNotSchedule).then_some(max_skew),
            });
        }
        Ok((!levels.is_empty()).then_some(Self { levels, weight }))
    }

    pub fn is_hard(&self) -> bool {
        self.levels.iter().any(|level| level.max_skew.is_some())
    }

    pub fn reads(&self) -> impl Iterator<Item = Fact> {
        self.levels.iter().map(|level| match level.source {
            TopologyKeyType::Label => Fact::Label(level.key.clone()),
            TopologyKeyType::Claim => Fact::Claim(level.key.clone()),
        })
    }

    /// Whether two clusters are in the same domain at every level.
    pub fn are_neighbours(&self, one: &Cluster, other: &Cluster) -> bool {
        self.levels.iter().rev().all(|level| level.value(one) == level.value(other))
    }

    /// The picks, and the [runners-up](Topology::runners_up).
    pub fn pick<'a>(
        &'a self,
        context: &Context<'a>,
        ranks: Vec<Rank<&'a str>>,
        wanted: usize,
    ) -> (Clusters, Vec<Rank<&'a str>>) {
        let mut topology = Topology::new(&self.levels, self.is_hard(), context, ranks);
        let mut picked = Clusters::new();
        let mut offers = Vec::new();
        while (picked.len() as usize) < wanted {
            offers.clear();
            offers.extend(topology.offers());
            let scores = offers.iter().map(|offer| offer.score);
            let Some((low, high)) = scores.minmax().into_option() else { break };
            let rescaled = |score: i64| if low == high { 0 } else { 200 * (score - low) / (high - low) - 100 };
            let best = offers.iter().min_by_key(|offer| offer.rank.with_bonus(self.weight * rescaled(offer.score)));
            picked.insert(topology.take(best.expect("there is a score, so there is an offer")));
        }
        (picked, topology.runners_up())
    }
}
