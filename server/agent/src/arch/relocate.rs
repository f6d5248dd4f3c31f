//! Moves a function's first instructions into a site, to make room for a jump.

use dlight_wire::arch::Site;
use iced_x86::{Decoder, DecoderOptions, Instruction, Mnemonic, OpKind};

pub const JUMP_SIZE: usize = 5;
/// How far a site may be from its function, leaving room for what the moved instructions refer to.
pub const REACH: u64 = 1 << 30;

/// The bytes that, placed at `from`, jump to `to`.
pub fn jump(from: u64, to: u64) -> Option<[u8; JUMP_SIZE]> {
    let [a, b, c, d] = displacement(from + JUMP_SIZE as u64, to)?;
    Some([0xe9, a, b, c, d])
}

/// Writes the site's code. `code` starts at the function, and runs past its `size` to the next 16-byte
/// boundary. `None` if the function cannot be patched safely.
pub fn fill_site(site: &mut Site, code: &[u8], size: usize) -> Option<()> {
    let function = site.function;
    site.shim = super::shim as *const () as u64;
    // lea r10, [site]; jmp [r10 + shim]
    let back = displacement(site.entry.as_ptr().addr() as u64 + 7, (&raw const *site).addr() as u64)?;
    let mut entry = Assembly { room: &mut site.entry, used: 0 };
    entry.put(&[&[0x4c, 0x8d, 0x15], &back, &[0x41, 0xff, 0x62, core::mem::offset_of!(Site, shim) as u8]])?;

    let mut original = Assembly { room: &mut site.original, used: 0 };
    let mut decoder = Decoder::try_with_ip(64, code, function, DecoderOptions::NONE).ok()?;
    while decoder.position() < JUMP_SIZE {
        let start = decoder.position();
        let instruction = decoder.decode();
        let is_padding = matches!(instruction.mnemonic(), Mnemonic::Nop | Mnemonic::Int3);
        // Inside the function, an `int3` is a debugger's, and hides the real instruction.
        if instruction.is_invalid()
            || if start < size { instruction.mnemonic() == Mnemonic::Int3 } else { !is_padding }
        {
            return None;
        }
        let displacement_at = decoder.get_constant_offsets(&instruction).displacement_offset();
        original.relocate(&instruction, &code[start..decoder.position()], displacement_at)?;
    }
    site.moved = decoder.position() as u64;
    original.branch(&[0xe9], function + site.moved)?;

    let overwritten = function + 1..function + JUMP_SIZE as u64;
    let mut body =
        Decoder::try_with_ip(64, code.get(..size)?, function, DecoderOptions::NONE).ok()?.into_iter();
    body.all(|instruction| !overwritten.contains(&instruction.near_branch_target())).then_some(())
}

struct Assembly<'a> {
    room: &'a mut [u8],
    used: usize,
}

impl Assembly<'_> {
    fn relocate(&mut self, instruction: &Instruction, bytes: &[u8], displacement_at: usize) -> Option<()> {
        let target = instruction.near_branch_target();
        let is_direct = instruction.op0_kind() == OpKind::NearBranch64;
        match (instruction.mnemonic(), bytes) {
            (Mnemonic::Jmp, _) if is_direct => self.branch(&[0xe9], target),
            // The callee returns into the function itself, where unwinders find its rules.
            (Mnemonic::Call, _) if is_direct => {
                self.put(&[&[0xff, 0x35, JUMP_SIZE as u8, 0, 0, 0]])?;
                self.branch(&[0xe9], target)?;
                self.put(&[&instruction.next_ip().to_le_bytes()])
            }
            (Mnemonic::Call, _) => None,
            (_, [condition @ 0x70..=0x7f, _] | [0x0f, condition @ 0x80..=0x8f, _, _, _, _]) => {
                self.branch(&[0x0f, 0x80 | condition & 15], target)
            }
            _ if is_direct => None,
            _ if instruction.is_ip_rel_memory_operand() => {
                let moved =
                    displacement(self.address() + bytes.len() as u64, instruction.ip_rel_memory_address())?;
                self.put(&[bytes.get(..displacement_at)?, &moved, bytes.get(displacement_at + 4..)?])
            }
            _ => self.put(&[bytes]),
        }
    }

    fn branch(&mut self, opcode: &[u8], target: u64) -> Option<()> {
        self.put(&[opcode, &displacement(self.address() + opcode.len() as u64 + 4, target)?])
    }

    fn put(&mut self, parts: &[&[u8]]) -> Option<()> {
        for part in parts {
            self.room.get_mut(self.used..self.used + part.len())?.copy_from_slice(part);
            self.used += part.len();
        }
        Some(())
    }

    fn address(&self) -> u64 {
        (self.room.as_ptr().addr() + self.used) as u64
    }
}

fn displacement(next: u64, target: u64) -> Option<[u8; 4]> {
    i32::try_from(target.wrapping_sub(next) as i64).ok().map(i32::to_le_bytes)
}
