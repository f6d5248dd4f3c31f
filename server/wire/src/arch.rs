//! What the agent and the recorder both know about x86-64.

use core::mem::offset_of;

use bytemuck::{Pod, Zeroable};

pub const ELF_MACHINE: u16 = libc::EM_X86_64;
/// The file name of glibc's dynamic linker.
pub const LINKER: &[u8] = b"ld-linux-x86-64.so.2";
pub const PAGE: usize = 4096;
pub const JUMP_SIZE: usize = 5;
/// The most bytes of instructions that a patch moves.
pub const MOVE_LIMIT: usize = 32;

/// # Safety
/// The arguments must be what that call requires.
#[inline]
pub(crate) unsafe fn system_call(number: i64, arguments: [usize; 6]) -> i64 {
    let result;
    // SAFETY: this is the kernel's calling convention; the caller vouches for the rest.
    unsafe {
        core::arch::asm!(
            "syscall",
            inlateout("rax") number => result,
            in("rdi") arguments[0], in("rsi") arguments[1], in("rdx") arguments[2],
            in("r10") arguments[3], in("r8") arguments[4], in("r9") arguments[5],
            lateout("rcx") _, lateout("r11") _,
            options(nostack),
        );
    }
    result
}

/// The code and data that stand behind one hooked function, aligned to its own size.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Site {
    /// The patched function jumps into this.
    pub entry: [u8; 32],
    /// Runs the function as it was.
    pub original: [u8; 48],
    pub handler: u64,
    /// The handler's own.
    pub detail: u64,
    /// The code that gathers the arguments and calls the handler.
    pub shim: u64,
    pub function: u64,
    /// A bit for each byte by which `original` has grown up to there, as short jumps became long.
    pub added: u64,
    /// 0, or where in `original` a moved call has pushed its return address.
    pub calling: u32,
    pub magic: u32,
}

impl Site {
    pub const MAGIC: u32 = u32::from_le_bytes(*b"dl-s");

    /// For an address in a site, the one in the hooked function that has the same unwind rule.
    pub fn alias(address: u64, mut word: impl FnMut(u64) -> Option<u64>) -> Option<u64> {
        let start = address & !(size_of::<Self>() as u64 - 1);
        let mut field = |offset: usize| word(start + offset as u64);
        let calling =
            field(offset_of!(Self, calling)).filter(|both| both >> 32 == Self::MAGIC.into())? as u32;
        let into = (address - start).saturating_sub(offset_of!(Self, original) as u64).min(63);
        let added = (field(offset_of!(Self, added))? & ((1 << into) - 1)).count_ones();
        // With its return address pushed, a call looks as any function does at its start.
        let into = if calling != 0 && into >= calling.into() { 0 } else { into - u64::from(added) };
        field(offset_of!(Self, function))?.checked_add(into)
    }
}
