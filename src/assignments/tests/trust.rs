//! What counts as evidence, and whose word is taken.

use serde_json::{Value, json};

use super::*;
use crate::api::keys;

fn web(annotations: Value, conditions: Value) -> Object {
    let json = json!({
        "metadata": {"namespace": "apps", "name": "web", "uid": "web", "annotations": annotations},
        "status": {"numberOfSelectedClusters": 0, "conditions": conditions},
    });
    Object::decode(Kind::Placement, &json.to_string()).unwrap()
}

fn outsiders() -> Object {
    web(json!({keys::SCHEDULING_DISABLED: "true"}), json!([]))
}

fn satisfied(generation: Option<i64>) -> Value {
    json!([{
        "type": "PlacementSatisfied", "status": "False", "reason": "NoManagedClusterMatched", "message": "",
        "lastTransitionTime": "2027-01-01T00:00:00Z", "observedGeneration": generation,
    }])
}

fn empty_slice() -> Object {
    Object::Decision(
        Decision { meta: meta("apps", "web-1"), placement: Some("web".into()), ..Decision::default() }.into(),
    )
}

fn inventory(set: Object) -> Vec<Object> {
    vec![cluster("a", "prod"), cluster("x", "other"), set, binding("prod")]
}

async fn start(objects: impl IntoIterator<Item = Object>) -> Replica {
    Replica::start(inventory(set("prod")).into_iter().chain(objects).collect()).await
}

#[tokio::test(start_paused = true)]
async fn an_only_slice_that_another_writer_remakes_is_no_removal() {
    let only = slice("web-1", OCM, (0, ""), &["a"]);
    let once_ours = web(json!({keys::SCHEDULING_DISABLED: "true"}), satisfied(Some(1)));
    for placement in [outsiders(), once_ours, web(json!({}), json!([])), web(json!({}), satisfied(None))] {
        let replica = start([placement, only.clone()]).await;
        replica.delete(only.clone(), 11).await;
        assert_eq!(replica.has("a").await, "web@0");
        replica.apply(empty_slice(), 12).await;
        assert_eq!(replica.has("a").await, "web@0");
        wait(11).await;
        assert_eq!(replica.has("a").await, "");
    }
}

#[tokio::test(start_paused = true)]
async fn a_fresh_replica_believes_an_empty_slice_only_of_the_hub() {
    let handed_over = json!({keys::SCHEDULING_DISABLED: "true", keys::SCHEDULER: HUB_NAME});
    for (placement, answer) in [
        (web(json!({}), satisfied(Some(1))), ""),
        (web(handed_over, satisfied(Some(1))), ""),
        (outsiders(), "unavailable"),
    ] {
        assert_eq!(start([placement, empty_slice()]).await.has("a").await, answer);
    }
}

#[tokio::test(start_paused = true)]
async fn a_broken_set_keeps_its_last_good_selector() {
    for (placement, writer) in [(outsiders(), HUB_NAME), (outsiders(), OCM), (placement("web", "web", 0), HUB_NAME)] {
        let replica = start([placement]).await;
        wait(11).await;
        replica.apply(broken_set("prod"), 11).await;
        replica.apply(slice("web-1", writer, (0, ""), &["a", "x"]), 12).await;
        assert_eq!([replica.has("a").await, replica.has("x").await], ["web@0", ""]);
        replica.apply(cluster("a", "other"), 13).await;
        wait(11).await;
        assert_eq!(replica.has("a").await, "web@0", "the scheduler holds it too");
    }
}

#[tokio::test(start_paused = true)]
async fn a_set_that_was_never_readable_admits_nothing_new_from_an_outsider() {
    for writer in [HUB_NAME, OCM] {
        let replica = Replica::start(
            [inventory(broken_set("prod")), vec![outsiders(), slice("web-1", writer, (0, ""), &["a"])]].concat(),
        )
        .await;
        wait(11).await;
        replica.apply(slice("web-1", writer, (0, ""), &["a", "x"]), 11).await;
        assert_eq!(replica.has("x").await, "");
        assert_eq!(replica.has("a").await, "unavailable", "it may be running the workload");
    }
}

#[tokio::test(start_paused = true)]
async fn the_silence_of_a_dead_watch_releases_no_removal() {
    let back = slice("web-3", OCM, (0, ""), &["a"]);
    for unreachable in [true, false] {
        let replica = Replica::start(fleet(OCM)).await;
        replica.apply(slice("web-1", OCM, (0, ""), &[]), 11).await;
        wait(1).await;
        replica.server.lock().unreachable = unreachable;
        replica.server.lock().store(&Update::Applied(back.clone()));
        wait(35).await;
        assert_eq!(replica.has("a").await, "web@0");

        replica.server.lock().unreachable = false;
        replica.server.lock().store(&Update::Deleted(back.clone()));
        wait(2).await;
        assert_eq!(replica.has("a").await, "");
    }
}

#[tokio::test(start_paused = true)]
async fn a_tenants_watch_ends_with_its_binding() {
    let replica = Replica::start(fleet(HUB_NAME)).await;
    let tenant = Question { by_spoke: false, through: Some("apps".into()), ..question("c") };
    let mut watch = replica.assignments.subscribe(tenant, None);
    assert_eq!(told(&mut watch).await, "");
    replica.delete(binding("prod"), 11).await;
    assert_eq!(told(&mut watch).await, "denied");
}
