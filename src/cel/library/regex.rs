//! Regular expressions.
//!
//! They run on the simplest engine of the `regex` crate. It compiles soonest, keeps no cache between searches, and its
//! worst case, the text's length times the automaton's states, can be paid for in advance.

use std::sync::Arc;

use regex_automata::Input;
use regex_automata::nfa::thompson::pikevm::PikeVM;
use regex_automata::nfa::thompson::{Config, NFA, WhichCaptures};

use super::{Table, limit, re2, text, truth};
use crate::cel::budget::Budget;
use crate::cel::fault::{Fault, Outcome};
use crate::cel::value::Value;

const MAX_PATTERN_BYTES: usize = 4096;
const MAX_AUTOMATON_BYTES: usize = 256 << 10;

pub(super) const TABLE: Table = &[
    ("matches(string, string) -> bool", |a, budget| truth(!find(a, 1, budget)?.is_empty())),
    (".matches(string, string) -> bool", |a, budget| truth(!find(a, 1, budget)?.is_empty())),
    (".find(string, string) -> string", |a, budget| text(find(a, 1, budget)?.first().unwrap_or(&""))),
    (".findAll(string, string) -> list<string>", find_all),
    (".findAll(string, string, int) -> list<string>", find_all),
];

#[derive(Debug)]
pub struct Pattern(PikeVM);

impl Pattern {
    pub fn compile(source: &str, budget: &Budget) -> Outcome<Self> {
        if source.len() > MAX_PATTERN_BYTES {
            return Err(Fault::limit(format!("the regular expression is over {MAX_PATTERN_BYTES} bytes long")));
        }
        budget.spend(1000 + 20 * source.len())?;
        let syntax = re2::parse(source, budget)?;
        // In its UTF-8 mode the engine may search again, unpaid, for each byte before an empty match.
        let config = Config::new().utf8(false).which_captures(WhichCaptures::Implicit);
        let config = config.nfa_size_limit(Some(MAX_AUTOMATON_BYTES));
        let engine = NFA::compiler().configure(config).build_from_hir(&syntax).and_then(PikeVM::new_from_nfa).ok();
        budget.spend(engine.as_ref().map_or(MAX_AUTOMATON_BYTES, |engine| engine.get_nfa().memory_usage()))?;
        engine.map(Self).ok_or_else(|| Fault::limit("the regular expression is too large; use smaller counts".into()))
    }

    /// As in Go, an empty match right after another match does not count.
    fn find<'t>(&self, text: &'t str, most: usize, budget: &Budget) -> Outcome<Vec<&'t str>> {
        let states = self.0.get_nfa().states().len();
        budget.spend(30 + states)?;
        let mut cache = self.0.create_cache();
        let (mut found, mut start, mut last_end) = (Vec::new(), 0, None);
        while found.len() < most && start <= text.len() {
            budget.spend(10 + (text.len() - start + 1) * (4 + states) / 2)?;
            let Some(next) = self.0.find(&mut cache, Input::new(text).range(start..)) else { break };
            if !next.is_empty() || last_end != Some(next.end()) {
                found.extend(text.get(next.range()));
            }
            (start, last_end) = (next.end() + usize::from(next.is_empty()), Some(next.end()));
        }
        Ok(found)
    }
}

fn find<'v>(args: &'v [Value<'_>], most: usize, budget: &Budget) -> Outcome<Vec<&'v str>> {
    let pattern = match &args[1] {
        Value::Pattern(pattern) => pattern,
        source => &Arc::new(Pattern::compile(source.text()?, budget)?),
    };
    pattern.find(args[0].text()?, most, budget)
}

fn find_all<'a>(args: &[Value<'a>], budget: &Budget) -> Outcome<Value<'a>> {
    Value::collect_texts(find(args, limit(args.get(2))?, budget)?, budget)
}
