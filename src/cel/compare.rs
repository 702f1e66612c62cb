//! Equality and order. Numbers compare by value, whatever their types.

use std::cmp::Ordering;

use super::budget::Budget;
use super::fault::Outcome;
use super::value::Value;

/// A map's key, in a form with a total order.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub enum Key<'v> {
    Bool(bool),
    Whole(i128),
    OtherDouble(u64),
    Text(&'v str),
}

impl<'v> Key<'v> {
    pub fn of(value: &'v Value<'_>) -> Option<Self> {
        match value {
            Value::Bool(value) => Some(Self::Bool(*value)),
            Value::Int(number) => Some(Self::Whole((*number).into())),
            Value::Uint(number) => Some(Self::Whole((*number).into())),
            Value::Double(number) if number.fract() == 0.0 && number.abs() < 1e20 => Some(Self::Whole(*number as i128)),
            Value::Double(number) => Some(Self::OtherDouble(number.to_bits())),
            other => other.as_text().map(Self::Text),
        }
    }
}

impl Value<'_> {
    /// Any number, as a double.
    pub fn as_number(&self) -> Option<f64> {
        match self {
            Self::Int(number) => Some(*number as f64),
            Self::Uint(number) => Some(*number as f64),
            Self::Double(number) => Some(*number),
            _ => None,
        }
    }

    /// `None` if CEL's `<` does not apply to the two, or one is NaN.
    pub fn order(&self, other: &Value<'_>) -> Option<Ordering> {
        match (self, other) {
            (Self::Text(_) | Self::NewText(_), _) => Some(self.as_text()?.cmp(other.as_text()?)),
            (Self::Int(a), Value::Int(b)) | (Self::Duration(a), Value::Duration(b)) => Some(a.cmp(b)),
            (Self::Int(_) | Self::Uint(_), Value::Int(_) | Value::Uint(_)) => Some(Key::of(self).cmp(&Key::of(other))),
            (Self::Bool(a), Value::Bool(b)) => Some(a.cmp(b)),
            (Self::Bytes(a), Value::Bytes(b)) => Some(a.cmp(b)),
            (Self::Timestamp(a), Value::Timestamp(b)) => Some(a.utc.cmp(&b.utc)),
            _ => self.as_number()?.partial_cmp(&other.as_number()?),
        }
    }

    /// Values of different types are unequal. Lists can share their parts, so a small one may take long to walk.
    pub fn equals(&self, other: &Value<'_>, budget: &Budget) -> Outcome<bool> {
        budget.spend(2 + self.byte_size().min(other.byte_size()) / 8)?;
        Ok(match (self, other) {
            (Self::Text(_) | Self::NewText(_), _) => self.as_text() == other.as_text(),
            (Self::List(a), Value::List(b)) => {
                a.len() == b.len() && all(a.iter().zip(b.iter()), |(a, b)| a.equals(&b, budget))?
            }
            (Self::Map(a), Value::Map(b)) => {
                let is_in_other = |(key, value): (Self, Self)| {
                    b.get(&key, budget)?.map_or(Ok(false), |found| value.equals(&found, budget))
                };
                a.len() == b.len() && all(a.iter(), is_in_other)?
            }
            (Self::Optional(Some(a)), Value::Optional(Some(b))) => a.equals(b, budget)?,
            (Self::Null, Value::Null) | (Self::Optional(None), Value::Optional(None)) => true,
            (Self::Type(a), Value::Type(b)) => a == b,
            (Self::Ip(a), Value::Ip(b)) => a == b,
            (Self::Cidr(a), Value::Cidr(b)) => a == b,
            (Self::Url(a), Value::Url(b)) => a == b,
            (Self::Quantity(a), Value::Quantity(b)) => a == b,
            (Self::Semver(a), Value::Semver(b)) => a.cmp_precedence(b).is_eq(),
            (Self::Format(a), Value::Format(b)) => a.name == b.name,
            _ => self.order(other) == Some(Ordering::Equal),
        })
    }
}

fn all<T>(mut items: impl Iterator<Item = T>, test: impl Fn(T) -> Outcome<bool>) -> Outcome<bool> {
    items.find_map(|item| Some(test(item)).filter(|verdict| !matches!(verdict, Ok(true)))).unwrap_or(Ok(true))
}
