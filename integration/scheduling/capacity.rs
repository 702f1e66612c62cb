//! Placing by capacity.

use serde_json::{Value, json};

use crate::rig::{ApiServer, Consumer, Hub, View, objects, until};

const PLACEMENTS: [&str; 4] = ["team/job-a", "team/job-b", "team/job-c", "team/job-d"];

fn expansions(view: &View) -> Vec<&Value> {
    let messages = PLACEMENTS.iter().map(|name| &view.condition(name, "ExpansionRequested")["message"]);
    messages.filter(|message| !message.is_null()).collect()
}

#[tokio::test]
async fn three_of_four_gpu_jobs_are_placed_and_the_fourth_waits_for_room() {
    let api = ApiServer::start().await;
    let consumer = Consumer::start(&api).await;
    api.apply_all(objects::bound_set("team")).await;
    for (name, gpus) in [("large", "8"), ("small", "4")] {
        api.apply(objects::cluster(name, json!({}))).await;
        api.patch_status("ManagedCluster", name, json!({"allocatable": {"nvidia.com/gpu": gpus}})).await;
    }
    let mut hub = Hub::on(&api).start().await;
    for name in PLACEMENTS {
        let mut job = objects::placement(name, json!({"numberOfClusters": 1}));
        job["metadata"]["annotations"] = json!({"placement-hub/requests": "nvidia.com/gpu=4"});
        api.apply(job).await;
    }
    consumer.until("an expansion request", |view| !expansions(view).is_empty()).await;
    for (name, clusters) in PLACEMENTS.into_iter().zip([&["small"][..], &["large"], &["large"], &[]]) {
        consumer.expect(name, clusters).await;
    }
    assert_eq!(expansions(&consumer.view()), ["large needs 4 more nvidia.com/gpu"]);
    until("its Event", async || {
        let events = api.text("/apis/events.k8s.io/v1/namespaces/team/events").await.unwrap();
        events.matches("large needs 4 more").count() == 1
    })
    .await;

    let (mark, writes) = (consumer.mark(), consumer.view().decision_writes);
    hub.kill();
    api.release_leases().await;
    hub.resume().await;
    until("the new process to schedule", async || hub.metric("placement_hub_placements").await == Some(4.0)).await;
    assert_eq!((consumer.mark(), consumer.view().decision_writes), (mark, writes));

    api.delete("Placement", "team/job-a").await;
    consumer.expect("team/job-d", &["small"]).await;
    consumer.until("the request to close", |view| expansions(view).is_empty()).await;
}
