//! The eviction brake. A fault on the hub's side gives every healthy cluster a health taint at once, so those
//! taints may remove clusters only at a bounded rate, and not at all while most of the fleet has them.

use std::collections::{BTreeSet, VecDeque};

use jiff::{SignedDuration, Timestamp};
use rustc_hash::FxHashMap;

use crate::fleet::{ClusterId, Clusters, Fleet};

/// The share of the fleet that may be evicted at once.
const ALLOWANCE: f64 = 0.05;
/// The share of the fleet that comes back into the allowance each second.
const REFILL: f64 = 0.001;
/// With more than this percentage of the fleet tainted, the fault is taken to be the hub's.
const OUTAGE_PERCENT: u64 = 55;
/// How long replacements wait in an outage, and how long the fleet must be calm for the outage to be over.
const PATIENCE: SignedDuration = SignedDuration::from_mins(5);
/// Clusters that wait for the allowance leave in batches, so that one write serves several.
const SHORTEST_PAUSE: SignedDuration = SignedDuration::from_secs(1);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Hold {
    Firm,
    UntilReplaced,
}

#[derive(Clone, Default)]
pub struct Brake {
    enabled: bool,
    fleet_size: u64,
    /// How much of the allowance was used up at `spent_at`.
    spent: f64,
    spent_at: Timestamp,
    advanced_at: Timestamp,
    /// When this process first saw each tainted cluster so. A restart only ever makes that later.
    tainted_since: FxHashMap<ClusterId, Timestamp>,
    /// Tainted clusters that are paid for, and leave every Placement freely.
    evicted: Clusters,
    /// Clusters that wait for the allowance, first come first served.
    queue: VecDeque<ClusterId>,
    queued: Clusters,
    outage: Option<Outage>,
}

#[derive(Clone)]
struct Outage {
    began: Timestamp,
    calm_since: Option<Timestamp>,
    recovered_at: FxHashMap<ClusterId, Timestamp>,
    /// The times at which a wait ends, and held Placements need another look.
    milestones: BTreeSet<Timestamp>,
}

impl Outage {
    fn new(now: Timestamp) -> Self {
        let mut outage =
            Self { began: now, calm_since: None, recovered_at: FxHashMap::default(), milestones: BTreeSet::new() };
        outage.wait_from(now);
        outage
    }

    fn wait_from(&mut self, now: Timestamp) {
        // Whole seconds, so that a burst of events shares one look.
        let rest = (1_000_000_000 - now.subsec_nanosecond()) % 1_000_000_000;
        self.milestones.insert(now + PATIENCE + SignedDuration::from_nanos(rest.into()));
    }
}

impl Brake {
    /// `in_outage` says that the previous leader was holding clusters for an outage.
    pub fn start(fleet: &Fleet, in_outage: bool, now: Timestamp) -> Self {
        let mut brake = Self {
            enabled: true,
            fleet_size: fleet.live().len(),
            spent_at: now,
            tainted_since: fleet.unhealthy().iter().map(|id| (id, now)).collect(),
            outage: (in_outage && !fleet.unhealthy().is_empty()).then(|| Outage::new(now)),
            ..Self::default()
        };
        brake.spent = brake.allowance().min(fleet.unhealthy().len() as f64);
        brake.judge_outage(now);
        brake
    }

    pub fn is_in_outage(&self) -> bool {
        self.outage.is_some()
    }

    pub fn tainted_since(&self, id: ClusterId) -> Option<Timestamp> {
        self.tainted_since.get(&id).copied()
    }

    /// Takes note of a change to one cluster.
    pub fn observe(&mut self, fleet: &Fleet, id: ClusterId, now: Timestamp) {
        if !self.enabled {
            return;
        }
        self.refill(now);
        self.fleet_size = fleet.live().len();
        let tainted = fleet.unhealthy().contains(id);
        if tainted != self.tainted_since.contains_key(&id) {
            if tainted {
                self.tainted_since.insert(id, now);
            } else {
                self.tainted_since.remove(&id);
                self.evicted.remove(id);
            }
            if let Some(outage) = &mut self.outage {
                outage.wait_from(now);
                outage.recovered_at.insert(id, now);
            }
        }
        self.judge_outage(now);
    }

