//! Calls and operators.

use itertools::Itertools;

use super::{Checker, Typed, advice, select};
use crate::cel::fault::{Fault, Offset, Outcome};
use crate::cel::library::{NAMESPACES, Overload, Pattern, check_template, overloads};
use crate::cel::node::{Access, Node, Op};
use crate::cel::parser::{Form, Syntax};
use crate::cel::types::Type;
use crate::cel::value::Value;

impl<'s> Checker<'s> {
    pub(super) fn call(&mut self, name: &str, method: bool, args: Vec<Syntax<'s>>, at: Offset) -> Outcome<Typed> {
        match (name, method, args.len()) {
            ("has", false, 1) => self.has(args),
            ("&&" | "||", ..) => self.logic(name == "||", args, at),
            ("all" | "exists" | "exists_one" | "filter" | "map", true, 3) | ("map", true, 4) => {
                self.comprehension(name, args, at)
            }
            ("optMap" | "optFlatMap", true, 3) => self.map_optional(name == "optFlatMap", args, at),
            ("format", true, 2) if is_literal_template(&args) => self.literal_template(args, at),
            _ if advice::MACROS.contains(&name) => Err(advice::no_overload(name, method, &[])),
            _ => self.function(name, method, args, at),
        }
    }

    fn logic(&mut self, decisive: bool, args: Vec<Syntax<'s>>, at: Offset) -> Outcome<Typed> {
        let mut terms = Vec::with_capacity(args.len());
        for arg in args {
            terms.push(self.check(arg)?.into_condition()?);
        }
        Ok(Typed::new(Op::Logic { decisive, terms }, Type::BOOL, at))
    }

    fn literal_template(&mut self, args: Vec<Syntax<'s>>, at: Offset) -> Outcome<Typed> {
        let [template, list] = exactly(args);
        let Form::List(entries) = *list.form else { unreachable!("the caller saw a list") };
        let (template, (list, types)) = (self.check(template)?, self.list(entries, list.at)?);
        check_template(template.node.constant_text().unwrap_or_default(), &types)?;
        self.apply("format", true, vec![template, list], false, at)
    }

    fn function(&mut self, name: &str, mut method: bool, mut args: Vec<Syntax<'s>>, at: Offset) -> Outcome<Typed> {
        let qualified = args.first().filter(|_| method).and_then(|receiver| self.qualify(receiver, name));
        if qualified.is_some() {
            args.remove(0);
            method = false;
        }
        // Before the arguments, in which a misspelt macro's variable would be an unknown name.
        let name = qualified.as_deref().unwrap_or(name);
        if overloads(name).is_empty() {
            return Err(advice::no_overload(name, method, &[]));
        }
        let literal_pattern = args.get(1).is_some_and(|arg| matches!(*arg.form, Form::Literal(_)));
        let mut checked = Vec::with_capacity(args.len());
        for arg in args {
            checked.push(self.check(arg)?);
        }
        self.apply(name, method, checked, literal_pattern, at)
    }

    /// The full name, if the receiver is a namespace as in `optional.of(1)`.
    fn qualify(&self, receiver: &Syntax<'_>, name: &str) -> Option<String> {
        let Form::Name { name: namespace, .. } = *receiver.form else { return None };
        let qualified = NAMESPACES.contains(&namespace).then(|| format!("{namespace}.{name}"))?;
        let is_variable = self.locals.iter().any(|local| local.0 == namespace);
        (!is_variable || !overloads(&qualified).is_empty()).then_some(qualified)
    }

    /// `literal_pattern` says that the second argument was written as a literal.
    fn apply(&self, name: &str, method: bool, args: Vec<Typed>, literal_pattern: bool, at: Offset) -> Outcome<Typed> {
        let (mut args, types): (Vec<Node>, Vec<Type>) = args.into_iter().map(|arg| (arg.node, arg.ty)).unzip();
        let (overloads, ty) = resolve(name, method, &types).ok_or_else(|| advice::no_overload(name, method, &types))?;
        let op = match name {
            "[]" | "[?]" => {
                let [of, key] = exactly(args);
                return Ok(select(of, key, if name == "[]" { Access::Plain } else { Access::Optional }, ty, at));
            }
            "?:" => {
                let [condition, then, otherwise] = exactly(args);
                Op::Choice { condition, then, otherwise }
            }
            "or" | "orValue" => {
                let [of, fallback] = exactly(args);
                Op::Fallback { of, fallback, unwrap: name == "orValue" }
            }
            "scores" => {
                let [cluster, name] = exactly(args);
                Op::Scores { cluster, name }
            }
            "matches" | "find" | "findAll" => {
                // OCM refuses a broken literal for the other two, but finds one for `matches` only as it runs.
                self.precompile(&mut args[1], literal_pattern && name != "matches")?;
                Op::Call { overloads, args }
            }
            _ => Op::Call { overloads, args },
        };
        Ok(self.folded(op, ty, at))
    }

    /// A pattern past our limits is refused here, so that its Placement holds still rather than match nothing.
    fn precompile(&self, node: &mut Node, must_be_valid: bool) -> Outcome<()> {
        let Some(text) = node.constant_text() else { return Ok(()) };
        match Pattern::compile(text, &self.patterns) {
            Ok(pattern) => *node.op = Op::Constant(Value::Pattern(pattern.into())),
            Err(fault) if fault.is_spent() => {
                return Err(Fault::new("the expression's regular expressions are too large in all").at(node.at));
            }
            Err(fault) if must_be_valid || fault.is_limit() => return Err(fault.at(node.at)),
            Err(_) => {}
        }
        Ok(())
    }
}

/// The overloads that the arguments may fit, and the type of the result.
fn resolve(name: &str, method: bool, args: &[Type]) -> Option<(Vec<&'static Overload>, Type)> {
    let (mut fitting, mut result) = (Vec::new(), None);
    for overload in overloads(name).iter().filter(|overload| overload.method == method) {
        let Some(ty) = overload.result_for(args) else { continue };
        result = Some(if result.is_none_or(|earlier| earlier == ty && ty.is_settled()) { ty } else { Type::Dyn });
        fitting.push(overload);
    }
    Some((fitting, result?))
}

fn is_literal_template(args: &[Syntax<'_>]) -> bool {
    matches!((&*args[0].form, &*args[1].form), (Form::Literal(Value::NewText(_)), Form::List(_)))
}

pub(super) fn exactly<T, const N: usize>(items: Vec<T>) -> [T; N] {
    items.into_iter().collect_array().expect("the arguments were counted")
}
