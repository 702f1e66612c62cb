//! Turns decisions into writes, one at a time for each Placement, and takes in their results.

use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use rustc_hash::FxHashMap;

use super::record::{Attempt, Record, Slot};
use super::slices::{OwnWrite, same_state};
use super::timers::Timer;
use super::{Engine, Lane, status};
use crate::fleet::ClusterId;
use crate::layout::{Order, SliceName, Step, plan};
use crate::model::{Decision, Entry, Key, Kind, Notice, Object, Placement, Write, WriteError};

/// The least time between two status writes that change only a message.
const MESSAGE_PAUSE: SignedDuration = SignedDuration::from_secs(10);
const FIRST_RETRY: SignedDuration = SignedDuration::from_millis(50);
const LONGEST_RETRY: SignedDuration = SignedDuration::from_secs(10);

/// Names a write that is in flight.
#[derive(Clone, Debug)]
pub struct Ticket {
    pub placement: Key,
    slot: Slot,
    number: u64,
}

impl Engine {
    pub fn may_have_work(&self, lane: Lane) -> bool {
        self.is_current() && self.outbox.may_have(lane)
    }

    /// The next write of a lane other than [`Lane::Events`]. Its Placement gets no other until [`Engine::written`].
    pub fn next_write(&mut self, lane: Lane, now: Timestamp) -> Option<(Ticket, Write)> {
        while let Some(slot) = self.next_in(lane) {
            let step = if lane == Lane::Status { None } else { self.next_step(slot) };
            let write = match &step {
                Some((step, basis)) => Some(self.slice_write(&self.records[slot], step, basis.clone())),
                None if lane == Lane::Status => self.status_write(slot, now),
                None => None,
            };
            let Some(write) = write else {
                self.outbox.push(slot, if lane == Lane::Status { Lane::Events } else { Lane::Status }, false);
                continue;
            };
            self.outbox.attempts += 1;
            let number = self.outbox.attempts;
            self.records.duty(slot)?.progress.in_flight = Some(Attempt { number, step });
            return Some((Ticket { placement: self.records[slot].key.clone(), slot, number }, write));
        }
        None
    }

    /// The next Event of a Placement that is otherwise published in full.
    pub fn next_notice(&mut self) -> Option<Notice> {
        while let Some(slot) = self.next_in(Lane::Events) {
            let notices = &mut self.records.duty(slot)?.progress.notices;
            if !notices.is_empty() {
                let notice = notices.remove(0);
                self.outbox.push(slot, Lane::Events, true);
                return Some(notice);
            }
        }
        None
    }

    pub fn written(&mut self, ticket: Ticket, result: Result<Option<Object>, WriteError>, now: Timestamp) {
        let Ticket { slot, number, .. } = ticket;
        let current = |attempt: &Attempt| attempt.number == number;
        let attempt = self.records[slot].duty.as_ref().and_then(|duty| duty.progress.in_flight.clone()).filter(current);
        let basis = attempt.as_ref().and_then(|attempt| attempt.step.as_ref()?.1.clone());
        let slice = match &result {
            Ok(Some(Object::Decision(slice))) => Some(slice.clone()),
            _ => None,
        };
        match (&result, &slice, &basis) {
            (_, Some(slice), _) => self.note_own_write(OwnWrite::Wrote(slice.clone())),
            (Ok(None), _, Some(basis)) => self.note_own_write(OwnWrite::Deleted(basis.clone())),
            _ => {}
        }

        let Some(Attempt { step, .. }) = attempt else { return };
        let name_is_lost = matches!(&step, Some((Step::Create(SliceName::Numbered(number), _), _)) if self.is_number_taken(slot, *number));
        let Record { duty: Some(duty), slices, .. } = &mut self.records[slot] else { return };
        let progress = &mut duty.progress;
        progress.in_flight = None;
        let seen = step.as_ref().and_then(|(step, _)| slices.get(step.slice()));
        match result {
            Ok(object) => {
                progress.failures = 0;
                if let Some(Object::Placement(placement)) = object {
                    progress.status_written = Some(placement);
                }
                if step.is_some() && (progress.unresolved.take().is_some() || !same_state(seen, slice.as_ref())) {
                    progress.plan = None;
                }
            }
            Err(error) => {
                let unchanged = same_state(seen, basis.as_ref());
                let may_have_landed =
                    progress.unresolved.is_some() || matches!(error, WriteError::Conflict | WriteError::Failed(_));
                if step.is_some() {
                    progress.plan = None;
                }
                progress.unresolved = step.filter(|_| unchanged && may_have_landed && !name_is_lost);
                if unchanged {
                    let pause = (FIRST_RETRY * (1 << progress.failures.min(10))).min(LONGEST_RETRY);
                    progress.failures += 1;
                    progress.retry_at = Some(now + pause);
                    self.timers.set(Timer::Retry(slot), progress.retry_at);
                }
            }
        }
        self.queue(slot, true);
    }

    /// Has the Placement looked at for anything to write.
    pub(super) fn enqueue(&mut self, slot: Slot) {
        self.queue(slot, false);
    }

