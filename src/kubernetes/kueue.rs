//! Runs the [`Controller`]: feeds it Kueue's objects, lends it the engine, and carries out its writes.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use http::Method;
use jiff::Timestamp;
use kube::Client;
use parking_lot::Mutex;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::gauge::Gauge;
use tokio::sync::{mpsc, watch};
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep_until};
use tokio_util::sync::CancellationToken;

use super::list::meta_of;
use super::request::JSON;
use super::{Change, Collection, Decoder, MERGE_PATCH, Mandate, News, Scope, call, follow};
use crate::kueue::{Controller, Happening, Kind, Object, Request, Settings, Verb, Write};
use crate::model::{self, Arrival, Authority, Meta, Name, ProvisioningClasses, Update, WriteError};
use crate::ports::{Batch, Remark, Remarks, Snapshots, Updates};

pub(super) const APPLY: &str = "application/apply-patch+yaml";
const WRITES_IN_FLIGHT: usize = 32;
/// The fleet's changes are taken together, at most this often.
const FLEET_PERIOD: Duration = Duration::from_millis(200);
/// Scores and capacity reports expire without any update.
const EXPIRY_PERIOD: Duration = Duration::from_secs(30);
const ENGINE_POLL: Duration = Duration::from_millis(20);

pub struct KueueDriver {
    pub settings: Settings,
    pub client: Client,
    pub mandate: Arc<Mandate>,
    pub authority: watch::Receiver<Authority>,
    pub updates: Updates,
    pub snapshots: Snapshots,
    pub remarks: Remarks,
    pub provisioning: watch::Sender<ProvisioningClasses>,
    /// Cancelled once the ledger has what the Workloads hold.
    pub booked: CancellationToken,
    pub nominations: Counter,
    pub waiting: Gauge,
}

/// The fleet's changes that the controller has not been told of.
struct FleetNews {
    clusters: BTreeSet<Name>,
    last_told: Instant,
    due: Instant,
}

impl KueueDriver {
    /// Returns after `stop`, once no write is in flight.
    pub async fn run(mut self, stop: CancellationToken) {
        let controller = Arc::new(Mutex::new(Controller::new(self.settings.clone())));
        let (_watches, mut news) = self.watch();
        let mut fleet = FleetNews { clusters: BTreeSet::new(), last_told: Instant::now(), due: Instant::now() };
        let mut writes = JoinSet::new();
        let mut knows_workloads = false;
        loop {
            controller.lock().set_authority(*self.authority.borrow_and_update(), Timestamp::now());
            let again = self.step(&controller, &mut fleet, knows_workloads).await;
            let deadline = self.flush(&mut controller.lock(), &mut writes);
            let wake = [again, deadline].into_iter().flatten().fold(fleet.due, Instant::min);
            let finish = |done: Result<(Write, _), _>| {
                if let Ok((write, result)) = done {
                    controller.lock().written(&write, &result, Timestamp::now());
                }
            };
            tokio::select! {
                biased;
                () = stop.cancelled() => break,
                Ok(()) = self.authority.changed() => {}
                Some(done) = writes.join_next() => finish(done),
                Some((kind, news)) = news.recv() => self.take(&mut controller.lock(), kind, news, &mut knows_workloads),
                Some(batch) = self.updates.recv() => fleet.take(&batch),
                () = std::future::ready(()), if wake <= Instant::now() => {}
                () = sleep_until(wake) => {}
            }
            std::iter::from_fn(|| writes.try_join_next()).for_each(finish);
            while let Ok((kind, news)) = news.try_recv() {
                self.take(&mut controller.lock(), kind, news, &mut knows_workloads);
            }
            while let Ok(batch) = self.updates.try_recv() {
                fleet.take(&batch);
            }
        }
        writes.join_all().await;
    }

    /// One watch for each kind, until the set is dropped.
    fn watch(&self) -> (JoinSet<std::convert::Infallible>, mpsc::UnboundedReceiver<(Kind, News<Object>)>) {
        let (mut watches, (sender, news)) = (JoinSet::new(), mpsc::unbounded_channel());
        for kind in Kind::watched(&self.settings) {
            let (client, sender, (path, selector)) = (self.client.clone(), sender.clone(), kind.source(&self.settings));
            let collection = Collection { kind: kind.name(), path, selector };
            watches
                .spawn(async move { follow(&client, &collection, kind, |news| _ = sender.send((kind, news))).await });
        }
        (watches, news)
    }

    fn take(&self, controller: &mut Controller, kind: Kind, news: News<Object>, knows_workloads: &mut bool) {
        *knows_workloads |= kind == Kind::Workload && is_conclusive(&news);
        controller.set_in_touch(kind, matches!(news, News::Reached { .. }));
        let changes = match news {
            News::Reached { changes, .. } => changes,
            News::Lost(error) if error.code() == Some(404) => {
                return tracing::warn!(kind = kind.name(), "Kueue's CRD is not installed at v1beta2; waiting for it");
            }
            News::Lost(error) => return tracing::warn!(kind = kind.name(), %error, "cannot watch; trying on"),
        };
        let now = Timestamp::now();
        for change in changes {
            match change {
                Change::Applied(object) => controller.apply(kind, object, true, now),
                Change::Deleted(object) => controller.apply(kind, object, false, now),
                Change::Unreadable(_) | Change::UnreadableDeleted(_) => {}
            }
        }
        if kind == Kind::Provisioning {
            let classes = controller.provisioning_classes();
            self.provisioning.send_if_modified(|known| std::mem::replace(known, classes) != *known);
        }
    }

