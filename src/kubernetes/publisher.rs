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
use crate::api::{Entry, keys};
use crate::model::{Decision, Group, HUB_NAME, Key, Kind, Meta, Notice, Object, PlacementRef, Write, WriteError};
use crate::ports::Publisher;
use crate::text::shortened;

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
    body: Vec<u8>,
}

impl Request {
    fn new(method: Method, path: String, body: impl Serialize) -> Self {
        Self { method, path, body: serde_json::to_vec(&body).expect("every key is a string") }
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
            Request::new(Method::POST, format!("/apis/events.k8s.io/v1/namespaces/{namespace}/events"), event);
        self.send(Scope::Leader, "events", request).map(|reply| reply.map(drop)).boxed()
    }
}

impl ApiPublisher {
    async fn send(&self, scope: Scope<'_>, resource: &str, request: Request) -> Result<Bytes, WriteError> {
        let limit = self.mandate.write_limit();
        // Looking for unknown fields, which these bodies never have, would cost the server time.
        let url =
            format!("{}?fieldManager={HUB_NAME}&fieldValidation=Ignore&timeout={}ms", request.path, limit.as_millis());
        let media = if request.method == Method::PATCH { MERGE_PATCH } else { JSON };
        let attempt = call(&self.client, request.method, &url, Some((media, request.body)), limit);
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
            let metadata = json!({"name": name, "labels": labels(&placement, &group), "ownerReferences": [placement.controller_reference()]});
            let request = Request::new(Method::POST, collection(kind, &placement.key), Whole::of(metadata, None));
            (kind, placement.key, request)
        }
        Write::LabelSlice { placement, slice, group, owners } => {
            let patch = json!({"metadata": {
                "resourceVersion": slice.meta.version.to_string(),
                "labels": labels(&placement, &group),
                "ownerReferences": owners,
            }});
            (kind, placement.key, Request::new(Method::PATCH, path(kind, &slice.meta, ""), patch))
        }
        // The server takes only the status from this, and need not encode the old object as it must for a patch.
        Write::FillSlice { slice, entries } => {
            let metadata = json!({"name": slice.meta.key.name, "resourceVersion": slice.meta.version.to_string()});
            let body = Whole::of(metadata, Some(Entries { decisions: &entries }));
            (kind, placement_of(&slice), Request::new(Method::PUT, path(kind, &slice.meta, "/status"), body))
        }
        Write::DeleteSlice { slice } => {
            let options =
                json!({"preconditions": {"uid": slice.meta.uid, "resourceVersion": slice.meta.version.to_string()}});
            (kind, placement_of(&slice), Request::new(Method::DELETE, path(kind, &slice.meta, ""), options))
        }
        // A patch, so that fields of the status which this version does not know are kept.
        Write::Status { placement, status } => {
            let (kind, meta) = (Kind::Placement, &placement.meta);
            let mut patch = json!({"metadata": {"resourceVersion": meta.version.to_string()}, "status": status});
            patch["status"]["lastScoreUpdateTime"] = json!(status.last_score_update_time);
            (kind, meta.key.clone(), Request::new(Method::PATCH, path(kind, meta, "/status"), patch))
        }
    }
}

/// A PlacementDecision, serialised straight from its entries.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Whole<'a> {
    api_version: &'static str,
    kind: &'static str,
    metadata: Value,
    #[serde(skip_serializing_if = "Option::is_none")]
    status: Option<Entries<'a>>,
}

#[derive(Serialize)]
struct Entries<'a> {
    decisions: &'a [Entry],
}

impl<'a> Whole<'a> {
    fn of(metadata: Value, status: Option<Entries<'a>>) -> Self {
        Self { api_version: Kind::Decision.api_version(), kind: Kind::Decision.name(), metadata, status }
    }
}

fn labels(placement: &PlacementRef, group: &Group) -> Value {
    json!({keys::PLACEMENT: placement.key.name, keys::GROUP_INDEX: group.index.to_string(), keys::GROUP_NAME: group.name})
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
