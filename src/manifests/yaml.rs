//! Builds trees from a YAML parser's events, with the meaning that kubectl gives to scalars, keys and merges.

use rustc_hash::FxHashMap;
use serde_saphyr::granit_parser::{self, Event, Parser, ScalarStyle, ScanError, StrInput};

use super::Limits;
use super::node::{Node, Role, Value};
use super::problem::Malformed;
use crate::model::Name;

/// What aliases may always copy, in bytes.
const FREE_COPIES: usize = 4 << 20;

pub fn parse(text: &str, limits: Limits, each: &mut dyn FnMut(Node)) -> Result<(), Malformed> {
    let options = granit_parser::options! { emit_comments: false, block_scalar_eof_without_line_feed: true };
    let mut reader = Reader {
        text,
        parser: Parser::new_from_str_with_options(text, options),
        anchors: FxHashMap::default(),
        allowance: FREE_COPIES + limits.alias_growth * text.len(),
        each,
    };
    loop {
        match reader.next()? {
            (Event::StreamEnd { .. }, _) => return Ok(()),
            (event, line) if event.is_node() => {
                let document = reader.node(event, line, Role::Document, 0)?;
                (reader.each)(document);
            }
            _ => {}
        }
    }
}

struct Reader<'a> {
    text: &'a str,
    parser: Parser<'a, StrInput<'a>>,
    anchors: FxHashMap<usize, Node>,
    /// How many more bytes anchors and aliases may copy.
    allowance: usize,
    each: &'a mut dyn FnMut(Node),
}

impl<'a> Reader<'a> {
    fn next(&mut self) -> Result<(Event<'a>, u32), Malformed> {
        match self.parser.next() {
            Some(Ok((event, span))) => Ok((event, span.start.line() as u32)),
            Some(Err(error)) => Err(explain(&error, self.text)),
            None => Err(Malformed::new(0, "not valid YAML: it ends too soon")),
        }
    }

    fn node(&mut self, event: Event<'a>, line: u32, role: Role, depth: usize) -> Result<Node, Malformed> {
        if depth > Limits::DEPTH {
            return Err(Malformed::too_deep(line));
        }
        let anchor = event.anchor_id();
        let value = match event {
            Event::Scalar { value, style, tag, .. } => match tag.as_deref().map(|tag| tag.core_suffix()) {
                None if matches!(style, ScalarStyle::Plain { .. }) => plain(&value),
                Some(Some("null" | "bool" | "int" | "float")) => plain(&value),
                _ => Value::Text(value.into()),
            },
            Event::SequenceStart { .. } => self.list(role, depth)?,
            Event::MappingStart { .. } => self.map(role, depth)?,
            Event::Alias { anchor_id, .. } => {
                let anchored = self.anchors.get(&anchor_id);
                let anchored = anchored.ok_or_else(|| Malformed::new(line, "an alias is inside its own anchor"))?;
                pay_for_copy(anchored, depth, line, &mut self.allowance)?;
                anchored.value.clone()
            }
            _ => return Err(Malformed::new(line, "not valid YAML: a value is missing")),
        };
        let node = Node { line, value };
        if let Some(anchor) = anchor {
            pay_for_copy(&node, depth, line, &mut self.allowance)?;
            self.anchors.insert(anchor, node.clone());
        }
        Ok(node)
    }

    fn list(&mut self, role: Role, depth: usize) -> Result<Value, Malformed> {
        let mut items = Vec::new();
        loop {
            let item = match self.next()? {
                (Event::SequenceEnd { .. }, _) => return Ok(Value::List(items)),
                (event, line) => self.node(event, line, Role::Inner, depth + 1)?,
            };
            if role == Role::Inner { items.push(item) } else { (self.each)(item) }
        }
    }

    fn map(&mut self, role: Role, depth: usize) -> Result<Value, Malformed> {
        let (mut entries, mut merged) = (Vec::new(), Vec::new());
        loop {
            let (event, line) = self.next()?;
            if matches!(event, Event::MappingEnd { .. }) {
                break;
            }
            let merges = matches!(event.scalar(), Some(("<<", ScalarStyle::Plain { .. })));
            let key = key_text(self.node(event, line, Role::Inner, depth + 1)?)?;
            let (event, value_line) = self.next()?;
            let value = self.node(event, value_line, role.of_field(&key), depth + 1)?.value;
            if merges {
                merge(value, line, &mut merged)?;
            } else {
                entries.push((key, Node { line, value }));
            }
        }
        let mut map = Value::map(entries)?;
        if let (Value::Map(entries), false) = (&mut map, merged.is_empty()) {
            // The sort is stable, so the map's own keys win, and then the earlier of the merged maps.
            entries.append(&mut merged);
            entries.sort_by(|a, b| a.0.cmp(&b.0));
            entries.dedup_by(|later, first| later.0 == first.0);
        }
        Ok(map)
    }
}

