//! Which clusters a Placement selects.

/// The filters and prioritizers that a hub can use.
#[derive(Clone)]
pub struct Plugins;

impl Plugins {
    pub fn built_in() -> Self {
        Self
    }
}
