//! The types of expressions, and what each operator makes of them.

use std::fmt;

use dlight_experiment::{Form, Unit};
use dlight_wire::expr::{Binary, Unary};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Type {
    /// With the power of each unit, so that `bytes * 1s / duration` comes out in bytes.
    Number {
        ns: i32,
        bytes: i32,
    },
    Flag,
    Text,
    Address,
}

const PLAIN: Type = Type::Number { ns: 0, bytes: 0 };
const NS: Type = Type::Number { ns: 1, bytes: 0 };
const BYTES: Type = Type::Number { ns: 0, bytes: 1 };

impl Type {
    pub const PLAIN: Self = PLAIN;

    pub fn form(self) -> Form {
        match self {
            NS => Form::Number(Unit::Ns),
            BYTES => Form::Number(Unit::Bytes),
            Self::Number { .. } => Form::Number(Unit::Count),
            Self::Flag => Form::Flag,
            Self::Text => Form::Text,
            Self::Address => Form::Address,
        }
    }

    /// The type that both can stand for. A plain number takes on the other's unit, or is an address.
    pub fn common(self, other: Self) -> Option<Self> {
        match (self, other) {
            _ if self == other => Some(self),
            (PLAIN, wider @ (Self::Number { .. } | Self::Address))
            | (wider @ (Self::Number { .. } | Self::Address), PLAIN) => Some(wider),
            _ => None,
        }
    }

    pub fn unary(self, operator: Unary) -> Option<Self> {
        match (operator, self) {
            (Unary::Not, Self::Flag) | (Unary::Negate | Unary::Abs | Unary::Int, Self::Number { .. }) => {
                Some(self)
            }
            _ => None,
        }
    }

    pub fn binary(self, operator: Binary, right: Self) -> Option<Self> {
        use Binary::*;
        let ordered = self.common(right).filter(|common| !matches!(common, Self::Flag | Self::Text));
        match (self, operator, right) {
            (Self::Flag, And | Or, Self::Flag) => Some(Self::Flag),
            (_, Equal | NotEqual, _) => self.common(right).map(|_| Self::Flag),
            (_, Less | LessOrEqual | Greater | GreaterOrEqual, _) => ordered.map(|_| Self::Flag),
            (_, Min | Max, _) | (Self::Number { .. }, Add | Subtract | Remainder, Self::Number { .. }) => {
                ordered
            }
            (Self::Address, Add | Subtract, PLAIN | BYTES) | (PLAIN | BYTES, Add, Self::Address) => {
                Some(Self::Address)
            }
            (Self::Address, Subtract, Self::Address) | (Self::Address, Remainder, PLAIN | BYTES) => {
                Some(BYTES)
            }
            (Self::Number { ns, bytes }, Multiply | Divide, Self::Number { ns: by_ns, bytes: by_bytes }) => {
                let sign = if operator == Multiply { 1 } else { -1 };
                Some(Self::Number { ns: ns + sign * by_ns, bytes: bytes + sign * by_bytes })
            }
            _ => None,
        }
    }
}

impl From<Form> for Type {
    fn from(form: Form) -> Self {
        match form {
            Form::Number(unit) => unit.into(),
            Form::Flag => Self::Flag,
            Form::Text => Self::Text,
            Form::Address => Self::Address,
        }
    }
}

impl From<Unit> for Type {
    fn from(unit: Unit) -> Self {
        match unit {
            Unit::Ns => NS,
            Unit::Bytes => BYTES,
            Unit::Count => PLAIN,
        }
    }
}

impl fmt::Display for Type {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(match *self {
            PLAIN => "a number",
            NS => "a time",
            BYTES => "a size",
            Self::Number { .. } => "a number of mixed units",
            Self::Flag => "a flag",
            Self::Text => "a text",
            Self::Address => "an address",
        })
    }
}
