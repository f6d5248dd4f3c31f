//! What is particular to HotSpot on x86-64: its frames, its calls, and a way out of a fault in its walker.

use core::arch::{asm, naked_asm};
use core::cell::Cell;
use core::ops::Range;

use dlight_unwind::{Cursor, Space};

/// A frame of generated code.
#[derive(Clone, Copy)]
pub struct Spot {
    pub pc: u64,
    pub sp: u64,
    pub bp: u64,
}

/// The frame of the stub through which native code enters Java.
pub struct Entry {
    /// The stub's caller.
    pub caller: Cursor,
    /// The `Method*` that was called.
    pub method: u64,
}

/// The register in which the interpreter keeps its place in the bytecode, by DWARF's numbering.
pub const BYTECODE_REGISTER: u16 = 13;
/// How far below an interpreted frame's base that place is saved at each call.
pub const SAVED_BYTECODE: u64 = 8 * 8;

impl Spot {
    pub fn context(self) -> libc::ucontext_t {
        // SAFETY: zeros are a valid context.
        let mut context: libc::ucontext_t = unsafe { core::mem::zeroed() };
        for (register, value) in
            [(libc::REG_RIP, self.pc), (libc::REG_RSP, self.sp), (libc::REG_RBP, self.bp)]
        {
            context.uc_mcontext.gregs[register as usize] = value as i64;
        }
        context
    }

    /// Where the return address of a stub or a half-built frame may be, the likeliest first.
    pub fn return_slots(self) -> impl Iterator<Item = u64> {
        let framed = (self.bp.wrapping_sub(self.sp) < 4096).then_some(self.bp.wrapping_add(8));
        let slot = move |index: u64| self.sp.wrapping_add(8 * index);
        (0..2).map(slot).chain(framed).chain((2..32).map(slot).filter(move |slot| Some(*slot) != framed))
    }

    /// The caller, if its return address is in `slot`.
    pub fn caller(self, slot: u64, space: &mut impl Space<'static>) -> Option<Self> {
        let bp = if slot == self.sp { self.bp } else { space.word(slot.wrapping_sub(8))? };
        Some(Self { pc: space.word(slot)?, sp: slot.wrapping_add(8), bp })
    }

    /// The caller of a frame of this many words. A stub of size 0 keeps a frame pointer instead.
    pub fn sized_caller(self, words: u64, space: &mut impl Space<'static>) -> Option<Self> {
        let slot = if words == 0 { self.bp.wrapping_add(8) } else { self.sp.wrapping_add(8 * words - 8) };
        self.caller(slot, space)
    }

    /// The `Method*` and the caller of an interpreted frame.
    pub fn interpreted(self, space: &mut impl Space<'static>) -> Option<(u64, Self)> {
        let caller = Self { sp: space.word(self.bp.wrapping_sub(8))?, ..self.sized_caller(0, space)? };
        Some((space.word(self.bp.wrapping_sub(3 * 8))?, caller))
    }

    /// The `JavaCallWrapper*` of the stub through which native code enters Java.
    pub fn call_wrapper(self, space: &mut impl Space<'static>) -> Option<u64> {
        space.word(self.bp.wrapping_sub(6 * 8))
    }
}

impl Entry {
    /// The first at or above `from`. The stub keeps a pointer into its caller's frame and the type of its
    /// result at fixed places, which tells its frame from other words that point into `library`.
    pub fn find(from: u64, top: u64, library: &Range<u64>, space: &mut impl Space<'static>) -> Option<Self> {
        const RESULT_TYPES: Range<u32> = 4..15;
        (from.next_multiple_of(16) + 6 * 8..top.saturating_sub(32)).step_by(16).find_map(|bp| {
            let pc = space.word(bp + 8).filter(|pc| library.contains(pc))?;
            let outer = space.word(bp).filter(|outer| outer.wrapping_sub(bp) < 1024)?;
            space.word(bp - 6 * 8).filter(|wrapper| (bp..outer).contains(wrapper))?;
            space.word(bp - 4 * 8).filter(|result| RESULT_TYPES.contains(&(*result as u32)))?;
            Some(Self { caller: Cursor::new(pc - 1, bp + 16, Some(outer)), method: space.word(bp - 3 * 8)? })
        })
    }
}

/// Whether the code before a return address calls a native method, rather than the JVM's runtime. Only
/// then does it first set the thread's state to "in native": `mov dword [r15 + offset], 4`.
pub fn calls_native_method(before: &[u8; 32]) -> bool {
    before.array_windows().any(|code| matches!(code, [0x41, 0xc7, 0x87, _, _, 0, 0, 4, 0, 0, 0]))
}

/// The calling function's own place.
#[inline(always)]
pub fn here() -> Cursor {
    let (pc, sp, bp): (u64, u64, u64);
    // SAFETY: only copies registers.
    unsafe {
        asm!("lea rax, [rip]", "mov rcx, rsp", "mov rdx, rbp", out("rax") pc, out("rcx") sp, out("rdx") bp, options(nomem, preserves_flags));
    }
    Cursor::new(pc, sp, Some(bp))
}

/// Calls `function(first, second, third)`, with the way back in `escape`. False if [`escape`] was taken.
///
/// # Safety
/// The arguments must suit the function, and it must hold nothing that needs releasing.
#[unsafe(naked)]
pub unsafe extern "C" fn guarded(
    first: usize,
    second: usize,
    third: usize,
    function: u64,
    escape: &Cell<u64>,
) -> bool {
    naked_asm!(
        ".cfi_startproc",
        ".irp register, rbp, rbx, r12, r13, r14, r15",
        "push \\register",
        ".cfi_adjust_cfa_offset 8",
        ".cfi_rel_offset \\register, 0",
        ".endr",
        "lea rax, [rip + 2f]",
        "push rax",
        ".cfi_adjust_cfa_offset 8",
        "mov [r8], rsp",
        "call rcx",
        "mov eax, 1",
        "2: pop rcx",
        ".cfi_adjust_cfa_offset -8",
        ".irp register, r15, r14, r13, r12, rbx, rbp",
        "pop \\register",
        ".cfi_adjust_cfa_offset -8",
        ".cfi_restore \\register",
        ".endr",
        "ret",
        ".cfi_endproc",
    )
}

/// Makes the return from a signal end the [`guarded`] call that is in progress.
///
/// # Safety
/// `way` must be what that call stored.
pub unsafe fn escape(context: &mut libc::ucontext_t, way: u64) {
    let registers = &mut context.uc_mcontext.gregs;
    // SAFETY: the call pushed its landing place there.
    registers[libc::REG_RIP as usize] = unsafe { *(way as *const i64) };
    (registers[libc::REG_RSP as usize], registers[libc::REG_RAX as usize]) = (way as i64, 0);
}
