//! Shares SIGPROF with the target. The kernel always has the agent's handler; the target sets and reads
//! an action that exists only here, and gets the signals that are its own.

use core::ffi::c_void;
use core::sync::atomic::Ordering::Relaxed;
use core::sync::atomic::{AtomicU64, AtomicUsize};

use dlight_wire::sys;
use libc::{SIG_DFL, SIG_IGN, SIGPROF, siginfo_t, ucontext_t};

use crate::arch::{self, Call};
use crate::elf::Object;
use crate::hooks::Batch;
use crate::masks::{self, PROF};
use crate::{control, glibc, recorder, sampler, threads};

/// The kernel's `sigaction`.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Action {
    pub handler: usize,
    flags: usize,
    restorer: usize,
    mask: u64,
}

/// By signal; used for SIGPROF and for those that steer the recording.
static TARGETS: [[AtomicUsize; 4]; 65] = [const { [const { AtomicUsize::new(0) }; _] }; _];
/// The signals whose handlers asked for SIGPROF to be blocked, and run without that.
static UNMASKED: AtomicU64 = AtomicU64::new(0);

pub fn hook(batch: &mut Batch, libc: &Object) {
    batch.add(libc, "sigaction", set_action, 0);
}

pub fn take_over() {
    exchange(SIGPROF, Some(real_action(SIGPROF)));
}

pub fn target_handles() -> bool {
    targets(SIGPROF).handler > SIG_IGN
}

/// Returns the target's action for a signal that the agent handles, and replaces it if there is a new one.
pub fn exchange(signal: i32, new: Option<Action>) -> Action {
    let old = targets(signal);
    if let Some(new) = new {
        remember(signal, new);
    }
    if let Some(new) = new.filter(|_| signal == SIGPROF) {
        // The target's handler must find the stack and the restarting that it asked for.
        let wanted = if target_handles() { new.flags as i32 } else { !0 };
        install(
            SIGPROF,
            handle as *const () as usize,
            libc::SA_SIGINFO | wanted & (libc::SA_ONSTACK | libc::SA_RESTART),
        );
    }
    old
}

/// Makes this the target's action, and leaves the kernel's alone.
pub fn remember(signal: i32, action: Action) {
    let words = [action.handler, action.flags, action.restorer, action.mask as usize];
    TARGETS[signal as usize].iter().zip(words).for_each(|(slot, word)| slot.store(word, Relaxed));
}

/// Runs `exec` with SIGPROF ignored if the target ignores it, since the new program inherits that.
pub fn around_exec(exec: impl FnOnce() -> usize) -> usize {
    if targets(SIGPROF).handler != SIG_IGN || real_action(SIGPROF).handler != handle as *const () as usize {
        return exec();
    }
    install(SIGPROF, SIG_IGN, 0);
    let result = exec();
    exchange(SIGPROF, Some(targets(SIGPROF)));
    result
}

fn targets(signal: i32) -> Action {
    let [handler, flags, restorer, mask] = TARGETS[signal as usize].each_ref().map(|word| word.load(Relaxed));
    Action { handler, flags, restorer, mask: mask as u64 }
}

pub fn real_action(signal: i32) -> Action {
    let mut action = Action::default();
    // SAFETY: the call writes one action.
    let _ = unsafe { sys::call(libc::SYS_rt_sigaction, [signal as usize, 0, sys::output(&mut action), 8]) };
    action
}

/// With glibc's return trampoline, which has the unwind rules of a signal frame. The first call learns that from
/// `sigaction`, which is not hooked yet.
pub fn install(signal: i32, handler: usize, flags: i32) {
    const SA_RESTORER: usize = 0x0400_0000;
    static RESTORER: AtomicUsize = AtomicUsize::new(0);
    // SAFETY: zeros are a valid `sigaction`, and the handler is ours or a disposition.
    unsafe {
        if RESTORER.load(Relaxed) == 0 {
            let mut action: libc::sigaction = core::mem::zeroed();
            (action.sa_sigaction, action.sa_flags, *masks::bits(&mut action.sa_mask)) = (handler, flags, !0);
            (glibc::functions().sigaction)(signal, &action, core::ptr::null_mut());
            return RESTORER.store(real_action(signal).restorer, Relaxed);
        }
        let flags = flags as u32 as usize | SA_RESTORER;
        let action = Action { handler, flags, restorer: RESTORER.load(Relaxed), mask: !0 };
        let _ = sys::call(libc::SYS_rt_sigaction, [signal as usize, sys::input(&action), 0, 8]);
    }
}

