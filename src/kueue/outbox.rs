//! The writes that have been decided on and not yet seen: at most one for an object.
//!
//! A write is conditional on one version. So once the watch shows any other, the write has either happened or never
//! will, and its answer only matters for when to try again.

use std::collections::{BTreeSet, VecDeque};

use jiff::{SignedDuration, Timestamp};
use rustc_hash::FxHashMap;

use super::{Kind, Write};
use crate::model::{Key, Version, WriteError};

const RETRY: SignedDuration = SignedDuration::from_secs(5);
/// For a write that the watch may never show.
const LONG_RETRY: SignedDuration = SignedDuration::from_secs(30);
/// For a name that another's object has, which the watch does not show either.
const TAKEN_RETRY: SignedDuration = SignedDuration::from_mins(5);
/// Each failure in a row holds back all writes this much longer.
const PAUSE: SignedDuration = SignedDuration::from_millis(20);
const MOST_PAUSES: i32 = 100;

pub(super) type Target = (Kind, Key);

#[derive(Default)]
pub(super) struct Outbox {
    entries: FxHashMap<Target, Entry>,
    queue: VecDeque<Target>,
    retries: BTreeSet<(Timestamp, Target)>,
    failures: i32,
    paused_until: Option<Timestamp>,
}

struct Entry {
    base: Option<Version>,
    unsent: Option<Write>,
    retry_at: Option<Timestamp>,
}

impl Outbox {
    pub fn has(&self, kind: Kind, key: &Key) -> bool {
        self.entries.contains_key(&(kind, key.clone()))
    }

    /// Does nothing while an earlier write to the object is outstanding: its end leads to a new decision.
    pub fn push(&mut self, write: Write) {
        let target = (write.kind, write.key.clone());
        if self.entries.contains_key(&target) {
            return;
        }
        match write.kind {
            Kind::Workload => self.queue.push_back(target.clone()),
            _ => self.queue.push_front(target.clone()),
        }
        self.entries.insert(target, Entry { base: write.base(), unsent: Some(write), retry_at: None });
    }

    pub fn next(&mut self, now: Timestamp) -> Option<Write> {
        self.paused_until.take_if(|until| *until <= now);
        while self.paused_until.is_none() {
            if let Some(write) = self.entries.get_mut(&self.queue.pop_front()?).and_then(|entry| entry.unsent.take()) {
                return Some(write);
            }
        }
        None
    }

    /// The object has changed or gone.
    pub fn settle(&mut self, target: Target) {
        if let Some(at) = self.entries.remove(&target).and_then(|entry| entry.retry_at) {
            self.retries.remove(&(at, target));
        }
    }

    pub fn written(&mut self, write: &Write, result: &Result<(), WriteError>, now: Timestamp) {
        let wait = match result {
            Ok(()) | Err(WriteError::Conflict) => {
                self.failures = 0;
                let is_taken = result.is_err() && write.base().is_none();
                // A Workload has changed in either case, and its room stays booked until the watch says how.
                (write.kind != Kind::Workload).then_some(if is_taken { TAKEN_RETRY } else { LONG_RETRY })
            }
            Err(error) => {
                self.failures = MOST_PAUSES.min(self.failures + 1);
                let pause = match error {
                    WriteError::Throttled { retry_after } => {
                        SignedDuration::try_from(*retry_after).map_or(LONG_RETRY, |asked| asked.min(LONG_RETRY))
                    }
                    _ => PAUSE * self.failures,
                };
                self.paused_until = self.paused_until.max(Some(now + pause));
                Some(RETRY)
            }
        };
        let target = (write.kind, write.key.clone());
        let entry =
            self.entries.get_mut(&target).filter(|entry| entry.base == write.base() && entry.retry_at.is_none());
        if let Some((entry, wait)) = entry.zip(wait) {
            entry.retry_at = Some(now + wait);
            self.retries.insert((now + wait, target));
        }
    }

    /// Gives up on a write whose time has come, so that its object is decided afresh.
    pub fn take_due(&mut self, now: Timestamp) -> Option<Target> {
        let (_, target) = self.retries.first().filter(|(at, _)| *at <= now)?.clone();
        self.settle(target.clone());
        Some(target)
    }

    pub fn deadline(&self) -> Option<Timestamp> {
        self.retries.first().map(|(at, _)| *at).into_iter().chain(self.paused_until).min()
    }
}
