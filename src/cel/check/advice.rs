//! The checker's refusals, each with the likely fix.

use itertools::Itertools;

use super::CLUSTER;
use crate::cel::fault::{Fault, quoted};
use crate::cel::library::{function_names, overloads, spell_call};
use crate::cel::types::{Kind, Type};
use crate::model::likely_meant;

pub const MACROS: [&str; 8] = ["has", "all", "exists", "exists_one", "filter", "map", "optMap", "optFlatMap"];

pub fn unknown_name<'a>(name: &str, locals: impl Iterator<Item = &'a str>) -> Fault {
    let known = locals.filter(|local| local.len() <= 100).chain([CLUSTER, "true", "false", "null"]);
    let hint = match likely_meant(name, known) {
        Some(likely) => format!("did you mean {likely}?"),
        None if matches!(name, "metadata" | "spec" | "status") => format!("did you mean {CLUSTER}.{name}?"),
        None => format!("the cluster is {CLUSTER}, and a string needs quotes"),
    };
    Fault::new(format!("unknown name {}; {hint}", quoted(name)))
}

pub fn no_fields(ty: &Type, name: &str) -> Fault {
    let hint = if overloads(name).is_empty() { String::new() } else { format!("; did you mean {name}()?") };
    Fault::new(format!("{ty} has no field {}{hint}", quoted(name)))
}

pub fn no_overload(name: &str, method: bool, args: &[Type]) -> Fault {
    let known = overloads(name);
    Fault::new(if name == "has" {
        "has() takes one field, as in has(a.b)".into()
    } else if MACROS.contains(&name) {
        format!("{name} takes a variable and an expression, as in a.{name}(x, …)")
    } else if known.is_empty() {
        let hint = likely_meant(name, function_names().chain(MACROS)).map(|likely| format!("; did you mean {likely}?"));
        format!("unknown function {}{}", quoted(name), hint.unwrap_or_default())
    } else if name == "in" || !name.starts_with(char::is_alphabetic) {
        format!("{name} does not apply to {}{}", args.iter().format(" and "), operator_hint(name, args))
    } else {
        let forms = known.iter().map(|overload| spell_call(name, overload.method, &overload.parameters));
        format!("there is no {}; use {}", spell_call(name, method, &args[..args.len().min(8)]), forms.format(" or "))
    })
}

fn operator_hint(name: &str, args: &[Type]) -> &'static str {
    let has = |kinds: &[Kind]| args.iter().any(|ty| ty.kind().is_some_and(|kind| kinds.contains(&kind)));
    if has(&[Kind::Quantity]) && matches!(name, "+" | "-") {
        "; use add() or sub()"
    } else if has(&[Kind::Quantity, Kind::Semver]) && name.starts_with(['<', '>']) {
        "; use isGreaterThan(), isLessThan() or compareTo()"
    } else if has(&[Kind::Optional]) {
        "; take the value out of an optional with orValue()"
    } else if has(&[Kind::Int, Kind::Uint, Kind::Double]) && !name.starts_with(['[', '?', '!']) && args.len() == 2 {
        "; give both sides one type, with int(), double() or string()"
    } else {
        ""
    }
}
