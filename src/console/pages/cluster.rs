//! One cluster: what it should run, and what it has.

use axum::extract::Path;
use axum::response::Response;
use itertools::Itertools;
use maud::{Markup, html};

use super::{spokes, timelines};
use crate::console::charts::bars::meter;
use crate::console::link::Link;
use crate::console::present::Present;
use crate::console::standing::Health;
use crate::console::trouble::Trouble;
use crate::console::visit::Visit;
use crate::console::widgets::{Tone, ago, badge, card, empty, notice, paged, placement_link};
use crate::fleet::{Candidate, Holder, allocatable, is_health_taint};
use crate::model::Labels;

pub async fn page(visit: Visit, Path(name): Path<String>) -> Response {
    visit.show(&name, content(&visit, &name).await)
}

async fn content(visit: &Visit, name: &str) -> Result<Markup, Trouble> {
    let present = Present::of(visit).await?;
    let missing = || Trouble::Missing(format!("there is no cluster {name} that you may see"));
    let candidate = present.cluster(visit, name).await?.ok_or_else(missing)?;
    let (cluster, in_full) = (candidate.cluster, visit.caller.may_see_cluster(name).await?);
    let (timeline, acknowledgement) =
        tokio::join!(timelines::of_cluster(visit, name), spokes::acknowledgement(visit, name));
    Ok(html! {
        .heading {
            h1 { a href="/clusters" { "Fleet / " } (name) }
            (Health::of(cluster).badge())
            .end {
                a.button href=(Link::to("/history").with("cluster", name)) { "History" }
                a.button href=(Link::to("/what-if").with("lose", name)) { "What if it is lost?" }
            }
        }
        .notices {
            @for taint in &cluster.taints {
                (notice(if is_health_taint(taint) { Tone::Bad } else { Tone::Warn }, "Taint", html! {
                    code {
                        (taint.key) @if !taint.value.is_empty() { "=" (taint.value) } ":" (format!("{:?}", taint.effect))
                    }
                    @if let Some(at) = taint.time_added { span.soft { " added " (ago(at, visit.now)) } }
                }))
            }
        }
        .columns {
            .stack {
                (spokes::assignments(visit, &present, name).await)
                (timeline)
            }
            .stack {
                (acknowledgement)
                @if in_full {
                    (card("Capacity", "Booked, of what is allocatable", capacity(visit, &present, candidate)))
                }
                (card("Labels and claims", "", html! {
                    dl.facts.body {
                        dt { "Labels" } dd { (pairs(&cluster.labels, true)) }
                        dt { "Claims" } dd {
                            @if in_full { (pairs(&cluster.claims, false)) } @else {
                                span.soft { "Claims and capacity take the right to get this ManagedCluster." }
                            }
                        }
                    }
                }))
            }
        }
    })
}

/// With `linked`, each leads to the clusters that share it.
fn pairs(pairs: &Labels, linked: bool) -> Markup {
    html! {
        @if pairs.is_empty() { span.soft { "None" } }
        .chips { @for (key, value) in pairs.iter() {
            @let text = html! { span.soft { (key) "=" } (value) };
            @if linked {
                a.chip href=(Link::to("/clusters").with("q", format!("{key}={value}"))) { (text) }
            } @else { span.chip { (text) } }
        } }
    }
}

fn capacity(visit: &Visit, present: &Present, candidate: Candidate<'_>) -> Markup {
    let booked = present.booked(candidate.id);
    let offered = candidate.cluster.allocatable.iter().filter(|(_, amount)| amount.signum() > 0).map(|(name, _)| name);
    let resources = offered.chain(booked.keys().copied()).unique().collect_vec();
    if resources.is_empty() {
        return empty("The cluster reports no resources", "Its klusterlet fills them in once it has joined.");
    }
    let bookings = present.bookings(candidate.id).collect_vec();
    let (shown, pager) = paged(&visit.here, "bookings", 10, &bookings);
    html! {
        .body.rows { @for resource in resources {
            @let (amount, all) = (booked.get(resource).copied().unwrap_or_default(), allocatable(candidate, resource));
            span.name { (resource) }
            (meter(&[(if amount > all { "over" } else { "in" }, amount.approximate() / all.approximate())]))
            span.number { @if amount > all { (badge(Tone::Bad, "Over")) " " } (amount) span.soft { " of " (all) } }
        } }
        @if !bookings.is_empty() {
            dl.facts.body { @for (holder, booking) in shown {
                dt {
                    @match holder {
                        Holder::Placement(key) => (placement_link(key)), Holder::Workload(key) => { "Workload " (key) }
                    }
                }
                dd { (booking.amounts.iter().map(|(resource, amount)| format!("{resource}={amount}")).join(", ")) }
            } }
            (pager)
        }
        @if !present.sees_every_placement() {
            p.body.soft { "Only the bookings of Placements that you may see are counted." }
        }
    }
}
