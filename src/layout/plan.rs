//! The writes that turn one layout into another. After each of them, every cluster that stays is still visible.
//!
//! The planner makes any write that the simulated consumer survives. When none is left, it puts up scaffolding:
//! an empty slice that holds a group index, or a shelter for the endangered clusters in a temporary last group.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use itertools::Itertools;

use super::consumer::Consumer;
use super::{Layout, Life, Marking, Order, Slice, SliceName, Taken};
use crate::fleet::Clusters;
use crate::model::{Group, SLICE_CAPACITY, TRANSIT_GROUP};

/// How many blocked writes are weighed, beyond a few for each slice, before the planner stops looking for the shortest
/// way and shelters every cluster. The search is quadratic, and there can be a group for each cluster.
const PATIENCE: usize = 2_000;

/// One write. Labels and entries cannot change together, and a new slice is empty.
#[derive(Clone, Debug, PartialEq)]
pub enum Step {
    Create(SliceName, Group),
    Label(SliceName, Group),
    Fill(SliceName, Clusters, Order),
    Delete(SliceName),
}

impl Step {
    pub fn slice(&self) -> &SliceName {
        match self {
            Self::Create(name, _) | Self::Label(name, _) | Self::Fill(name, ..) | Self::Delete(name) => name,
        }
    }

    /// What becomes of the slice.
    pub fn applied_to(&self, slice: Option<&Slice>) -> Option<Slice> {
        let slice = slice.cloned().unwrap_or_default();
        match self.clone() {
            Self::Create(_, group) | Self::Label(_, group) => Some(Slice { group, marking: Marking::Right, ..slice }),
            Self::Fill(_, members, order) => Some(Slice { members, order, ..slice }),
            Self::Delete(_) => (slice.life != Life::Plain).then_some(Slice { life: Life::Terminating, ..slice }),
        }
    }
}

pub fn plan(current: &Layout, target: &Layout, taken: Taken<'_>) -> Vec<Step> {
    let mut planner = Planner::new(current, target, taken);
    // Slices that exist come first: theirs are the writes that take workloads off a failed cluster.
    planner.pending = target.0.keys().filter(|name| current.0.contains_key(name)).cloned().collect();
    planner.pending.extend(target.0.keys().filter(|name| !current.0.contains_key(name)).cloned());
    let mut leftovers = Vec::new();
    for (name, slice) in current.0.iter().filter(|(name, _)| !target.0.contains_key(name)) {
        if slice.life == Life::Plain {
            leftovers.push(name.clone());
        } else {
            // It will outlast its deletion, so it is first made harmless.
            planner.add_scaffold(name.clone(), planner.group_at(0).cloned().unwrap_or_default());
        }
    }

    let mut patience = PATIENCE + 4 * (current.0.len() + target.0.len());
    loop {
        let mut pending = std::mem::take(&mut planner.pending);
        let progressed = planner.sweep(&mut pending) || planner.sweep(&mut leftovers);
        let blocked: Vec<_> = pending.iter().chain(&leftovers).cloned().collect();
        planner.pending = pending;
        if blocked.is_empty() {
            return planner.finish();
        }
        patience = patience.saturating_sub(blocked.len());
        if patience == 0 {
            planner.force_all(leftovers);
            return planner.finish();
        }
        if !progressed {
            planner.unblock(&blocked);
        }
    }
}

struct Planner<'a> {
    consumer: Consumer,
    start: &'a Layout,
    target: &'a Layout,
    /// The target's groups by index, each with its members.
    groups: BTreeMap<u32, (&'a Group, Clusters)>,
    staying: Clusters,
    taken: Taken<'a>,
    /// The slices of the target and the scaffolding that still need a write.
    pending: Vec<SliceName>,
    /// Empty slices that are deleted last, and the labels that they take before that.
    scaffolding: BTreeMap<SliceName, Slice>,
    shelters: Vec<SliceName>,
    last_number: u32,
    steps: Vec<Step>,
}

