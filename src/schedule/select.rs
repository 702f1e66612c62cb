//! One Placement, from candidates to selection.

use std::cmp::Reverse;

use itertools::Itertools;
use jiff::Timestamp;

use super::filters::{PREDICATE, TAINT_TOLERATION};
use super::outcome::{Cut, Edge};
use super::{
    Brake, CAPACITY, Context, Filter, Funnel, Hold, Outcome, Policy, Rank, Ranker, Rejection, Stage, Standing,
};
use crate::api::keys;
use crate::fleet::{Candidate, Clusters, is_health_taint};
use crate::model::Cause;

/// Real selections settle in two rounds.
const MOST_ROUNDS: usize = 8;
/// A spread over more domains is scheduled afresh on each change, rather than remember a rank for each.
const MOST_RUNNERS_UP: usize = 256;

/// Selects clusters for a Placement whose CEL results are all known.
///
/// Scheduling the result again changes nothing, unless Steady's weight is negative.
pub fn schedule(policy: &Policy, context: &Context<'_>, brake: &mut Brake) -> Outcome {
    let mut outcome = round(policy, context, brake);
    // Being selected feeds back into the order of spread's picks, and into who passes `NoSelectIfNew` and so into
    // relative scores. Following that through here spares consumers a selection that would not last.
    let feeds_back =
        policy.spread.is_some() || !(context.selected ^ &outcome.selected).is_disjoint(context.fleet.tainted());
    if feeds_back && !policy.is_restless() {
        let mut previous = context.selected.clone();
        for _ in 1..MOST_ROUNDS {
            if previous == outcome.selected {
                break;
            }
            previous = outcome.selected;
            outcome = round(policy, &Context { selected: &previous, ..*context }, brake);
        }
    }
    outcome
}

/// The clusters that go on to be ranked.
#[derive(Default)]
struct Field {
    passed: Clusters,
    /// Part of `passed`.
    held: Clusters,
    /// Part of `held`.
    replaceable: Clusters,
    expires: Option<(Timestamp, Cause)>,
}

fn round(policy: &Policy, context: &Context<'_>, brake: &mut Brake) -> Outcome {
    let fleet = context.fleet;
    let scope = fleet.tenancy.scope(&context.placement.meta.key.namespace, &policy.sets);
    let candidates = scope.clusters(fleet);
    let matched = context.timed(Stage::Filter, PREDICATE, || policy.predicates.passing(context, &candidates));
    let field = filter(policy, context, brake, &matched);
    let unreadable =
        if scope.sets().next().is_some() { context.selected & fleet.unreadable() } else { Clusters::new() };

    let ranker = policy.ranks().then(|| Ranker::new(policy, context, &field.passed));
    let rank = |context, clusters| {
        let ranker = ranker.as_ref().expect("only a policy that ranks asks");
        ranker.rank_all(policy, context, clusters, |each| standing(&field, context, brake, each))
    };
    let eligible = &preferred(policy, context, brake, &field);
    let ranks = || rank(context, eligible);
    let places = policy.wanted.map_or(usize::MAX, |wanted| wanted.saturating_sub(unreadable.len() as usize));
    let contested = (places as u64) < eligible.len();
    let (picked, runners_up) = match &policy.spread {
        Some(spread) if contested || spread.is_hard() => spread.pick(context, ranks(), places),
        _ if contested => (ranks().into_iter().k_smallest_relaxed(places).map(|rank| rank.id).collect(), Vec::new()),
        _ => (eligible.clone(), Vec::new()),
    };

    let selected = &picked | unreadable;
    let once_selected = Context { selected: &selected, ..*context };
    let settled_ranks = || rank(&once_selected, &picked);
    let totals = policy.score_rate_limit.map(|_| {
        let mut ranks = settled_ranks();
        ranks.sort_unstable_by_key(|rank| (rank.total, rank.name));
        ranks.into_iter().map(|Rank { id, total: Reverse(total), .. }| (id, total)).collect()
    });
    let edge = match &policy.spread {
        _ if policy.wanted.is_none() || !field.replaceable.is_empty() => None,
        None => settled_ranks().into_iter().max().map(|last| Edge::Last(last.into_owned())),
        // Only a round that has changed nothing shows what the next would do.
        Some(_) => (selected == *context.selected && runners_up.len() <= MOST_RUNNERS_UP)
            .then(|| Edge::RunnersUp(runners_up.into_iter().map(Rank::into_owned).collect())),
    };
    let short = selected.len() < policy.wanted.unwrap_or(0).max(1) as u64;
    let shortfall = short.then(|| Funnel {
        skewed: if picked.len() < places as u64 { eligible.len() - picked.len() } else { 0 },
        ..funnel(policy, context, &candidates, &matched, &field.passed)
    });
    Outcome {
        held: &field.held & &picked,
        cohorts: cohorts(policy, context, picked),
        cut: ranker.zip(edge).map(|(ranker, edge)| Cut { ranker, edge }),
        passed: field.passed,
        expires: field.expires,
        selected,
        totals,
        shortfall,
    }
}

