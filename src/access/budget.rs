//! Rate limits, one for each key.

use std::collections::HashMap;
use std::hash::Hash;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;

#[derive(Clone, Copy, Debug)]
pub struct Rate {
    pub per_second: u32,
    pub burst: u32,
}

/// A token bucket for each key, kept as the time at which it will be full again.
pub struct Budgets<K> {
    step: Duration,
    depth: Duration,
    full_at: Mutex<HashMap<K, Instant>>,
}

impl<K: Eq + Hash> Budgets<K> {
    pub fn new(rate: Rate) -> Self {
        let step = Duration::from_secs(1) / rate.per_second.max(1);
        Self { step, depth: step * rate.burst, full_at: Mutex::default() }
    }

    pub fn has_room(&self, key: &K) -> bool {
        self.full_at.lock().get(key).is_none_or(|full_at| *full_at + self.step <= Instant::now() + self.depth)
    }

    /// Spends one, even if that runs up a debt.
    pub fn spend(&self, key: K) {
        let now = Instant::now();
        let mut buckets = self.full_at.lock();
        // Sweeping just before the map would grow keeps it in proportion to the keys in use.
        if buckets.len() == buckets.capacity() {
            buckets.retain(|_, full_at| *full_at > now);
            let kept = buckets.len();
            buckets.reserve(kept);
        }
        let full_at = buckets.entry(key).or_insert(now);
        *full_at = now.max(*full_at) + self.step;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_burst_is_allowed_then_the_rate_and_keys_are_apart() {
        let budgets = Budgets::new(Rate { per_second: 2, burst: 5 });
        let drain = |key| (0..100).take_while(|_| budgets.has_room(&key)).map(|_| budgets.spend(key)).count();
        assert_eq!((drain("a"), drain("a"), drain("b")), (5, 0, 5));
        tokio::time::advance(Duration::from_secs(1)).await;
        assert_eq!(drain("a"), 2);
        tokio::time::advance(Duration::from_secs(60)).await;
        assert_eq!(drain("a"), 5);
    }
}
