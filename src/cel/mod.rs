//! CEL predicates over a cluster: checked once, then evaluated within a budget.

use std::sync::Arc;

use crate::model::{Document, Name, ScoreCard};

/// An expression that has passed every check.
#[derive(Debug)]
pub struct Program {
    reads: Reads,
}

/// All that can change a program's result.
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
    pub fn compile(_source: &str) -> Result<Self, CompileError> {
        Err(CompileError("CEL is not written".into()))
    }

    pub fn reads(&self) -> &Reads {
        &self.reads
    }

    pub fn evaluate(&self, _cluster: &Document, _scores: &[Arc<ScoreCard>]) -> Result<bool, EvalError> {
        Err(EvalError("CEL is not written".into()))
    }
}
