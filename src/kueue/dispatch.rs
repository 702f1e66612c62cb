//! Gives Workloads their turns: marks the hub's check Ready, and nominates clusters.

use itertools::Itertools;
use jiff::Timestamp;
use rustc_hash::FxHashMap;
use serde_json::{Value, json};

use super::cache::Cache;
use super::choice::{Choice, Chooser};
use super::lines::Line;
use super::listing::Routes;
use super::outbox::Outbox;
use super::workload::{Stage, Workload};
use super::workloads::{Happening, Tracked, Wait, Workloads};
use super::write::{Advance, CheckUpdate};
use super::{Kind, MOST_CLUSTERS, Settings, Write};
use crate::engine::Engine;

/// How many turns are taken before Placements get the engine back.
const TURNS: usize = 256;

pub(super) struct Dispatch<'a> {
    pub settings: &'a Settings,
    pub cache: &'a Cache,
    pub routes: &'a Routes,
    pub now: Timestamp,
}

/// The lines that have found no room in this pass.
type Refused = FxHashMap<Line, Choice>;

impl Dispatch<'_> {
    pub fn take_turns(&self, workloads: &mut Workloads, engine: &mut Engine, outbox: &mut Outbox) -> Vec<Happening> {
        let (mut happenings, mut refused) = (Vec::new(), Refused::default());
        for _ in 0..TURNS {
            let Some(tracked) = workloads.next_turn() else { break };
            let workload = tracked.workload.clone();
            let key = &workload.meta.key;
            if outbox.has(Kind::Workload, key) {
                continue;
            }
            if workload.stage == Stage::Queued {
                // Or it would go there once it has quota again, whoever has the room by then.
                if self.settings.dispatches {
                    outbox.push(Write::withdraw(&workload));
                }
                continue;
            }
            let checks = self.check_updates(&workload);
            let line = self.line_of(&workload).filter(|_| self.settings.dispatches);
            tracked.placement =
                line.as_ref().and_then(|line| self.routes.by_config.get(&line.config)?.placement.clone());
            let choice =
                line.ok_or(None).and_then(|line| Ok((self.choose(tracked, &line, engine, &mut refused)?, line)));
            let mut nominee = None;
            match choice {
                Ok((Choice { nominee: Some((cluster, fit)), passed_over }, _)) => {
                    let mut detail = explanation(&workload, fit.reason(), &Choice { nominee: None, passed_over });
                    detail["notAdmittedBy"] = json!(workload.nominated);
                    let nomination = tracked.happening(Happening::NOMINATED, Some(cluster.clone()), detail);
                    workloads.propose(key, &cluster, nomination);
                    workloads.book(engine, true, self.now);
                    nominee = Some(cluster);
                }
                Ok((choice, line)) => {
                    if !std::mem::replace(&mut tracked.waits, true) {
                        let reason = workload.needs.as_ref().err().map_or("no further cluster can take it", |it| it);
                        happenings.push(tracked.happening(
                            Happening::WAITING,
                            None,
                            explanation(&workload, reason, &choice),
                        ));
                    }
                    workloads.park(key, Wait::Room(line));
                }
                Err(until) => workloads.park(key, Wait::Setup(until)),
            }
            if nominee.is_some() || !checks.is_empty() {
                outbox.push(Write::advance(&workload, Advance { checks, nominee, at: self.now }));
            }
        }
        happenings
    }

    /// The hub's checks on the Workload, all of them if any must change: an apply gives up what it leaves out.
    fn check_updates(&self, workload: &Workload) -> Vec<CheckUpdate> {
        let (ready, message) = match &workload.needs {
            Ok(_) => (true, "The Placement has selected clusters"),
            Err(problem) => (false, problem.as_str()),
        };
        let ours = workload.checks.iter().filter(|state| self.routes.active_checks.contains(&state.name));
        let ours = ours.filter(|state| state.is_pending() || state.is_ready()).collect_vec();
        if !ours.iter().any(|state| state.is_pending() && (ready || state.message != message)) {
            return Vec::new();
        }
        ours.iter().map(|state| CheckUpdate { name: state.name.clone(), ready, message: message.into() }).collect()
    }

    /// `None` unless Kueue awaits a nomination. It does once every other check is Ready, as ours are about to be.
    fn line_of(&self, workload: &Workload) -> Option<Line> {
        let is_passed = |name| self.routes.active_checks.contains(name);
        let open = workload.checks.iter().filter(|it| !(it.is_ready() || it.is_pending() && is_passed(&it.name)));
        let last = open.exactly_one().ok().filter(|state| state.is_pending())?;
        let config = self.cache.checks.get(&last.name)?.spec.config()?;
        (workload.applied_status.is_some() && !self.cache.is_stopped(workload))
            .then(|| Line::of(workload, &last.name, config))
    }

    /// An error says that it is not the time to choose, and when that comes.
    fn choose(
        &self,
        tracked: &Tracked,
        line: &Line,
        engine: &Engine,
        refused: &mut Refused,
    ) -> Result<Choice, Option<Timestamp>> {
        let Line { config, needs, nominated, .. } = line;
        let listed = &self.cache.configs.get(config).ok_or(None)?.spec.clusters;
        if nominated.len() >= MOST_CLUSTERS {
            return Err(None);
        }
        // Each nomination holds room, so the wait doubles, lest a job that no cluster admits soon hold the whole queue's.
        let patience = self.settings.nomination_timeout.saturating_mul(1 << nominated.len().saturating_sub(1));
        let patient_until = tracked.nominated_at.checked_add(patience).unwrap_or(Timestamp::MAX);
        if self.now < patient_until && nominated.iter().any(|it| listed.contains(it) && self.cache.is_connected(it)) {
            return Err(Some(patient_until));
        }
        let Some(needs) = needs else { return Ok(Choice::default()) };
        if let Some(choice) = refused.get(line) {
            // The reasons are wanted only once.
            return Ok(if tracked.waits { Choice::default() } else { choice.clone() });
        }
        let open = self.routes.by_config.get(config).map_or(listed, |route| &route.open);
        let candidates = open.iter().filter(|it| listed.contains(it) && !nominated.contains(it)).collect_vec();
        let choice = Chooser { cache: self.cache, engine, now: self.now }.choose(needs, &candidates);
        refused.extend(choice.nominee.is_none().then(|| (line.clone(), choice.clone())));
        Ok(choice)
    }
}

fn explanation(workload: &Workload, reason: &str, choice: &Choice) -> Value {
    let passed_over: Value = choice.passed_over.iter().map(|(name, why)| (name.as_str(), why.to_string())).collect();
    json!({"reason": reason, "requests": workload.needs.as_ref().ok().map(|it| &it.requests), "passedOver": passed_over})
}
