//! What the spool holds. The serde form of these types is a stored format: see `recorder::spool::FORMAT`.

use serde::{Deserialize, Serialize};

use super::moment::Moment;
use super::names::Names;
use crate::model::{Decision, Intent, Key, Kind, Meta, Name, Object, Placement, PlacementRef, Update, Version};
use crate::ports::Remark;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Record {
    Intent(Intent),
    Remark(Remark),
    Inventory(Inventory),
    Span(Span),
    Snapshot(Snapshot),
}

/// News of Placements, sets and bindings.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Inventory {
    pub at: Moment,
    /// Whether whatever it does not name is gone.
    pub complete: bool,
    pub specs: Vec<Spec>,
    pub deleted: Vec<PlacementRef>,
    pub linked: Vec<Links>,
    pub unlinked: Vec<Links>,
    /// Sets whose selectors are broken. They keep the members that they had.
    pub broken_sets: Vec<Name>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Spec {
    pub placement: PlacementRef,
    pub generation: i64,
    pub manager: Option<Name>,
    pub json: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Links {
    pub kind: LinkKind,
    pub set: Name,
    pub subjects: Names,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum LinkKind {
    /// A cluster is in the set.
    Member,
    /// A namespace may use the set.
    Binding,
}

/// Every write to a PlacementDecision after one version, up to another.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Span {
    pub at: Moment,
    /// Read from the source's log afterwards, so it happened at some time before `at`.
    pub replayed: bool,
    pub after: Version,
    pub version: Version,
    pub events: Vec<(Version, Slice)>,
}

/// Every PlacementDecision as of a version.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Snapshot {
    pub at: Moment,
    pub version: Version,
    /// The version of the slice that was written last.
    pub last_write: Version,
    /// When the source was last listed afresh.
    pub listed_at: Moment,
    /// Whether records before this one were dropped for lack of room.
    pub overflowed: bool,
    pub slices: Vec<Slice>,
    /// These exist, with unknown content.
    pub unreadable: Vec<Key>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Slice {
    pub key: Key,
    /// `None` if it is deleted, or belongs to no Placement.
    pub content: Option<Content>,
}

#[derive(Clone, Debug, Hash, Serialize, Deserialize)]
pub struct Content {
    pub placement: Name,
    /// The uid of that Placement, if it owns the slice.
    pub owner: Option<Name>,
    pub writer: Option<Name>,
    pub clusters: Names,
}

impl Inventory {
    pub fn is_empty(&self) -> bool {
        self.specs.is_empty() && self.deleted.is_empty() && self.linked.is_empty() && self.unlinked.is_empty()
    }
}

impl From<&Placement> for Spec {
    fn from(placement: &Placement) -> Self {
        let json = match &placement.spec {
            Ok(spec) => serde_json::to_string(spec).expect("a spec is plain data"),
            Err(mistake) => serde_json::json!({ "undecodable": mistake.to_string() }).to_string(),
        };
        let manager = placement.spec_manager.clone();
        Self { placement: placement.reference(), generation: placement.generation, manager, json }
    }
}

impl From<&Decision> for Slice {
    fn from(slice: &Decision) -> Self {
        let content = slice.placement.as_ref().filter(|name| !name.is_empty()).map(|placement| {
            let mut owners = slice.owners.iter();
            let owner = owners.find(|owner| owner.kind == Kind::Placement.name() && owner.name == *placement);
            Content {
                placement: placement.clone(),
                owner: owner.map(|owner| super::names::storable_name(&owner.uid).into()),
                writer: slice.writer.clone(),
                clusters: slice.entries.iter().map(|entry| entry.cluster_name.as_str()).collect(),
            }
        });
        Self { key: slice.meta.key.clone(), content }
    }
}

impl Span {
    /// The part of a batch that is about PlacementDecisions, if it gets past `after`.
    pub fn of(batch: &[Update], after: Version, at: Moment, replayed: bool) -> Option<Self> {
        let gone = |meta: &Meta| (meta.version, Slice { key: meta.key.clone(), content: None });
        let mut span = Self { at, replayed, after, version: after, events: Vec::new() };
        for update in batch {
            let (version, slice) = match update {
                Update::Applied(Object::Decision(slice)) => (slice.meta.version, Slice::from(&**slice)),
                Update::Deleted(Object::Decision(slice)) => gone(&slice.meta),
                Update::UnreadableDeleted(Kind::Decision, meta) => gone(meta),
                Update::Reached { kind: Kind::Decision, version, .. } => {
                    span.version = span.version.max(*version);
                    continue;
                }
                _ => continue,
            };
            // A deleted object may carry the version of its last write, but its deletion follows the event before.
            let earliest = Version(span.events.last().map_or(after, |(version, _)| *version).0 + 1);
            span.events.push((version.max(earliest), slice));
        }
        (span.version > after).then_some(span)
    }
}

impl Record {
    /// The version that it brings the PlacementDecisions to.
    pub fn version(&self) -> Option<Version> {
        match self {
            Self::Span(Span { version, .. }) | Self::Snapshot(Snapshot { version, .. }) => Some(*version),
            _ => None,
        }
    }

    /// Whether it has the whole of some state, and so can take megabytes.
    pub fn is_whole(&self) -> bool {
        matches!(self, Self::Snapshot(_) | Self::Inventory(Inventory { complete: true, .. }))
    }

    pub fn at(&self) -> Moment {
        match self {
            Self::Intent(Intent { at, .. }) | Self::Remark(Remark { at, .. }) => (*at).into(),
            Self::Inventory(Inventory { at, .. })
            | Self::Span(Span { at, .. })
            | Self::Snapshot(Snapshot { at, .. }) => *at,
        }
    }
}
