//! The configuration file, profiles, and plugins from another crate.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use super::{Ended, offline};
use crate::rig::objects::{bound_set, cluster, object};
use crate::rig::{self, Hub, scratch};

const HEAD: &str = "apiVersion: placement-hub/v1\nkind: Configuration\n";

/// Three clusters, and a Placement `team/NAME` of one cluster for each set of annotations.
fn write_fleet(folder: &Path, placements: &[(&str, Value)]) {
    let clusters =
        [("a", "none", 100, 2), ("b", "pci", 10, 64), ("c", "pci", 80, 8)].map(|(name, standard, share, cpu)| {
            let mut cluster =
                cluster(name, json!({"example.com/standard": standard, "example.com/renewable": share.to_string()}));
            cluster["status"] = json!({"allocatable": {"cpu": cpu.to_string()}, "capacity": {"cpu": cpu.to_string()}});
            cluster
        });
    let placements = placements.iter().map(|(name, annotations)| {
        let body = json!({"metadata": {"annotations": annotations}, "spec": {"numberOfClusters": 1}});
        object("Placement", &format!("team/{name}"), body)
    });
    let items: Value = clusters.into_iter().chain(bound_set("team")).chain(placements).collect();
    fs::write(folder.join("fleet.json"), json!({"apiVersion": "v1", "kind": "List", "items": items}).to_string())
        .unwrap();
}

/// The cluster of each Placement, in the order of their names.
fn chosen(plan: Ended) -> Vec<Value> {
    let list: Value = serde_json::from_str(&plan.expect(0, &[])).unwrap();
    let slices = list["items"].as_array().unwrap().iter().filter(|item| item["kind"] == "PlacementDecision");
    slices.map(|slice| slice["status"]["decisions"][0]["clusterName"].clone()).collect()
}

const PLAN: [&str; 7] = ["plan", "-f", "fleet.json", "-o", "json", "--config", "config.yaml"];

