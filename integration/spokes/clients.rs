//! The commands, and the examples in the docs.

use std::fs;
use std::process::Command;

use placement_hub::client::{SpokeClient, View};
use serde_json::Value;

use super::*;
use crate::rig::{Process, eventually, program};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

/// Runs the one shell example in docs/spokes.md that has `words`, in a folder with the files that it names.
fn documented(rig: &FolderHub, words: &str) -> Command {
    let page = fs::read_to_string(format!("{ROOT}/docs/spokes.md")).unwrap();
    let mut examples = page.split("```sh\n").skip(1).filter_map(|rest| Some(rest.split_once("```")?.0));
    let example = examples.find(|example| example.contains(words)).expect("the docs have such an example");
    let folder = rig.folder.path();
    rig.authority.sign(&klusterlet("east")).save(folder, "tls");
    fs::copy(rig.hub.ca_file(), folder.join("ca.crt")).unwrap();
    let mut command = Command::new("/bin/sh");
    // The last command takes the shell's place, so that stopping the process stops it.
    let example = example.replace("hub.example.com:8443", &rig.hub.grpc.to_string());
    let example = example.replace("\npython3 examples", "\nexec python3 examples");
    command.env_clear().env("PATH", program("grpcurl").parent().unwrap()).current_dir(folder).args(["-ec", &example]);
    command
}

