//! The agent's x86-64 code: its thread pointer, the way into a hook, and signal contexts.

pub mod hotspot;
mod relocate;
pub mod shims;

use core::arch::{asm, global_asm, naked_asm};

use dlight_unwind::{Cursor, Registers};
use dlight_wire::arch::Site;
pub use relocate::*;

/// The bytes below the stack pointer that a function may use, and a signal leaves alone.
pub const RED_ZONE: u64 = 128;
/// The instruction.
pub const RETURN: u8 = 0xc3;

// Two words of initial-exec thread-local storage, which a signal handler can read without a call: the thread's
// state, and the way to its counters.
global_asm!(
    ".section .tbss,\"awT\",@nobits",
    ".p2align 3",
    ".globl dlight_thread",
    ".hidden dlight_thread",
    "dlight_thread: .zero 16",
    ".text",
);

#[inline]
pub fn thread_word() -> usize {
    word::<0>()
}

pub fn set_thread_word(word: usize) {
    set_word::<0>(word);
}

/// How far the thread's own counters lie from the shared ones; 0 if it has none.
pub fn counter_shift() -> usize {
    word::<8>()
}

pub fn set_counter_shift(shift: usize) {
    set_word::<8>(shift);
}

/// Where that word is, from the thread pointer.
fn counter_shift_offset() -> i64 {
    let offset: i64;
    // SAFETY: reads the entry that the dynamic linker has filled in.
    unsafe {
        asm!("mov {}, [rip + dlight_thread@GOTTPOFF]", out(reg) offset, options(nostack, readonly, preserves_flags))
    };
    offset + 8
}

#[inline]
fn word<const AT: usize>() -> usize {
    let word;
    // SAFETY: reads a word declared above.
    unsafe {
        asm!("mov {0}, [rip + dlight_thread@GOTTPOFF]", "mov {0}, fs:[{0} + {1}]", out(reg) word, const AT, options(nostack, readonly, preserves_flags));
    }
    word
}

fn set_word<const AT: usize>(word: usize) {
    // SAFETY: writes a word declared above.
    unsafe {
        asm!("mov {0}, [rip + dlight_thread@GOTTPOFF]", "mov fs:[{0} + {2}], {1}", out(reg) _, in(reg) word, const AT, options(nostack))
    };
}

/// A counter of about a nanosecond's grain, which is cheaper to read than a clock.
#[inline]
pub fn cycles() -> u64 {
    // SAFETY: the instruction only reads the counter.
    unsafe { core::arch::x86_64::_rdtsc() }
}

/// The address of glibc's thread descriptor, which tops the thread's stack block.
pub fn thread_descriptor() -> u64 {
    let address;
    // SAFETY: the ABI has the thread pointer point to itself.
    unsafe { asm!("mov {}, fs:[0]", out(reg) address, options(nostack, readonly, preserves_flags)) };
    address
}

/// A call of a hooked function, as the shim leaves it on the stack.
#[repr(C)]
pub struct Call {
    pub site: &'static Site,
    pub arguments: [usize; 6],
    bp: u64,
    return_address: u64,
    pub seventh: usize,
}

impl Call {
    /// The stack pointer at the function's entry.
    pub fn frame(&self) -> u64 {
        (&raw const self.return_address).addr() as u64
    }

    pub fn cursor(&self) -> Cursor {
        Cursor::new(self.site.function, self.frame(), Some(self.bp))
    }

    /// Runs the function as it was called.
    #[inline]
    pub fn proceed(&self) -> usize {
        // SAFETY: these are the target's own arguments.
        unsafe { self.proceed_with(self.arguments) }
    }

    /// # Safety
    /// The arguments must suit the function.
    #[inline]
    pub unsafe fn proceed_with(&self, [a, b, c, d, e, f]: [usize; 6]) -> usize {
        type Original = extern "C" fn(usize, usize, usize, usize, usize, usize, usize) -> usize;
        // SAFETY: `original` is code, and a function ignores arguments beyond its own. It is declared not to
        // unwind so that no frame of ours has a landing pad: exceptions and cancellation pass straight through.
        let original = unsafe { core::mem::transmute::<*const u8, Original>(self.site.original.as_ptr()) };
        original(a, b, c, d, e, f, self.seventh)
    }
}

