//! The whole scheduler as a state machine.

use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};

use crate::model::{Decision, Placement, Update};
use crate::schedule::Plugins;

#[derive(Clone)]
pub struct Settings {
    pub plugins: Plugins,
    pub resync: SignedDuration,
    pub eviction_brake: bool,
}

impl Settings {
    pub fn new(plugins: Plugins) -> Self {
        Self { plugins, resync: SignedDuration::from_mins(10), eviction_brake: true }
    }
}

#[derive(Clone)]
pub struct Engine;

impl Engine {
    /// An engine that knows exactly these objects, and may write every Placement.
    pub fn offline(_settings: Settings, _objects: impl IntoIterator<Item = crate::model::Object>, _now: Timestamp) -> Self {
        Self
    }

    pub fn apply(&mut self, _update: &Update, _now: Timestamp) {}

    /// Schedules, and carries out every write in memory.
    pub fn settle(&mut self, _now: Timestamp) {}

    /// Each Placement, with its status, and its slices, by namespace and name.
    pub fn published(&self) -> Vec<(Arc<Placement>, Vec<Arc<Decision>>)> {
        Vec::new()
    }
}
