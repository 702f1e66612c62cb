//! The PlacementDecisions that exist, as far as the watch and our own writes show.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::Engine;
use super::record::Slot;
use crate::fleet::{Clusters, Fleet};
use crate::layout::{Life, Marking, Order, Slice, SliceName};
use crate::model::{Arrival, Cause, Decision, Key, Kind, Name, Placement, Version};

#[derive(Clone, Default)]
pub(super) struct SliceCache {
    watched: FxHashMap<Key, Arc<Decision>>,
    /// Our writes that the watch has not shown yet.
    ahead: FxHashMap<Key, OwnWrite>,
    reached: Version,
    /// The record that holds each slice.
    homes: FxHashMap<Key, Slot>,
}

#[derive(Clone)]
pub(super) enum OwnWrite {
    Wrote(Arc<Decision>),
    /// The slice as it was before.
    Deleted(Arc<Decision>),
}

impl SliceCache {
    /// Whether a record other than `slot` has the slice of this name.
    pub fn is_taken(&self, key: &Key, slot: Slot) -> bool {
        self.homes.get(key).is_some_and(|&home| home != slot)
    }

    fn current(&self, key: &Key) -> Option<&Arc<Decision>> {
        match self.ahead.get(key) {
            Some(OwnWrite::Wrote(slice)) => Some(slice),
            Some(OwnWrite::Deleted(_)) => None,
            None => self.watched.get(key),
        }
    }

    fn has_shown(&self, key: &Key, write: &OwnWrite) -> bool {
        match write {
            OwnWrite::Wrote(slice) => slice.meta.version <= self.reached,
            // A deletion returns no version.
            OwnWrite::Deleted(slice) => {
                slice.meta.version <= self.reached && !same_state(self.watched.get(key), Some(slice))
            }
        }
    }
}

pub(super) fn same_state(a: Option<&Arc<Decision>>, b: Option<&Arc<Decision>>) -> bool {
    a.map(|slice| &slice.meta) == b.map(|slice| &slice.meta)
}

impl Engine {
    pub(super) fn set_slice(&mut self, key: &Key, slice: Option<Arc<Decision>>) {
        match slice {
            Some(slice) => self.slices.watched.insert(key.clone(), slice),
            None => self.slices.watched.remove(key),
        };
        self.refresh_slice(key);
    }

    pub(super) fn slices_reached(&mut self, version: Version, by: Arrival) {
        let restored = by == Arrival::List && version < self.slices.reached;
        self.slices.reached = version;
        let ahead = self.slices.ahead.iter();
        let shown: Vec<_> = ahead
            .filter(|(key, write)| restored || self.slices.has_shown(key, write))
            .map(|(key, _)| key.clone())
            .collect();
        for key in shown {
            self.slices.ahead.remove(&key);
            self.refresh_slice(&key);
        }
    }

    pub(super) fn note_own_write(&mut self, write: OwnWrite) {
        let (OwnWrite::Wrote(slice) | OwnWrite::Deleted(slice)) = &write;
        let key = slice.meta.key.clone();
        if !self.slices.has_shown(&key, &write) {
            self.slices.ahead.insert(key.clone(), write);
            self.refresh_slice(&key);
        }
    }

    /// Brings the records into line with the cache, for one slice.
    fn refresh_slice(&mut self, key: &Key) {
        let slice = self.slices.current(key).cloned();
        let home = slice.as_ref().map(|slice| self.records.find_or_add(&claimant(slice)));
        let old_home = match home {
            Some(slot) => self.slices.homes.insert(key.clone(), slot),
            None => self.slices.homes.remove(key),
        };
        if let Some(slot) = old_home.filter(|_| old_home != home) {
            self.put_slice(slot, key, None);
            self.records.remove_if_unused(slot);
        }
        if let Some(slot) = home {
            self.put_slice(slot, key, slice);
        }
        // The Placement after which the slice is named may have lost the use of that name, or got it back.
        if old_home != home
            && let Some((placement, number)) = SliceName::split(&key.name)
            && let Some(named) = self.records.find(&Key::new(key.namespace.clone(), placement))
            && [old_home, home].into_iter().flatten().any(|slot| slot != named)
        {
            if let Some(duty) = self.records.duty(named) {
                duty.progress.unresolved.take_if(|(step, _)| *step.slice() == SliceName::Numbered(number));
            }
            self.reschedule(vec![named], Cause::Repair);
        }
    }

