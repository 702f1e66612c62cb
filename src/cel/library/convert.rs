//! Conversions between the basic types, with Go's rules for text.

use smol_str::ToSmolStr;

use super::operators::overflow;
use super::{Table, text, truth};
use crate::cel::budget::Budget;
use crate::cel::fault::{Fault, Outcome};
use crate::cel::value::Value;

const TWO_TO_63: f64 = 9_223_372_036_854_775_808.0;

pub(super) const TABLE: Table = &[
    ("dyn(A) -> dyn", same),
    ("type(A) -> type", |a, _| Ok(Value::Type(a[0].kind()))),
    ("bool(bool) -> bool", same),
    ("bool(string) -> bool", |a, _| match a[0].text()? {
        "1" | "t" | "T" | "true" | "TRUE" | "True" => truth(true),
        "0" | "f" | "F" | "false" | "FALSE" | "False" => truth(false),
        other => Err(Fault::not_a("a bool", other)),
    }),
    ("bytes(bytes) -> bytes", same),
    ("bytes(string) -> bytes", |a, _| Ok(Value::Bytes(a[0].text()?.as_bytes().into()))),
    ("int(string) -> int", |a, _| read(&a[0], "an int", |text| text.parse().ok()).map(Value::Int)),
    ("int(int) -> int", same),
    ("int(uint) -> int", |a, _| a[0].uint()?.try_into().map(Value::Int).map_err(|_| overflow())),
    ("int(double) -> int", |a, _| {
        let number = a[0].double()?;
        (number.abs() < TWO_TO_63).then_some(Value::Int(number as i64)).ok_or_else(overflow)
    }),
    ("uint(string) -> uint", |a, _| {
        read(&a[0], "a uint", |text| text.parse().ok().filter(|_| !text.starts_with('+'))).map(Value::Uint)
    }),
    ("uint(uint) -> uint", same),
    ("uint(int) -> uint", |a, _| a[0].int()?.try_into().map(Value::Uint).map_err(|_| overflow())),
    ("uint(double) -> uint", |a, _| {
        let number = a[0].double()?;
        (0.0..2.0 * TWO_TO_63).contains(&number).then_some(Value::Uint(number as u64)).ok_or_else(overflow)
    }),
    ("double(string) -> double", |a, budget| {
        // The rare digits that need the slow algorithm are all longer than this.
        budget.spend(if a[0].byte_size() > 19 { 2000 } else { 2 })?;
        let is_no_overflow =
            |text: &str, number: &f64| number.is_finite() || !text.contains(|c: char| c.is_ascii_digit());
        read(&a[0], "a double", |text| text.parse().ok().filter(|number| is_no_overflow(text, number)))
            .map(Value::Double)
    }),
    ("double(T) -> double for int uint double", |a, _| Ok(Value::Double(a[0].as_number().unwrap_or_default()))),
    ("string(string) -> string", same),
    ("string(int) -> string", |a, _| text(a[0].int()?.to_smolstr())),
    ("string(uint) -> string", |a, _| text(a[0].uint()?.to_smolstr())),
    ("string(bool) -> string", |a, _| text(a[0].bool()?.to_smolstr())),
    ("string(double) -> string", |a, budget| budget.spend(100).and(text(shortest(a[0].double()?)))),
    ("string(bytes) -> string", |a, _| text(str::from_utf8(a[0].bytes()?).map_err(|_| Fault::new("invalid UTF-8"))?)),
];

pub(super) fn same<'a>(args: &[Value<'a>], _: &Budget) -> Outcome<Value<'a>> {
    Ok(args[0].clone())
}

/// Parses a string, or says that it is not `what`.
pub(super) fn read<T>(value: &Value<'_>, what: &str, parse: impl FnOnce(&str) -> Option<T>) -> Outcome<T> {
    let text = value.text()?;
    parse(text).ok_or_else(|| Fault::not_a(what, text))
}

/// Go's `%g`.
fn shortest(number: f64) -> String {
    if number.is_infinite() {
        format!("{}Inf", if number > 0.0 { '+' } else { '-' })
    } else if number.is_nan() || number == 0.0 || (1e-4..1e6).contains(&number.abs()) {
        number.to_string()
    } else {
        with_go_exponent(&format!("{number:e}"))
    }
}

/// Gives the exponent a sign and at least two digits.
pub(super) fn with_go_exponent(scientific: &str) -> String {
    let (digits, exponent) = scientific.split_once('e').unwrap_or((scientific, "0"));
    format!("{digits}e{:+03}", exponent.parse::<i32>().unwrap_or_default())
}
