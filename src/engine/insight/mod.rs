//! Questions that a copy of the engine can answer: why a Placement selects what it does, what would change, and where
//! this hub and OCM's controller disagree.
//!
//! Every answer comes from letting the copy decide, so no rule of scheduling is written here a second time.

mod compare;
mod explain;
mod funnel;
mod handback;
mod ocm;
mod rehearsal;
mod scenario;
mod sight;
mod simulate;
mod verdict;

use std::sync::Arc;

use jiff::Timestamp;

pub use compare::{Comparison, Difference, Disagreement};
pub use explain::{Drift, DriftKind, Explanation, Question, Ranked, RolloutGroup, SetUse, Source, Weight};
pub use funnel::{Loss, Stage};
pub use handback::{Handback, Reversion, Rewrite};
pub use rehearsal::{Movement, Regrouping};
pub use scenario::{Change, Edit, Scenario, Target};
pub use sight::Sight;
pub use simulate::{Effect, Simulation};
pub use verdict::{Fate, Verdict};

use super::Engine;
use super::record::Slot;
use super::timers::Timers;
use crate::model::{Authority, Key};
use crate::schedule::Evaluation;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum InsightError {
    #[error("there is no Placement {0}")]
    NotFound(Key),
    #[error("{0}")]
    Invalid(String),
    #[error("{0}")]
    Denied(String),
    #[error("the answer took too long; simplify the CEL expressions, or ask about fewer Placements")]
    OutOfTime,
}

type Result<T> = std::result::Result<T, InsightError>;

/// A copy of a leader's, a standby's, a shadow's or an offline engine, to ask one question of.
#[derive(Clone)]
pub struct Insight {
    engine: Engine,
    now: Timestamp,
    is_out_of_time: Arc<dyn Fn() -> bool + Send + Sync>,
}

impl Insight {
    pub fn new(mut engine: Engine, now: Timestamp) -> Self {
        // Nothing is written, so what was last known will do.
        engine.in_touch.values_mut().for_each(|in_touch| *in_touch = true);
        // A resync would move clusters that the question has nothing to do with, and give their ids to others.
        engine.timers = Timers::default();
        Self { engine, now, is_out_of_time: Arc::new(|| false) }
    }

    /// Gives up with [`InsightError::OutOfTime`] once `is_out_of_time` says so. It is asked between any two
    /// evaluations of CEL.
    pub fn giving_up_when(self, is_out_of_time: impl Fn() -> bool + Send + Sync + 'static) -> Self {
        Self { is_out_of_time: Arc::new(is_out_of_time), ..self }
    }

    fn check_time(&self) -> Result<()> {
        if (self.is_out_of_time)() { Err(InsightError::OutOfTime) } else { Ok(()) }
    }

    /// Gives the copy a brake, and the duties that come with `authority`.
    fn assume(&mut self, authority: Authority) {
        if self.engine.authority < authority {
            self.engine.set_authority(authority, self.now);
        }
    }

    /// The Placements that the copy schedules, by namespace and name.
    fn duties(&self) -> Vec<Slot> {
        self.engine.records.slots().filter(|&slot| self.engine.records[slot].duty.is_some()).collect()
    }

    fn evaluate(&mut self, jobs: Vec<Evaluation>) -> Result<()> {
        self.check_time()?;
        for mut job in jobs {
            while job.step() {
                self.check_time()?;
            }
            self.engine.evaluated(job);
        }
        Ok(())
    }
}
