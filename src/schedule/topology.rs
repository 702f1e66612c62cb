//! The tree of a spread's domains, with the picks so far.
//!
//! Sibling leaves with as many picks have the same score, so they are kept together and offer only their best
//! cluster. A pick then costs the same with four zones as with a site for each cluster.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use rustc_hash::FxHashMap;

use super::spread::Level;
use super::{Context, Rank, Standing};
use crate::fleet::ClusterId;

pub(super) struct Topology<'a> {
    levels: &'a [Level],
    domains: Vec<Domain>,
    families: Vec<Family>,
    leaves: Vec<Leaf<'a>>,
    /// The best cluster of each leaf, and the leaf.
    classes: BTreeMap<Class, BTreeSet<(Rank<&'a str>, usize)>>,
}

struct Domain {
    picks: u32,
    /// Its siblings and itself. Clusters that lack the level's key form a domain without any.
    family: Option<usize>,
}

struct Family {
    /// How many of its domains have each number of picks, from the fewest that any has.
    histogram: VecDeque<u32>,
    fewest: u32,
}

/// The clusters that share a domain at every level.
struct Leaf<'a> {
    /// Its domain at each level.
    path: Vec<usize>,
    /// Not picked yet, the best last: the newcomers, and those that the Placement has now.
    queues: [Vec<Rank<&'a str>>; 2],
    /// Under a hard constraint each leaf first gets back the places that it has. The limit is on additions, so
    /// neither it nor the pull of a new, empty domain takes a place away.
    reserved: usize,
}

/// Clusters that the constraints treat alike.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Class {
    reserved: bool,
    parent: Option<usize>,
    has_key: bool,
    picks: u32,
    incumbent: bool,
}

/// A cluster that could be picked next.
pub(super) struct Offer<'a> {
    pub rank: Rank<&'a str>,
    /// The levels' scores, six bits each, the first highest.
    pub score: i64,
    leaf: usize,
    incumbent: bool,
}

impl<'a> Topology<'a> {
    pub fn new(levels: &'a [Level], hard: bool, context: &Context<'a>, ranks: Vec<Rank<&'a str>>) -> Self {
        let (domains, families, leaves, classes) = Default::default();
        let mut topology = Self { levels, domains, families, leaves, classes };
        let (mut domain_of, mut family_under, mut leaf_of) =
            (FxHashMap::default(), FxHashMap::default(), FxHashMap::default());
        let mut path = Vec::new();
        for rank in ranks {
            let cluster = context.fleet.candidate(rank.id).expect("a ranked cluster is live").cluster;
            path.clear();
            for level in levels {
                let (parent, value) = (path.last().copied(), level.value(cluster));
                path.push(*domain_of.entry((parent, value)).or_insert_with(|| {
                    let next = family_under.len();
                    topology.add_domain(value.map(|_| *family_under.entry(parent).or_insert(next)))
                }));
            }
            let at = *leaf_of.entry(path.last().copied()).or_insert_with(|| {
                topology.leaves.push(Leaf { path: path.clone(), queues: Default::default(), reserved: 0 });
                topology.leaves.len() - 1
            });
            let (leaf, incumbent) = (&mut topology.leaves[at], context.selected.contains(rank.id));
            leaf.reserved += usize::from(hard && incumbent && rank.standing != Standing::Replaceable);
            leaf.queues[usize::from(incumbent)].push(rank);
        }
        for at in 0..topology.leaves.len() {
            topology.leaves[at].queues.iter_mut().for_each(|queue| queue.sort_unstable_by(|a, b| b.cmp(a)));
            topology.list(at, true);
        }
        topology
    }

