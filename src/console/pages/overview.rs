//! What needs attention, and what has been happening.

use axum::response::Response;
use itertools::Itertools;
use maud::{Markup, html};

use super::atlas::{Atlas, Colouring, label_keys, usual_grouping};
use super::placements::{rows, standing};
use super::{fleet, history, spokes, what_if};
use crate::console::charts::Period;
use crate::console::charts::activity::{self, Bucket};
use crate::console::charts::map::MOST_NAMED;
use crate::console::link::Link;
use crate::console::present::Present;
use crate::console::standing::{Health, Standing};
use crate::console::trouble::Trouble;
use crate::console::visit::Visit;
use crate::console::widgets::{Tone, badge, card, empty, figure, notice, number, paged, placement_link, table};
use crate::console::{Lead, Mode};
use crate::history::{ChangeFilter, Paging};

/// Enough changes for several events.
const RECENT: usize = 60;
const TROUBLED: usize = 6;

pub async fn page(visit: Visit) -> Response {
    visit.show("Overview", content(&visit).await)
}

async fn content(visit: &Visit) -> Result<Markup, Trouble> {
    let present = Present::of(visit).await?;
    let (lead, past, spokes) =
        tokio::join!((visit.console.lead)(), history::briefly(past(visit)), spokes::behind(visit));
    let (chart, recent) = past.unwrap_or_else(|trouble| (trouble.inline(), html! {}));
    let shadow = lead.as_ref().is_some_and(|lead| lead.mode == Mode::Shadow);

    let clusters = present.clusters().sorted_by_key(|each| each.cluster.name()).collect_vec();
    let health = clusters.iter().counts_by(|each| Health::of(each.cluster));
    let [down, tainted] = [Health::Down, Health::Tainted].map(|each| health.get(&each).copied().unwrap_or(0));
    let placements = present.placements().sorted_by_key(standing).collect_vec();
    let troubled = &placements[..placements.partition_point(|view| standing(view) <= Standing::Short)];
    let entries: u64 = placements.iter().map(|view| view.selected().len()).sum();
    let state = |wanted: Standing, name: &str, note: &str| {
        let count = troubled.iter().filter(|view| standing(view) == wanted).count();
        figure(
            name,
            count,
            note,
            wanted.tone().if_any(count),
            Some(Link::to("/placements").with("state", wanted.name())),
        )
    };
    let (by, map) = (usual_grouping(&label_keys(&clusters)), Link::to("/clusters"));
    let atlas = Atlas { present: &present, clusters: &clusters, by, colouring: Colouring::Load };
    let cells = if clusters.is_empty() {
        fleet::no_clusters()
    } else {
        html! { .body { (atlas.draw(&map, false)) } }
    };
    let fleet = card("Fleet", html! { @if !by.is_empty() { "By " (by) } a href=(map) { "Open the map" } }, cells);
    let is_large = clusters.len() > MOST_NAMED;
    Ok(html! {
        .heading { h1 { "Overview" } .end { (leadership(lead.as_ref())) } }
        @if !present.is_current() {
            (notice(Tone::Bad, "Out of touch", "The hub has lost its watch of the API server, so this may be out of date. Read its log."))
        }
        .card.figures {
            (figure("Clusters", clusters.len(), format!("{} tainted", number(tainted + down)), None, Some(map.clone())))
            (figure("Down", down, "unreachable or unavailable", Tone::Bad.if_any(down), Some(map.with("colour", "health"))))
            (figure("Placements", placements.len(), format!("{} assignments", number(entries)), None, Some(Link::to("/placements"))))
            (state(Standing::Short, "Short", "too few clusters"))
            (state(Standing::Misconfigured, "Misconfigured", "holding still"))
            (state(Standing::Held, "Held", "by the eviction brake"))
        }
        .columns {
            .stack {
                (card("Needs attention", html! {
                    @if troubled.len() > TROUBLED { a href="/placements" { "All " (number(troubled.len())) } }
                }, html! {
                    @if troubled.is_empty() {
                        (empty("No Placement is in trouble", "None is short, misconfigured or held by the brake."))
                    }
                    @else { (rows(visit, &troubled[..troubled.len().min(TROUBLED)], false)) }
                }))
                @if shadow { (differences(visit).await.unwrap_or_else(|trouble| trouble.inline())) }
                (chart)
                @if !is_large { (fleet) }
            }
            .stack { (spokes) (recent) }
        }
        @if is_large { (fleet) }
    })
}

fn leadership(lead: Option<&Lead>) -> Markup {
    html! {
        @match lead {
            Some(Lead { mode, leader }) => {
                span.soft { @if let Some(leader) = leader { "Leader: " (leader) } }
                @if leader.is_none() { (badge(Tone::Bad, "No leader")) }
                (match mode {
                    Mode::Folder => badge(Tone::Good, "Serving a folder"),
                    Mode::Active => badge(Tone::Good, "Active"),
                    Mode::Shadow => badge(Tone::Info, "Shadow: OCM writes the decisions"),
                })
            }
            None => (badge(Tone::Warn, "Mode unknown: the Leases cannot be read")),
        }
    }
}

/// The chart, and the latest changes.
async fn past(visit: &Visit) -> Result<(Markup, Markup), Trouble> {
    let (audit, caller) = (&visit.console.audit, &visit.caller);
    let recent = audit.changes(caller, &ChangeFilter::default(), Paging { size: RECENT, ..Paging::default() }).await?;
    let period =
        Period::chosen(&visit.here, recent.changes.iter().take(RECENT / 2).map(|change| change.at).min(), visit.now);
    let all = ChangeFilter { since: Some(period.from), ..ChangeFilter::default() };
    let taints = ChangeFilter { cause: Some("TaintAdded".into()), ..all.clone() };
    let (all, taints) = tokio::try_join!(
        audit.change_counts(caller, &all, period.bucket()),
        audit.change_counts(caller, &taints, period.bucket())
    )?;
    let buckets = all.iter().zip(taints).map(|(all, taints)| Bucket {
        from: all.start,
        changes: all.changes,
        by_taints: taints.changes,
    });
    let chart = html! { .body { (activity::chart(period, &buckets.collect_vec())) } };
    Ok((
        card("Changes over time", period.tabs(&visit.here), chart),
        card("Latest changes", html! { a href="/history" { "History" } }, history::feed(visit, &recent)),
    ))
}

async fn differences(visit: &Visit) -> Result<Markup, Trouble> {
    let comparison = visit.console.insights.compare(&visit.caller).await?;
    let (shown, pager) = paged(&visit.here, "differences", 8, &comparison.differences);
    let rows = html! {
        @for difference in shown {
            tr {
                td.tight { (placement_link(&difference.placement)) }
                td.tight { (format!("{:?}", difference.kind)) }
                td.lines { div { (difference.why) } (what_if::movements(&difference.moves)) }
            }
        }
    };
    let content = html! {
        @if shown.is_empty() { (empty("This hub would publish what OCM has", "Taking over would move nothing.")) }
        @else { (table(&["Placement", "Kind", "What this hub would do"], rows)) (pager) }
    };
    let counts = format!("{} of {} Placements", number(comparison.differences.len()), number(comparison.compared));
    Ok(card("Differences from OCM", counts, content))
}
