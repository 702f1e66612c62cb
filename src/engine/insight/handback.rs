//! What OCM's controller would do with what is published, and the gap-free writes that get there before it.

use itertools::Itertools;
use jiff::Timestamp;
use serde::Serialize;

use super::ocm::{Answer, Ocm};
use super::rehearsal::{Regrouping, regroupings};
use super::sight::names;
use super::{Insight, Result};
use crate::engine::outbox::Outbox;
use crate::engine::record::Slot;
use crate::engine::{Engine, Lane, Ticket};
use crate::layout::plan;
use crate::model::{Authority, Key, Name, Object, Placement, Write, WriteError};

pub struct Handback {
    /// The Placements in which a cluster would leave, enter or change wave, by namespace and name.
    pub reversions: Vec<Reversion>,
    pub rewrite: Rewrite,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Reversion {
    pub placement: Key,
    pub why: String,
    pub dropped: Vec<Name>,
    pub added: Vec<Name>,
    pub regrouped: Vec<Regrouping>,
}

impl Insight {
    /// For the Placements that `is_returned` picks among those that this hub would schedule. Where OCM would differ
    /// only through Balance, the selection is left as it is.
    pub fn handback(mut self, is_returned: impl Fn(&Placement) -> bool) -> Result<Handback> {
        self.assume(Authority::Everything);
        let mut slots = self.duties();
        for &slot in &slots {
            self.engine.follow_published(slot);
        }
        slots.retain(|&slot| self.engine.records[slot].placement.as_ref().is_some_and(|it| is_returned(&it.object)));

        let mut ocm = Ocm::new(self.clone());
        let (mut reversions, mut targets) = (Vec::new(), Vec::new());
        for slot in slots {
            let Some(answer) = ocm.answer(slot)? else { continue };
            reversions.extend(self.reversion(slot, &answer));
            targets.push((slot, answer.rehearsal.decided));
        }

        let Ocm(mut writer) = ocm;
        writer.engine.outbox = Outbox::default();
        let slots = targets.iter().map(|&(slot, _)| slot).collect();
        for (slot, decided) in targets {
            writer.adopt(slot, decided);
            writer.engine.enqueue(slot);
        }
        Ok(Handback { reversions, rewrite: Rewrite { engine: writer.engine, slots, now: self.now } })
    }

    fn reversion(&self, slot: Slot, Answer { rehearsal, refusal }: &Answer) -> Option<Reversion> {
        let (record, fleet) = (&self.engine.records[slot], &self.engine.fleet);
        let theirs = &rehearsal.decided.outcome.selected;
        let (dropped, disputed) = (&record.selected - theirs, &record.selected ^ theirs);
        let regrouped = regroupings(fleet, &record.observed, &rehearsal.decided.target);
        if disputed.is_empty() && regrouped.is_empty() {
            return None;
        }
        let rules = self.rules_beyond_ocm(slot, &(&dropped & fleet.unhealthy()), &disputed);
        let why = match refusal {
            Some(refusal) => format!("OCM empties a Placement that it takes for misconfigured: {refusal}"),
            None if disputed.is_empty() => "OCM cuts its groups afresh, in the order of the names".into(),
            None if rules.is_empty() => "OCM's rules give another selection".into(),
            None => format!("OCM lacks {}", rules.iter().format(", ")),
        };
        let added = names(fleet, &(theirs - &record.selected));
        Some(Reversion { placement: record.key.clone(), why, dropped: names(fleet, &dropped), added, regrouped })
    }
}

/// The writes that bring the slices to OCM's selection, in OCM's layout. No scheduler may write meanwhile, or it will
/// undo them. Stopping after any write leaves no gap.
pub struct Rewrite {
    engine: Engine,
    slots: Vec<Slot>,
    now: Timestamp,
}

impl Rewrite {
    /// Several may be in flight, one for each Placement. `None` with none in flight is the end.
    pub fn next_write(&mut self) -> Option<(Ticket, Write)> {
        self.engine.next_write(Lane::Urgent, self.now)
    }

    /// A failure ends the writes for that Placement: list again, and start over.
    pub fn written(&mut self, ticket: Ticket, result: std::result::Result<Option<Object>, WriteError>) {
        self.engine.written(ticket, result, self.now);
    }

    /// The Placements that are not in OCM's layout yet.
    pub fn unfinished(&self) -> Vec<Key> {
        let unfinished = self.slots.iter().filter_map(|&slot| {
            let record = &self.engine.records[slot];
            let steps = plan(&record.observed, record.layout(), &|number| self.engine.is_number_taken(slot, number));
            (!steps.is_empty()).then(|| record.key.clone())
        });
        unfinished.collect()
    }
}
