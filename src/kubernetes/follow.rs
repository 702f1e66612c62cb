//! Lists a collection, then watches it for good.

use std::convert::Infallible;
use std::time::Duration;

use kube::Client;
use tokio::time::{Instant, sleep};

use super::list::{Collection, list};
use super::mirror::{Change, Decoder, Mirror};
use super::request::ApiError;
use super::watch::Watch;
use crate::model::{Arrival, Version};

pub enum News<T> {
    /// With these changes, of which there may be none, the collection is known as of `version`.
    Reached { changes: Vec<Change<T>>, version: Version, by: Arrival },
    /// The collection cannot be read, until the next [`News::Reached`]. Told once for each outage, and again if that
    /// turns out to be a lasting one.
    Lost(ApiError),
}

/// Never ends, and keeps trying through any failure, a missing CRD included.
pub async fn follow<D: Decoder>(
    client: &Client,
    collection: &Collection,
    decoder: D,
    mut tell: impl FnMut(News<D::Object>),
) -> Infallible {
    let mut mirror = Mirror::new(collection.kind, decoder);
    let (mut version, mut lost, mut backoff) = (Version::default(), None, Backoff::default());
    loop {
        // A list follows each outage: a server that comes back may have been restored, and a watch would not notice.
        let error = match list(client, collection, &mirror, version).await {
            Ok((snapshot, listed)) => {
                if listed < version {
                    tracing::warn!(kind = collection.kind, "the API server has gone back in time, as after a restore");
                }
                (version, lost) = (listed, None);
                tell(News::Reached { changes: mirror.replace(snapshot), version, by: Arrival::List });
                watch(client, collection, &mut mirror, &mut version, &mut tell).await
            }
            Err(error) => error,
        };
        if error.code() != Some(EXPIRED) && lost < Some(error.is_lasting()) {
            lost = Some(error.is_lasting());
            tell(News::Lost(error));
        }
        backoff.wait().await;
    }
}

/// The server no longer has the changes since the version that was asked for.
pub(super) const EXPIRED: u16 = 410;

/// Watches, and watches again, until only a list can help.
async fn watch<D: Decoder>(
    client: &Client,
    collection: &Collection,
    mirror: &mut Mirror<D>,
    version: &mut Version,
    tell: &mut impl FnMut(News<D::Object>),
) -> ApiError {
    let mut backoff = Backoff::default();
    loop {
        let mut watch = match Watch::open(client, collection, *version).await {
            Ok(watch) => watch,
            Err(error) => return error,
        };
        loop {
            let mut changes = Vec::new();
            match watch.next_batch(|json, deleted| mirror.see(json, deleted, &mut changes)).await {
                Ok(true) => *version = watch.version,
                Ok(false) => break,
                Err(error) => return error,
            }
            tell(News::Reached { changes, version: *version, by: Arrival::Watch });
        }
        backoff.wait().await;
    }
}

/// Pauses between attempts: not at all after one that lasted, and ever longer while they end at once.
#[derive(Default)]
pub(super) struct Backoff {
    pause: Duration,
    attempt_started: Option<Instant>,
}

impl Backoff {
    const SHORTEST: Duration = Duration::from_millis(50);
    const LONGEST: Duration = Duration::from_secs(2);

    pub async fn wait(&mut self) {
        if self.attempt_started.is_none_or(|started| started.elapsed() > Self::LONGEST * 5) {
            self.pause = Duration::ZERO;
        } else {
            self.pause = (self.pause * 2).clamp(Self::SHORTEST, Self::LONGEST);
            sleep(self.pause.mul_f64(0.5 + fastrand::f64() / 2.0)).await;
        }
        self.attempt_started = Some(Instant::now());
    }
}

#[cfg(test)]
mod tests;
