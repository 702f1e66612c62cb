//! What the hub reads and writes, and what it leaves alone.

use std::time::Duration;

use futures::StreamExt;
use placement_hub::api::keys;
use placement_hub::kubernetes::{self, ClientOptions, Inventory};
use placement_hub::model::{Update, Version};
use placement_hub::ports::DecisionLog;
use serde_json::{Value, json};

use crate::rig::{ApiServer, Consumer, Hub, PATIENCE, eventually, objects, until};

const SLICE: &str = "team/web-decision-1";

#[tokio::test]
async fn a_running_hub_is_a_careful_client() {
    let api = ApiServer::start().await;
    let consumer = Consumer::start(&api).await;
    api.apply_all(objects::bound_set("team")).await;
    api.apply(objects::cluster("east", json!({"tier": "web"}))).await;
    api.apply(objects::cluster("west", json!({}))).await;
    api.apply(objects::placement("team/web", objects::matching(json!({"tier": "web"})))).await;
    let mut hub = Hub::on(&api).args(["--lease-duration", "10s"]).start().await;
    consumer.expect("team/web", &["east"]).await;

    what_others_add_to_a_slice_is_kept(&api, &consumer).await;
    an_undecodable_object_stops_nothing_and_is_not_deleted(&api, &consumer, &mut hub).await;
    an_idle_hub_writes_only_its_leases(&api, &mut hub).await;
    assert!(hub.terminate().await.success());
    the_decision_log_replays_each_change(&api).await;
    consumer.assert_no_gaps_since(0);
}

async fn what_others_add_to_a_slice_is_kept(api: &ApiServer, consumer: &Consumer) {
    let theirs =
        json!({"labels": {"audit": "yes"}, "annotations": {"note": "mine"}, "finalizers": ["example.com/keep"]});
    api.apply(objects::object("PlacementDecision", SLICE, json!({"metadata": theirs}))).await;
    api.patch("PlacementDecision", SLICE, json!({"metadata": {"labels": {keys::GROUP_NAME: null}}})).await;
    api.label("west", json!({"tier": "web"})).await;
    consumer.expect("team/web", &["east", "west"]).await;

    let slice =
        api.wait_for("PlacementDecision", SLICE, |slice| slice["metadata"]["labels"][keys::GROUP_NAME] == "").await;
    let meta = &slice["metadata"];
    assert_eq!((&meta["labels"]["audit"], &meta["labels"][keys::PLACEMENT]), (&json!("yes"), &json!("web")));
    assert_eq!((&meta["annotations"], &meta["finalizers"]), (&theirs["annotations"], &theirs["finalizers"]));
    assert_eq!(meta["ownerReferences"][0]["name"], "web");
    let fields_of = |manager: &str| {
        let entries = meta["managedFields"].as_array().unwrap().iter().filter(|entry| entry["manager"] == manager);
        entries.map(|entry| entry["fieldsV1"].to_string()).collect::<String>()
    };
    assert!(fields_of("test").contains("f:audit"), "a later apply by its owner must still remove the label: {meta}");
    assert!(fields_of("placement-hub").contains("f:decisions"));

    let about_it =
        |event: &Value| event["involvedObject"]["name"] == "web" && event["reportingComponent"] == "placement-hub";
    until("an Event", async || api.placement_events().await.iter().any(about_it)).await;
}

async fn an_undecodable_object_stops_nothing_and_is_not_deleted(api: &ApiServer, consumer: &Consumer, hub: &mut Hub) {
    let mut east = api.get("ManagedCluster", "east").await.unwrap();
    east["metadata"].as_object_mut().unwrap().remove("resourceVersion");
    east["spec"]["taints"] = json!([{"key": "maintenance", "effect": "NoSelect", "timeAdded": "yesterday"}]);
    api.store(&[east]).await;
    hub.wait_for_log("cannot decode an object").await;
    api.apply(objects::cluster("north", json!({"tier": "web"}))).await;
    consumer.expect("team/web", &["east", "north", "west"]).await;

    // Now it has never been readable.
    hub.restart().await;
    api.delete("ManagedCluster", "north").await;
    consumer.expect("team/web", &["east", "west"]).await;
    api.delete("ManagedCluster", "east").await;
    consumer.expect("team/web", &["west"]).await;
}

async fn an_idle_hub_writes_only_its_leases(api: &ApiServer, hub: &mut Hub) {
    assert!(hub.terminate().await.success());
    let (writes, renewals) = (api.controller_writes().await, api.writes(&["leases"]).await);
    hub.resume().await;
    api.patch_status("ManagedCluster", "west", json!({"version": {"kubernetes": "v1.34.0"}})).await;
    until("some renewals", async || api.writes(&["leases"]).await >= renewals + 6).await;
    assert_eq!(api.controller_writes().await, writes);
}

async fn the_decision_log_replays_each_change(api: &ApiServer) {
    let options = ClientOptions { kubeconfig: Some(api.kubeconfig.clone()), context: None };
    let log = Inventory::open(kubernetes::connect(&options).await.unwrap()).await.unwrap();
    let version = |object: Value| Version(object["metadata"]["resourceVersion"].as_str().unwrap().parse().unwrap());
    let start = version(api.apply(objects::object("PlacementDecision", "team/other", json!({}))).await);
    let edit = version(api.patch("PlacementDecision", "team/other", json!({"metadata": {"labels": {"a": "b"}}})).await);
    api.delete("PlacementDecision", "team/other").await;

    let (mut replay, mut seen) = (log.replay(start), Vec::new());
    while seen.len() < 2 {
        let batch = tokio::time::timeout(PATIENCE, replay.next()).await.unwrap().unwrap();
        let (Update::Reached { .. }, changes) = batch.split_last().unwrap() else { panic!("no end in {batch:?}") };
        seen.extend_from_slice(changes);
    }
    let [Update::Applied(edited), Update::Deleted(deleted)] = &seen[..] else { panic!("{seen:?}") };
    assert!(edited.meta().version == edit && deleted.meta().version > edit);

    for lost in [Version(1), Version(edit.0 + 1_000_000)] {
        let ends = async || tokio::time::timeout(Duration::from_secs(30), log.replay(lost).next()).await.ok();
        assert_eq!(eventually("the replay to end", ends).await, None);
    }
}
