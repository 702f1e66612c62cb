//! The objects that the hub works with: decoded once, at the boundary, then shared and never changed.

mod capacity;
mod cause;
mod cluster;
mod decision;
mod document;
mod identity;
mod labels;
mod object;
mod placement;
mod provisioning;
mod quantity;
mod score;
mod selector;
mod sets;
mod share;
mod write;

pub use capacity::*;
pub use cause::*;
pub use cluster::*;
pub use decision::*;
pub use document::*;
pub use identity::*;
pub use labels::*;
pub use object::*;
pub use placement::*;
pub use provisioning::*;
pub use quantity::*;
pub use score::*;
pub use selector::*;
pub use sets::*;
pub use write::*;

pub use crate::api::{Entry, Name, Taint, TaintEffect};
