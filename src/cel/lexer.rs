//! Cuts an expression into tokens.

use std::fmt;

use super::budget::{MAX_SOURCE_BYTES, MAX_TOKENS};
use super::fault::{Fault, Offset, Outcome, quoted};
use super::value::Value;

#[derive(Clone, Debug)]
pub enum Token<'s> {
    Word(&'s str),
    /// A field name in backticks.
    Escaped(&'s str),
    /// Punctuation, an operator, or `in`.
    Sign(&'static str),
    /// Whether it is in range depends on a minus before it.
    Int(u64),
    Literal(Value<'static>),
    End,
}

impl fmt::Display for Token<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Word(text) | Self::Escaped(text) | Self::Sign(text) => f.write_str(&quoted(text)),
            Self::Int(_) => f.write_str("a number"),
            Self::Literal(value) => write!(f, "a value of type {}", value.kind()),
            Self::End => f.write_str("the end"),
        }
    }
}

/// Longer ones first.
const SIGNS: [&str; 24] = [
    "==", "!=", "<=", ">=", "&&", "||", ".", "(", ")", "[", "]", "{", "}", ",", "<", ">", "-", "!", "?", ":", "+", "*",
    "/", "%",
];

/// The last token is [`Token::End`].
pub fn tokens(source: &str) -> Outcome<Vec<(Token<'_>, Offset)>> {
    if source.len() > MAX_SOURCE_BYTES {
        return Err(Fault::new(format!("the expression is over {MAX_SOURCE_BYTES} bytes long")));
    }
    let mut tokens = Vec::with_capacity(32);
    let mut rest = source;
    loop {
        rest = rest.trim_ascii_start();
        let at = (source.len() - rest.len()) as Offset;
        if rest.is_empty() {
            tokens.push((Token::End, at));
            return Ok(tokens);
        } else if rest.starts_with("//") {
            take_while(&mut rest, |byte| byte != b'\n');
        } else if tokens.len() == MAX_TOKENS {
            return Err(Fault::new(format!("the expression has over {MAX_TOKENS} tokens")));
        } else {
            tokens.push((token(&mut rest).map_err(|fault| fault.at(at))?, at));
        }
    }
}

/// `accept` must treat all bytes outside ASCII alike.
fn take_while<'s>(rest: &mut &'s str, accept: impl Fn(u8) -> bool) -> &'s str {
    let taken;
    (taken, *rest) = rest.split_at(rest.bytes().take_while(|byte| accept(*byte)).count());
    taken
}

fn eat(rest: &mut &str, prefix: &str) -> bool {
    rest.strip_prefix(prefix).map(|after| *rest = after).is_some()
}

fn token<'s>(rest: &mut &'s str) -> Outcome<Token<'s>> {
    match rest.as_bytes() {
        [b'0'..=b'9', ..] | [b'.', b'0'..=b'9', ..] => number(rest),
        [b'"' | b'\'', ..] => text(rest, ""),
        [b'a'..=b'z' | b'A'..=b'Z' | b'_', ..] => {
            let word = take_while(rest, |byte| byte.is_ascii_alphanumeric() || byte == b'_');
            Ok(match word {
                "r" | "R" | "b" | "B" | "br" | "bR" | "Br" | "BR" if rest.starts_with(['"', '\'']) => text(rest, word)?,
                "true" | "false" => Token::Literal(Value::Bool(word == "true")),
                "null" => Token::Literal(Value::Null),
                "in" => Token::Sign("in"),
                _ => Token::Word(word),
            })
        }
        [b'`', ..] => {
            eat(rest, "`");
            let name = take_while(rest, |byte| byte.is_ascii_alphanumeric() || b"_.-/ ".contains(&byte));
            let is_whole = !name.is_empty() && eat(rest, "`");
            is_whole.then_some(Token::Escaped(name)).ok_or_else(|| Fault::new("expected a field name and a closing `"))
        }
        _ => SIGNS.into_iter().find(|sign| eat(rest, sign)).map(Token::Sign).ok_or_else(|| stray(rest)),
    }
}

fn stray(rest: &str) -> Fault {
    let found = rest.chars().next().unwrap_or_default();
    let hint = match found {
        '=' => "; did you mean ==?",
        '&' => "; did you mean &&?",
        '|' => "; did you mean ||?",
        '“' | '”' | '‘' | '’' => "; use straight quotes",
        '#' => "; a comment starts with //",
        _ => "",
    };
    Fault::new(format!("unexpected character {found:?}{hint}"))
}

