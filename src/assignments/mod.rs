//! What each cluster should run, answered from memory on every replica. Nothing here knows gRPC.
//!
//! An agent deletes what is not on its list, so every rule errs towards keeping an assignment or giving no answer.

mod assignment;
mod expansions;
mod horizon;
mod index;
mod question;
mod revision;
mod roster;
mod subscription;
#[cfg(test)]
mod tests;

use std::sync::Arc;
use std::time::Duration;

use futures::future::{Fuse, FusedFuture};
use futures::{FutureExt, StreamExt, stream};
use parking_lot::{Mutex, RwLock, RwLockReadGuard};
use rustc_hash::FxHashMap;
use tokio::sync::watch;
use tokio::time::{Instant, sleep_until};

pub use assignment::{Assignment, Filter, Subject};
pub use expansions::{ExpansionRequest, record_expansions};
use horizon::Sighting;
pub use horizon::{Horizon, Probe, SliceVersions};
use index::{Changed, Index};
pub use question::Question;
pub use revision::Revision;
pub use roster::{Acknowledgement, Attendance, PastRemarks, Progress, Roster, Spoke, Spokes, Wanted};
pub use subscription::{Event, Message, Subscription};

use crate::access::Refusal;
use crate::model::{Key, Name};
use crate::ports::Updates;

/// How often held removals are looked at, while there are any.
const TICK: Duration = Duration::from_millis(250);
/// The pause between rounds of asking the API server about them, and the requests that a round has open.
const CONFIRM_AGAIN: Duration = Duration::from_secs(1);
const CONFIRM_AT_ONCE: usize = 8;

/// A cluster's assignments, in the order of namespace and name.
#[derive(Clone, Debug)]
pub struct Answer {
    pub revision: Revision,
    pub assignments: Vec<Arc<Assignment>>,
    pub expansions: Vec<ExpansionRequest>,
}

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Failure {
    #[error(transparent)]
    Refused(#[from] Refusal),
    #[error("there is no ManagedCluster {0}")]
    NoSuchCluster(Name),
    #[error("{0}")]
    Invalid(String),
}

impl Failure {
    fn unavailable(message: impl Into<String>) -> Self {
        Refusal::Unavailable(message.into()).into()
    }

    fn denied(message: impl Into<String>) -> Self {
        Refusal::Denied(message.into()).into()
    }
}

pub struct Assignments {
    index: RwLock<Index>,
    /// Rings the subscriptions of a cluster. A bell carries nothing, so a slow reader has no queue.
    bells: Mutex<FxHashMap<Name, watch::Sender<()>>>,
    /// `None` if there are no other replicas to be behind.
    horizon: Option<Horizon>,
    availability: watch::Sender<bool>,
}

impl Assignments {
    pub fn new(horizon: Option<Horizon>) -> Arc<Self> {
        Arc::new(Self { index: RwLock::default(), bells: Mutex::default(), horizon, availability: Default::default() })
    }

    /// Whether the replica has synced, and is in touch with its source.
    pub fn availability(&self) -> watch::Receiver<bool> {
        self.availability.subscribe()
    }

    /// Applies updates until their source stops, and tells `changed` of each cluster whose answer may have changed.
    pub async fn follow(&self, mut updates: Updates, changed: impl Fn(&Name)) {
        let (mut next_tick, mut next_round) = (Instant::now(), Instant::now());
        let mut round = std::pin::pin!(Fuse::terminated());
        loop {
            let waiting = self.index.read().is_waiting();
            let clusters: Changed = tokio::select! {
                batch = updates.recv() => match batch {
                    Some(batch) => self.index.write().apply(&batch, Instant::now()),
                    None => return,
                },
                // Slices are not quiet while their updates wait in the queue.
                () = sleep_until(next_tick), if waiting && updates.is_empty() => {
                    next_tick = Instant::now() + TICK;
                    if round.is_terminated() && Instant::now() >= next_round {
                        let due = self.index.read().to_confirm(Instant::now());
                        if !due.is_empty() {
                            round.set(self.confirm(Instant::now(), due).fuse());
                        }
                    }
                    self.index.write().tick(Vec::new(), Instant::now())
                }
                sightings = &mut round, if updates.is_empty() => {
                    next_round = Instant::now() + CONFIRM_AGAIN;
                    self.index.write().tick(sightings, Instant::now())
                }
            };
            let available = self.available().is_ok();
            let flipped = self.availability.send_if_modified(|was| std::mem::replace(was, available) != available);
            {
                let bells = self.bells.lock();
                if flipped {
                    bells.values().for_each(|bell| bell.send_replace(()));
                } else {
                    clusters.iter().filter_map(|cluster| bells.get(cluster)).for_each(|bell| bell.send_replace(()));
                }
            }
            clusters.iter().for_each(&changed);
        }
    }

    /// The answer now, and no older than `last`.
    pub async fn get(self: &Arc<Self>, question: Question, last: Option<Revision>) -> Result<Answer, Failure> {
        let mut subscription = self.subscribe(question, last);
        subscription.next().await?;
        Ok(subscription.into_answer())
    }

    /// Compares these slices, as known at `asked`, with the API server's. A folder's feed cannot die unnoticed.
    async fn confirm(&self, asked: Instant, due: Vec<(Key, SliceVersions)>) -> Vec<(Key, Sighting)> {
        let looks = stream::iter(due).map(|(key, slices)| async move {
            let agrees = match &self.horizon {
                Some(horizon) => horizon.shows(&key, &slices).await?,
                None => true,
            };
            Some((key, Sighting { asked, agrees }))
        });
        looks.buffer_unordered(CONFIRM_AT_ONCE).filter_map(std::future::ready).collect().await
    }

    fn available(&self) -> Result<RwLockReadGuard<'_, Index>, Failure> {
        let index = self.index.read();
        index.check_available(Instant::now())?;
        Ok(index)
    }
}
