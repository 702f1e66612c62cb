//! Timestamps and durations.

use jiff::civil::{DateTime, datetime};
use jiff::tz::{Offset, TimeZone};
use jiff::{SignedDuration, Timestamp};

use super::convert::{read, same};
use super::operators::overflow;
use super::strings::walked;
use super::{Table, text};
use crate::cel::budget::Budget;
use crate::cel::fault::{Fault, Outcome};
use crate::cel::value::Value;

const EPOCH: DateTime = datetime(1970, 1, 1, 0, 0, 0, 0);
const EARLIEST: DateTime = datetime(1, 1, 1, 0, 0, 0, 0);
const SECOND: i64 = 1_000_000_000;

/// A timestamp, in the years 1 to 9999. That is a day more than [`Timestamp`] holds.
#[derive(Clone, Copy, Debug)]
pub struct Moment {
    pub utc: DateTime,
    /// In seconds east, as it was written. Only `string()` shows it.
    offset: i32,
}

/// Each accessor, without a time zone and with one.
macro_rules! table {
    ([$($row:expr,)*], $($name:literal => $field:expr,)*) => {&[$($row,)* $(
        (concat!(".", $name, "(timestamp) -> int"), |a, budget| civil_field(a, budget, $field)),
        (concat!(".", $name, "(timestamp, string) -> int"), |a, budget| civil_field(a, budget, $field)),
    )*]};
}

pub(super) const TABLE: Table = table!(
    [
        ("timestamp(string) -> timestamp", |a, budget| {
            budget.spend(10)?;
            read(&a[0], "a time such as 2030-01-31T12:00:00Z", Moment::parse).map(Value::Timestamp)
        }),
        ("timestamp(timestamp) -> timestamp", same),
        ("timestamp(int) -> timestamp", |a, _| Moment::utc(EPOCH).plus(SignedDuration::from_secs(a[0].int()?))),
        ("duration(string) -> duration", |a, budget| {
            walked(&a[0], budget)?;
            read(&a[0], "a duration such as 90s or 1h30m", parse_duration).map(Value::Duration)
        }),
        ("duration(duration) -> duration", same),
        ("int(timestamp) -> int", |a, _| {
            Ok(Value::Int(a[0].timestamp()?.utc.duration_since(EPOCH).as_nanos().div_euclid(SECOND.into()) as i64))
        }),
        ("int(duration) -> int", |a, _| a[0].duration().map(Value::Int)),
        ("string(timestamp) -> string", |a, budget| budget.spend(30).and(text(a[0].timestamp()?.spelt()?))),
        ("string(duration) -> string", |a, budget| budget.spend(30).and(text(seconds_text(a[0].duration()?)))),
        ("+(timestamp, duration) -> timestamp", |a, _| a[0].timestamp()?.plus(span(&a[1])?)),
        ("+(duration, timestamp) -> timestamp", |a, _| a[1].timestamp()?.plus(span(&a[0])?)),
        ("-(timestamp, duration) -> timestamp", |a, _| a[0].timestamp()?.plus(-span(&a[1])?)),
        ("-(timestamp, timestamp) -> duration", |a, _| {
            let nanos = a[0].timestamp()?.utc.duration_since(a[1].timestamp()?.utc).as_nanos();
            nanos.try_into().map(Value::Duration).map_err(|_| overflow())
        }),
        (".getHours(duration) -> int", |a, _| Ok(Value::Int(a[0].duration()? / (3600 * SECOND)))),
        (".getMinutes(duration) -> int", |a, _| Ok(Value::Int(a[0].duration()? / (60 * SECOND)))),
        (".getSeconds(duration) -> int", |a, _| Ok(Value::Int(a[0].duration()? / SECOND))),
        (".getMilliseconds(duration) -> int", |a, _| Ok(Value::Int(a[0].duration()? / 1_000_000))),
    ],
    "getFullYear" => |time| time.year(),
    "getMonth" => |time| (time.month() - 1).into(),
    "getDayOfYear" => |time| time.day_of_year() - 1,
    "getDayOfMonth" => |time| (time.day() - 1).into(),
    "getDate" => |time| time.day().into(),
    "getDayOfWeek" => |time| time.weekday().to_sunday_zero_offset().into(),
    "getHours" => |time| time.hour().into(),
    "getMinutes" => |time| time.minute().into(),
    "getSeconds" => |time| time.second().into(),
    "getMilliseconds" => |time| time.millisecond(),
);

impl Moment {
    fn utc(utc: DateTime) -> Self {
        Self { utc, offset: 0 }
    }

    pub(super) fn is_earliest(self) -> bool {
        self.utc == EARLIEST
    }

