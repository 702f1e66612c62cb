//! Drives the engine with no server behind it, for `plan` and what-if.

use jiff::Timestamp;

use super::{Engine, Lane, Settings};
use crate::model::{Arrival, Authority, Intent, Kind, Name, Object, Update, Version};
use crate::schedule::Evaluation;

impl Engine {
    /// An engine that knows exactly these objects, and may write every Placement.
    pub fn offline(settings: Settings, objects: impl IntoIterator<Item = Object>, now: Timestamp) -> Self {
        let mut engine = Self::new(settings);
        for object in objects {
            engine.apply(&Update::Applied(object), now);
        }
        for kind in Kind::ALL {
            engine.apply(&Update::Reached { kind, version: Version(0), by: Arrival::List }, now);
        }
        engine.set_authority(Authority::Everything, now);
        engine
    }

    /// A copy that no evaluation or write under way will report to.
    pub fn snapshot(&self) -> Self {
        let mut copy = self.clone();
        copy.stopwatch = None;
        copy.expressions.cancel_requests();
        copy.pending |= std::mem::take(&mut copy.waiting);
        copy
    }

    /// Evaluates CEL on this thread, and decides all that is pending.
    pub fn decide_here(&mut self, now: Timestamp) -> Vec<Intent> {
        self.advance(now);
        let mut intents = Vec::new();
        while self.is_current() && !self.pending.is_empty() {
            let jobs = self.evaluations();
            if jobs.is_empty() {
                intents.extend(self.decide(now));
            }
            self.evaluate_here(jobs);
        }
        intents
    }

    pub(super) fn evaluate_here(&mut self, jobs: Vec<Evaluation>) {
        for mut job in jobs {
            while job.step() {}
            self.evaluated(job);
        }
    }

    /// Schedules, and carries out every write in memory.
    pub fn settle(&mut self, now: Timestamp) {
        self.decide_here(now);
        self.write_here(now);
        // A write can free capacity.
        while self.is_current() && !self.pending.is_empty() {
            self.decide_here(now);
            self.write_here(now);
        }
    }

    fn write_here(&mut self, now: Timestamp) {
        for lane in [Lane::Urgent, Lane::Backlog, Lane::Status] {
            while let Some((ticket, write)) = self.next_write(lane, now) {
                // Later than any version in the input.
                let version = Version(u64::MAX / 2 + self.outbox.attempts);
                let result = write.outcome(version, Name::default);
                if let Some(object @ Object::Placement(_)) = &result {
                    self.apply(&Update::Applied(object.clone()), now);
                }
                self.written(ticket, Ok(result), now);
            }
        }
    }
}
