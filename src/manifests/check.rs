//! Applies a CRD's defaults and validation to one object, and says how to mend what it finds.

use std::fmt::Write;

use itertools::Itertools;
use jiff::Timestamp;

use super::node::{Node, Value};
use super::schema::{Schema, Type};
use crate::api::schema::pattern_in_words;
use crate::model::{Kind, Mistake, Name, likely_meant, unknown};
use crate::text::shortened;

/// Enough to mend in one go. It also bounds the work spent on suggestions.
const MOST_FINDINGS: usize = 20;

/// Fields of PlacementRule and of older Placements, with what took their place.
const RETIRED: [(&str, &str); 5] = [
    ("spec.clusterSelector", "write it as spec.predicates[].requiredClusterSelector.labelSelector"),
    ("spec.clusterReplicas", "did you mean numberOfClusters?"),
    ("spec.clusterConditions", "remove it: unhealthy clusters are left out unless spec.tolerations allows them"),
    ("spec.prioritizerPolicy.configurations.name", "write scoreCoordinate: {builtIn: NAME}"),
    (
        "spec.decisionStrategy.groupStrategy.decisionGroups.clusterSelector",
        "write it as groupClusterSelector.labelSelector",
    ),
];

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
}

/// Drops nulls and fills in defaults, as the API server does.
pub fn check(kind: Kind, object: &mut Node) -> Vec<Finding> {
    let live = object.text_at(&["metadata", "resourceVersion"]).is_some();
    let mut checker = Checker { kind, live, path: Vec::new(), findings: Vec::new() };
    checker.value(object, Schema::of(kind));
    checker.findings
}

/// Whether `given` is `known` but for case and a slip or two.
pub fn is_slip(given: &str, known: &str) -> bool {
    let slips = if known.len() > 5 { 2 } else { 1 };
    given.len().abs_diff(known.len()) <= slips
        && strsim::osa_distance(&given.to_lowercase(), &known.to_lowercase()) <= slips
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
            self.report(line, problem, false);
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
        let mut has_stray = false;
        for (key, field) in entries {
            let known = schema.properties.get(key).or(schema.additional_properties.as_deref());
            self.within(Step::Field(key.clone()), |checker| match known {
                Some(field_schema) => checker.value(field, field_schema),
                None => has_stray |= checker.stray(key, field.line, schema),
            });
        }
        for (key, field_schema) in &schema.properties {
            if let Some(default) = field_schema.default_value(node.line).filter(|_| node.get(key).is_none()) {
                node.set(key, default);
            }
        }
        // A status is often trimmed by hand, and decoding asks for what scheduling needs of it. A stray key is
        // most likely the missing one, and has been reported.
        if schema.required.is_empty() || has_stray || self.fields().next() == Some("status") {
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

    /// Judges a key that `parent` does not know, and tells whether it is an error.
    ///
    /// Where ignoring a key could widen a selection, every one is. Elsewhere only slips and misplaced keys are,
    /// since newer servers add fields.
    fn stray(&mut self, key: &str, line: u32, parent: &Schema) -> bool {
        if self.findings.iter().filter(|finding| !finding.harmless).count() >= MOST_FINDINGS {
            return true;
        }
        let path: Vec<&str> = self.fields().collect();
        let here = &path[..path.len() - 1];
        let strict = matches!(
            (self.kind, here),
            (Kind::Placement, ["spec", ..]) | (Kind::ClusterSet, ["spec", "clusterSelector", ..])
        );
        let root = Schema::of(self.kind);
        let selects = matches!(self.kind, Kind::Placement | Kind::ClusterSet);
        let in_common = |home: &Vec<&str>| home.iter().zip(here).take_while(|(a, b)| a == b).count();
        let home = (root.homes_of(key).into_iter().rev())
            .filter(|home| strict || home.len() <= 1 || (selects && here.len() <= 1 && home[0] == "spec"))
            .max_by_key(in_common);
        let dotted = path.join(".");
        let retired = RETIRED.iter().find(|(field, _)| self.kind == Kind::Placement && *field == dotted);
        let fix = if let Some((_, fix)) = retired {
            (*fix).to_owned()
        } else if let Some(meant) = parent.field_names().find(|known| is_slip(key, known)) {
            format!("did you mean {meant}?")
        } else if let Some(home) = &home {
            let home = if home.is_empty() { "at the top level".into() } else { format!("under {}", home.join(".")) };
            format!("it belongs {home}; check the indentation")
        } else if !strict && (self.live || here.first() != Some(&"spec")) {
            return false;
        } else if let Some(meant) = likely_meant(key, parent.field_names()) {
            format!("did you mean {meant}?")
        } else {
            format!("the fields here are {}; check the indentation", parent.field_names().format(", "))
        };
        let belongs_in_spec = selects && home.as_ref().is_some_and(|home| home.first() == Some(&"spec"));
        let mistyped = home.is_some() || parent.field_names().any(|known| is_slip(key, known));
        let servers_part = self.live || here.first() == Some(&"status");
        let error = strict || (belongs_in_spec && here.len() <= 1) || (mistyped && !servers_part);
        self.report(line, format!("unknown field; {fix}"), !error);
        error
    }

    fn within(&mut self, step: Step, visit: impl FnOnce(&mut Self)) {
        self.path.push(step);
        visit(self);
        self.path.pop();
    }

    /// The path without its list indexes.
    fn fields(&self) -> impl Iterator<Item = &str> {
        self.path.iter().filter_map(|step| if let Step::Field(name) = step { Some(name.as_str()) } else { None })
    }

    fn report(&mut self, line: u32, problem: String, harmless: bool) {
        // A Placement's status is ours to write, so whatever is wrong with it is simply replaced.
        let harmless =
            harmless || (self.kind == Kind::Placement && self.fields().next() == Some("status") && self.path.len() > 2);
        if self.findings.iter().filter(|finding| finding.harmless == harmless).count() >= MOST_FINDINGS {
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
        (Type::Integer | Type::Boolean, Value::Text(_)) => "write it without quotes",
        (Type::Integer, Value::Float(_)) => "drop the fraction",
        (Type::Array, _) => "start each item with '- '",
        (_, Value::List(_)) => "remove the '- ' or the brackets",
        (Type::Object, _) => "write 'key: value', with a space after the colon",
        _ => "check the indentation",
    };
    format!("must be {wanted}, but is {}; {fix}", found.in_words())
}
