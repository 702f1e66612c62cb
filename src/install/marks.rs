//! The annotations that say who schedules a Placement.

use anyhow::{Context, ensure};
use serde_json::{Value, json};

use super::cluster::despite_conflicts;
use super::rollout::condition;
use super::{Cluster, Id};
use crate::api::keys::{SCHEDULER, SCHEDULING_DISABLED};
use crate::engine::EVICTIONS_HELD;
use crate::model::{HUB_NAME, Key, Kind};

const HANDING_OVER: &str = "placement-hub-takeover";
const HANDING_BACK: &str = "placement-hub-handback";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Marks {
    /// Whoever holds OCM's Lease schedules it.
    None,
    /// Neither schedules it, so that OCM's controller can finish before this hub begins.
    HandingOver,
    HandedOver,
    /// Neither this hub nor OCM's controller schedules it, so that `handback` alone writes its slices.
    HandingBack,
    /// A third party writes its decisions.
    Disabled,
}

impl Marks {
    pub async fn read(cluster: &Cluster, key: &Key) -> anyhow::Result<Self> {
        Ok(Self::of(&placement(cluster, key).await?))
    }

    fn of(placement: &Value) -> Self {
        let annotation = |key| placement["metadata"]["annotations"][key].as_str().unwrap_or_default();
        match (annotation(SCHEDULING_DISABLED).eq_ignore_ascii_case("true"), annotation(SCHEDULER)) {
            (false, _) => Self::None,
            (true, HANDING_OVER) => Self::HandingOver,
            (true, HUB_NAME) => Self::HandedOver,
            (true, HANDING_BACK) => Self::HandingBack,
            (true, _) => Self::Disabled,
        }
    }

    /// Sets both annotations in one write. Refuses a Placement of a third party.
    pub async fn put(self, cluster: &Cluster, key: &Key) -> anyhow::Result<()> {
        let (disabled, scheduler) = match self {
            Self::None => (None, None),
            Self::HandingOver => (Some("true"), Some(HANDING_OVER)),
            Self::HandedOver => (Some("true"), Some(HUB_NAME)),
            Self::HandingBack => (Some("true"), Some(HANDING_BACK)),
            Self::Disabled => (Some("true"), None),
        };
        despite_conflicts(async || {
            let live = placement(cluster, key).await?;
            Self::of(&live).refuse_third_party(key)?;
            let annotations = json!({SCHEDULING_DISABLED: disabled, SCHEDULER: scheduler});
            let metadata = json!({"resourceVersion": live["metadata"]["resourceVersion"], "annotations": annotations});
            cluster.patch(&Id::of(&live), &json!({"metadata": metadata})).await.map(drop)
        })
        .await
    }

    pub fn refuse_third_party(self, key: &Key) -> anyhow::Result<Self> {
        ensure!(
            self != Self::Disabled,
            "another controller writes the decisions of {key}, as {SCHEDULING_DISABLED} says"
        );
        Ok(self)
    }
}

fn id(key: &Key) -> Id {
    Id::new(Kind::Placement.api_version(), Kind::Placement.name(), &key.namespace, &key.name)
}

async fn placement(cluster: &Cluster, key: &Key) -> anyhow::Result<Value> {
    super::options::name("the Placement's namespace", &key.namespace, false)?;
    super::options::name("the Placement", &key.name, true)?;
    cluster.get(&id(key)).await?.with_context(|| format!("there is no Placement {key}"))
}

/// What an operator needs to know of all Placements.
#[derive(Default)]
pub struct Placements {
    pub count: usize,
    /// With those that are on their way over or back.
    pub handed_over: Vec<Key>,
    /// Those that nobody schedules until a `takeover` ends.
    pub handing_over: Vec<Key>,
    /// Those that nobody schedules until a `handback` ends.
    pub handing_back: Vec<Key>,
    /// Where the eviction brake holds clusters.
    pub holding: Vec<Key>,
}

impl Placements {
    pub async fn list(cluster: &Cluster) -> anyhow::Result<Self> {
        let all = cluster.list(&id(&Key::default()), "").await?;
        let keys = |test: fn(&Value) -> bool| {
            all.iter()
                .filter(|placement| test(placement))
                .map(Id::of)
                .map(|id| Key::new(id.namespace, id.name))
                .collect()
        };
        Ok(Self {
            count: all.len(),
            handed_over: keys(|placement| !matches!(Marks::of(placement), Marks::None | Marks::Disabled)),
            handing_over: keys(|placement| Marks::of(placement) == Marks::HandingOver),
            handing_back: keys(|placement| Marks::of(placement) == Marks::HandingBack),
            holding: keys(|placement| condition(placement, EVICTIONS_HELD)["status"] == "True"),
        })
    }
}
