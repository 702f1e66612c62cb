//! Go's syntax for regular expressions.
//!
//! Rust's differs where it changes results: `\d`, `\w`, `\s` and `\b` reach beyond ASCII, a class has operators, and a
//! lone `{` is an error. Its parser can also spend milliseconds on folding the case of one class.

use std::sync::LazyLock;

use regex_syntax::hir::{Class, ClassUnicode, ClassUnicodeRange, Dot, Hir, HirKind, Look, Repetition};

use crate::cel::budget::Budget;
use crate::cel::fault::{Fault, Outcome};

const MAX_GROUP_DEPTH: usize = 20;
const MAX_COUNT: u32 = 1000;

/// Every character that has another case.
static CASED: LazyLock<ClassUnicode> =
    LazyLock::new(|| named_class(r"\p{Changes_When_Casemapped}").expect("the Unicode tables are built in"));

pub(super) fn parse(source: &str, budget: &Budget) -> Outcome<Hir> {
    let mut parser = Parser { rest: source, flags: Flags::default(), budget };
    let syntax = parser.alternatives(0)?;
    if parser.rest.is_empty() { Ok(syntax) } else { Err(invalid("a ) has no (")) }
}

fn invalid(problem: &str) -> Fault {
    Fault::new(format!("invalid regular expression: {problem}"))
}

/// One class in the syntax that Rust shares with Go, or the class of a single character.
fn named_class(source: &str) -> Option<ClassUnicode> {
    match regex_syntax::parse(source).ok()?.into_kind() {
        HirKind::Class(Class::Unicode(class)) => Some(class),
        HirKind::Literal(text) => Some(ClassUnicode::new(str::from_utf8(&text.0).ok()?.chars().map(single))),
        _ => None,
    }
}

fn single(character: char) -> ClassUnicodeRange {
    ClassUnicodeRange::new(character, character)
}

#[derive(Clone, Copy, Default)]
struct Flags {
    any_case: bool,
    multi_line: bool,
    dot_is_any: bool,
    lazy: bool,
}

struct Parser<'p> {
    rest: &'p str,
    flags: Flags,
    budget: &'p Budget,
}

impl<'p> Parser<'p> {
    fn eat(&mut self, prefix: &str) -> bool {
        self.rest.strip_prefix(prefix).map(|rest| self.rest = rest).is_some()
    }

    fn next(&mut self) -> Outcome<char> {
        let character = self.rest.chars().next().ok_or_else(|| invalid("it ends inside a group, class or escape"))?;
        self.rest = &self.rest[character.len_utf8()..];
        Ok(character)
    }

