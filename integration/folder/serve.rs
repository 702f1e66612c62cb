//! `serve -f`, as a process, seen by a spoke.

use std::fs;

use serde_json::json;

use super::{run, yaml};
use crate::rig::objects::{bound_set, cluster, placement};
use crate::rig::{Hub, scratch, until};

/// Whether the cluster is to run the Placement, or nothing if the hub gives no answer.
fn runs(hub: &Hub, cluster: &str, placement: &str) -> Option<bool> {
    let data_dir = hub.data_dir.to_str().unwrap();
    let answer = run(&hub.data_dir, &["assignments", cluster, "--server", &hub.url(), "--data-dir", data_dir], "");
    (answer.code == 0).then(|| answer.stdout.contains(placement))
}

#[tokio::test]
async fn edits_are_followed_and_neither_a_broken_file_nor_a_kill_moves_a_workload() {
    let folder = scratch();
    let at = |name| folder.path().join(name);
    let clusters = |names: &[&str]| yaml(names.iter().map(|name| cluster(name, json!({}))));
    fs::write(at("clusters.yaml"), clusters(&["b"])).unwrap();
    fs::write(at("sets.yaml"), yaml(bound_set("shop"))).unwrap();
    fs::write(at("one.yaml"), yaml([placement("shop/checkout", json!({"numberOfClusters": 1}))])).unwrap();
    fs::write(at("all.yaml"), yaml([placement("shop/monitoring", json!({}))])).unwrap();
    let mut hub = Hub::on_folder(folder.path()).start().await;
    until("the first decision", async || runs(&hub, "b", "checkout") == Some(true)).await;

    // As an editor saves. Decided afresh, `a` would win by its name.
    fs::write(at(".clusters.yaml.tmp"), clusters(&["a", "b"])).unwrap();
    fs::rename(at(".clusters.yaml.tmp"), at("clusters.yaml")).unwrap();
    until("the new cluster to be selected", async || runs(&hub, "a", "monitoring") == Some(true)).await;

    fs::write(at("clusters.yaml"), "kind: ManagedCluster\n\tname: a\n").unwrap();
    hub.wait_for_log("clusters.yaml:2: not valid YAML").await;
    hub.kill();
    hub.resume().await;
    // Once a new Placement has been decided, the restarted hub has acted on what it holds.
    fs::write(at("new.yaml"), yaml([placement("shop/logging", json!({}))])).unwrap();
    until("the new Placement", async || runs(&hub, "a", "logging") == Some(true)).await;
    assert_eq!([runs(&hub, "a", "checkout"), runs(&hub, "b", "checkout")], [Some(false), Some(true)]);

    fs::remove_file(at("one.yaml")).unwrap();
    until("the removed Placement to be withdrawn", async || runs(&hub, "b", "checkout") == Some(false)).await;

    let mut second = Hub::on_folder(folder.path()).arg("--data-dir").arg(&hub.data_dir).spawn();
    assert!(!second.exited().await.success());
    assert!(second.log().contains("another hub is using"), "{}", second.log());
}
