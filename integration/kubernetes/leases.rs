//! Leases and modes, beside a stand-in for OCM's controller.

use jiff::Timestamp;
use placement_hub::api::keys;
use placement_hub::kubernetes::{HUB_LEASE, Leadership, Mode, OCM_LEASE, read_leadership, set_mode};
use serde_json::{Value, json};

use super::proxy::Proxy;
use crate::rig::{ApiServer, Consumer, Hub, LEASE_NAMESPACE, eventually, objects, until};

const OCM: &str = "ocm-controller";
/// Longer than any test waits, so a takeover that happens did not come from a Lease running out.
const FOREVER: [&str; 2] = ["--lease-duration", "1h"];
const BRIEF: [&str; 2] = ["--lease-duration", "5s"];

fn key(lease: &str) -> String {
    format!("{LEASE_NAMESPACE}/{lease}")
}

/// Writes OCM's Lease as its controller does. An empty holder has released it.
async fn as_ocm(api: &ApiServer, holder: &str, seconds: u32) {
    let now = format!("{:.6}", Timestamp::now());
    let spec = json!({"holderIdentity": holder, "leaseDurationSeconds": seconds, "renewTime": now});
    api.apply(objects::object("Lease", &key(OCM_LEASE), json!({"spec": spec}))).await;
}

async fn leadership(api: &ApiServer) -> Leadership {
    read_leadership(&api.client, LEASE_NAMESPACE).await.unwrap()
}

async fn wait_until_active(api: &ApiServer) -> Leadership {
    let holds_both = |now: &Leadership| now.leader.is_some() && now.leader == now.writer;
    eventually("one replica to hold both Leases", async || Some(leadership(api).await).filter(holds_both)).await
}

/// Lets the leader look at both Leases at least once more.
async fn two_renewals(api: &ApiServer) {
    for _ in 0..2 {
        let before = api.get("Lease", &key(HUB_LEASE)).await.unwrap();
        api.wait_for("Lease", &key(HUB_LEASE), |lease| lease["spec"]["renewTime"] != before["spec"]["renewTime"]).await;
    }
}

fn handed_over(mut placement: Value) -> Value {
    placement["metadata"]["annotations"] = json!({keys::SCHEDULING_DISABLED: "true", keys::SCHEDULER: "placement-hub"});
    placement
}

#[tokio::test]
async fn one_process_writes_at_a_time() {
    let api = ApiServer::start().await;
    let consumer = Consumer::start(&api).await;
    api.apply_all(objects::bound_set("team")).await;
    api.apply(objects::cluster("east", json!({}))).await;

    replicas_hand_over_on_a_clean_stop(&api, &consumer).await;
    a_lagging_standby_undoes_nothing(&api, &consumer).await;
    api.delete("Lease", &key(HUB_LEASE)).await;
    let hub = a_shadow_stays_one_until_it_is_told(&api, &consumer).await;
    the_flag_overrides_the_stored_mode(&api, &consumer, hub).await;
}

async fn replicas_hand_over_on_a_clean_stop(api: &ApiServer, consumer: &Consumer) {
    let mut first = Hub::on(api).args(FOREVER).start().await;
    let before = wait_until_active(api).await;
    assert_eq!(before.mode, Some(Mode::Active), "OCM's Lease did not exist");

    let mut second = Hub::on(api).args(FOREVER).start().await;
    second.wait_for_log("standing by").await;
    assert_eq!(leadership(api).await, before);
    assert!(first.terminate().await.success());
    assert_ne!(wait_until_active(api).await.leader, before.leader);

    // OCM's Lease exists now, and the stored mode still counts.
    second.restart().await;
    api.apply(objects::placement("team/first", json!({}))).await;
    consumer.expect("team/first", &["east"]).await;
    assert!(second.terminate().await.success());
    assert_eq!(leadership(api).await, Leadership { mode: Some(Mode::Active), leader: None, writer: None });
}

