//! Kueue's objects, and what its controller would write.

use std::path::Path;

use http::Method;
use placement_hub::api::GROUP;
use serde_json::{Value, json};

use crate::rig::{ApiServer, Refusal, objects, path, until};

/// Names a folder with Kueue's real CRDs. Without it, small stand-ins are used.
const REAL_CRDS: &str = "PLACEMENT_HUB_TEST_KUEUE_CRDS";
const KUEUE: &str = "kueue.x-k8s.io";
const KINDS: [&str; 9] = [
    "AdmissionCheck",
    "ClusterQueue",
    "LocalQueue",
    "MultiKueueCluster",
    "MultiKueueConfig",
    "ProvisioningRequestConfig",
    "ResourceFlavor",
    "Workload",
    "WorkloadPriorityClass",
];
const LONG_AGO: &str = "2020-01-01T00:00:00Z";

pub const NAMESPACE: &str = "kueue-system";
pub const GPU: &str = "nvidia.com/gpu";

/// As the rig takes a kind of Kueue's.
pub fn kind(name: &str) -> String {
    format!("{KUEUE}/v1beta2/{name}")
}

pub async fn install_crds(api: &ApiServer) {
    for name in KINDS {
        let collection = path(&kind(name), "");
        let plural = collection.rsplit('/').next().unwrap();
        let crd = match std::env::var_os(REAL_CRDS) {
            Some(folder) => {
                let file = Path::new(&folder).join(format!("{KUEUE}_{plural}.yaml"));
                let mut crd: Value = serde_saphyr::from_str(&std::fs::read_to_string(file).unwrap()).unwrap();
                crd.as_object_mut().unwrap().remove("status");
                crd
            }
            None => stand_in(name, plural),
        };
        api.apply(crd).await;
    }
    for name in KINDS {
        until(name, async || api.text(&path(&kind(name), "")).await.is_ok()).await;
    }
}

/// Keeps what matters to the hub: the status subresource, the lists' keys, and the limits.
fn stand_in(name: &str, plural: &str) -> Value {
    let open =
        |properties| json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true, "properties": properties});
    let keyed = |key: &str, required: &[&str]| {
        let mut item = open(required.iter().map(|&field| (field, json!({"type": "string"}))).collect());
        item["required"] = json!(required);
        json!({"type": "array", "x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": [key], "items": item})
    };
    let names = |least| json!({"type": "array", "minItems": least, "maxItems": 20, "items": {"type": "string"}});
    let mut status = open(json!({
        "conditions": keyed("type", &["type", "status", "reason", "message", "lastTransitionTime"]),
        "admissionChecks": keyed("name", &["name", "state", "message", "lastTransitionTime"]),
        "admission": open(json!({"podSetAssignments": keyed("name", &["name"])})),
        "nominatedClusterNames": names(0),
        "clusterName": {"type": "string"},
    }));
    status["x-kubernetes-validations"] =
        json!([{"rule": "!has(self.clusterName) || !has(self.nominatedClusterNames)"}]);
    let schema = open(json!({"spec": open(json!({"clusters": names(1)})), "status": status}));
    let spec = json!({
        "group": KUEUE,
        "names": {"kind": name, "plural": plural},
        "scope": if matches!(name, "LocalQueue" | "Workload") { "Namespaced" } else { "Cluster" },
        "versions": [{
            "name": "v1beta2", "served": true, "storage": true,
            "subresources": {"status": {}},
            "schema": {"openAPIV3Schema": schema},
        }],
    });
    objects::object("CustomResourceDefinition", &format!("{plural}.{KUEUE}"), json!({"spec": spec}))
}

pub fn object(kind: &str, key: &str, body: Value) -> Value {
    let mut object = objects::object(kind, key, body);
    object["apiVersion"] = format!("{KUEUE}/v1beta2").into();
    object
}

pub fn condition(kind: &str, holds: bool) -> Value {
    let status = if holds { "True" } else { "False" };
    json!({"type": kind, "status": status, "reason": kind, "message": "by Kueue", "lastTransitionTime": LONG_AGO})
}

pub fn gpu_cluster(name: &str, gpus: u32, labels: Value) -> Value {
    let mut cluster = objects::cluster(name, labels);
    cluster["status"] = json!({"allocatable": {GPU: gpus.to_string()}, "capacity": {GPU: gpus.to_string()}});
    cluster
}

/// A MultiKueueCluster, as Kueue reports it.
pub fn worker(name: &str, connected: bool) -> Value {
    let spec = json!({"clusterSource": {"kubeConfig": {"locationType": "Secret", "location": name}}});
    object("MultiKueueCluster", name, json!({"spec": spec, "status": {"conditions": [condition("Active", connected)]}}))
}

/// The check `<placement>-placement`, as written for OCM's add-on, and Kueue's own, `<placement>-multikueue`.
pub fn checks(placement: &str) -> [Value; 2] {
    let check = |suffix, controller: &str, group: &str, kind: &str| {
        let spec =
            json!({"controllerName": controller, "parameters": {"apiGroup": group, "kind": kind, "name": placement}});
        object("AdmissionCheck", &format!("{placement}-{suffix}"), json!({"spec": spec}))
    };
    [
        check("placement", "open-cluster-management.io/placement", GROUP, "Placement"),
        check("multikueue", "kueue.x-k8s.io/multikueue", KUEUE, "MultiKueueConfig"),
    ]
}

/// A Workload without a status.
pub fn workload(key: &str) -> Value {
    let pod = json!({"spec": {"containers": [{"name": "main", "image": "job"}]}});
    object(
        "Workload",
        key,
        json!({"spec": {"queueName": "jobs", "podSets": [{"name": "main", "count": 1, "template": pod}]}}),
    )
}

/// The status of a Workload whose quota is reserved, in a queue with the [`checks`] of `placement`.
pub fn reservation(placement: &str, gpus: i32, flavor: &str) -> Value {
    let pending = |suffix| json!({"name": format!("{placement}-{suffix}"), "state": "Pending", "message": "", "lastTransitionTime": LONG_AGO});
    let assignment =
        json!({"name": "main", "count": 1, "flavors": {GPU: flavor}, "resourceUsage": {GPU: gpus.to_string()}});
    json!({
        "conditions": [condition("QuotaReserved", true)],
        "admission": {"clusterQueue": placement, "podSetAssignments": [assignment]},
        "admissionChecks": [pending("multikueue"), pending("placement")],
    })
}

/// Applies a Workload's status under Kueue's field manager.
pub async fn apply_as_kueue(api: &ApiServer, key: &str, status: Value) -> Result<Value, Refusal> {
    let url = format!("{}/status?fieldManager=kueue-admission&force=true", path(&kind("Workload"), key));
    api.request(
        Method::PATCH,
        &url,
        "application/apply-patch+yaml",
        &object("Workload", key, json!({"status": status})),
    )
    .await
}
