//! The small parts that pages are made of. maud escapes all text, and nothing in the console bypasses that.

use itertools::Itertools;
use jiff::Timestamp;
use maud::{Markup, Render, html};

use super::link::Link;
use crate::model::{Direction, Key};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tone {
    Good,
    Warn,
    Bad,
    Info,
    Plain,
}

impl Tone {
    pub fn class(self) -> &'static str {
        match self {
            Self::Good => "good",
            Self::Warn => "warn",
            Self::Bad => "bad",
            Self::Info => "info",
            Self::Plain => "plain",
        }
    }

    /// For a count of things that should not be.
    pub fn if_any(self, count: usize) -> Option<Self> {
        (count > 0).then_some(self)
    }
}

pub fn badge(tone: Tone, text: impl Render) -> Markup {
    let mark = match tone {
        Tone::Good => "✓",
        Tone::Warn => "▲",
        Tone::Bad => "✕",
        Tone::Info => "◆",
        Tone::Plain => "○",
    };
    html! { span.badge.(tone.class()) { i aria-hidden="true" { (mark) } (text) } }
}

pub fn notice(tone: Tone, title: &str, text: impl Render) -> Markup {
    html! { .notice.(tone.class()) { strong { (title) } " " (text) } }
}

/// `extra` goes at the far end of the title.
pub fn card(title: &str, extra: impl Render, content: Markup) -> Markup {
    html! {
        section.card id=(title.to_lowercase().replace(' ', "-")) aria-label=(title) {
            header { h2 { (title) } .end.soft { (extra) } } (content)
        }
    }
}

pub fn empty(what: &str, next: impl Render) -> Markup {
    html! { p.empty { strong { (what) } (next) } }
}

pub fn figure(name: &str, value: usize, note: impl Render, tone: Option<Tone>, link: Option<Link>) -> Markup {
    let content = html! { span { (name) } b class=[tone.map(Tone::class)] { (number(value)) } small { (note) } };
    html! { @if let Some(link) = link { a.figure href=(link) { (content) } } @else { .figure { (content) } } }
}

/// A heading that starts with `#` is that of a column of numbers.
pub fn table(headings: &[&str], rows: Markup) -> Markup {
    html! {
        .scroll { table {
            thead { tr { @for heading in headings {
                th.number[heading.starts_with('#')] scope="col" { (heading.trim_start_matches('#')) }
            } } }
            tbody { (rows) }
        } }
    }
}

/// A link for each value of one parameter, given with its label.
pub fn tabs<'a>(
    here: &Link,
    parameter: &str,
    current: &str,
    choices: impl IntoIterator<Item = (&'a str, impl Render)>,
) -> Markup {
    html! {
        nav.tabs aria-label=(parameter) { @for (value, label) in choices {
            a href=(here.without("page").with(parameter, value)) aria-current=[(value == current).then_some("true")] { (label) }
        } }
    }
}

pub fn search_box(here: &Link, hint: &str) -> Markup {
    html! { input type="search" name="q" value=[here.get("q")] placeholder=(hint) aria-label=(hint); }
}

/// A form that sets `q`, and keeps the parameters in `kept`.
pub fn search(here: &Link, hint: &str, kept: &[&str]) -> Markup {
    html! { form.controls #search role="search" { (here.kept(kept)) (search_box(here, hint)) button { "Search" } } }
}

/// Whether `text` has every word of the search, in any case.
pub fn is_found(here: &Link, text: &str) -> bool {
    here.get("q").is_none_or(|words| {
        let text = text.to_lowercase();
        words.to_lowercase().split_whitespace().all(|word| text.contains(word))
    })
}

/// The page of `items` that `parameter` asks for, or the nearest, and the links to its neighbours.
pub fn paged<'a, T>(here: &Link, parameter: &str, size: usize, items: &'a [T]) -> (&'a [T], Markup) {
    let last = items.len().div_ceil(size).max(1);
    let page = here.get(parameter).and_then(|page| page.parse().ok()).unwrap_or(1).clamp(1, last);
    let (from, to) = ((page - 1) * size, (page * size).min(items.len()));
    let pager = html! {
        @if last > 1 {
            nav.pager aria-label="Pages" {
                (number(from + 1)) "–" (number(to)) " of " (number(items.len()))
                .end {
                    @if page > 1 { a.button rel="prev" href=(here.with(parameter, page - 1)) { "Previous" } }
                    @if page < last { a.button rel="next" href=(here.with(parameter, page + 1)) { "Next" } }
                }
            }
        }
    };
    (&items[from..to], pager)
}

pub fn placement_link(key: &Key) -> Markup {
    html! { a href=(Link::placement(key)) { (key) } }
}

pub fn cluster_link(name: &str) -> Markup {
    html! { a href=(Link::cluster(name)) { (name) } }
}

/// The first few of `names`, and how many more there are.
pub fn cluster_chips(names: &[impl AsRef<str>], most: usize) -> Markup {
    html! {
        @for name in names.iter().take(most) { a.chip href=(Link::cluster(name.as_ref())) { (name.as_ref()) } " " }
        @if names.len() > most { span.soft.tight { "and " (number(names.len() - most)) " more" } }
    }
}

/// How many clusters enter or leave, and the first few of them.
pub fn moved(direction: Direction, names: &[impl AsRef<str>], most: usize) -> Markup {
    let (class, sign) = if direction == Direction::Added { ("added", "+") } else { ("removed", "−") };
    html! { span class=(class) title=(class) { (sign) (number(names.len())) } " " (cluster_chips(names, most)) }
}

/// With its thousands set apart.
pub fn number(value: impl ToString) -> String {
    let digits = value.to_string();
    let length = digits.len();
    let comma = |at: usize| (at > 0 && (length - at).is_multiple_of(3)).then_some(',');
    digits.chars().enumerate().flat_map(|(at, digit)| comma(at).into_iter().chain([digit])).join("")
}

/// A message without the long prefix of OCM's own keys.
pub fn brief(message: &str) -> String {
    message.replace(&format!("{}/", crate::api::GROUP), "")
}

pub fn counted(count: usize, noun: &str) -> String {
    format!("{} {noun}{}", number(count), if count == 1 { "" } else { "s" })
}

pub fn clock(at: Timestamp) -> Markup {
    html! { time datetime=(at) { (at.strftime("%Y-%m-%d %H:%M:%S")) } }
}

pub fn ago(at: Timestamp, now: Timestamp) -> Markup {
    let words = match now.duration_since(at).as_secs() {
        ..5 => "just now".into(),
        seconds @ ..60 => format!("{} s ago", seconds / 5 * 5),
        seconds @ ..7_200 => format!("{} min ago", seconds / 60),
        seconds @ ..172_800 => format!("{} h ago", seconds / 3_600),
        seconds => format!("{} days ago", seconds / 86_400),
    };
    html! { time datetime=(at) title=(at.strftime("%Y-%m-%d %H:%M:%S UTC")) { (words) } }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn thousands_are_set_apart() {
        assert_eq!([0, 999, 1_000, 212_000, 1_234_567].map(number), ["0", "999", "1,000", "212,000", "1,234,567"]);
    }

    #[test]
    fn a_page_out_of_range_is_the_nearest() {
        let items = [1, 2, 3, 4, 5];
        let page = |page: &str| paged(&Link::to("/").with("page", page), "page", 2, &items).0;
        assert_eq!(["0", "2", "9", "x"].map(page), [&[1, 2][..], &[3, 4], &[5], &[1, 2]]);
        assert!(paged(&Link::to("/"), "page", 2, &items[..0]).0.is_empty());
    }
}
