//! The target layout for a selection. From nothing it is OCM's; after that, members stay put.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use roaring::MultiOps;

use super::{Layout, Order, Slice, SliceName, Taken};
use crate::fleet::{ClusterId, Clusters, Fleet};
use crate::model::{Group, Name, SLICE_CAPACITY};

/// The selected clusters under one group name, before they are cut at the size limit.
#[derive(Clone, Debug)]
pub struct Cohort {
    pub name: Name,
    pub members: Clusters,
}

/// A group or a slice as it was.
struct Bin<T> {
    identity: T,
    members: Clusters,
    /// Dissolved only after all others.
    pinned: bool,
}

const FIRST: SliceName = SliceName::Numbered(1);

pub fn arrange(previous: &Layout, cohorts: &[Cohort], limit: usize, fleet: &Fleet, taken: Taken<'_>) -> Layout {
    let mut slices = Vec::new();
    let mut index = 0;
    for (cohort, old_groups) in cohorts.iter().zip(old_groups(previous, cohorts)) {
        for (old_slices, members) in repack(old_groups, &cohort.members, limit, fleet) {
            let reusable = old_slices.into_iter().flatten().filter_map(|(name, slice)| match name {
                SliceName::Numbered(number) if !taken(*number) => {
                    Some(Bin { identity: *number, members: slice.members.clone(), pinned: *name == FIRST })
                }
                _ => None,
            });
            let group = Group { index, name: cohort.name.clone() };
            let packed = repack(reusable.collect(), &members, SLICE_CAPACITY, fleet);
            slices.extend(packed.into_iter().map(|(number, members)| (number, Slice::new(group.clone(), members))));
            index += 1;
        }
    }
    number(slices, taken)
}

/// `totals` has every selected cluster, best first.
pub fn arrange_by_score(cohorts: &[Cohort], limit: usize, totals: &[(ClusterId, i64)], taken: Taken<'_>) -> Layout {
    let mut slices = Vec::new();
    let mut index = 0;
    for cohort in cohorts {
        let ordered: Vec<_> = totals.iter().copied().filter(|&(id, _)| cohort.members.contains(id)).collect();
        for wave in ordered.chunks(limit) {
            for entries in wave.chunks(SLICE_CAPACITY) {
                let group = Group { index, name: cohort.name.clone() };
                let slice = Slice::new(group, entries.iter().map(|&(id, _)| id).collect());
                slices.push((None, Slice { order: Order::ByScore(entries.into()), ..slice }));
            }
            index += 1;
        }
    }
    number(slices, taken)
}

type OldGroup<'a> = Bin<Vec<(&'a SliceName, &'a Slice)>>;

/// For each cohort, the previous groups of its name. Two cohorts can share a name, so members decide between them.
fn old_groups<'a>(previous: &'a Layout, cohorts: &[Cohort]) -> Vec<Vec<OldGroup<'a>>> {
    let mut by_cohort: Vec<_> = cohorts.iter().map(|_| Vec::new()).collect();
    for (group, slices) in previous.groups() {
        let members = slices.iter().map(|(_, slice)| &slice.members).union();
        let namesakes = cohorts.iter().enumerate().filter(|(_, cohort)| cohort.name == group.name);
        let heir = namesakes.min_by_key(|(_, cohort)| Reverse(cohort.members.intersection_len(&members)));
        if let Some((at, _)) = heir.filter(|_| !members.is_empty()) {
            by_cohort[at].push(Bin { identity: slices, members, pinned: false });
        }
    }
    by_cohort
}

/// The one rule for groups and slices: members stay where they are, newcomers fill free places in the order of
/// their names, and the count is the smallest that fits. A new bin has no identity.
fn repack<T>(mut bins: Vec<Bin<T>>, members: &Clusters, capacity: usize, fleet: &Fleet) -> Vec<(Option<T>, Clusters)> {
    let mut unplaced = members.clone();
    for bin in &mut bins {
        bin.members &= &unplaced;
        if bin.members.len() > capacity as u64 {
            bin.members = fleet.sorted_by_name(&bin.members).into_iter().take(capacity).collect();
        }
        unplaced -= &bin.members;
    }

    let count = (members.len() as usize).div_ceil(capacity);
    let mut by_worth: Vec<usize> = (0..bins.len()).collect();
    by_worth.sort_by_key(|&at| Reverse((bins[at].pinned, bins[at].members.len())));
    let dissolved: BTreeSet<usize> = by_worth.into_iter().skip(count).collect();
    let mut packed = Vec::with_capacity(count);
    for (at, bin) in bins.into_iter().enumerate() {
        if dissolved.contains(&at) {
            unplaced |= bin.members;
        } else {
            packed.push((Some(bin.identity), bin.members));
        }
    }

    packed.resize_with(count, Default::default);
    let mut newcomers = fleet.sorted_by_name(&unplaced).into_iter();
    for (_, members) in &mut packed {
        members.extend(newcomers.by_ref().take(capacity - members.len() as usize));
    }
    packed
}

/// Gives the lowest free numbers to the slices that have none.
fn number(mut slices: Vec<(Option<u32>, Slice)>, taken: Taken<'_>) -> Layout {
    if slices.is_empty() {
        slices.push((None, Slice::default()));
    }
    let kept: BTreeSet<u32> = slices.iter().filter_map(|(number, _)| *number).collect();
    if kept.len() == slices.len() && !kept.contains(&1) && !taken(1) {
        // Some consumers read `-decision-1` by name, so it takes over the smallest slice.
        let smallest = slices.iter_mut().min_by_key(|(_, slice)| slice.members.len()).expect("there is a slice");
        smallest.0 = Some(1);
    }
    let mut free = (1..).filter(|number| !kept.contains(number) && !taken(*number));
    let named = |(number, slice): (Option<u32>, Slice)| {
        (SliceName::Numbered(number.or_else(|| free.next()).expect("numbers do not run out")), slice)
    };
    Layout(slices.into_iter().map(named).collect())
}
