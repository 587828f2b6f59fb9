//! Reads a formula's text.
//!
//! ```text
//! comparison = sum [ ("<" | ">") sum ]
//! sum        = product { ("+" | "-") product }
//! product    = factor { ("*" | "/") factor }
//! factor     = number | "-" factor | "(" comparison ")" | function "(" arguments ")"
//!            | name [ "[" ( instance | [ instance ] ".." end ) "]" ]
//! ```

use super::{Expr, Node, Operator};

/// The deepest nesting of brackets, functions and names that stand for other formulas.
pub(super) const MAX_DEPTH: usize = 100;

pub(super) fn too_deep() -> String {
    format!("the formula nests over {MAX_DEPTH} deep, counting the formulas that it names")
}

/// What is wrong with a formula.
#[derive(Debug)]
pub(crate) struct Fault {
    pub cause: String,
    /// The line of its file, once that is known.
    pub line: Option<usize>,
}

impl From<String> for Fault {
    fn from(cause: String) -> Self {
        Self { cause, line: None }
    }
}

type Parsed = Result<Expr, Fault>;

/// Reads `text`, which lies `depth` deep in another formula. `resolve` gets each name and its depth.
pub(crate) fn parse(
    text: &str,
    depth: usize,
    resolve: &mut dyn FnMut(&str, usize) -> Parsed,
) -> Parsed {
    let mut parser = Parser { rest: text.trim(), depth, resolve };
    let expr = parser.comparison()?;
    if parser.rest.is_empty() { Ok(expr) } else { Err(parser.expected("an operator")) }
}

pub(crate) fn is_name_character(character: char) -> bool {
    character.is_alphanumeric() || matches!(character, '_' | '.')
}

struct Parser<'a> {
    rest: &'a str,
    depth: usize,
    resolve: &'a mut dyn FnMut(&str, usize) -> Parsed,
}

impl<'a> Parser<'a> {
    fn comparison(&mut self) -> Parsed {
        let left = self.sum()?;
        if self.eat(">") {
            chain(left, vec![(Operator::Greater, self.sum()?)])
        } else if self.eat("<") {
            chain(self.sum()?, vec![(Operator::Greater, left)])
        } else {
            Ok(left)
        }
    }

    fn sum(&mut self) -> Parsed {
        self.operations([("+", Operator::Add), ("-", Operator::Subtract)], Self::product)
    }

    fn product(&mut self) -> Parsed {
        self.operations([("*", Operator::Multiply), ("/", Operator::Divide)], Self::factor)
    }

    fn operations(
        &mut self,
        operators: [(&str, Operator); 2],
        operand: fn(&mut Self) -> Parsed,
    ) -> Parsed {
        let first = operand(self)?;
        let mut rest = Vec::new();
        while let Some((_, operator)) = operators.iter().find(|(sign, _)| self.eat(sign)) {
            rest.push((*operator, operand(self)?));
        }
        chain(first, rest)
    }

    fn factor(&mut self) -> Parsed {
        self.depth += 1;
        if self.depth > MAX_DEPTH {
            return Err(too_deep().into());
        }
        let expr = if self.eat("-") {
            chain(Expr::number(0.0), vec![(Operator::Subtract, self.factor()?)])?
        } else if self.eat("(") {
            let inner = self.comparison()?;
            self.require(")")?;
            inner
        } else if self.rest.starts_with(|first: char| first.is_ascii_digit() || first == '.') {
            self.number()?
        } else {
            self.named()?
        };
        self.depth -= 1;
        Ok(expr)
    }

    fn number(&mut self) -> Parsed {
        let mut previous = ' ';
        let text = self.take_while(|character| {
            let exponent_sign = matches!((previous, character), ('e' | 'E', '+' | '-'));
            previous = character;
            is_name_character(character) || exponent_sign
        });
        match text.replace('_', "").parse() {
            Ok(number) if f64::is_finite(number) => Ok(Expr::number(number)),
            _ => Err(format!("{text:?} is not a number").into()),
        }
    }

