//! Every operator and function of OCM's environment, each in a table beside its code.

mod collections;
mod convert;
mod formats;
mod json;
mod measures;
mod network;
mod operators;
mod re2;
mod regex;
mod signature;
mod strings;
mod template;
mod time;
mod url;

use std::collections::BTreeMap;
use std::sync::LazyLock;

pub use formats::NamedFormat;
pub use regex::Pattern;
pub use signature::{Overload, spell_call};
pub use template::check_template;
pub use time::Moment;
pub use url::Url;

use super::budget::Budget;
use super::fault::{Fault, Outcome};
use super::value::Value;

/// What may stand before the dot in the name of a function.
pub const NAMESPACES: [&str; 4] = ["format", "ip", "optional", "strings"];

/// The arguments fit the signature, and have been paid for as if each were read once. So is a string that is returned.
/// A function pays for any more work than that.
type Run = for<'a> fn(&[Value<'a>], &Budget) -> Outcome<Value<'a>>;

/// Signatures, in the notation of [`signature`], with their code.
type Table = &'static [(&'static str, Run)];

/// These do not evaluate all their arguments, or need the cluster, so they only have their types checked here.
const OWN_NODES: [&str; 12] = [
    "?:(bool, A, A) -> A",
    "[](list<A>, int) -> A",
    "[](map<A,B>, A) -> B",
    "[](optional<list<A>>, int) -> optional<A>",
    "[](optional<map<A,B>>, A) -> optional<B>",
    "[?](list<A>, int) -> optional<A>",
    "[?](map<A,B>, A) -> optional<B>",
    "[?](optional<list<A>>, int) -> optional<A>",
    "[?](optional<map<A,B>>, A) -> optional<B>",
    ".or(optional<A>, optional<A>) -> optional<A>",
    ".orValue(optional<A>, A) -> A",
    ".scores(dyn, string) -> list<dyn>",
];

static FUNCTIONS: LazyLock<BTreeMap<&'static str, Vec<Overload>>> = LazyLock::new(|| {
    let tables = [
        operators::TABLE,
        convert::TABLE,
        strings::TABLE,
        template::TABLE,
        collections::TABLE,
        time::TABLE,
        regex::TABLE,
        url::TABLE,
        network::TABLE,
        measures::TABLE,
        formats::TABLE,
        json::TABLE,
    ];
    let never: Run = |_, _| unreachable!("the checker gives this function a node of its own");
    let mut functions = BTreeMap::<_, Vec<_>>::new();
    for (signature, run) in tables.into_iter().flatten().copied().chain(OWN_NODES.map(|signature| (signature, never))) {
        for overload in Overload::declare(signature, run) {
            functions.entry(overload.name).or_default().push(overload);
        }
    }
    functions
});

/// Empty for an unknown name.
pub fn overloads(name: &str) -> &'static [Overload] {
    FUNCTIONS.get(name).map_or(&[], Vec::as_slice)
}

pub fn function_names<'a>() -> impl Iterator<Item = &'a str> {
    FUNCTIONS.keys().map(|name| &**name)
}

/// Runs the first of the overloads that admits the arguments.
pub fn call<'a>(overloads: &[&Overload], args: &[Value<'a>], budget: &Budget) -> Outcome<Value<'a>> {
    budget.spend(2 + overloads.len() / 2)?;
    budget.spend_on_bytes(args.iter().map(Value::byte_size).sum())?;
    let overload = overloads.iter().find(|overload| overload.admits(args)).ok_or_else(|| misfit(overloads[0], args))?;
    let result = (overload.run)(args, budget)?;
    if matches!(result, Value::NewText(_) | Value::Bytes(_)) {
        budget.spend(4)?;
        budget.spend_on_text(result.byte_size())?;
    }
    Ok(result)
}

#[cold]
fn misfit(overload: &Overload, args: &[Value<'_>]) -> Fault {
    let kinds: Vec<_> = args.iter().map(Value::kind).collect();
    Fault::new(match &kinds[..] {
        [left, right] if overload.name == "in" || !overload.name.starts_with(char::is_alphabetic) => {
            format!("{} does not apply to {left} and {right}", overload.name)
        }
        _ => format!("there is no {}", spell_call(overload.name, overload.method, &kinds)),
    })
}

fn int<'a>(count: usize) -> Outcome<Value<'a>> {
    Ok(Value::Int(count as i64))
}

fn truth<'a>(verdict: bool) -> Outcome<Value<'a>> {
    Ok(Value::Bool(verdict))
}

fn text<'a>(text: impl AsRef<str>) -> Outcome<Value<'a>> {
    Ok(Value::new_text(text))
}

/// The count that a function takes as its last argument, where a negative or missing one means no limit.
fn limit(count: Option<&Value<'_>>) -> Outcome<usize> {
    Ok(usize::try_from(count.map_or(Ok(-1), Value::int)?).unwrap_or(usize::MAX))
}
