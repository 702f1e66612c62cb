//! Objects of any kind on the API server, as JSON.

use std::fmt;
use std::time::Duration;

use anyhow::{Context, bail};
use bytes::Bytes;
use http::Method;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};

use super::options::name;
use super::render::{APP, INSTANCE, OPTIONS};
use super::{Options, Progress};
use crate::kubernetes::{self, ApiError, ClientOptions, Connection, MERGE_PATCH, call};
use crate::model::HUB_NAME;

const TIME_LIMIT: Duration = Duration::from_secs(60);
const JSON: &str = "application/json";

/// Names an object or, if `name` is empty, a collection.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Id {
    api_version: String,
    pub kind: String,
    pub namespace: String,
    pub name: String,
}

impl Id {
    pub fn new(api_version: &str, kind: &str, namespace: &str, name: &str) -> Self {
        Self { api_version: api_version.into(), kind: kind.into(), namespace: namespace.into(), name: name.into() }
    }

    pub fn of(object: &Value) -> Self {
        let text = |pointer| object.pointer(pointer).and_then(Value::as_str).unwrap_or_default();
        Self::new(text("/apiVersion"), text("/kind"), text("/metadata/namespace"), text("/metadata/name"))
    }

    pub(super) fn lease(namespace: &str, name: &str) -> Self {
        Self::new("coordination.k8s.io/v1", "Lease", namespace, name)
    }

    fn collection(&self) -> String {
        let root = if self.api_version.contains('/') { "apis" } else { "api" };
        let scope = if self.namespace.is_empty() { String::new() } else { format!("/namespaces/{}", self.namespace) };
        let kind = self.kind.to_lowercase();
        let plural = kind.strip_suffix('y').map_or_else(|| format!("{kind}s"), |stem| format!("{stem}ies"));
        format!("/{root}/{}{scope}/{plural}", self.api_version)
    }

    fn path(&self) -> String {
        format!("{}/{}", self.collection(), self.name)
    }
}

impl fmt::Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let slash = if self.namespace.is_empty() || self.name.is_empty() { "" } else { "/" };
        write!(f, "{} {}{slash}{}", self.kind, self.namespace, self.name)
    }
}

pub struct Cluster {
    pub connection: Connection,
}

impl Cluster {
    pub async fn connect(options: &ClientOptions) -> anyhow::Result<Self> {
        Ok(Self { connection: kubernetes::connect(options).await? })
    }

    /// The hub's namespace: the one given, or else the one to which its ClusterRole is bound, or else the default.
    pub async fn hub_namespace(&self, given: Option<&str>) -> anyhow::Result<String> {
        if let Some(given) = given.map(str::trim).filter(|given| !given.is_empty()) {
            return name("the hub's namespace", given, false);
        }
        let binding = Id::new("rbac.authorization.k8s.io/v1", "ClusterRoleBinding", "", HUB_NAME);
        let binding = match self.get(&binding).await {
            Err(error) if code(&error) == Some(403) => None,
            other => other?,
        };
        let bound = binding.as_ref().and_then(|binding| binding["metadata"]["labels"][INSTANCE].as_str());
        Ok(bound.unwrap_or(HUB_NAME).into())
    }

    /// The options of the installation in `namespace`, if there is one.
    pub async fn installed_options(&self, namespace: &str) -> anyhow::Result<Option<Options>> {
        for id in [Id::new("v1", "ConfigMap", namespace, HUB_NAME), Self::deployment(namespace)] {
            if let Some(text) = self.get(&id).await?.unwrap_or_default()["metadata"]["annotations"][OPTIONS].as_str() {
                return serde_json::from_str(text)
                    .with_context(|| format!("the annotation {OPTIONS} of {id} is damaged"));
            }
        }
        Ok(None)
    }

    pub async fn is_openshift(&self) -> anyhow::Result<bool> {
        Ok(self.read("/apis/security.openshift.io").await.context("cannot detect the platform")?.is_some())
    }

    pub(super) fn deployment(namespace: &str) -> Id {
        Id::new("apps/v1", "Deployment", namespace, HUB_NAME)
    }

    pub async fn get(&self, id: &Id) -> anyhow::Result<Option<Value>> {
        self.read(&id.path()).await.with_context(|| format!("cannot read {id}"))
    }

