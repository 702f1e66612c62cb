//! Changes over time.

use jiff::{SignedDuration, Timestamp};
use maud::{Markup, html};

use super::{Period, legend, percent};
use crate::console::link::Link;
use crate::console::widgets::{counted, number};

const FLOOR: f64 = 130.0;
const REACH: f64 = 120.0;

pub struct Bucket {
    pub from: Timestamp,
    pub changes: u64,
    /// Those of them that a new taint caused.
    pub by_taints: u64,
}

/// Each bar leads to its changes.
pub fn chart(period: Period, buckets: &[Bucket]) -> Markup {
    let top = round_up(buckets.iter().map(|bucket| bucket.changes).max().unwrap_or(0));
    // One change beside thousands must still show.
    let height = |count: u64| if count == 0 { 0.0 } else { (count as f64 / top as f64 * REACH).max(3.0).round() };
    let width = 1.0 / f64::from(Period::BUCKETS);
    html! {
        .plot { svg.chart height=(FLOOR + 22.0) role="group" aria-label="Changes over time" {
            @for (count, class) in [(top, "grid"), (top / 2, "grid"), (0, "axis")] {
                @let y = FLOOR - height(count) + 0.5;
                line class=(class) x2="100%" y1=(y) y2=(y) {}
                text x="-8" y=(y + 3.5) text-anchor="end" { (number(count)) }
            }
            (period.ticks(FLOOR as i32 + 18))
            @for &Bucket { from, changes, by_taints } in buckets.iter().filter(|bucket| bucket.changes > 0) {
                @let (x, bar) = (percent(period.share(from) + width * 0.12), percent(width * 0.76));
                @let until = from + period.bucket() - SignedDuration::from_micros(1);
                a href=(Link::to("/history").with("since", from).with("until", until)) {
                    title {
                        (from.strftime("%b %-d %H:%M:%S UTC")) ": " (counted(changes as usize, "change")) ", " (number(by_taints)) " by a taint"
                    }
                    rect.target x=(percent(period.share(from))) y=(FLOOR - REACH) width=(percent(width)) height=(REACH) {}
                    @for (class, count) in [("in", changes), ("tainted", by_taints)] {
                        rect class=(class) x=(x) y=(FLOOR - height(count)) width=(bar) height=(height(count)) rx="1" {}
                    }
                    @if by_taints > 0 {
                        text.mark x=(percent(period.share(from) + width / 2.0)) y=(FLOOR - height(changes) - 4.0) { "!" }
                    }
                }
            }
        } }
        .under {
            (legend([("tainted", "A cluster was tainted".to_owned()), ("in", format!("Other causes · each bar is {:#}, in UTC", period.bucket()))]))
        }
    }
}

/// The next of 2, 4, 6, 8, 10, 20, 40 and so on, each of which has a round half.
fn round_up(count: u64) -> u64 {
    let unit = 10u64.pow(count.max(1).ilog10());
    [1, 2, 4, 6, 8, 10]
        .into_iter()
        .map(|step| unit.saturating_mul(step))
        .find(|&top| top >= count.max(2))
        .unwrap_or(count)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_scale_ends_on_a_round_number() {
        assert_eq!([0, 2, 5, 10, 11, 999, 212_000].map(round_up), [2, 2, 6, 10, 20, 1_000, 400_000]);
    }
}
