//! Kubernetes resource quantities.

use std::cmp::Ordering;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::str::FromStr;

use serde::de::{Deserialize, Deserializer, Error, Visitor};
use serde::ser::{Serialize, Serializer};

const NANO: i8 = -9;
const NANOS_IN_ONE: i128 = 1_000_000_000;
/// Each is a thousand times the one before, from 10^-9.
const DECIMAL_SUFFIXES: [&str; 10] = ["n", "u", "m", "", "k", "M", "G", "T", "P", "E"];
/// Each is 1,024 times the one before, from 1,024.
const BINARY_SUFFIXES: [&str; 6] = ["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"];

/// An amount of a resource, such as `1500m` or `16Gi`. Quantities are compared by value, however they were written.
///
/// It is exact from 10^-9 to about 1.7 × 10^29. Finer amounts round away from zero, and larger ones saturate.
#[derive(Clone, Copy, Debug, Default)]
pub struct Quantity {
    nanos: i128,
    /// Kubernetes holds an integer times ten to this power. Its conversions depend on that choice, so ours do too.
    scale: i8,
    /// Kubernetes holds that integer in its arbitrary-precision form.
    wide: bool,
    notation: Notation,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum Notation {
    #[default]
    Decimal,
    Binary,
    Exponent,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("a quantity is a number with an optional suffix and no space, such as 2, 500m, 1.5G or 16Gi")]
pub struct InvalidQuantity;

impl Quantity {
    pub const ZERO: Self = Self { nanos: 0, scale: 0, wide: false, notation: Notation::Decimal };

    /// The value that Kubernetes' `AsApproximateFloat64` gives.
    pub fn approximate(self) -> f64 {
        let power = 10u128.pow(self.scale.unsigned_abs().into()) as f64;
        self.unscaled() as f64 * if self.scale < 0 { 1.0 / power } else { power }
    }

    /// The value that Kubernetes' `AsInt64` gives. That has none for a whole amount written in fractions, like `1000m`.
    pub fn as_integer(self) -> Option<i64> {
        (!self.wide && self.scale >= 0).then(|| (self.nanos / NANOS_IN_ONE).try_into().ok())?
    }

    /// -1, 0 or 1.
    pub fn signum(self) -> i64 {
        self.nanos.signum() as i64
    }

    pub fn checked_add(self, other: Self) -> Option<Self> {
        self.nanos.checked_add(other.nanos).map(|nanos| self.combined(other, nanos))
    }

    pub fn checked_sub(self, other: Self) -> Option<Self> {
        self.nanos.checked_sub(other.nanos).map(|nanos| self.combined(other, nanos))
    }

    pub fn saturating_add(self, other: Self) -> Self {
        self.combined(other, self.nanos.saturating_add(other.nanos))
    }

    pub fn saturating_sub(self, other: Self) -> Self {
        self.combined(other, self.nanos.saturating_sub(other.nanos))
    }

    fn combined(self, other: Self, nanos: i128) -> Self {
        let wide = self.wide || other.wide;
        let scale = match (self.nanos, other.nanos) {
            (_, 0) if !wide => self.scale,
            (0, _) if !wide => other.scale,
            _ => self.scale.min(other.scale),
        };
        let notation = if self.nanos == 0 { other.notation } else { self.notation };
        let result = Self { nanos, scale, wide, notation };
        Self { wide: wide || i64::try_from(result.unscaled()).is_err(), ..result }
    }

    fn unscaled(self) -> i128 {
        self.nanos / 10i128.pow((self.scale - NANO) as u32)
    }

