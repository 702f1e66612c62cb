//! Keeps remarks, and beside them the latest of each kind about each cluster.

use rustc_hash::FxHashMap;

use super::sql::Row;
use super::{LATEST_REMARKS, RemarkRow, Result, Scope, Session};
use crate::history::moment::Moment;
use crate::history::names::{digest, storable_name};
use crate::model::Name;
use crate::ports::Remark;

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
        let names = [&remark.kind, &cluster, &placement.key.namespace, &placement.key.name, &placement.uid];
        let detail = remark.detail.to_string();
        // With the time, it makes a key under which a remark that is offered again is recognised.
        let digest = digest(&(names, &detail, remark.at));
        let [kind, cluster, namespace, name, uid] = names.map(|name| storable_name(name).into());
        Self { at: remark.at.into(), digest, kind, cluster, namespace, name, uid, detail }
    }
}

impl Session {
    pub(super) async fn add_remarks(&mut self, remarks: &[&Remark]) -> Result<()> {
        let mut rows: Vec<RemarkRow> = remarks.iter().map(|remark| RemarkRow::from(*remark)).collect();
        rows.sort_by_key(|row| row.at);
        self.insert_missing(&rows).await?;
        let about_clusters = rows.iter().filter(|row| !row.cluster.is_empty());
        let latest: FxHashMap<_, _> = about_clusters.map(|row| ((&row.kind, &row.cluster), row)).collect();
        let if_newer = format!("{} WHERE excluded.at >= {}.at", LATEST_REMARKS.replacing(), LATEST_REMARKS.name);
        self.write(&LATEST_REMARKS, &latest.into_values().collect::<Vec<_>>(), &if_newer).await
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
        conditions.args.extend(super::sql::args![before_at, before_digest, limit]);
        self.fetch(&sql, conditions.args).await
    }
}
