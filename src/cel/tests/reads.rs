use fastrand::Rng;
use serde_json::{Value, json};

use super::{document, score_card};
use crate::cel::Program;

#[test]
fn reads_are_narrow() {
    for (source, paths) in [
        ("M.metadata.labels['a.b'] == M.metadata.labels.c", &["metadata/labels/a.b", "metadata/labels/c"][..]),
        ("M.metadata.labels['a' + 'b'] == ''", &["metadata/labels/ab"]),
        ("M.metadata.?labels.?a.orValue('') == ''", &["metadata/labels/a"]),
        ("has(M.status.clusterClaims) && M.status.clusterClaims.exists(c, c.name == '')", &["status/clusterClaims"]),
        // Without any labels these fail, so they depend on more than the one key.
        ("has(M.metadata.labels.a) && M.metadata.labels.b == ''", &["metadata/labels"]),
        ("M.metadata.labels[M.metadata.name] == ''", &["metadata/labels", "metadata/name"]),
        ("size(M) == 0 || M.spec == {}", &[""]),
        ("M.scores('a') == []", &[]),
    ] {
        let program = Program::compile(&source.replace('M', "managedCluster")).unwrap();
        assert_eq!(program.reads().paths.iter().map(|path| path.join("/")).collect::<Vec<_>>(), paths, "{source}");
    }
    let program = Program::compile("managedCluster.scores('b') == managedCluster.scores('a')").unwrap();
    assert_eq!((&program.reads().scores[..], program.reads().any_score), (&["a".into(), "b".into()][..], false));
}

fn pick<'a>(random: &mut Rng, choices: &[&'a str]) -> &'a str {
    choices[random.usize(..choices.len())]
}

/// Some way into the cluster, with every kind of step.
fn access(random: &mut Rng) -> String {
    let routes = [
        "metadata labels a x",
        "metadata labels b",
        "metadata annotations a",
        "metadata name",
        "spec taints key",
        "spec unknown x",
        "status conditions type",
        "status version kubernetes",
    ];
    let keys: Vec<_> = pick(random, &routes).split(' ').collect();
    let root = pick(random, &["M", "M", "M", "M", "M", "M", "dyn(M)", "[M][0]", "optional.of(M)"]);
    keys[..random.usize(1..=keys.len())].iter().fold(root.into(), |text, key| {
        text + &pick(random, &[".K", ".K", ".K", ".?K", "['K']", "[?'K']"]).replace('K', key)
    })
}

fn predicate(random: &mut Rng, depth: u32) -> String {
    let leaves = [
        "dyn(@) == 'a'",
        "dyn(@) == dyn(@)",
        "has(@.a)",
        "has(@.labels)",
        "'a' in dyn(@)",
        "dyn(@).hasValue()",
        "dyn(@).orValue('a') == 'a'",
        "dyn(@).exists(k, k == 'a')",
        "size(dyn(@)) > 1",
        "M.scores('a')[0].value > 0",
        "M.scores(dyn(@))[0].value > 0",
        "dyn(@).scores('b') == []",
    ];
    let branches = ["!(#)", "(# && #)", "(# || #)", "(# ? # : #)", "[1].all(x, #)"];
    let is_leaf = depth == 0 || random.bool();
    let template = pick(random, if is_leaf { &leaves } else { &branches });
    let fill = |c: char| match c {
        '@' => access(random),
        '#' => predicate(random, depth - 1),
        other => other.into(),
    };
    template.chars().map(fill).collect()
}

/// Each trait has three states. The last two are the scores.
fn cluster(traits: [usize; 8]) -> Value {
    let map = |state: usize| [json!(null), json!({"a": "a"}), json!({"b": "b"})][state].clone();
    let list = |state: usize| [json!(null), json!([]), json!([{"key": "a", "type": "a"}])][state].clone();
    let text = |state: usize| ["", "a", "b"][state];
    json!({
        "metadata": {"name": text(traits[0]), "labels": map(traits[1]), "annotations": map(traits[2])},
        "spec": {"taints": list(traits[3])},
        "status": {"conditions": list(traits[4]), "version": {"kubernetes": text(traits[5])}},
    })
}

#[test]
fn a_result_changes_only_with_what_is_read() {
    let mut random = Rng::with_seed(11);
    let state = |traits: [usize; 8]| {
        let cards = [("a", traits[6]), ("b", traits[7])].into_iter().filter(|(_, state)| *state > 0);
        (document(&cluster(traits)), cards.map(|(name, state)| score_card(name, state as i32 - 1)).collect::<Vec<_>>())
    };
    let changes: Vec<_> = std::iter::repeat_with(|| {
        let before = [(); 8].map(|()| random.usize(..3));
        let (mut after, changed) = (before, random.usize(..8));
        after[changed] = (before[changed] + random.usize(1..3)) % 3;
        (state(before), state(after), changed.checked_sub(6).map(|card| ["a", "b"][card]))
    })
    .take(100)
    .collect();

    let (mut unread, mut differing) = (0, 0);
    for _ in 0..1500 {
        let source = predicate(&mut random, 2).replace('M', "managedCluster");
        let program = Program::compile(&source).unwrap_or_else(|error| panic!("{source}: {error}"));
        let reads = program.reads();
        for (before, after, card) in &changes {
            let is_read = reads.paths.iter().any(|path| before.0.at(path) != after.0.at(path))
                || card.is_some_and(|card| reads.any_score || reads.scores.contains(&card.into()));
            let differs = program.evaluate(&before.0, &before.1) != program.evaluate(&after.0, &after.1);
            assert!(is_read || !differs, "{source} reads {reads:?}, yet differs between {before:?} and {after:?}");
            unread += usize::from(!is_read);
            differing += usize::from(differs);
        }
    }
    assert!(unread > 50_000 && differing > 2_000, "too few cases of interest: {unread} and {differing}");
}