    /// Asks to evict a cluster for its health taint. `None` lets it go.
    pub fn request(&mut self, id: ClusterId, now: Timestamp) -> Option<Hold> {
        if let Some(outage) = &self.outage {
            let since = self.tainted_since.get(&id).map_or(now, |&since| since.max(outage.began));
            return Some(if now >= since + PATIENCE { Hold::UntilReplaced } else { Hold::Firm });
        }
        if !self.enabled || self.evicted.contains(id) || (self.queue.is_empty() && self.spend_on(id, now)) {
            return None;
        }
        if self.queued.insert(id) {
            self.queue.push_back(id);
        }
        Some(Hold::Firm)
    }

    /// Whether a healthy cluster came back too recently to replace a held one. Otherwise the first cluster to
    /// return from a long outage would be handed every workload.
    pub fn is_just_recovered(&self, id: ClusterId, now: Timestamp) -> bool {
        self.outage.as_ref().and_then(|outage| outage.recovered_at.get(&id)).is_some_and(|&at| now < at + PATIENCE)
    }

    /// When [`Brake::advance`] next has something to do.
    pub fn next_deadline(&self) -> Option<Timestamp> {
        match &self.outage {
            Some(outage) => outage.milestones.first().copied(),
            None if self.queue.is_empty() => None,
            None => {
                let wait = (self.spent + 1.0 - self.allowance()) / self.refill_rate();
                let affordable = self.spent_at + SignedDuration::from_secs_f64(wait.max(0.0));
                Some(affordable.max(self.advanced_at + SHORTEST_PAUSE))
            }
        }
    }

    /// Lets time pass. Of the clusters that are `held` anywhere, returns those whose hold may have changed.
    pub fn advance(&mut self, held: &Clusters, now: Timestamp) -> Clusters {
        if let Some(outage) = &mut self.outage {
            outage.milestones.retain(|&milestone| milestone > now);
            self.outage.take_if(|outage| outage.calm_since.is_some_and(|since| now >= since + PATIENCE));
            return held.clone();
        }
        self.advanced_at = now;
        let mut released = Clusters::new();
        while let Some(&id) = self.queue.front() {
            if held.contains(id) && self.tainted_since.contains_key(&id) {
                if !self.spend_on(id, now) {
                    break;
                }
                released.insert(id);
            }
            self.queued.remove(id);
            self.queue.pop_front();
        }
        released
    }

    fn judge_outage(&mut self, now: Timestamp) {
        if self.tainted_since.len() as u64 * 100 > self.fleet_size * OUTAGE_PERCENT {
            self.outage.get_or_insert_with(|| Outage::new(now)).calm_since = None;
        } else if let Some(outage) = self.outage.as_mut().filter(|outage| outage.calm_since.is_none()) {
            outage.calm_since = Some(now);
            outage.wait_from(now);
        }
    }

    fn spend_on(&mut self, id: ClusterId, now: Timestamp) -> bool {
        self.refill(now);
        // The slack forgives the rounding in a deadline.
        let affordable = self.spent + 1.0 <= self.allowance() + 1e-6;
        if affordable {
            self.spent += 1.0;
            self.evicted.insert(id);
        }
        affordable
    }

    fn refill(&mut self, now: Timestamp) {
        let elapsed = now.duration_since(self.spent_at).as_secs_f64().max(0.0);
        self.spent = (self.spent - elapsed * self.refill_rate()).max(0.0);
        self.spent_at = now;
    }

    fn allowance(&self) -> f64 {
        (self.fleet_size as f64 * ALLOWANCE).max(1.0)
    }

    fn refill_rate(&self) -> f64 {
        self.fleet_size.max(1) as f64 * REFILL
    }
}
