//! Drives Kueue's multi-cluster queues. A state machine, with no I/O or clock: Kueue's objects go in, writes come out.
//!
//! | Decision | File |
//! |---|---|
//! | Which clusters a MultiKueueConfig lists, and whether a check is active | `listing.rs` |
//! | Whose turn it is, and what each Workload holds | `workloads.rs`, with `lines.rs` and `occupancy.rs` |
//! | Which cluster to nominate | `choice.rs`, for `dispatch.rs` |
//! | Which MultiKueueClusters and Secrets should exist | `workers.rs` |

mod cache;
mod choice;
mod controller;
mod dispatch;
mod lines;
mod listing;
mod objects;
mod occupancy;
mod outbox;
mod owned_fields;
#[cfg(test)]
mod tests;
mod workers;
mod workload;
mod workloads;
mod write;

use jiff::SignedDuration;

pub use controller::Controller;
pub use objects::{Kind, Object};
pub use workloads::Happening;
pub use write::{Request, Verb, Write};

use crate::model::Name;

/// The most clusters that Kueue takes in a MultiKueueConfig, or in a Workload's nominations.
const MOST_CLUSTERS: usize = 20;

#[derive(Clone, Debug)]
pub struct Settings {
    /// Kueue's own namespace, which has the Placements that checks name, and the kubeconfig Secrets.
    pub namespace: Name,
    /// Whether to keep MultiKueueClusters and their Secrets.
    pub keeps_workers: bool,
    /// Whether to nominate clusters for Workloads.
    pub dispatches: bool,
    /// How long the first nominated cluster gets to admit a Workload before another is added.
    pub nomination_timeout: SignedDuration,
}
