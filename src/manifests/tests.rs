use proptest::prelude::*;
use serde_json::{Value, json};

use super::*;

const PLACEMENT: &str = "\
apiVersion: cluster.open-cluster-management.io/v1beta1
kind: Placement
metadata:
  name: web
spec:
  numberOfClusters: 2
  predicates:
  - requiredClusterSelector:
      labelSelector:
        matchLabels:
          tier: web
";

const CLUSTER: &str = "\
apiVersion: cluster.open-cluster-management.io/v1
kind: ManagedCluster
metadata:
  name: east
  labels:
    tier: web
spec:
  taints:
  - {key: maintenance, effect: NoSelect}
";

const SET: &str = "\
apiVersion: cluster.open-cluster-management.io/v1beta2
kind: ManagedClusterSet
metadata:
  name: web
spec:
  clusterSelector:
    selectorType: LabelSelector
    labelSelector:
      matchLabels: {tier: web}
";

fn read(text: &str) -> Result<Loaded, Unreadable> {
    read_text("f", text, Limits::QUERY)
}

fn only(text: &str) -> Manifest {
    let [manifest] = read(text).unwrap().manifests.try_into().unwrap();
    manifest
}

fn stored(text: &str) -> Value {
    serde_json::from_str(&only(text).json).unwrap()
}

#[track_caller]
fn assert_says(said: impl ToString, line: u32, words: &str) {
    let said = said.to_string();
    assert!(said.starts_with(&format!("f:{line}: ")) && said.contains(words), "line {line}, {words:?}: {said}");
}

#[test]
fn defaults_are_those_of_the_crd() {
    let placement = stored(&format!("{PLACEMENT}  tolerations: [{{key: a}}]\n  prioritizerPolicy: {{}}\n"));
    assert_eq!(placement["metadata"]["namespace"], "default");
    assert_eq!(placement["spec"]["sortBy"], "ClusterName");
    assert_eq!(placement["spec"]["tolerations"], json!([{"key": "a", "operator": "Equal"}]));
    assert_eq!(placement["spec"]["prioritizerPolicy"], json!({"mode": "Additive"}));
    assert_eq!(stored(CLUSTER)["spec"]["leaseDurationSeconds"], 60);
    let bare_set = stored(SET.split("spec:").next().unwrap());
    assert_eq!(bare_set["spec"], json!({"clusterSelector": {"selectorType": "ExclusiveClusterSetLabel"}}));
}

#[test]
fn a_missing_uid_depends_on_kind_namespace_and_name_alone() {
    let uid = |text: &str| only(text).object.meta().uid.clone();
    assert_eq!(uid(PLACEMENT), uid(&PLACEMENT.replace("Clusters: 2", "Clusters: 3")));
    assert_ne!(uid(PLACEMENT), uid(&PLACEMENT.replace("name: web", "name: web\n  namespace: shop")));
    assert_ne!(uid(PLACEMENT), uid(SET));
    assert_eq!(uid(&PLACEMENT.replace("name: web", "name: web\n  uid: given")), "given");
}

#[test]
fn the_way_a_manifest_is_written_changes_nothing() {
    let plain = stored(PLACEMENT);
    let indented = PLACEMENT.replace('\n', "\n  ");
    let namespace = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "shop"}});
    for text in [
        format!("\u{feff}{}", PLACEMENT.replace('\n', "\r\n")),
        format!("---\n# nothing\n---\n{}...\n---\n", PLACEMENT.replace('\n', " # why\n")),
        format!("apiVersion: v1\nitems:\n- {namespace}\n- {indented}\nkind: List\n"),
        format!("- {indented}"),
        format!("{namespace}\n---\n{plain}\n"),
        format!("{namespace}\n{plain:#}"),
        format!("\u{feff}{:#}", json!({"kind": "PlacementList", "items": [plain]})),
        PLACEMENT.replace("tier: web", "<<: [{tier: *name}, {tier: db}]").replace("name: web", "name: &name web"),
        PLACEMENT.replace("tier: web", "<<: {tier: db}\n          tier: web"),
        PLACEMENT.replace("Clusters: 2", "Clusters: 2.0\n  clusterSets:"),
    ] {
        assert_eq!(stored(&text), plain, "{text}");
    }
}

