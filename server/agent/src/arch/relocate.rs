//! Moves a function's first instructions into a site, to make room for a jump.

use core::mem::offset_of;

use dlight_wire::arch::Site;
pub use dlight_wire::arch::{JUMP_SIZE, MOVE_LIMIT};
use iced_x86::{Decoder, DecoderOptions, Instruction, Mnemonic, OpKind, Register};

use super::RED_ZONE;

/// How far a site may be from its function, leaving room for what the moved instructions refer to.
pub const REACH: u64 = 1 << 30;

/// How a site reaches its shim.
#[derive(Clone, Copy)]
pub enum Entry {
    /// By a jump, with its own address in `r10`.
    Instead,
    /// By a call that returns to the moved instructions.
    Before,
    /// The same, from below the red zone.
    Amid,
    /// Not at all: it adds one to this shared counter, or to the thread's own in its place.
    Counter(u64),
}

/// Where moved instructions have gone.
pub struct Copy {
    from: u64,
    /// By the offset that each had; 0 inside an instruction.
    addresses: [u64; MOVE_LIMIT],
}

/// A jump that is ready to be given a new target.
pub struct Aimed {
    end: u64,
    island: Option<u64>,
    jump: [u8; JUMP_SIZE],
}

/// The bytes that, placed at `from`, jump to `to`.
pub fn jump(from: u64, to: u64) -> Option<[u8; JUMP_SIZE]> {
    let [a, b, c, d] = displacement(from + JUMP_SIZE as u64, to)?;
    Some([0xe9, a, b, c, d])
}

pub fn short_jump(from: u64, to: u64) -> [u8; 2] {
    [0xeb, to.wrapping_sub(from + 2) as u8]
}

/// Where the jump at `address` leads, if there is one.
///
/// # Safety
/// There must be an instruction at that address.
pub unsafe fn jump_target(address: u64) -> Option<u64> {
    // SAFETY: an instruction with this first byte has four more.
    unsafe { (*(address as *const u8) == 0xe9).then(|| long_target(address + JUMP_SIZE as u64)) }
}

/// Writes the code of a hook's site, and returns its start. `code` starts at the function, and runs past its
/// `size` to the next 16-byte boundary. `None` if the function cannot be patched safely.
pub fn fill_site(site: &mut Site, code: &[u8], size: usize) -> Option<u64> {
    let overwritten = site.function + 1..site.function + JUMP_SIZE as u64;
    let mut moved = 0;
    for instruction in Decoder::try_with_ip(64, code, site.function, DecoderOptions::NONE).ok()? {
        let offset = (instruction.ip() - site.function) as usize;
        let is_padding = matches!(instruction.mnemonic(), Mnemonic::Nop | Mnemonic::Int3);
        match (offset < size, offset < JUMP_SIZE) {
            (true, _) if overwritten.contains(&instruction.near_branch_target()) => return None,
            (true, true) => moved = offset + instruction.len(),
            (false, true) if !is_padding => return None,
            _ => {}
        }
    }
    (code.len() >= JUMP_SIZE).then_some(())?;
    move_code(site, code.get(..moved)?, false)?;
    write_entry(site, Entry::Instead, super::shim)
}

pub fn makes_system_call(function: crate::elf::Function) -> bool {
    // SAFETY: a function is readable.
    let code = unsafe { core::slice::from_raw_parts(function.address as *const u8, function.size as usize) };
    let mut instructions = Decoder::try_new(64, code, DecoderOptions::NONE).into_iter().flatten();
    instructions.any(|instruction| instruction.mnemonic() == Mnemonic::Syscall)
}

