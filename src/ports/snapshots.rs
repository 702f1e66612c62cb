//! Read access to the scheduler's state.

use tokio::sync::{mpsc, oneshot};

use crate::engine::Engine;

pub type SnapshotRequests = mpsc::Receiver<oneshot::Sender<Engine>>;

/// Gives out copies of the engine. A copy is cheap, and nothing done to it touches or delays scheduling.
#[derive(Clone)]
pub struct Snapshots(mpsc::Sender<oneshot::Sender<Engine>>);

#[derive(Clone, Copy, Debug, thiserror::Error)]
#[error("the hub has not loaded its inventory yet, or is stopping")]
pub struct NotReady;

impl Snapshots {
    pub fn channel() -> (Self, SnapshotRequests) {
        let (sender, requests) = mpsc::channel(16);
        (Self(sender), requests)
    }

    pub async fn take(&self) -> Result<Engine, NotReady> {
        let (reply, answer) = oneshot::channel();
        self.0.send(reply).await.map_err(|_| NotReady)?;
        answer.await.map_err(|_| NotReady)
    }
}
