//! Applies a CRD's defaults and validation to one object, and says how to mend what it finds.

use std::fmt::Write;

use itertools::Itertools;
use jiff::Timestamp;

use super::node::{Node, Value};
use super::schema::{Schema, Type};
use super::stray::{Stray, Verdict};
use crate::api::schema::pattern_in_words;
use crate::model::{Kind, Mistake, Name, unknown};
use crate::text::shortened;

/// Enough to mend in one go. It also bounds the work spent on suggestions.
const MOST_FINDINGS: usize = 20;

pub struct Finding {
    pub line: u32,
    pub mistake: Mistake,
    /// Worth a warning, and no more.
    pub harmless: bool,
}

enum Step {
    Field(Name),
    Item(usize),
}

struct Checker {
    kind: Kind,
    /// Whether the object came from an API server, which may be newer than this program.
    live: bool,
    path: Vec<Step>,
    findings: Vec<Finding>,
    /// How many unknown keys were errors.
    strays: usize,
}

/// Drops nulls and fills in defaults, as the API server does.
pub fn check(kind: Kind, object: &mut Node) -> Vec<Finding> {
    let live = object.text_at(&["metadata", "resourceVersion"]).is_some();
    let mut checker = Checker { kind, live, path: Vec::new(), findings: Vec::new(), strays: 0 };
    checker.value(object, Schema::of(kind));
    checker.findings
}

impl Checker {
    fn value(&mut self, node: &mut Node, schema: &Schema) {
        let line = node.line;
        let problem = match (schema.of_type, &mut node.value) {
            (Type::Any, _) if !schema.int_or_string => None,
            (Type::Boolean, Value::Bool(_)) => None,
            (Type::String | Type::Any, Value::Text(text)) => text_problem(text, schema),
            (Type::Integer | Type::Any, Value::Int(number)) => number_problem(*number, schema),
            (Type::Array, Value::List(items)) => self.list(items, schema),
            (Type::Object, Value::Map(_)) => return self.map(node, schema),
            (_, other) => Some(type_problem(other, schema)),
        };
        if let Some(problem) = problem {
            // A Placement's status is ours to write, so whatever is wrong with it is simply replaced.
            self.report(line, problem, self.kind == Kind::Placement && self.in_status());
        }
    }

    fn list(&mut self, items: &mut [Node], schema: &Schema) -> Option<String> {
        let item_schema = schema.items.as_deref()?;
        for (index, item) in items.iter_mut().enumerate() {
            self.within(Step::Item(index), |checker| checker.value(item, item_schema));
        }
        if let Some(most) = schema.max_items.filter(|most| items.len() > *most) {
            return Some(format!("has {} items, and takes at most {most}", items.len()));
        }
        if schema.item_keys.is_empty() {
            return None;
        }
        let identities = items
            .iter()
            .filter_map(|item| schema.item_keys.iter().map(|key| item.text_at(&[key])).collect::<Option<Vec<_>>>());
        identities.duplicates().next().map(|twice| format!("lists {} twice; remove one", twice.iter().format("/")))
    }

    fn map(&mut self, node: &mut Node, schema: &Schema) {
        let Value::Map(entries) = &mut node.value else { return };
        entries.retain(|(key, field)| !matches!(field.value, Value::Null) || !schema.properties.contains_key(key));
        let strays_before = self.strays;
        for (key, field) in entries {
            let known = schema.properties.get(key).or(schema.additional_properties.as_deref());
            self.within(Step::Field(key.clone()), |checker| match known {
                Some(field_schema) => checker.value(field, field_schema),
                None => checker.stray(key, field, schema),
            });
        }
        for (key, field_schema) in &schema.properties {
            if let Some(default) = field_schema.default_value(node.line).filter(|_| node.get(key).is_none()) {
                node.set(key, default);
            }
        }
        // A status is often trimmed by hand, and decoding asks for what scheduling needs of it. A stray key is
        // most likely the missing one, and has been reported.
        if schema.required.is_empty() || self.strays > strays_before || self.in_status() {
            return;
        }
        for key in schema.required.iter().filter(|key| node.get(key).is_none()) {
            let problem = match key.as_str() {
                "spec" => "is missing or empty; to select every cluster, write spec: {}",
                _ => "is required; add it",
            };
            self.within(Step::Field(key.clone()), |checker| checker.report(node.line, problem.into(), false));
        }
    }

