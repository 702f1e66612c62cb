//! Works out what a write to some slices does to their Placements' selections, and why.

use std::collections::BTreeMap;
use std::sync::Arc;

use itertools::Itertools;
use jiff::SignedDuration;
use rustc_hash::{FxHashMap, FxHashSet};

use super::inventory::Placements;
use super::sql::args;
use super::{ChangeRow, CheckpointRow, Head, PlacementId, Result, Session, SliceRow};
use crate::history::causes::{Expectations, Why, cause_kind};
use crate::history::moment::Moment;
use crate::history::names::{Bounds, Names, digest, storable_text};
use crate::history::record::{Content, Slice};
use crate::model::{Cause, Direction, HUB_NAME, Key, Name, PlacementRef, Version};

/// A selection is checkpointed once the changes since the last checkpoint weigh this much, and more than it does.
/// So checkpoints take no more room than changes, and any past selection is read in about twice its size.
const CHECKPOINT_AFTER: usize = 512;
/// How much later than its slices' deletion a Placement's own may be seen, since each kind has its own watch.
const WATCH_SKEW: SignedDuration = SignedDuration::from_secs(5);

pub(super) struct Occasion {
    pub at: Moment,
    pub version: Version,
    /// Seen as it happened, by the process that made the hub's writes.
    pub live: bool,
    /// For the moves that no intent explains.
    pub reason: &'static str,
}

/// The hand that a write shows.
#[derive(Clone, Default, PartialEq)]
enum Hand {
    /// The entries were written by this field manager.
    Wrote(Option<Name>),
    /// A Placement took over a slice of an earlier one of its name.
    Adopted,
    /// A slice was deleted or relabelled, which leaves no signature.
    #[default]
    Hidden,
}

/// The touched slices of one Placement.
#[derive(Default)]
struct Edit {
    before: Vec<Names>,
    after: Vec<Names>,
    keys: FxHashSet<Key>,
    hand: Hand,
}

pub(super) struct Selections {
    placements: Placements,
    slices: FxHashMap<PlacementId, FxHashMap<Key, SliceRow>>,
    homes: FxHashMap<Key, PlacementId>,
    written: FxHashSet<Key>,
    changes: Vec<ChangeRow>,
    checkpoints: Vec<CheckpointRow>,
}

impl Selections {
    pub fn new(placements: Placements) -> Self {
        let (slices, homes, written, changes, checkpoints) = Default::default();
        Self { placements, slices, homes, written, changes, checkpoints }
    }

    /// Loads every slice of every Placement that these slices belong to, or did.
    pub async fn load(&mut self, session: &mut Session, touched: &[&Slice]) -> Result<()> {
        if touched.is_empty() {
            return Ok(());
        }
        let named = touched.iter().filter_map(|slice| Some(claimed_by(&slice.key, slice.content.as_ref()?))).collect();
        self.placements.load(session, &named).await?;
        let keys: FxHashSet<_> = touched.iter().map(|slice| (&slice.key.namespace, &slice.key.name)).collect();
        let rest = "WHERE id = ANY(ARRAY(SELECT (SELECT placement FROM history_slices \
             WHERE namespace = w.value ->> 0 AND name = w.value ->> 1) FROM jsonb_array_elements($1::jsonb) w))";
        let former: Vec<super::PlacementRow> = session.select(rest, args![keys]).await?;
        let mut ids: FxHashSet<PlacementId> = former.iter().map(|row| row.id).collect();
        ids.extend(named.iter().flat_map(|placement| self.placements.named(&placement.key)).map(|row| row.id));
        self.placements.keep(former);
        let rest =
            "WHERE placement = ANY(ARRAY(SELECT CAST(value AS BIGINT) FROM jsonb_array_elements_text($1::jsonb)))";
        for row in session.select::<SliceRow>(rest, args![ids]).await? {
            self.put(row);
        }
        Ok(())
    }

