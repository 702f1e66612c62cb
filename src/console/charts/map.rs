//! The fleet as groups of cells. Cells wrap, so this one chart is HTML.

use itertools::Itertools;
use maud::{Markup, html};

use crate::console::link::Link;
use crate::console::widgets::number;

/// Up to so many clusters, each cell has room for its name.
pub const MOST_NAMED: usize = 96;
const MOST_LARGE: usize = 900;
/// Beyond this a page gets slow, so each group shows its share, trouble first.
const MOST_DRAWN: usize = 6_000;

/// Many cells are drawn in this order, so that a group reads as a bar instead of as noise.
const ORDER: [&str; 8] = ["down", "over", "tainted", "l5", "l4", "l3", "l2", "l1"];

fn depth(class: &str) -> usize {
    ORDER.iter().position(|known| *known == class).unwrap_or(ORDER.len())
}

pub struct Cell<'a> {
    pub name: &'a str,
    pub class: &'static str,
    /// What the colour says.
    pub note: String,
    pub down: bool,
}

pub struct Group<'a> {
    pub name: &'a str,
    /// To this group alone.
    pub link: Option<Link>,
    pub cells: Vec<Cell<'a>>,
}

/// Without `named`, cells are never large enough for a name.
pub fn chart(groups: &[Group<'_>], named: bool) -> Markup {
    let total: usize = groups.iter().map(|group| group.cells.len()).sum();
    let named = named && total <= MOST_NAMED;
    html! {
        .map.named[named].small[!named && total <= groups.len() * 12].wide[!named && groups.len() < 4] { @for Group { name, link, cells } in groups {
            @let down = cells.iter().filter(|cell| cell.down).count();
            @let drawn = (cells.len() * MOST_DRAWN).div_ceil(total).min(cells.len());
            @let shown = cells.iter().sorted_by_key(|cell| (total > MOST_NAMED).then(|| depth(cell.class))).take(drawn);
            section {
                h3 {
                    @if let Some(link) = link { a href=(link) { (name) } } @else { (name) }
                    span { (number(cells.len())) @if drawn < cells.len() { " (" (number(drawn)) " drawn)" } }
                    @if down > 0 { span.bad { (number(down)) " down" } }
                }
                @if named {
                    .tiles { @for cell in shown {
                        a class=(cell.class) href=(Link::cluster(cell.name)) title=(cell.name) {
                            b { (cell.name) } span { (cell.note) }
                        }
                    } }
                } @else {
                    // Thousands of tab stops would be a trap. A group's link leads to a table of its clusters.
                    .cells.large[total <= MOST_LARGE] aria-hidden="true" { @for cell in shown {
                        a class=(cell.class) href=(Link::cluster(cell.name)) title={
                            (cell.name) ": " (cell.note)
                        } tabindex="-1" {}
                    } }
                }
            }
        } }
    }
}
