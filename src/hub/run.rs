//! Starts the parts in order, and stops them in order.

use std::fs::DirBuilder;
use std::net::SocketAddr;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Context as _;
use axum::routing::get;
use clap::ArgAction;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use jiff::SignedDuration;
use prometheus_client::registry::Registry;
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::logging::{self, LogOptions};
use super::probes::{self, HttpListen, Vitals};
use super::source::{Driver, Origin, Source};
use super::{Context, Kueue, KueueOptions, Recording, RecordingOptions, Serving, ServingOptions};
use crate::config::Configuration;
use crate::engine::Settings;
use crate::ports::Feed;
use crate::schedule::Plugins;
use crate::scheduler::{Connections, Scheduler};

/// Relative to the working folder.
pub const DEFAULT_DATA_DIR: &str = ".placement-hub";

/// How long the other parts get to finish, once the scheduler has.
const GRACE: Duration = Duration::from_secs(5);

/// The options that do not depend on the source.
#[derive(Clone, Debug, clap::Args)]
#[command(next_help_heading = "Hub")]
pub struct Options {
    /// Where to keep certificates, the history's spool and the embedded database [default: .placement-hub]
    #[arg(long, env = "PLACEMENT_HUB_DATA_DIR", value_name = "DIR")]
    pub data_dir: Option<PathBuf>,
    /// Where to serve /healthz, /readyz, /metrics and /configz, or off
    #[arg(long, env = "PLACEMENT_HUB_HTTP_LISTEN", default_value = "127.0.0.1:8080", value_name = "ADDRESS")]
    pub http_listen: HttpListen,
    /// How often Placements are rescheduled for changes in Balance alone
    #[arg(long, env = "PLACEMENT_HUB_RESYNC_PERIOD", default_value = "10m")]
    #[arg(value_name = "DURATION", value_parser = period)]
    pub resync_period: SignedDuration,
    /// Whether to slow the evictions of unreachable and unavailable clusters
    #[arg(long, env = "PLACEMENT_HUB_EVICTION_BRAKE", default_value = "on")]
    #[arg(value_name = "SWITCH", action = ArgAction::Set)]
    #[arg(value_parser = PossibleValuesParser::new(["on", "off"]).map(|switch| switch == "on"))]
    pub eviction_brake: bool,
    #[command(flatten)]
    pub recording: RecordingOptions,
    #[command(flatten)]
    pub serving: ServingOptions,
    #[command(flatten)]
    pub kueue: KueueOptions,
    #[command(flatten)]
    pub log: LogOptions,
    /// What `/configz` shows.
    #[arg(skip)]
    pub configuration: Configuration,
}

pub(super) fn period(text: &str) -> Result<SignedDuration, &'static str> {
    let allowed = SignedDuration::from_secs(1)..=SignedDuration::from_hours(8_760);
    text.parse()
        .ok()
        .filter(|period| allowed.contains(period))
        .ok_or("expected a duration from 1s to 8760h, such as 10m")
}

impl Options {
    pub fn data_dir(&self) -> &Path {
        self.data_dir.as_deref().unwrap_or(Path::new(DEFAULT_DATA_DIR))
    }

    pub fn create_data_dir(&self) -> anyhow::Result<&Path> {
        let dir = self.data_dir();
        let created = DirBuilder::new().recursive(true).mode(0o700).create(dir);
        created.map(|()| dir).with_context(|| format!("cannot make the folder {} (--data-dir)", dir.display()))
    }
}

/// Where a hub listens.
pub struct Started {
    pub grpc: SocketAddr,
    pub http: Option<SocketAddr>,
    /// The console's address. For a folder, it signs in whoever opens it, so it must stay out of the log.
    pub console: String,
}

/// Runs a hub until SIGTERM or SIGINT. It takes over the process's logging, and ends the process on a panic.
pub fn run(options: &Options, origin: &Origin, plugins: Plugins, started: impl FnOnce(Started)) -> anyhow::Result<()> {
    options.log.install();
    logging::exit_on_panic();
    // At least two, so that a long scheduling pass never delays the Leases.
    let threads = std::thread::available_parallelism().map_or(2, |cores| cores.get().clamp(2, 4));
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(threads).enable_all().build()?;
    let outcome = runtime.block_on(async {
        let signalled = on_signal()?;
        match signalled.run_until_cancelled(Hub::start(options, origin, plugins)).await.transpose()? {
            Some(hub) => hub.run(signalled, started).await,
            None => Ok(()),
        }
    });
    runtime.shutdown_background();
    outcome
}

