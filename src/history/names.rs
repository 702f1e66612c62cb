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
        #[test]
        fn distinct_texts_stay_distinct_and_are_mended_once(texts in prop::collection::btree_set("[a \\x00é]{1,300}", 0..8)) {
            let names: Names = texts.iter().map(String::as_str).collect();
            prop_assert_eq!(names.len(), texts.len());
            prop_assert!(names.iter().all(|name| name.len() <= LONGEST_NAME && !name.contains('\0')));
            prop_assert_eq!(names.iter().collect::<Names>(), names);
        }
    }
}
