//! The narrow interfaces through which adapters meet, so that none imports another.

mod feed;
mod publish;
mod snapshots;

pub use feed::*;
pub use publish::*;
pub use snapshots::*;
