//! Runs a checked expression.

use std::sync::Arc;

use itertools::Either;

use super::budget::{Budget, EVALUATION_STEPS};
use super::compare::Key;
use super::fault::{Fault, Outcome, quoted};
use super::library::{Overload, call};
use super::node::{Access, Element, Node, Op};
use super::value::{Map, Value};
use crate::model::{Document, ScoreCard};

/// Building a fault's message takes about this long, which counts when a loop goes on past it.
const STEPS_PER_FAULT: usize = 100;

pub fn run(root: &Node, cluster: &Document, scores: &[Arc<ScoreCard>]) -> Outcome<bool> {
    let budget = Budget::new(EVALUATION_STEPS);
    match (Machine { cluster, scores, budget: &budget, locals: Vec::new() }).eval(root)? {
        Value::Bool(verdict) => Ok(verdict),
        other => Err(Fault::new(format!("the result is of type {}, not bool", other.kind()))),
    }
}

/// The value of a call, list or map whose parts are all constants. A fault is left for the run to find.
pub fn fold(op: &Op, budget: &Budget) -> Option<Value<'static>> {
    let constant = |node: &Node| node.constant().cloned();
    let element = |element: &Element| present(constant(&element.value)?, element.optional).ok();
    match op {
        Op::Call { overloads, args } => {
            call(overloads, &args.iter().map(constant).collect::<Option<Vec<_>>>()?, budget)
        }
        Op::List(elements) => {
            Value::collect_list(elements.iter().map(element).collect::<Option<Vec<_>>>()?.into_iter().flatten(), budget)
        }
        Op::Map(entries) if entries.iter().all(|(_, value)| !value.optional) => {
            let entries = entries.iter().map(|(key, value)| Some((constant(key)?, constant(&value.value)?)));
            Value::new_map(entries.collect::<Option<_>>()?, budget)
        }
        _ => return None,
    }
    .ok()
}

fn present(value: Value<'_>, optional: bool) -> Outcome<Option<Value<'_>>> {
    Ok(if optional { value.optional()?.cloned() } else { Some(value) })
}

struct Machine<'a> {
    cluster: &'a Document,
    scores: &'a [Arc<ScoreCard>],
    budget: &'a Budget,
    locals: Vec<Value<'a>>,
}

impl<'a> Machine<'a> {
    /// Answers for the leaves itself, which are most nodes.
    #[inline]
    fn eval(&mut self, node: &'a Node) -> Outcome<Value<'a>> {
        self.budget.spend(1)?;
        match &*node.op {
            Op::Constant(value) => Ok(value.borrowed()),
            Op::Local(slot) => Ok(self.locals[*slot].clone()),
            op => self.compound(op).map_err(|fault| fault.at(node.at)),
        }
    }

    /// Each case has a method of its own, so that this frame, which every level of nesting repeats, stays small.
    fn compound(&mut self, op: &'a Op) -> Outcome<Value<'a>> {
        match op {
            Op::Constant(_) | Op::Local(_) => unreachable!("eval answers for the leaves"),
            Op::Path(path) => self.path(path),
            Op::Select { of, key, access } => self.select(of, key, *access),
            Op::Call { overloads, args } => self.call(overloads, args),
            Op::Logic { decisive, terms } => self.decide(*decisive, terms.iter(), Self::eval),
            Op::Choice { condition, then, otherwise } => self.choose(condition, then, otherwise),
            Op::List(elements) => self.list(elements),
            Op::Map(entries) => self.map(entries),
            Op::Quantify { decisive, range, test } => self.quantify(*decisive, range, test),
            Op::ExistsOne { range, test } => self.exists_one(range, test),
            Op::Collect { range, test, item } => self.collect(range, test.as_ref(), item),
            Op::MapOptional { of, body, flat } => self.map_optional(of, body, *flat),
            Op::Fallback { of, fallback, unwrap } => self.fall_back(of, fallback, *unwrap),
            Op::Scores { cluster, name } => self.scores(cluster, name),
        }
    }

    fn path(&self, path: &Arc<Vec<crate::model::Name>>) -> Outcome<Value<'a>> {
        self.budget.spend(path.iter().map(|key| 2 + key.len() / 8).sum())?;
        self.cluster.at(path).map(Value::from).ok_or_else(|| Fault::unset(path))
    }

    fn select(&mut self, of: &'a Node, key: &'a Node, access: Access) -> Outcome<Value<'a>> {
        let of = self.eval(of)?;
        let (container, is_optional) = match &of {
            Value::Optional(inner) => (inner.as_deref(), true),
            other => (Some(other), access == Access::Optional),
        };
        let mut found = None;
        if let Some(container) = container {
            let key = self.eval(key)?;
            found = look_up(container, &key, self.budget)?;
            if access == Access::Plain && !is_optional {
                return found.ok_or_else(|| missing(container, &key));
            }
        }
        self.budget.spend(3)?;
        if access == Access::Presence { Ok(Value::Bool(found.is_some())) } else { Value::new_optional(found) }
    }

