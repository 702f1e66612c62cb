//! Turns spooled records into rows, in one transaction. Whatever the store has already seen is skipped.

use jiff::SignedDuration;
use rustc_hash::{FxHashMap, FxHashSet};

use super::inventory::Placements;
use super::selections::{Occasion, Selections};
use super::sql::args;
use super::{GapRow, Head, Result, Session, Store};
use crate::history::causes::Expectations;
use crate::history::names::digest;
use crate::history::record::{Record, Slice, Snapshot};
use crate::model::{Key, Name};

/// How long a freshly listed source must stay behind the history to count as restored from a backup, not as slow.
const RESTORE_EVIDENCE: SignedDuration = SignedDuration::from_secs(5);

#[derive(Debug, Default)]
pub struct Committed {
    pub moves: usize,
    pub gap: Option<GapRow>,
    /// Something could not be used, because it is older than the history or does not continue it.
    pub needs_snapshot: bool,
    /// The weight of the changes that the index by cluster lacks.
    pub unindexed: usize,
}

impl Store {
    /// A snapshot must come alone. `expected` changes only on success.
    pub(in crate::history) async fn commit(
        &self,
        records: &[Record],
        expected: &mut Expectations,
    ) -> Result<Committed> {
        let (mut session, mut head) = self.exclusive().await?;
        let mut committed = Committed::default();
        let mut expecting = expected.clone();

        // The inventory goes first: a Placement's deletion explains that of its slices, whichever watch was quicker.
        let mut placements = Placements::default();
        let (mut inventories, mut remarks) = (Vec::new(), Vec::new());
        for record in records {
            match record {
                Record::Inventory(inventory) => inventories.push(inventory),
                Record::Remark(remark) => remarks.push(remark),
                _ => {}
            }
        }
        committed.needs_snapshot = inventories.iter().any(|news| news.complete && news.at < head.inventory_at);
        session.take_inventory(&inventories, &mut placements, &mut head).await?;
        session.add_remarks(&remarks).await?;

        let mut selections = Selections::new(placements);
        if let [Record::Snapshot(snapshot)] = records {
            session.reconcile(snapshot, &mut selections, &mut head, &mut expecting, &mut committed).await?;
        } else {
            session.follow(records, &mut selections, &mut head, &mut expecting, &mut committed).await?;
        }
        committed.moves = selections.save(&mut session).await?;
        committed.unindexed = head.unindexed;
        expecting.tidy(head.seen_at);
        session.upsert(&[head]).await?;
        session.commit().await?;
        *expected = expecting;
        Ok(committed)
    }
}

impl Session {
    async fn follow(
        &mut self,
        records: &[Record],
        selections: &mut Selections,
        head: &mut Head,
        expected: &mut Expectations,
        committed: &mut Committed,
    ) -> Result<()> {
        let mut touched = Vec::new();
        for record in records {
            if let Record::Span(span) = record {
                let unseen = span.events.iter().filter(|(version, _)| Some(*version) > head.version);
                touched.extend(unseen.map(|(_, slice)| slice));
            }
        }
        selections.load(self, &touched).await?;
        for record in records {
            match record {
                Record::Intent(intent) => expected.expect(intent),
                Record::Span(span) if Some(span.version) <= head.version => {}
                Record::Span(span) if Some(span.after) > head.version => committed.needs_snapshot = true,
                Record::Span(span) => {
                    let seen = head.version;
                    for (version, slice) in span.events.iter().filter(|(version, _)| Some(*version) > seen) {
                        let occasion = Occasion { at: span.at, version: *version, live: !span.replayed, reason: "" };
                        selections.apply(&[slice], &occasion, head, expected);
                    }
                    head.version = Some(span.version);
                    head.seen_at = head.seen_at.max(span.at);
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// Makes the stored slices those of the snapshot, and owns up to what was missed on the way there.
    async fn reconcile(
        &mut self,
        snapshot: &Snapshot,
        selections: &mut Selections,
        head: &mut Head,
        expected: &mut Expectations,
        committed: &mut Committed,
    ) -> Result<()> {
        let restored = snapshot.listed_at > head.seen_at && snapshot.at >= snapshot.listed_at.plus(RESTORE_EVIDENCE);
        let loss = match head.version {
            None => None,
            Some(version) if version > snapshot.version && !restored => {
                committed.needs_snapshot = true;
                return Ok(());
            }
            Some(version) if version > snapshot.version => Some("the API server went back to an earlier state"),
            Some(version) if version == snapshot.version => None,
            // Spooled before a restore, and read again after it.
            Some(_) if snapshot.at < head.seen_at => {
                committed.needs_snapshot = true;
                return Ok(());
            }
            Some(_) if snapshot.overflowed => Some("the spool was full, and the watch had expired"),
            Some(_) => Some("the watch had expired"),
        };

        let stored: Vec<(Name, Name, i64)> =
            self.fetch("SELECT namespace, name, digest FROM history_slices", args![]).await?;
        let mut stored: FxHashMap<Key, i64> =
            stored.into_iter().map(|(namespace, name, digest)| (Key { namespace, name }, digest)).collect();
        let differs = |slice: &&Slice| stored.remove(&slice.key) != slice.content.as_ref().map(digest);
        let mut touched: Vec<&Slice> = snapshot.slices.iter().filter(differs).collect();
        let unreadable: FxHashSet<&Key> = snapshot.unreadable.iter().collect();
        let gone = stored.into_keys().filter(|key| !unreadable.contains(key));
        let gone: Vec<Slice> = gone.map(|key| Slice { key, content: None }).collect();
        touched.extend(&gone);

        let first = head.version.is_none();
        let reason = if first { "selected when the history began" } else { "found after a gap in the history" };
        let (since, last_change) = (head.seen_at, head.last_change);
        selections.load(self, &touched).await?;
        let occasion = Occasion { at: snapshot.at, version: snapshot.version, live: false, reason };
        selections.apply(&touched, &occasion, head, expected);
        head.version = Some(snapshot.version);
        head.seen_at = head.seen_at.max(snapshot.at).max(head.last_change);

        if first {
            head.begins_at = selections.first_change().map_or(snapshot.at, |at| at.min(snapshot.at));
            head.last_change = head.last_change.max(head.begins_at);
        } else if let Some(reason) = loss.or((head.last_change > last_change).then_some("some writes were not seen")) {
            let gap = GapRow { since, until: head.seen_at, reason: reason.into() };
            self.insert_missing(std::slice::from_ref(&gap)).await?;
            committed.gap = Some(gap);
        }
        Ok(())
    }
}
