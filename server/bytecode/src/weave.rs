//! Decides what code goes where in a method that is counted or probed.
//!
//! Each thread has a cell with the number of the call site that it last left counted code by. A counted method
//! reads its caller there, writes its own sites there, and puts the caller back however it ends.

use std::ops::Range;

use dlight_wire::java::hooks::{self, SITES};

use crate::bytes::Input;
use crate::class::Method;
use crate::code::{Code, Insertions};
use crate::frames::{self, Frame, INT, LONG, OBJECT, Type, UNFINISHED, UNFINISHED_THIS};
use crate::instructions::*;
use crate::pool::Pool;

#[derive(Default)]
pub struct Additions {
    /// The method's number, if it is to be counted. That times [`SITES`] is its entry, and its call sites follow.
    pub count: Option<u32>,
    pub probes: Vec<Probe>,
}

pub struct Probe {
    pub number: u32,
    pub awaits_return: bool,
    pub readings: Vec<Reading>,
}

/// A value that a probe wants. One that the method does not have, or that has no text, is not sent.
pub struct Reading {
    pub value: Value,
    pub is_text: bool,
    /// Passed on to the hook.
    pub variable: u8,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Value {
    /// `this` is none.
    Argument(usize),
    Result,
}

/// The first version of class files that has frames.
const FRAMES_SINCE: u16 = 50;
/// HotSpot compiles no larger method.
const COMPILED_LIMIT: usize = 8000;
/// The most that added code has on the stack.
const STACK: u16 = 4;

/// Returns the new contents of the `Code` attribute, and the lines of the call sites.
pub fn rewrite(
    body: &[u8],
    method: &Method,
    (version, own): (u16, u16),
    pool: &mut Pool,
    additions: &Additions,
) -> Option<(Vec<u8>, Vec<u16>)> {
    let code = Code::parse(body, pool)?;
    let frames = match version {
        FRAMES_SINCE.. => Some(frames::parse(code.frame_table, code.locals, method, own, pool)?),
        _ => None,
    };
    let mut asm = Assembler { pool, code: vec![] };
    let ends = Ends::new(&mut asm, method, code.locals, additions)?;
    let guarded = match &frames {
        _ if ends.locals.is_empty() => vec![],
        _ if !method.is_constructor() => Vec::from([Range { start: 0, end: code.size }]),
        Some(frames) => after_super(&code, frames, asm.pool),
        None => vec![],
    };
    let attempt = |sites: &[Vec<u8>], pool: &mut Pool| {
        let before =
            code.instructions.iter().enumerate().map(|(index, instruction)| match instruction.opcode {
                IRETURN..=RETURN => &ends.returning[..],
                _ => sites.get(index).map_or(&[][..], Vec::as_slice),
            });
        let insertions = Insertions {
            first: &ends.first,
            before: before.collect(),
            last: &ends.throwing,
            guarded: &guarded,
            locals: &ends.locals,
            local_count: ends.local_count,
            stack: STACK,
        };
        code.with(&insertions, frames.as_deref(), pool)
    };
    // A method that its call sites would make too large goes without, and makes its calls from its entry.
    let with_sites = additions.count.and_then(|number| {
        let (sites, lines) = mark_sites(&mut asm, &code, number)?;
        let (body, size) = attempt(&sites, asm.pool)?;
        (size <= COMPILED_LIMIT || code.size > COMPILED_LIMIT).then_some((body, lines))
    });
    with_sites.or_else(|| Some((attempt(&[], asm.pool)?.0, vec![])))
}

/// The code for the ways into and out of a method.
struct Ends {
    first: Vec<u8>,
    returning: Vec<u8>,
    throwing: Vec<u8>,
    /// If it is counted, the cell and the caller; then what names each probe's call.
    locals: Vec<Type>,
    local_count: u16,
}

impl Ends {
    fn new(asm: &mut Assembler, method: &Method, cell: u16, additions: &Additions) -> Option<Self> {
        let (parameters, result) = method.types()?;
        let (mut locals, mut next, mut calls) = (vec![], cell, vec![]);
        if let Some(number) = additions.count {
            locals.extend([Type(OBJECT, asm.pool.class("[I")?), INT]);
            next = next.checked_add(2)?;
            asm.hook(hooks::CELL)?.put(&[DUP]).store(Sort::Reference, cell);
            asm.put(&[ICONST_0, IALOAD, DUP]).store(Sort::Int, cell + 1);
            asm.integer(number * SITES)?.hook(hooks::COUNT)?;
            mark(asm, cell, number * SITES)?;
        }
        let sorts: Vec<_> = parameters.into_iter().map(Sort::of).collect::<Option<_>>()?;
        for probe in &additions.probes {
            for reading in &probe.readings {
                if let Value::Argument(index) = reading.value
                    && let Some(&sort) = sorts.get(index).filter(|&&sort| reading.suits(sort))
                {
                    let local = sorts[..index].iter().map(|sort| sort.size()).sum::<u16>();
                    send(asm.load(sort, local + u16::from(!method.is_static())), sort, reading)?;
                }
            }
            asm.integer(probe.number)?.hook(hooks::BEGIN)?;
            if probe.awaits_return {
                asm.store(Sort::Long, next);
                calls.push((probe, next));
                locals.push(LONG);
                next = next.checked_add(2)?;
            } else {
                asm.put(&[POP + 1]);
            }
        }
        let first = asm.take();

        let mut leave = |has_returned: bool| {
            if additions.count.is_some() {
                asm.load(Sort::Reference, cell).put(&[ICONST_0]).load(Sort::Int, cell + 1).put(&[IASTORE]);
            }
            for &(probe, call) in calls.iter().rev() {
                for reading in
                    probe.readings.iter().filter(|reading| has_returned && reading.value == Value::Result)
                {
                    if let Some(sort) = Sort::of(result).filter(|&sort| reading.suits(sort)) {
                        send(asm.put(&[if sort.size() == 2 { DUP2 } else { DUP }]), sort, reading)?;
                    }
                }
                asm.load(Sort::Long, call).put(&[ICONST_0 + u8::from(has_returned)]).hook(hooks::END)?;
            }
            Some(asm.put((!has_returned).then_some(ATHROW).as_slice()).take())
        };
        Some(Self {
            first,
            returning: leave(true)?,
            throwing: leave(false)?,
            locals,
            local_count: next - cell,
        })
    }
}

impl Reading {
    fn suits(&self, sort: Sort) -> bool {
        !self.is_text || sort == Sort::Reference
    }
}

/// Takes a value off the stack.
fn send(asm: &mut Assembler, sort: Sort, reading: &Reading) -> Option<()> {
    let (widening, hook): (&[u8], _) = match sort {
        Sort::Int => (&[I2L], hooks::NUMBER),
        Sort::Long => (&[], hooks::NUMBER),
        Sort::Float => (&[F2L], hooks::NUMBER),
        Sort::Double => (&[D2L], hooks::NUMBER),
        Sort::Reference => (&[], if reading.is_text { hooks::TEXT } else { hooks::REFERENCE }),
    };
    asm.put(widening).integer(reading.variable.into())?.hook(hook).map(drop)
}

fn mark(asm: &mut Assembler, cell: u16, site: u32) -> Option<()> {
    asm.load(Sort::Reference, cell).put(&[ICONST_0]).integer(site)?.put(&[IASTORE]);
    Some(())
}

/// The code before each instruction, and the line of each site. The calls of one line are one site.
fn mark_sites(asm: &mut Assembler, code: &Code, number: u32) -> Option<(Vec<Vec<u8>>, Vec<u16>)> {
    let mut lines = vec![];
    let sites = code.instructions.iter().map(|instruction| {
        if let (INVOKEVIRTUAL..=INVOKEDYNAMIC, Some(line)) =
            (instruction.opcode, code.line_at(instruction.at))
        {
            let position = lines.iter().rposition(|known| *known == line).unwrap_or(lines.len());
            lines.extend((position == lines.len()).then_some(line));
            mark(asm, code.locals, number * SITES + Some(position as u32 + 1).filter(|&site| site < SITES)?)?;
        }
        Some(asm.take())
    });
    Some((sites.collect::<Option<_>>()?, lines))
}

/// The stretches of a constructor in which `this` is sure to be finished. The verifier lets no handler that
/// could go on take the rest. A frame says how many objects are unfinished, and each call of a constructor
/// finishes one.
fn after_super(code: &Code, frames: &[Frame], pool: &Pool) -> Vec<Range<usize>> {
    let (mut frames, mut stretches) = (frames.iter().peekable(), Vec::<Range<usize>>::new());
    let mut unfinished = 1;
    for instruction in &code.instructions {
        if let Some(frame) = frames.next_if(|frame| frame.at == instruction.at) {
            let types = || frame.locals.iter().chain(&frame.stack);
            let mut others: Vec<_> = types().filter(|it| it.0 == UNFINISHED).map(|it| it.1).collect();
            others.sort_unstable();
            others.dedup();
            unfinished = if types().any(|it| *it == UNFINISHED_THIS) { 1 + others.len() } else { 0 };
        }
        let end = instruction.at + instruction.size(instruction.at);
        let callee = || pool.method_at(Input(instruction.operands).short()?);
        match (unfinished, stretches.last_mut()) {
            (0, Some(last)) if last.end == instruction.at => last.end = end,
            (0, _) => stretches.push(instruction.at..end),
            _ if instruction.opcode == NEW => unfinished += 1,
            _ if instruction.opcode == INVOKESPECIAL && callee() == Some(b"<init>") => unfinished -= 1,
            _ => {}
        }
    }
    stretches
}
