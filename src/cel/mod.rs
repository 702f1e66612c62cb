//! CEL predicates over a cluster: checked once, then evaluated within a budget. `docs/cel.md` is the user's view.
//!
//! Text passes through [`lexer`] and [`parser`] to [`check`], which types it, folds its constants and gives the
//! [`node`]s that [`eval`] runs and [`reads`] inspects. [`library`] holds every operator and function.
//!
//! The `cel` crate is not used, because an expression is one tenant's input to a shared hub. That crate has no type
//! checker, so it cannot tell a mistake from a predicate that matches nothing; it bounds neither memory nor the cost
//! of a call; and it overflows the stack on modest nesting. `kube-cel` adds Kubernetes' libraries, but to a version
//! of it that cannot be interrupted.

mod budget;
mod check;
mod compare;
mod eval;
mod fault;
mod lexer;
mod library;
mod node;
mod parser;
mod reads;
mod types;
mod value;

use std::sync::Arc;

use crate::model::{Document, Name, ScoreCard};

/// An expression that has passed every check.
#[derive(Debug)]
pub struct Program {
    source: Box<str>,
    root: node::Node,
    reads: Reads,
    share: f64,
}

/// All that can change a program's result, the text of its error included, between two decoded clusters.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Reads {
    /// Paths of map keys into the cluster's document; the empty path is the whole of it.
    pub paths: Vec<Vec<Name>>,
    /// The names given to `scores`.
    pub scores: Vec<Name>,
    /// `scores` is called with a name that is not a constant.
    pub any_score: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct CompileError(String);

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct EvalError(String);

impl Program {
    pub fn compile(source: &str) -> Result<Self, CompileError> {
        let (root, pattern_steps) = check::check(source).map_err(|fault| CompileError(fault.describe(source)))?;
        let shares = [(source.len(), budget::MAX_SOURCE_BYTES), (pattern_steps, budget::PATTERN_STEPS)];
        let share = shares.into_iter().map(|(used, most)| used as f64 / most as f64).fold(0.0, f64::max);
        Ok(Self { source: source.into(), reads: reads::of(&root), root, share })
    }

    /// How much of the limits on compiling it took, from 0 to 1.
    pub fn share_of_limits(&self) -> f64 {
        self.share
    }

    pub fn reads(&self) -> &Reads {
        &self.reads
    }

    /// `scores` are the cluster's own.
    pub fn evaluate(&self, cluster: &Document, scores: &[Arc<ScoreCard>]) -> Result<bool, EvalError> {
        eval::run(&self.root, cluster, scores).map_err(|fault| EvalError(fault.describe(&self.source)))
    }
}

#[cfg(test)]
mod tests;
