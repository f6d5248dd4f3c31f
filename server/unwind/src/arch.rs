//! x86-64: its registers, by their DWARF numbers, and its call instructions.

pub(crate) const BP: u16 = 6;
pub(crate) const SP: u16 = 7;
pub(crate) const PC: u16 = 16;
/// The registers that a function gives back unchanged unless its rules say where it saved them.
pub(crate) const PRESERVED: [u16; 6] = [3, BP, 12, 13, 14, 15];

/// A frame's registers, as far as they are known.
#[derive(Clone, Copy, Debug, Default)]
pub struct Registers {
    pub(crate) values: [u64; 17],
    pub(crate) known: u32,
}

impl Registers {
    /// From `rax`, `rdx`, `rcx`, `rbx`, `rsi`, `rdi`, `rbp`, `rsp`, `r8` to `r15`, and `rip`.
    pub fn all(values: [u64; 17]) -> Self {
        Self { values, known: u32::MAX }
    }

    pub(crate) fn get(&self, register: u16) -> Option<u64> {
        self.values.get(usize::from(register)).copied().filter(|_| self.known >> register & 1 == 1)
    }

    pub(crate) fn set(&mut self, register: u16, value: Option<u64>) {
        if let Some(slot) = self.values.get_mut(usize::from(register)) {
            *slot = value.unwrap_or(0);
            self.known = self.known & !(1 << register) | u32::from(value.is_some()) << register;
        }
    }
}

/// What the instruction before a return address calls.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Callee {
    At(u64),
    Unknown,
}

impl Callee {
    /// Whether the code at `address` is a PLT entry, which only jumps through a pointer.
    pub fn is_stub(address: u64, mut word: impl FnMut(u64) -> Option<u64>) -> bool {
        matches!(
            word(address).map(u64::to_le_bytes),
            Some(
                [0xff, 0x25, ..]
                    | [0xf3, 0x0f, 0x1e, 0xfa, 0xff | 0xf2 | 0x41, 0x25 | 0xff | 0xbb, ..]
                    | [0x41, 0xbb, ..]
            )
        )
    }

    /// `None` if no call ends at `address`, so that it is no return address.
    pub(crate) fn before(address: u64, mut word: impl FnMut(u64) -> Option<u64>) -> Option<Self> {
        let bytes = word(address.checked_sub(8)?)?.to_le_bytes();
        let relative =
            address.wrapping_add_signed(i32::from_le_bytes([bytes[4], bytes[5], bytes[6], bytes[7]]).into());
        match bytes {
            [.., 0xe8, _, _, _, _] => Some(Self::At(relative)),
            [.., 0xff, 0x15, _, _, _, _] => Some(word(relative).map_or(Self::Unknown, Self::At)),
            [.., 0xff, 0x10..=0x13 | 0x16 | 0x17 | 0xd0..=0xd7]
            | [.., 0xff, 0x14 | 0x50..=0x57, _]
            | [.., 0xff, 0x54, _, _]
            | [.., 0xff, 0x90..=0x97, _, _, _, _]
            | [.., 0xff, 0x14 | 0x94, _, _, _, _, _] => Some(Self::Unknown),
            _ => None,
        }
    }
}
