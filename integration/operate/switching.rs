//! Shadow, takeover and handback, beside a stand-in for OCM's controller that holds its Lease and does nothing else.

use std::collections::BTreeSet;
use std::time::Duration;

use placement_hub::api::keys;
use serde_json::{Value, json};

use super::{Waiting, run};
use crate::rig::objects::{bound_set, cluster, object, placement, unreachable};
use crate::rig::{self, ApiServer, Consumer, Hub};

const LOCK: &str = "open-cluster-management-hub/placement-lock";
const MANAGER: &str = "operator.open-cluster-management.io/v1/ClusterManager";
const OCM_IMAGE: &str = "example.com/ocm/placement:v1";

/// Takes the Lease for an hour or, with no name, releases it.
async fn hold_lock(api: &ApiServer, holder: &str) {
    let now = format!("{:.6}", jiff::Timestamp::now());
    let spec = json!({"holderIdentity": holder, "leaseDurationSeconds": 3600, "renewTime": now});
    api.apply(object("Lease", LOCK, json!({"spec": spec}))).await;
}

async fn install_operator(api: &ApiServer) {
    let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
    let spec = json!({
        "group": "operator.open-cluster-management.io",
        "scope": "Cluster",
        "names": {"kind": "ClusterManager", "plural": "clustermanagers"},
        "versions": [{"name": "v1", "served": true, "storage": true, "schema": schema}],
    });
    let name = "clustermanagers.operator.open-cluster-management.io";
    api.apply(object("CustomResourceDefinition", name, json!({"spec": spec}))).await;
    let manager = json!({
        "apiVersion": "operator.open-cluster-management.io/v1",
        "kind": "ClusterManager",
        "metadata": {"name": "cluster-manager"},
        "spec": {"placementImagePullSpec": OCM_IMAGE, "workImagePullSpec": "example.com/ocm/work:v1"},
    });
    rig::until("the ClusterManager", async || api.post(&rig::path(MANAGER, ""), &manager).await.is_ok()).await;
}

async fn manager(api: &ApiServer) -> (Value, Value) {
    let mut manager = api.get(MANAGER, "cluster-manager").await.unwrap();
    (manager["spec"].take(), manager["metadata"]["annotations"].take())
}

fn waves(consumer: &Consumer, placement: &str) -> Vec<String> {
    consumer.view().groups(placement).values().map(|clusters| clusters.iter().cloned().collect()).collect()
}

async fn join(api: &ApiServer, consumer: &Consumer, name: &str, placement: &str) {
    api.apply(cluster(name, json!({}))).await;
    consumer.until("a cluster to join", |view| view.selected(placement).contains(name)).await;
}

async fn status(api: &ApiServer, hub: &Hub) -> Value {
    let ended = run(api, &["status", "-o", "json", "--http-address", &hub.http.to_string()]).await;
    let status: Value = serde_json::from_str(&ended.text).unwrap();
    assert_eq!(ended.code == 0, status["problems"] == json!([]), "{status}");
    status
}

#[tokio::test]
async fn from_shadow_to_takeover_and_back() {
    let api = ApiServer::start().await;
    let consumer = Consumer::start(&api).await;
    install_operator(&api).await;
    hold_lock(&api, "ocm-1").await;
    api.apply_all(bound_set("team").into_iter().chain(["w", "x", "y", "z"].map(|name| cluster(name, json!({}))))).await;
    let in_pairs = json!({"decisionStrategy": {"groupStrategy": {"clustersPerDecisionGroup": 2}}});
    api.apply_all(["team/one", "team/rest"].map(|key| placement(key, in_pairs.clone()))).await;
    api.apply(object(
        "Placement",
        "team/theirs",
        json!({"metadata": {"annotations": {keys::SCHEDULING_DISABLED: "true"}}, "spec": {}}),
    ))
    .await;
    run(&api, &["takeover", "--yes", "--image=hub:1"]).await.expect(2, &["no replica holds"]);
    run(&api, &["status"]).await.expect(1, &["no hub has run"]);

    let hub = Hub::on(&api).start().await;
    rig::until("a leader", async || hub.is_leader().await).await;
    a_shadow_outlasts_a_restart_of_ocm(&api, &hub).await;
    one_placement_goes_over_and_back(&api, &consumer).await;
    all_go_over_and_back(&api, &consumer, &hub).await;
    assert!(consumer.view().removals.is_empty(), "{:?}", consumer.view().removals);
    assert_eq!(*consumer.view().selected("team/theirs"), BTreeSet::new());
}

