//! Puts the hub on a cluster, switches between it and OCM's controller, and takes it off again.
//!
//! [`Options`] resolve to an [`Installation`], whose [`Installation::objects`] are the one source of `render`,
//! `install`, `uninstall` and `deploy/base`.

mod apply;
mod cluster;
mod drift;
mod marks;
mod options;
mod parking;
mod remove;
mod render;
mod rollout;
mod running;
mod secrets;
mod status;
mod switch;
mod tunnel;

pub use apply::{Extent, Plan};
pub use cluster::{Cluster, Id};
pub use marks::{Marks, Placements};
pub use options::{Installation, Options};
pub use parking::ClusterManager;
pub use remove::Removal;
pub use status::{History, Status};
pub use tunnel::tunnel;

/// Takes each line of progress.
pub type Progress<'a> = &'a dyn Fn(&str);
