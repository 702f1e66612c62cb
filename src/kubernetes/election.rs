//! Decides what this replica may write.
//!
//! The holder of the hub's own Lease leads. In active mode it also takes OCM's Lease, once that is free.

use std::sync::Arc;
use std::time::Duration;

use anyhow::bail;
use jiff::SignedDuration;
use kube::Client;
use tokio::sync::watch;
use tokio::time::{Instant, sleep_until, timeout, timeout_at};
use tokio_util::sync::CancellationToken;

use super::mandate::{Mandate, Terms};
use super::mode::{DEFAULT_LEASE_NAMESPACE, HUB_LEASE, Mode, OCM_LEASE};
use super::progress::{LastSeen, Progress};
use super::request::ApiError;
use super::seat::{Candidate, Seat, holder};
use crate::model::{Authority, HUB_NAME, Version};

/// How long a stop waits for an API server that does not answer.
const RELEASE_LIMIT: Duration = Duration::from_secs(10);

#[derive(Clone, Debug, clap::Args)]
pub struct ElectionOptions {
    /// Overrides the stored mode [default: shadow if OCM's Lease existed at the first start, otherwise active]
    #[arg(long, env = "PLACEMENT_HUB_MODE")]
    pub mode: Option<Mode>,
    /// The namespace of the hub's Lease, and of OCM's
    #[arg(long, env = "PLACEMENT_HUB_LEASE_NAMESPACE", default_value = DEFAULT_LEASE_NAMESPACE)]
    #[arg(value_name = "NAME", value_parser = namespace)]
    pub lease_namespace: String,
    /// How long a killed leader keeps a standby waiting. A write may take a third of it
    #[arg(long, env = "PLACEMENT_HUB_LEASE_DURATION", default_value = "15s")]
    #[arg(value_name = "DURATION", value_parser = lease_duration)]
    pub lease_duration: Duration,
    /// Never competes, and so never writes.
    #[arg(skip)]
    pub abstain: bool,
}

fn namespace(text: &str) -> Result<String, &'static str> {
    let fits = (1..=63).contains(&text.len()) && text.bytes().all(|c| matches!(c, b'a'..=b'z' | b'0'..=b'9' | b'-'));
    fits.then(|| text.into()).ok_or("a namespace has 1 to 63 lower-case letters, digits or dashes")
}

fn lease_duration(text: &str) -> Result<Duration, &'static str> {
    let duration = text.parse::<SignedDuration>().ok().filter(|duration| (2..=3_600).contains(&duration.as_secs()));
    duration.map(SignedDuration::unsigned_abs).ok_or("expected a duration from 2s to 1h, such as 15s")
}

pub struct Election {
    candidate: Candidate,
    hub: Seat,
    ocm: Seat,
    /// As last stored. It outlives a deletion of the Lease.
    stored_mode: Option<Mode>,
    /// `--mode`, until it has been stored, or someone has stored a later wish.
    wanted_mode: Option<Mode>,
    mandate: Arc<Mandate>,
    authority: watch::Sender<Authority>,
    progress: Progress,
    /// What the last leader saw, while this one has yet to; and when it stops waiting for that.
    catching_up: Option<(LastSeen, Instant)>,
    /// What was last logged.
    role: &'static str,
    abstains: bool,
}

impl Election {
    pub fn new(client: Client, options: &ElectionOptions) -> Self {
        // A new name at each start, so that no process counts on the term of one before it.
        let host = ["POD_NAME", "HOSTNAME"].into_iter().find_map(|name| std::env::var(name).ok());
        let identity = format!("{}_{}", host.as_deref().unwrap_or(HUB_NAME), uuid::Uuid::new_v4());
        let (namespace, duration) = (options.lease_namespace.clone(), options.lease_duration);
        let candidate = Candidate { client, namespace, identity, duration };
        Self {
            hub: Seat::new(candidate.clone(), HUB_LEASE),
            ocm: Seat::new(candidate.clone(), OCM_LEASE),
            candidate,
            stored_mode: None,
            wanted_mode: options.mode,
            mandate: Arc::new(Mandate::new(duration / 3)),
            authority: watch::Sender::default(),
            progress: Progress::default(),
            catching_up: None,
            role: "",
            abstains: options.abstain,
        }
    }

    pub fn identity(&self) -> &str {
        &self.candidate.identity
    }

    pub fn authority(&self) -> watch::Receiver<Authority> {
        self.authority.subscribe()
    }

    pub fn mandate(&self) -> Arc<Mandate> {
        self.mandate.clone()
    }

    pub fn progress(&self) -> Progress {
        self.progress.clone()
    }

    /// Competes until `stop`, then drains the writes and releases the Leases. Fails if it is set up wrongly.
    pub async fn run(mut self, stop: CancellationToken) -> anyhow::Result<()> {
        if self.abstains {
            stop.cancelled().await;
            return Ok(());
        }
        let candidate = self.candidate.clone();
        let ((see_hub, hub), (see_ocm, ocm)) = (watch::channel(None), watch::channel(None));
        let outcome = tokio::select! {
            outcome = self.compete(hub, ocm) => outcome,
            () = stop.cancelled() => Ok(()),
            never = candidate.watch(HUB_LEASE, see_hub) => match never {},
            never = candidate.watch(OCM_LEASE, see_ocm) => match never {},
        };
        self.mandate.set(Terms::default());
        self.mandate.drain().await;
        // OCM's first, so that the next leader finds both free.
        let release = async {
            self.ocm.release(|_| {}).await?;
            let seen = self.catching_up.take().map_or_else(|| self.progress.last_seen(), |(seen, _)| seen);
            self.hub.release(|lease| seen.store(lease)).await
        };
        if outcome.is_ok() && !matches!(timeout(RELEASE_LIMIT, release).await, Ok(Ok(()))) {
            tracing::warn!("cannot release the Leases; a standby takes over once they run out");
        }
        outcome
    }