#[test]
fn a_mistake_in_the_file_stops_start_up_by_name() {
    let folder = scratch();
    write_fleet(folder.path(), &[]);
    for (text, phrase) in [
        (format!("{HEAD}resyncPeriode: 5m"), r#""resyncPeriode"; did you mean resyncPeriod"#),
        (format!("{HEAD}resyncPeriod: often"), "often"),
        (format!("{HEAD}httpListen: {{port: 1}}"), "httpListen"),
        (format!("{HEAD}profiles: {{big: {{weights: {{Stedy: 1}}}}}}"), r#"profiles.big: unknown prioritizer "Stedy""#),
        (format!("{HEAD}profiles: {{big: {{filters: [Certified]}}}}"), r#"unknown filter "Certified""#),
        (format!("{HEAD}profiles: {{big: {{weight: {{}}}}}}"), "`weight`"),
        (format!("{HEAD}defaultProfile: big"), r#"unknown profile "big""#),
        (format!("{HEAD}logLevel: info\nlogLevel: debug"), "logLevel"),
        ("apiVersion: placement-hub/v2\nkind: Configuration".into(), "placement-hub/v2"),
        ("resyncPeriod: 5m".into(), "apiVersion: placement-hub/v1"),
    ] {
        fs::write(folder.path().join("config.yaml"), text).unwrap();
        offline(folder.path(), &["serve", "-f", "fleet.json", "--config", "config.yaml"]).expect(2, &[phrase]);
        assert!(!folder.path().join(".placement-hub").exists());
    }
}

#[tokio::test]
async fn configz_has_no_secret_and_loads_again() {
    let folder = scratch();
    write_fleet(folder.path(), &[]);
    let file = folder.path().join("config.yaml");
    let database = format!("postgres://hub:hunter2@{}/history", rig::free_address());
    let text = format!(
        "\u{feff}# As saved on Windows\n{HEAD}resyncPeriod: 5m\nmaxStreams: 7\nmaxRequestRate: 7\nevictionBrake: off\n\
         tlsName: [a.example, b.example]\nleaseDuration:\ndatabaseUrl: {database}\nprofiles: {{calm: {{weights: {{Steady: 3}}}}}}\n"
    );
    fs::write(&file, text.replace('\n', "\r\n")).unwrap();
    let hub = Hub::on_folder(&folder.path().join("fleet.json")).arg("--config").arg(&file).arg("--max-streams=9");
    let mut hub = hub.env("PLACEMENT_HUB_MAX_REQUEST_RATE", "8").start().await;
    let (_, shown) = rig::http_get(hub.http, "/configz").await.unwrap();
    assert!(!shown.contains("hunter2"), "{shown}");
    let settings: Value = serde_saphyr::from_str(&shown).unwrap();
    for (key, value) in [("resyncPeriod", "5m"), ("maxStreams", "9"), ("maxRequestRate", "8"), ("evictionBrake", "off")]
    {
        assert_eq!(settings[key], value, "{shown}");
    }
    assert_eq!(settings["tlsName"], json!(["a.example", "b.example"]));
    assert_eq!(settings["profiles"]["calm"]["weights"]["Steady"], 3);
    hub.terminate().await;

    // Nothing but the file: it has the addresses, the folder and the fleet too.
    fs::write(&file, &shown).unwrap();
    let mut command = rig::command(folder.path());
    let mut again = rig::Process::spawn(command.args(["serve", "--config", "config.yaml"]), folder.path().join("log"));
    let reloaded = rig::eventually("/configz", async || {
        again.assert_running();
        rig::http_get(hub.http, "/configz").await
    });
    assert_eq!(reloaded.await.1, shown);
}

#[tokio::test]
async fn the_http_listener_can_be_turned_off() {
    let folder = scratch();
    write_fleet(folder.path(), &[]);
    fs::write(folder.path().join("config.yaml"), format!("{HEAD}httpListen: off\ngrpcListen: 127.0.0.1:0")).unwrap();
    let mut command = rig::command(folder.path());
    command.args(["serve", "-f", "fleet.json", "--config", "config.yaml"]);
    let mut hub = rig::Process::spawn(&mut command, folder.path().join("log"));
    rig::until("the hub to listen", async || {
        hub.assert_running();
        hub.log().contains("http=off")
    })
    .await;
}

#[test]
fn a_placement_picks_its_profile_by_annotation() {
    let folder = scratch();
    write_fleet(folder.path(), &[("big", json!({"placement-hub/profile": "big"})), ("plain", json!({}))]);
    let profiles =
        format!("{HEAD}profiles:\n  big: {{weights: {{ResourceAllocatableCPU: 1}}}}\n  small: {{weights: {{}}}}\n");
    for (default, expected) in [("small", ["b", "a"]), ("big", ["b", "b"])] {
        fs::write(folder.path().join("config.yaml"), format!("{profiles}defaultProfile: {default}")).unwrap();
        assert_eq!(chosen(offline(folder.path(), &PLAN)), expected);
    }
}

#[tokio::test]
async fn another_crate_runs_the_hub_with_its_own_plugins() {
    // `cargo test` builds the examples, unless it is given a filter or a target.
    let example = Path::new(rig::BINARY).with_file_name("examples").join("compliance");
    assert!(example.exists(), "run `cargo test` with no filter once, or `cargo build --example compliance`");

    let folder = scratch();
    write_fleet(folder.path(), &[("any", json!({})), ("cards", json!({"example.com/standard": "pci"}))]);
    let profile = "profiles: {default: {filters: [Certified], weights: {Renewable: 1}}}";
    fs::write(folder.path().join("config.yaml"), format!("{HEAD}{profile}")).unwrap();
    let command = || {
        let mut command = std::process::Command::new(&example);
        command.env_clear().current_dir(folder.path());
        command
    };
    assert_eq!(chosen(Ended::of(command().args(PLAN))), ["a", "c"]);

    let serve = ["serve", "-f=fleet.json", "--config=config.yaml", "--grpc-listen=127.0.0.1:0", "--http-listen=off"];
    let mut hub = rig::Process::spawn(command().args(serve), folder.path().join("log"));
    rig::until("the assignment", async || {
        hub.assert_running();
        offline(folder.path(), &["assignments", "c"]).text.contains("cards")
    })
    .await;
}