    fn call(&mut self, overloads: &[&Overload], args: &'a [Node]) -> Outcome<Value<'a>> {
        match args {
            [only] => call(overloads, &[self.eval(only)?], self.budget),
            [first, second] => call(overloads, &[self.eval(first)?, self.eval(second)?], self.budget),
            _ => call(overloads, &args.iter().map(|arg| self.eval(arg)).collect::<Outcome<Vec<_>>>()?, self.budget),
        }
    }

    /// A decisive term wins even over a fault in an earlier one.
    fn decide<T>(
        &mut self,
        decisive: bool,
        terms: impl Iterator<Item = T>,
        mut eval: impl FnMut(&mut Self, T) -> Outcome<Value<'a>>,
    ) -> Outcome<Value<'a>> {
        let mut first_fault = None;
        for term in terms {
            match eval(self, term).and_then(|value| value.bool()) {
                Ok(verdict) if verdict == decisive => return Ok(Value::Bool(decisive)),
                Ok(_) => {}
                Err(fault) => {
                    self.budget.spend(STEPS_PER_FAULT)?;
                    first_fault.get_or_insert(fault);
                }
            }
        }
        first_fault.map_or(Ok(Value::Bool(!decisive)), Err)
    }

    fn choose(&mut self, condition: &'a Node, then: &'a Node, otherwise: &'a Node) -> Outcome<Value<'a>> {
        let chosen = if self.eval(condition)?.bool()? { then } else { otherwise };
        self.eval(chosen)
    }

    fn element(&mut self, element: &'a Element) -> Outcome<Option<Value<'a>>> {
        present(self.eval(&element.value)?, element.optional)
    }

    fn list(&mut self, elements: &'a [Element]) -> Outcome<Value<'a>> {
        self.budget.spend_on_items(1 + elements.len())?;
        let mut items = Vec::with_capacity(elements.len());
        for element in elements {
            items.extend(self.element(element)?);
        }
        Value::new_list(items)
    }

    fn map(&mut self, entries: &'a [(Node, Element)]) -> Outcome<Value<'a>> {
        let mut pairs = Vec::new();
        for (key, element) in entries {
            let key = self.eval(key)?;
            pairs.extend(self.element(element)?.map(|value| (key, value)));
        }
        Value::new_map(pairs, self.budget)
    }

    /// Evaluates the body of a macro.
    fn with(&mut self, variable: Value<'a>, body: &'a Node) -> Outcome<Value<'a>> {
        self.budget.spend(2)?;
        self.locals.push(variable);
        let outcome = self.eval(body);
        self.locals.pop();
        outcome
    }

    fn quantify(&mut self, decisive: bool, range: &'a Node, test: &'a Node) -> Outcome<Value<'a>> {
        let range = self.eval(range)?;
        self.decide(decisive, members(&range)?, |machine, member| machine.with(member, test))
    }

    fn exists_one(&mut self, range: &'a Node, test: &'a Node) -> Outcome<Value<'a>> {
        let mut count = 0;
        for member in members(&self.eval(range)?)? {
            count += usize::from(self.with(member, test)?.bool()?);
        }
        Ok(Value::Bool(count == 1))
    }

    fn collect(&mut self, range: &'a Node, test: Option<&'a Node>, item: &'a Node) -> Outcome<Value<'a>> {
        let mut items = Vec::new();
        for member in members(&self.eval(range)?)? {
            if test.map_or(Ok(true), |test| self.with(member.clone(), test)?.bool())? {
                self.budget.spend_on_items(1)?;
                items.push(self.with(member, item)?);
            }
        }
        Value::new_list(items)
    }

    fn map_optional(&mut self, of: &'a Node, body: &'a Node, flat: bool) -> Outcome<Value<'a>> {
        let Some(value) = self.eval(of)?.optional()?.cloned() else { return Ok(Value::Optional(None)) };
        let mapped = self.with(value, body)?;
        if flat { Ok(mapped) } else { Value::new_optional(Some(mapped)) }
    }

    fn fall_back(&mut self, of: &'a Node, fallback: &'a Node, unwrap: bool) -> Outcome<Value<'a>> {
        let of = self.eval(of)?;
        match of.optional()? {
            None => self.eval(fallback),
            Some(value) if unwrap => Ok(value.clone()),
            Some(_) => Ok(of),
        }
    }

