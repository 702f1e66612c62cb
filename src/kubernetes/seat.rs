//! One Lease, taken and kept by client-go's rules, so that OCM's controller and this hub exclude each other.
//!
//! Every write is conditional on the version read. No clock is compared with another machine's: a holder counts as
//! live until its Lease has been seen unchanged for the whole of its duration.

use std::convert::Infallible;
use std::time::Duration;

use http::Method;
use jiff::Timestamp;
use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use kube::Client;
use tokio::sync::watch;
use tokio::time::Instant;

use super::follow::{News, follow};
use super::list::{Collection, meta_of};
use super::mirror::{Change, Decoder};
use super::request::{ApiError, JSON, call};
use crate::model::{Meta, Version};

pub(super) fn leases(namespace: &str) -> String {
    format!("/apis/coordination.k8s.io/v1/namespaces/{namespace}/leases")
}

pub(super) fn holder(lease: &Lease) -> Option<&str> {
    lease.spec.as_ref()?.holder_identity.as_deref().filter(|holder| !holder.is_empty())
}

pub(super) async fn read(
    client: &Client,
    namespace: &str,
    name: &str,
    limit: Duration,
) -> Result<Option<Lease>, ApiError> {
    match call(client, Method::GET, &format!("{}/{name}", leases(namespace)), None, limit).await {
        Ok(json) => serde_json::from_slice(&json).map(Some).map_err(ApiError::malformed),
        Err(error) if error.code() == Some(404) => Ok(None),
        Err(error) => Err(error),
    }
}

/// Who competes, where, and on what terms.
#[derive(Clone)]
pub(super) struct Candidate {
    pub client: Client,
    pub namespace: String,
    pub identity: String,
    pub duration: Duration,
}

impl Candidate {
    pub fn renewal_period(&self) -> Duration {
        self.duration / 5
    }

    fn request_limit(&self) -> Duration {
        self.duration / 3
    }

    /// Keeps `seen` at the version of a Lease, or at `None` while there is none.
    pub async fn watch(&self, name: &str, seen: watch::Sender<Option<Version>>) -> Infallible {
        let selector = Some(("fieldSelector", format!("metadata.name={name}")));
        let collection = Collection { kind: "Lease", path: leases(&self.namespace), selector };
        let tell = |news| match news {
            News::Reached { mut changes, .. } => match changes.pop() {
                Some(Change::Applied(Meta { version, .. })) => _ = seen.send_replace(Some(version)),
                Some(_) => _ = seen.send_replace(None),
                None => {}
            },
            News::Lost(error) => tracing::debug!(lease = name, %error, "cannot watch; polling meanwhile"),
        };
        follow(&self.client, &collection, MetaOnly, tell).await
    }
}

struct MetaOnly;

impl Decoder for MetaOnly {
    type Object = Meta;

    fn decode(&self, json: &str) -> Result<Meta, (Meta, String)> {
        meta_of(json).ok_or_else(|| (Meta::default(), "its metadata is malformed".into()))
    }

    fn meta(object: &Meta) -> &Meta {
        object
    }
}

pub(super) struct Seat {
    candidate: Candidate,
    name: &'static str,
    /// As last read or written.
    pub lease: Option<Lease>,
    /// Whether `lease` must be read again before it is used.
    stale: bool,
    /// While another holds it: when that holder's term ends, at the latest.
    taken_until: Option<Instant>,
    /// While this process holds it: when the last renewal that succeeded was sent.
    renewed: Option<Instant>,
}

impl Seat {
    pub fn new(candidate: Candidate, name: &'static str) -> Self {
        Self { candidate, name, lease: None, stale: true, taken_until: None, renewed: None }
    }

    /// Takes in the version that a watch has seen, and says whether that is news.
    pub fn notice(&mut self, seen: Option<Version>) -> bool {
        let known = self.lease.as_ref().and_then(|lease| lease.metadata.resource_version.as_ref()?.parse().ok());
        self.stale |= seen != known.map(Version);
        self.stale
    }