    pub fn offers(&self) -> impl Iterator<Item = Offer<'a>> {
        let refilling = self.classes.last_key_value().is_some_and(|(class, _)| class.reserved);
        self.classes.iter().filter(move |(class, _)| class.reserved == refilling).filter_map(move |(class, heads)| {
            let (rank, leaf) = heads.first()?.clone();
            let path = &self.leaves[leaf].path;
            let allowed = class.incumbent || self.admits_newcomer(path, refilling);
            allowed.then(|| Offer { rank, score: self.score(path), leaf, incumbent: class.incumbent })
        })
    }

    pub fn take(&mut self, offer: &Offer<'a>) -> ClusterId {
        self.list(offer.leaf, false);
        let leaf = &mut self.leaves[offer.leaf];
        leaf.queues[usize::from(offer.incumbent)].pop();
        if leaf.reserved == 1 {
            // Those that lost their place to a better neighbour can only return as additions.
            let [newcomers, incumbents] = &mut leaf.queues;
            newcomers.extend(incumbents.extract_if(.., |rank| rank.standing != Standing::Replaceable));
            newcomers.sort_by(|a, b| b.cmp(a));
        }
        leaf.reserved = leaf.reserved.saturating_sub(1);
        for &domain in &leaf.path {
            let Domain { picks, family } = &mut self.domains[domain];
            if let Some(family) = *family {
                self.families[family].raise(*picks);
            }
            *picks += 1;
        }
        self.list(offer.leaf, true);
        offer.rank.id
    }

    /// The best newcomer that is left in each leaf. Those behind it have never been on offer.
    pub fn runners_up(&self) -> Vec<Rank<&'a str>> {
        self.leaves.iter().filter_map(|leaf| leaf.queues[0].last()).cloned().collect()
    }

    /// Puts a leaf's best clusters on offer, or takes them off.
    fn list(&mut self, at: usize, listed: bool) {
        let leaf = &self.leaves[at];
        let (parent, own) = (leaf.path.iter().rev().nth(1).copied(), &self.domains[leaf.path[leaf.path.len() - 1]]);
        for (queue, incumbent) in leaf.queues.iter().zip([false, true]) {
            let Some(head) = queue.last().map(|rank| (rank.clone(), at)) else { continue };
            let class = Class {
                reserved: leaf.reserved > 0,
                parent,
                has_key: own.family.is_some(),
                picks: own.picks,
                incumbent,
            };
            let heads = self.classes.entry(class).or_default();
            if listed {
                heads.insert(head);
            } else if heads.remove(&head) && heads.is_empty() {
                self.classes.remove(&class);
            }
        }
    }

    fn add_domain(&mut self, family: Option<usize>) -> usize {
        if let Some(family) = family {
            self.families
                .resize_with(self.families.len().max(family + 1), || Family { histogram: [0].into(), fewest: 0 });
            self.families[family].histogram[0] += 1;
        }
        self.domains.push(Domain { picks: 0, family });
        self.domains.len() - 1
    }

    /// A place that is being refilled adds nothing to the skew.
    fn admits_newcomer(&self, path: &[usize], refilling: bool) -> bool {
        self.levels.iter().zip(path).all(|(level, &domain)| match (level.max_skew, &self.domains[domain]) {
            (None, _) => true,
            (Some(_), Domain { family: None, .. }) => false,
            (Some(skew), Domain { picks, family: Some(family) }) => {
                refilling || picks - self.families[*family].fewest < skew
            }
        })
    }

    fn score(&self, path: &[usize]) -> i64 {
        path.iter().map(|&domain| &self.domains[domain]).fold(0, |packed, domain| {
            let evenness = domain.family.and_then(|family| {
                let Family { histogram, fewest } = &self.families[family];
                let range = histogram.len() as u32 - 1;
                (63 * (fewest + range - domain.picks)).checked_div(range)
            });
            packed << 6 | i64::from(evenness.unwrap_or(0))
        })
    }
}

impl Family {
    /// One of its domains that had `picks` gets another.
    fn raise(&mut self, picks: u32) {
        let at = (picks - self.fewest) as usize;
        self.histogram.resize(self.histogram.len().max(at + 2), 0);
        self.histogram[at] -= 1;
        self.histogram[at + 1] += 1;
        if self.histogram[0] == 0 {
            self.histogram.pop_front();
            self.fewest += 1;
        }
    }
}
