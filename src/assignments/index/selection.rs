//! One Placement's slices, and the rules by which they become assignments.

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};

use rustc_hash::{FxHashMap, FxHashSet};
use tokio::time::Instant;

use super::QUIET;
use super::inventory::{Bound, Member};
use crate::assignments::horizon::{Sighting, SliceVersions};
use crate::assignments::{Assignment, Subject};
use crate::model::{Decision, Entry, Group, HUB_NAME, Key, Name, Placement, TRANSIT_GROUP, Version};

pub struct Selection {
    /// `None` while only slices have been seen.
    pub subject: Option<Arc<Subject>>,
    /// `status.numberOfSelectedClusters`.
    reported: usize,
    scheduler: Scheduler,
    /// By name, each with its entries in order.
    pub slices: BTreeMap<Name, Arc<Decision>>,
    shared: FxHashMap<(Group, Name), Weak<Assignment>>,
    /// The clusters that keep their assignment for now, though they are no longer listed or bound.
    pub held: FxHashMap<Name, Hold>,
    pub last_write: Instant,
    /// It may have been in the middle of a change when this replica first saw it.
    pub unsettled: bool,
    /// The clusters behind a broken set that it listed then. Another replica may have given them the assignment.
    inherited: FxHashSet<Name>,
    /// The last look at its slices on the API server.
    pub sighting: Option<Sighting>,
}

/// Who schedules a Placement, as far as the Placement itself shows.
#[derive(Clone, Copy, PartialEq)]
enum Scheduler {
    /// Neither the hub nor OCM's controller.
    Outsider,
    /// It has no conditions.
    NobodyYet,
    HubOrOcm,
    Hub,
}

impl Scheduler {
    fn of(placement: &Placement) -> Self {
        let conditions = &placement.status.conditions;
        if placement.is_disabled() && !placement.is_handed_over() {
            Self::Outsider
        } else if conditions.is_empty() {
            Self::NobodyYet
        } else if conditions.iter().any(|it| it.kind == "PlacementSatisfied" && it.observed_generation.is_some()) {
            // OCM's controller leaves the generation out.
            Self::Hub
        } else {
            Self::HubOrOcm
        }
    }
}

#[derive(Clone, Copy)]
pub struct Hold {
    /// The last change of any PlacementDecision when the hold began.
    pub since: Version,
    /// When the cluster lost its binding. That hold runs out however busy the slices are.
    unbound_at: Option<Instant>,
}

/// A reason to look at one cluster again.
pub struct Revisit {
    pub cluster: Name,
    /// A slice that probably lists it, which saves searching the others.
    pub slice: Option<Name>,
    /// If it is no longer listed or bound, that is final.
    pub definite: bool,
}

#[derive(Clone, Copy)]
pub struct Moment {
    pub time: Instant,
    pub decisions: Version,
}

pub fn is_ours(slice: &Decision) -> bool {
    slice.writer.as_deref() == Some(HUB_NAME)
}

/// The same slice, unless its entries have to be put in order.
pub fn in_order(slice: &Arc<Decision>) -> Arc<Decision> {
    let mut slice = slice.clone();
    if !slice.entries.is_sorted_by_key(|entry| &entry.cluster_name) {
        Arc::make_mut(&mut Arc::make_mut(&mut slice).entries).sort_by(|a, b| a.cluster_name.cmp(&b.cluster_name));
    }
    slice
}

type Listing<'a> = (&'a Decision, &'a Entry);

fn listing<'a>(slice: &'a Decision, cluster: &Name) -> Option<Listing<'a>> {
    if *cluster < slice.entries.first()?.cluster_name || *cluster > slice.entries.last()?.cluster_name {
        return None;
    }
    let at = slice.entries.binary_search_by(|entry| entry.cluster_name.cmp(cluster)).ok()?;
    Some((slice, &slice.entries[at]))
}

