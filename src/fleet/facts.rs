//! What can be read of a cluster, who reads it, and which of it an event changed.

use itertools::Itertools;
use roaring::RoaringBitmap;
use rustc_hash::FxHashMap;

use crate::model::{Cause, Cluster, Name, NameMap, ScoreCard, Taint};

/// One thing about a cluster that a rule can depend on.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Fact {
    Label(Name),
    Claim(Name),
    Taints,
    /// A resource's allocatable amount, and whether it has a capacity. How large that is takes a [`Fact::Path`].
    Resource(Name),
    /// Everything in the AddOnPlacementScore of this name.
    Scores(Name),
    /// One value in it: the object's name, and the score's.
    Score(Name, Name),
    /// Whether it is still valid.
    Validity(Name),
    AnyScores,
    /// Whatever lies under these map keys in the ManagedCluster; the empty path is all of it.
    Path(Vec<Name>),
}

impl Fact {
    /// Whether a change of this fact shows under `path` in the ManagedCluster.
    fn shows_under(&self, path: &[Name]) -> bool {
        let own: &[&str] = match self {
            Self::Label(key) => &["metadata", "labels", key],
            Self::Claim(_) => &["status", "clusterClaims"],
            Self::Taints => &["spec", "taints"],
            Self::Resource(name) => &["status", "allocatable", name],
            Self::Scores(_) | Self::Score(..) | Self::Validity(_) | Self::AnyScores | Self::Path(_) => return false,
        };
        own.iter().zip(path).all(|(own, read)| own == read)
    }
}

/// For each fact, the numbers of those who read it.
#[derive(Clone, Default)]
pub struct Readers {
    /// Apart, because a change of a path is found by comparing, where the others are looked up.
    paths: FxHashMap<Fact, RoaringBitmap>,
    others: FxHashMap<Fact, RoaringBitmap>,
}

impl Readers {
    pub fn insert(&mut self, reader: u32, facts: &[Fact]) {
        for fact in facts {
            self.table(fact).entry(fact.clone()).or_default().insert(reader);
        }
    }

    pub fn remove(&mut self, reader: u32, facts: &[Fact]) {
        for fact in facts {
            let table = self.table(fact);
            if table.get_mut(fact).is_some_and(|readers| readers.remove(reader) && readers.is_empty()) {
                table.remove(fact);
            }
        }
    }

    pub fn of(&self, fact: &Fact) -> impl Iterator<Item = u32> {
        self.others.get(fact).or_else(|| self.paths.get(fact)).into_iter().flatten()
    }

    fn table(&mut self, fact: &Fact) -> &mut FxHashMap<Fact, RoaringBitmap> {
        if matches!(fact, Fact::Path(_)) { &mut self.paths } else { &mut self.others }
    }
}

/// The facts that differ between two states of a cluster. Of paths, only those that `readers` read are compared.
pub fn cluster_changes(before: &Cluster, after: &Cluster, readers: [&Readers; 2]) -> Vec<(Fact, Cause)> {
    let cluster = || after.name().clone();
    let mut changes = Vec::new();
    for (key, old, new) in before.labels.changes(&after.labels) {
        let cause = Cause::Label { cluster: cluster(), key: key.clone(), old: old.cloned(), new: new.cloned() };
        changes.push((Fact::Label(key.clone()), cause));
    }
    for (key, old, new) in before.claims.changes(&after.claims) {
        let cause = Cause::Claim { cluster: cluster(), key: key.clone(), old: old.cloned(), new: new.cloned() };
        changes.push((Fact::Claim(key.clone()), cause));
    }
    for taint in missing(&after.taints, &before.taints) {
        changes.push((Fact::Taints, Cause::TaintAdded { cluster: cluster(), taint }));
    }
    for taint in missing(&before.taints, &after.taints) {
        changes.push((Fact::Taints, Cause::TaintRemoved { cluster: cluster(), taint }));
    }
    let rankable = before.rankable.changes(&after.rankable).map(|(name, ..)| name);
    for name in before.allocatable.changes(&after.allocatable).map(|(name, ..)| name).merge(rankable).dedup() {
        changes.push((Fact::Resource(name.clone()), Cause::Allocatable { cluster: cluster(), resource: name.clone() }));
    }

    let named = changes.len();
    let [these, those] = readers.map(|readers| &readers.paths);
    for fact in these.keys().chain(those.keys().filter(|fact| !these.contains_key(fact))) {
        if let Fact::Path(path) = fact
            && before.document.at(path) != after.document.at(path)
        {
            let cause = match changes[..named].iter().find(|(changed, _)| changed.shows_under(path)) {
                Some((_, cause)) => cause.clone(),
                None if path.is_empty() => Cause::ClusterField { cluster: cluster(), path: "a field".into() },
                None => Cause::ClusterField { cluster: cluster(), path: path.join(".") },
            };
            changes.push((fact.clone(), cause));
        }
    }
    changes
}

fn missing<'a>(these: &'a [Taint], from: &'a [Taint]) -> impl Iterator<Item = Taint> {
    these.iter().filter(|taint| !from.contains(taint)).cloned()
}

/// The facts that differ between two states of one AddOnPlacementScore of `cluster`.
pub fn score_changes(cluster: &Name, before: Option<&ScoreCard>, after: Option<&ScoreCard>) -> Vec<(Fact, Cause)> {
    let Some(resource) = after.or(before).map(|card| &card.meta.key.name) else { return Vec::new() };
    if before.map(|card| (&card.status, &card.report)) == after.map(|card| (&card.status, &card.report)) {
        return Vec::new();
    }
    let values = |card: Option<&ScoreCard>| -> NameMap<i32> {
        card.into_iter().flat_map(|card| &card.status.scores).map(|item| (item.name.clone(), item.value)).collect()
    };
    let (old, new) = (values(before), values(after));
    let mut changes = Vec::new();
    let mut changed = |narrowest: Fact, cause: Cause| {
        changes.extend([narrowest, Fact::Scores(resource.clone()), Fact::AnyScores].map(|fact| (fact, cause.clone())));
    };
    // First, since the last cause on a cluster is taken for the likeliest.
    if old == new || before.zip(after).is_some_and(|(before, after)| before.valid_until() != after.valid_until()) {
        changed(
            Fact::Validity(resource.clone()),
            Cause::ScoreRenewed { cluster: cluster.clone(), resource: resource.clone() },
        );
    }
    for (score, old, new) in old.changes(&new) {
        let (cluster, old, new) = (cluster.clone(), old.copied(), new.copied());
        let cause = Cause::Score { cluster, resource: resource.clone(), score: score.clone(), old, new };
        changed(Fact::Score(resource.clone(), score.clone()), cause);
    }
    changes
}
