//! A small, sorted map from names.

use std::sync::Arc;

use itertools::{EitherOrBoth, Itertools};

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::Name;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct NameMap<V>(Arc<[(Name, V)]>);

/// Labels, claims or annotations.
pub type Labels = NameMap<Name>;

impl<V> NameMap<V> {
    pub fn get(&self, key: &str) -> Option<&V> {
        // Equality starts with the lengths, so on a usual handful of keys a scan beats a search.
        if self.0.len() <= 32 {
            return self.0.iter().find(|(name, _)| name.as_str() == key).map(|(_, value)| value);
        }
        self.0.binary_search_by(|(name, _)| name.as_str().cmp(key)).ok().map(|at| &self.0[at].1)
    }

    /// In the order of the keys.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&Name, &V)> + Clone {
        self.0.iter().map(|(key, value)| (key, value))
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Each key whose value differs, with the value here and the value in `after`.
    pub fn changes<'a>(&'a self, after: &'a Self) -> impl Iterator<Item = (&'a Name, Option<&'a V>, Option<&'a V>)>
    where
        V: PartialEq,
    {
        self.iter().merge_join_by(after.iter(), |old, new| old.0.cmp(new.0)).filter_map(|pair| match pair {
            EitherOrBoth::Both((key, old), (_, new)) => (old != new).then_some((key, Some(old), Some(new))),
            EitherOrBoth::Left((key, old)) => Some((key, Some(old), None)),
            EitherOrBoth::Right((key, new)) => Some((key, None, Some(new))),
        })
    }
}

impl<V> Default for NameMap<V> {
    fn default() -> Self {
        Self(Arc::default())
    }
}

/// Of two entries with one key, the later wins.
impl<K: Into<Name>, V> FromIterator<(K, V)> for NameMap<V> {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(pairs: I) -> Self {
        let mut pairs: Vec<(Name, V)> = pairs.into_iter().map(|(key, value)| (key.into(), value)).collect();
        if !pairs.is_sorted_by(|a, b| a.0 < b.0) {
            pairs.reverse();
            pairs.sort_by(|a, b| a.0.cmp(&b.0));
            pairs.dedup_by(|later, first| later.0 == first.0);
        }
        Self(pairs.into())
    }
}

impl<V: Serialize> Serialize for NameMap<V> {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        to.collect_map(self.iter())
    }
}

impl<'de, V: Deserialize<'de>> Deserialize<'de> for NameMap<V> {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        Ok(std::collections::BTreeMap::<Name, V>::deserialize(from)?.into_iter().collect())
    }
}
