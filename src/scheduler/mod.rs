//! Runs the engine: feeds it updates and the time, evaluates its CEL, and carries out its writes.

mod cel_worker;
mod metrics;
mod writer;

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use prometheus_client::registry::Registry;
use tokio::sync::watch;
use tokio::time::{Instant, sleep_until, timeout_at};
use tokio_util::sync::CancellationToken;

use crate::engine::{Engine, Settings};
use crate::model::Authority;
use crate::ports::{Batch, Journal, Publisher, SnapshotRequests, Snapshots, Updates};
use cel_worker::CelWorker;
use metrics::Metrics;
use writer::Writer;

/// How long a pass waits for CEL, so that Placements are usually decided in their fixed order. Any that need longer
/// are decided later, and hold up no other.
const CEL_GRACE: Duration = Duration::from_millis(3);
/// The same for a new leader's first pass, which evaluates every expression on every cluster.
const FIRST_CEL_GRACE: Duration = Duration::from_millis(400);
/// How long a promoted standby lets its watch catch up with its predecessor's last writes.
const HANDOVER_PAUSE: Duration = Duration::from_millis(100);
const GAUGE_PERIOD: Duration = Duration::from_millis(500);

pub struct Connections {
    pub updates: Updates,
    pub authority: watch::Receiver<Authority>,
    pub publisher: Arc<dyn Publisher>,
    pub journal: Arc<dyn Journal>,
}

pub struct Scheduler {
    engine: Engine,
    requests: SnapshotRequests,
    metrics: Metrics,
}

impl Scheduler {
    pub fn new(settings: Settings, registry: &mut Registry) -> (Self, Snapshots) {
        let (snapshots, requests) = Snapshots::channel();
        let metrics = Metrics::register(registry);
        let engine = Engine::new(settings).with_stopwatch(Arc::new(metrics.clone()));
        (Self { engine, requests, metrics }, snapshots)
    }

    /// Returns after `stop`, once no write is in flight.
    pub async fn run(mut self, connections: Connections, stop: CancellationToken) {
        let Connections { mut updates, mut authority, publisher, journal } = connections;
        let mut writer = Writer::new(publisher, self.metrics.clone());
        let mut cel = CelWorker::spawn(self.metrics.cel.clone());
        let mut leadership = Leadership::default();
        let mut gauges_due = None;
        loop {
            let promoted = leadership.follow(&mut self.engine, *authority.borrow_and_update());
            self.engine.advance(Timestamp::now());
            self.evaluate(&mut cel, if promoted { FIRST_CEL_GRACE } else { CEL_GRACE }).await;
            self.decide(&*journal);
            writer.start_writes(&mut self.engine);

            let engine_due = self.engine.next_deadline().map(instant_of);
            let wake = [engine_due, leadership.due, writer.due(&self.engine), gauges_due].into_iter().flatten().min();
            tokio::select! {
                biased;
                () = stop.cancelled() => break,
                Ok(()) = authority.changed() => {}
                Some(request) = self.requests.recv() => {
                    // The hub is ready as soon as the first lists have been sent here.
                    if !self.engine.is_synced() {
                        self.apply_ready(&mut updates);
                    }
                    if self.engine.is_synced() {
                        request(&mut self.engine, Timestamp::now());
                    }
                }
                Some(batch) = updates.recv() => self.apply(&batch),
                () = writer.finish_one(&mut self.engine) => {}
                job = cel.finished() => self.engine.evaluated(job),
                () = sleep_until(wake.unwrap_or_else(Instant::now)), if wake.is_some() => {}
            }
            // All that is ready goes into one pass, so a burst costs each Placement one decision.
            self.apply_ready(&mut updates);
            writer.finish_ready(&mut self.engine);
            cel.finished_now().for_each(|job| self.engine.evaluated(job));

            if gauges_due.take_if(|due| *due <= Instant::now()).is_some() {
                self.metrics.show(self.engine.summary());
            } else {
                gauges_due.get_or_insert_with(|| Instant::now() + GAUGE_PERIOD);
            }
        }
        writer.drain(&mut self.engine).await;
    }

    fn apply(&mut self, batch: &Batch) {
        let now = Timestamp::now();
        batch.iter().for_each(|update| self.engine.apply(update, now));
    }

    fn apply_ready(&mut self, updates: &mut Updates) {
        for _ in 0..updates.len() {
            updates.try_recv().iter().for_each(|batch| self.apply(batch));
        }
    }

    async fn evaluate(&mut self, cel: &mut CelWorker, grace: Duration) {
        let jobs = self.engine.evaluations();
        if jobs.is_empty() {
            return;
        }
        let deadline = Instant::now() + grace;
        let mut outstanding = jobs.len();
        cel.submit(jobs);
        while outstanding > 0
            && let Ok(job) = timeout_at(deadline, cel.finished()).await
        {
            self.engine.evaluated(job);
            outstanding -= 1;
        }
        cel.submit(self.engine.evaluations());
    }

    fn decide(&mut self, journal: &dyn Journal) {
        let started = Instant::now();
        let before = self.engine.decisions_made();
        let intents = self.engine.decide(Timestamp::now());
        self.metrics.decided(self.engine.decisions_made() - before, started.elapsed());
        if !intents.is_empty() {
            journal.note(intents);
        }
    }
}

/// Passes changes of authority on to the engine: a loss at once, and a gain once the engine is up to date.
#[derive(Default)]
struct Leadership {
    /// Since when the engine has had its inventory.
    synced: Option<Instant>,
    due: Option<Instant>,
}

impl Leadership {
    /// Returns whether the authority grew.
    fn follow(&mut self, engine: &mut Engine, authority: Authority) -> bool {
        let grows = authority > engine.authority();
        self.synced = self.synced.or_else(|| engine.is_synced().then(Instant::now));
        if !grows {
            self.due = None;
        } else if !engine.is_synced() || self.is_pausing() {
            return false;
        }
        if authority != engine.authority() {
            self.due = None;
            engine.set_authority(authority, Timestamp::now());
        }
        grows
    }

    /// One that has only just listed has had no time to fall behind.
    fn is_pausing(&mut self) -> bool {
        let stood_by = self.synced.is_some_and(|since| since.elapsed() > HANDOVER_PAUSE);
        stood_by && Instant::now() < *self.due.get_or_insert_with(|| Instant::now() + HANDOVER_PAUSE)
    }
}

/// Capped, so that a step of the wall clock is noticed.
fn instant_of(time: Timestamp) -> Instant {
    let wait = Duration::try_from(time.duration_since(Timestamp::now())).unwrap_or_default();
    Instant::now() + wait.min(Duration::from_secs(30))
}
