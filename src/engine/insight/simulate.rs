//! What would change, across the whole fleet, under a scenario.

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use roaring::MultiOps;
use serde::Serialize;

use super::rehearsal::{Movement, Regrouping, Rehearsal, regroupings};
use super::sight::names;
use super::{Insight, Result, Scenario, Sight};
use crate::engine::SATISFIED;
use crate::engine::record::{Decided, Slot};
use crate::fleet::Clusters;
use crate::model::{Authority, Cause, Direction, Key, Move, Name, ScoreCard};
use crate::schedule::Brake;

/// A toleration that lasts longer than this counts as permanent.
const THE_END: SignedDuration = SignedDuration::from_hours(24 * 365);

/// Every count is of what the viewer may see.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Simulation {
    /// The clusters that the scenario gives or edits.
    pub clusters_changed: u64,
    /// The Placements that were considered.
    pub placements: u64,
    /// How many times a Placement gains a cluster, at first and later.
    pub additions: u64,
    pub removals: u64,
    /// The clusters that the eviction brake would newly hold anywhere.
    pub held_at_first: u64,
    pub held_in_the_end: u64,
    /// The Placements for which anything changes, by namespace and name.
    pub effects: Vec<Effect>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Effect {
    pub placement: Key,
    pub is_new: bool,
    pub wanted: Option<u64>,
    /// How many clusters it has now.
    pub before: u64,
    /// How many it has in the end.
    pub after: u64,
    pub at_first: Vec<Movement>,
    /// Once the brake has let go, and tolerations have run out. Without the moves that would happen anyway.
    pub later: Vec<Movement>,
    pub regrouped: Vec<Regrouping>,
    pub held_at_first: Vec<Name>,
    /// With most of the fleet unreachable, a cluster is let go only for a healthy replacement.
    pub held_in_the_end: Vec<Name>,
    /// Why it has too few clusters in the end.
    pub shortfall: Option<String>,
    pub was_short: bool,
    /// The mistake for which it would begin to hold still.
    pub mistake: Option<String>,
}

impl Effect {
    pub fn count(&self, direction: Direction) -> u64 {
        let movements = self.at_first.iter().chain(&self.later).filter(|movement| movement.direction == direction);
        movements.map(|movement| movement.clusters.len() as u64).sum()
    }
}

type Moves = BTreeMap<Key, Vec<Move>>;

/// The hub without the scenario, and with it.
struct Futures {
    before: Insight,
    /// In the end, had nothing been done.
    anyway: Insight,
    at_first: Insight,
    in_the_end: Insight,
}

impl Insight {
    pub fn simulate(mut self, scenario: &Scenario, sight: &Sight) -> Result<Simulation> {
        scenario.check(sight)?;
        self.lead()?;
        let (before, mut anyway) = (self.clone(), self.clone());
        let clusters_changed = self.suppose(scenario, sight)?;
        let mut first_moves = self.decide_all()?;
        let at_first = self.clone();
        let mut later_moves = self.wait_for_the_end()?;
        anyway.wait_for_the_end()?;
        let futures = Futures { before, anyway, at_first, in_the_end: self };

        let mut simulation = Simulation { clusters_changed, ..Simulation::default() };
        let (mut held_at_first, mut held_in_the_end) = (Vec::new(), Vec::new());
        for slot in futures.in_the_end.duties() {
            let key = &futures.in_the_end.engine.records[slot].key;
            if !sight.sees(&key.namespace) {
                continue;
            }
            simulation.placements += 1;
            let moves = [&mut first_moves, &mut later_moves].map(|moves| moves.remove(key).unwrap_or_default());
            let Some(effect) = futures.effect(key, moves) else { continue };
            simulation.additions += effect.count(Direction::Added);
            simulation.removals += effect.count(Direction::Removed);
            held_at_first.push(futures.at_first.held(key) - futures.before.held(key));
            held_in_the_end.push(futures.in_the_end.held(key) - futures.anyway.held(key));
            simulation.effects.push(effect);
        }
        Ok(Simulation {
            held_at_first: held_at_first.union().len(),
            held_in_the_end: held_in_the_end.union().len(),
            ..simulation
        })
    }

    /// Brings the copy to where an active leader stands, with nothing left to decide.
    fn lead(&mut self) -> Result<()> {
        self.assume(Authority::Everything);
        for slot in self.duties() {
            if self.engine.records[slot].decided().is_some() {
                continue;
            }
            let Rehearsal { mut decided, but_for_balance, .. } = self.rehearse(slot)?;
            // The leader is not following Balance just now, so neither does its copy.
            if let Some(standing) = but_for_balance {
                let policy = self.engine.records[slot].policy().map(Arc::as_ref);
                decided.target = self.engine.arrange(slot, policy, &standing, self.now).target;
                let outcome = &mut decided.outcome;
                (outcome.selected, outcome.cohorts, outcome.held) =
                    (standing.selected, standing.cohorts, standing.held);
            }
            self.adopt(slot, decided);
        }
        self.free_capacity();
        self.decide_all().map(drop)
    }

