//! The controller against a model of the API server, with a watch that lags and writes that fail.

use std::collections::{BTreeMap, VecDeque};

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use super::{Controller, Kind, Object, Settings};
use crate::engine::{self, Engine};
use crate::model::{self, Arrival, Authority, Update, Version, WriteError};
use crate::schedule::Plugins;

const GPUS: [(&str, u64); 3] = [("a", 8), ("b", 4), ("c", 2)];

struct World {
    controller: Controller,
    engine: Engine,
    now: Timestamp,
    version: u64,
    workloads: BTreeMap<String, Value>,
    /// The events that the watch has yet to deliver, and whether the object exists after each.
    events: VecDeque<(Value, bool)>,
}

fn gpus_of(workload: &Value) -> u64 {
    workload["status"]["admission"]["podSetAssignments"][0]["resourceUsage"]["gpu"].as_u64().unwrap()
}

fn clusters_of(workload: &Value) -> Vec<&str> {
    let status = &workload["status"];
    let nominated = status["nominatedClusterNames"].as_array().into_iter().flatten();
    nominated.chain([&status["clusterName"]]).filter_map(Value::as_str).collect()
}

impl World {
    /// A hub that has just started on these Workloads.
    fn start(workloads: BTreeMap<String, Value>, version: u64, now: Timestamp) -> Self {
        let nomination_timeout = SignedDuration::from_mins(1);
        let settings =
            Settings { namespace: "kueue".into(), keeps_workers: false, dispatches: true, nomination_timeout };
        let mut controller = Controller::new(settings.clone());
        let mut engine = Engine::new(engine::Settings::new(Plugins::built_in()));
        let mut apply =
            |kind, it: &Value| controller.apply(kind, Object::decode(kind, &it.to_string()).unwrap(), true, now);
        for (name, gpus) in GPUS {
            let status =
                json!({"allocatable": {"gpu": gpus.to_string()}, "conditions": [{"type": "Active", "status": "True"}]});
            let cluster = json!({"metadata": {"name": name}, "status": status});
            engine.apply(
                &Update::Applied(model::Object::decode(model::Kind::Cluster, &cluster.to_string()).unwrap()),
                now,
            );
            apply(Kind::Worker, &cluster);
        }
        let check = json!({"controllerName": "kueue.x-k8s.io/multikueue", "parameters": {"name": "all"}});
        apply(Kind::Check, &json!({"metadata": {"name": "multikueue"}, "spec": check}));
        apply(Kind::Config, &json!({"metadata": {"name": "all"}, "spec": {"clusters": GPUS.map(|(name, _)| name)}}));
        workloads.values().for_each(|workload| apply(Kind::Workload, workload));
        for kind in model::Kind::ALL {
            engine.apply(&Update::Reached { kind, version: Version(1), by: Arrival::List }, now);
        }
        Kind::watched(&settings).for_each(|kind| controller.set_in_touch(kind, true));
        controller.set_authority(Authority::Everything, now);
        Self { controller, engine, now, version, workloads, events: VecDeque::new() }
    }

    fn store(&mut self, name: String, mut workload: Value) {
        self.version += 1;
        workload["metadata"] = json!({"namespace": "team", "name": name, "resourceVersion": self.version.to_string()});
        self.events.push_back((workload.clone(), true));
        self.workloads.insert(name, workload);
    }

    fn submit(&mut self, gpus: u64, priority: i32) {
        let status = json!({
            "conditions": [{"type": "QuotaReserved", "status": "True"}],
            "admission": {"podSetAssignments": [{"resourceUsage": {"gpu": gpus}}]},
            "admissionChecks": [{"name": "multikueue", "state": "Pending"}],
        });
        self.store(format!("w{}", self.version), json!({"spec": {"priority": priority}, "status": status}));
    }

    fn deliver(&mut self, count: usize) {
        for (workload, exists) in self.events.drain(..count.min(self.events.len())) {
            let object = Object::decode(Kind::Workload, &workload.to_string()).unwrap();
            self.controller.apply(Kind::Workload, object, exists, self.now);
        }
    }

    /// Decides, and sends one write, if there is one.
    fn write(&mut self, arrives: bool, is_answered: bool) -> bool {
        while self.controller.advance(self.now) {
            self.controller.step(&mut self.engine, self.now);
        }
        let Some(write) = self.controller.next_write(self.now) else { return false };
        let (body, name) = (write.request().body, write.key.name.to_string());
        let is_base = |stored: &&Value| stored["metadata"]["resourceVersion"] == body["metadata"]["resourceVersion"];
        let result =
            self.workloads.get(&name).filter(is_base).cloned().ok_or(WriteError::Conflict).map(|mut workload| {
                let nominated = body["status"].get("nominatedClusterNames");
                workload["status"]["nominatedClusterNames"] = nominated.cloned().unwrap_or(json!([]));
                arrives.then(|| self.store(name, workload));
            });
        let result = if arrives && is_answered { result } else { Err(WriteError::Failed("no answer".into())) };
        self.controller.written(&write, &result, self.now);
        true
    }

    fn wait(&mut self, seconds: i64) {
        self.deliver(usize::MAX);
        self.now += SignedDuration::from_secs(seconds);
    }

    fn settle(&mut self) {
        self.wait(0);
        while self.write(true, true) {
            self.wait(0);
        }
    }

    fn edit(&mut self, name: &str, edit: impl FnOnce(&mut Value)) {
        let mut workload = self.workloads[name].clone();
        edit(&mut workload["status"]);
        self.store(name.into(), workload);
    }

    fn free(&self, (cluster, gpus): (&str, u64)) -> Option<u64> {
        gpus.checked_sub(self.workloads.values().filter(|it| clusters_of(it).contains(&cluster)).map(gpus_of).sum())
    }
}

