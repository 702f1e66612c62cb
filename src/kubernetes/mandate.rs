//! The last check before a write: whether the Leases still cover it, to the end of its time limit.

use std::time::Duration;

use bytes::Bytes;
use parking_lot::Mutex;
use rustc_hash::FxHashSet;
use tokio::sync::RwLock;
use tokio::time::{Instant, sleep_until};

use super::request::ApiError;
use crate::model::{Authority, Key, Object, Update};

/// What a write needs.
#[derive(Clone, Copy, Debug)]
pub enum Scope<'a> {
    /// The hub's own Lease, as for an object that OCM's controller never writes.
    Leader,
    /// OCM's Lease too, unless this Placement was handed over.
    Placement(&'a Key),
}

/// When each Lease may pass to another holder, at the earliest.
#[derive(Clone, Copy, Default)]
pub(super) struct Terms {
    pub hub: Option<Instant>,
    pub ocm: Option<Instant>,
}

pub struct Mandate {
    write_limit: Duration,
    terms: Mutex<Terms>,
    handed_over: Mutex<FxHashSet<Key>>,
    /// Each write in flight holds it shared.
    in_flight: RwLock<()>,
    /// Until when the server may still carry out a write that got no final answer.
    doubtful_until: Mutex<Instant>,
}

impl Mandate {
    pub(super) fn new(write_limit: Duration) -> Self {
        let (terms, handed_over, in_flight) = Default::default();
        Self { write_limit, terms, handed_over, in_flight, doubtful_until: Mutex::new(Instant::now()) }
    }

    /// How long a write may take, here and in the server.
    pub fn write_limit(&self) -> Duration {
        self.write_limit
    }

    /// Must see each batch of Placements before the scheduler does.
    pub fn observe(&self, updates: &[Update]) {
        let mut handed_over = self.handed_over.lock();
        for update in updates {
            match update {
                Update::Applied(Object::Placement(placement)) if placement.is_handed_over() => {
                    handed_over.insert(placement.meta.key.clone());
                }
                Update::Applied(Object::Placement(placement)) | Update::Deleted(Object::Placement(placement)) => {
                    handed_over.remove(&placement.meta.key);
                }
                _ => {}
            }
        }
    }

    /// Sends `request`, which must end within [`Self::write_limit`], or gives nothing if the Leases do not cover it.
    pub async fn cover(
        &self,
        scope: Scope<'_>,
        request: impl Future<Output = Result<Bytes, ApiError>>,
    ) -> Option<Result<Bytes, ApiError>> {
        let _in_flight = self.in_flight.read().await;
        let covered = match (self.authority(), scope) {
            (Authority::Nothing, _) => false,
            (Authority::HandedOver, Scope::Placement(key)) => self.handed_over.lock().contains(key),
            _ => true,
        };
        if !covered {
            return None;
        }
        let mut doubt = Doubt { mandate: self, until: Some(Instant::now() + self.write_limit) };
        let outcome = request.await;
        doubt.until.take_if(|_| outcome.as_ref().err().is_none_or(ApiError::is_final));
        Some(outcome)
    }

    /// What a write that starts now may touch.
    pub(super) fn authority(&self) -> Authority {
        let terms = *self.terms.lock();
        // The extra fifth allows for the request's way to the server, and for clocks that run at different rates.
        let ends = Instant::now() + self.write_limit.mul_f64(1.2);
        match [terms.hub, terms.ocm].map(|term| term.is_some_and(|term| term > ends)) {
            [true, true] => Authority::Everything,
            [true, false] => Authority::HandedOver,
            [false, _] => Authority::Nothing,
        }
    }

    pub(super) fn set(&self, terms: Terms) {
        *self.terms.lock() = terms;
    }

    /// Returns once no write that began earlier can still take effect.
    pub(super) async fn drain(&self) {
        drop(self.in_flight.write().await);
        let until = *self.doubtful_until.lock();
        if until > Instant::now() {
            sleep_until(until).await;
        }
    }
}

/// Records a write as doubtful unless `until` is cleared, and so also when its future is dropped.
struct Doubt<'a> {
    mandate: &'a Mandate,
    until: Option<Instant>,
}

impl Drop for Doubt<'_> {
    fn drop(&mut self) {
        if let Some(until) = self.until {
            let mut latest = self.mandate.doubtful_until.lock();
            *latest = until.max(*latest);
        }
    }
}

#[cfg(test)]
mod tests {
    use tokio::time::{advance, sleep};

    use super::*;

    const SECOND: Duration = Duration::from_secs(1);

    fn mandate(hub: u32, ocm: u32) -> Mandate {
        let mandate = Mandate::new(SECOND * 5);
        mandate.set(Terms { hub: Some(Instant::now() + SECOND * hub), ocm: Some(Instant::now() + SECOND * ocm) });
        mandate
    }

    async fn may_write(mandate: &Mandate, scope: Scope<'_>) -> bool {
        mandate.cover(scope, async { Ok(Bytes::new()) }).await.is_some()
    }

    #[tokio::test(start_paused = true)]
    async fn no_write_starts_that_could_outlast_its_lease() {
        let (mandate, key) = (mandate(15, 10), Key::new("team", "web"));
        assert!(may_write(&mandate, Scope::Placement(&key)).await);
        advance(SECOND * 5).await;
        assert!(!may_write(&mandate, Scope::Placement(&key)).await);
        mandate.handed_over.lock().insert(key.clone());
        assert!(may_write(&mandate, Scope::Placement(&key)).await);
        advance(SECOND * 5).await;
        assert!(!may_write(&mandate, Scope::Placement(&key)).await);
        assert!(!may_write(&mandate, Scope::Leader).await);
    }

    #[tokio::test(start_paused = true)]
    async fn draining_waits_for_an_answer_or_else_for_the_time_limit() {
        for (answer, wait) in [(Ok(Bytes::new()), 1), (Err(ApiError::Unanswered("reset".into())), 5)] {
            let (mandate, start) = (mandate(15, 15), Instant::now());
            let write = mandate.cover(Scope::Leader, async {
                sleep(SECOND).await;
                answer
            });
            let drained = async {
                mandate.drain().await;
                start.elapsed()
            };
            assert_eq!(tokio::join!(biased; write, drained).1, SECOND * wait);
        }
    }
}
