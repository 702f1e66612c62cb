//! The writes that the hub asks for. Each is one API request, conditional on the version that it was planned from.

use std::sync::Arc;

use super::{Decision, Entry, Group, HUB_NAME, Key, Kind, Meta, Name, Object, Placement, PlacementRef, Version};
use crate::api::{OwnerReference, PlacementStatus};

#[derive(Clone, Debug, PartialEq)]
pub enum Write {
    /// Makes an empty slice, with the ownership labels and [`PlacementRef::controller_reference`].
    CreateSlice {
        placement: PlacementRef,
        name: Name,
        group: Group,
    },
    /// Sets the three ownership labels and the owners. Other labels and annotations stay.
    LabelSlice {
        placement: PlacementRef,
        slice: Arc<Decision>,
        group: Group,
        owners: Vec<OwnerReference>,
    },
    /// Replaces the slice's entries.
    FillSlice {
        slice: Arc<Decision>,
        entries: Vec<Entry>,
    },
    DeleteSlice {
        slice: Arc<Decision>,
    },
    /// Replaces the status, which already holds the conditions of others.
    Status {
        placement: Arc<Placement>,
        status: PlacementStatus,
    },
}

impl Write {
    /// The object as a server would leave it, at `version`, or nothing after a deletion. `uid` is for a new slice.
    pub fn outcome(self, version: Version, uid: impl FnOnce() -> Name) -> Option<Object> {
        let labelled = |slice, placement: PlacementRef, group, owners: Vec<OwnerReference>| Decision {
            placement: Some(placement.key.name),
            group,
            group_labelled: true,
            owners: owners.into(),
            ..slice
        };
        let mut object = match self {
            Self::CreateSlice { placement, name, group } => {
                let meta = Meta { key: Key::new(placement.key.namespace.clone(), name), uid: uid(), ..Meta::default() };
                let owners = vec![placement.controller_reference()];
                Object::Decision(labelled(Decision { meta, ..Decision::default() }, placement, group, owners).into())
            }
            Self::LabelSlice { placement, slice, group, owners } => {
                Object::Decision(labelled(Arc::unwrap_or_clone(slice), placement, group, owners).into())
            }
            Self::FillSlice { slice, entries } => {
                let (entries, writer) = (entries.into(), Some(Name::new_static(HUB_NAME)));
                Object::Decision(Decision { entries, writer, ..Arc::unwrap_or_clone(slice) }.into())
            }
            Self::DeleteSlice { .. } => return None,
            Self::Status { placement, status } => {
                Object::Placement(Placement { status, ..Arc::unwrap_or_clone(placement) }.into())
            }
        };
        object.meta_mut().version = version;
        Some(object)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum WriteError {
    /// The object changed, appeared or vanished since the write was planned.
    #[error("the object has changed meanwhile")]
    Conflict,
    /// The server is overloaded, and asks for fewer requests.
    #[error("the API server asks for fewer requests")]
    Throttled { retry_after: std::time::Duration },
    /// The server refused the write for another reason (any other 4xx status), or it was never sent.
    #[error("{0}")]
    Refused(String),
    /// The write may or may not have been applied.
    #[error("{0}")]
    Failed(String),
}

/// A Kubernetes Event about a Placement.
#[derive(Clone, Debug, PartialEq)]
pub struct Notice {
    pub placement: PlacementRef,
    pub warning: bool,
    /// One UpperCamelCase word.
    pub reason: &'static str,
    pub message: String,
}

impl PlacementRef {
    pub fn controller_reference(&self) -> OwnerReference {
        OwnerReference {
            api_version: Name::new_static(Kind::Placement.api_version()),
            kind: Name::new_static(Kind::Placement.name()),
            name: self.key.name.clone(),
            uid: self.uid.clone(),
            controller: Some(true),
            block_owner_deletion: Some(true),
        }
    }
}

/// Which Placements this process may write.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Authority {
    /// A standby.
    #[default]
    Nothing,
    /// A leader beside OCM's controller: only the Placements that were handed to it one by one.
    HandedOver,
    /// A leader that holds OCM's Lease too.
    Everything,
}

impl Authority {
    pub fn is_leader(self) -> bool {
        self != Self::Nothing
    }

    pub fn covers(self, placement: &Placement) -> bool {
        !placement.meta.deleting
            && match self {
                Self::Nothing => false,
                Self::HandedOver => placement.is_handed_over(),
                Self::Everything => !placement.is_disabled() || placement.is_handed_over(),
            }
    }
}
