//! `install` and `uninstall`. There is no kubelet and no controller, so the tests play their parts.

use http::Method;
use placement_hub::api::keys;
use serde_json::{Value, json};

use super::rendering::rendered;
use super::{Waiting, run};
use crate::rig::objects::{bound_set, cluster, object, placement};
use crate::rig::{self, ApiServer, Consumer, Hub, LEASE_NAMESPACE, Setup};

const HUB: &str = "placement-hub/placement-hub";
const DATABASE: &str = "placement-hub/placement-hub-database";
const CA: &str = "placement-hub/placement-hub-ca";
const POLICY: &str = "networking.k8s.io/v1/NetworkPolicy";

/// The kind and the key, as the rig takes them.
fn id(object: &Value) -> (String, String) {
    let text = |value: &Value| value.as_str().map(String::from);
    let key = [&object["metadata"]["namespace"], &object["metadata"]["name"]].into_iter().filter_map(text);
    (
        format!("{}/{}", text(&object["apiVersion"]).unwrap(), text(&object["kind"]).unwrap()),
        key.collect::<Vec<_>>().join("/"),
    )
}

async fn versions(api: &ApiServer) -> Vec<Option<Value>> {
    let made = [("Secret", CA), ("Secret", DATABASE), ("ConfigMap", CA)].map(|(kind, key)| (kind.into(), key.into()));
    let mut versions = Vec::new();
    for (kind, key) in rendered(&[]).iter().map(id).chain(made) {
        versions.push(api.get(&kind, &key).await.map(|object| object["metadata"]["resourceVersion"].clone()));
    }
    versions
}

async fn secrets(api: &ApiServer) -> Vec<Value> {
    api.list("Secret", "placement-hub").await
}

async fn roll_out(api: &ApiServer, kind: &str, key: &str, ready: u64) {
    let workload = api.get(kind, key).await.unwrap();
    let (generation, all) = (&workload["metadata"]["generation"], &workload["spec"]["replicas"]);
    let status = json!({
        "observedGeneration": generation, "replicas": all, "updatedReplicas": all, "readyReplicas": ready, "availableReplicas": ready,
    });
    api.patch_status(kind, key, status).await;
}

/// A pod of a workload, as its controller would make it.
fn pod_of(workload: &Value, name: &str) -> Value {
    let namespace = workload["metadata"]["namespace"].as_str().unwrap();
    object("Pod", &format!("{namespace}/{name}"), workload["spec"]["template"].clone())
}

/// One story, since an API server takes long to start.
#[tokio::test]
async fn from_install_to_uninstall() {
    let api = ApiServer::start_with(Setup { without_crds: true, without_account: true, ..Setup::default() }).await;
    install_refuses_what_it_does_not_own(&api).await;
    install_refuses_to_miss_the_lease_of_ocm(&api).await;
    install_waits_for_the_rollout(&api).await;
    a_second_run_writes_nothing(&api).await;
    the_server_accepts_every_variant_and_its_pods(&api).await;
    drift_is_listed_and_repaired(&api).await;
    a_change_of_configuration_rolls_the_pods_and_is_remembered(&api).await;
    openshift_is_detected_and_optional_parts_come_and_go(&api).await;
    a_lost_password_is_not_replaced(&api).await;
    uninstall_keeps_a_scheduler_and_the_data(&api).await;
    uninstall_guards_placements_with_the_deployment_gone(&api).await;
}

async fn install_refuses_what_it_does_not_own(api: &ApiServer) {
    api.apply(object("ClusterRole", "placement-hub", json!({}))).await;
    run(api, &["install"]).await.expect(2, &["does not own", "ClusterRole placement-hub"]);
    run(api, &["install", "--database-secret=absent"]).await.expect(2, &["placement-hub/absent"]);
    assert!(api.get("Namespace", "placement-hub").await.is_none());
    api.delete("ClusterRole", "placement-hub").await;
}

async fn install_refuses_to_miss_the_lease_of_ocm(api: &ApiServer) {
    api.apply(object("Lease", "hosted/placement-lock", json!({}))).await;
    run(api, &["install"]).await.expect(2, &["--lease-namespace=hosted"]);
    run(api, &["install", "--lease-namespace=hotsed"]).await.expect(2, &["is in hosted and not in hotsed"]);
    assert!(api.get("Namespace", "hotsed").await.is_none());
    run(api, &["install", "--lease-namespace=hosted", "--check"]).await.expect(1, &["is missing"]);
    api.delete("Lease", "hosted/placement-lock").await;
}

