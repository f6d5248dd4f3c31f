//! CPU samples, from the thread's tick timer and from the perf timer that the recorder may add.
//!
//! Both raise SIGPROF only on the way back to user code, so neither interrupts a system call.

use core::cell::Cell;
use core::sync::atomic::AtomicBool;
use core::sync::atomic::Ordering::Relaxed;

use dlight_wire::message::{Deferred, Renamed, Sample, alone, with_text};
use dlight_wire::ring::{Settings, WhenFull};
use dlight_wire::sys;

use crate::threads::{self, Thread};
use crate::{arch, glibc, recorder, signals};

#[derive(Default)]
pub struct Sampler {
    timer: Cell<Option<i32>>,
    /// The thread's user time, and its user and system time, by the ticks charged to it.
    ticked: Cell<(u64, u64)>,
    /// Once the perf timer covers user time, the tick covers system time only.
    has_perf_timer: Cell<bool>,
    random: Cell<u32>,
    count: Cell<u32>,
    name: Cell<[u8; 16]>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Trigger {
    Tick,
    Perf,
}

/// The calling thread's clocks, in the kernel's encoding: `CPUCLOCK_PROF` and `CPUCLOCK_VIRT`.
const USER_AND_SYSTEM: i32 = !0 << 3 | 4;
const USER: i32 = USER_AND_SYSTEM | 1;
/// The value that comes with the tick timer's signals.
const COOKIE: usize = 0x646c_6967_6874_2d74;

static GIVEN_UP: AtomicBool = AtomicBool::new(false);

/// For a process whose hooks are missing, where a signal could do harm.
pub fn give_up() {
    GIVEN_UP.store(true, Relaxed);
    threads::current().inspect(|thread| thread.sampler.defer(thread));
}

/// `None` for a SIGPROF that is the target's.
pub fn trigger_of(info: &libc::siginfo_t) -> Option<Trigger> {
    const POLL_IN: i32 = 1;
    const F_GETSIG: usize = 11;
    // SAFETY: `si_code` says which fields are there: a timer's value and a descriptor are at the same place.
    unsafe {
        let value = info.si_value().sival_ptr.addr();
        let owns_descriptor =
            || sys::call(libc::SYS_fcntl, [value as u32 as usize, F_GETSIG]) == Ok(libc::SIGPROF as usize);
        match info.si_code {
            libc::SI_TIMER if value == COOKIE => Some(Trigger::Tick),
            POLL_IN if !(signals::target_handles() && owns_descriptor()) => Some(Trigger::Perf),
            _ => None,
        }
    }
}

/// Runs in the signal handler, with every signal blocked.
pub fn sample(thread: &Thread, trigger: Trigger, context: &libc::ucontext_t) {
    let (sampler, ring, key) = (&thread.sampler, recorder::ring(), thread.key.get());
    if ring.is_closed() {
        return sampler.end();
    }
    let (user, system) = match trigger {
        Trigger::Tick => sampler.weigh_tick(ring.settings.tick_stride.load(Relaxed)),
        Trigger::Perf => {
            if !sampler.has_perf_timer.replace(true) && has_few_signals() {
                sampler.arm(false);
            }
            (0, 0)
        }
    };
    if trigger == Trigger::Tick && user + system == 0 {
        return;
    }
    // SAFETY: only this handler uses the first stack, and it does not nest.
    let stack = unsafe { &mut *thread.stacks[0].get() };
    if stack.update(thread, 0, &arch::interrupted_at(context), WhenFull::Drop) {
        let switches = if sampler.has_perf_timer.get() { 0 } else { threads::switches() };
        // A debugger stops the thread for each signal, which is no rhythm of the program's.
        let switches = switches
            .saturating_sub(u64::from(sampler.count.get()) * u64::from(crate::debugger::is_debuggee()));
        let sample = Sample { time: glibc::now(), cpu: threads::cpu(), user, system, switches };
        ring.send(key, &sample, alone(), WhenFull::Drop);
    }
    let count = sampler.count.replace(sampler.count.get().wrapping_add(1));
    if count < 2 || count % 64 == 0 {
        let name = threads::name();
        if name != sampler.name.get() && ring.send(key, &Renamed {}, with_text(&[&name]), WhenFull::Drop) {
            sampler.name.set(name);
        }
    }
}

impl Sampler {
    pub fn begin(&self, tid: u32, name: [u8; 16]) {
        self.timer.take();
        self.has_perf_timer.take();
        self.count.take();
        self.name.set(name);
        self.random.set(glibc::now() as u32);
        if recorder::ring().settings.sources.load(Relaxed) & Settings::SAMPLES == 0 {
            return;
        }
        self.ticked.set(ticked());
        let mut timer = 0i32;
        // SAFETY: zeros are a valid `sigevent`, and the call writes one timer id.
        let made = unsafe {
            let mut event: libc::sigevent = core::mem::zeroed();
            (event.sigev_notify, event.sigev_notify_thread_id) = (libc::SIGEV_THREAD_ID, tid as i32);
            (event.sigev_signo, event.sigev_value.sival_ptr) = (libc::SIGPROF, COOKIE as _);
            sys::call(
                libc::SYS_timer_create,
                [tick_clock() as usize, sys::input(&event), sys::output(&mut timer)],
            )
        };
        match made {
            Ok(_) => self.timer.set(Some(timer)),
            Err(_) => recorder::notice(&[
                b"some threads got no timer; raise the limit on pending signals (ulimit -i)",
            ]),
        }
        self.arm(true);
    }

    pub fn end(&self) {
        if let Some(timer) = self.timer.take() {
            // SAFETY: the timer is ours.
            let _ = unsafe { sys::call(libc::SYS_timer_delete, [timer as usize]) };
        }
    }

    /// Stops both timers, so that no signal of ours is left pending where the target can see it.
    pub fn defer(&self, thread: &Thread) {
        self.arm(false);
        self.has_perf_timer.set(false);
        recorder::send(thread.key.get(), Deferred {});
        recorder::ring().wake_reader();
    }

    /// An armed timer is due a nanosecond on, which the kernel sees at the thread's next tick.
    pub fn arm(&self, armed: bool) {
        let period = u64::from(armed && !GIVEN_UP.load(Relaxed));
        if let Some(timer) = self.timer.get() {
            // SAFETY: the call reads an `itimerspec`.
            let _ = unsafe {
                sys::call(libc::SYS_timer_settime, [timer as usize, 0, sys::input(&[0, period, 0, period])])
            };
        }
    }

    /// The user and system time that this tick stands for; zeros if it is not to be sampled.
    fn weigh_tick(&self, stride: u32) -> (u64, u64) {
        let now = ticked();
        let before = self.ticked.replace(now);
        let user = now.0.saturating_sub(before.0);
        let system = now.1.saturating_sub(before.1).saturating_sub(user);
        let random =
            self.random.replace(self.random.get().wrapping_mul(1_664_525).wrapping_add(1_013_904_223));
        let weight = if (u64::from(random) * u64::from(stride)) >> 32 == 0 { u64::from(stride) } else { 0 };
        (if self.has_perf_timer.get() { 0 } else { user * weight }, system * weight)
    }
}

fn ticked() -> (u64, u64) {
    (sys::clock(USER).unwrap_or(0), sys::clock(tick_clock()).unwrap_or(0))
}

fn tick_clock() -> i32 {
    if has_few_signals() { USER } else { USER_AND_SYSTEM }
}

fn has_few_signals() -> bool {
    recorder::ring().settings.sources.load(Relaxed) & Settings::FEW_SIGNALS != 0
}
