//! Changes to Placements, and to which of them this process schedules.

use std::sync::Arc;

use jiff::Timestamp;

use super::record::{Compiled, Duty, Slot};
use super::{Engine, status};
use crate::model::{Arrival, Authority, Cause, Key, Placement};
use crate::schedule::{Brake, Needs, Policy};

impl Engine {
    pub fn authority(&self) -> Authority {
        self.authority
    }

    /// Call it only once the engine is synced: the brake starts from the fleet as it is.
    pub fn set_authority(&mut self, authority: Authority, now: Timestamp) {
        if authority.is_leader() && !self.authority.is_leader() {
            // Nobody clears the condition of a Placement that is no longer scheduled.
            let mut ours = self.placements().filter(|view| Authority::Everything.covers(view.placement()));
            let in_outage = ours.any(|view| {
                status::shows_outage(&view.placement().status) && !view.selected().is_disjoint(self.fleet.unhealthy())
            });
            drop(ours);
            self.brake = match self.settings.eviction_brake {
                true => Brake::start(&self.fleet, in_outage, now),
                false => Brake::default(),
            };
        }
        self.timers.start_resync(now, self.settings.resync);
        self.authority = authority;
        for slot in self.records.slots().collect::<Vec<_>>() {
            self.review_duty(slot, || Cause::Startup);
        }
    }

    pub(super) fn set_placement(&mut self, key: &Key, placement: Option<Arc<Placement>>) {
        let slot = self.records.find_or_add(key);
        let before = self.records[slot].placement.as_ref().map(|compiled| compiled.object.clone());
        let successor = before.as_ref().zip(placement.as_ref()).filter(|(old, new)| old.meta.uid == new.meta.uid);
        let edited =
            |new: &Placement| Cause::SpecEdited { generation: new.generation, manager: new.spec_manager.clone() };
        match successor {
            Some((old, new)) if same_request(old, new) => {
                self.records[slot].placement.as_mut().expect("it was there").object = new.clone();
                self.review_duty(slot, || edited(new));
                // Someone may have edited the status.
                self.enqueue(slot);
            }
            Some((_, new)) => {
                self.compile(slot, Some(new.clone()));
                self.reschedule(vec![slot], edited(new));
                self.review_duty(slot, || edited(new));
            }
            None => {
                self.end_duty(slot);
                self.compile(slot, placement.clone());
                self.observe_all_slices(slot);
                let manager = placement.and_then(|placement| placement.spec_manager.clone());
                self.review_duty(slot, || Cause::PlacementCreated { manager });
                self.records.remove_if_unused(slot);
            }
        }
    }

    /// After a list, what our own status writes returned may be from before a restore.
    pub(super) fn placements_reached(&mut self, by: Arrival) {
        if by == Arrival::List {
            for slot in self.records.slots().collect::<Vec<_>>() {
                if self.records.duty(slot).and_then(|duty| duty.progress.status_written.take()).is_some() {
                    self.enqueue(slot);
                }
            }
        }
    }

    fn compile(&mut self, slot: Slot, placement: Option<Arc<Placement>>) {
        let compiled = placement.map(|object| {
            let policy = Policy::compile(&object, &self.settings.plugins, &mut self.expressions).map(Arc::new);
            let same = self.records[slot].placement.as_ref().filter(|old| old.object.meta.uid == object.meta.uid);
            let requests = match Needs::of(&object) {
                Ok(needs) => needs.map(|needs| needs.requests),
                Err(_) => same.and_then(|old| old.requests.clone()),
            };
            Compiled { object, policy, requests }
        });
        let record = &mut self.records[slot];
        let old = record.policy().cloned();
        record.placement = compiled;
        // In this order, so that the results of an expression that both have are kept.
        for expression in record.policy().into_iter().flat_map(|policy| policy.predicates.expressions()) {
            self.expressions.retain(expression);
        }
        if let Some(old) = old {
            old.predicates.expressions().for_each(|expression| self.expressions.release(expression));
            self.readers.remove(slot, &old.reads);
        }
        if let Some(policy) = record.policy().filter(|_| record.duty.is_some()) {
            self.readers.insert(slot, &policy.reads);
        }
        self.rebook(slot, None);
    }

    /// Starts or stops scheduling the Placement, as the authority now says.
    fn review_duty(&mut self, slot: Slot, cause: impl FnOnce() -> Cause) {
        let record = &self.records[slot];
        if !record.placement.as_ref().is_some_and(|compiled| self.authority.covers(&compiled.object)) {
            self.end_duty(slot);
        } else if record.duty.is_none() {
            if let Some(policy) = record.policy() {
                self.readers.insert(slot, &policy.reads);
            }
            self.records[slot].duty = Some(Duty::default());
            self.reschedule(vec![slot], cause());
        }
    }

    fn end_duty(&mut self, slot: Slot) {
        if self.records[slot].duty.is_none() {
            return;
        }
        self.records[slot].duty = None;
        if let Some(policy) = self.records[slot].policy() {
            self.readers.remove(slot, &policy.reads);
        }
        for slots in [&mut self.pending, &mut self.waiting, &mut self.holding, &mut self.hungry, &mut self.expanding] {
            slots.remove(slot);
        }
        self.follow_published(slot);
    }
}

/// Whether two states of a Placement ask for the same. Plugins may read its labels and annotations.
fn same_request(old: &Placement, new: &Placement) -> bool {
    (old.generation, &old.spec, &old.labels, &old.annotations)
        == (new.generation, &new.spec, &new.labels, &new.annotations)
}
