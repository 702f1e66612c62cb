//! Why one cluster is, or is not, in a selection.

use itertools::Itertools;
use serde::Serialize;

use super::explain::{Explanation, Ranked};
use super::funnel::LONGEST_REASON;
use crate::fleet::{Candidate, Clusters};
use crate::model::Name;
use crate::schedule::filters::Unmet;
use crate::schedule::{CAPACITY, Context, Policy, Rejection};
use crate::text::shortened;

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Verdict {
    pub cluster: Name,
    pub fate: Fate,
    /// Completes the cluster's name to a sentence.
    pub summary: String,
    /// Each term that it fails, with what it has instead, or how its scores compare with those at the cut.
    pub details: Vec<String>,
    pub rank: Option<u64>,
    /// The total of the last selected cluster, less this one's.
    pub behind: Option<i64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub enum Fate {
    Selected,
    /// Selected only because the eviction brake keeps it.
    Held,
    /// It passed every filter.
    Outranked,
    Filtered,
    /// Bound to the namespace, but in none of `spec.clusterSets`.
    OtherSet,
    /// The Placement is misconfigured, and takes no new cluster.
    HoldingStill,
    /// Not bound to the namespace, or not a cluster at all: the answer does not tell which.
    Unbound,
}

pub(super) struct Case<'a> {
    pub explanation: &'a Explanation,
    /// `None` for a Placement that holds still.
    pub policy: Option<&'a Policy>,
    pub context: &'a Context<'a>,
    pub bound: &'a Clusters,
    pub selected: &'a Clusters,
}