impl<'a> Planner<'a> {
    fn new(current: &'a Layout, target: &'a Layout, taken: Taken<'a>) -> Self {
        let mut groups = BTreeMap::new();
        for slice in target.0.values() {
            groups.entry(slice.group.index).or_insert_with(|| (&slice.group, Clusters::new())).1 |= &slice.members;
        }
        Self {
            consumer: Consumer::of(current),
            staying: roaring::MultiOps::union(groups.values().map(|(_, members)| members)),
            target,
            groups,
            taken,
            pending: Vec::new(),
            scaffolding: BTreeMap::new(),
            shelters: Vec::new(),
            start: current,
            last_number: 0,
            steps: Vec::new(),
        }
    }

    fn next_step(&self, name: &SliceName) -> Option<Step> {
        let goal = self.target.0.get(name).or_else(|| self.scaffolding.get(name));
        let (slice, goal) = match (self.consumer.slice(name), goal) {
            (None, None) => return None,
            (Some(_), None) => return Some(Step::Delete(name.clone())),
            (None, Some(goal)) => return Some(Step::Create(name.clone(), goal.group.clone())),
            (Some(slice), Some(goal)) => (slice, goal),
        };
        if slice.group != goal.group || slice.marking != Marking::Right {
            // A cluster must not be carried into a rollout wave that is not its own.
            let nobody = Clusters::new();
            let wave = self.groups.get(&goal.group.index).map_or(&nobody, |(_, members)| members);
            let moves_group = slice.group != goal.group || slice.marking == Marking::Missing;
            return Some(if moves_group && !slice.members.is_subset(wave) {
                Step::Fill(name.clone(), &slice.members & wave, Order::ByName)
            } else {
                Step::Label(name.clone(), goal.group.clone())
            });
        }
        (slice.members != goal.members || slice.order != goal.order)
            .then(|| Step::Fill(name.clone(), goal.members.clone(), goal.order.clone()))
    }

    /// Makes every safe write to `slices`, and drops those that are done. Returns whether it wrote.
    fn sweep(&mut self, slices: &mut Vec<SliceName>) -> bool {
        let before = self.steps.len();
        slices.retain(|name| {
            while let Some(step) = self.next_step(name) {
                if !self.hidden_by(&step, 1).is_empty() {
                    return true;
                }
                self.write(step);
            }
            false
        });
        // Groups that shift free each other in a chain, which can run either way.
        slices.reverse();
        self.steps.len() > before
    }

    /// Makes one of the blocked slices' writes possible, and makes it.
    fn unblock(&mut self, blocked: &[SliceName]) {
        let steps: Vec<_> = blocked.iter().filter_map(|name| self.next_step(name)).collect();
        let step = steps.iter().find(|step| self.needs_only_a_holder(step)).unwrap_or(&steps[0]).clone();
        self.force(step);
    }

    fn force_all(&mut self, leftovers: Vec<SliceName>) {
        for clusters in &self.staying.clone().into_iter().chunks(SLICE_CAPACITY) {
            self.shelter(clusters.collect());
        }
        let mut names = std::mem::take(&mut self.pending);
        names.extend(leftovers);
        while !names.is_empty() {
            for name in names {
                while let Some(step) = self.next_step(&name) {
                    self.force(step);
                }
            }
            names = std::mem::take(&mut self.pending);
        }
    }

    /// Puts up whatever scaffolding the write needs, and makes it.
    fn force(&mut self, step: Step) {
        if let Some(group) = self.vacated_by(&step).filter(|_| !self.hidden_by(&step, 1).is_empty()) {
            self.hold(group);
        }
        loop {
            let endangered = self.hidden_by(&step, SLICE_CAPACITY);
            if endangered.is_empty() {
                return self.write(step);
            }
            self.shelter(endangered);
        }
    }

