//! `render`, `install` and `uninstall`.

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::{bail, ensure};
use itertools::Itertools;

use super::{AMISS, Configured, Found, Patience, Whereabouts, configure, say};
use crate::install::{Cluster, Extent, Installation, Options};
use crate::kubernetes::ClientOptions;

#[derive(clap::Args)]
pub struct Render {
    #[command(flatten)]
    options: Options,
}

impl Render {
    pub fn run(self, configured: Configured) -> anyhow::Result<ExitCode> {
        let options = Options { configuration: configured.file.clone(), ..self.options };
        io::stdout().write_all(resolve(&options, &configured)?.to_yaml().as_bytes())?;
        Ok(ExitCode::SUCCESS)
    }
}

fn resolve(options: &Options, configured: &Configured) -> anyhow::Result<Installation> {
    let installation = options.resolve(&configured.plugins)?;
    configure::check(&installation.configuration, &configured.plugins)?;
    Ok(installation)
}

#[derive(clap::Args)]
#[command(after_help = "An option that is left out keeps its value from the last run; a blank resets it.\n\
    Exit codes: 0 done, 1 --check found drift, 2 failed.")]
pub struct Install {
    /// Only list what differs from the installation
    #[arg(long, env = "PLACEMENT_HUB_CHECK", conflicts_with = "wait")]
    check: bool,
    /// Wait until the pods are rolled out
    #[arg(long, env = "PLACEMENT_HUB_WAIT")]
    wait: bool,
    /// Make only what render leaves out: the CRDs, the namespaces and the Secrets
    #[arg(long, env = "PLACEMENT_HUB_PREREQUISITES", conflicts_with = "wait")]
    prerequisites: bool,
    #[command(flatten)]
    patience: Patience,
    #[command(flatten)]
    client: ClientOptions,
    #[command(flatten)]
    options: Options,
}

impl Install {
    pub async fn run(self, configured: Configured) -> anyhow::Result<ExitCode> {
        let cluster = Cluster::connect(&self.client).await?;
        let installation = self.installation(&cluster, &configured).await?;
        let extent = if self.prerequisites { Extent::Prerequisites } else { Extent::Everything };
        let plan = installation.plan(&cluster, extent).await?;
        if plan.is_empty() {
            say(&format!("the installation in {} is up to date", installation.namespace));
        } else if self.check {
            plan.drift().for_each(|line| say(&line));
            return Ok(ExitCode::from(AMISS));
        }
        plan.carry_out(&cluster, &say).await?;
        if self.wait {
            installation.await_rollout(&cluster, self.patience.timeout, &say).await?;
            say("rolled out");
        }
        Ok(ExitCode::SUCCESS)
    }

    async fn installation(&self, cluster: &Cluster, configured: &Configured) -> anyhow::Result<Installation> {
        let namespace = cluster.hub_namespace(self.options.namespace.as_deref()).await?;
        let earlier = cluster.installed_options(&namespace).await?;
        let given = Options { configuration: configured.file.clone(), ..self.options.clone() };
        let mut options = given.over(&earlier.clone().unwrap_or_default());
        // Only what differs from a default is stored, so that a plain install equals a plain render.
        options.namespace = Some(namespace).filter(|namespace| namespace != crate::model::HUB_NAME);
        if options.platform.as_deref().is_none_or(|platform| platform.trim().is_empty()) {
            options.platform = cluster.is_openshift().await?.then(|| "openshift".into());
        }
        let installation = resolve(&options, configured)?;
        if let Some(earlier) = earlier {
            let before = earlier.resolve(&configured.plugins)?.lease_namespace;
            ensure!(
                before == installation.lease_namespace,
                "the hub keeps its Leases in {before}; old and new pods would both lead if that changed, so uninstall first"
            );
        }
        Ok(installation)
    }
}

#[derive(clap::Args)]
#[command(after_help = "Exit codes: 0 done, 1 objects of another owner were left, 2 failed.")]
pub struct Uninstall {
    /// The hub's namespace [default: where it is installed]
    #[arg(short, long, env = "PLACEMENT_HUB_NAMESPACE")]
    namespace: Option<String>,
    /// Go ahead even if Placements would be left with no scheduler. Their decisions stay as they are
    #[arg(long, env = "PLACEMENT_HUB_LEAVE_NO_SCHEDULER")]
    leave_no_scheduler: bool,
    #[command(flatten)]
    patience: Patience,
    #[command(flatten)]
    whereabouts: Whereabouts,
}

impl Uninstall {
    pub async fn run(self, configured: Configured) -> anyhow::Result<ExitCode> {
        let Found { cluster, installation, .. } = self.whereabouts.find(self.namespace.as_deref(), &configured).await?;
        let removal = installation.removal(&cluster).await?;
        if removal.is_empty() {
            say(&format!("nothing of an installation in {} is left to remove", installation.namespace));
        } else {
            if !self.leave_no_scheduler
                && let Some(reason) = installation.dependence(&cluster).await?
            {
                bail!(
                    "Placements would be left with no scheduler, since {reason}. --leave-no-scheduler overrides this"
                );
            }
            installation.remove(&cluster, &removal, self.patience.timeout, &say).await?;
            say(&format!("kept, for the history and the spokes' trust: {}", removal.kept.iter().format(", ")));
        }
        for id in &removal.foreign {
            say(&format!("refused to delete {id}, which this installation does not own"));
        }
        Ok(if removal.foreign.is_empty() { ExitCode::SUCCESS } else { ExitCode::from(AMISS) })
    }
}
