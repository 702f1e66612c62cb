//! Why a Placement has the clusters that it has.

use std::sync::Arc;

use itertools::Itertools;
use serde::Serialize;

use super::funnel::{Loss, SELECTED, Stage, stages};
use super::rehearsal::{Movement, Rehearsal, members_by_group};
use super::sight::{bound, names};
use super::verdict::{Case, Verdict};
use super::{Insight, InsightError, Result};
use crate::engine::record::Slot;
use crate::engine::{EVICTIONS_HELD, SATISFIED};
use crate::fleet::{Clusters, Fleet};
use crate::model::{Authority, Key, Name, Placement};
use crate::schedule::{Context, Outcome, Policy, Rank, Ranker, Standing};

#[derive(Clone, Debug, Default)]
pub struct Question {
    /// Asks for [`Explanation::cluster`].
    pub cluster: Option<Name>,
    /// Asks for [`Stage::survivors`].
    pub with_survivors: bool,
}

/// It names no cluster outside the bindings of the Placement's namespace.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Explanation {
    pub placement: Key,
    pub generation: i64,
    pub source: Source,
    pub wanted: Option<u64>,
    pub selected: u64,
    /// Why the Placement holds still. It then has no funnel and no ranking.
    pub mistake: Option<String>,
    /// Why it has too few clusters.
    pub shortfall: Option<String>,
    pub sets: Vec<SetUse>,
    pub funnel: Vec<Stage>,
    /// The first error that a CEL expression gave.
    pub cel_error: Option<String>,
    /// Whether scores can make a difference.
    pub ranks: bool,
    /// Whether spread constraints take part in picking. Their score depends on the picks so far, so no total has it.
    pub spreads: bool,
    pub prioritizers: Vec<Weight>,
    /// The clusters that passed: the selected ones, best first, then the cut, then the others.
    pub ranking: Vec<Ranked>,
    pub groups: Vec<RolloutGroup>,
    /// The clusters that only the eviction brake keeps, and why.
    pub held: Vec<Name>,
    pub held_because: Option<String>,
    /// How a fresh run would differ.
    pub drift: Option<Drift>,
    pub cluster: Option<Verdict>,
}

/// Whose selection is explained.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub enum Source {
    /// This process decided it.
    #[default]
    Decided,
    /// Another replica or OCM's controller published it.
    Published,
    /// Scheduling is disabled for the Placement, or it is being deleted. The selection is whatever is published.
    Unscheduled,
    /// The Placement would get it, if it were applied.
    Preview,
}

