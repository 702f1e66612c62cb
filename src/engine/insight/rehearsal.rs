//! Decides one Placement afresh, and takes the decision back.

use itertools::Itertools;
use roaring::MultiOps;
use serde::Serialize;

use super::sight::{bound, names};
use super::{Insight, Result};
use crate::engine::record::{Decided, Duty, Slot};
use crate::engine::status;
use crate::fleet::{Clusters, Fleet, Load, include};
use crate::layout::Layout;
use crate::model::{Direction, Group, Move, Name};
use crate::schedule::prioritizers::BALANCE;
use crate::schedule::{Context, Outcome, schedule};

/// Clusters that enter or leave a selection for one reason.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Movement {
    pub direction: Direction,
    pub reason: String,
    pub clusters: Vec<Name>,
}

/// Clusters that stay selected, and go from one rollout group to another.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Regrouping {
    pub from: Group,
    pub to: Group,
    pub clusters: Vec<Name>,
}

pub(super) struct Rehearsal {
    pub decided: Decided,
    /// From the selection that stands to that of `decided`.
    pub moves: Vec<Move>,
    /// If they differ only through Balance: the outcome, under other counts, that is the selection that stands.
    pub but_for_balance: Option<Outcome>,
}

impl Insight {
    pub(super) fn rehearse(&mut self, slot: Slot) -> Result<Rehearsal> {
        let mut jobs = Vec::new();
        self.engine.request_results(slot, &mut jobs);
        self.evaluate(jobs)?;

        let engine = &mut self.engine;
        let standing = engine.records[slot].selected.clone();
        let duty = engine.records[slot].duty.clone();
        let was_holding = engine.holding.contains(slot);
        let ledger = engine.records[slot].policy().and_then(|it| it.needs.as_ref()).map(|_| engine.ledger.clone());
        let pending = std::mem::replace(&mut engine.pending, [slot].into());
        let causes = vec![crate::model::Cause::Resync.into()];
        engine.records[slot].duty = Some(Duty { causes, ..duty.clone().unwrap_or_default() });
        let intents = engine.decide(self.now);

        let key = engine.records[slot].key.clone();
        let moves = intents.into_iter().filter(|intent| intent.placement.key == key).flat_map(|intent| intent.moves);
        let rehearsed = std::mem::replace(&mut engine.records[slot].duty, duty);
        let decided = rehearsed.and_then(|duty| duty.decided).expect("a Placement with a cause is decided");
        engine.set_selected(slot, standing);
        include(&mut engine.holding, slot, was_holding);
        engine.pending = pending;
        if let Some(ledger) = ledger {
            engine.ledger = ledger;
        }
        Ok(Rehearsal { moves: moves.collect(), but_for_balance: self.but_for_balance(slot, &decided), decided })
    }

    /// Schedules under the Balance counts that most favour the selection that stands.
    fn but_for_balance(&self, slot: Slot, fresh: &Decided) -> Option<Outcome> {
        let record = &self.engine.records[slot];
        let differs = fresh.outcome.selected != record.selected && fresh.misconfigured.is_none();
        let policy = record.policy().filter(|_| differs)?;
        let weight = policy.prioritizers.iter().find(|each| each.name == BALANCE)?.weight;
        let busy = if weight > 0 { &fresh.outcome.passed - &record.selected } else { record.selected.clone() };
        let (nobody, mut load) = (Clusters::new(), Load::default());
        load.replace(&nobody, &busy);
        let context = Context { load: load.without(&nobody), ..self.engine.context(record, self.now)? };
        Some(schedule(policy, &context, &mut self.engine.brake.clone())).filter(|it| it.selected == record.selected)
    }

    /// Makes `decided` the Placement's last decision, with nothing left to decide.
    pub(super) fn adopt(&mut self, slot: Slot, decided: Decided) {
        self.engine.set_selected(slot, decided.outcome.selected.clone());
        include(&mut self.engine.holding, slot, !decided.outcome.held.is_empty());
        self.engine.records[slot].duty = Some(Duty { decided: Some(decided), ..Duty::default() });
        self.engine.pending.remove(slot);
        self.engine.rebook(slot, None);
    }

    /// The message of one of the conditions that `decided` calls for.
    pub(super) fn condition(&self, slot: Slot, decided: &Decided, kind: &str) -> Option<String> {
        let placement = &self.engine.records[slot].placement.as_ref()?.object;
        let conditions = status::of(placement, decided, self.now).conditions;
        conditions.into_iter().find(|condition| condition.kind == kind).map(|condition| condition.message)
    }

    /// The moves without their causes, which may be about any cluster. Unless `every_cluster` may be seen, those
    /// outside the namespace's bindings are left unnamed, and nothing tells whether they exist.
    pub(super) fn movements(&self, slot: Slot, moves: Vec<Move>, every_cluster: bool) -> Vec<Movement> {
        let fleet = &self.engine.fleet;
        let shown = (!every_cluster).then(|| bound(fleet, &self.engine.records[slot].key.namespace));
        let is_shown =
            |name: &Name| shown.as_ref().is_none_or(|shown| fleet.id(name).is_some_and(|id| shown.contains(id)));
        let mut movements = std::collections::BTreeMap::<_, Vec<Name>>::new();
        for Move { direction, reason, clusters, .. } in moves {
            let (named, unnamed): (Vec<_>, Vec<_>) = clusters.into_iter().partition(is_shown);
            if !named.is_empty() {
                movements.entry((direction, reason)).or_default().extend(named);
            }
            if !unnamed.is_empty() {
                movements.entry((direction, "is not a cluster that is bound to the namespace".into())).or_default();
            }
        }
        let sorted = |((direction, reason), clusters): (_, Vec<Name>)| Movement {
            direction,
            reason,
            clusters: clusters.into_iter().sorted_unstable().collect(),
        };
        movements.into_iter().map(sorted).collect()
    }
}

pub(super) fn members_by_group(layout: &Layout) -> Vec<(&Group, Clusters)> {
    let groups = layout.groups().into_iter();
    groups.map(|(group, slices)| (group, slices.iter().map(|(_, slice)| &slice.members).union())).collect()
}

pub(super) fn regroupings(fleet: &Fleet, before: &Layout, after: &Layout) -> Vec<Regrouping> {
    let (before, after) = (members_by_group(before), members_by_group(after));
    let mut regroupings = Vec::new();
    for (from, members) in before {
        let stayed = after.binary_search_by_key(&from, |&(group, _)| group).map(|at| &after[at].1);
        let left = stayed.map_or_else(|_| members.clone(), |stayed| &members - stayed);
        for (to, arrived) in after.iter().filter(|(_, arrived)| !left.is_disjoint(arrived)) {
            let clusters = names(fleet, &(&left & arrived));
            regroupings.push(Regrouping { from: from.clone(), to: (*to).clone(), clusters });
        }
    }
    regroupings
}
