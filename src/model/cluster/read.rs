//! Reads a ManagedCluster in one pass, into the document that a round trip through OCM's Go types would give.

use std::fmt;

use jiff::Timestamp;
use serde::de::{
    Deserialize, DeserializeSeed, Deserializer, Error, IgnoredAny, MapAccess, SeqAccess, Unexpected, Visitor,
};
use smol_str::{ToSmolStr, format_smolstr};

use super::shape::{CLUSTER, Field, Presence, Shape};
use crate::model::{Document, Name, NameMap, Quantity, share};

/// No record has more fields.
const MOST_FIELDS: usize = 12;

pub(super) struct ClusterDocument(pub Document);

impl<'de> Deserialize<'de> for ClusterDocument {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        Ok(Self(CLUSTER.deserialize(from)?.unwrap_or_default()))
    }
}

impl Shape {
    /// What Go writes for a field that was not given.
    fn zero(self) -> Document {
        match self {
            Self::Text => Document::Text(Name::default()),
            Self::Bool => Document::Bool(false),
            Self::Int => Document::Int(0),
            Self::Quantity => Document::Text("0".into()),
            Self::Time | Self::List(_) | Self::Map(_) => Document::Null,
            Self::Record(fields) => {
                let always = fields.iter().filter(|field| field.2 == Presence::Always);
                Document::Map(always.map(|field| (field.0, field.1.zero())).collect())
            }
        }
    }
}

impl Field {
    fn settle(&self, given: Option<Document>) -> Option<Document> {
        let is_filled = |value: &Document| match value {
            Document::Text(text) => !text.is_empty(),
            Document::List(items) => !items.is_empty(),
            Document::Map(map) => !map.is_empty(),
            other => *other != Document::Int(0),
        };
        match self.2 {
            Presence::Always => given.or_else(|| Some(self.1.zero())),
            Presence::UnlessEmpty => given.filter(is_filled),
            Presence::IfGiven => given,
            Presence::Defaulted(number) => given.or(Some(Document::Int(number))).filter(is_filled),
        }
    }
}

/// Gives `None` for `null`.
impl<'de> DeserializeSeed<'de> for Shape {
    type Value = Option<Document>;

    fn deserialize<D: Deserializer<'de>>(self, from: D) -> Result<Self::Value, D::Error> {
        from.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Shape {
    type Value = Option<Document>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Text => "a string",
            Self::Bool => "a boolean",
            Self::Int => "a whole number",
            Self::Time => "a time such as 2030-01-31T12:00:00Z",
            Self::Quantity => "a quantity such as 500m or 16Gi",
            Self::List(_) => "a list",
            Self::Map(_) | Self::Record(_) => "a map",
        })
    }

    fn visit_unit<E: Error>(self) -> Result<Self::Value, E> {
        Ok(None)
    }

    fn visit_bool<E: Error>(self, value: bool) -> Result<Self::Value, E> {
        match self {
            Self::Bool => Ok(Some(Document::Bool(value))),
            _ => Err(E::invalid_type(Unexpected::Bool(value), &self)),
        }
    }

    fn visit_i64<E: Error>(self, value: i64) -> Result<Self::Value, E> {
        match self {
            Self::Int => Ok(Some(Document::Int(value))),
            Self::Quantity => self.visit_str(&value.to_smolstr()),
            _ => Err(E::invalid_type(Unexpected::Signed(value), &self)),
        }
    }

    fn visit_u64<E: Error>(self, value: u64) -> Result<Self::Value, E> {
        i64::try_from(value).map_or_else(|_| self.visit_f64(value as f64), |value| self.visit_i64(value))
    }

    fn visit_f64<E: Error>(self, value: f64) -> Result<Self::Value, E> {
        match self {
            Self::Int if value.fract() == 0.0 => self.visit_i64(value as i64),
            Self::Quantity => self.visit_str(&value.to_smolstr()),
            _ => Err(E::invalid_type(Unexpected::Float(value), &self)),
        }
    }

    fn visit_str<E: Error>(self, text: &str) -> Result<Self::Value, E> {
        Ok(Some(Document::Text(match self {
            Self::Text => share::text(text),
            Self::Time => in_utc(text),
            Self::Quantity => canonical(text.trim()).ok_or_else(|| E::invalid_value(Unexpected::Str(text), &self))?,
            _ => return Err(E::invalid_type(Unexpected::Str(text), &self)),
        })))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Self::Value, A::Error> {
        let Self::List(shape) = self else { return Err(Error::invalid_type(Unexpected::Seq, &self)) };
        let mut list = Vec::new();
        while let Some(item) = items.next_element_seed(*shape)? {
            list.push(item.unwrap_or_else(|| shape.zero()));
        }
        Ok(Some(Document::List(fitted(list).into())))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Self::Value, A::Error> {
        let mut pairs = Vec::with_capacity(16);
        match self {
            Self::Map(shape) => {
                while let Some(key) = entries.next_key_seed(Key(share::text))? {
                    pairs.push((key, entries.next_value_seed(*shape)?.unwrap_or_else(|| shape.zero())));
                }
            }
            Self::Record(fields) => {
                let mut given = [const { None }; MOST_FIELDS];
                while let Some(at) = entries.next_key_seed(Key(|key: &str| fields.iter().position(|f| f.0 == key)))? {
                    match at {
                        Some(at) => given[at] = entries.next_value_seed(fields[at].1)?,
                        None => drop(entries.next_value::<IgnoredAny>()?),
                    }
                }
                let settled = fields.iter().zip(given).map(|(field, value)| (field.0, field.settle(value)));
                pairs.extend(settled.filter_map(|(name, value)| Some((Name::new_static(name), value?))));
            }
            _ => return Err(Error::invalid_type(Unexpected::Map, &self)),
        }
        Ok(Some(Document::Map(share::map(NameMap::from_iter(pairs)))))
    }
}

/// Moves the items to an allocation of their own size. Shrinking in place would often keep the larger block.
fn fitted<T>(mut items: Vec<T>) -> Vec<T> {
    let mut exact = Vec::with_capacity(items.len());
    exact.append(&mut items);
    exact
}

/// Hands a map's key to a function, without copying it.
struct Key<F>(F);

impl<'de, T, F: FnOnce(&str) -> T> DeserializeSeed<'de> for Key<F> {
    type Value = T;

    fn deserialize<D: Deserializer<'de>>(self, from: D) -> Result<T, D::Error> {
        from.deserialize_str(self)
    }
}

impl<T, F: FnOnce(&str) -> T> Visitor<'_> for Key<F> {
    type Value = T;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a key")
    }

    fn visit_str<E: Error>(self, key: &str) -> Result<T, E> {
        Ok(self.0(key))
    }
}

/// In whole seconds. Text that is not a time stays as it is, to fail only where it is read.
fn in_utc(text: &str) -> Name {
    if matches!(text.as_bytes(), [_, _, _, _, _, _, _, _, _, _, b'T', _, _, _, _, _, _, _, _, b'Z']) {
        return text.into();
    }
    text.parse::<Timestamp>().map_or_else(|_| text.into(), |time| format_smolstr!("{time:.0}"))
}

fn canonical(text: &str) -> Option<Name> {
    match Quantity::parse(text) {
        Ok((_, true)) => Some(text.into()),
        Ok((quantity, false)) => Some(quantity.to_smolstr()),
        // The CRD's pattern admits exponents that Kubernetes cannot read, as in `1e1.5`.
        Err(_) => {
            let (number, exponent) = text.split_once(['e', 'E'])?;
            (number.parse::<f64>().is_ok() && exponent.parse::<f64>().is_ok()).then(|| text.into())
        }
    }
}
