//! Which clusters a tenant may see: those that were bound to the Placement's namespace at the time in question.

use std::collections::BTreeSet;
use std::collections::hash_map::Entry;

use itertools::Itertools;
use jiff::SignedDuration;
use rustc_hash::{FxHashMap, FxHashSet};

use super::links::Links;
use super::{Audit, Change, Result, Viewer};
use crate::history::moment::Moment;
use crate::history::store::{ChangeRow, PlacementId, PlacementRow, Session};
use crate::model::{Cause, Direction, Name};

/// Another controller may select a new cluster a moment before this hub's watch shows that it is bound.
const WATCH_SKEW: SignedDuration = SignedDuration::from_secs(1);
/// A cause may be that a cluster has just stopped being bound.
const CAUSE_DELAY: SignedDuration = SignedDuration::from_mins(-1);

pub(super) struct Sight {
    /// Whoever may get every ManagedCluster learns nothing from a name.
    everything: bool,
    links: Links,
}

impl Audit {
    pub(super) async fn sight(&self, viewer: &dyn Viewer) -> Result<Sight> {
        Ok(Sight { everything: viewer.may_get_clusters("").await?, links: Links::new(&self.links) })
    }
}

impl Sight {
    /// Loads what is needed to judge these clusters in these namespaces.
    pub async fn learn(&mut self, session: &mut Session, namespaces: Vec<&Name>, clusters: Vec<&Name>) -> Result<()> {
        if self.everything { Ok(()) } else { self.links.load(session, namespaces, clusters).await }
    }

    pub fn sees(&self, namespace: &Name, cluster: &Name, at: Moment) -> bool {
        self.sees_between(namespace, cluster, at, at)
    }

    /// The changes as the viewer may see them, without those of which nothing is left.
    ///
    /// A cluster often leaves because it is no longer bound, so a removal shows if the stay that it ends did.
    pub async fn changes(&mut self, session: &mut Session, rows: Vec<ChangeRow>) -> Result<Vec<Change>> {
        let placements = session.placements_by_id(&rows.iter().map(|row| row.placement).collect()).await?;
        let placements: FxHashMap<PlacementId, PlacementRow> =
            placements.into_iter().map(|row| (row.id, row)).collect();
        let join =
            |row: ChangeRow| placements.get(&row.placement).map(|placement| (placement, Change::new(row, placement)));
        let changes = rows.into_iter().filter_map(join).collect_vec();
        if self.everything {
            return Ok(changes.into_iter().map(|(_, change)| change).collect());
        }
        let clusters = changes.iter().flat_map(|(_, change)| change.clusters().chain(change.cause.cluster())).collect();
        self.learn(session, placements.values().map(|row| &row.namespace).collect(), clusters).await?;

        let mut visible = Vec::new();
        for (placement, mut change) in changes {
            let (namespace, at) = (&placement.namespace, Moment(change.id));
            let mut staying: FxHashMap<Moment, BTreeSet<Name>> = FxHashMap::default();
            let mut left_unseen = FxHashSet::default();
            for cluster in &change.removed {
                let ends =
                    self.links.bound(namespace, cluster).filter(|(since, _)| *since <= at).map(|(_, until)| until);
                let seen = match ends.max() {
                    None => false,
                    Some(until) if until >= at => true,
                    Some(until) => match staying.entry(until) {
                        Entry::Occupied(known) => known.get().contains(cluster),
                        Entry::Vacant(slot) => {
                            slot.insert(session.staying(placement, until, at).await?).contains(cluster)
                        }
                    },
                };
                if !seen {
                    left_unseen.insert(cluster.clone());
                }
            }
            change.retain(|direction, cluster| match direction {
                Direction::Added => self.sees_between(namespace, cluster, at, at.plus(WATCH_SKEW)),
                Direction::Removed => !left_unseen.contains(cluster),
            });
            let known = |cluster| {
                change.clusters().contains(cluster) || self.sees_between(namespace, cluster, at.plus(CAUSE_DELAY), at)
            };
            if !change.cause.cluster().is_none_or(known) {
                change.cause = Cause::Unknown;
            }
            if change.clusters().next().is_some() {
                visible.push(change);
            }
        }
        Ok(visible)
    }

    fn sees_between(&self, namespace: &Name, cluster: &Name, from: Moment, to: Moment) -> bool {
        self.everything || self.links.bound(namespace, cluster).any(|(since, until)| since <= to && until > from)
    }
}
