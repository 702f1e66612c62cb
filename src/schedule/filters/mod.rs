//! The two filters that every Placement has.

mod predicates;
mod taints;

pub use predicates::{ClusterSelector, Predicate, Predicates, Unmet};
pub use taints::{Tolerance, Tolerations};