    fn put_slice(&mut self, slot: Slot, key: &Key, slice: Option<Arc<Decision>>) {
        let record = &mut self.records[slot];
        let name = SliceName::of(&record.key.name, &key.name);
        let before = match &slice {
            Some(slice) => record.slices.insert(name.clone(), slice.clone()),
            None => record.slices.remove(&name),
        };
        if same_state(before.as_ref(), slice.as_ref()) {
            return;
        }
        let placement = record.placement.as_ref().map(|compiled| &*compiled.object);
        let mut gone = record.observed.0.remove(&name).map(|old| old.members).unwrap_or_default();
        if let Some(new) = slice.as_ref().map(|slice| observe(slice, placement, &mut self.fleet)) {
            gone -= &new.members;
            record.published |= &new.members;
            record.observed.0.insert(name.clone(), new);
        }
        if !gone.is_empty() {
            record.published -= record.observed.0.values().fold(gone, |gone, other| gone - &other.members);
        }
        if record.decided().is_none() {
            return self.follow_published(slot);
        }
        self.rebook(slot, None);
        let duty = self.records.duty(slot).expect("only a duty is decided");
        let progress = &mut duty.progress;
        progress.unresolved.take_if(|(step, _)| *step.slice() == name);
        let writing = progress.in_flight.as_ref().and_then(|attempt| attempt.step.as_ref());
        // If this is the echo of the write in flight, the plan stands. Its result will tell.
        if writing.is_none_or(|(step, _)| *step.slice() != name) {
            progress.plan = None;
            progress.retry_at = None;
            progress.lane = super::Lane::Urgent;
            self.enqueue(slot);
            // A slice that is being deleted can vanish at any time, so its clusters move out first.
            if [before, slice].iter().flatten().any(|slice| slice.meta.deleting) {
                self.reschedule(vec![slot], Cause::Repair);
            }
        }
    }

    /// Whether a slice is rightly owned depends on the Placement's uid.
    pub(super) fn observe_all_slices(&mut self, slot: Slot) {
        let record = &mut self.records[slot];
        let placement = record.placement.as_ref().map(|compiled| &*compiled.object);
        for (name, slice) in &mut record.observed.0 {
            slice.marking = marking(&record.slices[name], placement);
        }
    }

    pub(super) fn follow_published(&mut self, slot: Slot) {
        self.set_selected(slot, self.records[slot].published.clone());
        self.rebook(slot, None);
    }

    pub(super) fn set_selected(&mut self, slot: Slot, selected: Clusters) {
        self.load.replace(&self.records[slot].selected, &selected);
        self.records[slot].selected = selected;
    }
}

/// The record to which a slice belongs. One of another owner gets a record of its own, under an impossible name.
fn claimant(slice: &Decision) -> Key {
    let Key { namespace, name } = &slice.meta.key;
    let placement = match slice.owner() {
        Some(owner) if owner.kind == Kind::Placement.name() => Some(owner.name.clone()),
        Some(_) => None,
        None => slice.placement.clone().or_else(|| SliceName::split(name).map(|(placement, _)| Name::from(placement))),
    };
    Key::new(namespace.clone(), placement.unwrap_or_else(|| format!("/{name}").into()))
}

fn observe(slice: &Decision, placement: Option<&Placement>, fleet: &mut Fleet) -> Slice {
    let ids: Vec<_> = slice.entries.iter().map(|entry| fleet.intern(&entry.cluster_name)).collect();
    let members: Clusters = ids.iter().collect();
    let scored: Option<Arc<[_]>> =
        ids.iter().zip(slice.entries.iter()).map(|(&id, entry)| Some((id, entry.score()?))).collect();
    let order = match scored {
        _ if members.len() as usize != ids.len() => Order::Untidy,
        Some(scored) if !ids.is_empty() => Order::ByScore(scored),
        _ if slice.entries.iter().any(|entry| entry.score().is_some()) => Order::Untidy,
        _ if slice.entries.is_sorted_by_key(|entry| &entry.cluster_name) => Order::ByName,
        _ => Order::Untidy,
    };
    let life = match (slice.meta.deleting, slice.has_finalizers) {
        (true, _) => Life::Terminating,
        (false, true) => Life::Lingering,
        (false, false) => Life::Plain,
    };
    Slice { group: slice.group.clone(), members, order, marking: marking(slice, placement), life }
}

fn marking(slice: &Decision, placement: Option<&Placement>) -> Marking {
    let Some(placement) = placement else { return Marking::Flawed };
    let owned = slice.owner().is_some_and(|owner| owner.controller == Some(true) && owner.uid == placement.meta.uid);
    if slice.placement.as_ref() != Some(&placement.meta.key.name) {
        Marking::Missing
    } else if owned && slice.group_labelled {
        Marking::Right
    } else {
        Marking::Flawed
    }
}
