//! CEL's own string functions and the extended ones. Positions count characters.

use itertools::Itertools;

use super::{Table, int, limit, text, truth};
use crate::cel::budget::{Budget, check_text_size};
use crate::cel::fault::{Fault, Outcome};
use crate::cel::value::Value;

pub(super) const TABLE: Table = &[
    (".contains(string, string) -> bool", |a, _| truth(a[0].text()?.contains(a[1].text()?))),
    (".startsWith(string, string) -> bool", |a, _| truth(a[0].text()?.starts_with(a[1].text()?))),
    (".endsWith(string, string) -> bool", |a, _| truth(a[0].text()?.ends_with(a[1].text()?))),
    (".lowerAscii(string) -> string", |a, _| text(a[0].text()?.to_ascii_lowercase())),
    (".upperAscii(string) -> string", |a, _| text(a[0].text()?.to_ascii_uppercase())),
    (".trim(string) -> string", |a, _| text(a[0].text()?.trim())),
    (".reverse(string) -> string", |a, budget| text(walked(&a[0], budget)?.chars().rev().collect::<String>())),
    (".charAt(string, int) -> string", |a, _| {
        let rest = from(a[0].text()?, a[1].int()?)?;
        text(&rest[..rest.ceil_char_boundary(1)])
    }),
    (".substring(string, int) -> string", |a, _| text(from(a[0].text()?, a[1].int()?)?)),
    (".substring(string, int, int) -> string", |a, _| {
        let whole = a[0].text()?;
        let before_end = &whole[..whole.len() - from(whole, a[2].int()?)?.len()];
        text(from(before_end, a[1].int()?)?)
    }),
    (".indexOf(string, string) -> int", index_of),
    (".indexOf(string, string, int) -> int", index_of),
    (".lastIndexOf(string, string) -> int", last_index_of),
    (".lastIndexOf(string, string, int) -> int", last_index_of),
    (".replace(string, string, string) -> string", replace),
    (".replace(string, string, string, int) -> string", replace),
    (".split(string, string) -> list<string>", split),
    (".split(string, string, int) -> list<string>", split),
    (".join(list<string>) -> string", join),
    (".join(list<string>, string) -> string", join),
    ("strings.quote(string) -> string", |a, budget| text(quote(walked(&a[0], budget)?))),
];

/// A string that is paid for character by character.
pub(super) fn walked<'v>(value: &'v Value<'_>, budget: &Budget) -> Outcome<&'v str> {
    let text = value.text()?;
    budget.spend_on_characters(text).map(|()| text)
}

fn out_of_range(position: i64) -> Fault {
    Fault::new(format!("position {position} is out of range"))
}

/// The text from a position on. Its end is a position too.
fn from(text: &str, position: i64) -> Outcome<&str> {
    let mut characters = text.chars();
    match position {
        0 => Ok(text),
        1.. if characters.nth(position as usize - 1).is_some() => Ok(characters.as_str()),
        _ => Err(out_of_range(position)),
    }
}

/// The byte offset of the position that a search is given, or the end if the position is past it.
fn search_start(text: &str, position: i64) -> Outcome<usize> {
    if position < 0 {
        return Err(out_of_range(position));
    }
    Ok(text.len() - from(text, position).map_or(0, str::len))
}

fn position<'a>(text: &str, offset: Option<usize>) -> Outcome<Value<'a>> {
    offset.map_or(Ok(Value::Int(-1)), |offset| int(text[..offset].chars().count()))
}

fn index_of<'a>(args: &[Value<'a>], _: &Budget) -> Outcome<Value<'a>> {
    let (text, part) = (args[0].text()?, args[1].text()?);
    let start = search_start(text, args.get(2).map_or(Ok(0), Value::int)?)?;
    position(text, text[start..].find(part).map(|offset| start + offset))
}

fn last_index_of<'a>(args: &[Value<'a>], _: &Budget) -> Outcome<Value<'a>> {
    let (text, part) = (args[0].text()?, args[1].text()?);
    let latest = match args.get(2) {
        Some(latest) => Some(search_start(text, latest.int()?)?).filter(|start| *start < text.len() || part.is_empty()),
        None => Some(text.len()),
    };
    position(text, latest.and_then(|latest| text[..text.floor_char_boundary(latest + part.len())].rfind(part)))
}

fn replace<'a>(args: &[Value<'a>], budget: &Budget) -> Outcome<Value<'a>> {
    let (whole, old, new) = (args[0].text()?, args[1].text()?, args[2].text()?);
    let (mut result, mut done) = (String::new(), 0);
    for (offset, _) in whole.match_indices(old).take(limit(args.get(3))?) {
        append(&mut result, [&whole[done..offset], new], budget)?;
        done = offset + old.len();
    }
    text(result + &whole[done..])
}

fn join<'a>(args: &[Value<'a>], budget: &Budget) -> Outcome<Value<'a>> {
    let separator = args.get(1).map_or(Ok(""), Value::text)?;
    let mut result = String::new();
    for (index, item) in args[0].list()?.iter().enumerate() {
        append(&mut result, [if index == 0 { "" } else { separator }, item.text()?], budget)?;
    }
    text(result)
}

/// Pays as a string grows, so that one which proves too long has not been free.
pub(super) fn append<const N: usize>(result: &mut String, parts: [&str; N], budget: &Budget) -> Outcome<()> {
    let added: usize = parts.iter().map(|part| part.len()).sum();
    check_text_size(result.len() + added)?;
    budget.spend(2 + added / 16)?;
    result.extend(parts);
    Ok(())
}

fn split<'a>(args: &[Value<'a>], budget: &Budget) -> Outcome<Value<'a>> {
    let (text, separator, most) = (args[0].text()?, args[1].text()?, limit(args.get(2))?);
    if !separator.is_empty() {
        return Value::collect_texts(text.splitn(most, separator), budget);
    }
    let starts = text.char_indices().map(|(offset, _)| offset).take(most).chain([text.len()]);
    Value::collect_texts(starts.tuple_windows().map(|(start, end)| &text[start..end]), budget)
}

fn quote(text: &str) -> String {
    let mut quoted = String::from('"');
    for character in text.chars() {
        match b"\x07\x08\x0c\n\r\t\x0b\\\"".iter().position(|special| char::from(*special) == character) {
            Some(at) => quoted.extend(['\\', b"abfnrtv\\\""[at].into()]),
            None => quoted.push(character),
        }
    }
    quoted + "\""
}
