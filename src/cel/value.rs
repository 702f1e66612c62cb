//! Values at run time. They borrow from the cluster's document and from the program wherever they can.

use std::net::IpAddr;
use std::sync::Arc;

use ipnet::IpNet;

use super::budget::{Budget, MAX_VALUE_DEPTH};
use super::compare::Key;
use super::fault::{Fault, Outcome};
use super::library::{Moment, NamedFormat, Pattern, Url};
use super::types::Kind;
use crate::model::{Document, Name, NameMap, Quantity};

#[derive(Clone, Debug)]
pub enum Value<'a> {
    Null,
    Bool(bool),
    Int(i64),
    Uint(u64),
    Double(f64),
    Text(&'a str),
    /// The same to CEL as [`Value::Text`]; [`Value::text`] reads both.
    NewText(Name),
    Bytes(Arc<[u8]>),
    List(List<'a>),
    Map(Map<'a>),
    Optional(Option<Arc<Value<'a>>>),
    Type(Kind),
    /// In nanoseconds.
    Duration(i64),
    Timestamp(Moment),
    Ip(IpAddr),
    Cidr(IpNet),
    Url(Arc<Url>),
    Quantity(Arc<Quantity>),
    Semver(Arc<semver::Version>),
    Format(&'static NamedFormat),
    /// Stands in for a constant string that is given as a regular expression.
    Pattern(Arc<Pattern>),
}

#[derive(Clone, Debug)]
pub enum List<'a> {
    Read(&'a [Document]),
    Built { items: Arc<[Value<'a>]>, depth: u8 },
}

#[derive(Clone, Debug)]
pub enum Map<'a> {
    Read(&'a NameMap<Document>),
    /// In the order of their [`Key`]s.
    Built {
        entries: Arc<[(Value<'a>, Value<'a>)]>,
        depth: u8,
    },
}

impl<'a> From<&'a Document> for Value<'a> {
    #[inline]
    fn from(document: &'a Document) -> Self {
        match document {
            Document::Null => Self::Null,
            Document::Bool(value) => Self::Bool(*value),
            Document::Int(value) => Self::Int(*value),
            Document::Float(value) => Self::Double(*value),
            Document::Text(text) => Self::Text(text),
            Document::List(items) => Self::List(List::Read(items)),
            Document::Map(map) => Self::Map(Map::Read(map)),
        }
    }
}

/// Methods that give what a variant holds, or else a fault.
macro_rules! accessors {
    ($($name:ident: $variant:ident($held:ident) => $read:expr, $type:ty;)*) => {$(
        #[inline]
        pub fn $name(&self) -> Outcome<$type> {
            match self {
                Self::$variant($held) => Ok($read),
                _ => Err(self.is_not(Kind::$variant)),
            }
        }
    )*};
}

impl<'a> Value<'a> {
    accessors! {
        bool: Bool(held) => *held, bool;
        int: Int(held) => *held, i64;
        uint: Uint(held) => *held, u64;
        double: Double(held) => *held, f64;
        bytes: Bytes(held) => held, &[u8];
        list: List(held) => held, &List<'a>;
        map: Map(held) => held, &Map<'a>;
        optional: Optional(held) => held.as_deref(), Option<&Self>;
        duration: Duration(held) => *held, i64;
        timestamp: Timestamp(held) => *held, Moment;
        ip: Ip(held) => *held, IpAddr;
        cidr: Cidr(held) => *held, IpNet;
        url: Url(held) => held, &Url;
        quantity: Quantity(held) => **held, Quantity;
        semver: Semver(held) => held, &semver::Version;
        format: Format(held) => *held, &'static NamedFormat;
    }

    #[inline]
    pub fn as_text(&self) -> Option<&str> {
        match self {
            Self::Text(text) => Some(text),
            Self::NewText(text) => Some(text),
            _ => None,
        }
    }

    #[inline]
    pub fn text(&self) -> Outcome<&str> {
        self.as_text().ok_or_else(|| self.is_not(Kind::Text))
    }

    #[cold]
    fn is_not(&self, wanted: Kind) -> Fault {
        Fault::new(format!("expected {wanted}, found {}", self.kind()))
    }

    pub fn new_text(text: impl AsRef<str>) -> Self {
        Self::NewText(Name::new(text))
    }

    pub fn new_optional(value: Option<Self>) -> Outcome<Self> {
        depth_around(value.iter())?;
        Ok(Self::Optional(value.map(Arc::new)))
    }

    /// The caller has paid for the items.
    pub fn new_list(items: Vec<Self>) -> Outcome<Self> {
        Ok(Self::List(List::Built { depth: depth_around(items.iter())?, items: items.into() }))
    }

    /// Pays for each item as it comes, so the iterator may be of any length.
    pub fn collect_list(items: impl IntoIterator<Item = Self>, budget: &Budget) -> Outcome<Self> {
        let paid = items.into_iter().map(|item| budget.spend_on_items(1).map(|()| item));
        Self::new_list(paid.collect::<Outcome<_>>()?)
    }

    /// Likewise, for parts of a string whose bytes have been paid for.
    pub fn collect_texts<'t>(parts: impl IntoIterator<Item = &'t str>, budget: &Budget) -> Outcome<Self> {
        let paid = parts.into_iter().map(|part| budget.spend_on_items(2).map(|()| Self::new_text(part)));
        Self::new_list(paid.collect::<Outcome<_>>()?)
    }

    /// Of two entries with one key, the later wins.
    pub fn new_map(mut entries: Vec<(Self, Self)>, budget: &Budget) -> Outcome<Self> {
        let sorting_passes = (entries.len() + 1).ilog2() as usize;
        for (key, _) in &entries {
            Key::of(key).ok_or_else(|| Fault::new(format!("a map cannot have a key of type {}", key.kind())))?;
            budget.spend(8 + sorting_passes * (2 + key.byte_size() / 64))?;
        }
        entries.reverse();
        entries.sort_by(|a, b| Key::of(&a.0).cmp(&Key::of(&b.0)));
        entries.dedup_by(|a, b| Key::of(&a.0) == Key::of(&b.0));
        let depth = depth_around(entries.iter().map(|(_, value)| value))?;
        Ok(Self::Map(Map::Built { entries: entries.into(), depth }))
    }

    /// A copy that shares no counter, if this is a string.
    #[inline]
    pub fn borrowed(&'a self) -> Self {
        self.as_text().map_or_else(|| self.clone(), Self::Text)
    }

    #[inline]
    pub fn kind(&self) -> Kind {
        match self {
            Self::Null => Kind::Null,
            Self::Bool(_) => Kind::Bool,
            Self::Int(_) => Kind::Int,
            Self::Uint(_) => Kind::Uint,
            Self::Double(_) => Kind::Double,
            Self::Text(_) | Self::NewText(_) | Self::Pattern(_) => Kind::Text,
            Self::Bytes(_) => Kind::Bytes,
            Self::List(_) => Kind::List,
            Self::Map(_) => Kind::Map,
            Self::Optional(_) => Kind::Optional,
            Self::Type(_) => Kind::Type,
            Self::Duration(_) => Kind::Duration,
            Self::Timestamp(_) => Kind::Timestamp,
            Self::Ip(_) => Kind::Ip,
            Self::Cidr(_) => Kind::Cidr,
            Self::Url(_) => Kind::Url,
            Self::Quantity(_) => Kind::Quantity,
            Self::Semver(_) => Kind::Semver,
            Self::Format(_) => Kind::Format,
        }
    }

    /// How many bytes a function may have to read to use the value, apart from the elements of a container.
    #[inline]
    pub fn byte_size(&self) -> usize {
        match self {
            Self::Text(text) => text.len(),
            Self::NewText(text) => text.len(),
            Self::Bytes(bytes) => bytes.len(),
            Self::Url(url) => url.byte_size(),
            // A pre-release is compared part by part, which is slow.
            Self::Semver(version) => 8 * version.pre.len(),
            _ => 0,
        }
    }

    /// A document counts as flat: its own depth is small, and it is not dropped with the value.
    fn depth(&self) -> u8 {
        match self {
            Self::List(List::Built { depth, .. }) | Self::Map(Map::Built { depth, .. }) => *depth,
            // Finding this depth takes a walk, so an optional counts for more and few can be stacked.
            Self::Optional(Some(value)) => value.depth().saturating_add(10),
            _ => 0,
        }
    }
}

fn depth_around<'v, 'a: 'v>(values: impl Iterator<Item = &'v Value<'a>>) -> Outcome<u8> {
    match values.map(Value::depth).max().unwrap_or(0) {
        depth if depth < MAX_VALUE_DEPTH => Ok(depth + 1),
        _ => Err(Fault::new("builds a value that is nested too deeply")),
    }
}

impl<'a> List<'a> {
    pub fn len(&self) -> usize {
        match self {
            Self::Read(items) => items.len(),
            Self::Built { items, .. } => items.len(),
        }
    }

    #[inline]
    pub fn get(&self, index: usize) -> Option<Value<'a>> {
        match self {
            Self::Read(items) => items.get(index).map(Value::from),
            Self::Built { items, .. } => items.get(index).cloned(),
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = Value<'a>> {
        (0..self.len()).filter_map(|index| self.get(index))
    }
}

impl<'a> Map<'a> {
    pub fn len(&self) -> usize {
        match self {
            Self::Read(map) => map.len(),
            Self::Built { entries, .. } => entries.len(),
        }
    }

    #[inline]
    pub fn get(&self, key: &Value<'_>, budget: &Budget) -> Outcome<Option<Value<'a>>> {
        budget.spend(1 + self.len().min(64) / 4 + key.byte_size() / 8)?;
        Ok(match self {
            Self::Read(map) => key.as_text().and_then(|key| map.get(key)).map(Value::from),
            Self::Built { entries, .. } => {
                let key = Key::of(key);
                entries.binary_search_by(|entry| Key::of(&entry.0).cmp(&key)).ok().map(|at| entries[at].1.clone())
            }
        })
    }

    /// In the order of the keys.
    pub fn iter(&self) -> impl Iterator<Item = (Value<'a>, Value<'a>)> {
        match self {
            Self::Read(map) => itertools::Either::Left(map.iter().map(|(key, value)| (Value::Text(key), value.into()))),
            Self::Built { entries, .. } => itertools::Either::Right(entries.iter().cloned()),
        }
    }
}
