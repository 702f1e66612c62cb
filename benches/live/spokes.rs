//! Many spokes at once, each on its own connection with mutual TLS.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use futures::{AsyncBufReadExt, StreamExt};
use placement_hub::client::{ClientIdentity, SpokeClient, Target, assignment_client};
use placement_hub::grpc::proto::GetAssignmentsRequest;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::mpsc;

use crate::rig::{ApiServer, Hub, PATIENCE, Setup, objects, path, until};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Memory, latency and reconnection with many spokes, and GetAssignments against listing
    Spokes(Options),
}

#[derive(clap::Args)]
pub struct Options {
    /// How many spokes connect
    #[arg(long, default_value_t = 10_000)]
    spokes: usize,
    /// How many assignments each of them has
    #[arg(long, default_value_t = 60)]
    assignments: usize,
    /// How many times a change for one spoke is timed
    #[arg(long, default_value_t = 300)]
    rounds: usize,
    /// The clusters of the fleet on which GetAssignments is timed
    #[arg(long, default_value_t = 3_500)]
    clusters: usize,
    /// The Placements of that fleet, each of which selects a sixteenth of it
    #[arg(long, default_value_t = 1_000)]
    placements: usize,
}

/// The time at which each view reached its spoke.
type Arrivals = mpsc::UnboundedReceiver<Instant>;

impl Command {
    pub async fn run(self) -> Value {
        let Self::Spokes(options) = self;
        rlimit::increase_nofile_limit(1 << 20).unwrap();
        json!({"crowd": crowd(&options).await, "get": get_against_list(&options).await})
    }
}

async fn crowd(&Options { spokes, assignments, rounds, .. }: &Options) -> Value {
    let everywhere = (0..assignments).map(|n| placement(&format!("app-{n}"), json!({})));
    let single = placement("single", objects::matching(json!({"single": "yes"})));
    let (api, mut hub) = start(spokes, everywhere.chain([single]).collect()).await;
    let targets: Vec<_> = (0..spokes).map(|n| spoke(&api, &hub, n)).collect();
    // A restart leaves behind the memory that the cold start freed, which the spokes would otherwise get for nothing.
    hub.restart().await;
    let before = resident_kib(&hub);

    let (arrived, mut arrivals) = mpsc::unbounded_channel();
    let wrong = Arc::new(AtomicUsize::new(0));
    let mut tasks = tokio::task::JoinSet::new();
    for some in targets.chunks(100) {
        for target in some {
            let (arrived, wrong) = (arrived.clone(), wrong.clone());
            let mut client = SpokeClient::new(target.clone(), Default::default(), None);
            tasks.spawn(async move {
                loop {
                    let Ok(view) = client.next().await else { continue };
                    let _ = arrived.send(Instant::now());
                    let held = view.assignments.iter().filter(|assignment| assignment.name != "single").count();
                    wrong.fetch_add((held != assignments).into(), Ordering::Relaxed);
                }
            });
        }
        delays(&mut arrivals, some.len(), Instant::now()).await;
    }
    let each = |hub: &Hub| ((resident_kib(hub) - before) / spokes as f64).round();
    let connected = each(&hub);

    let one = one_spoke(&api, &mut arrivals, rounds).await;

    let mut all = Vec::new();
    for round in 0..5 {
        let asked = Instant::now();
        api.patch("Placement", "apps/app-0", json!({"metadata": {"labels": {"round": round.to_string()}}})).await;
        all.extend(delays(&mut arrivals, spokes, asked).await);
    }
    let after_changes = each(&hub);

    let stopped = Instant::now();
    hub.restart().await;
    until("every spoke", async || hub.metric("placement_hub_open_requests").await >= Some(spokes as f64)).await;
    json!({
        "spokes": spokes,
        "assignments_each": assignments,
        "hub_kib_each": {"connected": connected, "after_changes": after_changes, "after_restart": each(&hub)},
        "change_for_one_ms": one,
        "change_for_all_from_before_the_write_ms": percentiles(all),
        "restart": {"all_back_ms": milliseconds(stopped.elapsed()), "views_sent_again": arrivals.len()},
        "wrong_answers": wrong.load(Ordering::Relaxed),
    })
}

/// Times the hub against a plain watch of the same event.
async fn one_spoke(api: &ApiServer, arrivals: &mut Arrivals, rounds: usize) -> Value {
    let watch = format!(
        "{}?watch=true&resourceVersion=0&fieldSelector=metadata.name=single-decision-1",
        path("PlacementDecision", "apps/")
    );
    let events = api.client.request_stream(http::Request::get(watch).body(Vec::new()).unwrap()).await.unwrap();
    let mut events = std::pin::pin!(events.lines());
    let first = events.next().await.expect("a watch starts with the object").unwrap();
    assert!(first.contains("\"ADDED\""), "{first}");
    let (mut from_event, mut from_write) = (Vec::new(), Vec::new());
    for round in 0..rounds {
        let asked = Instant::now();
        let label = api.label("cluster-0", json!({"single": if round % 2 == 0 { "yes" } else { "no" }}));
        let event = async { events.next().await.map(|_| asked.elapsed()).unwrap() };
        let ((), event, spoke) = tokio::join!(label, event, delays(arrivals, 1, asked));
        from_event.push(spoke[0].saturating_sub(event));
        from_write.push(spoke[0]);
        // The status write that follows would otherwise be in the next round's way.
        tokio::time::sleep(Duration::from_millis(30)).await;
    }
    json!({"from_the_decisions_event": percentiles(from_event), "from_before_the_relabel": percentiles(from_write)})
}

