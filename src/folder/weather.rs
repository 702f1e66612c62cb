//! Makes things happen in the example fleet: spot clusters whose scores drift, and that drop out now and then.
//!
//! They are defined in one file of their own, so no edit to the others is ever overridden. That file is rewritten only
//! while it is exactly as it was written: editing or deleting it ends the weather.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use itertools::Itertools;

use crate::api::keys;

pub const FILE: &str = "weather.yaml";
const STEP: Duration = Duration::from_secs(6);
/// An outage starts once in so many steps, and lasts for half of them. The brake's allowance refills in that time.
const CYCLE: usize = 8;
const STEP_MARK: &str = "# Step ";

/// The cloud, region and jurisdiction of each cluster, and its GPUs.
const CLUSTERS: [(&str, &str, &str, u32); 6] = [
    ("aws", "eu-west", "eu", 0),
    ("gcp", "ap-east", "ap", 4),
    ("azure", "eu-south", "eu", 0),
    ("aws", "us-west", "us", 4),
    ("gcp", "eu-north", "eu", 0),
    ("azure", "us-east", "us", 0),
];

/// Writes the file, unless it is there.
pub fn begin(folder: &Path) -> io::Result<()> {
    if folder.join(FILE).exists() { Ok(()) } else { write(folder, 0) }
}

/// Takes one step after another, until the user takes the file over.
pub async fn run(folder: PathBuf) {
    loop {
        tokio::time::sleep(STEP).await;
        match advance(&folder) {
            Ok(true) => {}
            Ok(false) => return tracing::info!("{FILE} was edited, so the demo leaves it alone"),
            Err(error) => return tracing::info!(%error, "the demo no longer changes {FILE}"),
        }
    }
}

/// Says whether the file is still ours.
fn advance(folder: &Path) -> io::Result<bool> {
    let text = fs::read_to_string(folder.join(FILE))?;
    let step = text.lines().find_map(|line| line.strip_prefix(STEP_MARK)?.parse::<u32>().ok());
    match step.map(|step| step as usize).filter(|&step| manifests(step) == text) {
        Some(step) => write(folder, step + 1).map(|()| true),
        None => Ok(false),
    }
}

fn write(folder: &Path, step: usize) -> io::Result<()> {
    // The draft's name starts with a dot, so the hub does not read it.
    let mut draft = tempfile::NamedTempFile::new_in(folder)?;
    draft.write_all(manifests(step).as_bytes())?;
    draft.persist(folder.join(FILE))?;
    Ok(())
}

/// Every third outage takes two clusters at once, which is more than the eviction brake lets go.
fn is_down(cluster: usize, step: usize) -> bool {
    let outage = step / CYCLE;
    let struck = |outage: usize| outage % CLUSTERS.len() == cluster;
    (2..2 + CYCLE / 2).contains(&(step % CYCLE)) && (struck(outage) || outage % 3 == 2 && struck(outage + 2))
}

fn manifests(step: usize) -> String {
    let mut documents = CLUSTERS.iter().enumerate().map(|(index, (cloud, region, jurisdiction, gpus))| {
        let name = format!("{cloud}-{region}-spot");
        let wave = |steps: f64| {
            let turns = step as f64 / (steps + index as f64) + index as f64 * 0.37;
            (30.0 + 68.0 * (turns * std::f64::consts::TAU).cos()) as i32
        };
        let (cpu, cheapness) = (wave(19.0), wave(13.0));
        let taint = format!("{{key: {}, effect: NoSelect}}", keys::UNREACHABLE);
        let taints = if is_down(index, step) { &taint } else { "" };
        let (accelerator, gpus) = match gpus {
            0 => Default::default(),
            _ => ("\n    accelerator: l4", format!(", nvidia.com/gpu: {gpus}")),
        };
        format!(
            "apiVersion: cluster.open-cluster-management.io/v1
kind: ManagedCluster
metadata:
  name: {name}
  labels:
    cluster.open-cluster-management.io/clusterset: public-cloud
    cloud: {cloud}
    region: {region}
    zone: {region}-a
    environment: prod
    pricing: spot{accelerator}
spec:
  hubAcceptsClient: true
  taints: [{taints}]
status:
  version: {{kubernetes: v1.33.4}}
  capacity: {{cpu: 48, memory: 192Gi{gpus}}}
  allocatable: {{cpu: 45, memory: 180Gi{gpus}}}
  clusterClaims: [{{name: jurisdiction.example.com, value: {jurisdiction}}}]
---
apiVersion: cluster.open-cluster-management.io/v1alpha1
kind: AddOnPlacementScore
metadata: {{name: usage, namespace: {name}}}
status:
  scores: [{{name: cpuAvailable, value: {cpu}}}, {{name: cheapness, value: {cheapness}}}]
"
        )
    });
    format!(
        "# The demo rewrites this file every few seconds. Edit it, and it stops.\n{STEP_MARK}{step}\n{}",
        documents.join("---\n")
    )
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use jiff::Timestamp;

    use super::*;
    use crate::engine::{Engine, Settings};
    use crate::folder::example;
    use crate::manifests::read_paths;
    use crate::schedule::Plugins;

    #[test]
    fn the_weather_moves_workloads() {
        let folder = tempfile::tempdir().unwrap();
        example::write_to(folder.path()).unwrap();
        begin(folder.path()).unwrap();
        let mut seen = BTreeSet::new();
        for _ in 0..CYCLE {
            let loaded = read_paths(&[folder.path().into()]).unwrap();
            assert!(loaded.warnings.is_empty());
            let mut engine =
                Engine::offline(Settings::new(Plugins::built_in()), loaded.objects(), Timestamp::UNIX_EPOCH);
            engine.settle(Timestamp::UNIX_EPOCH);
            seen.extend(
                engine
                    .placements()
                    .map(|view| (view.placement().meta.key.to_string(), view.selected().iter().collect_vec())),
            );
            assert!(advance(folder.path()).unwrap());
        }
        let selections = seen.iter().counts_by(|(placement, _)| placement.as_str());
        assert!(selections["platform/ingress"] > 1 && selections["ml/inference"] > 1, "{selections:?}");
        assert_eq!(selections["platform/monitoring"], 1);
    }

    #[test]
    fn an_edited_file_is_left_alone() {
        let folder = tempfile::tempdir().unwrap();
        let edited = manifests(3).replace("prod", "dev");
        fs::write(folder.path().join(FILE), &edited).unwrap();
        begin(folder.path()).unwrap();
        assert!(!advance(folder.path()).unwrap());
        assert_eq!(fs::read_to_string(folder.path().join(FILE)).unwrap(), edited);
    }
}