impl Selection {
    pub fn new(now: Instant) -> Self {
        let (subject, reported, slices, shared, held, unsettled, inherited, sighting) = Default::default();
        let scheduler = Scheduler::Outsider;
        Self { subject, reported, scheduler, slices, shared, held, last_write: now, unsettled, inherited, sighting }
    }

    /// Gives whether the assignments are affected.
    pub fn set_placement(&mut self, placement: Option<&Placement>) -> bool {
        let reported = placement.map(|placement| placement.status.number_of_selected_clusters);
        self.reported = reported.and_then(|count| count.try_into().ok()).unwrap_or(0);
        let was_outsiders = self.is_outsiders();
        self.scheduler = placement.map_or(Scheduler::Outsider, Scheduler::of);
        if self.subject.as_ref().zip(placement).is_some_and(|(subject, placement)| subject.describes(placement)) {
            return was_outsiders != self.is_outsiders();
        }
        self.subject = placement.map(|placement| Subject::of(placement).into());
        self.shared.clear();
        true
    }

    pub fn lists(&self, cluster: &Name) -> bool {
        self.slices.values().any(|slice| listing(slice, cluster).is_some())
    }

    fn is_outsiders(&self) -> bool {
        self.scheduler == Scheduler::Outsider
    }

    /// Whether a cluster that it lists, and that only a broken set could bind, may have the assignment by right.
    pub fn may_have_reached(&self, cluster: &Name) -> bool {
        !self.is_outsiders() || self.inherited.contains(cluster)
    }

    /// Whether a replica that has just seen it can be sure that it is not in the middle of a change.
    pub fn is_whole(&self) -> bool {
        let untouched = self.scheduler == Scheduler::NobodyYet && self.slices.is_empty() && self.reported == 0;
        untouched || self.is_settled_by_us()
    }

    /// Whether the hub wrote every slice and has finished, as its status shows. Nothing is missing then.
    fn is_settled_by_us(&self) -> bool {
        let settled = |slice: &Arc<Decision>| {
            (is_ours(slice) || slice.writer.is_none() && slice.entries.is_empty()) && slice.group.name != TRANSIT_GROUP
        };
        // An empty slice names no writer.
        let signed = self.scheduler == Scheduler::Hub || self.slices.values().any(|slice| is_ours(slice));
        !self.is_outsiders()
            && signed
            && self.slices.values().all(settled)
            && self.slices.values().map(|slice| slice.entries.len()).sum::<usize>() == self.reported
    }

    /// Every cluster that has, or may get, an assignment.
    pub fn everyone(&self) -> Vec<Revisit> {
        let listed = self.slices.iter().flat_map(|(name, slice)| {
            slice.entries.iter().map(move |entry| (entry.cluster_name.clone(), Some(name.clone())))
        });
        let held = self.held.keys().map(|cluster| (cluster.clone(), None));
        listed.chain(held).map(|(cluster, slice)| Revisit { cluster, slice, definite: false }).collect()
    }

    /// The slices as known here, if a hold has lasted long enough and only waits for a look at the API server.
    pub fn to_confirm(&self, now: Instant) -> Option<SliceVersions> {
        let due = self.held.values().any(|hold| now >= hold.unbound_at.unwrap_or(self.last_write) + QUIET);
        due.then(|| self.slices.iter().map(|(name, slice)| (name.clone(), slice.meta.version)).collect())
    }

    /// The holds that are over. Time alone ends none, since a watch that has died is quiet too.
    pub fn releases(&self) -> Vec<Revisit> {
        let settled = !self.held.is_empty() && self.is_settled_by_us();
        let over = self.held.iter().filter(|(_, hold)| match hold.unbound_at {
            Some(unbound_at) => self.sighting.is_some_and(|seen| seen.asked >= unbound_at + QUIET),
            None => settled || self.sighting.is_some_and(|seen| seen.agrees && seen.asked >= self.last_write + QUIET),
        });
        over.map(|(cluster, _)| Revisit { cluster: cluster.clone(), slice: None, definite: true }).collect()
    }

