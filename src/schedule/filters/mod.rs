//! The two filters that every Placement has.

mod predicates;
mod taints;

pub use predicates::{ClusterSelector, Predicate, Predicates, Unmet};
pub use taints::{Tolerance, Tolerations};

// The names that OCM's metrics and debug endpoint use.
pub const PREDICATE: &str = "Predicate";
pub const TAINT_TOLERATION: &str = "TaintToleration";
