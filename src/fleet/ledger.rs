//! What Placements and Kueue's Workloads have booked on each cluster.

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use rustc_hash::FxHashMap;

use super::{Candidate, ClusterId, Clusters};
use crate::model::{CAPACITY_REPORT, CapacityReport, Key, Name, Quantity, Resources};

/// A report this soon after a booking may not show its pods yet.
const START_UP: SignedDuration = SignedDuration::from_mins(1);

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Holder {
    Placement(Key),
    Workload(Key),
}

#[derive(Clone, Debug)]
pub struct Booking {
    pub amounts: Arc<Resources>,
    pub made: Timestamp,
}

/// Why a request does not fit a cluster.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{missing} {resource} short")]
pub struct Shortage {
    pub resource: Name,
    pub missing: Quantity,
}

#[derive(Clone, Default)]
pub struct Ledger {
    accounts: FxHashMap<ClusterId, Arc<Account>>,
    holdings: Arc<FxHashMap<Holder, Clusters>>,
}

#[derive(Clone, Default)]
struct Account {
    totals: BTreeMap<Name, Quantity>,
    bookings: BTreeMap<Holder, Booking>,
}

impl Ledger {
    pub fn booked(&self, id: ClusterId, resource: &str) -> Quantity {
        self.accounts.get(&id).and_then(|account| account.totals.get(resource)).copied().unwrap_or_default()
    }

    /// What is booked on a cluster, by resource.
    pub fn totals(&self, id: ClusterId) -> impl Iterator<Item = (&Name, &Quantity)> {
        self.accounts.get(&id).into_iter().flat_map(|account| &account.totals)
    }

    pub fn bookings(&self, id: ClusterId) -> impl Iterator<Item = (&Holder, &Booking)> {
        self.accounts.get(&id).into_iter().flat_map(|account| &account.bookings)
    }

    pub fn booking(&self, holder: &Holder, id: ClusterId) -> Option<&Booking> {
        self.accounts.get(&id)?.bookings.get(holder)
    }

    pub fn holdings(&self, holder: &Holder) -> Clusters {
        self.holdings.get(holder).cloned().unwrap_or_default()
    }

    /// The clusters on which anything is booked.
    pub fn clusters(&self) -> impl Iterator<Item = ClusterId> {
        self.accounts.keys().copied()
    }

    /// Makes, changes or cancels a booking.
    pub fn set(&mut self, holder: &Holder, id: ClusterId, booking: Option<Booking>) {
        let holdings = Arc::make_mut(&mut self.holdings);
        let held = holdings.entry(holder.clone()).or_default();
        super::include(held, id, booking.is_some());
        if held.is_empty() {
            holdings.remove(holder);
        }
        let account = Arc::make_mut(self.accounts.entry(id).or_default());
        let old = account.bookings.remove(holder);
        for (resource, &amount) in old.iter().flat_map(|old| old.amounts.iter()) {
            account.totals.entry(resource.clone()).and_modify(|total| *total = total.saturating_sub(amount));
        }
        for (resource, &amount) in booking.iter().flat_map(|new| new.amounts.iter()) {
            account
                .totals
                .entry(resource.clone())
                .and_modify(|total| *total = total.saturating_add(amount))
                .or_insert(amount);
        }
        account.totals.retain(|_, total| total.signum() > 0);
        account.bookings.extend(booking.map(|booking| (holder.clone(), booking)));
        if account.bookings.is_empty() {
            self.accounts.remove(&id);
        }
    }

    /// What is left of a resource: less than nothing on a cluster that is over-committed.
    pub fn free(&self, candidate: Candidate<'_>, resource: &str, now: Timestamp) -> Quantity {
        let unbooked = self.unbooked(candidate, resource);
        let Some((at, &reported)) = fresh_report(candidate, now).and_then(|r| Some((r.at, r.free.get(resource)?)))
        else {
            return unbooked;
        };
        let unseen = self.bookings(candidate.id).filter(|(_, booking)| at.duration_since(booking.made) < START_UP);
        let amounts = unseen.filter_map(|(_, booking)| booking.amounts.get(resource));
        unbooked.min(amounts.fold(reported, |free, &amount| free.saturating_sub(amount)))
    }

    fn unbooked(&self, candidate: Candidate<'_>, resource: &str) -> Quantity {
        allocatable(candidate, resource).saturating_sub(self.booked(candidate.id, resource))
    }

    /// Whether `requests` can be booked for pods that already run, and that a report therefore counts as in the way.
    pub fn covers(&self, candidate: Candidate<'_>, requests: &Resources) -> bool {
        requests.iter().all(|(resource, &amount)| amount <= self.unbooked(candidate, resource))
    }

    /// Whether `requests` fit. What `holder` has booked there already is its own, even if the cluster has shrunk.
    pub fn fit(
        &self,
        holder: Option<&Holder>,
        candidate: Candidate<'_>,
        requests: &Resources,
        largest_pod: &Resources,
        now: Timestamp,
    ) -> Result<(), Shortage> {
        let own = holder.and_then(|holder| self.booking(holder, candidate.id));
        let in_all = requests.iter().map(|(resource, &amount)| {
            let held = own.and_then(|own| own.amounts.get(resource)).copied().unwrap_or_default();
            (resource, amount.saturating_sub(held), self.free(candidate, resource, now))
        });
        let nodes = fresh_report(candidate, now).filter(|_| own.is_none()).map(|report| &report.largest_node);
        let on_one_node =
            largest_pod.iter().filter_map(|(resource, &amount)| Some((resource, amount, *nodes?.get(resource)?)));
        match in_all.chain(on_one_node).find(|&(_, needed, free)| needed.signum() > 0 && needed > free) {
            Some((resource, needed, free)) => {
                Err(Shortage { resource: resource.clone(), missing: needed.saturating_sub(free) })
            }
            None => Ok(()),
        }
    }

    /// The resources of which more is booked than the cluster has.
    pub fn over_committed<'a>(&'a self, candidate: Candidate<'a>) -> impl Iterator<Item = &'a Name> {
        let totals = self.totals(candidate.id);
        totals.filter(move |&(resource, &total)| total > allocatable(candidate, resource)).map(|(resource, _)| resource)
    }

    /// The Placements among the holders on a cluster.
    pub fn placements_on(&self, id: ClusterId) -> Vec<&Key> {
        let placements = self.bookings(id).map(|(holder, _)| holder);
        placements.map_while(|holder| if let Holder::Placement(key) = holder { Some(key) } else { None }).collect()
    }
}

pub fn allocatable(candidate: Candidate<'_>, resource: &str) -> Quantity {
    candidate.cluster.allocatable.get(resource).copied().unwrap_or_default()
}

fn fresh_report(candidate: Candidate<'_>, now: Timestamp) -> Option<&CapacityReport> {
    candidate.member.score_card(CAPACITY_REPORT)?.report.as_deref().filter(|report| now <= report.valid_until())
}
