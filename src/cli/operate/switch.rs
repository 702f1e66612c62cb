//! `takeover` and `handback`.

use std::io;
use std::process::ExitCode;

use anyhow::{Context, bail, ensure};
use futures::StreamExt;
use futures::stream::FuturesUnordered;
use itertools::Itertools;
use jiff::Timestamp;

use super::{AMISS, Configured, Found, Patience, Whereabouts, say};
use crate::api::keys;
use crate::cli::insight::compare::listed;
use crate::engine::Settings;
use crate::engine::insight::{self, Insight, Regrouping, Sight};
use crate::install::{Cluster, ClusterManager, Installation, Marks, Placements};
use crate::kubernetes::{ApiPublisher, Mode, read_leadership};
use crate::model::{Direction, HUB_NAME, Key, Name, Object, Placement, Update};
use crate::ports::Publisher;

const WRITES_IN_FLIGHT: usize = 8;
const REWRITE_ROUNDS: usize = 5;

#[derive(clap::Args)]
struct Switch {
    /// One Placement, as NAME or NAMESPACE/NAME [default: all]
    placement: Option<String>,
    /// The Placement's namespace [default: the kubeconfig's]
    #[arg(short, long, env = "PLACEMENT_HUB_NAMESPACE", requires = "placement")]
    namespace: Option<String>,
    /// Do not ask
    #[arg(short, long, env = "PLACEMENT_HUB_YES")]
    yes: bool,
    /// Only show what would change
    #[arg(long, env = "PLACEMENT_HUB_DRY_RUN")]
    dry_run: bool,
    /// The hub's namespace [default: where it is installed]
    #[arg(long, env = "PLACEMENT_HUB_HUB_NAMESPACE", value_name = "NAME")]
    hub_namespace: Option<String>,
    #[command(flatten)]
    patience: Patience,
    #[command(flatten)]
    whereabouts: Whereabouts,
}

impl Switch {
    async fn find(&self, configured: &Configured) -> anyhow::Result<(Found, Option<Key>)> {
        let found = self.whereabouts.find(self.hub_namespace.as_deref(), configured).await?;
        let namespace = self.namespace.as_deref().unwrap_or(found.cluster.connection.client.default_namespace());
        let key = self.placement.as_deref().map(|name| match name.contains('/') {
            true => name.parse().map_err(anyhow::Error::msg),
            false => Ok(Key::new(namespace, name)),
        });
        let key = key.transpose()?;
        Ok((found, key))
    }

    /// The exit code, if the command is to stop here.
    fn stops(&self, question: &str) -> anyhow::Result<Option<ExitCode>> {
        if self.dry_run || self.yes {
            return Ok(self.dry_run.then_some(ExitCode::SUCCESS));
        }
        eprint!("{question} [y/N] ");
        let mut answer = String::new();
        io::stdin().read_line(&mut answer)?;
        if matches!(answer.trim().to_lowercase().as_str(), "y" | "yes") {
            return Ok(None);
        }
        say("nothing was changed; answer y, or give --yes");
        Ok(Some(ExitCode::from(AMISS)))
    }
}

#[derive(clap::Args)]
pub struct Takeover {
    /// The hub's image, which OCM's operator is to run in place of its controller [default: the installed one]
    #[arg(long, env = "PLACEMENT_HUB_IMAGE")]
    image: Option<String>,
    #[command(flatten)]
    switch: Switch,
}

impl Takeover {
    pub async fn run(self, configured: Configured) -> anyhow::Result<ExitCode> {
        let (found, key) = self.switch.find(&configured).await?;
        let (Found { cluster, installation, is_installed }, settings) = (&found, found.settings(configured)?);
        installation.require_leader(cluster).await?;
        if let Some(key) = &key {
            Marks::read(cluster, key).await?.refuse_third_party(key)?;
        }
        show_differences(insight(cluster, &settings, key.as_ref()).await?, key.as_ref())?;

        if let Some(key) = key {
            if let Some(code) = self.switch.stops(&format!("Hand {key} to this hub?"))? {
                return Ok(code);
            }
            installation.take_over_one(cluster, &key, self.switch.patience.timeout, &say).await?;
            say(&format!("this hub schedules {key}"));
            return Ok(ExitCode::SUCCESS);
        }

        let manager = ClusterManager::find(cluster, &installation.lease_namespace).await?;
        let image =
            self.image.as_deref().filter(|image| !image.is_empty()).or(is_installed.then_some(&installation.image));
        let unknown = "the hub was not put here by `install`, so name its image with --image, to park OCM's controller";
        let parking =
            manager.as_ref().map(|manager| Some((manager, image?))).map(|it| it.context(unknown)).transpose()?;
        match &manager {
            Some(manager) => say(&format!("OCM's controller will be parked, through {}.", manager.id())),
            None => say("There is no ClusterManager to park OCM's controller through: if it runs, stop it yourself."),
        }
        if let Some(owner) = manager.as_ref().and_then(ClusterManager::owner) {
            say(&format!("{owner} owns it and may undo that. OCM's controller then waits for the Lease."));
        }
        if let Some(code) = self.switch.stops("Take over?")? {
            return Ok(code);
        }
        installation.take_over(cluster, parking, self.switch.patience.timeout, &say).await?;
        say("this hub writes the decisions");
        Ok(ExitCode::SUCCESS)
    }
}