async fn a_lagging_standby_undoes_nothing(api: &ApiServer, consumer: &Consumer) {
    let proxy = Proxy::new(api.client.clone(), 0);
    let mut first = Hub::on(api).args(FOREVER).start().await;
    wait_until_active(api).await;
    let through_proxy = api.kubeconfig_with_server(&proxy.listen(1).await);
    let mut second = Hub::with_kubeconfig(&through_proxy).args(FOREVER).start().await;
    proxy.let_lag(Some(1));
    api.apply(objects::cluster("north", json!({}))).await;
    consumer.expect("team/first", &["east", "north"]).await;

    assert!(first.terminate().await.success());
    second.wait_for_log("waiting to see what the last leader saw").await;
    api.apply(objects::placement("team/second", json!({}))).await;
    wait_until_active(api).await;
    assert!(!second.is_leader().await);
    proxy.let_lag(None);
    consumer.expect("team/second", &["east", "north"]).await;
    assert!(consumer.view().removals.is_empty(), "{:?}", consumer.view().removals);

    api.delete("ManagedCluster", "north").await;
    consumer.expect("team/second", &["east"]).await;
    assert!(second.terminate().await.success());
}

async fn a_shadow_stays_one_until_it_is_told(api: &ApiServer, consumer: &Consumer) -> Hub {
    as_ocm(api, OCM, 3_600).await;
    api.apply(objects::placement("team/theirs", json!({}))).await;
    let mut hub = Hub::on(api).args(BRIEF).start().await;
    api.apply(handed_over(objects::placement("team/ours", json!({})))).await;
    consumer.expect("team/ours", &["east"]).await;
    assert_eq!(leadership(api).await.mode, Some(Mode::Shadow));

    // OCM's pod restarts, and ours does too while even its Lease is gone.
    as_ocm(api, "", 1).await;
    two_renewals(api).await;
    assert_eq!(leadership(api).await.writer, None);
    api.delete("Lease", &key(OCM_LEASE)).await;
    hub.restart().await;
    two_renewals(api).await;
    assert_eq!(leadership(api).await.writer, None);

    // Told to be active, it waits for a live holder, whose Lease may even be deleted under it.
    as_ocm(api, OCM, 3_600).await;
    set_mode(&api.client, LEASE_NAMESPACE, Mode::Active).await.unwrap();
    hub.wait_for_log("waiting for the Lease").await;
    two_renewals(api).await;
    assert_eq!(leadership(api).await.writer.as_deref(), Some(OCM));
    api.delete("Lease", &key(OCM_LEASE)).await;
    two_renewals(api).await;
    assert_eq!(leadership(api).await.writer, None);
    assert!(!consumer.view().slices.contains_key("team/theirs"));

    // The holder dies.
    as_ocm(api, OCM, 1).await;
    consumer.expect("team/theirs", &["east"]).await;
    wait_until_active(api).await;

    set_mode(&api.client, LEASE_NAMESPACE, Mode::Shadow).await.unwrap();
    until("OCM's Lease to be released", async || leadership(api).await.writer.is_none()).await;
    api.apply(objects::cluster("west", json!({}))).await;
    consumer.expect("team/ours", &["east", "west"]).await;
    two_renewals(api).await;
    assert_eq!(consumer.view().selected("team/theirs").len(), 1);
    hub
}

async fn the_flag_overrides_the_stored_mode(api: &ApiServer, consumer: &Consumer, mut shadow: Hub) {
    let successor = Hub::on(api).args(BRIEF).args(["--mode", "active"]).start().await;
    successor.wait_for_log("standing by").await;
    shadow.kill();
    consumer.expect("team/theirs", &["east", "west"]).await;
    assert_eq!(wait_until_active(api).await.mode, Some(Mode::Active));

    // Someone takes OCM's Lease by force.
    as_ocm(api, OCM, 3_600).await;
    until("the hub to stand back", async || successor.metric("placement_hub_active").await == Some(0.0)).await;
    two_renewals(api).await;
    assert_eq!(leadership(api).await.writer.as_deref(), Some(OCM));
}
