//! The generated CRDs, and the reader's agreement with an API server that serves them.

use placement_hub::manifests::{Limits, read_text};
use serde_json::{Value, json};

use super::{repository, run};
use crate::rig::ApiServer;

#[test]
fn the_shipped_crds_are_the_generated_ones() {
    let shipped = std::fs::read_to_string(repository().join("deploy/crds/crds.yaml")).unwrap();
    assert!(run(&repository(), &["crds"], "").stdout == shipped, "run: cargo run -- crds > deploy/crds/crds.yaml");
}

#[tokio::test]
async fn the_reader_accepts_and_defaults_what_kubectl_and_an_api_server_do() {
    let placement = "v1beta1\nkind: Placement";
    let cases = [
        (placement, "{}"),
        (placement, "~"),
        (placement, "{numberOfClusters: 010, clusterSets: [a, 2026-01-31, '1', 1.2.3, 1:30], predicates: }"),
        (placement, "{numberOfClusters: 1e1, tolerations: [{tolerationSeconds: 1_000}]}"),
        (placement, "{numberOfClusters: 1.5}"),
        (placement, "{clusterSets: [no]}"),
        (placement, "{clusterSets: [4.10]}"),
        (placement, "{predicates: [~]}"),
        (placement, "{predicate: []}"),
        (placement, "{predicates: [{requiredClusterSelector: {labelSelector: {matchLabels: {on: a, 0x10: b}}}}]}"),
        (placement, "{tolerations: [&t {key: a, value: b}, {<<: *t, key: c}]}"),
        (placement, "{tolerations: [{key: 'a b'}]}"),
        (placement, "{tolerations: [{effect: ''}]}"),
        (placement, "{prioritizerPolicy: {configurations: [{scoreCoordinate: {builtIn: Steady}}]}}"),
        (placement, "{prioritizerPolicy: {configurations: [{scoreCoordinate: {}, weight: -11}]}}"),
        (placement, "{prioritizerPolicy: {configurations: [{weight: 1}]}}"),
        (placement, "{spreadPolicy: {spreadConstraints: [{topologyKey: zone, topologyKeyType: Label}]}}"),
        (placement, "{spreadPolicy: {spreadConstraints: [{topologyKey: zone, topologyKeyType: Label, maxSkew: 0}]}}"),
        (placement, "{decisionStrategy: {groupStrategy: {}}}"),
        (placement, "{decisionStrategy: {groupStrategy: {clustersPerDecisionGroup: 0}}}"),
        (placement, "{decisionStrategy: {groupStrategy: {clustersPerDecisionGroup: 101%}}}"),
        ("v1beta2\nkind: ManagedClusterSet", "~"),
        ("v1beta2\nkind: ManagedClusterSet", "{managedNamespaces: [{name: a}, {name: a}]}"),
        ("v1\nkind: ManagedCluster", "{hubAcceptsClient: yes, taints: [{key: a, effect: NoSelect}]}"),
        ("v1\nkind: ManagedCluster", "{taints: [{key: a, effect: NoSelect, timeAdded: yesterday}]}"),
    ];
    let api = ApiServer::start().await;
    let file = api.folder().join("case.yaml");
    let mut accepted = 0;
    for (kind, spec) in cases {
        let text =
            format!("apiVersion: cluster.open-cluster-management.io/{kind}\nmetadata: {{name: a}}\nspec: {spec}\n");
        std::fs::write(&file, &text).unwrap();
        let created = api.kubectl(&["create", "--dry-run=server", "-o", "json", "-f", file.to_str().unwrap()]).await;
        let theirs = serde_json::from_slice(&created.stdout).unwrap_or(json!({}));
        let manifest = read_text("case", &text, Limits::FILE).ok().and_then(|mut loaded| loaded.manifests.pop());
        let ours = manifest.filter(|manifest| manifest.refusals.is_empty());
        let ours: Value = ours.map_or(json!({}), |manifest| serde_json::from_str(&manifest.json).unwrap());
        assert_eq!(ours["spec"], theirs["spec"], "{spec}: {}", String::from_utf8_lossy(&created.stderr));
        accepted += usize::from(created.status.success());
    }
    assert_eq!(accepted, 11);
}
