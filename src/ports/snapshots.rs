//! Access to the scheduler's state.

use jiff::Timestamp;
use tokio::sync::{mpsc, oneshot};

use crate::engine::Engine;

type Request = Box<dyn FnOnce(&mut Engine, Timestamp) + Send>;
pub type SnapshotRequests = mpsc::Receiver<Request>;

#[derive(Clone)]
pub struct Snapshots(mpsc::Sender<Request>);

#[derive(Clone, Copy, Debug, thiserror::Error)]
#[error("the hub has not loaded its inventory yet, or is stopping")]
pub struct NotReady;

impl Snapshots {
    pub fn channel() -> (Self, SnapshotRequests) {
        let (sender, requests) = mpsc::channel(16);
        (Self(sender), requests)
    }

    /// A copy of the engine. It is cheap, and nothing done to it touches or delays scheduling.
    pub async fn take(&self) -> Result<Engine, NotReady> {
        self.with(|engine, _| engine.snapshot()).await
    }

    /// Runs `work` on the engine itself, between two passes. Scheduling waits for it, so it must be short.
    pub async fn with<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Engine, Timestamp) -> T + Send + 'static,
    ) -> Result<T, NotReady> {
        let (reply, answer) = oneshot::channel();
        self.0.send(Box::new(|engine, now| _ = reply.send(work(engine, now)))).await.map_err(|_| NotReady)?;
        answer.await.map_err(|_| NotReady)
    }
}
