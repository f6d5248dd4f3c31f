//! Brings the agent into the next program, where it can run there.

use alloc::vec::Vec;
use core::sync::atomic::Ordering::Relaxed;

use dlight_wire::launch::{self, FirstLibrary, Obstacle, PRELOAD, RING};
use dlight_wire::message::{Exec, ExecFailed};
use dlight_wire::sys;

use crate::arch::Call;
use crate::elf::Object;
use crate::environment::{bytes, list};
use crate::hooks::Batch;
use crate::{glibc, masks, memory, process, recorder, signals, threads};

pub fn hook(batch: &mut Batch, libc: &Object) {
    batch.add(libc, "execve", by_path, 0);
    batch.add(libc, "execveat", in_directory, 0);
    batch.add(libc, "fexecve", by_descriptor, 0);
}

/// Carries out an `exec` whose environment is the argument at `position`. An empty path means `directory`.
pub fn replace(call: &Call, directory: usize, path: usize, position: usize) -> usize {
    let run = |environment: usize| {
        let mut arguments = call.arguments;
        arguments[position] = environment;
        // SAFETY: the environment is the target's, or a longer copy of it.
        signals::around_exec(|| masks::around_exec(|| unsafe { call.proceed_with(arguments) }))
    };
    let environment = call.arguments[position];
    if recorder::ring().is_closed() || !memory::is_readable(path as u64 & !7) {
        return run(environment);
    }
    let itself = sys::descriptor_path(directory as i32);
    // SAFETY: the target passes a string and an environment.
    let (name, entries) = unsafe { (bytes(path as *const u8), list(environment as *const _)) };
    let path = if name.is_empty() { sys::input(itself.c_str()) } else { path };
    let has_kernel_engine = recorder::ring().settings.has_kernel_engine.load(Relaxed) != 0;
    let verdict =
        launch::inspect(directory as i32, path, has_kernel_engine).and_then(|first| match entries.last() {
            // SAFETY: as above.
            Some(&last) if unsafe { bytes(last) }.starts_with(RING) => Err(Obstacle::OtherRecorder),
            _ if !recorder::is_in_reach() => Err(Obstacle::RecorderOutOfReach),
            _ => Ok(first),
        });
    let obstacle = verdict.as_ref().err().copied();
    if obstacle == Some(Obstacle::Missing) {
        return run(environment);
    }
    let pid = if recorder::shares_pids() { sys::ask(libc::SYS_getpid) } else { 0 };
    let exec = Exec {
        time: glibc::now(),
        cpu: process::cpu(),
        pid,
        obstacle: obstacle.map_or(0, |obstacle| obstacle as u32),
        tid: sys::ask(libc::SYS_gettid).into(),
    };
    if crate::debugger::reports_exec(obstacle.is_some()) {
        recorder::send_text(recorder::process(), exec, &[name]);
    }
    if obstacle.is_some_and(Obstacle::leaves_outside_open) {
        // The recorder takes over from outside, and has to be ready before the program starts.
        recorder::ring().flush();
    }

    let thread = threads::current();
    let mut scratch = thread.map(|thread| thread.scratch.take()).unwrap_or_default();
    let extended = verdict.ok().and_then(|first| extend(entries, &first, &mut scratch));
    match thread {
        Some(thread) => thread.scratch.set(scratch),
        None => core::mem::forget(scratch),
    }
    let mut result = run(extended.unwrap_or(environment));
    if extended.is_some() && glibc::errno() == libc::E2BIG {
        result = run(environment);
    }
    recorder::send(recorder::process(), ExecFailed { pid: pid.into() });
    result
}

/// Lays out the `LD_PRELOAD` entry and then the new vector, and returns the vector's address.
fn extend(entries: &[*const u8], first: &FirstLibrary, scratch: &mut Vec<usize>) -> Option<usize> {
    // SAFETY: each entry is a string.
    let own = entries.iter().rev().find_map(|&entry| unsafe { bytes(entry) }.strip_prefix(PRELOAD));
    let parts = launch::preload_entry(own.unwrap_or_default(), first, recorder::entries().agent.bytes());
    let (count, words) = dlight_wire::message::with_text(&parts);
    scratch.clear();
    scratch.try_reserve(count + entries.len() + 4).ok()?;
    scratch.extend(words.take(count + 1).map(|word| word as usize));
    scratch.extend(entries.iter().map(|entry| entry.addr()));
    scratch.extend([scratch.as_ptr().addr(), sys::input(recorder::entries().ring.c_str()), 0]);
    Some(sys::input(&scratch[count + 1..]))
}

extern "C" fn by_path(call: &Call) -> usize {
    replace(call, libc::AT_FDCWD as usize, call.arguments[0], 2)
}

extern "C" fn in_directory(call: &Call) -> usize {
    replace(call, call.arguments[0], call.arguments[1], 3)
}

extern "C" fn by_descriptor(call: &Call) -> usize {
    replace(call, call.arguments[0], sys::input(c""), 2)
}