fn number<'s>(rest: &mut &'s str) -> Outcome<Token<'s>> {
    let out_of_range = || Fault::new("the number is out of range");
    let start = *rest;
    let is_hex = matches!(rest.as_bytes(), [b'0', b'x', digit, ..] if digit.is_ascii_hexdigit());
    let whole = if is_hex {
        eat(rest, "0x");
        u64::from_str_radix(take_while(rest, |byte| byte.is_ascii_hexdigit()), 16)
    } else {
        let digits = take_while(rest, |byte| byte.is_ascii_digit());
        for lead in [&["."][..], &["e", "E", "e+", "E+", "e-", "E-"]] {
            let mut tails = lead.iter().filter_map(|lead| rest.strip_prefix(lead));
            if let Some(tail) = tails.find(|tail| tail.starts_with(|c: char| c.is_ascii_digit())) {
                *rest = tail.trim_start_matches(|c: char| c.is_ascii_digit());
            }
        }
        let written = &start[..start.len() - rest.len()];
        if written.len() > digits.len() {
            let double = written.parse().ok().filter(|double: &f64| double.is_finite());
            return Ok(Token::Literal(Value::Double(double.ok_or_else(out_of_range)?)));
        }
        digits.parse()
    };
    let whole = whole.map_err(|_| out_of_range())?;
    Ok(if eat(rest, "u") || eat(rest, "U") { Token::Literal(Value::Uint(whole)) } else { Token::Int(whole) })
}

/// A string or bytes literal, from its opening quote.
fn text<'s>(rest: &mut &'s str, prefix: &str) -> Outcome<Token<'s>> {
    let (is_bytes, is_raw) = (prefix.contains(['b', 'B']), prefix.contains(['r', 'R']));
    let quote = ["\"\"\"", "'''", "\"", "'"].into_iter().find(|quote| eat(rest, quote)).unwrap_or_default();
    let mut content = Vec::new();
    while !eat(rest, quote) {
        let mut characters = rest.chars();
        let next = characters.next().filter(|c| quote.len() == 3 || !matches!(c, '\n' | '\r'));
        *rest = characters.as_str();
        let character = match next.ok_or_else(|| Fault::new(format!("the string has no closing {quote}")))? {
            '\\' if !is_raw => {
                let (code, is_unicode) = escape(rest)?;
                if is_bytes && !is_unicode {
                    content.push(code as u8);
                    continue;
                }
                char::from_u32(code).filter(|_| !is_bytes).ok_or_else(|| Fault::new("invalid Unicode escape"))?
            }
            '\r' => {
                eat(rest, "\n");
                '\n'
            }
            other => other,
        };
        content.extend_from_slice(character.encode_utf8(&mut [0; 4]).as_bytes());
    }
    Ok(Token::Literal(if is_bytes {
        Value::Bytes(content.into())
    } else {
        Value::new_text(String::from_utf8_lossy(&content))
    }))
}

/// The code after a backslash, and whether it was given as a Unicode code point.
fn escape(rest: &mut &str) -> Outcome<(u32, bool)> {
    let invalid = || Fault::new(r#"invalid escape in the string; double the backslash, or write a raw string: r"…""#);
    let first = *rest.as_bytes().first().ok_or_else(invalid)?;
    let (digits, radix) = match first {
        b'x' | b'X' => (1..3, 16),
        b'u' => (1..5, 16),
        b'U' => (1..9, 16),
        b'0'..=b'3' => (0..3, 8),
        _ => {
            let at = b"abfnrtv\"'\\?`".iter().position(|known| *known == first).ok_or_else(invalid)?;
            *rest = &rest[1..];
            return Ok((b"\x07\x08\x0c\n\r\t\x0b\"'\\?`"[at].into(), false));
        }
    };
    let code = rest.get(digits.clone()).filter(|code| !code.starts_with('+'));
    let code = code.and_then(|code| u32::from_str_radix(code, radix).ok()).ok_or_else(invalid)?;
    *rest = &rest[digits.end..];
    Ok((code, matches!(first, b'u' | b'U')))
}
