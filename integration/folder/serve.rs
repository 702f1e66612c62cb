//! `serve -f`, as a process.

use std::fs;

use serde_json::{Value, json};

use super::yaml;
use crate::rig::objects::{bound_set, cluster, placement};
use crate::rig::{Hub, scratch, until};

/// Whether the Placement's one slice names the cluster, read from the data dir as `docs/manifests.md` describes it.
fn runs(hub: &Hub, cluster: &str, placement: &str) -> bool {
    let log = fs::read_to_string(hub.data_dir.join("folder/objects.jsonl")).unwrap();
    let lines: Vec<Value> = log.lines().map_while(|line| serde_json::from_str(line).ok()).collect();
    let mut records = lines.iter().flat_map(|line| line.get("records").unwrap_or(line).as_array().unwrap());
    let last = records.rfind(|record| record["manifest"]["metadata"]["name"] == format!("{placement}-decision-1"));
    last.filter(|record| record["deleted"] != true).is_some_and(|record| {
        record["manifest"]["status"]["decisions"]
            .as_array()
            .unwrap()
            .iter()
            .any(|entry| entry["clusterName"] == cluster)
    })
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
    until("the first decision", async || runs(&hub, "b", "checkout")).await;

    // As an editor saves. Decided afresh, `a` would win by its name.
    fs::write(at(".clusters.yaml.tmp"), clusters(&["a", "b"])).unwrap();
    fs::rename(at(".clusters.yaml.tmp"), at("clusters.yaml")).unwrap();
    until("the new cluster to be selected", async || runs(&hub, "a", "monitoring")).await;

    fs::write(at("clusters.yaml"), "kind: ManagedCluster\n\tname: a\n").unwrap();
    hub.wait_for_log("clusters.yaml:2: not valid YAML").await;
    hub.kill();
    hub.resume().await;
    // Once a new Placement has been decided, the restarted hub has acted on what it holds.
    fs::write(at("new.yaml"), yaml([placement("shop/logging", json!({}))])).unwrap();
    until("the new Placement", async || runs(&hub, "a", "logging")).await;
    assert_eq!([runs(&hub, "a", "checkout"), runs(&hub, "b", "checkout")], [false, true]);

    fs::remove_file(at("one.yaml")).unwrap();
    until("the removed Placement to be withdrawn", async || !runs(&hub, "b", "checkout")).await;

    let mut second = Hub::on_folder(folder.path()).arg("--data-dir").arg(&hub.data_dir).spawn();
    assert!(!second.exited().await.success());
    assert!(second.log().contains("another hub is using"), "{}", second.log());
}
