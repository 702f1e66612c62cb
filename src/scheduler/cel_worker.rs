//! Evaluates CEL on a thread of its own, sharing the time fairly between namespaces.

use std::collections::{BTreeMap, VecDeque};
use std::sync::mpsc as sync_mpsc;
use std::time::{Duration, Instant};

use prometheus_client::metrics::histogram::Histogram;
use tokio::sync::mpsc;

use crate::model::Name;
use crate::schedule::Evaluation;

/// How long a job runs before the next gets a turn. One cluster's evaluation is never interrupted.
const TURN: Duration = Duration::from_millis(1);

pub(super) struct CelWorker {
    jobs: sync_mpsc::Sender<Vec<Evaluation>>,
    results: mpsc::UnboundedReceiver<Evaluation>,
}

impl CelWorker {
    /// The thread ends when this is dropped.
    pub fn spawn(durations: Histogram) -> Self {
        let (jobs, inbox) = sync_mpsc::channel();
        let (outbox, results) = mpsc::unbounded_channel();
        let work = move || {
            let mut queue = FairQueue::default();
            loop {
                let waited = if queue.is_empty() { Some(inbox.recv().ok()?) } else { None };
                waited.into_iter().chain(inbox.try_iter()).flatten().for_each(|job| queue.push(job, Duration::ZERO));
                let Some((mut job, spent)) = queue.pop() else { continue };
                let started = Instant::now();
                let mut unfinished = true;
                while unfinished && started.elapsed() < TURN {
                    unfinished = job.step();
                }
                if unfinished {
                    queue.push(job, spent + started.elapsed());
                } else {
                    durations.observe((spent + started.elapsed()).as_secs_f64());
                    outbox.send(job).ok()?;
                }
                if outbox.is_closed() {
                    return Some(());
                }
            }
        };
        std::thread::Builder::new().name("cel".into()).spawn(work).expect("a thread can be started");
        Self { jobs, results }
    }

    pub fn submit(&self, jobs: Vec<Evaluation>) {
        if !jobs.is_empty() {
            self.jobs.send(jobs).expect("the CEL thread runs for as long as the scheduler");
        }
    }

    pub async fn finished(&mut self) -> Evaluation {
        self.results.recv().await.expect("the CEL thread runs for as long as the scheduler")
    }

    pub fn finished_now(&mut self) -> impl Iterator<Item = Evaluation> {
        std::iter::from_fn(|| self.results.try_recv().ok())
    }
}

/// Namespaces take turns. Within one, the job that has had the least time goes first, so a small job is quick.
#[derive(Default)]
struct FairQueue {
    turns: VecDeque<Name>,
    jobs: BTreeMap<Name, BTreeMap<(Duration, u64), Evaluation>>,
    pushed: u64,
}

impl FairQueue {
    fn is_empty(&self) -> bool {
        self.turns.is_empty()
    }

    fn push(&mut self, job: Evaluation, spent: Duration) {
        let jobs = self.jobs.entry(job.tenant.clone()).or_insert_with(|| {
            self.turns.push_back(job.tenant.clone());
            BTreeMap::new()
        });
        self.pushed += 1;
        jobs.insert((spent, self.pushed), job);
    }

    fn pop(&mut self) -> Option<(Evaluation, Duration)> {
        let tenant = self.turns.pop_front()?;
        let jobs = self.jobs.get_mut(&tenant)?;
        let ((spent, _), job) = jobs.pop_first()?;
        if jobs.is_empty() {
            self.jobs.remove(&tenant);
        } else {
            self.turns.push_back(tenant);
        }
        Some((job, spent))
    }
}