    /// Reads the Lease, unless this process holds it and has heard of no change.
    pub async fn refresh(&mut self) -> Result<(), ApiError> {
        if !self.stale && self.renewed.is_some() {
            return Ok(());
        }
        let Candidate { client, namespace, identity, duration } = &self.candidate;
        let lease = read(client, namespace, self.name, self.candidate.request_limit()).await?;
        match lease.as_ref().map(|lease| (holder(lease), &lease.spec)) {
            Some((Some(holder), _)) if holder == identity => self.taken_until = None,
            Some((Some(_), spec)) => {
                if self.lease.as_ref().is_none_or(|before| before.spec != *spec) {
                    let seconds = spec.as_ref().and_then(|spec| spec.lease_duration_seconds?.try_into().ok());
                    self.taken_until = Some(Instant::now() + seconds.map_or(*duration, Duration::from_secs));
                }
                self.renewed = None;
            }
            Some((None, _)) => (self.taken_until, self.renewed) = (None, None),
            // The holder of a deleted Lease may not know yet, so its term runs on.
            None => self.renewed = None,
        }
        (self.lease, self.stale) = (lease, false);
        Ok(())
    }

    pub fn is_mine(&self) -> bool {
        self.lease.as_ref().and_then(holder) == Some(&self.candidate.identity)
    }

    pub fn is_available(&self) -> bool {
        self.taken_until.is_none_or(|until| until <= Instant::now())
    }

    pub fn renewal_is_due(&self) -> bool {
        self.renewed.is_none_or(|renewed| renewed.elapsed() >= self.candidate.renewal_period())
    }

    /// Until when no other may take the Lease.
    pub fn term(&self) -> Option<Instant> {
        self.renewed.map(|renewed| renewed + self.candidate.duration)
    }

    /// When there is next something to do, if nothing changes.
    pub fn next_step(&self) -> Option<Instant> {
        let expiry = self.taken_until.filter(|until| *until > Instant::now());
        self.renewed.map(|renewed| renewed + self.candidate.renewal_period()).or(expiry)
    }

    /// Takes or renews the Lease, with `edit` in the same write.
    pub async fn claim(&mut self, edit: impl FnOnce(&mut Lease)) -> Result<(), ApiError> {
        let (mut lease, now) = (self.lease.clone().unwrap_or_default(), Some(MicroTime(Timestamp::now())));
        lease.metadata.name = Some(self.name.into());
        let spec = lease.spec.get_or_insert_default();
        if !self.is_mine() {
            spec.holder_identity = Some(self.candidate.identity.clone());
            spec.acquire_time = now.clone();
            spec.lease_transitions = Some(spec.lease_transitions.map_or(0, |count| count.saturating_add(1)));
        }
        spec.renew_time = now;
        spec.lease_duration_seconds = Some(self.candidate.duration.as_secs_f64().ceil() as i32);
        edit(&mut lease);
        let sent = Instant::now();
        self.write(lease).await?;
        (self.renewed, self.taken_until) = (Some(sent), None);
        Ok(())
    }

    /// Ends the term here. Others wait for [`Self::release`].
    pub fn stand_down(&mut self) {
        self.renewed = None;
    }

    /// Lets the next holder in at once, if the Lease is this process's, with `edit` in the same write.
    pub async fn release(&mut self, edit: impl Fn(&mut Lease)) -> Result<(), ApiError> {
        loop {
            if self.stale {
                self.refresh().await?;
            }
            let Some(mut lease) = self.lease.clone().filter(|_| self.is_mine()) else { return Ok(()) };
            let spec = lease.spec.get_or_insert_default();
            (spec.holder_identity, spec.lease_duration_seconds) = (Some(String::new()), Some(1));
            edit(&mut lease);
            match self.write(lease).await {
                Err(error) if error.code() == Some(409) => {}
                outcome => return outcome,
            }
        }
    }

    async fn write(&mut self, lease: Lease) -> Result<(), ApiError> {
        let (leases, limit) = (leases(&self.candidate.namespace), self.candidate.request_limit());
        let (method, path) = match self.lease {
            Some(_) => (Method::PUT, format!("{leases}/{}", self.name)),
            None => (Method::POST, leases),
        };
        let body = serde_json::to_vec(&lease).expect("every key is a string");
        // Until an answer says otherwise, the outcome is unknown.
        self.stale = true;
        let reply = call(&self.candidate.client, method, &path, Some((JSON, body)), limit).await?;
        (self.lease, self.stale) = (Some(serde_json::from_slice(&reply).map_err(ApiError::malformed)?), false);
        Ok(())
    }
}