    /// `first` lets a Placement that has begun finish before others begin.
    fn queue(&mut self, slot: Slot, first: bool) {
        if let Some(duty) = &self.records[slot].duty {
            let has_steps = duty.progress.plan.as_ref().is_none_or(|plan| !plan.is_empty());
            let lane = if has_steps { duty.progress.lane } else { Lane::Status };
            self.outbox.push(slot, lane, first && has_steps);
        }
    }

    /// The next Placement in the lane that is free to write. One that is not gets queued again when it is.
    fn next_in(&mut self, lane: Lane) -> Option<Slot> {
        while self.is_current() {
            let slot = self.outbox.pop(lane)?;
            if let Some(duty) = &self.records[slot].duty
                && duty.decided.is_some()
                && duty.progress.in_flight.is_none()
                && duty.progress.retry_at.is_none()
            {
                return Some(slot);
            }
        }
        None
    }

    /// The next step, with the slice as it stands.
    fn next_step(&mut self, slot: Slot) -> Option<(Step, Option<Arc<Decision>>)> {
        let record = &self.records[slot];
        let progress = &record.duty.as_ref()?.progress;
        if progress.unresolved.is_some() {
            return progress.unresolved.clone();
        }
        if progress.plan.is_none() {
            let steps = plan(&record.observed, &record.decided()?.target, &|number| self.is_number_taken(slot, number));
            self.records.duty(slot)?.progress.plan = Some(steps.into());
        }
        let step = self.records.duty(slot)?.progress.plan.as_mut()?.pop_front()?;
        let basis = self.records[slot].slices.get(step.slice()).cloned();
        Some((step, basis))
    }

    fn slice_write(&self, record: &Record, step: &Step, basis: Option<Arc<Decision>>) -> Write {
        let placement = || record.placement.as_ref().expect("a duty has a Placement").object.reference();
        let slice = || basis.clone().expect("a plan changes only slices that exist");
        match step {
            Step::Create(name, group) => Write::CreateSlice {
                placement: placement(),
                name: name.object_name(&record.key.name),
                group: group.clone(),
            },
            Step::Label(_, group) => {
                let (placement, slice) = (placement(), slice());
                let others = slice.owners.iter().filter(|owner| owner.kind != Kind::Placement.name()).cloned();
                let owners = [placement.controller_reference()].into_iter().chain(others).collect();
                Write::LabelSlice { placement, slice, group: group.clone(), owners }
            }
            Step::Fill(name, members, order) => {
                let listed: Vec<(ClusterId, Option<i64>)> = match order {
                    Order::ByScore(scored) => scored.iter().map(|&(id, score)| (id, Some(score))).collect(),
                    _ => self.fleet.sorted_by_name(members).into_iter().map(|id| (id, None)).collect(),
                };
                // Consumers compare whole entries, so a cluster keeps its reason, also when it changes slice.
                let mut reasons = FxHashMap::default();
                let mut movers = members & &record.published;
                record.observed.0.get(name).inspect(|own| movers -= &own.members);
                let others = record.observed.0.iter().take_while(|_| !movers.is_empty());
                let sources = others.filter(|(_, slice)| !slice.members.is_disjoint(&movers));
                for source in sources.map(|(other, _)| other).chain([name]) {
                    let entries = record.slices.get(source).into_iter().flat_map(|slice| slice.entries.iter());
                    reasons.extend(entries.map(|entry| (&entry.cluster_name, entry.reason())));
                }
                let entries = listed.into_iter().map(|(id, score)| {
                    let cluster_name = self.fleet.name(id).clone();
                    let reason = reasons.get(&cluster_name).map_or(Entry::SELECTED, |&reason| reason.clone());
                    Entry::new(cluster_name, reason, score)
                });
                Write::FillSlice { slice: slice(), entries: entries.collect() }
            }
            Step::Delete(_) => Write::DeleteSlice { slice: slice() },
        }
    }

    fn status_write(&mut self, slot: Slot, now: Timestamp) -> Option<Write> {
        let Record { placement: Some(compiled), duty: Some(duty), .. } = &mut self.records[slot] else { return None };
        let progress = &mut duty.progress;
        progress.status_written.take_if(|written| written.meta.version <= compiled.object.meta.version);
        let placement: Arc<Placement> = progress.status_written.as_ref().unwrap_or(&compiled.object).clone();
        // A decision that waits for CEL will bring its own status.
        let decided = duty.decided.as_ref().filter(|decided| decided.generation == placement.generation)?;
        let status = status::of(&placement, decided, now);
        if status == placement.status {
            return None;
        }
        if status::differs_only_in_messages(&placement.status, &status) && progress.failures == 0 {
            if let Some(allowed) = progress.message_written.map(|last| last + MESSAGE_PAUSE).filter(|&at| now < at) {
                self.timers.set(Timer::Retry(slot), Some(allowed));
                return None;
            }
            progress.message_written = Some(now);
        }
        Some(Write::Status { placement, status })
    }
}