    /// The group whose index would be left without a slice.
    fn vacated_by(&self, step: &Step) -> Option<Group> {
        let slice = self.consumer.slice(step.slice())?;
        let leaves = step.applied_to(Some(slice)).is_none_or(|next| next.group.index != slice.group.index);
        (leaves && self.consumer.is_alone_at_its_index(step.slice())).then(|| slice.group.clone())
    }

    fn needs_only_a_holder(&mut self, step: &Step) -> bool {
        let Some(group) = self.vacated_by(step) else { return false };
        let trial = SliceName::Other(Default::default());
        self.consumer.put(&trial, Some(Slice::new(group, Clusters::new())));
        let safe = self.hidden_by(step, 1).is_empty();
        self.consumer.put(&trial, None);
        safe
    }

    fn hold(&mut self, group: Group) {
        let name = self.free_name();
        self.add_scaffold(name.clone(), self.group_at(group.index).unwrap_or(&group).clone());
        self.write(Step::Create(name, group));
    }

    fn add_scaffold(&mut self, name: SliceName, group: Group) {
        self.scaffolding.insert(name.clone(), Slice::new(group, Clusters::new()));
        self.pending.push(name);
    }

    /// Copies at most one slice's worth of clusters to the temporary last group.
    fn shelter(&mut self, mut clusters: Clusters) {
        let transit = |index| Group { index, name: TRANSIT_GROUP.into() };
        let latest = self.shelters.last().and_then(|name| self.consumer.slice(name)).cloned();
        let index = match &latest {
            Some(shelter) => shelter.group.index,
            None => {
                (self.groups.len() as u32..).find(|&index| self.consumer.name_at(index).is_none()).expect("one is free")
            }
        };
        // The consumer reaches the shelter only if no index before it is missing.
        for missing in 0..index {
            if self.consumer.name_at(missing).is_none() {
                self.hold(self.group_at(missing).cloned().unwrap_or_else(|| transit(missing)));
            }
        }
        match latest {
            Some(shelter) if shelter.members.union_len(&clusters) <= SLICE_CAPACITY as u64 => {
                clusters |= shelter.members
            }
            _ => {
                let name = self.free_name();
                self.shelters.push(name.clone());
                self.write(Step::Create(name, transit(index)));
            }
        }
        let name = self.shelters.last().expect("there is a shelter by now").clone();
        self.write(Step::Fill(name, clusters, Order::ByName));
    }

    /// Every cluster is in its own slice now, so the scaffolding can come down, the highest index first.
    fn finish(mut self) -> Vec<Step> {
        let mut extras: Vec<_> = self.scaffolding.keys().chain(&self.shelters).cloned().collect();
        extras.retain(|name| self.consumer.slice(name).is_some_and(|slice| slice.life != Life::Terminating));
        extras.sort_by_key(|name| Reverse(self.consumer.slice(name).map(|slice| slice.group.index)));
        self.steps.extend(extras.into_iter().map(Step::Delete));
        self.steps
    }

    fn group_at(&self, index: u32) -> Option<&'a Group> {
        self.groups.get(&index).map(|&(group, _)| group)
    }

    /// Never one that this plan deletes, so that no slice is deleted and made anew.
    fn free_name(&mut self) -> SliceName {
        loop {
            self.last_number += 1;
            let name = SliceName::Numbered(self.last_number);
            if ![self.start, self.target].iter().any(|layout| layout.0.contains_key(&name))
                && !(self.taken)(self.last_number)
            {
                return name;
            }
        }
    }

    fn hidden_by(&mut self, step: &Step, most: usize) -> Clusters {
        let next = step.applied_to(self.consumer.slice(step.slice()));
        self.consumer.hidden_by(step.slice(), next.as_ref(), &self.staying, most)
    }

    fn write(&mut self, step: Step) {
        let next = step.applied_to(self.consumer.slice(step.slice()));
        self.consumer.put(step.slice(), next);
        self.steps.push(step);
    }
}
