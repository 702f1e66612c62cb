//! All that the engine keeps under one Placement's name.

use std::collections::{BTreeMap, VecDeque};
use std::ops::{Index, IndexMut};
use std::sync::Arc;

use jiff::Timestamp;

use super::Lane;
use super::expansion::Asking;
use crate::fleet::{ClusterId, Clusters};
use crate::layout::{Layout, SliceName, Step};
use crate::model::{Cause, Decision, Key, Mistake, Name, Notice, Placement, Resources};
use crate::schedule::{Outcome, Policy};

/// A record's place in [`Records`].
pub(super) type Slot = u32;

/// A record exists while the Placement or one of its slices does.
#[derive(Clone, Default)]
pub(super) struct Record {
    pub key: Key,
    pub placement: Option<Compiled>,
    pub slices: BTreeMap<SliceName, Arc<Decision>>,
    /// `slices`, as the planner sees them.
    pub observed: Layout,
    /// The clusters in any of them.
    pub published: Clusters,
    /// What Balance counts, and Steady prefers: our last decision if we have made one, or else what is published.
    pub selected: Clusters,
    /// There while this process schedules the Placement.
    pub duty: Option<Duty>,
}

#[derive(Clone)]
pub(super) struct Compiled {
    pub object: Arc<Placement>,
    pub policy: Result<Arc<Policy>, Mistake>,
    /// What it books on each cluster. That outlasts a mistake, as its clusters do.
    pub requests: Option<Arc<Resources>>,
}

#[derive(Clone, Default)]
pub(super) struct Duty {
    /// Reasons to schedule the Placement again.
    pub causes: Vec<Arc<Cause>>,
    /// Changes to single clusters, which may turn out not to matter.
    pub touches: Vec<(ClusterId, Arc<Cause>)>,
    pub decided: Option<Decided>,
    pub progress: Progress,
}

#[derive(Clone)]
pub(super) struct Decided {
    pub outcome: Outcome,
    pub misconfigured: Option<Mistake>,
    pub target: Layout,
    /// The generation of the spec that this was decided from.
    pub generation: i64,
    pub bindings: Bindings,
    pub in_outage: bool,
    pub asking: Asking,
    /// The first selected cluster of which more is booked than it has, and the resource.
    pub over_committed: Option<(Name, Name)>,
    /// Names that the Placement would use, and that objects of other owners have.
    pub taken: Vec<Name>,
    pub scores_written: Option<Timestamp>,
    /// Newer scores wait for the rate limit.
    pub scores_due: Option<Timestamp>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Bindings {
    None,
    NoneEligible,
    Some,
}

/// How far publishing has got.
#[derive(Clone, Default)]
pub(super) struct Progress {
    /// `None` once the target or the slices have changed under it.
    pub plan: Option<VecDeque<Step>>,
    pub lane: Lane,
    pub in_flight: Option<Attempt>,
    /// A write that conflicted, or whose fate is unknown. Any other could open a gap in combination with it, so it
    /// alone is retried until the slice is seen to change.
    pub unresolved: Option<(Step, Option<Arc<Decision>>)>,
    pub failures: u32,
    pub retry_at: Option<Timestamp>,
    /// The result of our last status write, until the watch shows it.
    pub status_written: Option<Arc<Placement>>,
    pub message_written: Option<Timestamp>,
    pub notices: Vec<Notice>,
}

#[derive(Clone)]
pub(super) struct Attempt {
    /// Tells this write from one of an earlier record in the same slot.
    pub number: u64,
    /// The step, and the slice that it was planned from. `None` for a status.
    pub step: Option<(Step, Option<Arc<Decision>>)>,
}

impl Record {
    pub fn policy(&self) -> Option<&Arc<Policy>> {
        self.placement.as_ref()?.policy.as_ref().ok()
    }

    pub fn decided(&self) -> Option<&Decided> {
        self.duty.as_ref()?.decided.as_ref()
    }

    /// The layout that stands: our target, or else what is published.
    pub fn layout(&self) -> &Layout {
        self.decided().map_or(&self.observed, |decided| &decided.target)
    }
}

#[derive(Clone, Default)]
pub(super) struct Records {
    slots: Arc<BTreeMap<Key, Slot>>,
    records: Vec<Arc<Record>>,
    free: Vec<Slot>,
}

impl Records {
    pub fn find(&self, key: &Key) -> Option<Slot> {
        self.slots.get(key).copied()
    }

    pub fn find_or_add(&mut self, key: &Key) -> Slot {
        self.find(key).unwrap_or_else(|| {
            let slot = self.free.pop().unwrap_or_else(|| {
                self.records.push(Arc::default());
                self.records.len() as Slot - 1
            });
            self[slot].key = key.clone();
            Arc::make_mut(&mut self.slots).insert(key.clone(), slot);
            slot
        })
    }

    pub fn remove_if_unused(&mut self, slot: Slot) {
        if self[slot].placement.is_none() && self[slot].slices.is_empty() {
            let record = std::mem::take(&mut self.records[slot as usize]);
            Arc::make_mut(&mut self.slots).remove(&record.key);
            self.free.push(slot);
        }
    }

    /// By namespace and name.
    pub fn slots(&self) -> impl Iterator<Item = Slot> {
        self.slots.values().copied()
    }

    pub fn in_namespace<'a>(&'a self, namespace: &'a Name) -> impl Iterator<Item = Slot> {
        let from = self.slots.range(Key::new(namespace.clone(), "")..);
        from.take_while(move |(key, _)| key.namespace == *namespace).map(|(_, &slot)| slot)
    }

    /// `None` if this process does not schedule the Placement.
    pub fn duty(&mut self, slot: Slot) -> Option<&mut Duty> {
        self[slot].duty.as_ref()?;
        self[slot].duty.as_mut()
    }
}

impl Index<Slot> for Records {
    type Output = Record;

    fn index(&self, slot: Slot) -> &Record {
        &self.records[slot as usize]
    }
}

impl IndexMut<Slot> for Records {
    fn index_mut(&mut self, slot: Slot) -> &mut Record {
        Arc::make_mut(&mut self.records[slot as usize])
    }
}
