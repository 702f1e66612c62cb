//! A real recorder and database behind a scripted source, which can do at will what an API server rarely does.

// The tests and the benchmark each use a part of it.
#![allow(dead_code)]

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use futures::StreamExt;
use futures::future::BoxFuture;
use futures::stream::{self, BoxStream};
use jiff::Timestamp;
use parking_lot::Mutex;
use placement_hub::history::*;
use placement_hub::model::*;
use placement_hub::ports::{Batch, DecisionLog, Feed};
use prometheus_client::registry::Registry;
use serde_json::{Value, json};
use sqlx::{AnyConnection, AssertSqlSafe, Connection};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use crate::rig::{objects, until};

#[derive(Clone, Default)]
pub struct World {
    pub version: u64,
    objects: BTreeMap<(Kind, Key), Object>,
}

#[derive(Default)]
struct State {
    world: World,
    /// The writes after `floor`.
    log: Vec<(u64, Batch)>,
    floor: u64,
    feeds: Vec<Feed>,
}

#[derive(Default)]
pub struct Source(Mutex<State>);

impl DecisionLog for Source {
    fn replay(&self, Version(after): Version) -> BoxStream<'static, Batch> {
        let state = self.0.lock();
        if !(state.floor..=state.world.version).contains(&after) {
            return stream::empty().boxed();
        }
        let missed: Vec<Batch> =
            state.log.iter().filter(|(at, _)| *at > after).map(|(_, batch)| batch.clone()).collect();
        stream::iter(missed).chain(stream::pending()).boxed()
    }
}

impl Source {
    pub fn new() -> Arc<Self> {
        Arc::default()
    }

    pub fn version(&self) -> u64 {
        self.0.lock().world.version
    }

    /// Applies a manifest of the rig.
    pub fn apply(&self, manifest: Value) {
        let kind = Kind::ALL.into_iter().find(|kind| manifest["kind"] == kind.name()).unwrap();
        self.send(Object::decode(kind, &manifest.to_string()).unwrap(), true);
    }

    pub fn placement(&self, placement: &PlacementRef, generation: i64, spec: Value) {
        let mut manifest = objects::placement(&placement.key.to_string(), spec);
        manifest["metadata"]["uid"] = json!(placement.uid);
        manifest["metadata"]["generation"] = json!(generation);
        self.apply(manifest);
    }

    pub fn slice(&self, placement: &PlacementRef, number: usize, writer: &str, clusters: &[impl AsRef<str>]) {
        let entry = |name: &str| Entry { cluster_name: name.into(), ..Entry::default() };
        let slice = Decision {
            meta: Meta { key: slice_key(placement, number), ..Meta::default() },
            placement: Some(placement.key.name.clone()),
            owners: [placement.controller_reference()].into(),
            writer: Some(writer.into()),
            entries: clusters.iter().map(|name| entry(name.as_ref())).collect(),
            ..Decision::default()
        };
        self.send(Object::Decision(slice.into()), true);
    }

    pub fn delete(&self, kind: Kind, key: &Key) {
        let object = self.0.lock().world.objects.get(&(kind, key.clone())).cloned();
        object.into_iter().for_each(|object| self.send(object, false));
    }

    /// Makes every watch from an earlier version expire.
    pub fn compact(&self) {
        let mut state = self.0.lock();
        (state.floor, state.log) = (state.world.version, Vec::new());
    }

    pub fn backup(&self) -> World {
        self.0.lock().world.clone()
    }

    pub fn restored_from(world: World) -> Arc<Self> {
        Arc::new(Self(Mutex::new(State { floor: world.version, world, ..State::default() })))
    }

    fn send(&self, mut object: Object, present: bool) {
        let mut state = self.0.lock();
        state.world.version += 1;
        let version = state.world.version;
        object.meta_mut().version = Version(version);
        let id = (object.kind(), object.meta().key.clone());
        if present {
            state.world.objects.insert(id, object.clone());
        } else {
            state.world.objects.remove(&id);
        }
        let update = if present { Update::Applied(object) } else { Update::Deleted(object) };
        let batch: Batch =
            [update, Update::Reached { kind: Kind::Decision, version: Version(version), by: Arrival::Watch }].into();
        state.feeds.iter().for_each(|feed| feed.send(batch.clone()));
        state.log.push((version, batch));
    }

    /// Starts a leader's recorder.
    pub fn record(self: &Arc<Self>, location: &Location, data_dir: &Path, spool_bytes: u64) -> Replica {
        let (mut feed, stop) = (Feed::default(), CancellationToken::new());
        let (authority, watched) = watch::channel(Authority::Everything);
        let sources = Sources { updates: feed.subscribe(), log: self.clone(), authority: watched, stop: stop.clone() };
        let settings =
            RecorderSettings { location: location.clone(), data_dir: data_dir.into(), spool_bytes, retention: None };
        let mut registry = Registry::default();
        let recorder = Recorder::start(settings, sources, &mut registry).unwrap();

        let mut state = self.0.lock();
        let listed =
            Kind::ALL.map(|kind| Update::Reached { kind, version: Version(state.world.version), by: Arrival::List });
        feed.send(state.world.objects.values().cloned().map(Update::Applied).chain(listed).collect::<Batch>());
        state.feeds.push(feed);
        Replica { recorder, authority, registry, stop }
    }