    /// Brings one cluster's assignment up to date, and gives whether it changed.
    pub fn resolve(&mut self, key: &Key, revisit: &Revisit, member: &mut Member, bound: Bound, now: Moment) -> bool {
        let position = member.position(key);
        let current = position.ok().map(|at| member.assignments[at].clone());
        let before = self.held.remove(&revisit.cluster);
        if bound != Bound::Perhaps {
            self.inherited.remove(&revisit.cluster);
        } else if self.unsettled {
            self.inherited.insert(revisit.cluster.clone());
        }
        // Anyone can write under the hub's name, so the binding is checked whoever the writer is.
        let listed = self.best_listing(revisit, current.as_deref()).filter(|(slice, _)| match bound {
            Bound::Yes => true,
            Bound::Perhaps => current.is_some() || is_ours(slice) && !self.is_outsiders(),
            Bound::NothingNew => current.is_some(),
            Bound::No => false,
        });
        let place = match (listed, &current) {
            (Some((slice, _)), Some(current)) if slice.group.name == TRANSIT_GROUP => {
                Some((current.group.clone(), current.reason.clone()))
            }
            (Some((slice, entry)), _) => Some((slice.group.clone(), entry.reason().clone())),
            (None, Some(current)) if !revisit.definite && self.subject.is_some() => {
                let unbound_at = before.and_then(|hold| hold.unbound_at).unwrap_or(now.time);
                let since = before.map_or(now.decisions, |hold| hold.since);
                let hold = Hold { since, unbound_at: (bound == Bound::No).then_some(unbound_at) };
                self.held.insert(revisit.cluster.clone(), hold);
                Some((current.group.clone(), current.reason.clone()))
            }
            (None, _) => None,
        };
        match (place.and_then(|place| self.share(place)), position) {
            (Some(next), Ok(at)) => {
                std::mem::replace(&mut member.assignments[at], next.clone()).digest() != next.digest()
            }
            (Some(next), Err(at)) => {
                // Doubling would waste as much again as the entries take.
                if member.assignments.len() == member.assignments.capacity() {
                    member.assignments.reserve_exact(4 + member.assignments.len() / 4);
                }
                member.assignments.insert(at, next);
                true
            }
            (None, Ok(at)) => {
                member.assignments.remove(at);
                true
            }
            (None, Err(_)) => false,
        }
    }

    /// A cluster that is in two slices at once stays as it was. The transit group counts last.
    fn best_listing(&self, revisit: &Revisit, current: Option<&Assignment>) -> Option<Listing<'_>> {
        let as_it_was = |(slice, entry): &Listing<'_>| {
            current.is_none_or(|current| current.group == slice.group && current.reason == *entry.reason())
        };
        let in_transit = |(slice, _): &Listing<'_>| slice.group.name == TRANSIT_GROUP;
        let likely = revisit.slice.as_ref().and_then(|name| listing(self.slices.get(name)?, &revisit.cluster));
        likely.filter(|found| as_it_was(found) && !in_transit(found)).or_else(|| {
            let listings = self.slices.values().filter_map(|slice| listing(slice, &revisit.cluster));
            listings.min_by_key(|found| (in_transit(found), !as_it_was(found), found.0.group.index))
        })
    }

    fn share(&mut self, place: (Group, Name)) -> Option<Arc<Assignment>> {
        let subject = self.subject.as_ref()?;
        if let Some(assignment) = self.shared.get(&place).and_then(Weak::upgrade) {
            return Some(assignment);
        }
        if self.shared.len() == self.shared.capacity() {
            self.shared.retain(|_, assignment| assignment.strong_count() > 0);
            self.shared.reserve(self.shared.len());
        }
        let assignment = Arc::new(Assignment::new(subject.clone(), place.0.clone(), place.1.clone()));
        self.shared.insert(place, Arc::downgrade(&assignment));
        Some(assignment)
    }
}
