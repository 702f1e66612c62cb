//! What went wrong in an expression, and where.

use std::fmt::Write;
use std::sync::Arc;

use super::budget::EVALUATION_STEPS;
use crate::model::{Holds, Name};

pub type Outcome<T> = Result<T, Fault>;

/// A byte offset into the source.
pub type Offset = u32;

/// Boxed, to keep every [`Outcome`] and so every stack frame small.
#[derive(Debug)]
pub struct Fault(Box<(Cause, Option<Offset>)>);

#[derive(Debug)]
enum Cause {
    Said(String),
    /// The cluster has nothing under this path.
    Unset(Arc<Vec<Name>>),
    /// A limit of ours, where OCM might have gone on.
    Limit(String),
    Spent,
}

impl Fault {
    #[cold]
    pub fn new(message: impl Into<String>) -> Self {
        Self(Box::new((Cause::Said(message.into()), None)))
    }

    pub fn limit(message: String) -> Self {
        Self(Box::new((Cause::Limit(message), None)))
    }

    pub fn unset(path: &Arc<Vec<Name>>) -> Self {
        Self(Box::new((Cause::Unset(path.clone()), None)))
    }

    #[cold]
    pub fn spent() -> Self {
        Self(Box::new((Cause::Spent, None)))
    }

    /// `text` was to be read as `what`.
    pub fn not_a(what: &str, text: &str) -> Self {
        Self::new(format!("{} is not {what}", quoted(text)))
    }

    pub fn is_limit(&self) -> bool {
        matches!(self.0.0, Cause::Limit(_))
    }

    pub fn is_spent(&self) -> bool {
        matches!(self.0.0, Cause::Spent)
    }

    /// The first place given, which is the innermost, stays.
    pub fn at(mut self, offset: Offset) -> Self {
        self.0.1.get_or_insert(offset);
        self
    }

    pub fn describe(self, source: &str) -> String {
        let (cause, offset) = *self.0;
        let message = match cause {
            Cause::Said(message) | Cause::Limit(message) => message,
            Cause::Unset(path) => describe_unset(&path),
            // Where the budget ran out says nothing, and would differ from one cluster to the next.
            Cause::Spent => return format!("takes over {EVALUATION_STEPS} steps; use fewer or shorter loops"),
        };
        let Some(before) = offset.and_then(|offset| source.get(..offset as usize)) else { return message };
        let column = before.chars().rev().take_while(|c| *c != '\n').count() + 1;
        match before.matches('\n').count() {
            0 => format!("column {column}: {message}"),
            breaks => format!("line {}, column {column}: {message}", breaks + 1),
        }
    }
}

/// Does not say which of the keys is missing, since that can change while all that the program reads stays the same.
fn describe_unset(path: &[Name]) -> String {
    let spelt = |keys: &[Name]| {
        keys.iter().fold(String::from("managedCluster"), |mut text, key| {
            let is_plain = (1..=40).contains(&key.len()) && key.bytes().all(|byte| byte.is_ascii_alphabetic());
            let _ = if is_plain { write!(text, ".{key}") } else { write!(text, "[{}]", quoted(key)) };
            text
        })
    };
    match Holds::at(path, true) {
        Holds::NoSuchField { depth, likely } => {
            let hint = likely.map(|field| format!("; did you mean {field}?")).unwrap_or_default();
            format!("{} has no field {}{hint}", spelt(&path[..depth]), quoted(&path[depth]))
        }
        _ => format!("{} is not set; use .? or [?] with orValue() if it may be absent", spelt(path)),
    }
}

/// Users' text in a message: escaped, and cut short.
pub fn quoted(text: &str) -> String {
    let shown = &text[..text.floor_char_boundary(80)];
    format!("{shown:?}{}", if shown.len() < text.len() { "…" } else { "" })
}
