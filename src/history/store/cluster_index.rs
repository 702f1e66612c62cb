//! The changes by cluster.
//!
//! A row for every addition and removal would cost the database more than all the rest together. So changes are
//! indexed many at a time, some while after they are recorded, into one open page for each cluster. A page that is
//! full is closed. Queries read the few changes that are not indexed yet from their own table.

use std::collections::BTreeSet;

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::sql::{ROWS_PER_STATEMENT, args};
use super::{ChangeRow, Head, PageRow, PlacementId, Result, Session, Store};
use crate::history::moment::Moment;
use crate::history::names::Names;
use crate::model::{Direction, Name};

/// The weight of unindexed changes at which they are indexed at once, and when nothing else is happening.
pub const INDEX_WHEN_BUSY: usize = 300_000;
pub const INDEX_WHEN_QUIET: usize = 5_000;

/// A page is full with this many moves, or as many as it has Placements: those then take at most half of it.
const PAGE_MOVES: usize = 64;

/// The condition that a change moves the cluster `?`.
pub(super) const MOVES_CLUSTER: &str = "strpos(' ' || added || ' ' || removed || ' ', ' ' || ? || ' ') > 0";

#[derive(Clone, Copy, Debug, PartialEq)]
struct Move {
    at: Moment,
    placement: PlacementId,
    direction: Direction,
}

#[derive(Debug, Default, PartialEq)]
struct Page {
    held: BTreeSet<PlacementId>,
    moves: Vec<Move>,
}

/// A move is two numbers: the time since the one before, and a signed Placement.
fn decode_moves(json: &str) -> Result<Vec<Move>> {
    let mut at = Moment::default();
    let moves = serde_json::from_str::<Vec<i64>>(json)?.into_iter().tuples().map(|(delay, placement)| {
        at.0 += delay;
        let direction = if placement > 0 { Direction::Added } else { Direction::Removed };
        Move { at, placement: placement.abs(), direction }
    });
    Ok(moves.collect())
}

impl Page {
    /// Both columns are JSON lists of numbers.
    fn decode(row: &PageRow) -> Result<Self> {
        Ok(Self { moves: decode_moves(&row.moves)?, held: serde_json::from_str(&row.held)? })
    }

    fn encode(&self, cluster: &Name, until: Moment) -> PageRow {
        let mut before = Moment::default();
        let moves = self.moves.iter().flat_map(|step| {
            let delay = step.at.0 - std::mem::replace(&mut before, step.at).0;
            [delay, if step.direction == Direction::Added { step.placement } else { -step.placement }]
        });
        let (held, moves) = (format!("[{}]", self.held.iter().format(",")), format!("[{}]", moves.format(",")));
        PageRow { cluster: cluster.clone(), until, held, moves }
    }

    fn held_at(mut self, at: Moment) -> BTreeSet<PlacementId> {
        for step in self.moves.iter().take_while(|step| step.at <= at) {
            match step.direction {
                Direction::Added => self.held.insert(step.placement),
                Direction::Removed => self.held.remove(&step.placement),
            };
        }
        self.held
    }
}

impl Store {
    /// Indexes one portion of the changes. Gives the weight of those that are left.
    pub(in crate::history) async fn index_clusters(&self) -> Result<usize> {
        let (mut session, mut head) = self.exclusive().await?;
        let Unindexed { moves, by_cluster } = session.take_unindexed(&mut head).await?;
        let clusters = by_cluster.keys().sorted().collect_vec();
        for clusters in clusters.chunks(ROWS_PER_STATEMENT) {
            let rest =
                "WHERE until = $1 AND cluster = ANY(ARRAY(SELECT value FROM jsonb_array_elements_text($2::jsonb)))";
            let open: Vec<PageRow> = session.select(rest, args![Moment::NEVER, clusters]).await?;
            let open: FxHashMap<&Name, &PageRow> = open.iter().map(|row| (&row.cluster, row)).collect();
            let mut rows = Vec::new();
            for &cluster in clusters {
                let mut page = open.get(cluster).map(|row| Page::decode(row)).transpose()?.unwrap_or_default();
                for step in by_cluster[cluster].iter().map(|&place| moves[place as usize]) {
                    page.moves.push(step);
                    if page.moves.len() >= PAGE_MOVES.max(page.held.len()) {
                        rows.push(page.encode(cluster, step.at));
                        page = Page { held: page.held_at(step.at), moves: Vec::new() };
                    }
                }
                rows.push(page.encode(cluster, Moment::NEVER));
            }
            session.upsert(&rows).await?;
        }
        let left = head.unindexed;
        session.upsert(&[head]).await?;
        session.commit().await?;
        Ok(left)
    }
}

