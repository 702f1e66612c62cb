//! The strictest consumer of PlacementDecisions, checking each write.
//!
//! It follows etcd rather than the API server, so it misses no write while that restarts. It shares no decoding with
//! the hub.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::StreamExt;
use itertools::Itertools;
use placement_hub::api::{GROUP, keys};
use serde::Deserialize;
use serde_json::Value;
use tokio::sync::watch;
use tokio_util::task::AbortOnDropHandle;

use super::etcd::Stored;
use super::{ApiServer, PATIENCE};

#[derive(Clone, Debug, PartialEq)]
pub struct Slice {
    pub group_index: usize,
    pub group_name: String,
    pub clusters: Vec<String>,
}

/// A write after which a cluster could no longer be found.
#[derive(Clone, Debug, PartialEq)]
pub struct Removal {
    pub placement: String,
    pub cluster: String,
    /// The PlacementDecision that was written.
    pub by: String,
}

/// What a consumer knows. Placements and slices are named `namespace/name`.
#[derive(Default)]
pub struct View {
    /// By Placement, then by name.
    pub slices: HashMap<String, BTreeMap<String, Slice>>,
    pub statuses: HashMap<String, Value>,
    /// In order. Its length is a mark for [`Self::gaps_since`].
    pub removals: Vec<Removal>,
    pub longest_slice: usize,
    /// Writes to PlacementDecisions since the start.
    pub decision_writes: usize,
    pub last_write: Option<Instant>,
    /// When the visible clusters of any Placement last changed.
    pub last_move: Option<Instant>,
    visible: HashMap<String, BTreeSet<String>>,
    placement_of: HashMap<String, String>,
}

impl View {
    /// The clusters that are found by reading groups 0..k-1, where k counts the indexes, and one name for each.
    pub fn selected(&self, placement: &str) -> &BTreeSet<String> {
        static NONE: BTreeSet<String> = BTreeSet::new();
        self.visible.get(placement).unwrap_or(&NONE)
    }

    /// Whether the Placement has a status, and slices that agree with it.
    pub fn is_answered(&self, placement: &str) -> bool {
        self.slices.get(placement).is_some_and(|slices| !slices.is_empty())
            && self.statuses.get(placement).is_some_and(|status| {
                status["conditions"][0].is_object()
                    && status["numberOfSelectedClusters"].as_u64().unwrap_or(0) == self.selected(placement).len() as u64
            })
    }

    /// `null` if the Placement has none of that type.
    pub fn condition(&self, placement: &str, kind: &str) -> &Value {
        let conditions = self.statuses.get(placement).and_then(|status| status["conditions"].as_array());
        conditions.into_iter().flatten().find(|condition| condition["type"] == kind).unwrap_or(&Value::Null)
    }

    /// The clusters of each group, by its index and name.
    pub fn groups(&self, placement: &str) -> BTreeMap<(usize, String), BTreeSet<String>> {
        let mut groups = BTreeMap::<_, BTreeSet<_>>::new();
        for slice in self.slices.get(placement).into_iter().flat_map(BTreeMap::values) {
            groups.entry((slice.group_index, slice.group_name.clone())).or_default().extend(slice.clusters.clone());
        }
        groups
    }

    /// The Placements that have selected `cluster`.
    pub fn holders(&self, cluster: &str) -> Vec<String> {
        self.visible.iter().filter(|(_, clusters)| clusters.contains(cluster)).map(|(key, _)| key.clone()).collect()
    }

    /// The removals after `mark` of clusters that are selected now. Each told consumers to delete a workload.
    pub fn gaps_since(&self, mark: usize) -> Vec<Removal> {
        self.removals[mark..]
            .iter()
            .filter(|gone| self.selected(&gone.placement).contains(&gone.cluster))
            .cloned()
            .collect()
    }

    /// Whether every entry is visible, none is doubled, and no slice was ever too long. It should hold at rest.
    pub fn is_well_formed(&self) -> bool {
        let entries =
            |slices: &BTreeMap<String, Slice>| slices.values().map(|slice| slice.clusters.len()).sum::<usize>();
        self.longest_slice <= 100 && self.slices.iter().all(|(key, slices)| entries(slices) == self.selected(key).len())
    }

    fn see(&mut self, Stored { key, json }: Stored) {
        let (resource, key) = key.splitn(4, '/').nth(3).and_then(|rest| rest.split_once('/')).unwrap();
        self.last_write = Some(Instant::now());
        if resource == "placementdecisions" {
            self.see_slice(key, json.and_then(|json| serde_json::from_slice(&json).ok()));
        } else if let Some(json) = json {
            self.statuses.insert(key.into(), serde_json::from_slice::<WithStatus>(&json).unwrap().status);
        } else {
            self.statuses.remove(key);
        }
    }