fn show_differences(insight: Insight, only: Option<&Key>) -> anyhow::Result<()> {
    let mut comparison = insight.compare(&Sight::EVERYTHING)?;
    comparison.differences.retain(|difference| only.is_none_or(|key| *key == difference.placement));
    announce("This hub", comparison.differences.len());
    for it in comparison.differences {
        let moved =
            |way| it.moves.iter().filter(|it| it.direction == way).flat_map(|it| it.clusters.clone()).collect_vec();
        describe(&it.placement, &it.why, &moved(Direction::Removed), &moved(Direction::Added), &it.regrouped);
    }
    Ok(())
}

#[derive(clap::Args)]
pub struct Handback {
    /// Go ahead with no sign of OCM's controller on this cluster, since you start it yourself
    #[arg(long, env = "PLACEMENT_HUB_OCM_ELSEWHERE")]
    ocm_elsewhere: bool,
    #[command(flatten)]
    switch: Switch,
}

impl Handback {
    pub async fn run(self, configured: Configured) -> anyhow::Result<ExitCode> {
        let (found, key) = self.switch.find(&configured).await?;
        let returning =
            Returning { cluster: &found.cluster, settings: found.settings(configured)?, only: key.as_ref() };
        match &key {
            Some(key) => self.one(&found.installation, returning, key).await,
            None => self.all(&found.installation, returning).await,
        }
    }

    async fn require_ocm(&self, installation: &Installation, cluster: &Cluster) -> anyhow::Result<()> {
        ensure!(
            self.ocm_elsewhere || installation.has_sign_of_ocm(cluster).await?,
            "nothing was changed, since there is no sign of OCM's controller to hand back to: no ClusterManager, and \
             no Deployment or holder of its Lease in {}. If you run it elsewhere, give --ocm-elsewhere",
            installation.lease_namespace
        );
        Ok(())
    }

    async fn one(&self, installation: &Installation, returning: Returning<'_>, key: &Key) -> anyhow::Result<ExitCode> {
        let cluster = returning.cluster;
        if Marks::read(cluster, key).await?.refuse_third_party(key)? == Marks::None {
            bail!("{key} was not handed to this hub by itself; `placement-hub handback` gives back all Placements");
        }
        let mode = read_leadership(&cluster.connection.client, &installation.lease_namespace).await?.mode;
        let stays = mode == Some(Mode::Active) && !installation.ocm_runs(cluster).await?;
        if stays {
            say("This hub is active, and will go on scheduling it until all Placements are handed back.");
        } else {
            self.require_ocm(installation, cluster).await?;
            returning.show().await?;
        }
        if let Some(code) = self.switch.stops(&format!("Hand {key} back?"))? {
            return Ok(code);
        }
        if stays {
            Marks::None.put(cluster, key).await?;
        } else {
            let rewrite = async |publisher: &ApiPublisher| returning.rewrite(publisher).await;
            installation.hand_back_one(cluster, key, rewrite, self.switch.patience.timeout, &say).await?;
            say(&format!("OCM's controller schedules {key}"));
        }
        Ok(ExitCode::SUCCESS)
    }

