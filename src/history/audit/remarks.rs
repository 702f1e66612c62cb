//! Lists remarks.

use jiff::Timestamp;

use super::changes::{READS_PER_PAGE, page_size, time_range};
use super::{Audit, AuditError, RemarkPage, Result, Subject, Viewer};
use crate::history::moment::Moment;
use crate::history::store::{RemarkRow, RemarkScan, Scope};
use crate::model::{Key, Name, PlacementRef};
use crate::ports::{Remark, Speaker};

#[derive(Clone, Debug, Default)]
pub struct RemarkFilter {
    pub subject: Subject,
    pub kind: Option<Name>,
    pub since: Option<Timestamp>,
    pub until: Option<Timestamp>,
    /// Only the latest of each kind about each cluster from each speaker. The retention spares those.
    pub latest: bool,
}

impl Audit {
    /// Newest first. A `size` of 0 stands for 100.
    pub async fn remarks(
        &self,
        viewer: &dyn Viewer,
        filter: &RemarkFilter,
        size: usize,
        after: Option<&str>,
    ) -> Result<RemarkPage> {
        let RemarkFilter { subject, kind, since, until, latest } = filter.clone();
        let sees_clusters = viewer.may_get_clusters(subject.cluster.as_deref().unwrap_or_default()).await?;
        let about_anything = subject.namespace.is_none() && subject.placement.is_none();
        let scope = if sees_clusters && about_anything { Scope::All } else { self.scope(viewer, &subject).await? };
        let (from, to) = time_range(since, until)?;
        let before = after.map(parse_token).transpose()?;
        let mut scan = RemarkScan { scope, kind, cluster: subject.stored_cluster(), from, to, latest, before };

        let (size, mut sight, mut remarks) = (page_size(size), self.sight(viewer).await?, Vec::new());
        for _ in 0..READS_PER_PAGE {
            let (mut session, wanted) = (self.store.session().await?, size - remarks.len());
            let rows = session.remarks(&scan, wanted).await?;
            let (namespaces, clusters) = rows.iter().map(|row| (&row.namespace, &row.cluster)).unzip();
            sight.learn(&mut session, namespaces, clusters).await?;
            drop(session);
            scan.before = rows.last().filter(|_| rows.len() == wanted).map(|row| (row.at, row.digest));
            for row in rows {
                let visible = if row.namespace.is_empty() {
                    sees_clusters
                } else {
                    (row.cluster.is_empty() || sight.sees(&row.namespace, &row.cluster, row.at))
                        && viewer.may_get_placements(&row.namespace, &row.name).await?
                };
                if visible {
                    remarks.push(remark(row));
                }
            }
            if scan.before.is_none() || remarks.len() == size {
                break;
            }
        }
        Ok(RemarkPage { remarks, next: scan.before.map(|(at, digest)| format!("{}:{digest}", at.0)) })
    }
}

fn parse_token(token: &str) -> Result<(Moment, i64)> {
    let parsed = token.split_once(':').and_then(|(at, digest)| Some((Moment(at.parse().ok()?), digest.parse().ok()?)));
    parsed.ok_or_else(|| AuditError::Invalid("the page token is not one that the hub gave".into()))
}

fn remark(RemarkRow { at, kind, cluster, namespace, name, uid, agent, replica, detail, .. }: RemarkRow) -> Remark {
    Remark {
        at: at.into(),
        kind,
        cluster: (!cluster.is_empty()).then_some(cluster),
        placement: (!namespace.is_empty()).then_some(PlacementRef { key: Key { namespace, name }, uid }),
        speaker: Speaker { agent, replica },
        detail: serde_json::from_str(&detail).unwrap_or_default(),
    }
}
