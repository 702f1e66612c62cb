//! Which clusters each namespace may use.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use roaring::MultiOps;

use super::{Clusters, Fleet};
use crate::model::{Cluster, ClusterSet, Key, Membership, Mistake, Name, Selector};

#[derive(Clone, Default)]
pub struct Tenancy {
    sets: Arc<BTreeMap<Name, Arc<ClusterSet>>>,
    /// The names of the bindings in each namespace, whether or not a set has that name.
    bindings: Arc<BTreeMap<Name, BTreeSet<Name>>>,
}

impl Tenancy {
    /// Returns whether the set's membership rule changed.
    pub fn set_cluster_set(&mut self, name: &Name, set: Option<Arc<ClusterSet>>) -> bool {
        let changed = self.sets.get(name).map(|set| &set.members) != set.as_ref().map(|set| &set.members);
        let sets = Arc::make_mut(&mut self.sets);
        match set {
            Some(set) => sets.insert(name.clone(), set),
            None => sets.remove(name),
        };
        changed
    }

    /// Returns whether that is news.
    pub fn set_binding(&mut self, key: &Key, exists: bool) -> bool {
        let bindings = Arc::make_mut(&mut self.bindings);
        let names = bindings.entry(key.namespace.clone()).or_default();
        let changed = if exists { names.insert(key.name.clone()) } else { names.remove(&key.name) };
        if names.is_empty() {
            bindings.remove(&key.namespace);
        }
        changed
    }

    pub fn sets(&self) -> impl Iterator<Item = &Arc<ClusterSet>> {
        self.sets.values()
    }

    pub fn namespaces_binding<'a>(&'a self, set: &'a str) -> impl Iterator<Item = &'a Name> {
        self.bindings.iter().filter(move |(_, names)| names.contains(set)).map(|(namespace, _)| namespace)
    }

    /// The sets bound in `namespace`, narrowed to those in `only` unless that is empty.
    pub fn scope<'a>(&'a self, namespace: &str, only: &'a [Name]) -> Scope<'a> {
        Scope { tenancy: self, bound: self.bindings.get(namespace), only }
    }
}

/// The sets that one Placement draws from.
#[derive(Clone, Copy)]
pub struct Scope<'a> {
    tenancy: &'a Tenancy,
    bound: Option<&'a BTreeSet<Name>>,
    only: &'a [Name],
}

impl<'a> Scope<'a> {
    pub fn sets(self) -> impl Iterator<Item = &'a ClusterSet> {
        let names = self.bound.into_iter().flatten().filter(|name| self.only.is_empty() || self.only.contains(name));
        names.filter_map(|name| self.tenancy.sets.get(name).map(Arc::as_ref))
    }

    pub fn contains(self, cluster: &Cluster) -> bool {
        self.sets().any(|set| set.contains(cluster))
    }

    pub fn clusters(self, fleet: &Fleet) -> Clusters {
        let members = |set: &ClusterSet| match &set.members {
            Membership::Matching(selector) => fleet.matching(fleet.live(), selector, &Selector::default()),
            Membership::Nobody | Membership::Broken(_) => Clusters::new(),
        };
        self.sets().map(members).union()
    }

    /// The first set whose selector is broken.
    pub fn broken(self) -> Option<(&'a Name, &'a Mistake)> {
        self.sets().find_map(|set| match &set.members {
            Membership::Broken(mistake) => Some((&set.meta.key.name, mistake)),
            _ => None,
        })
    }
}
