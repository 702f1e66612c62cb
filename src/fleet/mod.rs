//! The indexed inventory of clusters, sets and bindings.

mod amounts;
mod facts;
mod index;
mod ledger;
mod load;
mod tenancy;

use std::sync::Arc;

use roaring::RoaringBitmap;
use rustc_hash::FxHashMap;

use amounts::Columns;
pub use facts::{Fact, Readers, cluster_changes, score_changes};
use index::LabelIndex;
pub use ledger::{Booking, Holder, Ledger, Shortage, allocatable};
pub use load::{Load, OthersLoad};
pub use tenancy::{Scope, Tenancy};

use crate::api::keys;
use crate::model::{Cluster, Labels, Name, ScoreCard, Selector, Taint};

/// A small number that stands for a cluster's name, in one [`Fleet`] and its copies.
pub type ClusterId = u32;
pub type Clusters = RoaringBitmap;

/// All that is known under one cluster name. Decisions and scores can name a cluster that does not exist.
#[derive(Clone, Debug, Default)]
pub struct Member {
    pub id: ClusterId,
    pub name: Name,
    pub cluster: Option<Arc<Cluster>>,
    pub scores: Vec<Arc<ScoreCard>>,
}

impl Member {
    pub fn score_card(&self, resource: &str) -> Option<&Arc<ScoreCard>> {
        self.scores.iter().find(|card| card.meta.key.name == resource)
    }
}

/// A cluster that exists and is not being deleted.
#[derive(Clone, Copy)]
pub struct Candidate<'a> {
    pub id: ClusterId,
    pub cluster: &'a Cluster,
    pub member: &'a Member,
}