/// Applies the taints, the profile's filters and the brake to the clusters that match the predicates.
fn filter(policy: &Policy, context: &Context<'_>, brake: &mut Brake, matched: &Clusters) -> Field {
    let (mut field, endangered) =
        context.timed(Stage::Filter, TAINT_TOLERATION, || tolerated(policy, context, brake, matched));
    for (name, filter) in &policy.filters {
        field.passed = context.timed(Stage::Filter, name, || filter.passing(context, &field.passed));
    }

    let mut evicted = Clusters::new();
    for id in endangered & &field.passed {
        match brake.request(id, context.now) {
            None => evicted.insert(id),
            Some(Hold::Firm) => field.held.insert(id),
            Some(Hold::UntilReplaced) => field.held.insert(id) && field.replaceable.insert(id),
        };
    }
    field.passed -= evicted;
    field
}

/// The clusters that no taint bars, with those that only the brake may evict; and the latter alone.
fn tolerated(policy: &Policy, context: &Context<'_>, brake: &Brake, matched: &Clusters) -> (Field, Clusters) {
    let (mut barred, mut endangered) = (Vec::new(), Vec::new());
    let mut expires = None::<(Timestamp, Cause)>;
    for candidate in context.fleet.candidates(&(matched & context.fleet.tainted())) {
        let tolerance = policy.tolerations.tolerance(context, candidate);
        if let Some((at, taint)) = tolerance.expires
            && expires.as_ref().is_none_or(|(first, _)| at < *first)
        {
            let cause = Cause::TolerationExpired { cluster: candidate.member.name.clone(), taint: taint.key.clone() };
            expires = Some((at, cause));
        }
        if let Some(taint) = tolerance.barred_by {
            let is_endangered = is_health_taint(taint)
                && context.selected.contains(candidate.id)
                && !is_released(policy, brake, candidate);
            (if is_endangered { &mut endangered } else { &mut barred }).push(candidate.id);
        }
    }
    let [barred, endangered] =
        [barred, endangered].map(|ids| Clusters::from_sorted_iter(ids).expect("candidates come in order"));
    (Field { passed: matched - barred, expires, ..Field::default() }, endangered)
}

/// Whether an operator has told the brake to let go of the cluster's present health taints.
fn is_released(policy: &Policy, brake: &Brake, candidate: Candidate<'_>) -> bool {
    let on_cluster = candidate.cluster.annotation(keys::RELEASE_EVICTIONS).and_then(|time| time.parse().ok());
    policy.released_until.max(on_cluster).is_some_and(|until: Timestamp| {
        let mut health_taints = candidate.cluster.taints.iter().filter(|taint| is_health_taint(taint));
        health_taints
            .all(|taint| taint.time_added.or(brake.tainted_since(candidate.id)).is_some_and(|added| added <= until))
    })
}

fn standing(field: &Field, context: &Context<'_>, brake: &Brake, candidate: Candidate<'_>) -> Standing {
    let id = candidate.id;
    // The common cases, which spare most candidates the look-ups.
    if field.held.is_empty() || (candidate.cluster.taints.is_empty() && field.replaceable.is_empty()) {
        Standing::Ordinary
    } else if field.replaceable.contains(id) {
        Standing::Replaceable
    } else if field.held.contains(id) {
        Standing::Held
    } else if !field.replaceable.is_empty()
        && !context.selected.contains(id)
        && brake.is_just_recovered(id, context.now)
    {
        Standing::JustRecovered
    } else {
        Standing::Ordinary
    }
}

/// Under fallback with no number to fill, only the first predicate that yields anything counts. One that yields only
/// replaceable clusters gives way to a later one that has replacements.
fn preferred(policy: &Policy, context: &Context<'_>, brake: &Brake, field: &Field) -> Clusters {
    if !policy.fallback || policy.wanted.is_some() {
        return field.passed.clone();
    }
    let matches = policy.predicates.0.iter().map(|predicate| predicate.matching(context, &field.passed));
    let mut tiers = matches.filter(|matches| !matches.is_empty());
    let first = tiers.next().unwrap_or_default();
    if !first.is_subset(&field.replaceable) {
        return first;
    }
    tiers
        .find(|tier| {
            context.fleet.candidates(tier).any(|each| standing(field, context, brake, each) == Standing::Ordinary)
        })
        .unwrap_or(first)
}

fn cohorts(policy: &Policy, context: &Context<'_>, mut rest: Clusters) -> Vec<Clusters> {
    let mut cohorts = Vec::new();
    for (_, selector) in &policy.grouping.named {
        let members = selector.matching(context.fleet, &rest);
        rest -= &members;
        cohorts.push(members);
    }
    cohorts.push(rest);
    cohorts
}

fn funnel(
    policy: &Policy,
    context: &Context<'_>,
    candidates: &Clusters,
    matched: &Clusters,
    passed: &Clusters,
) -> Funnel {
    let mut funnel = Funnel {
        candidates: candidates.len(),
        considered: candidates.clone(),
        unmatched: candidates - matched,
        first_error: policy.predicates.first_error(context, candidates),
        ..Funnel::default()
    };
    if candidates.len() > matched.len() {
        funnel.rejected.insert(Rejection::Predicates(policy.predicates.0.len()), candidates.len() - matched.len());
    }
    for candidate in context.fleet.candidates(&(matched - passed)) {
        if let Some(rejection) = policy.all_filters().find_map(|(_, filter)| filter.check(context, candidate).err()) {
            if matches!(&rejection, Rejection::Other { filter, .. } if filter == CAPACITY) {
                funnel.too_full.insert(candidate.id);
            }
            *funnel.rejected.entry(rejection).or_default() += 1;
        }
    }
    funnel
}
