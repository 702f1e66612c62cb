//! One Placement: what it selects, and why.

use axum::extract::Path;
use axum::response::Response;
use itertools::Itertools;
use maud::{Markup, html};

use super::timelines;
use crate::console::charts::bars::{self, Scored, Step};
use crate::console::link::Link;
use crate::console::standing::Standing;
use crate::console::trouble::Trouble;
use crate::console::visit::Visit;
use crate::console::widgets::{
    Tone, badge, brief, card, cluster_chips, cluster_link, counted, empty, notice, number, paged, table,
};
use crate::engine::insight::{Explanation, Fate, Question, Verdict};
use crate::model::{HUB_NAME, Key, Placement};

/// How many ranks are shown at the top, and on each side of the cut.
const NEAR: usize = 6;
const RANKS_A_PAGE: usize = 50;

pub async fn page(visit: Visit, Path((namespace, name)): Path<(String, String)>) -> Response {
    let key = Key::new(namespace, name);
    let content = match visit.here.get("at") {
        Some(at) => super::moment::content(&visit, &key, at).await,
        None => content(&visit, &key).await,
    };
    visit.show(&key.to_string(), content)
}

pub fn title(key: &Key) -> Markup {
    html! {
        h1 {
            a href=(Link::to("/placements").with("q", format!("{}/", key.namespace))) { (key.namespace) " / " } (key.name)
        }
    }
}

async fn content(visit: &Visit, key: &Key) -> Result<Markup, Trouble> {
    let here = &visit.here;
    let question = Question { cluster: here.get("cluster").map(Into::into), ..Question::default() };
    let (explanation, timeline) = tokio::join!(
        visit.console.insights.explain(&visit.caller, key, question),
        timelines::of_placement(visit, key, None)
    );
    let explanation = explanation?;
    // Explaining it has shown that the visitor may get it.
    let engine = visit.console.snapshots.take().await?;
    let placement =
        engine.placement(key).ok_or_else(|| Trouble::Missing(format!("{key} was just deleted")))?.placement();
    let (standing, condition) = Standing::of(placement);
    Ok(html! {
        .heading {
            (title(key))
            (standing.badge())
            span.soft {
                (counted(explanation.selected as usize, "cluster"))
                @if let Some(wanted) = explanation.wanted { " of " (number(wanted)) " wanted" }
            }
            .end {
                a.button href=(Link::to("/history").with("placement", key)) { "History" }
                a.button href=(Link::to("/what-if").with("edit", key)) { "Try an edit" }
            }
        }
        .notices {
            @if let Some(condition) = condition.filter(|_| standing != Standing::Satisfied) {
                (notice(standing.tone(), standing.name(), &condition.message))
            }
            @if let Some(error) = &explanation.cel_error { (notice(Tone::Warn, "CEL error", error)) }
            @if let Some(expansion) = placement.expansion() {
                (notice(Tone::Info, "Expansion requested", expansion.message()))
            }
            @if let Some(drift) = &explanation.drift {
                (notice(Tone::Plain, "A fresh run would differ", html! {
                    (drift.why) (super::what_if::movements(&drift.moves))
                }))
            }
        }
        .columns {
            .stack {
                (card("Funnel", "From candidates to the selection", funnel(&explanation)))
                (ranking(here, &explanation))
                (timeline)
            }
            .stack {
                (card("Why not this cluster?", "", why_not(here, explanation.cluster.as_ref())))
                (card("Rollout groups", "In order", groups(here, &explanation)))
                (card("Spec", format!("Generation {}", placement.generation), html! {
                    pre tabindex="0" { (manifest(placement, false)) }
                }))
            }
        }
    })
}

/// As YAML, with the annotations that this hub reads. With `whole`, it can be applied.
pub fn manifest(placement: &Placement, whole: bool) -> String {
    #[derive(serde::Serialize)]
    struct Body<'a> {
        spec: &'a crate::api::PlacementSpec,
    }
    let Placement { meta, annotations, spec, .. } = placement;
    let mut text = String::new();
    let ours = annotations.iter().filter(|(key, _)| key.starts_with(HUB_NAME));
    let ours = ours.map(|(key, value)| format!("    {key}: {value:?}\n")).join("");
    if whole {
        let (version, Key { namespace, name }) = (crate::model::Kind::Placement.api_version(), &meta.key);
        text += &format!(
            "apiVersion: {version}\nkind: Placement\nmetadata:\n  namespace: {namespace:?}\n  name: {name:?}\n"
        );
    }
    if !ours.is_empty() {
        text += &format!("{}  annotations:\n{ours}", if whole { "" } else { "metadata:\n" });
    }
    let spec = spec.as_ref().map_err(ToString::to_string);
    let yaml = spec.and_then(|spec| serde_saphyr::to_string(&Body { spec }).map_err(|error| error.to_string()));
    text + &yaml.unwrap_or_else(|problem| format!("# The spec cannot be read: {problem}\n"))
}

