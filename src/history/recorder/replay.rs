//! Fetches from the source the writes that lead up to a snapshot.

use std::time::Duration;

use futures::StreamExt;
use futures::stream::BoxStream;

use crate::history::moment::Moment;
use crate::history::record::{Snapshot, Span};
use crate::model::Version;
use crate::ports::{Batch, DecisionLog};

/// A watch does not say when it has caught up. Once it has shown the last write that the snapshot knows of, only
/// deletions can be left, and this much silence stands for none. The snapshot would still catch a late one.
const SILENCE: Duration = Duration::from_millis(1500);
const PATIENCE: Duration = Duration::from_secs(30);

pub struct Replay {
    batches: Option<BoxStream<'static, Vec<Batch>>>,
    reached: Version,
    goal: Version,
    last_write: Version,
    at: Moment,
}

impl Replay {
    pub fn new(log: &dyn DecisionLog, after: Version, until: &Snapshot) -> Self {
        let batches = (after < until.version).then(|| log.replay(after).ready_chunks(64).boxed());
        Self { batches, reached: after, goal: until.version, last_write: until.last_write, at: until.at }
    }

    /// The last span reaches the snapshot's version, unless the source no longer has the writes.
    pub async fn next(&mut self) -> Option<Span> {
        while self.reached < self.goal {
            let caught_up = self.reached >= self.last_write;
            let waiting =
                tokio::time::timeout(if caught_up { SILENCE } else { PATIENCE }, self.batches.as_mut()?.next());
            let span = match waiting.await {
                Ok(Some(batches)) => Span::of(&batches.concat(), self.reached, self.at, true),
                Err(_) if caught_up => Some(Span {
                    at: self.at,
                    replayed: true,
                    after: self.reached,
                    version: self.goal,
                    events: Vec::new(),
                }),
                Ok(None) | Err(_) => break,
            };
            if let Some(mut span) = span {
                span.events.retain(|(version, _)| *version <= self.goal);
                span.version = span.version.min(self.goal);
                self.reached = span.version;
                return Some(span);
            }
        }
        self.batches = None;
        None
    }
}
