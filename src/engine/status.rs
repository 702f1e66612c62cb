//! A Placement's status and Events: what was decided, in words.

use itertools::Itertools;
use jiff::{SignedDuration, Timestamp};

use super::record::{Bindings, Decided};
use crate::api::{Condition, DecisionGroupStatus, PlacementStatus};
use crate::model::{Direction, EXPANSION_REQUESTED, Move, Name, Notice, Placement};
use crate::schedule::Funnel;
use crate::text::shortened;

pub const MISCONFIGURED: &str = "PlacementMisconfigured";
pub const SATISFIED: &str = "PlacementSatisfied";
/// There only while the eviction brake holds a cluster.
pub const EVICTIONS_HELD: &str = "EvictionsHeld";
/// There only while another owner's PlacementDecision has a name that the Placement would use.
pub const NAME_TAKEN: &str = "DecisionNameTaken";

/// There only while more is booked on a selected cluster than it has.
pub const OVER_COMMITTED: &str = "OverCommitted";

const OUTAGE: &str = "FleetOutage";
const LONGEST_MESSAGE: usize = 1000;

struct Verdict {
    holds: bool,
    reason: &'static str,
    message: String,
}

fn verdict(holds: bool, reason: &'static str, message: impl Into<String>) -> Verdict {
    Verdict { holds, reason, message: shortened(message.into(), LONGEST_MESSAGE) }
}

