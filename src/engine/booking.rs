//! Keeps the ledger in step with the selections, and lets Kueue's Workloads use it too.

use std::sync::Arc;

use jiff::Timestamp;

use super::Engine;
use super::record::Slot;
use crate::fleet::{Booking, ClusterId, Clusters, Holder, Ledger, Shortage};
use crate::model::{Cause, Key, Name, Resources};
use crate::schedule::{Policy, Ranker, Standing};

impl Engine {
    pub fn ledger(&self) -> &Ledger {
        &self.ledger
    }

    /// Sets what a Workload holds: `requests` on each of `clusters`, and nothing anywhere else.
    pub fn book(&mut self, workload: &Key, clusters: &[Name], requests: &Resources, now: Timestamp) {
        let ids = clusters.iter().map(|name| self.fleet.intern(name)).collect();
        self.hold(&Holder::Workload(workload.clone()), &ids, &ids, Some(&Arc::new(requests.clone())), now);
    }

    /// Whether a further booking fits the cluster. `None` if there is no such cluster.
    pub fn fit(
        &self,
        cluster: &str,
        requests: &Resources,
        largest_pod: &Resources,
        now: Timestamp,
    ) -> Option<Result<(), Shortage>> {
        let candidate = self.fleet.candidate(self.fleet.id(cluster)?)?;
        Some(self.ledger.fit(None, candidate, requests, largest_pod, now))
    }

    /// A Placement's selected clusters, the highest total first, or by name if it is misconfigured.
    pub fn ranked_selection(&self, placement: &Key, now: Timestamp) -> Option<Vec<Name>> {
        let record = &self.records[self.records.find(placement)?];
        let context = self.context(record, now)?;
        let ids = match record.policy() {
            None => self.fleet.sorted_by_name(&record.selected),
            Some(policy) => {
                let passed = record.decided().map_or(&record.selected, |decided| &decided.outcome.passed);
                let ranker = Ranker::new(policy, &context, passed);
                let candidates = self.fleet.candidates(&record.selected);
                let mut ranks: Vec<_> =
                    candidates.map(|each| ranker.rank(policy, &context, each, Standing::Ordinary)).collect();
                ranks.sort_unstable();
                ranks.into_iter().map(|rank| rank.id).collect()
            }
        };
        Some(ids.into_iter().map(|id| self.fleet.name(id).clone()).collect())
    }

    /// Books what the Placement has decided on, or else what is published. A cluster that it is leaving stays booked
    /// until the slices show that, so that no consumer ever sees two holders of the same room.
    pub(super) fn rebook(&mut self, slot: Slot, decided_at: Option<Timestamp>) {
        let record = &self.records[slot];
        let Some(requests) = record.placement.as_ref().and_then(|compiled| compiled.requests.clone()) else {
            let holder = Holder::Placement(record.key.clone());
            return self.hold(&holder, &Clusters::new(), &Clusters::new(), None, Timestamp::MIN);
        };
        let (holder, kept) = (Holder::Placement(record.key.clone()), &record.published | &record.selected);
        // Between our decisions the amounts stand: larger requests must first be found to fit.
        let renewed = match (decided_at, record.decided()) {
            (None, Some(_)) => Clusters::new(),
            _ => record.selected.clone(),
        };
        // What is merely found published has been running for who knows how long.
        self.hold(&holder, &kept, &renewed, Some(&requests), decided_at.unwrap_or(Timestamp::MIN));
    }

    pub(super) fn over_commitment(&self, policy: &Policy, selected: &Clusters) -> Option<(Name, Name)> {
        let requests = &policy.needs.as_ref()?.requests;
        let excesses = self.fleet.candidates(selected).filter_map(|candidate| {
            let resource = self.ledger.over_committed(candidate).find(|resource| requests.get(resource).is_some())?;
            Some((candidate.member.name.clone(), resource.clone()))
        });
        excesses.min()
    }

    /// Cancels the holder's bookings outside `kept`, and sets those on `renewed`.
    fn hold(
        &mut self,
        holder: &Holder,
        kept: &Clusters,
        renewed: &Clusters,
        amounts: Option<&Arc<Resources>>,
        made: Timestamp,
    ) {
        for id in self.ledger.holdings(holder) - kept {
            self.change_booking(holder, id, None);
        }
        let Some(amounts) = amounts else { return };
        for id in renewed {
            if self.ledger.booking(holder, id).is_none_or(|booking| booking.amounts != *amounts) {
                self.change_booking(holder, id, Some(Booking { amounts: amounts.clone(), made }));
            }
        }
    }

    fn change_booking(&mut self, holder: &Holder, id: ClusterId, booking: Option<Booking>) {
        let over_committed = |engine: &Self| {
            engine.fleet.candidate(id).is_some_and(|candidate| engine.ledger.over_committed(candidate).next().is_some())
        };
        let (was_over, may_free) = (over_committed(self), self.ledger.booking(holder, id).is_some());
        self.ledger.set(holder, id, booking);
        if may_free {
            self.touch(self.hungry.iter().collect(), id, Cause::Capacity);
        }
        if was_over || over_committed(self) {
            let holders = self.ledger.placements_on(id).into_iter().filter_map(|key| self.records.find(key)).collect();
            self.touch(holders, id, Cause::Capacity);
        }
    }
}
