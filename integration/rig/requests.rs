//! Reading and writing objects as `admin`. An object is named by its kind and a key: `name` or `namespace/name`.

use http::Method;
use placement_hub::model::Kind;
use serde_json::{Value, json};

use super::{ApiServer, LEASE_NAMESPACE, eventually, objects};

const MERGE_PATCH: &str = "application/merge-patch+json";

/// A failed request. The code is 0 if there was no answer.
#[derive(Debug)]
pub struct Refusal {
    pub code: u16,
    pub message: String,
}

/// The URL path of an object or, if the key is empty or ends in `/`, of a collection.
///
/// A kind that [`api_version`] does not know is written in full, as in `kueue.x-k8s.io/v1beta2/Workload`.
pub fn path(kind: &str, key: &str) -> String {
    let (version, kind) = kind.rsplit_once('/').unwrap_or_else(|| (api_version(kind), kind));
    let root = if version == "v1" { "api" } else { "apis" };
    let path = match key.split_once('/') {
        Some((namespace, name)) => format!("/{root}/{version}/namespaces/{namespace}/{}/{name}", plural(kind)),
        None => format!("/{root}/{version}/{}/{key}", plural(kind)),
    };
    path.trim_end_matches('/').to_owned()
}

pub(super) fn api_version(kind: &str) -> &'static str {
    match kind {
        "Lease" => "coordination.k8s.io/v1",
        "Role" | "RoleBinding" | "ClusterRole" | "ClusterRoleBinding" => "rbac.authorization.k8s.io/v1",
        "CustomResourceDefinition" => "apiextensions.k8s.io/v1",
        "Deployment" | "StatefulSet" => "apps/v1",
        _ => Kind::ALL.into_iter().find(|known| known.name() == kind).map_or("v1", Kind::api_version),
    }
}

pub(super) fn plural(kind: &str) -> String {
    match kind.to_lowercase() {
        kind if kind.ends_with('s') => format!("{kind}es"),
        kind => kind.strip_suffix('y').map_or_else(|| format!("{kind}s"), |stem| format!("{stem}ies")),
    }
}

impl ApiServer {
    /// Applies an object server-side, and its status if it has one. Makes its namespace first.
    pub async fn apply(&self, object: Value) -> Value {
        let text = |value: &Value| value.as_str().expect("an object has an apiVersion, a kind and a name").to_owned();
        let mut key = text(&object["metadata"]["name"]);
        if let Some(namespace) = object["metadata"]["namespace"].as_str() {
            self.ensure_namespace(namespace).await;
            key = format!("{namespace}/{key}");
        }
        let path = path(&format!("{}/{}", text(&object["apiVersion"]), text(&object["kind"])), &key);
        let apply = async |part: &str| {
            let path = format!("{path}{part}?fieldManager=test&force=true");
            expect(&path, self.request(Method::PATCH, &path, "application/apply-patch+yaml", &object).await)
        };
        let applied = apply("").await;
        if object["status"].is_object() { apply("/status").await } else { applied }
    }

    pub async fn apply_all(&self, objects: impl IntoIterator<Item = Value>) {
        for object in objects {
            self.apply(object).await;
        }
    }

    /// Applies each document.
    pub async fn apply_yaml(&self, yaml: &str) {
        self.apply_all(serde_saphyr::from_multiple::<Value>(yaml).unwrap()).await;
    }

    pub async fn ensure_namespace(&self, name: &str) {
        if !self.namespaces.lock().contains(name) {
            match self.post(&path("Namespace", ""), &objects::object("Namespace", name, json!({}))).await {
                Ok(_) | Err(Refusal { code: 409, .. }) => self.namespaces.lock().insert(name.into()),
                Err(refusal) => panic!("namespace {name}: {refusal:?}"),
            };
        }
    }

    /// A JSON merge patch.
    pub async fn patch(&self, kind: &str, key: &str, patch: Value) -> Value {
        expect(key, self.try_patch(kind, key, patch).await)
    }

    pub async fn try_patch(&self, kind: &str, key: &str, patch: Value) -> Result<Value, Refusal> {
        self.request(Method::PATCH, &format!("{}?fieldManager=test", path(kind, key)), MERGE_PATCH, &patch).await
    }

    pub async fn patch_status(&self, kind: &str, key: &str, status: Value) -> Value {
        let path = format!("{}/status?fieldManager=test", path(kind, key));
        expect(&path, self.request(Method::PATCH, &path, MERGE_PATCH, &json!({"status": status})).await)
    }

    /// Sets labels of a ManagedCluster. `null` removes one.
    pub async fn label(&self, cluster: &str, labels: Value) {
        self.patch("ManagedCluster", cluster, json!({"metadata": {"labels": labels}})).await;
    }

