//! The clusters, what each is assigned, and which namespaces may assign to it.

use std::collections::BTreeSet;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::assignments::Assignment;
use crate::model::{Cluster, ClusterSet, Key, Membership, Name};

pub struct Member {
    pub cluster: Arc<Cluster>,
    /// By Placement. This pointer is all that an entry of a slice costs.
    pub assignments: Vec<Arc<Assignment>>,
}

impl Member {
    pub fn position(&self, placement: &Key) -> Result<usize, usize> {
        self.assignments.binary_search_by(|assignment| assignment.placement.key.cmp(placement))
    }

    /// Whether the cluster's agents may call.
    pub fn is_admitted(&self) -> bool {
        self.cluster.accepted && !self.cluster.meta.deleting
    }
}

/// Whether a namespace is bound to a cluster.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Bound {
    No,
    /// Not by the last good selector of a broken set, which still takes nothing away.
    NothingNew,
    /// Only if a set that has never been readable here contains it.
    Perhaps,
    Yes,
}

#[derive(Default)]
pub struct Tenancy {
    /// One that breaks keeps its last good selector here.
    sets: FxHashMap<Name, Arc<ClusterSet>>,
    broken: BTreeSet<Name>,
    /// The sets that each namespace binds.
    bindings: FxHashMap<Name, BTreeSet<Name>>,
}

impl Tenancy {
    /// Gives whether that may have changed anything.
    pub fn set_set(&mut self, name: &Name, set: Option<&Arc<ClusterSet>>) -> bool {
        if let Some(set) = set.filter(|set| is_broken(set)) {
            self.sets.entry(name.clone()).or_insert_with(|| set.clone());
            return self.broken.insert(name.clone());
        }
        let before = match set {
            Some(set) => self.sets.insert(name.clone(), set.clone()),
            None => self.sets.remove(name),
        };
        self.broken.remove(name) || before.as_ref().map(|set| &set.members) != set.map(|set| &set.members)
    }

    /// Gives whether that changed anything.
    pub fn set_binding(&mut self, Key { namespace, name }: &Key, exists: bool) -> bool {
        let sets = self.bindings.entry(namespace.clone()).or_default();
        let changed = if exists { sets.insert(name.clone()) } else { sets.remove(name) };
        if sets.is_empty() {
            self.bindings.remove(namespace);
        }
        changed
    }

    pub fn bound(&self, namespace: &str, cluster: &Cluster) -> Bound {
        let mut bound = Bound::No;
        for set in self.bindings.get(namespace).into_iter().flatten().filter_map(|name| self.sets.get(name)) {
            if set.contains(cluster) {
                return Bound::Yes;
            } else if is_broken(set) {
                bound = Bound::Perhaps;
            } else if self.broken.contains(&set.meta.key.name) {
                bound = bound.max(Bound::NothingNew);
            }
        }
        bound
    }

    pub fn namespaces_binding<'a>(&'a self, set: &'a Name) -> impl Iterator<Item = &'a Name> {
        self.bindings.iter().filter(move |(_, sets)| sets.contains(set)).map(|(namespace, _)| namespace)
    }

    pub fn broken_sets(&self) -> impl Iterator<Item = &Name> {
        self.broken.iter()
    }

    /// The namespaces with a set that the cluster has entered or left.
    pub fn namespaces_affected(&self, before: Option<&Cluster>, after: &Cluster) -> BTreeSet<Name> {
        let crossed = self.sets.iter().filter(|(_, set)| match before {
            Some(before) => set.contains(before) != set.contains(after),
            None => set.contains(after) || is_broken(set),
        });
        crossed.flat_map(|(name, _)| self.namespaces_binding(name)).cloned().collect()
    }
}

fn is_broken(set: &ClusterSet) -> bool {
    matches!(set.members, Membership::Broken(_))
}
