//! What the hub's pods and the database's share.

use serde_json::{Value, json};

use super::APP;
use crate::install::Installation;

pub(super) fn selector(app: &str) -> Value {
    json!({"matchLabels": {APP: app}})
}

impl Installation {
    /// A pod template that meets the `restricted` Pod Security level. A volume is its name, its path and its source.
    pub(super) fn pod(&self, app: &str, user: u32, mut container: Value, volumes: Vec<(&str, &str, Value)>) -> Value {
        let mut security = json!({"runAsNonRoot": true, "seccompProfile": {"type": "RuntimeDefault"}});
        // OpenShift assigns the ids from the namespace's range, and refuses any others.
        if !self.on_openshift {
            for id in ["runAsUser", "runAsGroup", "fsGroup"] {
                security[id] = user.into();
            }
        }
        // Postgres refuses a data folder that each mount has made writable for the group again.
        security["fsGroupChangePolicy"] = "OnRootMismatch".into();
        container["imagePullPolicy"] = self.pull_policy.into();
        container["securityContext"] = json!({"allowPrivilegeEscalation": false, "capabilities": {"drop": ["ALL"]}, "readOnlyRootFilesystem": true});
        container["volumeMounts"] =
            volumes.iter().map(|(name, path, _)| json!({"name": name, "mountPath": path})).collect();
        let volumes = volumes.into_iter().map(|(name, _, mut source)| {
            source["name"] = name.into();
            source
        });
        json!({
            "metadata": {"labels": {APP: app}},
            "spec": {
                // Their variables would start with PLACEMENT_HUB_, like those of the flags.
                "enableServiceLinks": false,
                "securityContext": security,
                "containers": [container],
                "volumes": volumes.collect::<Value>(),
            },
        })
    }

    /// Lets in only what `rule` allows.
    pub(super) fn network_policy(&self, app: &str, rule: Value) -> Value {
        let spec = json!({"podSelector": selector(app), "policyTypes": ["Ingress"], "ingress": [rule]});
        self.local("networking.k8s.io/v1/NetworkPolicy", app, json!({"spec": spec}))
    }
}
