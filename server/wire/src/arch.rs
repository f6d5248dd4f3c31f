//! What the agent and the recorder both know about x86-64.

use bytemuck::{Pod, Zeroable};

pub const ELF_MACHINE: u16 = libc::EM_X86_64;
/// The file name of glibc's dynamic linker.
pub const LINKER: &[u8] = b"ld-linux-x86-64.so.2";
pub const PAGE: usize = 4096;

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
    pub handler: u64,
    /// The handler's own.
    pub detail: u64,
    /// The code that gathers the arguments and calls the handler.
    pub shim: u64,
    pub function: u64,
    /// How many of the function's first bytes were moved to `original`.
    pub moved: u64,
    pub magic: u64,
    /// Where the patched function jumps to.
    pub entry: [u8; 16],
    /// Runs the function as it was.
    pub original: [u8; 64],
}

impl Site {
    pub const MAGIC: u64 = u64::from_le_bytes(*b"dl-site\0");

    /// For an address in a site, the one in the hooked function that has the same unwind rule.
    pub fn alias(address: u64, mut word: impl FnMut(u64) -> Option<u64>) -> Option<u64> {
        let start = address & !(size_of::<Self>() as u64 - 1);
        let mut field = |offset: usize| word(start + offset as u64);
        (field(core::mem::offset_of!(Self, magic))? == Self::MAGIC).then_some(())?;
        let into = (address - start).saturating_sub(core::mem::offset_of!(Self, original) as u64);
        let moved = field(core::mem::offset_of!(Self, moved))?;
        field(core::mem::offset_of!(Self, function))?.checked_add(into.min(moved))
    }
}