/// Many clusters make the same move, so each is kept once.
#[derive(Default)]
struct Unindexed {
    moves: Vec<Move>,
    /// Places in `moves`.
    by_cluster: FxHashMap<Name, Vec<u32>>,
}

impl Session {
    async fn take_unindexed(&mut self, head: &mut Head) -> Result<Unindexed> {
        let Unindexed { mut moves, mut by_cluster } = Unindexed::default();
        let mut taken = 0;
        while taken < INDEX_WHEN_BUSY {
            let rest = "WHERE at > $1 ORDER BY at LIMIT $2";
            let changes: Vec<ChangeRow> = self.select(rest, args![head.indexed, ROWS_PER_STATEMENT]).await?;
            if changes.is_empty() {
                head.unindexed = 0;
                break;
            }
            for change in changes {
                for (direction, clusters) in [(Direction::Added, &change.added), (Direction::Removed, &change.removed)]
                {
                    clusters.iter().for_each(|it| by_cluster.entry(it.into()).or_default().push(moves.len() as u32));
                    moves.push(Move { at: change.at, placement: change.placement, direction });
                }
                taken += change.weight();
                head.indexed = change.at;
            }
        }
        head.unindexed = head.unindexed.saturating_sub(taken);
        Ok(Unindexed { moves, by_cluster })
    }

    /// The moves of a cluster that the index lacked when `head` was read.
    async fn unindexed_moves(&mut self, cluster: &str, head: &Head, from: Moment, to: Moment) -> Result<Vec<Move>> {
        let sql = format!(
            "SELECT at, placement, added FROM history_changes WHERE at >= $1 AND at <= $2 AND {} ORDER BY at",
            MOVES_CLUSTER.replace('?', "$3")
        );
        let range = args![from.max(head.indexed.next()), to.min(head.last_change), cluster];
        let rows: Vec<(Moment, PlacementId, Names)> = self.fetch(&sql, range).await?;
        let direction = |added: Names| if added.contains(cluster) { Direction::Added } else { Direction::Removed };
        Ok(rows.into_iter().map(|(at, placement, added)| Move { at, placement, direction: direction(added) }).collect())
    }

    async fn page_at(&mut self, cluster: &str, at: Moment) -> Result<Option<PageRow>> {
        let rest = "WHERE cluster = $1 AND until >= $2 ORDER BY until LIMIT 1";
        Ok(self.select(rest, args![cluster, at]).await?.pop())
    }

    pub(in crate::history) async fn holders(&mut self, cluster: &str, at: Moment) -> Result<BTreeSet<PlacementId>> {
        let head = self.head().await?;
        let indexed = at.min(head.indexed);
        let page = self.page_at(cluster, indexed).await?.as_ref().map(Page::decode).transpose()?.unwrap_or_default();
        let moves = self.unindexed_moves(cluster, &head, indexed, at).await?;
        Ok(Page { held: page.held_at(indexed), moves }.held_at(at))
    }

    /// The first or last `limit` changes that moved a cluster in a range of time, in that order, with their Placements.
    pub(super) async fn changes_of_cluster(
        &mut self,
        cluster: &str,
        (from, to): (Moment, Moment),
        oldest_first: bool,
        limit: usize,
    ) -> Result<Vec<(Moment, PlacementId)>> {
        let head = self.head().await?;
        let mut moves = self.unindexed_moves(cluster, &head, from, to).await?;
        let to = to.min(head.indexed);
        let sql = format!(
            "SELECT moves FROM history_cluster_pages WHERE cluster = $1 AND until >= $2 AND until <= \
             (SELECT min(until) FROM history_cluster_pages WHERE cluster = $1 AND until >= $3) \
             ORDER BY until {} LIMIT $4",
            if oldest_first { "ASC" } else { "DESC" }
        );
        // The first page may have nothing that is in range. Unless the range ends, those after it are full.
        let pages: Vec<(String,)> = self.fetch(&sql, args![cluster, from, to, 1 + limit.div_ceil(PAGE_MOVES)]).await?;
        let enough = moves.len() + limit;
        for (page,) in pages {
            moves.extend(decode_moves(&page)?.into_iter().filter(|step| (from..=to).contains(&step.at)));
            if moves.len() >= enough {
                break;
            }
        }
        moves.sort_by_key(|step| step.at);
        if !oldest_first {
            moves.reverse();
        }
        Ok(moves.into_iter().take(limit).map(|step| (step.at, step.placement)).collect())
    }
}
