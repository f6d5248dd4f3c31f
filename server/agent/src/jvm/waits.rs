//! Gives the recorder the stack of each call that may block, since it cannot walk Java frames from outside.
//!
//! A thread spends at most a fiftieth of its time on this. Beyond that, the recorder makes do with the last
//! stack of a call in the same frame.

use dlight_unwind::Space;
use dlight_wire::message::Blocking;
use dlight_wire::ring::Settings;

use super::{is_present, state, wants};
use crate::arch::Call;
use crate::elf::Object;
use crate::hooks::Batch;
use crate::stacks::Local;
use crate::threads::{self, Thread};
use crate::{glibc, recorder, trace};

/// Those that another instrument has hooked already go through [`may_block`] there.
const FUNCTIONS: [&str; 24] = [
    "pthread_cond_wait",
    "pthread_cond_timedwait",
    "pthread_cond_clockwait",
    "sem_wait",
    "sem_timedwait",
    "sem_clockwait",
    "clock_nanosleep",
    "poll",
    "select",
    "epoll_wait",
    "waitid",
    "read",
    "readv",
    "pread64",
    "write",
    "writev",
    "pwrite64",
    "recv",
    "recvfrom",
    "send",
    "accept",
    "connect",
    "fsync",
    "fdatasync",
];

/// Each nanosecond spent on a stack is paid for by this many of the thread's life.
const PRICE: u64 = 50;
/// How much of that may be spent in advance.
const CREDIT: u64 = 2_000_000 * PRICE;

pub fn hook(batch: &mut Batch, libc: &Object) {
    FUNCTIONS.iter().for_each(|name| batch.add(libc, name, blocking, 0));
}

/// For a call whose stack has just been sent as `trail`.
#[inline]
pub fn may_block(thread: Option<&Thread>, call: &Call, trail: u32) {
    if is_present()
        && let Some(thread) = thread.filter(|_| wants(Settings::WAITS))
    {
        let frame = call.frame();
        let return_address = Local::new(thread, frame).word(frame).unwrap_or(0);
        recorder::send(
            thread.key.get(),
            Blocking { time: glibc::now(), frame, return_address, trail: trail.into() },
        );
    }
}

pub fn can_afford(thread: &Thread) -> bool {
    state(thread).paid_until.get() < glibc::now() + CREDIT
}

pub fn paying(thread: &Thread, work: impl FnOnce()) {
    // A thread that loses its CPU meanwhile is not charged for all of that.
    const MOST: u64 = 500_000;
    let (start, paid_until) = (glibc::now(), &state(thread).paid_until);
    work();
    paid_until.set(paid_until.get().max(start) + (glibc::now() - start).min(MOST) * PRICE);
}

extern "C" fn blocking(call: &Call) -> usize {
    let thread = threads::current().filter(|_| is_present() && !recorder::ring().is_closed());
    if let Some(thread) = thread.filter(|thread| can_afford(thread)) {
        paying(thread, || {
            trace::with_stack(Some(thread), call, |trail| may_block(Some(thread), call, trail))
        });
    }
    call.proceed()
}
