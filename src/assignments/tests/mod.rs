//! Replicas fed by hand, on paused time.

mod recomputed;
mod removals;
mod resuming;
mod roster;
mod trust;

use std::collections::BTreeMap;

use futures::FutureExt;
use futures::future::BoxFuture;
use itertools::Itertools;

use super::*;
use crate::model::{
    Arrival, Binding, Cluster, ClusterSet, Decision, Entry, Group, HUB_NAME, Key, Kind, Membership, Meta, Mistake,
    Object, Update, Version,
};
use crate::ports::Feed;

const OCM: &str = "placement";

fn meta(namespace: &str, name: &str) -> Meta {
    Meta { key: Key::new(namespace, name), uid: name.into(), ..Meta::default() }
}

fn cluster(name: &str, set: &str) -> Object {
    let labels = [("set", Name::from(set))].into_iter().collect();
    Object::Cluster(Cluster { meta: meta("", name), labels, accepted: true, ..Cluster::default() }.into())
}

fn set(name: &str) -> Object {
    let members = Membership::Matching(format!("set={name}").parse().unwrap());
    Object::ClusterSet(ClusterSet { meta: meta("", name), members }.into())
}

fn broken_set(name: &str) -> Object {
    let members = Membership::Broken(Mistake::new("spec", "a typo"));
    Object::ClusterSet(ClusterSet { meta: meta("", name), members }.into())
}

fn binding(set: &str) -> Object {
    Object::Binding(Binding { meta: meta("apps", set) }.into())
}

fn placement(name: &str, tier: &str, selected: u8) -> Object {
    let json = serde_json::json!({
        "metadata": {"namespace": "apps", "name": name, "uid": name, "labels": {"tier": tier}},
        "status": {"numberOfSelectedClusters": selected},
    });
    Object::decode(Kind::Placement, &json.to_string()).unwrap()
}

/// `name` is the Placement's, a dash and a number.
fn slice(name: &str, writer: &str, (index, group): (u32, &str), clusters: &[&str]) -> Object {
    Object::Decision(Arc::new(Decision {
        meta: meta("apps", name),
        placement: name.split('-').next().map(Name::from),
        group: Group { index, name: group.into() },
        writer: Some(writer.into()),
        entries: clusters.iter().map(|name| Entry { cluster_name: (*name).into(), ..Entry::default() }).collect(),
        ..Decision::default()
    }))
}

/// The Placement `web` on the clusters `a` and `b`, in a slice each. `c` is bound too, and `x` is not.
fn fleet(writer: &str) -> Vec<Object> {
    let clusters = [("a", "prod"), ("b", "prod"), ("c", "prod"), ("x", "other")].map(|(name, set)| cluster(name, set));
    let slices = [slice("web-1", writer, (0, ""), &["a"]), slice("web-2", writer, (0, ""), &["b"])];
    clusters.into_iter().chain([set("prod"), binding("prod"), placement("web", "web", 2)]).chain(slices).collect()
}

fn listed(objects: Vec<Object>, version: u64) -> Vec<Update> {
    let reached = Kind::ALL.map(|kind| Update::Reached { kind, version: Version(version), by: Arrival::List });
    objects.into_iter().map(Update::Applied).chain(reached).collect()
}

fn watched(update: Update, version: u64) -> Vec<Update> {
    let (Update::Applied(object) | Update::Deleted(object)) = &update else { return vec![update] };
    let kind = object.kind();
    vec![update, Update::Reached { kind, version: Version(version), by: Arrival::Watch }]
}

fn question(cluster: &str) -> Question {
    Question { cluster: cluster.into(), filter: Filter::default(), by_spoke: true, through: None }
}

fn summary(assignments: &[Arc<Assignment>]) -> String {
    assignments.iter().map(|it| format!("{}@{}", it.placement.key.name, it.group.index)).join(" ")
}

async fn wait(seconds: u64) {
    tokio::time::sleep(Duration::from_secs(seconds)).await;
}

/// What a probe finds.
#[derive(Default)]
struct Server {
    version: u64,
    slices: BTreeMap<Key, Arc<Decision>>,
    unreachable: bool,
}

impl Server {
    fn store(&mut self, update: &Update) {
        match update {
            Update::Applied(Object::Decision(slice)) => _ = self.slices.insert(slice.meta.key.clone(), slice.clone()),
            Update::Deleted(Object::Decision(slice)) => _ = self.slices.remove(&slice.meta.key),
            _ => {}
        }
    }
}

impl Probe for Arc<Mutex<Server>> {
    fn version(&self, _: Kind) -> BoxFuture<'_, Option<Version>> {
        std::future::ready(Some(Version(self.lock().version))).boxed()
    }

    fn slices<'a>(&'a self, placement: &'a Key) -> BoxFuture<'a, Option<SliceVersions>> {
        let server = self.lock();
        let slices = server.slices.values().filter(|slice| slice.placement_key().as_ref() == Some(placement));
        let versions = slices.map(|slice| (slice.meta.key.name.clone(), slice.meta.version)).collect();
        std::future::ready((!server.unreachable).then_some(versions)).boxed()
    }
}

struct Replica {
    assignments: Arc<Assignments>,
    feed: Feed,
    server: Arc<Mutex<Server>>,
}

impl Replica {
    async fn start(objects: Vec<Object>) -> Self {
        let replica = Self::unsynced();
        replica.send(listed(objects, 10)).await;
        replica
    }

    fn unsynced() -> Self {
        let (mut feed, server) = (Feed::default(), Arc::new(Mutex::new(Server { version: 1000, ..Server::default() })));
        let assignments = Assignments::new(Some(Horizon::new(server.clone())));
        let (follower, updates) = (assignments.clone(), feed.subscribe());
        tokio::spawn(async move { follower.follow(updates, |_| ()).await });
        Self { assignments, feed, server }
    }

    async fn send(&self, batch: Vec<Update>) {
        batch.iter().for_each(|update| self.server.lock().store(update));
        self.feed.send(batch);
        tokio::time::sleep(Duration::from_millis(1)).await;
    }

    async fn apply(&self, object: Object, version: u64) {
        self.send(watched(Update::Applied(object), version)).await;
    }

    async fn delete(&self, object: Object, version: u64) {
        self.send(watched(Update::Deleted(object), version)).await;
    }

    async fn revision(&self, cluster: &str) -> Revision {
        let revision = self.assignments.get(question(cluster), None).await.unwrap().revision;
        revision.to_string().parse().unwrap()
    }

    async fn has(&self, cluster: &str) -> String {
        self.resume(cluster, None).await
    }

    async fn resume(&self, cluster: &str, last: impl Into<Option<Revision>>) -> String {
        told(&mut self.assignments.subscribe(question(cluster), last.into())).await
    }

    /// A subscription that has had its snapshot.
    async fn watch(&self, cluster: &str) -> Subscription {
        let mut subscription = self.assignments.subscribe(question(cluster), None);
        subscription.next().await.unwrap();
        subscription
    }
}

async fn told(subscription: &mut Subscription) -> String {
    match subscription.next().await.map(|message| message.event) {
        Ok(Event::Snapshot(all)) => summary(&all),
        Ok(Event::Changes { applied, removed }) => format!("+[{}] -[{}]", summary(&applied), summary(&removed)),
        Ok(Event::Unchanged) => "unchanged".into(),
        Err(Failure::Refused(Refusal::Unavailable(_))) => "unavailable".into(),
        Err(Failure::Refused(Refusal::Denied(_))) => "denied".into(),
        Err(failure) => panic!("{failure}"),
    }
}
