//! Which clusters a Placement selects: filter, rank, pick, group.
//!
//! [`schedule`] is the one scheduling function behind `serve`, `plan`, explanations and what-if.

mod brake;
mod capacity;
mod expressions;
pub mod filters;
mod outcome;
mod plugins;
mod policy;
pub mod prioritizers;
mod rank;
mod rules;
mod select;
mod spread;
mod topology;

pub use brake::{Brake, Hold};
pub use capacity::{CAPACITY, Needs};
pub use expressions::{Evaluation, Expression, Expressions};
pub use outcome::{Funnel, Outcome};
pub use plugins::{Plugins, Profile};
pub use policy::{Grouping, Policy, Weighted};
pub use rank::{Rank, Ranker, Standing};
pub use rules::{Context, Filter, Prioritizer, Rejection, Scorer, Stage, Stopwatch};
pub use select::schedule;
