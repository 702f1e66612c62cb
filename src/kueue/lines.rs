//! The Workloads that wait for room, in one line for each thing that is waited for.
//!
//! A backlog is mostly a few requests, repeated. If the head of a line does not fit, nobody behind it does, so room
//! that comes free costs one turn for each line, and not one for each Workload.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::sync::Arc;

use jiff::Timestamp;
use rustc_hash::FxHashMap;

use super::workload::{Needs, Workload};
use crate::model::{Key, Name};

/// The highest priority first, then the fewest nominations, then the oldest.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Turn {
    pub priority: Reverse<i32>,
    pub nominations: usize,
    pub created: Timestamp,
    pub key: Key,
}

/// All that decides which cluster is next for a Workload.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Line {
    /// The check that awaits the nomination. It can be pointed at another config.
    pub check: Name,
    pub config: Name,
    /// `None` if they are malformed.
    pub needs: Option<Needs>,
    pub nominated: Vec<Name>,
}

impl Line {
    pub fn of(workload: &Workload, check: &Name, config: &Name) -> Self {
        let (needs, nominated) = (workload.needs.clone().ok(), workload.nominated.clone());
        Self { check: check.clone(), config: config.clone(), needs, nominated }
    }
}

#[derive(Default)]
pub(super) struct Lines {
    turns: FxHashMap<Arc<Line>, BTreeSet<Turn>>,
    line_of: FxHashMap<Key, Arc<Line>>,
}

impl Lines {
    pub fn len(&self) -> usize {
        self.line_of.len()
    }

    pub fn heads(&self) -> impl Iterator<Item = &Turn> {
        self.turns.values().filter_map(BTreeSet::first)
    }

    /// Gives what [`Self::leave`] does, if the Workload stood in another line.
    pub fn join(&mut self, line: Line, turn: &Turn) -> Option<Turn> {
        if self.line_of.get(&turn.key).is_some_and(|known| **known == line) {
            return None;
        }
        let next = self.leave(turn);
        let line = self.turns.get_key_value(&line).map_or_else(|| Arc::new(line), |(known, _)| known.clone());
        self.turns.entry(line.clone()).or_default().insert(turn.clone());
        self.line_of.insert(turn.key.clone(), line);
        next
    }

    /// If the Workload was the head of a line, gives the next, which is then due a turn.
    pub fn leave(&mut self, turn: &Turn) -> Option<Turn> {
        let line = self.line_of.remove(&turn.key)?;
        let turns = self.turns.get_mut(&line)?;
        turns.remove(turn);
        let head = turns.first().cloned();
        if head.is_none() {
            self.turns.remove(&line);
        }
        head.filter(|head| head > turn)
    }
}