    async fn all(&self, installation: &Installation, returning: Returning<'_>) -> anyhow::Result<ExitCode> {
        let cluster = returning.cluster;
        self.require_ocm(installation, cluster).await?;
        if installation.ocm_runs(cluster).await? {
            say("OCM's controller holds the Lease already, so no decision will be rewritten.");
        } else {
            returning.show().await?;
        }
        let staying = Placements::list(cluster).await?.handed_over;
        if !staying.is_empty() {
            say(&format!("These were handed over one by one, and stay with this hub: {}", staying.iter().format(", ")));
        }
        let manager = ClusterManager::find(cluster, &installation.lease_namespace).await?;
        if manager.is_none() {
            say("There is no ClusterManager to bring OCM's controller back through: start it yourself, first.");
        }
        if let Some(code) = self.switch.stops("Hand back?")? {
            return Ok(code);
        }
        let rewrite = async |publisher: &ApiPublisher| returning.rewrite(publisher).await;
        installation.hand_back(cluster, manager.as_ref(), rewrite, self.switch.patience.timeout, &say).await?;
        say("OCM's controller writes the decisions");
        Ok(ExitCode::SUCCESS)
    }
}

/// The Placements that go back to OCM's controller.
struct Returning<'a> {
    cluster: &'a Cluster,
    settings: Settings,
    only: Option<&'a Key>,
}

impl Returning<'_> {
    async fn plan(&self) -> anyhow::Result<insight::Handback> {
        let is_returned =
            |placement: &Placement| self.only.map_or(!placement.is_handed_over(), |key| *key == placement.meta.key);
        Ok(insight(self.cluster, &self.settings, self.only).await?.handback(is_returned)?)
    }

    async fn show(&self) -> anyhow::Result<()> {
        let reversions = self.plan().await?.reversions;
        announce("OCM's controller", reversions.len());
        reversions.iter().for_each(|it| describe(&it.placement, &it.why, &it.dropped, &it.added, &it.regrouped));
        Ok(())
    }

    /// Ends only when a fresh listing needs no write.
    async fn rewrite(&self, publisher: &ApiPublisher) -> anyhow::Result<()> {
        let (mut count, mut failure) = (0, String::new());
        for round in 0..=REWRITE_ROUNDS {
            let mut rewrite = self.plan().await?.rewrite;
            let unfinished = rewrite.unfinished();
            if unfinished.is_empty() {
                break;
            } else if round == REWRITE_ROUNDS {
                bail!("cannot bring {} into OCM's layout{failure}", unfinished.iter().take(10).format(", "));
            }
            count = count.max(unfinished.len());
            let mut in_flight = FuturesUnordered::new();
            loop {
                while in_flight.len() < WRITES_IN_FLIGHT
                    && let Some((ticket, write)) = rewrite.next_write()
                {
                    in_flight.push(async { (ticket, publisher.write(write).await) });
                }
                let Some((ticket, result)) = in_flight.next().await else { break };
                if let Err(error) = &result {
                    failure = format!(": {error}");
                }
                rewrite.written(ticket, result);
            }
        }
        say(&format!("Placements rewritten into OCM's layout: {count}"));
        Ok(())
    }
}

/// An engine that knows the hub as it is now. It takes `ours`, whichever mark it has, for handed over.
async fn insight(cluster: &Cluster, settings: &Settings, ours: Option<&Key>) -> anyhow::Result<Insight> {
    let (mut engine, now) = (listed(cluster.connection.clone(), settings.clone()).await?, Timestamp::now());
    if let Some(placement) = ours.and_then(|key| engine.placement(key)).map(|view| view.placement().clone()) {
        let annotations = placement.annotations.iter().map(|(key, value)| (key.as_str(), value.clone()));
        let annotations = annotations.chain([(keys::SCHEDULER, HUB_NAME.into())]).collect();
        let placement = Placement { annotations, ..Placement::clone(&placement) };
        engine.apply(&Update::Applied(Object::Placement(placement.into())), now);
    }
    Ok(Insight::new(engine, now))
}

/// What would happen to one Placement. Every cluster is named, since the operator is about to agree to each.
fn describe(placement: &Key, why: &str, dropped: &[Name], added: &[Name], regrouped: &[Regrouping]) {
    say(&format!("  {placement}: {why}"));
    let moved = regrouped.iter().flat_map(|regrouping| regrouping.clusters.clone()).collect_vec();
    for (verb, clusters) in [("drops", dropped), ("adds", added), ("moves to another wave", &moved)] {
        if !clusters.is_empty() {
            say(&format!("    {verb} ({}): {}", clusters.len(), clusters.join(", ")));
        }
    }
}

fn announce(who: &str, changes: usize) {
    say(&match changes {
        0 => format!("{who} will keep every cluster in its place."),
        _ => format!("{who} will change these Placements ({changes}):"),
    });
}
