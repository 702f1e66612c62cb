use itertools::Itertools;

use super::{Verdict, verdict};
use crate::cel::budget::MAX_DEPTH;

const TEN: &str = "[0,1,2,3,4,5,6,7,8,9]";

fn nested(open: &str, core: &str, close: &str, times: usize) -> String {
    [open.repeat(times), core.into(), close.repeat(times)].concat()
}

fn loops(levels: usize, body: &str) -> String {
    nested(&format!("{TEN}.all(x, "), body, ")", levels)
}

/// `step` applied to its own result `v`, over and over.
fn iterated(seed: &str, step: &str, times: usize) -> String {
    format!("[{seed}]{}", format!(".map(v, {step})").repeat(times))
}

#[track_caller]
fn assert_fails(source: &str, part: &str) {
    let verdict = verdict(source);
    assert!(matches!(&verdict, Verdict::Fails(why) if why.contains(part)), "{verdict:?}");
}

#[track_caller]
fn assert_refused(source: &str, part: &str) {
    let verdict = verdict(source);
    assert!(matches!(&verdict, Verdict::Refused(why) if why.contains(part)), "{verdict:?}");
}

#[test]
fn real_use_is_within_the_limits() {
    let names = (0..5000).map(|index| format!("'cluster-{index}'")).join(", ");
    assert_eq!(verdict(&format!("managedCluster.metadata.name in [{names}, 'oslo']")), Verdict::Is(true));
    let terms = (0..1000).map(|index| format!("managedCluster.metadata.name == 'c{index}'")).join(" || ");
    assert_eq!(verdict(&terms), Verdict::Is(false));
    let patterns = (0..50).map(|index| format!("managedCluster.metadata.name.matches('^(a|b).*-{index}$')")).join("||");
    assert_eq!(verdict(&patterns), Verdict::Is(false));
    let host = r"^(?i)([a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?\.){1,8}\pL+$";
    assert_eq!(verdict(&format!("'{}example'.matches(r'{host}')", "abc-def.".repeat(8))), Verdict::Is(true));
    assert_eq!(verdict(&loops(5, "x >= 0")), Verdict::Is(true));
}

#[test]
fn long_expressions_are_refused() {
    assert_refused(&format!("'{}' == ''", "a".repeat(100_000)), "over 100000 bytes");
    assert_refused(&format!("[{}] == []", "1,".repeat(10_000)), "over 20000 tokens");
}

#[test]
fn no_nesting_overflows_half_of_a_threads_stack() {
    // The innermost expression recurses as deeply as a value and a pattern can.
    let (too_deep, deep, pattern) = (nested("[", "", "]", 200), nested("[", "", "]", 98), nested("(a|b", "", ")*", 20));
    let terms = [
        format!("('{too_deep}' + x).parseJSON() == 1"),
        format!("'a'.find('{pattern}' + x) == 'b'"),
        format!("'a'.find('{pattern}') == 'b'"),
        format!("'%s'.format([('{deep}' + x).parseJSON()]) != ''"),
    ];
    let core = format!("[''].all(x, {})", terms.join(" || "));
    let shapes = [
        ("(", ")"),
        ("dyn(", ")"),
        ("!(", ")"),
        ("[", "]"),
        ("{1: ", "}"),
        ("[true][", "? 0 : 0]"),
        ("false ? false : ", ""),
        ("false || (", ")"),
        ("[1].all(y, ", ")"),
        ("[1].map(y, ", ")"),
        ("optional.of(1).optMap(y, ", ")"),
        ("'a'.replace('a', 'b', dyn(", "))"),
        ("", " == true"),
    ];
    let run = move || {
        for (open, close) in shapes {
            let at_depth = |depth| verdict(&nested(open, &core, close, depth));
            let deepest = (40..=MAX_DEPTH).take_while(|depth| !matches!(at_depth(*depth), Verdict::Refused(_))).last();
            assert!(deepest.is_some(), "{open}{close} gives {:?}", at_depth(40));
            assert_refused(&nested(open, "true", close, 1000), "nested over 100 levels");
        }
    };
    std::thread::Builder::new().stack_size(1 << 20).spawn(run).unwrap().join().unwrap();
}

#[test]
fn a_spent_budget_cannot_be_absorbed() {
    assert_fails(&format!("{} || true", loops(9, "true")), "takes over 1000000 steps");
    assert_fails(&loops(9, "1 / (x - x) == 0"), "steps");
}

#[test]
fn values_cannot_grow_without_bound() {
    assert_fails(&format!("{} == []", iterated("'ab'", "v + v", 60)), "string of over 1048576 bytes");
    assert_fails(&format!("{} == []", iterated("b'ab'", "v + v", 60)), "string of over");
    assert_fails(&format!("{} == []", iterated("'ab'", "v.replace('', v)", 10)), "string of over");
    assert_fails(&format!("{} == []", iterated("'ab'", "v.split('').join(v)", 10)), "string of over");
    assert_fails(&format!("{} == []", iterated("[1]", "v + v", 60)), "steps");
    assert_fails(&format!("{} == []", iterated("1", "[[[v]]]", 60)), "nested too deeply");
    assert_fails(&format!("{} == []", iterated("1", "optional.of(v)", 60)), "nested too deeply");
}

#[test]
fn shared_parts_are_paid_for_each_time_they_are_walked() {
    let tree = iterated("1", "[v, v]", 60);
    assert_fails(&format!("{tree} == {tree}"), "steps");
    assert_fails(&format!("'%s'.format([{tree}]) == ''"), "steps");
    assert_eq!(verdict(&format!("false && {} == []", iterated("1", "{v: v}", 90))), Verdict::Is(false));
}

#[test]
fn regular_expressions_are_bounded() {
    assert_refused(&format!("'a'.matches('{}')", "a".repeat(5000)), "over 4096 bytes");
    assert_refused("'a'.matches('((a{1000}){1000}){1000}')", "too large");
    assert_refused(&format!("'a'.matches('{}')", nested("(", "a", ")", 21)), "nests over 20 groups");
    assert_refused(&format!(r"'a'.matches(r'(?i){}')", r"[\s\S]".repeat(500)), "too large in all");
    assert_refused(&["'a'.matches('.{500}')"; 100].join("||"), "too large in all");
    assert_fails(&loops(4, "'a'.matches('.{500}' + string(x)) || true"), "steps");
    assert_fails(&format!("'{}'.findAll('a.*b|a') == []", "a".repeat(50_000)), "steps");
}