fn funnel(explanation: &Explanation) -> Markup {
    if explanation.funnel.is_empty() {
        return empty(
            "It holds still",
            "While it is misconfigured it keeps its clusters, and takes no new ones. Mend the spec.",
        );
    }
    let mut steps = Vec::new();
    let mut before = None;
    for stage in &explanation.funnel {
        let label = match stage.name.as_str() {
            "Bound" => format!("Bound to {}", explanation.placement.namespace),
            "ClusterSets" => "In its cluster sets".into(),
            "Predicate" => "Match a predicate".into(),
            "TaintToleration" => "Clear of taints".into(),
            "Selected" => "Selected".into(),
            filter => format!("Pass {filter}"),
        };
        let lost = before.map_or(0, |before: u64| before.saturating_sub(stage.remaining));
        if before.is_none() || lost > 0 || stage.name == "Selected" {
            let reasons =
                stage.losses.iter().map(|loss| format!("{} {}", number(loss.count), brief(&loss.reason))).collect();
            steps.push(Step { label, left: stage.remaining, lost, reasons });
        }
        before = Some(stage.remaining);
    }
    html! { .body { (bars::funnel(&steps)) } }
}

fn ranking(here: &Link, explanation: &Explanation) -> Markup {
    let Explanation { ranking, prioritizers, .. } = explanation;
    if ranking.is_empty() {
        return html! {};
    }
    let cut = ranking.partition_point(|row| row.selected);
    let (brief, asked) = (here.get("ranks").is_none() && ranking.len() > 3 * NEAR, here.get("cluster"));
    let (page, pager) = paged(here, "ranks", if brief { ranking.len() } else { RANKS_A_PAGE }, ranking);
    let rows = page.iter().enumerate().filter(|(at, row)| {
        !brief
            || *at < NEAR
            || (cut.saturating_sub(NEAR)..cut + NEAR).contains(at)
            || asked == Some(row.cluster.as_str())
    });
    let rows = rows.map(|(_, row)| Scored {
        rank: row.rank as usize,
        cluster: &row.cluster,
        link: here.with("cluster", &row.cluster),
        selected: row.selected,
        total: row.total,
        parts: row.scores.iter().zip(prioritizers).map(|(score, each)| score * each.weight).collect(),
        note: row.note.as_deref(),
    });
    let names = prioritizers.iter().map(|each| format!("{} ×{}", each.name, each.weight)).collect_vec();
    let extra = html! {
        @if explanation.spreads { "Spread counts too, pick by pick" }
        @else if !explanation.ranks { "It takes every cluster that passes" }
        @if brief { a href=(here.with("ranks", 1)) { "All " (number(ranking.len())) } }
    };
    card("Scores", extra, html! { .body { (bars::scores(&names, &rows.collect_vec())) } (pager) })
}

pub fn cluster_question(here: &Link) -> Markup {
    html! {
        form.controls.body #why {
            (here.kept(&["period", "at"]))
            input type="search" name="cluster" value=[here.get("cluster")] placeholder="The name of a cluster" aria-label="Cluster";
            button { "Explain" }
        }
    }
}

fn why_not(here: &Link, verdict: Option<&Verdict>) -> Markup {
    html! {
        (cluster_question(here))
        @if let Some(Verdict { cluster, fate, summary, details, .. }) = verdict {
            .body.fields {
                p {
                    (match fate {
                        Fate::Selected => badge(Tone::Good, "Selected"),
                        Fate::Held => badge(Tone::Info, "Held"),
                        Fate::Outranked => badge(Tone::Warn, "Outranked"),
                        _ => badge(Tone::Bad, "Ruled out"),
                    })
                    " " (cluster_link(cluster)) " " (summary)
                }
                @if !details.is_empty() { ul.details { @for detail in details { li { (detail) } } } }
            }
        }
    }
}

fn groups(here: &Link, explanation: &Explanation) -> Markup {
    const FEW: usize = 6;
    if explanation.selected == 0 {
        return empty("Nothing is selected", "The funnel shows where the candidates went.");
    }
    let (shown, pager) = paged(here, "groups", 10, &explanation.groups);
    let rows = html! {
        @for group in shown {
            tr {
                td.tight { (group.index) @if !group.name.is_empty() { " " b { (group.name) } } }
                td.number { (number(group.clusters.len())) }
                td {
                    @if here.get("group") == Some(&group.index.to_string()) {
                        @let (clusters, pager) = paged(here, "members", 200, &group.clusters);
                        .chips { (cluster_chips(clusters, clusters.len())) } (pager)
                    } @else {
                        .chips {
                            (cluster_chips(&group.clusters[..group.clusters.len().min(FEW)], FEW))
                            @if group.clusters.len() > FEW {
                                a href=(here.without("members").with("group", group.index)) {
                                    "and " (number(group.clusters.len() - FEW)) " more"
                                }
                            }
                        }
                    }
                }
            }
        }
    };
    html! { (table(&["Group", "#Size", "Clusters"], rows)) (pager) }
}
