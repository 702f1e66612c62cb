//! Works out what an API server would do if the files were applied to it, and everything else pruned.

use std::sync::Arc;

use itertools::Itertools;
use jiff::Timestamp;
use rustc_hash::FxHashSet;

use super::files::Inventory;
use super::record::Record;
use super::store::Store;
use crate::model::{Key, Kind, Object, Taint};

/// The changes that make the store match the inventory.
pub fn changes(store: &Store, inventory: &Inventory, now: Timestamp) -> Vec<Record> {
    let now = Timestamp::from_second(now.as_second()).unwrap_or(now);
    let (mut changes, mut created) = (Vec::new(), FxHashSet::default());
    let edited = inventory.iter().filter(|(id, definition)| {
        id.0 != Kind::Decision && store.get(id).is_none_or(|stored| stored.definition.as_ref() != Some(definition))
    });
    for (id, definition) in edited.sorted_by_key(|(id, _)| *id) {
        // It was decoded once already, when its file was read.
        let Ok(mut object) = definition.decode(id.0) else { continue };
        let mut before = store.get(id);
        if id.0 == Kind::Placement && before.is_none() {
            created.insert(id.1.clone());
        }
        // Another uid is another object. A Placement's slices stay, and are adopted as after a restore.
        changes.extend(before.take_if(|before| before.object.meta().uid != object.meta().uid).map(Record::deletion));
        carry_over(&mut object, before.map(|before| &before.object), now);
        changes.push(Record { object, definition: Some(definition.clone()), deleted: false });
    }

    let gone = store.records().filter(|(id, _)| id.0 != Kind::Decision && !inventory.contains_key(id)).collect_vec();
    changes.extend(gone.iter().map(|(_, record)| record.deletion()));
    let gone: FxHashSet<Key> =
        gone.iter().filter(|(id, _)| id.0 == Kind::Placement).map(|(id, _)| id.1.clone()).collect();
    changes.extend(store.records().filter(|(_, it)| is_slice_of(&it.object, &gone)).map(|(_, it)| it.deletion()));

    // Slices in the files are the starting state of a new Placement. From then on, the hub's own count.
    if !created.is_empty() {
        let seeds = inventory.iter().filter(|(id, _)| id.0 == Kind::Decision && store.get(id).is_none());
        let seeds = seeds.sorted_by_key(|(id, _)| *id).filter_map(|(_, seed)| seed.decode(Kind::Decision).ok());
        let seeds = seeds.filter(|seed| is_slice_of(seed, &created));
        changes.extend(seeds.map(|object| Record { object, definition: None, deleted: false }));
    }
    changes
}

fn is_slice_of(object: &Object, placements: &FxHashSet<Key>) -> bool {
    matches!(object, Object::Decision(slice) if slice.placement_key().is_some_and(|key| placements.contains(&key)))
}

/// Fills in what the server keeps across edits, and what OCM's webhook stamps on a new taint.
fn carry_over(object: &mut Object, before: Option<&Object>, now: Timestamp) {
    match object {
        Object::Placement(placement) => {
            let placement = Arc::make_mut(placement);
            if let Some(Object::Placement(before)) = before {
                placement.generation = before.generation.saturating_add((placement.spec != before.spec).into());
                placement.created = before.created;
                placement.status = before.status.clone();
            }
            placement.generation = placement.generation.max(1);
            placement.created.get_or_insert(now);
        }
        Object::Cluster(cluster) => {
            let known: &[Taint] = if let Some(Object::Cluster(before)) = before { &before.taints } else { &[] };
            for taint in Arc::make_mut(cluster).taints.iter_mut().filter(|taint| taint.time_added.is_none()) {
                let same =
                    known.iter().find(|it| (&it.key, &it.value, it.effect) == (&taint.key, &taint.value, taint.effect));
                taint.time_added = same.and_then(|same| same.time_added).or(Some(now));
            }
        }
        _ => {}
    }
}