async fn install_waits_for_the_rollout(api: &ApiServer) {
    // Someone else's copy of one CRD.
    let mut theirs = json!(placement_hub::api::crds()[0]);
    theirs["spec"]["names"]["shortNames"] = json!(["theirs"]);
    let theirs = api.apply(theirs).await;

    run(api, &["install", "--check"]).await.expect(1, &["Deployment placement-hub/placement-hub is missing"]);
    let mut install = Waiting::start(api, &["install", "--wait"]);
    install.says("waiting for StatefulSet").await;
    roll_out(api, "StatefulSet", DATABASE, 1).await;
    roll_out(api, "Deployment", HUB, 1).await;
    install.says("2 of 2 updated, 1 available").await;
    run(api, &["install", "--wait", "--timeout=1s"]).await.expect(2, &["gave up", "1 available"]);
    roll_out(api, "Deployment", HUB, 2).await;
    let text = install.ended().await.expect(0, &["rolled out"]);

    let order = ["CustomResourceDefinition", "Namespace", "Secret", "ServiceAccount", "StatefulSet", "Deployment"];
    assert!(order.map(|kind| text.find(&format!("created {kind}")).unwrap()).is_sorted(), "{text}");
    assert_eq!(text.matches("created CustomResourceDefinition").count(), 5);
    let (kind, key) = id(&theirs);
    assert_eq!(api.get(&kind, &key).await.unwrap()["spec"], theirs["spec"]);
}

async fn a_second_run_writes_nothing(api: &ApiServer) {
    let before = versions(api).await;
    assert!(before.iter().all(Option::is_some));
    run(api, &["install"]).await.expect(0, &["up to date"]);
    run(api, &["install", "--check"]).await.expect(0, &["up to date"]);
    run(api, &["install", "-n", "second"]).await.expect(2, &["belongs to the instance placement-hub"]);
    assert_eq!(versions(api).await, before);
}

async fn the_server_accepts_every_variant_and_its_pods(api: &ApiServer) {
    api.ensure_namespace("kueue-system").await;
    api.apply(object("ServiceAccount", "placement-hub/default", json!({}))).await;
    let dry_run = async |object: &Value| {
        let (kind, key) = id(object);
        let path = format!("{}?dryRun=All&fieldValidation=Strict&fieldManager=test&force=true", rig::path(&kind, &key));
        api.request(Method::PATCH, &path, "application/apply-patch+yaml", object).await
    };
    let others = ["--platform=openshift", "--service-type=LoadBalancer", "--kueue", "--kueue-clusters"];
    for object in [rendered(&[]), rendered(&others)].concat() {
        dry_run(&object).await.unwrap();
        // The namespace enforces `restricted`.
        if object["spec"]["template"].is_object() {
            let mut pod = pod_of(&object, "trial");
            dry_run(&pod).await.unwrap();
            pod["spec"]["securityContext"]["runAsNonRoot"] = false.into();
            assert!(dry_run(&pod).await.unwrap_err().message.contains("restricted"));
        }
    }
}

async fn drift_is_listed_and_repaired(api: &ApiServer) {
    let (secrets_before, certificate) = (secrets(api).await, api.get("ConfigMap", CA).await.unwrap()["data"].take());
    let restarted = json!({"annotations": {"kubectl.kubernetes.io/restartedAt": "2026-01-01T00:00:00Z"}});
    let edit = json!({"replicas": 5, "template": {"metadata": restarted, "spec": {"hostPID": true}}});
    api.patch("Deployment", HUB, json!({"metadata": {"labels": {"team": "platform"}}, "spec": edit})).await;
    api.patch("ClusterRole", "placement-hub", json!({"rules": []})).await;
    api.delete(POLICY, HUB).await;
    api.delete("ConfigMap", CA).await;

    let before = versions(api).await;
    let drift =
        ["differs in spec.replicas, spec.template.spec.hostPID\n", "differs in rules", "NetworkPolicy placement-hub/"];
    assert_eq!(run(api, &["install", "--check"]).await.expect(1, &drift).lines().count(), 4);
    assert_eq!(versions(api).await, before);

    run(api, &["install"]).await.expect(0, &["updated Deployment", "created NetworkPolicy"]);
    run(api, &["install", "--check"]).await.expect(0, &[]);
    let deployment = api.get("Deployment", HUB).await.unwrap();
    assert_eq!(
        (&deployment["spec"]["replicas"], &deployment["metadata"]["labels"]["team"]),
        (&json!(2), &json!("platform"))
    );
    assert_eq!(
        (secrets(api).await, api.get("ConfigMap", CA).await.unwrap()["data"].take()),
        (secrets_before, certificate)
    );
}

async fn a_change_of_configuration_rolls_the_pods_and_is_remembered(api: &ApiServer) {
    let template = async || api.get("Deployment", HUB).await.unwrap()["spec"]["template"].take();
    let before = template().await;
    run(api, &["install", "--resync-period=3m"]).await.expect(0, &["updated ConfigMap"]);
    assert_ne!(template().await, before);
    run(api, &["install"]).await.expect(0, &["up to date"]);
    run(api, &["install", "--resync-period="]).await.expect(0, &[]);
    assert_eq!(template().await, before);
    run(api, &["install", "--lease-namespace=other"]).await.expect(2, &["uninstall first"]);
}

