//! Moves the spool into the database, for as long as that takes.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::{Instant, sleep, sleep_until, timeout};
use tokio_util::sync::CancellationToken;

use super::Shared;
use super::replay::Replay;
use super::spool::Cursor;
use crate::history::record::{Record, Snapshot};
use crate::history::store::{INDEX_WHEN_BUSY, INDEX_WHEN_QUIET, Store, StoreError};
use crate::model::Version;

/// Lets a burst gather into one transaction, and its writes to the API server go first.
const LINGER: Duration = Duration::from_millis(250);
const RETRY: Duration = Duration::from_secs(1);
/// How long a former leader gets to deliver its spool, which knows times and causes that a replay does not.
const HANDOVER: Duration = Duration::from_secs(2);
const SNAPSHOT_DELAY: Duration = Duration::from_secs(3);
const QUIET: Duration = Duration::from_secs(10);
const RELEASE_EVERY: Duration = Duration::from_secs(2);
/// Ends the wait on a connection that has silently died.
const TRANSACTION_LIMIT: Duration = Duration::from_secs(120);
const FLUSH_LIMIT: Duration = Duration::from_secs(2);

pub struct Archiver {
    shared: Arc<Shared>,
    store: Store,
    cursor: Cursor,
    released: Instant,
    release_due: bool,
    snapshot_due: Option<Instant>,
    unindexed: usize,
}

impl Archiver {
    pub fn new(shared: Arc<Shared>, store: Store, cursor: Cursor) -> Self {
        Self { shared, store, cursor, released: Instant::now(), release_due: false, snapshot_due: None, unindexed: 0 }
    }

    /// After `finish`, makes one last, short attempt. What is left stays in the spool for the next start.
    pub async fn run(mut self, finish: CancellationToken) {
        finish.run_until_cancelled(self.keep_archiving()).await;
        let _ = timeout(FLUSH_LIMIT, self.drain()).await;
        self.release();
    }

    async fn keep_archiving(&mut self) {
        let mut reported: Option<Instant> = None;
        loop {
            let Err(error) = self.archive(&mut reported).await;
            self.shared.metrics.database_up.set(0);
            if reported.is_none_or(|at| at.elapsed().as_secs() >= 60) {
                tracing::error!("{error}; changes wait in the spool, and the database is tried again");
                reported = Some(Instant::now());
            }
            sleep(RETRY).await;
        }
    }

    async fn archive(&mut self, reported: &mut Option<Instant>) -> Result<std::convert::Infallible, StoreError> {
        self.recorded_version().await?;
        loop {
            self.drain().await?;
            self.shared.metrics.database_up.set(1);
            if reported.take().is_some() {
                tracing::info!("the history database has caught up");
            }
            let shared = self.shared.clone();
            tokio::select! {
                () = shared.spool.appended.notified() => sleep(LINGER).await,
                () = sleep_until(self.released + RELEASE_EVERY), if self.release_due => self.release(),
                () = sleep_until(self.snapshot_due.unwrap_or_else(Instant::now)), if self.snapshot_due.is_some() => {
                    self.snapshot_due = None;
                    shared.snapshot_wanted.notify_one();
                }
                () = sleep(QUIET), if self.unindexed >= INDEX_WHEN_QUIET => self.index().await?,
            }
        }
    }

    /// Commits what the spool holds now. What comes meanwhile waits for its own transaction.
    async fn drain(&mut self) -> Result<(), StoreError> {
        let end = self.shared.spool.end();
        while self.cursor.position < end {
            let (records, next) = self.shared.spool.read(self.cursor.position)?;
            if let Some(first) = records.first() {
                self.shared.metrics.oldest_waiting.set(first.at().0 / 1_000_000);
                if let Record::Snapshot(snapshot) = first {
                    self.lead_up_to(snapshot).await?;
                }
                self.commit(&records).await?;
            }
            self.cursor.version = records.iter().rev().find_map(Record::version).or(self.cursor.version);
            (self.cursor.position, self.release_due) = (next, true);
            drop(records);
            if self.released.elapsed() >= RELEASE_EVERY || !self.shared.spool.is_half_empty() {
                self.release();
            }
            if self.unindexed >= INDEX_WHEN_BUSY {
                self.index().await?;
            }
        }
        self.shared.metrics.oldest_waiting.set(0);
        Ok(())
    }

    /// Fills the hole between what another leader recorded and the first thing that this one saw.
    async fn lead_up_to(&mut self, snapshot: &Snapshot) -> Result<(), StoreError> {
        let mut before = None;
        let recorded = loop {
            match self.recorded_version().await? {
                Some(version) if before == Some(version) => break version,
                Some(version) if version < snapshot.version => before = Some(version),
                _ => return Ok(()),
            }
            sleep(HANDOVER).await;
        };
        let mut replay = Replay::new(&*self.shared.log, recorded, snapshot);
        while let Some(span) = replay.next().await {
            self.commit(&[Record::Span(span)]).await?;
        }
        Ok(())
    }

    async fn commit(&mut self, records: &[Record]) -> Result<(), StoreError> {
        let committed = limited(self.store.commit(records, &mut self.cursor.expected)).await?;
        self.shared.metrics.moves.inc_by(committed.moves as u64);
        self.unindexed = committed.unindexed;
        if committed.needs_snapshot {
            self.snapshot_due.get_or_insert_with(|| Instant::now() + SNAPSHOT_DELAY);
        }
        if let Some(gap) = committed.gap {
            self.shared.metrics.gaps.inc();
            let (since, until) = (jiff::Timestamp::from(gap.since), jiff::Timestamp::from(gap.until));
            tracing::warn!(%since, %until, reason = gap.reason, "the history has a gap, and resumes from the true state");
        }
        Ok(())
    }

    async fn index(&mut self) -> Result<(), StoreError> {
        self.unindexed = limited(self.store.index_clusters()).await?;
        Ok(())
    }

    async fn recorded_version(&self) -> Result<Option<Version>, StoreError> {
        limited(async { Ok(self.store.session().await?.head().await?.version) }).await
    }

    fn release(&mut self) {
        if let Err(error) = self.shared.spool.release(&mut self.cursor) {
            tracing::warn!(%error, "cannot note how much of the history's spool is done");
        }
        (self.released, self.release_due) = (Instant::now(), false);
    }
}

async fn limited<T>(work: impl Future<Output = Result<T, StoreError>>) -> Result<T, StoreError> {
    timeout(TRANSACTION_LIMIT, work).await.map_err(|_| StoreError::Timeout)?
}
