//! Parses an expression's text into a tree.

use dlight_experiment::Unit;
use dlight_wire::expr::{Binary, Unary};
use winnow::Parser;
use winnow::ascii::{digit1, multispace0};
use winnow::combinator::{alt, delimited, opt, preceded};
use winnow::error::EmptyError;
use winnow::token::{one_of, take_till, take_while};

use crate::error::{Fault, unknown};

pub const MAX_EXPRESSION_BYTES: usize = 1024;
/// How deep parentheses, calls, conditions and prefix operators may go.
pub const MAX_NESTING: usize = 32;

#[derive(Debug)]
pub(crate) struct Expr<'a> {
    /// Where its operator, or else its first character, is.
    pub at: usize,
    pub node: Node<'a>,
}

#[derive(Debug)]
pub(crate) enum Node<'a> {
    Number(i64, Unit),
    Flag(bool),
    Text(&'a str),
    Name(&'a str),
    Unary(Unary, Box<Expr<'a>>),
    /// With the operator as it is spelled.
    Binary(Binary, &'a str, Box<[Expr<'a>; 2]>),
    /// A text and a pattern.
    Matches(Box<[Expr<'a>; 2]>),
    /// A condition and its two outcomes.
    Select(Box<[Expr<'a>; 3]>),
    /// With at least one argument.
    Read(Reader, Vec<Expr<'a>>),
}

/// A function that looks outside the event.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Reader {
    Str,
    Word,
    CxxType,
    Field,
}

#[derive(Clone, Copy)]
pub(crate) enum Function {
    Unary(Unary),
    Binary(Binary),
    Read(Reader),
}

pub(crate) const FUNCTIONS: [(&str, Function); 8] = [
    ("abs", Function::Unary(Unary::Abs)),
    ("max", Function::Binary(Binary::Max)),
    ("min", Function::Binary(Binary::Min)),
    ("int", Function::Unary(Unary::Int)),
    ("str", Function::Read(Reader::Str)),
    ("word", Function::Read(Reader::Word)),
    ("cxx_type", Function::Read(Reader::CxxType)),
    ("field", Function::Read(Reader::Field)),
];

pub(crate) fn parse(text: &str) -> Result<Expr<'_>, Fault> {
    if text.len() > MAX_EXPRESSION_BYTES {
        return Err(Fault::new(0, format!("an expression may be at most {MAX_EXPRESSION_BYTES} bytes long")));
    }
    let mut reader = Tokens { rest: text, length: text.len() };
    let expr = reader.expression(0)?;
    if reader.position() < text.len() {
        return Err(reader.expected("an operator"));
    }
    Ok(expr)
}

/// From the loosest to the tightest. No operator comes after one that it starts with. `None` is `~`.
const LEVELS: [&[(&str, Option<Binary>)]; 6] = [
    &[("||", Some(Binary::Or))],
    &[("&&", Some(Binary::And))],
    &[("==", Some(Binary::Equal)), ("!=", Some(Binary::NotEqual)), ("~", None)],
    &[
        ("<=", Some(Binary::LessOrEqual)),
        ("<", Some(Binary::Less)),
        (">=", Some(Binary::GreaterOrEqual)),
        (">", Some(Binary::Greater)),
    ],
    &[("+", Some(Binary::Add)), ("-", Some(Binary::Subtract))],
    &[("*", Some(Binary::Multiply)), ("/", Some(Binary::Divide)), ("%", Some(Binary::Remainder))],
];

pub(crate) const UNITS: [(&str, i128, Unit); 12] = [
    ("ns", 1, Unit::Ns),
    ("us", 1_000, Unit::Ns),
    ("µs", 1_000, Unit::Ns),
    ("ms", 1_000_000, Unit::Ns),
    ("s", 1_000_000_000, Unit::Ns),
    ("B", 1, Unit::Bytes),
    ("KB", 1_000, Unit::Bytes),
    ("MB", 1_000_000, Unit::Bytes),
    ("GB", 1_000_000_000, Unit::Bytes),
    ("KiB", 1 << 10, Unit::Bytes),
    ("MiB", 1 << 20, Unit::Bytes),
    ("GiB", 1 << 30, Unit::Bytes),
];

struct Tokens<'a> {
    rest: &'a str,
    length: usize,
}

impl<'a> Tokens<'a> {
    fn expression(&mut self, depth: usize) -> Result<Expr<'a>, Fault> {
        let condition = self.binary(0, depth)?;
        let at = self.position();
        if self.token('?').is_none() {
            return Ok(condition);
        }
        let then = self.expression(depth + 1)?;
        self.require(":")?;
        let otherwise = self.expression(depth + 1)?;
        Ok(Expr { at, node: Node::Select(Box::new([condition, then, otherwise])) })
    }

    fn binary(&mut self, level: usize, depth: usize) -> Result<Expr<'a>, Fault> {
        let Some(operators) = LEVELS.get(level) else { return self.operand(depth) };
        let mut left = self.binary(level + 1, depth)?;
        loop {
            let at = self.position();
            let Some(&(spelling, operator)) =
                operators.iter().find(|(token, _)| self.token(*token).is_some())
            else {
                return Ok(left);
            };
            let operands = Box::new([left, self.binary(level + 1, depth)?]);
            let node = match operator {
                Some(operator) => Node::Binary(operator, spelling, operands),
                None => Node::Matches(operands),
            };
            left = Expr { at, node };
        }
    }

    fn operand(&mut self, depth: usize) -> Result<Expr<'a>, Fault> {
        let at = self.position();
        if depth > MAX_NESTING {
            return Err(Fault::new(at, format!("an expression may nest at most {MAX_NESTING} deep")));
        }
        let node = if let Some(operator) = self.token(alt(('-'.value(Unary::Negate), '!'.value(Unary::Not))))
        {
            Node::Unary(operator, Box::new(self.operand(depth + 1)?))
        } else if self.token('(').is_some() {
            let inner = self.expression(depth + 1)?;
            self.require(")")?;
            return Ok(inner);
        } else if let Some(text) = self.token(alt((quoted('"'), quoted('\'')))) {
            Node::Text(text)
        } else if self.rest.starts_with(['"', '\'']) {
            return Err(Fault::new(at, "this text has no closing quote"));
        } else if let Some(numeral) = self.token(numeral) {
            numeral.value().map_err(|cause| Fault::new(at, cause))?
        } else {
            match self.token(word).ok_or_else(|| self.expected("a value"))? {
                "true" => Node::Flag(true),
                "false" => Node::Flag(false),
                name if self.token('(').is_some() => self.call(name, at, depth + 1)?,
                name => Node::Name(name),
            }
        };
        Ok(Expr { at, node })
    }

    fn call(&mut self, name: &'a str, at: usize, depth: usize) -> Result<Node<'a>, Fault> {
        let Some(&(_, function)) = FUNCTIONS.iter().find(|(known, _)| *known == name) else {
            return Err(Fault::new(at, unknown("function", name, FUNCTIONS.map(|(known, _)| known))));
        };
        let first = self.expression(depth)?;
        let node = match function {
            Function::Unary(operator) => Node::Unary(operator, Box::new(first)),
            Function::Binary(operator) => {
                self.require(",")?;
                Node::Binary(operator, name, Box::new([first, self.expression(depth)?]))
            }
            Function::Read(Reader::Str) if self.token(',').is_some() => {
                Node::Read(Reader::Str, vec![first, self.expression(depth)?])
            }
            Function::Read(reader) => Node::Read(reader, vec![first]),
        };
        self.require(")")?;
        Ok(node)
    }

    /// Consumes the next token if `parser` accepts it.
    fn token<T>(&mut self, parser: impl Parser<&'a str, T, EmptyError>) -> Option<T> {
        opt(preceded(multispace0, parser)).parse_next(&mut self.rest).ok().flatten()
    }

    fn require(&mut self, token: &'static str) -> Result<(), Fault> {
        self.token(token).map(drop).ok_or_else(|| self.expected(&format!("`{token}`")))
    }

    /// Where the next token starts.
    fn position(&mut self) -> usize {
        self.rest = self.rest.trim_start();
        self.length - self.rest.len()
    }

    fn expected(&mut self, what: &str) -> Fault {
        let at = self.position();
        let Some(found) = self.token(alt((word, take_while(1, |_| true)))) else {
            return Fault::new(at, format!("expected {what}, but the expression ends"));
        };
        let hint = match found {
            "=" => "; to compare, write `==`",
            "and" | "&" => "; write `&&`",
            "or" | "|" => "; write `||`",
            _ if UNITS.iter().any(|&(unit, ..)| unit == found) => "; a unit follows its number with no space",
            _ => "",
        };
        Fault::new(at, format!("expected {what}, but found `{found}`{hint}"))
    }
}

struct Numeral<'a> {
    radix: u32,
    whole: &'a str,
    fraction: &'a str,
    unit: &'a str,
}

