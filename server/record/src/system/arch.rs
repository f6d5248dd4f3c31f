//! x86-64's registers, as perf events and ptrace give them.

use dlight_unwind::{Cursor, Registers};

/// `ax` to `ip`, and `r8` to `r15`, in perf's numbering.
pub const SAMPLED_REGISTERS: u64 = 0xff_01ff;

/// A thread's registers in user code, in the order of [`SAMPLED_REGISTERS`].
#[derive(Clone, Copy)]
pub struct UserRegisters(pub [u64; 17]);

impl UserRegisters {
    pub fn of(all: &libc::user_regs_struct) -> Self {
        let libc::user_regs_struct {
            rax,
            rbx,
            rcx,
            rdx,
            rsi,
            rdi,
            rbp,
            rsp,
            rip,
            r8,
            r9,
            r10,
            r11,
            r12,
            r13,
            r14,
            r15,
            ..
        } = *all;
        Self([rax, rbx, rcx, rdx, rsi, rdi, rbp, rsp, rip, r8, r9, r10, r11, r12, r13, r14, r15])
    }

    pub fn cursor(&self) -> Cursor {
        let order = [0, 3, 2, 1, 4, 5, 6, 7, 9, 10, 11, 12, 13, 14, 15, 16, 8];
        Cursor::from_registers(Registers::all(order.map(|index| self.0[index])))
    }

    /// Those of the system call that the thread is making.
    pub fn arguments(&self) -> [u64; 6] {
        [5, 4, 3, 11, 9, 10].map(|index| self.0[index])
    }
}