#[test]
fn scalars_mean_what_they_mean_to_kubectl() {
    let meanings = json!({
        "yes": true, "n": false, "Off": false, "yEs": "yEs", "'no'": "no", "!!str 1": "1", "~": null,
        "010": 8, "08": 8, "0x1F": 31, "-0b11": -3, "1_000": 1000, "1e3": 1000, "4.10": 4.1, ".5": 0.5,
        "4.16.3": "4.16.3", "1:30": "1:30", "2026-01-31": "2026-01-31", "1e999": "1e999", "+inf": "+inf",
    });
    for (text, meaning) in meanings.as_object().unwrap() {
        assert_eq!(&stored(&format!("{CLUSTER}extra: {text}\n"))["extra"], meaning, "{text}");
    }
    assert_eq!(stored(&format!("{CLUSTER}extra: {{on: a, 0x10: b}}\n"))["extra"], json!({"true": "a", "16": "b"}));
}

#[test]
fn a_placement_that_a_server_would_refuse_is_misconfigured() {
    let weight = "prioritizerPolicy: {configurations: [{scoreCoordinate: {builtIn: Steady}, weight: 11}]}";
    for (good, bad, line, words) in [
        ("predicates", "predicate", 7, "spec.predicate: unknown field; did you mean predicates?"),
        ("        matchLabels", "      matchLabels", 10, "under spec.predicates.requiredClusterSelector.labelSelector"),
        ("          tier", "        tier", 11, "labelSelector.tier: unknown field; the fields here are"),
        ("  predicates:", "predicates:", 7, "it belongs under spec"),
        ("spec:", "Spec:", 5, "did you mean spec?"),
        ("spec:", "status:", 6, "it belongs under spec"),
        ("tier: web", "tier: 4.10", 11, "matchLabels.tier: must be text, but is a number; put it in quotes"),
        ("tier: web", "tier:", 11, "give it a value"),
        ("tier: web", "tier:web", 10, "a space after the colon"),
        ("Clusters: 2", "Clusters: '2'", 6, "without quotes"),
        ("Clusters: 2", "Clusters: 3000000000", 6, "out of range"),
        ("  - required", "    required", 7, "start each item with '- '"),
        ("numberOfClusters: 2", "clusterReplicas: 2", 6, "did you mean numberOfClusters?"),
        ("numberOfClusters: 2", "sortBy: score", 6, "did you mean Score?"),
        ("numberOfClusters: 2", "scoreRateLimit: 1h30m", 6, "such as 30s"),
        ("numberOfClusters: 2", weight, 6, "weight: 11 is out of range; write from -10 to 10"),
    ] {
        let manifest = only(&PLACEMENT.replace(good, bad));
        assert!(matches!(&manifest.object, Object::Placement(it) if it.spec.is_err()), "{bad}");
        assert_says(&manifest.refusals[0], line, words);
    }
}

