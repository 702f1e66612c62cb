//! The hub as it is now, cut down to what one visitor may see. Pages count nothing that does not come from here.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;

use super::trouble::Trouble;
use super::visit::Visit;
use crate::engine::insight::Sight;
use crate::engine::{Engine, PlacementView};
use crate::fleet::{Booking, Candidate, ClusterId, Clusters, Fleet, Holder, Load};
use crate::model::{Name, Quantity};

pub struct Present {
    engine: Engine,
    sight: Sight,
    visible: Clusters,
}

impl Present {
    pub async fn of(visit: &Visit) -> Result<Self, Trouble> {
        let engine = visit.console.snapshots.take().await?;
        let sight = match visit.console.insights.sight(&visit.caller, BTreeSet::new()).await.map_err(Trouble::from) {
            // Someone who may get no Placement may still know of clusters.
            Err(trouble) if trouble.is_denial() => {
                Sight { namespaces: Some(BTreeSet::new()), every_cluster: visit.caller.may_see_every_cluster().await? }
            }
            sight => sight?,
        };
        Ok(Self { visible: sight.clusters(engine.fleet()), engine, sight })
    }

    /// Whether the hub is in touch with its source.
    pub fn is_current(&self) -> bool {
        self.engine.is_current()
    }

    pub fn sees_every_placement(&self) -> bool {
        self.sight.namespaces.is_none()
    }

    /// Otherwise the visitor knows clusters through bindings, and so only what explanations tell: labels and taints.
    pub fn may_get_every_cluster(&self) -> bool {
        self.sight.every_cluster
    }

    /// By namespace and name.
    pub fn placements(&self) -> impl Iterator<Item = PlacementView<'_>> {
        self.engine.placements().filter(|view| self.sight.sees(&view.placement().meta.key.namespace))
    }

    /// The visible namespaces that the cluster is bound to and selected in, where the empty name stands for all.
    pub fn namespaces_on(&self, cluster: &str) -> Vec<&str> {
        if self.sees_every_placement() && self.sight.every_cluster {
            return vec![""];
        }
        let Some(cluster) = self.fleet().id(cluster).and_then(|id| self.fleet().candidate(id)) else {
            return Vec::new();
        };
        let holders = self.placements().filter(|view| view.selected().contains(cluster.id));
        let namespaces = holders.map(|view| view.placement().meta.key.namespace.as_str()).dedup();
        namespaces.filter(|namespace| self.fleet().tenancy.scope(namespace, &[]).contains(cluster.cluster)).collect()
    }

    pub fn clusters(&self) -> impl Iterator<Item = Candidate<'_>> {
        self.fleet().candidates(&self.visible)
    }

    /// A right to one cluster by name counts here, though it puts none on the map.
    pub async fn cluster(&self, visit: &Visit, name: &str) -> Result<Option<Candidate<'_>>, Trouble> {
        let found = self.fleet().id(name).and_then(|id| self.fleet().candidate(id));
        let allowed = found.is_some_and(|cluster| self.visible.contains(cluster.id))
            || visit.caller.may_see_cluster(name).await?;
        Ok(found.filter(|_| allowed))
    }

    /// How many of the visible Placements each cluster has.
    pub fn load(&self) -> Load {
        if self.sees_every_placement() {
            return self.engine.load().clone();
        }
        let mut load = Load::default();
        self.placements().for_each(|view| load.replace(&Clusters::new(), view.selected()));
        load
    }

    pub fn bookings(&self, id: ClusterId) -> impl Iterator<Item = (&Holder, &Booking)> {
        self.engine.ledger().bookings(id).filter(|(holder, _)| match holder {
            Holder::Placement(key) => self.sight.sees(&key.namespace),
            Holder::Workload(_) => self.sees_every_placement(),
        })
    }

    /// The sum of [`Present::bookings`].
    pub fn booked(&self, id: ClusterId) -> BTreeMap<&Name, Quantity> {
        let mut totals = BTreeMap::<_, Quantity>::new();
        for (resource, &amount) in self.bookings(id).flat_map(|(_, booking)| booking.amounts.iter()) {
            totals.entry(resource).and_modify(|total| *total = total.saturating_add(amount)).or_insert(amount);
        }
        totals
    }

    fn fleet(&self) -> &Fleet {
        self.engine.fleet()
    }
}
