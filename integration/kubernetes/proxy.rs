//! Stands between replicas and the API server: it injects faults, and checks who writes.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::body::{Body, to_bytes};
use axum::extract::Request;
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use futures::{StreamExt, stream};
use http::{Method, StatusCode};
use http_body_util::BodyExt;
use parking_lot::{Mutex, MutexGuard};
use placement_hub::kubernetes::OCM_LEASE;
use serde_json::Value;
use tokio::net::TcpListener;
use tokio::sync::{oneshot, watch};
use tokio_util::sync::CancellationToken;

const EXPIRED: &str = concat!(r#"{"type":"ERROR","object":{"kind":"Status","code":410,"message":"too old"}}"#, "\n");

pub type Replica = usize;

#[derive(Default)]
pub struct State {
    /// The share of writes that are refused, delayed, or carried out with their answer lost.
    pub failure_rate: f64,
    pub failures: usize,
    /// Gets no answer about any Lease, while its other requests pass.
    pub cut_off: Option<Replica>,
    /// Each request for a path with this ending fails, and counts among `failures`.
    pub unavailable: Option<&'static str>,
    /// Who last wrote OCM's Lease with a holder.
    pub lock_holder: Option<Replica>,
    /// The writes that came from any other replica.
    pub trespasses: Vec<String>,
    /// Rings as that many more writes have come, and is told by whom.
    alarm: Option<(usize, oneshot::Sender<Replica>)>,
    watches: CancellationToken,
    /// The replica whose ManagedCluster events are being held back.
    lagging: watch::Sender<Option<Replica>>,
}

#[derive(Clone)]
pub struct Proxy {
    upstream: kube::Client,
    state: Arc<Mutex<State>>,
    random: Arc<Mutex<fastrand::Rng>>,
}

enum Fault {
    Refuse(StatusCode),
    Delay(Duration),
    LoseAnswer,
}

impl Proxy {
    pub fn new(upstream: kube::Client, seed: u64) -> Self {
        Self { upstream, state: Arc::default(), random: Arc::new(fastrand::Rng::with_seed(seed).into()) }
    }

    /// Gives the URL for one replica.
    pub async fn listen(&self, replica: Replica) -> String {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let (url, proxy) = (format!("http://{}", listener.local_addr().unwrap()), self.clone());
        // In a task of its own, a request is carried out even if its sender dies.
        let relay = async move |request: Request| tokio::spawn(proxy.relay(replica, request)).await.unwrap();
        tokio::spawn(axum::serve(listener, Router::new().fallback(relay)).into_future());
        url
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock()
    }

    pub fn after_writes(&self, count: usize) -> oneshot::Receiver<Replica> {
        let (bell, rung) = oneshot::channel();
        self.state().alarm = Some((count, bell));
        rung
    }

    /// Ends each open watch as the API server does when it has forgotten the version.
    pub fn expire_watches(&self) {
        std::mem::take(&mut self.state().watches).cancel();
    }

    /// Holds back one replica's ManagedCluster events, until the next call.
    pub fn let_lag(&self, replica: Option<Replica>) {
        self.state().lagging.send_replace(replica);
    }

    async fn relay(self, replica: Replica, request: Request) -> Response {
        let (mut head, body) = request.into_parts();
        let Ok(body) = to_bytes(body, usize::MAX).await else { return StatusCode::BAD_REQUEST.into_response() };
        let (path, writes) = (head.uri.path().to_owned(), head.method != Method::GET);
        let watches = head.uri.query().is_some_and(|query| query.contains("watch=true"));
        if path.contains("/leases") && self.state().cut_off == Some(replica) {
            return StatusCode::BAD_GATEWAY.into_response();
        }
        if self.state().unavailable.is_some_and(|ending| path.ends_with(ending)) {
            self.state().failures += 1;
            return StatusCode::SERVICE_UNAVAILABLE.into_response();
        }
        let fault = (writes && path.contains("/placement") && !path.contains("/leases"))
            .then(|| self.see_write(replica, format!("{} {path}", head.method)))
            .flatten();
        match fault {
            Some(Fault::Refuse(status)) => return status.into_response(),
            Some(Fault::Delay(delay)) => tokio::time::sleep(delay).await,
            _ => {}
        }

        head.headers.remove("host");
        let Ok(reply) = self.upstream.send(http::Request::from_parts(head, body.clone().into())).await else {
            return StatusCode::BAD_GATEWAY.into_response();
        };
        if writes && path.contains("/leases") && reply.status().is_success() {
            let lease: Value = serde_json::from_slice(&body).unwrap();
            if lease["metadata"]["name"] == OCM_LEASE {
                self.state().lock_holder = (lease["spec"]["holderIdentity"] != "").then_some(replica);
            }
        }
        match fault {
            Some(Fault::LoseAnswer) => StatusCode::GATEWAY_TIMEOUT.into_response(),
            _ if watches => {
                reply.map(|events| self.watched(events, path.ends_with("/managedclusters").then_some(replica)))
            }
            _ => reply.map(Body::new),
        }
    }

    fn see_write(&self, replica: Replica, request: String) -> Option<Fault> {
        let (mut state, mut random) = (self.state(), self.random.lock());
        if state.lock_holder != Some(replica) {
            let trespass = format!("replica {replica} sent {request} while {:?} held the Lease", state.lock_holder);
            state.trespasses.push(trespass);
        }
        match state.alarm.take() {
            Some((0 | 1, bell)) => _ = bell.send(replica),
            alarm => state.alarm = alarm.map(|(count, bell)| (count - 1, bell)),
        }
        (random.f64() < state.failure_rate).then(|| {
            state.failures += 1;
            match random.u8(..6) {
                0 => Fault::Refuse(StatusCode::INTERNAL_SERVER_ERROR),
                1 => Fault::Refuse(StatusCode::TOO_MANY_REQUESTS),
                2 | 3 => Fault::LoseAnswer,
                _ => Fault::Delay(Duration::from_millis(random.u64(..400))),
            }
        })
    }

    /// The events of a watch that can expire and, if its replica is given, lag.
    fn watched(&self, events: kube::client::Body, replica: Option<Replica>) -> Body {
        let expiry = self.state().watches.clone();
        let lagging = self.state().lagging.subscribe();
        let events = tokio_stream::StreamExt::map_while(events.into_data_stream(), Result::ok);
        let events = events.then(move |event| {
            let mut lagging = lagging.clone();
            async move {
                _ = lagging.wait_for(|lagging| replica.is_none() || *lagging != replica).await;
                event
            }
        });
        let events = events.take_until(expiry.clone().cancelled_owned());
        let end = stream::once(async move { Bytes::from(if expiry.is_cancelled() { EXPIRED } else { "" }) });
        Body::from_stream(events.chain(end).map(Ok::<_, Infallible>))
    }
}
