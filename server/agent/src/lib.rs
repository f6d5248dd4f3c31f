//! The library that enters the target. It samples and traces, and otherwise leaves no sign of itself.
//!
//! It imports one symbol, the dynamic linker's `_r_debug`, and exports only the way in for a running JVM.
//! Whatever it needs of libc it looks up, so that no interposer and no sanitizer sees it. Only the `agent` profile builds it that way;
//! other profiles link `std` and serve for checking alone.

#![cfg_attr(panic = "abort", no_std)]
#![allow(unsafe_code)]

extern crate alloc;

mod annex;
mod arch;
mod arenas;
mod control;
mod counts;
mod debugger;
mod descriptors;
mod elf;
mod environment;
mod exec;
mod glibc;
mod heap;
mod hooks;
mod io;
mod jvm;
mod listings;
mod locks;
mod masks;
mod memory;
mod modules;
mod patches;
mod probes;
mod process;
mod recorder;
mod runtimes;
mod sampler;
mod signals;
mod stacks;
mod syscall;
mod threads;
mod trace;

use dlight_wire::ring::Settings;

#[used]
#[unsafe(link_section = ".init_array")]
static START: unsafe extern "C" fn(i32, *mut *mut u8, *mut *mut u8) = start;

/// Runs before every other constructor, libc's too, on the process's only thread.
unsafe extern "C" fn start(_: i32, arguments: *mut *mut u8, environment: *mut *mut u8) {
    // SAFETY: the dynamic linker passes the process's own environment.
    let Some(entries) = (unsafe { environment::take(environment) }) else { return };
    // SAFETY: and its own arguments.
    let entries = unsafe { debugger::recognise(entries, arguments) };
    // SAFETY: as above.
    let libc = glibc::find().inspect(|_| unsafe { glibc::start_threads_library(arguments, environment) });
    let Some(sources) = recorder::connect(entries) else { return };
    let Some(libc) = libc else {
        return recorder::refuse(b"it does not use glibc 2.28 or later");
    };
    if debugger::is_debuggers() {
        return debugger::pass_on(libc);
    }
    let mut batch = hooks::Batch::new();
    signals::hook(&mut batch, libc);
    masks::hook(&mut batch, libc);
    threads::hook(&mut batch, libc);
    process::hook(&mut batch, libc);
    exec::hook(&mut batch, libc);
    syscall::hook(&mut batch, libc);
    if batch.has_failed() {
        return recorder::refuse(b"libc's signal, thread or exec functions cannot be hooked");
    }
    modules::hook(&mut batch);
    // SAFETY: these are the process's own vectors, as `take` left them.
    unsafe { runtimes::hook(&mut batch, libc, arguments, environment) };
    if sources & Settings::IO != 0 {
        io::hook(&mut batch, libc);
        descriptors::hook(&mut batch, libc);
    }
    if sources & Settings::LOCKS != 0 {
        locks::hook(&mut batch, libc);
    }
    if sources & Settings::HEAP != 0 {
        heap::hook(&mut batch);
    }
    jvm::hook(&mut batch, libc);
    signals::take_over();
    control::take_over();
    // SAFETY: `arguments` is the process's argument vector.
    unsafe { process::begin(arguments) };
    runtimes::announce();
    batch.apply();
    patches::catch_up();
}
