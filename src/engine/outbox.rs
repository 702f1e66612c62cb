//! Which Placement gets the next write.

use std::collections::VecDeque;

use rustc_hash::FxHashMap;

use super::record::Slot;

/// In order of urgency.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Lane {
    /// Slices that follow an event: a failover, an edit, a new Placement or a repair.
    #[default]
    Urgent,
    /// The slices of a cold start.
    Backlog,
    Status,
    Events,
}

/// A Placement waits in at most one lane.
#[derive(Clone, Default)]
pub(super) struct Outbox {
    /// An entry whose Placement has moved to another lane is skipped.
    queues: [VecDeque<Slot>; 4],
    lanes: FxHashMap<Slot, Lane>,
    pub attempts: u64,
}

impl Outbox {
    pub fn push(&mut self, slot: Slot, lane: Lane, first: bool) {
        if self.lanes.insert(slot, lane) != Some(lane) {
            let queue = &mut self.queues[lane as usize];
            if first { queue.push_front(slot) } else { queue.push_back(slot) }
        }
    }

    pub fn pop(&mut self, lane: Lane) -> Option<Slot> {
        while let Some(slot) = self.queues[lane as usize].pop_front() {
            if self.lanes.get(&slot) == Some(&lane) {
                self.lanes.remove(&slot);
                return Some(slot);
            }
        }
        None
    }

    pub fn len(&self) -> usize {
        self.lanes.len()
    }

    pub fn may_have(&self, lane: Lane) -> bool {
        !self.queues[lane as usize].is_empty()
    }
}
