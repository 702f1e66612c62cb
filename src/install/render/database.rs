//! A small Postgres for the history.

use serde_json::{Value, json};

use super::pod::selector;
use super::{APP, DATABASE_NAME, VOLUME_NAME};
use crate::install::Installation;
use crate::model::HUB_NAME;

const PORT: u16 = 5432;
/// The user and the database.
const ACCOUNT: &str = "placement_hub";
/// The id of `postgres` in the official image.
const USER: u32 = 999;

impl Installation {
    pub(super) fn database(&self) -> [Value; 4] {
        let claim = json!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "10Gi"}}});
        let service = json!({"selector": {APP: DATABASE_NAME}, "ports": [{"name": "postgres", "port": PORT}]});
        let from_hub = json!({"from": [{"podSelector": selector(HUB_NAME)}], "ports": [{"port": PORT}]});
        let set = json!({
            "replicas": 1,
            "serviceName": DATABASE_NAME,
            "selector": selector(DATABASE_NAME),
            "template": self.database_pod(),
        });
        [
            self.local("v1/PersistentVolumeClaim", VOLUME_NAME, json!({"spec": claim})),
            self.network_policy(DATABASE_NAME, from_hub),
            self.local("v1/Service", DATABASE_NAME, json!({"spec": service})),
            self.local("apps/v1/StatefulSet", DATABASE_NAME, json!({"spec": set})),
        ]
    }

    pub(in crate::install) fn database_url(&self, password: &str) -> String {
        format!("postgres://{ACCOUNT}:{password}@{DATABASE_NAME}.{}.svc:{PORT}/{ACCOUNT}", self.namespace)
    }

    fn database_pod(&self) -> Value {
        let container = json!({
            "name": "postgres",
            "image": self.database_image,
            "env": [
                {"name": "POSTGRES_USER", "value": ACCOUNT},
                {"name": "POSTGRES_PASSWORD", "valueFrom": {"secretKeyRef": {"name": DATABASE_NAME, "key": "password"}}},
                // Otherwise the image trusts 127.0.0.1, where a forwarded port arrives. `pg_isready` needs no password.
                {"name": "POSTGRES_INITDB_ARGS", "value": "--auth=scram-sha-256"},
                // One folder for every major version, so that a newer one refuses the data and does not start empty.
                {"name": "PGDATA", "value": "/var/lib/postgresql/history"},
            ],
            "ports": [{"name": "postgres", "containerPort": PORT}],
            "readinessProbe": {"exec": {"command": ["pg_isready", "-h", "127.0.0.1", "-U", ACCOUNT]}, "timeoutSeconds": 5},
            "resources": {"requests": {"cpu": "50m", "memory": "256Mi"}},
        });
        let volumes = vec![
            ("history", "/var/lib/postgresql", json!({"persistentVolumeClaim": {"claimName": VOLUME_NAME}})),
            ("socket", "/var/run/postgresql", json!({"emptyDir": {}})),
            ("tmp", "/tmp", json!({"emptyDir": {}})),
        ];
        let mut pod = self.pod(DATABASE_NAME, USER, container, volumes);
        pod["spec"]["automountServiceAccountToken"] = false.into();
        pod
    }
}