async fn openshift_is_detected_and_optional_parts_come_and_go(api: &ApiServer) {
    let mut constraints = json!(placement_hub::api::crds()[0]);
    constraints["metadata"]["name"] = "securitycontextconstraints.security.openshift.io".into();
    constraints["spec"]["group"] = "security.openshift.io".into();
    constraints["spec"]["names"] =
        json!({"kind": "SecurityContextConstraints", "plural": "securitycontextconstraints"});
    api.apply(constraints).await;
    rig::until("the API group", async || api.text("/apis/security.openshift.io").await.is_ok()).await;
    api.apply(object("Secret", "placement-hub/ours", json!({"stringData": {"url": "postgres://db.invalid/history"}})))
        .await;

    let changes = ["runAsUser", "deleted StatefulSet"];
    run(api, &["install", "--database-secret=ours"]).await.expect(0, &changes);
    assert!(api.get("PersistentVolumeClaim", "placement-hub/placement-hub-history").await.is_some());
    let changes = ["created StatefulSet"];
    run(api, &["install", "--database-secret="]).await.expect(0, &changes);
}

async fn a_lost_password_is_not_replaced(api: &ApiServer) {
    let bound = json!({"spec": {"volumeName": "disk"}});
    api.patch("PersistentVolumeClaim", "placement-hub/placement-hub-history", bound).await;
    let data = api.get("Secret", DATABASE).await.unwrap()["data"].take();
    api.delete("Secret", DATABASE).await;
    run(api, &["install"]).await.expect(2, &["placement-hub-database is missing", "restore the Secret"]);
    assert!(api.get("Secret", DATABASE).await.is_none());
    api.apply(object("Secret", DATABASE, json!({"data": data}))).await;
    run(api, &["install"]).await.expect(0, &["up to date"]);
}

async fn uninstall_guards_placements_with_the_deployment_gone(api: &ApiServer) {
    api.delete(POLICY, DATABASE).await;
    run(api, &["install"]).await.expect(0, &["created Deployment"]);
    api.delete("Deployment", HUB).await;
    let handed_over = json!({keys::SCHEDULING_DISABLED: "true", keys::SCHEDULER: "placement-hub"});
    api.patch("Placement", "team/web", json!({"metadata": {"annotations": handed_over}})).await;
    run(api, &["uninstall"]).await.expect(2, &["handback team/web"]);
}

async fn uninstall_keeps_a_scheduler_and_the_data(api: &ApiServer) {
    api.await_caches().await;
    let consumer = Consumer::start(api).await;
    api.apply_all(bound_set("team").into_iter().chain([cluster("east", json!({})), placement("team/web", json!({}))]))
        .await;
    let account = api.kubeconfig_with_token(&api.service_account_token(HUB).await);
    let mut hub = Hub::with_kubeconfig(&account).start().await;
    consumer.expect("team/web", &["east"]).await;
    api.apply(pod_of(&api.get("Deployment", HUB).await.unwrap(), "replica")).await;

    let before = versions(api).await;
    let advice = run(api, &["uninstall"]).await.expect(2, &["no scheduler", "no sign of OCM's controller"]);
    assert!(!advice.contains("handback"), "{advice}");
    assert_eq!(versions(api).await, before);

    api.patch(POLICY, DATABASE, json!({"metadata": {"labels": {"app.kubernetes.io/managed-by": "Helm"}}})).await;
    let secrets_before = secrets(api).await;
    let mut uninstall = Waiting::start(api, &["uninstall", "--leave-no-scheduler"]);
    uninstall.says("waiting for 1 pods").await;
    assert!(api.get("ServiceAccount", HUB).await.is_some(), "the pod still needs its rights");
    assert!(hub.terminate().await.success());
    api.delete("Pod", "placement-hub/replica").await;
    uninstall.ended().await.expect(1, &["refused to delete NetworkPolicy placement-hub/placement-hub-database"]);

    for object in rendered(&[]) {
        let (kind, key) = id(&object);
        let stays =
            ["v1/Namespace", "v1/PersistentVolumeClaim"].contains(&&*kind) || (&*kind, &*key) == (POLICY, DATABASE);
        let live = api.get(&kind, &key).await.filter(|live| live["metadata"]["deletionTimestamp"].is_null());
        assert_eq!(live.is_some(), stays, "{kind} {key}");
    }
    assert_eq!(secrets(api).await, secrets_before);
    assert_eq!(api.list("PlacementDecision", "team").await.len(), 1);
    assert_eq!(api.list("Lease", LEASE_NAMESPACE).await, [] as [Value; 0]);
}