async fn a_shadow_outlasts_a_restart_of_ocm(api: &ApiServer, hub: &Hub) {
    let renewed = async || api.get("Lease", "open-cluster-management-hub/placement-hub").await.unwrap()["spec"].take();
    hold_lock(api, "").await;
    let before = renewed().await;
    rig::until("the leader's next turn", async || renewed().await != before).await;
    assert_eq!(api.get("Lease", LOCK).await.unwrap()["spec"]["holderIdentity"], "");
    hold_lock(api, "ocm-2").await;

    let status =
        rig::eventually("health", async || Some(status(api, hub).await).filter(|it| it["problems"] == json!([]))).await;
    assert_eq!(
        (&status["mode"], &status["writer"], &status["placements"]),
        (&json!("shadow"), &json!("ocm-2"), &json!(3))
    );
    assert_eq!(status["history"]["databaseUp"], true, "{status}");
    assert_eq!(api.controller_writes().await, 0);
}

async fn interrupt(api: &ApiServer, command: &str) {
    let mut switch = Waiting::start(api, &[command, "team/one", "--yes"]);
    switch.says("to be still").await;
    switch.0.kill();
    run(api, &["status"]).await.expect(1, &[&format!("run `placement-hub {command} team/one` again")]);
}

async fn one_placement_goes_over_and_back(api: &ApiServer, consumer: &Consumer) {
    run(api, &["takeover", "team/theirs", "--yes"]).await.expect(2, &["another controller"]);
    run(api, &["takeover", "absent", "--yes"]).await.expect(2, &["no Placement default/absent"]);
    run(api, &["handback", "team/one", "--yes"]).await.expect(2, &["was not handed"]);
    interrupt(api, "takeover").await;
    assert_eq!(api.controller_writes().await, 0);

    // A sync of OCM's that goes on for longer than the command would wait if nothing moved.
    let mut takeover = Waiting::start(api, &["takeover", "one", "-n", "team", "--yes"]);
    takeover.says("to be still").await;
    let late = json!({"metadata": {"labels": {keys::PLACEMENT: "one"}}});
    api.apply(object("PlacementDecision", "team/one-decision-1", late)).await;
    for step in 0..20 {
        let change = json!({"metadata": {"annotations": {"step": step.to_string()}}});
        api.patch("PlacementDecision", "team/one-decision-1", change).await;
        tokio::time::sleep(Duration::from_millis(500)).await;
    }
    assert_eq!(*consumer.view().selected("team/one"), BTreeSet::new());
    api.delete("PlacementDecision", "team/one-decision-1").await;
    let shown = takeover.ended().await.expect(0, &["adds (4): w, x, y, z"]);
    assert!(!shown.contains("team/rest"));
    consumer.expect("team/one", &["w", "x", "y", "z"]).await;
    join(api, consumer, "b", "team/one").await;
    assert_eq!(waves(consumer, "team/one"), ["wx", "yz", "b"]);
    assert_eq!(waves(consumer, "team/rest"), [""; 0]);

    interrupt(api, "handback").await;
    run(api, &["handback", "team/one", "--yes"]).await.expect(0, &["moves to another wave (3)"]);
    rig::until("OCM's layout", async || waves(consumer, "team/one") == ["bw", "xy", "z"]).await;
    assert!(api.get("Placement", "team/one").await.unwrap()["metadata"]["annotations"].is_null());
}

