//! CEL's grammar. Operators become calls that are named by their sign, and macros are left to the checker.

use super::budget::MAX_DEPTH;
use super::fault::{Fault, Offset, Outcome};
use super::lexer::{Token, tokens};
use super::value::Value;

pub struct Syntax<'s> {
    pub form: Box<Form<'s>>,
    pub at: Offset,
    depth: u32,
}

pub enum Form<'s> {
    Literal(Value<'static>),
    /// `global` is set by a leading dot, which skips the variables of loops.
    Name {
        name: &'s str,
        global: bool,
    },
    Field {
        of: Syntax<'s>,
        name: &'s str,
        optional: bool,
    },
    /// A method's receiver is its first argument.
    Call {
        name: &'s str,
        method: bool,
        args: Vec<Syntax<'s>>,
    },
    List(Vec<Entry<'s>>),
    /// Each key, and its value.
    Map(Vec<(Syntax<'s>, Entry<'s>)>),
}

pub struct Entry<'s> {
    pub value: Syntax<'s>,
    /// Marked with `?`: the value is an optional, and is left out if that is empty.
    pub optional: bool,
}

/// From the loosest to the tightest.
const BINARY: [&[&str]; 5] =
    [&["||"], &["&&"], &["==", "!=", "<", "<=", ">", ">=", "in"], &["+", "-"], &["*", "/", "%"]];

const RESERVED: [&str; 17] = [
    "as",
    "break",
    "const",
    "continue",
    "else",
    "for",
    "function",
    "if",
    "import",
    "let",
    "loop",
    "namespace",
    "package",
    "return",
    "var",
    "void",
    "while",
];

pub fn parse(source: &str) -> Outcome<Syntax<'_>> {
    let mut parser = Parser { tokens: tokens(source)?, next: 0, nesting: 0 };
    let syntax = parser.expression()?;
    if matches!(parser.peek(0), Token::End) { Ok(syntax) } else { Err(parser.expected("an operator")) }
}

impl<'s> Syntax<'s> {
    /// A chain such as `a + b + c` deepens the tree without nesting the parser, so depth is counted here too.
    fn new(form: Form<'s>, at: Offset) -> Outcome<Self> {
        let below = match &form {
            Form::Literal(_) | Form::Name { .. } => None,
            Form::Field { of, .. } => Some(of.depth),
            Form::Call { args, .. } => args.iter().map(|arg| arg.depth).max(),
            Form::List(entries) => entries.iter().map(|entry| entry.value.depth).max(),
            Form::Map(entries) => entries.iter().map(|(key, entry)| key.depth.max(entry.value.depth)).max(),
        };
        let depth = below.unwrap_or(0) + 1;
        if depth as usize > MAX_DEPTH { Err(too_deep(at)) } else { Ok(Self { form: form.into(), at, depth }) }
    }

    fn operator(name: &'static str, args: Vec<Self>, at: Offset) -> Outcome<Self> {
        Self::new(Form::Call { name, method: false, args }, at)
    }
}

fn too_deep(at: Offset) -> Fault {
    Fault::new(format!("the expression is nested over {MAX_DEPTH} levels deep")).at(at)
}

struct Parser<'s> {
    tokens: Vec<(Token<'s>, Offset)>,
    next: usize,
    nesting: usize,
}

