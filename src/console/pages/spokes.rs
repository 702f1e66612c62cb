//! What spokes are told, and what they have answered.

use std::sync::Arc;

use itertools::Itertools;
use maud::{Markup, html};

use crate::assignments::{Assignment, Filter, Progress, Spoke, Spokes};
use crate::console::link::Link;
use crate::console::present::Present;
use crate::console::trouble::Trouble;
use crate::console::visit::Visit;
use crate::console::widgets::{
    Tone, ago, badge, card, cluster_link, empty, is_found, number, paged, placement_link, search, table,
};

/// As the spoke gets them, less those of namespaces that the visitor may not see.
pub async fn assignments(visit: &Visit, present: &Present, cluster: &str) -> Markup {
    let all = match visible_assignments(visit, present, cluster).await {
        Ok(all) => all,
        Err(trouble) => return trouble.inline(),
    };
    let found = all.iter().filter(|each| is_found(&visit.here, &each.placement.key.to_string())).collect_vec();
    let (shown, pager) = paged(&visit.here, "page", 12, &found);
    let rows = html! {
        @for Assignment { placement, group, reason, .. } in shown.iter().map(|each| each.as_ref()) {
            tr {
                td { (placement_link(&placement.key)) }
                td { (group.index) " " (group.name) }
                td.soft { (reason) }
                td.number { a href=(Link::placement(&placement.key).with("cluster", cluster)) { "Why?" } }
            }
        }
    };
    let content = html! {
        @if all.is_empty() {
            (empty("Nothing that you may see is assigned", "Open a Placement, and ask it why not this cluster."))
        }
        @else if found.is_empty() { (empty("No assignment matches", "Search for less.")) }
        @else { (table(&["Placement", "Rollout group", "Reason", "#"], rows)) (pager) }
    };
    card(
        "Assignments",
        html! { (number(all.len())) " in all" (search(&visit.here, "Namespace or name", &["period"])) },
        content,
    )
}

async fn visible_assignments(visit: &Visit, present: &Present, cluster: &str) -> Result<Vec<Arc<Assignment>>, Trouble> {
    let (assignments, mut all) = (&visit.console.assignments, Vec::new());
    for namespace in present.namespaces_on(cluster) {
        let filter = Filter::parse(namespace, "").map_err(Trouble::Invalid)?;
        let question = assignments.question(&visit.caller, cluster, filter).await?;
        all.extend(assignments.get(question, None).await?.assignments);
    }
    Ok(all)
}

/// A card of the agents of one cluster, or of all. There is none for a visitor who may not know of them.
async fn roster(visit: &Visit, title: &str, cluster: &str, draw: impl FnOnce(&[Spoke]) -> (String, Markup)) -> Markup {
    match visit.console.roster.list(&visit.caller, cluster).await.map_err(Trouble::from) {
        Ok(Spokes { spokes, warning }) => {
            let (extra, content) = draw(&spokes);
            card(title, extra, html! { (content) @if let Some(warning) = warning { p.body.soft { (warning) } } })
        }
        Err(trouble) if trouble.is_denial() => html! {},
        Err(trouble) => trouble.inline(),
    }
}

pub async fn behind(visit: &Visit) -> Markup {
    roster(visit, "Spokes behind", "", |spokes| {
        let behind =
            spokes.iter().filter(|spoke| spoke.behind_since.is_some()).sorted_by_key(|spoke| spoke.behind_since);
        let behind = behind.collect_vec();
        let (shown, pager) = paged(&visit.here, "spokes", 8, &behind);
        let rows = html! {
            @for spoke in shown {
                tr {
                    td { (cluster_link(&spoke.cluster)) }
                    td { (progress(spoke)) }
                    td.soft { (if spoke.connected { "Yes" } else { "No" }) }
                    td.number.soft { @if let Some(since) = spoke.behind_since { (ago(since, visit.now)) } }
                }
            }
        };
        let content = html! {
            @if spokes.iter().all(|spoke| spoke.agent.is_empty()) { (no_agent()) }
            @else if behind.is_empty() {
                (empty("No spoke is behind", "Each that reports has applied its assignments."))
            }
            @else { (table(&["Cluster", "State", "Connected", "#Since"], rows)) (pager) }
        };
        let connected = spokes.iter().filter(|spoke| spoke.connected).count();
        (format!("{} behind, {} connected", number(behind.len()), number(connected)), content)
    })
    .await
}

pub async fn acknowledgement(visit: &Visit, cluster: &str) -> Markup {
    roster(visit, "Last acknowledgement", cluster, |spokes| {
        let content = html! {
            @for spoke in spokes {
                @if spoke.agent.is_empty() { (no_agent()) } @else {
                    dl.facts.body {
                        dt { "State" } dd {
                            (progress(spoke)) @if let Some(since) = spoke.behind_since {
                                span.soft { " since " (ago(since, visit.now)) }
                            }
                        }
                        dt { "Agent" } dd { (spoke.agent) }
                        dt { "Connected" } dd { (if spoke.connected { "Yes" } else { "No" }) }
                        @if let Some((at, report)) = &spoke.acknowledged {
                            dt { "Acknowledged" } dd { (ago(*at, visit.now)) }
                            dt { "Revision" } dd { code { (report.revision) } }
                            @if !report.error.is_empty() { dt { "Error" } dd { code { (report.error) } } }
                        }
                    }
                }
            }
        };
        (String::new(), content)
    })
    .await
}

fn no_agent() -> Markup {
    empty(
        "No agent has been heard from",
        html! { "Run " code { "placement-hub agent" } " on a spoke, and its progress shows here." },
    )
}

fn progress(spoke: &Spoke) -> Markup {
    match spoke.progress {
        Progress::Silent => badge(Tone::Plain, "Unreported"),
        Progress::Current => badge(Tone::Good, "Current"),
        Progress::Behind => badge(Tone::Warn, "Behind"),
        Progress::Failing => badge(Tone::Bad, "Failing"),
    }
}
