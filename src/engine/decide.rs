//! Schedules the Placements that events have touched.

use jiff::Timestamp;

use super::record::{Bindings, Compiled, Decided, Record, Slot};
use super::timers::Timer;
use super::{Engine, Lane, moves, status};
use crate::fleet::{Clusters, include};
use crate::model::{Cause, Intent, Mistake, Name, Notice};
use crate::schedule::{Context, Evaluation, Outcome, Policy, schedule};

/// From this many on, it is quicker to sift the touches through the fleet's indexes first.
const MANY_TOUCHES: usize = 16;

impl Engine {
    /// The CEL that must be evaluated before the touched Placements can be decided. Those Placements wait for it.
    pub fn evaluations(&mut self) -> Vec<Evaluation> {
        let mut jobs = Vec::new();
        if !self.is_current() {
            return jobs;
        }
        for slot in std::mem::take(&mut self.pending) {
            let ready = self.request_results(slot, &mut jobs);
            include(&mut self.pending, slot, ready);
            include(&mut self.waiting, slot, !ready);
        }
        jobs
    }

    pub fn evaluated(&mut self, evaluation: Evaluation) {
        self.expressions.record(evaluation, &self.fleet);
        self.pending |= std::mem::take(&mut self.waiting);
    }

    /// Returns whether the Placement's results are all known.
    pub(super) fn request_results(&mut self, slot: Slot, jobs: &mut Vec<Evaluation>) -> bool {
        let record = &self.records[slot];
        let Some(policy) = record.policy().filter(|policy| policy.predicates.expressions().next().is_some()) else {
            return true;
        };
        let candidates = self.fleet.tenancy.scope(&record.key.namespace, &policy.sets).clusters(&self.fleet);
        let mut ready = true;
        for predicate in &policy.predicates.0 {
            let asked = predicate.selector.matching(&self.fleet, &candidates);
            for expression in &predicate.expressions {
                if !self.expressions.is_known(expression, &asked) {
                    jobs.extend(self.expressions.request(expression, &asked, &self.fleet, &record.key.namespace));
                    ready = false;
                }
            }
        }
        ready
    }

    /// Decides the Placements that the last call of [`Engine::evaluations`] found ready, with no call between.
    pub fn decide(&mut self, now: Timestamp) -> Vec<Intent> {
        if !self.is_current() {
            return Vec::new();
        }
        let mut slots: Vec<_> = std::mem::take(&mut self.pending).into_iter().collect();
        slots.retain(|&slot| self.needs_scheduling(slot, now));
        // Balance makes the order matter. Those that have no choice go first, so that the others can avoid them.
        // Those that book capacity go last, the oldest first.
        slots.sort_by_key(|&slot| {
            let record = &self.records[slot];
            let policy = record.policy();
            let booking = record.placement.as_ref().filter(|_| policy.is_some_and(|policy| policy.needs.is_some()));
            let chooses = booking.is_none() && policy.is_some_and(|policy| policy.wanted.is_some());
            (booking.map(|compiled| compiled.object.created), chooses, &record.key)
        });
        self.decisions_made += slots.len() as u64;
        slots.into_iter().filter_map(|slot| self.decide_one(slot, now)).collect()
    }

    /// Drops the touches that leave the last outcome standing.
    fn needs_scheduling(&mut self, slot: Slot, now: Timestamp) -> bool {
        let Record { placement: Some(Compiled { object, policy, .. }), duty: Some(duty), selected, .. } =
            &mut self.records[slot]
        else {
            return false;
        };
        let Some(decided) = duty.decided.as_mut().filter(|_| duty.causes.is_empty()) else { return true };
        match policy.as_ref().ok().filter(|_| decided.misconfigured.is_none()) {
            None => duty.touches.retain(|&(id, _)| selected.contains(id)),
            Some(policy) => {
                let (fleet, ledger, expressions) = (&self.fleet, &self.ledger, &self.expressions);
                let context = Context {
                    placement: object,
                    fleet,
                    selected,
                    load: self.load.without(selected),
                    ledger,
                    expressions,
                    now,
                    stopwatch: None,
                };
                let totals_due = decided.scores_due.is_some();
                let asked = decided.asking.open().and_then(|open| fleet.id(&open.cluster));
                let outcome = &mut decided.outcome;
                let concerns =
                    (duty.touches.len() >= MANY_TOUCHES).then(|| outcome.concerns(policy, &context)).flatten();
                duty.touches.retain(|&(id, _)| {
                    let may_matter = concerns.as_ref().is_none_or(|clusters| clusters.contains(id));
                    asked == Some(id) || (may_matter && !outcome.absorb(policy, &context, id, totals_due))
                });
            }
        }
        !duty.touches.is_empty()
    }

