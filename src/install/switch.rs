//! Moves the writing of decisions from OCM's controller to the hub, and back. Each step can be run again.

use std::time::Duration;

use anyhow::{Context, bail};
use tokio::time::Instant;

use super::cluster::wait;
use super::{Cluster, ClusterManager, Id, Installation, Marks, Progress};
use crate::api::keys;
use crate::kubernetes::{ApiPublisher, HUB_LEASE, Loan, Mode, OCM_LEASE, read_leadership, set_mode};
use crate::model::{Key, Kind};

/// For a controller to see an annotation.
const NOTICING: Duration = Duration::from_secs(2);
/// The hub's, for when its Lease does not say.
const LEASE_SECONDS: u64 = 15;
const OCM_DEPLOYMENT: &str = "cluster-manager-placement-controller";

impl Installation {
    /// Whether the holder of OCM's Lease is alive, and neither the hub nor a `handback`.
    pub async fn ocm_runs(&self, cluster: &Cluster) -> anyhow::Result<bool> {
        let leader = read_leadership(&cluster.connection.client, &self.lease_namespace).await?.leader;
        let writer = cluster.holder(&self.lease_namespace, OCM_LEASE).await?;
        Ok(writer.is_some_and(|writer| Some(&writer) != leader.as_ref() && !Loan::is_holder(&writer)))
    }

    /// Whether OCM's controller runs, or there is something that would run it.
    pub async fn has_sign_of_ocm(&self, cluster: &Cluster) -> anyhow::Result<bool> {
        Ok(self.ocm_runs(cluster).await?
            || ClusterManager::find(cluster, &self.lease_namespace).await?.is_some()
            || cluster.get(&Id::new("apps/v1", "Deployment", &self.lease_namespace, OCM_DEPLOYMENT)).await?.is_some())
    }

    /// Fails unless a replica leads, since nothing may be taken from OCM for a hub that is not there.
    pub async fn require_leader(&self, cluster: &Cluster) -> anyhow::Result<()> {
        let leader = cluster.holder(&self.lease_namespace, HUB_LEASE).await?;
        leader.map(drop).with_context(|| {
            format!("no replica holds the Lease {}/{HUB_LEASE}: see `placement-hub status`", self.lease_namespace)
        })
    }

    /// `parking` is OCM's ClusterManager and the image that parks its controller.
    pub async fn take_over(
        &self,
        cluster: &Cluster,
        parking: Option<(&ClusterManager, &str)>,
        limit: Duration,
        progress: Progress<'_>,
    ) -> anyhow::Result<()> {
        let (client, namespace) = (&cluster.connection.client, &self.lease_namespace);
        let before = read_leadership(client, namespace).await?.mode;
        // First, so that the leader is waiting for the Lease when OCM's controller lets it go.
        set_mode(client, namespace, Mode::Active).await.context("cannot set the mode")?;
        progress("the mode is active");
        if let Some((manager, image)) = parking {
            if let Err(error) = manager.park(cluster, image).await {
                return Err(self.restore_mode(cluster, before, error).await);
            }
            progress(&format!("parked OCM's controller: {} now names the image {image}", manager.id()));
        }
        let taken = wait(limit, progress, async || {
            let now = read_leadership(client, namespace).await?;
            Ok(match now.writer {
                writer if writer.is_some() && writer == now.leader => None,
                Some(writer) => Some(format!("{writer} to release the Lease {OCM_LEASE}")),
                None => Some(format!("the leader to take the Lease {OCM_LEASE}")),
            })
        });
        taken.await.context("the hub takes over once OCM's controller stops, unless you run `placement-hub handback`")
    }

