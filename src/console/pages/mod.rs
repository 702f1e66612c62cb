//! One file a page, and the parts that several share.

mod atlas;
pub mod cluster;
pub mod fleet;
pub mod history;
mod moment;
pub mod overview;
pub mod placement;
pub mod placements;
mod spokes;
mod timelines;
pub mod what_if;