/// Returns where the entry starts. It ends where the moved instructions begin.
pub fn write_entry(site: &mut Site, entry: Entry, shim: extern "C" fn()) -> Option<u64> {
    site.shim = shim as usize as u64;
    let field = offset_of!(Site, shim) as u8;
    let call = [0xff, 0x15, field - offset_of!(Site, original) as u8, 0, 0, 0];
    let [a, b, c, d] = (4 - offset_of!(Site, original) as i32).to_le_bytes();
    let counter;
    let parts: [&[u8]; 2] = match entry {
        Entry::Counter(address) => {
            counter = counter_code(address)?;
            [&[], &counter]
        }
        // lea r10, [site]; jmp [r10 + shim]
        Entry::Instead => [&[0x4c, 0x8d, 0x15, a, b, c, d], &[0x41, 0xff, 0x62, field]],
        Entry::Before => [&[], &call],
        // lea rsp, [rsp - RED_ZONE]
        Entry::Amid => [&[0x48, 0x8d, 0x64, 0x24, RED_ZONE.wrapping_neg() as u8], &call],
    };
    let mut assembly =
        Assembly::new(site.entry.get_mut(offset_of!(Site, original) - parts[0].len() - parts[1].len()..)?);
    let start = assembly.address();
    assembly.put(&parts).map(|()| start)
}

/// For a function that is patched already: the site goes on to the earlier one.
pub fn chain(site: &mut Site, earlier: u64) -> Option<()> {
    Assembly::new(&mut site.original).branch(&[0xe9], earlier)
}

/// Copies `code`, the whole instructions at the site's function, so that it runs as it did and then goes on
/// to what follows it.
pub fn move_code(site: &mut Site, code: &[u8], is_amid: bool) -> Option<Copy> {
    let mut copy = Copy { from: site.function, addresses: [0; _] };
    // The first pass finds where each instruction goes, which a jump among them has to know.
    for is_final in [false, true] {
        let mut assembly = Assembly::new(&mut site.original);
        let mut decoder = Decoder::try_with_ip(64, code, copy.from, DecoderOptions::NONE).ok()?;
        let mut has_inner_jump = false;
        while decoder.can_decode() {
            let (start, instruction) = (decoder.position(), decoder.decode());
            let bytes = &code[start..decoder.position()];
            *copy.addresses.get_mut(start)? = assembly.address();
            let mut target = instruction.near_branch_target();
            // A condition that leads back to a function's start is a loop, and no new call.
            let is_loop = !is_amid && !matches!(instruction.mnemonic(), Mnemonic::Jmp | Mnemonic::Call);
            if (u64::from(!is_loop)..code.len() as u64).contains(&target.wrapping_sub(copy.from)) {
                has_inner_jump = true;
                target = if is_final { copy.address_of(target)? } else { target };
            }
            match instruction.mnemonic() {
                // Inside a function, an `int3` is a debugger's, and hides the real instruction.
                Mnemonic::INVALID | Mnemonic::Int3 => return None,
                Mnemonic::Call if decoder.can_decode() => return None,
                Mnemonic::Call => site.calling = assembly.push_return_address()?,
                _ => {}
            }
            let at = decoder.get_constant_offsets(&instruction).displacement_offset();
            let before = assembly.used;
            assembly.relocate(&instruction, bytes, target, at)?;
            assembly.added |= ((1 << (assembly.used - before).saturating_sub(bytes.len())) - 1) << before;
        }
        assembly.finish(copy.from + code.len() as u64, site.calling)?;
        site.added = assembly.added;
        if !has_inner_jump {
            break;
        }
    }
    Some(copy)
}

impl Copy {
    pub fn address_of(&self, instruction: u64) -> Option<u64> {
        self.addresses
            .get(instruction.wrapping_sub(self.from) as usize)
            .copied()
            .filter(|&address| address != 0)
    }
}

impl Aimed {
    /// For the jump that ends at `end`, which is short if it has an island. `None` unless it leads to `target`.
    ///
    /// # Safety
    /// The jump must be readable.
    pub unsafe fn new((end, target): (u64, u64), island: Option<u64>, to: u64) -> Option<Self> {
        // SAFETY: the caller's promise.
        let now = unsafe {
            island.map_or_else(
                || long_target(end),
                |_| end.wrapping_add_signed((*((end - 1) as *const i8)).into()),
            )
        };
        (now == target).then_some(Self {
            end,
            island,
            jump: jump(island.unwrap_or(end - JUMP_SIZE as u64), to)?,
        })
    }