    /// Empty if the server does not know the kind.
    pub(super) async fn list(&self, id: &Id, query: &str) -> anyhow::Result<Vec<Value>> {
        let list = self.read(&format!("{}?{query}", id.collection())).await;
        let mut list = list.with_context(|| format!("cannot list {}s", id.kind))?.unwrap_or_default();
        Ok(list.get_mut("items").and_then(Value::as_array_mut).map(std::mem::take).unwrap_or_default())
    }

    pub(super) async fn pods(&self, namespace: &str, app: &str) -> anyhow::Result<Vec<Value>> {
        self.list(&Id::new("v1", "Pod", namespace, ""), &format!("labelSelector={APP}%3D{app}")).await
    }

    pub(super) async fn create(&self, object: &Value) -> anyhow::Result<Value> {
        let id = Id::of(object);
        self.write(Method::POST, &id.collection(), "", object).await.with_context(|| format!("cannot create {id}"))
    }

    /// On a dry run, gives what the server would store.
    pub(super) async fn replace(&self, object: &Value, dry_run: bool) -> anyhow::Result<Value> {
        let (id, query) = (Id::of(object), if dry_run { "&dryRun=All" } else { "" });
        self.write(Method::PUT, &id.path(), query, object).await.with_context(|| format!("cannot update {id}"))
    }

    pub(super) async fn patch(&self, id: &Id, patch: &Value) -> anyhow::Result<Value> {
        self.write(Method::PATCH, &id.path(), "", patch).await.with_context(|| format!("cannot update {id}"))
    }

    /// Deletes it if it still has this metadata, such as a uid.
    pub(super) async fn delete(&self, id: &Id, preconditions: Value) -> anyhow::Result<()> {
        let options = json!({"propagationPolicy": "Background", "preconditions": preconditions});
        match self.send(Method::DELETE, &id.path(), Some(&options)).await {
            Err(error) if code(&error) != Some(404) => Err(error.context(format!("cannot delete {id}"))),
            _ => Ok(()),
        }
    }

    async fn read(&self, path: &str) -> anyhow::Result<Option<Value>> {
        match self.send(Method::GET, path, None).await {
            Err(error) if code(&error) == Some(404) => Ok(None),
            reply => Ok(Some(serde_json::from_slice(&reply?)?)),
        }
    }

    async fn write(&self, method: Method, path: &str, query: &str, body: &Value) -> anyhow::Result<Value> {
        let url = format!("{path}?fieldManager={HUB_NAME}&fieldValidation=Strict{query}");
        Ok(serde_json::from_slice(&self.send(method, &url, Some(body)).await?)?)
    }

    pub(super) async fn send(&self, method: Method, url: &str, body: Option<&Value>) -> anyhow::Result<Bytes> {
        let media = if method == Method::PATCH { MERGE_PATCH } else { JSON };
        let content = body.map(|body| (media, body.to_string().into_bytes()));
        match call(&self.connection.client, method, url, content, TIME_LIMIT).await {
            Err(ApiError::Unanswered(cause)) => {
                bail!("cannot reach the API server at {}: {cause}", self.connection.server)
            }
            reply => Ok(reply?),
        }
    }
}

/// Repeats `attempt`, which reads and then writes, while a controller's write comes in between.
pub(super) async fn despite_conflicts<T>(mut attempt: impl AsyncFnMut() -> anyhow::Result<T>) -> anyhow::Result<T> {
    for _ in 0..10 {
        match attempt().await {
            Err(error) if code(&error) == Some(409) => sleep(Duration::from_millis(100)).await,
            outcome => return outcome,
        }
    }
    attempt().await
}

/// Asks `obstacle` until there is none, and shows each new one.
pub(super) async fn wait(
    limit: Duration,
    progress: Progress<'_>,
    mut obstacle: impl AsyncFnMut() -> anyhow::Result<Option<String>>,
) -> anyhow::Result<()> {
    let (start, mut shown) = (Instant::now(), String::new());
    while let Some(obstacle) = obstacle().await? {
        if start.elapsed() >= limit {
            bail!("gave up after {limit:?} of waiting for {obstacle}");
        }
        if obstacle != shown {
            progress(&format!("waiting for {obstacle}"));
            shown = obstacle;
        }
        sleep((start.elapsed() / 10).clamp(Duration::from_millis(50), Duration::from_secs(1))).await;
    }
    Ok(())
}

fn code(error: &anyhow::Error) -> Option<u16> {
    error.downcast_ref::<ApiError>()?.code()
}
