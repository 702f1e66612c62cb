//! Takes an installation off a cluster.

use std::time::Duration;

use serde_json::{Value, json};

use super::apply::is_kept;
use super::cluster::wait;
use super::render::{CA_NAME, DATABASE_NAME};
use super::rollout::is_workload;
use super::status::live_holder;
use super::{Cluster, ClusterManager, Id, Installation, Placements, Progress};
use crate::kubernetes::{HUB_LEASE, Mode, OCM_LEASE, read_leadership};

/// What of an installation is on the cluster.
#[derive(Default)]
pub struct Removal {
    /// In the order of removal.
    owned: Vec<(Id, Value)>,
    /// They have the name of one of its objects, but not its labels.
    pub foreign: Vec<Id>,
    /// The history, and what is needed to use it again.
    pub kept: Vec<Id>,
}

impl Removal {
    pub fn is_empty(&self) -> bool {
        self.owned.is_empty()
    }
}

impl Installation {
    pub async fn removal(&self, cluster: &Cluster) -> anyhow::Result<Removal> {
        let made = [("ConfigMap", CA_NAME), ("Secret", CA_NAME), ("Secret", DATABASE_NAME)];
        let made = made.map(|(kind, name)| Id::new("v1", kind, &self.namespace, name));
        let mut removal = Removal::default();
        for id in self.possible_objects().iter().rev().map(Id::of).chain(made) {
            match cluster.get(&id).await? {
                None => {}
                Some(_) if is_kept(&id) => removal.kept.push(id),
                Some(live) if self.owns(&live) => removal.owned.push((id, live["metadata"]["uid"].clone())),
                Some(_) => removal.foreign.push(id),
            }
        }
        Ok(removal)
    }

    /// Why some Placements would have no scheduler without this hub.
    pub async fn dependence(&self, cluster: &Cluster) -> anyhow::Result<Option<String>> {
        if ClusterManager::find(cluster, &self.lease_namespace).await?.is_some_and(|manager| manager.is_parked()) {
            return Ok(Some("OCM's controller is parked: run `placement-hub handback` first".into()));
        }
        let handed_over = Placements::list(cluster).await?.handed_over;
        if let Some(first) = handed_over.first() {
            let count = handed_over.len();
            return Ok(Some(format!(
                "{count} Placements were handed to this hub: run `placement-hub handback {first}`"
            )));
        }
        if cluster.get(&Cluster::deployment(&self.namespace)).await?.is_none() {
            return Ok(None);
        }
        let leadership = read_leadership(&cluster.connection.client, &self.lease_namespace).await?;
        let ocm_runs = self.ocm_runs(cluster).await?;
        Ok(match leadership.mode {
            Some(Mode::Active) if !self.has_sign_of_ocm(cluster).await? => {
                Some("this hub writes the decisions, and there is no sign of OCM's controller to take its place".into())
            }
            Some(Mode::Active) if !ocm_runs => {
                Some("this hub writes the decisions: run `placement-hub handback` first".into())
            }
            Some(Mode::Shadow) if !ocm_runs => Some(format!("OCM's controller does not hold the Lease {OCM_LEASE}")),
            _ => None,
        })
    }

    pub async fn remove(
        &self,
        cluster: &Cluster,
        removal: &Removal,
        limit: Duration,
        progress: Progress<'_>,
    ) -> anyhow::Result<()> {
        let before = read_leadership(&cluster.connection.client, &self.lease_namespace).await?;
        for (id, uid) in &removal.owned {
            cluster.delete(id, json!({"uid": uid})).await?;
            // Pods need their rights and their database until they have released the Leases and ended.
            wait(limit, progress, async || {
                if cluster.get(id).await?.is_some_and(|live| live["metadata"]["uid"] == *uid) {
                    return Ok(Some(format!("{id} to go")));
                }
                let pods = if is_workload(id) { cluster.pods(&id.namespace, &id.name).await?.len() } else { 0 };
                Ok((pods > 0).then(|| format!("{pods} pods of {id} to end")))
            })
            .await?;
            progress(&format!("deleted {id}"));
        }

        // The next installation takes its mode from which Leases exist, so those of this one must not stay.
        let ours = [Some(HUB_LEASE), (before.mode == Some(Mode::Active)).then_some(OCM_LEASE)];
        for id in ours.into_iter().flatten().map(|name| Id::lease(&self.lease_namespace, name)) {
            let lease = cluster.get(&id).await?;
            if let Some(lease) = lease.filter(|lease| live_holder(Some(lease)).is_none()) {
                cluster.delete(&id, json!({"resourceVersion": lease["metadata"]["resourceVersion"]})).await?;
                progress(&format!("deleted {id}"));
            }
        }
        Ok(())
    }
}
