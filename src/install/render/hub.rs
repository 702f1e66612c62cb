//! The hub's own workload.

use ring::digest;
use serde_json::{Value, json};

use super::pod::selector;
use super::{
    APP, CA_FOLDER, CA_NAME, CONFIG_FILE, CONFIG_VOLUME, DATA_FOLDER, DATABASE_NAME, GRPC_PORT, HTTP_PORT, OPTIONS,
};
use crate::install::Installation;
use crate::model::HUB_NAME;

const CONFIG_FOLDER: &str = "/etc/placement-hub";
/// The user of the image.
const USER: u32 = 65532;

impl Installation {
    pub(super) fn hub(&self) -> [Value; 5] {
        let configuration = self.configuration.to_yaml();
        // On two objects, so that the options outlive the loss of either.
        let metadata = json!({"annotations": {OPTIONS: Value::Object(self.options.given()).to_string()}});
        // The plain HTTP port is left out, so that a load balancer exposes only what is authenticated.
        let service = json!({
            "type": self.service_type,
            "selector": {APP: HUB_NAME},
            "ports": [{"name": "grpc", "port": GRPC_PORT, "targetPort": "grpc"}],
        });
        let budget = json!({"maxUnavailable": 1, "selector": selector(HUB_NAME)});
        let deployment = json!({
            "replicas": self.replicas,
            "selector": selector(HUB_NAME),
            "strategy": {"type": "RollingUpdate", "rollingUpdate": {"maxSurge": 1, "maxUnavailable": 0}},
            "template": self.hub_pod(&configuration),
        });
        [
            self.local("v1/ConfigMap", HUB_NAME, json!({"metadata": metadata, "data": {CONFIG_FILE: configuration}})),
            self.network_policy(HUB_NAME, json!({"ports": [{"port": GRPC_PORT}, {"port": HTTP_PORT}]})),
            self.local("v1/Service", HUB_NAME, json!({"spec": service})),
            self.local("policy/v1/PodDisruptionBudget", HUB_NAME, json!({"spec": budget})),
            self.local("apps/v1/Deployment", HUB_NAME, json!({"metadata": metadata, "spec": deployment})),
        ]
    }

    fn hub_pod(&self, configuration: &str) -> Value {
        let database = self.database_secret.as_deref().unwrap_or(DATABASE_NAME);
        let probe = |path, period| json!({"httpGet": {"path": path, "port": "http"}, "periodSeconds": period, "timeoutSeconds": 5});
        let container = json!({
            "name": HUB_NAME,
            "image": self.image,
            "args": ["serve", format!("--config={CONFIG_FOLDER}/{CONFIG_FILE}")],
            "env": [
                {"name": "POD_NAME", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}},
                {"name": "PLACEMENT_HUB_DATABASE_URL", "valueFrom": {"secretKeyRef": {"name": database, "key": "url"}}},
            ],
            "ports": [{"name": "grpc", "containerPort": GRPC_PORT}, {"name": "http", "containerPort": HTTP_PORT}],
            "livenessProbe": probe("/healthz", 20),
            "readinessProbe": probe("/readyz", 5),
            "resources": {"requests": {"cpu": "50m", "memory": "128Mi"}},
        });
        let volumes = vec![
            (CONFIG_VOLUME, CONFIG_FOLDER, json!({"configMap": {"name": HUB_NAME}})),
            ("ca", CA_FOLDER, json!({"secret": {"secretName": CA_NAME}})),
            // Only the spool is here. The history is in Postgres.
            ("spool", DATA_FOLDER, json!({"emptyDir": {}})),
        ];
        let mut pod = self.pod(HUB_NAME, USER, container, volumes);
        // The hub reads its configuration once, so a change must roll the pods.
        let hash = digest::digest(&digest::SHA256, configuration.as_bytes());
        let hash: String = hash.as_ref()[..12].iter().map(|byte| format!("{byte:02x}")).collect();
        pod["metadata"]["annotations"] = json!({"placement-hub/configuration": format!("sha256-{hash}")});
        pod["spec"]["serviceAccountName"] = HUB_NAME.into();
        pod["spec"]["topologySpreadConstraints"] = json!([{
            "maxSkew": 1,
            "topologyKey": "kubernetes.io/hostname",
            "whenUnsatisfiable": "ScheduleAnyway",
            "labelSelector": selector(HUB_NAME),
        }]);
        pod
    }
}
