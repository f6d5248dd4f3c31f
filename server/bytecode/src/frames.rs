//! The types that the verifier is told of at each target of a jump.

use crate::bytes::{Input, Output};
use crate::class::Method;
use crate::instructions::Sort;
use crate::pool::Pool;

/// A tag, and for an object its class or for a new one the place of its `new`.
#[derive(Clone, Copy, PartialEq)]
pub struct Type(pub u8, pub u16);

#[derive(Clone)]
pub struct Frame {
    pub at: usize,
    /// A `long` or `double` is one of these, and takes two places.
    pub locals: Vec<Type>,
    pub stack: Vec<Type>,
}

pub const TOP: Type = Type(0, 0);
pub const INT: Type = Type(1, 0);
const FLOAT: Type = Type(2, 0);
const DOUBLE: Type = Type(3, 0);
pub const LONG: Type = Type(4, 0);
/// In a constructor that has not called another yet.
pub const UNFINISHED_THIS: Type = Type(6, 0);
pub const OBJECT: u8 = 7;
pub const UNFINISHED: u8 = 8;

const FULL: u8 = 255;
/// Each frame is written in full, so a method's frames times its locals may be no more than this.
const SIZE_LIMIT: usize = 1 << 22;

/// `own` is the class's constant. Frames are stated as changes, from the method's parameters on.
pub fn parse(
    table: &[u8],
    code_locals: u16,
    method: &Method,
    own: u16,
    pool: &mut Pool,
) -> Option<Vec<Frame>> {
    let mut locals = parameters(method, own, pool)?;
    let mut next = 0;
    (usize::from(Input(table).short()?) * usize::from(code_locals) <= SIZE_LIMIT).then_some(())?;
    Input(table).list(|input| {
        let (sort, mut stack) = (input.byte()?, vec![]);
        let distance = if sort < 128 { u16::from(sort % 64) } else { input.short()? };
        match sort {
            0..64 | 251 => {}
            64..128 | 247 => stack.push(read(input)?),
            128..247 => return None,
            248..251 => locals.truncate(locals.len().checked_sub(usize::from(251 - sort))?),
            252..FULL => (251..sort).try_for_each(|_| read(input).map(|local| locals.push(local)))?,
            FULL => (locals, stack) = (input.list(read)?, input.list(read)?),
        }
        let at = next + usize::from(distance);
        next = at + 1;
        (locals.len() <= code_locals.into()).then(|| Frame { at, locals: locals.clone(), stack })
    })
}

/// Each frame gets the `added` locals after the method's own `code_locals`.
pub fn write(frames: &[Frame], code_locals: u16, added: &[Type]) -> Option<Vec<u8>> {
    let (mut output, mut next) = (vec![], 0);
    output.count(frames.len())?;
    for frame in frames {
        let used: usize =
            frame.locals.iter().map(|local| 1 + usize::from([LONG, DOUBLE].contains(local))).sum();
        let unused = vec![TOP; usize::from(code_locals).checked_sub(used)?];
        output.push(FULL);
        output.count(frame.at.checked_sub(next)?)?;
        next = frame.at + 1;
        for types in [&[&frame.locals, &unused, added].concat(), &frame.stack] {
            output.count(types.len())?;
            for &Type(tag, detail) in types {
                output.push(tag);
                output.shorts((tag >= OBJECT).then_some(detail).as_slice());
            }
        }
    }
    Some(output)
}

fn read(input: &mut Input) -> Option<Type> {
    let tag = input.byte().filter(|&tag| tag <= UNFINISHED)?;
    Some(Type(tag, if tag >= OBJECT { input.short()? } else { 0 }))
}

fn parameters(method: &Method, own: u16, pool: &mut Pool) -> Option<Vec<Type>> {
    let this = if method.is_constructor() { UNFINISHED_THIS } else { Type(OBJECT, own) };
    let declared = method.types()?.0.into_iter().map(|descriptor| {
        let class = descriptor.strip_prefix(b"L").and_then(|rest| rest.strip_suffix(b";"));
        Some(match Sort::of(descriptor)? {
            Sort::Int => INT,
            Sort::Long => LONG,
            Sort::Float => FLOAT,
            Sort::Double => DOUBLE,
            Sort::Reference => Type(OBJECT, pool.class(class.unwrap_or(descriptor))?),
        })
    });
    (!method.is_static()).then_some(Some(this)).into_iter().chain(declared).collect()
}
