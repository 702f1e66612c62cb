//! The record of changes, as a page and as CSV.

use axum::body::Body;
use axum::response::{IntoResponse, Response};
use futures::{StreamExt, stream};
use http::header::{CONTENT_DISPOSITION, CONTENT_TYPE};
use itertools::Itertools;
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};
use maud::{Markup, html};

use crate::console::link::Link;
use crate::console::trouble::Trouble;
use crate::console::visit::Visit;
use crate::console::widgets::{Tone, ago, brief, clock, empty, moved, notice, placement_link, table};
use crate::history::{
    AuditError, CAUSE_KINDS, Change, ChangeFilter, ChangePage, Gap, LARGEST_PAGE, Paging, SHEET_HEADER, SheetChange,
    Subject, cause_kind, parse_time,
};
use crate::model::{Direction, Name};
use crate::text;

const PAGE: usize = 50;

pub async fn page(visit: Visit) -> Response {
    let (here, listing) = (&visit.here, listing(&visit).await);
    let field = |label: &str, name: &str, kind: &str, example: &str| {
        html! { label.field { (label) input type=(kind) name=(name) value=[here.get(name)] placeholder=(example); } }
    };
    let content = html! {
        .heading {
            h1 { "History" }
            .end { a.button href=(here.without("after").at("/history.csv")) download { "Download CSV" } }
        }
        form.card.body.filters #filters role="search" {
            (field("Placement", "placement", "search", "namespace/name"))
            (field("Namespace", "namespace", "text", "Any"))
            (field("Cluster", "cluster", "text", "Any"))
            label.field { "Cause" select name="cause" {
                option value="" { "Any" }
                @for kind in CAUSE_KINDS { option selected[here.get("cause") == Some(kind)] { (kind) } }
            } }
            (field("Since (UTC)", "since", "text", "2h, 14:30 or a date"))
            (field("Until (UTC)", "until", "text", "now"))
            .controls { button.primary { "Filter" } a href="/history" { "Clear" } }
        }
        @match &listing { Ok(listing) => (listing), Err(trouble) => (trouble.inline()) }
    };
    let status = listing.err().map(|trouble| trouble.status()).unwrap_or_default();
    (status, visit.show("History", Ok(content))).into_response()
}

/// For a part of a page, the rest of which is worth showing while the database is down.
pub async fn briefly<T>(part: impl Future<Output = Result<T, Trouble>>) -> Result<T, Trouble> {
    let answer = tokio::time::timeout(std::time::Duration::from_secs(5), part).await;
    answer.unwrap_or_else(|_| Err(Trouble::unavailable("the history database did not answer in time")))
}

pub fn time(visit: &Visit, text: &str) -> Result<Timestamp, Trouble> {
    parse_time(text, &visit.now.to_zoned(TimeZone::UTC)).map_err(Trouble::Invalid)
}

fn filter(visit: &Visit) -> Result<ChangeFilter, Trouble> {
    let here = &visit.here;
    let (namespace, placement) = match here.get("placement").and_then(|key| key.split_once('/')) {
        Some((namespace, name)) => (Some(namespace), Some(name)),
        None => (here.get("namespace"), here.get("placement")),
    };
    let [namespace, placement, cluster, cause] =
        [namespace, placement, here.get("cluster"), here.get("cause")].map(|text| text.map(Name::from));
    let [since, until] = ["since", "until"].map(|name| here.get(name).map(|text| time(visit, text)).transpose());
    Ok(ChangeFilter { subject: Subject { namespace, placement, cluster }, cause, since: since?, until: until? })
}

async fn listing(visit: &Visit) -> Result<Markup, Trouble> {
    let here = &visit.here;
    let paging = Paging { size: PAGE, after: here.get("after").and_then(|id| id.parse().ok()), oldest_first: false };
    let page = visit.console.audit.changes(&visit.caller, &filter(visit)?, paging).await?;
    let rows = html! {
        @for change in &page.changes {
            tr {
                td.tight.soft { @if change.estimated { abbr title="Estimated" { "≈" } } (clock(change.at)) }
                td.tight { (placement_link(&change.placement.key)) }
                td { .chips { (moves(&[change], 2)) } }
                td { a.cause href=(Link::moment(&change.placement.key, change.at)) { (cause(change)) } }
            }
        }
    };
    Ok(html! {
        (gaps(&page.gaps))
        section.card aria-label="Changes" {
            @if page.changes.is_empty() { (empty("No change matches", "Widen the time, or clear the filters.")) }
            @else { (table(&["Time (UTC)", "Placement", "Clusters", "Cause"], rows)) }
            @if paging.after.is_some() || page.next.is_some() {
                nav.pager aria-label="Pages" { "Newest first" .end {
                    @if paging.after.is_some() { a.button href=(here.without("after")) { "Newest" } }
                    @if let Some(next) = page.next { a.button rel="next" href=(here.with("after", next)) { "Older" } }
                } }
            }
        }
    })
}