    fn stray(&mut self, key: &str, field: &Node, parent: &Schema) {
        if self.count(false) >= MOST_FINDINGS {
            return;
        }
        let within: Vec<&str> = self.fields().dropping_back(1).collect();
        let stray = Stray { kind: self.kind, live: self.live, within: &within, parent, key, field };
        if let Some(Verdict { fix, harmless }) = stray.judge() {
            self.strays += usize::from(!harmless);
            self.report(field.line, format!("unknown field; {fix}"), harmless);
        }
    }

    fn in_status(&self) -> bool {
        self.fields().next() == Some("status")
    }

    fn count(&self, harmless: bool) -> usize {
        self.findings.iter().filter(|finding| finding.harmless == harmless).count()
    }

    fn within(&mut self, step: Step, visit: impl FnOnce(&mut Self)) {
        self.path.push(step);
        visit(self);
        self.path.pop();
    }

    /// The path without its list indexes.
    fn fields(&self) -> impl DoubleEndedIterator<Item = &str> {
        self.path.iter().filter_map(|step| if let Step::Field(name) = step { Some(name.as_str()) } else { None })
    }

    fn report(&mut self, line: u32, problem: String, harmless: bool) {
        if self.count(harmless) >= MOST_FINDINGS {
            return;
        }
        let mut field = String::new();
        for step in &self.path {
            let _ = match step {
                Step::Field(name) if field.is_empty() => write!(field, "{name}"),
                Step::Field(name) => write!(field, ".{name}"),
                Step::Item(index) => write!(field, "[{index}]"),
            };
        }
        self.findings.push(Finding { line, mistake: Mistake::new(shortened(field, 400), problem), harmless });
    }
}

fn text_problem(text: &str, schema: &Schema) -> Option<String> {
    let quoted = || format!("{:?}", shortened(text.into(), 80));
    if !schema.choices.is_empty() && !schema.choices.iter().any(|choice| choice == text) {
        Some(unknown("value", &shortened(text.into(), 80), schema.choices.iter().map(Name::as_str)))
    } else if text.len() < schema.min_length {
        Some("must not be empty".into())
    } else if let Some(most) = schema.max_length.filter(|most| text.len() > *most && text.chars().count() > *most) {
        Some(format!("is longer than the limit of {most} characters"))
    } else if !schema.pattern_allows(text) {
        let pattern = schema.pattern.as_deref().unwrap_or_default();
        Some(format!("{} is not valid; write {}", quoted(), pattern_in_words(pattern).unwrap_or(pattern)))
    } else if schema.format == "date-time" && text.parse::<Timestamp>().is_err() {
        Some(format!("{} is not a time; write one such as 2026-01-31T08:00:00Z", quoted()))
    } else {
        None
    }
}

fn number_problem(number: i64, schema: &Schema) -> Option<String> {
    let (least, most) =
        if schema.format == "int32" { (i32::MIN.into(), i32::MAX.into()) } else { (i64::MIN, i64::MAX) };
    let least = schema.minimum.map_or(least, |least| least as i64);
    let most = schema.maximum.map_or(most, |most| most as i64);
    (!(least..=most).contains(&number)).then(|| format!("{number} is out of range; write from {least} to {most}"))
}

fn type_problem(found: &Value, schema: &Schema) -> String {
    let wanted = match schema.of_type {
        Type::Object => "a map",
        Type::Array => "a list",
        Type::String => "text",
        Type::Integer => "a whole number",
        Type::Boolean => "true or false",
        Type::Any => "a whole number or text",
    };
    let fix = match (schema.of_type, found) {
        (_, Value::Text(text)) if text.starts_with("//") || text.contains(" //") => "a comment starts with #, not //",
        (Type::String, Value::Null) => "give it a value, or write \"\"",
        (_, Value::Null) => "fill it in, or remove it",
        (Type::String | Type::Any, Value::Bool(_) | Value::Int(_) | Value::Float(_)) => "put it in quotes",
        (Type::String, Value::Map(_)) => "put it in quotes if it holds ': '",
        (Type::Integer, Value::Text(text)) if text.parse::<i64>().is_ok() => "write it without quotes",
        (Type::Integer, Value::Text(_)) => "write digits alone",
        (Type::Boolean, Value::Text(_)) => "write one of those, without quotes",
        (Type::Integer, Value::Float(_)) => "drop the fraction",
        (Type::Array, _) => "start each item with '- '",
        (_, Value::List(_)) => "remove the '- ' or the brackets",
        (Type::Object, _) => "write 'key: value', with a space after the colon",
        _ => "check the indentation",
    };
    format!("must be {wanted}, but is {}; {fix}", found.in_words())
}
