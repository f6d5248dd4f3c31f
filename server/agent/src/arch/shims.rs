//! The ways from a site into the agent for code of any signature. They keep every register, because a compiler
//! may rely on those that it knows a function to leave alone.

use core::arch::{global_asm, naked_asm};
use core::mem::offset_of;

use dlight_unwind::{Cursor, Registers};
use dlight_wire::arch::Site;
use dlight_wire::patch::VARIABLES;

use super::RED_ZONE;
use crate::{counts, probes};

/// Returns 0, or for [`before`] how many bytes of the caller's stack to call the function with, after
/// which [`probes::leave`] runs.
pub type Handler = extern "C" fn(&mut Frame) -> usize;

/// What a shim keeps on the stack. The agent's code changes no more of a vector register than is kept here.
#[repr(C)]
pub struct Frame {
    pub values: [u64; VARIABLES],
    pub start: u64,
    pub copied: u64,
    /// How many traced functions have made tail calls on the way here.
    pub depth: u64,
    /// How far above `resume` the target's stack pointer was.
    gap: u64,
    vectors: [[u64; 2]; 16],
    /// In DWARF's order.
    registers: [u64; 16],
    /// The shim's frame pointer is the address of this.
    bp: u64,
    /// The site's `original`.
    resume: u64,
}

const SIZE: usize = offset_of!(Frame, bp);

unsafe extern "C" {
    /// Where a function that [`before`] has called returns to.
    safe static dlight_returned: u8;
}

impl Frame {
    pub fn site(&self) -> &'static Site {
        // SAFETY: only a site calls a shim.
        unsafe { &*((self.resume as usize - offset_of!(Site, original)) as *const Site) }
    }

    /// Differs from that of every other call in progress in the thread, and is lower for an inner one.
    pub fn id(&self) -> u64 {
        core::ptr::from_ref(self).addr() as u64
    }

    pub fn cursor(&self) -> Cursor {
        let mut all = [self.site().function; 17];
        all[..16].copy_from_slice(&self.registers);
        (all[6], all[7]) = (self.bp, self.sp());
        Cursor::from_registers(Registers::all(all))
    }

    /// At a function's entry only.
    pub fn return_address(&self) -> u64 {
        // SAFETY: the word is on the stack, just above this frame.
        unsafe { *(self.sp() as *const u64) }
    }

    /// The frame of the traced function that has jumped to this one in place of returning.
    pub fn tail_caller(&self) -> Option<&Self> {
        let is_ours = self.return_address() == (&raw const dlight_returned).addr() as u64;
        // SAFETY: a function gives `rbp` back before a tail call, so it is that shim's again.
        is_ours.then(|| unsafe { &*((self.bp as usize - SIZE) as *const Self) })
    }

    fn sp(&self) -> u64 {
        self.id() + size_of::<Self>() as u64 + self.gap
    }
}

macro_rules! each_register {
    ($general:literal, $vector:literal) => {
        concat!(
            ".set .Lat, {registers} - {size}\n",
            ".irp register, rax, rdx, rcx, rbx, rsi, rdi, rbp, rsp, r8, r9, r10, r11, r12, r13, r14, r15\n",
            ".ifnc \\register, rsp\n.ifnc \\register, rbp\n",
            $general,
            "\n.endif\n.endif\n.set .Lat, .Lat + 8\n.endr\n",
            ".irp number, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15\n",
            $vector,
            "\n.endr",
        )
    };
}

