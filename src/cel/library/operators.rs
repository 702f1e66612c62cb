//! Arithmetic and comparison. Those on times are in [`super::time`].

use std::cmp::Ordering;

use super::{Table, text, truth};
use crate::cel::budget::Budget;
use crate::cel::fault::{Fault, Outcome};
use crate::cel::types::Kind;
use crate::cel::value::Value;

pub(super) const TABLE: Table = &[
    ("!(bool) -> bool", |a, _| truth(!a[0].bool()?)),
    ("==(A, A) -> bool", equal),
    ("!=(A, A) -> bool", |a, budget| truth(!a[0].equals(&a[1], budget)?)),
    ("<(T, T) -> bool for int string double uint bool bytes timestamp duration", |a, _| truth(order(a)?.is_lt())),
    ("<=(T, T) -> bool for int string double uint bool bytes timestamp duration", |a, _| truth(order(a)?.is_le())),
    (">(T, T) -> bool for int string double uint bool bytes timestamp duration", |a, _| truth(order(a)?.is_gt())),
    (">=(T, T) -> bool for int string double uint bool bytes timestamp duration", |a, _| truth(order(a)?.is_ge())),
    ("+(T, T) -> T for int uint double duration", |a, _| add(&a[0], &a[1])),
    ("+(string, string) -> string", |a, _| text([a[0].text()?, a[1].text()?].concat())),
    ("+(bytes, bytes) -> bytes", |a, _| Ok(Value::Bytes([a[0].bytes()?, a[1].bytes()?].concat().into()))),
    ("-(T, T) -> T for int uint double duration", |a, _| compute(&a[0], &a[1], i128::checked_sub, |x, y| x - y)),
    ("*(T, T) -> T for int uint double", |a, _| compute(&a[0], &a[1], i128::checked_mul, |x, y| x * y)),
    ("/(T, T) -> T for int uint double", |a, _| compute(&a[0], divisor(&a[1])?, i128::checked_div, |x, y| x / y)),
    ("%(int, int) -> int", |a, _| a[0].int()?.checked_rem(divisor(&a[1])?.int()?).map(Value::Int).ok_or_else(overflow)),
    ("%(uint, uint) -> uint", |a, _| Ok(Value::Uint(a[0].uint()? % divisor(&a[1])?.uint()?))),
    ("-(int) -> int", |a, _| a[0].int()?.checked_neg().map(Value::Int).ok_or_else(overflow)),
    ("-(double) -> double", |a, _| Ok(Value::Double(-a[0].double()?))),
];

pub(super) fn overflow() -> Fault {
    Fault::new("the result is out of range")
}

/// Kubernetes' own types fail on the left of `==` with another type on the right, though not of `!=`.
fn equal<'a>(args: &[Value<'a>], budget: &Budget) -> Outcome<Value<'a>> {
    let (left, right) = (args[0].kind(), args[1].kind());
    let is_strict = matches!(left, Kind::Ip | Kind::Cidr | Kind::Url | Kind::Quantity | Kind::Semver | Kind::Format);
    if is_strict && right != left && right != Kind::Null {
        return Err(Fault::new(format!("== does not apply to {left} and {right}")));
    }
    truth(args[0].equals(&args[1], budget)?)
}

fn order(args: &[Value<'_>]) -> Outcome<Ordering> {
    args[0].order(&args[1]).ok_or_else(|| Fault::new("NaN has no order"))
}

fn divisor<'v, 'a>(value: &'v Value<'a>) -> Outcome<&'v Value<'a>> {
    if matches!(value, Value::Int(0) | Value::Uint(0)) { Err(Fault::new("division by zero")) } else { Ok(value) }
}

pub(super) fn add<'a>(left: &Value<'_>, right: &Value<'_>) -> Outcome<Value<'a>> {
    compute(left, right, i128::checked_add, |x, y| x + y)
}

/// `right` must be of the type of `left`.
fn compute<'a>(
    left: &Value<'_>,
    right: &Value<'_>,
    whole: impl Fn(i128, i128) -> Option<i128>,
    double: impl Fn(f64, f64) -> f64,
) -> Outcome<Value<'a>> {
    let signed = |x: i64, y: i64| whole(x.into(), y.into())?.try_into().ok();
    match left {
        Value::Int(x) => signed(*x, right.int()?).map(Value::Int),
        Value::Duration(x) => signed(*x, right.duration()?).map(Value::Duration),
        Value::Uint(x) => whole((*x).into(), right.uint()?.into()).and_then(|z| z.try_into().ok()).map(Value::Uint),
        _ => Some(Value::Double(double(left.double()?, right.double()?))),
    }
    .ok_or_else(overflow)
}
