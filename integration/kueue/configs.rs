//! AdmissionChecks and MultiKueueConfigs.

use super::*;

async fn expect_check(api: &ApiServer, name: &str, reason: &str, words: &str) {
    let says = |check: &Value| {
        let condition = &check["status"]["conditions"][0];
        condition["reason"] == reason && condition["message"].as_str().unwrap().contains(words)
    };
    let check = api.wait_for(&kind("AdmissionCheck"), name, says).await;
    assert_eq!(check["status"]["conditions"][0]["status"], if reason == "Active" { "True" } else { "False" });
}

fn best_first(numbers: std::ops::RangeInclusive<u32>) -> Vec<String> {
    numbers.rev().map(|n| format!("c{n:02}")).collect()
}

#[tokio::test]
async fn a_config_follows_its_placement() {
    let api = ApiServer::start().await;
    api.apply_all(objects::bound_set(NAMESPACE)).await;
    api.apply_all((1..=25).map(|n| gpu_cluster(&format!("c{n:02}"), n, json!({"gpu": "yes"})))).await;
    api.apply(by_gpus("gpus", json!({"gpu": "yes"}))).await;
    let mut hub = hub(&api, &["--kueue"]).await.start().await;
    // Placements are served while Kueue is not installed, and Kueue once it is.
    api.wait_for("Placement", "kueue-system/gpus", |it| it["status"]["numberOfSelectedClusters"] == 25).await;
    install_crds(&api).await;
    api.apply_all(checks("gpus")).await;
    expect_config(&api, "gpus", &best_first(6..=25)).await;
    expect_check(&api, "gpus-placement", "Active", "lists 20 of the 25").await;
    assert_idle(&api, &mut hub).await;

    nothing_is_nominated_unless_asked_for(&api).await;
    a_deselected_cluster_stays_until_its_jobs_end(&api).await;
    a_restart_during_an_eviction_drops_no_cluster(&api, &mut hub).await;
    mistakes_are_named_and_what_is_foreign_is_left(&api).await;

    api.delete(&kind("AdmissionCheck"), "gpus-placement").await;
    expect_gone(&api, &kind("MultiKueueConfig"), "gpus").await;
    let foreign = api.get(&kind("MultiKueueConfig"), "taken").await.unwrap();
    assert_eq!(foreign["spec"]["clusters"], json!(["theirs"]));
}

async fn nothing_is_nominated_unless_asked_for(api: &ApiServer) {
    api.apply(worker("c25", true)).await;
    let before = submit(api, workload("team/plain"), reservation("gpus", 1, "any")).await;
    let after = api.wait_for(&kind("Workload"), "team/plain", |it| our_check(it)["state"] == "Ready").await;
    let mut expected = before["status"].clone();
    expected["admissionChecks"][1] = our_check(&after).clone();
    assert_eq!(after["status"], expected);
}

async fn a_deselected_cluster_stays_until_its_jobs_end(api: &ApiServer) {
    run_on(api, "long", "gpus", "c25").await;
    api.label("c25", json!({"gpu": null})).await;
    api.label("c24", json!({"gpu": null})).await;
    expect_config(api, "gpus", &[best_first(5..=23), best_first(25..=25)].concat()).await;
    expect_check(api, "gpus-placement", "Active", "until their jobs end: c25").await;
    finish(api, "long").await;
    expect_config(api, "gpus", &best_first(4..=23)).await;
}

async fn a_restart_during_an_eviction_drops_no_cluster(api: &ApiServer, hub: &mut Hub) {
    hub.terminate().await;
    let mut status = reservation("gpus", 1, "any");
    status["conditions"] = json!([condition("QuotaReserved", true), condition("Evicted", true)]);
    submit(api, workload("team/evicted"), status).await;
    api.label("c23", json!({"gpu": null})).await;
    hub.resume().await;
    expect_check(api, "gpus-placement", "Active", "until their jobs end: c23").await;
    api.delete(&kind("Workload"), "team/evicted").await;
    expect_config(api, "gpus", &best_first(3..=22)).await;
}

async fn mistakes_are_named_and_what_is_foreign_is_left(api: &ApiServer) {
    let bare = json!({"spec": {"controllerName": "open-cluster-management.io/placement"}});
    api.apply(object("AdmissionCheck", "bare", bare)).await;
    expect_check(api, "bare", "BadParameters", "spec.parameters is missing").await;

    api.apply_all(checks("late")).await;
    expect_check(api, "late-placement", "PlacementNotFound", "kueue-system/late").await;
    let mut late = by_gpus("late", json!({}));
    late["metadata"]["annotations"] = json!({"placement-hub/requests": "cpu=lots"});
    api.apply(late).await;
    expect_check(api, "late-placement", "NoClustersAvailable", "\"lots\", for cpu, is not a quantity").await;

    api.apply(object("MultiKueueConfig", "taken", json!({"spec": {"clusters": ["theirs"]}}))).await;
    api.apply(by_gpus("taken", json!({}))).await;
    api.apply_all(checks("taken")).await;
    expect_check(api, "taken-placement", "ConfigNotOwned", "belongs to someone else").await;
    api.delete(&kind("AdmissionCheck"), "taken-placement").await;

    let strategy = json!({"admissionChecks": [{"name": "gpus-placement"}, {"name": "taken-multikueue"}]});
    api.apply(object("ClusterQueue", "crossed", json!({"spec": {"admissionChecksStrategy": strategy}}))).await;
    expect_check(api, "gpus-placement", "Active", "crossed uses the MultiKueueConfig taken instead").await;

    submit(api, workload("team/odd"), reservation("gpus", -1, "any")).await;
    let is_named = |it: &Value| our_check(it)["message"].as_str().unwrap().contains("\"-1\" of nvidia.com/gpu");
    assert_eq!(our_check(&api.wait_for(&kind("Workload"), "team/odd", is_named).await)["state"], "Pending");
}

#[tokio::test]
async fn a_shadow_answers_only_the_checks_of_placements_that_it_was_handed() {
    let api = ApiServer::start().await;
    install_crds(&api).await;
    api.apply_all(objects::bound_set(NAMESPACE)).await;
    let mut handed = by_gpus("handed", json!({}));
    handed["metadata"]["annotations"] = json!({
        "cluster.open-cluster-management.io/experimental-scheduling-disable": "true",
        "placement-hub/scheduler": "placement-hub",
    });
    let theirs = object("MultiKueueConfig", "add-on", json!({"spec": {"clusters": ["east"]}}));
    api.apply_all([gpu_cluster("east", 8, json!({})), handed, by_gpus("add-on", json!({})), theirs]).await;
    api.apply_all(["add-on", "handed"].into_iter().flat_map(checks)).await;
    let _hub = hub(&api, &["--kueue"]).await.args(["--mode", "shadow"]).start().await;
    expect_check(&api, "handed-placement", "Active", "lists 1 of the 1").await;
    assert_eq!(api.get(&kind("AdmissionCheck"), "add-on-placement").await.unwrap()["status"], Value::Null);
}
