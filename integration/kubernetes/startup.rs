//! Starting: what goes wrong, and what a good start shows.

use std::net::{SocketAddr, TcpListener};
use std::path::Path;

use serde_json::{Value, json};

use crate::rig::{ApiServer, Hub, HubBuilder, Setup, User, eventually, free_address, http_get, objects, scratch};

/// The hub gives up, with one message that holds each of `words`.
async fn assert_refuses(hub: HubBuilder, words: &[&str]) {
    let mut hub = hub.args(["--log-level", "warn"]).spawn();
    assert_eq!(hub.exited().await.code(), Some(2));
    let log = hub.log();
    let errors: Vec<_> = log.lines().filter(|line| line.starts_with("error: ")).collect();
    assert!(matches!(errors[..], [error] if words.iter().all(|word| error.contains(word))), "expected {words:?}");
}

#[tokio::test]
async fn each_bad_start_gets_one_message_that_names_the_cause() {
    let users = vec![User::new("stranger", &[])];
    let api = ApiServer::start_with(Setup { without_crds: true, users, ..Setup::default() }).await;
    assert_refuses(Hub::on(&api), &["lacks the CRD", "managedclusters.", "placementdecisions."]).await;
    api.install_crds().await;

    let nowhere = format!("https://{}", free_address());
    let through = |kubeconfig: std::path::PathBuf| Hub::with_kubeconfig(&kubeconfig);
    assert_refuses(through(api.kubeconfig_with_server(&nowhere)), &["cannot reach", &nowhere, "refused"]).await;
    assert_refuses(through(api.kubeconfig_with_token("wrong")), &["rejects the credentials"]).await;
    assert_refuses(through(api.kubeconfig_with_token(&api.token("stranger"))), &["cannot list", "stranger"]).await;
    assert_refuses(Hub::with_kubeconfig(Path::new("absent.yaml")), &["kubeconfig absent.yaml"]).await;
    assert_refuses(Hub::on(&api).args(["--context", "other"]), &["context", "other"]).await;
    assert_refuses(Hub::on(&api).args(["--lease-namespace", "typo"]), &["cannot use the Leases", "typo"]).await;
    let as_admin = Hub::with_kubeconfig(&api.kubeconfig);
    assert_refuses(as_admin.args(["--lease-namespace", "typo"]), &["namespace typo does not exist"]).await;
    assert_refuses(Hub::on(&api).args(["--resync-period", "10"]), &["--resync-period", "such as 10m"]).await;
    assert_refuses(Hub::on(&api).arg("--data-dir").arg(api.kubeconfig.join("data")), &["--data-dir"]).await;

    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = taken.local_addr().unwrap().to_string();
    for flag in ["--http-listen", "--grpc-listen"] {
        assert_refuses(Hub::on(&api).args([flag, &address]), &[&address, "in use"]).await;
    }

    api.delete("CustomResourceDefinition", "addonplacementscores.cluster.open-cluster-management.io").await;
    eventually("the CRD to go", async || api.get("AddOnPlacementScore", "").await.is_none().then_some(())).await;
    assert_refuses(Hub::on(&api), &["the CRD of AddOnPlacementScore ("]).await;
    assert_eq!(api.list("Lease", crate::rig::LEASE_NAMESPACE).await, [] as [Value; 0], "a failed start stores no mode");
}

#[tokio::test]
async fn port_zero_works_and_the_log_has_the_addresses() {
    let folder = scratch();
    std::fs::write(folder.path().join("east.json"), objects::cluster("east", json!({})).to_string()).unwrap();
    let any = ["--grpc-listen", "127.0.0.1:0", "--http-listen", "127.0.0.1:0", "--log-format", "json"];
    let mut hub = Hub::on_folder(folder.path()).args(any).spawn();
    hub.wait_for_log("listening").await;
    hub.wait_for_log("The console is at").await;
    let log = hub.log();
    let lines = log
        .lines()
        .filter(|line| !line.starts_with("The console is at"))
        .map(|line| serde_json::from_str(line).unwrap())
        .collect::<Vec<Value>>();
    let listening = lines.iter().find(|line| line["message"] == "listening").unwrap();
    let address = |name: &str| listening[name].as_str().unwrap().parse::<SocketAddr>().unwrap();
    tokio::net::TcpStream::connect(address("grpc")).await.unwrap();
    hub.http = address("http");
    hub.ready().await;
    assert_eq!(http_get(hub.http, "/healthz").await, Some((200, "ok\n".into())));
    assert!(hub.is_leader().await);
    assert!(hub.terminate().await.success());

    let silent = Hub::on_folder(folder.path()).args(["--http-listen", "off"]).spawn();
    silent.wait_for_log("http=off").await;
    assert_eq!(http_get(silent.http, "/healthz").await, None);
}

#[tokio::test]
async fn the_demo_schedules_its_example_and_suggests_commands() {
    let mut hub = Hub::running("demo").start().await;
    hub.wait_for_log("assignments aws-us-east-1 --watch").await;
    let written = r#"placement_hub_writes_total{target="status",result="ok"}"#;
    eventually("a status to be written", async || hub.metric(written).await).await;
    assert!(hub.data_dir.join("fleet/clusters.yaml").exists());
    hub.signal("INT");
    assert!(hub.exited().await.success());
}
