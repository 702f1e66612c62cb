//! A Placement as it was at one moment, and the change that made it so.

use itertools::Itertools;
use maud::{Markup, html};

use super::history::{cause, gaps, time};
use super::placement::{cluster_question, title};
use super::timelines;
use crate::console::link::Link;
use crate::console::trouble::Trouble;
use crate::console::visit::Visit;
use crate::console::widgets::{
    Tone, ago, badge, card, clock, cluster_chips, cluster_link, counted, empty, moved, paged,
};
use crate::history::{Change, ChangeFilter, Paging, RecordedMove};
use crate::model::{Direction, Key, Name};

pub async fn content(visit: &Visit, key: &Key, at: &str) -> Result<Markup, Trouble> {
    let (audit, caller, here) = (&visit.console.audit, &visit.caller, &visit.here);
    let (at, subject, cluster) = (time(visit, at)?, timelines::subject(key), here.get("cluster").map(Name::from));
    let recorded = audit.recorded_reason(caller, key, cluster.as_ref(), Some(at)).await?;
    let state = match audit.selections(caller, &subject, Some(at)).await.map_err(Trouble::from) {
        // It had been deleted by then.
        Err(Trouble::Missing(_)) => None,
        found => Some(found?),
    };
    let up_to = ChangeFilter { subject: subject.clone(), until: Some(at), ..ChangeFilter::default() };
    let earlier = audit.changes(caller, &up_to, Paging { size: 2, ..Paging::default() }).await?.changes;
    let after = ChangeFilter { subject, since: Some(at), ..ChangeFilter::default() };
    let later = audit.changes(caller, &after, Paging { size: 2, after: None, oldest_first: true }).await?.changes;
    let steps = [("Earlier", earlier.get(1)), ("Later", later.iter().find(|change| change.at > at))];

    let clusters = state.iter().flat_map(|state| &state.selections).flat_map(|each| &each.clusters).collect_vec();
    let (shown, pager) = paged(here, "page", 200, &clusters);
    let selection = html! {
        @if clusters.is_empty() { (empty("Nothing was selected", "Step to an earlier or a later change.")) }
        @else { .body.chips { (cluster_chips(shown, shown.len())) } (pager) }
    };
    Ok(html! {
        .heading {
            (title(key))
            (badge(Tone::Info, html! { "As it was at " (clock(at)) " UTC" }))
            .end {
                @for (label, change) in steps {
                    @if let Some(change) = change { a.button href=(here.with("at", change.at)) { (label) } }
                }
                a.button href=(Link::placement(key)) { "Now" }
            }
        }
        @if let Some(state) = &state { (gaps(&state.gaps)) }
        .columns {
            .stack {
                @if let Some(change) = earlier.first() { (card("Cause", ago(change.at, visit.now), details(change))) }
                (timelines::of_placement(visit, key, Some(at)).await)
            }
            .stack {
                (card("Selected then", counted(clusters.len(), "cluster"), selection))
                (card("Why not this cluster?", "As recorded", html! {
                    (cluster_question(here))
                    @if let Some(cluster) = &cluster { p.body { (last_move(cluster, recorded.last_move.as_ref())) } }
                }))
                @if let Some(spec) = &recorded.spec {
                    @let by = spec.manager.as_ref().map(|manager| format!(", by {manager}")).unwrap_or_default();
                    (card("Spec then", format!("Generation {}{by}", spec.generation), html! {
                        pre tabindex="0" {
                            (serde_saphyr::to_string(&spec.spec).unwrap_or_else(|error| error.to_string()))
                        }
                    }))
                }
            }
        }
    })
}

fn details(change: &Change) -> Markup {
    let sides = [
        ("Removed", Direction::Removed, &change.removed, &change.removed_reason),
        ("Added", Direction::Added, &change.added, &change.added_reason),
    ];
    html! {
        dl.facts.body {
            dt { "Event" } dd { b { (cause(change)) } }
            dt { "Time" } dd { (clock(change.at)) " UTC" @if change.estimated { span.soft { ", estimated" } } }
            @for (label, direction, clusters, reason) in sides.into_iter().filter(|side| !side.2.is_empty()) {
                dt { (label) } dd.lines { .chips { (moved(direction, clusters, 20)) } .soft { (reason) } }
            }
            @if let Some(cluster) = change.cause.cluster() { dt { "Happened to" } dd { (cluster_link(cluster)) } }
        }
    }
}

fn last_move(cluster: &str, last: Option<&RecordedMove>) -> Markup {
    let Some(RecordedMove { direction, change, .. }) = last else {
        return html! { "The history does not show " (cluster) " in this Placement by then." };
    };
    let (verb, reason) = match direction {
        Direction::Added => (" entered at ", &change.added_reason),
        Direction::Removed => (" left at ", &change.removed_reason),
    };
    html! {
        (cluster_link(cluster)) (verb) a href=(Link::moment(&change.placement.key, change.at)) { (clock(change.at)) }
        ": " (cause(change)) br; span.soft { (reason) }
    }
}
