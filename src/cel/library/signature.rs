//! The notation in which the library's tables declare types.
//!
//! `name(int, list<A>) -> A` is a function. A leading dot makes it a method of its first parameter. `A` and `B` stand
//! for any type. A closing `for int uint` declares one overload for each of those types, as `T`.

use std::fmt::Display;

use itertools::Itertools;

use super::Run;
use crate::cel::types::{KINDS, Type};
use crate::cel::value::Value;

#[derive(Debug)]
pub struct Overload {
    pub name: &'static str,
    pub method: bool,
    pub parameters: Vec<Type>,
    result: Type,
    pub(super) run: Run,
}

impl Overload {
    /// Panics on a malformed signature, which any test that compiles an expression finds.
    pub(super) fn declare(signature: &'static str, run: Run) -> impl Iterator<Item = Self> {
        let (signature, choices) = signature.split_once(" for ").unwrap_or((signature, ""));
        let (name, rest) = signature.split_once('(').expect("a signature has parameters");
        let (parameters, result) = rest.split_once(") -> ").expect("a signature has a result");
        choices.split(' ').map(move |choice| Self {
            name: name.trim_start_matches('.'),
            method: name.starts_with('.'),
            parameters: parameters.split_terminator(", ").map(|text| parse_type(text, choice)).collect(),
            result: parse_type(result, choice),
            run,
        })
    }

    /// `None` if arguments of these types cannot fit.
    pub fn result_for(&self, args: &[Type]) -> Option<Type> {
        let mut bindings = [Type::Free, Type::Free];
        let fits = args.len() == self.parameters.len()
            && self.parameters.iter().zip(args).all(|(parameter, arg)| parameter.bind(arg, &mut bindings));
        fits.then(|| self.result.substitute(&bindings))
    }

    #[inline]
    pub(super) fn admits(&self, args: &[Value<'_>]) -> bool {
        // The checker keeps numbers of different types apart, but where it cannot tell they may be ordered.
        let orders_numbers = || self.name.starts_with(['<', '>']) && args.iter().all(|arg| arg.as_number().is_some());
        self.parameters.iter().zip(args).all(|(parameter, arg)| parameter.admits(arg)) || orders_numbers()
    }
}

fn parse_type(text: &str, choice: &str) -> Type {
    let parse = |text| parse_type(text, choice);
    match text.strip_suffix('>').and_then(|text| text.split_once('<')) {
        Some(("list", item)) => Type::list(parse(item)),
        Some(("optional", value)) => Type::optional(parse(value)),
        Some((_, entry)) => {
            let (key, value) = entry.split_once(',').expect("a map has a key and a value");
            Type::map(parse(key), parse(value))
        }
        None => match text {
            "T" => parse(choice),
            "A" => Type::Parameter(0),
            "B" => Type::Parameter(1),
            "dyn" => Type::Dyn,
            _ => Type::Plain(KINDS.iter().find(|row| row.1 == text).expect("a signature names known types").0),
        },
    }
}

/// A call as a user would write it, with types in place of the arguments.
pub fn spell_call(name: &str, method: bool, args: &[impl Display]) -> String {
    match args {
        [receiver, rest @ ..] if method => format!("{receiver}.{name}({})", rest.iter().format(", ")),
        _ => format!("{name}({})", args.iter().format(", ")),
    }
}