    /// Also says whether Kubernetes would write the quantity back as `text`, rather than in its canonical form.
    pub(super) fn parse(text: &str) -> Result<(Self, bool), InvalidQuantity> {
        if text.is_empty() {
            return Err(InvalidQuantity);
        }
        let (whole, rest) = split_digits(text.strip_prefix(['+', '-']).unwrap_or(text));
        let (fraction, suffix) = rest.strip_prefix('.').map_or(("", rest), split_digits);
        let (mut notation, tens, twos) = interpret_suffix(suffix).ok_or(InvalidQuantity)?;
        let whole = Some(whole.trim_start_matches('0')).filter(|digits| !digits.is_empty()).unwrap_or("0");
        let digits = whole.bytes().chain(fraction.bytes()).map(|digit| digit - b'0');
        let scale = tens.saturating_sub(fraction.len() as i64);
        let sign = if text.starts_with('-') { -1 } else { 1 };

        let is_narrow = match notation {
            Notation::Binary => fraction.is_empty() && whole.len() + twos as usize * 3 / 10 <= 14,
            _ => whole.len() + fraction.len() <= 18 && scale >= NANO.into(),
        };
        if is_narrow {
            let number = append_digits(digits);
            let nanos = sign * times_ten_to(number << twos, scale.saturating_add(9));
            let verbatim = match notation {
                Notation::Binary => number % 8 != 0,
                _ => scale % 3 == 0 && number % 1000 != 0 && whole != "0",
            };
            return Ok((Self { nanos, scale: scale.min(29) as i8, wide: false, notation }, verbatim));
        }

        let (mut nanos, mut scale) = (round_up(digits, twos, scale.saturating_add(9)), NANO);
        let largest_binary = i128::from(i64::MAX) * NANOS_IN_ONE;
        if notation == Notation::Binary && nanos > largest_binary {
            (nanos, scale) = (largest_binary, 0);
        } else if notation == Notation::Binary && (1..NANOS_IN_ONE).contains(&nanos) {
            notation = Notation::Decimal;
        }
        Ok((Self { nanos: sign * nanos, scale, wide: true, notation }, false))
    }
}

fn split_digits(text: &str) -> (&str, &str) {
    text.split_at(text.bytes().take_while(u8::is_ascii_digit).count())
}

/// The notation, and the powers of ten and of two that the suffix stands for.
fn interpret_suffix(suffix: &str) -> Option<(Notation, i64, u32)> {
    if let Some(at) = DECIMAL_SUFFIXES.iter().position(|known| *known == suffix) {
        return Some((Notation::Decimal, 3 * at as i64 - 9, 0));
    }
    if let Some(at) = BINARY_SUFFIXES.iter().position(|known| *known == suffix) {
        return Some((Notation::Binary, 0, 10 * (at as u32 + 1)));
    }
    Some((Notation::Exponent, suffix.strip_prefix(['e', 'E'])?.parse().ok()?, 0))
}

fn append_digits(digits: impl Iterator<Item = u8>) -> i128 {
    digits.fold(0, |number: i128, digit| number.saturating_mul(10).saturating_add(digit.into()))
}

fn times_ten_to(number: i128, power: i64) -> i128 {
    number.saturating_mul(10i128.saturating_pow(power.clamp(0, 39) as u32))
}

/// `digits` × 2^`twos` × 10^`tens`, rounded up. Long multiplication keeps it exact for any number of digits.
fn round_up(digits: impl DoubleEndedIterator<Item = u8>, twos: u32, tens: i64) -> i128 {
    let mut carry = 0u64;
    let multiply = |digit: u8| {
        let product = (u64::from(digit) << twos) + carry;
        carry = product / 10;
        (product % 10) as u8
    };
    let lowest_first: Vec<u8> = digits.rev().chain([0; 20]).map(multiply).collect();
    let (dropped, kept) = lowest_first.split_at(tens.min(0).unsigned_abs().min(lowest_first.len() as u64) as usize);
    let inexact = dropped.iter().any(|digit| *digit != 0);
    times_ten_to(append_digits(kept.iter().rev().copied()), tens).saturating_add(inexact.into())
}

impl FromStr for Quantity {
    type Err = InvalidQuantity;

    fn from_str(text: &str) -> Result<Self, InvalidQuantity> {
        Self::parse(text).map(|(quantity, _)| quantity)
    }
}

impl From<i64> for Quantity {
    fn from(whole: i64) -> Self {
        Self { nanos: i128::from(whole) * NANOS_IN_ONE, ..Self::ZERO }
    }
}

/// Kubernetes' canonical form: a whole number with the largest suffix of the notation in which it was written.
impl fmt::Display for Quantity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let factor_out = |mut number: i128, base: i128, most: usize| {
            let mut times = 0;
            while times < most && number % base == 0 {
                (number, times) = (number / base, times + 1);
            }
            (number, times)
        };
        if self.nanos == 0 {
            return f.write_str("0");
        }
        let whole = self.nanos / NANOS_IN_ONE;
        if self.notation == Notation::Binary && self.nanos % NANOS_IN_ONE == 0 && whole.abs() >= 1024 {
            let (number, times) = factor_out(whole, 1024, BINARY_SUFFIXES.len());
            return write!(f, "{number}{}", times.checked_sub(1).map_or("", |at| BINARY_SUFFIXES[at]));
        }
        if self.notation == Notation::Exponent {
            return match factor_out(self.nanos, 1000, usize::MAX) {
                (number, 3) => write!(f, "{number}"),
                (number, times) => write!(f, "{number}e{}", 3 * times as i64 - 9),
            };
        }
        let (number, times) = factor_out(self.nanos, 1000, DECIMAL_SUFFIXES.len() - 1);
        write!(f, "{number}{}", DECIMAL_SUFFIXES[times])
    }
}

impl PartialEq for Quantity {
    fn eq(&self, other: &Self) -> bool {
        self.nanos == other.nanos
    }
}

impl Eq for Quantity {}

impl PartialOrd for Quantity {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Ord for Quantity {
    fn cmp(&self, other: &Self) -> Ordering {
        self.nanos.cmp(&other.nanos)
    }
}

impl Hash for Quantity {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.nanos.hash(state);
    }
}

impl Serialize for Quantity {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        to.collect_str(self)
    }
}

/// From a string or a number.
impl<'de> Deserialize<'de> for Quantity {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        from.deserialize_any(TextOrNumber)
    }
}

struct TextOrNumber;

impl Visitor<'_> for TextOrNumber {
    type Value = Quantity;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a quantity such as 500m or 16Gi")
    }

    fn visit_str<E: Error>(self, text: &str) -> Result<Quantity, E> {
        text.trim().parse().map_err(E::custom)
    }

    fn visit_i64<E: Error>(self, number: i64) -> Result<Quantity, E> {
        Ok(number.into())
    }

    fn visit_u64<E: Error>(self, number: u64) -> Result<Quantity, E> {
        self.visit_str(&number.to_string())
    }

    fn visit_f64<E: Error>(self, number: f64) -> Result<Quantity, E> {
        self.visit_str(&number.to_string())
    }
}

#[cfg(test)]
mod tests;
