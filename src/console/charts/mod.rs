//! Charts, drawn on the server from plain figures. Each says in text what it shows in colour.

pub mod activity;
pub mod bars;
pub mod map;
pub mod timeline;

use jiff::{SignedDuration, Timestamp};
use maud::{Markup, Render, html};

use super::link::Link;
use super::widgets::tabs;

/// A share from 0 to 1, as an SVG length.
fn percent(share: f64) -> String {
    format!("{:.2}%", share * 100.0)
}

/// Each entry is the class that colours something, and what that means.
pub fn legend<'a>(entries: impl IntoIterator<Item = (&'a str, impl Render)>) -> Markup {
    html! { ul.legend { @for (class, meaning) in entries { li { i.key.(class) aria-hidden="true" {} (meaning) } } } }
}

/// The name, the length and the distance between ticks of each period, in minutes.
const PERIODS: [(&str, i64, i64); 7] = [
    ("5m", 5, 1),
    ("15m", 15, 3),
    ("1h", 60, 10),
    ("6h", 360, 60),
    ("24h", 1_440, 240),
    ("7d", 10_080, 1_440),
    ("30d", 43_200, 7_200),
];

/// The stretch of time that a chart covers.
#[derive(Clone, Copy, Debug)]
pub struct Period {
    pub name: &'static str,
    pub from: Timestamp,
    pub to: Timestamp,
    tick: i64,
}

impl Period {
    /// How many bars a period is cut into.
    pub const BUCKETS: i32 = 60;

    /// The one that the address asks for, or else the shortest that reaches back to `earliest`. It ends with the bucket
    /// that `now` is in, so that buckets keep their bounds as time passes.
    pub fn chosen(here: &Link, earliest: Option<Timestamp>, now: Timestamp) -> Self {
        let periods = PERIODS.map(|(name, minutes, tick)| {
            let bucket = minutes * 60 / i64::from(Self::BUCKETS);
            let to = Timestamp::from_second((now.as_second() / bucket + 1) * bucket).unwrap_or(now);
            Self { name, from: to - SignedDuration::from_mins(minutes), to, tick: tick * 60 }
        });
        let asked = periods.iter().find(|period| here.get("period") == Some(period.name));
        let fitting = || periods.iter().find(|period| period.from <= earliest.unwrap_or(now));
        *asked.or_else(fitting).unwrap_or(&periods[PERIODS.len() - 1])
    }

    pub fn bucket(self) -> SignedDuration {
        self.to.duration_since(self.from) / Self::BUCKETS
    }

    pub fn tabs(self, here: &Link) -> Markup {
        tabs(here, "period", self.name, PERIODS.map(|(name, ..)| (name, name)))
    }

    fn share(self, at: Timestamp) -> f64 {
        at.duration_since(self.from).div_duration_f64(self.to.duration_since(self.from)).clamp(0.0, 1.0)
    }

    /// The labels of the time axis, at the height `y`.
    fn ticks(self, y: i32) -> Markup {
        let format = if self.tick < 86_400 { "%H:%M" } else { "%b %-d" };
        let steps = self.from.as_second() / self.tick + 1..=self.to.as_second() / self.tick;
        let times = steps.filter_map(|step| Timestamp::from_second(step * self.tick).ok());
        html! {
            @for at in times.filter(|&at| (0.02..0.98).contains(&self.share(at))) {
                text x=(percent(self.share(at))) y=(y) text-anchor="middle" { (at.strftime(format)) }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_period_is_the_one_asked_for_or_the_shortest_that_fits() {
        let now: Timestamp = "2030-01-31T12:00:07Z".parse().unwrap();
        let name = |asked: &str, hours| {
            let period = Period::chosen(
                &Link::to("/").with("period", asked),
                Some(now - SignedDuration::from_hours(hours)),
                now,
            );
            assert!(period.from < now && now < period.to && period.to <= now + period.bucket());
            period.name
        };
        assert_eq!(
            [name("", 0), name("", 2), name("", 9_000), name("1h", 2), name("x", 2)],
            ["5m", "6h", "30d", "1h", "6h"]
        );
    }
}
