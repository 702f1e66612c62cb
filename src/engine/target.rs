//! From an outcome to the layout that publishes it.

use std::collections::BTreeMap;

use jiff::Timestamp;
use roaring::MultiOps;

use super::Engine;
use super::record::Slot;
use super::status::whole_second;
use crate::fleet::Clusters;
use crate::layout::{Cohort, Layout, Life, Order, SliceName, arrange, arrange_by_score};
use crate::model::{Key, Name, TRANSIT_GROUP, is_label_value};
use crate::schedule::{Outcome, Policy};

pub(super) struct Arranged {
    pub target: Layout,
    pub scores_written: Option<Timestamp>,
    pub scores_due: Option<Timestamp>,
}

impl Engine {
    /// `policy` is `None` for a Placement that holds still.
    pub(super) fn arrange(&self, slot: Slot, policy: Option<&Policy>, outcome: &Outcome, now: Timestamp) -> Arranged {
        let record = &self.records[slot];
        let published = record.placement.as_ref().and_then(|compiled| compiled.object.status.last_score_update_time);
        let scores_written = record.decided().map_or(published, |decided| decided.scores_written);
        let plain = |target| Arranged { target, scores_written, scores_due: None };
        if !is_label_value(&record.key.name) {
            return plain(Layout::default());
        }
        let previous = record.layout();
        let terminating = |number| {
            record.observed.0.get(&SliceName::Numbered(number)).is_some_and(|slice| slice.life == Life::Terminating)
        };
        let taken = &|number| self.is_number_taken(slot, number) || terminating(number);
        let Some(policy) = policy else { return plain(self.hold_layout(previous, &outcome.selected, taken)) };

        let cohorts = cohorts(policy, outcome, previous);
        let limit = policy.grouping.limit(outcome.selected.len());
        let (Some(totals), Some(rate_limit)) = (&outcome.totals, policy.score_rate_limit) else {
            return plain(arrange(previous, &cohorts, limit, &self.fleet, taken));
        };
        let unranked = &outcome.selected & self.fleet.unreadable();
        let totals: Vec<_> = totals.iter().copied().chain(unranked.iter().map(|id| (id, 0))).collect();
        let target = arrange_by_score(&cohorts, limit, &totals, taken);
        if target == *previous {
            return plain(target);
        }
        let due = scores_written
            .filter(|&last| last <= now)
            .and_then(|last| last.checked_add(rate_limit).ok())
            .filter(|&due| now < due);
        if due.is_some() && differs_only_in_scores(previous, &target) {
            return Arranged { target: previous.without_flaws(), scores_written, scores_due: due };
        }
        Arranged { target, scores_written: Some(whole_second(now)), scores_due: None }
    }

    /// Each of the clusters stays in the group that it is in, and untouched slices keep their scores.
    fn hold_layout(&self, previous: &Layout, kept: &Clusters, taken: &dyn Fn(u32) -> bool) -> Layout {
        let mut rest = kept.clone();
        let mut cohorts = Vec::new();
        for (group, slices) in previous.groups().into_iter().filter(|(group, _)| group.name != TRANSIT_GROUP) {
            let members = slices.iter().map(|(_, slice)| &slice.members).union() & &rest;
            rest -= &members;
            cohorts.push(Cohort { name: group.name.clone(), members });
        }
        cohorts.push(Cohort { name: Name::default(), members: rest });
        let mut target = arrange(previous, &cohorts, usize::MAX, &self.fleet, taken);
        for (name, slice) in &mut target.0 {
            if let Some(old) =
                previous.0.get(name).filter(|old| old.members == slice.members && old.order != Order::Untidy)
            {
                slice.order = old.order.clone();
            }
        }
        target
    }

    pub(super) fn is_number_taken(&self, slot: Slot, number: u32) -> bool {
        let Key { namespace, name } = &self.records[slot].key;
        self.slices.is_taken(&Key::new(namespace.clone(), SliceName::Numbered(number).object_name(name)), slot)
    }

    /// The names that the target had to skip.
    pub(super) fn taken_names(&self, slot: Slot, target: &Layout) -> Vec<Name> {
        let Some(&SliceName::Numbered(last)) = target.0.keys().next_back() else { return Vec::new() };
        let holes = (1..last).filter(|&number| !target.0.contains_key(&SliceName::Numbered(number)));
        let skipped = holes.take(target.0.len() + 1).filter(|&number| self.is_number_taken(slot, number));
        skipped.map(|number| SliceName::Numbered(number).object_name(&self.records[slot].key.name)).collect()
    }
}

/// An unreadable cluster stays under the group name that it has.
fn cohorts(policy: &Policy, outcome: &Outcome, previous: &Layout) -> Vec<Cohort> {
    let names = policy.grouping.named.iter().map(|(name, _)| name.clone()).chain([Name::default()]);
    let mut cohorts: Vec<_> =
        names.zip(&outcome.cohorts).map(|(name, members)| Cohort { name, members: members.clone() }).collect();
    if outcome.cohorts.iter().map(Clusters::len).sum::<u64>() < outcome.selected.len() {
        for id in &outcome.selected - outcome.cohorts.iter().union() {
            let home = previous.0.values().find(|slice| slice.members.contains(id));
            let at = cohorts.iter().position(|cohort| home.is_some_and(|slice| slice.group.name == cohort.name));
            let at = at.unwrap_or(cohorts.len() - 1);
            cohorts[at].members.insert(id);
        }
    }
    cohorts
}

/// Whether both have the same slices, of the same sizes, and the same clusters under each group name.
fn differs_only_in_scores(old: &Layout, new: &Layout) -> bool {
    fn by_name(layout: &Layout) -> BTreeMap<&Name, Clusters> {
        let mut members = BTreeMap::<_, Clusters>::new();
        for slice in layout.0.values() {
            *members.entry(&slice.group.name).or_default() |= &slice.members;
        }
        members
    }
    let same_shape = old.0.len() == new.0.len()
        && old.0.iter().zip(&new.0).all(|((old_name, old), (name, new))| {
            (old_name, &old.group, old.members.len()) == (name, &new.group, new.members.len())
                && matches!(old.order, Order::ByScore(_))
        });
    same_shape && by_name(old) == by_name(new)
}
