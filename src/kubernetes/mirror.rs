//! Remembers a collection, in order to turn lists and events into changes.

use rustc_hash::FxHashMap;

use crate::model::{Key, Meta, Version};
use crate::text::printable;

/// Reads the objects of one kind.
pub trait Decoder: Send + Sync {
    /// A copy of each is kept, so it should be an `Arc` or small.
    type Object: Clone + Send + Sync;

    /// An error has as much of the metadata as could be read, and the problem.
    fn decode(&self, json: &str) -> Result<Self::Object, (Meta, String)>;

    fn meta(object: &Self::Object) -> &Meta;
}

/// As the variants of [`crate::model::Update`], for any kind.
#[derive(Clone, Debug, PartialEq)]
pub enum Change<T> {
    Applied(T),
    Deleted(T),
    Unreadable(Meta),
    UnreadableDeleted(Meta),
}

struct Known<T> {
    /// Of the latest state, readable or not.
    meta: Meta,
    last_good: Option<T>,
}

impl<T> Known<T> {
    fn deletion(self) -> Change<T> {
        self.last_good.map_or(Change::UnreadableDeleted(self.meta), Change::Deleted)
    }
}

/// A list as read so far. An object that is known already at the same version has no `last_good` here.
pub(super) struct Snapshot<T>(Vec<Known<T>>);

impl<T> Default for Snapshot<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T> Snapshot<T> {
    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn version_of(&self, key: &Key) -> Option<Version> {
        self.0.iter().find(|listed| listed.meta.key == *key).map(|listed| listed.meta.version)
    }
}

pub(super) struct Mirror<D: Decoder> {
    kind: &'static str,
    decoder: D,
    objects: FxHashMap<Key, Known<D::Object>>,
}

impl<D: Decoder> Mirror<D> {
    pub fn new(kind: &'static str, decoder: D) -> Self {
        Self { kind, decoder, objects: FxHashMap::default() }
    }

    /// Adds an item to a list that is being read.
    pub fn read(&self, json: &str, snapshot: &mut Snapshot<D::Object>) {
        let mut listed = self.decode(json);
        if self.objects.get(&listed.meta.key).is_some_and(|known| known.meta == listed.meta) {
            // Dropped now, so that a relist does not hold the collection twice.
            listed.last_good = None;
        }
        snapshot.0.push(listed);
    }

    /// The difference to a whole list.
    pub fn replace(&mut self, snapshot: Snapshot<D::Object>) -> Vec<Change<D::Object>> {
        let mut unlisted = std::mem::take(&mut self.objects);
        self.objects.reserve(snapshot.len());
        let mut changes = Vec::new();
        for listed in snapshot.0 {
            let before = unlisted.remove(&listed.meta.key);
            self.advance(before, listed, &mut changes);
        }
        let mut gone: Vec<_> = unlisted.into_values().collect();
        gone.sort_by(|a, b| a.meta.key.cmp(&b.meta.key));
        changes.extend(gone.into_iter().map(Known::deletion));
        changes
    }

    /// Takes in an event, and gives its version.
    pub fn see(&mut self, json: &str, deleted: bool, changes: &mut Vec<Change<D::Object>>) -> Version {
        let now = self.decode(json);
        let (version, before) = (now.meta.version, self.objects.remove(&now.meta.key));
        if deleted {
            // The event's own copy is preferred, since it has the version of the deletion.
            let last_good = before.map(|before| before.last_good.map(|good| now.last_good.unwrap_or(good)));
            changes.extend(last_good.map(|last_good| Known { meta: now.meta, last_good }.deletion()));
        } else {
            self.advance(before, now, changes);
        }
        version
    }

    fn advance(
        &mut self,
        before: Option<Known<D::Object>>,
        mut now: Known<D::Object>,
        changes: &mut Vec<Change<D::Object>>,
    ) {
        match before {
            Some(before) if before.meta.uid == now.meta.uid => match &now.last_good {
                Some(object) => changes.push(Change::Applied(object.clone())),
                None => now.last_good = before.last_good,
            },
            replaced => {
                changes.extend(replaced.map(Known::deletion));
                changes
                    .push(now.last_good.clone().map_or_else(|| Change::Unreadable(now.meta.clone()), Change::Applied));
            }
        }
        self.objects.insert(now.meta.key.clone(), now);
    }

    fn decode(&self, json: &str) -> Known<D::Object> {
        match self.decoder.decode(json) {
            Ok(object) => Known { meta: D::meta(&object).clone(), last_good: Some(object) },
            Err((meta, problem)) => {
                let (kind, object, problem) = (self.kind, &meta.key, printable(&problem));
                tracing::warn!(kind, %object, %problem, "cannot decode an object; keeping what was last known of it");
                Known { meta, last_good: None }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Reads `name uid version`, unless a `!` follows.
    struct Words;

    fn meta(text: &str) -> Meta {
        let words: Vec<_> = text.split(' ').collect();
        Meta {
            key: Key::new("", words[0]),
            uid: words[1].into(),
            version: Version(words[2].parse().unwrap()),
            deleting: false,
        }
    }

    impl Decoder for Words {
        type Object = Meta;

        fn decode(&self, text: &str) -> Result<Meta, (Meta, String)> {
            if text.ends_with('!') { Err((meta(text), "broken".into())) } else { Ok(meta(text)) }
        }

        fn meta(object: &Meta) -> &Meta {
            object
        }
    }

    fn relist(mirror: &mut Mirror<Words>, items: &[&str]) -> Vec<Change<Meta>> {
        let mut snapshot = Snapshot::default();
        items.iter().for_each(|item| mirror.read(item, &mut snapshot));
        mirror.replace(snapshot)
    }

    #[test]
    fn a_relist_gives_only_the_difference() {
        let mut mirror = Mirror::new("Word", Words);
        relist(&mut mirror, &["same u 1", "edited u 2", "remade u 3", "gone u 4"]);
        let changes = relist(&mut mirror, &["same u 1", "edited u 5", "remade v 6", "new u 7"]);
        let expected = [
            Change::Applied(meta("edited u 5")),
            Change::Deleted(meta("remade u 3")),
            Change::Applied(meta("remade v 6")),
            Change::Applied(meta("new u 7")),
            Change::Deleted(meta("gone u 4")),
        ];
        assert_eq!(changes, expected);
        assert!(relist(&mut mirror, &["edited u 5", "remade v 6", "new u 7"]) == [Change::Deleted(meta("same u 1"))]);
    }

    #[test]
    fn an_undecodable_object_keeps_its_last_good_state_until_it_is_deleted() {
        let (mut mirror, mut changes) = (Mirror::new("Word", Words), Vec::new());
        assert_eq!(
            relist(&mut mirror, &["a u 1", "b u 2 !"]),
            [Change::Applied(meta("a u 1")), Change::Unreadable(meta("b u 2"))]
        );
        assert_eq!(mirror.see("a u 3 !", false, &mut changes), Version(3));
        assert_eq!(relist(&mut mirror, &["a u 4 !", "b u 2 !"]), []);
        mirror.see("a u 5 !", true, &mut changes);
        mirror.see("b u 6 !", true, &mut changes);
        assert_eq!(changes, [Change::Deleted(meta("a u 1")), Change::UnreadableDeleted(meta("b u 6"))]);
    }
}
