//! Gives each part of an expression a type, refuses what cel-go's checker refuses, and folds constants.

mod advice;
mod calls;
mod macros;

use std::sync::Arc;

use super::budget::{Budget, PATTERN_STEPS, folding_steps};
use super::eval::fold;
use super::fault::{Fault, Offset, Outcome};
use super::node::{Access, Element, Node, Op};
use super::parser::{Entry, Form, Syntax, parse};
use super::types::{Kind, Type};
use super::value::Value;

const CLUSTER: &str = "managedCluster";

/// The result may be of any type, as in OCM: one that is not a boolean only rules clusters out.
/// Also gives the steps that its regular expressions took.
pub fn check(source: &str) -> Outcome<(Node, usize)> {
    let syntax = parse(source)?;
    let (folding, patterns) = (Budget::new(folding_steps(source)), Budget::new(PATTERN_STEPS));
    let mut checker = Checker { locals: Vec::new(), folding, patterns };
    let node = checker.check(syntax)?.node;
    Ok((node, PATTERN_STEPS - checker.patterns.left()))
}

struct Checker<'s> {
    /// The variables of the enclosing macros, from the outermost.
    locals: Vec<(&'s str, Type)>,
    folding: Budget,
    patterns: Budget,
}

struct Typed {
    node: Node,
    ty: Type,
}

impl Typed {
    fn new(op: Op, ty: Type, at: Offset) -> Self {
        Self { node: Node { op: op.into(), at }, ty }
    }

    fn constant(value: Value<'static>, at: Offset) -> Self {
        let ty = Type::Plain(value.kind());
        Self::new(Op::Constant(value), ty, at)
    }

    fn mismatch(&self, wanted: &str) -> Fault {
        Fault::new(format!("expected {wanted}, found {}", self.ty)).at(self.node.at)
    }

    fn into_condition(self) -> Outcome<Node> {
        if self.ty.unify(&Type::BOOL).is_some() { Ok(self.node) } else { Err(self.mismatch("bool")) }
    }

    /// The type inside an optional.
    fn unwrapped(&self) -> Outcome<Type> {
        match &self.ty {
            Type::Optional(inner) => Ok(Type::clone(inner)),
            Type::Dyn | Type::Free => Ok(self.ty.clone()),
            _ => Err(self.mismatch("an optional")),
        }
    }
}

impl<'s> Checker<'s> {
    fn check(&mut self, syntax: Syntax<'s>) -> Outcome<Typed> {
        let at = syntax.at;
        if let Some(kind) = qualified_type(&syntax) {
            return Ok(Typed::constant(Value::Type(kind), at));
        }
        match *syntax.form {
            Form::Literal(value) => Ok(Typed::constant(value, at)),
            Form::Name { name, global } => self.name(name, global, at),
            Form::Field { of, name, optional } => {
                self.field(of, name, if optional { Access::Optional } else { Access::Plain }, at)
            }
            Form::Call { name, method, args } => self.call(name, method, args, at),
            Form::List(entries) => self.list(entries, at).map(|(list, _)| list),
            Form::Map(entries) => self.map(entries, at),
        }
        .map_err(|fault| fault.at(at))
    }

    fn folded(&self, op: Op, ty: Type, at: Offset) -> Typed {
        Typed::new(fold(&op, &self.folding).map_or(op, Op::Constant), ty, at)
    }

    fn name(&self, name: &str, global: bool, at: Offset) -> Outcome<Typed> {
        if let Some(slot) = self.locals.iter().rposition(|local| !global && local.0 == name) {
            Ok(Typed::new(Op::Local(slot), self.locals[slot].1.clone(), at))
        } else if name == CLUSTER {
            Ok(Typed::new(Op::Path(Arc::default()), Type::map(Type::TEXT, Type::Dyn), at))
        } else if let Some(kind) = Kind::identified_by(name) {
            Ok(Typed::constant(Value::Type(kind), at))
        } else {
            Err(advice::unknown_name(name, self.locals.iter().map(|local| local.0)))
        }
    }

    fn field(&mut self, of: Syntax<'s>, name: &str, access: Access, at: Offset) -> Outcome<Typed> {
        let of = self.check(of)?;
        let (container, is_optional) = match &of.ty {
            Type::Optional(inner) => (&**inner, true),
            other => (other, access == Access::Optional),
        };
        let ty = match container {
            Type::Map(_, value) => Type::clone(value),
            Type::Dyn | Type::Free => Type::Dyn,
            other => return Err(advice::no_fields(other, name)),
        };
        let ty = match access {
            Access::Presence => Type::BOOL,
            _ if is_optional => Type::optional(ty),
            _ => ty,
        };
        Ok(select(of.node, Typed::constant(Value::new_text(name), at).node, access, ty, at))
    }

    fn element(&mut self, Entry { value, optional }: Entry<'s>) -> Outcome<(Element, Type)> {
        let value = self.check(value)?;
        let ty = if optional { value.unwrapped()? } else { value.ty };
        Ok((Element { value: value.node, optional }, ty))
    }

    /// Also gives the type of each element.
    fn list(&mut self, entries: Vec<Entry<'s>>, at: Offset) -> Outcome<(Typed, Vec<Type>)> {
        let (mut elements, mut types) = (Vec::new(), Vec::new());
        for entry in entries {
            let (element, ty) = self.element(entry)?;
            elements.push(element);
            types.push(ty);
        }
        Ok((self.folded(Op::List(elements), Type::list(types.iter().fold(Type::Free, joined)), at), types))
    }

    fn map(&mut self, entries: Vec<(Syntax<'s>, Entry<'s>)>, at: Offset) -> Outcome<Typed> {
        let (mut checked, mut keys, mut values) = (Vec::new(), Type::Free, Type::Free);
        for (key, entry) in entries {
            let key = self.check(key)?;
            let (element, ty) = self.element(entry)?;
            (keys, values) = (joined(keys, &key.ty), joined(values, &ty));
            checked.push((key.node, element));
        }
        Ok(self.folded(Op::Map(checked), Type::map(keys, values), at))
    }
}

/// A literal may mix types.
fn joined(so_far: Type, next: &Type) -> Type {
    so_far.unify(next).unwrap_or(Type::Dyn)
}

/// A constant key that must be in the cluster's document lengthens the path to it.
fn select(mut of: Node, key: Node, access: Access, ty: Type, at: Offset) -> Typed {
    if let (Op::Path(path), Some(key), Access::Plain) = (&mut *of.op, key.constant_text(), access) {
        Arc::make_mut(path).push(key.into());
        return Typed { node: of, ty };
    }
    Typed::new(Op::Select { of, key, access }, ty, at)
}

/// The type that a dotted name such as `net.IP` identifies.
fn qualified_type(syntax: &Syntax<'_>) -> Option<Kind> {
    fn dotted(syntax: &Syntax<'_>, most_dots: usize) -> Option<String> {
        match &*syntax.form {
            Form::Name { name, .. } => Some((*name).into()),
            Form::Field { of, name, optional: false } => Some(dotted(of, most_dots.checked_sub(1)?)? + "." + name),
            _ => None,
        }
    }
    let Form::Field { name, .. } = &*syntax.form else { return None };
    name.starts_with(char::is_uppercase).then(|| Kind::identified_by(&dotted(syntax, 2)?))?
}
