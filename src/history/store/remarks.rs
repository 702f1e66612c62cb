//! Keeps remarks, and beside them the latest of each kind about each cluster from each speaker.

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::sql::{Row, args};
use super::{LATEST_REMARKS, RemarkRow, Result, Scope, Session};
use crate::history::moment::Moment;
use crate::history::names::{digest, storable_name};
use crate::model::Name;
use crate::ports::{Remark, Speaker};

/// A replica has a new name after each start, so only this many keep their latest word about one agent.
const REPLICAS_KEPT: usize = 4;

/// Which remarks to read, newest first. Both ends of the range belong to it.
pub struct RemarkScan {
    pub scope: Scope,
    pub kind: Option<Name>,
    pub cluster: Option<Name>,
    pub from: Moment,
    pub to: Moment,
    pub latest: bool,
    /// The key of the last remark that was read.
    pub before: Option<(Moment, i64)>,
}

impl From<&Remark> for RemarkRow {
    fn from(remark: &Remark) -> Self {
        let placement = remark.placement.clone().unwrap_or_default();
        let cluster = remark.cluster.clone().unwrap_or_default();
        let Speaker { agent, replica } = &remark.speaker;
        let names =
            [&remark.kind, &cluster, &placement.key.namespace, &placement.key.name, &placement.uid, agent, replica];
        let detail = remark.detail.to_string();
        // With the time, it makes a key under which a remark that is offered again is recognised.
        let digest = digest(&(names, &detail, remark.at));
        let [kind, cluster, namespace, name, uid, agent, replica] = names.map(|name| storable_name(name).into());
        Self { at: remark.at.into(), digest, kind, cluster, namespace, name, uid, agent, replica, detail }
    }
}

impl Session {
    pub(super) async fn add_remarks(&mut self, remarks: &[&Remark]) -> Result<()> {
        let mut rows: Vec<RemarkRow> = remarks.iter().map(|remark| RemarkRow::from(*remark)).collect();
        rows.sort_by_key(|row| row.at);
        self.insert_missing(&rows).await?;
        let about_clusters = rows.iter().filter(|row| !row.cluster.is_empty());
        let latest: FxHashMap<_, _> =
            about_clusters.map(|row| ((&row.kind, &row.cluster, &row.agent, &row.replica), row)).collect();
        let if_newer = format!("{} WHERE excluded.at >= {}.at", LATEST_REMARKS.replacing(), LATEST_REMARKS.name);
        self.write(&LATEST_REMARKS, &latest.into_values().collect::<Vec<_>>(), &if_newer).await?;

        let by_replicas = rows.iter().filter(|row| !row.replica.is_empty());
        for (kind, clusters) in by_replicas.map(|row| (&row.kind, &row.cluster)).into_group_map() {
            let sql = "DELETE FROM history_latest_remarks AS t WHERE kind = $1 \
                 AND cluster = ANY(ARRAY(SELECT value FROM jsonb_array_elements_text($2::jsonb))) \
                 AND $3 <= (SELECT count(*) FROM history_latest_remarks n \
                 WHERE n.kind = t.kind AND n.cluster = t.cluster AND n.agent = t.agent AND n.at > t.at)";
            self.run(sql, args![kind, clusters, REPLICAS_KEPT]).await?;
        }
        Ok(())
    }

    pub(in crate::history) async fn remarks(&mut self, scan: &RemarkScan, limit: usize) -> Result<Vec<RemarkRow>> {
        let mut conditions = scan.scope.conditions();
        conditions.and("kind = ?", scan.kind.as_ref()).and("cluster = ?", scan.cluster.as_ref());
        let to = scan.before.map_or(scan.to, |(at, _)| at.min(scan.to));
        conditions.and("at >= ?", Some(scan.from)).and("at <= ?", Some(to));
        let table = if scan.latest { &LATEST_REMARKS } else { &RemarkRow::TABLE };
        // Spelt out, so that the partial index applies.
        let about_placements = if scan.scope == Scope::All { "" } else { "AND namespace <> ''" };
        let (before_at, before_digest) = scan.before.unwrap_or((Moment::NEVER, 0));
        let next = conditions.args.len() + 1;
        let sql = format!(
            "{} {} {about_placements} AND (at, digest) < (${next}, ${}) ORDER BY at DESC, digest DESC LIMIT ${}",
            table.select(),
            conditions.clause(),
            next + 1,
            next + 2,
        );
        conditions.args.extend(args![before_at, before_digest, limit]);
        self.fetch(&sql, conditions.args).await
    }
}
