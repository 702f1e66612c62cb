//! How updates get from a source to everything that follows it.

use std::sync::Arc;

use futures::stream::BoxStream;
use tokio::sync::mpsc;

use crate::model::{Update, Version};

/// Updates to apply as a whole.
pub type Batch = Arc<[Update]>;

/// Unbounded, because no follower may miss an update or stall the others; none of them waits on I/O.
pub type Updates = mpsc::UnboundedReceiver<Batch>;

/// Hands every batch to every subscriber. Subscribe before giving the feed to a source.
#[derive(Clone, Default)]
pub struct Feed {
    subscribers: Vec<mpsc::UnboundedSender<Batch>>,
}

impl Feed {
    pub fn subscribe(&mut self) -> Updates {
        let (sender, receiver) = mpsc::unbounded_channel();
        self.subscribers.push(sender);
        receiver
    }

    pub fn send(&self, batch: impl Into<Batch>) {
        let batch = batch.into();
        for subscriber in &self.subscribers {
            // A subscriber that has stopped needs nothing more.
            let _ = subscriber.send(batch.clone());
        }
    }
}

/// The past of the PlacementDecisions, as far back as the source keeps it.
pub trait DecisionLog: Send + Sync {
    /// Every change after `version`, in order and without end. Each batch ends with an `Update::Reached`, and a
    /// deleted object carries the version of its deletion. The stream ends if the source no longer has those changes.
    fn replay(&self, version: Version) -> BoxStream<'static, Batch>;
}
