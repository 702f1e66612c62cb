//! The narrow interfaces through which adapters meet, so that none imports another.

mod feed;
mod publish;
mod remarks;
mod reports;
mod snapshots;

pub use feed::*;
pub use publish::*;
pub use remarks::*;
pub use reports::*;
pub use snapshots::*;
