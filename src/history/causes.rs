//! Joins what the hub meant to do with what the watch then showed.

use std::sync::Arc;

use jiff::SignedDuration;
use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};

use super::moment::Moment;
use super::names::Names;
use crate::model::{Cause, Direction, Intent, Name};

/// How long an intent waits for its write, which an outage of the API server can hold up.
const INTENT_LIFETIME: SignedDuration = SignedDuration::from_hours(6);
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
    clusters: Names,
    expires: Moment,
    why: Arc<Why>,
}

/// Moves that are decided but not yet seen, by the uid of their Placement, oldest first.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Expectations(FxHashMap<Name, Vec<Expected>>);

impl Expectations {
    pub fn expect(&mut self, intent: &Intent) {
        let at = Moment::from(intent.at);
        self.0.entry(intent.placement.uid.clone()).or_default().extend(intent.moves.iter().map(|step| Expected {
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
        let expected = Expected { direction, clusters, expires: at.plus(REPAIR_LIFETIME), why };
        self.0.entry(uid.clone()).or_default().push(expected);
    }

    /// Takes out of `moved` the clusters that were expected, and says why they were.
    ///
    /// The latest intent about a cluster counts: an earlier one was superseded before it was published.
    pub fn claim(&mut self, uid: &Name, direction: Direction, moved: &mut FxHashSet<&str>) -> Vec<(Arc<Why>, Names)> {
        let Some(waiting) = self.0.get_mut(uid) else { return Vec::new() };
        let seen = moved.clone();
        let mut claimed = Vec::new();
        for expected in waiting.iter_mut().rev().filter(|expected| expected.direction == direction) {
            if !expected.clusters.iter().any(|cluster| seen.contains(cluster)) {
                continue;
            }
            let explained: Names = expected.clusters.iter().filter_map(|cluster| moved.take(cluster)).collect();
            expected.clusters = expected.clusters.iter().filter(|cluster| !seen.contains(*cluster)).collect();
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_list_of_kinds_is_that_of_the_type() {
        // serde's complaint about an unknown variant names every known one.
        let complaint = serde_json::from_str::<Cause>(r#"{"kind":"?"}"#).unwrap_err().to_string();
        let known: Vec<&str> = complaint.split('`').skip(3).step_by(2).collect();
        assert_eq!(known, CAUSE_KINDS);
    }
}
