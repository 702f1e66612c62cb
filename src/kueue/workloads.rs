//! The Workloads that have quota or nominations: which clusters each holds, and whose turn it is.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::sync::Arc;

use itertools::Itertools;
use jiff::Timestamp;
use rustc_hash::{FxHashMap, FxHashSet};
use serde_json::{Value, json};

use super::cache::Cache;
use super::lines::{Line, Lines, Turn};
use super::occupancy::{ANYWHERE, Occupancy};
use super::workload::{CheckState, Stage, Workload};
use crate::engine::Engine;
use crate::model::{Key, Name, PlacementRef, Resources};

/// A step in the dispatching of a Workload, for the history.
pub struct Happening {
    pub kind: &'static str,
    pub cluster: Option<Name>,
    pub placement: Option<PlacementRef>,
    pub detail: Value,
}

impl Happening {
    pub const NOMINATED: &str = "WorkloadNominated";
    pub const WAITING: &str = "WorkloadWaiting";
    pub const ADMITTED: &str = "WorkloadAdmitted";
    pub const WITHDRAWN: &str = "WorkloadWithdrawn";
}

pub(super) struct Tracked {
    pub workload: Arc<Workload>,
    turn: Turn,
    /// Where it runs or may be starting, by a write that is under way too.
    held: Vec<Name>,
    /// The nomination that is being written.
    proposal: Option<Happening>,
    /// When its nominations last changed, as far as this process has seen.
    pub nominated_at: Timestamp,
    alarm: Option<Timestamp>,
    /// The Placement that serves its queue.
    pub placement: Option<PlacementRef>,
    /// Whether the history has been told that it waits.
    pub waits: bool,
}

impl Tracked {
    pub fn happening(&self, kind: &'static str, cluster: Option<Name>, mut detail: Value) -> Happening {
        detail["workload"] = self.workload.meta.key.to_string().into();
        detail["uid"] = self.workload.meta.uid.as_str().into();
        detail["clusterQueue"] = self.workload.cluster_queue.as_str().into();
        detail["priority"] = self.turn.priority.0.into();
        Happening { kind, cluster, placement: self.placement.clone(), detail }
    }

    /// What has become of its nominations, now that it is `after`, or gone.
    fn outcomes(&mut self, after: Option<&Workload>) -> Vec<Happening> {
        let shows = |cluster: &Name| after.is_some_and(|it| it.nominated.iter().chain(&it.cluster).contains(cluster));
        let landed = self.proposal.take().filter(|proposal| proposal.cluster.as_ref().is_some_and(shows));
        let nominated = self.workload.nominated.iter().chain(landed.iter().flat_map(|it| &it.cluster)).collect_vec();
        let was_open = self.workload.stage == Stage::Reserved && self.workload.cluster.is_none();
        let withdrawn = |reason| Some((Happening::WITHDRAWN, None, reason));
        let end = match after.map(|after| (after.stage, &after.cluster, after.nominated.is_empty())) {
            _ if !was_open || nominated.is_empty() => None,
            Some((_, Some(cluster), _)) => {
                Some((Happening::ADMITTED, Some(cluster.clone()), "the cluster admitted it"))
            }
            Some((Stage::Reserved, _, false)) => None,
            Some((Stage::Reserved, ..)) => withdrawn("its nominations were cleared"),
            Some((Stage::Queued, ..)) => withdrawn("it lost its quota"),
            Some((Stage::Stopping, ..)) => withdrawn("it was evicted, deactivated or deleted"),
            Some((Stage::Finished, ..)) => withdrawn("it finished"),
            None => withdrawn("it was deleted"),
        };
        let end = end
            .map(|(kind, cluster, why)| self.happening(kind, cluster, json!({"reason": why, "nominated": nominated})));
        landed.into_iter().chain(end).collect()
    }
}

/// What a Workload waits for, besides a change of its own.
pub(super) enum Wait {
    Room(Line),
    /// A change of the checks, queues, configs or clusters, or else this time.
    Setup(Option<Timestamp>),
}

#[derive(Default)]
pub(super) struct Workloads {
    tracked: FxHashMap<Key, Tracked>,
    due: BTreeSet<Turn>,
    short_of_room: Lines,
    resting: BTreeSet<Turn>,
    alarms: BTreeSet<(Timestamp, Key)>,
    pub occupancy: Occupancy,
    /// Those of which the ledger is out of date.
    unbooked: FxHashSet<Key>,
}

impl Workloads {
    pub fn short_of_room(&self) -> usize {
        self.short_of_room.len()
    }

