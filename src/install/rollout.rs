//! Whether the pods of an installation are up.

use std::time::Duration;

use anyhow::{Context, ensure};
use serde_json::Value;

use super::cluster::wait;
use super::{Cluster, Id, Installation, Progress};

/// The condition of this type, or null.
pub(super) fn condition<'a>(object: &'a Value, of_type: &str) -> &'a Value {
    let mut conditions = object["status"]["conditions"].as_array().into_iter().flatten();
    conditions.find(|condition| condition["type"] == of_type).unwrap_or(&Value::Null)
}

pub(super) fn is_workload(id: &Id) -> bool {
    matches!(id.kind.as_str(), "Deployment" | "StatefulSet")
}

impl Installation {
    pub async fn await_rollout(
        &self,
        cluster: &Cluster,
        limit: Duration,
        progress: Progress<'_>,
    ) -> anyhow::Result<()> {
        wait(limit, progress, async || self.unready_workload(cluster).await).await
    }

    /// The first workload whose rollout is not complete, and why.
    pub(super) async fn unready_workload(&self, cluster: &Cluster) -> anyhow::Result<Option<String>> {
        for id in self.objects().iter().map(Id::of).filter(is_workload) {
            let workload = cluster.get(&id).await?.with_context(|| format!("{id} does not exist"))?;
            let count = |field: &str| workload["status"][field].as_u64().unwrap_or(0);
            let wanted = workload["spec"]["replicas"].as_u64().unwrap_or(1);
            if Some(count("observedGeneration")) < workload["metadata"]["generation"].as_u64() {
                return Ok(Some(format!("{id}: its controller has not seen it yet")));
            }
            let (updated, available, all) = (count("updatedReplicas"), count("availableReplicas"), count("replicas"));
            if [updated, available, all] == [wanted; 3] {
                continue;
            }
            let mut state = format!("{id}: {updated} of {wanted} updated, {available} available");
            if all > updated {
                state += &format!(", {} old", all - updated);
            }
            let pods = cluster.pods(&id.namespace, &id.name).await?;
            let refused = condition(&workload, "ReplicaFailure")["message"].as_str().map(String::from);
            if let Some(trouble) = refused.or_else(|| pods.iter().find_map(trouble)) {
                state += &format!(" ({trouble})");
            }
            ensure!(condition(&workload, "Progressing")["reason"] != "ProgressDeadlineExceeded", "stuck: {state}");
            return Ok(Some(state));
        }
        Ok(None)
    }
}

/// Why a pod does not run.
fn trouble(pod: &Value) -> Option<String> {
    let unscheduled = Some(condition(pod, "PodScheduled")).filter(|condition| condition["status"] == "False");
    let cause = unscheduled.unwrap_or(&pod["status"]["containerStatuses"][0]["state"]["waiting"]);
    let detail = cause["message"].as_str().map(|message| format!(": {message}")).unwrap_or_default();
    Some(format!("{} is {}{detail}", pod["metadata"]["name"].as_str()?, cause["reason"].as_str()?))
}
