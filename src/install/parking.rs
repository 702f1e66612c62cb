//! Parks OCM's controller through its operator.
//!
//! The operator reverts any edit of the controller's Deployment, but runs whatever image the ClusterManager names. The
//! hub's image, started with the controller's arguments, answers the probes and schedules nothing.

use serde_json::{Value, json};

use super::cluster::despite_conflicts;
use super::{Cluster, Id};
use crate::kubernetes::DEFAULT_LEASE_NAMESPACE;

const IMAGE: &str = "placementImagePullSpec";
/// OCM's own image, to go back to.
const ORIGINAL: &str = "placement-hub/original-image";
/// The image that was put in its place.
const PARKED: &str = "placement-hub/parked-image";

pub struct ClusterManager(Value);

impl ClusterManager {
    /// The one whose controllers run in `namespace`.
    pub async fn find(cluster: &Cluster, namespace: &str) -> anyhow::Result<Option<Self>> {
        let all =
            cluster.list(&Id::new("operator.open-cluster-management.io/v1", "ClusterManager", "", ""), "").await?;
        let runs_there = |manager: &Value| match manager["spec"]["deployOption"]["mode"] == "Hosted" {
            true => manager["metadata"]["name"] == namespace,
            false => namespace == DEFAULT_LEASE_NAMESPACE,
        };
        Ok(all.into_iter().find(runs_there).map(Self))
    }

    pub fn id(&self) -> Id {
        Id::of(&self.0)
    }

    /// False again once someone, as in an upgrade of OCM, has set another image.
    pub fn is_parked(&self) -> bool {
        self.annotation(PARKED).is_string() && *self.annotation(PARKED) == self.0["spec"][IMAGE]
    }

    /// Whether there is a takeover to undo.
    pub fn was_parked(&self) -> bool {
        self.annotation(PARKED).is_string()
    }

    /// The controller that would write the ClusterManager back, as ACM's does.
    pub fn owner(&self) -> Option<String> {
        let owner = &self.0["metadata"]["ownerReferences"][0];
        Some(format!("{} {}", owner["kind"].as_str()?, owner["name"].as_str()?))
    }

    pub async fn park(&self, cluster: &Cluster, image: &str) -> anyhow::Result<()> {
        self.edit(cluster, |now| (json!(image), json!({ORIGINAL: now.own_image(), PARKED: image}))).await
    }

    pub async fn unpark(&self, cluster: &Cluster) -> anyhow::Result<()> {
        self.edit(cluster, |now| (now.own_image().clone(), json!({ORIGINAL: null, PARKED: null}))).await
    }

    /// The image of OCM's real controller.
    fn own_image(&self) -> &Value {
        if self.is_parked() { self.annotation(ORIGINAL) } else { &self.0["spec"][IMAGE] }
    }

    fn annotation(&self, key: &str) -> &Value {
        &self.0["metadata"]["annotations"][key]
    }

    /// Sets the image and the annotations in one write, so that the way back is never lost.
    async fn edit(&self, cluster: &Cluster, change: impl Fn(&Self) -> (Value, Value)) -> anyhow::Result<()> {
        despite_conflicts(async || {
            let now = Self(cluster.get(&self.id()).await?.unwrap_or_default());
            let (image, annotations) = change(&now);
            let metadata = json!({"resourceVersion": now.0["metadata"]["resourceVersion"], "annotations": annotations});
            cluster.patch(&self.id(), &json!({"metadata": metadata, "spec": {IMAGE: image}})).await.map(drop)
        })
        .await
    }
}
