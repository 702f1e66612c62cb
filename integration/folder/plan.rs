//! `plan`, as a process.

use itertools::Itertools;
use placement_hub::api::keys;
use serde_json::{Value, json};

use super::{Outcome, repository, run, yaml};
use crate::rig::objects::{bound_set, cluster, matching, placement};

fn plan(arguments: &[&str], input: &str) -> Outcome {
    run(&repository(), &[&["plan"], arguments].concat(), input)
}

/// The clusters that the printed PlacementDecisions give a Placement.
fn selected(outcome: &Outcome, name: &str) -> Vec<String> {
    let list: Value = serde_json::from_str(&outcome.stdout).expect(&outcome.stderr);
    let slices =
        list["items"].as_array().unwrap().iter().filter(|it| it["metadata"]["labels"][keys::PLACEMENT] == name);
    let entries = slices.flat_map(|slice| slice["status"]["decisions"].as_array().unwrap());
    entries.map(|entry| entry["clusterName"].as_str().unwrap().into()).sorted().collect()
}

fn fleet(names: &[&str]) -> String {
    yaml(names.iter().map(|name| cluster(name, json!({"tier": "web"}))).chain(bound_set("shop")))
}

#[test]
fn the_example_shows_what_its_comments_promise() {
    let outcome = plan(&["-f", "examples/fleet", "-o", "json"], "");
    assert_eq!((outcome.code, outcome.stderr.as_str()), (0, ""));
    assert_eq!(selected(&outcome, "monitoring").len(), 24);
    assert_eq!(selected(&outcome, "service-mesh").len(), 16);
    assert_eq!(selected(&outcome, "training"), ["aws-us-east-gpu", "dc-frankfurt-gpu"]);
    assert_eq!(selected(&outcome, "search")[1..], ["dc-frankfurt-1", "dc-frankfurt-gpu"]);
    let regions = selected(&outcome, "storefront").into_iter().map(|name| name.split('-').skip(1).take(2).join("-"));
    assert_eq!(regions.unique().count(), 5);

    let table = plan(&["-f", "examples/fleet"], "").stdout;
    let training = table.lines().find(|row| row.contains("training")).unwrap().split_whitespace().join(" ");
    assert_eq!(training, "ml training 2 of 3 1 NotAllDecisionsScheduled aws-us-east-gpu, dc-frankfurt-gpu");
}

#[test]
fn the_output_read_again_plans_the_same() {
    for format in ["json", "yaml"] {
        let arguments = ["-f", "examples/fleet", "-f", "-", "-o", format, "--at", "2030-01-01"];
        let first = plan(&arguments, "");
        let second = plan(&arguments, &first.stdout);
        assert_eq!((second.code, second.stderr.as_str()), (0, ""));
        assert_eq!(first.stdout, second.stdout);
    }
}

#[test]
fn decisions_in_the_input_are_the_current_state() {
    let json = |input: String| plan(&["-f", "-", "-o", "json"], &input);
    let one = yaml([placement("shop/web", json!({"numberOfClusters": 1}))]);
    let before = json(format!("{}---\n{one}", fleet(&["b"])));
    assert_eq!(selected(&json(format!("{}---\n{one}", fleet(&["a", "b"]))), "web"), ["a"]);
    assert_eq!(selected(&json(format!("{}---\n{}", fleet(&["a", "b"]), before.stdout)), "web"), ["b"]);

    // A typo neither drops what is selected nor selects everything.
    let typo = before.stdout.replace("numberOfClusters", "numberOfCluster");
    let held = json(format!("{}---\n{typo}", fleet(&["a", "b"])));
    assert_eq!((held.code, selected(&held, "web")), (1, vec!["b".into()]));
}

#[test]
fn tolerations_expire_against_the_given_time() {
    let mut tainted = cluster("a", json!({}));
    tainted["spec"]["taints"] = json!([{"key": "down", "effect": "NoSelect", "timeAdded": "2030-01-01T00:00:00Z"}]);
    let tolerant = placement("shop/web", json!({"tolerations": [{"key": "down", "tolerationSeconds": 60}]}));
    let input = yaml([tainted, tolerant].into_iter().chain(bound_set("shop")));
    let at = |time| selected(&plan(&["-f", "-", "-o", "json", "--at", time], &input), "web").len();
    assert_eq!([at("2030-01-01T02:00:59+02:00"), at("2030-01-01 00:01:01")], [1, 0]);
}

#[test]
fn a_misconfigured_placement_is_located_and_stops_no_other() {
    let expressions = json!({"matchExpressions": [{"key": "tier", "operator": "Exist"}]});
    let wrong =
        placement("shop/db", json!({"predicates": [{"requiredClusterSelector": {"labelSelector": expressions}}]}));
    let input =
        format!("{}---\n{}", fleet(&["a"]), yaml([wrong, placement("shop/web", matching(json!({"tier": "web"})))]));
    let line = input.lines().position(|line| line.contains("- key: tier")).unwrap() + 1;

    let outcome = plan(&["-f", "-", "-o", "json"], &input);
    assert_eq!(outcome.code, 1);
    assert!(
        outcome.stderr.starts_with(&format!("error: <stdin>:{line}: Placement shop/db: spec.")),
        "{}",
        outcome.stderr
    );
    assert!(outcome.stderr.contains("did you mean Exists?"));
    assert_eq!([selected(&outcome, "db").len(), selected(&outcome, "web").len()], [0, 1]);
}

#[test]
fn unreadable_input_prints_no_plan() {
    for (path, input, cause) in
        [("-", "a: b\n  c: d\n", "<stdin>:2: not valid YAML"), ("absent", "", "absent: cannot be read")]
    {
        let outcome = plan(&["-f", "examples/fleet", path], input);
        assert_eq!((outcome.code, outcome.stdout.as_str()), (2, ""));
        assert!(outcome.stderr.contains(cause), "{}", outcome.stderr);
    }
}
