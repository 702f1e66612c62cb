//! Turns the published PlacementDecisions into each cluster's assignments. No I/O, and no clock of its own.

mod answers;
mod inventory;
mod selection;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use itertools::{EitherOrBoth, Itertools};
use rustc_hash::{FxHashMap, FxHashSet};
use tokio::time::Instant;

pub(super) use answers::Lag;
use inventory::{Member, Tenancy};
use selection::{Moment, Revisit, Selection};

use super::expansions::Expansions;
use super::horizon::{Sighting, SliceVersions};
use super::revision::Watches;
use crate::model::{Cluster, ClusterSet, Decision, Entry, Key, Kind, Membership, Meta, Mistake, Name, Object, Update};

/// How long a Placement's slices must be still before a removal that is not the hub's own is believed.
const QUIET: Duration = Duration::from_secs(10);
/// How long after start-up slices that are never still can keep the replica from answering.
const LONGEST_DOUBT: Duration = Duration::from_secs(60);

#[derive(Default)]
pub(super) struct Index {
    watches: Watches,
    synced_at: Option<Instant>,
    members: FxHashMap<Name, Member>,
    tenancy: Tenancy,
    expansions: Expansions,
    selections: BTreeMap<Key, Selection>,
    /// The Placement under which each slice is filed.
    filed: FxHashMap<Key, Key>,
    unreadable: BTreeSet<(Kind, Key)>,
    /// The Placements that have holds, or are unsettled.
    waiting: BTreeSet<Key>,
}

/// The clusters whose answers may have changed.
pub(super) type Changed = FxHashSet<Name>;

/// What a batch leaves to be done once all of it is in.
#[derive(Default)]
struct Work {
    placements: BTreeMap<Key, Revisits>,
    changed: Changed,
}

#[derive(Default)]
struct Revisits {
    everyone: bool,
    clusters: Vec<Revisit>,
}

impl Work {
    fn on(&mut self, placement: &Key) -> &mut Revisits {
        self.placements.entry(placement.clone()).or_default()
    }
}

impl Index {
    pub fn apply(&mut self, batch: &[Update], now: Instant) -> Changed {
        let mut work = Work::default();
        let was_lost = self.watches.lost_since().is_some();
        for update in batch {
            work.changed.extend(self.expansions.affected_by(update));
            match update {
                Update::Applied(object) => self.take(object.kind(), object.meta(), Some(object), now, &mut work),
                Update::Deleted(object) => self.take(object.kind(), object.meta(), None, now, &mut work),
                Update::UnreadableDeleted(kind, meta) => self.take(*kind, meta, None, now, &mut work),
                Update::Unreadable(kind, meta) => self.take_unreadable(*kind, meta, now, &mut work),
                Update::Reached { kind, version, by } => self.watches.reach(*kind, *version, *by),
                Update::Lost(kind) => self.watches.lose(*kind, now),
            }
        }
        if was_lost {
            // Silence while a watch was down is not quiet.
            for key in &self.waiting {
                self.selections.entry(key.clone()).and_modify(|selection| selection.last_write = now);
            }
        }
        if self.synced_at.is_none() {
            if !self.watches.are_synced() {
                return Changed::default();
            }
            self.synced_at = Some(now);
            for (key, selection) in &mut self.selections {
                selection.unsettled = !selection.is_whole();
                selection.last_write = now;
                work.on(key).everyone = true;
            }
        }
        self.finish(work, now)
    }

    /// Whether time alone can change an answer, so that [`Self::tick`] should be called now and then.
    pub fn is_waiting(&self) -> bool {
        !self.waiting.is_empty() || self.watches.lost_since().is_some()
    }

    /// The Placements whose held removals wait only for a [`Sighting`], with the slices that it should find.
    pub fn to_confirm(&self, now: Instant) -> Vec<(Key, SliceVersions)> {
        let waiting = self.waiting.iter().filter(|_| self.watches.lost_since().is_none());
        waiting.filter_map(|key| Some((key.clone(), self.selections[key].to_confirm(now)?))).collect()
    }