global_asm!(
    ".macro dlight_save",
    each_register!("mov [rbp + .Lat], \\register", "movups [rbp + {vectors} - {size} + 16 * \\number], xmm\\number"),
    ".endm",
    ".macro dlight_restore",
    each_register!("mov \\register, [rbp + .Lat]", "movups xmm\\number, [rbp + {vectors} - {size} + 16 * \\number]"),
    ".endm",
    ".macro dlight_handle gap",
    "mov qword ptr [rbp + {gap} - {size}], \\gap",
    "and rsp, -16",
    "lea rdi, [rbp - {size}]",
    "mov rax, [rbp + 8]",
    "call [rax + {handler} - {original}]",
    ".endm",
    ".irp name, dlight_before, dlight_returned, dlight_amid",
    ".globl \\name",
    ".hidden \\name",
    ".endr",
    // Unwinders step from here straight to the function's caller, past the site, of which they know nothing.
    "dlight_before: .cfi_startproc",
    ".cfi_personality 0x1b, {unwinding}",
    ".cfi_def_cfa_offset 16",
    "push rbp",
    ".cfi_def_cfa_offset 24",
    ".cfi_offset rbp, -24",
    "mov rbp, rsp",
    ".cfi_def_cfa_register rbp",
    "sub rsp, {size}",
    "dlight_save",
    "dlight_handle 0",
    "test rax, rax",
    "jz 2f",
    // The copy is aligned as the caller's arguments were.
    "mov rcx, rax",
    "lea rsi, [rbp + 24]",
    "lea rax, [rax + rsi + 63]",
    "sub rax, rsp",
    "and rax, -64",
    "mov rdi, rsi",
    "sub rdi, rax",
    "mov rsp, rdi",
    "rep movsb",
    "dlight_restore",
    "call [rbp + 8]",
    "dlight_returned: dlight_save",
    "and rsp, -16",
    "lea rdi, [rbp - {size}]",
    "call {leave}",
    // Two returns match the two calls, which keeps the processor's predictions of later ones right.
    "lea rax, [rip + 3f]",
    "mov [rbp + 8], rax",
    "2: dlight_restore",
    "leave",
    ".cfi_def_cfa rsp, 16",
    ".cfi_restore rbp",
    "ret",
    ".cfi_def_cfa_offset 8",
    "3: ret",
    ".cfi_endproc",
    "dlight_amid: .cfi_startproc",
    ".cfi_undefined rip",
    "push rbp",
    "mov rbp, rsp",
    "lea rsp, [rsp - {size}]",
    "pushfq",
    "dlight_save",
    "dlight_handle {red_zone}",
    "dlight_restore",
    "lea rsp, [rbp - {size} - 8]",
    "popfq",
    "leave",
    "ret {red_zone}",
    ".cfi_endproc",
    size = const SIZE,
    gap = const offset_of!(Frame, gap),
    vectors = const offset_of!(Frame, vectors),
    registers = const offset_of!(Frame, registers),
    handler = const offset_of!(Site, handler),
    original = const offset_of!(Site, original),
    red_zone = const RED_ZONE,
    leave = sym probes::leave,
    unwinding = sym probes::unwinding,
);

/// Called at a function's entry.
#[unsafe(naked)]
pub extern "C" fn before() {
    naked_asm!(".cfi_startproc", ".cfi_def_cfa_offset 16", "jmp dlight_before", ".cfi_endproc")
}

/// Called from anywhere in a function, with the stack pointer moved below the red zone.
#[unsafe(naked)]
pub extern "C" fn amid() {
    naked_asm!(".cfi_startproc", ".cfi_undefined rip", "jmp dlight_amid", ".cfi_endproc")
}

/// Called at a function's entry. Does what [`counts::add`] does for a pair that is in the table, and leaves any
/// other to the site's handler.
#[unsafe(naked)]
pub extern "C" fn count() {
    naked_asm!(
        ".cfi_startproc",
        ".cfi_def_cfa_offset 16",
        ".macro dlight_give_back",
        "mov rax, [rsp - 8]; mov r9, [rsp - 16]; mov r10, [rsp - 24]; mov r11, [rsp - 32]",
        ".endm",
        "mov [rsp - 8], rax; mov [rsp - 16], r9; mov [rsp - 24], r10; mov [rsp - 32], r11",
        "mov r10d, [rsp]",
        "mov r11, [rsp + 8]",
        "mov r9, [rip + {table}]",
        "lea eax, [r10 + r11]",
        "movzx eax, ax",
        "mov eax, [r9 + 4 * rax]",
        "2: cmp r11, [r9 + 8 * rax + {pairs}]",
        "jne 3f",
        "cmp r10d, [r9 + 8 * rax + {pairs} + 8]",
        "jne 3f",
        "mov r9, [rip + dlight_thread@GOTTPOFF]",
        "mov r9, fs:[r9 + 8]",
        "test r9, r9",
        "jz 4f",
        "add r9, [rip + {shared}]",
        "inc qword ptr [r9 + 4 * rax]",
        "5: dlight_give_back",
        "ret",
        "4: mov r9, [rip + {shared}]",
        "lock inc qword ptr [r9 + 4 * rax]",
        "jmp 5b",
        "3: mov eax, [r9 + 8 * rax + {pairs} + 12]",
        "test eax, eax",
        "jnz 2b",
        "dlight_give_back",
        "jmp dlight_before",
        ".purgem dlight_give_back",
        ".cfi_endproc",
        table = sym counts::TABLE,
        shared = sym counts::SHARED,
        pairs = const offset_of!(counts::Table, pairs),
    )
}
