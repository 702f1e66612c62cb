//! Turns the history of a Placement or a cluster into lanes of time.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use itertools::Itertools;
use jiff::Timestamp;
use maud::{Markup, html};

use super::history::{briefly, gaps};
use crate::console::charts::timeline::{self, Lane, Moment, Stay};
use crate::console::charts::{Period, legend};
use crate::console::link::Link;
use crate::console::trouble::Trouble;
use crate::console::visit::Visit;
use crate::console::widgets::{card, empty, is_found, paged};
use crate::history::{Change, ChangeFilter, Paging, Subject};
use crate::model::{Key, Name};

const MOST_CHANGES: usize = 150;
/// Unless a period is asked for, it is the shortest that shows this many changes.
const USUAL_CHANGES: usize = 20;
const LANES_A_PAGE: usize = 14;

pub fn subject(key: &Key) -> Subject {
    Subject { namespace: Some(key.namespace.clone()), placement: Some(key.name.clone()), cluster: None }
}

/// A lane for each cluster. `cursor` is the moment that the page shows.
pub async fn of_placement(visit: &Visit, key: &Key, cursor: Option<Timestamp>) -> Markup {
    briefly(draw(visit, subject(key), cursor)).await.unwrap_or_else(|trouble| trouble.inline())
}

/// A lane for each Placement.
pub async fn of_cluster(visit: &Visit, name: &str) -> Markup {
    let subject = Subject { cluster: Some(name.into()), ..Subject::default() };
    briefly(draw(visit, subject, None)).await.unwrap_or_else(|trouble| trouble.inline())
}

/// A Placement, and a cluster that it has held.
type Pair = (Key, Name);
type Span = (Option<Timestamp>, Option<Timestamp>);

async fn draw(visit: &Visit, subject: Subject, cursor: Option<Timestamp>) -> Result<Markup, Trouble> {
    let (audit, here) = (&visit.console.audit, &visit.here);
    let filter = ChangeFilter { subject: subject.clone(), ..ChangeFilter::default() };
    let page = audit.changes(&visit.caller, &filter, Paging { size: MOST_CHANGES, ..Paging::default() }).await?;
    let held = match audit.selections(&visit.caller, &subject, None).await.map_err(Trouble::from) {
        // It has been deleted.
        Err(Trouble::Missing(_)) => Vec::new(),
        found => found?.selections,
    };
    let earliest = page.changes.iter().take(USUAL_CHANGES).map(|change| change.at).chain(cursor).min();
    let period = Period::chosen(here, earliest, visit.now);
    let changes = &page.changes[..page.changes.partition_point(|change| change.at >= period.from)];
    // Nothing is drawn for the time before the changes that were read.
    let known_since =
        changes.last().map(|change| change.at).filter(|_| page.next.is_some() && changes.len() == page.changes.len());

    let held =
        held.into_iter().flat_map(|each| each.clusters.into_iter().map(move |name| (each.placement.key.clone(), name)));
    let last_move = |spans: &[Span]| spans.first().and_then(|&(from, to)| to.or(from));
    let pairs = spans(changes, held, subject.cluster.as_ref()).into_iter();
    // What the page's search box asks for comes first, and then what moved last.
    let is_sought = |(key, cluster): &Pair| match subject.cluster {
        Some(_) => is_found(here, &key.to_string()),
        None => here.get("cluster") == Some(cluster.as_str()),
    };
    let pairs = pairs.sorted_by_cached_key(|(pair, spans)| Reverse((is_sought(pair), last_move(spans)))).collect_vec();
    let (shown, pager) = paged(here, "lanes", LANES_A_PAGE, &pairs);
    let moment = |key, at| Link::moment(key, at).with("period", here.get("period").unwrap_or_default());
    let lanes = shown.iter().map(|((key, cluster), spans)| {
        let stays = spans.iter().map(|&(from, to)| {
            let link = moment(key, to.or(from).unwrap_or(visit.now)).with("cluster", cluster);
            Stay { from: from.or(known_since), to, link: if to.or(from).is_some() { link } else { link.without("at") } }
        });
        let (name, link) = match subject.cluster {
            Some(_) => (key.to_string(), Link::placement(key)),
            None => (cluster.to_string(), Link::cluster(cluster)),
        };
        Lane { name, link, stays: stays.collect() }
    });
    let moments = changes.iter().rev().map(|change| Moment {
        at: change.at,
        link: moment(&change.placement.key, change.at),
        summary: format!(
            "{} +{} −{}, {}",
            change.placement.key,
            change.added.len(),
            change.removed.len(),
            change.cause
        ),
    });
    let content = html! {
        @if pairs.is_empty() {
            (empty("Nothing was selected in this period", "Choose a longer one."))
        } @else {
            .body.fields {
                (gaps(&page.gaps.iter().filter(|gap| gap.until >= period.from).cloned().collect_vec()))
                (timeline::chart(period, visit.now, cursor, &moments.collect_vec(), &lanes.collect_vec()))
                .controls {
                    (legend([("in", "Still selected"), ("past", "Ended")]))
                    span.end.soft {
                        @if known_since.is_some() { "Only the last " (changes.len()) " changes are drawn. " }
                        "Click a change for its cause. Times are UTC."
                    }
                }
            }
            (pager)
        }
    };
    Ok(card("Timeline", period.tabs(here), content))
}

/// When each pair was together, latest first, from `changes`, newest first, and the pairs that are together now.
fn spans(changes: &[Change], held: impl Iterator<Item = Pair>, only: Option<&Name>) -> BTreeMap<Pair, Vec<Span>> {
    let mut spans = BTreeMap::<Pair, Vec<Span>>::new();
    for Change { placement, at, added, removed, .. } in changes {
        let pair =
            |cluster: &Name| only.is_none_or(|only| only == cluster).then(|| (placement.key.clone(), cluster.clone()));
        for pair in removed.iter().filter_map(pair) {
            spans.entry(pair).or_default().push((None, Some(*at)));
        }
        for pair in added.iter().filter_map(pair) {
            let spans = spans.entry(pair).or_default();
            match spans.last_mut() {
                Some((from, _)) => *from = Some(*at),
                None => spans.push((Some(*at), None)),
            }
        }
    }
    for pair in held {
        spans.entry(pair).or_insert_with(|| vec![(None, None)]);
    }
    spans
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn changes_become_spans() {
        let at = |second| Some(Timestamp::from_second(second).unwrap());
        let change = |second, added: &str, removed: &str| Change {
            id: second,
            at: at(second).unwrap(),
            estimated: false,
            placement: Default::default(),
            generation: None,
            version: Default::default(),
            cause: Default::default(),
            added: vec![added.into()],
            added_reason: String::new(),
            removed: vec![removed.into()],
            removed_reason: String::new(),
        };
        let changes = [change(2, "a", "b"), change(1, "b", "a")];
        let held = ["a", "c"].map(|name| (Key::default(), name.into()));
        let found = spans(&changes, held.into_iter(), None).into_values().collect_vec();
        assert_eq!(found, [vec![(at(2), None), (None, at(1))], vec![(at(1), at(2))], vec![(None, None)]]);
        assert_eq!(spans(&changes, [].into_iter(), Some(&"b".into())).len(), 1);
    }
}
