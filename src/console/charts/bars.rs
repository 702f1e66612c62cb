//! Horizontal bars: a meter, the funnel and stacked scores.

use maud::{Markup, html};

use super::percent;
use crate::console::link::Link;
use crate::console::widgets::number;

const SERIES: [&str; 6] = ["s0", "s1", "s2", "s3", "s4", "s5"];

/// Each part is a class and a share of the track. They are laid end to end.
pub fn meter(parts: &[(&str, f64)]) -> Markup {
    let mut end = 0.0_f64;
    html! {
        svg.chart height="14" aria-hidden="true" {
            rect.track width="100%" height="14" rx="2" {}
            @for &(class, share) in parts.iter().filter(|(_, share)| *share > 0.0) {
                @let width = share.clamp(0.005, 1.0);
                @let from = { end = (end + width).min(1.0); end - width };
                rect.part.(class) x=(percent(from)) width=(percent(width)) height="14" rx="2" {}
            }
        }
    }
}

pub struct Step {
    pub label: String,
    pub left: u64,
    pub lost: u64,
    pub reasons: Vec<String>,
}

/// The first step is the whole.
pub fn funnel(steps: &[Step]) -> Markup {
    const MOST_REASONS: usize = 5;
    let whole = steps.iter().map(|step| step.left).max().unwrap_or(0).max(1) as f64;
    html! {
        .rows.funnel { @for Step { label, left, lost, reasons } in steps {
            span.name { (label) }
            (meter(&[("in", *left as f64 / whole), ("lost", *lost as f64 / whole)]))
            b.number { (number(left)) }
            @if !reasons.is_empty() {
                ul.reasons {
                    @for reason in reasons.iter().take(MOST_REASONS) { li { (reason) } }
                    @if reasons.len() > MOST_REASONS { li { "and " (reasons.len() - MOST_REASONS) " rarer reasons" } }
                }
            }
        } }
    }
}

pub struct Scored<'a> {
    pub rank: usize,
    pub cluster: &'a str,
    pub link: Link,
    pub selected: bool,
    pub total: i64,
    /// Weight times score, for each prioritizer.
    pub parts: Vec<i64>,
    /// What counts before its total.
    pub note: Option<&'a str>,
}

/// Tells the prioritizers apart without their colours.
fn letter(index: usize) -> char {
    char::from(b'A' + (index % 26) as u8)
}

/// Gains stack to the right of zero, and losses to the left. `rows` may leave out ranks.
pub fn scores(prioritizers: &[String], rows: &[Scored<'_>]) -> Markup {
    let reach = |sign: i64| rows.iter().map(|row| row.parts.iter().map(|part| (part * sign).max(0)).sum::<i64>()).max();
    let (left, right) = (reach(-1).unwrap_or(0), reach(1).unwrap_or(0));
    let share = |points: i64| points as f64 / (left + right).max(1) as f64;
    let bar = |row: &Scored<'_>| {
        let (mut low, mut high) = (left, left);
        html! {
            svg.chart.below[!row.selected] height="14" role="img" {
                title { @for (name, part) in prioritizers.iter().zip(&row.parts) { (name) ": " (part) "\n" } }
                @for (at, &part) in row.parts.iter().enumerate().filter(|(_, part)| **part != 0) {
                    @let from = if part < 0 { low += part; low } else { high += part; high - part };
                    rect.part.(SERIES[at % SERIES.len()]) x=(percent(share(from))) width=(percent(share(part.abs()))) height="14" rx="2" {}
                    @if share(part.abs()) > 0.025 {
                        text.letter x=(percent(share(from) + share(part.abs()) / 2.0)) y="10.5" { (letter(at)) }
                    }
                }
                line.axis x1=(percent(share(left))) x2=(percent(share(left))) y1="-5" y2="19" {}
            }
        }
    };
    html! {
        .rows { @for (at, row) in rows.iter().enumerate() {
            @let above = at.checked_sub(1).map(|at| &rows[at]);
            @if above.is_some_and(|above| above.selected && !row.selected) { .cut { "Cut: selected above this line" } }
            @if let Some(skipped) = above.map(|above| row.rank - above.rank - 1).filter(|&skipped| skipped > 0) {
                .gap { "⋯ " (number(skipped)) " more" }
            }
            span.name { span.rank { (number(row.rank)) } a href=(row.link) { (row.cluster) } }
            (bar(row))
            span.number.soft[!row.selected] {
                (row.total) span.unseen { @if row.selected { ", selected" } @else { ", not selected" } }
            }
            @if let Some(note) = row.note { span.reasons { (note) } }
        } }
        ul.legend.under { @for (at, name) in prioritizers.iter().enumerate() {
            li { i.key.letter.(SERIES[at % SERIES.len()]) { (letter(at)) } (name) }
        } }
    }
}