    /// The text before `end`. Both are consumed.
    fn until(&mut self, end: &str) -> Option<&'p str> {
        let text;
        (text, self.rest) = self.rest.split_once(end)?;
        Some(text)
    }

    fn alternatives(&mut self, depth: usize) -> Outcome<Hir> {
        let (mut alternatives, mut items) = (Vec::new(), Vec::new());
        let mut just_repeated = false;
        let start = self.rest.len();
        while !self.rest.is_empty() && !self.rest.starts_with(')') {
            let count = self.count()?;
            if let Some((min, max)) = count {
                let sub =
                    items.pop().filter(|_| !just_repeated).ok_or_else(|| invalid("there is nothing to repeat"))?;
                let greedy = self.eat("?") == self.flags.lazy;
                items.push(Hir::repetition(Repetition { min, max, greedy, sub: Box::new(sub) }));
            } else if self.eat("|") {
                alternatives.push(Hir::concat(std::mem::take(&mut items)));
            } else if self.eat("(") {
                items.extend(self.group(depth + 1)?);
            } else if self.eat(r"\Q") {
                for character in self.until(r"\E").unwrap_or_else(|| std::mem::take(&mut self.rest)).chars() {
                    items.push(self.literal(character)?);
                }
            } else {
                items.push(self.atom()?);
            }
            just_repeated = count.is_some();
        }
        // Joining goes over what the inner groups have built once more.
        self.budget.spend(5 * (start - self.rest.len()))?;
        alternatives.push(Hir::concat(items));
        Ok(Hir::alternation(alternatives))
    }

    /// A repetition operator. A `{` that starts none is an ordinary character.
    fn count(&mut self) -> Outcome<Option<(u32, Option<u32>)>> {
        for (sign, count) in [("*", (0, None)), ("+", (1, None)), ("?", (0, Some(1)))] {
            if self.eat(sign) {
                return Ok(Some(count));
            }
        }
        let number = |digits: &str| {
            let is_plain = digits == "0" || digits.starts_with(|c| matches!(c, '1'..='9'));
            (is_plain && !digits.contains(',')).then(|| digits.parse().unwrap_or(u32::MAX))
        };
        let braces = || {
            let inside = self.rest.strip_prefix('{')?;
            let (bounds, after) = inside.split_at(inside.find(|c: char| !c.is_ascii_digit() && c != ',')?);
            let (min, max) = bounds.split_once(',').unwrap_or((bounds, bounds));
            Some((number(min)?, if max.is_empty() { None } else { Some(number(max)?) }, after.strip_prefix('}')?))
        };
        let Some((min, max, after)) = braces() else { return Ok(None) };
        self.rest = after;
        let is_valid = (min..=MAX_COUNT).contains(&max.unwrap_or(min));
        if is_valid { Ok(Some((min, max))) } else { Err(invalid("a count is out of order or over 1000")) }
    }

    /// After a `(`. Gives nothing for a mere change of flags, which lasts to the end of the enclosing group.
    fn group(&mut self, depth: usize) -> Outcome<Option<Hir>> {
        if depth > MAX_GROUP_DEPTH {
            return Err(Fault::limit(format!("the regular expression nests over {MAX_GROUP_DEPTH} groups")));
        }
        let outer = self.flags;
        if self.eat("?P<") || self.eat("?<") {
            let is_name = |name: &&str| !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
            self.until(">").filter(is_name).ok_or_else(|| invalid("a bad group name, or a look-behind"))?;
        } else if self.eat("?") && self.change_flags()? == ')' {
            return Ok(None);
        }
        let inner = self.alternatives(depth)?;
        self.flags = outer;
        self.next().map(|_| Some(inner))
    }

    /// Gives the `:` or `)` that ends them.
    fn change_flags(&mut self) -> Outcome<char> {
        let (mut on, mut previous) = (true, '?');
        loop {
            let letter = self.next()?;
            match letter {
                'i' => self.flags.any_case = on,
                'm' => self.flags.multi_line = on,
                's' => self.flags.dot_is_any = on,
                'U' => self.flags.lazy = on,
                '-' if on => on = false,
                ':' | ')' if previous != '-' => return Ok(letter),
                _ => return Err(invalid("an unknown flag, or a look-ahead")),
            }
            previous = letter;
        }
    }

    fn atom(&mut self) -> Outcome<Hir> {
        let Flags { multi_line, dot_is_any, .. } = self.flags;
        let looks = [
            ("^", if multi_line { Look::StartLF } else { Look::Start }),
            ("$", if multi_line { Look::EndLF } else { Look::End }),
            (r"\A", Look::Start),
            (r"\z", Look::End),
            (r"\b", Look::WordAscii),
            (r"\B", Look::WordAsciiNegate),
        ];
        if let Some((_, look)) = looks.into_iter().find(|(sign, _)| self.eat(sign)) {
            Ok(Hir::look(look))
        } else if self.eat(".") {
            self.budget.spend(500)?;
            Ok(Hir::dot(if dot_is_any { Dot::AnyChar } else { Dot::AnyCharExceptLF }))
        } else if let Some(class) = if self.eat("[") { Some(self.brackets()?) } else { self.escaped_class()? } {
            Ok(Hir::class(Class::Unicode(class)))
        } else {
            self.character().and_then(|character| self.literal(character))
        }
    }

    fn literal(&self, character: char) -> Outcome<Hir> {
        let mut class = ClassUnicode::new([single(character)]);
        if self.flags.any_case {
            class.case_fold_simple();
        }
        self.budget.spend(20).map(|()| Hir::class(Class::Unicode(class)))
    }

    /// Adds the other cases if the flag is on, and only then negates.
    fn finish(&self, mut class: ClassUnicode, negated: bool) -> Outcome<ClassUnicode> {
        self.budget.spend(100 + 10 * class.ranges().len())?;
        if self.flags.any_case {
            let mut cased = class.clone();
            cased.intersect(&CASED);
            self.budget.spend(100 + 10 * cased.iter().map(ClassUnicodeRange::len).sum::<usize>())?;
            cased.case_fold_simple();
            class.union(&cased);
        }
        if negated {
            class.negate();
        }
        Ok(class)
    }

    /// After a `[`.
    fn brackets(&mut self) -> Outcome<ClassUnicode> {
        let negated = self.eat("^");
        let (mut ranges, mut is_first) = (Vec::new(), true);
        while std::mem::take(&mut is_first) || !self.eat("]") {
            if let Some(class) = self.posix_class()?.map_or_else(|| self.escaped_class(), |class| Ok(Some(class)))? {
                ranges.extend(class.iter());
                continue;
            }
            let low = self.character()?;
            let high = if !self.rest.starts_with("-]") && self.eat("-") { self.character()? } else { low };
            if high < low {
                return Err(invalid("a range is out of order"));
            }
            ranges.push(ClassUnicodeRange::new(low, high));
        }
        self.finish(ClassUnicode::new(ranges), negated)
    }

    /// `[:alpha:]` and the like.
    fn posix_class(&mut self) -> Outcome<Option<ClassUnicode>> {
        const NAMES: &str = "alnum alpha ascii blank cntrl digit graph lower print punct space upper word xdigit";
        let Some((name, rest)) = self.rest.strip_prefix("[:").and_then(|rest| rest.split_once(":]")) else {
            return Ok(None);
        };
        self.rest = rest;
        let (name, negated) = name.strip_prefix('^').map_or((name, false), |name| (name, true));
        let is_known = NAMES.split(' ').any(|known| known == name);
        let class = is_known.then(|| named_class(&format!("[[:{name}:]]"))).flatten();
        self.finish(class.ok_or_else(|| invalid("an unknown [:class:]"))?, negated).map(Some)
    }

    /// `\d`, `\pL` and the like.
    fn escaped_class(&mut self) -> Outcome<Option<ClassUnicode>> {
        let [b'\\', letter @ (b'd' | b'D' | b's' | b'S' | b'w' | b'W' | b'p' | b'P'), ..] = *self.rest.as_bytes()
        else {
            return Ok(None);
        };
        self.rest = &self.rest[2..];
        let ascii =
            |ranges: &[(char, char)]| ClassUnicode::new(ranges.iter().map(|r| ClassUnicodeRange::new(r.0, r.1)));
        let mut negated = letter.is_ascii_uppercase();
        let class = match letter.to_ascii_lowercase() {
            b'd' => ascii(&[('0', '9')]),
            b's' => ascii(&[('\t', '\n'), ('\x0c', '\r'), (' ', ' ')]),
            b'w' => ascii(&[('0', '9'), ('A', 'Z'), ('_', '_'), ('a', 'z')]),
            _ => {
                self.budget.spend(2000)?;
                let is_braced = self.eat("{");
                negated ^= is_braced && self.eat("^");
                let name =
                    if is_braced { self.until("}").unwrap_or_default().into() } else { self.next()?.to_string() };
                let is_name = name.chars().all(|c| c.is_ascii_alphabetic() || c == '_');
                let class =
                    ["gc", "sc"].iter().filter(|_| is_name).find_map(|of| named_class(&format!(r"\p{{{of}={name}}}")));
                class.ok_or_else(|| invalid("an unknown Unicode class"))?
            }
        };
        self.finish(class, negated).map(Some)
    }

    /// One character, which may be escaped.
    fn character(&mut self) -> Outcome<char> {
        if !self.eat("\\") {
            return self.next();
        }
        let octal = self.rest.bytes().take(3).take_while(|byte| matches!(byte, b'0'..=b'7')).count();
        let code = |digits: &str, radix| {
            u32::from_str_radix(digits, radix).ok().filter(|_| !digits.starts_with('+')).and_then(char::from_u32)
        };
        let character = if octal > 1 || self.rest.starts_with('0') {
            let digits;
            (digits, self.rest) = self.rest.split_at(octal);
            code(digits, 8)
        } else if self.eat("x{") {
            self.until("}").and_then(|digits| code(digits, 16))
        } else if self.eat("x") {
            code(&String::from_iter([self.next()?, self.next()?]), 16)
        } else {
            match self.next()? {
                mark if mark.is_ascii() && !mark.is_ascii_alphanumeric() => Some(mark),
                letter => "afnrtv".find(letter).map(|at| b"\x07\x0c\n\r\t\x0b"[at].into()),
            }
        };
        character.ok_or_else(|| invalid("an unknown escape, or a back-reference"))
    }
}
