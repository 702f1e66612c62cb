//! From a label or claim to the clusters that have it.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::{ClusterId, Clusters, include};
use crate::model::{Labels, Name, Selector};

#[derive(Clone, Default)]
pub struct LabelIndex {
    keys: FxHashMap<Name, Arc<KeyIndex>>,
}

#[derive(Clone, Default)]
struct KeyIndex {
    any: Clusters,
    by_value: FxHashMap<Name, Holders>,
}

/// Names, ids and URLs each have one holder, which is most values in a fleet.
#[derive(Clone)]
enum Holders {
    One(ClusterId),
    Many(Box<Clusters>),
}

impl LabelIndex {
    pub fn update(&mut self, id: ClusterId, before: &Labels, after: &Labels) {
        for (key, old, new) in before.changes(after) {
            let index = Arc::make_mut(self.keys.entry(key.clone()).or_default());
            if let Some(value) = old {
                index.remove(value, id);
            }
            if let Some(value) = new {
                index.insert(value, id);
            }
            include(&mut index.any, id, new.is_some());
            if index.any.is_empty() {
                self.keys.remove(key);
            }
        }
    }

    pub fn retain(&self, selector: &Selector, clusters: &mut Clusters) {
        for requirement in &selector.0 {
            let holders = match (self.keys.get(&requirement.key), &requirement.values) {
                (None, _) => &Clusters::new(),
                (Some(index), None) => &index.any,
                (Some(index), Some(values)) => &index.holders(values),
            };
            if requirement.negated {
                *clusters -= holders;
            } else {
                *clusters &= holders;
            }
        }
    }
}

impl KeyIndex {
    fn holders(&self, values: &[Name]) -> Clusters {
        let mut all = Clusters::new();
        for holders in values.iter().filter_map(|value| self.by_value.get(value)) {
            match holders {
                Holders::One(id) => _ = all.insert(*id),
                Holders::Many(ids) => all |= &**ids,
            }
        }
        all
    }

    fn insert(&mut self, value: &Name, id: ClusterId) {
        match self.by_value.get_mut(value) {
            None => _ = self.by_value.insert(value.clone(), Holders::One(id)),
            Some(Holders::Many(ids)) => _ = ids.insert(id),
            Some(holders @ &mut Holders::One(first)) => *holders = Holders::Many(Box::new([first, id].into())),
        }
    }

    fn remove(&mut self, value: &Name, id: ClusterId) {
        match self.by_value.get_mut(value) {
            Some(Holders::Many(ids)) if ids.len() > 1 => _ = ids.remove(id),
            _ => _ = self.by_value.remove(value),
        }
    }
}
