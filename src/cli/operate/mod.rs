//! Installing, checking and switching a hub.

mod configure;
mod lifecycle;
mod parked;
mod status;
mod switch;

use std::io::{self, Write};
use std::process::ExitCode;
use std::time::Duration;

pub use configure::Configured;
pub(super) use configure::parse;
use jiff::SignedDuration;

use super::block_on;
use crate::engine::Settings;
use crate::install::{Cluster, Installation, Options};
use crate::kubernetes::ClientOptions;
use crate::model::HUB_NAME;

/// The exit code when a command worked, and found something amiss.
const AMISS: u8 = 1;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Print the manifests of an installation, offline
    Render(Box<lifecycle::Render>),
    /// Install the hub on a cluster, or change or repair it there
    Install(Box<lifecycle::Install>),
    /// Show the hub's health, leader, mode, history lag and held evictions
    #[command(after_help = "Exit codes: 0 healthy, 1 not healthy, 2 the cluster cannot be read.")]
    Status(status::Show),
    /// Take the scheduling of all Placements, or of one, from OCM's controller
    Takeover(switch::Takeover),
    /// Give the scheduling of all Placements, or of one, back to OCM's controller
    Handback(switch::Handback),
    /// Remove the hub, and leave Placements, decisions, CRDs and the history
    Uninstall(lifecycle::Uninstall),
    /// Print a script that completes commands and flags in a shell
    Completions { shell: clap_complete::Shell },
    /// What OCM's operator runs while its controller is parked
    #[command(name = "/placement", hide = true)]
    Parked(parked::Parked),
}

impl Command {
    pub fn run(self, configured: Configured) -> anyhow::Result<ExitCode> {
        match self {
            Self::Render(render) => render.run(configured),
            Self::Install(install) => block_on(install.run(configured)),
            Self::Status(show) => block_on(show.run(configured)),
            Self::Takeover(takeover) => block_on(takeover.run(configured)),
            Self::Handback(handback) => block_on(handback.run(configured)),
            Self::Uninstall(uninstall) => block_on(uninstall.run(configured)),
            Self::Parked(parked) => parked.run(configured),
            Self::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut configure::definition(), HUB_NAME, &mut script);
                io::stdout().write_all(&script)?;
                Ok(ExitCode::SUCCESS)
            }
        }
    }
}

/// The flags by which a command finds a hub that is installed already.
#[derive(clap::Args)]
#[command(next_help_heading = "Cluster")]
struct Whereabouts {
    #[command(flatten)]
    client: ClientOptions,
    /// The namespace of the Leases [default: the installed hub's, or else open-cluster-management-hub]
    #[arg(long, env = "PLACEMENT_HUB_LEASE_NAMESPACE", value_name = "NAME")]
    lease_namespace: Option<String>,
}

struct Found {
    cluster: Cluster,
    installation: Installation,
    /// False for a hub that runs in some other way, of which `installation` then has only the defaults.
    is_installed: bool,
}

impl Whereabouts {
    async fn find(&self, namespace: Option<&str>, configured: &Configured) -> anyhow::Result<Found> {
        let cluster = Cluster::connect(&self.client).await?;
        let namespace = cluster.hub_namespace(namespace).await?;
        let installed = cluster.installed_options(&namespace).await?;
        let given =
            Options { namespace: Some(namespace), lease_namespace: self.lease_namespace.clone(), ..Options::default() };
        let remembered = given.over(&installed.clone().unwrap_or_default()).resolve(&configured.plugins)?;
        let given_leases =
            given.lease_namespace.filter(|it| !it.trim().is_empty()).map(|_| remembered.lease_namespace.clone());
        let mut installation = remembered.as_running(&cluster).await?;
        if let Some(leases) = given_leases {
            installation.lease_namespace = leases;
        }
        Ok(Found { cluster, installation, is_installed: installed.is_some() })
    }
}

impl Found {
    /// What the hub schedules by. For one that is not installed, only `--config` can say.
    fn settings(&self, configured: Configured) -> anyhow::Result<Settings> {
        let file = configured.file.as_ref().filter(|_| !self.is_installed);
        let configuration = file.unwrap_or(&self.installation.configuration);
        let eviction_brake = configuration.settings.get("evictionBrake").is_none_or(|switch| switch != "off");
        Ok(Settings { eviction_brake, ..Settings::new(configuration.apply_to(configured.plugins)?) })
    }
}

#[derive(clap::Args)]
struct Patience {
    /// How long to wait for each step
    #[arg(long, env = "PLACEMENT_HUB_TIMEOUT", default_value = "5m", value_name = "DURATION", value_parser = timeout)]
    timeout: Duration,
}

fn timeout(text: &str) -> Result<Duration, &'static str> {
    let duration = text.parse::<SignedDuration>().ok().filter(|it| it.is_positive() && it.as_hours() <= 24);
    duration.map(SignedDuration::unsigned_abs).ok_or("expected a duration of up to 24h, such as 90s or 5m")
}

/// Work that is under way goes on even if nobody reads this.
fn say(line: &str) {
    let _ = writeln!(io::stdout(), "{}", crate::text::printable(line));
}
