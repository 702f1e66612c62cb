//! Lets one allocation serve all the objects that repeat a label key, a claim, a condition or a list of clusters.

use std::cell::RefCell;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use rustc_hash::FxHasher;

use super::{Document, Entry, Name, NameMap, SLICE_CAPACITY};

/// Unique values, such as UIDs, pass through too, so each table is bounded: a value displaces the one in its slot.
const SLOTS: usize = 4_096;
/// A list has kilobytes, and stays allocated while it is in the table.
const LIST_SLOTS: usize = 512;
/// Anything longer is hardly ever repeated, and would make a table large.
const LONGEST_TEXT: usize = 320;

thread_local! {
    static TEXTS: RefCell<Vec<Name>> = RefCell::new(vec![Name::default(); SLOTS]);
    static MAPS: RefCell<Vec<NameMap<Document>>> = RefCell::new(vec![NameMap::default(); SLOTS]);
    static LISTS: RefCell<Vec<Arc<[Entry]>>> = RefCell::new(vec![Arc::default(); LIST_SLOTS]);
}

pub(super) fn text(text: &str) -> Name {
    /// A [`Name`] holds anything shorter in itself.
    const WORTH_SHARING: std::ops::RangeInclusive<usize> = 24..=LONGEST_TEXT;
    if !WORTH_SHARING.contains(&text.len()) {
        return text.into();
    }
    let mut hasher = FxHasher::default();
    text.hash(&mut hasher);
    TEXTS.with_borrow_mut(|texts| recent(texts, &hasher, text))
}

pub(super) fn map(map: NameMap<Document>) -> NameMap<Document> {
    /// Labels and annotations, which are the larger maps, differ from cluster to cluster.
    const MOST_ENTRIES: usize = 8;
    if map.len() > MOST_ENTRIES || map.iter().any(|(key, _)| key.len() > LONGEST_TEXT) {
        return map;
    }
    let mut hasher = FxHasher::default();
    for (key, value) in map.iter() {
        match value {
            Document::Text(text) if text.len() <= LONGEST_TEXT => (key, text).hash(&mut hasher),
            Document::Text(_) | Document::List(_) | Document::Map(_) => return map.clone(),
            _ => key.hash(&mut hasher),
        }
    }
    MAPS.with_borrow_mut(|maps| recent(maps, &hasher, map))
}

/// Placements that select the same clusters have the same slices.
pub(super) fn entries(entries: Arc<[Entry]>) -> Arc<[Entry]> {
    let is_long = |entry: &Entry| entry.cluster_name.len() + entry.reason().len() > LONGEST_TEXT;
    if entries.len() > SLICE_CAPACITY || entries.iter().any(is_long) {
        return entries;
    }
    let mut hasher = FxHasher::default();
    entries.iter().for_each(|entry| entry.cluster_name.hash(&mut hasher));
    LISTS.with_borrow_mut(|lists| recent(lists, &hasher, entries))
}

fn recent<Kept: Clone + PartialEq<New>, New: Into<Kept>>(slots: &mut [Kept], hasher: &FxHasher, new: New) -> Kept {
    let slot = &mut slots[hasher.finish() as usize % slots.len()];
    if *slot != new {
        *slot = new.into();
    }
    slot.clone()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_lists_of_a_usual_size_stay_allocated() {
        for (count, reason, is_kept) in [(100, 8, true), (101, 8, false), (1, 1_000, false)] {
            let entry = Entry::new("east".into(), "r".repeat(reason).into(), None);
            let list = Arc::downgrade(&entries(vec![entry; count].into()));
            assert_eq!(list.strong_count() > 0, is_kept, "{count} entries, reasons of {reason} bytes");
        }
    }
}
