//! `"%s has %d".format([…])`.

use super::convert::with_go_exponent;
use super::strings::{append, walked};
use super::time::seconds_text;
use super::{Table, text};
use crate::cel::budget::Budget;
use crate::cel::fault::{Fault, Outcome};
use crate::cel::types::{Kind, Type};
use crate::cel::value::Value;

const MAX_PRECISION: usize = 100;

pub(super) const TABLE: Table = &[(".format(string, list<dyn>) -> string", |a, budget| {
    let (mut rest, mut args) = (walked(&a[0], budget)?, a[1].list()?.iter());
    let mut result = String::new();
    while !rest.is_empty() {
        match next_piece(&mut rest)? {
            Piece::Text(text) => append(&mut result, [text], budget)?,
            Piece::Clause(clause) => clause.write(&args.next().ok_or_else(too_few)?, &mut result, budget)?,
        }
    }
    text(result)
})];

/// Checks a literal template against the types in a literal list.
pub fn check_template(mut template: &str, args: &[Type]) -> Outcome<()> {
    let mut args = args.iter();
    while !template.is_empty() {
        if let Piece::Clause(clause) = next_piece(&mut template)? {
            args.next().ok_or_else(too_few)?.kind().map_or(Ok(()), |kind| clause.accept(kind))?;
        }
    }
    args.next().map_or(Ok(()), |_| Err(Fault::new("format() has more values than its template has clauses")))
}

fn too_few() -> Fault {
    Fault::new("format() has fewer values than its template has clauses")
}

enum Piece<'t> {
    Text(&'t str),
    Clause(Clause),
}

#[derive(Clone, Copy)]
struct Clause {
    verb: char,
    precision: usize,
}

fn next_piece<'t>(rest: &mut &'t str) -> Outcome<Piece<'t>> {
    let Some(mut clause) = rest.strip_prefix('%') else {
        let text;
        (text, *rest) = rest.split_at(rest.find('%').unwrap_or(rest.len()));
        return Ok(Piece::Text(text));
    };
    if let Some(after) = clause.strip_prefix('%') {
        *rest = after;
        return Ok(Piece::Text("%"));
    }
    let mut precision = 6;
    if let Some(digits) = clause.strip_prefix('.') {
        clause = digits.trim_start_matches(|c: char| c.is_ascii_digit());
        let given = digits[..digits.len() - clause.len()].parse().ok().filter(|given| *given <= MAX_PRECISION);
        precision = given.ok_or_else(|| Fault::new(format!("a precision is a number from 0 to {MAX_PRECISION}")))?;
    }
    let verb = clause.chars().next().filter(|verb| "sdfebxXo".contains(*verb));
    let verb = verb.ok_or_else(|| Fault::new("a clause is one of %s, %d, %f, %e, %b, %x, %X, %o and %%"))?;
    *rest = &clause[1..];
    Ok(Piece::Clause(Clause { verb, precision }))
}

impl Clause {
    fn accept(self, kind: Kind) -> Outcome<()> {
        let verbs = match kind {
            Kind::Int | Kind::Uint => "sdfebxXo",
            Kind::Double => "sdfe",
            Kind::Bool => "sb",
            Kind::Text | Kind::Bytes => "sxX",
            Kind::Null | Kind::List | Kind::Map | Kind::Type | Kind::Duration | Kind::Timestamp => "s",
            _ => "",
        };
        if verbs.contains(self.verb) { Ok(()) } else { Err(Fault::new(format!("%{} cannot format {kind}", self.verb))) }
    }

    fn write(self, value: &Value<'_>, result: &mut String, budget: &Budget) -> Outcome<()> {
        self.accept(value.kind())?;
        budget.spend(20)?;
        match value {
            Value::List(list) => {
                append(result, ["["], budget)?;
                for (index, item) in list.iter().enumerate() {
                    append(result, [if index == 0 { "" } else { ", " }], budget)?;
                    self.write(&item, result, budget)?;
                }
                append(result, ["]"], budget)
            }
            Value::Map(map) => {
                let mut entries = Vec::new();
                for (key, value) in map.iter() {
                    let mut entry = (String::new(), String::new());
                    self.write(&key, &mut entry.0, budget)?;
                    self.write(&value, &mut entry.1, budget)?;
                    entries.push(entry);
                }
                entries.sort();
                append(result, ["{"], budget)?;
                for (index, (key, value)) in entries.iter().enumerate() {
                    append(result, [if index == 0 { "" } else { ", " }, key, ": ", value], budget)?;
                }
                append(result, ["}"], budget)
            }
            _ => append(result, [&self.scalar(value, budget)?], budget),
        }
    }

    fn scalar(self, value: &Value<'_>, budget: &Budget) -> Outcome<String> {
        Ok(match value {
            Value::Int(number) if !matches!(self.verb, 'f' | 'e') => self.whole((*number).into()),
            Value::Uint(number) if !matches!(self.verb, 'f' | 'e') => self.whole((*number).into()),
            Value::Int(_) | Value::Uint(_) | Value::Double(_) => {
                // Exact digits take arithmetic on long integers.
                budget.spend(200 + 10 * self.precision)?;
                let digits = self.double(value.as_number().unwrap_or_default());
                budget.spend(10 * digits.len()).map(|()| digits)?
            }
            Value::Bool(value) if self.verb == 'b' => u8::from(*value).to_string(),
            Value::Bool(value) => value.to_string(),
            Value::Null => "null".into(),
            Value::Type(kind) => kind.identifier().into(),
            Value::Duration(nanos) => seconds_text(*nanos),
            Value::Timestamp(moment) => format!("{}Z", moment.utc),
            Value::Bytes(bytes) => self.bytes(bytes, budget)?,
            _ => self.bytes(value.text()?.as_bytes(), budget)?,
        })
    }

    fn whole(self, number: i128) -> String {
        let (sign, size) = (if number < 0 { "-" } else { "" }, number.unsigned_abs());
        match self.verb {
            'b' => format!("{sign}{size:b}"),
            'o' => format!("{sign}{size:o}"),
            'x' => format!("{sign}{size:x}"),
            'X' => format!("{sign}{size:X}"),
            _ => number.to_string(),
        }
    }

    fn double(self, number: f64) -> String {
        match self.verb {
            _ if !number.is_finite() => number.to_string().replace("inf", "Infinity"),
            'f' => format!("{number:.*}", self.precision),
            'e' => with_go_exponent(&format!("{number:.*e}", self.precision)),
            _ => number.to_string(),
        }
    }

    fn bytes(self, bytes: &[u8], budget: &Budget) -> Outcome<String> {
        budget.spend(bytes.len() / 2)?;
        let digits = match self.verb {
            'x' => b"0123456789abcdef",
            'X' => b"0123456789ABCDEF",
            _ => return Ok(String::from_utf8_lossy(bytes).into()),
        };
        Ok(bytes
            .iter()
            .flat_map(|byte| [byte >> 4, byte & 15])
            .map(|half| char::from(digits[usize::from(half)]))
            .collect())
    }
}
