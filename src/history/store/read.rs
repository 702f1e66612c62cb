//! Reads changes and past selections, with no regard to who asks.

use std::collections::BTreeSet;

use super::cluster_index::MOVES_CLUSTER;
use super::sql::{Conditions, args};
use super::{ChangeRow, CheckpointRow, GapRow, Head, PlacementId, PlacementRow, Result, Session, SpecRow};
use crate::history::moment::Moment;
use crate::history::names::Names;
use crate::model::{Key, Name};

/// How many of a cluster's changes are tried at once against a namespace or a cause.
const CANDIDATES: usize = 4000;

/// Some Placements, by name.
#[derive(Clone, Debug, PartialEq)]
pub enum Scope {
    All,
    Namespaces(Vec<Name>),
    One(Key),
}

impl Scope {
    pub fn covers(&self, key: &Key) -> bool {
        match self {
            Self::All => true,
            Self::Namespaces(namespaces) => namespaces.contains(&key.namespace),
            Self::One(one) => one == key,
        }
    }

    pub(super) fn conditions(&self) -> Conditions {
        let mut conditions = Conditions::default();
        match self {
            Self::All => &mut conditions,
            // Only an equality lets an index give the rows in order.
            Self::Namespaces(only) if only.len() == 1 => conditions.and("namespace = ?", only.first()),
            Self::Namespaces(namespaces) => conditions
                .and("namespace = ANY(ARRAY(SELECT value FROM jsonb_array_elements_text(?::jsonb)))", Some(namespaces)),
            Self::One(key) => conditions.and("namespace = ?", Some(&key.namespace)).and("name = ?", Some(&key.name)),
        };
        conditions
    }
}

/// Which changes to read. Both ends of the range belong to it.
#[derive(Clone, Debug)]
pub struct Scan {
    pub scope: Scope,
    pub cluster: Option<Name>,
    pub cause: Option<Name>,
    pub from: Moment,
    pub to: Moment,
    pub oldest_first: bool,
}

impl Scan {
    /// Leaves out everything up to and including a change.
    pub fn skip_past(&mut self, change: Moment) {
        if self.oldest_first {
            self.from = self.from.max(change.next());
        } else {
            self.to = self.to.min(change.previous());
        }
    }

    fn conditions(&self) -> Conditions {
        let mut conditions = self.scope.conditions();
        conditions.and("cause_kind = ?", self.cause.as_ref());
        conditions.and("at >= ?", Some(self.from)).and("at <= ?", Some(self.to));
        conditions
    }
}

impl Session {
    pub(in crate::history) async fn head(&mut self) -> Result<Head> {
        Ok(self.select("WHERE one = 1", args![]).await?.pop().ok_or(sqlx::Error::RowNotFound)?)
    }

    /// At most `limit` changes, and the last one that was looked at if there may be more.
    pub(in crate::history) async fn changes(
        &mut self,
        scan: &Scan,
        limit: usize,
    ) -> Result<(Vec<ChangeRow>, Option<Moment>)> {
        let mut conditions = scan.conditions();
        let mut last_candidate = None;
        match (&scan.cluster, &scan.scope) {
            (None, _) => {}
            (Some(cluster), Scope::One(_)) => _ = conditions.and(MOVES_CLUSTER, Some(cluster)),
            (Some(cluster), _) => {
                let narrowed = scan.scope != Scope::All || scan.cause.is_some();
                let wanted = if narrowed { limit.max(CANDIDATES) } else { limit };
                let mut found =
                    self.changes_of_cluster(cluster, (scan.from, scan.to), scan.oldest_first, wanted).await?;
                last_candidate = found.last().map(|&(at, _)| at).filter(|_| found.len() == wanted);
                if scan.scope != Scope::All {
                    let in_scope = self.placement_ids(&scan.scope).await?;
                    found.retain(|(_, placement)| in_scope.contains(placement));
                }
                let ids: Vec<Moment> = found.into_iter().map(|(at, _)| at).collect();
                conditions = scan.scope.conditions();
                conditions.and("cause_kind = ?", scan.cause.as_ref());
                let listed = "at = ANY(ARRAY(SELECT CAST(value AS BIGINT) FROM jsonb_array_elements_text(?::jsonb)))";
                conditions.and(listed, Some(ids));
            }
        }
        let order = if scan.oldest_first { "ASC" } else { "DESC" };
        let rest = format!("{} ORDER BY at {order} LIMIT ${}", conditions.clause(), conditions.args.len() + 1);
        conditions.args.push(limit.into());
        let rows: Vec<ChangeRow> = self.select(&rest, conditions.args).await?;
        let last = rows.last().map(|row| row.at).filter(|_| rows.len() == limit).or(last_candidate);
        Ok((rows, last))
    }

    /// The number of changes in each bucket that has any, by its index from `start`. Ignores `scan.cluster`.
    pub(in crate::history) async fn count_changes(
        &mut self,
        scan: &Scan,
        start: Moment,
        width: i64,
    ) -> Result<Vec<(usize, u64)>> {
        let mut conditions = scan.conditions();
        let (origin, clause) = (conditions.args.len() + 1, conditions.clause());
        let sql =
            format!("SELECT (at - ${origin}) / ${}, count(*) FROM history_changes {clause} GROUP BY 1", origin + 1);
        conditions.args.extend(args![start, width]);
        self.fetch(&sql, conditions.args).await
    }

