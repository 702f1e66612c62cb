//! Read access to what the engine knows.

use std::sync::Arc;

use roaring::MultiOps;

use super::Engine;
use super::record::{Compiled, Record};
use crate::fleet::{Clusters, Fleet, Load};
use crate::layout::Layout;
use crate::model::{Decision, Key, Mistake, Placement};

/// One Placement.
#[derive(Clone, Copy)]
pub struct PlacementView<'a> {
    engine: &'a Engine,
    record: &'a Record,
    compiled: &'a Compiled,
}

impl<'a> PlacementView<'a> {
    pub fn placement(self) -> &'a Arc<Placement> {
        &self.compiled.object
    }

    /// Whether this process schedules it.
    pub fn is_ours(self) -> bool {
        self.record.duty.is_some()
    }

    /// What this process last decided, or else what is published.
    pub fn selected(self) -> &'a Clusters {
        &self.record.selected
    }

    /// The groups and slices of [`PlacementView::selected`].
    pub fn layout(self) -> &'a Layout {
        self.record.layout()
    }

    pub fn slices(self) -> impl Iterator<Item = &'a Arc<Decision>> {
        self.record.slices.values()
    }

    pub fn mistake(self) -> Option<Mistake> {
        self.engine.usable_policy(self.record)?.err()
    }
}

/// The figures behind the scheduler's gauges. Those of Placements count the ones that this process schedules.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Summary {
    pub clusters: u64,
    pub placements: u64,
    pub misconfigured: u64,
    pub short: u64,
    pub held_clusters: u64,
    pub in_outage: bool,
    pub over_committed: u64,
    pub expansions: u64,
    pub queued: u64,
    pub awaiting_cel: u64,
}

impl Engine {
    pub fn fleet(&self) -> &Fleet {
        &self.fleet
    }

    /// How many times a Placement has been scheduled.
    pub fn decisions_made(&self) -> u64 {
        self.decisions_made
    }

    pub fn load(&self) -> &Load {
        &self.load
    }

    /// By namespace and name.
    pub fn placements(&self) -> impl Iterator<Item = PlacementView<'_>> {
        self.records.slots().filter_map(|slot| self.view(&self.records[slot]))
    }

    pub fn placement(&self, key: &Key) -> Option<PlacementView<'_>> {
        self.view(&self.records[self.records.find(key)?])
    }

    /// Each Placement, with its status, and its slices, by namespace and name.
    pub fn published(&self) -> Vec<(Arc<Placement>, Vec<Arc<Decision>>)> {
        self.placements().map(|view| (view.placement().clone(), view.slices().cloned().collect())).collect()
    }

    /// Of the Placements that this process schedules.
    pub fn mistakes(&self) -> Vec<(Key, Mistake)> {
        let ours = self.placements().filter(|view| view.is_ours());
        ours.filter_map(|view| Some((view.record.key.clone(), view.mistake()?))).collect()
    }

    pub fn summary(&self) -> Summary {
        let decided: Vec<_> = self.records.slots().filter_map(|slot| self.records[slot].decided()).collect();
        Summary {
            clusters: self.fleet.live().len(),
            placements: decided.len() as u64,
            misconfigured: decided.iter().filter(|each| each.misconfigured.is_some()).count() as u64,
            short: decided.iter().filter(|each| each.outcome.shortfall.is_some()).count() as u64,
            held_clusters: decided.iter().map(|each| &each.outcome.held).union().len(),
            in_outage: self.authority.is_leader() && self.brake.is_in_outage(),
            over_committed: decided.iter().filter(|each| each.over_committed.is_some()).count() as u64,
            expansions: self.expanding.len(),
            queued: self.outbox.len() as u64,
            awaiting_cel: self.waiting.len(),
        }
    }

    fn view<'a>(&'a self, record: &'a Record) -> Option<PlacementView<'a>> {
        Some(PlacementView { engine: self, record, compiled: record.placement.as_ref()? })
    }
}
