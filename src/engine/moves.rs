//! Says, for the history, why each cluster enters or leaves a selection.

use std::collections::BTreeMap;
use std::sync::Arc;

use itertools::Itertools;
use rustc_hash::FxHashMap;

use crate::fleet::{ClusterId, Clusters};
use crate::model::{Cause, Direction, Move, Name};
use crate::schedule::filters::Unmet;
use crate::schedule::{Context, Outcome, Policy, Rejection};

/// `policy` is `None` for a Placement that holds still.
pub(super) fn between(
    policy: Option<&Policy>,
    context: &Context<'_>,
    outcome: &Outcome,
    causes: &[Arc<Cause>],
) -> Vec<Move> {
    let (added, removed) = (&outcome.selected - context.selected, context.selected - &outcome.selected);
    if added.is_empty() && removed.is_empty() {
        return Vec::new();
    }
    let blame = Blame::new(context, causes, &(&added | &removed));
    let mut moves = BTreeMap::<_, Vec<Name>>::new();
    let entering = policy
        .into_iter()
        .flat_map(|policy| added.iter().map(move |id| (id, Direction::Added, entry(policy, context, id))));
    let leaving = removed.iter().map(|id| (id, Direction::Removed, exit(policy, context, id)));
    // A replacement has the cause of the cluster that it replaces, so removals go first.
    let mut general = blame.of_placement;
    for (id, direction, reason) in leaving.chain(entering) {
        let own = blame.of(id, &reason);
        general = general.or(own);
        moves
            .entry((direction, own.or(general).or(blame.remote), reason))
            .or_default()
            .push(context.fleet.name(id).clone());
    }
    let described = moves.into_iter().map(|((direction, cause, reason), clusters)| Move {
        direction,
        cause: cause.map(|at| Cause::clone(&causes[at])).unwrap_or_default(),
        reason: reason.describe(policy),
        clusters,
    });
    described.collect()
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Reason {
    /// With the index of the predicate.
    Matches(usize),
    Deleted,
    Unbound,
    /// For each predicate, the key of the term that fails, if it has one, and the term.
    Unmatched(Vec<(Option<Name>, String)>),
    Rejected(Rejection),
    Outranked,
}

fn entry(policy: &Policy, context: &Context<'_>, id: ClusterId) -> Reason {
    let several = policy.predicates.0.len() > 1;
    let candidate = several.then(|| context.fleet.candidate(id)).flatten();
    Reason::Matches(candidate.and_then(|candidate| policy.predicates.first_match(context, candidate)).unwrap_or(0))
}

fn exit(policy: Option<&Policy>, context: &Context<'_>, id: ClusterId) -> Reason {
    let Some(candidate) = context.fleet.candidate(id) else { return Reason::Deleted };
    let namespace = &context.placement.meta.key.namespace;
    let bound = |policy: &&Policy| context.fleet.tenancy.scope(namespace, &policy.sets).contains(candidate.cluster);
    let Some(policy) = policy.filter(bound) else { return Reason::Unbound };
    match policy.all_filters().find_map(|(_, filter)| filter.check(context, candidate).err()) {
        Some(Rejection::Predicates(_)) => {
            let unmet = policy.predicates.0.iter().filter_map(|predicate| predicate.first_unmet(context, candidate));
            let keyed = unmet.map(|term| match term {
                Unmet::Label(requirement) | Unmet::Claim(requirement) => {
                    (Some(requirement.key.clone()), term.to_string())
                }
                Unmet::Expression(_) => (None, term.to_string()),
            });
            Reason::Unmatched(keyed.collect())
        }
        Some(rejection) => Reason::Rejected(rejection),
        None => Reason::Outranked,
    }
}

impl Reason {
    fn describe(self, policy: Option<&Policy>) -> String {
        let text = match self {
            Self::Matches(index) => match policy.and_then(|policy| policy.wanted) {
                Some(wanted) => format!("matches predicate {} and ranks in the best {wanted}", index + 1),
                None => format!("matches predicate {}", index + 1),
            },
            Self::Deleted => "the cluster is deleted".into(),
            Self::Unbound => "is in no eligible cluster set".into(),
            Self::Unmatched(terms) => {
                terms.iter().zip(1..).map(|((_, term), number)| format!("fails predicate {number}: {term}")).join("; ")
            }
            Self::Rejected(Rejection::Taint(key)) => format!("has the untolerated taint {key}"),
            Self::Rejected(Rejection::Other { filter, reason }) => format!("fails {filter}: {reason}"),
            Self::Rejected(Rejection::Predicates(_)) => "matches no predicate".into(),
            Self::Outranked => "other clusters rank higher".into(),
        };
        crate::text::shortened(text, 1024)
    }

    /// Whether the event is about the very thing that the reason names.
    fn names(&self, cause: &Cause) -> bool {
        match (self, cause) {
            (Self::Unmatched(terms), Cause::Label { key, .. } | Cause::Claim { key, .. }) => {
                terms.iter().any(|(term, _)| term.as_ref() == Some(key))
            }
            (Self::Rejected(Rejection::Taint(key)), Cause::TaintAdded { taint, .. }) => taint.key == *key,
            _ => false,
        }
    }
}

/// Picks, among the events behind one pass, the one that moved a cluster.
struct Blame<'a> {
    causes: &'a [Arc<Cause>],
    by_cluster: FxHashMap<ClusterId, Vec<usize>>,
    /// A change of the Placement's own, or of its sets.
    of_placement: Option<usize>,
    /// The likeliest of the rest: one that moved another cluster, or else any.
    remote: Option<usize>,
}

impl<'a> Blame<'a> {
    fn new(context: &Context<'_>, causes: &'a [Arc<Cause>], moved: &Clusters) -> Self {
        let subject = |at: usize| causes[at].cluster().and_then(|name| context.fleet.id(name));
        let mut by_cluster = FxHashMap::<_, Vec<_>>::default();
        for at in 0..causes.len() {
            if let Some(id) = subject(at) {
                by_cluster.entry(id).or_default().push(at);
            }
        }
        let remoteness = |&at: &usize| match (&*causes[at], subject(at)) {
            (Cause::Resync | Cause::Repair, _) => 3,
            (_, None) => 0,
            (_, Some(id)) if moved.contains(id) => 1,
            _ => 2,
        };
        let remote = (0..causes.len()).min_by_key(remoteness);
        Self { causes, by_cluster, of_placement: remote.filter(|at| remoteness(at) == 0), remote }
    }

    fn of(&self, id: ClusterId, reason: &Reason) -> Option<usize> {
        let own = self.by_cluster.get(&id)?;
        own.iter().rfind(|&&at| reason.names(&self.causes[at])).or(own.last()).copied()
    }
}
