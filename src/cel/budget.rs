//! The limits on an expression, and the budget that meters its work.

use std::cell::Cell;

use super::fault::{Fault, Outcome};

pub const MAX_SOURCE_BYTES: usize = 100_000;
pub const MAX_TOKENS: usize = 20_000;
/// Of the syntax tree. Every pass over the tree recurses, so this bounds the stack.
pub const MAX_DEPTH: usize = 100;
/// Of a value that the expression builds. Comparing, formatting and dropping one all recurse.
pub const MAX_VALUE_DEPTH: u8 = 100;
pub const MAX_TEXT_BYTES: usize = 1 << 20;

pub const EVALUATION_STEPS: usize = 1_000_000;
/// For compiling all the constant regular expressions of one expression.
pub const PATTERN_STEPS: usize = 500_000;

/// What is left unfolded after this many steps is evaluated with the rest. They grow with the source, so that a short
/// expression cannot hold on to a large constant.
pub fn folding_steps(source: &str) -> usize {
    (2_500 + 4 * source.len()).min(100_000)
}

/// A step stands for about ten nanoseconds of work, or this many bytes read or allocated.
const BYTES_PER_STEP: usize = 8;

/// Work is paid for before it is done. Once a payment fails every later one does, so the failure cannot be absorbed.
pub struct Budget(Cell<usize>);

impl Budget {
    pub fn new(steps: usize) -> Self {
        Self(Cell::new(steps))
    }

    pub fn left(&self) -> usize {
        self.0.get()
    }

    #[inline]
    pub fn spend(&self, steps: usize) -> Outcome<()> {
        let left = self.0.get().checked_sub(steps);
        self.0.set(left.unwrap_or(0));
        left.map(drop).ok_or_else(Fault::spent)
    }

    /// For copying, comparing or searching.
    pub fn spend_on_bytes(&self, bytes: usize) -> Outcome<()> {
        self.spend(bytes / BYTES_PER_STEP)
    }

    /// For work that takes `text` a character at a time.
    pub fn spend_on_characters(&self, text: &str) -> Outcome<()> {
        self.spend(text.len())
    }

    /// For the elements of a new list.
    pub fn spend_on_items(&self, count: usize) -> Outcome<()> {
        self.spend(count * 4)
    }

    /// For a new string that is to be `bytes` long.
    pub fn spend_on_text(&self, bytes: usize) -> Outcome<()> {
        check_text_size(bytes)?;
        self.spend_on_bytes(bytes)
    }
}

pub fn check_text_size(bytes: usize) -> Outcome<()> {
    if bytes > MAX_TEXT_BYTES {
        return Err(Fault::new(format!("builds a string of over {MAX_TEXT_BYTES} bytes")));
    }
    Ok(())
}
