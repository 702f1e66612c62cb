//! How much of the hub an answer may show.

use std::collections::BTreeSet;

use roaring::MultiOps;

use crate::fleet::{Clusters, Fleet};
use crate::model::Name;

#[derive(Clone, Debug, Default)]
pub struct Sight {
    /// The namespaces whose Placements may be seen. `None` is all.
    pub namespaces: Option<BTreeSet<Name>>,
    /// Otherwise only the clusters that are bound to those namespaces.
    pub every_cluster: bool,
}

impl Sight {
    pub const EVERYTHING: Self = Self { namespaces: None, every_cluster: true };

    pub fn sees(&self, namespace: &str) -> bool {
        self.namespaces.as_ref().is_none_or(|namespaces| namespaces.contains(namespace))
    }

    pub fn clusters(&self, fleet: &Fleet) -> Clusters {
        if self.every_cluster {
            return fleet.live().clone();
        }
        let binding = fleet.tenancy.sets().flat_map(|set| fleet.tenancy.namespaces_binding(&set.meta.key.name));
        let namespaces: BTreeSet<_> = binding.filter(|namespace| self.sees(namespace)).collect();
        namespaces.into_iter().map(|namespace| bound(fleet, namespace)).union()
    }
}

/// All that a namespace may know of.
pub(super) fn bound(fleet: &Fleet, namespace: &str) -> Clusters {
    fleet.tenancy.scope(namespace, &[]).clusters(fleet)
}

/// In order.
pub(super) fn names(fleet: &Fleet, clusters: &Clusters) -> Vec<Name> {
    fleet.sorted_by_name(clusters).into_iter().map(|id| fleet.name(id).clone()).collect()
}