/// Entered from a site, whose address is in `r10`, in place of the function.
#[unsafe(naked)]
extern "C" fn shim() {
    naked_asm!(
        ".cfi_startproc",
        ".irp register, rbp, r9, r8, rcx, rdx, rsi, rdi, r10, rax",
        "push \\register",
        ".cfi_adjust_cfa_offset 8",
        ".endr",
        "lea rdi, [rsp + 8]",
        "call [r10 + {handler}]",
        "add rsp, 72",
        ".cfi_adjust_cfa_offset -72",
        "ret",
        ".cfi_endproc",
        handler = const core::mem::offset_of!(Site, handler),
    )
}

/// Runs `work` on the stack that ends at `top`.
///
/// # Safety
/// That stack must be unused, and `top` aligned to 16 bytes.
pub unsafe fn on_stack(top: u64, mut work: &mut dyn FnMut()) {
    extern "C" fn run(work: &mut &mut dyn FnMut()) {
        work();
    }
    // SAFETY: `r12` survives the call, and the old stack is untouched meanwhile.
    unsafe {
        asm!("mov r12, rsp", "mov rsp, {}", "call {}", "mov rsp, r12", in(reg) top, sym run, in("rdi") &mut work, out("r12") _, clobber_abi("C"));
    }
}

/// Where a signal interrupted the thread.
pub fn interrupted_at(context: &libc::ucontext_t) -> Cursor {
    use libc::*;
    let order = [
        REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI, REG_RBP, REG_RSP, REG_R8, REG_R9, REG_R10,
        REG_R11, REG_R12, REG_R13, REG_R14, REG_R15, REG_RIP,
    ];
    Cursor::from_registers(Registers::all(
        order.map(|register| context.uc_mcontext.gregs[register as usize] as u64),
    ))
}

/// The number and second argument of the system call that the kernel has wound back to run again, if it
/// has. The instruction leaves its own end in `rcx`.
pub fn restarted_call(context: &libc::ucontext_t) -> Option<(i64, i64)> {
    let register = |name: i32| context.uc_mcontext.gregs[name as usize];
    (register(libc::REG_RCX) == register(libc::REG_RIP) + 2
        && register(libc::REG_R11) == register(libc::REG_EFL))
    .then(|| (register(libc::REG_RAX), register(libc::REG_RSI)))
}

/// Makes such a call fail with `EINTR` instead.
pub fn interrupt_call(context: &mut libc::ucontext_t) {
    context.uc_mcontext.gregs[libc::REG_RIP as usize] += 2;
    context.uc_mcontext.gregs[libc::REG_RAX as usize] = -i64::from(libc::EINTR);
}

#[cfg(panic = "abort")]
pub fn trap() -> ! {
    // SAFETY: raises SIGILL.
    unsafe { asm!("ud2", options(noreturn)) }
}

// The compiler's helpers, private to this library: the target's could be a sanitizer's.
#[cfg(panic = "abort")]
global_asm!(
    ".irp name, memcpy, memmove, memset, memcmp, bcmp, strlen, rust_eh_personality, _Unwind_Resume",
    ".globl \\name",
    ".hidden \\name",
    ".endr",
    ".cfi_startproc",
    // Most copies are a few words, for which `rep movsb` takes too long to start.
    "memcpy: memmove: mov rax, rdi; mov rcx, rdx; mov r8, rdi; sub r8, rsi; cmp r8, rdx; jb 2f",
    "cmp rdx, 512; jb 6f; rep movsb; ret",
    "6: cmp rcx, 8; jb 7f; mov r8, [rsi]; mov [rdi], r8; add rsi, 8; add rdi, 8; sub rcx, 8; jmp 6b",
    "7: jrcxz 8f; mov dl, [rsi]; mov [rdi], dl; inc rsi; inc rdi; dec rcx; jmp 7b",
    "2: mov dl, [rsi + rcx - 1]; mov [rdi + rcx - 1], dl; dec rcx; jnz 2b",
    "8: ret",
    "memset: mov r8, rdi; mov eax, esi; mov rcx, rdx; rep stosb; mov rax, r8; ret",
    "memcmp: bcmp: xor eax, eax; xor ecx, ecx",
    "3: cmp rcx, rdx; je 4f; movzx eax, byte ptr [rdi + rcx]; movzx r8d, byte ptr [rsi + rcx]; inc rcx; sub eax, r8d; jz 3b",
    "4: ret",
    "strlen: mov rax, -1",
    "5: inc rax; cmp byte ptr [rdi + rax], 0; jne 5b; ret",
    "rust_eh_personality: mov eax, 8; ret", // _URC_CONTINUE_UNWIND
    "_Unwind_Resume: ud2",
    ".cfi_endproc",
);
