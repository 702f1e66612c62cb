//! What would move, if clusters were lost or manifests applied. Nothing is written.

use axum::extract::Form;
use axum::extract::rejection::FormRejection;
use axum::response::{IntoResponse, Redirect, Response};
use http::Method;
use itertools::Itertools;
use maud::{Markup, html};
use serde::Deserialize;

use super::atlas::{label_keys, usual_grouping};
use crate::console::link::Link;
use crate::console::present::Present;
use crate::console::trouble::Trouble;
use crate::console::visit::Visit;
use crate::console::widgets::{
    Tone, badge, brief, card, cluster_chips, counted, empty, figure, number, paged, placement_link, table,
};
use crate::engine::insight::{Effect, Movement, Simulation};
use crate::grpc::insight::WhatIf;
use crate::model::Direction;

/// An address of this length passes through servers and chat programs.
const LONGEST_LINK: usize = 8_000;
const FEW: usize = 3;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Supposition {
    lose: String,
    taint: String,
    label: String,
    manifest: String,
    /// A Placement whose manifest fills the form.
    edit: String,
}

impl Supposition {
    /// `None` if every field is blank.
    fn what_if(&self) -> Option<WhatIf> {
        let fields = [&self.manifest, &self.lose, &self.taint, &self.label];
        let given = fields.map(|text| Vec::from_iter((!text.trim().is_empty()).then(|| text.clone())));
        given.iter().any(|field| !field.is_empty()).then_some(given).map(|[manifests, losses, taints, labels]| WhatIf {
            manifests,
            losses,
            taints,
            labels,
        })
    }

    fn link(&self) -> Option<Link> {
        let link = Link::to("/what-if").with("lose", &self.lose).with("taint", &self.taint).with("label", &self.label);
        Some(link.with("manifest", &self.manifest)).filter(|link| link.to_string().len() <= LONGEST_LINK)
    }
}

/// Takes the fields from the address, or from a posted form.
pub async fn page(visit: Visit, method: Method, form: Result<Form<Supposition>, FormRejection>) -> Response {
    let supposed = match form {
        Ok(Form(supposed)) => supposed,
        Err(rejection) => return visit.still().show("What if", Err(Trouble::Invalid(rejection.body_text()))),
    };
    // What was pasted may be private, so it goes into an address only when that is asked for.
    let link = supposed.link().filter(|_| supposed.manifest.trim().is_empty());
    let visit = match (method, link) {
        (Method::POST, Some(link)) => return Redirect::to(&link.to_string()).into_response(),
        (Method::POST, None) => visit.still(),
        _ => visit,
    };
    visit.show("What if", content(&visit, supposed).await)
}

async fn content(visit: &Visit, mut supposed: Supposition) -> Result<Markup, Trouble> {
    let present = Present::of(visit).await?;
    let outcome = match supposed.what_if() {
        Some(what_if) => Some(visit.console.insights.simulate(&visit.caller, what_if).await.map_err(Trouble::from)),
        None => None,
    };
    if let Some(view) = present.placements().find(|view| view.placement().meta.key.to_string() == supposed.edit) {
        supposed.manifest = super::placement::manifest(view.placement(), true);
    }
    let field = |label: &str, name: &str, value: &str, example: &str| {
        html! { label.field { (label) input name=(name) value=(value) placeholder=(example) spellcheck="false"; } }
    };
    Ok(html! {
        .heading { h1 { "What if" } span.soft { "See what would move. Nothing is written." } }
        .columns.aside {
            (card("Scenario", "Any of these, together", html! {
                form.body.fields method="post" action="/what-if" {
                    (field("Lose clusters", "lose", &supposed.lose, "A name, or labels: region=eu-west"))
                    (field("Taint clusters", "taint", &supposed.taint, "cloud=aws:maintenance"))
                    (field("Relabel clusters", "label", &supposed.label, "edge-1:environment=dev"))
                    label.field {
                        "Apply manifests"
                        textarea name="manifest" rows="14" spellcheck="false" placeholder="New or edited Placements, as YAML or JSON" { (supposed.manifest) }
                    }
                    div { button.primary { "Simulate" } }
                }
            }))
            .stack { @match &outcome {
                None => (suggestions(&present)),
                Some(Err(trouble)) => div role="alert" { (trouble.inline()) },
                Some(Ok(simulation)) => (result(visit, supposed.link(), simulation)),
            } }
        }
    })
}