impl<'s> Parser<'s> {
    fn peek(&self, ahead: usize) -> &Token<'s> {
        self.tokens.get(self.next + ahead).map_or(&Token::End, |(token, _)| token)
    }

    fn at(&self) -> Offset {
        self.tokens[self.next].1
    }

    fn sees(&self, sign: &str) -> bool {
        matches!(self.peek(0), Token::Sign(found) if *found == sign)
    }

    fn eat(&mut self, sign: &str) -> bool {
        let found = self.sees(sign);
        self.next += usize::from(found);
        found
    }

    fn require(&mut self, sign: &str) -> Outcome<()> {
        if self.eat(sign) { Ok(()) } else { Err(self.expected(&format!("\"{sign}\""))) }
    }

    fn expected(&self, what: &str) -> Fault {
        let hint = match self.peek(0) {
            Token::Word("and" | "AND") => "; did you mean &&?",
            Token::Word("or" | "OR") => "; did you mean ||?",
            Token::Word("not" | "notin") => "; write !(a in b)",
            _ => "",
        };
        Fault::new(format!("expected {what}, found {}{hint}", self.peek(0))).at(self.at())
    }

    /// Every cycle of the grammar passes through here.
    fn nested(&mut self, rule: impl FnOnce(&mut Self) -> Outcome<Syntax<'s>>) -> Outcome<Syntax<'s>> {
        if self.nesting == MAX_DEPTH {
            return Err(too_deep(self.at()));
        }
        self.nesting += 1;
        let syntax = rule(self);
        self.nesting -= 1;
        syntax
    }

    fn expression(&mut self) -> Outcome<Syntax<'s>> {
        self.nested(|parser| {
            let condition = parser.binary(0)?;
            let at = parser.at();
            if !parser.eat("?") {
                return Ok(condition);
            }
            let chosen = parser.binary(0)?;
            parser.require(":")?;
            Syntax::operator("?:", vec![condition, chosen, parser.expression()?], at)
        })
    }

    /// Takes the operators from `BINARY[loosest]` on. A run of `&&` or of `||` is one call, however long.
    fn binary(&mut self, loosest: usize) -> Outcome<Syntax<'s>> {
        let mut left = self.unary()?;
        while let Token::Sign(sign) = *self.peek(0)
            && let Some(level) = BINARY.iter().position(|signs| signs.contains(&sign)).filter(|level| *level >= loosest)
        {
            let (at, mut args) = (self.at(), vec![left]);
            while (args.len() == 1 || matches!(sign, "&&" | "||")) && self.eat(sign) {
                args.push(self.nested(|parser| parser.binary(level + 1))?);
            }
            left = Syntax::operator(sign, args, at)?;
        }
        Ok(left)
    }

    fn unary(&mut self) -> Outcome<Syntax<'s>> {
        let at = self.at();
        let sign = if self.sees("!") { "!" } else { "-" };
        let mut is_odd = false;
        while !self.sees_negative_number() && self.eat(sign) {
            is_odd = !is_odd;
        }
        let mut operand = self.primary()?;
        while self.sees(".") || self.sees("[") {
            operand = if self.sees(".") { self.member(operand) } else { self.index(operand) }?;
        }
        if is_odd { Syntax::operator(sign, vec![operand], at) } else { Ok(operand) }
    }

    fn sees_negative_number(&self) -> bool {
        self.sees("-") && matches!(self.peek(1), Token::Int(_) | Token::Literal(Value::Double(_)))
    }

    fn member(&mut self, of: Syntax<'s>) -> Outcome<Syntax<'s>> {
        self.next += 1;
        let optional = self.eat("?");
        let at = self.at();
        let (Token::Word(name) | Token::Escaped(name)) = *self.peek(0) else { return Err(self.expected("a name")) };
        let is_callable = !optional && matches!(self.peek(0), Token::Word(_));
        self.next += 1;
        if is_callable && self.eat("(") {
            return Syntax::new(Form::Call { name, method: true, args: self.arguments(vec![of])? }, at);
        }
        Syntax::new(Form::Field { of, name, optional }, at)
    }

    fn index(&mut self, of: Syntax<'s>) -> Outcome<Syntax<'s>> {
        let at = self.at();
        self.next += 1;
        let name = if self.eat("?") { "[?]" } else { "[]" };
        let key = self.expression()?;
        self.require("]")?;
        Syntax::operator(name, vec![of, key], at)
    }

    fn arguments(&mut self, mut args: Vec<Syntax<'s>>) -> Outcome<Vec<Syntax<'s>>> {
        let mut more = !self.sees(")");
        while more {
            args.push(self.expression()?);
            more = self.eat(",");
        }
        self.require(")").map(|()| args)
    }

    fn primary(&mut self) -> Outcome<Syntax<'s>> {
        let at = self.at();
        if self.eat("(") {
            let inner = self.expression()?;
            return self.require(")").map(|()| inner);
        }
        let form = if self.eat("[") {
            self.entries("]", Self::list_entry).map(Form::List)
        } else if self.eat("{") {
            self.entries("}", Self::map_entry).map(Form::Map)
        } else if self.sees(".") || matches!(self.peek(0), Token::Word(_)) {
            self.name()
        } else {
            self.literal().map(Form::Literal)
        };
        Syntax::new(form?, at)
    }

    fn name(&mut self) -> Outcome<Form<'s>> {
        let global = self.eat(".");
        let Token::Word(name) = *self.peek(0) else { return Err(self.expected("a name")) };
        if RESERVED.contains(&name) {
            return Err(Fault::new(format!("{name} is a reserved word")).at(self.at()));
        }
        self.next += 1;
        if self.eat("(") {
            return Ok(Form::Call { name, method: false, args: self.arguments(Vec::new())? });
        }
        Ok(Form::Name { name, global })
    }

    fn literal(&mut self) -> Outcome<Value<'static>> {
        let sign = if self.sees_negative_number() && self.eat("-") { -1 } else { 1 };
        let value = match self.peek(0) {
            Token::Int(size) => match i64::try_from(i128::from(sign) * i128::from(*size)) {
                Ok(number) => Value::Int(number),
                Err(_) => return Err(Fault::new("the number is out of range").at(self.at())),
            },
            Token::Literal(Value::Double(size)) => Value::Double(f64::from(sign) * size),
            Token::Literal(value) => value.clone(),
            _ => return Err(self.expected("a value")),
        };
        self.next += 1;
        Ok(value)
    }

    fn entries<T>(&mut self, close: &str, entry: fn(&mut Self) -> Outcome<T>) -> Outcome<Vec<T>> {
        let mut entries = Vec::new();
        let mut more = !self.eat(",");
        while more && !self.sees(close) {
            entries.push(entry(self)?);
            more = self.eat(",");
        }
        self.require(close).map(|()| entries)
    }

    fn list_entry(&mut self) -> Outcome<Entry<'s>> {
        Ok(Entry { optional: self.eat("?"), value: self.expression()? })
    }

    fn map_entry(&mut self) -> Outcome<(Syntax<'s>, Entry<'s>)> {
        let Entry { optional, value: key } = self.list_entry()?;
        self.require(":")?;
        Ok((key, Entry { optional, value: self.expression()? }))
    }
}
