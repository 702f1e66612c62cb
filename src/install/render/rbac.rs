//! The rights of the hub's ServiceAccount: each request that `serve` makes, and no other.

use serde_json::{Value, json};

use super::CA_NAME;
use crate::api::GROUP;
use crate::install::Installation;
use crate::kubernetes::{HUB_LEASE, OCM_LEASE};
use crate::model::{HUB_NAME, Kind};

const RBAC: &str = "rbac.authorization.k8s.io";
const KUEUE: &str = "kueue.x-k8s.io";
const LEASES: &str = "coordination.k8s.io";

fn rule(group: &str, resources: &[&str], verbs: &[&str]) -> Value {
    json!({"apiGroups": [group], "resources": resources, "verbs": verbs})
}

fn named(names: &[&str], mut rule: Value) -> Value {
    rule["resourceNames"] = json!(names);
    rule
}

fn scheduling() -> Vec<Value> {
    let scores = ["addonplacementscores", "addonplacementscores/status"];
    vec![
        rule(GROUP, &Kind::ALL.map(Kind::plural), &["list", "watch"]),
        rule(GROUP, &["placementdecisions"], &["create", "patch", "delete"]),
        rule(GROUP, &["placementdecisions/status"], &["patch"]),
        rule(GROUP, &["placements/status"], &["patch"]),
        // OpenShift asks for this of whoever sets `blockOwnerDeletion`.
        rule(GROUP, &["placements/finalizers"], &["update"]),
        rule("events.k8s.io", &["events"], &["create"]),
        // Spokes' capacity reports. A right to create cannot be limited by name.
        rule(GROUP, &scores[..1], &["create"]),
        named(&["placement-hub-capacity"], rule(GROUP, &scores, &["get", "update", "patch"])),
        rule("authentication.k8s.io", &["tokenreviews"], &["create"]),
        rule("authorization.k8s.io", &["subjectaccessreviews"], &["create"]),
        // A label tells an add-on's ServiceAccount from any other in a cluster's namespace.
        rule("", &["serviceaccounts"], &["get"]),
    ]
}

fn election() -> Vec<Value> {
    vec![
        rule(LEASES, &["leases"], &["create"]),
        named(&[HUB_LEASE, OCM_LEASE], rule(LEASES, &["leases"], &["get", "list", "watch", "update"])),
    ]
}

fn kueue() -> Vec<Value> {
    let watched = [
        "admissionchecks",
        "clusterqueues",
        "localqueues",
        "multikueueclusters",
        "multikueueconfigs",
        "provisioningrequestconfigs",
        "resourceflavors",
        "workloads",
        "workloadpriorityclasses",
    ];
    vec![
        rule(KUEUE, &watched, &["list", "watch"]),
        rule(KUEUE, &["admissionchecks/status", "workloads/status"], &["patch"]),
        rule(KUEUE, &["multikueueconfigs"], &["create", "patch", "delete"]),
    ]
}

fn kueue_clusters() -> Vec<Value> {
    vec![
        rule(KUEUE, &["multikueueclusters"], &["create", "patch", "delete"]),
        named(&["multikueue"], rule("", &["secrets"], &["list", "watch"])),
    ]
}

fn kueue_kubeconfigs() -> Vec<Value> {
    vec![rule("", &["secrets"], &["list", "watch", "create", "patch", "delete"])]
}

/// What the CLI needs in order to reach the hub through the API server.
fn client() -> Vec<Value> {
    vec![
        named(&[CA_NAME], rule("", &["configmaps"], &["get"])),
        named(&[HUB_NAME], rule("", &["services"], &["get"])),
        rule("", &["pods"], &["get", "list"]),
        rule("", &["pods/portforward"], &["get", "create"]),
    ]
}

impl Installation {
    pub(super) fn rbac(&self) -> Vec<Value> {
        let settings = &self.configuration.settings;
        let is_on = |key| settings.get(key).is_some_and(|value| value == true);
        let mut objects = vec![self.local("v1/ServiceAccount", HUB_NAME, json!({}))];
        objects.extend(self.grant(None, HUB_NAME, scheduling()));
        objects.extend(self.grant(Some(&self.lease_namespace), "placement-hub-election", election()));
        // Kubernetes' own Role for reading the API server's client CA.
        let reader = "extension-apiserver-authentication-reader";
        objects.push(self.binding(Some("kube-system"), "placement-hub-client-ca", reader));
        // Bound to nobody here.
        objects.push(self.role(Some(&self.namespace), "placement-hub-client", client()));
        if is_on("kueue") {
            objects.extend(self.grant(None, "placement-hub-kueue", kueue()));
        }
        if is_on("kueueClusters") {
            let namespace = settings.get("kueueNamespace").and_then(Value::as_str).unwrap_or("kueue-system");
            objects.extend(self.grant(None, "placement-hub-kueue-clusters", kueue_clusters()));
            objects.extend(self.grant(Some(namespace), "placement-hub-kueue-clusters", kueue_kubeconfigs()));
        }
        objects
    }

    /// In one namespace, or in all.
    fn grant(&self, namespace: Option<&str>, name: &str, rules: Vec<Value>) -> [Value; 2] {
        [self.role(namespace, name, rules), self.binding(namespace, name, name)]
    }

    fn role(&self, namespace: Option<&str>, name: &str, rules: Vec<Value>) -> Value {
        self.object(&format!("{RBAC}/v1/{}", role_kind(namespace)), namespace, name, json!({"rules": rules}))
    }

    fn binding(&self, namespace: Option<&str>, name: &str, role: &str) -> Value {
        let body = json!({
            "roleRef": {"apiGroup": RBAC, "kind": role_kind(namespace), "name": role},
            "subjects": [{"kind": "ServiceAccount", "namespace": self.namespace, "name": HUB_NAME}],
        });
        self.object(&format!("{RBAC}/v1/{}Binding", role_kind(namespace)), namespace, name, body)
    }
}

fn role_kind(namespace: Option<&str>) -> &'static str {
    if namespace.is_some() { "Role" } else { "ClusterRole" }
}
