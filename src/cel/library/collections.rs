//! Lists, maps and optionals.

use std::cmp::Ordering;

use super::operators::add;
use super::{Table, int, truth};
use crate::cel::budget::Budget;
use crate::cel::fault::{Fault, Outcome};
use crate::cel::value::Value;

pub(super) const TABLE: Table = &[
    ("size(T) -> int for list<A> map<A,B> string bytes", size),
    (".size(T) -> int for list<A> map<A,B> string bytes", size),
    ("in(A, list<A>) -> bool", |a, budget| truth(search(&a[1], &a[0], false, budget)? >= 0)),
    ("in(A, map<A,B>) -> bool", |a, budget| truth(a[1].map()?.get(&a[0], budget)?.is_some())),
    ("+(list<A>, list<A>) -> list<A>", |a, budget| {
        Value::collect_list(a[0].list()?.iter().chain(a[1].list()?.iter()), budget)
    }),
    (".indexOf(list<A>, A) -> int", |a, budget| search(&a[0], &a[1], false, budget).map(Value::Int)),
    (".lastIndexOf(list<A>, A) -> int", |a, budget| search(&a[0], &a[1], true, budget).map(Value::Int)),
    (".isSorted(list<T>) -> bool for int uint double bool duration timestamp string bytes", is_sorted),
    (".min(list<T>) -> T for int uint double bool duration timestamp string bytes", |a, budget| {
        extreme(&a[0], Ordering::Less, budget)
    }),
    (".max(list<T>) -> T for int uint double bool duration timestamp string bytes", |a, budget| {
        extreme(&a[0], Ordering::Greater, budget)
    }),
    (".sum(list<int>) -> int", |a, budget| sum(&a[0], Value::Int(0), budget)),
    (".sum(list<uint>) -> uint", |a, budget| sum(&a[0], Value::Uint(0), budget)),
    (".sum(list<double>) -> double", |a, budget| sum(&a[0], Value::Double(0.0), budget)),
    (".sum(list<duration>) -> duration", |a, budget| sum(&a[0], Value::Duration(0), budget)),
    (".first(list<A>) -> optional<A>", |a, _| Value::new_optional(a[0].list()?.get(0))),
    (".last(list<A>) -> optional<A>", |a, _| {
        let list = a[0].list()?;
        Value::new_optional(list.get(list.len().wrapping_sub(1)))
    }),
    ("optional.none() -> optional<A>", |_, _| Ok(Value::Optional(None))),
    ("optional.of(A) -> optional<A>", |a, _| Value::new_optional(Some(a[0].clone()))),
    ("optional.ofNonZeroValue(A) -> optional<A>", |a, _| Value::new_optional((!is_zero(&a[0])).then(|| a[0].clone()))),
    (".hasValue(optional<A>) -> bool", |a, _| truth(a[0].optional()?.is_some())),
    (".value(optional<A>) -> A", |a, _| a[0].optional()?.cloned().ok_or_else(|| Fault::new("the optional is empty"))),
    ("optional.unwrap(list<optional<A>>) -> list<A>", unwrap_all),
    (".unwrapOpt(list<optional<A>>) -> list<A>", unwrap_all),
];

fn size<'a>(args: &[Value<'a>], _: &Budget) -> Outcome<Value<'a>> {
    int(match &args[0] {
        Value::List(list) => list.len(),
        Value::Map(map) => map.len(),
        Value::Bytes(bytes) => bytes.len(),
        other => other.text()?.chars().count(),
    })
}

/// The index of `wanted`, or -1.
fn search(list: &Value<'_>, wanted: &Value<'_>, from_end: bool, budget: &Budget) -> Outcome<i64> {
    let list = list.list()?;
    for index in (0..list.len()).map(|count| if from_end { list.len() - 1 - count } else { count }) {
        if list.get(index).map_or(Ok(false), |item| item.equals(wanted, budget))? {
            return Ok(index as i64);
        }
    }
    Ok(-1)
}

/// The elements, each of a type that has an order. As in Kubernetes, two of different types count as a tie.
fn orderable<'a>(list: &Value<'a>, budget: &Budget) -> Outcome<impl Iterator<Item = Outcome<Value<'a>>>> {
    Ok(list.list()?.iter().map(move |item| {
        budget.spend(3 + item.byte_size() / 8)?;
        let has_order = item.as_number().is_some() || item.order(&item).is_some();
        if has_order { Ok(item) } else { Err(Fault::new(format!("{} has no order", item.kind()))) }
    }))
}

fn is_sorted<'a>(args: &[Value<'a>], budget: &Budget) -> Outcome<Value<'a>> {
    let mut previous = Value::Null;
    for item in orderable(&args[0], budget)? {
        let item = item?;
        if previous.order(&item) == Some(Ordering::Greater) {
            return truth(false);
        }
        previous = item;
    }
    truth(true)
}

fn extreme<'a>(list: &Value<'a>, better: Ordering, budget: &Budget) -> Outcome<Value<'a>> {
    let mut items = orderable(list, budget)?;
    let first = items.next().ok_or_else(|| Fault::new("an empty list has no min() or max()"))??;
    items.try_fold(first, |best, item| item.map(|item| if item.order(&best) == Some(better) { item } else { best }))
}

fn sum<'a>(list: &Value<'a>, zero: Value<'a>, budget: &Budget) -> Outcome<Value<'a>> {
    list.list()?.iter().try_fold(zero, |total, item| budget.spend(2).and_then(|()| add(&total, &item)))
}

fn unwrap_all<'a>(args: &[Value<'a>], budget: &Budget) -> Outcome<Value<'a>> {
    let list = args[0].list()?;
    budget.spend_on_items(list.len())?;
    let values = list.iter().filter_map(|item| item.optional().map(|value| value.cloned()).transpose());
    Value::new_list(values.collect::<Outcome<_>>()?)
}

fn is_zero(value: &Value<'_>) -> bool {
    match value {
        Value::Null | Value::Bool(false) | Value::Duration(0) => true,
        Value::Bytes(bytes) => bytes.is_empty(),
        Value::List(list) => list.len() == 0,
        Value::Map(map) => map.len() == 0,
        Value::Timestamp(moment) => moment.is_earliest(),
        other => other.as_number() == Some(0.0) || other.as_text() == Some(""),
    }
}
