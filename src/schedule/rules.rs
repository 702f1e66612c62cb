//! The two kinds of scheduling rule. The built-in rules and those of other crates implement the same traits.

use std::fmt;
use std::sync::Arc;

use jiff::Timestamp;

use super::Expressions;
use crate::fleet::{Candidate, ClusterId, Clusters, Fact, Fleet, Ledger, OthersLoad};
use crate::model::{Name, Placement};

/// What a rule may look at.
#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub placement: &'a Placement,
    pub fleet: &'a Fleet,
    /// The clusters that the Placement has now.
    pub selected: &'a Clusters,
    pub load: OthersLoad<'a>,
    pub ledger: &'a Ledger,
    pub expressions: &'a Expressions,
    pub now: Timestamp,
    pub stopwatch: Option<&'a dyn Stopwatch>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Stage {
    Filter,
    Prioritizer,
}

/// Times the rules, since the core has no clock.
pub trait Stopwatch: Send + Sync {
    /// Must call `work`, once.
    fn time(&self, stage: Stage, rule: &str, work: &mut dyn FnMut());
}

impl Context<'_> {
    pub(super) fn timed<T>(&self, stage: Stage, rule: &str, mut work: impl FnMut() -> T) -> T {
        let mut result = None;
        if let Some(stopwatch) = self.stopwatch {
            stopwatch.time(stage, rule, &mut || result = Some(work()));
        }
        result.unwrap_or_else(work)
    }
}

/// Rules clusters out. One is built for each generation of a Placement.
///
/// It runs on the scheduling task, so it must be quick and must not block.
pub trait Filter: Send + Sync {
    /// Everything about a cluster that can change the answer. The Placement is looked at again only when one does.
    fn reads(&self) -> Vec<Fact>;

    fn check(&self, context: &Context<'_>, candidate: Candidate<'_>) -> Result<(), Rejection>;

    /// The clusters that pass [`Filter::check`]. Worth overriding only if an index finds them faster.
    fn passing(&self, context: &Context<'_>, clusters: &Clusters) -> Clusters {
        let passes = |candidate: &Candidate<'_>| self.check(context, *candidate).is_ok();
        context.fleet.candidates(clusters).filter(passes).map(|candidate| candidate.id).collect()
    }
}

/// Why a filter ruled a cluster out. Conditions count equal reasons together, so one names nothing of the cluster.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Rejection {
    /// It matches none of this many predicates.
    Predicates(usize),
    /// It has an untolerated taint with this key.
    Taint(Name),
    Other {
        filter: Name,
        reason: Name,
    },
}

/// Completes "3 clusters …".
impl fmt::Display for Rejection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Predicates(1) => f.write_str("fail predicate 1"),
            Self::Predicates(count) => write!(f, "fail all {count} predicates"),
            Self::Taint(key) => write!(f, "have the untolerated taint {key}"),
            Self::Other { filter, reason } => write!(f, "fail {filter} ({reason})"),
        }
    }
}

/// Ranks the clusters that passed. One is built for each generation of a Placement.
pub trait Prioritizer: Send + Sync {
    /// Everything about a cluster that can change a score.
    fn reads(&self) -> Vec<Fact>;

    /// Gathers whatever the scores are relative to, such as a range.
    fn scorer(&self, context: &Context<'_>, passed: &Clusters) -> Arc<dyn Scorer>;
}

pub trait Scorer: Send + Sync {
    /// From -100 to 100.
    fn score(&self, context: &Context<'_>, candidate: Candidate<'_>) -> i64;

    /// [`Scorer::score`] of each, for a scorer that has a quicker way. They are in the order of their ids.
    fn score_all(&self, context: &Context<'_>, candidates: &[Candidate<'_>]) -> Vec<i64> {
        candidates.iter().map(|&candidate| self.score(context, candidate)).collect()
    }

    /// Whether a change to one cluster can alter the scores of the others. `passing` is its state if it passes now.
    fn is_outdated_by(&self, _id: ClusterId, _passing: Option<Candidate<'_>>) -> bool {
        false
    }
}

/// A function scores each cluster by itself.
impl<F: Fn(&Context<'_>, Candidate<'_>) -> i64 + Send + Sync> Scorer for F {
    fn score(&self, context: &Context<'_>, candidate: Candidate<'_>) -> i64 {
        self(context, candidate)
    }
}