    fn see_slice(&mut self, key: &str, decision: Option<Decision>) {
        self.decision_writes += 1;
        let before = self.placement_of.remove(key);
        if let Some(placement) = &before {
            self.slices.get_mut(placement).unwrap().remove(key);
        }
        let after = decision.and_then(|Decision { mut metadata, status }| {
            let placement = format!("{}/{}", key.split_once('/')?.0, metadata.labels.get(keys::PLACEMENT)?);
            let slice = Slice {
                group_index: metadata.labels.get(keys::GROUP_INDEX).and_then(|index| index.parse().ok()).unwrap_or(0),
                group_name: metadata.labels.remove(keys::GROUP_NAME).unwrap_or_default(),
                clusters: status.decisions.into_iter().flatten().map(|entry| entry.cluster_name).collect(),
            };
            self.longest_slice = self.longest_slice.max(slice.clusters.len());
            self.slices.entry(placement.clone()).or_default().insert(key.into(), slice);
            self.placement_of.insert(key.into(), placement.clone());
            Some(placement)
        });
        for placement in [before.filter(|before| Some(before) != after.as_ref()), after].into_iter().flatten() {
            self.read_again(placement, key);
        }
    }

    fn read_again(&mut self, placement: String, written: &str) {
        let slices = &self.slices[&placement];
        let mut names = HashMap::<usize, BTreeSet<&str>>::new();
        for slice in slices.values() {
            names.entry(slice.group_index).or_default().insert(&slice.group_name);
        }
        let readable = |slice: &&Slice| slice.group_index < names.len() && names[&slice.group_index].len() == 1;
        let now: BTreeSet<&String> = slices.values().filter(readable).flat_map(|slice| &slice.clusters).collect();
        let visible = self.visible.entry(placement.clone()).or_default();
        let differences = visible.iter().merge_join_by(now, Ord::cmp).filter(|pair| !pair.is_both());
        for cluster in differences.map(|pair| pair.reduce(|left, _| left).clone()).collect_vec() {
            self.last_move = Some(Instant::now());
            if visible.remove(&cluster) {
                self.removals.push(Removal { placement: placement.clone(), cluster, by: written.into() });
            } else {
                visible.insert(cluster);
            }
        }
    }
}

#[derive(Deserialize)]
struct WithStatus {
    #[serde(default)]
    status: Value,
}

#[derive(Deserialize)]
struct Decision {
    metadata: Metadata,
    #[serde(default)]
    status: Entries,
}

#[derive(Deserialize)]
struct Metadata {
    #[serde(default)]
    labels: HashMap<String, String>,
}

#[derive(Default, Deserialize)]
struct Entries {
    decisions: Option<Vec<Entry>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Entry {
    cluster_name: String,
}

pub struct Consumer {
    view: Arc<watch::Sender<View>>,
    follower: AbortOnDropHandle<()>,
}

impl Consumer {
    pub async fn start(api: &ApiServer) -> Self {
        // The prefix of both Placements and PlacementDecisions.
        let (stored, mut changes) = api.etcd.follow(&format!("/registry/{GROUP}/placement")).await;
        let mut view = View::default();
        stored.into_iter().for_each(|stored| view.see(stored));
        let view = Arc::new(watch::Sender::new(View { removals: Vec::new(), decision_writes: 0, ..view }));
        let shared = view.clone();
        let follower = tokio::spawn(async move {
            while let Some(batch) = changes.next().await {
                shared.send_modify(|view| batch.into_iter().for_each(|stored| view.see(stored)));
            }
        });
        Self { view, follower: AbortOnDropHandle::new(follower) }
    }

    /// Do not hold it across an `await`.
    pub fn view(&self) -> watch::Ref<'_, View> {
        assert!(!self.follower.is_finished(), "the consumer has lost its watch");
        self.view.borrow()
    }

    /// Whether `condition` came to hold within `limit`. It is tried after each write.
    pub async fn within(&self, limit: Duration, condition: impl FnMut(&View) -> bool) -> bool {
        tokio::time::timeout(limit, self.view.subscribe().wait_for(condition)).await.is_ok()
    }

    pub async fn until(&self, what: &str, condition: impl FnMut(&View) -> bool) {
        assert!(self.within(PATIENCE, condition).await, "gave up waiting for {what}");
    }

    /// Waits until the Placement selects exactly these, and its status agrees.
    pub async fn expect(&self, placement: &str, clusters: &[&str]) {
        let wanted: BTreeSet<String> = clusters.iter().map(|&name| name.into()).collect();
        if !self.within(PATIENCE, |view| *view.selected(placement) == wanted && view.is_answered(placement)).await {
            let view = self.view();
            panic!(
                "{placement} has {:?}, not {wanted:?}: {:?}",
                view.selected(placement),
                view.statuses.get(placement)
            );
        }
    }

    /// A point in time, for [`Self::assert_no_gaps_since`]. The start is 0.
    pub fn mark(&self) -> usize {
        self.view().removals.len()
    }

    pub fn assert_no_gaps_since(&self, mark: usize) {
        let gaps = self.view().gaps_since(mark);
        assert!(gaps.is_empty(), "clusters went missing on the way: {gaps:?}");
    }
}
