//! Runs a dlet's compiled expressions. It neither allocates nor panics.
//!
//! A program is a list of steps with no jumps. Step `n` leaves its value in slot `n`, where later steps
//! read it. Every value is an `i64`: a flag is 0 or 1, and a text is the id that it was interned under.

/// The most steps in a program. Every [`Slot`] is in range, so reading one needs no check.
pub const MAX_STEPS: usize = Slot::MAX as usize + 1;

/// The position of an earlier step.
pub type Slot = u8;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Step {
    Constant(i64),
    /// One of the event's variables; 0 if the event has fewer.
    Variable(u8),
    Unary(Unary, Slot),
    Binary(Binary, Slot, Slot),
    Select {
        condition: Slot,
        then: Slot,
        otherwise: Slot,
    },
    /// Whether a text matches one of the caller's patterns.
    Matches {
        text: Slot,
        pattern: u8,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Unary {
    Negate,
    Abs,
    Not,
    /// The low 32 bits, as a signed number.
    Int,
}

/// Arithmetic saturates, and a quotient or remainder by zero is 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Binary {
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
    /// Takes both sides as unsigned, as addresses are.
    UnsignedRemainder,
    Min,
    Max,
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
    And,
    Or,
}

/// Fills `slots` with the value of each step. `matches` is given a text's id and a pattern's number.
#[inline]
pub fn run(
    steps: &[Step],
    variables: &[i64],
    slots: &mut [i64; MAX_STEPS],
    mut matches: impl FnMut(i64, u8) -> bool,
) {
    for (position, &step) in (0..MAX_STEPS).zip(steps) {
        let value = |slot: Slot| slots[usize::from(slot)];
        slots[position] = match step {
            Step::Constant(constant) => constant,
            Step::Variable(index) => variables.get(usize::from(index)).copied().unwrap_or(0),
            Step::Unary(operator, operand) => operator.apply(value(operand)),
            Step::Binary(operator, left, right) => operator.apply(value(left), value(right)),
            Step::Select { condition, then, otherwise } => {
                value(if value(condition) != 0 { then } else { otherwise })
            }
            Step::Matches { text, pattern } => matches(value(text), pattern).into(),
        };
    }
}

impl Unary {
    #[inline]
    fn apply(self, operand: i64) -> i64 {
        match self {
            Self::Negate => operand.saturating_neg(),
            Self::Abs => operand.saturating_abs(),
            Self::Not => (operand == 0).into(),
            Self::Int => (operand as i32).into(),
        }
    }
}

impl Binary {
    #[inline]
    fn apply(self, left: i64, right: i64) -> i64 {
        match self {
            Self::Add => left.saturating_add(right),
            Self::Subtract => left.saturating_sub(right),
            Self::Multiply => left.saturating_mul(right),
            Self::Divide if right == 0 => 0,
            Self::Divide => left.saturating_div(right),
            Self::Remainder => left.checked_rem(right).unwrap_or(0),
            Self::UnsignedRemainder => (left as u64).checked_rem(right as u64).unwrap_or(0) as i64,
            Self::Min => left.min(right),
            Self::Max => left.max(right),
            Self::Equal => (left == right).into(),
            Self::NotEqual => (left != right).into(),
            Self::Less => (left < right).into(),
            Self::LessOrEqual => (left <= right).into(),
            Self::Greater => (left > right).into(),
            Self::GreaterOrEqual => (left >= right).into(),
            Self::And => (left != 0 && right != 0).into(),
            Self::Or => (left != 0 || right != 0).into(),
        }
    }
}
