//! Asks a cluster to grow when capacity alone leaves a Placement short.

use jiff::{SignedDuration, Timestamp};

use super::Engine;
use super::record::{Record, Slot};
use crate::fleet::{Candidate, Shortage, allocatable};
use crate::model::Expansion;
use crate::schedule::{Context, Outcome, Policy};

/// Room that is only changing hands comes free within this.
const MOMENT: SignedDuration = SignedDuration::from_secs(3);
/// How long a request stays open, and how long the Placement then goes without one.
const LIFETIME: SignedDuration = SignedDuration::from_mins(15);
/// How often a Placement tries again when it found nothing to ask for.
const RETRY: SignedDuration = SignedDuration::from_secs(30);
const MOST_OPEN: usize = 50;
const MOST_OPEN_IN_NAMESPACE: usize = 10;

#[derive(Clone, Default)]
pub(super) enum Asking {
    #[default]
    Nothing,
    NotBefore(Timestamp),
    Open(Expansion),
}

impl Asking {
    pub fn open(&self) -> Option<&Expansion> {
        if let Self::Open(expansion) = self { Some(expansion) } else { None }
    }

    /// When the Placement must be looked at again.
    pub fn deadline(&self) -> Option<Timestamp> {
        match self {
            Self::Nothing => None,
            Self::NotBefore(at) => Some(*at),
            Self::Open(expansion) => expansion.raised.checked_add(LIFETIME).ok(),
        }
    }
}

impl Engine {
    pub(super) fn ask(&self, slot: Slot, policy: &Policy, context: &Context<'_>, outcome: &Outcome) -> Asking {
        let (Some(needs), Some(funnel)) = (&policy.needs, &outcome.shortfall) else { return Asking::Nothing };
        let candidates = self.fleet.candidates(&funnel.too_full);
        let shortages: Vec<_> = candidates.filter_map(|each| Some((each, needs.fit(context, each).err()?))).collect();
        if shortages.is_empty() {
            return Asking::Nothing;
        }
        let (record, now) = (&self.records[slot], context.now);
        let published = || context.placement.expansion().map_or(Asking::Nothing, Asking::Open);
        let asking = record.decided().map_or_else(published, |decided| decided.asking.clone());
        let is_due = asking.deadline().is_none_or(|deadline| deadline <= now);
        let still_lacks = |open: &Expansion| {
            shortages.iter().any(|(each, shortage)| {
                each.member.name == open.cluster
                    && shortage.resource == open.resource
                    && shortage.missing <= open.amount
            })
        };
        match asking {
            Asking::Open(_) if is_due => Asking::NotBefore(now + LIFETIME),
            Asking::Open(open) if still_lacks(&open) => Asking::Open(open),
            Asking::Nothing | Asking::Open(_) => Asking::NotBefore(now + MOMENT),
            Asking::NotBefore(_) if is_due => {
                self.raise(record, shortages, now).map_or(Asking::NotBefore(now + RETRY), Asking::Open)
            }
            waiting => waiting,
        }
    }

    /// The smallest growth that would help, of a cluster and resource that no open request names.
    fn raise(&self, record: &Record, shortages: Vec<(Candidate<'_>, Shortage)>, now: Timestamp) -> Option<Expansion> {
        let others = self.expanding.iter().map(|slot| &self.records[slot]);
        let open: Vec<_> =
            others.filter_map(|other| Some((&other.key.namespace, other.decided()?.asking.open()?))).collect();
        let in_namespace = open.iter().filter(|(namespace, _)| **namespace == record.key.namespace).count();
        if open.len() >= MOST_OPEN || in_namespace >= MOST_OPEN_IN_NAMESPACE {
            return None;
        }
        // A cluster with none of a resource may be unable to get any, so it is asked only if no other could be.
        let has_some =
            |(each, shortage): &(Candidate<'_>, Shortage)| allocatable(*each, &shortage.resource).signum() > 0;
        let any_has_some = shortages.iter().any(has_some);
        let unasked =
            shortages.into_iter().filter(|option| has_some(option) == any_has_some).filter(|(each, shortage)| {
                !open.iter().any(|(_, open)| open.cluster == each.member.name && open.resource == shortage.resource)
            });
        let (each, Shortage { resource, missing }) =
            unasked.min_by_key(|(each, shortage)| (shortage.missing, &each.member.name))?;
        Some(Expansion {
            cluster: each.member.name.clone(),
            resource,
            amount: missing,
            raised: super::status::whole_second(now),
        })
    }
}
