//! Why a selection changed. The history stores these types as JSON, so their serde form is a stored format.

use std::fmt;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Name, PlacementRef, Taint};

/// The event behind a change.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all_fields = "camelCase")]
pub enum Cause {
    PlacementCreated {
        manager: Option<Name>,
    },
    SpecEdited {
        generation: i64,
        manager: Option<Name>,
    },
    PlacementDeleted,
    ClusterJoined {
        cluster: Name,
    },
    ClusterLeft {
        cluster: Name,
    },
    Label {
        cluster: Name,
        key: Name,
        old: Option<Name>,
        new: Option<Name>,
    },
    Claim {
        cluster: Name,
        key: Name,
        old: Option<Name>,
        new: Option<Name>,
    },
    Allocatable {
        cluster: Name,
        resource: Name,
    },
    /// Some other field of the cluster, which CEL or a plugin reads.
    ClusterField {
        cluster: Name,
        path: String,
    },
    TaintAdded {
        cluster: Name,
        taint: Taint,
    },
    TaintRemoved {
        cluster: Name,
        taint: Taint,
    },
    TolerationExpired {
        cluster: Name,
        taint: Name,
    },
    Score {
        cluster: Name,
        resource: Name,
        score: Name,
        old: Option<i32>,
        new: Option<i32>,
    },
    ScoreExpired {
        cluster: Name,
        resource: Name,
    },
    /// The values stayed, and how long they are valid changed.
    ScoreRenewed {
        cluster: Name,
        resource: Name,
    },
    SetChanged {
        set: Name,
    },
    BindingAdded {
        set: Name,
    },
    BindingRemoved {
        set: Name,
    },
    /// The eviction brake let go of a cluster that it was holding.
    BrakeReleased {
        cluster: Name,
    },
    /// Room was booked or freed by another Placement.
    Capacity,
    /// The periodic pass, which alone follows changes in Balance.
    Resync,
    /// The first pass of a new leader: the inputs changed while none was running.
    Startup,
    /// The hub restored a slice that someone had edited or deleted.
    Repair,
    OutsideWriter {
        manager: Option<Name>,
    },
    #[default]
    Unknown,
}

impl Cause {
    /// The cluster that the event happened to, which need not be the one that moved.
    pub fn cluster(&self) -> Option<&Name> {
        match self {
            Self::ClusterJoined { cluster }
            | Self::ClusterLeft { cluster }
            | Self::Label { cluster, .. }
            | Self::Claim { cluster, .. }
            | Self::Allocatable { cluster, .. }
            | Self::ClusterField { cluster, .. }
            | Self::TaintAdded { cluster, .. }
            | Self::TaintRemoved { cluster, .. }
            | Self::TolerationExpired { cluster, .. }
            | Self::Score { cluster, .. }
            | Self::ScoreExpired { cluster, .. }
            | Self::ScoreRenewed { cluster, .. }
            | Self::BrakeReleased { cluster } => Some(cluster),
            _ => None,
        }
    }
}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fn shown(value: &Option<impl fmt::Debug>) -> String {
            value.as_ref().map_or_else(|| "absent".into(), |value| format!("{value:?}"))
        }
        let by = |manager: &Option<Name>| manager.as_ref().map(|name| format!(" by {name}")).unwrap_or_default();
        match self {
            Self::PlacementCreated { manager } => write!(f, "Placement created{}", by(manager)),
            Self::SpecEdited { generation, manager } => {
                write!(f, "Placement edited{} (generation {generation})", by(manager))
            }
            Self::PlacementDeleted => f.write_str("Placement deleted"),
            Self::ClusterJoined { cluster } => write!(f, "{cluster} joined"),
            Self::ClusterLeft { cluster } => write!(f, "{cluster} was deleted"),
            Self::Label { cluster, key, old, new } => {
                write!(f, "label {key} of {cluster} went from {} to {}", shown(old), shown(new))
            }
            Self::Claim { cluster, key, old, new } => {
                write!(f, "claim {key} of {cluster} went from {} to {}", shown(old), shown(new))
            }
            Self::Allocatable { cluster, resource } => write!(f, "allocatable {resource} of {cluster} changed"),
            Self::ClusterField { cluster, path } => write!(f, "{path} of {cluster} changed"),
            Self::TaintAdded { cluster, taint } => write!(f, "{cluster} got the taint {}", taint.key),
            Self::TaintRemoved { cluster, taint } => write!(f, "{cluster} lost the taint {}", taint.key),
            Self::TolerationExpired { cluster, taint } => write!(f, "the toleration of {taint} on {cluster} expired"),
            Self::Score { cluster, resource, score, old, new } => {
                write!(f, "score {resource}/{score} of {cluster} went from {} to {}", shown(old), shown(new))
            }
            Self::ScoreExpired { cluster, resource } => write!(f, "the scores {resource} of {cluster} expired"),
            Self::ScoreRenewed { cluster, resource } => write!(f, "the scores {resource} of {cluster} were renewed"),
            Self::SetChanged { set } => write!(f, "the cluster set {set} changed"),
            Self::BindingAdded { set } => write!(f, "the cluster set {set} was bound"),
            Self::BindingRemoved { set } => write!(f, "the cluster set {set} was unbound"),
            Self::BrakeReleased { cluster } => write!(f, "the eviction brake released {cluster}"),
            Self::Capacity => f.write_str("another Placement booked or freed capacity"),
            Self::Resync => f.write_str("periodic rebalancing"),
            Self::Startup => f.write_str("the inputs changed while no leader was running"),
            Self::Repair => f.write_str("the hub repaired an edited slice"),
            Self::OutsideWriter { manager } => write!(f, "written from outside{}", by(manager)),
            Self::Unknown => f.write_str("unknown"),
        }
    }
}

/// A change of a selection that the hub has decided on, announced before the first write that publishes it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Intent {
    pub placement: PlacementRef,
    pub generation: i64,
    pub at: Timestamp,
    pub moves: Vec<Move>,
}

/// Clusters that enter or leave a selection for one cause and reason.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Move {
    pub direction: Direction,
    pub cause: Cause,
    /// The rule that then admitted or excluded them, such as `fails predicate 1: label tier=web`.
    pub reason: String,
    pub clusters: Vec<Name>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Direction {
    Added,
    Removed,
}
