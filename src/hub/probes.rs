//! `/healthz`, `/readyz` and `/metrics`, over plain HTTP.

use std::collections::BTreeSet;
use std::net::SocketAddr;
use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context as _;
use axum::Router;
use axum::routing::get;
use http::StatusCode;
use http::header::CONTENT_TYPE;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use itertools::Itertools;
use parking_lot::Mutex;
use prometheus_client::encoding::text::encode;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;
use tokio::net::TcpListener;
use tokio::sync::{Semaphore, watch};

use super::Context;
use crate::model::{Arrival, Authority, Kind, Update};
use crate::ports::Updates;

const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";
/// Anyone may connect, and must not be able to use up the process's file descriptors.
const MOST_CONNECTIONS: usize = 128;
const IDLE_LIMIT: Duration = Duration::from_secs(10);

/// An address, or `off`.
#[derive(Clone, Copy, Debug)]
pub struct HttpListen(pub Option<SocketAddr>);

impl FromStr for HttpListen {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let address = (text != "off").then(|| text.parse()).transpose();
        address.map(Self).map_err(|_| "expected an address and a port, such as 0.0.0.0:8080, or off")
    }
}

impl HttpListen {
    pub(super) async fn bind(self) -> anyhow::Result<Option<TcpListener>> {
        let Some(address) = self.0 else { return Ok(None) };
        TcpListener::bind(address)
            .await
            .map(Some)
            .with_context(|| format!("cannot listen on {address} (--http-listen)"))
    }
}

type ByKind<M> = Family<[(&'static str, &'static str); 1], M>;

/// What the probes know of the hub.
#[derive(Default)]
pub(super) struct Vitals {
    /// The kinds that have been listed.
    listed: Mutex<BTreeSet<Kind>>,
    source_up: ByKind<Gauge>,
    lists: ByKind<Counter>,
    leader: Gauge,
    active: Gauge,
}

impl Vitals {
    pub fn start(context: &mut Context) -> Arc<Self> {
        let vitals = Arc::new(Self::default());
        let metrics = context.metrics.sub_registry_with_prefix("placement_hub");
        metrics.register("leader", "Whether this replica leads", vitals.leader.clone());
        metrics.register("active", "Whether this replica writes the decisions", vitals.active.clone());
        metrics.register("source_up", "Whether a kind is being followed", vitals.source_up.clone());
        metrics.register("source_lists", "Times that a kind was read whole", vitals.lists.clone());
        let follow = vitals.clone().follow(context.feed.subscribe(), context.authority.clone());
        context.tasks.spawn(context.stop.clone().run_until_cancelled_owned(follow));
        vitals
    }

    async fn follow(self: Arc<Self>, mut updates: Updates, mut authority: watch::Receiver<Authority>) {
        self.show(*authority.borrow());
        loop {
            tokio::select! {
                Some(batch) = updates.recv() => batch.iter().for_each(|update| self.see(update)),
                Ok(()) = authority.changed() => self.show(*authority.borrow_and_update()),
                else => return,
            }
        }
    }

    fn show(&self, authority: Authority) {
        self.leader.set(authority.is_leader().into());
        self.active.set((authority == Authority::Everything).into());
    }

    fn see(&self, update: &Update) {
        match *update {
            Update::Reached { kind, by, .. } => {
                let label = [("kind", kind.name())];
                self.source_up.get_or_create(&label).set(1);
                self.lists.get_or_create(&label).inc_by((by == Arrival::List).into());
                self.listed.lock().insert(kind);
            }
            Update::Lost(kind) => _ = self.source_up.get_or_create(&[("kind", kind.name())]).set(0),
            _ => {}
        }
    }

    /// A hub that has lost its API server stays ready, since its last answers are the best that spokes can get.
    fn readiness(&self) -> (StatusCode, String) {
        let listed = self.listed.lock();
        match Kind::ALL.into_iter().filter(|kind| !listed.contains(kind)).map(Kind::name).join(", ") {
            missing if missing.is_empty() => (StatusCode::OK, "ok\n".into()),
            missing => (StatusCode::SERVICE_UNAVAILABLE, format!("still reading: {missing}\n")),
        }
    }
}

pub(super) fn routes(vitals: Arc<Vitals>, registry: Registry) -> Router {
    let registry = Arc::new(registry);
    let metrics = async move || {
        let mut text = String::new();
        encode(&mut text, &registry)
            .map(|()| ([(CONTENT_TYPE, OPEN_METRICS)], text))
            .or(Err(StatusCode::INTERNAL_SERVER_ERROR))
    };
    Router::new()
        .route("/healthz", get(async || "ok\n"))
        .route("/readyz", get(async move || vitals.readiness()))
        .route("/metrics", get(metrics))
}

pub(super) async fn serve(mut listener: TcpListener, routes: Router) {
    let places = Arc::new(Semaphore::new(MOST_CONNECTIONS));
    while let Ok(place) = places.clone().acquire_owned().await {
        let (stream, _) = axum::serve::Listener::accept(&mut listener).await;
        let connection = hyper::server::conn::http1::Builder::new()
            .timer(TokioTimer::new())
            .header_read_timeout(IDLE_LIMIT)
            .serve_connection(TokioIo::new(stream), TowerToHyperService::new(routes.clone()));
        tokio::spawn(async move {
            // A client that goes away concerns nobody else.
            let _ = connection.await;
            drop(place);
        });
    }
}