extern "C" fn set_action(call: &Call) -> usize {
    let [signal, new_at, old_at, ..] = call.arguments;
    if !(1..=64).contains(&(signal as i32)) || !recorder::is_own_process() {
        return call.proceed();
    }
    // SAFETY: the target passes null or a `sigaction` for each, as glibc itself assumes.
    let (mut new, old) =
        unsafe { ((new_at as *const libc::sigaction).as_ref().copied(), old_at as *mut libc::sigaction) };
    let bit = masks::bit(signal as i32);
    if bit & (PROF | control::signals()) != 0 {
        let was = exchange(
            signal as i32,
            new.as_mut().map(|new| Action {
                handler: new.sa_sigaction,
                flags: new.sa_flags as usize,
                restorer: 0,
                mask: *masks::bits(&mut new.sa_mask),
            }),
        );
        // SAFETY: as above.
        if let Some(old) = unsafe { old.as_mut() } {
            (old.sa_sigaction, old.sa_flags, *masks::bits(&mut old.sa_mask)) =
                (was.handler, was.flags as i32, was.mask);
        }
        return 0;
    }
    // Handlers are sampled like other code, unless the target has a SIGPROF handler to keep out of them.
    let mask = new.as_mut().map(|new| masks::bits(&mut new.sa_mask));
    let unmasks =
        mask.filter(|mask| **mask & PROF != 0 && !target_handles()).map(|mask| *mask &= !PROF).is_some();
    // SAFETY: the new action is a copy of the target's.
    let result = unsafe { call.proceed_with([signal, new.as_ref().map_or(0, sys::input), old_at, 0, 0, 0]) };
    if result as i32 == 0 {
        let unmasked = match new {
            Some(_) if unmasks => UNMASKED.fetch_or(bit, Relaxed),
            Some(_) => UNMASKED.fetch_and(!bit, Relaxed),
            None => UNMASKED.load(Relaxed),
        };
        // SAFETY: as above.
        if let Some(old) = unsafe { old.as_mut() }.filter(|_| unmasked & bit != 0) {
            *masks::bits(&mut old.sa_mask) |= PROF;
        }
    }
    result
}

pub extern "C" fn handle(_: i32, info: &mut siginfo_t, context: &mut ucontext_t) {
    let Some(trigger) = sampler::trigger_of(info) else { return pass_on(info, context) };
    if let Some(thread) = threads::current() {
        let stack = thread.signal_stack();
        let is_on_ours = stack.contains(&(sys::input(context) as u64));
        let mut sample = || sampler::sample(thread, trigger, context);
        // SAFETY: a thread that is using our stack handles further signals on it, so it is free now.
        if is_on_ours { sample() } else { unsafe { arch::on_stack(stack.end, &mut sample) } }
    }
    keep_interruption(context);
}

/// When a signal of the target's interrupts a system call and ours is delivered first, the kernel restarts
/// the call by our action. The target's action has to decide instead.
fn keep_interruption(context: &mut ucontext_t) {
    let Some((number, operation)) = arch::restarted_call(context) else { return };
    let is_futex_wait = [libc::FUTEX_WAIT, libc::FUTEX_WAIT_BITSET].contains(&(operation as i32 & 127));
    let never_fails = [
        libc::SYS_clone,
        libc::SYS_clone3,
        libc::SYS_fork,
        libc::SYS_vfork,
        libc::SYS_execve,
        libc::SYS_execveat,
    ];
    if never_fails.contains(&number) || number == libc::SYS_futex && !is_futex_wait {
        return;
    }
    let mut pending = 0u64;
    // SAFETY: the call writes one signal set.
    let _ = unsafe { sys::call(libc::SYS_rt_sigpending, [sys::output(&mut pending), 8]) };
    pending &= !(*masks::bits(&mut context.uc_sigmask) | PROF);
    let mut actions = (1..=64).filter(|signal| pending >> (signal - 1) & 1 == 1).map(real_action);
    if actions
        .find(|action| action.handler > SIG_IGN)
        .is_some_and(|action| action.flags as i32 & libc::SA_RESTART == 0)
    {
        arch::interrupt_call(context);
    }
}

/// Does with a SIGPROF of the target's what the kernel would have done.
fn pass_on(info: &mut siginfo_t, context: &mut ucontext_t) {
    let (action, thread) = (targets(SIGPROF), threads::current());
    let mask = *masks::bits(&mut context.uc_sigmask);
    // If the saved mask blocks it, it came through the temporary mask of a call such as `ppoll`.
    if let Some(thread) = thread.filter(|thread| mask & PROF == 0 && thread.masking.blocks(mask)) {
        thread.masking.defer(thread);
        *masks::bits(&mut context.uc_sigmask) |= PROF;
        return raise_again(info);
    }
    match action.handler {
        SIG_IGN => {}
        SIG_DFL => {
            install(SIGPROF, SIG_DFL, 0);
            raise_again(info);
        }
        handler => {
            let has = |flag| action.flags as i32 & flag != 0;
            if has(libc::SA_RESETHAND) {
                exchange(SIGPROF, Some(Action { handler: SIG_DFL, ..action }));
            }
            let saved = thread.map(|thread| thread.masking.save());
            masks::set_real(
                libc::SIG_SETMASK,
                mask & !PROF | action.mask | if has(libc::SA_NODEFER) { 0 } else { PROF },
            );
            type Handler = extern "C" fn(i32, *mut siginfo_t, *mut c_void);
            // SAFETY: the target installed this handler; one that takes a single argument ignores the rest.
            unsafe {
                core::mem::transmute::<usize, Handler>(handler)(
                    SIGPROF,
                    info,
                    core::ptr::from_mut(context).cast(),
                )
            };
            thread.zip(saved).inspect(|(thread, saved)| thread.masking.restore(*saved));
        }
    }
}

fn raise_again(info: &siginfo_t) {
    let [pid, tid] = [libc::SYS_getpid, libc::SYS_gettid].map(|number| sys::ask(number) as usize);
    let signal = SIGPROF as usize;
    // SAFETY: the calls only read the information. Some of it only the main thread may send to its process.
    let _ = unsafe {
        match info.si_code {
            libc::SI_TKILL => sys::call(libc::SYS_rt_tgsigqueueinfo, [pid, tid, signal, sys::input(info)]),
            _ => sys::call(libc::SYS_rt_sigqueueinfo, [pid, signal, sys::input(info)])
                .or_else(|_| sys::call(libc::SYS_kill, [pid, signal])),
        }
    };
}
