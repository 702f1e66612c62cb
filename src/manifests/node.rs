//! A parsed document that remembers its lines.

use serde::{Serialize, Serializer};

use super::problem::Malformed;
use crate::model::Name;

#[derive(Clone, Debug)]
pub struct Node {
    /// Of the key, for a value in a map.
    pub line: u32,
    pub value: Value,
}

#[derive(Clone, Debug)]
pub enum Value {
    Null,
    Bool(bool),
    Int(i64),
    Float(f64),
    Text(Name),
    List(Vec<Node>),
    /// Sorted by key, each key once.
    Map(Vec<(Name, Node)>),
}

/// Where a value stands. The items of a List are handed on one by one, so that no fleet is ever one tree in memory.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Document,
    Items,
    Inner,
}

impl Role {
    pub fn of_field(self, key: &str) -> Self {
        if self == Self::Document && key == "items" { Self::Items } else { Self::Inner }
    }
}

impl Value {
    /// kubectl sends `3.0` as `3`.
    pub fn number(number: f64) -> Self {
        if number.fract() == 0.0 && number.abs() < 9e15 { Self::Int(number as i64) } else { Self::Float(number) }
    }

    pub fn map(mut entries: Vec<(Name, Node)>) -> Result<Self, Malformed> {
        entries.sort_by(|a, b| a.0.cmp(&b.0));
        let Some([(key, first), (_, second)]) = entries.array_windows().find(|[a, b]| a.0 == b.0) else {
            return Ok(Self::Map(entries));
        };
        let fix = match key.as_str() {
            "apiVersion" | "kind" | "metadata" => "is a line with --- missing between two objects?",
            _ => "remove one, or mend the indentation",
        };
        Err(Malformed::new(second.line, format!("the key {key:?} is already on line {}; {fix}", first.line)))
    }

    pub fn in_words(&self) -> &'static str {
        match self {
            Self::Null => "empty",
            Self::Bool(_) => "a boolean",
            Self::Int(_) | Self::Float(_) => "a number",
            Self::Text(_) => "text",
            Self::List(_) => "a list",
            Self::Map(_) => "a map",
        }
    }
}

impl Node {
    pub fn entries(&self) -> &[(Name, Node)] {
        if let Value::Map(entries) = &self.value { entries } else { &[] }
    }

    fn find(&self, key: &str) -> Result<usize, usize> {
        self.entries().binary_search_by(|(name, _)| name.as_str().cmp(key))
    }

    pub fn get(&self, key: &str) -> Option<&Self> {
        self.find(key).ok().map(|at| &self.entries()[at].1)
    }

    pub fn get_mut(&mut self, key: &str) -> Option<&mut Self> {
        match (self.find(key), &mut self.value) {
            (Ok(at), Value::Map(entries)) => Some(&mut entries[at].1),
            _ => None,
        }
    }

    /// The text under a path of keys, unless it is empty.
    pub fn text_at(&self, path: &[&str]) -> Option<&Name> {
        match &path.iter().try_fold(self, |node, key| node.get(key))?.value {
            Value::Text(text) if !text.is_empty() => Some(text),
            _ => None,
        }
    }

    pub fn set(&mut self, key: &str, value: Value) {
        match (self.find(key), &mut self.value) {
            (Ok(at), Value::Map(entries)) => entries[at].1.value = value,
            (Err(at), Value::Map(entries)) => entries.insert(at, (key.into(), Self { line: self.line, value })),
            _ => {}
        }
    }

    pub fn remove(&mut self, key: &str) {
        if let (Ok(at), Value::Map(entries)) = (self.find(key), &mut self.value) {
            entries.remove(at);
        }
    }

    /// The line of a field such as `spec.predicates[0]`, or of as much of that path as exists.
    pub fn line_of(&self, field: &str) -> u32 {
        let mut node = self;
        for step in field.split(['.', '[', ']']).filter(|step| !step.is_empty()) {
            let next = match &node.value {
                Value::List(items) => step.parse().ok().and_then(|index: usize| items.get(index)),
                _ => node.get(step),
            };
            let Some(next) = next else { break };
            node = next;
        }
        node.line
    }
}

impl Serialize for Node {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        match &self.value {
            Value::Null => to.serialize_unit(),
            Value::Bool(value) => value.serialize(to),
            Value::Int(value) => value.serialize(to),
            Value::Float(value) => value.serialize(to),
            Value::Text(text) => text.serialize(to),
            Value::List(items) => items.serialize(to),
            Value::Map(entries) => to.collect_map(entries.iter().map(|(key, node)| (key, node))),
        }
    }
}
