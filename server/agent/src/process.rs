//! The life of a process: its start, its forks, its exit, and the children that it waits for.

use core::sync::atomic::AtomicU64;
use core::sync::atomic::Ordering::Relaxed;

use dlight_wire::message::{Exit, Process, Reaped};
use dlight_wire::ring::Key;
use dlight_wire::sys;

use crate::arch::Call;
use crate::elf::Object;
use crate::hooks::Batch;
use crate::{descriptors, glibc, masks, modules, recorder, threads};

static STACK_TOP: AtomicU64 = AtomicU64::new(0);
/// The CPU time of the children that have been waited for.
static CHILDREN_TOLD: AtomicU64 = AtomicU64::new(0);

pub fn hook(batch: &mut Batch, libc: &Object) {
    batch.add(libc, "_Fork", fork, 0);
    batch.add(libc, "_exit", exit, 0);
    batch.add(libc, "wait4", wait, 0);
    // Before glibc 2.34 `fork` does its own work, and before 2.31 so do these two.
    if libc.function(b"_Fork").is_none() {
        extern "C" fn in_child() {
            forked();
        }
        // SAFETY: it takes three handlers and their library. The first that is registered runs first in a child.
        unsafe { (glibc::functions().__register_atfork)(0, 0, in_child, 0) };
    }
    if glibc::definitions(libc, "waitpid").count() > 1 {
        batch.add(libc, "wait", wait_plainly, 0);
        batch.add(libc, "waitpid", wait_plainly, 1);
    }
}

/// # Safety
/// `arguments` must be the process's argument vector, which is just above its first frame.
pub unsafe fn begin(arguments: *mut *mut u8) {
    let top = arguments.addr() as u64;
    STACK_TOP.store(top, Relaxed);
    let mut limit = [0u64; 2];
    // SAFETY: the call writes one `rlimit`.
    let _ = unsafe { sys::call(libc::SYS_getrlimit, [libc::RLIMIT_STACK as usize, sys::output(&mut limit)]) };
    // The kernel keeps at least this much below the main stack free of other mappings.
    threads::begin_first(announce(0), top.saturating_sub(limit[0].min(1 << 30))..top);
    recorder::ring().wake_reader();
}

pub fn stack_top() -> u64 {
    STACK_TOP.load(Relaxed)
}

pub fn cpu() -> u64 {
    sys::clock(libc::CLOCK_PROCESS_CPUTIME_ID).unwrap_or(0)
}

/// Runs in a child that has its own copy of the memory.
pub fn forked() {
    let mask = masks::set_real(libc::SIG_SETMASK, !0);
    descriptors::forget(0..=u32::MAX);
    if !recorder::ring().is_closed() {
        threads::begin_forked(announce(recorder::process()));
    }
    masks::set_real(libc::SIG_SETMASK, mask);
}

fn announce(forked_from: Key) -> Key {
    let key = recorder::name_process();
    CHILDREN_TOLD.store(children_cpu(), Relaxed);
    let token_address =
        if recorder::shares_pids() { sys::input(&recorder::ring().settings.token) as u64 } else { 0 };
    recorder::send(
        key,
        Process { time: glibc::now(), pid: sys::ask(libc::SYS_getpid), forked_from, token_address },
    );
    modules::announce_all();
    key
}

extern "C" fn fork(call: &Call) -> usize {
    let result = call.proceed();
    if result as i32 == 0 {
        forked();
    }
    result
}

extern "C" fn exit(call: &Call) -> usize {
    if recorder::is_own_process() {
        masks::set_real(libc::SIG_BLOCK, masks::PROF);
        threads::current().inspect(|thread| threads::send_end(thread));
        let children = children_cpu();
        recorder::send(recorder::process(), Exit { time: glibc::now(), cpu: cpu(), children });
    }
    call.proceed()
}

/// Only the parent learns the final CPU time of a child that was killed, or that the agent is not in.
extern "C" fn wait(call: &Call) -> usize {
    let [pid, status_at, options, usage_at, ..] = call.arguments;
    // SAFETY: zeros are a valid `rusage`. The status and usage are read only once the kernel has written them.
    unsafe {
        let (mut own_status, mut own_usage) = (0i32, core::mem::zeroed::<libc::rusage>());
        let status = if status_at == 0 { sys::output(&mut own_status) } else { status_at };
        let usage = if usage_at == 0 { sys::output(&mut own_usage) } else { usage_at };
        let result = call.proceed_with([pid, status, options, usage, 0, 0]);
        if result as i32 > 0 {
            let (status, usage) = (*(status as *const i32), &*(usage as *const libc::rusage));
            tell_reaped(result as u32, status, || {
                CHILDREN_TOLD.fetch_add(sys::cpu_used(usage), Relaxed);
                sys::cpu_used(usage)
            });
        }
        result
    }
}

/// For a call that gives no usage: the child's is what all children's has grown by. The site's detail is the
/// position of the status among the arguments.
extern "C" fn wait_plainly(call: &Call) -> usize {
    let (mut arguments, mut own_status) = (call.arguments, 0i32);
    let status = &mut arguments[call.site.detail as usize];
    *status = if *status == 0 { sys::output(&mut own_status) } else { *status };
    let status = *status as *const i32;
    // SAFETY: the status has room, and is read only once the kernel has written it.
    unsafe {
        let result = call.proceed_with(arguments);
        if result as i32 > 0 {
            let all = children_cpu();
            tell_reaped(result as u32, *status, || all.saturating_sub(CHILDREN_TOLD.fetch_max(all, Relaxed)));
        }
        result
    }
}

fn tell_reaped(pid: u32, status: i32, cpu: impl FnOnce() -> u64) {
    if libc::WIFEXITED(status) || libc::WIFSIGNALED(status) {
        let pid = if recorder::shares_pids() { pid } else { 0 };
        recorder::send(recorder::process(), Reaped { time: glibc::now(), cpu: cpu(), pid: pid.into() });
    }
}

fn children_cpu() -> u64 {
    sys::cpu_used(&sys::usage(libc::RUSAGE_CHILDREN))
}
