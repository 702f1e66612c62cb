use fastrand::Rng;
use jiff::SignedDuration;
use serde_json::json;

use super::hub::*;
use crate::engine::{MISCONFIGURED, OVER_COMMITTED, SATISFIED};
use crate::model::*;

const GPU: &str = "nvidia.com/gpu";

fn resize(hub: &mut Hub, n: usize, gpus: i64) {
    hub.cluster(&site(n), json!({"status": {"allocatable": {GPU: gpus.to_string()}}}));
}

fn hub_with(gpus: &[i64]) -> Hub {
    let mut hub = Hub::with_sites(0);
    gpus.iter().enumerate().for_each(|(n, &gpus)| resize(&mut hub, n, gpus));
    hub
}

fn ask(hub: &mut Hub, name: &str, gpus: i64) {
    let annotations = json!({capacity_keys::REQUESTS: format!("{GPU}={gpus}")});
    hub.patch(
        Kind::Placement,
        key(name),
        json!({"metadata": {"annotations": annotations}, "spec": {"numberOfClusters": 1}}),
    );
}

fn report(hub: &mut Hub, n: usize, free: i64, largest_node: i64) {
    let report = json!({"at": hub.now, "free": {GPU: free}, "largestNode": {GPU: largest_node}}).to_string();
    hub.patch(
        Kind::Score,
        Key::new(site(n), CAPACITY_REPORT),
        json!({"metadata": {"annotations": {capacity_keys::REPORT: report}}}),
    );
}

fn requests(hub: &Hub, names: &[&str]) -> Vec<String> {
    names.iter().filter_map(|name| hub.placement(name).expansion()).map(|open| open.message()).collect()
}

#[test]
fn the_oldest_are_placed_and_the_one_that_waits_asks_for_room() {
    let mut hub = hub_with(&[8, 4, 0]);
    let names = ["d", "c", "b", "a"];
    names.into_iter().for_each(|name| ask(&mut hub, name, 4));
    hub.settle();
    assert_eq!(names.map(|name| hub.sites(name)), [vec![1], vec![0], vec![0], vec![]]);
    assert!(
        hub.condition("a", SATISFIED).unwrap().message.contains("3 fail Capacity (not enough free nvidia.com/gpu)")
    );
    assert!(requests(&hub, &names).is_empty());
    hub.wait(5);
    assert_eq!(requests(&hub, &names), ["site-000 needs 4 more nvidia.com/gpu"]);
    assert_eq!(
        hub.writes_after(|hub| {
            hub.restart();
            hub.wait(60)
        }),
        []
    );

    ask(&mut hub, "0-latecomer", 4);
    hub.settle();
    hub.delete(Kind::Placement, key("d"));
    hub.settle();
    assert_eq!((hub.sites("a"), hub.sites("0-latecomer"), hub.placement("a").expansion()), (vec![1], vec![], None));
}

#[test]
fn requests_are_deduplicated_expire_and_close_when_the_room_appears() {
    let mut hub = hub_with(&[2, 0]);
    ["a", "b"].into_iter().for_each(|name| ask(&mut hub, name, 4));
    hub.wait(5);
    assert_eq!(requests(&hub, &["a", "b"]), ["site-000 needs 2 more nvidia.com/gpu"]);
    hub.wait(15 * 60 + 30);
    assert_eq!((requests(&hub, &["a"]).len(), requests(&hub, &["b"]).len()), (0, 1));
    resize(&mut hub, 0, 8);
    hub.settle();
    assert_eq!((hub.sites("a"), hub.sites("b"), requests(&hub, &["a", "b"])), (vec![0], vec![0], vec![]));
}

#[test]
fn a_request_that_would_no_longer_be_enough_is_raised_anew() {
    let mut hub = hub_with(&[2]);
    ask(&mut hub, "a", 4);
    hub.wait(5);
    resize(&mut hub, 0, 1);
    hub.wait(5);
    assert_eq!(requests(&hub, &["a"]), ["site-000 needs 3 more nvidia.com/gpu"]);
}

#[test]
fn a_running_placement_that_declares_its_needs_is_not_pushed_out_by_its_own_pods() {
    let mut hub = hub_with(&[4]);
    hub.place("a", json!({"numberOfClusters": 1}));
    report(&mut hub, 0, 0, 0);
    ask(&mut hub, "a", 4);
    hub.settle();
    assert_eq!((hub.sites("a"), hub.engine.ledger().booked(0, GPU)), (vec![0], 4.into()));
}

#[test]
fn a_misconfigured_placement_cannot_raise_its_booking() {
    let mut hub = hub_with(&[8]);
    ["a", "b"].into_iter().for_each(|name| ask(&mut hub, name, 4));
    hub.settle();
    ask(&mut hub, "a", 8);
    hub.place("a", json!({"numberOfClusters": -1}));
    assert_eq!(hub.engine.ledger().booked(0, GPU), 8.into());
}

#[test]
fn requests_are_capped() {
    let mut hub = hub_with(&[1; 30]);
    let names: Vec<_> = (0..30).map(|n| format!("p{n}")).collect();
    names.iter().for_each(|name| ask(&mut hub, name, 2));
    hub.wait(60);
    assert_eq!(requests(&hub, &names.iter().map(String::as_str).collect::<Vec<_>>()).len(), 10);
}

