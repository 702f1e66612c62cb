//! Tells a replica that lags from an API server that was restored to an earlier state.

use std::collections::HashMap;

use futures::future::BoxFuture;
use tokio::sync::Mutex;
use tokio::time::Instant;

use crate::model::{Kind, Version};

type Probe = Box<dyn Fn(Kind) -> BoxFuture<'static, Option<Version>> + Send + Sync>;

pub struct Horizon {
    probe: Probe,
    /// The last result for each kind, and when it was asked for.
    known: Mutex<HashMap<Kind, (Instant, Option<Version>)>>,
}

impl Horizon {
    /// `probe` gives the API server's present version of a kind, if it can be reached.
    pub fn new(probe: impl Fn(Kind) -> BoxFuture<'static, Option<Version>> + Send + Sync + 'static) -> Self {
        Self { probe: Box::new(probe), known: Mutex::default() }
    }

    /// Whether the server lacks a version that a caller had seen by `seen`. Any later probe can tell, so a whole
    /// fleet shares a few.
    pub(super) async fn has_lost(&self, kind: Kind, version: Version, seen: Instant) -> bool {
        let mut known = self.known.lock().await;
        if known.get(&kind).is_none_or(|(asked, _)| *asked <= seen) {
            known.insert(kind, (Instant::now(), (self.probe)(kind).await));
        }
        known[&kind].1.is_some_and(|present| present < version)
    }
}
