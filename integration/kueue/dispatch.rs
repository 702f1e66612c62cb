//! The hub as Kueue's external dispatcher.

use super::*;
use crate::kubernetes::proxy::Proxy;

async fn expect_nominated(api: &ApiServer, name: &str, clusters: &[&str]) -> Value {
    let is_nominated = |workload: &Value| workload["status"]["nominatedClusterNames"] == json!(clusters);
    api.wait_for(&kind("Workload"), &format!("team/{name}"), is_nominated).await
}

/// The first remark of a kind about a Workload.
async fn remark(api: &ApiServer, hub: &Hub, kind: &str, name: &str) -> Value {
    eventually(&format!("{kind} of {name}"), async || {
        let mut remarks = command(&hub.data_dir);
        remarks
            .args(["remarks", "-o", "json", "--kind", kind, "--token", &api.token("admin"), "--data-dir"])
            .arg(&hub.data_dir);
        let output = tokio::process::Command::from(remarks).output().await.unwrap();
        let listed: Value = serde_json::from_slice(&output.stdout).ok()?;
        listed["remarks"].as_array()?.iter().find(|it| it["detail"]["workload"] == format!("team/{name}")).cloned()
    })
    .await
}

#[tokio::test]
async fn workloads_go_where_they_fit() {
    let api = ApiServer::start().await;
    install_crds(&api).await;
    api.apply_all(objects::bound_set(NAMESPACE)).await;
    for (name, gpus, model) in [("offline", 16, "a100"), ("large", 8, "a100"), ("small", 4, "t4")] {
        api.apply_all([gpu_cluster(name, gpus, json!({"model": model})), worker(name, name != "offline")]).await;
    }
    api.apply(by_gpus("gpus", json!({}))).await;
    api.apply_all(checks("gpus")).await;
    api.apply(object("ResourceFlavor", "t4", json!({"spec": {"nodeLabels": {"model": "t4"}}}))).await;
    api.apply(object("LocalQueue", "team/held", json!({"spec": {"clusterQueue": "gpus", "stopPolicy": "Hold"}}))).await;
    let dispatcher = hub(&api, &["--kueue"]).await.arg("--kueue-dispatcher");
    let mut hub = dispatcher.clone().arg("--kueue-nomination-timeout=1h").start().await;

    a_nomination_leaves_the_rest_to_kueue(&api, &hub).await;
    placements_and_workloads_share_the_ledger(&api, &mut hub).await;
    the_highest_priority_is_first(&api, &hub).await;
    a_flavor_names_the_hardware(&api).await;
    a_queue_without_a_placement_is_served(&api).await;
    nominations_go_with_the_quota(&api).await;

    hub.terminate().await;
    let hub = dispatcher.arg("--kueue-nomination-timeout=1s").start().await;
    submit(&api, workload("team/unwanted"), reservation("gpus", 1, "any")).await;
    expect_nominated(&api, "unwanted", &["large", "small"]).await;
    api.delete(&kind("Workload"), "team/unwanted").await;
    assert_eq!(
        remark(&api, &hub, "WorkloadWithdrawn", "unwanted").await["detail"]["nominated"],
        json!(["large", "small"])
    );
}

async fn a_nomination_leaves_the_rest_to_kueue(api: &ApiServer, hub: &Hub) {
    let before = submit(api, workload("team/six"), reservation("gpus", 6, "any")).await;
    let mut status = expect_nominated(api, "six", &["large"]).await["status"].take();
    for part in ["admission", "conditions"] {
        assert_eq!(status[part], before["status"][part]);
    }
    assert_eq!(status["admissionChecks"][0], before["status"]["admissionChecks"][0]);
    assert_eq!(status["admissionChecks"][1]["state"], "Ready");

    status.as_object_mut().unwrap().remove("nominatedClusterNames");
    status["clusterName"] = "large".into();
    status["admissionChecks"][0]["state"] = "Ready".into();
    assert_eq!(apply_as_kueue(api, "team/six", status.clone()).await.unwrap()["status"], status);

    let nomination = remark(api, hub, "WorkloadNominated", "six").await;
    assert_eq!((&nomination["cluster"], &nomination["placement"]), (&json!("large"), &json!("gpus")));
    assert_eq!(nomination["detail"]["passedOver"], json!({"offline": "it has no active MultiKueueCluster"}));
    assert_eq!(remark(api, hub, "WorkloadAdmitted", "six").await["cluster"], "large");
}

