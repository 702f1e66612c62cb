//! Recording and querying the history, on Postgres.
//!
//! A scripted source feeds the real recorder, since no API server takes writes this fast. Of five writes, four replace
//! one cluster of a slice and one replaces the whole slice. The questions go to the functions behind `AuditService`.

#[path = "../../integration/audit/stage.rs"]
mod stage;

use std::time::{Duration, Instant};

use jiff::Timestamp;
use placement_hub::history::{ChangeFilter, Location, Paging, Subject, Unrestricted, Viewer};
use placement_hub::model::{Cause, HUB_NAME, PlacementRef, SLICE_CAPACITY};
use serde_json::{Map, Value, json};
use stage::{Replica, Source, Tenant, about, about_cluster, number};

use crate::rig::{Postgres, objects, scratch, until};

const NAMESPACES: usize = 50;
const SLICES: usize = 2;

#[derive(clap::Subcommand)]
pub enum Command {
    /// How fast the history records, and how fast it answers as it grows
    History(Options),
}

#[derive(clap::Args)]
pub struct Options {
    /// The numbers of additions and removals at which to measure
    #[arg(long, value_delimiter = ',', default_value = "1000000,10000000")]
    moves: Vec<usize>,
    #[arg(long, default_value_t = 3500, value_parser = clap::value_parser!(u32).range(400..))]
    clusters: u32,
    #[arg(long, default_value_t = 1000)]
    placements: usize,
    /// How often each question is asked
    #[arg(long, default_value_t = 300)]
    samples: usize,
    /// An empty database to use, instead of a Postgres that is started for the purpose and does not sync
    #[arg(long)]
    database_url: Option<String>,
}

struct Fleet {
    random: fastrand::Rng,
    clusters: Vec<String>,
    /// The slices of each Placement, as indexes of clusters.
    placements: Vec<(PlacementRef, [Vec<usize>; SLICES])>,
    moves: usize,
    writes: usize,
}

impl Command {
    pub async fn run(self) -> Value {
        let Self::History(options) = self;
        let (_postgres, url) = match options.database_url {
            Some(url) => (None, url),
            None => {
                let postgres = Postgres::start().await;
                let url = postgres.url.clone();
                (Some(postgres), url)
            }
        };
        let (location, source, folder) = (Location::Postgres(url), Source::new(), scratch());
        let mut fleet = Fleet::new(&source, options.clusters, options.placements);
        let hub = source.record(&location, folder.path(), stage::ROOMY);
        source.recorded_in(&location).await;
        let began = Timestamp::now();

        let mut figures = Vec::new();
        for goal in options.moves {
            let (start, moves_before, writes_before) = (Instant::now(), fleet.moves, fleet.writes);
            while fleet.moves < goal {
                fleet.write(&source, &hub);
                if fleet.writes.is_multiple_of(200) {
                    source.compact();
                    until("the recorder", async || fleet.moves < hub.metric("history_moves_total") as usize + 150_000)
                        .await;
                }
            }
            source.recorded_in(&location).await;
            let seconds = start.elapsed().as_secs_f64();
            until("every move", async || hub.metric("history_moves_total") == fleet.moves as u64).await;

            let unindexed = async || number(&location, "SELECT unindexed FROM history_head").await.unwrap();
            let (backlog, busy) = (unindexed().await, fleet.ask(&location, began, options.samples / 10).await);
            until("the index by cluster", async || unindexed().await < 5000).await;
            let bytes = "SELECT CAST(sum(pg_total_relation_size(relid)) AS BIGINT) FROM pg_stat_user_tables";
            figures.push(json!({
                "moves": fleet.moves,
                "moves_per_second": ((fleet.moves - moves_before) as f64 / seconds).round(),
                "writes_per_second": ((fleet.writes - writes_before) as f64 / seconds).round(),
                "bytes_per_move": number(&location, bytes).await.unwrap() / fleet.moves as i64,
                "p95_ms": fleet.ask(&location, began, options.samples).await,
                "straight_after_recording": { "unindexed_weight": backlog, "p95_ms": busy },
            }));
        }
        hub.stop().await;
        json!({ "history": figures })
    }
}