impl Numeral<'_> {
    fn value(self) -> Result<Node<'static>, String> {
        let (scale, unit) = match UNITS.iter().find(|&&(name, ..)| name == self.unit) {
            Some(&(_, scale, unit)) => (scale, unit),
            None if self.unit.is_empty() => (1, Unit::Count),
            None => return Err(unknown("unit", self.unit, UNITS.map(|(name, ..)| name))),
        };
        let too_large = || format!("this number is larger than {}", i64::MAX);
        let digits = [self.whole, self.fraction].concat().replace('_', "");
        let scaled = i128::from_str_radix(&digits, self.radix)
            .ok()
            .and_then(|digits| digits.checked_mul(scale))
            .ok_or_else(too_large)?;
        let divisor = 10_i128.saturating_pow(self.fraction.len() as u32);
        if scaled % divisor != 0 {
            return Err("numbers are whole; a fraction needs a unit that makes it so, as in 1.5ms".to_owned());
        }
        Ok(Node::Number(i64::try_from(scaled / divisor).map_err(|_| too_large())?, unit))
    }
}

fn numeral<'a>(input: &mut &'a str) -> Result<Numeral<'a>, EmptyError> {
    let digits = |radix: u32| {
        let is_digit = move |character: char| character.is_digit(radix);
        (one_of(is_digit), take_while(0.., (is_digit, '_'))).take()
    };
    let hexadecimal = preceded("0x", digits(16)).map(|whole| (16, whole, None));
    let decimal = (digits(10), opt(preceded('.', digit1))).map(|(whole, fraction)| (10, whole, fraction));
    let ((radix, whole, fraction), unit) = (alt((hexadecimal, decimal)), opt(word)).parse_next(input)?;
    Ok(Numeral { radix, whole, fraction: fraction.unwrap_or(""), unit: unit.unwrap_or("") })
}

fn word<'a>(input: &mut &'a str) -> Result<&'a str, EmptyError> {
    take_while(1.., (char::is_alphanumeric, '_')).parse_next(input)
}

fn quoted<'a>(quote: char) -> impl Parser<&'a str, &'a str, EmptyError> {
    delimited(quote, take_till(0.., quote), quote)
}