    /// Takes a step on the engine if one is due, and says when to look for the next.
    async fn step(
        &self,
        controller: &Arc<Mutex<Controller>>,
        fleet: &mut FleetNews,
        knows_workloads: bool,
    ) -> Option<Instant> {
        let fleet_changed = fleet.due <= Instant::now();
        if fleet_changed {
            (fleet.last_told, fleet.due) = (Instant::now(), Instant::now() + EXPIRY_PERIOD);
            controller.lock().fleet_changed(std::mem::take(&mut fleet.clusters));
        }
        let is_due = controller.lock().advance(Timestamp::now());
        if !is_due {
            if knows_workloads {
                self.booked.cancel();
            }
            return None;
        }
        if fleet_changed {
            // The scheduler answers requests first, and only then reads the updates that have reached us already.
            _ = self.snapshots.with(|_, _| ()).await;
        }
        let shared = controller.clone();
        let step = move |engine: &mut _, now| shared.lock().step(engine, now);
        let Ok(problems) = self.snapshots.with(step).await else { return Some(Instant::now() + ENGINE_POLL) };
        problems.iter().for_each(|problem| tracing::warn!("no MultiKueueCluster is kept: {problem}"));
        if knows_workloads {
            self.booked.cancel();
        }
        Some(Instant::now())
    }

    /// Sends off what the controller has for the API server and the history, and gives its next deadline.
    fn flush(
        &self,
        controller: &mut Controller,
        writes: &mut JoinSet<(Write, Result<(), WriteError>)>,
    ) -> Option<Instant> {
        let now = Timestamp::now();
        for Happening { kind, cluster, placement, detail } in controller.take_happenings() {
            self.nominations.inc_by((kind == Happening::NOMINATED).into());
            self.remarks.record(Remark {
                at: now,
                kind: kind.into(),
                cluster,
                placement,
                speaker: Default::default(),
                detail,
            });
        }
        self.waiting.set(controller.waiting() as i64);
        while writes.len() < WRITES_IN_FLIGHT
            && let Some(write) = controller.next_write(now)
        {
            let (client, mandate) = (self.client.clone(), self.mandate.clone());
            writes.spawn(async move {
                let result = send(&client, &mandate, &write).await;
                (write, result)
            });
        }
        let wait = controller.next_deadline()?.duration_since(now);
        Some(Instant::now() + Duration::try_from(wait).unwrap_or_default().clamp(ENGINE_POLL, EXPIRY_PERIOD))
    }
}

async fn send(client: &Client, mandate: &Mandate, write: &Write) -> Result<(), WriteError> {
    let Request { verb, path, manager, body } = write.request();
    let (method, media, force) = match verb {
        Verb::Create => (Method::POST, JSON, ""),
        Verb::MergePatch => (Method::PATCH, MERGE_PATCH, ""),
        Verb::Apply => (Method::PATCH, APPLY, "&force=true"),
        Verb::Delete => (Method::DELETE, JSON, ""),
    };
    let limit = mandate.write_limit();
    let url = format!("{path}?fieldManager={manager}{force}&fieldValidation=Ignore&timeout={}ms", limit.as_millis());
    let attempt = call(client, method, &url, Some((media, body.to_string().into_bytes())), limit);
    let Some(reply) = mandate.cover(Scope::Leader, attempt).await else {
        return Err(WriteError::Refused("this replica does not lead".into()));
    };
    reply.map(drop).map_err(|error| {
        let failure = error.clone().of_write(write.kind.plural());
        if verb == Verb::Create || failure != WriteError::Conflict {
            tracing::warn!(kind = write.kind.name(), object = %write.key, %error, "cannot write; trying again later");
        }
        failure
    })
}

/// Whether a kind has been listed, or the API server has said that there is none to list.
fn is_conclusive(news: &News<Object>) -> bool {
    !matches!(news, News::Lost(error) if !error.is_lasting())
}

impl FleetNews {
    fn take(&mut self, batch: &Batch) {
        for update in batch.iter() {
            match update {
                Update::Reached { by: Arrival::Watch, .. } => continue,
                Update::Applied(model::Object::Cluster(cluster)) | Update::Deleted(model::Object::Cluster(cluster)) => {
                    self.clusters.insert(cluster.name().clone());
                }
                _ => {}
            }
            self.due = self.last_told + FLEET_PERIOD;
        }
    }
}

impl Decoder for Kind {
    type Object = Object;

    fn decode(&self, json: &str) -> Result<Object, (Meta, String)> {
        Object::decode(*self, json).map_err(|error| (meta_of(json).unwrap_or_default(), error.to_string()))
    }

    fn meta(object: &Object) -> &Meta {
        object.meta()
    }
}