    pub fn tick(&mut self, sightings: Vec<(Key, Sighting)>, now: Instant) -> Changed {
        for (key, sighting) in sightings {
            self.selections.entry(key).and_modify(|selection| selection.sighting = Some(sighting));
        }
        let placements = self.waiting.iter().map(|key| (key.clone(), Revisits::default())).collect();
        self.finish(Work { placements, ..Work::default() }, now)
    }

    /// Takes in an object, or its deletion.
    fn take(&mut self, kind: Kind, meta: &Meta, object: Option<&Object>, now: Instant, work: &mut Work) {
        let key = &meta.key;
        self.watches.saw(kind, meta.version);
        self.unreadable.remove(&(kind, key.clone()));
        match (kind, object) {
            (Kind::Score, _) => {}
            (_, Some(Object::Cluster(cluster))) => self.take_cluster(cluster, work),
            (Kind::Cluster, _) => {
                self.members.remove(&key.name);
                work.changed.insert(key.name.clone());
            }
            (_, Some(Object::ClusterSet(set))) => self.take_set(&key.name, Some(set), work),
            (Kind::ClusterSet, _) => self.take_set(&key.name, None, work),
            (Kind::Binding, _) => {
                if self.tenancy.set_binding(key, object.is_some()) {
                    self.selections_in(&key.namespace).for_each(|(key, _)| work.on(key).everyone = true);
                }
            }
            (_, Some(Object::Placement(placement))) => {
                work.on(key).everyone |= self.selection(key, now).set_placement(Some(placement));
            }
            (Kind::Placement, _) => work.on(key).everyone |= self.selection(key, now).set_placement(None),
            (_, Some(Object::Decision(slice))) => self.take_slice(key, Some(slice), now, work),
            (Kind::Decision, _) => self.take_slice(key, None, now, work),
        }
    }

    fn take_unreadable(&mut self, kind: Kind, meta: &Meta, now: Instant, work: &mut Work) {
        let stand_in = match kind {
            Kind::Score => return,
            // Its name is all that counts.
            Kind::Binding => Object::Binding(crate::model::Binding { meta: meta.clone() }.into()),
            Kind::ClusterSet => {
                let members = Membership::Broken(Mistake::new("metadata", "cannot be decoded"));
                Object::ClusterSet(ClusterSet { meta: meta.clone(), members }.into())
            }
            Kind::Cluster | Kind::Placement | Kind::Decision => {
                self.unreadable.insert((kind, meta.key.clone()));
                return;
            }
        };
        self.take(kind, meta, Some(&stand_in), now, work);
    }

    fn take_cluster(&mut self, cluster: &Arc<Cluster>, work: &mut Work) {
        let name = cluster.name();
        let before = match self.members.get_mut(name) {
            Some(member) => {
                let (was_admitted, before) =
                    (member.is_admitted(), std::mem::replace(&mut member.cluster, cluster.clone()));
                if was_admitted != member.is_admitted() {
                    work.changed.insert(name.clone());
                }
                Some(before)
            }
            None => {
                self.members.insert(name.clone(), Member { cluster: cluster.clone(), assignments: Vec::new() });
                None
            }
        };
        if self.synced_at.is_none() || before.as_ref().is_some_and(|before| before.labels == cluster.labels) {
            return;
        }
        for namespace in self.tenancy.namespaces_affected(before.as_deref(), cluster) {
            let concerned = |selection: &Selection| selection.lists(name) || selection.held.contains_key(name);
            for (key, _) in self.selections_in(&namespace).filter(|(_, selection)| concerned(selection)) {
                work.on(key).clusters.push(Revisit { cluster: name.clone(), slice: None, definite: false });
            }
        }
    }

    fn take_set(&mut self, name: &Name, set: Option<&Arc<ClusterSet>>, work: &mut Work) {
        if self.tenancy.set_set(name, set) {
            for namespace in self.tenancy.namespaces_binding(name) {
                self.selections_in(namespace).for_each(|(key, _)| work.on(key).everyone = true);
            }
        }
    }

