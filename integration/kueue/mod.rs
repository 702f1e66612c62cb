//! Kueue's queues, with the tests in the part of Kueue's controller, and the hub under the rights that `render` gives.

mod configs;
mod dispatch;
pub mod fixtures;
mod workers;

use std::time::Duration;

use serde_json::{Value, json};

use crate::rig::{ApiServer, Hub, HubBuilder, command, eventually, objects, until};
use fixtures::*;

/// `options` are those that `render` and `serve` share.
async fn hub(api: &ApiServer, options: &[&str]) -> HubBuilder {
    let rendered = command(api.folder()).arg("render").args(options).output().unwrap();
    let rendered: Vec<Value> = serde_saphyr::from_multiple(str::from_utf8(&rendered.stdout).unwrap()).unwrap();
    api.apply_all(rendered.into_iter().filter(|object| object["kind"].as_str().unwrap().contains("Role"))).await;
    let token = api.service_account_token("placement-hub/placement-hub").await;
    Hub::with_kubeconfig(&api.kubeconfig_with_token(&token)).args(options)
}

/// A Placement in Kueue's namespace that ranks its clusters by their GPUs.
fn by_gpus(name: &str, labels: Value) -> Value {
    let mut spec = objects::matching(labels);
    let prioritizer = json!({"scoreCoordinate": {"type": "BuiltIn", "builtIn": format!("ResourceAllocatable:{GPU}")}});
    spec["prioritizerPolicy"] = json!({"mode": "Exact", "configurations": [prioritizer]});
    objects::placement(&format!("{NAMESPACE}/{name}"), spec)
}

async fn expect_config(api: &ApiServer, name: &str, clusters: &[impl AsRef<str>]) {
    let clusters: Value = clusters.iter().map(AsRef::as_ref).collect();
    api.wait_for(&kind("MultiKueueConfig"), name, |config| config["spec"]["clusters"] == clusters).await;
}

async fn expect_gone(api: &ApiServer, kind: &str, key: &str) {
    until(&format!("{key} to go"), async || api.get(kind, key).await.is_none()).await;
}

async fn submit(api: &ApiServer, workload: Value, status: Value) -> Value {
    let key = format!("team/{}", api.apply(workload).await["metadata"]["name"].as_str().unwrap());
    apply_as_kueue(api, &key, status).await.unwrap()
}

/// Gives the Workload `team/<name>` to a cluster.
async fn run_on(api: &ApiServer, name: &str, placement: &str, cluster: &str) {
    let mut status = reservation(placement, 1, "any");
    status["clusterName"] = cluster.into();
    submit(api, workload(&format!("team/{name}")), status).await;
    // The hub has seen it once it has answered it.
    api.wait_for(&kind("Workload"), &format!("team/{name}"), |it| our_check(it)["state"] == "Ready").await;
}

async fn finish(api: &ApiServer, name: &str) {
    let conditions = [condition("QuotaReserved", true), condition("Finished", true)];
    api.patch_status(&kind("Workload"), &format!("team/{name}"), json!({"conditions": conditions})).await;
}

fn our_check(workload: &Value) -> &Value {
    let mut states = workload["status"]["admissionChecks"].as_array().unwrap().iter();
    states.find(|state| state["name"].as_str().unwrap().ends_with("-placement")).unwrap()
}

async fn writes(api: &ApiServer) -> u64 {
    api.writes(&["multikueueconfigs", "multikueueclusters", "secrets", "admissionchecks/status", "workloads/status"])
        .await
}

/// Neither a restart nor the time after it leads to a write.
async fn assert_idle(api: &ApiServer, hub: &mut Hub) {
    assert!(hub.terminate().await.success());
    let before = writes(api).await;
    hub.resume().await;
    until("the hub to lead", async || hub.is_leader().await).await;
    tokio::time::sleep(Duration::from_secs(2)).await;
    assert_eq!(writes(api).await, before);
}
