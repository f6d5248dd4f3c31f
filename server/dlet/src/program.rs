//! Checks expressions' types and compiles them into one list of steps, in which nothing is computed twice.

use dlight_experiment::Builder;
use dlight_wire::expr::{Binary, MAX_STEPS, Slot, Step, Unary};

use crate::Evaluator;
use crate::error::{Fault, unknown};
use crate::point::{Place, Read};
use crate::syntax::{self, Expr, Node};
use crate::types::Type;

#[derive(Clone, Debug, Default)]
pub(crate) struct Program {
    pub steps: Vec<Unbound>,
    pub patterns: Vec<String>,
    /// See [`Source::choices`](crate::Source::choices).
    pub choices: Option<(u8, &'static [&'static str])>,
    /// Set for a probe that can look outside its event.
    pub place: Option<Place>,
    pub reads: Vec<Read>,
}

/// A step, or a text that becomes a constant once it has an id.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Unbound {
    Step(Step),
    Text(String),
}

/// What a name stands for. It takes a step only in the programs that use it.
#[derive(Clone, Debug)]
pub(crate) struct Term {
    pub step: Unbound,
    pub of: Type,
}

/// Equal expressions in one program have equal slots.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Value {
    pub slot: Slot,
    pub of: Type,
}

/// The names that an expression may use.
#[derive(Clone, Debug, Default)]
pub(crate) struct Scope(Vec<(String, Term)>);

impl Program {
    pub fn compile(&mut self, text: &str, scope: &Scope) -> Result<Value, Fault> {
        self.expr(&syntax::parse(text)?, scope)
    }

    /// Works out an expression whose scope holds only constants.
    pub fn constant(text: &str, scope: &Scope) -> Result<Term, Fault> {
        let (mut program, mut texts) = (Self::default(), Builder::default());
        let Value { slot, of } = program.compile(text, scope)?;
        let mut evaluator = Evaluator::new(&program, &[slot], None, &mut texts);
        let value = evaluator.evaluate(&[], |id| texts.text_of(id)).map_or(0, |columns| columns[0]);
        let step = match of {
            Type::Text => Unbound::Text(texts.text_of((value as usize).into()).to_owned()),
            _ => Unbound::Step(Step::Constant(value)),
        };
        Ok(Term { step, of })
    }

    pub fn add(&mut self, Term { step, of }: Term, at: usize) -> Result<Value, Fault> {
        let slot = Slot::try_from(position_in(&mut self.steps, step)).map_err(|_| {
            Fault::new(at, format!("a probe's fields, filter and metrics may take at most {MAX_STEPS} steps"))
        })?;
        Ok(Value { slot, of })
    }

    pub fn term(&self, value: Value) -> Term {
        Term { step: self.steps[usize::from(value.slot)].clone(), of: value.of }
    }

    /// A bit for each variable that a step takes.
    pub fn used_variables(&self) -> u32 {
        let bit =
            |step: &Unbound| if let Unbound::Step(Step::Variable(index)) = step { 1 << index } else { 0 };
        self.steps.iter().map(bit).fold(0, |all, bit| all | bit)
    }

    pub fn expr(&mut self, expr: &Expr, scope: &Scope) -> Result<Value, Fault> {
        let fault = |cause: String| Fault::new(expr.at, cause);
        let term = match &expr.node {
            Node::Number(number, unit) => Term::new(Step::Constant(*number), (*unit).into()),
            Node::Flag(flag) => Term::new(Step::Constant((*flag).into()), Type::Flag),
            Node::Text(text) => Term::text(text),
            Node::Name(name) => scope.find(name).map_err(fault)?,
            Node::Unary(operator, operand) => {
                let Value { slot, of } = self.expr(operand, scope)?;
                let needs = match operator {
                    Unary::Negate => "`-` needs a number",
                    Unary::Abs => "`abs` needs a number",
                    Unary::Int => "`int` needs a number",
                    Unary::Not => "`!` needs a flag",
                };
                let of = of.unary(*operator).ok_or_else(|| fault(format!("{needs}, but this is {of}")))?;
                Term::new(Step::Unary(*operator, slot), of)
            }
            Node::Binary(operator, spelling, operands) => {
                let (left, right) = (self.expr(&operands[0], scope)?, self.expr(&operands[1], scope)?);
                let of = left
                    .of
                    .binary(*operator, right.of)
                    .ok_or_else(|| fault(format!("`{spelling}` cannot take {} and {}", left.of, right.of)))?;
                self.check_choice(left, right).and(self.check_choice(right, left)).map_err(fault)?;
                let operator = match (left.of, *operator) {
                    (Type::Address, Binary::Remainder) => Binary::UnsignedRemainder,
                    (_, operator) => operator,
                };
                Term::new(Step::Binary(operator, left.slot, right.slot), of)
            }
            Node::Matches(operands) => self.matches(operands, scope)?,
            Node::Read(reader, arguments) => self.read(*reader, arguments, scope)?,
            Node::Select(parts) => self.select(parts, scope)?,
        };
        self.add(term, expr.at)
    }

