//! The calls whose arguments are not values: `has`, and those that bind a variable.

use super::calls::exactly;
use super::{Checker, Typed};
use crate::cel::fault::{Fault, Offset, Outcome};
use crate::cel::node::{Access, Op};
use crate::cel::parser::{Form, Syntax};
use crate::cel::types::Type;

impl<'s> Checker<'s> {
    pub(super) fn has(&mut self, args: Vec<Syntax<'s>>) -> Outcome<Typed> {
        let [arg] = exactly(args);
        match *arg.form {
            Form::Field { of, name, optional: false } => self.field(of, name, Access::Presence, arg.at),
            _ => Err(Fault::new(r#"has() takes a field, as in has(a.b); for any other key write "key" in a"#)),
        }
    }

    /// `args` are the range, the variable, and one or two bodies.
    pub(super) fn comprehension(&mut self, name: &str, mut args: Vec<Syntax<'s>>, at: Offset) -> Outcome<Typed> {
        let second = if args.len() == 4 { args.pop() } else { None };
        let [range, variable, first] = exactly(args);
        let range = self.check(range)?;
        let member = match &range.ty {
            Type::List(member) | Type::Map(member, _) => Type::clone(member),
            Type::Dyn | Type::Free => Type::Dyn,
            _ => return Err(range.mismatch("a list or a map to loop over")),
        };
        let first = self.body(&variable, &member, first)?;
        let second = second.map(|second| self.body(&variable, &member, second)).transpose()?;
        let range = range.node;
        let (test, item) = match (name, second) {
            ("map", None) => (None, first),
            ("map", Some(second)) => (Some(first.into_condition()?), second),
            ("filter", _) => (Some(first.into_condition()?), Typed::new(Op::Local(self.locals.len()), member, at)),
            ("all" | "exists", _) => {
                let op = Op::Quantify { decisive: name == "exists", range, test: first.into_condition()? };
                return Ok(Typed::new(op, Type::BOOL, at));
            }
            _ => return Ok(Typed::new(Op::ExistsOne { range, test: first.into_condition()? }, Type::BOOL, at)),
        };
        Ok(Typed::new(Op::Collect { range, test, item: item.node }, Type::list(item.ty), at))
    }

    pub(super) fn map_optional(&mut self, flat: bool, args: Vec<Syntax<'s>>, at: Offset) -> Outcome<Typed> {
        let [of, variable, body] = exactly(args);
        let of = self.check(of)?;
        let body = self.body(&variable, &of.unwrapped()?, body)?;
        let ty = if flat { body.unwrapped().map(|_| body.ty)? } else { Type::optional(body.ty) };
        Ok(Typed::new(Op::MapOptional { of: of.node, body: body.node, flat }, ty, at))
    }

    fn body(&mut self, variable: &Syntax<'s>, ty: &Type, body: Syntax<'s>) -> Outcome<Typed> {
        let Form::Name { name, global: false } = *variable.form else {
            return Err(Fault::new("expected the name of a variable, as in list.all(x, x > 0)").at(variable.at));
        };
        self.locals.push((name, ty.clone()));
        let body = self.check(body);
        self.locals.pop();
        body
    }
}
