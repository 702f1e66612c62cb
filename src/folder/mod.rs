//! Stands in for the API server when the inventory is a folder of manifests.
//!
//! [`listing`] notices that files have changed, and [`files`] reads those that did. [`store`] holds the objects, gives
//! them versions and tells the feed; [`reload`] and [`writes`] are the two ways in which it changes, and [`log`]
//! keeps it on disk.

pub mod example;
mod files;
mod listing;
mod log;
mod record;
mod reload;
mod store;
#[cfg(test)]
mod tests;
pub mod weather;
mod writes;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Context;
use futures::future::BoxFuture;
use futures::stream::BoxStream;
use futures::{FutureExt, StreamExt};
use jiff::Timestamp;
use parking_lot::Mutex;
use tokio_stream::wrappers::UnboundedReceiverStream;
use tokio_util::sync::CancellationToken;

use crate::manifests::Unreadable;
use crate::model::{Notice, Object, Version, Write, WriteError};
use crate::ports::{Batch, DecisionLog, Feed, Publisher};
use crate::text::printable;
use files::Files;
use listing::{Listing, Roots, STILL};
use store::Store;

/// One file that never stops changing holds up the others for no longer than this.
const PATIENCE: Duration = Duration::from_secs(5);

pub struct Folder {
    roots: Roots,
    /// Locked before `store`, and for as long as reading takes. Writes need only `store`.
    following: Mutex<Following>,
    store: Mutex<Store>,
}

struct Following {
    files: Files,
    /// What the store reflects.
    loaded: Listing,
    unsettled: Option<Unsettled>,
}

/// A change that has been seen, and not read yet.
struct Unsettled {
    /// At the last look.
    listing: Listing,
    still_since: Instant,
    first_seen: Instant,
}

impl Folder {
    /// Takes the data dir for this process, recovers what is stored there, and reads the files.
    ///
    /// On a first start an unreadable file is an error: there is no good content to fall back on, and spokes would
    /// take what is missing for withdrawn.
    pub fn open(paths: &[PathBuf], data_dir: &Path) -> anyhow::Result<Arc<Self>> {
        let mut store = Store::open(&data_dir.join("folder"))?;
        let roots = Roots::new(paths, data_dir)?;
        let loaded = if store.is_empty() { roots.list() } else { roots.list_once_still(PATIENCE) };
        let mut files = Files::remembering(store.definitions());
        let mut reading = files.read(&loaded);
        if store.is_empty() && !reading.errors.is_empty() {
            return Err(Unreadable(std::mem::take(&mut reading.errors)).into());
        }
        reading.report();
        let changes = reload::changes(&store, files.inventory(), Timestamp::now());
        store.commit(changes).with_context(|| format!("cannot write under {}", data_dir.display()))?;
        let following = Mutex::new(Following { files, loaded, unsettled: None });
        Ok(Arc::new(Self { roots, following, store: Mutex::new(store) }))
    }

    /// Sends every object, then follows the files until `stop`.
    pub async fn run(self: Arc<Self>, feed: Feed, stop: CancellationToken) {
        self.store.lock().connect(feed);
        let mut pause = STILL;
        while stop.run_until_cancelled(tokio::time::sleep(pause)).await.is_some() {
            let folder = self.clone();
            pause = tokio::task::spawn_blocking(move || folder.look(Instant::now())).await.unwrap_or(STILL);
        }
        self.sync();
    }

    /// Reloads if the files have changed and then been still for long enough. Says when to look again.
    fn look(&self, now: Instant) -> Duration {
        self.sync();
        let listing = self.roots.list();
        // Polling also works on network and container mounts. A large folder is polled less often, to stay idle.
        let idle_pause = (now.elapsed() * 100).clamp(STILL / 2, Duration::from_secs(2));
        let following = &mut *self.following.lock();
        let unsettled = following.unsettled.take();
        if listing == following.loaded {
            return idle_pause;
        }
        let first_seen = unsettled.as_ref().map_or(now, |it| it.first_seen);
        following.unsettled = match unsettled {
            Some(it) if it.listing != listing && now - first_seen > PATIENCE => {
                return self.reload(following, it.listing);
            }
            Some(it) if it.listing != listing => Some(Unsettled { listing, still_since: now, first_seen }),
            Some(it) if now - it.still_since >= listing.stillness_needed(&following.loaded) => {
                return self.reload(following, listing);
            }
            Some(it) => Some(it),
            None => Some(Unsettled { listing, still_since: now, first_seen }),
        };
        STILL
    }

    /// A file that has changed since `listing` was taken is left for a later reload.
    fn reload(&self, following: &mut Following, listing: Listing) -> Duration {
        following.files.read(&listing).report();
        let mut store = self.store.lock();
        let changes = reload::changes(&store, following.files.inventory(), Timestamp::now());
        let changed = changes.len();
        if let Err(error) = store.commit(changes) {
            tracing::error!(%error, "cannot store the edited manifests; trying again");
            following.loaded = Listing::default();
            return PATIENCE;
        }
        tracing::info!(changed, "reloaded the manifests");
        following.loaded = listing;
        STILL / 2
    }

    /// A write survives the process at once, and the machine once this has run.
    fn sync(&self) {
        let unsynced = self.store.lock().take_unsynced();
        if let Some(Err(error)) = unsynced.map(|file| file.sync_data()) {
            tracing::error!(%error, "cannot flush the stored decisions to disk");
        }
    }
}

impl Publisher for Folder {
    fn write(&self, write: Write) -> BoxFuture<'_, Result<Option<Object>, WriteError>> {
        async move { writes::apply(&mut self.store.lock(), write) }.boxed()
    }

    /// There are no Events without an API server, so a notice goes to the log.
    fn announce(&self, notice: Notice) -> BoxFuture<'_, Result<(), WriteError>> {
        let (placement, reason, message) = (notice.placement.key, notice.reason, printable(&notice.message));
        if notice.warning {
            tracing::warn!(%placement, reason, "{message}");
        } else {
            tracing::debug!(%placement, reason, "{message}");
        }
        async { Ok(()) }.boxed()
    }
}

impl DecisionLog for Folder {
    fn replay(&self, version: Version) -> BoxStream<'static, Batch> {
        UnboundedReceiverStream::new(self.store.lock().follow_decisions(version)).boxed()
    }
}