#[test]
fn spreading_takes_the_emptiest_cluster() {
    let mut hub = hub_with(&[8, 8]);
    for name in ["a", "b"] {
        ask(&mut hub, name, 2);
        hub.annotate(name, capacity_keys::PACKING, "spread");
    }
    ["c", "d"].into_iter().for_each(|name| ask(&mut hub, name, 2));
    hub.settle();
    assert_eq!(["a", "b", "c", "d"].map(|name| hub.sites(name)), [[0], [1], [0], [0]]);
}

#[test]
fn a_fall_in_allocatable_is_reported_and_evicts_nothing() {
    let mut hub = hub_with(&[8, 0]);
    ["a", "b"].into_iter().for_each(|name| ask(&mut hub, name, 4));
    hub.settle();
    resize(&mut hub, 0, 4);
    resize(&mut hub, 1, 8);
    hub.settle();
    hub.restart();
    hub.settle();
    assert_eq!((hub.sites("a"), hub.sites("b")), (vec![0], vec![0]));
    assert!(hub.condition("a", OVER_COMMITTED).unwrap().message.contains("site-000"));
    hub.delete(Kind::Placement, key("b"));
    hub.settle();
    assert_eq!(hub.condition("a", OVER_COMMITTED), None);
}

#[test]
fn a_fresh_report_refines_the_fit() {
    let mut hub = hub_with(&[16]);
    report(&mut hub, 0, 6, 2);
    ["a", "b", "one-pod"].into_iter().for_each(|name| ask(&mut hub, name, 4));
    hub.annotate("one-pod", capacity_keys::LARGEST_POD, format!("{GPU}=4"));
    hub.settle();
    let placed = |hub: &Hub| ["a", "b", "one-pod"].map(|name| hub.sites(name).len());
    assert_eq!(placed(&hub), [1, 0, 0]);
    hub.wait(90);
    report(&mut hub, 0, 8, 2);
    hub.settle();
    assert_eq!(placed(&hub), [1, 1, 0]);
    hub.wait(REPORT_LIFETIME.as_secs() + 1);
    assert_eq!(placed(&hub), [1, 1, 1]);
}

#[test]
fn a_malformed_request_is_named_and_keeps_its_booking() {
    let mut hub = hub_with(&[4]);
    ["a", "b"].into_iter().for_each(|name| ask(&mut hub, name, 4));
    hub.settle();
    hub.annotate("a", capacity_keys::REQUESTS, "nvidia.com/gpu=four");
    hub.settle();
    assert!(
        hub.condition("a", MISCONFIGURED).unwrap().message.contains("\"four\", for nvidia.com/gpu, is not a quantity")
    );
    assert_eq!((hub.sites("a"), hub.sites("b")), (vec![0], vec![]));
}

#[test]
fn workloads_and_placements_share_the_ledger() {
    let mut hub = hub_with(&[8]);
    hub.settle();
    let six = parse_resources("nvidia.com/gpu=6").unwrap();
    hub.engine.book(&key("job"), &[site(0).into()], &six, hub.now);
    ask(&mut hub, "a", 4);
    hub.settle();
    assert!(hub.sites("a").is_empty());
    hub.engine.book(&key("job"), &[], &six, hub.now);
    hub.settle();
    let shortage = hub.engine.fit(&site(0), &six, &Resources::default(), hub.now).unwrap().unwrap_err();
    assert_eq!((hub.sites("a"), shortage.to_string()), (vec![0], "2 nvidia.com/gpu short".into()));
}

#[test]
fn nothing_is_ever_booked_twice() {
    const GPUS: [i64; 4] = [8, 4, 6, 2];
    for seed in 0..40 {
        let rng = &mut Rng::with_seed(seed);
        let mut hub = hub_with(&GPUS);
        // A Placement's name says what it asks for.
        let mut live: Vec<(String, i64)> = Vec::new();
        for step in 0..250 {
            let n = rng.usize(..GPUS.len());
            match rng.u8(..30) {
                0..3 => {
                    live.push((format!("p{step}"), rng.i64(1..5)));
                    let (name, gpus) = live.last().unwrap();
                    ask(&mut hub, name, *gpus);
                }
                3 if !live.is_empty() => hub.delete(Kind::Placement, key(&live.swap_remove(rng.usize(..live.len())).0)),
                4 if !live.is_empty() => {
                    let spec = json!({"spec": {"numberOfClusters": rng.bool().then_some(n)}});
                    hub.patch(Kind::Placement, key(&live[rng.usize(..live.len())].0), spec);
                }
                5 => hub.taint(&site(n), "drain", "NoSelect"),
                6 | 7 => hub.cluster(&site(n), json!({"spec": {"taints": null}})),
                8 => hub.restart(),
                9..18 => hub.deliver(rng.usize(..5)),
                _ => hub.now += SignedDuration::from_millis(200),
            }
            hub.engine.decide_here(hub.now);
            if let Some((ticket, write)) = hub.next_write() {
                let lost = Err(WriteError::Failed("timed out".into()));
                let result = if rng.u8(..10) == 0 { hub.serve(write).and(lost) } else { hub.serve(write) };
                hub.engine.written(ticket, result, hub.now);
            }
            for (n, gpus) in GPUS.into_iter().enumerate() {
                let used: i64 =
                    live.iter().filter(|(name, _)| hub.sites(name).contains(&n)).map(|(_, gpus)| gpus).sum();
                assert!(used <= gpus, "seed {seed}, step {step}: {used} of {gpus} GPUs");
            }
        }
    }
}
