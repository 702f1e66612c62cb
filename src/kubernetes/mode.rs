//! The mode, which is stored on the hub's own Lease so that every replica agrees on it.

use std::time::Duration;

use clap::ValueEnum;
use http::Method;
use k8s_openapi::api::coordination::v1::Lease;
use kube::Client;
use serde_json::json;

use super::request::{ApiError, MERGE_PATCH, call};
use super::seat::{self, holder};

pub const DEFAULT_LEASE_NAMESPACE: &str = "open-cluster-management-hub";
/// The Lease on which replicas elect their leader.
pub const HUB_LEASE: &str = "placement-hub";
/// The Lease of OCM's placement controller.
pub const OCM_LEASE: &str = "placement-lock";

const ANNOTATION: &str = "placement-hub/mode";
const TIME_LIMIT: Duration = Duration::from_secs(20);

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Mode {
    /// Write the decisions, in place of OCM's controller
    Active,
    /// Write only for Placements that were handed over one by one
    Shadow,
}

impl Mode {
    pub fn name(self) -> &'static str {
        match self {
            Self::Active => "active",
            Self::Shadow => "shadow",
        }
    }

    /// A misspelt mode reads as the harmless one.
    pub(super) fn of(lease: &Lease) -> Option<Self> {
        let stored = lease.metadata.annotations.as_ref()?.get(ANNOTATION)?;
        Some(Self::from_str(stored.trim(), true).unwrap_or(Self::Shadow))
    }

    pub(super) fn store(self, lease: &mut Lease) {
        lease.metadata.annotations.get_or_insert_default().insert(ANNOTATION.into(), self.name().into());
    }
}

/// What the two Leases say. A holder that was killed stays named until another takes its place.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Leadership {
    /// `None` if the hub has never run here.
    pub mode: Option<Mode>,
    pub leader: Option<String>,
    /// Who holds OCM's Lease. It is `leader` once an active hub writes.
    pub writer: Option<String>,
}

pub async fn read_leadership(client: &Client, namespace: &str) -> Result<Leadership, ApiError> {
    let read = |name| seat::read(client, namespace, name, TIME_LIMIT);
    let (hub, ocm) = tokio::try_join!(read(HUB_LEASE), read(OCM_LEASE))?;
    let holder_of = |lease: &Option<Lease>| lease.as_ref().and_then(holder).map(String::from);
    Ok(Leadership { mode: hub.as_ref().and_then(Mode::of), leader: holder_of(&hub), writer: holder_of(&ocm) })
}

/// Changes the mode of a hub that has run here. [`read_leadership`] shows when the leader has followed.
pub async fn set_mode(client: &Client, namespace: &str, mode: Mode) -> Result<(), ApiError> {
    let patch = json!({"metadata": {"annotations": {ANNOTATION: mode.name()}}}).to_string().into_bytes();
    let path = format!("{}/{HUB_LEASE}", seat::leases(namespace));
    call(client, Method::PATCH, &path, Some((MERGE_PATCH, patch)), TIME_LIMIT).await.map(drop)
}
