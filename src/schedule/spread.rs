//! `spec.spreadPolicy`: picks clusters one at a time, evening out the topology domains.

use rustc_hash::FxHashMap;

use super::{Context, Rank, Standing};
use crate::api::{SpreadConstraint, TopologyKeyType, WhenUnsatisfiable};
use crate::fleet::{Clusters, Fact};
use crate::model::{Cluster, Mistake, Name};

/// Each level takes six bits of one 64-bit score.
const MOST_LEVELS: usize = 8;

pub(super) struct Spread {
    levels: Vec<Level>,
    weight: i64,
}

struct Level {
    key: Name,
    source: TopologyKeyType,
    /// Only on a `DoNotSchedule` level.
    max_skew: Option<u32>,
}

impl Level {
    fn value<'a>(&self, cluster: &'a Cluster) -> Option<&'a Name> {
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

    pub fn pick(&self, context: &Context<'_>, ranks: Vec<Rank<&str>>, wanted: usize) -> Clusters {
        let mut topology = Topology::new(self, context, ranks);
        let mut picked = Clusters::new();
        let mut heads = Vec::new();
        while (picked.len() as usize) < wanted {
            // Under a hard constraint each domain first gets back the places that it has. The limit is on additions,
            // so neither it nor the pull of a new, empty domain takes a place away.
            let refilling = topology.leaves.iter().any(|leaf| leaf.reserved > 0);
            heads.clear();
            for (at, leaf) in topology.leaves.iter().enumerate() {
                let head = match refilling {
                    true if leaf.reserved == 0 => None,
                    _ if topology.is_open(leaf, refilling) => leaf.queue.len().checked_sub(1),
                    _ if leaf.incumbents == 0 => None,
                    _ => leaf.queue.iter().rposition(|rank| context.selected.contains(rank.id)),
                };
                heads.extend(head.map(|head| (at, head, topology.packed_score(leaf))));
            }
            let scores = || heads.iter().map(|&(.., score)| score);
            let (Some(low), Some(high)) = (scores().min(), scores().max()) else { break };
            let bonus =
                |score: i64| if low == high { 0 } else { self.weight * (200 * (score - low) / (high - low) - 100) };
            let best =
                heads.iter().min_by_key(|&&(at, head, score)| topology.leaves[at].queue[head].with_bonus(bonus(score)));
            let &(at, head, _) = best.expect("there is a score, so there is a head");
            picked.insert(topology.take(context, at, head));
        }
        picked
    }
}

/// The tree of domains, with the picks so far.
struct Topology<'a> {
    levels: &'a [Level],
    domains: Vec<Domain>,
    families: Vec<Family>,
    leaves: Vec<Leaf<'a>>,
}

struct Domain {
    picks: u32,
    /// Its siblings and itself. Clusters that lack the level's key form a domain without any.
    family: Option<usize>,
}

#[derive(Default)]
struct Family {
    domains: Vec<usize>,
    fewest: u32,
    most: u32,
}

/// The clusters that share a domain at every level.
struct Leaf<'a> {
    /// Its domain at each level.
    path: Vec<usize>,
    /// Not picked yet, the best last.
    queue: Vec<Rank<&'a str>>,
    /// How many in the queue the Placement has now.
    incumbents: usize,
    reserved: usize,
}

impl<'a> Topology<'a> {
    fn new(spread: &'a Spread, context: &Context<'a>, ranks: Vec<Rank<&'a str>>) -> Self {
        let mut topology =
            Self { levels: &spread.levels, domains: Vec::new(), families: Vec::new(), leaves: Vec::new() };
        let mut domain_of = FxHashMap::default();
        let mut family_under = FxHashMap::default();
        let mut leaf_of = FxHashMap::default();
        let mut path = Vec::new();
        for rank in ranks {
            let cluster = context.fleet.candidate(rank.id).expect("a ranked cluster is live").cluster;
            path.clear();
            for level in &spread.levels {
                let (parent, value) = (path.last().copied(), level.value(cluster));
                path.push(*domain_of.entry((parent, value)).or_insert_with(|| {
                    let family = value.map(|_| {
                        let next = family_under.len();
                        *family_under.entry(parent).or_insert(next)
                    });
                    topology.add_domain(family)
                }));
            }
            let at = *leaf_of.entry(path.last().copied()).or_insert_with(|| {
                topology.leaves.push(Leaf { path: path.clone(), queue: Vec::new(), incumbents: 0, reserved: 0 });
                topology.leaves.len() - 1
            });
            let leaf = &mut topology.leaves[at];
            if context.selected.contains(rank.id) {
                leaf.incumbents += 1;
                leaf.reserved += usize::from(spread.is_hard() && rank.standing != Standing::Replaceable);
            }
            leaf.queue.push(rank);
        }
        topology.leaves.iter_mut().for_each(|leaf| leaf.queue.sort_unstable_by(|a, b| b.cmp(a)));
        topology
    }

    fn add_domain(&mut self, family: Option<usize>) -> usize {
        let domain = self.domains.len();
        self.domains.push(Domain { picks: 0, family });
        if let Some(family) = family {
            self.families.resize_with(self.families.len().max(family + 1), Family::default);
            self.families[family].domains.push(domain);
        }
        domain
    }

    /// Whether the hard levels let a newcomer in. A place that is being refilled adds nothing to the skew.
    fn is_open(&self, leaf: &Leaf<'_>, refilling: bool) -> bool {
        self.levels.iter().zip(&leaf.path).all(|(level, &domain)| match (level.max_skew, &self.domains[domain]) {
            (None, _) => true,
            (Some(_), Domain { family: None, .. }) => false,
            (Some(skew), Domain { picks, family: Some(family) }) => {
                refilling || picks - self.families[*family].fewest < skew
            }
        })
    }

    fn packed_score(&self, leaf: &Leaf<'_>) -> i64 {
        leaf.path.iter().map(|&domain| &self.domains[domain]).fold(0, |packed, domain| {
            let uneven =
                domain.family.map(|family| &self.families[family]).filter(|family| family.most > family.fewest);
            packed << 6 | uneven.map_or(0, |of| i64::from(63 * (of.most - domain.picks) / (of.most - of.fewest)))
        })
    }

    fn take(&mut self, context: &Context<'_>, leaf: usize, head: usize) -> u32 {
        let leaf = &mut self.leaves[leaf];
        let id = leaf.queue.remove(head).id;
        leaf.incumbents -= usize::from(context.selected.contains(id));
        leaf.reserved = leaf.reserved.saturating_sub(1);
        for &domain in &leaf.path {
            self.domains[domain].picks += 1;
            if let Some(family) = self.domains[domain].family.map(|family| &mut self.families[family]) {
                family.most = family.most.max(self.domains[domain].picks);
                if family.domains.iter().all(|&sibling| self.domains[sibling].picks > family.fewest) {
                    family.fewest += 1;
                }
            }
        }
        id
    }
}
