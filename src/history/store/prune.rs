//! Forgets what is older than a horizon, but for what later times rest on.

use rustc_hash::FxHashSet;

use super::sql::{ROWS_PER_STATEMENT, args};
use super::{PlacementRow, Result, Session, Store};
use crate::history::moment::Moment;
use crate::history::names::Names;
use crate::model::Name;

impl Store {
    /// Afterwards every time from `horizon` on answers as before, and earlier ones are refused.
    ///
    /// It works in small transactions, so it holds up no recording and can be cut off at any point.
    pub async fn prune(&self, horizon: jiff::Timestamp) -> Result<()> {
        // The index by cluster is built from the changes, so it must have seen those that go.
        while self.index_clusters().await? >= super::INDEX_WHEN_BUSY {}
        let (mut session, mut head) = self.exclusive().await?;
        let horizon = Moment::from(horizon);
        if head.version.is_none() || horizon <= head.begins_at {
            return Ok(());
        }
        head.begins_at = horizon;
        let indexed = head.indexed;
        session.upsert(&[head]).await?;
        session.commit().await?;

        let mut session = self.session().await?;
        let old: Vec<PlacementRow> = session.select("WHERE since < $1", args![horizon]).await?;
        for placement in old {
            let ended = placement.size == 0 && placement.deleted_at.is_some_and(|at| at < horizon);
            if ended && placement.last_change < horizon.min(indexed.next()) {
                self.forget(&placement).await?;
            } else {
                session.thin_out(&placement, horizon.min(indexed.next())).await?;
            }
        }
        for sql in [
            "DELETE FROM history_cluster_pages WHERE until < $1",
            "DELETE FROM history_gaps WHERE until < $1",
            "DELETE FROM history_remarks WHERE at < $1",
            // An ended link still decides who may see the changes that are kept from its time.
            "DELETE FROM history_links WHERE until < $1 AND until < (SELECT min(at) FROM history_changes)",
        ] {
            session.run(sql, args![horizon]).await?;
        }
        Ok(())
    }

    async fn forget(&self, placement: &PlacementRow) -> Result<()> {
        let (mut session, _) = self.exclusive().await?;
        // An empty slice may outlive its Placement, and a new write may have revived it.
        let sql = "DELETE FROM history_placements WHERE id = $1 AND last_change = $2 AND deleted_at IS NOT NULL";
        if session.run(sql, args![placement.id, placement.last_change]).await? > 0 {
            let sql = "DELETE FROM history_changes WHERE namespace = $1 AND name = $2 AND placement = $3";
            session.run(sql, args![placement.namespace, placement.name, placement.id]).await?;
            for table in ["history_checkpoints", "history_specs", "history_slices"] {
                session.run(&format!("DELETE FROM {table} WHERE placement = $1"), args![placement.id]).await?;
            }
        }
        session.commit().await
    }
}

impl Session {
    /// Of the changes before the horizon, keeps the last one of each cluster. Replayed, those give the selection at
    /// the horizon, and they hold the reason for which each cluster is in or out.
    async fn thin_out(&mut self, placement: &PlacementRow, horizon: Moment) -> Result<()> {
        let mut explained: FxHashSet<Name> = FxHashSet::default();
        let (mut before, mut oldest_kept) = (horizon, horizon);
        let mut generations = FxHashSet::default();
        loop {
            let sql = "SELECT at, generation, added, removed FROM history_changes \
                 WHERE namespace = $1 AND name = $2 AND at < $3 AND placement = $4 ORDER BY at DESC LIMIT $5";
            let range = args![placement.namespace, placement.name, before, placement.id, ROWS_PER_STATEMENT];
            let changes: Vec<(Moment, Option<i64>, Names, Names)> = self.fetch(sql, range).await?;
            let last_portion = changes.len() < ROWS_PER_STATEMENT;
            let mut overtaken = Vec::new();
            for (at, generation, added, removed) in changes {
                let known = explained.len();
                explained.extend(added.iter().chain(removed.iter()).map(Name::from));
                if explained.len() == known {
                    overtaken.push(at);
                } else {
                    oldest_kept = at;
                    generations.extend(generation);
                }
                before = at;
            }
            if !overtaken.is_empty() {
                let sql = "DELETE FROM history_changes \
                     WHERE at = ANY(ARRAY(SELECT CAST(value AS BIGINT) FROM jsonb_array_elements_text($1::jsonb)))";
                self.run(sql, args![overtaken]).await?;
            }
            if last_portion {
                break;
            }
        }
        let sql = "DELETE FROM history_checkpoints WHERE placement = $1 \
             AND at < (SELECT max(at) FROM history_checkpoints WHERE placement = $1 AND at < $2)";
        self.run(sql, args![placement.id, horizon]).await?;
        let sql = "DELETE FROM history_specs WHERE placement = $1 AND generation < $3 \
             AND generation < (SELECT max(generation) FROM history_specs WHERE placement = $1 AND at <= $2)";
        let oldest_generation = generations.into_iter().min().unwrap_or(i64::MAX);
        self.run(sql, args![placement.id, oldest_kept, oldest_generation]).await.map(drop)
    }
}
