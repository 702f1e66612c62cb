//! Lists of names in one allocation, and text that every database takes.

use std::borrow::Cow;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

/// The longest name that Kubernetes allows.
const LONGEST_NAME: usize = 253;

/// Distinct [`storable_name`]s in order, separated by spaces.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Names(Arc<str>);

impl Names {
    pub fn iter(&self) -> impl Iterator<Item = &str> + Clone {
        self.0.split_terminator(' ')
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn len(&self) -> usize {
        self.0.bytes().filter(|byte| *byte == b' ').count() + usize::from(!self.is_empty())
    }

    pub fn contains(&self, name: &str) -> bool {
        self.iter().any(|listed| listed == name)
    }

    /// False if all of its names lie to one side of `bounds`, which is quick to see.
    pub fn may_meet(&self, bounds: &Bounds<'_>) -> bool {
        let (first, last) = (self.0.split(' ').next(), self.0.rsplit(' ').next());
        bounds.0.is_some_and(|(least, most)| first <= Some(most) && Some(least) <= last)
    }
}

/// The least and the most of some names.
pub struct Bounds<'a>(Option<(&'a str, &'a str)>);

impl<'a> Bounds<'a> {
    pub fn of(names: impl IntoIterator<Item = &'a str>) -> Self {
        Self(names.into_iter().minmax().into_option())
    }
}

impl<'a> FromIterator<&'a str> for Names {
    fn from_iter<I: IntoIterator<Item = &'a str>>(names: I) -> Self {
        let mut names = names.into_iter().filter(|name| !name.is_empty()).map(storable_name).collect_vec();
        names.sort_unstable();
        names.dedup();
        Self(names.join(" ").into())
    }
}

/// Any real name as it is. An outside writer may put any text into a decision, and it must not jam the history: a
/// name with a space or a NUL, or one too long for an index, is kept as its beginning and a digest.
pub fn storable_name(name: &str) -> Cow<'_, str> {
    if name.len() <= LONGEST_NAME && !name.bytes().any(|byte| byte == b' ' || byte == 0) {
        return name.into();
    }
    let beginning = crate::text::shortened(name.replace([' ', '\0'], "_"), 200);
    format!("{beginning}~{:016x}", digest(&name)).into()
}

/// Postgres takes no NUL in a text.
pub fn storable_text(text: &str) -> String {
    text.replace('\0', "\u{fffd}")
}

/// The same in every process of one release.
pub fn digest(value: &impl Hash) -> i64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish().cast_signed()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded(256))]

        #[test]
        fn distinct_texts_stay_distinct_and_are_mended_once(texts in prop::collection::btree_set("[a \\x00é]{1,300}", 0..8)) {
            let names: Names = texts.iter().map(String::as_str).collect();
            prop_assert_eq!(names.len(), texts.len());
            prop_assert!(names.iter().all(|name| name.len() <= LONGEST_NAME && !name.contains('\0')));
            prop_assert_eq!(names.iter().collect::<Names>(), names);
        }

        #[test]
        fn lists_that_share_a_name_may_meet(lists in prop::array::uniform2(prop::collection::vec("[ab-]{1,3}", 0..6))) {
            let [these, those]: [Names; 2] = lists.map(|list| list.iter().map(String::as_str).collect());
            prop_assert!(these.may_meet(&Bounds::of(those.iter())) || !those.iter().any(|name| these.contains(name)));
        }
    }
}
