//! Where this hub would differ from what another scheduler has published.

use itertools::Itertools;
use serde::Serialize;

use super::ocm::{Answer, Ocm};
use super::rehearsal::{Movement, Regrouping, Rehearsal, regroupings};
use super::{Insight, Result, Sight};
use crate::engine::record::Slot;
use crate::layout::plan;
use crate::model::{Authority, Key};

/// Every count is of what the viewer may see.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Comparison {
    /// The Placements that another process schedules.
    pub compared: u64,
    /// Those that this process schedules already, and that are not compared.
    pub ours: u64,
    /// By namespace and name.
    pub differences: Vec<Difference>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Difference {
    pub placement: Key,
    pub kind: Disagreement,
    pub why: String,
    /// From what is published to what this hub would publish.
    pub moves: Vec<Movement>,
    pub regrouped: Vec<Regrouping>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub enum Disagreement {
    /// This hub has a rule that OCM lacks.
    Rules,
    /// OCM's rules do not give what is published either.
    Stale,
    /// Only through Balance, which either scheduler follows at its next resync.
    Balance,
    /// The same clusters, in other groups or slices.
    Layout,
}

impl Insight {
    /// Each Placement is decided by itself, against what is published for the others.
    pub fn compare(mut self, sight: &Sight) -> Result<Comparison> {
        self.assume(Authority::Everything);
        let mut ocm = Ocm::new(self.clone());
        let mut comparison = Comparison::default();
        for slot in self.duties() {
            match &self.engine.records[slot] {
                record if !sight.sees(&record.key.namespace) => {}
                record if record.decided().is_some() => comparison.ours += 1,
                _ => {
                    comparison.compared += 1;
                    comparison.differences.extend(self.difference(slot, &mut ocm, sight)?);
                }
            }
        }
        Ok(comparison)
    }

    fn difference(&mut self, slot: Slot, ocm: &mut Ocm, sight: &Sight) -> Result<Option<Difference>> {
        let Rehearsal { decided, moves, but_for_balance } = self.rehearse(slot)?;
        let record = &self.engine.records[slot];
        let writes = || plan(&record.observed, &decided.target, &|number| self.engine.is_number_taken(slot, number));
        if moves.is_empty() && writes().is_empty() {
            return Ok(None);
        }
        let disputed = &record.selected ^ &decided.outcome.selected;
        let rules = self.rules_beyond_ocm(slot, &decided.outcome.held, &disputed).into_iter().join(", ");
        let (kind, why) = if record.slices.is_empty() {
            (Disagreement::Stale, "nothing is published yet".into())
        } else if moves.is_empty() {
            let by_score = record.policy().is_some_and(|policy| policy.score_rate_limit.is_some());
            let why =
                if by_score { "this hub follows sortBy: Score" } else { "the groups, order or labels need mending" };
            (Disagreement::Layout, format!("the clusters are the same, and {why}"))
        } else if but_for_balance.is_some() && rules.is_empty() {
            (Disagreement::Balance, "only through Balance, which OCM too follows at its next resync".into())
        } else {
            match ocm.answer(slot)? {
                Some(Answer { rehearsal, .. }) if rehearsal.decided.outcome.selected != record.selected => {
                    (Disagreement::Stale, "what is published is out of date: OCM's rules would change it too".into())
                }
                Some(Answer { refusal: Some(refusal), .. }) => (Disagreement::Rules, refusal),
                _ if rules.is_empty() => (Disagreement::Rules, "this hub's default profile is not OCM's".into()),
                _ => (Disagreement::Rules, format!("OCM lacks {rules}")),
            }
        };
        Ok(Some(Difference {
            placement: record.key.clone(),
            kind,
            why,
            regrouped: regroupings(&self.engine.fleet, &record.observed, &decided.target),
            moves: self.movements(slot, moves, sight.every_cluster),
        }))
    }
}