fn suggestions(present: &Present) -> Markup {
    let clusters = present.clusters().collect_vec();
    let key = usual_grouping(&label_keys(&clusters));
    let values = clusters.iter().filter_map(|each| each.cluster.labels.get(key)).unique().sorted().take(24);
    let links = html! {
        "Describe a change, or lose every cluster with one of these labels."
        span.chips.under.centred { @for value in values {
            a.button href=(Link::to("/what-if").with("lose", format!("{key}={value}"))) { (key) "=" (value) }
        } }
    };
    card("What would move", "", empty("No scenario yet", links))
}

fn result(visit: &Visit, link: Option<Link>, simulation: &Simulation) -> Markup {
    let is_harmed = |effect: &Effect| effect.mistake.is_some() || effect.shortfall.is_some() && !effect.was_short;
    let effects = simulation.effects.iter().sorted_by_key(|effect| !is_harmed(effect)).collect_vec();
    let harmed = effects.iter().filter(|effect| is_harmed(effect)).count();
    // Without a link there is no way to another page, so all go on this one.
    let (shown, pager) = match &link {
        Some(link) => paged(&link.with("page", visit.here.get("page").unwrap_or_default()), "page", 25, &effects),
        None => (&effects[..], html! {}),
    };
    let [additions, removals, held] =
        [simulation.additions, simulation.removals, simulation.held_at_first].map(|count| count as usize);
    let extra = html! { @if let Some(link) = link { a href=(link) { "Link to this result" } } };
    html! {
        .card.figures {
            (figure("Placements affected", effects.len(), format!("of {}", number(simulation.placements)), None, None))
            (figure("Removals", removals, format!("and {}", counted(additions, "addition")), None, None))
            (figure("Would fall short", harmed, "or be misconfigured", Tone::Warn.if_any(harmed), None))
            (figure("Held at first", held, "clusters, by the brake", Tone::Info.if_any(held), None))
        }
        (card("What would move", extra, html! {
            @if effects.is_empty() {
                (empty("Nothing would move", "Every Placement that you may see would keep its clusters."))
            } @else {
                (table(&["Placement", "#Clusters", "Moves"], html! { @for effect in shown { (row(effect)) } })) (pager)
            }
        }))
    }
}

fn row(effect: &Effect) -> Markup {
    html! {
        tr {
            td.tight {
                @if effect.is_new {
                    (effect.placement) " " (badge(Tone::Info, "New"))
                } @else { (placement_link(&effect.placement)) }
            }
            td.number { span.soft { (number(effect.before)) " → " } (number(effect.after)) }
            td.lines {
                @if let Some(mistake) = &effect.mistake { div { (badge(Tone::Bad, "Misconfigured")) " " (mistake) } }
                @if let Some(why) = &effect.shortfall {
                    div { (badge(Tone::Warn, if effect.was_short { "Still short" } else { "Short" })) " " (brief(why)) }
                }
                (movements(&effect.at_first))
                @if !effect.later.is_empty() {
                    .stage { "Later, once the brake and tolerations let go" } (movements(&effect.later))
                }
                @if !effect.held_in_the_end.is_empty() {
                    .chips { (badge(Tone::Info, "Stay held")) (cluster_chips(&effect.held_in_the_end, FEW)) }
                }
                @for regrouping in effect.regrouped.iter().take(FEW) {
                    .chips {
                        span.soft {
                            "Group " (regrouping.from.index) " → " (regrouping.to.index)
                        } (cluster_chips(&regrouping.clusters, FEW))
                    }
                }
                @if effect.regrouped.len() > FEW {
                    .soft { "and " (effect.regrouped.len() - FEW) " more moves between groups" }
                }
            }
        }
    }
}

pub fn movements(movements: &[Movement]) -> Markup {
    html! {
        @for direction in [Direction::Removed, Direction::Added] {
            @let alike = movements.iter().filter(|each| each.direction == direction).collect_vec();
            @if let Some(first) = alike.first() {
                @let clusters = alike.iter().flat_map(|each| &each.clusters).collect_vec();
                .chips {
                    (crate::console::widgets::moved(direction, &clusters, FEW))
                    span.soft { (brief(&first.reason)) @if alike.len() > 1 { ", and so on" } }
                }
            }
        }
    }
}