fn merge(source: Value, line: u32, merged: &mut Vec<(Name, Node)>) -> Result<(), Malformed> {
    match source {
        Value::Map(entries) => merged.extend(entries),
        Value::List(sources) => sources.into_iter().try_for_each(|source| merge(source.value, line, merged))?,
        other => return Err(Malformed::new(line, format!("<< merges maps, but this is {}", other.in_words()))),
    }
    Ok(())
}

fn pay_for_copy(node: &Node, depth: usize, line: u32, allowance: &mut usize) -> Result<(), Malformed> {
    if depth > Limits::DEPTH {
        return Err(Malformed::too_deep(line));
    }
    let text = match &node.value {
        Value::Text(text) => text.len(),
        _ => node.entries().iter().map(|(key, _)| key.len()).sum(),
    };
    let spent = || Malformed::new(line, "aliases expand past the limit; write the repeated parts out");
    *allowance = allowance.checked_sub(size_of::<Node>() + text).ok_or_else(spent)?;
    let mut pay = |child| pay_for_copy(child, depth + 1, line, allowance);
    match &node.value {
        Value::List(items) => items.iter().try_for_each(pay),
        _ => node.entries().iter().try_for_each(|(_, child)| pay(child)),
    }
}

fn key_text(key: Node) -> Result<Name, Malformed> {
    Ok(match key.value {
        Value::Text(text) => text,
        Value::Bool(value) => value.to_string().into(),
        Value::Int(value) => value.to_string().into(),
        Value::Float(value) => value.to_string().into(),
        Value::Map(_) => return Err(Malformed::new(key.line, format!("a key is a map; {TEMPLATE}"))),
        other => return Err(Malformed::new(key.line, format!("a key is {}, and must be text", other.in_words()))),
    })
}

/// An unquoted scalar under YAML 1.1, as kubectl reads it: `no` is a boolean, `010` is 8, and a date is text.
fn plain(text: &str) -> Value {
    match text {
        "" | "~" | "null" | "Null" | "NULL" => Value::Null,
        "y" | "Y" | "yes" | "Yes" | "YES" | "on" | "On" | "ON" | "true" | "True" | "TRUE" => Value::Bool(true),
        "n" | "N" | "no" | "No" | "NO" | "off" | "Off" | "OFF" | "false" | "False" | "FALSE" => Value::Bool(false),
        _ => number(text).unwrap_or_else(|| Value::Text(text.into())),
    }
}

fn number(text: &str) -> Option<Value> {
    if !text.starts_with(|c: char| c.is_ascii_digit() || matches!(c, '+' | '-' | '.')) {
        return None;
    }
    let text = text.replace('_', "");
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(&text);
    let (radix, digits) = match unsigned.split_at_checked(2) {
        Some(("0x" | "0X", digits)) => (16, digits),
        Some(("0o" | "0O", digits)) => (8, digits),
        Some(("0b" | "0B", digits)) => (2, digits),
        _ if unsigned.starts_with('0') => (8, unsigned),
        _ => (10, unsigned),
    };
    match i64::from_str_radix(digits, radix) {
        Ok(size) if !digits.starts_with(['+', '-']) => {
            Some(Value::Int(if text.starts_with('-') { -size } else { size }))
        }
        _ => text.parse().ok().filter(|number: &f64| number.is_finite()).map(Value::number),
    }
}

fn is_tabbed(line: &str) -> bool {
    line.trim_start_matches(' ').starts_with('\t')
}

const TEMPLATE: &str = "if {{ }} is a template, render it first";

/// Adds the likely fix to the parser's message, from the look of the line and of the two before.
fn explain(error: &ScanError, text: &str) -> Malformed {
    let mut at = error.marker().line();
    // A line that starts with a tab reads as more of the value above it, which is then what the parser points at.
    if error.info().contains("tab")
        && text.lines().nth(at).is_some_and(is_tabbed)
        && !text.lines().nth(at.saturating_sub(1)).is_some_and(is_tabbed)
    {
        at += 1;
    }
    let lines: Vec<&str> = text.lines().take(at).skip(at.saturating_sub(3)).collect();
    let any = |looks: fn(&str) -> bool| lines.iter().any(|line| looks(line));
    let fix = if any(is_tabbed) {
        "indent with spaces, not tabs"
    } else if any(|line| line.contains(" // ") || line.starts_with("//")) {
        "a comment starts with #, not //"
    } else if any(|line| line.starts_with("```")) {
        "remove the Markdown fence"
    } else if any(|line| line.contains("{{")) {
        TEMPLATE
    } else if any(|line| line.starts_with("<<<<<<<") || line.starts_with("=======")) {
        "resolve the merge conflict"
    } else if any(|line| line.contains('\u{a0}')) {
        "replace the no-break spaces with ordinary ones"
    } else {
        "check the indentation and quotes here and just above"
    };
    Malformed::new(at as u32, format!("not valid YAML: {}; {fix}", error.info()))
}