    /// A comparison with a misspelled state would be false for ever, and say nothing.
    fn check_choice(&self, variable: Value, text: Value) -> Result<(), String> {
        match (self.choices, self.term(variable).step, self.term(text).step) {
            (Some((limited, choices)), Unbound::Step(Step::Variable(index)), Unbound::Text(text))
                if index == limited && !text.is_empty() && !choices.contains(&text.as_str()) =>
            {
                Err(unknown("value", &text, choices.iter().copied()))
            }
            _ => Ok(()),
        }
    }

    fn matches(&mut self, [text, glob]: &[Expr; 2], scope: &Scope) -> Result<Term, Fault> {
        let text = self.expr(text, scope)?.expect(Type::Text, "the left side of `~`", text.at)?;
        let pattern = self.expr(glob, scope)?;
        let Unbound::Text(pattern) = self.term(pattern).step else {
            return Err(Fault::new(
                glob.at,
                "a pattern must be a text in quotes, or an option that holds one",
            ));
        };
        // Each pattern is a step too, so its number fits.
        let pattern = position_in(&mut self.patterns, pattern) as u8;
        Ok(Term::new(Step::Matches { text, pattern }, Type::Flag))
    }

    fn select(&mut self, [condition, first, second]: &[Expr; 3], scope: &Scope) -> Result<Term, Fault> {
        let condition = self.expr(condition, scope)?.expect(Type::Flag, "a condition", condition.at)?;
        let (then, otherwise) = (self.expr(first, scope)?, self.expr(second, scope)?);
        let of = then.of.common(otherwise.of).ok_or_else(|| {
            Fault::new(second.at, format!("one outcome is {}, but the other is {}", then.of, otherwise.of))
        })?;
        Ok(Term::new(Step::Select { condition, then: then.slot, otherwise: otherwise.slot }, of))
    }
}

impl Term {
    pub fn new(step: Step, of: Type) -> Self {
        Self { step: Unbound::Step(step), of }
    }

    pub fn text(text: &str) -> Self {
        Self { step: Unbound::Text(text.to_owned()), of: Type::Text }
    }
}

impl Value {
    pub fn expect(self, wanted: Type, what: &str, at: usize) -> Result<Slot, Fault> {
        if self.of != wanted {
            return Err(Fault::new(at, format!("{what} must be {wanted}, but this is {}", self.of)));
        }
        Ok(self.slot)
    }
}

impl Scope {
    /// In an expression `-` subtracts, so there a name's `-` is written `_`.
    pub fn define(&mut self, name: &str, term: Term) {
        self.0.push((name.replace('-', "_"), term));
    }

    /// Defines those of `other`'s names that mean nothing here yet.
    pub fn fall_back_on(&mut self, other: &Self) {
        let is_new = |(name, _): &&(String, Term)| self.0.iter().all(|(known, _)| known != name);
        let new: Vec<_> = other.0.iter().filter(is_new).cloned().collect();
        self.0.extend(new);
    }

    fn find(&self, name: &str) -> Result<Term, String> {
        let mut meanings = self.0.iter().filter(|(known, _)| known == name).map(|(_, term)| term);
        let Some(first) = meanings.next() else {
            return Err(unknown("name", name, self.0.iter().map(|(known, _)| known.as_str())));
        };
        if meanings.any(|other| other.step != first.step) {
            return Err(format!("`{name}` has two meanings here; rename the field or option of that name"));
        }
        Ok(first.clone())
    }
}

/// Where `item` is in `items`, to which it is added if it is new.
pub(crate) fn position_in<T: PartialEq>(items: &mut Vec<T>, item: T) -> usize {
    items.iter().position(|known| *known == item).unwrap_or_else(|| {
        items.push(item);
        items.len() - 1
    })
}
