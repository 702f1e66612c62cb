//! A checked expression.

use std::sync::Arc;

use super::fault::Offset;
use super::library::Overload;
use super::value::Value;
use crate::model::Name;

#[derive(Debug)]
pub struct Node {
    pub op: Box<Op>,
    pub at: Offset,
}

#[derive(Debug)]
pub enum Op {
    Constant(Value<'static>),
    /// The variable of a macro, counted from the outermost.
    Local(usize),
    /// `managedCluster`, and constant keys that must all be there.
    Path(Arc<Vec<Name>>),
    Select {
        of: Node,
        key: Node,
        access: Access,
    },
    /// The first overload that admits the arguments runs. There is at least one.
    Call {
        overloads: Vec<&'static Overload>,
        args: Vec<Node>,
    },
    /// `||` if `decisive` is true, and `&&` if it is false.
    Logic {
        decisive: bool,
        terms: Vec<Node>,
    },
    Choice {
        condition: Node,
        then: Node,
        otherwise: Node,
    },
    List(Vec<Element>),
    Map(Vec<(Node, Element)>),
    /// `exists` if `decisive` is true, and `all` if it is false.
    Quantify {
        decisive: bool,
        range: Node,
        test: Node,
    },
    ExistsOne {
        range: Node,
        test: Node,
    },
    /// `map` and `filter`.
    Collect {
        range: Node,
        test: Option<Node>,
        item: Node,
    },
    /// `optMap`, or `optFlatMap` if `flat`.
    MapOptional {
        of: Node,
        body: Node,
        flat: bool,
    },
    /// `or`, or `orValue` if `unwrap`.
    Fallback {
        of: Node,
        fallback: Node,
        unwrap: bool,
    },
    Scores {
        cluster: Node,
        name: Node,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    /// `a.b` and `a[b]`.
    Plain,
    /// `a.?b` and `a[?b]`.
    Optional,
    /// `has(a.b)`.
    Presence,
}

#[derive(Debug)]
pub struct Element {
    pub value: Node,
    pub optional: bool,
}

impl Node {
    pub fn constant(&self) -> Option<&Value<'static>> {
        match &*self.op {
            Op::Constant(value) => Some(value),
            _ => None,
        }
    }

    pub fn constant_text(&self) -> Option<&str> {
        self.constant()?.as_text()
    }

    pub fn children(&self) -> Vec<&Self> {
        match &*self.op {
            Op::Constant(_) | Op::Local(_) | Op::Path(_) => Vec::new(),
            Op::Call { args: nodes, .. } | Op::Logic { terms: nodes, .. } => nodes.iter().collect(),
            Op::Choice { condition, then, otherwise } => vec![condition, then, otherwise],
            Op::List(elements) => elements.iter().map(|element| &element.value).collect(),
            Op::Map(entries) => entries.iter().flat_map(|(key, element)| [key, &element.value]).collect(),
            Op::Collect { range, test, item } => [range, item].into_iter().chain(test).collect(),
            Op::Select { of: first, key: second, .. }
            | Op::Quantify { range: first, test: second, .. }
            | Op::ExistsOne { range: first, test: second }
            | Op::MapOptional { of: first, body: second, .. }
            | Op::Fallback { of: first, fallback: second, .. }
            | Op::Scores { cluster: first, name: second } => vec![first, second],
        }
    }
}