    /// Applies the slices as one write.
    pub fn apply(&mut self, touched: &[&Slice], occasion: &Occasion, head: &mut Head, expected: &mut Expectations) {
        let mut edits: BTreeMap<PlacementId, Edit> = BTreeMap::new();
        for Slice { key, content } in touched {
            let old = self.homes.remove(key).and_then(|home| self.slices.get_mut(&home)?.remove(key));
            let old_home = old.as_ref().map(|row| row.placement);
            if let Some(old) = old {
                edits.entry(old.placement).or_default().before.push(old.clusters);
            }
            if let Some(content) = content {
                let home = self.home(key, content, old_home, occasion, head);
                let edit = edits.entry(home).or_default();
                edit.hand = match old_home.filter(|old| *old != home) {
                    None => Hand::Wrote(content.writer.clone()),
                    Some(old) if self.placements.get(old).name == content.placement => Hand::Adopted,
                    Some(_) => Hand::Hidden,
                };
                edit.after.push(content.clusters.clone());
                edit.keys.insert(key.clone());
                let (Key { namespace, name }, clusters) = (key.clone(), content.clusters.clone());
                self.put(SliceRow { namespace, name, placement: home, digest: digest(content), clusters });
            }
            self.written.insert(key.clone());
        }
        for (id, edit) in edits {
            self.record(id, &edit, occasion, head, expected);
        }
    }

    pub fn first_change(&self) -> Option<Moment> {
        self.changes.first().map(|change| change.at)
    }

    /// Gives the number of additions and removals.
    pub async fn save(mut self, session: &mut Session) -> Result<usize> {
        let (mut present, mut gone) = (Vec::new(), Vec::new());
        for key in self.written {
            match self.homes.get(&key).and_then(|home| self.slices.get_mut(home)?.remove(&key)) {
                Some(row) => present.push(row),
                None => gone.push((key.namespace, key.name)),
            }
        }
        if !gone.is_empty() {
            let sql = "DELETE FROM history_slices WHERE (namespace, name) IN \
                 (SELECT value ->> 0, value ->> 1 FROM jsonb_array_elements($1::jsonb))";
            session.run(sql, args![gone]).await?;
        }
        session.upsert(&present).await?;
        session.insert(&self.changes).await?;
        session.insert(&self.checkpoints).await?;
        self.placements.save(session).await?;
        Ok(self.changes.iter().map(ChangeRow::moves).sum())
    }

    fn put(&mut self, row: SliceRow) {
        let key = Key::new(row.namespace.clone(), row.name.clone());
        self.homes.insert(key.clone(), row.placement);
        self.slices.entry(row.placement).or_default().insert(key, row);
    }

    /// A slice without an owner belongs to the Placement that its label names now or, if there is none, did last.
    fn home(
        &mut self,
        key: &Key,
        content: &Content,
        old: Option<PlacementId>,
        occasion: &Occasion,
        head: &mut Head,
    ) -> PlacementId {
        let claimed = claimed_by(key, content);
        let existing =
            self.placements.named(&claimed.key).filter(|row| row.deleted_at.is_none()).map(|row| row.id).max();
        let guess = existing.or(old.filter(|old| self.placements.get(*old).name == content.placement));
        let last_known = head.last_placement;
        let home = guess
            .filter(|_| content.owner.is_none())
            .unwrap_or_else(|| self.placements.id(&claimed, occasion.at, head));
        // A complete inventory precedes every replay and snapshot, so a Placement that is new here is already gone.
        // If its watch was only slow, its spec revives it.
        if home > last_known && !occasion.live {
            self.placements.edit(home).deleted_at = Some(occasion.at);
        }
        home
    }

