//! Lets one allocation serve every cluster that repeats a label key, a claim, a condition or a size.

use std::cell::RefCell;
use std::hash::{Hash, Hasher};

use rustc_hash::FxHasher;

use crate::model::{Document, Name, NameMap};

/// Unique values, such as UIDs, pass through too, so each table is bounded: a value displaces the one in its slot.
const SLOTS: usize = 4_096;

thread_local! {
    static TEXTS: RefCell<Vec<Name>> = RefCell::new(vec![Name::default(); SLOTS]);
    static MAPS: RefCell<Vec<NameMap<Document>>> = RefCell::new(vec![NameMap::default(); SLOTS]);
}

pub(super) fn text(text: &str) -> Name {
    /// A [`Name`] holds anything shorter in itself, and anything longer is hardly ever repeated.
    const WORTH_SHARING: std::ops::RangeInclusive<usize> = 24..=320;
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
    const LONGEST_TEXT: usize = 320;
    if map.len() > MOST_ENTRIES {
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

fn recent<Kept: Clone + PartialEq<New>, New: Into<Kept>>(slots: &mut [Kept], hasher: &FxHasher, new: New) -> Kept {
    let slot = &mut slots[hasher.finish() as usize % SLOTS];
    if *slot != new {
        *slot = new.into();
    }
    slot.clone()
}