    /// RFC 3339, and none of the other forms that jiff reads.
    pub(super) fn parse(text: &str) -> Option<Self> {
        let (whole, rest) = text.split_at_checked(19).filter(|(whole, _)| has_shape(whole, "0000-00-00T00:00:00"))?;
        let zone =
            rest.strip_prefix(['.', ',']).map_or(rest, |rest| rest.trim_start_matches(|c: char| c.is_ascii_digit()));
        let offset = match zone {
            "Z" => 0,
            _ if has_shape(zone.strip_prefix(['+', '-'])?, "00:00") && &zone[1..3] <= "24" && &zone[4..] <= "60" => {
                parse_offset(zone)?
            }
            _ => return None,
        };
        let down_to_nanos = &text[..(text.len() - zone.len()).min(29)];
        let local: DateTime = down_to_nanos.parse().ok().filter(|_| !whole.ends_with("60"))?;
        let utc = shifted(local, -offset).ok().filter(|utc| *utc >= EARLIEST)?;
        Some(Self { utc, offset })
    }

    fn plus<'a>(self, duration: SignedDuration) -> Outcome<Value<'a>> {
        let utc = self.utc.checked_add(duration).ok().filter(|utc| *utc >= EARLIEST).ok_or_else(overflow)?;
        Ok(Value::Timestamp(Self { utc, ..self }))
    }

    fn spelt(self) -> Outcome<String> {
        let (local, minutes) = (shifted(self.utc, self.offset)?, self.offset.abs() / 60);
        Ok(match self.offset {
            0 => format!("{local}Z"),
            offset => format!("{local}{}{:02}:{:02}", if offset < 0 { '-' } else { '+' }, minutes / 60, minutes % 60),
        })
    }
}

/// A zero in `shape` stands for any digit.
pub(super) fn has_shape(text: &str, shape: &str) -> bool {
    text.bytes().map(|byte| if byte.is_ascii_digit() { b'0' } else { byte }).eq(shape.bytes())
}

fn shifted(time: DateTime, seconds: i32) -> Outcome<DateTime> {
    time.checked_add(SignedDuration::from_secs(seconds.into())).map_err(|_| overflow())
}

fn span(duration: &Value<'_>) -> Outcome<SignedDuration> {
    duration.duration().map(SignedDuration::from_nanos)
}

/// `+05:30`, in seconds.
fn parse_offset(text: &str) -> Option<i32> {
    let (hours, minutes) = text.split_once(':')?;
    let (hours, minutes) = (i32::from(hours.parse::<i16>().ok()?), i32::from(minutes.parse::<i16>().ok()?));
    Some(60 * (60 * hours + if text.starts_with('-') { -minutes } else { minutes }))
}

fn civil_field<'a>(args: &[Value<'a>], budget: &Budget, field: fn(DateTime) -> i16) -> Outcome<Value<'a>> {
    let utc = args[0].timestamp()?.utc;
    let offset = match args.get(1).map_or(Ok(""), Value::text)? {
        "" | "UTC" => 0,
        zone if zone.contains(':') => {
            parse_offset(zone).ok_or_else(|| Fault::not_a("an offset such as +05:30", zone))?
        }
        name => {
            // The first use of a zone loads its rules.
            budget.spend(2000)?;
            let zone = TimeZone::get(name).map_err(|_| Fault::not_a("a known time zone", name))?;
            zone.to_offset(Offset::UTC.to_timestamp(utc).unwrap_or(Timestamp::MAX)).seconds()
        }
    };
    Ok(Value::Int(field(shifted(utc, offset)?).into()))
}

pub(super) fn seconds_text(nanos: i64) -> String {
    format!("{}s", (nanos / SECOND) as f64 + (nanos % SECOND) as f64 / 1e9)
}

/// Go's notation, in nanoseconds. Unlike jiff's it takes units in any order, and a fraction on each.
fn parse_duration(text: &str) -> Option<i64> {
    let mut rest = text.strip_prefix(['+', '-']).unwrap_or(text);
    if rest == "0" {
        return Some(0);
    }
    let in_number = |c: char| c.is_ascii_digit() || c == '.';
    let mut total = 0u64;
    loop {
        let (number, unit);
        (number, rest) = rest.split_at(rest.find(|c| !in_number(c))?);
        (unit, rest) = rest.split_at(rest.find(in_number).unwrap_or(rest.len()));
        let unit = match unit {
            "ns" => 1,
            "us" | "µs" | "μs" => 1_000,
            "ms" => 1_000_000,
            "s" => SECOND as u64,
            "m" => 60 * SECOND as u64,
            "h" => 3600 * SECOND as u64,
            _ => return None,
        };
        let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
        if (whole.is_empty() && fraction.is_empty()) || fraction.contains('.') {
            return None;
        }
        let digits = |digits: &str| if digits.is_empty() { Some(0) } else { digits.parse::<u64>().ok() };
        let fraction = &fraction[..fraction.len().min(18)];
        let part = digits(fraction)? as f64 * (unit as f64 / 10u64.pow(fraction.len() as u32) as f64);
        total = total.checked_add(digits(whole)?.checked_mul(unit)?)?.checked_add(part as u64)?;
        if rest.is_empty() {
            return (i128::from(total) * if text.starts_with('-') { -1 } else { 1 }).try_into().ok();
        }
    }
}
