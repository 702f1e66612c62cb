//! The three `.cel` files hold one expression a line. They also seed the fuzzer.

mod limits;
mod reads;

use serde_json::json;

use super::*;
use crate::model::{Kind, Object};

fn document(cluster: &serde_json::Value) -> Document {
    match Object::decode(Kind::Cluster, &cluster.to_string()).unwrap() {
        Object::Cluster(cluster) => cluster.document.clone(),
        other => panic!("decoded {other:?}"),
    }
}

fn score_card(name: &str, cpu: i32) -> Arc<ScoreCard> {
    let card = json!({"metadata": {"name": name}, "status": {"scores": [{"name": "cpu", "value": cpu}]}});
    match Object::decode(Kind::Score, &card.to_string()).unwrap() {
        Object::Score(card) => card,
        other => panic!("decoded {other:?}"),
    }
}

#[derive(Debug, PartialEq)]
enum Verdict {
    Is(bool),
    Fails(String),
    Refused(String),
}

fn verdict(source: &str) -> Verdict {
    let cluster = document(&json!({
        "metadata": {"name": "oslo", "labels": {"tier": "edge"}},
        "spec": {"hubAcceptsClient": true},
        "status": {"capacity": {"memory": "1048576Ki"}},
    }));
    match Program::compile(source).map(|program| program.evaluate(&cluster, &[score_card("load", -5)])) {
        Ok(Ok(result)) => Verdict::Is(result),
        Ok(Err(error)) => Verdict::Fails(error.to_string()),
        Err(error) => Verdict::Refused(error.to_string()),
    }
}

/// Tries every line before it fails, to report them all.
fn check_lines(table: &str, is_right: impl Fn(&Verdict, &str) -> bool) {
    let lines: Vec<_> = table.lines().filter(|line| !line.is_empty() && !line.starts_with("//")).collect();
    let wrong = lines.iter().filter_map(|line| {
        let (source, expected) = line.split_once(" => ").unwrap_or((line, ""));
        let verdict = verdict(source);
        (!is_right(&verdict, expected)).then(|| format!("{line}\n    gave {verdict:?}\n"))
    });
    let report: String = wrong.collect();
    assert!(!lines.is_empty() && report.is_empty(), "\n{report}");
}

#[test]
fn true_expressions_hold() {
    check_lines(include_str!("holds.cel"), |verdict, _| *verdict == Verdict::Is(true));
}

#[test]
fn faults_at_run_time_name_their_cause() {
    check_lines(
        include_str!("fails.cel"),
        |verdict, part| matches!(verdict, Verdict::Fails(why) if why.contains(part)),
    );
}

#[test]
fn mistakes_are_refused_with_a_fix() {
    let table = include_str!("refused.cel");
    check_lines(table, |verdict, part| matches!(verdict, Verdict::Refused(why) if why.contains(part)));
}

#[test]
fn versions_can_be_read_loosely() {
    for (loose, strict) in [("v1.2.3", "1.2.3"), ("01.02.003", "1.2.3"), ("v1", "1.0.0"), ("1.2.00-rc1", "1.2.0-rc1")] {
        assert_eq!(verdict(&format!("semver('{loose}', true) == semver('{strict}')")), Verdict::Is(true), "{loose}");
    }
    for call in ["'1.2-rc1', true", "'1+a', true", "'', true", "'V1', true", "'v1.2.3', false"] {
        assert_eq!(verdict(&format!("isSemver({call})")), Verdict::Is(false), "{call}");
    }
}

#[test]
fn an_expression_may_span_lines() {
    assert_eq!(verdict("true // why\r\n  && '''a\r\nb''' == 'a\\nb'\n"), Verdict::Is(true));
    assert_eq!(verdict("true &&\n'é' == 1"), Verdict::Refused(
        "line 2, column 5: == does not apply to string and int; give both sides one type, with int(), double() or string()".into()
    ));
    assert_eq!(verdict(""), Verdict::Refused("column 1: expected a value, found the end".into()));
}

#[test]
fn a_program_can_be_shared_between_threads() {
    let (program, cluster) = (Program::compile("size(managedCluster) == 3").unwrap(), document(&json!({})));
    assert_eq!(std::thread::scope(|scope| scope.spawn(|| program.evaluate(&cluster, &[])).join().unwrap()), Ok(true));
}

#[test]
fn each_kind_has_its_own_row() {
    assert!(types::KINDS.iter().enumerate().all(|(index, row)| row.0 as usize == index));
}
