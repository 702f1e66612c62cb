//! The strictest consumer, simulated: it reads group indexes 0..k-1, where k is the number of distinct indexes,
//! and only those that have one name.

use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::FxHashMap;

use super::{Layout, Marking, Slice, SliceName};
use crate::fleet::{ClusterId, Clusters};
use crate::model::Name;

pub(super) struct Consumer {
    slices: BTreeMap<SliceName, Slice>,
    /// The slices that it finds, by group index and group name.
    listed: FxHashMap<u32, BTreeMap<Name, BTreeSet<SliceName>>>,
    /// Every slice that a cluster has been in. Most plans move no cluster, and never build it.
    homes: Option<FxHashMap<ClusterId, Vec<SliceName>>>,
}

impl Consumer {
    pub fn of(layout: &Layout) -> Self {
        let mut consumer = Self { slices: BTreeMap::new(), listed: FxHashMap::default(), homes: None };
        for (name, slice) in &layout.0 {
            consumer.put(name, Some(slice.clone()));
        }
        consumer
    }

    pub fn slice(&self, name: &SliceName) -> Option<&Slice> {
        self.slices.get(name)
    }

    /// The name of a group that has this index.
    pub fn name_at(&self, index: u32) -> Option<&Name> {
        self.listed.get(&index)?.keys().next()
    }

    pub fn is_alone_at_its_index(&self, name: &SliceName) -> bool {
        self.slices.get(name).is_some_and(|slice| self.slices_at(slice.group.index).eq([name]))
    }

    /// Sets or removes a slice, and returns what it was.
    pub fn put(&mut self, name: &SliceName, slice: Option<Slice>) -> Option<Slice> {
        let old = self.slices.remove(name);
        if let Some(Slice { group, .. }) = &old
            && let Some(groups) = self.listed.get_mut(&group.index)
        {
            if groups.get_mut(&group.name).is_some_and(|names| names.remove(name) && names.is_empty()) {
                groups.remove(&group.name);
            }
            if groups.is_empty() {
                self.listed.remove(&group.index);
            }
        }
        if let Some(slice) = slice {
            if slice.marking != Marking::Missing {
                self.listed
                    .entry(slice.group.index)
                    .or_default()
                    .entry(slice.group.name.clone())
                    .or_default()
                    .insert(name.clone());
            }
            if let Some(homes) = &mut self.homes {
                note_homes(homes, name, &slice);
            }
            self.slices.insert(name.clone(), slice);
        }
        old
    }

    /// Up to `most` of the clusters in `staying` that would vanish if the slice became `next`.
    pub fn hidden_by(&mut self, name: &SliceName, next: Option<&Slice>, staying: &Clusters, most: usize) -> Clusters {
        // A write can spoil the index that it leaves, the one that it joins and, by lowering k, the last one.
        let touched = self.slices.get(name).into_iter().chain(next).map(|slice| slice.group.index);
        let mut exposed: Vec<u32> = touched.chain((self.listed.len() as u32).checked_sub(1)).collect();
        exposed.retain(|&index| self.reads(index));
        let was_visible = self.is_visible(name);

        let old = self.put(name, next.cloned());
        let mut at_risk = match (&old, next) {
            (Some(old), Some(next)) if was_visible && self.is_visible(name) => &old.members - &next.members,
            (Some(old), _) if was_visible => old.members.clone(),
            _ => Clusters::new(),
        };
        for index in exposed.into_iter().filter(|&index| !self.reads(index)) {
            for other in self.slices_at(index).filter(|&other| other != name) {
                at_risk |= &self.slices[other].members;
            }
        }
        at_risk &= staying;
        if !at_risk.is_empty() && self.homes.is_none() {
            let mut homes = FxHashMap::default();
            self.slices.iter().for_each(|(name, slice)| note_homes(&mut homes, name, slice));
            self.homes = Some(homes);
        }
        let hidden = at_risk.into_iter().filter(|&id| !self.sees(id)).take(most).collect();
        self.put(name, old);
        hidden
    }

    fn slices_at(&self, index: u32) -> impl Iterator<Item = &SliceName> {
        self.listed.get(&index).into_iter().flat_map(BTreeMap::values).flatten()
    }

    fn reads(&self, index: u32) -> bool {
        (index as usize) < self.listed.len() && self.listed.get(&index).is_some_and(|names| names.len() == 1)
    }

    fn is_visible(&self, name: &SliceName) -> bool {
        self.slices.get(name).is_some_and(|slice| slice.marking != Marking::Missing && self.reads(slice.group.index))
    }

    fn sees(&self, id: ClusterId) -> bool {
        let mut homes = self.homes.iter().filter_map(|homes| homes.get(&id)).flatten();
        homes.any(|name| self.slices.get(name).is_some_and(|slice| slice.members.contains(id)) && self.is_visible(name))
    }
}

fn note_homes(homes: &mut FxHashMap<ClusterId, Vec<SliceName>>, name: &SliceName, slice: &Slice) {
    for id in &slice.members {
        let names = homes.entry(id).or_default();
        if !names.contains(name) {
            names.push(name.clone());
        }
    }
}
