//! Questions about the present, answered within the caller's rights. Nothing here knows gRPC or HTTP.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use futures::future::try_join_all;
use itertools::Itertools;
use jiff::Timestamp;
use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio_util::sync::CancellationToken;

use crate::access::{Caller, PlacementScope, Refusal, Right};
use crate::engine::Engine;
use crate::engine::insight::{Comparison, Explanation, Insight, InsightError, Question, Scenario, Sight, Simulation};
use crate::manifests::{self, Limits};
use crate::model::{Key, Kind, Name, Object, Placement};
use crate::ports::Snapshots;

/// Each takes a thread, and its own copy of whatever it changes.
const MOST_AT_ONCE: usize = 3;
/// Fewer, so that no one caller shuts the others out.
const MOST_AT_ONCE_FOR_ONE: usize = 2;
/// For waiting for a turn, and again for the answer.
const TIME_LIMIT: Duration = Duration::from_secs(30);
/// A caller's own CEL gets less.
const PREVIEW_TIME_LIMIT: Duration = Duration::from_secs(10);
const REVIEWS_AT_ONCE: usize = 16;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum QueryError {
    #[error(transparent)]
    Refused(#[from] Refusal),
    #[error(transparent)]
    Unanswered(#[from] InsightError),
}

type Result<T> = std::result::Result<T, QueryError>;

/// A scenario as people write it: see [`crate::engine::insight::Edit`].
#[derive(Clone, Debug, Default)]
pub struct WhatIf {
    /// Each is YAML or JSON.
    pub manifests: Vec<String>,
    pub losses: Vec<String>,
    pub taints: Vec<String>,
    pub labels: Vec<String>,
}

/// Cheap to clone.
#[derive(Clone)]
pub struct Insights {
    snapshots: Snapshots,
    turns: Arc<Semaphore>,
    turns_by_user: Arc<Mutex<HashMap<Name, Weak<Semaphore>>>>,
}

impl Insights {
    pub fn new(snapshots: Snapshots) -> Self {
        Self { snapshots, turns: Semaphore::new(MOST_AT_ONCE).into(), turns_by_user: Arc::default() }
    }

    pub async fn explain(&self, caller: &Caller, key: &Key, question: Question) -> Result<Explanation> {
        require_get(caller, key).await?;
        let key = key.clone();
        self.ask(caller, TIME_LIMIT, move |insight| insight.explain(&key, &question)).await
    }

    /// `manifest` holds one Placement. An edit shows what the Placement has now, so it takes the right to get it too.
    pub async fn preview(&self, caller: &Caller, manifest: String, question: Question) -> Result<Explanation> {
        let Ok(Object::Placement(placement)) = self.read(caller, vec![manifest]).await?.into_iter().exactly_one()
        else {
            return Err(InsightError::Invalid("a preview takes one Placement, and nothing else".into()).into());
        };
        require_get(caller, &placement.meta.key).await?;
        self.preview_decoded(caller, placement, question).await
    }

    /// The Placement's own CEL can read anything about the bound clusters, so this takes the right to create it.
    pub(super) async fn preview_decoded(
        &self,
        caller: &Caller,
        placement: Arc<Placement>,
        question: Question,
    ) -> Result<Explanation> {
        caller.require(&create_in(&placement.meta.key.namespace)).await?;
        self.ask(caller, PREVIEW_TIME_LIMIT, move |insight| insight.preview(placement, &question)).await
    }

    pub async fn simulate(&self, caller: &Caller, what_if: WhatIf) -> Result<Simulation> {
        let WhatIf { manifests, losses, taints, labels } = what_if;
        let scenario = Scenario::parse(self.read(caller, manifests).await?, &losses, &taints, &labels)?;
        let placements = scenario.objects.iter().filter(|object| object.kind() == Kind::Placement);
        let edited: BTreeSet<_> = placements.map(|object| object.meta().key.namespace.clone()).collect();
        for namespace in &edited {
            caller.require(&create_in(namespace)).await?;
        }
        let sight = self.sight(caller, edited).await?;
        self.ask(caller, TIME_LIMIT, move |insight| insight.simulate(&scenario, &sight)).await
    }

    pub async fn compare(&self, caller: &Caller) -> Result<Comparison> {
        let sight = self.sight(caller, BTreeSet::new()).await?;
        self.ask(caller, TIME_LIMIT, move |insight| insight.compare(&sight)).await
    }

    /// Of `namespaces` and those that have a Placement, the ones in which the caller may get every Placement.
    pub async fn sight(&self, caller: &Caller, mut namespaces: BTreeSet<Name>) -> Result<Sight> {
        let every_cluster = caller.may_see_every_cluster().await?;
        if caller.may_get_placements(PlacementScope::Everywhere).await? {
            return Ok(Sight { namespaces: None, every_cluster });
        }
        namespaces.extend(self.snapshot().await?.placements().map(|view| view.placement().meta.key.namespace.clone()));
        let mut permitted = BTreeSet::new();
        for some in Vec::from_iter(namespaces).chunks(REVIEWS_AT_ONCE) {
            let verdicts = some.iter().map(|namespace| caller.may_get_placements(PlacementScope::Namespace(namespace)));
            let verdicts = try_join_all(verdicts).await?;
            permitted.extend(some.iter().zip(verdicts).filter(|&(_, may)| may).map(|(namespace, _)| namespace.clone()));
        }
        if permitted.is_empty() {
            let user = &caller.identity().user;
            return Err(Refusal::Denied(format!("{user} may not get placements in any namespace that has one")).into());
        }
        Ok(Sight { namespaces: Some(permitted), every_cluster })
    }

    pub(super) async fn snapshot(&self) -> Result<Engine> {
        Ok(self.snapshots.take().await.map_err(|not_ready| Refusal::Unavailable(not_ready.to_string()))?)
    }

    async fn read(&self, caller: &Caller, mut texts: Vec<String>) -> Result<Vec<Object>> {
        texts.retain(|text| !text.trim().is_empty());
        if texts.is_empty() {
            return Ok(Vec::new());
        }
        let read = move || {
            let mut objects = Vec::new();
            for (text, number) in texts.iter().zip(1..) {
                let name = if texts.len() == 1 { "manifest".into() } else { format!("manifest {number}") };
                let loaded = manifests::read_text(&name, text, Limits::QUERY);
                objects.extend(loaded.map_err(|problems| InsightError::Invalid(problems.to_string()))?.objects());
            }
            Ok(objects)
        };
        on_thread(self.turn(caller).await?, read).await
    }

    async fn ask<T: Send + 'static>(
        &self,
        caller: &Caller,
        limit: Duration,
        question: impl FnOnce(Insight) -> std::result::Result<T, InsightError> + Send + 'static,
    ) -> Result<T> {
        let turn = self.turn(caller).await?;
        let insight = Insight::new(self.snapshot().await?, Timestamp::now());
        let (deadline, abandoned) = (Instant::now() + limit, CancellationToken::new());
        let _if_the_caller_leaves = abandoned.clone().drop_guard();
        let insight = insight.giving_up_when(move || abandoned.is_cancelled() || Instant::now() >= deadline);
        on_thread(turn, move || question(insight)).await
    }

    async fn turn(&self, caller: &Caller) -> Result<Turn> {
        let own = {
            let mut by_user = self.turns_by_user.lock();
            by_user.retain(|_, turns| turns.strong_count() > 0);
            let entry = by_user.entry(caller.identity().user.clone()).or_default();
            let own = entry.upgrade().unwrap_or_else(|| Semaphore::new(MOST_AT_ONCE_FOR_ONE).into());
            *entry = Arc::downgrade(&own);
            own
        };
        let both = async { Some([own.acquire_owned().await.ok()?, self.turns.clone().acquire_owned().await.ok()?]) };
        let turn = tokio::time::timeout(TIME_LIMIT, both).await.ok().flatten();
        Ok(turn.ok_or_else(|| Refusal::Exhausted("the hub is busy with other questions; ask again later".into()))?)
    }
}

type Turn = [OwnedSemaphorePermit; 2];

/// The turn lasts as long as the thread works, whether or not the caller still waits.
async fn on_thread<T: Send + 'static>(
    turn: Turn,
    work: impl FnOnce() -> std::result::Result<T, InsightError> + Send + 'static,
) -> Result<T> {
    let answer = tokio::task::spawn_blocking(move || {
        let _turn = turn;
        work()
    });
    Ok(answer.await.map_err(|_| Refusal::Unavailable("the hub failed to work out the answer".into()))??)
}

async fn require_get(caller: &Caller, key: &Key) -> Result<()> {
    match caller.may_get_placements(PlacementScope::Named(key)).await? {
        true => Ok(()),
        false => Err(caller.denial(&Right::get(Kind::Placement, &key.namespace, &key.name)).into()),
    }
}

fn create_in(namespace: &str) -> Right {
    Right { verb: "create", kind: Kind::Placement, key: Key::new(namespace, "") }
}
