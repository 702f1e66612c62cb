//! Parses JSON: one value, or several in a row.

use std::fmt;

use serde::de::{DeserializeSeed, Deserializer, Error, MapAccess, SeqAccess, Visitor};
use serde_json::value::RawValue;

use super::Limits;
use super::node::{Node, Role, Value};
use super::problem::Malformed;

/// The top-level values. Fails with a reason if the text only starts like JSON, and with none if it does not even.
pub fn split(text: &str) -> Result<Vec<&RawValue>, Option<Malformed>> {
    if !text.trim_start().starts_with(['{', '[']) {
        return Err(None);
    }
    let values: Result<_, _> = serde_json::Deserializer::from_str(text).into_iter().collect();
    values.map_err(|error| Some(Malformed::new(error.line() as u32, format!("not valid JSON: {error}"))))
}

pub fn parse(text: &str, documents: Vec<&RawValue>, each: &mut dyn FnMut(Node)) -> Result<(), Malformed> {
    let mut reader = Reader { rest: text, line: 1, each, malformed: None };
    for document in documents {
        reader.reach(document.get());
        match (Place { reader: &mut reader, role: Role::Document, depth: 0 }).deserialize(document) {
            Ok(node) => (reader.each)(node),
            Err(error) => {
                let other = Malformed::new(reader.line, format!("not valid JSON: {error}"));
                return Err(reader.malformed.unwrap_or(other));
            }
        }
    }
    Ok(())
}

struct Reader<'a> {
    /// The text in which lines have not been counted yet.
    rest: &'a str,
    line: u32,
    each: &'a mut dyn FnMut(Node),
    /// Serde's errors carry only text, so ours wait here.
    malformed: Option<Malformed>,
}

impl Reader<'_> {
    /// Serde gives no positions, but a string that it borrows from the text shows how far it has come.
    fn reach(&mut self, borrowed: &str) {
        let (passed, rest) = self.rest.split_at(borrowed.as_ptr().addr() - self.rest.as_ptr().addr());
        self.line += passed.bytes().filter(|byte| *byte == b'\n').count() as u32;
        self.rest = rest;
    }

    fn fail<E: Error>(&mut self, malformed: Malformed) -> E {
        E::custom(&self.malformed.insert(malformed).text)
    }
}

struct Place<'r, 'a> {
    reader: &'r mut Reader<'a>,
    role: Role,
    depth: usize,
}

impl<'a> Place<'_, 'a> {
    fn inner(&mut self, role: Role) -> Place<'_, 'a> {
        Place { reader: self.reader, role, depth: self.depth + 1 }
    }

    fn here<E>(&self, value: Value) -> Result<Node, E> {
        Ok(Node { line: self.reader.line, value })
    }
}

impl<'de> DeserializeSeed<'de> for Place<'_, '_> {
    type Value = Node;

    fn deserialize<D: Deserializer<'de>>(self, from: D) -> Result<Node, D::Error> {
        if self.depth > Limits::DEPTH {
            return Err(self.reader.fail(Malformed::too_deep(self.reader.line)));
        }
        from.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Place<'_, '_> {
    type Value = Node;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("part of a manifest")
    }

    fn visit_unit<E: Error>(self) -> Result<Node, E> {
        self.here(Value::Null)
    }

    fn visit_bool<E: Error>(self, value: bool) -> Result<Node, E> {
        self.here(Value::Bool(value))
    }

    fn visit_i64<E: Error>(self, value: i64) -> Result<Node, E> {
        self.here(Value::Int(value))
    }

    fn visit_u64<E: Error>(self, value: u64) -> Result<Node, E> {
        self.here(value.try_into().map_or(Value::Float(value as f64), Value::Int))
    }

    fn visit_f64<E: Error>(self, value: f64) -> Result<Node, E> {
        self.here(Value::number(value))
    }

    fn visit_str<E: Error>(self, text: &str) -> Result<Node, E> {
        self.here(Value::Text(text.into()))
    }

    fn visit_borrowed_str<E: Error>(self, text: &'de str) -> Result<Node, E> {
        self.reader.reach(text);
        self.visit_str(text)
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut access: A) -> Result<Node, A::Error> {
        let (line, mut items) = (self.reader.line, Vec::new());
        while let Some(item) = access.next_element_seed(self.inner(Role::Inner))? {
            if self.role == Role::Inner { items.push(item) } else { (self.reader.each)(item) }
        }
        Ok(Node { line, value: Value::List(items) })
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut access: A) -> Result<Node, A::Error> {
        let mut entries = Vec::new();
        while let Some(Node { line, value: Value::Text(key) }) = access.next_key_seed(self.inner(Role::Inner))? {
            let value = access.next_value_seed(self.inner(self.role.of_field(&key)))?.value;
            entries.push((key, Node { line, value }));
        }
        let line = entries.first().map_or(self.reader.line, |(_, first)| first.line);
        Ok(Node { line, value: Value::map(entries).map_err(|malformed| self.reader.fail(malformed))? })
    }
}
