//! The web console: how long each page takes on a large fleet, from the TCP handshake to the last byte.

#[allow(dead_code, reason = "the tests use the rest")]
#[path = "../../integration/console/web.rs"]
mod web;

use std::path::{Path, PathBuf};
use std::time::Instant;

use placement_hub::api::keys;
use serde_json::{Map, Value, json};

use crate::rig::{Hub, objects, scratch, until};

const LIMIT_MS: f64 = 200.0;
const REGIONS: [&str; 12] = [
    "af-south",
    "ap-east",
    "ap-north",
    "ap-south",
    "ca-central",
    "eu-central",
    "eu-north",
    "eu-west",
    "sa-east",
    "us-central",
    "us-east",
    "us-west",
];
const TEAMS: usize = 20;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Time every page of the console
    Console {
        #[arg(long, default_value_t = 3_500)]
        clusters: usize,
        #[arg(long, default_value_t = 1_000)]
        placements: usize,
        /// How many times each page is asked for
        #[arg(long, default_value_t = 20, value_parser = clap::value_parser!(u16).range(1..))]
        rounds: u16,
        /// Write the fleet to this folder, and leave it there to look at with `serve -f`
        #[arg(long)]
        keep: Option<PathBuf>,
    },
}

impl Command {
    pub async fn run(self) -> Value {
        let Self::Console { clusters, placements, rounds, keep } = self;
        let scratch = scratch();
        let folder = std::path::absolute(keep.as_deref().unwrap_or(scratch.path())).unwrap();
        std::fs::create_dir_all(&folder).unwrap();
        write(&folder, "placements", tenants().chain((0..placements).map(placement)));
        write(&folder, "clusters", (0..clusters).map(|n| cluster(n, false)));
        let hub = Hub::on_folder(&folder).start().await;
        let token = web::local_token(&hub);
        let shows = async |path: &str, text: &str| web::get(&hub, &token, path).await.body().contains(text);
        until("every status", async || {
            shows("/placements", "Satisfied").await && !shows("/placements", "Pending").await
        })
        .await;
        // An incident, so that there is a history to draw.
        write(&folder, "clusters", (0..clusters).map(|n| cluster(n, n % 97 == 1)));
        until("the incident's record", async || shows("/history?placement=team-0/app-0", "got the taint").await).await;

        let edited = objects::placement("team-0/app-0", json!({"numberOfClusters": 10})).to_string();
        let edited = percent_encoding::utf8_percent_encode(&edited, percent_encoding::NON_ALPHANUMERIC);
        let mut pages = Map::new();
        for (name, path) in [
            ("overview", "/"),
            ("placements", "/placements"),
            ("placement_of_every_cluster", "/placements/team-0/app-0?cluster=cluster-0001"),
            ("placement_that_ranks", "/placements/team-1/app-1?cluster=cluster-0001"),
            ("placement_at_a_moment", "/placements/team-0/app-0?at=now"),
            ("fleet", "/clusters"),
            ("fleet_by_zone_and_capacity", "/clusters?by=zone&colour=capacity"),
            ("cluster", "/clusters/cluster-0001"),
            ("history", "/history"),
            ("history_of_a_cluster", "/history?cluster=cluster-0001"),
            ("what_if", "/what-if"),
            ("what_if_a_manifest", &format!("/what-if?manifest={edited}")),
            ("what_if_a_region_is_lost", "/what-if?lose=region%3Deu-west"),
        ] {
            pages.insert(name.into(), time(&hub, &token, path, rounds).await);
        }
        let slow = pages.iter().filter(|(_, page)| page["max_ms"].as_f64() >= Some(LIMIT_MS)).map(|(name, _)| name);
        json!({
            "clusters": clusters,
            "placements": placements,
            "over_200_ms": slow.collect::<Vec<_>>(),
            "pages": pages,
        })
    }
}

async fn time(hub: &Hub, token: &str, path: &str, rounds: u16) -> Value {
    let (mut times, mut bytes) = (Vec::new(), 0);
    for _ in 0..rounds {
        let started = Instant::now();
        let page = web::get(hub, token, path).await;
        times.push((started.elapsed().as_secs_f64() * 10_000.0).round() / 10.0);
        // A part that fails is quick, and leaves advice in its place.
        assert!(page.status() == 200 && !page.body().contains("data-trouble"), "{path}: {page:?}");
        bytes = page.body().len();
    }
    times.sort_by(f64::total_cmp);
    json!({"median_ms": times[times.len() / 2], "max_ms": times.last(), "bytes": bytes})
}

fn write(folder: &Path, name: &str, objects: impl Iterator<Item = Value>) {
    let draft = folder.join(".draft");
    std::fs::write(&draft, Value::from_iter(objects).to_string()).unwrap();
    std::fs::rename(draft, folder.join(format!("{name}.json"))).unwrap();
}

fn tenants() -> impl Iterator<Item = Value> {
    let [set, _] = objects::bound_set("");
    (0..TEAMS).map(|team| objects::binding(&format!("team-{team}"), "global")).chain([set])
}

fn cluster(n: usize, down: bool) -> Value {
    let mut random = fastrand::Rng::with_seed(n as u64);
    let (region, cpu) = (REGIONS[random.usize(..REGIONS.len())], 8 << random.u32(..6));
    let (cloud, environment) = (["aws", "azure", "gcp"][random.usize(..3)], ["prod", "prod", "dev"][random.usize(..3)]);
    let zone = format!("{region}-{}", random.char('a'..='c'));
    let labels = json!({"region": region, "zone": zone, "cloud": cloud, "environment": environment});
    let mut cluster = objects::cluster(&format!("cluster-{n:04}"), labels);
    let resources = json!({"cpu": cpu.to_string(), "memory": format!("{}Gi", cpu * 4)});
    cluster["status"] = json!({"allocatable": resources, "capacity": resources});
    if down {
        cluster["spec"]["taints"] = json!([{"key": keys::UNREACHABLE, "effect": "NoSelect"}]);
    }
    cluster
}

/// At the full size, these make about 210,000 entries.
fn placement(n: usize) -> Value {
    let by_cpu = json!({"configurations": [{"scoreCoordinate": {"builtIn": "ResourceAllocatableCPU"}, "weight": 2}]});
    let mut spec = match n % 10 {
        _ if n.is_multiple_of(40) => {
            json!({"decisionStrategy": {"groupStrategy": {"clustersPerDecisionGroup": "20%"}}})
        }
        1 | 2 => json!({"numberOfClusters": 5 + n % 40, "prioritizerPolicy": by_cpu}),
        3..=6 => objects::matching(json!({"region": REGIONS[n / 10 % REGIONS.len()]})),
        _ => objects::matching(json!({"environment": "prod", "zone": format!("{}-a", REGIONS[n / 7 % REGIONS.len()])})),
    };
    if n % 10 >= 7 {
        spec["numberOfClusters"] = json!(if n % 100 == 99 { 90 } else { 1 + n % 12 });
    }
    objects::placement(&format!("team-{}/app-{n}", n % TEAMS), spec)
}