/// Every change that the filters match, a page at a time, so that its size costs no memory.
pub async fn csv(visit: Visit) -> Response {
    let filter = match filter(&visit) {
        Ok(filter) => filter,
        Err(trouble) => return visit.show("History", Err(trouble)),
    };
    let (audit, caller) = (visit.console.audit.clone(), visit.caller.clone());
    let pages = stream::try_unfold(Some(None), move |next: Option<Option<i64>>| {
        let (audit, caller, filter) = (audit.clone(), caller.clone(), filter.clone());
        async move {
            let Some(after) = next else { return Ok::<_, AuditError>(None) };
            let page =
                audit.changes(&caller, &filter, Paging { size: LARGEST_PAGE, after, oldest_first: false }).await?;
            let mut bytes = text::csv(&SHEET_HEADER, page.changes.iter().flat_map(csv_rows));
            if after.is_some() {
                bytes.drain(..text::csv(&SHEET_HEADER, []).len());
            }
            Ok(Some((bytes, page.next.map(Some))))
        }
    });
    // The first page decides the status. A later failure breaks off the download, which a browser reports.
    match pages.boxed().into_future().await {
        (Some(Err(error)), _) => visit.show("History", Err(error.into())),
        (first, rest) => {
            let headers =
                [(CONTENT_TYPE, "text/csv; charset=utf-8"), (CONTENT_DISPOSITION, "attachment; filename=history.csv")];
            (headers, Body::from_stream(stream::iter(first).chain(rest))).into_response()
        }
    }
}

fn csv_rows(change: &Change) -> Vec<Vec<String>> {
    let shown = SheetChange {
        at: change.at,
        estimated: change.estimated,
        namespace: &change.placement.key.namespace,
        placement: &change.placement.key.name,
        uid: &change.placement.uid,
        cause_kind: &cause_kind(&change.cause),
        cause: &change.cause.to_string(),
        added: (&change.added, &change.added_reason),
        removed: (&change.removed, &change.removed_reason),
    };
    shown.rows()
}

pub fn cause(change: &Change) -> String {
    brief(&change.cause.to_string())
}

/// What `changes` removed and added, together.
fn moves(changes: &[&Change], most: usize) -> Markup {
    let removed = changes.iter().flat_map(|change| &change.removed).collect_vec();
    let added = changes.iter().flat_map(|change| &change.added).collect_vec();
    html! {
        @for (direction, clusters) in [(Direction::Removed, removed), (Direction::Added, added)] {
            @if !clusters.is_empty() { (moved(direction, &clusters, most)) }
        }
    }
}

/// The latest events, for a narrow column. One event can move many Placements, each in several writes.
pub fn feed(visit: &Visit, ChangePage { changes, next, .. }: &ChangePage) -> Markup {
    const EVENTS: usize = 5;
    const PLACEMENTS: usize = 4;
    const ONE_EVENT: SignedDuration = SignedDuration::from_secs(5);
    let mut events: Vec<Vec<&Change>> = Vec::new();
    for change in changes {
        let is_same = |last: &Change| last.cause == change.cause && last.at.duration_since(change.at) < ONE_EVENT;
        match events.iter_mut().find(|event| is_same(event[event.len() - 1])) {
            Some(event) => event.push(change),
            None => events.push(vec![change]),
        }
    }
    let unread = changes.last().filter(|_| next.is_some());
    let may_go_on = |first: &Change| unread.is_some_and(|oldest| first.at.duration_since(oldest.at) < ONE_EVENT);
    html! {
        @if changes.is_empty() { (empty("Nothing has changed yet", "Changes appear here as they happen.")) }
        ul.feed { @for event in events.iter().take(EVENTS) {
            @let keys = event.iter().map(|change| &change.placement.key).unique().collect_vec();
            li.lines {
                div { span.cause { (cause(event[0])) } span.end { (ago(event[0].at, visit.now)) } }
                @for &key in keys.iter().take(PLACEMENTS) {
                    @let own = event.iter().copied().filter(|change| change.placement.key == *key).collect_vec();
                    .chips { a href=(Link::moment(key, own[0].at)) { (key) } (moves(&own, 1)) }
                }
                @if keys.len() > PLACEMENTS || may_go_on(event[event.len() - 1]) {
                    div {
                        a.soft href=(Link::to("/history").with("cause", cause_kind(&event[0].cause)).with("until", event[0].at)) { "More Placements…" }
                    }
                }
            }
        } }
    }
}

pub fn gaps(gaps: &[Gap]) -> Markup {
    html! {
        @for gap in gaps.iter().take(3) {
            (notice(Tone::Warn, "Changes may be missing", html! {
                "From " (clock(gap.since)) " to " (clock(gap.until)) " UTC: " (gap.reason)
            }))
        }
    }
}