    pub(in crate::history) async fn gaps(&mut self, from: Moment, to: Moment) -> Result<Vec<GapRow>> {
        let mut gaps =
            self.select("WHERE until >= $1 AND since < $2 ORDER BY until DESC LIMIT 1000", args![from, to]).await?;
        gaps.reverse();
        Ok(gaps)
    }

    pub(in crate::history) async fn namespaces(&mut self) -> Result<Vec<Name>> {
        let rows: Vec<(Name,)> = self.fetch("SELECT DISTINCT namespace FROM history_placements", args![]).await?;
        Ok(rows.into_iter().map(|(namespace,)| namespace).collect())
    }

    pub(in crate::history) async fn placements(&mut self, scope: &Scope) -> Result<Vec<PlacementRow>> {
        let conditions = scope.conditions();
        self.select(&format!("{} ORDER BY namespace, name, id", conditions.clause()), conditions.args).await
    }

    async fn placement_ids(&mut self, scope: &Scope) -> Result<BTreeSet<PlacementId>> {
        let conditions = scope.conditions();
        let sql = format!("SELECT id FROM history_placements {}", conditions.clause());
        Ok(self.fetch(&sql, conditions.args).await?.into_iter().map(|(id,)| id).collect())
    }

    pub(in crate::history) async fn placements_by_id(
        &mut self,
        ids: &BTreeSet<PlacementId>,
    ) -> Result<Vec<PlacementRow>> {
        let rest = "WHERE id = ANY(ARRAY(SELECT CAST(value AS BIGINT) FROM jsonb_array_elements_text($1::jsonb)))";
        self.select(rest, args![ids]).await
    }

    /// The last checkpoint up to `at`, and the changes after it.
    pub(in crate::history) async fn selection(
        &mut self,
        placement: &PlacementRow,
        at: Moment,
    ) -> Result<BTreeSet<Name>> {
        let rest = "WHERE placement = $1 AND at <= $2 ORDER BY at DESC LIMIT 1";
        let checkpoint: Option<CheckpointRow> = self.select(rest, args![placement.id, at]).await?.pop();
        let (after, clusters) =
            checkpoint.map_or((placement.since.previous(), Names::default()), |it| (it.at, it.clusters));
        let mut clusters: BTreeSet<Name> = clusters.iter().map(Name::from).collect();
        for (added, removed) in self.moves(placement, after, at).await? {
            clusters.extend(added.iter().map(Name::from));
            removed.iter().for_each(|cluster| _ = clusters.remove(cluster));
        }
        Ok(clusters)
    }

    /// The clusters that were selected at `from`, and had not left before `until`.
    pub(in crate::history) async fn staying(
        &mut self,
        placement: &PlacementRow,
        from: Moment,
        until: Moment,
    ) -> Result<BTreeSet<Name>> {
        let mut clusters = self.selection(placement, from).await?;
        for (_, removed) in self.moves(placement, from, until.previous()).await? {
            removed.iter().for_each(|cluster| _ = clusters.remove(cluster));
        }
        Ok(clusters)
    }

    /// What each change added and removed, oldest first.
    async fn moves(&mut self, placement: &PlacementRow, after: Moment, to: Moment) -> Result<Vec<(Names, Names)>> {
        let sql = "SELECT added, removed FROM history_changes \
             WHERE namespace = $1 AND name = $2 AND at > $3 AND at <= $4 AND placement = $5 ORDER BY at";
        self.fetch(sql, args![placement.namespace, placement.name, after, to, placement.id]).await
    }

    /// The last change up to `at` that moved the cluster, even if it is older than the retention.
    pub(in crate::history) async fn last_move(
        &mut self,
        placement: &PlacementRow,
        cluster: &str,
        at: Moment,
    ) -> Result<Option<ChangeRow>> {
        let rest = format!(
            "WHERE namespace = $1 AND name = $2 AND at >= $3 AND at <= $4 AND placement = $5 AND {} \
             ORDER BY at DESC LIMIT 1",
            MOVES_CLUSTER.replace('?', "$6")
        );
        let range = args![placement.namespace, placement.name, placement.since, at, placement.id, cluster];
        Ok(self.select(&rest, range).await?.pop())
    }

    /// The spec of a generation if that is known, or else the one in force at a time.
    pub(in crate::history) async fn spec(
        &mut self,
        placement: PlacementId,
        generation: Option<i64>,
        at: Moment,
    ) -> Result<Option<SpecRow>> {
        let mut conditions = Conditions::default();
        conditions.and("placement = ?", Some(placement)).and("generation = ?", generation);
        conditions.and("at <= ?", generation.is_none().then_some(at));
        let rest = format!("{} ORDER BY generation DESC LIMIT 1", conditions.clause());
        Ok(self.select(&rest, conditions.args).await?.pop())
    }
}