impl Fleet {
    fn new(source: &Source, clusters: u32, placements: usize) -> Self {
        let clusters: Vec<String> = (0..clusters).map(|index| format!("cluster-{index:05}")).collect();
        clusters.iter().for_each(|name| source.apply(objects::cluster(name, json!({}))));
        (0..NAMESPACES).flat_map(|index| objects::bound_set(&format!("team-{index}"))).for_each(|it| source.apply(it));
        let placement = |index: usize| {
            let key = format!("team-{}/placement-{index}", index % NAMESPACES);
            let placement = stage::reference(&key, &uuid::Uuid::new_v4().to_string());
            source.placement(&placement, 1, json!({ "numberOfClusters": SLICES * SLICE_CAPACITY }));
            (placement, Default::default())
        };
        let placements = (0..placements).map(placement).collect();
        Self { random: fastrand::Rng::with_seed(6), clusters, placements, moves: 0, writes: 0 }
    }

    fn write(&mut self, source: &Source, hub: &Replica) {
        let (index, number) = (self.random.usize(..self.placements.len()), self.random.usize(..SLICES));
        let (placement, slices) = &mut self.placements[index];
        let count = if slices[number].is_empty() || self.random.usize(..5) == 0 { SLICE_CAPACITY } else { 1 };
        let mut taken = vec![false; self.clusters.len()];
        slices.iter().flatten().for_each(|cluster| taken[*cluster] = true);
        let free = std::iter::repeat_with(|| self.random.usize(..self.clusters.len()));
        let added: Vec<usize> =
            free.filter(|cluster| !std::mem::replace(&mut taken[*cluster], true)).take(count).collect();
        let slice = &mut slices[number];
        let removed: Vec<usize> = slice.drain(..count.min(slice.len())).collect();
        slice.extend(&added);

        let names = |indexes: &[usize]| -> Vec<&str> { indexes.iter().map(|index| &*self.clusters[*index]).collect() };
        let cause = match removed[..] {
            [one] => Cause::Label {
                cluster: names(&[one])[0].into(),
                key: "tier".into(),
                old: Some("web".into()),
                new: None,
            },
            _ => Cause::SpecEdited { generation: 1, manager: Some("kubectl".into()) },
        };
        hub.intend(placement, 1, &cause, &names(&added), &names(&removed));
        source.slice(placement, number + 1, HUB_NAME, &names(slice));
        self.moves += added.len() + removed.len();
        self.writes += 1;
    }

    /// Times each question about random subjects and times: for an administrator, and for the tenant of one namespace.
    async fn ask(&mut self, location: &Location, began: Timestamp, samples: usize) -> Value {
        let audit = stage::audit(location);
        let last = Timestamp::from_microsecond(number(location, "SELECT last_change FROM history_head").await.unwrap())
            .unwrap();
        let questions = ["page", "page_of_namespace", "page_of_placement", "page_of_cluster", "page_of_cause"];
        let mut figures = Map::new();
        for question in questions.into_iter().chain(["state_of_placement", "state_of_cluster", "recorded_reason"]) {
            for role in ["admin", "tenant"] {
                let (mut times, mut longest_page) = (Vec::new(), 0);
                for _ in 0..samples.max(1) {
                    let key = &self.placements[self.random.usize(..self.placements.len())].0.key;
                    let cluster = &self.clusters[self.random.usize(..self.clusters.len())];
                    let tenant = Tenant(vec![key.namespace.to_string()]);
                    let viewer: &dyn Viewer = if role == "admin" { &Unrestricted } else { &tenant };
                    let at = Some(began + last.duration_since(began).mul_f64(self.random.f64()));
                    let subject = match question.rsplit('_').next() {
                        Some("namespace") => Subject { placement: None, ..about(key) },
                        Some("placement") => about(key),
                        Some("cluster") => about_cluster(cluster),
                        _ => Subject::default(),
                    };
                    let start = Instant::now();
                    if question.starts_with("page") {
                        let cause = question.ends_with("cause").then(|| "SpecEdited".into());
                        let filter = ChangeFilter { subject, cause, since: None, until: at };
                        let page = audit.changes(viewer, &filter, Paging::default()).await.unwrap();
                        longest_page = longest_page.max(page.changes.len());
                    } else if question.starts_with("state") {
                        audit.selections(viewer, &subject, at).await.unwrap();
                    } else {
                        audit.recorded_reason(viewer, key, Some(&cluster.into()), at).await.unwrap();
                    }
                    times.push(start.elapsed());
                }
                let figure = figures.entry(question).or_insert(json!({}));
                figure[role] = json!(p95(times));
                // A small history cannot fill every page, which makes those look quicker.
                if longest_page > 0 {
                    figure[format!("{role}_longest_page")] = json!(longest_page);
                }
            }
        }
        figures.into()
    }
}

fn p95(mut times: Vec<Duration>) -> f64 {
    times.sort();
    (times[times.len() * 95 / 100].as_secs_f64() * 1e5).round() / 100.0
}