    fn scores(&mut self, cluster: &'a Node, name: &'a Node) -> Outcome<Value<'a>> {
        let (cluster, name) = (self.eval(cluster)?, self.eval(name)?);
        // OCM would look up any cluster that a map names, even one outside the tenant's bindings.
        if !matches!((cluster, self.cluster), (Value::Map(Map::Read(given)), Document::Map(own)) if std::ptr::eq(given, own))
        {
            return Err(Fault::new("scores() applies only to managedCluster"));
        }
        let name = name.text()?;
        self.budget.spend(20)?;
        let card = self.scores.iter().find(|card| card.meta.key.name == name);
        let card =
            card.ok_or_else(|| Fault::new(format!("the cluster has no AddOnPlacementScore {}", quoted(name))))?;
        let items = card.status.scores.iter().map(|score| {
            let (name, value) = (Value::Text(&score.name), Value::Int(score.value.into()));
            Value::new_map(vec![(Value::Text("name"), name), (Value::Text("value"), value)], self.budget)
        });
        Value::new_list(items.collect::<Outcome<_>>()?)
    }
}

/// What a macro loops over: the elements of a list, or the keys of a map.
fn members<'a>(range: &Value<'a>) -> Outcome<impl Iterator<Item = Value<'a>>> {
    match range {
        Value::List(list) => Ok(Either::Left(list.iter())),
        Value::Map(map) => Ok(Either::Right(map.iter().map(|(key, _)| key))),
        other => Err(Fault::new(format!("cannot loop over {}", other.kind()))),
    }
}

#[inline]
fn look_up<'a>(container: &Value<'a>, key: &Value<'_>, budget: &Budget) -> Outcome<Option<Value<'a>>> {
    let index = Key::of(key).ok_or_else(|| Fault::new(format!("a key cannot be of type {}", key.kind())))?;
    match container {
        Value::Map(map) => map.get(key, budget),
        Value::List(list) => match index {
            Key::Whole(index) => Ok(usize::try_from(index).ok().and_then(|index| list.get(index))),
            _ => Err(Fault::new(format!("a list is indexed by int, not {}; search it with exists()", key.kind()))),
        },
        _ => Ok(None),
    }
}

#[cold]
fn missing(container: &Value<'_>, key: &Value<'_>) -> Fault {
    let key = match Key::of(key) {
        Some(Key::Text(text)) => quoted(text),
        Some(Key::Whole(number)) => number.to_string(),
        _ => format!("of type {}", key.kind()),
    };
    Fault::new(match container {
        Value::List(_) => format!("index {key} is out of range"),
        Value::Map(_) => format!("no such key {key}"),
        other => format!("{} has no field {key}", other.kind()),
    })
}
