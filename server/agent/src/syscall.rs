//! Gives calls made through `syscall()` the same treatment as those made through their wrappers.

use core::sync::atomic::Ordering::Relaxed;

use dlight_wire::calls::OPERATIONS;
use dlight_wire::message::Control;
use dlight_wire::ring::Settings;

use crate::arch::Call;
use crate::elf::Object;
use crate::hooks::Batch;
use crate::signals::{self, Action};
use crate::{control, descriptors, exec, io, locks, masks, memory, process, recorder};

pub fn hook(batch: &mut Batch, libc: &Object) {
    batch.add(libc, "syscall", dispatch, recorder::ring().settings.sources.load(Relaxed) as usize);
}

extern "C" fn dispatch(call: &Call) -> usize {
    let [number, a, b, c, d, e] = call.arguments;
    let arguments = [a, b, c, d, e, call.seventh];
    let traces = |source| call.site.detail as u32 & source != 0;
    // Programs probe memory with bad pointers here, and expect an error.
    let are_sets = || d == 8 && [b, c].iter().all(|&at| at == 0 || memory::is_readable(at as u64));
    match number as i64 {
        libc::SYS_futex if traces(Settings::LOCKS) => locks::futex(call, arguments),
        libc::SYS_futex => call.proceed(),
        libc::SYS_close if b == Control::MAGIC && a as i32 == -1 => control::obey(c as u64, d, e),
        libc::SYS_execve => exec::replace(call, libc::AT_FDCWD as usize, a, 3),
        libc::SYS_execveat => exec::replace(call, a, b, 4),
        // SAFETY: the sets are readable, and `change` passes on the same or larger.
        libc::SYS_rt_sigprocmask if are_sets() => unsafe {
            masks::change([a, b, c], |new, old| call.proceed_with([number, a, new, old, d, 0]))
        },
        libc::SYS_rt_sigaction if a as i32 == libc::SIGPROF && are_sets() && recorder::is_own_process() => {
            // SAFETY: the target passes null or an action for each.
            unsafe {
                let old = signals::exchange(libc::SIGPROF, (b as *const Action).as_ref().copied());
                if let Some(slot) = (c as *mut Action).as_mut() {
                    *slot = old;
                }
            }
            0
        }
        libc::SYS_fork | libc::SYS_clone => {
            let result = call.proceed();
            if result == 0 && (number as i64 == libc::SYS_fork || a & libc::CLONE_VM as usize == 0) {
                process::forked();
            }
            result
        }
        _ if !traces(Settings::IO) => call.proceed(),
        libc::SYS_dup2 | libc::SYS_dup3 => descriptors::replacing(call, b as u32..=b as u32),
        libc::SYS_close_range => descriptors::replacing(call, a as u32..=b as u32),
        number => match OPERATIONS.iter().position(|operation| operation.number == number && number >= 0) {
            Some(operation) => io::trace(call, operation, arguments),
            None => call.proceed(),
        },
    }
}
