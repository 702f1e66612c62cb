//! The layers that every request passes: authentication, then limits.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use axum::Router;
use axum::body::Body;
use axum::extract::{Extension, Request, State};
use axum::middleware::{Next, from_fn_with_state};
use axum::response::{IntoResponse, Response};
use http::{HeaderMap, StatusCode, header};
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::registry::Registry;
use tokio_util::sync::CancellationToken;
use tonic::Status;

use super::limits::{Limiter, Limits};
use super::listener::Peer;
use super::response::Supervised;
use crate::access::{Access, Caller, Credential, Refusal};

/// The cookie in which a browser may carry its token. It does not count for gRPC.
pub const TOKEN_COOKIE: &str = "__Host-placement-hub-token";

/// Who made a request, as an extension of it. A call to one of the hub's gRPC services never arrives with a refusal.
/// A page does, so that it can offer to sign in.
#[derive(Clone)]
pub struct Authentication(pub Result<Caller, Refusal>);

pub struct Gate {
    access: Arc<Access>,
    limiter: Arc<Limiter>,
    refusals: Family<[(&'static str, &'static str); 1], Counter>,
    stop: CancellationToken,
}

impl Gate {
    /// Open streams are ended after `stop`.
    pub fn new(access: Arc<Access>, limits: Limits, stop: CancellationToken, metrics: &mut Registry) -> Self {
        let gate = Self { access, limiter: Limiter::new(limits), refusals: Family::default(), stop };
        let metrics = metrics.sub_registry_with_prefix("placement_hub");
        metrics.register("open_requests", "Requests and streams being answered", gate.limiter.open_in_all.clone());
        metrics.register("refused_requests", "Requests refused before they reached a service", gate.refusals.clone());
        gate
    }

    /// Puts every route of `router` behind the layers. Only a [`super::Listener`] can serve the result.
    pub fn guard(self, router: Router) -> Router {
        let gate = Arc::new(self);
        router.layer(from_fn_with_state(gate.clone(), limit)).layer(from_fn_with_state(gate, authenticate))
    }

    fn refuse(&self, refusal: Refusal, grpc: bool) -> Response {
        let (reason, code) = match refusal {
            Refusal::Unauthenticated(_) => ("unauthenticated", StatusCode::UNAUTHORIZED),
            Refusal::Denied(_) => ("denied", StatusCode::FORBIDDEN),
            Refusal::Invalid(_) => ("invalid", StatusCode::BAD_REQUEST),
            Refusal::Exhausted(_) => ("limit", StatusCode::TOO_MANY_REQUESTS),
            Refusal::Unavailable(_) => ("unavailable", StatusCode::SERVICE_UNAVAILABLE),
        };
        self.refusals.get_or_create(&[("reason", reason)]).inc();
        if grpc { Status::from(refusal).into_http() } else { (code, refusal.to_string()).into_response() }
    }
}

async fn authenticate(
    State(gate): State<Arc<Gate>>,
    Extension(peer): Extension<Arc<Peer>>,
    mut request: Request,
    next: Next,
) -> Response {
    let path = request.uri().path();
    let (ours, public) = (path.starts_with("/placementhub."), is_public(path));
    let token = bearer(request.headers()).or_else(|| cookie(request.headers()).filter(|_| !ours));
    let credential = match token {
        Some(token) => Some(Credential::Token { token: token.into(), source: peer.address }),
        None => peer.certificate.clone().map(Credential::Certificate),
    };
    let outcome = match credential.filter(|_| !public) {
        Some(credential) => gate.access.authenticate(credential).await,
        None => Err(Refusal::Unauthenticated("a client certificate or a bearer token is needed".into())),
    };
    match &outcome {
        Ok(_) => peer.authenticated.store(true, Ordering::Relaxed),
        Err(refusal) if ours => return gate.refuse(refusal.clone(), is_grpc(request.headers())),
        Err(_) => {}
    }
    request.extensions_mut().insert(Authentication(outcome));
    next.run(request).await
}

async fn limit(
    State(gate): State<Arc<Gate>>,
    Extension(peer): Extension<Arc<Peer>>,
    Extension(Authentication(outcome)): Extension<Authentication>,
    request: Request,
    next: Next,
) -> Response {
    let (caller, grpc) = (outcome.ok(), is_grpc(request.headers()));
    match gate.limiter.admit(caller.as_ref(), peer.address) {
        Ok(ticket) => {
            let response = next.run(request.map(|body| ticket.bound(body))).await;
            response.map(|body| Body::new(Supervised::new(body, grpc, caller, ticket, gate.stop.clone())))
        }
        Err(refusal) => gate.refuse(refusal, grpc),
    }
}

fn is_public(path: &str) -> bool {
    path.starts_with("/grpc.health.") || path.starts_with("/grpc.reflection.")
}

fn is_grpc(headers: &HeaderMap) -> bool {
    headers.get(header::CONTENT_TYPE).is_some_and(|kind| kind.as_bytes().starts_with(b"application/grpc"))
}

fn bearer(headers: &HeaderMap) -> Option<&str> {
    let (scheme, token) = headers.get(header::AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    Some(token.trim()).filter(|token| scheme.eq_ignore_ascii_case("bearer") && !token.is_empty())
}

fn cookie(headers: &HeaderMap) -> Option<&str> {
    let lines = headers.get_all(header::COOKIE).into_iter().filter_map(|line| line.to_str().ok());
    let mut pairs = lines.flat_map(|line| line.split(';')).filter_map(|pair| pair.trim().split_once('='));
    pairs.find(|(name, token)| *name == TOKEN_COOKIE && !token.is_empty()).map(|(_, token)| token)
}
