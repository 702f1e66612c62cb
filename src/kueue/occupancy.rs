//! Which clusters Kueue must still be able to reach, because a Workload runs, may be starting, or has just left there.

use std::collections::{BTreeMap, VecDeque};

use itertools::Itertools;
use jiff::{SignedDuration, Timestamp};
use rustc_hash::FxHashMap;

use super::workload::CheckState;
use crate::model::Name;

/// In place of the cluster of a job that was already being evicted when this process first saw it.
pub(super) const ANYWHERE: Name = Name::new_static("");
/// Kueue deletes a job's remote objects after the event that ends it, and only on clusters that are still listed.
const CLEAN_UP: SignedDuration = SignedDuration::from_secs(5);

#[derive(Default)]
pub(super) struct Occupancy {
    /// For each cluster, how many of its Workloads have each check.
    counts: FxHashMap<Name, BTreeMap<Name, usize>>,
    /// When a count of a cluster and a check is to fall, the earliest first.
    departures: VecDeque<(Timestamp, Name, Name)>,
    /// Whether a cluster has lost the last Workload of some check.
    pub freed_a_cluster: bool,
}

impl Occupancy {
    pub fn checks_on(&self, cluster: &Name) -> impl Iterator<Item = &Name> {
        [self.counts.get(cluster), self.counts.get(&ANYWHERE)].into_iter().flatten().flat_map(BTreeMap::keys)
    }

    pub fn enter(&mut self, clusters: &[Name], checks: &[CheckState]) {
        for (cluster, check) in clusters.iter().cartesian_product(checks) {
            *self.counts.entry(cluster.clone()).or_default().entry(check.name.clone()).or_default() += 1;
        }
    }

    pub fn leave(&mut self, clusters: &[Name], checks: &[CheckState], now: Timestamp) {
        let pairs = clusters.iter().cartesian_product(checks);
        self.departures.extend(pairs.map(|(cluster, check)| (now + CLEAN_UP, cluster.clone(), check.name.clone())));
    }

    pub fn advance(&mut self, now: Timestamp) {
        while let Some((_, cluster, check)) = self.departures.pop_front_if(|(at, ..)| *at <= now) {
            let counts = self.counts.entry(cluster.clone()).or_default();
            match counts.get_mut(&check) {
                Some(count) if *count > 1 => *count -= 1,
                _ => self.freed_a_cluster |= counts.remove(&check).is_some(),
            }
            if counts.is_empty() {
                self.counts.remove(&cluster);
            }
        }
    }

    pub fn deadline(&self) -> Option<Timestamp> {
        self.departures.front().map(|(at, ..)| *at)
    }
}
