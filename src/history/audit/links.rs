//! Which clusters were in which sets, and which sets each namespace had bound.
//!
//! A tenant's page can name thousands of clusters, and reading their links would be most of its cost. So the links
//! are kept from one question to the next, for as long as the database has taken in no newer inventory.

use std::sync::Arc;

use itertools::Itertools;
use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use super::Result;
use crate::history::moment::Moment;
use crate::history::record::LinkKind;
use crate::history::store::{LinkRow, Session};
use crate::model::Name;

/// Of clusters and namespaces. This many take about 10 MiB.
const MOST_KEPT: usize = 40_000;

#[derive(Default)]
struct Known {
    /// The last inventory, which alone begins and ends links, and the retention's horizon.
    as_of: (Moment, Moment),
    of_cluster: FxHashMap<Name, Box<[LinkRow]>>,
    of_namespace: FxHashMap<Name, Box<[LinkRow]>>,
}

/// Copies share it. A question borrows all that it has, and those asked meanwhile begin with nothing.
#[derive(Clone, Default)]
pub(super) struct LinkCache(Arc<Mutex<Known>>);

/// The links that one question has needed.
pub(super) struct Links {
    cache: LinkCache,
    known: Option<Known>,
}

impl Links {
    pub fn new(cache: &LinkCache) -> Self {
        Self { cache: cache.clone(), known: None }
    }

    pub async fn load(&mut self, session: &mut Session, namespaces: Vec<&Name>, clusters: Vec<&Name>) -> Result<()> {
        let known = match &mut self.known {
            Some(known) => known,
            none => {
                let head = session.head().await?;
                let (as_of, kept) = ((head.inventory_at, head.begins_at), std::mem::take(&mut *self.cache.0.lock()));
                none.insert(if kept.as_of == as_of { kept } else { Known { as_of, ..Known::default() } })
            }
        };
        for (kind, subjects, table) in [
            (LinkKind::Binding, namespaces, &mut known.of_namespace),
            (LinkKind::Member, clusters, &mut known.of_cluster),
        ] {
            let unknown =
                subjects.into_iter().filter(|name| !table.contains_key(*name)).unique().cloned().collect_vec();
            if !unknown.is_empty() {
                let mut found =
                    session.links(kind, &unknown).await?.into_iter().into_group_map_by(|it| it.subject.clone());
                table.extend(
                    unknown.into_iter().map(|name| (name.clone(), found.remove(&name).unwrap_or_default().into())),
                );
            }
        }
        Ok(())
    }

    /// Each time in which the cluster was in a set that the namespace had bound.
    pub fn bound(&self, namespace: &Name, cluster: &Name) -> impl Iterator<Item = (Moment, Moment)> {
        let both = self.known.as_ref().and_then(|it| it.of_cluster.get(cluster).zip(it.of_namespace.get(namespace)));
        both.into_iter()
            .flat_map(|(members, bindings)| members.iter().cartesian_product(bindings))
            .filter(|(member, binding)| member.cluster_set == binding.cluster_set)
            .map(|(member, binding)| (member.since.max(binding.since), member.until.min(binding.until)))
            .filter(|(since, until)| since < until)
    }
}

impl Drop for Links {
    fn drop(&mut self) {
        if let Some(known) = self.known.take().filter(|it| it.of_cluster.len() + it.of_namespace.len() <= MOST_KEPT) {
            *self.cache.0.lock() = known;
        }
    }
}
