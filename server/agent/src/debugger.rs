//! Under a debugger that the recorder has started. In the debugger's own processes the agent only passes
//! itself on; it comes to life in the program that they trace.

use core::sync::atomic::AtomicBool;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use dlight_wire::launch::{IN_DEBUGGER, RING};
use dlight_wire::sys::{self, Descriptor, Text};

use crate::arch::Call;
use crate::elf::{self, Object};
use crate::environment::{Entries, bytes, list};
use crate::hooks::Batch;
use crate::{exec, modules};

static IS_DEBUGGERS: AtomicBool = AtomicBool::new(false);
static IS_DEBUGGEE: AtomicBool = AtomicBool::new(false);

/// Finds out what this process is. The debugged program's children get entries without the debugger's mark.
///
/// # Safety
/// `arguments` must be the process's argument vector.
pub unsafe fn recognise(entries: Entries, arguments: *mut *mut u8) -> Entries {
    let (start, path) = entries.ring.bytes().split_at_checked(RING.len() + 16).unwrap_or_default();
    let Some(path) = path.strip_prefix(IN_DEBUGGER) else { return entries };
    // gdb starts its program through a shell, which is traced already.
    // SAFETY: the caller's promise.
    let is_shell = unsafe {
        matches!(list(arguments.cast()), &[_, flag, script] if bytes(flag) == b"-c" && bytes(script).starts_with(b"exec "))
    };
    if is_shell || !is_traced() {
        IS_DEBUGGERS.store(true, Relaxed);
        return entries;
    }
    IS_DEBUGGEE.store(true, Relaxed);
    Entries { ring: Text::of(start).and(path), ..entries }
}

pub fn is_debuggers() -> bool {
    IS_DEBUGGERS.load(Relaxed)
}

pub fn is_debuggee() -> bool {
    IS_DEBUGGEE.load(Relaxed)
}

/// All that the agent does in one of the debugger's processes.
pub fn pass_on(libc: &Object) {
    modules::set_program();
    modules::rescan();
    let mut batch = Batch::new();
    exec::hook(&mut batch, libc);
    batch.apply();
}

/// Whether the recorder is to hear of an `exec`. Of the debugger's, it needs only that of a program to debug
/// which the agent cannot enter.
pub fn reports_exec(has_obstacle: bool) -> bool {
    !is_debuggers() || has_obstacle && is_traced()
}

/// A debugger keeps a breakpoint on `_dl_debug_state`. This function is passed too on the way into and out of
/// `dlopen` and `dlclose`, and before a new library's constructors.
pub fn hook_loading(batch: &mut Batch) {
    const NAME: &str = "_dl_catch_exception";
    for function in elf::objects().filter_map(|object| object.function(NAME.as_bytes())) {
        batch.add_function(function, NAME, loading, 0);
    }
}

extern "C" fn loading(call: &Call) -> usize {
    // The dynamic linker's lock is not held at every call. Waiting for this one could deadlock with it.
    static IS_SCANNING: AtomicBool = AtomicBool::new(false);
    let scan = || {
        if !IS_SCANNING.swap(true, Acquire) {
            modules::catch_up();
            IS_SCANNING.store(false, Release);
        }
    };
    scan();
    let result = call.proceed();
    scan();
    result
}

fn is_traced() -> bool {
    const FIELD: &[u8] = b"\nTracerPid:\t";
    let Ok(status) = Descriptor::open(libc::AT_FDCWD, sys::input(c"/proc/self/status"), libc::O_RDONLY)
    else {
        return false;
    };
    let mut buffer = [0; 512];
    let mut places = status.read_at(&mut buffer, 0).windows(FIELD.len() + 1);
    places.any(|place| place.starts_with(FIELD) && place[FIELD.len()] != b'0')
}
