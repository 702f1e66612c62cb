//! Things worth remembering that are not changes of a selection, such as a spoke's acknowledgement.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use tokio::sync::mpsc;

use crate::model::{Name, PlacementRef};

/// Enough for every spoke of a large fleet to speak at once. The queue takes memory only while it is in use.
const QUEUE_LENGTH: usize = 65_536;

/// The history stores this type as JSON, so its serde form is a stored format.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Remark {
    pub at: Timestamp,
    /// One UpperCamelCase word, such as `Acknowledged`.
    pub kind: Name,
    pub cluster: Option<Name>,
    /// Whoever may get this Placement may read the remark. One without is for those who may list clusters.
    pub placement: Option<PlacementRef>,
    #[serde(default)]
    pub speaker: Speaker,
    pub detail: serde_json::Value,
}

/// Tells apart remarks of one kind about one cluster, so that the latest of each is kept. Either part may be empty.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Speaker {
    pub agent: Name,
    pub replica: Name,
}

/// Takes remarks to the history, on any replica.
#[derive(Clone)]
pub struct Remarks(mpsc::Sender<Remark>);

impl Remarks {
    pub fn channel() -> (Self, mpsc::Receiver<Remark>) {
        let (sender, receiver) = mpsc::channel(QUEUE_LENGTH);
        (Self(sender), receiver)
    }

    /// Never waits. Gives `false`, and drops the remark, if the queue is full or the history has stopped.
    pub fn record(&self, remark: Remark) -> bool {
        self.0.try_send(remark).is_ok()
    }
}
