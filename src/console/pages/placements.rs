//! The list of Placements, the troubled ones first.

use axum::response::Response;
use itertools::Itertools;
use maud::{Markup, html};

use crate::console::present::Present;
use crate::console::standing::Standing;
use crate::console::trouble::Trouble;
use crate::console::visit::Visit;
use crate::console::widgets::{ago, brief, empty, is_found, number, paged, placement_link, search, table, tabs};
use crate::engine::PlacementView;

pub async fn page(visit: Visit) -> Response {
    visit.show("Placements", content(&visit).await)
}

async fn content(visit: &Visit) -> Result<Markup, Trouble> {
    let (present, here) = (Present::of(visit).await?, &visit.here);
    let found =
        present.placements().filter(|view| is_found(here, &view.placement().meta.key.to_string())).collect_vec();
    let state = here.get("state").unwrap_or_default();
    let count = |wanted| found.iter().filter(|view| standing(view) == wanted).count();
    let states = Standing::ALL.into_iter().filter(|&each| count(each) > 0 || each.name() == state);
    let choices = states.map(|each| (each.name(), format!("{} {}", each.name(), number(count(each)))));
    let listed = found.iter().copied().filter(|view| state.is_empty() || standing(view).name() == state);
    let listed = listed.sorted_by_key(standing).collect_vec();
    let (shown, pager) = paged(here, "page", 50, &listed);
    Ok(html! {
        .heading {
            h1 { "Placements" }
            (tabs(here, "state", state, [("", format!("All {}", number(found.len())))].into_iter().chain(choices)))
            .end { (search(here, "Namespace or name", &["state"])) }
        }
        section.card {
            @if present.placements().next().is_none() {
                (empty("No Placements that you may see", "Create one, or ask for the right to get placements in a namespace."))
            } @else if listed.is_empty() {
                (empty("No Placement matches", html! { a href="/placements" { "Show them all" } }))
            } @else {
                (rows(visit, shown, true)) (pager)
            }
        }
    })
}

pub fn standing(view: &PlacementView<'_>) -> Standing {
    Standing::of(view.placement()).0
}

pub fn rows(visit: &Visit, placements: &[PlacementView<'_>], wide: bool) -> Markup {
    let rows = html! {
        @for view in placements {
            @let placement = view.placement();
            @let (standing, condition) = Standing::of(placement);
            tr {
                td.tight { (placement_link(&placement.meta.key)) }
                td { (standing.badge()) }
                td.number {
                    (number(view.selected().len()))
                    @if let Some(wanted) = placement.spec.as_ref().ok().and_then(|spec| spec.number_of_clusters) {
                        span.soft { " of " (wanted) }
                    }
                }
                td.soft {
                    (brief(condition.map_or("No scheduler has written its status yet", |condition| &condition.message)))
                }
                @if wide {
                    td.number.soft {
                        @if let Some(condition) = condition { (ago(condition.last_transition_time, visit.now)) }
                    }
                }
            }
        }
    };
    table(&["Placement", "State", "#Clusters", "Why", "#Since"][..4 + usize::from(wide)], rows)
}