    fn decide_one(&mut self, slot: Slot, now: Timestamp) -> Option<Intent> {
        let duty = self.records.duty(slot)?;
        let mut causes = std::mem::take(&mut duty.causes);
        let mut touches = std::mem::take(&mut duty.touches).into_iter();
        causes.extend(touches.next().map(|(_, cause)| cause));

        let mut brake = std::mem::take(&mut self.brake);
        let record = &self.records[slot];
        let context = self.context(record, now)?;
        let policy = self.usable_policy(record)?;
        let routine = causes.iter().all(|cause| matches!(**cause, Cause::Startup | Cause::Resync));
        if record.decided().is_none() && record.slices.is_empty() && context.placement.status.conditions.is_empty() {
            causes = vec![Cause::PlacementCreated { manager: context.placement.spec_manager.clone() }.into()];
        }
        let outcome = match policy {
            Ok(policy) => schedule(policy, &context, &mut brake),
            Err(_) => Outcome::holding_still(self.still_bound(record)),
        };
        let usable = policy.as_ref().ok().copied();
        // After a mass event most touches are about clusters that this Placement never had.
        let moved = &outcome.selected ^ context.selected;
        causes.extend(touches.filter(|&(id, _)| moved.contains(id)).map(|(_, cause)| cause));
        let moves = moves::between(usable, &context, &outcome, &causes);
        let arranged = self.arrange(slot, usable, &outcome, now);
        let decided = Decided {
            bindings: self.bindings(&record.key.namespace, usable),
            in_outage: brake.is_in_outage(),
            asking: usable.map(|policy| self.ask(slot, policy, &context, &outcome)).unwrap_or_default(),
            over_committed: usable.and_then(|policy| self.over_commitment(policy, &outcome.selected)),
            generation: context.placement.generation,
            misconfigured: policy.err(),
            taken: self.taken_names(slot, &arranged.target),
            target: arranged.target,
            scores_written: arranged.scores_written,
            scores_due: arranged.scores_due,
            outcome,
        };
        let intent =
            Intent { placement: context.placement.reference(), generation: decided.generation, at: now, moves };
        let notices = status::notices(context.placement, record.decided(), &decided, &intent.moves);
        // A first layout in a new leader's first pass is backlog, and stays so until it is begun: until then no
        // workload depends on it. Anything else that moves a cluster is someone's failover or request.
        let queued = record.duty.as_ref().is_some_and(|duty| duty.progress.lane == Lane::Backlog);
        let backlog = if record.observed.0.is_empty() { routine || queued } else { routine && intent.moves.is_empty() };
        self.brake = brake;
        self.commit(slot, decided, if backlog { Lane::Backlog } else { Lane::Urgent }, notices);
        // A Placement that holds still has not been found to fit.
        self.rebook(slot, self.records[slot].decided().filter(|decided| decided.misconfigured.is_none()).map(|_| now));
        (!intent.moves.is_empty()).then_some(intent)
    }

    fn commit(&mut self, slot: Slot, decided: Decided, lane: Lane, notices: Vec<Notice>) {
        self.set_selected(slot, decided.outcome.selected.clone());
        include(&mut self.holding, slot, !decided.outcome.held.is_empty());
        self.timers.set(Timer::TolerationExpiry(slot), decided.outcome.expires.as_ref().map(|&(at, _)| at));
        self.timers.set(Timer::ScoresDue(slot), decided.scores_due);
        self.timers.set(Timer::Expansion(slot), decided.asking.deadline());
        include(&mut self.expanding, slot, decided.asking.open().is_some());
        let booking = self.records[slot].policy().filter(|policy| policy.needs.is_some());
        include(
            &mut self.hungry,
            slot,
            booking.is_some_and(|policy| policy.wanted.is_none() || decided.outcome.shortfall.is_some()),
        );
        let duty = self.records.duty(slot).expect("it was just decided");
        let progress = &mut duty.progress;
        if duty.decided.as_ref().is_none_or(|old| old.target != decided.target) {
            let was_idle = progress.plan.as_ref().is_some_and(|plan| plan.is_empty()) || duty.decided.is_none();
            progress.lane = if was_idle { lane } else { progress.lane.min(lane) };
            progress.plan = None;
            // A status that keeps failing must not delay a failover.
            progress.retry_at = None;
        }
        progress.notices.retain(|old| notices.iter().all(|new| new.reason != old.reason));
        progress.notices.extend(notices);
        duty.decided = Some(decided);
        self.enqueue(slot);
    }

    pub(super) fn context<'a>(&'a self, record: &'a Record, now: Timestamp) -> Option<Context<'a>> {
        Some(Context {
            placement: &record.placement.as_ref()?.object,
            fleet: &self.fleet,
            selected: &record.selected,
            load: self.load.without(&record.selected),
            ledger: &self.ledger,
            expressions: &self.expressions,
            stopwatch: self.stopwatch.as_deref(),
            now,
        })
    }

    /// The Placement's policy, or the mistake, in it or in a set that it uses, for which it holds still.
    pub(super) fn usable_policy<'a>(&self, record: &'a Record) -> Option<Result<&'a Policy, Mistake>> {
        Some(record.placement.as_ref()?.policy.as_ref().map_err(Mistake::clone).and_then(|policy| {
            match self.fleet.tenancy.scope(&record.key.namespace, &policy.sets).broken() {
                None => Ok(&**policy),
                Some((set, mistake)) => Err(Mistake::new(format!("ManagedClusterSet {set}"), mistake.to_string())),
            }
        }))
    }

    /// The selected clusters that still exist and are still bound to the namespace.
    fn still_bound(&self, record: &Record) -> Clusters {
        let scope = self.fleet.tenancy.scope(&record.key.namespace, &[]);
        let bound = if scope.broken().is_some() { self.fleet.live().clone() } else { scope.clusters(&self.fleet) };
        let unknown = scope.sets().next().map(|_| self.fleet.unreadable().clone()).unwrap_or_default();
        (bound | unknown) & &record.selected
    }

    fn bindings(&self, namespace: &str, policy: Option<&Policy>) -> Bindings {
        let any = |only: &[Name]| self.fleet.tenancy.scope(namespace, only).sets().next().is_some();
        match (any(&[]), policy.is_none_or(|policy| any(&policy.sets))) {
            (false, _) => Bindings::None,
            (true, false) => Bindings::NoneEligible,
            (true, true) => Bindings::Some,
        }
    }
}