    pub fn write(&self, write: impl Fn(u64, &[u8])) {
        if let Some(island) = self.island {
            write(island, &self.jump);
            write(self.end - 1, &short_jump(self.end - 2, island)[1..]);
        } else {
            write(self.end - 4, &self.jump[1..]);
        }
    }
}

struct Assembly<'a> {
    room: &'a mut [u8],
    used: usize,
    /// See [`Site::added`].
    added: u64,
}

impl<'a> Assembly<'a> {
    fn new(room: &'a mut [u8]) -> Self {
        Self { room, used: 0, added: 0 }
    }

    /// A call becomes a jump.
    fn relocate(
        &mut self,
        instruction: &Instruction,
        bytes: &[u8],
        target: u64,
        displacement_at: usize,
    ) -> Option<()> {
        let is_direct = instruction.op0_kind() == OpKind::NearBranch64;
        let start = self.used;
        match (instruction.mnemonic(), bytes) {
            (Mnemonic::Jmp | Mnemonic::Call, _) if is_direct => return self.branch(&[0xe9], target),
            (_, [condition @ 0x70..=0x7f, _] | [0x0f, condition @ 0x80..=0x8f, _, _, _, _]) => {
                return self.branch(&[0x0f, 0x80 | condition & 15], target);
            }
            _ if is_direct => return None,
            _ if instruction.is_ip_rel_memory_operand() => {
                let moved =
                    displacement(self.address() + bytes.len() as u64, instruction.ip_rel_memory_address())?;
                self.put(&[bytes.get(..displacement_at)?, &moved, bytes.get(displacement_at + 4..)?])?;
            }
            _ => self.put(&[bytes])?,
        }
        if instruction.mnemonic() == Mnemonic::Call {
            // No prefix is 0xff, and the byte after it tells a call from a jump.
            let operation = &mut self.room[start + bytes.iter().position(|&byte| byte == 0xff)? + 1];
            (*operation & 0x38 == 0x10 && instruction.memory_base() != Register::RSP).then_some(())?;
            *operation ^= 0x30;
        }
        Some(())
    }

    /// A moved call returns into the function itself, where unwinders find its rules. Gives the end of this.
    fn push_return_address(&mut self) -> Option<u32> {
        let distance = (self.room.len() - 8).checked_sub(self.used + 6)?;
        self.put(&[&[0xff, 0x35, distance as u8, 0, 0, 0]]).map(|()| self.used as u32)
    }

    fn finish(&mut self, next: u64, calling: u32) -> Option<()> {
        if calling == 0 {
            return self.branch(&[0xe9], next);
        }
        self.used = Some(self.room.len() - 8).filter(|&last| last >= self.used)?;
        self.put(&[&next.to_le_bytes()])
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

/// mov [rsp - 8], rax; mov rax, address; add rax, fs:[shift]; inc qword [rax]; mov rax, [rsp - 8]
fn counter_code(address: u64) -> Option<[u8; 32]> {
    let (mut code, shift) = ([0; _], i32::try_from(super::counter_shift_offset()).ok()?);
    Assembly::new(&mut code).put(&[
        &[0x48, 0x89, 0x44, 0x24, 0xf8, 0x48, 0xb8],
        &address.to_le_bytes(),
        &[0x64, 0x48, 0x03, 0x04, 0x25],
        &shift.to_le_bytes(),
        &[0x48, 0xff, 0x00, 0x48, 0x8b, 0x44, 0x24, 0xf8],
    ])?;
    Some(code)
}

/// # Safety
/// The four bytes before `end` must be readable.
unsafe fn long_target(end: u64) -> u64 {
    // SAFETY: the caller's promise.
    end.wrapping_add_signed(unsafe { ((end - 4) as *const i32).read_unaligned() }.into())
}

fn displacement(next: u64, target: u64) -> Option<[u8; 4]> {
    i32::try_from(target.wrapping_sub(next) as i64).ok().map(i32::to_le_bytes)
}
