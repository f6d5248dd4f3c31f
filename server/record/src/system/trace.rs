//! Stops a thread at each system call, with plain ptrace: unlike a seccomp filter, it ends with the recorder.

use std::io;

use dlight_wire::sys;
use libc::*;

use super::arch::UserRegisters;

pub enum Stop {
    Entry {
        number: i64,
        registers: UserRegisters,
    },
    Exit {
        result: i64,
    },
    /// It has started another program.
    Exec,
    /// It is about to get this signal.
    Signal(i32),
    Other,
}

/// The thread runs on. It and its descendants are stopped at system calls from their next `exec` or birth.
pub fn seize(tid: u32) -> io::Result<()> {
    let options = PTRACE_O_TRACESYSGOOD
        | PTRACE_O_TRACECLONE
        | PTRACE_O_TRACEFORK
        | PTRACE_O_TRACEVFORK
        | PTRACE_O_TRACEEXEC;
    order(PTRACE_SEIZE, tid, options).map(drop).map_err(io::Error::from_raw_os_error)
}

pub fn examine(tid: u32, status: i32) -> Stop {
    const PTRACE_GET_SYSCALL_INFO: usize = 0x420e;
    const NATIVE: u64 = 0xc000_003e;
    if WSTOPSIG(status) != SIGTRAP | 0x80 {
        return match status >> 16 {
            0 => Stop::Signal(WSTOPSIG(status)),
            PTRACE_EVENT_EXEC => Stop::Exec,
            _ => Stop::Other,
        };
    }
    // Its kind and architecture, two registers, and then the call's number or result.
    let mut info = [0u64; 4];
    // SAFETY: each call writes no more than it is given room for, and zeros are valid registers.
    unsafe {
        let _ = sys::call(
            SYS_ptrace,
            [PTRACE_GET_SYSCALL_INFO, tid as usize, size_of_val(&info), sys::output(&mut info)],
        );
        match (info[0] as u8, info[0] >> 32) {
            (1, NATIVE) => {
                let mut all = std::mem::zeroed();
                let _ =
                    sys::call(SYS_ptrace, [PTRACE_GETREGS as usize, tid as usize, 0, sys::output(&mut all)]);
                Stop::Entry { number: info[3] as i64, registers: UserRegisters::of(&all) }
            }
            (2, NATIVE) => Stop::Exit { result: info[3] as i64 },
            _ => Stop::Other,
        }
    }
}

/// Until when a thread runs on.
#[derive(Clone, Copy, PartialEq)]
pub enum Until {
    NextCall,
    NextSignal,
    /// It is traced no more.
    End,
}

/// Lets the thread go on as it would have untraced, with `signal` unless that is 0.
pub fn resume(tid: u32, status: i32, signal: i32, until: Until) {
    let is_group_stop =
        status >> 16 == PTRACE_EVENT_STOP && [SIGSTOP, SIGTSTP, SIGTTIN, SIGTTOU].contains(&WSTOPSIG(status));
    let request = match until {
        Until::End => PTRACE_DETACH,
        _ if is_group_stop => PTRACE_LISTEN,
        Until::NextCall => PTRACE_SYSCALL,
        Until::NextSignal => PTRACE_CONT,
    };
    let _ = order(request, tid, signal);
}

/// The name of another process's socket.
pub fn socket_name(pid: u32, fd: i32) -> Option<String> {
    // SAFETY: neither call takes a pointer, and each new descriptor is ours.
    let copy = unsafe {
        let process = sys::Descriptor(sys::call(SYS_pidfd_open, [pid as usize]).ok()? as i32);
        sys::Descriptor(sys::call(SYS_pidfd_getfd, [process.0 as usize, fd as usize]).ok()? as i32)
    };
    Some(String::from_utf8_lossy(dlight_wire::socket::name(copy.0)?.bytes()).into())
}

fn order(request: u32, tid: u32, data: i32) -> sys::Outcome {
    // SAFETY: these requests take no pointer.
    unsafe { sys::call(SYS_ptrace, [request as usize, tid as usize, 0, data as usize]) }
}
