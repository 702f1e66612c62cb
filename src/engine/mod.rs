//! The whole scheduler as a state machine: updates and the time go in, writes come out.
//!
//! A driver repeats these calls:
//!
//! 1. [`Engine::apply`] for each update, and [`Engine::advance`] for the time. They only note what is affected.
//! 2. [`Engine::evaluations`], whose jobs it runs elsewhere and hands to [`Engine::evaluated`].
//! 3. [`Engine::decide`], which schedules the affected Placements.
//! 4. [`Engine::next_write`], and [`Engine::written`] with each result.
//!
//! A clone shares its parts with the original until either changes, so explanations and what-if work on clones.

mod booking;
mod decide;
mod expansion;
pub mod insight;
mod inventory;
mod moves;
mod offline;
mod outbox;
mod placements;
mod publish;
mod record;
mod slices;
mod status;
mod target;
#[cfg(test)]
mod tests;
mod timers;
mod view;

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use roaring::RoaringBitmap;

pub use outbox::Lane;
pub use publish::Ticket;
pub use status::{EVICTIONS_HELD, MISCONFIGURED, NAME_TAKEN, OVER_COMMITTED, SATISFIED};
pub use view::{PlacementView, Summary};

use crate::fleet::{Fleet, Ledger, Load, Readers};
use crate::model::{Authority, Kind, Object, Update};
use crate::schedule::{Brake, Expressions, Plugins, Stopwatch};

#[derive(Clone)]
pub struct Settings {
    pub plugins: Plugins,
    /// How often every Placement is scheduled again, which is when Balance takes effect.
    pub resync: SignedDuration,
    pub eviction_brake: bool,
}

impl Settings {
    pub fn new(plugins: Plugins) -> Self {
        Self { plugins, resync: SignedDuration::from_mins(10), eviction_brake: true }
    }
}

#[derive(Clone)]
pub struct Engine {
    settings: Arc<Settings>,
    authority: Authority,
    /// For each kind that has been listed, whether its source is still in touch.
    in_touch: BTreeMap<Kind, bool>,
    fleet: Fleet,
    load: Load,
    ledger: Ledger,
    expressions: Expressions,
    brake: Brake,
    records: record::Records,
    slices: slices::SliceCache,
    /// The records that this process schedules, by the facts that they read.
    readers: Readers,
    /// The records that have something to decide.
    pending: RoaringBitmap,
    /// Those that do, but lack a CEL result.
    waiting: RoaringBitmap,
    /// Those in which the brake holds a cluster.
    holding: RoaringBitmap,
    /// Those that would take more capacity if some came free.
    hungry: RoaringBitmap,
    /// Those with an open expansion request.
    expanding: RoaringBitmap,
    timers: timers::Timers,
    outbox: outbox::Outbox,
    decisions_made: u64,
    stopwatch: Option<Arc<dyn Stopwatch>>,
}

impl Engine {
    /// Knows nothing, and may write nothing.
    pub fn new(settings: Settings) -> Self {
        Self {
            settings: Arc::new(settings),
            authority: Authority::Nothing,
            in_touch: BTreeMap::new(),
            fleet: Fleet::default(),
            load: Load::default(),
            ledger: Ledger::default(),
            expressions: Expressions::default(),
            brake: Brake::default(),
            records: record::Records::default(),
            slices: slices::SliceCache::default(),
            readers: Readers::default(),
            pending: RoaringBitmap::new(),
            waiting: RoaringBitmap::new(),
            holding: RoaringBitmap::new(),
            hungry: RoaringBitmap::new(),
            expanding: RoaringBitmap::new(),
            timers: timers::Timers::default(),
            outbox: outbox::Outbox::default(),
            decisions_made: 0,
            stopwatch: None,
        }
    }

    pub fn with_stopwatch(self, stopwatch: Arc<dyn Stopwatch>) -> Self {
        Self { stopwatch: Some(stopwatch), ..self }
    }

    /// Whether every kind has been listed.
    pub fn is_synced(&self) -> bool {
        self.in_touch.len() == Kind::ALL.len()
    }

    /// Whether it may act on what it knows. While a watch is down, a score would seem to expire that was renewed.
    pub fn is_current(&self) -> bool {
        self.is_synced() && self.in_touch.values().all(|&in_touch| in_touch)
    }

    pub fn apply(&mut self, update: &Update, now: Timestamp) {
        match update {
            Update::Applied(object) => self.set(object, true, now),
            Update::Deleted(object) => self.set(object, false, now),
            Update::Unreadable(kind, meta) => self.set_unreadable(*kind, meta, true, now),
            Update::UnreadableDeleted(kind, meta) => self.set_unreadable(*kind, meta, false, now),
            Update::Reached { kind, version, by } => {
                self.in_touch.insert(*kind, true);
                match kind {
                    Kind::Decision => self.slices_reached(*version, *by),
                    Kind::Placement => self.placements_reached(*by),
                    _ => {}
                }
            }
            Update::Lost(kind) => _ = self.in_touch.entry(*kind).and_modify(|in_touch| *in_touch = false),
        }
    }

    fn set(&mut self, object: &Object, exists: bool, now: Timestamp) {
        let key = &object.meta().key;
        match object {
            Object::Cluster(cluster) => self.set_cluster(&key.name, exists.then(|| cluster.clone()), now),
            Object::ClusterSet(set) => self.set_cluster_set(&key.name, exists.then(|| set.clone())),
            Object::Binding(_) => self.set_binding(key, exists),
            Object::Score(card) => self.set_scores(key, exists.then(|| card.clone()), now),
            Object::Placement(placement) => self.set_placement(key, exists.then(|| placement.clone())),
            Object::Decision(slice) => self.set_slice(key, exists.then(|| slice.clone())),
        }
    }
}
