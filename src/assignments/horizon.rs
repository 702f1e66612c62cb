//! Asks the API server what a watch cannot tell: whether it was restored, and whether silence is really quiet.

use std::collections::{BTreeMap, HashMap};

use futures::future::BoxFuture;
use tokio::sync::Mutex;
use tokio::time::Instant;

use crate::model::{Key, Kind, Name, Version};

/// The PlacementDecisions of one Placement, by name.
pub type SliceVersions = BTreeMap<Name, Version>;

/// Reads the API server's present state. Each answer is `None` if it cannot be reached.
pub trait Probe: Send + Sync {
    fn version(&self, kind: Kind) -> BoxFuture<'_, Option<Version>>;

    fn slices<'a>(&'a self, placement: &'a Key) -> BoxFuture<'a, Option<SliceVersions>>;
}

/// A look at one Placement's slices that the API server answered.
#[derive(Clone, Copy)]
pub(super) struct Sighting {
    pub asked: Instant,
    /// Whether they were as this replica had them.
    pub agrees: bool,
}

pub struct Horizon {
    probe: Box<dyn Probe>,
    /// The last result for each kind, and when it was asked for.
    known: Mutex<HashMap<Kind, (Instant, Option<Version>)>>,
}

impl Horizon {
    pub fn new(probe: impl Probe + 'static) -> Self {
        Self { probe: Box::new(probe), known: Mutex::default() }
    }

    pub(super) async fn shows(&self, placement: &Key, slices: &SliceVersions) -> Option<bool> {
        Some(self.probe.slices(placement).await? == *slices)
    }

    /// Whether the server lacks a version that a caller had seen by `seen`. Any later probe can tell, so a whole
    /// fleet shares a few.
    pub(super) async fn has_lost(&self, kind: Kind, version: Version, seen: Instant) -> bool {
        let mut known = self.known.lock().await;
        if known.get(&kind).is_none_or(|(asked, _)| *asked <= seen) {
            known.insert(kind, (Instant::now(), self.probe.version(kind).await));
        }
        known[&kind].1.is_some_and(|present| present < version)
    }
}