    /// Waits until the database has everything so far.
    pub async fn recorded_in(&self, location: &Location) {
        let version = self.version() as i64;
        until("the history to catch up", async || {
            number(location, "SELECT version FROM history_head").await == Some(version)
        })
        .await;
    }
}

pub const ROOMY: u64 = 256 << 20;

pub struct Replica {
    pub recorder: Recorder,
    pub authority: watch::Sender<Authority>,
    registry: Registry,
    stop: CancellationToken,
}

impl Replica {
    pub fn intend(&self, placement: &PlacementRef, generation: i64, cause: &Cause, added: &[&str], removed: &[&str]) {
        let sides = [(Direction::Added, "fits", added), (Direction::Removed, "does not fit", removed)];
        let moves = sides.map(|(direction, reason, clusters)| Move {
            direction,
            cause: cause.clone(),
            reason: reason.into(),
            clusters: clusters.iter().map(|name| Name::from(*name)).collect(),
        });
        let intent = Intent { placement: placement.clone(), generation, at: Timestamp::now(), moves: moves.into() };
        self.recorder.journal.note(vec![intent]);
    }

    pub fn metric(&self, name: &str) -> u64 {
        let mut text = String::new();
        prometheus_client::encoding::text::encode(&mut text, &self.registry).unwrap();
        text.lines().find_map(|line| line.strip_prefix(name)?.trim().parse().ok()).unwrap()
    }

    pub async fn stop(mut self) {
        self.stop.cancel();
        (&mut self.recorder.finished).await.unwrap();
    }
}

impl Drop for Replica {
    fn drop(&mut self) {
        self.stop.cancel();
    }
}

pub fn reference(key: &str, uid: &str) -> PlacementRef {
    PlacementRef { key: key.parse().unwrap(), uid: uid.into() }
}

pub fn slice_key(placement: &PlacementRef, number: usize) -> Key {
    Key::new(placement.key.namespace.clone(), format!("{}-decision-{number}", placement.key.name))
}

pub fn about(key: &Key) -> Subject {
    Subject { namespace: Some(key.namespace.clone()), placement: Some(key.name.clone()), cluster: None }
}

pub fn about_cluster(name: &str) -> Subject {
    Subject { cluster: Some(name.into()), ..Subject::default() }
}

pub fn audit(location: &Location) -> Audit {
    Audit::new(Store::new(location).unwrap())
}

/// Every page, oldest change first.
pub async fn read_all(audit: &Audit, viewer: &dyn Viewer, filter: &ChangeFilter, mut paging: Paging) -> ChangePage {
    let mut all = ChangePage::default();
    loop {
        let page = audit.changes(viewer, filter, paging).await.unwrap();
        assert!(paging.size == 0 || page.changes.len() <= paging.size);
        all.changes.extend(page.changes);
        all.gaps.extend(page.gaps);
        paging.after = page.next;
        if page.next.is_none() {
            break;
        }
    }
    if !paging.oldest_first {
        all.changes.reverse();
    }
    all.gaps.dedup();
    all
}

pub async fn everything(location: &Location) -> ChangePage {
    read_all(&audit(location), &Unrestricted, &ChangeFilter::default(), Paging::default()).await
}

/// Such as `uid +a -b Label`.
pub fn summary(change: &Change) -> String {
    let moves = change
        .added
        .iter()
        .map(|name| format!(" +{name}"))
        .chain(change.removed.iter().map(|name| format!(" -{name}")));
    format!("{}{} {}", change.placement.uid, moves.collect::<String>(), cause_kind(&change.cause))
}

pub async fn connect(location: &Location) -> sqlx::Result<AnyConnection> {
    sqlx::any::install_default_drivers();
    match location {
        Location::Postgres(url) => AnyConnection::connect(url).await,
        Location::Sqlite(file) => AnyConnection::connect(&format!("sqlite://{}", file.display())).await,
    }
}

/// Nothing if the database cannot answer yet.
pub async fn number(location: &Location, sql: &str) -> Option<i64> {
    let mut connection = connect(location).await.ok()?;
    let number = sqlx::query_scalar(AssertSqlSafe(sql)).fetch_one(&mut connection).await.ok();
    connection.close().await.ok().and(number)
}

/// May get the Placements of these namespaces, or `namespace/name`, and no cluster.
pub struct Tenant(pub Vec<String>);

impl Viewer for Tenant {
    fn may_get_placements<'a>(&'a self, namespace: &'a str, name: &'a str) -> BoxFuture<'a, Result<bool, AuditError>> {
        Box::pin(
            async move { Ok(self.0.iter().any(|right| right == namespace || *right == format!("{namespace}/{name}"))) },
        )
    }

    fn may_get_clusters<'a>(&'a self, _: &'a str) -> BoxFuture<'a, Result<bool, AuditError>> {
        Box::pin(async { Ok(false) })
    }
}