    pub async fn delete(&self, kind: &str, key: &str) {
        expect(key, self.request(Method::DELETE, &path(kind, key), "application/json", &Value::Null).await);
    }

    pub async fn get(&self, kind: &str, key: &str) -> Option<Value> {
        match self.request(Method::GET, &path(kind, key), "application/json", &Value::Null).await {
            Err(Refusal { code: 404, .. }) => None,
            reply => Some(expect(key, reply)),
        }
    }

    /// In one namespace or, if that is empty, in all.
    pub async fn list(&self, kind: &str, namespace: &str) -> Vec<Value> {
        let key = if namespace.is_empty() { String::new() } else { format!("{namespace}/") };
        serde_json::from_value(self.get(kind, &key).await.expect("the kind is served")["items"].take()).unwrap()
    }

    /// The object, once it exists and meets `condition`.
    pub async fn wait_for(&self, kind: &str, key: &str, condition: impl Fn(&Value) -> bool) -> Value {
        eventually(&format!("{kind} {key}"), async || self.get(kind, key).await.filter(&condition)).await
    }

    /// Spares the wait for a dead leader's Leases to run out.
    pub async fn release_leases(&self) {
        for lease in self.list("Lease", LEASE_NAMESPACE).await {
            let key = format!("{LEASE_NAMESPACE}/{}", lease["metadata"]["name"].as_str().unwrap());
            self.patch("Lease", &key, json!({"spec": {"holderIdentity": null}})).await;
        }
    }

    /// Makes the ServiceAccount `namespace/name` if need be, and gives a token of it.
    pub async fn service_account_token(&self, key: &str) -> String {
        if self.get("ServiceAccount", key).await.is_none() {
            self.apply(objects::object("ServiceAccount", key, json!({}))).await;
        }
        let request = json!({"apiVersion": "authentication.k8s.io/v1", "kind": "TokenRequest", "spec": {}});
        let reply = expect(key, self.post(&format!("{}/token", path("ServiceAccount", key)), &request).await);
        reply["status"]["token"].as_str().unwrap().to_owned()
    }

    /// How many requests so far tried to write these, such as `leases` or `placements/status`, by the server's count.
    pub async fn writes(&self, resources: &[&str]) -> u64 {
        let metrics = self.text("/metrics").await.unwrap();
        let series = metrics.lines().filter_map(|line| line.strip_prefix("apiserver_request_total{")?.split_once("} "));
        let counted = series.filter(|(labels, _)| {
            let label = |name: &str| {
                let value = labels.split(',').find_map(|pair| pair.strip_prefix(name)?.strip_prefix('='));
                value.unwrap_or_default().trim_matches('"')
            };
            let target = format!("{}/{}", label("resource"), label("subresource"));
            !matches!(label("verb"), "GET" | "LIST" | "WATCH") && resources.contains(&target.trim_end_matches('/'))
        });
        counted.map(|(_, count)| count.parse::<f64>().unwrap() as u64).sum()
    }

    /// The writes so far of the sort that a placement controller makes, other than to its Leases.
    pub async fn controller_writes(&self) -> u64 {
        let events = self.placement_events().await.len() as u64;
        events + self.writes(&["placementdecisions", "placementdecisions/status", "placements/status"]).await
    }

    /// Without the server's own: as it starts, it sometimes posts an Event about its Service.
    pub async fn placement_events(&self) -> Vec<Value> {
        let list = self.text("/api/v1/events?fieldSelector=involvedObject.kind%3DPlacement").await.unwrap();
        serde_json::from_value(serde_json::from_str::<Value>(&list).unwrap()["items"].take()).unwrap()
    }

    pub async fn post(&self, path: &str, body: &Value) -> Result<Value, Refusal> {
        self.request(Method::POST, path, "application/json", body).await
    }

    /// Any request. A `null` body is not sent.
    pub async fn request(&self, method: Method, path: &str, media: &str, body: &Value) -> Result<Value, Refusal> {
        let body = if body.is_null() { Vec::new() } else { body.to_string().into_bytes() };
        let request = http::Request::builder().method(method).uri(path).header("content-type", media);
        Ok(self.client.request(request.body(body).unwrap()).await?)
    }

    pub async fn text(&self, path: &str) -> Result<String, Refusal> {
        Ok(self.client.request_text(http::Request::get(path).body(Vec::new()).unwrap()).await?)
    }
}

impl From<kube::Error> for Refusal {
    fn from(error: kube::Error) -> Self {
        match error {
            kube::Error::Api(status) => Self { code: status.code, message: status.message },
            other => Self { code: 0, message: format!("{other:?}") },
        }
    }
}

fn expect(what: &str, reply: Result<Value, Refusal>) -> Value {
    reply.unwrap_or_else(|refusal| panic!("{what}: {refusal:?}"))
}