/// Whether each of the candidates, which are in the order of their ids, is one of `clusters`.
pub fn are_among(candidates: &[Candidate<'_>], clusters: &Clusters) -> impl Iterator<Item = bool> {
    let mut rest = clusters.iter().peekable();
    candidates.iter().map(move |candidate| {
        while rest.next_if(|&id| id < candidate.id).is_some() {}
        rest.peek() == Some(&candidate.id)
    })
}

/// Whether the hub itself sets this taint when it loses touch with a cluster.
pub fn is_health_taint(taint: &Taint) -> bool {
    taint.key == keys::UNREACHABLE || taint.key == keys::UNAVAILABLE
}

/// Copies share their parts until one of them changes.
#[derive(Clone, Default)]
pub struct Fleet {
    ids: Arc<FxHashMap<Name, ClusterId>>,
    members: Vec<Arc<Member>>,
    free: Vec<ClusterId>,
    live: Clusters,
    tainted: Clusters,
    unhealthy: Clusters,
    unreadable: Clusters,
    labels: LabelIndex,
    claims: LabelIndex,
    columns: Columns,
    pub tenancy: Tenancy,
}

impl Fleet {
    pub fn id(&self, name: &str) -> Option<ClusterId> {
        self.ids.get(name).copied()
    }

    pub fn member(&self, id: ClusterId) -> &Arc<Member> {
        &self.members[id as usize]
    }

    pub fn name(&self, id: ClusterId) -> &Name {
        &self.member(id).name
    }

    pub fn candidate(&self, id: ClusterId) -> Option<Candidate<'_>> {
        let member = self.member(id);
        member.cluster.as_deref().filter(|cluster| !cluster.meta.deleting).map(|cluster| Candidate {
            id,
            cluster,
            member,
        })
    }

    pub fn candidates<'a>(&'a self, ids: &'a Clusters) -> impl Iterator<Item = Candidate<'a>> {
        ids.iter().filter_map(|id| self.candidate(id))
    }

    /// The clusters that exist and are not being deleted.
    pub fn live(&self) -> &Clusters {
        &self.live
    }

    /// The live clusters with any taint.
    pub fn tainted(&self) -> &Clusters {
        &self.tainted
    }

    /// The live clusters with a health taint.
    pub fn unhealthy(&self) -> &Clusters {
        &self.unhealthy
    }

    /// The clusters that exist but cannot be decoded. They stay wherever they are, and go nowhere new.
    pub fn unreadable(&self) -> &Clusters {
        &self.unreadable
    }

    /// Those of `among` that match both selectors.
    pub fn matching(&self, among: &Clusters, labels: &Selector, claims: &Selector) -> Clusters {
        let mut matches = among.clone();
        self.labels.retain(labels, &mut matches);
        self.claims.retain(claims, &mut matches);
        matches
    }

    pub fn sorted_by_name(&self, ids: &Clusters) -> Vec<ClusterId> {
        let mut ids: Vec<_> = ids.iter().collect();
        ids.sort_unstable_by_key(|&id| self.name(id));
        ids
    }

    pub fn intern(&mut self, name: &Name) -> ClusterId {
        if let Some(id) = self.id(name) {
            return id;
        }
        let id = self.free.pop().unwrap_or_else(|| {
            self.members.push(Arc::default());
            self.members.len() as ClusterId - 1
        });
        self.members[id as usize] = Arc::new(Member { id, name: name.clone(), ..Member::default() });
        Arc::make_mut(&mut self.ids).insert(name.clone(), id);
        id
    }

    /// Returns the cluster's previous state.
    pub fn set_cluster(&mut self, id: ClusterId, cluster: Option<Arc<Cluster>>) -> Option<Arc<Cluster>> {
        let before = std::mem::replace(&mut self.member_mut(id).cluster, cluster.clone());
        let none = Labels::default();
        let (old, new) = (before.as_deref(), cluster.as_deref());
        self.labels.update(id, old.map_or(&none, |c| &c.labels), new.map_or(&none, |c| &c.labels));
        self.claims.update(id, old.map_or(&none, |c| &c.claims), new.map_or(&none, |c| &c.claims));
        if old.map(|c| &c.rankable) != new.map(|c| &c.rankable) {
            self.columns = Columns::default();
        }

        let live = new.filter(|cluster| !cluster.meta.deleting);
        include(&mut self.live, id, live.is_some());
        include(&mut self.tainted, id, live.is_some_and(|cluster| !cluster.taints.is_empty()));
        include(&mut self.unhealthy, id, live.is_some_and(|cluster| cluster.taints.iter().any(is_health_taint)));
        self.unreadable.remove(id);
        before
    }

    pub fn mark_unreadable(&mut self, id: ClusterId) {
        self.unreadable.insert(id);
    }

    /// Returns the card's previous state.
    pub fn set_scores(
        &mut self,
        id: ClusterId,
        resource: &str,
        card: Option<Arc<ScoreCard>>,
    ) -> Option<Arc<ScoreCard>> {
        let cards = &mut self.member_mut(id).scores;
        let before = cards.iter().position(|card| card.meta.key.name == resource).map(|at| cards.swap_remove(at));
        cards.extend(card);
        before
    }

    /// Frees the ids of the names that neither an object nor `in_use` refers to.
    pub fn forget_unused(&mut self, in_use: &Clusters) {
        let unused = |member: &Member| {
            member.cluster.is_none()
                && member.scores.is_empty()
                && !in_use.contains(member.id)
                && !self.unreadable.contains(member.id)
        };
        let forgotten: Vec<_> = self.ids.values().copied().filter(|&id| unused(&self.members[id as usize])).collect();
        for id in forgotten {
            Arc::make_mut(&mut self.ids).remove(&self.members[id as usize].name);
            self.free.push(id);
        }
    }

    /// Always a fresh allocation while anyone holds the old one, so that a holder can tell that it is out of date.
    fn member_mut(&mut self, id: ClusterId) -> &mut Member {
        Arc::make_mut(&mut self.members[id as usize])
    }
}

/// Puts `id` into the set, or takes it out.
pub fn include(set: &mut Clusters, id: ClusterId, wanted: bool) {
    if wanted {
        set.insert(id);
    } else {
        set.remove(id);
    }
}
