//! The servers and the controller of one race, and how a scenario is timed on them.

use std::time::{Duration, Instant};

use fastrand::Rng;
use serde_json::{Value, json};

use super::Options;
use super::contestant::Contestant;
use super::fleet::Fleet;
use crate::rig::{ApiServer, Consumer, Postgres, Setup, View, objects};

const LIMIT: Duration = Duration::from_secs(900);
/// A controller counts as settled once it has written nothing for this long, on next to no CPU.
const QUIET: Duration = Duration::from_secs(2);
const IDLE_CORES: f64 = 0.03;

pub struct Track {
    pub controller: Contestant,
    /// Not running, except for a takeover.
    pub standby: Contestant,
    pub consumer: Consumer,
    pub api: ApiServer,
    pub fleet: Fleet,
    pub random: Rng,
    names_used: u32,
    _database: Option<Postgres>,
}

/// The readings at the start of a scenario.
pub struct Lap {
    pub started: Instant,
    cpu_seconds: f64,
    writes: u64,
    mark: usize,
}

impl Track {
    pub async fn prepare(options: &Options) -> Self {
        let fleet = Fleet::generate(options.shape);
        let api = ApiServer::start_with(Setup { stored: fleet.objects(), ..Setup::default() }).await;
        let database = if options.controller.contains("{database_url}") { Some(Postgres::start().await) } else { None };
        // For five seconds after a CRD is installed, the API server holds up each creation for two.
        tokio::time::sleep(Duration::from_secs(5)).await;
        let url = database.as_ref().map_or("", |database| &database.url);
        let [controller, standby] = [(); 2].map(|()| Contestant::new(&options.controller, &api.kubeconfig, url));
        let (consumer, random) = (Consumer::start(&api).await, Rng::with_seed(options.shape.seed).fork());
        Self { controller, standby, consumer, api, fleet, random, names_used: 0, _database: database }
    }

    pub async fn lap(&mut self) -> Lap {
        let writes = self.api.controller_writes().await;
        Lap { writes, cpu_seconds: self.controller.cpu_seconds(), mark: self.consumer.mark(), started: Instant::now() }
    }

    /// The time until `done` and until the last cluster moved, and what was spent until the controller was idle again.
    pub async fn finish(&mut self, lap: Lap, done: impl FnMut(&View) -> bool) -> Value {
        self.until(done).await;
        let seconds = lap.started.elapsed();
        self.settle().await;
        let writes = self.api.controller_writes().await - lap.writes;
        let view = self.consumer.view();
        let last_move = view.last_move.map_or(Duration::ZERO, |moved| moved.saturating_duration_since(lap.started));
        json!({
            "seconds": rounded(seconds.as_secs_f64()),
            "settled_seconds": rounded(last_move.max(seconds).as_secs_f64()),
            "cpu_seconds": rounded(self.controller.cpu_seconds() - lap.cpu_seconds),
            "peak_memory_mib": self.controller.running().peak_memory_mib().round(),
            "writes": writes,
            "gaps": view.gaps_since(lap.mark).len(),
        })
    }

    pub async fn until(&mut self, mut done: impl FnMut(&View) -> bool) {
        let started = Instant::now();
        while !self.consumer.within(QUIET, &mut done).await {
            self.controller.running();
            assert!(started.elapsed() < LIMIT, "no result within {LIMIT:?}");
        }
    }

    pub async fn settle(&mut self) {
        let started = Instant::now();
        loop {
            let before = self.controller.cpu_seconds() + self.standby.cpu_seconds();
            tokio::time::sleep(QUIET).await;
            let spent = self.controller.cpu_seconds() + self.standby.cpu_seconds() - before;
            let silent = self.consumer.view().last_write.is_none_or(|written| written.elapsed() >= QUIET);
            if silent && spent <= IDLE_CORES * QUIET.as_secs_f64() {
                return;
            }
            assert!(started.elapsed() < LIMIT, "the controller did not settle within {LIMIT:?}");
        }
    }

    pub fn new_name(&mut self) -> String {
        self.names_used += 1;
        format!("probe-{}", self.names_used)
    }

    /// Creates a Placement in the middle of the list, so that the order of lists favours no controller.
    pub async fn create_placement(&mut self, spec: Value) -> String {
        let key = format!("{}/{}", self.fleet.teams[self.fleet.teams.len() / 2].clone(), self.new_name());
        self.api.apply(objects::placement(&key, spec)).await;
        key
    }

    /// The same, and waits for its answer.
    pub async fn settled_placement(&mut self, spec: Value) -> String {
        let key = self.create_placement(spec).await;
        self.until(|view| view.is_answered(&key)).await;
        self.settle().await;
        key
    }
}

pub fn rounded(value: f64) -> f64 {
    (value * 1e4).round() / 1e4
}

/// Holds once each item has met `condition`. It looks at one item at a time, so a write costs little to check.
pub fn each<T>(mut items: Vec<T>, condition: impl Fn(&View, &T) -> bool) -> impl FnMut(&View) -> bool {
    move |view| {
        while items.pop_if(|item| condition(view, item)).is_some() {}
        items.is_empty()
    }
}
