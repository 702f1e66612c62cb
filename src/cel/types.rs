//! Static types, and the rules by which cel-go matches them.

use std::fmt;
use std::sync::Arc;

use super::value::Value;

/// The type of a value at run time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Null,
    Bool,
    Int,
    Uint,
    Double,
    Text,
    Bytes,
    List,
    Map,
    Optional,
    Type,
    Duration,
    Timestamp,
    Ip,
    Cidr,
    Url,
    Quantity,
    Semver,
    Format,
}

/// Each kind in order, with its name in messages and signatures, and the identifier that CEL has for it.
pub const KINDS: [(Kind, &str, Option<&str>); 19] = [
    (Kind::Null, "null", Some("null_type")),
    (Kind::Bool, "bool", Some("bool")),
    (Kind::Int, "int", Some("int")),
    (Kind::Uint, "uint", Some("uint")),
    (Kind::Double, "double", Some("double")),
    (Kind::Text, "string", Some("string")),
    (Kind::Bytes, "bytes", Some("bytes")),
    (Kind::List, "list", Some("list")),
    (Kind::Map, "map", Some("map")),
    (Kind::Optional, "optional", Some("optional_type")),
    (Kind::Type, "type", Some("type")),
    (Kind::Duration, "duration", Some("google.protobuf.Duration")),
    (Kind::Timestamp, "timestamp", Some("google.protobuf.Timestamp")),
    (Kind::Ip, "ip", Some("net.IP")),
    (Kind::Cidr, "cidr", Some("net.CIDR")),
    (Kind::Url, "url", None),
    (Kind::Quantity, "quantity", None),
    (Kind::Semver, "semver", None),
    (Kind::Format, "format", None),
];

impl Kind {
    pub fn identified_by(identifier: &str) -> Option<Self> {
        KINDS.iter().find(|row| row.2 == Some(identifier)).map(|row| row.0)
    }

    pub fn identifier(self) -> &'static str {
        let (_, name, identifier) = KINDS[self as usize];
        identifier.unwrap_or(name)
    }

    /// Whether the checker lets `null` stand for it.
    fn is_nullable(self) -> bool {
        use Kind::*;
        !matches!(self, Bool | Int | Uint | Double | Text | Bytes | List | Map | Type)
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(KINDS[*self as usize].1)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Type {
    /// Known only at run time.
    Dyn,
    /// Not settled, like the elements of `[]`: it becomes whatever it meets.
    Free,
    /// `A` or `B` in a signature.
    Parameter(usize),
    Plain(Kind),
    List(Arc<Type>),
    Map(Arc<Type>, Arc<Type>),
    Optional(Arc<Type>),
}

/// What `A` and `B` stand for in one call.
pub type Bindings = [Type; 2];

/// Each `.map(x, {x: x})` would double a type, so types are cut off: below this depth, and inside a map's key.
const MAX_TYPE_DEPTH: usize = 6;

impl Type {
    pub const BOOL: Self = Self::Plain(Kind::Bool);
    pub const TEXT: Self = Self::Plain(Kind::Text);

    pub fn list(item: Self) -> Self {
        Self::List(item.bounded())
    }

    pub fn map(key: Self, value: Self) -> Self {
        Self::Map(if key.inner().is_some() { Self::Dyn } else { key }.into(), value.bounded())
    }

    pub fn optional(value: Self) -> Self {
        Self::Optional(value.bounded())
    }

    fn bounded(self) -> Arc<Self> {
        let depth = std::iter::successors(Some(&self), |outer| outer.inner()).count();
        Arc::new(if depth < MAX_TYPE_DEPTH { self } else { Self::Dyn })
    }

    fn inner(&self) -> Option<&Self> {
        match self {
            Self::List(inner) | Self::Map(_, inner) | Self::Optional(inner) => Some(inner),
            _ => None,
        }
    }

    /// `None` if only the run will tell.
    pub fn kind(&self) -> Option<Kind> {
        match self {
            Self::Dyn | Self::Free | Self::Parameter(_) => None,
            Self::Plain(kind) => Some(*kind),
            Self::List(_) => Some(Kind::List),
            Self::Map(..) => Some(Kind::Map),
            Self::Optional(_) => Some(Kind::Optional),
        }
    }

    pub fn is_settled(&self) -> bool {
        *self != Self::Free && self.inner().is_none_or(Self::is_settled)
    }

    /// The type that covers both, if one can be assigned to the other.
    pub fn unify(&self, other: &Self) -> Option<Self> {
        match (self, other) {
            _ if self == other => Some(self.clone()),
            (Self::Free, known) | (known, Self::Free) => Some(known.clone()),
            (Self::Dyn, _) | (_, Self::Dyn) => Some(Self::Dyn),
            (Self::Plain(Kind::Null), known) | (known, Self::Plain(Kind::Null)) => {
                known.kind().is_some_and(Kind::is_nullable).then(|| known.clone())
            }
            (Self::List(a), Self::List(b)) => a.unify(b).map(Self::list),
            (Self::Optional(a), Self::Optional(b)) => a.unify(b).map(Self::optional),
            (Self::Map(a, x), Self::Map(b, y)) => Some(Self::map(a.unify(b)?, x.unify(y)?)),
            _ => None,
        }
    }

    /// Whether this type of a signature takes an argument of type `given`.
    pub fn bind(&self, given: &Self, bindings: &mut Bindings) -> bool {
        match (self, given) {
            (Self::Parameter(at), _) => bindings[*at].unify(given).map(|both| bindings[*at] = both).is_some(),
            (Self::List(a), Self::List(b)) | (Self::Optional(a), Self::Optional(b)) => a.bind(b, bindings),
            (Self::Map(a, x), Self::Map(b, y)) => a.bind(b, bindings) && x.bind(y, bindings),
            _ => self.unify(given).is_some(),
        }
    }

    pub fn substitute(&self, bindings: &Bindings) -> Self {
        match self {
            Self::Parameter(at) => bindings[*at].clone(),
            Self::List(item) => Self::list(item.substitute(bindings)),
            Self::Optional(value) => Self::optional(value.substitute(bindings)),
            Self::Map(key, value) => Self::map(key.substitute(bindings), value.substitute(bindings)),
            other => other.clone(),
        }
    }

    /// The test at run time. Like cel-go's, it judges a list by its first element.
    #[inline]
    pub fn admits(&self, value: &Value<'_>) -> bool {
        let has_kind = |wanted: &Self, value: &Value<'_>| wanted.kind().is_none_or(|kind| kind == value.kind());
        match (self, value) {
            (Self::List(item), Value::List(list)) => list.get(0).is_none_or(|first| has_kind(item, &first)),
            _ => has_kind(self, value),
        }
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Dyn | Self::Free => f.write_str("dyn"),
            Self::Parameter(at) => f.write_str(["A", "B"][*at]),
            Self::Plain(kind) => kind.fmt(f),
            Self::List(item) => write!(f, "list<{item}>"),
            Self::Map(key, value) => write!(f, "map<{key},{value}>"),
            Self::Optional(value) => write!(f, "optional<{value}>"),
        }
    }
}
