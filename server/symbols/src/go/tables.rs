//! Reads Go's `pclntab`. The layouts are those of `_func` and `inlinedCall` in Go's runtime.

use std::ffi::CStr;

use gimli::Reader as _;

use super::module::Module;
use crate::elf::Elf;

pub struct Tables(Module);

/// How to step from a Go function's frame to its caller's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct GoFrame {
    /// The bytes between the stack pointer and the return address.
    pub size: u64,
    /// The outermost function of a goroutine or a thread.
    pub is_root: bool,
    /// It writes the stack pointer, so `size` may not hold.
    pub switches_stack: bool,
}

/// One frame, physical or inlined. A line of 0 is not known.
pub struct Call<'a> {
    pub name: &'a [u8],
    pub file: &'a [u8],
    pub line: u32,
    pub declared: u32,
}

/// The offsets of a function's fields.
mod field {
    pub const NAME: usize = 4;
    pub const STACK_SIZES: usize = 16;
    pub const FILES: usize = 20;
    pub const LINES: usize = 24;
    pub const PROGRAM_COUNT: usize = 28;
    pub const UNIT: usize = 32;
    pub const DECLARED: usize = 36;
}

const TOP_FRAME: u8 = 1;
const WRITES_STACK_POINTER: u8 = 2;
/// Among a function's extra programs, the one that picks an entry of its inlining tree.
const INLINED_CALLS: u32 = 2;
/// Among a function's data, that tree.
const INLINING_TREE: u32 = 3;
/// Damaged input can make the tree circular.
const DEPTH_LIMIT: usize = 256;

struct Function<'a> {
    fields: &'a [u8],
    flags: u8,
    data_count: u8,
    /// The offsets of its extra programs, then those of its data.
    extras: &'a [u8],
}

impl Tables {
    pub fn find(elf: &Elf) -> Option<Self> {
        Module::find(elf).map(Self)
    }

    pub fn frame_at(&self, address: u64) -> Option<GoFrame> {
        let (function, offset) = self.function_at(address)?;
        Some(GoFrame {
            size: self.value(word(function.fields, field::STACK_SIZES)?, offset)?.into(),
            is_root: function.flags & TOP_FRAME != 0,
            switches_stack: function.flags & WRITES_STACK_POINTER != 0,
        })
    }

    pub fn name_and_start(&self, address: u64) -> Option<(String, u64)> {
        let (function, offset) = self.function_at(address)?;
        // The last function before a gap, such as cgo's code, would otherwise seem to fill it.
        self.value(word(function.fields, field::LINES)?, offset)?;
        let name = text(&self.0.names, word(function.fields, field::NAME)?)?;
        Some((String::from_utf8_lossy(name).into(), address - u64::from(offset)))
    }

    /// Innermost first.
    pub fn calls_at(&self, address: u64) -> Option<Vec<Call<'_>>> {
        let (function, mut offset) = self.function_at(address)?;
        let mut calls = Vec::new();
        while let Some((name, declared, call_site)) = self.inlined_at(&function, offset)
            && calls.len() < DEPTH_LIMIT
        {
            calls.push(self.call(&function, offset, name, declared)?);
            offset = call_site;
        }
        let declared = if self.0.is_before_1_20 { 0 } else { word(function.fields, field::DECLARED)? };
        calls.push(self.call(&function, offset, word(function.fields, field::NAME)?, declared)?);
        Some(calls)
    }

    /// The function that holds `address`, and the offset into it.
    fn function_at(&self, address: u64) -> Option<(Function<'_>, u32)> {
        let offset = u32::try_from(address.checked_sub(self.0.text)?).ok()?;
        let pairs = self.0.functions.as_chunks::<8>().0.get(..self.0.pair_count)?;
        let next = pairs.partition_point(|pair| word(pair, 0) <= Some(offset));
        let pair = pairs.get(next.checked_sub(1)?).filter(|_| next < pairs.len())?;
        let length = if self.0.is_before_1_20 { 40 } else { 44 };
        let (fields, extras) = self.0.functions.get(word(pair, 4)? as usize..)?.split_at_checked(length)?;
        let &[_id, flags, _padding, data_count] = fields.last_chunk()?;
        Some((Function { fields, flags, data_count, extras }, offset.checked_sub(word(pair, 0)?)?))
    }

    /// The name and declaration of the function inlined at `offset`, and an offset that has its call site.
    fn inlined_at(&self, function: &Function<'_>, offset: u32) -> Option<(u32, u32, u32)> {
        let program_count = word(function.fields, field::PROGRAM_COUNT)?;
        if program_count <= INLINED_CALLS || u32::from(function.data_count) <= INLINING_TREE {
            return None;
        }
        let extra = |index: u32| word(function.extras, 4 * index as usize);
        let index = self.value(extra(INLINED_CALLS)?, offset)? as usize;
        let tree = self.0.function_data.get(extra(program_count.checked_add(INLINING_TREE)?)? as usize..)?;
        Some(match self.0.is_before_1_20 {
            true => (word(tree, 20 * index + 12)?, 0, word(tree, 20 * index + 16)?),
            false => (word(tree, 16 * index + 4)?, word(tree, 16 * index + 12)?, word(tree, 16 * index + 8)?),
        })
    }

    fn call(&self, function: &Function<'_>, offset: u32, name: u32, declared: u32) -> Option<Call<'_>> {
        let number = self.value(word(function.fields, field::FILES)?, offset)? as usize;
        let unit = word(function.fields, field::UNIT)? as usize;
        Some(Call {
            name: text(&self.0.names, name)?,
            file: text(&self.0.files, word(&self.0.unit_files, 4 * (unit + number))?)?,
            line: self.value(word(function.fields, field::LINES)?, offset)?,
            declared,
        })
    }

    /// Runs a program of steps, each a change of value and the length of code that then has it.
    /// A negative value stands for none.
    fn value(&self, program: u32, offset: u32) -> Option<u32> {
        let steps = self.0.programs.get(program as usize..).filter(|_| program != 0)?;
        let mut steps = gimli::EndianSlice::new(steps, gimli::LittleEndian);
        let (mut value, mut end) = (-1_i32, 0_u32);
        while end <= offset {
            let zigzag = steps.read_uleb128_u32().ok().filter(|&change| change != 0 || end == 0)?;
            value = value.wrapping_add((zigzag >> 1) as i32 ^ -((zigzag & 1) as i32));
            end = end.checked_add(steps.read_uleb128_u32().ok()?)?;
        }
        value.try_into().ok()
    }
}

fn word(bytes: &[u8], at: usize) -> Option<u32> {
    Some(u32::from_le_bytes(*bytes.get(at..)?.first_chunk()?))
}

fn text(bytes: &[u8], at: u32) -> Option<&[u8]> {
    Some(CStr::from_bytes_until_nul(bytes.get(at as usize..)?).ok()?.to_bytes())
}
