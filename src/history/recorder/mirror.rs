//! The objects that the history cares about, as the feed last showed them. They are shared, not copied.

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::history::moment::Moment;
use crate::history::names::Names;
use crate::history::record::{Inventory, LinkKind, Links, Slice, Snapshot, Spec};
use crate::model::{
    Arrival, Cluster, ClusterSet, Decision, Key, Kind, Membership, Name, Object, Placement, Update, Version,
};

#[derive(Default)]
pub struct Mirror {
    clusters: FxHashMap<Name, Arc<Cluster>>,
    /// A set that breaks keeps its last good selector here.
    sets: FxHashMap<Name, Arc<ClusterSet>>,
    bindings: FxHashSet<Key>,
    placements: FxHashMap<Key, Arc<Placement>>,
    slices: FxHashMap<Key, Arc<Decision>>,
    unreadable: FxHashSet<Key>,
    listed: FxHashSet<Kind>,
    lost: bool,
    version: Version,
    listed_at: Moment,
}

impl Mirror {
    pub fn is_current(&self) -> bool {
        let needed = [Kind::Cluster, Kind::ClusterSet, Kind::Binding, Kind::Placement, Kind::Decision];
        !self.lost && needed.iter().all(|kind| self.listed.contains(kind))
    }

    /// Applies the update. If `news` is given, adds to it what the update means to the history.
    pub fn apply(&mut self, update: &Update, at: Moment, news: Option<&mut Inventory>) {
        let (object, present) = match update {
            Update::Applied(object) => (object, true),
            Update::Deleted(object) => (object, false),
            _ => return self.note(update, at),
        };
        let key = &object.meta().key;
        match object {
            Object::Cluster(cluster) => {
                let old = replace(&mut self.clusters, &key.name, present.then_some(cluster));
                let new = present.then_some(&**cluster);
                let Some(news) = news.filter(|_| old.as_ref().map(|it| &it.labels) != new.map(|it| &it.labels)) else {
                    return;
                };
                for (name, set) in &self.sets {
                    let is_member = new.is_some_and(|cluster| set.contains(cluster));
                    // A set that was broken from the start may hold members that are not known here.
                    let was_member =
                        old.as_ref().is_some_and(|cluster| set.contains(cluster)) || (!present && is_broken(set));
                    if is_member != was_member {
                        link(news, is_member, LinkKind::Member, name, [key.name.as_str()].into_iter().collect());
                    }
                }
            }
            Object::ClusterSet(set) if present && is_broken(set) => {
                self.sets.entry(key.name.clone()).or_insert_with(|| set.clone());
            }
            Object::ClusterSet(set) => {
                let old = replace(&mut self.sets, &key.name, present.then_some(set));
                let new = present.then_some(&**set);
                if let Some(news) = news.filter(|_| old.as_ref().map(|it| &it.members) != new.map(|it| &it.members)) {
                    let is = |cluster: &Cluster| new.is_some_and(|set| set.contains(cluster));
                    let was =
                        |cluster: &Cluster| old.as_ref().is_some_and(|set| set.contains(cluster) || is_broken(set));
                    link(news, true, LinkKind::Member, &key.name, self.clusters_where(is));
                    link(news, false, LinkKind::Member, &key.name, self.clusters_where(|it| was(it) && !is(it)));
                }
            }
            Object::Binding(_) => {
                let changed = if present { self.bindings.insert(key.clone()) } else { self.bindings.remove(key) };
                if let Some(news) = news.filter(|_| changed) {
                    link(news, present, LinkKind::Binding, &key.name, [key.namespace.as_str()].into_iter().collect());
                }
            }
            Object::Placement(placement) => {
                // Its slices may go before it does, so it counts as deleted from when that is asked for.
                let new = Some(placement).filter(|_| present && !placement.meta.deleting);
                let old = replace(&mut self.placements, key, new);
                let Some(news) = news else { return };
                let same = old.as_ref().zip(new).filter(|(old, new)| old.meta.uid == new.meta.uid);
                news.deleted.extend(old.as_ref().filter(|_| same.is_none()).map(|old| old.reference()));
                if same.is_none_or(|(old, new)| old.generation != new.generation) {
                    news.specs.extend(new.map(|new| Spec::from(&**new)));
                }
            }
            Object::Decision(slice) => {
                self.unreadable.remove(key);
                replace(&mut self.slices, key, present.then_some(slice));
            }
            Object::Score(_) => {}
        }
    }

    pub fn inventory(&self, at: Moment) -> Inventory {
        let mut inventory = Inventory { at, complete: true, ..Inventory::default() };
        inventory.specs = self.placements.values().map(|placement| Spec::from(&**placement)).collect();
        for (name, set) in &self.sets {
            inventory.broken_sets.extend(is_broken(set).then(|| name.clone()));
            link(&mut inventory, true, LinkKind::Member, name, self.clusters_where(|cluster| set.contains(cluster)));
        }
        for Key { namespace, name } in &self.bindings {
            link(&mut inventory, true, LinkKind::Binding, name, [namespace.as_str()].into_iter().collect());
        }
        inventory
    }

    pub fn snapshot(&self, at: Moment, overflowed: bool) -> Snapshot {
        Snapshot {
            at,
            version: self.version,
            last_write: self.slices.values().map(|slice| slice.meta.version).max().unwrap_or_default(),
            listed_at: self.listed_at,
            overflowed,
            slices: self.slices.values().map(|slice| Slice::from(&**slice)).collect(),
            unreadable: self.unreadable.iter().cloned().collect(),
        }
    }

    fn note(&mut self, update: &Update, at: Moment) {
        match update {
            Update::Unreadable(Kind::Decision, meta) => _ = self.unreadable.insert(meta.key.clone()),
            Update::UnreadableDeleted(Kind::Decision, meta) => _ = self.unreadable.remove(&meta.key),
            Update::Lost(Kind::Decision) => self.lost = true,
            Update::Reached { kind, version, by } => {
                self.listed.insert(*kind);
                if *kind == Kind::Decision {
                    (self.version, self.lost) = (*version, false);
                    self.listed_at = if *by == Arrival::List { at } else { self.listed_at };
                }
            }
            _ => {}
        }
    }

    fn clusters_where(&self, test: impl Fn(&Cluster) -> bool) -> Names {
        self.clusters.iter().filter(|(_, cluster)| test(cluster)).map(|(name, _)| name.as_str()).collect()
    }
}

fn is_broken(set: &ClusterSet) -> bool {
    matches!(set.members, Membership::Broken(_))
}

fn replace<K: Clone + Eq + std::hash::Hash, V: Clone>(
    map: &mut FxHashMap<K, V>,
    key: &K,
    new: Option<&V>,
) -> Option<V> {
    match new {
        Some(new) => map.insert(key.clone(), new.clone()),
        None => map.remove(key),
    }
}

fn link(news: &mut Inventory, linked: bool, kind: LinkKind, set: &Name, subjects: Names) {
    if !subjects.is_empty() {
        (if linked { &mut news.linked } else { &mut news.unlinked }).push(Links { kind, set: set.clone(), subjects });
    }
}
