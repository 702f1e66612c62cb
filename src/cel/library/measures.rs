//! Quantities and semantic versions.

use std::cmp::Ordering;

use semver::Version;

use super::convert::read;
use super::strings::walked;
use super::{Table, truth};
use crate::cel::budget::Budget;
use crate::cel::fault::{Fault, Outcome};
use crate::cel::value::Value;
use crate::model::Quantity;

pub(super) const TABLE: Table = &[
    ("quantity(string) -> quantity", |a, budget| {
        walked(&a[0], budget)?;
        amount(read(&a[0], "a quantity such as 500m or 16Gi", |text| text.parse().ok())?)
    }),
    ("isQuantity(string) -> bool", |a, budget| truth(walked(&a[0], budget)?.parse::<Quantity>().is_ok())),
    ("sign(quantity) -> int", |a, _| Ok(Value::Int(a[0].quantity()?.signum()))),
    (".asApproximateFloat(quantity) -> double", |a, _| Ok(Value::Double(a[0].quantity()?.approximate()))),
    (".isInteger(quantity) -> bool", |a, _| truth(a[0].quantity()?.as_integer().is_some())),
    (".asInteger(quantity) -> int", |a, _| {
        let integer = a[0].quantity()?.as_integer().map(Value::Int);
        integer.ok_or_else(|| Fault::new("the quantity is not written as an integer; use asApproximateFloat()"))
    }),
    (".add(quantity, T) -> quantity for quantity int", |a, _| amount(a[0].quantity()?.saturating_add(operand(&a[1])?))),
    (".sub(quantity, T) -> quantity for quantity int", |a, _| amount(a[0].quantity()?.saturating_sub(operand(&a[1])?))),
    (".isGreaterThan(T, T) -> bool for semver quantity", |a, _| truth(compare(a)?.is_gt())),
    (".isLessThan(T, T) -> bool for semver quantity", |a, _| truth(compare(a)?.is_lt())),
    (".compareTo(T, T) -> int for semver quantity", |a, _| Ok(Value::Int(compare(a)? as i64))),
    ("semver(string) -> semver", semver),
    ("semver(string, bool) -> semver", semver),
    ("isSemver(string) -> bool", |a, budget| truth(version(a, budget)?.is_some())),
    ("isSemver(string, bool) -> bool", |a, budget| truth(version(a, budget)?.is_some())),
    (".major(semver) -> int", |a, _| Ok(Value::Int(a[0].semver()?.major as i64))),
    (".minor(semver) -> int", |a, _| Ok(Value::Int(a[0].semver()?.minor as i64))),
    (".patch(semver) -> int", |a, _| Ok(Value::Int(a[0].semver()?.patch as i64))),
];

fn amount<'a>(quantity: Quantity) -> Outcome<Value<'a>> {
    Ok(Value::Quantity(quantity.into()))
}

fn operand(value: &Value<'_>) -> Outcome<Quantity> {
    if let Value::Int(whole) = value { Ok((*whole).into()) } else { value.quantity() }
}

fn compare(args: &[Value<'_>]) -> Outcome<Ordering> {
    Ok(match &args[0] {
        Value::Semver(version) => version.cmp_precedence(args[1].semver()?),
        other => other.quantity()?.cmp(&args[1].quantity()?),
    })
}

fn semver<'a>(args: &[Value<'a>], budget: &Budget) -> Outcome<Value<'a>> {
    let what = match args.len() {
        1 => "a version such as 1.2.3; semver(text, true) also reads v1.2",
        _ => "a version such as 1.2.3",
    };
    let version = version(args, budget)?;
    read(&args[0], what, |_| version).map(|version| Value::Semver(version.into()))
}

fn version(args: &[Value<'_>], budget: &Budget) -> Outcome<Option<Version>> {
    let text = walked(&args[0], budget)?;
    if !args.get(1).map_or(Ok(false), Value::bool)? {
        return Ok(text.parse().ok());
    }
    budget.spend(20)?;
    let mut parts: Vec<_> = text.strip_prefix('v').unwrap_or(text).splitn(3, '.').map(without_leading_zeros).collect();
    parts.resize(3, "0");
    // A pre-release after a missing part, as in `1.2-rc1`, ends up inside the numbers and is refused.
    Ok(parts.join(".").parse().ok())
}

fn without_leading_zeros(mut part: &str) -> &str {
    while let [b'0', b'0'..=b'9', ..] = part.as_bytes() {
        part = &part[1..];
    }
    part
}
