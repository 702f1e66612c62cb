//! Follows the feed and, while this replica leads, spools what it shows. It never waits for the database.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{mpsc, watch};
use tokio::time::{Instant, sleep, timeout};

use super::Shared;
use super::mirror::Mirror;
use super::replay::Replay;
use crate::history::moment::Moment;
use crate::history::record::{Inventory, Record, Span};
use crate::model::{Arrival, Authority, Kind, Update, Version};
use crate::ports::{Batch, Updates};

/// A leader that steps down still records its last writes as they come back: only it knows their causes.
const AFTERMATH: Duration = Duration::from_secs(1);
const AFTERMATH_AT_EXIT: Duration = Duration::from_millis(100);
const RETRY_WHEN_FULL: Duration = Duration::from_secs(2);

pub struct Observer {
    shared: Arc<Shared>,
    mirror: Mirror,
    /// The version that the spool reaches.
    spooled: Option<Version>,
    /// Whether the spool ends with the state of the mirror.
    in_step: bool,
    overflowed: bool,
    /// The time of the last inventory. Each gets a later one, by which the store knows those that it has seen.
    clock: Moment,
}

impl Observer {
    pub fn new(shared: Arc<Shared>, spooled: Option<Version>) -> Self {
        Self { shared, mirror: Mirror::default(), spooled, in_step: false, overflowed: false, clock: Moment::default() }
    }

    pub async fn run(self, mut updates: Updates, authority: watch::Receiver<Authority>) {
        // Batches get their times on arrival, even while a replay holds up their turn.
        let (sender, stamped) = mpsc::unbounded_channel();
        let stamping = tokio::spawn(async move {
            while let Some(batch) = updates.recv().await {
                let _ = sender.send((Moment::now(), batch));
            }
        });
        self.follow(stamped, authority).await;
        stamping.abort();
    }

    async fn follow(
        mut self,
        mut batches: mpsc::UnboundedReceiver<(Moment, Batch)>,
        mut authority: watch::Receiver<Authority>,
    ) {
        let shared = self.shared.clone();
        let (mut leading, mut stepped_down) = (authority.borrow_and_update().is_leader(), Instant::now());
        loop {
            let has_room = !self.overflowed || shared.spool.is_half_empty();
            if leading && !self.in_step && has_room && self.mirror.is_current() {
                shared.stop.run_until_cancelled(self.catch_up()).await;
            }
            tokio::select! {
                biased;
                () = shared.stop.cancelled() => break,
                Ok(()) = authority.changed() => {
                    let leads = authority.borrow_and_update().is_leader();
                    if std::mem::replace(&mut leading, leads) && !leads {
                        stepped_down = Instant::now();
                    }
                }
                () = shared.snapshot_wanted.notified() => self.in_step = false,
                Some((at, batch)) = batches.recv() => {
                    self.in_step &= leading || stepped_down.elapsed() < AFTERMATH;
                    self.observe(&batch, at);
                }
                () = sleep(RETRY_WHEN_FULL), if self.overflowed && leading => {}
            }
        }
        let deadline = Instant::now() + AFTERMATH;
        while self.in_step && Instant::now() < deadline {
            let Ok(Some((at, batch))) = timeout(AFTERMATH_AT_EXIT, batches.recv()).await else { break };
            self.observe(&batch, at);
        }
    }

    fn observe(&mut self, batch: &[Update], at: Moment) {
        let relisted =
            |update: &Update| matches!(update, Update::Reached { kind: Kind::Decision, by: Arrival::List, .. });
        self.in_step &= !batch.iter().any(relisted);
        let mut records = Vec::new();
        for update in batch {
            let mut news = Inventory::default();
            self.mirror.apply(update, at, self.in_step.then_some(&mut news));
            if !news.is_empty() {
                news.at = self.tick(at);
                records.push(Record::Inventory(news));
            }
        }
        if let Some(after) = self.spooled.filter(|_| self.in_step) {
            records.extend(Span::of(batch, after, at, false).map(Record::Span));
            self.in_step = records.is_empty() || self.spool(records);
        }
    }

    /// Spools the writes that were missed, if the source still has them, and then the whole state.
    async fn catch_up(&mut self) {
        let at = self.tick(Moment::now());
        if !self.spool(vec![Record::Inventory(self.mirror.inventory(at))]) {
            return;
        }
        let snapshot = self.mirror.snapshot(at, self.overflowed);
        if let Some(after) = self.spooled {
            let mut replay = Replay::new(&*self.shared.log, after, &snapshot);
            while let Some(span) = replay.next().await {
                if !self.spool(vec![Record::Span(span)]) {
                    return;
                }
            }
        }
        self.in_step = self.spool(vec![Record::Snapshot(snapshot)]);
        self.overflowed &= !self.in_step;
    }

    fn spool(&mut self, records: Vec<Record>) -> bool {
        let version = records.iter().rev().find_map(Record::version);
        let outcome = self.shared.spool.append(records);
        match &outcome {
            Ok(()) => self.spooled = version.or(self.spooled),
            Err(error) if !self.overflowed => tracing::error!(%error, "the history's spool takes nothing more for now"),
            Err(_) => {}
        }
        self.overflowed |= outcome.is_err();
        outcome.is_ok()
    }

    fn tick(&mut self, at: Moment) -> Moment {
        self.clock = at.max(self.clock.next());
        self.clock
    }
}
