//! What time alone sets off.

use std::collections::BTreeSet;
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use roaring::MultiOps;
use rustc_hash::FxHashMap;

use super::Engine;
use super::record::Slot;
use crate::fleet::{ClusterId, Fact};
use crate::model::{Cause, Name};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Timer {
    ScoreExpiry(ClusterId, Name),
    TolerationExpiry(Slot),
    ScoresDue(Slot),
    Expansion(Slot),
    /// A write that failed or was put off.
    Retry(Slot),
    Resync,
}

/// Each timer is set to at most one time.
#[derive(Clone, Default)]
pub(super) struct Timers(Arc<Schedule>);

#[derive(Clone, Default)]
struct Schedule {
    by_time: BTreeSet<(Timestamp, Timer)>,
    by_timer: FxHashMap<Timer, Timestamp>,
}

impl Timers {
    pub fn set(&mut self, timer: Timer, at: Option<Timestamp>) {
        if self.0.by_timer.get(&timer).copied() == at {
            return;
        }
        let schedule = Arc::make_mut(&mut self.0);
        if let Some(old) = schedule.by_timer.remove(&timer) {
            schedule.by_time.remove(&(old, timer.clone()));
        }
        if let Some(at) = at {
            schedule.by_timer.insert(timer.clone(), at);
            schedule.by_time.insert((at, timer));
        }
    }

    /// A score is still valid at `valid_until` itself.
    pub fn set_score_expiry(&mut self, id: ClusterId, resource: &Name, valid_until: Option<Timestamp>) {
        let expiry = valid_until.and_then(|end| end.checked_add(SignedDuration::from_nanos(1)).ok());
        self.set(Timer::ScoreExpiry(id, resource.clone()), expiry);
    }

    pub fn start_resync(&mut self, now: Timestamp, period: SignedDuration) {
        self.set(Timer::Resync, now.checked_add(period).ok().filter(|_| period.is_positive()));
    }

    fn pop_due(&mut self, now: Timestamp) -> Option<Timer> {
        let (_, timer) = self.0.by_time.first().filter(|(at, _)| *at <= now)?.clone();
        self.set(timer.clone(), None);
        Some(timer)
    }
}

impl Engine {
    /// When [`Engine::advance`] next has something to do.
    pub fn next_deadline(&self) -> Option<Timestamp> {
        // One decision can free capacity for another.
        let at_once = (!self.pending.is_empty()).then_some(Timestamp::UNIX_EPOCH);
        let timer = at_once.or(self.timers.0.by_time.first().map(|&(at, _)| at));
        timer.into_iter().chain(self.brake.next_deadline()).min().filter(|_| self.is_current())
    }

    pub fn advance(&mut self, now: Timestamp) {
        if !self.is_current() {
            return;
        }
        while let Some(timer) = self.timers.pop_due(now) {
            self.fire(timer, now);
        }
        if self.brake.next_deadline().is_some_and(|at| at <= now) {
            self.ease_brake(now);
        }
    }

    /// A timer may outlive the duty that set it, and is then harmless.
    fn fire(&mut self, timer: Timer, now: Timestamp) {
        match timer {
            Timer::ScoreExpiry(id, resource) => {
                let cause = Cause::ScoreExpired { cluster: self.fleet.name(id).clone(), resource: resource.clone() };
                self.fact_changed(id, &Fact::Validity(resource), cause);
            }
            Timer::TolerationExpiry(slot) => {
                if let Some((_, cause)) =
                    self.records[slot].decided().and_then(|decided| decided.outcome.expires.clone())
                {
                    self.reschedule(vec![slot], cause);
                }
            }
            Timer::ScoresDue(slot) => self.reschedule(vec![slot], Cause::Resync),
            Timer::Expansion(slot) => self.reschedule(vec![slot], Cause::Capacity),
            Timer::Retry(slot) => {
                if let Some(duty) = self.records.duty(slot) {
                    duty.progress.retry_at = None;
                }
                self.enqueue(slot);
            }
            Timer::Resync => {
                self.timers.start_resync(now, self.settings.resync);
                self.reschedule(self.records.slots().collect(), Cause::Resync);
                self.forget_unused_names();
            }
        }
    }

    fn ease_brake(&mut self, now: Timestamp) {
        let held_by = |slot| self.records[slot].decided().map(|decided| &decided.outcome.held);
        let eased = self.brake.advance(&self.holding.iter().filter_map(held_by).union(), now);
        let holders =
            |id| self.holding.iter().filter(|&slot| held_by(slot).is_some_and(|held| held.contains(id))).collect();
        for (id, slots) in eased.iter().map(|id| (id, holders(id))).collect::<Vec<_>>() {
            self.touch(slots, id, Cause::BrakeReleased { cluster: self.fleet.name(id).clone() });
        }
    }

    /// Clusters come and go, and anyone may put any name into a decision.
    fn forget_unused_names(&mut self) {
        let mut in_use: roaring::RoaringBitmap = self.ledger.clusters().collect();
        for record in self.records.slots().map(|slot| &self.records[slot]) {
            in_use |= &record.published | &record.selected;
            // A write that is under way may still name a cluster that is gone.
            let Some(duty) = &record.duty else { continue };
            if duty.progress.in_flight.is_some() || duty.progress.unresolved.is_some() {
                return;
            }
            in_use.extend(duty.touches.iter().map(|&(id, _)| id));
        }
        self.fleet.forget_unused(&in_use);
    }
}
