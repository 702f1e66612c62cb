//! Keeps a bounded number of writes in flight, the urgent ones first.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use tokio::task::{JoinError, JoinSet};
use tokio::time::Instant;

use super::metrics::Metrics;
use crate::engine::{Engine, Lane, Ticket};
use crate::model::{Object, WriteError};
use crate::ports::Publisher;

/// A lane may start a write only while fewer than this many, of any lane, are in flight. So there is always room
/// for a failover, and the API server is not kept so busy that it answers one late.
const LIMITS: [(Lane, usize); 3] = [(Lane::Urgent, 16), (Lane::Backlog, 8), (Lane::Status, 8)];
/// Statuses give way to urgent writes, and Events to all others, for at most this long.
const LONGEST_WAIT: Duration = Duration::from_secs(2);
/// Events wait for a lull this long, since one change tends to be followed by the next.
const LULL: Duration = Duration::from_millis(100);

struct Finished {
    lane: Lane,
    /// `None` for an Event.
    ticket: Option<Ticket>,
    result: Result<Option<Object>, WriteError>,
    took: Duration,
}

pub(super) struct Writer {
    publisher: Arc<dyn Publisher>,
    metrics: Metrics,
    tasks: JoinSet<Finished>,
    /// By lane.
    in_flight: [usize; 4],
    /// When each lane last started a write, or had none to start.
    served: [Instant; 4],
    last_finished: Instant,
    throttled_until: Instant,
}

impl Writer {
    pub fn new(publisher: Arc<dyn Publisher>, metrics: Metrics) -> Self {
        let now = Instant::now();
        let tasks = JoinSet::new();
        Self {
            publisher,
            metrics,
            tasks,
            in_flight: [0; 4],
            served: [now; 4],
            last_finished: now,
            throttled_until: now,
        }
    }

    pub fn start_writes(&mut self, engine: &mut Engine) {
        let now = Instant::now();
        if now < self.throttled_until {
            return;
        }
        for (lane, limit) in LIMITS {
            while self.tasks.len() < limit
                && (lane != Lane::Status || self.in_flight[Lane::Urgent as usize] == 0 || self.is_overdue(lane, now))
                && let Some((ticket, write)) = engine.next_write(lane, Timestamp::now())
            {
                let publisher = self.publisher.clone();
                self.start(lane, Some(ticket), async move { publisher.write(write).await });
            }
        }
        let quiet = self.tasks.is_empty() && now >= self.last_finished + LULL;
        if (quiet || self.is_overdue(Lane::Events, now))
            && let Some(notice) = engine.next_notice()
        {
            let publisher = self.publisher.clone();
            self.start(Lane::Events, None, async move { publisher.announce(notice).await.map(|()| None) });
        }
        for lane in [Lane::Status, Lane::Events].into_iter().filter(|&lane| !engine.may_have_work(lane)) {
            self.served[lane as usize] = now;
        }
    }

    /// When [`Writer::start_writes`] has more to do even if nothing else happens.
    pub fn due(&self, engine: &Engine) -> Option<Instant> {
        if Instant::now() < self.throttled_until {
            return Some(self.throttled_until);
        }
        (self.tasks.is_empty() && engine.may_have_work(Lane::Events)).then(|| self.last_finished + LULL)
    }

    /// Never returns while nothing is in flight.
    pub async fn finish_one(&mut self, engine: &mut Engine) {
        match self.tasks.join_next().await {
            Some(finished) => self.finish(finished, engine),
            None => std::future::pending().await,
        }
    }

    pub fn finish_ready(&mut self, engine: &mut Engine) {
        while let Some(finished) = self.tasks.try_join_next() {
            self.finish(finished, engine);
        }
    }

    pub async fn drain(&mut self, engine: &mut Engine) {
        while !self.tasks.is_empty() {
            self.finish_one(engine).await;
        }
    }

    fn is_overdue(&self, lane: Lane, now: Instant) -> bool {
        now >= self.served[lane as usize] + LONGEST_WAIT
    }

    fn start(
        &mut self,
        lane: Lane,
        ticket: Option<Ticket>,
        write: impl Future<Output = Result<Option<Object>, WriteError>> + Send + 'static,
    ) {
        let started = Instant::now();
        self.in_flight[lane as usize] += 1;
        self.served[lane as usize] = started;
        self.tasks.spawn(async move { Finished { lane, ticket, result: write.await, took: started.elapsed() } });
    }

    fn finish(&mut self, finished: Result<Finished, JoinError>, engine: &mut Engine) {
        let Finished { lane, ticket, result, took } = finished.expect("a write does not panic");
        self.in_flight[lane as usize] -= 1;
        self.metrics.wrote(lane, &result, took);
        let placement = ticket.as_ref().map(|ticket| tracing::field::display(&ticket.placement));
        match &result {
            Ok(_) | Err(WriteError::Conflict) => {}
            Err(WriteError::Throttled { retry_after }) => self.throttled_until = Instant::now() + *retry_after,
            Err(error) if ticket.is_some() => tracing::warn!(placement, %error, "a write failed, and will be retried"),
            Err(error) => tracing::warn!(%error, "an Event could not be written"),
        }
        if let Some(ticket) = ticket {
            self.last_finished = Instant::now();
            engine.written(ticket, result, Timestamp::now());
        }
    }
}
