//! Turns the scheduler's writes into requests.

use std::sync::Arc;

use bytes::Bytes;
use futures::FutureExt;
use futures::future::BoxFuture;
use http::Method;
use jiff::Timestamp;
use kube::Client;
use serde::Serialize;
use serde_json::{Value, json};

use super::mandate::{Mandate, Scope};
use super::request::{ApiError, JSON, MERGE_PATCH, call};
use crate::api::{DecisionStatus, keys};
use crate::model::{Decision, Group, HUB_NAME, Key, Kind, Meta, Notice, Object, PlacementRef, Write, WriteError};
use crate::ports::Publisher;
use crate::text::shortened;

const JSON_PATCH: &str = "application/json-patch+json";
/// The longest note of an Event that the API server takes.
const NOTE_LIMIT: usize = 1_024;

pub struct ApiPublisher {
    pub client: Client,
    pub mandate: Arc<Mandate>,
    /// This replica's name in Events.
    pub identity: String,
}

struct Request {
    method: Method,
    path: String,
    media: &'static str,
    body: Vec<u8>,
}

impl Request {
    fn new(method: Method, path: String, media: &'static str, body: impl Serialize) -> Self {
        Self { method, path, media, body: serde_json::to_vec(&body).expect("every key is a string") }
    }
}

impl Publisher for ApiPublisher {
    fn write(&self, write: Write) -> BoxFuture<'_, Result<Option<Object>, WriteError>> {
        async move {
            let (kind, placement, request) = plan(write);
            let deletes = request.method == Method::DELETE;
            let reply = self.send(Scope::Placement(&placement), kind.plural(), request).await?;
            if deletes {
                return Ok(None);
            }
            let json =
                str::from_utf8(&reply).map_err(|error| WriteError::Failed(ApiError::malformed(error).to_string()))?;
            Object::decode(kind, json).map(Some).map_err(|error| WriteError::Failed(error.to_string()))
        }
        .boxed()
    }

    fn announce(
        &self,
        Notice { placement, warning, reason, message }: Notice,
    ) -> BoxFuture<'_, Result<(), WriteError>> {
        let Key { namespace, name } = &placement.key;
        let event = json!({
            "apiVersion": "events.k8s.io/v1",
            "kind": "Event",
            "metadata": {"generateName": format!("{}-", &name[..name.floor_char_boundary(200)].trim_end_matches('.'))},
            "eventTime": format!("{:.6}", Timestamp::now()),
            "reportingController": HUB_NAME,
            "reportingInstance": self.identity,
            "action": "Schedule",
            "type": if warning { "Warning" } else { "Normal" },
            "reason": reason,
            "note": shortened(message, NOTE_LIMIT),
            "regarding": {
                "apiVersion": Kind::Placement.api_version(),
                "kind": Kind::Placement.name(),
                "namespace": namespace,
                "name": name,
                "uid": placement.uid,
            },
        });
        let request =
            Request::new(Method::POST, format!("/apis/events.k8s.io/v1/namespaces/{namespace}/events"), JSON, event);
        self.send(Scope::Leader, "events", request).map(|reply| reply.map(drop)).boxed()
    }
}

impl ApiPublisher {
    async fn send(&self, scope: Scope<'_>, resource: &str, request: Request) -> Result<Bytes, WriteError> {
        let limit = self.mandate.write_limit();
        // Looking for unknown fields, which these bodies never have, would cost the server time.
        let url =
            format!("{}?fieldManager={HUB_NAME}&fieldValidation=Ignore&timeout={}ms", request.path, limit.as_millis());
        let attempt = call(&self.client, request.method, &url, Some((request.media, request.body)), limit);
        match self.mandate.cover(scope, attempt).await {
            Some(reply) => reply.map_err(|error| error.of_write(resource)),
            None => Err(WriteError::Refused("not sent, since this replica's Leases do not cover it".into())),
        }
    }
}

/// The kind that is written, the Placement for which, and how.
fn plan(write: Write) -> (Kind, Key, Request) {
    let kind = Kind::Decision;
    match write {
        Write::CreateSlice { placement, name, group } => {
            let slice = json!({
                "apiVersion": kind.api_version(),
                "kind": kind.name(),
                "metadata": {
                    "name": name,
                    "labels": labels(&placement, &group),
                    "ownerReferences": [placement.controller_reference()],
                },
            });
            let request = Request::new(Method::POST, collection(kind, &placement.key), JSON, slice);
            (kind, placement.key, request)
        }
        Write::LabelSlice { placement, slice, group, owners } => {
            let patch = json!({"metadata": {
                "resourceVersion": slice.meta.version.to_string(),
                "labels": labels(&placement, &group),
                "ownerReferences": owners,
            }});
            (kind, placement.key, Request::new(Method::PATCH, path(kind, &slice.meta, ""), MERGE_PATCH, patch))
        }
        Write::FillSlice { slice, entries } => {
            (kind, placement_of(&slice), replace_status(kind, &slice.meta, DecisionStatus { decisions: entries }))
        }
        Write::DeleteSlice { slice } => {
            let options =
                json!({"preconditions": {"uid": slice.meta.uid, "resourceVersion": slice.meta.version.to_string()}});
            (kind, placement_of(&slice), Request::new(Method::DELETE, path(kind, &slice.meta, ""), JSON, options))
        }
        Write::Status { placement, status } => {
            (Kind::Placement, placement.meta.key.clone(), replace_status(Kind::Placement, &placement.meta, status))
        }
    }
}

/// A JSON patch costs the server less than a merge patch. A PUT of the status alone costs no less, and makes the
/// server forget who owns each label, which breaks others' server-side applies.
fn replace_status(kind: Kind, meta: &Meta, status: impl Serialize) -> Request {
    #[derive(Serialize)]
    struct Operation<T> {
        op: &'static str,
        path: &'static str,
        value: T,
    }
    let patch = (
        Operation { op: "replace", path: "/metadata/resourceVersion", value: meta.version.to_string() },
        Operation { op: "add", path: "/status", value: status },
    );
    Request::new(Method::PATCH, path(kind, meta, "/status"), JSON_PATCH, patch)
}

fn labels(placement: &PlacementRef, group: &Group) -> Value {
    json!({
        keys::PLACEMENT: placement.key.name,
        keys::GROUP_INDEX: group.index.to_string(),
        keys::GROUP_NAME: group.name,
    })
}

fn placement_of(slice: &Decision) -> Key {
    let owner = || slice.owner().map(|owner| Key::new(slice.meta.key.namespace.clone(), owner.name.clone()));
    slice.placement_key().or_else(owner).unwrap_or_default()
}

fn collection(kind: Kind, key: &Key) -> String {
    format!("/apis/{}/namespaces/{}/{}", kind.api_version(), key.namespace, kind.plural())
}

fn path(kind: Kind, meta: &Meta, subresource: &str) -> String {
    format!("{}/{}{subresource}", collection(kind, &meta.key), meta.key.name)
}
