//! The scheduling core with no server behind it: `cargo bench --bench core`.

#[allow(dead_code, reason = "shared with the live benchmarks")]
#[path = "live/race/fleet.rs"]
mod fleet;
#[path = "../integration/rig/mod.rs"]
mod rig;

use std::time::Duration;

use criterion::{BatchSize, BenchmarkId, Criterion, criterion_group, criterion_main};
use fleet::{Fleet, Mix, Shape};
use jiff::Timestamp;
use placement_hub::api::keys;
use placement_hub::engine::{Engine, Settings};
use placement_hub::model::{Kind, Object, Update};
use placement_hub::schedule::Plugins;
use serde_json::{Value, json};

fn decode(manifest: &Value) -> Option<Object> {
    let kind = Kind::ALL.into_iter().find(|kind| manifest["kind"] == kind.name())?;
    Some(Object::decode(kind, &manifest.to_string()).expect("the fleet is valid"))
}

/// Everyday events, each as the manifests that it changes.
fn events(fleet: &Fleet) -> [(&'static str, Vec<Value>); 6] {
    let edited = |cluster: &Value, edit: &dyn Fn(&mut Value)| {
        let mut cluster = cluster.clone();
        edit(&mut cluster);
        cluster
    };
    let taint =
        |cluster: &mut Value| cluster["spec"]["taints"] = json!([{"key": keys::UNREACHABLE, "effect": "NoSelect"}]);
    let first = &fleet.clusters[0];
    let card = fleet.rest.iter().find(|object| object["kind"] == Kind::Score.name()).expect("clusters have scores");
    let scores = fleet::scores(&mut fastrand::Rng::with_seed(2));
    [
        ("heartbeat", vec![edited(first, &|cluster| cluster["metadata"]["resourceVersion"] = "2".into())]),
        ("score", vec![edited(card, &|card| card["status"] = scores.clone())]),
        ("failover", vec![edited(first, &taint)]),
        ("join", vec![edited(first, &|cluster| cluster["metadata"]["name"] = "a-newcomer".into())]),
        (
            "outage",
            fleet.clusters.iter().take(fleet.clusters.len() * 3 / 10).map(|each| edited(each, &taint)).collect(),
        ),
        ("binding", fleet.teams.iter().map(|team| rig::objects::binding(team, fleet::RESERVE_SET)).collect()),
    ]
}

fn engine(criterion: &mut Criterion) {
    let now = Timestamp::now();
    let mixed =
        [(100, 200), (3_500, 1_000), (35_000, 1_000)].map(|(clusters, placements)| (Mix::Mixed, clusters, placements));
    let others = [Mix::Cel, Mix::Spread, Mix::Score].map(|mix| (mix, 3_500, 1_000));
    for (mix, clusters, placements) in mixed.into_iter().chain(others).chain([(Mix::Hundred, 1_000, 1_000)]) {
        let fleet = Fleet::generate(Shape { clusters, placements, mix, seed: 1 });
        let objects: Vec<_> = fleet.objects().iter().filter_map(decode).collect();
        let cold_start = || {
            let mut engine = Engine::offline(Settings::new(Plugins::built_in()), objects.iter().cloned(), now);
            engine.settle(now);
            engine
        };
        let mut group = criterion.benchmark_group(format!("{mix:?}"));
        let size = format!("{clusters}x{placements}");
        group.bench_function(BenchmarkId::new("cold", &size), |bencher| bencher.iter_with_large_drop(cold_start));

        let settled = std::cell::LazyCell::new(cold_start);
        for (name, manifests) in events(&fleet) {
            let updates: Vec<_> = manifests.iter().filter_map(decode).map(Update::Applied).collect();
            // Each run starts from a copy, so the times include copying what the event changes.
            let react = |engine: &mut Engine| {
                updates.iter().for_each(|update| engine.apply(update, now));
                engine.settle(now);
            };
            group.bench_function(BenchmarkId::new(name, &size), |bencher| {
                bencher.iter_batched_ref(|| settled.snapshot(), react, BatchSize::PerIteration);
            });
        }
    }
}

criterion_group! {
    name = benches;
    config = Criterion::default().sample_size(10).warm_up_time(Duration::from_millis(100)).measurement_time(Duration::from_millis(500));
    targets = engine
}
criterion_main!(benches);
