//! `render`, the files under deploy/, and the program's other offline habits.

use std::path::Path;

use regex::Regex;
use serde_json::{Value, json};

use super::{Ended, offline};
use crate::rig::{self, Hub, scratch};

fn render(arguments: &[&str]) -> Ended {
    offline(scratch().path(), &[&["render"], arguments].concat())
}

pub(super) fn rendered(arguments: &[&str]) -> Vec<Value> {
    serde_saphyr::from_multiple(&render(arguments).expect(0, &[])).unwrap()
}

fn find<'a>(objects: &'a [Value], kind: &str) -> Option<&'a Value> {
    objects.iter().find(|object| object["kind"] == kind)
}

fn in_repository(path: &str) -> std::path::PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

fn kustomized(folder: &str) -> Vec<Value> {
    let mut kubectl = std::process::Command::new(rig::program("kubectl"));
    let built = Ended::of(kubectl.env_clear().arg("kustomize").arg(in_repository(folder)));
    serde_saphyr::from_multiple(&built.expect(0, &[])).unwrap()
}

#[test]
fn the_database_asks_a_forwarded_port_for_its_password() {
    let objects = rendered(&[]);
    let variables = &find(&objects, "StatefulSet").unwrap()["spec"]["template"]["spec"]["containers"][0]["env"];
    let no_trust = json!({"name": "POSTGRES_INITDB_ARGS", "value": "--auth=scram-sha-256"});
    assert!(variables.as_array().unwrap().contains(&no_trust), "{variables}");
}

#[test]
fn the_kustomize_base_is_what_render_prints() {
    let base = std::fs::read_to_string(in_repository("deploy/base/placement-hub.yaml")).unwrap();
    assert!(base == render(&[]).expect(0, &[]), "run: cargo run -- render > deploy/base/placement-hub.yaml");
    let (built, objects) = (kustomized("deploy/base"), rendered(&[]));
    assert!(built.len() == objects.len() && objects.iter().all(|object| built.contains(object)));
    assert!(find(&objects, "Secret").is_none());
}

#[test]
fn blanks_get_defaults_and_given_values_stay() {
    let flags = ["--platform", "--namespace", "--image", "--replicas", "--pull-policy", "--profile", "--resync-period"];
    let mut blank = rendered(&flags.map(|flag| [flag, ""]).concat());
    let mut plain = rendered(&[]);
    // The options are recorded as they were given.
    blank.iter_mut().chain(&mut plain).for_each(|object| object["metadata"]["annotations"] = Value::Null);
    assert_eq!(blank, plain);

    let values = ["OpenShift", "1234", "example.com/hub:2", "3", "always", "no", "90s"];
    let objects = rendered(&flags.iter().zip(values).flat_map(|(flag, value)| [*flag, value]).collect::<Vec<_>>());
    let deployment = find(&objects, "Deployment").unwrap();
    let pod = &deployment["spec"]["template"]["spec"];
    assert_eq!((&deployment["metadata"]["namespace"], &deployment["spec"]["replicas"]), (&json!("1234"), &json!(3)));
    assert_eq!(pod["containers"][0]["image"], "example.com/hub:2");
    assert_eq!(pod["containers"][0]["imagePullPolicy"], "Always");
    assert!(pod["securityContext"]["runAsUser"].is_null());
    let configuration = find(&objects, "ConfigMap").unwrap()["data"]["config.yaml"].as_str().unwrap();
    let configuration: Value = serde_saphyr::from_str(configuration).unwrap();
    assert_eq!((&configuration["defaultProfile"], &configuration["resyncPeriod"]), (&json!("no"), &json!("90s")));
}

#[test]
fn the_history_is_on_a_volume_or_in_the_named_database() {
    let bundled = rendered(&[]);
    let claim = &find(&bundled, "PersistentVolumeClaim").unwrap()["metadata"]["name"];
    let postgres = &find(&bundled, "StatefulSet").unwrap()["spec"]["template"]["spec"];
    assert_eq!(postgres["volumes"][0]["persistentVolumeClaim"]["claimName"], *claim);

    let external = rendered(&["--database-secret", "our.postgres"]);
    assert!(find(&external, "StatefulSet").or(find(&external, "PersistentVolumeClaim")).is_none());
    let url = &find(&external, "Deployment").unwrap()["spec"]["template"]["spec"]["containers"][0]["env"][1];
    assert_eq!(url["valueFrom"]["secretKeyRef"], json!({"name": "our.postgres", "key": "url"}));
}

#[test]
fn a_bad_option_is_named() {
    for (flag, value) in [
        ("--namespace", "Team_A"),
        ("--replicas", "0"),
        ("--replicas", "two"),
        ("--pull-policy", "Sometimes"),
        ("--platform", "nomad"),
        ("--image", "hub\nkind: Secret"),
        ("--resync-period", "often"),
    ] {
        render(&[flag, value]).expect(2, &[flag]);
    }
    let file = scratch();
    let file = file.path().join("config.yaml");
    std::fs::write(&file, "apiVersion: placement-hub/v1\nkind: Configuration\ndatabaseUrl: postgres://u:hunter2@db\n")
        .unwrap();
    assert!(!render(&["--config", file.to_str().unwrap()]).expect(2, &["--database-secret"]).contains("hunter2"));
}

#[tokio::test]
async fn alerts_and_the_dashboard_read_metrics_that_exist() {
    let hub = Hub::on_folder(&in_repository("examples/fleet")).start().await;
    let monitoring = json!(kustomized("deploy/monitoring"));
    let dashboard = find(monitoring.as_array().unwrap(), "ConfigMap").unwrap()["data"]["placement-hub.json"].as_str();
    serde_json::from_str::<Value>(dashboard.unwrap()).unwrap();
    let text = monitoring.to_string();
    let names: Vec<_> = Regex::new("(placement_hub|scheduling)_[a-z_]+").unwrap().find_iter(&text).collect();
    assert!(names.len() > 20);
    for name in names.iter().map(|name| name.as_str()) {
        rig::until(name, async || {
            let (_, metrics) = rig::http_get(hub.http, "/metrics").await.unwrap();
            metrics.lines().any(|line| line.split([' ', '{']).next() == Some(name))
        })
        .await;
    }
}

#[test]
fn it_completes_and_runs_as_a_kubectl_plugin() {
    let folder = scratch();
    for shell in ["bash", "zsh", "fish"] {
        offline(folder.path(), &["completions", shell]).expect(0, &["takeover", "lease-namespace"]);
    }
    std::os::unix::fs::symlink(rig::BINARY, folder.path().join("kubectl-placement_hub")).unwrap();
    let kubectl = |arguments: &[&str]| {
        let mut command = std::process::Command::new(rig::program("kubectl"));
        Ended::of(command.env_clear().env("PATH", folder.path()).arg("placement-hub").args(arguments))
    };
    kubectl(&["--version"]).expect(0, &[env!("CARGO_PKG_VERSION")]);
    kubectl(&["status", "--help"]).expect(0, &["Usage: kubectl placement-hub status", "--context"]);
}
