//! What runs in pods, reached as its callers would: an installed hub, and the image in the place of OCM's controller.

use std::fs;
use std::net::SocketAddr;
use std::os::unix::fs::PermissionsExt;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};

use super::{Ended, as_admin, run};
use crate::rig::objects::{bound_set, cluster, placement};
use crate::rig::{self, ApiServer, Consumer, Hub, LEASE_NAMESPACE, Setup, User};

#[tokio::test]
async fn installed_and_parked_pods_answer() {
    let setup = Setup { users: vec![User::new("nobody", &[])], without_account: true, ..Setup::default() };
    let api = ApiServer::start_with(setup).await;
    api.apply_all(bound_set("team").into_iter().chain([cluster("east", json!({})), placement("team/web", json!({}))]))
        .await;
    the_parked_image_answers_and_writes_nothing(&api).await;
    a_kubeconfig_is_enough_to_reach_the_hub(&api).await;
}

async fn the_parked_image_answers_and_writes_nothing(api: &ApiServer) {
    let start = |arguments: &[&str]| {
        let address = rig::free_address();
        let mut command = as_admin(api, &[&["/placement"], arguments, &[&format!("--listen={address}")]].concat());
        (address, rig::Process::spawn(&mut command, api.folder().join(format!("{}.log", arguments[0]))))
    };
    let get = async |address: SocketAddr, path: &str| {
        let server = format!("--server=https://{address}");
        let flags = [&server, "--certificate-authority=", "--insecure-skip-tls-verify"];
        let output = api.kubectl(&[&["get", "--raw", path], &flags[..]].concat()).await;
        output.status.success().then(|| String::from_utf8(output.stdout).unwrap())
    };
    let mut containers =
        [start(&["controller", "--tls-min-version=VersionTLS12"]), start(&["debug", "--disable-leader-election"])];
    for (address, process) in &mut containers {
        rig::until("/healthz", async || {
            process.assert_running();
            get(*address, "/healthz").await.is_some()
        })
        .await;
    }
    let preview = rig::eventually("a preview", async || get(containers[1].0, "/debug/placements/team/web").await).await;
    assert!(preview.contains(r#""filteredClusters":["east"]"#), "{preview}");
    for (_, process) in &mut containers {
        assert!(process.terminate().await.success());
    }
    assert_eq!((api.controller_writes().await, api.list("Lease", LEASE_NAMESPACE).await.len()), (0, 0));
}

/// Runs the hub as its pod would: with the installed configuration, CA and ServiceAccount.
async fn start_as_installed(api: &ApiServer) -> Hub {
    let save = |name: &str, content: &[u8]| {
        fs::write(api.folder().join(name), content).unwrap();
        api.folder().join(name)
    };
    let configuration = api.get("ConfigMap", "hub/placement-hub").await.unwrap();
    let authority = api.get("Secret", "hub/placement-hub-ca").await.unwrap();
    let mounted = |key: &str| save(key, &STANDARD.decode(authority["data"][key].as_str().unwrap()).unwrap());
    Hub::with_kubeconfig(&api.kubeconfig_with_token(&api.service_account_token("hub/placement-hub").await))
        .env(
            "PLACEMENT_HUB_CONFIG",
            save("config.yaml", configuration["data"]["config.yaml"].as_str().unwrap().as_bytes()),
        )
        .env("PLACEMENT_HUB_TLS_CA_CERT_FILE", mounted("tls.crt"))
        .env("PLACEMENT_HUB_TLS_CA_KEY_FILE", mounted("tls.key"))
        .start()
        .await
}

async fn a_kubeconfig_is_enough_to_reach_the_hub(api: &ApiServer) {
    run(api, &["assignments", "east"]).await.expect(2, &["no hub is installed"]);
    run(api, &["install", "-n", "hub"]).await.expect(0, &[]);
    let (consumer, hub) = (Consumer::start(api).await, start_as_installed(api).await);
    consumer.expect("team/web", &["east"]).await;

    // Forwarding takes a kubelet, so this kubectl names the hub's own port.
    let kubectl = api.folder().join("kubectl");
    let script = format!(
        "#!/bin/sh\necho \"$@\" > arguments\necho 'Forwarding from {} -> 8443'\nexec /bin/sleep 600\n",
        hub.grpc
    );
    fs::write(&kubectl, script).unwrap();
    fs::set_permissions(&kubectl, fs::Permissions::from_mode(0o755)).unwrap();
    let ask = |user: Value, flags: &[&str]| {
        let mut kubeconfig: Value = serde_json::from_slice(&fs::read(&api.kubeconfig).unwrap()).unwrap();
        kubeconfig["users"][0]["user"] = user;
        fs::write(api.folder().join("users"), kubeconfig.to_string()).unwrap();
        let mut command = as_admin(api, &[&["assignments", "east"], flags].concat());
        Ended::of(command.env("KUBECONFIG", api.folder().join("users")).env("PATH", api.folder()))
    };

    let admin = json!({"token": api.token("admin")});
    rig::until("an answer", async || ask(admin.clone(), &["--context=test"]).text.contains("web")).await;
    let arguments = fs::read_to_string(api.folder().join("arguments")).unwrap();
    assert!(arguments.contains("--namespace hub --context=test service/placement-hub :8443"), "{arguments}");
    ask(admin, &["--token", &api.token("nobody")]).expect(2, &["PermissionDenied"]);

    let identity = api.authority.client("operator", Some("system:masters"));
    let [certificate, key] = [&identity.certificate, &identity.key].map(|pem| STANDARD.encode(pem));
    ask(json!({"client-certificate-data": certificate, "client-key-data": key}), &["-A"]).expect(0, &["web"]);
}
