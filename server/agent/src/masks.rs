//! Keeps SIGPROF unblocked in every thread, while the target sees the mask that it set.
//!
//! If a SIGPROF of the target's arrives while it believes it blocked, it is blocked in earnest and raised
//! again, and the thread is not sampled until that signal has been taken.

use core::cell::Cell;

use dlight_wire::sys;

use crate::arch::Call;
use crate::elf::Object;
use crate::hooks::Batch;
use crate::threads::{self, Thread};
use crate::{control, recorder, sampler, signals};

pub const PROF: u64 = bit(libc::SIGPROF);
/// The kernel or glibc leaves these out of every mask.
const UNBLOCKABLE: u64 = bit(libc::SIGKILL) | bit(libc::SIGSTOP) | bit(32) | bit(33);

pub const fn bit(signal: i32) -> u64 {
    1 << (signal - 1)
}

#[derive(Default)]
pub struct Masking {
    /// The other signals that were blocked when the target blocked SIGPROF. Returning from a handler
    /// restores a mask unseen; if one of these is unblocked, so is SIGPROF.
    blocked_with: Cell<Option<u64>>,
    deferred: Cell<bool>,
}

pub fn hook(batch: &mut Batch, libc: &Object) {
    batch.add(libc, "pthread_sigmask", set_mask, 0);
    // Since glibc 2.32, this calls that.
    if libc.function(b"pthread_sigmask").is_none() {
        batch.add(libc, "sigprocmask", set_mask, 0);
    }
    batch.add(libc, "sigsuspend", suspend, 0);
    batch.add(libc, "sigtimedwait", take_signal, 0);
}

/// The part of a set that the kernel uses.
pub fn bits(set: &mut libc::sigset_t) -> &mut u64 {
    // SAFETY: a set is an array of words.
    unsafe { &mut *core::ptr::from_mut(set).cast() }
}

/// Returns the mask before.
pub fn set_real(how: i32, set: u64) -> u64 {
    let mut old = 0u64;
    // SAFETY: the call reads one set and writes another.
    let _ = unsafe {
        sys::call(libc::SYS_rt_sigprocmask, [how as usize, sys::input(&set), sys::output(&mut old), 8])
    };
    old
}

/// Runs `exec` with the mask that the target believes in, since the new program inherits it.
pub fn around_exec(exec: impl FnOnce() -> usize) -> usize {
    if !threads::current().is_some_and(|thread| thread.masking.blocks(set_real(libc::SIG_BLOCK, 0))) {
        return exec();
    }
    let real = set_real(libc::SIG_BLOCK, PROF);
    let result = exec();
    set_real(libc::SIG_SETMASK, real);
    result
}

/// Carries out a change of mask. `apply` makes the real change from the addresses of a new and an old
/// set, and returns 0 if it succeeds.
///
/// # Safety
/// `new_at` and `old_at` must each be 0 or the address of a set.
pub unsafe fn change([how, new_at, old_at]: [usize; 3], apply: impl FnOnce(usize, usize) -> usize) -> usize {
    // SAFETY: the caller's promise.
    let new = unsafe { (new_at as *const u64).as_ref() }.copied();
    let kept_open = PROF | control::signals();
    let concerned =
        |thread: &&Thread| new.is_some_and(|new| new & kept_open != 0) || thread.masking.save().is_some();
    let Some(thread) = threads::current().filter(|thread| concerned(thread) && recorder::is_own_process())
    else {
        return apply(new_at, old_at);
    };
    let (masking, how) = (&thread.masking, how as i32);
    let after = |old: u64| match (how, new) {
        (libc::SIG_BLOCK, Some(new)) => old | new,
        (libc::SIG_UNBLOCK, Some(new)) => old & !new,
        (libc::SIG_SETMASK, Some(new)) => new,
        _ => old,
    };
    let before = Masking { blocked_with: masking.blocked_with.clone(), ..Masking::default() };
    if after(PROF) & PROF == 0 {
        // A signal that was deferred arrives during the call.
        masking.restore(None);
    }
    let (mut real_new, mut real_old) = ([0u64; 16], [0u64; 16]);
    real_new[0] = new.unwrap_or(0) & if how == libc::SIG_UNBLOCK { !0 } else { !kept_open };
    let was_deferred = masking.deferred.get();
    let result = apply(new.map_or(0, |_| sys::input(&real_new)), sys::output(&mut real_old));
    if result as i32 != 0 {
        masking.restore(before.save());
        return result;
    }
    let old = real_old[0] | if before.blocks(real_old[0]) { PROF } else { 0 };
    if new.is_some() {
        masking.believe(after(old));
    }
    if was_deferred {
        masking.resume(thread);
    }
    // SAFETY: the caller's promise.
    if let Some(slot) = unsafe { (old_at as *mut u64).as_mut() } {
        *slot = old;
    }
    result
}

