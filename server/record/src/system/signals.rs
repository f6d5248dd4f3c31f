//! The signals that the recorder acts on. A handler only notes the signal and wakes the main loop.

use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicPtr, AtomicU32, AtomicU64};

use dlight_wire::ring::Ring;
use nix::sys::signal::{SaFlags, SigAction, SigHandler, SigSet, Signal, sigaction};

static RING: AtomicPtr<Ring> = AtomicPtr::new(std::ptr::null_mut());
static WAKERS: AtomicU32 = AtomicU32::new(0);
static SENT: AtomicU64 = AtomicU64::new(0);
static TYPED: AtomicU64 = AtomicU64::new(0);

/// The signals that have arrived since the last look.
#[derive(Clone, Copy)]
pub struct Arrived {
    sent: u64,
    typed: u64,
}

pub fn listen(signals: impl IntoIterator<Item = Signal>) {
    let action = SigAction::new(SigHandler::SigAction(note), SaFlags::SA_RESTART, SigSet::empty());
    for signal in signals {
        // SAFETY: the handler touches only atomics, and makes one raw system call.
        let _ = unsafe { sigaction(signal, &action) };
        let _ = SigSet::from(signal).thread_unblock();
    }
}

impl Arrived {
    pub fn take() -> Self {
        Self { sent: SENT.swap(0, SeqCst), typed: TYPED.swap(0, SeqCst) }
    }

    /// By another process, and so perhaps to the recorder alone.
    pub fn was_sent(self, signal: Signal) -> bool {
        self.sent >> signal as i32 & 1 == 1
    }

    /// By the terminal, which signals the target too.
    pub fn was_typed(self, signal: Signal) -> bool {
        self.typed >> signal as i32 & 1 == 1
    }
}

/// Once this returns, no handler is using the ring given before.
pub(super) fn wake_through(ring: *mut Ring) {
    RING.store(ring, SeqCst);
    while WAKERS.load(SeqCst) != 0 {
        std::thread::yield_now();
    }
}

/// Ends the main loop's sleep, from any thread or handler.
pub(super) fn wake() {
    WAKERS.fetch_add(1, SeqCst);
    // SAFETY: the ring stays mapped while anything is waking it.
    unsafe { RING.load(SeqCst).as_ref() }.inspect(|ring| ring.wake_reader());
    WAKERS.fetch_sub(1, SeqCst);
}

extern "C" fn note(signal: i32, info: *mut libc::siginfo_t, _: *mut libc::c_void) {
    // SAFETY: the kernel passes the information.
    let is_typed = unsafe { (*info).si_code } == libc::SI_KERNEL;
    if is_typed { &TYPED } else { &SENT }.fetch_or(1 << signal, SeqCst);
    wake();
}
