//! The test bench: an engine, and just enough of an API server.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use crate::api::{Condition, keys};
use crate::engine::{Engine, Lane, Settings, Ticket};
use crate::model::*;
use crate::schedule::Plugins;

pub const TEAM: &str = "team";

pub struct Hub {
    pub engine: Engine,
    pub now: Timestamp,
    pub settings: Settings,
    pub objects: BTreeMap<(Kind, Key), Object>,
    /// What the watches have yet to deliver.
    pub lagging: VecDeque<(Update, Kind, Version)>,
    pub writes: Vec<Write>,
    pub intents: Vec<Intent>,
    manifests: BTreeMap<(Kind, Key), Value>,
    version: u64,
}

pub fn key(name: &str) -> Key {
    Key::new(TEAM, name)
}

pub fn site(n: usize) -> String {
    format!("site-{n:03}")
}

pub fn labelled(labels: Value) -> Value {
    json!({"requiredClusterSelector": {"labelSelector": {"matchLabels": labels}}})
}

pub fn cel(expression: &str) -> Value {
    json!({"requiredClusterSelector": {"celSelector": {"celExpressions": [expression]}}})
}

pub fn built_in(name: &str, weight: i32) -> Value {
    json!({"scoreCoordinate": {"builtIn": name}, "weight": weight})
}

/// Ranks by the score that [`Hub::score`] sets, and by nothing else.
pub fn by_score() -> Value {
    let coordinate = json!({"type": "AddOn", "addOn": {"resourceName": "usage", "scoreName": "free"}});
    json!({"mode": "Exact", "configurations": [{"scoreCoordinate": coordinate}]})
}

impl Hub {
    /// With the set `all` bound to [`TEAM`], and clusters named by [`site`].
    pub fn with_sites(count: usize) -> Self {
        let settings = Settings { resync: SignedDuration::ZERO, ..Settings::new(Plugins::built_in()) };
        let now = "2027-01-01T00:00:00Z".parse().unwrap();
        let mut hub = Self {
            engine: Engine::new(settings.clone()),
            objects: BTreeMap::new(),
            lagging: VecDeque::new(),
            writes: Vec::new(),
            intents: Vec::new(),
            manifests: BTreeMap::new(),
            version: 0,
            settings,
            now,
        };
        let everyone = json!({"spec": {"clusterSelector": {"selectorType": "LabelSelector", "labelSelector": {}}}});
        hub.patch(Kind::ClusterSet, Key::new("", "all"), everyone);
        hub.patch(Kind::Binding, key("all"), json!({}));
        (0..count).for_each(|n| hub.cluster(&site(n), json!({})));
        hub.restart();
        hub
    }

    /// Creates the object, or merges `patch` into it.
    pub fn patch(&mut self, kind: Kind, key: Key, patch: Value) {
        let fresh = || {
            let created = self.now + SignedDuration::from_secs(self.version as i64);
            let uid = format!("uid-{}", self.version);
            json!({"metadata": {"name": key.name, "namespace": key.namespace, "uid": uid, "creationTimestamp": created}})
        };
        let manifest = self.manifests.entry((kind, key.clone())).or_insert_with(fresh);
        let generation =
            manifest["metadata"]["generation"].as_i64().unwrap_or(0) + i64::from(patch.get("spec").is_some());
        merge(manifest, patch);
        manifest["metadata"]["generation"] = generation.into();
        let mut object = Object::decode(kind, &manifest.to_string()).unwrap();
        if let (Object::Placement(new), Some(Object::Placement(old))) = (&mut object, self.objects.get(&(kind, key))) {
            Arc::make_mut(new).status = old.status.clone();
        }
        self.store(object);
    }

    pub fn store(&mut self, mut object: Object) -> Object {
        self.version += 1;
        object.meta_mut().version = Version(self.version);
        self.objects.insert((object.kind(), object.meta().key.clone()), object.clone());
        self.lagging.push_back((Update::Applied(object.clone()), object.kind(), Version(self.version)));
        object
    }

    pub fn delete(&mut self, kind: Kind, key: Key) {
        self.manifests.remove(&(kind, key.clone()));
        if let Some(object) = self.objects.remove(&(kind, key)) {
            self.version += 1;
            self.lagging.push_back((Update::Deleted(object), kind, Version(self.version)));
        }
    }

    pub fn cluster(&mut self, name: &str, patch: Value) {
        self.patch(Kind::Cluster, Key::new("", name), patch);
    }

    pub fn label(&mut self, name: &str, labels: Value) {
        self.cluster(name, json!({"metadata": {"labels": labels}}));
    }

    pub fn taint(&mut self, name: &str, key: &str, effect: &str) {
        self.cluster(name, json!({"spec": {"taints": [{"key": key, "effect": effect, "timeAdded": self.now}]}}));
    }

    pub fn lose(&mut self, sites: impl IntoIterator<Item = usize>) {
        sites.into_iter().for_each(|n| self.taint(&site(n), keys::UNREACHABLE, "NoSelect"));
        self.settle();
    }

    pub fn recover(&mut self, sites: impl IntoIterator<Item = usize>) {
        sites.into_iter().for_each(|n| self.cluster(&site(n), json!({"spec": {"taints": null}})));
        self.settle();
    }

    pub fn score(&mut self, cluster: &str, value: i32, valid_for: Option<i64>) {
        let until = valid_for.map(|seconds| self.now + SignedDuration::from_secs(seconds));
        let status = json!({"scores": [{"name": "free", "value": value}], "validUntil": until});
        self.patch(Kind::Score, Key::new(cluster, "usage"), json!({"status": status}));
    }

