//! OCM's objects as they are on the wire. [`crate::model`] holds the forms that the hub works with.

mod crds;
mod decision;
mod inventory;
mod meta;
pub mod objects;
mod placement;
pub mod schema;

pub use crds::crds;
pub use decision::*;
pub use inventory::*;
pub use meta::*;
pub use placement::*;

/// The API group of every kind that the hub watches.
pub const GROUP: &str = "cluster.open-cluster-management.io";

/// Label, annotation and taint keys.
pub mod keys {
    pub const PLACEMENT: &str = "cluster.open-cluster-management.io/placement";
    pub const GROUP_INDEX: &str = "cluster.open-cluster-management.io/decision-group-index";
    pub const GROUP_NAME: &str = "cluster.open-cluster-management.io/decision-group-name";
    pub const CLUSTER_SET: &str = "cluster.open-cluster-management.io/clusterset";
    pub const SCHEDULING_DISABLED: &str = "cluster.open-cluster-management.io/experimental-scheduling-disable";
    pub const UNREACHABLE: &str = "cluster.open-cluster-management.io/unreachable";
    pub const UNAVAILABLE: &str = "cluster.open-cluster-management.io/unavailable";

    /// With the value `placement-hub`, beside [`SCHEDULING_DISABLED`], hands one Placement from OCM to this hub.
    pub const SCHEDULER: &str = "placement-hub/scheduler";
    /// With the value `ordered`, makes a Placement's predicates an order of preference.
    pub const FALLBACK: &str = "placement-hub/fallback";
    /// A time, on a Placement or a ManagedCluster: the eviction brake lets go of taints added up to then.
    pub const RELEASE_EVICTIONS: &str = "placement-hub/release-evictions";
    /// The name of the scheduling profile that a Placement uses.
    pub const PROFILE: &str = "placement-hub/profile";
}

/// A short string that is cheap to clone: a name, a label key or a label value.
pub type Name = smol_str::SmolStr;
