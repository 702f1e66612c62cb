//! The map of the fleet, and the same clusters as a table.

use axum::response::Response;
use itertools::Itertools;
use maud::{Markup, html};

use super::atlas::{Atlas, Colouring, label_keys, usual_grouping};
use crate::api::keys;
use crate::console::link::Link;
use crate::console::present::Present;
use crate::console::standing::Health;
use crate::console::trouble::Trouble;
use crate::console::visit::Visit;
use crate::console::widgets::{card, cluster_link, counted, empty, is_found, number, paged, search_box, table, tabs};
use crate::fleet::Candidate;
use crate::model::Selector;

/// The last two show resources, which takes the right to get the clusters.
const COLOURINGS: [(&str, &str); 4] =
    [("load", "Load"), ("health", "Health"), ("capacity", "Capacity"), ("booked", "Booked")];

pub async fn page(visit: Visit) -> Response {
    visit.show("Fleet", content(&visit).await)
}

async fn content(visit: &Visit) -> Result<Markup, Trouble> {
    let (present, here) = (Present::of(visit).await?, &visit.here);
    let all = present.clusters().sorted_by_key(|each| each.cluster.name()).collect_vec();
    let keys = label_keys(&all);
    let resources = all.iter().flat_map(|each| each.cluster.allocatable.iter()).map(|(name, _)| name.as_str());
    let resources = resources.unique().sorted().collect_vec();
    let by = here.get("by").unwrap_or_else(|| usual_grouping(&keys));
    let resource = here.get("resource").unwrap_or("cpu");
    let colourings = &COLOURINGS[..if present.may_get_every_cluster() { COLOURINGS.len() } else { 2 }];
    let (colour, colouring) = match here.get("colour").filter(|name| colourings.iter().any(|(known, _)| known == name))
    {
        Some(name @ "health") => (name, Colouring::Health),
        Some(name @ "capacity") => (name, Colouring::Allocatable(resource)),
        Some(name @ "booked") => (name, Colouring::Booked(resource)),
        _ => ("load", Colouring::Load),
    };
    let choice = |label: &str, name: &str, current: &str, values: &[&str]| {
        html! {
            label {
                (label) select name=(name) { @for value in values { option selected[*value == current] { (value) } } }
            }
        }
    };
    let found = search(here, &all);
    Ok(html! {
        .heading {
            h1 { "Fleet" }
            (tabs(here, "colour", colour, colourings.iter().copied()))
            form.controls.end #search role="search" {
                (here.kept(&["colour"]))
                @if matches!(colouring, Colouring::Allocatable(_) | Colouring::Booked(_)) {
                    (choice("Resource", "resource", resource, &resources))
                }
                (choice("Group by", "by", by, &keys))
                (search_box(here, "Name, or labels: env=prod"))
                button { "Show" }
            }
        }
        @match &found {
            Err(trouble) => (trouble.inline()),
            Ok(_) if all.is_empty() => section.card { (no_clusters()) },
            Ok(found) if found.is_empty() => section.card {
                (empty("No cluster matches", html! { a href=(here.without("q")) { "Show them all" } }))
            },
            Ok(found) => {
                @let extra = html! {
                    (counted(found.len(), "cluster"))
                    @if found.len() < all.len() { a href=(here.without("q")) { "Show all " (number(all.len())) } }
                };
                (card("Map", extra, html! {
                    .body { (Atlas { present: &present, clusters: found, by, colouring }.draw(here, true)) }
                }))
                (card("Clusters", "Trouble first", list(&present, here, found)))
            }
        }
    })
}

pub fn no_clusters() -> Markup {
    empty(
        "No clusters that you may see",
        "Bind a ManagedClusterSet to your namespace, or ask for the right to get managedclusters.",
    )
}

/// Text that has an operator in it is a label selector.
fn search<'a>(here: &Link, all: &[Candidate<'a>]) -> Result<Vec<Candidate<'a>>, Trouble> {
    let selector = here.get("q").filter(|text| text.contains(['=', '!', '('])).map(str::parse::<Selector>);
    let selector = selector.transpose().map_err(Trouble::Invalid)?;
    let is_wanted = |each: &Candidate<'_>| match &selector {
        Some(selector) => selector.matches(&each.cluster.labels),
        None => is_found(here, each.cluster.name()),
    };
    Ok(all.iter().copied().filter(is_wanted).collect())
}

fn list(present: &Present, here: &Link, found: &[Candidate<'_>]) -> Markup {
    const MOST_LABELS: usize = 6;
    let load = present.load();
    let resources = if present.may_get_every_cluster() { &[("cpu", "#CPU"), ("memory", "#Memory")][..] } else { &[] };
    let headings = ["Cluster", "Health", "#Placements"]
        .into_iter()
        .chain(resources.iter().map(|(_, heading)| *heading))
        .chain(["Set", "Labels"]);
    let sorted = found.iter().sorted_by_key(|each| Health::of(each.cluster)).collect_vec();
    let (shown, pager) = paged(here, "page", 50, &sorted);
    let rows = html! {
        @for Candidate { id, cluster, .. } in shown {
            @let labels = cluster.labels.iter().filter(|(key, _)| *key != keys::CLUSTER_SET).collect_vec();
            tr {
                td.tight { (cluster_link(cluster.name())) }
                td { (Health::of(cluster).badge()) }
                td.number { (number(load.of(*id))) }
                @for (resource, _) in resources {
                    td.number { @if let Some(amount) = cluster.allocatable.get(resource) { (amount) } }
                }
                td.tight { @if let Some(set) = cluster.labels.get(keys::CLUSTER_SET) { (set) } }
                td { .chips {
                    @for (key, value) in labels.iter().take(MOST_LABELS) {
                        span.chip { span.soft { (key) "=" } (value) }
                    }
                    @if labels.len() > MOST_LABELS { span.soft { "and " (labels.len() - MOST_LABELS) " more" } }
                } }
            }
        }
    };
    html! { (table(&headings.collect_vec(), rows)) (pager) }
}