    pub fn place(&mut self, name: &str, spec: Value) {
        self.patch(Kind::Placement, key(name), json!({"spec": spec}));
        self.settle();
    }

    pub fn annotate(&mut self, name: &str, annotation: &str, value: impl serde::Serialize) {
        self.patch(Kind::Placement, key(name), json!({"metadata": {"annotations": {annotation: value}}}));
    }

    /// A new process takes over, and knows only what the server has.
    pub fn restart(&mut self) {
        self.lagging.clear();
        self.engine = Engine::new(self.settings.clone());
        self.objects.values().for_each(|object| self.engine.apply(&Update::Applied(object.clone()), self.now));
        for kind in Kind::ALL {
            self.engine.apply(&Update::Reached { kind, version: Version(self.version), by: Arrival::List }, self.now);
        }
        self.engine.set_authority(Authority::Everything, self.now);
    }

    pub fn deliver(&mut self, count: usize) {
        for (update, kind, version) in self.lagging.drain(..count.min(self.lagging.len())) {
            self.engine.apply(&update, self.now);
            self.engine.apply(&Update::Reached { kind, version, by: Arrival::Watch }, self.now);
        }
    }

    pub fn next_write(&mut self) -> Option<(Ticket, Write)> {
        [Lane::Urgent, Lane::Backlog, Lane::Status].into_iter().find_map(|lane| self.engine.next_write(lane, self.now))
    }

    /// The server's side of a write.
    pub fn serve(&mut self, write: Write) -> Result<Option<Object>, WriteError> {
        let (kind, key, basis) = match &write {
            Write::CreateSlice { placement, name, .. } => {
                (Kind::Decision, Key::new(placement.key.namespace.clone(), name.clone()), None)
            }
            Write::LabelSlice { slice, .. } | Write::FillSlice { slice, .. } | Write::DeleteSlice { slice } => {
                (Kind::Decision, slice.meta.key.clone(), Some(slice.meta.version))
            }
            Write::Status { placement, .. } => {
                (Kind::Placement, placement.meta.key.clone(), Some(placement.meta.version))
            }
        };
        if self.objects.get(&(kind, key.clone())).map(|object| object.meta().version) != basis {
            return Err(WriteError::Conflict);
        }
        self.writes.push(write.clone());
        let uid = format!("uid-{}", self.version).into();
        let object = write.outcome(Version(0), || uid).map(|object| self.store(object));
        if object.is_none() {
            self.delete(kind, key);
        }
        Ok(object)
    }

    /// Runs until there is nothing left to do at this moment.
    pub fn settle(&mut self) {
        for _ in 0..100_000 {
            self.deliver(usize::MAX);
            self.intents.extend(self.engine.decide_here(self.now));
            let Some((ticket, write)) = self.next_write() else { return };
            let result = self.serve(write);
            self.engine.written(ticket, result, self.now);
        }
        panic!("the engine does not settle");
    }

    /// Lets time pass, waking the engine only when it asks to be.
    pub fn wait(&mut self, seconds: i64) {
        let end = self.now + SignedDuration::from_secs(seconds);
        self.settle();
        while let Some(deadline) = self.engine.next_deadline().filter(|&deadline| deadline <= end) {
            assert!(deadline > self.now, "the engine would spin");
            self.now = deadline;
            self.settle();
        }
        self.now = end;
    }

    /// The writes that `act` leads to.
    pub fn writes_after(&mut self, act: impl FnOnce(&mut Self)) -> Vec<Write> {
        self.settle();
        self.writes.clear();
        act(self);
        self.settle();
        self.writes.clone()
    }

    pub fn slices(&self, placement: &str) -> Vec<Arc<Decision>> {
        let from = self.objects.range((Kind::Decision, key(placement))..);
        let slices =
            from.filter_map(|(_, object)| if let Object::Decision(slice) = object { Some(slice) } else { None });
        slices.filter(|slice| slice.placement.as_deref() == Some(placement)).cloned().collect()
    }

    /// What the strictest consumer finds.
    pub fn selected(&self, placement: &str) -> BTreeSet<String> {
        let slices = self.slices(placement);
        let mut names = BTreeMap::<_, BTreeSet<_>>::new();
        slices.iter().for_each(|slice| _ = names.entry(slice.group.index).or_default().insert(&slice.group.name));
        let read = slices
            .iter()
            .filter(|slice| (slice.group.index as usize) < names.len() && names[&slice.group.index].len() == 1);
        read.flat_map(|slice| slice.entries.iter()).map(|entry| entry.cluster_name.to_string()).collect()
    }

    /// [`Hub::selected`], as the numbers of the sites.
    pub fn sites(&self, placement: &str) -> Vec<usize> {
        self.selected(placement).iter().map(|name| name["site-".len()..].parse().unwrap()).collect()
    }

    pub fn placement(&self, name: &str) -> Arc<Placement> {
        let Object::Placement(placement) = &self.objects[&(Kind::Placement, key(name))] else { unreachable!() };
        placement.clone()
    }

    pub fn condition(&self, placement: &str, kind: &str) -> Option<Condition> {
        self.placement(placement).status.conditions.iter().find(|condition| condition.kind == kind).cloned()
    }

    pub fn reason(&self, placement: &str, kind: &str) -> String {
        self.condition(placement, kind).map(|found| format!("{}/{}", found.status, found.reason)).unwrap_or_default()
    }
}

fn merge(into: &mut Value, patch: Value) {
    let Value::Object(fields) = patch else { return *into = patch };
    if !into.is_object() {
        *into = json!({});
    }
    for (name, value) in fields {
        match value {
            Value::Null => _ = into.as_object_mut().unwrap().remove(&name),
            value => merge(&mut into[name], value),
        }
    }
}
