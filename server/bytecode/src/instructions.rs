//! The JVM's instructions: their sizes, their jumps, and the writing of the few that dlight adds.

use dlight_wire::java::hooks;

use crate::bytes::{Input, Output};
use crate::pool::Pool;

pub const ICONST_0: u8 = 3;
pub const ICONST_1: u8 = 4;
pub const LDC_W: u8 = 19;
/// Then those of `long`, `float`, `double` and references; and the same for the two below.
pub const ILOAD: u8 = 21;
pub const ISTORE: u8 = 54;
pub const IRETURN: u8 = 172;
pub const IALOAD: u8 = 46;
pub const IASTORE: u8 = 79;
pub const POP: u8 = 87;
pub const DUP: u8 = 89;
pub const DUP2: u8 = 92;
pub const SWAP: u8 = 95;
pub const IINC: u8 = 132;
pub const I2L: u8 = 133;
pub const F2L: u8 = 140;
pub const D2L: u8 = 143;
pub const IFEQ: u8 = 153;
pub const JSR: u8 = 168;
pub const TABLESWITCH: u8 = 170;
pub const LOOKUPSWITCH: u8 = 171;
pub const RETURN: u8 = 177;
pub const GETSTATIC: u8 = 178;
pub const PUTSTATIC: u8 = 179;
pub const INVOKEVIRTUAL: u8 = 182;
pub const INVOKESPECIAL: u8 = 183;
pub const INVOKESTATIC: u8 = 184;
pub const INVOKEDYNAMIC: u8 = 186;
pub const NEW: u8 = 187;
pub const NEWARRAY: u8 = 188;
pub const ATHROW: u8 = 191;
pub const CHECKCAST: u8 = 192;
pub const WIDE: u8 = 196;
pub const IFNULL: u8 = 198;
pub const IFNONNULL: u8 = 199;
pub const GOTO_W: u8 = 200;
pub const JSR_W: u8 = 201;

/// The sorts of value, in the order of their instructions.
#[derive(Clone, Copy, PartialEq)]
pub enum Sort {
    Int,
    Long,
    Float,
    Double,
    Reference,
}

#[derive(Clone, Copy)]
pub struct Instruction<'a> {
    pub at: usize,
    pub opcode: u8,
    /// A switch's are without their padding.
    pub operands: &'a [u8],
}

/// Writes straight-line code. Its methods give `None` if the pool is full.
pub struct Assembler<'a, 'b> {
    pub pool: &'a mut Pool<'b>,
    pub code: Vec<u8>,
}

impl Sort {
    /// `None` for `void`.
    pub fn of(descriptor: &[u8]) -> Option<Self> {
        match descriptor.first()? {
            b'V' => None,
            b'J' => Some(Self::Long),
            b'F' => Some(Self::Float),
            b'D' => Some(Self::Double),
            b'L' | b'[' => Some(Self::Reference),
            _ => Some(Self::Int),
        }
    }

    /// In places among the locals or on the stack.
    pub fn size(self) -> u16 {
        if matches!(self, Self::Long | Self::Double) { 2 } else { 1 }
    }
}

pub fn decode(code: &[u8]) -> Option<Vec<Instruction<'_>>> {
    let (mut input, mut instructions) = (Input(code), vec![]);
    while let (at, Some(opcode)) = (code.len() - input.0.len(), input.byte()) {
        input.take(padding(opcode, at))?;
        let mut ahead = input;
        let size = match opcode {
            16 | 18 | ILOAD..=25 | ISTORE..=58 | 169 | NEWARRAY => 1,
            17 | LDC_W | 20 | IINC | IFEQ..=JSR | GETSTATIC..=INVOKESTATIC | NEW | 189 | CHECKCAST | 193 => 2,
            IFNULL | IFNONNULL => 2,
            197 => 3,
            185 | INVOKEDYNAMIC | GOTO_W | JSR_W => 4,
            WIDE if ahead.byte()? == IINC => 5,
            WIDE => 3,
            TABLESWITCH => {
                let [_, low, high] = [ahead.int()?, ahead.int()?, ahead.int()?];
                16 + 4 * usize::try_from(high.checked_sub(low)?).ok()?
            }
            LOOKUPSWITCH => 8 + 8 * usize::try_from(ahead.int().and(ahead.int())?).ok()?,
            202.. => return None,
            _ => 0,
        };
        instructions.push(Instruction { at, opcode, operands: input.take(size)? });
    }
    Some(instructions)
}

impl Instruction<'_> {
    /// If it were at `at`.
    pub fn size(&self, at: usize) -> usize {
        1 + padding(self.opcode, at) + self.operands.len()
    }

    /// `moved` gives the new place of each old one. `None` if a jump no longer reaches.
    pub fn write(&self, code: &mut Vec<u8>, moved: impl Fn(usize) -> Option<u16>) -> Option<()> {
        let at = code.len();
        let aim = |distance: i32| {
            Some(i32::from(moved(self.at.checked_add_signed(distance as isize)?)?) - at as i32)
        };
        code.push(self.opcode);
        code.resize(code.len() + padding(self.opcode, at), 0);
        match self.opcode {
            IFEQ..=JSR | IFNULL | IFNONNULL => {
                let distance = aim((Input(self.operands).short()? as i16).into())?;
                code.extend(i16::try_from(distance).ok()?.to_be_bytes());
            }
            GOTO_W | JSR_W | TABLESWITCH | LOOKUPSWITCH => {
                for (index, word) in self.operands.as_chunks().0.iter().enumerate() {
                    let is_jump = index == 0 || index >= 3 && (self.opcode == TABLESWITCH || index % 2 == 1);
                    code.extend(if is_jump { aim(i32::from_be_bytes(*word))?.to_be_bytes() } else { *word });
                }
            }
            _ => code.extend(self.operands),
        }
        Some(())
    }
}

impl Assembler<'_, '_> {
    pub fn put(&mut self, bytes: &[u8]) -> &mut Self {
        self.code.extend(bytes);
        self
    }

    pub fn with(&mut self, opcode: u8, operand: u16) -> &mut Self {
        self.put(&[opcode]).code.shorts(&[operand]);
        self
    }

    pub fn load(&mut self, sort: Sort, local: u16) -> &mut Self {
        self.local(ILOAD + sort as u8, local)
    }

    pub fn store(&mut self, sort: Sort, local: u16) -> &mut Self {
        self.local(ISTORE + sort as u8, local)
    }

    pub fn integer(&mut self, value: u32) -> Option<&mut Self> {
        let constant = self.pool.integer(value)?;
        Some(self.with(LDC_W, constant))
    }

    pub fn member(&mut self, opcode: u8, class: &str, member: [&str; 2]) -> Option<&mut Self> {
        let constant = self.pool.member(class, member)?;
        Some(self.with(opcode, constant))
    }

    pub fn hook(&mut self, hook: [&str; 2]) -> Option<&mut Self> {
        self.member(INVOKESTATIC, hooks::CLASS, hook)
    }

    /// What has been written since the last time.
    pub fn take(&mut self) -> Vec<u8> {
        std::mem::take(&mut self.code)
    }

    fn local(&mut self, opcode: u8, local: u16) -> &mut Self {
        match u8::try_from(local) {
            Ok(local) => self.put(&[opcode, local]),
            Err(_) => self.put(&[WIDE]).with(opcode, local),
        }
    }
}

fn padding(opcode: u8, at: usize) -> usize {
    if matches!(opcode, TABLESWITCH | LOOKUPSWITCH) { 3 - at % 4 } else { 0 }
}
