//! A seeded fleet: clusters with the labels, claims and scores of a real one, and Placements of several sorts.

use fastrand::Rng;
use placement_hub::api::keys;
use serde::Serialize;
use serde_json::{Value, json};

use crate::rig::objects::{binding, matching, object, placement};

/// Bound in every team's namespace.
const MAIN_SET: &str = "main";
/// One cluster in fifty, bound nowhere at first.
pub const RESERVE_SET: &str = "reserve";
pub const SCORES: &str = "usage";

const PLATFORM_CLAIM: &str = "platform.open-cluster-management.io";
const TEAMS: usize = 20;
const REGIONS: [&str; 8] = ["us-east", "us-west", "eu-north", "eu-south", "ap-east", "ap-south", "sa-east", "af-south"];
const CLOUDS: [&str; 4] = ["aws", "azure", "gcp", "metal"];
const ENVIRONMENTS: [&str; 4] = ["prod", "prod", "staging", "dev"];

#[derive(Clone, Copy, Debug, Serialize, clap::Args)]
pub struct Shape {
    #[arg(long, default_value_t = 3_500, value_parser = clap::value_parser!(u32).range(100..))]
    pub clusters: u32,
    #[arg(long, default_value_t = 1_000, value_parser = clap::value_parser!(u32).range(20..))]
    pub placements: u32,
    #[arg(long, default_value = "mixed")]
    pub mix: Mix,
    #[arg(long, default_value_t = 1)]
    pub seed: u64,
}

#[derive(Clone, Copy, Debug, Serialize, clap::ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum Mix {
    /// Fleet-wide rollouts, selections by label, claim and CEL, and the best few by score
    Mixed,
    /// Each selects by CEL
    Cel,
    /// Each spreads over regions and zones
    Spread,
    /// Each has `sortBy: Score`
    Score,
    /// Each picks 100 clusters
    Hundred,
}

pub struct Fleet {
    pub teams: Vec<String>,
    /// Those of the main set.
    pub clusters: Vec<Value>,
    pub reserve: Vec<Value>,
    pub placements: Vec<Value>,
    /// Namespaces, sets, bindings and scores.
    pub rest: Vec<Value>,
}

impl Fleet {
    pub fn generate(shape: Shape) -> Self {
        let random = &mut Rng::with_seed(shape.seed);
        let teams: Vec<String> = (0..TEAMS).map(|team| format!("team-{team:02}")).collect();
        let mut rest = Vec::from([MAIN_SET, RESERVE_SET].map(|set| {
            object(
                "ManagedClusterSet",
                set,
                json!({"spec": {"clusterSelector": {"selectorType": "ExclusiveClusterSetLabel"}}}),
            )
        }));
        rest.extend(teams.iter().flat_map(|team| [object("Namespace", team, json!({})), binding(team, MAIN_SET)]));
        let (mut clusters, mut reserve) = (Vec::new(), Vec::new());
        for index in 0..shape.clusters {
            let name = format!("site-{index:05}");
            rest.push(object("Namespace", &name, json!({})));
            rest.push(object("AddOnPlacementScore", &format!("{name}/{SCORES}"), json!({"status": scores(random)})));
            let mut cluster = cluster(&name, random);
            if index % 50 == 49 {
                cluster["metadata"]["labels"][keys::CLUSTER_SET] = RESERVE_SET.into();
                reserve.push(cluster);
            } else {
                clusters.push(cluster);
            }
        }
        let placements = (0..shape.placements as usize)
            .map(|index| placement(&format!("{}/app-{index:05}", teams[index % TEAMS]), spec(shape.mix, index, random)))
            .collect();
        Self { teams, clusters, reserve, placements, rest }
    }

    pub fn objects(&self) -> Vec<Value> {
        [&self.rest[..], &self.clusters, &self.reserve, &self.placements].concat()
    }
}

/// `name`, or `namespace/name`.
pub fn key(object: &Value) -> String {
    let name = object["metadata"]["name"].as_str().unwrap();
    object["metadata"]["namespace"].as_str().map_or_else(|| name.into(), |namespace| format!("{namespace}/{name}"))
}