    /// Takes in a Workload's new state, or its deletion, and gives what that means for its nominations.
    pub fn set(&mut self, key: &Key, after: Option<Arc<Workload>>, cache: &Cache, now: Timestamp) -> Vec<Happening> {
        let mut before = self.remove(key);
        let happenings = before.as_mut().map(|before| before.outcomes(after.as_deref())).unwrap_or_default();
        let after = after.filter(|workload| !workload.checks.is_empty()).map(|workload| {
            let mut held = workload.nominated.iter().chain(&workload.cluster).cloned().collect_vec();
            if workload.stage == Stage::Stopping && held.is_empty() {
                // An eviction clears the cluster's name before the job there has stopped.
                held = before.as_ref().map_or_else(|| vec![ANYWHERE], |before| before.held.clone());
            }
            let same = before.as_ref().filter(|before| before.workload.nominated == workload.nominated);
            Tracked {
                turn: Turn {
                    priority: Reverse(cache.priority(&workload)),
                    nominations: workload.nominated.len(),
                    created: workload.created,
                    key: key.clone(),
                },
                held,
                proposal: None,
                nominated_at: same.map_or(now, |before| before.nominated_at),
                alarm: None,
                placement: before.as_ref().and_then(|before| before.placement.clone()),
                waits: same.is_some_and(|before| before.waits),
                workload,
            }
        });
        after.iter().for_each(|after| self.occupancy.enter(&after.held, &after.workload.checks));
        before.iter().for_each(|before| self.occupancy.leave(&before.held, &before.workload.checks, now));
        let [was, is] = [&before, &after].map(|tracked| {
            let holder = tracked.as_ref().filter(|it| !it.held.is_empty());
            holder.map(|it| (&it.held, &it.workload.needs, &it.workload.cluster))
        });
        if was != is {
            self.unbooked.insert(key.clone());
        }
        if was.is_some_and(|was| is.is_none_or(|is| was.1 != is.1 || was.0.iter().any(|it| !is.0.contains(it)))) {
            self.wake_for_room();
        }
        if let Some(after) = after {
            let Workload { stage, checks, .. } = &*after.workload;
            if *stage == Stage::Queued || *stage == Stage::Reserved && checks.iter().any(CheckState::is_pending) {
                self.due.insert(after.turn.clone());
            }
            self.tracked.insert(key.clone(), after);
        }
        happenings
    }

    fn remove(&mut self, key: &Key) -> Option<Tracked> {
        let tracked = self.tracked.remove(key)?;
        self.due.remove(&tracked.turn);
        self.resting.remove(&tracked.turn);
        self.due.extend(self.short_of_room.leave(&tracked.turn));
        tracked.alarm.map(|at| self.alarms.remove(&(at, key.clone())));
        Some(tracked)
    }

    /// Drops any nomination that is being written, and gives the Workload a new turn.
    pub fn reconsider(&mut self, key: &Key, cache: &Cache, now: Timestamp) {
        if let Some(workload) = self.tracked.get(key).map(|tracked| tracked.workload.clone()) {
            self.set(key, Some(workload), cache, now);
        }
    }

    pub fn keys(&self, wanted: impl Fn(&Tracked) -> bool) -> Vec<Key> {
        self.tracked.iter().filter(|(_, tracked)| wanted(tracked)).map(|(key, _)| key.clone()).collect()
    }

    pub fn is_booked(&self) -> bool {
        self.unbooked.is_empty()
    }

    /// Brings the ledger up to date. Nominations count only if they are the hub's: Kueue's own go to every cluster.
    pub fn book(&mut self, engine: &mut Engine, with_nominations: bool, now: Timestamp) {
        for key in std::mem::take(&mut self.unbooked) {
            let tracked = self.tracked.get(&key).filter(|it| with_nominations || it.workload.nominated.is_empty());
            match tracked.filter(|it| it.held != [ANYWHERE]).and_then(|it| Some((it, it.workload.needs.as_ref().ok()?)))
            {
                // A spoke's report shows the pods of a job that was admitted long ago.
                Some((it, needs)) => engine.book(&key, &it.held, &needs.requests, it.workload.admitted.unwrap_or(now)),
                None => engine.book(&key, &[], &Resources::default(), now),
            }
        }
    }

    /// Holds a cluster from the moment that it is chosen.
    pub fn propose(&mut self, key: &Key, cluster: &Name, nomination: Happening) {
        let Some(tracked) = self.tracked.get_mut(key) else { return };
        tracked.proposal = Some(nomination);
        tracked.held.push(cluster.clone());
        self.occupancy.enter(std::slice::from_ref(cluster), &tracked.workload.checks);
        self.due.extend(self.short_of_room.leave(&tracked.turn));
        self.unbooked.insert(key.clone());
    }

    pub fn has_turns(&self) -> bool {
        !self.due.is_empty()
    }

    pub fn next_turn(&mut self) -> Option<&mut Tracked> {
        self.tracked.get_mut(&self.due.pop_first()?.key)
    }

    pub fn park(&mut self, key: &Key, wait: Wait) {
        let Some(tracked) = self.tracked.get_mut(key) else { return };
        let (next, alarm) = match wait {
            Wait::Room(line) => (self.short_of_room.join(line, &tracked.turn), None),
            Wait::Setup(alarm) => {
                self.resting.insert(tracked.turn.clone());
                (self.short_of_room.leave(&tracked.turn), alarm)
            }
        };
        self.due.extend(next);
        std::mem::replace(&mut tracked.alarm, alarm).map(|at| self.alarms.remove(&(at, key.clone())));
        self.alarms.extend(alarm.map(|at| (at, key.clone())));
    }

    pub fn wake_for_room(&mut self) {
        self.due.extend(self.short_of_room.heads().cloned());
    }

    pub fn wake_for_setup(&mut self) {
        self.wake_for_room();
        self.due.extend(std::mem::take(&mut self.resting));
    }

    pub fn wake_for_time(&mut self, now: Timestamp) {
        self.occupancy.advance(now);
        while self.alarms.first().is_some_and(|(at, _)| *at <= now) {
            let tracked = self.alarms.pop_first().and_then(|(_, key)| self.tracked.get(&key));
            self.due.extend(tracked.and_then(|tracked| self.resting.take(&tracked.turn)));
        }
    }

    pub fn deadline(&self) -> Option<Timestamp> {
        self.alarms.first().map(|(at, _)| *at).into_iter().chain(self.occupancy.deadline()).min()
    }
}