#[tokio::test]
async fn grpcurl_lists_and_calls_the_services() {
    let rig = FolderHub::start(|hub, _| hub).await;
    await_assignments(&rig.east(), "", &["team/web"]).await;
    let listed = output(documented(&rig, "8443 list")).await;
    for service in ["placementhub.v1.AssignmentService", "placementhub.v1.AuditService", "grpc.health.v1.Health"] {
        assert!(listed.lines().any(|line| line == service), "{listed}");
    }
    let answer: Value = serde_json::from_str(&output(documented(&rig, "GetAssignments")).await).unwrap();
    assert_eq!((&answer["cluster"], &answer["assignments"][0]["labels"]), (&json!("east"), &json!({"app": "web"})));

    let token = fs::read_to_string(rig.hub.data_dir.join("token")).unwrap();
    until("the change in the history", async || {
        let mut grpcurl = tokio::process::Command::new(program("grpcurl"));
        grpcurl.arg("-cacert").arg(rig.hub.ca_file()).args(["-H", &format!("authorization: Bearer {token}")]);
        grpcurl.args(["-d", r#"{"namespace": "team", "placement": "web", "cluster": "east"}"#]);
        grpcurl.args([&rig.hub.grpc.to_string(), "placementhub.v1.AuditService/ListChanges"]);
        String::from_utf8_lossy(&grpcurl.output().await.unwrap().stdout).contains("\"east\"")
    })
    .await;
}

#[tokio::test]
async fn the_python_client_follows_changes() {
    let rig = FolderHub::start(|hub, _| hub).await;
    for folder in ["proto", "examples"] {
        std::os::unix::fs::symlink(format!("{ROOT}/{folder}"), rig.folder.path().join(folder)).unwrap();
    }
    let mut example = documented(&rig, "grpc_tools");
    let mut python = Process::spawn(&mut example, rig.folder.path().join("python.log"));
    for (placements, line) in [(&["web"][..], "['team/web']"), (&["db"], "['team/db']")] {
        write_fleet(rig.folder.path(), placements);
        until(line, async || {
            python.assert_running();
            python.log().contains(line)
        })
        .await;
    }
    await_state(&rig.hub, "current").await;
}

/// The first row of `placement-hub spokes`, once it is in `state`.
async fn await_state(hub: &Hub, state: &str) -> Value {
    eventually(&format!("a spoke that is {state}"), async || {
        let mut spokes = cli(&hub.data_dir, &["spokes", "-o", "json", "--data-dir"]);
        spokes.arg(&hub.data_dir);
        let mut spokes: Value = serde_json::from_str(&output(spokes).await).unwrap();
        Some(spokes[0].take()).filter(|spoke| spoke["state"] == state)
    })
    .await
}

#[tokio::test]
async fn assignments_finds_a_local_hub_and_keeps_its_token_to_it() {
    let rig = FolderHub::start(|hub, _| hub).await;
    let home = rig.folder.path();
    std::os::unix::fs::symlink(&rig.hub.data_dir, home.join(".placement-hub")).unwrap();
    let watching = Process::spawn(&mut cli(home, &["assignments", "east", "--watch"]), home.join("watch.log"));
    let shows = |words: [&str; 3]| watching.log().lines().any(|line| line.split_whitespace().take(3).eq(words));
    until("the snapshot", async || shows(["added", "team", "web"])).await;
    write_fleet(home, &["db", "cache"]);
    until("the changes", async || shows(["removed", "team", "web"]) && shows(["added", "team", "db"])).await;

    let filtered = output(cli(home, &["assignments", "east", "-n", "team", "-l", "app notin (cache)", "-o", "json"]));
    assert_eq!(names(&serde_json::from_str::<View>(&filtered.await).unwrap().assignments), ["team/db"]);

    let other = FolderHub::start(|hub, _| hub).await;
    let mut elsewhere = cli(home, &["assignments", "east", "--server", &other.hub.url(), "--ca-file"]);
    let refused = elsewhere.arg(other.hub.ca_file()).output().unwrap();
    assert_eq!(refused.status.code(), Some(2));
    assert!(String::from_utf8_lossy(&refused.stderr).contains("a bearer token is needed"), "{refused:?}");
}

#[tokio::test]
async fn the_agent_keeps_its_file_retries_its_command_and_reports() {
    let mut rig = FolderHub::start(|hub, _| hub).await;
    let home = rig.folder.path();
    rig.authority.sign(&klusterlet("east")).save(home, "tls");
    let mut agent = cli(home, &["agent", "--server", &rig.hub.url(), "--ca-file"]);
    agent.arg(rig.hub.ca_file()).args(["--client-certificate=tls.crt", "--client-key=tls.key", "--", "/bin/sh", "-c"]);
    agent.arg(r#"test -e working && cp "$PLACEMENT_HUB_FILE" applied.json"#);
    let read =
        |file: &str| Some(names(&serde_json::from_slice::<View>(&fs::read(home.join(file)).ok()?).ok()?.assignments));

    fs::write(home.join("assignments.json"), "somebody's notes").unwrap();
    let refused = agent.output().unwrap();
    assert!(String::from_utf8_lossy(&refused.stderr).contains("is not an agent's file"), "{refused:?}");
    fs::remove_file(home.join("assignments.json")).unwrap();

    await_assignments(&rig.east(), "", &["team/web"]).await;
    let mut running = Process::spawn(&mut agent, home.join("agent.log"));
    let failing = await_state(&rig.hub, "failing").await;
    assert!(failing["error"].as_str().unwrap().contains("exit status: 1") && failing["connected"] == true, "{failing}");
    fs::write(home.join("working"), "").unwrap();
    await_state(&rig.hub, "current").await;
    assert_eq!(read("applied.json").unwrap(), ["team/web"]);

    rig.hub.kill();
    until("the agent to notice", async || running.log().contains("the file stays as it is")).await;
    assert_eq!(read("assignments.json").unwrap(), ["team/web"]);
    write_fleet(home, &["db", "web"]);
    rig.hub.resume().await;
    until("the new assignment", async || read("applied.json").is_some_and(|it| it == ["team/db", "team/web"])).await;
    await_state(&rig.hub, "current").await;

    assert!(running.terminate().await.success());
    write_fleet(home, &["db"]);
    let behind = await_state(&rig.hub, "behind").await;
    assert!(behind["connected"] == false && behind["behindSince"].is_string(), "{behind}");
}

#[tokio::test]
async fn a_client_that_was_busy_skips_to_the_latest_view() {
    let rig = FolderHub::start(|hub, _| hub).await;
    await_assignments(&rig.east(), "", &["team/web"]).await;
    let mut client = SpokeClient::new(rig.east(), Default::default(), None);
    assert_eq!(names(&client.next().await.unwrap().assignments), ["team/web"]);

    write_fleet(rig.folder.path(), &["db"]);
    await_assignments(&rig.east(), "", &["team/db"]).await;
    write_fleet(rig.folder.path(), &["db", "web"]);
    await_assignments(&rig.east(), "", &["team/db", "team/web"]).await;
    // The stream may be a moment behind a call, so only the state before this one is sure to have been sent.
    write_fleet(rig.folder.path(), &["cache", "db", "web"]);
    await_assignments(&rig.east(), "", &["team/cache", "team/db", "team/web"]).await;
    client.acknowledge(Ok(())).await;
    let given = names(&client.next().await.unwrap().assignments);
    assert!(given == ["team/db", "team/web"] || given == ["team/cache", "team/db", "team/web"], "{given:?}");
}

#[tokio::test]
async fn following_the_history_leaves_out_no_earlier_change_unsaid() {
    let rig = FolderHub::start(|hub, _| hub).await;
    let home = rig.folder.path();
    let placements: Vec<String> = (0..120).map(|number| format!("p{number}")).collect();
    write_fleet(home, &placements.iter().map(String::as_str).chain(["web"]).collect::<Vec<_>>());
    let history = |arguments: &[&str]| {
        let mut command = cli(home, &["history", "--data-dir"]);
        command.arg(&rig.hub.data_dir).args(arguments);
        command
    };
    let recorded = async || history(&["-o", "csv"]).output().unwrap().stdout.iter().filter(|it| **it == b'\n').count();
    until("every change", async || recorded().await > 121).await;

    let json = Process::spawn(&mut history(&["--follow", "-o", "json"]), home.join("json.log"));
    let table = Process::spawn(&mut history(&["--follow"]), home.join("table.log"));
    until("all of them as JSON", async || json.log().lines().count() == 121).await;
    until("the table's hint", async || table.log().contains("There may be earlier changes")).await;
}