fn one_of(choices: &[&'static str], random: &mut Rng) -> &'static str {
    choices[random.usize(..choices.len())]
}

/// A member of the main set.
pub fn cluster(name: &str, random: &mut Rng) -> Value {
    let (region, cloud, cores) = (one_of(&REGIONS, random), one_of(&CLOUDS, random), 8 << random.u32(..6));
    let (version, uid) =
        (format!("v1.{}.{}", random.u8(30..35), random.u8(..12)), uuid::Uuid::from_u128(random.u128(..)));
    let resources = |percent: u32| {
        let millicores = cores * percent * 10;
        json!({"cpu": format!("{millicores}m"), "memory": format!("{}Mi", millicores * 4), "pods": "250"})
    };
    let since = "2026-01-01T00:00:00Z";
    let conditions = ["HubAcceptedManagedCluster", "ManagedClusterJoined", "ManagedClusterConditionAvailable"].map(
        |kind| json!({"type": kind, "status": "True", "reason": kind, "message": "", "lastTransitionTime": since}),
    );
    let labels = json!({
        keys::CLUSTER_SET: MAIN_SET,
        "name": name,
        "cloud": cloud,
        "region": region,
        "zone": format!("{region}-{}", random.char('a'..='c')),
        "environment": one_of(&ENVIRONMENTS, random),
        "ring": if random.u8(..100) < 3 { "canary" } else { "stable" },
        "feature.open-cluster-management.io/addon-work-manager": "available",
    });
    let status = json!({
        "version": {"kubernetes": version},
        "capacity": resources(100),
        "allocatable": resources(random.u32(85..98)),
        "conditions": conditions,
        "clusterClaims": [
            {"name": "id.k8s.io", "value": uid.to_string()},
            {"name": "kubeversion.open-cluster-management.io", "value": version},
            {"name": PLATFORM_CLAIM, "value": cloud},
        ],
    });
    let spec = json!({"hubAcceptsClient": true, "leaseDurationSeconds": 60});
    object(
        "ManagedCluster",
        name,
        json!({"metadata": {"uid": uid.to_string(), "labels": labels}, "spec": spec, "status": status}),
    )
}

/// The status of an AddOnPlacementScore.
pub fn scores(random: &mut Rng) -> Value {
    json!({"scores": (["cpuFree", "memoryFree"].map(|name| json!({"name": name, "value": random.i32(-100..=100)})))})
}

fn spec(mix: Mix, index: usize, random: &mut Rng) -> Value {
    let (region, cloud) = (one_of(&REGIONS, random), one_of(&CLOUDS, random));
    let environment = one_of(&ENVIRONMENTS, random);
    let best = |count: u32, prioritizer: Value| {
        let mut spec = matching(json!({"environment": environment}));
        spec["numberOfClusters"] = count.into();
        spec["prioritizerPolicy"] = json!({"configurations": [{"scoreCoordinate": prioritizer, "weight": 1}]});
        spec
    };
    let by_score = json!({"type": "AddOn", "addOn": {"resourceName": SCORES, "scoreName": "cpuFree"}});
    let selecting = |selector: Value| json!({"predicates": [{"requiredClusterSelector": selector}]});
    match (mix, index % 25) {
        (Mix::Mixed, 0) => {
            let ring = json!({"labelSelector": {"matchLabels": {"ring": "canary"}}});
            let canary = json!({"groupName": "canary", "groupClusterSelector": ring});
            let waves = json!({"decisionGroups": [canary], "clustersPerDecisionGroup": "25%"});
            json!({"decisionStrategy": {"groupStrategy": waves}})
        }
        (Mix::Mixed, 1..=8) => matching(json!({"region": region, "environment": environment})),
        (Mix::Mixed, 9..=11) => selecting(json!({
            "labelSelector": {"matchLabels": {"region": region}},
            "claimSelector": {"matchExpressions": [{"key": PLATFORM_CLAIM, "operator": "In", "values": [cloud]}]},
        })),
        (Mix::Mixed, 12..=14) | (Mix::Cel, _) => selecting(json!({"celSelector": {"celExpressions": [
            format!("managedCluster.metadata.labels['region'] == '{region}'"),
            format!("managedCluster.metadata.labels['cloud'] != '{cloud}'"),
            format!(r"managedCluster.status.version.kubernetes.matches('^v1\\.3[{}-4]\\.')", random.u8(..4)),
        ]}})),
        (Mix::Mixed, 15..=19) => best(random.u32(1..6), by_score),
        (Mix::Mixed, _) => best(random.u32(1..6), json!({"builtIn": "ResourceAllocatableMemory"})),
        (Mix::Spread, _) => {
            let constraints = ["region", "zone"].map(|key| json!({"topologyKey": key, "topologyKeyType": "Label"}));
            json!({"numberOfClusters": random.u32(4..25), "spreadPolicy": {"spreadConstraints": constraints}})
        }
        (Mix::Score, _) => {
            let mut spec = best(random.u32(4..25), by_score);
            spec["sortBy"] = "Score".into();
            spec
        }
        (Mix::Hundred, _) => json!({"numberOfClusters": 100}),
    }
}