    async fn compete(
        &mut self,
        mut hub: watch::Receiver<Option<Version>>,
        mut ocm: watch::Receiver<Option<Version>>,
    ) -> anyhow::Result<()> {
        let (period, mut started, mut failing) = (self.candidate.renewal_period(), false, false);
        loop {
            let outcome = self.step().await;
            self.announce();
            let next = match outcome {
                Ok(()) => {
                    (started, failing) = (true, false);
                    self.log_role();
                    [self.hub.next_step(), self.ocm.next_step()]
                        .into_iter()
                        .flatten()
                        .fold(Instant::now() + period, Ord::min)
                }
                // Another was quicker, and the next step reads what it wrote.
                Err(error) if error.code() == Some(409) => Instant::now() + Duration::from_millis(10),
                Err(error) if !started && error.is_missing("namespaces") => bail!(
                    "the namespace {} does not exist: create it, or name that of OCM's hub with --lease-namespace",
                    self.candidate.namespace
                ),
                Err(error) if !started && matches!(error.code(), Some(401 | 403)) => {
                    bail!("cannot use the Leases: {error}")
                }
                Err(error) => {
                    if !std::mem::replace(&mut failing, true) {
                        tracing::warn!(%error, "cannot read or renew the Leases; trying again");
                    }
                    Instant::now() + period / 6
                }
            };
            // The echo of this replica's own write is no reason for a step.
            while !tokio::select! {
                () = sleep_until(next) => true,
                Some(()) = self.catch_up() => true,
                Ok(()) = hub.changed() => self.hub.notice(*hub.borrow_and_update()),
                Ok(()) = ocm.changed() => self.ocm.notice(*ocm.borrow_and_update()),
            } {}
        }
    }

    async fn step(&mut self) -> Result<(), ApiError> {
        let refreshed = tokio::try_join!(self.hub.refresh(), self.ocm.refresh());
        // A Lease that has passed to another covers nothing from this moment.
        self.announce();
        refreshed?;

        let stored = self.hub.lease.as_ref().and_then(Mode::of);
        if stored.is_some() && self.stored_mode.is_some() && stored != self.stored_mode {
            self.wanted_mode = None;
        }
        self.stored_mode = stored.or(self.stored_mode);
        let at_first_start = if self.ocm.lease.is_some() { Mode::Shadow } else { Mode::Active };
        let mode = self.wanted_mode.or(self.stored_mode).unwrap_or(at_first_start);

        if self.hub.is_available() && (self.hub.renewal_is_due() || stored != Some(mode)) {
            let limit = Instant::now() + self.candidate.duration;
            let edit = |lease: &mut _| {
                mode.store(lease);
                self.catching_up = LastSeen::take(lease).map(|seen| (seen, limit)).or(self.catching_up.take());
            };
            self.hub.claim(edit).await?;
            (self.stored_mode, self.wanted_mode) = (Some(mode), None);
        }
        if self.hub.is_mine() && mode == Mode::Active {
            if self.ocm.is_available() && self.ocm.renewal_is_due() {
                self.ocm.claim(|_| {}).await?;
            }
        } else if self.ocm.is_mine() {
            self.ocm.stand_down();
            self.announce();
            self.mandate.drain().await;
            self.ocm.release(|_| {}).await?;
        }
        Ok(())
    }

    /// Gives nothing, at once, if there is nothing to wait for.
    async fn catch_up(&self) -> Option<()> {
        let (seen, limit) = self.catching_up.as_ref()?;
        _ = timeout_at(*limit, self.progress.until_it_has_seen(seen)).await;
        Some(())
    }

    fn announce(&mut self) {
        self.catching_up.take_if(|(seen, _)| self.progress.has_seen(seen));
        if self.catching_up.take_if(|(_, limit)| *limit <= Instant::now()).is_some() {
            tracing::warn!("the watches still lack changes that the last leader saw; waiting no longer");
        }
        self.mandate.set(Terms { hub: self.hub.term(), ocm: self.ocm.term() });
        let authority = if self.catching_up.is_some() { Authority::Nothing } else { self.mandate.authority() };
        self.authority.send_if_modified(|told| std::mem::replace(told, authority) != authority);
    }

    fn log_role(&mut self) {
        let role = match (*self.authority.borrow(), self.stored_mode) {
            _ if self.catching_up.is_some() && self.hub.is_mine() => "waiting to see what the last leader saw",
            (Authority::Nothing, _) => "standing by",
            (Authority::Everything, _) => "leading in active mode",
            (Authority::HandedOver, Some(Mode::Active)) => {
                "leading in active mode, but waiting for the Lease placement-lock"
            }
            (Authority::HandedOver, _) => "leading in shadow mode: OCM's controller writes the decisions",
        };
        if std::mem::replace(&mut self.role, role) != role {
            let [leader, writer] = [&self.hub, &self.ocm].map(|seat| seat.lease.as_ref().and_then(holder));
            tracing::info!(leader, writer, "{role}");
        }
    }
}