/// A set that is bound to the namespace, or named in the spec.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct SetUse {
    pub name: Name,
    /// `None` if it is not bound.
    pub clusters: Option<u64>,
    pub eligible: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Weight {
    pub name: Name,
    pub weight: i64,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Ranked {
    /// From 1.
    pub rank: u64,
    pub cluster: Name,
    pub selected: bool,
    /// Unweighted, in the order of [`Explanation::prioritizers`].
    pub scores: Vec<i64>,
    pub total: i64,
    /// What counts before its total, if anything does.
    pub note: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct RolloutGroup {
    pub index: u32,
    pub name: Name,
    pub clusters: Vec<Name>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Drift {
    pub kind: DriftKind,
    /// The kind, in a sentence.
    pub why: String,
    pub moves: Vec<Movement>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub enum DriftKind {
    Balance,
    Inputs,
}

impl Insight {
    /// Explains the selection that stands.
    pub fn explain(mut self, key: &Key, question: &Question) -> Result<Explanation> {
        let placement = self.engine.placement(key).ok_or_else(|| InsightError::NotFound(key.clone()))?.placement();
        let slot = self.engine.records.find(key).expect("it has a Placement");
        let source = match self.engine.records[slot].decided() {
            Some(_) => Source::Decided,
            None if Authority::Everything.covers(placement) => Source::Published,
            None => Source::Unscheduled,
        };
        self.assume(Authority::HandedOver);
        let rehearsal = self.rehearse(slot)?;
        Ok(self.describe(slot, source, rehearsal, question))
    }

    /// Explains what a Placement would select if it were applied, over any that has its name.
    pub fn preview(mut self, placement: Arc<Placement>, question: &Question) -> Result<Explanation> {
        let key = placement.meta.key.clone();
        self.assume(Authority::HandedOver);
        self.apply_placement(placement);
        let slot = self.engine.records.find(&key).expect("it was just applied");
        let Rehearsal { decided, .. } = self.rehearse(slot)?;
        // As for OCM's preview, the scores are those from before the Placement has the clusters.
        let rehearsal = Rehearsal { decided, moves: Vec::new(), but_for_balance: None };
        Ok(self.describe(slot, Source::Preview, rehearsal, question))
    }

    fn describe(&self, slot: Slot, source: Source, rehearsal: Rehearsal, question: &Question) -> Explanation {
        let Rehearsal { decided, moves, but_for_balance } = rehearsal;
        let (record, fleet) = (&self.engine.records[slot], &self.engine.fleet);
        let context = self.engine.context(record, self.now).expect("the record has a Placement");
        let policy = record.policy().map(Arc::as_ref).filter(|_| decided.misconfigured.is_none());
        let bound = bound(fleet, &record.key.namespace);
        let (standing, layout) = match source {
            Source::Preview => (&decided.outcome.selected, &decided.target),
            _ => (&record.selected, record.layout()),
        };
        let (selected, outcome) = (standing & &bound, &decided.outcome);
        let held = &but_for_balance.as_ref().unwrap_or(outcome).held & &selected;
        let groups = members_by_group(layout).into_iter().map(|(group, members)| RolloutGroup {
            index: group.index,
            name: group.name.clone(),
            clusters: names(fleet, &(members & &bound)),
        });
        let drift = (!moves.is_empty()).then(|| {
            let kind = if but_for_balance.is_some() { DriftKind::Balance } else { DriftKind::Inputs };
            Drift { kind, why: why_drifting(kind, source).into(), moves: self.movements(slot, moves, false) }
        });
        let mut explanation = Explanation {
            placement: record.key.clone(),
            generation: context.placement.generation,
            source,
            wanted: record.policy().and_then(|policy| policy.wanted).map(|wanted| wanted as u64),
            selected: selected.len(),
            mistake: decided.misconfigured.as_ref().map(ToString::to_string),
            shortfall: outcome.shortfall.as_ref().and_then(|_| self.condition(slot, &decided, SATISFIED)),
            sets: set_uses(fleet, context.placement),
            groups: groups.collect(),
            held_because: self.condition(slot, &decided, EVICTIONS_HELD).filter(|_| !held.is_empty()),
            held: names(fleet, &held),
            drift,
            ..Explanation::default()
        };
        if let Some(policy) = policy {
            explanation.add_ranking(policy, &context, outcome, &selected);
            explanation.add_funnel(policy, &context, outcome, &selected, question);
        }
        let case = Case { explanation: &explanation, policy, context: &context, bound: &bound, selected: &selected };
        explanation.cluster = question.cluster.as_ref().map(|name| case.verdict(name));
        explanation
    }
}

impl Explanation {
    fn add_ranking(&mut self, policy: &Policy, context: &Context<'_>, outcome: &Outcome, selected: &Clusters) {
        let ranker = Ranker::new(policy, context, &outcome.passed);
        let ranks = context.fleet.candidates(&outcome.passed).map(|candidate| {
            let standing = if outcome.held.contains(candidate.id) { Standing::Held } else { Standing::Ordinary };
            let scores: Vec<_> = ranker.scores(context, candidate).collect();
            (!selected.contains(candidate.id), ranker.rank(policy, context, candidate, standing), scores)
        });
        let ranking = ranks.sorted_unstable().zip(1..).map(|((below_cut, rank, scores), place)| Ranked {
            rank: place,
            cluster: context.fleet.name(rank.id).clone(),
            selected: !below_cut,
            scores,
            total: rank.total.0,
            note: note(&rank),
        });
        self.ranking = ranking.collect();
        self.prioritizers =
            policy.prioritizers.iter().map(|each| Weight { name: each.name.clone(), weight: each.weight }).collect();
        self.ranks = policy.ranks();
        self.spreads = context.placement.spec.as_ref().is_ok_and(|it| !it.spread_policy.spread_constraints.is_empty());
    }

    fn add_funnel(
        &mut self,
        policy: &Policy,
        context: &Context<'_>,
        outcome: &Outcome,
        selected: &Clusters,
        question: &Question,
    ) {
        let fleet = context.fleet;
        for (stage, remaining) in stages(policy, context, &outcome.passed) {
            let survivors = if question.with_survivors { names(fleet, &remaining) } else { Vec::new() };
            self.funnel.push(Stage { survivors, ..stage });
        }
        let left_out = (&outcome.passed - selected).len();
        let reason = match (self.wanted.is_some_and(|wanted| self.selected >= wanted), self.spreads, policy.fallback) {
            (true, true, _) => "rank below the cut, or would spread the selection less evenly",
            (true, false, _) => "rank below the cut",
            _ if self.drift.is_some() => "are not in the selection that stands",
            (false, true, _) => "would break a spread constraint",
            (false, false, true) => "match only a later predicate, which is a fallback",
            (false, false, false) => "are not selected",
        };
        let losses = Vec::from_iter(Loss::of(left_out, reason));
        self.funnel.push(Stage { name: SELECTED.into(), remaining: selected.len(), losses, survivors: Vec::new() });
        let candidates = fleet.tenancy.scope(&self.placement.namespace, &policy.sets).clusters(fleet);
        self.cel_error = policy.predicates.first_error(context, &candidates);
    }
}

fn note(rank: &Rank<&str>) -> Option<String> {
    let held = (rank.standing == Standing::Held).then(|| "held by the eviction brake".to_owned());
    let avoided = rank.avoided.then(|| "has an untolerated PreferNoSelect taint".to_owned());
    let fallback = (rank.preference > 0).then(|| format!("a fallback, by predicate {}", rank.preference + 1));
    [held, avoided, fallback].into_iter().flatten().reduce(|notes, note| format!("{notes}; {note}"))
}

fn why_drifting(kind: DriftKind, source: Source) -> &'static str {
    match (kind, source) {
        (_, Source::Unscheduled) => "Scheduling is off for this Placement. With it on, the selection would change",
        (DriftKind::Balance, _) => {
            "A fresh run would differ only through Balance, which alone moves nothing before the periodic resync"
        }
        (DriftKind::Inputs, Source::Published) => "Another process published this selection. This one would change it",
        (DriftKind::Inputs, _) => "The next run will change the selection",
    }
}

fn set_uses(fleet: &Fleet, placement: &Placement) -> Vec<SetUse> {
    let namespace = &placement.meta.key.namespace;
    let named = placement.spec.as_ref().map_or(&[][..], |spec| &spec.cluster_sets);
    let bound: Vec<_> = fleet.tenancy.scope(namespace, &[]).sets().map(|set| &set.meta.key.name).collect();
    let uses = bound.iter().copied().chain(named).unique().map(|name| {
        let count = || fleet.tenancy.scope(namespace, std::slice::from_ref(name)).clusters(fleet).len();
        let clusters = bound.contains(&name).then(count);
        SetUse {
            name: name.clone(),
            clusters,
            eligible: clusters.is_some() && (named.is_empty() || named.contains(name)),
        }
    });
    uses.collect()
}