async fn get_against_list(&Options { clusters, placements, .. }: &Options) -> Value {
    #[derive(Deserialize)]
    struct List {
        items: Vec<Slice>,
    }
    #[derive(Deserialize)]
    struct Slice {
        status: placement_hub::api::DecisionStatus,
    }

    let shard = |n: usize| placement(&format!("app-{n}"), objects::matching(json!({"shard": (n % 16).to_string()})));
    let (api, hub) = start(clusters, (0..placements).map(shard).collect()).await;
    let mut client = assignment_client(spoke(&api, &hub, 0).connect().await.unwrap());
    until("an answer", async || client.get_assignments(GetAssignmentsRequest::default()).await.is_ok()).await;
    let (mut gets, mut lists) = (Vec::new(), Vec::new());
    for _ in 0..9 {
        let asked = Instant::now();
        let list: List = serde_json::from_str(&api.text(&path("PlacementDecision", "")).await.unwrap()).unwrap();
        let entries = list.items.iter().flat_map(|slice| &slice.status.decisions);
        let listed = entries.filter(|entry| entry.cluster_name == "cluster-0").count();
        lists.push(asked.elapsed());
        for _ in 0..50 {
            let asked = Instant::now();
            let answer = client.get_assignments(GetAssignmentsRequest::default()).await.unwrap();
            gets.push(asked.elapsed());
            assert_eq!(answer.get_ref().assignments.len(), listed);
        }
    }
    let (get, list) = (percentile(&mut gets, 50), percentile(&mut lists, 50));
    json!({
        "clusters": clusters,
        "placements": placements,
        "get_assignments_ms": milliseconds(get),
        "list_and_filter_ms": milliseconds(list),
        "times_faster": list.div_duration_f64(get).round(),
    })
}

fn placement(name: &str, spec: Value) -> Value {
    let labels = json!({"app.kubernetes.io/name": name, "tier": "web"});
    objects::object("Placement", &format!("apps/{name}"), json!({"metadata": {"labels": labels}, "spec": spec}))
}

/// A hub that has written every decision.
async fn start(clusters: usize, placements: Vec<Value>) -> (ApiServer, Hub) {
    let mut stored = vec![objects::object("Namespace", "apps", json!({}))];
    stored.extend(objects::bound_set("apps"));
    stored.extend(
        (0..clusters).map(|n| objects::cluster(&format!("cluster-{n}"), json!({"shard": (n % 16).to_string()}))),
    );
    stored.extend(placements);
    let api = ApiServer::start_with(Setup { stored, ..Setup::default() }).await;
    let hub = Hub::on(&api).start().await;
    let (mut writes, mut settled) = (0, false);
    while !settled {
        tokio::time::sleep(Duration::from_secs(2)).await;
        let before = std::mem::replace(&mut writes, api.controller_writes().await);
        settled = writes > 0 && writes == before;
    }
    (api, hub)
}

fn spoke(api: &ApiServer, hub: &Hub, number: usize) -> Target {
    let group = format!("system:open-cluster-management:cluster-{number}");
    let identity = api.authority.client(&format!("{group}:agent"), Some(&group));
    let (certificate, key) = identity.save(api.folder(), &format!("spoke-{number}"));
    let identity = Some(ClientIdentity { certificate, key });
    Target { server: hub.url(), ca_file: Some(hub.ca_file()), identity, ..Target::default() }
}

async fn delays(arrivals: &mut Arrivals, count: usize, since: Instant) -> Vec<Duration> {
    let mut delays = Vec::with_capacity(count);
    while delays.len() < count {
        let arrival = tokio::time::timeout(PATIENCE, arrivals.recv()).await.expect("a spoke was not told");
        delays.push(arrival.unwrap().saturating_duration_since(since));
    }
    delays
}

fn percentile(times: &mut [Duration], percent: usize) -> Duration {
    times.sort();
    times[(times.len() * percent).div_ceil(100) - 1]
}

fn milliseconds(time: Duration) -> f64 {
    time.as_micros() as f64 / 1000.0
}

fn percentiles(mut times: Vec<Duration>) -> Value {
    json!({"p50": milliseconds(percentile(&mut times, 50)), "p99": milliseconds(percentile(&mut times, 99))})
}

fn resident_kib(hub: &Hub) -> f64 {
    let status = std::fs::read_to_string(format!("/proc/{}/status", hub.id())).unwrap();
    let resident = status.lines().find_map(|line| line.strip_prefix("VmRSS:")).unwrap();
    resident.trim_end_matches("kB").trim().parse().unwrap()
}
