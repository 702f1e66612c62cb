//! Joins what the hub meant to do with what the watch then showed.

use std::sync::Arc;

use itertools::Itertools;
use jiff::SignedDuration;
use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};

use super::moment::Moment;
use super::names::{Bounds, Names};
use crate::model::{Cause, Direction, Intent, Move, Name, SLICE_CAPACITY};

/// How long an intent waits for its write, which an outage of the API server can hold up.
const INTENT_LIFETIME: SignedDuration = SignedDuration::from_hours(6);
/// Once the opposite is decided, only a write that was already on its way can still show.
const SUPERSEDED_LIFETIME: SignedDuration = SignedDuration::from_mins(1);
const REPAIR_LIFETIME: SignedDuration = SignedDuration::from_mins(2);

/// Every value of [`cause_kind`].
pub const CAUSE_KINDS: [&str; 25] = [
    "PlacementCreated",
    "SpecEdited",
    "PlacementDeleted",
    "ClusterJoined",
    "ClusterLeft",
    "Label",
    "Claim",
    "Allocatable",
    "ClusterField",
    "TaintAdded",
    "TaintRemoved",
    "TolerationExpired",
    "Score",
    "ScoreExpired",
    "ScoreRenewed",
    "SetChanged",
    "BindingAdded",
    "BindingRemoved",
    "BrakeReleased",
    "Capacity",
    "Resync",
    "Startup",
    "Repair",
    "OutsideWriter",
    "Unknown",
];

/// The name of a cause's variant, as in its JSON.
pub fn cause_kind(cause: &Cause) -> Name {
    serde_json::json!(cause)["kind"].as_str().unwrap_or_default().into()
}

/// Why some clusters moved.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Why {
    pub cause: Cause,
    pub reason: String,
    /// When the hub decided it, and under which generation of the spec.
    pub decided: Option<(Moment, i64)>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Expected {
    direction: Direction,
    clusters: Runs,
    expires: Moment,
    why: Arc<Why>,
}

/// A list of names in short, ordered runs, so that taking one slice's from it does not cost a pass over all.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct Runs(Vec<Names>);

impl Runs {
    fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Removes those of `wanted` that it has, and gives them.
    fn take<'a>(&mut self, wanted: &FxHashSet<&'a str>) -> Vec<&'a str> {
        let (bounds, mut taken) = (Bounds::of(wanted.iter().copied()), Vec::new());
        for run in self.0.iter_mut().filter(|run| run.may_meet(&bounds)) {
            let before = taken.len();
            taken.extend(run.iter().filter_map(|name| wanted.get(name).copied()));
            if taken.len() > before {
                *run = run.iter().filter(|name| !wanted.contains(name)).collect();
            }
        }
        self.0.retain(|run| !run.is_empty());
        taken
    }
}

impl<'a> FromIterator<&'a str> for Runs {
    fn from_iter<I: IntoIterator<Item = &'a str>>(names: I) -> Self {
        let names = names.into_iter().sorted_unstable().collect_vec();
        Self(names.chunks(SLICE_CAPACITY).map(|run| run.iter().copied().collect()).collect())
    }
}

/// Moves that are decided but not yet seen, by the uid of their Placement, oldest first.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Expectations(FxHashMap<Name, Vec<Expected>>);

impl Expectations {
    pub fn expect(&mut self, intent: &Intent) {
        let at = Moment::from(intent.at);
        let waiting = self.0.entry(intent.placement.uid.clone()).or_default();
        for step in &intent.moves {
            supersede(waiting, step, at.plus(SUPERSEDED_LIFETIME));
        }
        waiting.extend(intent.moves.iter().map(|step| Expected {
            direction: step.direction,
            clusters: step.clusters.iter().map(Name::as_str).collect(),
            expires: at.plus(INTENT_LIFETIME),
            why: Arc::new(Why {
                cause: step.cause.clone(),
                reason: step.reason.clone(),
                decided: Some((at, intent.generation)),
            }),
        }));
    }

