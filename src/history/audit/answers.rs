//! What the history answers with.

use jiff::Timestamp;

use crate::history::names::Names;
use crate::history::store::{ChangeRow, GapRow, PlacementRow, SpecRow};
use crate::model::{Cause, Direction, Name, PlacementRef, Version};
use crate::ports::Remark;

/// What one write did to a Placement's selection, for one cause.
#[derive(Clone, Debug, PartialEq)]
pub struct Change {
    /// Grows with each change.
    pub id: i64,
    pub at: Timestamp,
    /// No hub saw it happen: `at` is when it was decided, or else when it was found.
    pub estimated: bool,
    pub placement: PlacementRef,
    /// The generation of the spec under which the hub decided it.
    pub generation: Option<i64>,
    pub version: Version,
    pub cause: Cause,
    pub added: Vec<Name>,
    pub added_reason: String,
    pub removed: Vec<Name>,
    pub removed_reason: String,
}

/// A time in which changes may be missing. The state at its end is true.
#[derive(Clone, Debug, PartialEq)]
pub struct Gap {
    pub since: Timestamp,
    pub until: Timestamp,
    pub reason: String,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct ChangePage {
    pub changes: Vec<Change>,
    /// Those that touch the time that the page covers.
    pub gaps: Vec<Gap>,
    /// The `after` of the next page, if there may be one.
    pub next: Option<i64>,
    /// No change up to this id is still to come. To follow the history, ask for those after it, oldest first.
    pub newest: i64,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Bucket {
    pub start: Timestamp,
    pub changes: u64,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Selection {
    pub placement: PlacementRef,
    pub clusters: Vec<Name>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Selections {
    pub at: Timestamp,
    pub selections: Vec<Selection>,
    /// A gap that `at` lies in makes the answer uncertain.
    pub gaps: Vec<Gap>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Difference {
    pub placement: PlacementRef,
    pub added: Vec<Name>,
    pub removed: Vec<Name>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Differences {
    pub differences: Vec<Difference>,
    /// Those that either of the two times lies in.
    pub gaps: Vec<Gap>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct RecordedSpec {
    pub generation: i64,
    /// When the hub first saw it.
    pub since: Timestamp,
    pub manager: Option<Name>,
    pub spec: serde_json::Value,
}

/// Why a cluster was in or out of a Placement at some time.
#[derive(Clone, Debug, PartialEq)]
pub struct RecordedReason {
    pub placement: PlacementRef,
    /// The spec in force at the time that was asked about.
    pub spec: Option<RecordedSpec>,
    /// `None` if no cluster was named, or it had never been selected.
    pub last_move: Option<RecordedMove>,
    /// Those from the move up to the time that was asked about.
    pub gaps: Vec<Gap>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct RecordedMove {
    pub direction: Direction,
    /// Narrowed to the cluster.
    pub change: Change,
    /// The spec in force when it moved.
    pub spec: Option<RecordedSpec>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct RemarkPage {
    pub remarks: Vec<Remark>,
    /// The `after` of the next page, if there may be one.
    pub next: Option<String>,
}

impl Change {
    pub(super) fn new(row: ChangeRow, placement: &PlacementRow) -> Self {
        let names = |names: Names| names.iter().map(Name::from).collect();
        Self {
            id: row.at.0,
            at: row.at.into(),
            estimated: row.estimated != 0,
            placement: placement.reference(),
            generation: row.generation,
            version: row.version,
            // A newer replica may know causes that this one does not.
            cause: serde_json::from_str(&row.cause).unwrap_or_default(),
            added: names(row.added),
            added_reason: row.added_reason,
            removed: names(row.removed),
            removed_reason: row.removed_reason,
        }
    }

    /// Keeps the clusters that pass, and the reasons that still have a cluster.
    pub(super) fn retain(&mut self, keep: impl Fn(Direction, &Name) -> bool) {
        for (direction, clusters, reason) in [
            (Direction::Added, &mut self.added, &mut self.added_reason),
            (Direction::Removed, &mut self.removed, &mut self.removed_reason),
        ] {
            clusters.retain(|cluster| keep(direction, cluster));
            if clusters.is_empty() {
                reason.clear();
            }
        }
    }

    pub(super) fn clusters(&self) -> impl Iterator<Item = &Name> {
        self.added.iter().chain(&self.removed)
    }
}

impl From<GapRow> for Gap {
    fn from(row: GapRow) -> Self {
        Self { since: row.since.into(), until: row.until.into(), reason: row.reason }
    }
}

impl From<SpecRow> for RecordedSpec {
    fn from(row: SpecRow) -> Self {
        let spec = serde_json::from_str(&row.spec).unwrap_or_default();
        Self { generation: row.generation, since: row.at.into(), manager: row.manager, spec }
    }
}
