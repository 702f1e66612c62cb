//! OCM's Lease in the hands of a command, which must write decisions between one controller and the next.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, ensure};
use kube::Client;
use tokio::time::{Instant, sleep};

use super::mandate::{Mandate, Terms};
use super::seat::{Candidate, Seat, holder};
use super::{ApiPublisher, OCM_LEASE};

const NAME: &str = "placement-hub-handback";
const DURATION: Duration = Duration::from_secs(30);
/// Far more often than OCM's controller asks, which may be waiting for the Lease too.
const POLL: Duration = Duration::from_millis(25);

pub struct Loan {
    seat: Seat,
    publisher: ApiPublisher,
}

impl Loan {
    pub fn is_holder(identity: &str) -> bool {
        identity.starts_with(NAME)
    }

    /// Takes the Lease once `previous` has released it or died. Gives nothing if another was quicker.
    pub async fn take(
        client: &Client,
        namespace: &str,
        previous: Option<&str>,
        limit: Duration,
    ) -> anyhow::Result<Option<Self>> {
        let (identity, deadline) = (format!("{NAME}_{}", uuid::Uuid::new_v4()), Instant::now() + limit);
        let candidate = Candidate { client: client.clone(), namespace: namespace.into(), identity, duration: DURATION };
        let mut seat = Seat::new(candidate, OCM_LEASE);
        loop {
            seat.refresh().await.context("cannot read OCM's Lease")?;
            let held_by = seat.lease.as_ref().and_then(holder);
            if held_by.is_some() && held_by != previous {
                return Ok(None);
            }
            if seat.is_available() {
                match seat.claim(|_| {}).await {
                    Ok(()) => return Ok(Some(Self { seat, publisher: publisher(client.clone(), None) })),
                    Err(error) if error.code() == Some(409) => {}
                    Err(error) => return Err(error).context("cannot take OCM's Lease"),
                }
            }
            ensure!(Instant::now() < deadline, "{} did not release OCM's Lease", previous.unwrap_or("its holder"));
            sleep(POLL).await;
        }
    }

    /// Renews the Lease while `work` runs, and then releases it. No write is sent that the Lease does not cover.
    pub async fn during<T>(mut self, work: impl AsyncFnOnce(&ApiPublisher) -> T) -> T {
        let (seat, mandate) = (&mut self.seat, &self.publisher.mandate);
        let renew = async {
            loop {
                mandate.set(Terms { hub: seat.term(), ocm: seat.term() });
                sleep(DURATION / 10).await;
                if seat.refresh().await.is_ok() && seat.is_mine() {
                    // A failure only lets the term run down.
                    let _ = seat.claim(|_| {}).await;
                }
            }
        };
        let outcome = tokio::select! {
            biased;
            never = renew => never,
            outcome = work(&self.publisher) => outcome,
        };
        mandate.drain().await;
        // If this fails, the next holder waits for the Lease to run out.
        let _ = self.seat.release(|_| {}).await;
        outcome
    }
}

impl ApiPublisher {
    /// For a Placement that is annotated so that no controller writes it.
    pub fn unguarded(client: Client) -> Self {
        publisher(client, Some(Instant::now() + Duration::from_hours(24)))
    }
}

fn publisher(client: Client, term: Option<Instant>) -> ApiPublisher {
    let mandate = Arc::new(Mandate::new(DURATION / 3));
    mandate.set(Terms { hub: term, ocm: term });
    ApiPublisher { client, mandate, identity: NAME.into() }
}
