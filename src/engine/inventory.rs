//! Changes to clusters, scores, sets and bindings, and which Placements each concerns.

use std::sync::Arc;

use jiff::Timestamp;

use super::Engine;
use super::record::Slot;
use crate::api::OwnerReference;
use crate::fleet::{ClusterId, Fact, cluster_changes, score_changes};
use crate::model::{Cause, Cluster, ClusterSet, Decision, Key, Kind, Membership, Meta, Mistake, Name, ScoreCard};

/// Beyond this many reasons for one pass, more would only cost memory.
const MOST_CAUSES: usize = 64;

impl Engine {
    pub(super) fn set_cluster(&mut self, name: &Name, cluster: Option<Arc<Cluster>>, now: Timestamp) {
        let id = self.fleet.intern(name);
        let was_unreadable = self.fleet.unreadable().contains(id);
        let before = self.fleet.set_cluster(id, cluster.clone());
        self.brake.observe(&self.fleet, id, now);
        let live = |cluster: &Arc<Cluster>| !cluster.meta.deleting;
        match (before.filter(live), cluster.filter(live)) {
            (Some(before), Some(after)) => self.cluster_changed(id, &before, &after),
            (None, None) if !was_unreadable => {}
            (_, after) => {
                let cluster = name.clone();
                let cause =
                    if after.is_some() { Cause::ClusterJoined { cluster } } else { Cause::ClusterLeft { cluster } };
                self.expressions.invalidate_cluster(id);
                if self.authority.is_leader() {
                    let everyone = self.records.slots().collect();
                    self.touch(everyone, id, cause);
                }
            }
        }
    }

    fn cluster_changed(&mut self, id: ClusterId, before: &Cluster, after: &Cluster) {
        let changes = cluster_changes(before, after, [&self.readers, self.expressions.readers()]);
        let mut crossings = Vec::new();
        if before.labels != after.labels {
            for set in self.fleet.tenancy.sets().filter(|set| set.contains(before) != set.contains(after)) {
                let Membership::Matching(selector) = &set.members else { continue };
                let is_read =
                    |fact: &Fact| selector.0.iter().any(|each| matches!(fact, Fact::Label(key) if *key == each.key));
                let cause = changes.iter().find(|(fact, _)| is_read(fact)).map(|(_, cause)| cause.clone());
                crossings.push((self.users_of(&set.meta.key.name), cause.unwrap_or_default()));
            }
        }
        for (users, cause) in crossings {
            self.touch(users, id, cause);
        }
        for (fact, cause) in changes {
            self.fact_changed(id, &fact, cause);
        }
    }

    pub(super) fn set_scores(&mut self, key: &Key, card: Option<Arc<ScoreCard>>, now: Timestamp) {
        let id = self.fleet.intern(&key.namespace);
        let before = self.fleet.set_scores(id, &key.name, card.clone());
        let valid_until = card.as_ref().and_then(|card| card.valid_until());
        self.timers.set_score_expiry(id, &key.name, valid_until.filter(|&end| end >= now));
        for (fact, cause) in score_changes(&key.namespace, before.as_deref(), card.as_deref()) {
            self.fact_changed(id, &fact, cause);
        }
    }

    pub(super) fn set_cluster_set(&mut self, name: &Name, set: Option<Arc<ClusterSet>>) {
        if self.fleet.tenancy.set_cluster_set(name, set) {
            self.reschedule(self.users_of(name), Cause::SetChanged { set: name.clone() });
        }
    }

    pub(super) fn set_binding(&mut self, key: &Key, exists: bool) {
        if self.fleet.tenancy.set_binding(key, exists) {
            let set = key.name.clone();
            let cause = if exists { Cause::BindingAdded { set } } else { Cause::BindingRemoved { set } };
            self.reschedule(self.records.in_namespace(&key.namespace).collect(), cause);
        }
    }

    /// Stands in for an object that cannot be decoded, in the way that removes the least.
    pub(super) fn set_unreadable(&mut self, kind: Kind, meta: &Meta, exists: bool, now: Timestamp) {
        let key = &meta.key;
        match kind {
            Kind::Cluster if exists => {
                let id = self.fleet.intern(&key.name);
                self.fleet.mark_unreadable(id);
            }
            Kind::Cluster => self.set_cluster(&key.name, None, now),
            Kind::ClusterSet => {
                let members = Membership::Broken(Mistake::new("metadata", "the set cannot be decoded"));
                self.set_cluster_set(&key.name, exists.then(|| ClusterSet { meta: meta.clone(), members }.into()));
            }
            Kind::Binding => self.set_binding(key, exists),
            Kind::Decision => {
                let owners = [OwnerReference { kind: "unknown".into(), ..OwnerReference::default() }].into();
                self.set_slice(
                    key,
                    exists.then(|| Decision { meta: meta.clone(), owners, ..Decision::default() }.into()),
                );
            }
            Kind::Score | Kind::Placement => {}
        }
    }

    fn users_of(&self, set: &str) -> Vec<Slot> {
        self.fleet.tenancy.namespaces_binding(set).flat_map(|namespace| self.records.in_namespace(namespace)).collect()
    }

    pub(super) fn fact_changed(&mut self, id: ClusterId, fact: &Fact, cause: Cause) {
        self.expressions.invalidate(id, fact);
        self.touch(self.readers.of(fact).collect(), id, cause);
    }

    /// Has each of the Placements look at one cluster again.
    pub(super) fn touch(&mut self, slots: Vec<Slot>, id: ClusterId, cause: Cause) {
        let cause = Arc::new(cause);
        let plenty = 4 * self.fleet.live().len() as usize + MOST_CAUSES;
        for slot in slots {
            let Some(duty) = self.records.duty(slot) else { continue };
            // Touches pile up while a Placement waits for slow CEL. The latest for each cluster will do.
            if duty.touches.len() > plenty {
                duty.touches.reverse();
                duty.touches.sort_by_key(|&(id, _)| id);
                duty.touches.dedup_by_key(|&mut (id, _)| id);
            }
            duty.touches.push((id, cause.clone()));
            self.pending.insert(slot);
        }
    }

    /// Has each of the Placements scheduled afresh.
    pub(super) fn reschedule(&mut self, slots: Vec<Slot>, cause: Cause) {
        let cause = Arc::new(cause);
        for slot in slots {
            let Some(duty) = self.records.duty(slot) else { continue };
            if duty.causes.len() < MOST_CAUSES {
                duty.causes.push(cause.clone());
            }
            self.pending.insert(slot);
        }
    }
}
