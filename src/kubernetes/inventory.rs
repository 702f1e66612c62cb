//! The six kinds that scheduling reads.

use std::convert::Infallible;
use std::time::Duration;

use anyhow::bail;
use futures::StreamExt;
use futures::future::join_all;
use futures::stream::BoxStream;
use itertools::Itertools;

use super::client::Connection;
use super::follow::{Backoff, EXPIRED, News, follow};
use super::list::{Collection, head};
use super::mirror::{Change, Decoder};
use super::request::{ApiError, within};
use super::watch::Watch;
use crate::api::GROUP;
use crate::model::{Arrival, Kind, Meta, Object, Update, Version};
use crate::ports::{Batch, DecisionLog};

#[derive(Clone)]
pub struct Inventory(Connection);

impl Inventory {
    /// Fails, with the cause, unless the server answers and lets this user list each kind.
    pub async fn open(connection: Connection) -> anyhow::Result<Self> {
        let Connection { client, server } = &connection;
        let probe = async |kind| within(Duration::from_secs(20), head(client, &collection(kind))).await;
        let mut missing = Vec::new();
        for (kind, outcome) in Kind::ALL.into_iter().zip(join_all(Kind::ALL.map(probe)).await) {
            match outcome {
                Err(ApiError::Unanswered(cause)) => bail!("cannot reach the API server at {server}: {cause}"),
                Err(error) if error.code() == Some(401) => {
                    bail!("the API server at {server} rejects the credentials: {error}")
                }
                Err(error) if error.code() == Some(403) => bail!("cannot list {}s: {error}", kind.name()),
                Err(error) if error.code() == Some(404) => missing.push(kind),
                // A server that is busy or still starting is waited for.
                Ok(_) | Err(_) => {}
            }
        }
        if !missing.is_empty() {
            let crds = missing.iter().map(|kind| {
                let version = kind.api_version().trim_start_matches(GROUP);
                format!("{} ({}.{GROUP}{version})", kind.name(), kind.plural())
            });
            bail!(
                "the API server at {server} lacks the CRD of {}: install Open Cluster Management, or apply deploy/crds",
                crds.format(", ")
            );
        }
        Ok(Self(connection))
    }

    /// Sends every object of a kind, and then each change.
    pub async fn follow(&self, kind: Kind, mut send: impl FnMut(Batch)) -> Infallible {
        let mut lost = false;
        let tell = |news| match news {
            News::Reached { changes, version, by } => {
                if std::mem::take(&mut lost) {
                    tracing::info!(kind = kind.name(), "watching again");
                }
                send(batch(kind, changes, version, by));
            }
            News::Lost(error) => {
                lost = true;
                tracing::warn!(kind = kind.name(), %error, "cannot watch; trying again");
                send([Update::Lost(kind)].into());
            }
        };
        follow(&self.0.client, &collection(kind), kind, tell).await
    }
}

fn collection(kind: Kind) -> Collection {
    Collection { kind: kind.name(), path: format!("/apis/{}/{}", kind.api_version(), kind.plural()), selector: None }
}

fn batch(kind: Kind, changes: Vec<Change<Object>>, version: Version, by: Arrival) -> Batch {
    let updates = changes.into_iter().map(|change| match change {
        Change::Applied(object) => Update::Applied(object),
        Change::Deleted(object) => Update::Deleted(object),
        Change::Unreadable(meta) => Update::Unreadable(kind, meta),
        Change::UnreadableDeleted(meta) => Update::UnreadableDeleted(kind, meta),
    });
    updates.chain([Update::Reached { kind, version, by }]).collect()
}

impl Decoder for Kind {
    type Object = Object;

    fn decode(&self, json: &str) -> Result<Object, (Meta, String)> {
        Object::decode(*self, json).map_err(|error| (error.meta, error.problem))
    }

    fn meta(object: &Object) -> &Meta {
        object.meta()
    }
}

impl DecisionLog for Inventory {
    fn replay(&self, version: Version) -> BoxStream<'static, Batch> {
        let replay = Replay { client: self.0.client.clone(), version, watch: None, backoff: Backoff::default() };
        futures::stream::unfold(replay, async |mut replay| Some((replay.next().await?, replay))).boxed()
    }
}

struct Replay {
    client: kube::Client,
    version: Version,
    watch: Option<Watch>,
    backoff: Backoff,
}

impl Replay {
    async fn next(&mut self) -> Option<Batch> {
        loop {
            match self.attempt().await {
                Ok(batch) => return batch,
                Err(Some(error)) if error.code() == Some(EXPIRED) => return None,
                Err(_) => self.backoff.wait().await,
            }
        }
    }

    /// Gives nothing if the version has no place in the server's past, and fails without an error when a watch ends.
    async fn attempt(&mut self) -> Result<Option<Batch>, Option<ApiError>> {
        let decisions = collection(Kind::Decision);
        let mut watch = match self.watch.take() {
            Some(watch) => watch,
            // A watch from 0 starts anywhere, and one from the future just stays silent.
            None if self.version.0 == 0 || head(&self.client, &decisions).await?.version < self.version => {
                return Ok(None);
            }
            None => Watch::open(&self.client, &decisions, self.version).await?,
        };
        let mut changes = Vec::new();
        let see = |json: &str, deleted| {
            let (version, change) = match Kind::Decision.decode(json) {
                Ok(object) => {
                    (object.meta().version, if deleted { Change::Deleted(object) } else { Change::Applied(object) })
                }
                Err((meta, _)) => {
                    (meta.version, if deleted { Change::UnreadableDeleted(meta) } else { Change::Unreadable(meta) })
                }
            };
            changes.push(change);
            version
        };
        if !watch.next_batch(see).await? {
            return Err(None);
        }
        self.version = watch.version;
        self.watch = Some(watch);
        Ok(Some(batch(Kind::Decision, changes, self.version, Arrival::Watch)))
    }
}
