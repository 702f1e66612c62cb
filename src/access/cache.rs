//! Remembers the API server's verdicts for a short while.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;

use super::Refusal;

/// An expired verdict is kept this long, so that a renewal can be told from a first request.
const REMEMBERED: Duration = Duration::from_secs(300);

type Slot<V> = Arc<tokio::sync::Mutex<Option<(V, Instant)>>>;

pub struct Verdicts<K, V> {
    slots: Mutex<HashMap<K, Slot<V>>>,
}

impl<K: Eq + Hash, V: Clone> Verdicts<K, V> {
    pub fn new() -> Self {
        Self { slots: Mutex::default() }
    }

    /// The verdict for `key`. Callers that ask at once share one `review`, which is given the expired verdict, if
    /// there is one, and says how long its own lasts. A refusal is not remembered.
    pub async fn get<F>(&self, key: K, review: impl FnOnce(Option<V>) -> F) -> Result<V, Refusal>
    where
        F: Future<Output = Result<(V, Duration), Refusal>>,
    {
        let slot = self.slot(key);
        let mut slot = slot.lock().await;
        let asked = Instant::now();
        if let Some((verdict, _)) = slot.as_ref().filter(|(_, until)| asked < *until) {
            return Ok(verdict.clone());
        }
        let (verdict, lasts) = review(slot.as_ref().map(|(verdict, _)| verdict.clone())).await?;
        *slot = Some((verdict.clone(), asked + lasts));
        Ok(verdict)
    }

    fn slot(&self, key: K) -> Slot<V> {
        let mut slots = self.slots.lock();
        if slots.len() == slots.capacity() {
            let now = Instant::now();
            let recent = |slot: &Slot<V>| {
                slot.try_lock().is_ok_and(|slot| slot.as_ref().is_some_and(|(_, until)| now < *until + REMEMBERED))
            };
            slots.retain(|_, slot| Arc::strong_count(slot) > 1 || recent(slot));
            let kept = slots.len();
            slots.reserve(kept);
        }
        slots.entry(key).or_default().clone()
    }
}