#[test]
fn no_room_is_nominated_twice_and_none_is_left_unused() {
    for seed in 0..60 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut world = World::start(BTreeMap::new(), 0, Timestamp::UNIX_EPOCH);
        for _ in 0..150 {
            let some = random.choice(&world.workloads).map(|(name, workload)| (name.clone(), workload.clone()));
            match (random.u8(..20), some) {
                (0..3, _) => world.submit(random.u64(1..=6), random.i32(0..3)),
                (3..5, Some((name, workload))) => {
                    world.workloads.remove(&name);
                    world.events.push_back((workload, false));
                }
                (5..7, Some((name, mut workload))) => {
                    let Some(cluster) = random.choice(clusters_of(&workload)).map(Value::from) else { continue };
                    workload["status"]["clusterName"] = cluster;
                    workload["status"]["nominatedClusterNames"] = json!([]);
                    world.store(name, workload);
                }
                (7, _) => world = World::start(world.workloads, world.version, world.now),
                (8..10, _) => world.wait(random.i64(1..90)),
                (10..14, _) => world.deliver(random.usize(1..4)),
                _ => _ = world.write(random.u8(..8) > 0, random.u8(..8) > 0),
            }
            assert!(GPUS.iter().all(|&cluster| world.free(cluster).is_some()), "seed {seed}: booked twice");
        }
        world.wait(10);
        while world.write(true, true) {
            world.wait(10);
        }
        let most_free = GPUS.iter().map(|&cluster| world.free(cluster).unwrap()).max().unwrap();
        let mut waiting = world.workloads.values().filter(|workload| clusters_of(workload).is_empty());
        assert!(waiting.all(|workload| gpus_of(workload) > most_free), "seed {seed}: one that fits still waits");
    }
}

#[test]
fn each_further_cluster_takes_twice_as_long() {
    let mut world = World::start(BTreeMap::new(), 0, Timestamp::UNIX_EPOCH);
    world.submit(1, 0);
    world.settle();
    for (seconds, clusters) in [(59, 1), (1, 2), (119, 2), (1, 3)] {
        world.wait(seconds);
        world.settle();
        assert_eq!(clusters_of(&world.workloads["w0"]), ["a", "b", "c"][..clusters]);
    }
}

#[test]
fn a_workload_that_was_on_hold_is_nominated_afresh() {
    let mut world = World::start(BTreeMap::new(), 0, Timestamp::UNIX_EPOCH);
    world.submit(6, 0);
    world.settle();
    assert_eq!(clusters_of(&world.workloads["w0"]), ["a"]);
    world.edit("w0", |status| status["conditions"][0]["status"] = "False".into());
    world.submit(6, 0);
    world.settle();
    world.edit("w0", |status| status["conditions"][0]["status"] = "True".into());
    world.settle();
    assert_eq!(world.workloads.values().map(clusters_of).collect::<Vec<_>>(), [vec![], vec!["a"]]);
}

#[test]
fn freed_room_costs_one_step_however_long_the_backlog() {
    let mut world = World::start(BTreeMap::new(), 0, Timestamp::UNIX_EPOCH);
    (0..1_000).for_each(|_| world.submit(6, 0));
    world.settle();
    assert_eq!(world.controller.waiting(), 999);
    world.edit("w0", |status| status["conditions"] = json!([{"type": "Finished", "status": "True"}]));
    world.wait(0);
    world.controller.step(&mut world.engine, world.now);
    assert!(!world.controller.advance(world.now));
    assert_eq!(world.controller.next_write(world.now).unwrap().key.name, "w1");
}

#[test]
fn a_waiting_workload_follows_its_check_to_another_config() {
    let mut world = World::start(BTreeMap::new(), 0, Timestamp::UNIX_EPOCH);
    let configure = |world: &mut World, kind, name: &str, spec: Value| {
        let object = Object::decode(kind, &json!({"metadata": {"name": name}, "spec": spec}).to_string()).unwrap();
        world.controller.apply(kind, object, true, world.now);
    };
    let check_of = |config| json!({"controllerName": "kueue.x-k8s.io/multikueue", "parameters": {"name": config}});
    configure(&mut world, Kind::Config, "small", json!({"clusters": ["c"]}));
    for (name, check) in [("w0", "first"), ("w2", "second")] {
        configure(&mut world, Kind::Check, check, check_of("small"));
        world.submit(6, 0);
        world.edit(name, |status| status["admissionChecks"][0]["name"] = check.into());
    }
    world.settle();
    assert_eq!(world.controller.waiting(), 2);
    configure(&mut world, Kind::Check, "second", check_of("all"));
    world.settle();
    assert_eq!(world.workloads.values().map(clusters_of).collect::<Vec<_>>(), [vec![], vec!["a"]]);
}

#[test]
fn a_restart_books_a_running_job_as_of_its_admission() {
    let mut world = World::start(BTreeMap::new(), 0, Timestamp::UNIX_EPOCH);
    let admitted = json!({"type": "Admitted", "status": "True", "lastTransitionTime": Timestamp::UNIX_EPOCH});
    world.submit(4, 0);
    world.edit("w0", |status| {
        status["clusterName"] = "a".into();
        status["conditions"].as_array_mut().unwrap().push(admitted);
    });
    world = World::start(world.workloads, world.version, world.now + SignedDuration::from_hours(1));
    world.settle();
    let bookings = world.engine.ledger().bookings(world.engine.fleet().id("a").unwrap());
    assert_eq!(bookings.map(|(_, booking)| booking.made).collect::<Vec<_>>(), [Timestamp::UNIX_EPOCH]);
}