    fn named(&mut self) -> Parsed {
        let name = match self.rest.strip_prefix('"') {
            Some(quoted) => {
                let (name, rest) =
                    quoted.split_once('"').ok_or("a quote is not closed".to_owned())?;
                self.rest = rest.trim_start();
                name
            }
            None => self.take_while(is_name_character),
        };
        if name.is_empty() {
            return Err(self.expected("a name, a number or \"(\""));
        }
        if self.eat("(") {
            return call(name, self.arguments()?);
        }
        let expr = (self.resolve)(name, self.depth)?;
        if !self.eat("[") {
            return Ok(expr);
        }
        let start = if self.rest.starts_with("..") { 0 } else { self.instance()? };
        let end = if self.eat("..") { self.instance()? } else { start.saturating_add(1) };
        self.require("]")?;
        Ok(expr.instances(start, end).map_err(|cause| format!("{name}: {cause}"))?)
    }

    fn instance(&mut self) -> Result<u16, Fault> {
        let digits = self.take_while(|character| character.is_ascii_digit());
        digits.parse().map_err(|_| self.expected("an instance's number, up to 65535,"))
    }

    fn arguments(&mut self) -> Result<Vec<Expr>, Fault> {
        let mut arguments = vec![self.comparison()?];
        while self.eat(",") {
            arguments.push(self.comparison()?);
        }
        self.require(")")?;
        Ok(arguments)
    }

    fn take_while(&mut self, mut belongs: impl FnMut(char) -> bool) -> &'a str {
        let end = self.rest.find(|character| !belongs(character)).unwrap_or(self.rest.len());
        let (taken, rest) = self.rest.split_at(end);
        self.rest = rest.trim_start();
        taken
    }

    fn eat(&mut self, sign: &str) -> bool {
        self.rest.strip_prefix(sign).map(|rest| self.rest = rest.trim_start()).is_some()
    }

    fn require(&mut self, sign: &str) -> Result<(), Fault> {
        if self.eat(sign) { Ok(()) } else { Err(self.expected(&format!("{sign:?}"))) }
    }

    fn expected(&self, what: &str) -> Fault {
        let found: String = self.rest.chars().take(24).collect();
        Fault::from(match found.as_str() {
            "" => format!("the formula ends where {what} should follow"),
            found => format!("expected {what} at {found:?}"),
        })
    }
}

fn chain(first: Expr, rest: Vec<(Operator, Expr)>) -> Parsed {
    if rest.is_empty() { Ok(first) } else { Ok(Expr::new(Node::Chain(first, rest))?) }
}

fn call(function: &str, arguments: Vec<Expr>) -> Parsed {
    let extreme = |operator, first: &Expr, rest: &[Expr]| match rest {
        [] => Ok(first.clone().reduce(operator)?),
        _ => chain(first.clone(), rest.iter().map(|other| (operator, other.clone())).collect()),
    };
    match (function.to_ascii_lowercase().as_str(), arguments.as_slice()) {
        ("sum", [events]) => Ok(events.clone().sum()?),
        ("avg", [events]) => {
            let instances = Expr::number(events.width().into());
            chain(events.clone().sum()?, vec![(Operator::Divide, instances)])
        }
        ("min", [first, rest @ ..]) => extreme(Operator::Min, first, rest),
        ("max", [first, rest @ ..]) => extreme(Operator::Max, first, rest),
        ("if", [condition, then, otherwise]) => {
            Ok(Expr::new(Node::If([condition, then, otherwise].map(Expr::clone)))?)
        }
        ("sum" | "avg", _) => {
            Err(format!("{function}() takes one event: add several with +").into())
        }
        ("if", _) => {
            Err("if() takes a condition, a value if it is not 0, and another".to_owned().into())
        }
        _ => Err(format!("there is no function {function}(): there are sum, avg, min, max and if")
            .into()),
    }
}