#[test]
fn nothing_that_was_meant_for_the_hub_vanishes() {
    for (text, line, words) in [
        (PLACEMENT.replace("kind: Placement", "kind: Placment"), 2, "did you mean Placement?"),
        (PLACEMENT.replace("kind: Placement", "kind: placements"), 2, "did you mean Placement?"),
        (PLACEMENT.replace("kind: Placement", "kind: Schedule"), 2, "use one of ManagedCluster, "),
        (PLACEMENT.replace("  predicates", "\tpredicates"), 7, "not tabs"),
        (PLACEMENT.replace("kind:", "Kind:"), 1, "did you mean kind?"),
        (SET.replace("ManagedClusterSet", "ClusterSet"), 2, "did you mean ManagedClusterSet?"),
        (PLACEMENT.replace("v1beta1", "v1alpha1"), 1, "write cluster.open-cluster-management.io/v1beta1"),
        (PLACEMENT.replace("management", "managment"), 1, "is not served"),
        (PLACEMENT.replace("apiVersion", "apiversion"), 1, "did you mean apiVersion?"),
        (PLACEMENT.replace("  predicates", "---\n  predicates"), 8, "remove a stray ---"),
        (format!("{CLUSTER}{PLACEMENT}"), 10, "is a line with --- missing"),
        (PLACEMENT.replace("name: web", "name: web // the shop"), 4, "a comment starts with #"),
        (PLACEMENT.replace("          tier", "\t\ttier"), 11, "not tabs"),
        (PLACEMENT.replace("name: web", "name: {{ .Release.Name }}"), 4, "render it first"),
        (PLACEMENT.replace("spec:\n", ""), 5, "metadata.numberOfClusters: unknown field; it belongs under spec"),
        (SET.replace("matchLabels", "selector"), 9, "unknown field"),
        (CLUSTER.replace("taints", "taint"), 8, "did you mean taints?"),
        (CLUSTER.replace("  labels", "labels"), 5, "it belongs under metadata"),
        (CLUSTER.replace("NoSelect", "NoSchedule"), 9, "spec.taints[0].effect: unknown value"),
        (CLUSTER.replace("tier: web", "tier: web shop"), 6, "is not a label value"),
        (format!("{CLUSTER}status:\n  capacity: {{memory: 16GB}}\n"), 11, "a quantity such as"),
        (CLUSTER.replace("  name: east\n", ""), 3, "metadata.name: is required"),
        ("kind: List\nitem: []\n".into(), 1, "a List needs a list"),
        ("{\n\"kind\": \"List\",\n\"items\": [\n".into(), 4, "not valid JSON"),
        ("{\n\"kind\": \"List\",\n\"kind\": \"List\"}".into(), 3, "already on line 2"),
    ] {
        assert_says(read(&text).expect_err(&text), line, words);
    }
}

#[test]
fn other_kinds_and_newer_fields_are_tolerated() {
    let live = CLUSTER.replace("name: east", "name: east\n  resourceVersion: '7'\n  shard: 3");
    let placement = format!("{PLACEMENT}status:\n  phase: Ready\n  conditions: [{{status: Maybe}}]\n");
    let other = "apiVersion: policy.open-cluster-management.io/v1\nkind: PlacementBinding\n";
    let namesake = "apiVersion: containerservice.azure.com/v1\nkind: ManagedCluster\n";
    let loaded =
        read(&format!("{live}  zoneHint: a\nstatus: {{gpus: 2}}\n---\n{placement}---\n{other}---\n{namesake}"))
            .unwrap();
    assert_eq!(loaded.objects().map(|object| object.kind()).collect::<Vec<_>>(), [Kind::Cluster, Kind::Placement]);
    assert_eq!(loaded.manifests[1].refusals, []);
    assert!(loaded.warnings.last().unwrap().text.contains("skipped ManagedCluster of containerservice"));
}

#[test]
fn a_later_definition_replaces_an_earlier_one() {
    let edited = PLACEMENT.replace("Clusters: 2", "Clusters: 3");
    let loaded = read(&format!("{PLACEMENT}---\n{edited}---\n{edited}")).unwrap();
    assert_eq!(loaded.objects().collect::<Vec<_>>(), [only(&edited).object]);
    assert_eq!(loaded.warnings.len(), 1);
    assert_says(&loaded.warnings[0], 13, "replaces the one at f:1");
}

#[test]
fn a_mistake_is_located_in_yaml_and_in_json() {
    let mistake = Mistake::new("spec.predicates[0].requiredClusterSelector.labelSelector.absent", "wrong");
    for text in [format!("{SET}---\n{PLACEMENT}"), format!("{:#}", json!([stored(SET), stored(PLACEMENT)]))] {
        let lines: Vec<_> = text.lines().collect();
        let line = lines.iter().rposition(|line| line.contains("labelSelector")).unwrap() + 1;
        assert_says(read(&text).unwrap().manifests[1].locate(&mistake), line as u32, "Placement default/web: spec.");
    }
}

