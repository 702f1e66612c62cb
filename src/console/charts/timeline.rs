//! What held what, and when: one lane each, under a strip of the moments at which something changed.

use itertools::Itertools;
use jiff::Timestamp;
use maud::{Markup, html};

use super::{Period, percent};
use crate::console::link::Link;

/// About the share of the width that a mark takes.
const MARK: f64 = 0.012;

pub struct Lane {
    pub name: String,
    pub link: Link,
    pub stays: Vec<Stay>,
}

pub struct Stay {
    /// `None` if it began before the period.
    pub from: Option<Timestamp>,
    /// `None` if it lasts.
    pub to: Option<Timestamp>,
    /// Leads to the last change that bounds it.
    pub link: Link,
}

pub struct Moment {
    pub at: Timestamp,
    pub link: Link,
    pub summary: String,
}

/// `moments` are in order of time, and `cursor` is the moment that the page shows.
pub fn chart(period: Period, now: Timestamp, cursor: Option<Timestamp>, moments: &[Moment], lanes: &[Lane]) -> Markup {
    let x = |at| percent(period.share(at));
    let cursor_line = html! { @if let Some(at) = cursor { line.cursor x1=(x(at)) x2=(x(at)) y2="22" {} } };
    let time = |at: Timestamp| at.strftime("%b %-d %H:%M:%S").to_string();
    // Of marks that would overlap, the last is drawn, or the one that the page shows.
    let is_shown = |moment: &Moment| cursor == Some(moment.at);
    let marks =
        moments.iter().coalesce(|earlier, later| match period.share(later.at) - period.share(earlier.at) < MARK {
            true => Ok(if is_shown(earlier) { earlier } else { later }),
            false => Err((earlier, later)),
        });
    html! {
        .rows.lanes {
            span.name.soft { "Changes" }
            svg.chart height="26" role="group" aria-label="Changes" {
                line.axis x2="100%" y1="13.5" y2="13.5" {}
                @for Moment { at, link, summary } in marks {
                    a href=(link) aria-current=[(cursor == Some(*at)).then_some("true")] {
                        title { (time(*at)) ": " (summary) }
                        circle.moment cx=(x(*at)) cy="13.5" r="5" {}
                    }
                }
            }
            @for lane in lanes {
                a.name href=(lane.link) { (lane.name) }
                svg.chart height="22" role="group" aria-label=(lane.name) {
                    rect.track y="5" width="100%" height="12" rx="2" {}
                    @for Stay { from, to, link } in &lane.stays {
                        @let (start, end) = (period.share(from.unwrap_or(period.from)), period.share(to.unwrap_or(now)));
                        a href=(link) tabindex="-1" {
                            title { (from.map_or("Earlier".into(), time)) " to " (to.map_or("now".into(), time)) }
                            rect class=(if to.is_some() { "past" } else { "in" })
                                x=(percent(start)) y="5" width=(percent((end - start).max(0.003))) height="12" rx="2" {}
                        }
                    }
                    (cursor_line)
                }
            }
            span {}
            svg.chart height="20" aria-hidden="true" { (period.ticks(15)) }
        }
    }
}