    /// Runs `rewrite` while neither the hub nor OCM's controller can write.
    pub async fn hand_back(
        &self,
        cluster: &Cluster,
        manager: Option<&ClusterManager>,
        rewrite: impl AsyncFnOnce(&ApiPublisher) -> anyhow::Result<()>,
        limit: Duration,
        progress: Progress<'_>,
    ) -> anyhow::Result<()> {
        let (client, namespace) = (&cluster.connection.client, &self.lease_namespace);
        let (before, ocm_runs) = (read_leadership(client, namespace).await?, self.ocm_runs(cluster).await?);
        let parked = manager.filter(|manager| manager.was_parked());
        let unpark = async || {
            if let Some(manager) = parked {
                manager.unpark(cluster).await?;
                progress(&format!("{} names OCM's own image again", manager.id()));
            }
            anyhow::Ok(())
        };
        if before.mode.is_some() {
            set_mode(client, namespace, Mode::Shadow).await.context("cannot set the mode")?;
            progress("the mode is shadow");
        }
        let steps = async {
            if ocm_runs {
                return unpark().await;
            }
            let Some(loan) = Loan::take(client, namespace, before.writer.as_deref(), limit).await? else {
                progress("OCM's controller took the Lease first, and lays the decisions out by itself");
                return unpark().await;
            };
            loan.during(async |publisher| {
                rewrite(publisher).await?;
                unpark().await
            })
            .await
        };
        if let Err(error) = steps.await {
            return Err(self.restore_mode(cluster, before.mode, error).await);
        }
        let resumed = wait(limit, progress, async || {
            Ok((!self.ocm_runs(cluster).await?).then(|| format!("OCM's controller to take the Lease {OCM_LEASE}")))
        });
        match resumed.await {
            // With nothing unparked, no controller is on its way.
            Err(error) if parked.is_none() && before.mode == Some(Mode::Active) => {
                Err(self.restore_mode(cluster, before.mode, error).await)
            }
            outcome => outcome
                .context("nobody writes decisions until OCM's controller runs, or you run `placement-hub takeover`"),
        }
    }

    /// Takes one Placement, once OCM's controller has finished with it.
    pub async fn take_over_one(
        &self,
        cluster: &Cluster,
        key: &Key,
        limit: Duration,
        progress: Progress<'_>,
    ) -> anyhow::Result<()> {
        let before = Marks::read(cluster, key).await?;
        let now = read_leadership(&cluster.connection.client, &self.lease_namespace).await?;
        let is_ours =
            before == Marks::HandedOver || (before == Marks::None && now.writer.is_some() && now.writer == now.leader);
        if !is_ours {
            Marks::HandingOver.put(cluster, key).await?;
            if let Err(error) = self.await_stillness(cluster, key, limit, progress).await {
                before.put(cluster, key).await?;
                bail!("{key} was not handed over: {error:#}");
            }
        }
        Marks::HandedOver.put(cluster, key).await
    }

    /// Gives one Placement back, after `rewrite` has run while nobody else writes it.
    pub async fn hand_back_one(
        &self,
        cluster: &Cluster,
        key: &Key,
        rewrite: impl AsyncFnOnce(&ApiPublisher) -> anyhow::Result<()>,
        limit: Duration,
        progress: Progress<'_>,
    ) -> anyhow::Result<()> {
        Marks::HandingBack.put(cluster, key).await?;
        let steps = async {
            self.await_stillness(cluster, key, limit, progress).await?;
            rewrite(&ApiPublisher::unguarded(cluster.connection.client.clone())).await
        };
        if let Err(error) = steps.await {
            Marks::HandedOver.put(cluster, key).await?;
            bail!("the hub keeps {key}: {error:#}");
        }
        Marks::None.put(cluster, key).await
    }

    /// Waits until a Placement's slices have not changed for longer than a write that was begun can take.
    async fn await_stillness(
        &self,
        cluster: &Cluster,
        key: &Key,
        limit: Duration,
        progress: Progress<'_>,
    ) -> anyhow::Result<()> {
        let lease = cluster.get(&Id::lease(&self.lease_namespace, HUB_LEASE)).await?.unwrap_or_default();
        // The hub gives a write a third of its Lease's duration.
        let write_limit =
            Duration::from_secs(lease["spec"]["leaseDurationSeconds"].as_u64().unwrap_or(LEASE_SECONDS)) / 3;
        let quiet = NOTICING + write_limit;
        let kind = Kind::Decision;
        let slices = Id::new(kind.api_version(), kind.name(), &key.namespace, "");
        let query = format!("labelSelector={}%3D{}", keys::PLACEMENT, key.name);
        let (mut seen, mut since) = (None, Instant::now());
        wait(limit + quiet, progress, async || {
            let now = Some(cluster.list(&slices, &query).await?);
            if now != seen {
                (seen, since) = (now, Instant::now());
            }
            Ok((since.elapsed() < quiet).then(|| format!("the decisions of {key} to be still")))
        })
        .await
    }

    async fn restore_mode(&self, cluster: &Cluster, mode: Option<Mode>, error: anyhow::Error) -> anyhow::Error {
        let Some(mode) = mode else { return error };
        match set_mode(&cluster.connection.client, &self.lease_namespace, mode).await {
            Ok(()) => error.context(format!("the mode is {} again", mode.name())),
            Err(_) => error.context("stopped halfway, so run this command again"),
        }
    }
}
