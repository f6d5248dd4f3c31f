//! Compiles the functions that look outside the event. Each becomes a variable that the probe fills in.

use dlight_wire::expr::{Binary, Step};

use crate::error::Fault;
use crate::point::{Address, MAX_READS, Place, Read, slot};
use crate::program::{Program, Scope, Term, Unbound, position_in};
use crate::syntax::{Expr, Node, Reader};
use crate::types::Type;

impl Program {
    pub(crate) fn read(&mut self, reader: Reader, arguments: &[Expr], scope: &Scope) -> Result<Term, Fault> {
        let (first, length) = (&arguments[0], arguments.get(1));
        let fault = |cause: &str| Err(Fault::new(first.at, cause));
        let read = match (reader, self.place, &first.node) {
            (Reader::Field | Reader::Str, Some(Place::Tracepoint), Node::Name(name) | Node::Text(name))
                if length.is_none() =>
            {
                Read::Field { name: (*name).to_owned(), is_text: reader == Reader::Str }
            }
            (_, Some(Place::Tracepoint), _) => {
                return fault(
                    "a tracepoint has only its own fields, as in field(next_pid) or str(next_comm)",
                );
            }
            (Reader::Field, ..) => return fault("only a `tracepoint` probe has `field`"),
            (_, None, _) => {
                return fault("only a probe on a function, USDT probe or system call reads memory");
            }
            (Reader::Str, Some(Place::Method), _) => match self.address(first, scope)? {
                at if at.offset == 0 && length.is_none() => Read::Text { at, length: None },
                _ => return fault("a Java string is an argument or `retval`, as in str(arg0)"),
            },
            (_, Some(Place::Method), _) => return fault("a Java method's probe cannot read memory"),
            (Reader::Word, ..) => Read::Word(self.address(first, scope)?),
            (Reader::Str, ..) => {
                let at = self.address(first, scope)?;
                match length.map(|length| Ok((self.address(length, scope)?, length.at))).transpose()? {
                    Some((Address { offset, .. }, at)) if offset != 0 => {
                        return Err(Fault::new(at, "a length is an argument, `retval` or a `word`"));
                    }
                    length => Read::Text { at, length: length.map(|(length, _)| length.variable) },
                }
            }
            (Reader::CxxType, ..) => {
                // A `std::type_info` holds the address of its name after that of its virtual table.
                let info = self.address(first, scope)?;
                let name = Read::Word(Address { offset: info.offset.saturating_add(8), ..info });
                Read::TypeName(Address { variable: self.variable_for(name, first.at)?, offset: 0 })
            }
        };
        let is_late = |at: &Address| usize::from(at.variable) == slot::RETVAL;
        if let (Some(Place::Syscall), Read::Word(at) | Read::Text { at, .. }) = (self.place, &read)
            && (is_late(at)
                || matches!(read, Read::Text { length: Some(length), .. } if usize::from(length) == slot::RETVAL))
        {
            return fault("a system call's memory is read as it starts, when there is no `retval` yet");
        }
        let of = if matches!(reader, Reader::Word | Reader::Field) { Type::PLAIN } else { Type::Text };
        Ok(Term::new(Step::Variable(self.variable_for(read, first.at)?), of))
    }

    fn variable_for(&mut self, read: Read, at: usize) -> Result<u8, Fault> {
        match position_in(&mut self.reads, read) {
            position @ ..MAX_READS => Ok((slot::FIRST_READ + position) as u8),
            _ => Err(Fault::new(at, format!("a probe may read at most {MAX_READS} different things"))),
        }
    }

    /// The target works these out by itself, so they are kept simple.
    fn address(&mut self, expr: &Expr, scope: &Scope) -> Result<Address, Fault> {
        let value = self.expr(expr, scope)?;
        let step = |slot: u8| match self.steps[usize::from(slot)] {
            Unbound::Step(step) => Some(step),
            Unbound::Text(_) => None,
        };
        let parts = match step(value.slot) {
            Some(Step::Binary(operator, left, right)) => match (operator, step(left), step(right)) {
                (Binary::Add, Some(Step::Variable(variable)), Some(Step::Constant(offset))) => {
                    Some((variable, offset))
                }
                (Binary::Subtract, Some(Step::Variable(variable)), Some(Step::Constant(offset))) => {
                    Some((variable, -offset))
                }
                _ => None,
            },
            Some(Step::Variable(variable)) => Some((variable, 0)),
            _ => None,
        };
        let parts = parts.filter(|_| value.of == Type::PLAIN);
        let address =
            parts.and_then(|(variable, offset)| Some(Address { variable, offset: offset.try_into().ok()? }));
        address.ok_or_else(|| {
            Fault::new(expr.at, "this must be an argument, `retval` or a `word`, plus or minus a number")
        })
    }
}
