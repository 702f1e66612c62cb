//! Lists and counts changes.

use jiff::{SignedDuration, Timestamp};

use super::{Audit, AuditError, Bucket, ChangePage, Gap, Result, Subject, Viewer};
use crate::history::causes::CAUSE_KINDS;
use crate::history::moment::Moment;
use crate::history::store::Scan;
use crate::model::{Name, unknown};

pub const LARGEST_PAGE: usize = 1000;
const DEFAULT_PAGE: usize = 100;
/// After this many reads a page is handed over even if it is short, so that no request works for long.
pub(super) const READS_PER_PAGE: usize = 20;
const MOST_BUCKETS: i64 = 10_000;

#[derive(Clone, Debug, Default)]
pub struct ChangeFilter {
    /// With a cluster, each change is still whole: it shows what replaced that cluster.
    pub subject: Subject,
    /// One of [`CAUSE_KINDS`], in any case.
    pub cause: Option<Name>,
    /// Both ends are included.
    pub since: Option<Timestamp>,
    pub until: Option<Timestamp>,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Paging {
    /// 0 stands for 100, and more than [`LARGEST_PAGE`] for that.
    pub size: usize,
    /// The id of the last change that was read.
    pub after: Option<i64>,
    pub oldest_first: bool,
}

pub(super) fn page_size(wanted: usize) -> usize {
    if wanted == 0 { DEFAULT_PAGE } else { wanted.min(LARGEST_PAGE) }
}

pub(super) fn time_range(since: Option<Timestamp>, until: Option<Timestamp>) -> Result<(Moment, Moment)> {
    match since.zip(until) {
        Some((since, until)) if since > until => {
            Err(AuditError::Invalid(format!("the range begins at {since}, after its end at {until}")))
        }
        _ => Ok((since.map_or(Moment::default(), Moment::from), until.map_or(Moment::NEVER, Moment::from))),
    }
}

impl Audit {
    pub async fn changes(&self, viewer: &dyn Viewer, filter: &ChangeFilter, paging: Paging) -> Result<ChangePage> {
        let mut scan = self.scan(viewer, filter, paging.oldest_first).await?;
        let mut sight = self.sight(viewer).await?;
        let mut session = self.store.session().await?;
        let head = session.head().await?;
        scan.from = scan.from.max(head.begins_at);
        paging.after.into_iter().for_each(|after| scan.skip_past(Moment(after)));
        let (mut from, mut to) = (scan.from, scan.to);
        scan.to = scan.to.min(head.last_change);

        let size = page_size(paging.size);
        let mut page = ChangePage { newest: head.last_change.0, ..ChangePage::default() };
        for _ in 0..READS_PER_PAGE {
            let (rows, last) = session.changes(&scan, size).await?;
            let mut changes = sight.changes(&mut session, rows).await?;
            changes
                .retain(|change| scan.cluster.as_ref().is_none_or(|it| change.clusters().any(|cluster| cluster == it)));
            page.changes.extend(changes);
            page.next = last.map(|last| last.0);
            if page.changes.len() > size {
                page.changes.truncate(size);
                page.next = page.changes.last().map(|change| change.id);
            }
            match last {
                Some(last) if page.changes.len() < size => scan.skip_past(last),
                _ => break,
            }
        }
        if let Some(last) = page.next {
            *(if scan.oldest_first { &mut to } else { &mut from }) = Moment(last);
        }
        page.gaps = session.gaps(from, to).await?.into_iter().map(Gap::from).collect();
        Ok(page)
    }

    /// The number of changes in each span of `width` from `filter.since`, which is needed, to `filter.until` or now.
    pub async fn change_counts(
        &self,
        viewer: &dyn Viewer,
        filter: &ChangeFilter,
        width: SignedDuration,
    ) -> Result<Vec<Bucket>> {
        let since = filter.since.ok_or_else(|| AuditError::Invalid("counting needs the time to begin at".into()))?;
        let filter = ChangeFilter { until: filter.until.or(Some(Timestamp::now())), ..filter.clone() };
        let mut scan = self.scan(viewer, &filter, true).await?;
        let (origin, micros) = (scan.from, i64::try_from(width.as_micros()).unwrap_or(i64::MAX));
        let count = (scan.to.0 - origin.0).checked_div(micros).filter(|count| micros > 0 && *count < MOST_BUCKETS);
        let count = count.ok_or_else(|| {
            AuditError::Invalid(format!("a width of {width:#} from {since} does not give 1 to {MOST_BUCKETS} buckets"))
        })?;
        let bucket = |index| Bucket { start: Moment(origin.0 + index * micros).into(), changes: 0 };
        let mut buckets: Vec<Bucket> = (0..=count).map(bucket).collect();

        if scan.cluster.is_none() {
            let mut session = self.store.session().await?;
            scan.from = scan.from.max(session.head().await?.begins_at);
            for (index, changes) in session.count_changes(&scan, origin, micros).await? {
                buckets[index].changes = changes;
            }
            return Ok(buckets);
        }
        // Whether the viewer may know of this cluster depends on the time of each change.
        let mut paging = Paging { size: LARGEST_PAGE, ..Paging::default() };
        loop {
            let page = self.changes(viewer, &filter, paging).await?;
            page.changes.iter().for_each(|change| buckets[((change.id - origin.0) / micros) as usize].changes += 1);
            paging.after = page.next;
            if paging.after.is_none() {
                return Ok(buckets);
            }
        }
    }

    async fn scan(&self, viewer: &dyn Viewer, filter: &ChangeFilter, oldest_first: bool) -> Result<Scan> {
        let known = |given: &Name| {
            let kind = CAUSE_KINDS.into_iter().find(|kind| kind.eq_ignore_ascii_case(&given.replace(['-', '_'], "")));
            kind.map(Name::new_static).ok_or_else(|| AuditError::Invalid(unknown("cause", given, CAUSE_KINDS)))
        };
        let cause = filter.cause.as_ref().map(known).transpose()?;
        let (from, to) = time_range(filter.since, filter.until)?;
        let scope = self.scope(viewer, &filter.subject).await?;
        Ok(Scan { scope, cluster: filter.subject.stored_cluster(), cause, from, to, oldest_first })
    }
}
