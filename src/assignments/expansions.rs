//! The open expansion requests, as the Placements publish them.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde_json::json;
use tokio::sync::watch;

use crate::model::{Authority, Expansion, Key, Kind, Name, Object, PlacementRef, Update};
use crate::ports::{Remark, Remarks, Speaker, Updates};

#[derive(Clone, Debug, PartialEq)]
pub struct ExpansionRequest {
    pub placement: PlacementRef,
    pub expansion: Expansion,
}

#[derive(Default)]
pub(super) struct Expansions {
    open: BTreeMap<Key, ExpansionRequest>,
    by_cluster: BTreeSet<(Name, Key)>,
}

impl Expansions {
    /// Gives the request that the update closes, and the one that it opens.
    pub fn apply(&mut self, update: &Update) -> [Option<ExpansionRequest>; 2] {
        let (placement, expansion) = match update {
            Update::Applied(Object::Placement(placement)) => (placement, placement.expansion()),
            Update::Deleted(Object::Placement(placement)) => (placement, None),
            _ => return [None, None],
        };
        let key = &placement.meta.key;
        let opened = expansion.map(|expansion| ExpansionRequest { placement: placement.reference(), expansion });
        if self.open.get(key) == opened.as_ref() {
            return [None, None];
        }
        let closed = self.open.remove(key);
        if let Some(closed) = &closed {
            self.by_cluster.remove(&(closed.expansion.cluster.clone(), key.clone()));
        }
        if let Some(opened) = &opened {
            self.by_cluster.insert((opened.expansion.cluster.clone(), key.clone()));
            self.open.insert(key.clone(), opened.clone());
        }
        [closed, opened]
    }

    /// As [`Self::apply`], but gives the clusters whose answers may have changed, by a change of tenancy too.
    pub fn affected_by(&mut self, update: &Update) -> Vec<Name> {
        let mut clusters: Vec<_> = self.apply(update).into_iter().flatten().map(|it| it.expansion.cluster).collect();
        if let Update::Applied(object) | Update::Deleted(object) = update {
            let asked = |request: &ExpansionRequest| request.expansion.cluster.clone();
            match object {
                Object::Cluster(cluster) => clusters.extend(self.of(cluster.name()).next().map(asked)),
                Object::Placement(placement) => clusters.extend(self.open.get(&placement.meta.key).map(asked)),
                Object::ClusterSet(_) | Object::Binding(_) => clusters.extend(self.open.values().map(asked)),
                Object::Score(_) | Object::Decision(_) => {}
            }
        }
        clusters
    }

    pub fn of<'a>(&'a self, cluster: &'a Name) -> impl Iterator<Item = &'a ExpansionRequest> {
        let from = self.by_cluster.range((cluster.clone(), Key::default())..);
        from.take_while(move |(asked, _)| asked == cluster).map(|(_, key)| &self.open[key])
    }
}

/// Tells the history of each request that opens or closes while this replica leads.
pub async fn record_expansions(mut updates: Updates, authority: watch::Receiver<Authority>, remarks: Remarks) {
    let (mut expansions, mut listed) = (Expansions::default(), false);
    while let Some(batch) = updates.recv().await {
        for update in batch.iter() {
            // What the first list shows was opened under an earlier leader.
            listed |= matches!(update, Update::Reached { kind: Kind::Placement, .. });
            for (kind, request) in ["ExpansionClosed", "ExpansionRequested"].into_iter().zip(expansions.apply(update)) {
                let Some(request) = request.filter(|_| listed && *authority.borrow() > Authority::Nothing) else {
                    continue;
                };
                let Expansion { cluster, resource, amount, raised } = request.expansion;
                remarks.record(Remark {
                    at: Timestamp::now(),
                    kind: kind.into(),
                    cluster: Some(cluster),
                    placement: Some(request.placement),
                    speaker: Speaker::default(),
                    detail: json!({"resource": resource, "amount": amount, "raised": raised}),
                });
            }
        }
    }
}