    fn record(
        &mut self,
        id: PlacementId,
        edit: &Edit,
        occasion: &Occasion,
        head: &mut Head,
        expected: &mut Expectations,
    ) {
        let mut added: FxHashSet<&str> = edit.after.iter().flat_map(Names::iter).collect();
        let mut removed: FxHashSet<&str> = edit.before.iter().flat_map(Names::iter).collect();
        removed.retain(|cluster| !added.remove(cluster));
        // A cluster that another slice shows has only moved between slices.
        let bounds = Bounds::of(added.iter().chain(&removed).copied());
        let slices = self.slices.get(&id).into_iter().flatten();
        for (_, other) in slices.filter(|(key, other)| other.clusters.may_meet(&bounds) && !edit.keys.contains(key)) {
            if added.is_empty() && removed.is_empty() {
                break;
            }
            other.clusters.iter().for_each(|cluster| _ = added.remove(cluster) || removed.remove(cluster));
        }
        if added.is_empty() && removed.is_empty() {
            return;
        }
        let (gained, lost) = (added.len(), removed.len());
        let added = self.explain(id, Direction::Added, added, &edit.hand, occasion, expected);
        let removed = self.explain(id, Direction::Removed, removed, &edit.hand, occasion, expected);

        let placement = self.placements.edit(id);
        for [addition, removal] in paired(added, removed) {
            let why = &addition.as_ref().or(removal.as_ref()).expect("a pair has a side").0;
            let (decided_at, generation) = why.decided.unzip();
            // The hub writes within moments of deciding, so that is the best guess at the time of a write not seen live.
            let at = decided_at.filter(|_| !occasion.live).map_or(occasion.at, |at| at.min(occasion.at));
            head.last_change = at.max(head.last_change.next());
            let side = |side: &Option<Group>| {
                side.as_ref().map(|(why, clusters)| (clusters.clone(), storable_text(&why.reason))).unwrap_or_default()
            };
            let ((added, added_reason), (removed, removed_reason)) = (side(&addition), side(&removal));
            let change = ChangeRow {
                at: head.last_change,
                estimated: (!occasion.live).into(),
                placement: id,
                namespace: placement.namespace.clone(),
                name: placement.name.clone(),
                version: occasion.version,
                generation,
                cause_kind: cause_kind(&why.cause),
                cause: serde_json::to_string(&why.cause).expect("a cause is plain data"),
                added,
                added_reason,
                removed,
                removed_reason,
            };
            placement.since = placement.since.min(change.at);
            placement.backlog += change.weight();
            head.unindexed += change.weight();
            self.changes.push(change);
        }
        placement.last_change = head.last_change;
        placement.size = (placement.size + gained).saturating_sub(lost);
        if placement.backlog > CHECKPOINT_AFTER.max(2 * placement.size) {
            placement.backlog = 0;
            let slices = self.slices.get(&id).into_iter().flatten();
            let clusters = slices.flat_map(|(_, slice)| slice.clusters.iter()).collect();
            self.checkpoints.push(CheckpointRow { placement: id, at: head.last_change, clusters });
        }
    }

    fn explain(
        &self,
        id: PlacementId,
        direction: Direction,
        mut moved: FxHashSet<&str>,
        hand: &Hand,
        occasion: &Occasion,
        expected: &mut Expectations,
    ) -> Vec<Group> {
        let placement = self.placements.get(id);
        let outsider = matches!(hand, Hand::Wrote(Some(manager)) if manager != HUB_NAME);
        let deleted = placement.deleted_at.is_some() && *hand == Hand::Hidden && direction == Direction::Removed;
        let mut groups = Vec::new();
        // A deletion that waited in the spool beside this write may have come long after it.
        let went_with_it = deleted && placement.deleted_at <= Some(occasion.at.plus(WATCH_SKEW));
        if !outsider && !went_with_it && !moved.is_empty() {
            groups = expected.claim(&placement.uid, direction, &mut moved, occasion.live.then_some(occasion.at));
        }
        if moved.is_empty() {
            return groups;
        }
        let cause = match hand {
            Hand::Wrote(manager) if outsider => Cause::OutsideWriter { manager: manager.clone() },
            Hand::Adopted => Cause::PlacementCreated { manager: None },
            Hand::Hidden if deleted => Cause::PlacementDeleted,
            Hand::Hidden if occasion.live => Cause::OutsideWriter { manager: None },
            _ => Cause::Unknown,
        };
        let clusters: Names = moved.into_iter().collect();
        if occasion.live && matches!(cause, Cause::OutsideWriter { .. }) {
            expected.expect_repair(&placement.uid, direction, clusters.clone(), occasion.at);
        }
        let reason =
            if *hand == Hand::Adopted { "adopted from an earlier Placement of this name" } else { occasion.reason };
        groups.push((Arc::new(Why { cause, reason: reason.into(), decided: None }), clusters));
        groups
    }
}

/// Clusters that move one way for one cause and reason.
type Group = (Arc<Why>, Names);

/// Puts each addition beside a removal with its cause, so that a replacement reads as one change.
fn paired(added: Vec<Group>, mut removed: Vec<Group>) -> Vec<[Option<Group>; 2]> {
    let pair = |addition: Group| {
        let partner = removed.iter().position(|(why, _)| why.cause == addition.0.cause);
        [Some(addition), partner.map(|at| removed.remove(at))]
    };
    let mut pairs = added.into_iter().map(pair).collect_vec();
    pairs.extend(removed.into_iter().map(|removal| [None, Some(removal)]));
    pairs
}

fn claimed_by(slice: &Key, content: &Content) -> PlacementRef {
    let key = Key::new(slice.namespace.clone(), content.placement.clone());
    PlacementRef { key, uid: content.owner.clone().unwrap_or_default() }
}