impl Case<'_> {
    pub fn verdict(&self, name: &Name) -> Verdict {
        let (fleet, namespace) = (self.context.fleet, &self.explanation.placement.namespace);
        let plain = |fate, summary: String| Verdict {
            cluster: name.clone(),
            fate,
            summary,
            details: Vec::new(),
            rank: None,
            behind: None,
        };
        let Some(candidate) = fleet.id(name).filter(|&id| self.bound.contains(id)).and_then(|id| fleet.candidate(id))
        else {
            return plain(Fate::Unbound, format!("is not a cluster of any set that is bound to {namespace}"));
        };
        let ranked = self.explanation.ranking.iter().find(|ranked| ranked.cluster == *name);
        let mut verdict = match (self.policy, ranked) {
            _ if self.selected.contains(candidate.id) => {
                let (fate, summary) = self.why_selected(name, ranked);
                Verdict { details: self.objections(candidate), ..plain(fate, summary) }
            }
            (None, _) => plain(Fate::HoldingStill, "is not selected, and a misconfigured Placement adds none".into()),
            (Some(_), Some(ranked)) => self.below_the_cut(ranked, plain(Fate::Outranked, String::new())),
            (Some(policy), None) if !fleet.tenancy.scope(namespace, &policy.sets).contains(candidate.cluster) => {
                plain(Fate::OtherSet, format!("is in none of the cluster sets {}", policy.sets.iter().format(", ")))
            }
            (Some(policy), None) => {
                let mut failed = policy.all_filters().filter(|(_, it)| it.check(self.context, candidate).is_err());
                let summary = format!("is ruled out by {}", failed.by_ref().map(|(name, _)| name).join(" and "));
                Verdict { details: self.objections(candidate), ..plain(Fate::Filtered, summary) }
            }
        };
        verdict.rank = ranked.map(|ranked| ranked.rank);
        if let Some(drift) = &self.explanation.drift
            && let Some(movement) = drift.moves.iter().find(|movement| movement.clusters.contains(name))
        {
            let verb = if self.selected.contains(candidate.id) { "leave" } else { "enter" };
            verdict.details.push(format!("{}. It would {verb}: {}", drift.why, movement.reason));
        }
        verdict.details = verdict.details.into_iter().map(|detail| shortened(detail, 2 * LONGEST_REASON)).collect();
        verdict
    }

    fn why_selected(&self, name: &Name, ranked: Option<&Ranked>) -> (Fate, String) {
        let Explanation { held, groups, ranking, ranks, .. } = self.explanation;
        if held.contains(name) {
            return (Fate::Held, "is selected only because the eviction brake holds it".into());
        }
        let mut summary = String::from("is selected");
        if let Some(group) = groups.iter().find(|group| group.clusters.contains(name)) {
            let named = if group.name.is_empty() { String::new() } else { format!(" ({})", group.name) };
            summary += &format!(", in group {}{named}", group.index);
        }
        match ranked {
            Some(Ranked { rank, total, .. }) if *ranks => {
                summary += &format!(", and ranks {rank} of {} with a total of {total}", ranking.len());
            }
            None if self.policy.is_none() => summary += ", because a misconfigured Placement keeps what it has",
            _ => {}
        }
        (Fate::Selected, summary)
    }

    fn below_the_cut(&self, ranked: &Ranked, verdict: Verdict) -> Verdict {
        let Explanation { ranking, prioritizers, spreads, funnel, wanted, selected, .. } = self.explanation;
        let is_full = wanted.is_some_and(|wanted| *selected >= wanted);
        let Some(last) = ranking.iter().rfind(|ranked| ranked.selected).filter(|_| is_full) else {
            let loss = funnel.last().and_then(|stage| stage.losses.first()).filter(|_| !is_full);
            let summary = match loss {
                Some(loss) => format!("passes every filter, but is among the clusters that {}", loss.reason),
                None => "passes every filter, but no cluster is wanted".into(),
            };
            return Verdict { summary, details: Vec::from_iter(ranked.note.clone()), ..verdict };
        };
        let behind = last.total - ranked.total;
        let how = match (behind, &ranked.note, &last.note) {
            (1.., ..) => format!("is {behind} points behind {}, the last selected", last.cluster),
            (_, Some(note), _) if ranked.note != last.note => format!("ranks late whatever its score: {note}"),
            (_, None, Some(note)) => format!("comes after {}, which is {note}", last.cluster),
            _ if *spreads => format!("would spread the selection less evenly than {}", last.cluster),
            (0, ..) if last.cluster < ranked.cluster => format!("ties with {}, whose name comes first", last.cluster),
            _ => format!("has drawn level with or overtaken {} since the selection was made", last.cluster),
        };
        let scores = prioritizers.iter().zip(ranked.scores.iter().zip(&last.scores));
        let details = scores.map(|(by, (own, at_cut))| {
            format!("{} (weight {}): {own}, against {at_cut} for {}", by.name, by.weight, last.cluster)
        });
        Verdict {
            summary: format!("passes every filter and ranks {} of {}, but {how}", ranked.rank, ranking.len()),
            details: details.chain(ranked.note.clone()).collect(),
            behind: Some(behind),
            ..verdict
        }
    }

    /// What every filter has against the cluster, so that mending one thing does not merely uncover the next.
    fn objections(&self, candidate: Candidate<'_>) -> Vec<String> {
        let Some(policy) = self.policy else { return Vec::new() };
        let rejections = policy.all_filters().filter_map(|(_, filter)| filter.check(self.context, candidate).err());
        let described = rejections.flat_map(|rejection| match rejection {
            Rejection::Predicates(_) => {
                let numbered = policy.predicates.0.iter().zip(1..);
                let unmet =
                    numbered.filter_map(|(it, number)| Some((it.first_unmet(self.context, candidate)?, number)));
                unmet.map(|(term, number)| format!("predicate {number} {}", instead(term, candidate))).collect()
            }
            Rejection::Taint(key) => {
                let taint = policy.tolerations.tolerance(self.context, candidate).barred_by;
                let value = taint.filter(|it| !it.value.is_empty()).map(|it| format!("={}", it.value));
                let effect = taint.map(|it| format!(":{:?}", it.effect));
                let since = taint.and_then(|it| it.time_added).map(|at| format!(", added at {at},"));
                let rest: String = [value, effect, since].into_iter().flatten().collect();
                vec![format!("the taint {key}{rest} is not tolerated")]
            }
            Rejection::Other { filter, reason } => {
                let needs = policy.needs.as_ref().filter(|_| filter == CAPACITY);
                let shortage = needs.and_then(|needs| needs.fit(self.context, candidate).err());
                vec![format!("{filter}: {reason}{}", shortage.map(|it| format!(" ({it})")).unwrap_or_default())]
            }
        });
        described.collect()
    }
}

/// The term, and what the cluster has instead.
fn instead(term: Unmet<'_>, candidate: Candidate<'_>) -> String {
    let has = |key: &Name, value: Option<&Name>| match value {
        Some(value) => format!("the cluster has {key}={value}"),
        None => format!("the cluster has no {key}"),
    };
    let actual = match term {
        Unmet::Label(wanted) => has(&wanted.key, candidate.cluster.labels.get(&wanted.key)),
        Unmet::Claim(wanted) => has(&wanted.key, candidate.cluster.claims.get(&wanted.key)),
        Unmet::Expression(expression) => match expression.evaluate(candidate.member) {
            Ok(result) => format!("it is {result}"),
            Err(error) => format!("it fails: {error}"),
        },
    };
    format!("needs {}, and {actual}", shortened(term.to_string(), LONGEST_REASON))
}