#[test]
fn size_depth_and_aliases_are_limited() {
    let refusal = |text: &str| read(text).unwrap_err().to_string();
    assert!(refusal(&"#".repeat(Limits::QUERY.bytes + 1)).contains("limit of 4 MiB"));
    let nested = |depth| format!("{}{}", "[".repeat(depth), "]".repeat(depth));
    assert!(read(&format!("{CLUSTER}extra: {}", nested(Limits::DEPTH))).is_ok());
    assert!(refusal(&format!("{CLUSTER}extra: {}", nested(Limits::DEPTH + 1))).contains("nest deeper"));
    assert!(refusal(&nested(100_000)).contains("nest deeper"));
    let chain = |each: fn(usize) -> String| (1..200).fold("a0: &a0 [x]\n".to_owned(), |text, n| text + &each(n));
    assert!(refusal(&chain(|n| format!("a{n}: &a{n} [*a{0}, *a{0}]\n", n - 1))).contains("aliases expand"));
    assert!(refusal(&chain(|n| format!("a{n}: &a{n} [*a{}]\n", n - 1))).contains("nest deeper"));
    assert!(refusal("a: &a [*a]").contains("alias"));
}

#[test]
fn a_folder_is_read_in_order_without_hidden_files_or_loops() {
    let folder = tempfile::tempdir().unwrap();
    let at = |name: &str| folder.path().join(name);
    std::fs::create_dir(at("a")).unwrap();
    std::os::unix::fs::symlink(folder.path(), at("a/loop")).unwrap();
    let utf16: Vec<u8> = format!("\u{feff}{SET}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    for (name, bytes) in [("b.YML", &utf16[..]), ("a/c.yaml", PLACEMENT.as_bytes()), (".d.yaml", b"{"), ("e.md", b"{")]
    {
        std::fs::write(at(name), bytes).unwrap();
    }
    let loaded = read_paths(&[folder.path().into()]).unwrap();
    assert_eq!(loaded.objects().map(|object| object.kind()).collect::<Vec<_>>(), [Kind::Placement, Kind::ClusterSet]);

    std::fs::write(at("latin.yaml"), b"# one\n# caf\xe9\n").unwrap();
    assert!(read_paths(&[folder.path().into()]).unwrap_err().to_string().contains("latin.yaml:2: is not UTF-8"));
}

#[test]
fn each_kind_has_a_crd() {
    let names = crate::api::crds().into_iter().map(|crd| {
        let spec = crd.spec;
        (spec.names.plural, format!("{}/{}", spec.group, spec.versions[0].name), spec.scope == "Namespaced")
    });
    assert!(names.eq(Kind::ALL.map(|kind| (kind.plural().into(), kind.api_version().into(), kind.is_namespaced()))));
}

proptest! {
    #![proptest_config(crate::seeded(1_000))]

    #[test]
    fn text_survives_being_printed_and_read_again(text in "[-+.0-9_eExXoObB:]{0,5}|[yYnN~]|[oO][nN]|[ -~\n\té]{0,12}") {
        let mut placement = stored(PLACEMENT);
        placement["metadata"]["annotations"] = json!({&text: text});
        for printed in [placement.to_string(), serde_saphyr::to_string(&placement).unwrap()] {
            prop_assert_eq!(&stored(&printed), &placement, "{}", printed);
        }
    }

    #[test]
    fn no_slip_of_the_indentation_silently_changes_a_placement(line in 0..11_usize, indent in 0..14_usize) {
        let mut lines: Vec<String> = PLACEMENT.lines().map(String::from).collect();
        lines[line] = " ".repeat(indent) + lines[line].trim_start();
        if let Ok(loaded) = read(&lines.join("\n")) {
            let manifest = &loaded.manifests[0];
            prop_assert!(!manifest.refusals.is_empty() || manifest.object == only(PLACEMENT).object, "{:?}", lines);
        }
    }
}
