//! A method's code, and its laying out anew with more code among it.

use std::ops::Range;

use crate::bytes::{Input, Output};
use crate::frames::{self, Frame, OBJECT, Type, UNFINISHED};
use crate::instructions::{self, Instruction};
use crate::pool::Pool;

pub struct Code<'a> {
    pub stack: u16,
    pub locals: u16,
    pub size: usize,
    pub instructions: Vec<Instruction<'a>>,
    /// Each a start, an end, a handler and a class.
    handlers: Vec<[u16; 4]>,
    /// Each a start and a line, in the order of the code.
    pub lines: Vec<[u16; 2]>,
    /// The tables of local variables, with their names. A row starts with a start and a length.
    variables: Vec<(u16, Vec<[u16; 5]>)>,
    pub frame_table: &'a [u8],
}

/// What goes into a method's code.
pub struct Insertions<'a> {
    /// Runs once, even if the method starts with a loop. It sets all of `locals`.
    pub first: &'a [u8],
    /// For each instruction. A jump to the instruction leads here.
    pub before: Vec<&'a [u8]>,
    /// Gets whatever is thrown out of the `guarded` stretches of old code.
    pub last: &'a [u8],
    pub guarded: &'a [Range<usize>],
    pub locals: &'a [Type],
    pub local_count: u16,
    pub stack: u16,
}

impl<'a> Code<'a> {
    /// Other attributes of the code are dropped, since their positions would be wrong. The JVM reads none of them.
    pub fn parse(body: &'a [u8], pool: &Pool) -> Option<Self> {
        let mut input = Input(body);
        let ([stack, locals], bytes) = (input.shorts()?, input.block()?);
        let (instructions, handlers) = (instructions::decode(bytes)?, input.list(Input::shorts)?);
        let (mut lines, mut variables, mut frame_table) = (vec![], vec![], &[0, 0][..]);
        for (name, contents) in input.attributes()? {
            match pool.text_at(name)? {
                b"LineNumberTable" => lines.extend(Input(contents).list(Input::shorts)?),
                b"LocalVariableTable" | b"LocalVariableTypeTable" => {
                    variables.push((name, Input(contents).list(Input::shorts)?))
                }
                b"StackMapTable" => frame_table = contents,
                _ => {}
            }
        }
        lines.sort_by_key(|[start, _]| *start);
        Some(Self { stack, locals, size: bytes.len(), instructions, handlers, lines, variables, frame_table })
    }

    pub fn line_at(&self, at: usize) -> Option<u16> {
        let next = self.lines.partition_point(|[start, _]| usize::from(*start) <= at);
        Some(self.lines[next.checked_sub(1)?][1])
    }

    /// The new contents of its attribute, and the size of the code in them. `frames` is `None` for a class
    /// that is too old to have any.
    pub fn with(
        &self,
        new: &Insertions,
        frames: Option<&[Frame]>,
        pool: &mut Pool,
    ) -> Option<(Vec<u8>, usize)> {
        let (mut places, mut end) = (vec![None; self.size + 1], new.first.len());
        for (instruction, before) in self.instructions.iter().zip(&new.before) {
            places[instruction.at] = Some(u16::try_from(end).ok()?);
            end += before.len() + instruction.size(end + before.len());
        }
        u16::try_from(end + new.last.len()).ok()?;
        places[self.size] = Some(end as u16);
        let moved = |at: usize| *places.get(at)?;

        let mut code = new.first.to_vec();
        for (instruction, before) in self.instructions.iter().zip(&new.before) {
            code.extend(*before);
            instruction.write(&mut code, moved)?;
        }
        let own = self.handlers.iter().map(|&[start, end, handler, class]| {
            Some([moved(start.into())?, moved(end.into())?, moved(handler.into())?, class])
        });
        let added =
            new.guarded.iter().map(|range| Some([moved(range.start)?, moved(range.end)?, end as u16, 0]));
        let handlers: Vec<_> = own.chain(added).collect::<Option<_>>()?;

        let mut attributes = self.tables(|at| if at == 0 { Some(0) } else { moved(at) }, pool)?;
        let mut moved_frames = frames.unwrap_or_default().to_vec();
        for frame in &mut moved_frames {
            frame.at = moved(frame.at)?.into();
            for Type(_, new) in
                frame.locals.iter_mut().chain(&mut frame.stack).filter(|it| it.0 == UNFINISHED)
            {
                *new = moved((*new).into())?;
            }
        }
        if !new.guarded.is_empty() {
            code.extend(new.last);
            let stack = vec![Type(OBJECT, pool.class("java/lang/Throwable")?)];
            moved_frames.push(Frame { at: end, locals: vec![], stack });
        }
        if frames.is_some() {
            attributes
                .push((pool.text("StackMapTable")?, frames::write(&moved_frames, self.locals, new.locals)?));
        }

        let mut output = vec![];
        output.shorts(&[self.stack.checked_add(new.stack)?, self.locals.checked_add(new.local_count)?]);
        output.block(&code);
        output.table(&handlers)?;
        output.attributes(&attributes)?;
        Some((output, code.len()))
    }

    /// Those for debuggers and stack traces. The JVM lets a row start within an instruction; such a row is lost.
    fn tables(&self, moved: impl Fn(usize) -> Option<u16>, pool: &mut Pool) -> Option<Vec<(u16, Vec<u8>)>> {
        let mut attributes = vec![];
        if !self.lines.is_empty() {
            let lines = self.lines.iter().filter_map(|&[start, line]| Some([moved(start.into())?, line]));
            let mut table = vec![];
            table.table(&lines.collect::<Vec<_>>())?;
            attributes.push((pool.text("LineNumberTable")?, table));
        }
        for (name, rows) in &self.variables {
            let rows = rows.iter().filter_map(|&[start, length, name, descriptor, local]| {
                let (start, end) = (moved(start.into())?, moved(usize::from(start) + usize::from(length))?);
                Some([start, end - start, name, descriptor, local])
            });
            let mut table = vec![];
            table.table(&rows.collect::<Vec<_>>())?;
            attributes.push((*name, table));
        }
        Some(attributes)
    }
}