impl Masking {
    /// For a thread about to be created.
    pub fn inherit(&self, parent: Option<&Self>) {
        self.restore(parent.and_then(Self::save));
        self.deferred.take();
    }

    pub fn begin(&self) {
        let real = set_real(libc::SIG_BLOCK, 0);
        self.believe(real | if self.blocks(real) { PROF } else { 0 });
        if real & PROF != 0 {
            set_real(libc::SIG_UNBLOCK, PROF);
        }
    }

    /// Whether the target believes SIGPROF blocked, given the real mask.
    pub fn blocks(&self, real: u64) -> bool {
        self.save().is_some_and(|others| others & !real == 0)
    }

    pub fn save(&self) -> Option<u64> {
        self.blocked_with.get()
    }

    pub fn restore(&self, saved: Option<u64>) {
        self.blocked_with.set(saved);
    }

    pub fn defer(&self, thread: &Thread) {
        self.deferred.set(true);
        thread.sampler.defer(thread);
    }

    /// Samples again, unless the target's signal is still pending and defers once more.
    fn resume(&self, thread: &Thread) {
        self.deferred.set(false);
        thread.sampler.arm(true);
        set_real(libc::SIG_UNBLOCK, PROF);
    }

    fn believe(&self, mask: u64) {
        self.restore((mask & PROF != 0).then_some(mask & !(PROF | UNBLOCKABLE | control::signals())));
    }
}

extern "C" fn set_mask(call: &Call) -> usize {
    let [how, new, old, ..] = call.arguments;
    // SAFETY: the target passes null or a set for each, and `change` passes on the same or larger.
    unsafe { change([how, new, old], |new, old| call.proceed_with([how, new, old, 0, 0, 0])) }
}

/// Our signal must not be the one that ends the wait, and the target's must.
extern "C" fn suspend(call: &Call) -> usize {
    // SAFETY: the target passes a set.
    let Some((mask, thread)) = unsafe { (call.arguments[0] as *const u64).as_ref() }.zip(threads::current())
    else {
        return call.proceed();
    };
    let mask = mask | if signals::target_handles() { 0 } else { PROF };
    let saved = thread.masking.blocked_with.take();
    // SAFETY: only the kernel reads the set.
    let result = unsafe { call.proceed_with([sys::input(&mask), 0, 0, 0, 0, 0]) };
    thread.masking.restore(saved);
    result
}

/// Waits again if the signal taken was ours.
extern "C" fn take_signal(call: &Call) -> usize {
    let [set, info_at, timeout, ..] = call.arguments;
    // SAFETY: zeros are a valid `siginfo_t`; the target passes null or room for one.
    unsafe {
        let mut own: libc::siginfo_t = core::mem::zeroed();
        let info = if info_at == 0 { sys::output(&mut own) } else { info_at };
        loop {
            let result = call.proceed_with([set, info, timeout, 0, 0, 0]);
            if result as i32 != libc::SIGPROF {
                return result;
            }
            if sampler::trigger_of(&*(info as *const libc::siginfo_t)).is_none() {
                threads::current()
                    .filter(|thread| thread.masking.deferred.get())
                    .inspect(|thread| thread.masking.resume(thread));
                return result;
            }
        }
    }
}
