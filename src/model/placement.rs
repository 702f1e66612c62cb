//! A Placement as stored. [`crate::schedule`] validates and compiles its spec.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Key, Labels, Meta, Mistake, Name};
use crate::api::{PlacementSpec, PlacementStatus, keys};

/// The field manager of the hub's writes, and its name in annotations and Events.
pub const HUB_NAME: &str = "placement-hub";

#[derive(Clone, Debug, PartialEq)]
pub struct Placement {
    pub meta: Meta,
    pub generation: i64,
    pub created: Option<Timestamp>,
    pub labels: Labels,
    pub annotations: Labels,
    /// The field manager that last edited the spec.
    pub spec_manager: Option<Name>,
    /// A spec that cannot be decoded makes the Placement misconfigured, not absent.
    pub spec: Result<PlacementSpec, Mistake>,
    pub status: PlacementStatus,
}

impl Placement {
    pub fn reference(&self) -> PlacementRef {
        PlacementRef { key: self.meta.key.clone(), uid: self.meta.uid.clone() }
    }

    /// Whether OCM's controller leaves this Placement alone.
    pub fn is_disabled(&self) -> bool {
        self.annotations.get(keys::SCHEDULING_DISABLED).is_some_and(|value| value == "true")
    }

    /// Whether it was taken from OCM's controller in order that this hub schedules it.
    pub fn is_handed_over(&self) -> bool {
        self.is_disabled() && self.annotations.get(keys::SCHEDULER).is_some_and(|value| value == HUB_NAME)
    }
}

/// One incarnation of a Placement: one that is deleted and made again has another uid.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct PlacementRef {
    pub key: Key,
    pub uid: Name,
}