async fn placements_and_workloads_share_the_ledger(api: &ApiServer, hub: &mut Hub) {
    hub.terminate().await;
    let mut service = objects::placement("kueue-system/service", objects::matching(json!({})));
    service["metadata"]["annotations"] = json!({"placement-hub/requests": "nvidia.com/gpu=4"});
    api.apply(service).await;
    nothing_is_placed_until_the_workloads_are_known(api).await;
    hub.resume().await;
    // Not `large`, of which the Workload has left two.
    let is_answered = |placement: &Value| placement["status"]["conditions"].is_array();
    assert_eq!(
        api.wait_for("Placement", "kueue-system/service", is_answered).await["status"]["numberOfSelectedClusters"],
        2
    );

    submit(api, workload("team/three"), reservation("gpus", 3, "any")).await;
    let reasons = remark(api, hub, "WorkloadWaiting", "three").await["detail"]["passedOver"].take();
    assert_eq!(
        (&reasons["large"], &reasons["small"]),
        (&json!("1 nvidia.com/gpu short"), &json!("3 nvidia.com/gpu short"))
    );
    api.delete("Placement", "kueue-system/service").await;
    expect_nominated(api, "three", &["small"]).await;
    finish(api, "three").await;
}

async fn nothing_is_placed_until_the_workloads_are_known(api: &ApiServer) {
    let proxy = Proxy::new(api.client.clone(), 0);
    proxy.state().unavailable = Some("/workloads");
    let mut hub =
        Hub::with_kubeconfig(&api.kubeconfig_with_server(&proxy.listen(0).await)).arg("--kueue").start().await;
    hub.wait_for_log("leading in active mode").await;
    let failures = proxy.state().failures;
    until("some more attempts", async || proxy.state().failures >= failures + 4).await;
    assert!(hub.terminate().await.success());
    assert_eq!(api.get("Placement", "kueue-system/service").await.unwrap()["status"], Value::Null);
}

async fn the_highest_priority_is_first(api: &ApiServer, hub: &Hub) {
    api.apply(object("WorkloadPriorityClass", "urgent", json!({"value": 100}))).await;
    let (mut low, mut urgent) = (workload("team/low"), workload("team/urgent"));
    low["spec"]["priority"] = 10.into();
    urgent["metadata"]["labels"] = json!({"kueue.x-k8s.io/priority-class": "urgent"});
    for (name, workload) in [("low", low), ("urgent", urgent)] {
        submit(api, workload, reservation("gpus", 6, "any")).await;
        remark(api, hub, "WorkloadWaiting", name).await;
    }
    finish(api, "six").await;
    expect_nominated(api, "urgent", &["large"]).await;
    assert_eq!(api.get(&kind("Workload"), "team/low").await.unwrap()["status"]["nominatedClusterNames"], Value::Null);
    api.delete(&kind("Workload"), "team/urgent").await;
    expect_nominated(api, "low", &["large"]).await;
    finish(api, "low").await;
}

async fn a_flavor_names_the_hardware(api: &ApiServer) {
    let mut picky = workload("team/picky");
    picky["spec"]["queueName"] = "held".into();
    submit(api, picky, reservation("gpus", 1, "t4")).await;
    let held = api.wait_for(&kind("Workload"), "team/picky", |it| our_check(it)["state"] == "Ready").await;
    assert_eq!(held["status"]["nominatedClusterNames"], Value::Null);
    api.patch(&kind("LocalQueue"), "team/held", json!({"spec": {"stopPolicy": "None"}})).await;
    expect_nominated(api, "picky", &["small"]).await;
    finish(api, "picky").await;
}

async fn a_queue_without_a_placement_is_served(api: &ApiServer) {
    let [_, multikueue] = checks("manual");
    let config = object("MultiKueueConfig", "manual", json!({"spec": {"clusters": ["small", "outside"]}}));
    api.apply_all([multikueue, config, worker("outside", true)]).await;
    let mut status = reservation("manual", 6, "any");
    status["admissionChecks"].as_array_mut().unwrap().pop();
    submit(api, workload("team/manual"), status).await;
    expect_nominated(api, "manual", &["outside"]).await;
}

async fn nominations_go_with_the_quota(api: &ApiServer) {
    submit(api, workload("team/paused"), reservation("gpus", 1, "any")).await;
    let mut status = expect_nominated(api, "paused", &["large"]).await["status"].take();
    status["conditions"] = json!([condition("QuotaReserved", false)]);
    status.as_object_mut().unwrap().remove("admission");
    apply_as_kueue(api, "team/paused", status.clone()).await.unwrap();
    status.as_object_mut().unwrap().remove("nominatedClusterNames");
    api.wait_for(&kind("Workload"), "team/paused", |workload| workload["status"] == status).await;
}
