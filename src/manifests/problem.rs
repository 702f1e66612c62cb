//! What is wrong with a manifest, and where.

use std::fmt;

use super::Limits;
use crate::text::{printable, shortened};

/// How many problems one message shows.
const SHOWN: usize = 50;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Problem {
    pub file: String,
    /// From 1, or 0 if the problem is with the file as a whole.
    pub line: u32,
    /// The object, the field, the cause and the likely fix, as far as they are known.
    pub text: String,
}

impl Problem {
    pub fn new(file: &str, line: u32, text: impl Into<String>) -> Self {
        Self { file: file.into(), line, text: shortened(text.into(), 1000) }
    }

    pub(super) fn too_large(file: &str, limits: Limits) -> Self {
        Self::new(file, 0, format!("is larger than the limit of {} MiB; split it", limits.bytes >> 20))
    }

    /// One line for each of the first problems, and a count of the rest.
    pub fn summarise(problems: &[Self]) -> impl Iterator<Item = String> {
        let rest = (problems.len() > SHOWN).then(|| format!("and {} more", problems.len() - SHOWN));
        problems.iter().take(SHOWN).map(Self::to_string).chain(rest)
    }
}

/// One line, safe to print.
impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (file, text) = (printable(&self.file), printable(&self.text));
        if self.line == 0 { write!(f, "{file}: {text}") } else { write!(f, "{file}:{}: {text}", self.line) }
    }
}

/// Input of which some part could not be read. Using the rest would make that part look deleted.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{}", Problem::summarise(.0).collect::<Vec<_>>().join("\n"))]
pub struct Unreadable(pub Vec<Problem>);

impl From<Problem> for Unreadable {
    fn from(problem: Problem) -> Self {
        Self(vec![problem])
    }
}

/// Text that does not parse.
#[derive(Debug)]
pub(super) struct Malformed {
    pub line: u32,
    pub text: String,
}

impl Malformed {
    pub fn new(line: u32, text: impl Into<String>) -> Self {
        Self { line, text: text.into() }
    }

    pub fn too_deep(line: u32) -> Self {
        Self::new(line, format!("lists and maps nest deeper than the limit of {}", Limits::DEPTH))
    }
}