/// Each of the hub's own conditions, or `None` where it does not apply.
fn verdicts(placement: &Placement, decided: &Decided) -> [(&'static str, Option<Verdict>); 6] {
    let misconfigured = match &decided.misconfigured {
        Some(mistake) => verdict(true, "Misconfigured", mistake.to_string()),
        None => verdict(false, "Succeedconfigured", "The Placement is valid"),
    };
    let taken = (!decided.taken.is_empty()).then(|| {
        let names = decided.taken.iter().format(", ");
        verdict(true, "OwnedByAnother", format!("{names} belongs to another owner, so the next free number is used"))
    });
    let over_committed = decided.over_committed.as_ref().map(|(cluster, resource)| {
        verdict(true, OVER_COMMITTED, format!("More {resource} is booked on {cluster} than it has. Nothing is evicted"))
    });
    [
        (MISCONFIGURED, Some(misconfigured)),
        (SATISFIED, Some(satisfied(placement, decided))),
        (EVICTIONS_HELD, held(decided)),
        (NAME_TAKEN, taken),
        (OVER_COMMITTED, over_committed),
        (EXPANSION_REQUESTED, decided.asking.open().map(|open| verdict(true, EXPANSION_REQUESTED, open.message()))),
    ]
}

fn satisfied(placement: &Placement, decided: &Decided) -> Verdict {
    let selected = decided.outcome.selected.len();
    if decided.misconfigured.is_some() {
        let message = format!("The Placement is misconfigured, and keeps the {selected} clusters that it has");
        return verdict(false, "NotAllDecisionsScheduled", message);
    }
    let Some(funnel) = &decided.outcome.shortfall else {
        return verdict(true, "AllDecisionsScheduled", "All the clusters that are wanted are selected");
    };
    let spec = placement.spec.as_ref().ok();
    match decided.bindings {
        Bindings::None => {
            let namespace = &placement.meta.key.namespace;
            let message = format!("No ManagedClusterSetBinding in {namespace} has the name of a ManagedClusterSet");
            verdict(false, "NoManagedClusterSetBindings", message)
        }
        Bindings::NoneEligible => {
            let sets = spec.into_iter().flat_map(|spec| &spec.cluster_sets).format(", ");
            verdict(false, "NoIntersection", format!("None of the cluster sets {sets} is bound to this namespace"))
        }
        _ if funnel.candidates == 0 && selected == 0 => {
            verdict(false, "AllManagedClusterSetsEmpty", "The eligible cluster sets have no clusters")
        }
        _ => {
            let wanted = spec.and_then(|spec| spec.number_of_clusters);
            let reason = if selected == 0 { "NoManagedClusterMatched" } else { "NotAllDecisionsScheduled" };
            verdict(false, reason, describe(selected, wanted, funnel))
        }
    }
}

/// Such as "0 of 240 clusters: 198 fail predicate 1, 42 have the untolerated taint maintenance".
fn describe(selected: u64, wanted: Option<i32>, funnel: &Funnel) -> String {
    let rejected = funnel.rejected.iter().map(|(rejection, count)| format!("{count} {rejection}"));
    let skewed = (funnel.skewed > 0).then(|| format!("{} would break a spread constraint", funnel.skewed));
    let reasons = rejected.chain(skewed).join(", ");
    let mut message = format!("{selected} of {} clusters", funnel.candidates);
    for (separator, part) in [
        (", ", wanted.filter(|&wanted| selected > 0 || wanted == 0).map(|wanted| format!("{wanted} wanted"))),
        (": ", Some(reasons).filter(|reasons| !reasons.is_empty())),
        (". ", funnel.first_error.clone()),
    ] {
        message.extend(part.iter().flat_map(|part| [separator, part]));
    }
    message
}

fn held(decided: &Decided) -> Option<Verdict> {
    let count = Some(decided.outcome.held.len()).filter(|&count| count > 0)?;
    let (reason, why) = match decided.in_outage {
        true => (OUTAGE, "most of the fleet is or lately was unreachable, which points to a fault on the hub's side"),
        false => ("AllowanceSpent", "clusters are being evicted at the highest rate allowed"),
    };
    let how = crate::api::keys::RELEASE_EVICTIONS;
    let message =
        format!("{count} unhealthy clusters stay selected: {why}. To let them go, annotate {how} with the time");
    Some(verdict(true, reason, message))
}

/// The API keeps no fractions.
pub(super) fn whole_second(time: Timestamp) -> Timestamp {
    time - SignedDuration::from_nanos(time.subsec_nanosecond().into())
}

pub(super) fn shows_outage(status: &PlacementStatus) -> bool {
    status.conditions.iter().any(|condition| condition.kind == EVICTIONS_HELD && condition.reason == OUTAGE)
}

/// The status that `decided` calls for, keeping the conditions of others.
pub(super) fn of(placement: &Placement, decided: &Decided, now: Timestamp) -> PlacementStatus {
    let mut conditions = placement.status.conditions.clone();
    for (kind, verdict) in verdicts(placement, decided) {
        let at = conditions.iter().position(|condition| condition.kind == kind);
        let old = at.map(|at| conditions.remove(at));
        let Some(Verdict { holds, reason, message }) = verdict else { continue };
        let status = Name::new_static(if holds { "True" } else { "False" });
        let raised = decided.asking.open().filter(|_| kind == EXPANSION_REQUESTED).map(|open| open.raised);
        let unchanged = old.filter(|old| old.status == status).map(|old| old.last_transition_time);
        let since = raised.or(unchanged).unwrap_or(whole_second(now));
        let condition = Condition {
            kind: Name::new_static(kind),
            status,
            reason: Name::new_static(reason),
            message,
            last_transition_time: since,
            observed_generation: Some(decided.generation),
        };
        conditions.insert(at.unwrap_or(conditions.len()), condition);
    }
    let groups = decided.target.groups().into_iter().map(|(group, slices)| DecisionGroupStatus {
        decision_group_index: group.index as i32,
        decision_group_name: group.name.clone(),
        decisions: slices.iter().map(|(name, _)| name.object_name(&placement.meta.key.name)).collect(),
        cluster_count: slices.iter().map(|(_, slice)| slice.members.len() as i32).sum(),
    });
    PlacementStatus {
        number_of_selected_clusters: decided.outcome.selected.len() as i32,
        decision_groups: groups.collect(),
        conditions,
        last_score_update_time: decided.scores_written,
    }
}

pub(super) fn differs_only_in_messages(old: &PlacementStatus, new: &PlacementStatus) -> bool {
    let without_messages = |status: &PlacementStatus| {
        let mut status = status.clone();
        status.conditions.iter_mut().for_each(|condition| condition.message.clear());
        status
    };
    without_messages(old) == without_messages(new)
}

/// The Events for one decision: one for its moves, and one for each trouble that is new.
pub(super) fn notices(
    placement: &Placement,
    before: Option<&Decided>,
    decided: &Decided,
    moves: &[Move],
) -> Vec<Notice> {
    let notice = |warning, reason, message| Notice { placement: placement.reference(), warning, reason, message };
    let mut notices = Vec::new();
    if !moves.is_empty() {
        let parts = moves.iter().take(4).map(|Move { direction, cause, clusters, .. }| {
            let verb = if *direction == Direction::Added { "Added" } else { "Removed" };
            let more = clusters.len().checked_sub(4).map(|more| format!(" and {} more", more + 1)).unwrap_or_default();
            format!("{verb} {}{more}: {cause}", clusters.iter().take(3).format(", "))
        });
        notices.push(notice(false, "DecisionUpdate", shortened(parts.format(". ").to_string(), LONGEST_MESSAGE)));
    }
    let known = before.map(|before| verdicts(placement, before));
    for (at, (kind, verdict)) in verdicts(placement, decided).into_iter().enumerate() {
        let Some(Verdict { reason, message, .. }) = verdict.filter(|verdict| verdict.holds != (kind == SATISFIED))
        else {
            continue;
        };
        let is_old = match &known {
            Some(known) => known[at].1.as_ref().is_some_and(|old| old.reason == reason),
            None => placement.status.conditions.iter().any(|old| old.kind == kind && old.reason == reason),
        };
        if !is_old && (kind != SATISFIED || decided.misconfigured.is_none()) {
            notices.push(notice(true, reason, message));
        }
    }
    notices
}