    fn take_slice(&mut self, key: &Key, slice: Option<&Arc<Decision>>, now: Instant, work: &mut Work) {
        let placement = slice.and_then(|slice| slice.placement_key());
        let previous = match &placement {
            Some(placement) => self.filed.insert(key.clone(), placement.clone()),
            None => self.filed.remove(key),
        };
        if let Some(previous) = previous.filter(|previous| Some(previous) != placement.as_ref()) {
            self.file(&previous, &key.name, None, now, work);
        }
        if let Some(placement) = placement {
            self.file(&placement, &key.name, slice.map(selection::in_order), now, work);
        }
    }

    /// Replaces or removes one of a Placement's slices.
    fn file(&mut self, placement: &Key, name: &Name, after: Option<Arc<Decision>>, now: Instant, work: &mut Work) {
        let synced = self.synced_at.is_some();
        let selection = self.selection(placement, now);
        selection.last_write = now;
        let before = match &after {
            Some(slice) => selection.slices.insert(name.clone(), slice.clone()),
            None => selection.slices.remove(name),
        };
        if !synced {
            return;
        }
        let same_group = before.as_ref().map(|slice| &slice.group) == after.as_ref().map(|slice| &slice.group);
        // The hub's own writes have no gaps. A deletion names no writer, so it may be anyone's.
        let ours = after.as_deref().is_some_and(selection::is_ours);
        let pairs = entries(&before).merge_join_by(entries(&after), |old, new| old.cluster_name.cmp(&new.cluster_name));
        work.on(placement).clusters.extend(pairs.filter_map(|pair| match pair {
            EitherOrBoth::Both(old, new) if same_group && old.reason() == new.reason() => None,
            EitherOrBoth::Both(_, new) | EitherOrBoth::Right(new) => {
                Some(Revisit { cluster: new.cluster_name.clone(), slice: Some(name.clone()), definite: false })
            }
            EitherOrBoth::Left(old) => Some(Revisit { cluster: old.cluster_name.clone(), slice: None, definite: ours }),
        }));
    }

    fn finish(&mut self, Work { placements, mut changed }: Work, now: Instant) -> Changed {
        let moment = Moment { time: now, decisions: self.watches.marks()[0] };
        let watching = self.watches.lost_since().is_none();
        let doubts_are_over = self.synced_at.is_some_and(|synced_at| now >= synced_at + LONGEST_DOUBT);
        for (key, revisits) in placements {
            let Some(selection) = self.selections.get_mut(&key) else { continue };
            let mut resolve = |selection: &mut Selection, revisits: Vec<Revisit>| {
                for revisit in revisits {
                    let Some(member) = self.members.get_mut(&revisit.cluster) else {
                        selection.held.remove(&revisit.cluster);
                        continue;
                    };
                    let bound = self.tenancy.bound(&key.namespace, &member.cluster);
                    if selection.resolve(&key, &revisit, member, bound, moment) {
                        changed.insert(revisit.cluster);
                    }
                }
            };
            resolve(selection, revisits.clusters);
            if revisits.everyone {
                resolve(selection, selection.everyone());
            }
            if watching {
                resolve(selection, selection.releases());
                let quiet = now >= selection.last_write + QUIET;
                selection.unsettled = selection.unsettled && !(quiet || doubts_are_over || selection.is_whole());
            }
            if selection.subject.is_none() && selection.slices.is_empty() {
                self.selections.remove(&key);
                self.waiting.remove(&key);
            } else if selection.unsettled || !selection.held.is_empty() {
                self.waiting.insert(key);
            } else {
                self.waiting.remove(&key);
            }
        }
        changed
    }

    fn selection(&mut self, placement: &Key, now: Instant) -> &mut Selection {
        self.selections.entry(placement.clone()).or_insert_with(|| Selection::new(now))
    }

    fn selections_in<'a>(&'a self, namespace: &'a Name) -> impl Iterator<Item = (&'a Key, &'a Selection)> {
        self.selections.range(Key::new(namespace.clone(), "")..).take_while(move |(key, _)| key.namespace == *namespace)
    }
}

fn entries(slice: &Option<Arc<Decision>>) -> impl Iterator<Item = &Entry> {
    slice.iter().flat_map(|slice| slice.entries.iter())
}
