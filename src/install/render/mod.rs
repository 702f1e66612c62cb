//! The objects of an installation, in the order in which they depend on each other.

mod database;
mod hub;
mod pod;
mod rbac;

use serde_json::{Value, json};

use super::Installation;
use crate::model::HUB_NAME;

pub(super) const GRPC_PORT: u16 = 8443;
pub(super) const HTTP_PORT: u16 = 8080;
pub(super) const DATA_FOLDER: &str = "/var/lib/placement-hub";
pub(super) const CONFIG_VOLUME: &str = "config";
pub(super) const CONFIG_FILE: &str = "config.yaml";
pub(super) const CA_FOLDER: &str = "/etc/placement-hub-ca";

/// The Secret with the CA of all replicas, and the ConfigMap with its certificate.
pub(super) const CA_NAME: &str = "placement-hub-ca";
/// The small Postgres, its Service, and the Secret with its password.
pub(super) const DATABASE_NAME: &str = "placement-hub-database";
pub(super) const VOLUME_NAME: &str = "placement-hub-history";

pub(super) const MANAGED_BY: &str = "app.kubernetes.io/managed-by";
/// The hub's namespace, which tells whose the objects outside it are.
pub(super) const INSTANCE: &str = "app.kubernetes.io/instance";
pub(super) const APP: &str = "app.kubernetes.io/name";
/// The annotation that keeps the options for the next run.
pub(super) const OPTIONS: &str = "placement-hub/options";

impl Installation {
    pub fn objects(&self) -> Vec<Value> {
        let mut namespace = self.object("v1/Namespace", None, &self.namespace, json!({}));
        namespace["metadata"]["labels"]["pod-security.kubernetes.io/enforce"] = "restricted".into();
        let database = self.database_secret.is_none().then(|| self.database()).into_iter().flatten();
        [namespace].into_iter().chain(self.rbac()).chain(database).chain(self.hub()).collect()
    }

    pub fn to_yaml(&self) -> String {
        serde_saphyr::to_string_multiple(&self.objects()).expect("every key is a string")
    }

    /// The objects that it would have with every optional part.
    pub(super) fn possible_objects(&self) -> Vec<Value> {
        let mut whole = Self { database_secret: None, ..self.clone() };
        whole.configuration.settings.extend(["kueue", "kueueClusters"].map(|key| (key.into(), true.into())));
        whole.objects()
    }

    pub(super) fn owns(&self, object: &Value) -> bool {
        let labels = &object["metadata"]["labels"];
        labels[MANAGED_BY] == HUB_NAME && labels[INSTANCE] == self.namespace
    }

    /// An object in the hub's namespace.
    pub(super) fn local(&self, kind: &str, name: &str, body: Value) -> Value {
        self.object(kind, Some(&self.namespace), name, body)
    }

    /// `kind` follows its API version, as in `apps/v1/Deployment`.
    fn object(&self, kind: &str, namespace: Option<&str>, name: &str, mut body: Value) -> Value {
        let (version, kind) = kind.rsplit_once('/').expect("a kind has its API version");
        (body["apiVersion"], body["kind"]) = (version.into(), kind.into());
        body["metadata"]["name"] = name.into();
        body["metadata"]["labels"] = json!({MANAGED_BY: HUB_NAME, INSTANCE: self.namespace});
        if let Some(namespace) = namespace {
            body["metadata"]["namespace"] = namespace.into();
        }
        body
    }
}
