//! Waiting on conditions.

use std::time::{Duration, Instant};

/// How long anything may take. It is generous, because only a failing test waits it out.
pub const PATIENCE: Duration = Duration::from_secs(120);

/// Asks `probe` until it has an answer.
pub async fn eventually<T>(what: &str, mut probe: impl AsyncFnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        if let Some(answer) = probe().await {
            return answer;
        }
        assert!(start.elapsed() < PATIENCE, "gave up waiting for {what}");
        tokio::time::sleep((start.elapsed() / 10).clamp(Duration::from_millis(5), Duration::from_millis(200))).await;
    }
}

/// Asks `condition` until it holds.
pub async fn until(what: &str, mut condition: impl AsyncFnMut() -> bool) {
    eventually(what, async move || condition().await.then_some(())).await
}
