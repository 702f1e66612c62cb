//! Starts the part that drives Kueue, if it is asked for.

use std::sync::Arc;

use anyhow::Context as _;
use jiff::SignedDuration;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use super::run::period;
use super::{Context, Recording};
use crate::kubernetes::{KueueDriver, Mandate};
use crate::kueue::Settings;
use crate::model::{Authority, Name, ProvisioningClasses, is_dns_subdomain};

#[derive(Clone, Debug, clap::Args)]
#[command(next_help_heading = "Kueue")]
pub struct KueueOptions {
    /// Keep a MultiKueueConfig for each AdmissionCheck that names a Placement
    #[arg(long, env = "PLACEMENT_HUB_KUEUE")]
    pub kueue: bool,
    /// Also nominate clusters for Workloads; Kueue's multiKueue.dispatcherName must be a custom one
    #[arg(long, env = "PLACEMENT_HUB_KUEUE_DISPATCHER")]
    pub kueue_dispatcher: bool,
    /// Also keep MultiKueueClusters and their kubeconfig Secrets
    #[arg(long, env = "PLACEMENT_HUB_KUEUE_CLUSTERS")]
    pub kueue_clusters: bool,
    /// Kueue's namespace, which has the Placements that checks name
    #[arg(long, env = "PLACEMENT_HUB_KUEUE_NAMESPACE", default_value = "kueue-system", value_name = "NAME")]
    #[arg(value_parser = namespace)]
    pub kueue_namespace: Name,
    /// How long the nominated clusters get to admit a Workload before the next is added
    #[arg(long, env = "PLACEMENT_HUB_KUEUE_NOMINATION_TIMEOUT", default_value = "1m", value_name = "DURATION")]
    #[arg(value_parser = period)]
    pub kueue_nomination_timeout: SignedDuration,
}

fn namespace(text: &str) -> Result<Name, &'static str> {
    let is_name = is_dns_subdomain(text) && text.len() <= 63 && !text.contains('.');
    is_name.then(|| text.into()).ok_or("expected a namespace's name, such as kueue-system")
}

pub struct Kueue {
    /// For the scheduler. It is withheld until the ledger has the Workloads, lest a Placement be given their room.
    pub authority: watch::Receiver<Authority>,
    pub provisioning: watch::Receiver<ProvisioningClasses>,
}

impl Kueue {
    pub fn start(
        options: &KueueOptions,
        mandate: Option<Arc<Mandate>>,
        recording: &Recording,
        context: &mut Context,
    ) -> anyhow::Result<Self> {
        let (classes, provisioning) = watch::channel(ProvisioningClasses::default());
        if !options.kueue {
            let alone = options.kueue_dispatcher || options.kueue_clusters;
            anyhow::ensure!(!alone, "--kueue-dispatcher and --kueue-clusters need --kueue");
            return Ok(Self { authority: context.authority.clone(), provisioning });
        }
        let (client, mandate) =
            context.kubernetes.clone().zip(mandate).context("--kueue needs a cluster, not a folder of manifests")?;
        let driver = KueueDriver {
            settings: Settings {
                namespace: options.kueue_namespace.clone(),
                keeps_workers: options.kueue_clusters,
                dispatches: options.kueue_dispatcher,
                nomination_timeout: options.kueue_nomination_timeout,
            },
            client,
            mandate,
            authority: context.authority.clone(),
            updates: context.feed.subscribe(),
            snapshots: context.snapshots.clone(),
            remarks: recording.remarks.clone(),
            provisioning: classes,
            booked: CancellationToken::new(),
            nominations: Default::default(),
            waiting: Default::default(),
        };
        let metrics = context.metrics.sub_registry_with_prefix("placement_hub_kueue");
        metrics.register("nominations", "Clusters nominated for Workloads", driver.nominations.clone());
        metrics.register("waiting_workloads", "Workloads that no further cluster can take", driver.waiting.clone());
        let authority = withheld(context.authority.clone(), driver.booked.clone());
        context.tasks.spawn(driver.run(context.stop.clone()));
        Ok(Self { authority, provisioning })
    }
}

fn withheld(mut authority: watch::Receiver<Authority>, until: CancellationToken) -> watch::Receiver<Authority> {
    let (sender, receiver) = watch::channel(Authority::Nothing);
    tokio::spawn(async move {
        until.cancelled().await;
        authority.mark_changed();
        while authority.changed().await.is_ok() {
            sender.send_replace(*authority.borrow_and_update());
        }
    });
    receiver
}
