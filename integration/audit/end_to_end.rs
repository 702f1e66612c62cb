//! The whole hub, as an operator, a spoke and an auditor use it.

use std::io::{BufRead, BufReader};
use std::process::{Command, Output, Stdio};

use itertools::Itertools;
use placement_hub::client::{Target, Token};
use placement_hub::grpc::proto::assignment_service_client::AssignmentServiceClient;
use placement_hub::grpc::proto::{WatchAssignmentsRequest, watch_assignments_response::Event};
use placement_hub::history::Location;
use serde_json::{Value, json};

use super::stage::number;
use crate::rig::{self, ApiServer, Consumer, Hub, Postgres, Setup, User, objects, until};

fn client(hub: &Hub, token: &str, arguments: &str) -> Command {
    let mut command = rig::command(&hub.data_dir);
    command.args(arguments.split(' ')).args(["--server", &hub.url(), "--token", token, "--ca-file"]).arg(hub.ca_file());
    command
}

fn printed(Output { status, stdout, stderr }: Output) -> Result<String, String> {
    if status.success() { Ok(String::from_utf8(stdout).unwrap()) } else { Err(String::from_utf8(stderr).unwrap()) }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_label_change_reaches_the_decision_postgres_a_spoke_and_the_auditor() {
    let setup = Setup { users: vec![User::new("tenant", &[])], ..Setup::default() };
    let (api, postgres) = tokio::join!(ApiServer::start_with(setup), Postgres::start());
    let (consumer, database) = (Consumer::start(&api).await, Location::Postgres(postgres.url.clone()));
    api.apply_all(objects::bound_set("team")).await;
    api.apply_all([
        objects::cluster("east", json!({ "tier": "web" })),
        objects::cluster("west", json!({ "tier": "db" })),
    ])
    .await;
    api.apply(objects::placement("team/web", objects::matching(json!({ "tier": "web" })))).await;
    let hub = Hub::on(&api).args(["--database-url", &postgres.url]).start().await;
    consumer.expect("team/web", &["east"]).await;
    let rows = async |count: i64, rest: &str| {
        let sql = format!("SELECT count(*) FROM {rest}");
        until(&sql, async || number(&database, &sql).await == Some(count)).await;
    };
    rows(1, "placement_selections WHERE cluster = 'east'").await;

    let token = Some(Token::Text(api.token("admin").into()));
    let target = Target { server: hub.url(), ca_file: Some(hub.ca_file()), token, ..Target::default() };
    let request = WatchAssignmentsRequest { cluster: "west".into(), ..Default::default() };
    let mut spoke = AssignmentServiceClient::new(target.connect().await.unwrap());
    let mut stream = spoke.watch_assignments(request).await.unwrap().into_inner();
    let first = stream.message().await.unwrap().unwrap().event;
    assert!(matches!(&first, Some(Event::Snapshot(snapshot)) if snapshot.assignments.is_empty()), "{first:?}");
    let mut follower =
        client(&hub, &api.token("admin"), "history --follow -o json").stdout(Stdio::piped()).spawn().unwrap();

    let before = jiff::Timestamp::now();
    api.label("west", json!({ "tier": "web" })).await;
    consumer.expect("team/web", &["east", "west"]).await;
    let applied = loop {
        if let Some(Event::Changes(changes)) = stream.message().await.unwrap().unwrap().event {
            break changes.applied;
        }
    };
    assert_eq!(applied.iter().map(|it| (&*it.namespace, &*it.name)).collect_vec(), [("team", "web")]);
    let cause = json!({ "kind": "Label", "cluster": "west", "key": "tier", "old": "db", "new": "web" });
    let the_move = format!("placement = 'web' AND cluster = 'west' AND direction = 'Added' AND cause = '{cause}'");
    rows(1, &format!("placement_moves WHERE {the_move} AND time BETWEEN '{before}' AND now()")).await;
    rows(1, "placement_specs WHERE manager = 'test' AND spec ? 'predicates'").await;

    let followed = BufReader::new(follower.stdout.take().unwrap()).lines().take(2);
    let followed =
        followed.map(|line| serde_json::from_str::<Value>(&line.unwrap()).unwrap()["added"].take()).collect_vec();
    follower.kill().unwrap();
    follower.wait().unwrap();
    assert_eq!(followed, [json!(["east"]), json!(["west"])]);

    let ask = |user: &str, arguments: &str| printed(client(&hub, &api.token(user), arguments).output().unwrap());
    let data = |user: &str, arguments: &str| -> Value {
        serde_json::from_str(&ask(user, &format!("{arguments} -o json")).unwrap()).unwrap()
    };
    let table = ask("admin", "history team/web --since 1h").unwrap();
    assert!(table.lines().last().unwrap().contains(r#"label tier of west went from "db" to "web""#), "{table}");
    assert_eq!(data("admin", "history --cluster west --cause label")["changes"][0]["cause"], cause);
    let token = data("admin", "history --limit 1")["nextPage"].take();
    assert_eq!(
        data("admin", &format!("history --page {}", token.as_str().unwrap()))["changes"][0]["added"],
        json!(["east"])
    );
    assert_eq!(
        data("admin", &format!("decisions team/web --at {before}"))["selections"][0]["clusters"],
        json!(["east"])
    );
    assert_eq!(data("admin", "decisions --cluster west")["selections"][0]["placement"], "web");
    assert_eq!(data("admin", &format!("diff --from {before}"))["differences"][0]["added"], json!(["west"]));
    assert!(ask("admin", "remarks -o yaml").unwrap().starts_with("remarks:"));
    assert!(ask("admin", "decisions --at 2001-01-01").unwrap_err().contains("the history begins at"));
    assert!(ask("admin", "decisions team/wbe").unwrap_err().contains("no Placement team/wbe"));

    // A slice in a namespace that has bound nothing, from an outside writer.
    let name = "=cmd()\u{1b}[2J";
    let status =
        json!({ "decisions": [{ "clusterName": name, "reason": "" }, { "clusterName": "east", "reason": "" }] });
    let slice =
        json!({ "metadata": { "labels": { placement_hub::api::keys::PLACEMENT: "made-up" } }, "status": status });
    api.apply(objects::object("PlacementDecision", "other/made-up-decision-1", slice)).await;
    rows(2, "placement_moves WHERE cause ->> 'manager' = 'test' AND namespace = 'other'").await;
    assert!(ask("admin", "history -n other -o csv").unwrap().contains(r",'=cmd()\u{1b}[2J,"));
    assert!(!ask("admin", "history -n other").unwrap().contains('\u{1b}'));

    let rule =
        json!({ "apiGroups": ["cluster.open-cluster-management.io"], "resources": ["placements"], "verbs": ["get"] });
    api.apply(objects::object("Role", "other/reader", json!({ "rules": [rule] }))).await;
    let role = json!({ "apiGroup": "rbac.authorization.k8s.io", "kind": "Role", "name": "reader" });
    let binding = json!({ "roleRef": role, "subjects": [{ "kind": "User", "name": "tenant" }] });
    api.apply(objects::object("RoleBinding", "other/reader", binding)).await;
    until("the tenant's rights", async || ask("tenant", "history").is_ok()).await;
    assert_eq!(data("tenant", "history")["changes"], json!([]));
    assert!(ask("tenant", "history team/web").unwrap_err().contains("PermissionDenied"));

    let run =
        |arguments: &[&str]| printed(rig::command(&hub.data_dir).arg("history").args(arguments).output().unwrap());
    run(&["export", "all.jsonl", "--database-url", &postgres.url]).unwrap();
    run(&["import", "all.jsonl", "--data-dir", "copy"]).unwrap();
    assert_eq!(
        run(&["export", "--data-dir", "copy"]).unwrap(),
        std::fs::read_to_string(hub.data_dir.join("all.jsonl")).unwrap()
    );
    assert!(run(&["export", "--data-dir", "nowhere"]).unwrap_err().contains("there is no history at"));

    postgres.stop();
    assert!(ask("admin", "history").unwrap_err().contains("Unavailable"));
    api.label("east", json!({ "tier": "db" })).await;
    consumer.expect("team/web", &["west"]).await;
    hub.wait_for_log("changes wait in the spool").await;
    assert_eq!(hub.metric("placement_hub_history_database_up").await, Some(0.0));
    postgres.resume().await;
    rows(1, "placement_moves WHERE cluster = 'east' AND direction = 'Removed' AND cause_kind = 'Label'").await;
}
