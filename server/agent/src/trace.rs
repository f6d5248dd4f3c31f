//! What every traced call shares: whether to trace, its stack, and its end.

use core::sync::atomic::Ordering::{Relaxed, SeqCst};
use core::sync::atomic::compiler_fence;

use dlight_unwind::Cursor;
use dlight_wire::message::{CallEnd, TRAILS};
use dlight_wire::ring::{Key, WhenFull};

use crate::arch::Call;
use crate::threads::Thread;
use crate::{glibc, recorder};

#[inline]
pub fn is_on() -> bool {
    recorder::ring().settings.paused.load(Relaxed) == 0 && !recorder::ring().is_closed()
}

#[inline]
pub fn is_on_for(source: u32) -> bool {
    is_on() && recorder::ring().settings.muted.load(Relaxed) & source == 0
}

/// A thread without state borrows its process's key.
#[inline]
pub fn key_of(thread: Option<&Thread>) -> Key {
    thread.map_or_else(recorder::process, |thread| thread.key.get())
}

/// Sends the call's stack, and lets `send` name it by its trail before anything can change it.
#[inline]
pub fn with_stack(thread: Option<&Thread>, call: &Call, send: impl FnOnce(u32)) {
    with_stack_at(thread, &call.cursor(), send);
}

#[inline]
pub fn with_stack_at(thread: Option<&Thread>, cursor: &Cursor, send: impl FnOnce(u32)) {
    let frame = cursor.sp;
    // A trail is in use if a signal handler has interrupted its walk. One whose user is no deeper than
    // this call, on the same stack, was left by `longjmp`.
    let free = thread.and_then(|thread| {
        let (low, high) = thread.stack.get();
        let is_free = |user: u64| user == 0 || low <= user && user <= frame && frame < high;
        Some((thread, (1..TRAILS).find(|&trail| is_free(thread.walkers[trail].get()))?))
    });
    let Some((thread, trail)) = free else { return send(TRAILS as u32) };
    let abandoned = thread.walkers[trail].replace(frame) != 0;
    compiler_fence(SeqCst);
    // SAFETY: `walkers` gives this call the stack to itself. An abandoned one may be half changed, so it is
    // replaced without being read.
    let stack = unsafe {
        if abandoned {
            thread.stacks[trail].get().write(Default::default());
        }
        &mut *thread.stacks[trail].get()
    };
    let sent = stack.update(thread, trail as u32, cursor, WhenFull::Wait);
    send(if sent { trail } else { TRAILS } as u32);
    compiler_fence(SeqCst);
    thread.walkers[trail].set(0);
}

/// The end of a call that has just returned and moved no data.
pub fn end_of(call: &Call) -> CallEnd {
    CallEnd { time: glibc::now(), frame: call.frame(), result: 0, offset: -1, second_offset: -1 }
}