async fn all_go_over_and_back(api: &ApiServer, consumer: &Consumer, hub: &Hub) {
    let untouched = manager(api).await;
    run(api, &["takeover"]).await.expect(2, &["--image"]);
    run(api, &["takeover", "--image=hub:1"]).await.expect(1, &["team/rest", "Take over? [y/N]", "nothing was changed"]);
    run(api, &["takeover", "--image=hub:1", "--dry-run"]).await.expect(0, &["team/rest"]);
    assert_eq!((manager(api).await, &status(api, hub).await["mode"]), (untouched.clone(), &json!("shadow")));

    // A second run must not take the parked image for OCM's own.
    run(api, &["takeover", "--image=hub:1", "--yes", "--timeout=1s"]).await.expect(2, &["ocm-2 to release"]);
    let mut takeover = Waiting::start(api, &["takeover", "--image=hub:2", "--yes"]);
    takeover.says("waiting for ocm-2").await;
    assert_eq!(manager(api).await.0["placementImagePullSpec"], "hub:2");
    assert_eq!(waves(consumer, "team/rest"), [""; 0]);
    hold_lock(api, "").await;
    takeover.ended().await.expect(0, &["this hub writes the decisions"]);
    consumer.expect("team/rest", &["b", "w", "x", "y", "z"]).await;
    join(api, consumer, "a", "team/rest").await;
    consumer.expect("team/one", &["a", "b", "w", "x", "y", "z"]).await;
    assert_eq!(waves(consumer, "team/rest"), ["bw", "xy", "az"]);
    let active = status(api, hub).await;
    assert_eq!(
        (&active["mode"], &active["writer"], &active["ocmParked"]),
        (&json!("active"), &active["leader"], &json!(true))
    );

    let mut handback = Waiting::start(api, &["handback", "--yes"]);
    handback.says("waiting for OCM's controller").await;
    assert_eq!(api.get("Lease", LOCK).await.unwrap()["spec"]["holderIdentity"], "");
    hold_lock(api, "ocm-3").await;
    handback.ended().await.expect(0, &["team/rest", "rewritten into OCM's layout: 2"]);
    for key in ["team/one", "team/rest"] {
        rig::until("OCM's layout", async || waves(consumer, key) == ["ab", "wx", "yz"]).await;
    }
    assert_eq!((manager(api).await, &status(api, hub).await["mode"]), (untouched, &json!("shadow")));
}

#[tokio::test]
async fn on_a_hub_that_never_had_ocm() {
    let api = ApiServer::start_with(rig::Setup { without_account: true, ..rig::Setup::default() }).await;
    let consumer = Consumer::start(&api).await;
    run(&api, &["install"]).await.expect(0, &[]);
    let clusters = ["x", "y", "z"].map(|name| cluster(name, json!({})));
    api.apply_all(bound_set("team").into_iter().chain(clusters).chain([placement("team/web", json!({}))])).await;
    let hub = Hub::with_kubeconfig(&api.kubeconfig).start().await;
    consumer.expect("team/web", &["x", "y", "z"]).await;
    handback_leaves_no_hub_without_a_writer(&api, &consumer, &hub).await;
    takeover_goes_by_what_the_pods_run(&api, &consumer).await;
}

async fn handback_leaves_no_hub_without_a_writer(api: &ApiServer, consumer: &Consumer, hub: &Hub) {
    run(api, &["handback", "--yes"]).await.expect(2, &["nothing was changed", "--ocm-elsewhere"]);
    assert_eq!(status(api, hub).await["mode"], "active");
    let in_vain = ["handback", "--yes", "--ocm-elsewhere", "--timeout=5s"];
    run(api, &in_vain).await.expect(2, &["the mode is active again", "OCM's controller to take"]);
    join(api, consumer, "w", "team/web").await;
}

async fn takeover_goes_by_what_the_pods_run(api: &ApiServer, consumer: &Consumer) {
    const HUB: &str = "placement-hub/placement-hub";
    for name in ["x", "y"] {
        api.patch("ManagedCluster", name, unreachable()).await;
    }
    consumer.until("the brake", |view| view.condition("team/web", "EvictionsHeld")["status"] == "True").await;
    install_operator(api).await;
    run(api, &["takeover", "--dry-run"]).await.expect(0, &["will keep every cluster"]);

    // As kustomize would, which leaves the remembered options as they are.
    let file = api.get("ConfigMap", HUB).await.unwrap()["data"]["config.yaml"].take();
    let file = format!("{}\nevictionBrake: off\n", file.as_str().unwrap());
    api.patch("ConfigMap", HUB, json!({"data": {"config.yaml": file}})).await;
    let mut spec = api.get("Deployment", HUB).await.unwrap()["spec"].take();
    spec["template"]["spec"]["containers"][0]["image"] = "example.com/patched:1".into();
    api.patch("Deployment", HUB, json!({"spec": spec})).await;
    run(api, &["takeover", "--yes"]).await.expect(0, &["drops (", "the image example.com/patched:1"]);

    api.delete("Deployment", HUB).await;
    run(api, &["uninstall"]).await.expect(2, &["is parked"]);
}
