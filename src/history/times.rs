//! Times and durations as people type them.

use jiff::civil::DateTime;
use jiff::{SignedDuration, Span, SpanRelativeTo, Timestamp, Zoned};

/// Reads `90s`, `2h30m`, `30d` or `2 weeks`. A day is 24 hours.
pub fn parse_duration(text: &str) -> Result<SignedDuration, String> {
    let span: Option<Span> = text.trim().parse().ok();
    let duration = span.and_then(|span| span.to_duration(SpanRelativeTo::days_are_24_hours()).ok());
    duration
        .filter(SignedDuration::is_positive)
        .ok_or_else(|| format!("{text:?} is not a duration such as 90s, 2h or 30d"))
}

/// Reads `now`, a duration before now, a timestamp, or a date or time of day in the zone of `now`.
pub fn parse_time(text: &str, now: &Zoned) -> Result<Timestamp, String> {
    let text = text.trim();
    let ago =
        || now.timestamp().checked_sub(parse_duration(text.trim_start_matches('-').trim_end_matches("ago")).ok()?).ok();
    let local = || {
        let time = text.parse::<DateTime>().ok().or_else(|| Some(now.date().to_datetime(text.parse().ok()?)))?;
        now.time_zone().to_timestamp(time).ok()
    };
    // A bare number could be anything, and `09:15:30` is a time of day although it is a duration too.
    let local = || local().filter(|_| text.contains([':', '-']));
    let exact = text.eq_ignore_ascii_case("now").then(|| now.timestamp()).or_else(|| text.parse().ok());
    exact.or_else(local).or_else(ago).ok_or_else(|| {
        format!("{text:?} is not a time such as 2h, 14:30, 2027-01-31, \"2027-01-31 14:30\" or 2027-01-31T14:30:00Z")
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times_are_read_as_people_mean_them() {
        let now: Zoned = "2027-03-10T12:00:00+02:00[+02:00]".parse().unwrap();
        for (text, meant) in [
            ("now", "2027-03-10T10:00:00Z"),
            (" 2h ", "2027-03-10T08:00:00Z"),
            ("-90m", "2027-03-10T08:30:00Z"),
            ("2 days ago", "2027-03-08T10:00:00Z"),
            ("1w", "2027-03-03T10:00:00Z"),
            ("2027-03-01", "2027-02-28T22:00:00Z"),
            ("2027-03-01 14:30", "2027-03-01T12:30:00Z"),
            ("09:15", "2027-03-10T07:15:00Z"),
            ("09:15:30", "2027-03-10T07:15:30Z"),
            ("2027-03-01T14:30:00.5-05:00", "2027-03-01T19:30:00.5Z"),
        ] {
            assert_eq!(parse_time(text, &now), Ok(meant.parse().unwrap()), "{text}");
        }
        for text in ["", "10", "last tuesday", "2027-13-01", "1mo"] {
            assert!(parse_time(text, &now).is_err(), "{text}");
        }
    }
}