    fn decide_all(&mut self) -> Result<Moves> {
        let mut moves = Moves::new();
        while !self.engine.pending.is_empty() {
            let jobs = self.engine.evaluations();
            if jobs.is_empty() {
                for intent in self.engine.decide(self.now) {
                    moves.entry(intent.placement.key).or_default().extend(intent.moves);
                }
            }
            self.evaluate(jobs)?;
            if self.engine.pending.is_empty() {
                self.free_capacity();
            }
        }
        Ok(moves)
    }

    /// Room is freed only once the slices show that a Placement has left it, so they are taken to be written.
    fn free_capacity(&mut self) {
        for slot in self.duties() {
            let record = &self.engine.records[slot];
            let books = record.placement.as_ref().is_some_and(|compiled| compiled.requests.is_some());
            if books && record.published != record.selected {
                self.engine.records[slot].published = self.engine.records[slot].selected.clone();
                self.engine.rebook(slot, None);
            }
        }
    }

    /// Goes in one step to when every toleration has run out, and the brake has let go of all that it will.
    fn wait_for_the_end(&mut self) -> Result<Moves> {
        let is_waiting = |decided: &Decided| decided.outcome.expires.is_some() || !decided.outcome.held.is_empty();
        let mut waiting = self.duties();
        waiting.retain(|&slot| self.engine.records[slot].decided().is_some_and(is_waiting));
        if waiting.is_empty() {
            return Ok(Moves::new());
        }
        let end = self.now.saturating_add(THE_END).expect("a fixed duration can be added");
        self.keep_scores_valid(end);
        let brake = Brake::start(&self.engine.fleet, false, self.now);
        let outage = self.engine.settings.eviction_brake && brake.is_in_outage();
        self.engine.brake = if outage { brake } else { Brake::default() };
        self.now = end;
        self.engine.reschedule(waiting, Cause::Resync);
        self.decide_all()
    }

    /// Add-ons and spokes go on renewing the scores and reports that are valid now.
    fn keep_scores_valid(&mut self, until: Timestamp) {
        let fleet = &mut self.engine.fleet;
        for id in fleet.live().clone() {
            for card in fleet.member(id).scores.clone() {
                if card.valid_until().is_some_and(|end| self.now <= end) {
                    let mut renewed = ScoreCard::clone(&card);
                    renewed.status.valid_until = None;
                    renewed.report.iter_mut().for_each(|report| report.at = until);
                    fleet.set_scores(id, &card.meta.key.name, Some(renewed.into()));
                }
            }
        }
    }

    fn decided(&self, key: &Key) -> Option<(Slot, &Decided)> {
        let slot = self.engine.records.find(key)?;
        Some((slot, self.engine.records[slot].decided()?))
    }

    fn held(&self, key: &Key) -> Clusters {
        self.decided(key).map(|(_, decided)| decided.outcome.held.clone()).unwrap_or_default()
    }
}

impl Futures {
    /// `None` if the scenario makes no difference to the Placement.
    fn effect(&self, key: &Key, [at_first, mut later]: [Vec<Move>; 2]) -> Option<Effect> {
        let end = &self.in_the_end;
        let fleet = &end.engine.fleet;
        let (slot, decided) = end.decided(key)?;
        let [before, anyway] = [&self.before, &self.anyway].map(|state| state.decided(key).map(|(_, it)| it));
        if let Some((before, anyway)) = before.zip(anyway) {
            let moving_anyway = &before.outcome.selected ^ &anyway.outcome.selected;
            for each in later.iter_mut().filter(|_| !moving_anyway.is_empty()) {
                each.clusters.retain(|name| fleet.id(name).is_none_or(|id| !moving_anyway.contains(id)));
            }
        }
        let was_short = anyway.is_some_and(|it| it.outcome.shortfall.is_some());
        let old_mistake = before.and_then(|it| it.misconfigured.as_ref());
        // One that was not scheduled before may have anything published.
        let is_vetted = before.is_some();
        let effect = Effect {
            placement: key.clone(),
            is_new: self.before.engine.placement(key).is_none(),
            wanted: end.engine.records[slot].policy().and_then(|policy| policy.wanted).map(|wanted| wanted as u64),
            before: before.map_or(0, |it| it.outcome.selected.len()),
            after: decided.outcome.selected.len(),
            at_first: end.movements(slot, at_first, is_vetted),
            later: end.movements(slot, later, is_vetted),
            regrouped: anyway.map(|it| regroupings(fleet, &it.target, &decided.target)).unwrap_or_default(),
            held_at_first: names(fleet, &(self.at_first.held(key) - self.before.held(key))),
            held_in_the_end: names(fleet, &(&decided.outcome.held - self.anyway.held(key))),
            shortfall: decided.outcome.shortfall.as_ref().and_then(|_| end.condition(slot, decided, SATISFIED)),
            was_short,
            mistake: decided.misconfigured.as_ref().filter(|&it| Some(it) != old_mistake).map(ToString::to_string),
        };
        let is_still = effect.at_first.is_empty() && effect.later.is_empty() && effect.regrouped.is_empty();
        let is_held = !effect.held_at_first.is_empty() || !effect.held_in_the_end.is_empty();
        let is_news = effect.is_new || effect.mistake.is_some() || effect.shortfall.is_some() != was_short;
        (!is_still || is_held || is_news).then_some(effect)
    }
}
