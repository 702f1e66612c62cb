//! How many selections each cluster is in, as running totals.

use super::{Candidate, ClusterId, Clusters, are_among};

#[derive(Clone, Default)]
pub struct Load {
    counts: Vec<u32>,
    /// How many clusters have the count `index + 1`. The last element is never zero.
    histogram: Vec<u32>,
}

impl Load {
    pub fn of(&self, id: ClusterId) -> u32 {
        self.counts.get(id as usize).copied().unwrap_or(0)
    }

    /// One selection went from `before` to `after`.
    pub fn replace(&mut self, before: &Clusters, after: &Clusters) {
        for id in before - after {
            self.set(id, self.of(id) - 1);
        }
        for id in after - before {
            self.set(id, self.of(id) + 1);
        }
    }

    /// The load without one of the selections that it counts.
    pub fn without<'a>(&'a self, own: &'a Clusters) -> OthersLoad<'a> {
        OthersLoad { load: self, own }
    }

    fn set(&mut self, id: ClusterId, count: u32) {
        self.counts.resize(self.counts.len().max(id as usize + 1), 0);
        self.histogram.resize(self.histogram.len().max(count as usize), 0);
        if let Some(old) = std::mem::replace(&mut self.counts[id as usize], count).checked_sub(1) {
            self.histogram[old as usize] -= 1;
        }
        if let Some(new) = count.checked_sub(1) {
            self.histogram[new as usize] += 1;
        }
        while self.histogram.pop_if(|clusters| *clusters == 0).is_some() {}
    }
}

#[derive(Clone, Copy)]
pub struct OthersLoad<'a> {
    load: &'a Load,
    own: &'a Clusters,
}

impl OthersLoad<'_> {
    pub fn of(self, id: ClusterId) -> u32 {
        self.load.of(id) - u32::from(self.own.contains(id))
    }

    /// [`Self::of`] for candidates in the order of their ids.
    pub fn of_each(self, candidates: &[Candidate<'_>]) -> impl Iterator<Item = u32> {
        let own = are_among(candidates, self.own);
        candidates.iter().zip(own).map(move |(candidate, own)| self.load.of(candidate.id) - u32::from(own))
    }

    /// The largest count of any cluster.
    pub fn max(self) -> u32 {
        let Some(&at_top) = self.load.histogram.last() else { return 0 };
        let top = self.load.histogram.len() as u32;
        let own_at_top = self.own.iter().filter(|&id| self.load.of(id) == top).count();
        top - u32::from(own_at_top == at_top as usize)
    }
}