fn on_signal() -> std::io::Result<CancellationToken> {
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let signalled = CancellationToken::new();
    let guard = signalled.clone().drop_guard();
    tokio::spawn(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
        tracing::info!("stopping");
        drop(guard);
    });
    Ok(signalled)
}

/// A hub that listens, and has not read or written anything yet.
struct Hub {
    context: Context,
    driver: Driver,
    scheduler: Scheduler,
    connections: Connections,
    addresses: Started,
}

impl Hub {
    async fn start(options: &Options, origin: &Origin, plugins: Plugins) -> anyhow::Result<Self> {
        let http = options.http_listen.bind().await?;
        let Source { kubernetes, decision_log, publisher, authority, driver } = match origin {
            Origin::Cluster(client, election) => Source::kubernetes(client, election).await?,
            Origin::Manifests(paths) => Source::folder(paths, options.create_data_dir()?)?,
        };
        let settings = Settings {
            resync: options.resync_period,
            eviction_brake: options.eviction_brake,
            ..Settings::new(plugins)
        };
        let mut metrics = Registry::default();
        let (scheduler, snapshots) = Scheduler::new(settings, &mut metrics);
        let mut context = Context {
            data_dir: options.create_data_dir()?.into(),
            data_dir_given: options.data_dir.is_some(),
            kubernetes,
            lease_namespace: match origin {
                Origin::Cluster(_, election) => election.lease_namespace.clone(),
                Origin::Manifests(_) => String::new(),
            },
            feed: Feed::default(),
            decision_log,
            authority,
            snapshots,
            metrics,
            stop: CancellationToken::new(),
            tasks: TaskTracker::new(),
        };
        let updates = context.feed.subscribe();
        let recording = Recording::start(&options.recording, &mut context).await?;
        let kueue = Kueue::start(&options.kueue, driver.mandate(), &recording, &mut context)?;
        let serving = Serving::start(&options.serving, &recording, &kueue, &mut context).await?;
        // Subscribed last, so that every other part has been sent whatever makes the hub ready.
        let vitals = Vitals::start(&mut context);

        let addresses = Started {
            grpc: serving.address,
            console: serving.console,
            http: http.as_ref().map(|http| http.local_addr()).transpose()?,
        };
        if let Some(listener) = http {
            let routes = probes::routes(vitals, std::mem::take(&mut context.metrics));
            let serve = probes::serve(listener, routes.route("/configz", get(options.configuration.to_yaml())));
            context.tasks.spawn(context.stop.clone().run_until_cancelled_owned(serve));
        }
        let connections =
            Connections { updates, authority: kueue.authority, publisher, journal: recording.journal.clone() };
        Ok(Self { context, driver, scheduler, connections, addresses })
    }

    async fn run(self, signalled: CancellationToken, started: impl FnOnce(Started)) -> anyhow::Result<()> {
        let Self { context, driver, scheduler, connections, addresses } = self;
        let http = addresses.http.map_or_else(|| "off".into(), |address| address.to_string());
        tracing::info!(version = env!("CARGO_PKG_VERSION"), grpc = %addresses.grpc, %http, "listening");
        started(addresses);

        let scheduling = tokio::spawn(scheduler.run(connections, signalled.clone()));
        let stop = context.stop.clone();
        let drained = async {
            let outcome = scheduling.await;
            stop.cancel();
            outcome
        };
        let source = async {
            // A source that fails stops the hub, as a signal does.
            let _stops = signalled.drop_guard();
            driver.run(context.feed, context.stop).await
        };
        let (drained, source) = tokio::join!(drained, source);
        context.tasks.close();
        if tokio::time::timeout(GRACE, context.tasks.wait()).await.is_err() {
            tracing::warn!(tasks = context.tasks.len(), "not waiting any longer for the last tasks");
        }
        drained?;
        source
    }
}