    /// An outsider has moved these clusters. If the hub moves them back, that is a repair.
    pub fn expect_repair(&mut self, uid: &Name, outside: Direction, clusters: Names, at: Moment) {
        let direction = if outside == Direction::Added { Direction::Removed } else { Direction::Added };
        let why = Arc::new(Why { cause: Cause::Repair, ..Why::default() });
        let expected =
            Expected { direction, clusters: clusters.iter().collect(), expires: at.plus(REPAIR_LIFETIME), why };
        self.0.entry(uid.clone()).or_default().push(expected);
    }

    /// Takes out of `moved` the clusters that were expected, and says why they were.
    ///
    /// The latest intent about a cluster counts: an earlier one was superseded before it was published.
    /// `at` is the time of the write, if that is known.
    pub fn claim(
        &mut self,
        uid: &Name,
        direction: Direction,
        moved: &mut FxHashSet<&str>,
        at: Option<Moment>,
    ) -> Vec<(Arc<Why>, Names)> {
        let Some(waiting) = self.0.get_mut(uid) else { return Vec::new() };
        waiting.retain(|expected| Some(expected.expires) > at);
        let seen = moved.clone();
        let mut claimed = Vec::new();
        for expected in waiting.iter_mut().rev().filter(|expected| expected.direction == direction) {
            let explained: Names = expected.clusters.take(&seen).into_iter().filter(|it| moved.remove(it)).collect();
            if !explained.is_empty() {
                claimed.push((expected.why.clone(), explained));
            }
        }
        claimed.reverse();
        claimed
    }

    /// Forgets what was seen, or is overdue.
    pub fn tidy(&mut self, now: Moment) {
        self.0.retain(|_, waiting| {
            waiting.retain(|expected| !expected.clusters.is_empty() && expected.expires > now);
            !waiting.is_empty()
        });
    }
}

/// Makes what `step` undoes expire by `expires`.
fn supersede(waiting: &mut Vec<Expected>, step: &Move, expires: Moment) {
    let undone: FxHashSet<&str> = step.clusters.iter().map(Name::as_str).collect();
    for mut expected in std::mem::take(waiting) {
        let opposed = expected.direction != step.direction && expected.expires > expires;
        let brief = if opposed { expected.clusters.take(&undone) } else { Vec::new() };
        if !brief.is_empty() {
            waiting.push(Expected { clusters: brief.into_iter().collect(), expires, ..expected.clone() });
        }
        if !expected.clusters.is_empty() {
            waiting.push(expected);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::PlacementRef;

    #[test]
    fn a_superseded_intent_explains_only_a_write_that_comes_soon() {
        let (at, mut expected) = (jiff::Timestamp::UNIX_EPOCH, Expectations::default());
        for (direction, clusters) in [(Direction::Removed, &["a", "b"][..]), (Direction::Added, &["a"])] {
            let clusters = clusters.iter().map(|name| Name::from(*name)).collect();
            let moves = [Move { direction, cause: Cause::Resync, reason: String::new(), clusters }].into();
            expected.expect(&Intent { placement: PlacementRef::default(), generation: 1, at, moves });
        }
        for (seconds, unexplained) in [(5, &[][..]), (600, &["a"])] {
            let (mut moved, seen) = (FxHashSet::from_iter(["a", "b"]), at + SignedDuration::from_secs(seconds));
            expected.clone().claim(&Name::default(), Direction::Removed, &mut moved, Some(seen.into()));
            assert_eq!(Vec::from_iter(moved), unexplained);
        }
    }

    #[test]
    fn the_list_of_kinds_is_that_of_the_type() {
        // serde's complaint about an unknown variant names every known one.
        let complaint = serde_json::from_str::<Cause>(r#"{"kind":"?"}"#).unwrap_err().to_string();
        let known: Vec<&str> = complaint.split('`').skip(3).step_by(2).collect();
        assert_eq!(known, CAUSE_KINDS);
    }
}
