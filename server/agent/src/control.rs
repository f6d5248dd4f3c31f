//! Lets the target steer the recording: by a call of its own, or by a signal that is sent to it.

use core::sync::atomic::AtomicU64;
use core::sync::atomic::Ordering::Relaxed;

use dlight_wire::message::Control;

use crate::{counts, glibc, masks, memory, recorder, signals};

static SIGNALS: AtomicU64 = AtomicU64::new(0);

/// The set of signals that steer the recording. They are never blocked, and never reach the target's handlers.
pub fn signals() -> u64 {
    SIGNALS.load(Relaxed)
}

pub fn take_over() {
    for signal in numbers().into_iter().filter(|signal| (1..=64).contains(signal)) {
        SIGNALS.fetch_or(masks::bit(signal), Relaxed);
        signals::exchange(signal, Some(signals::real_action(signal)));
        signals::install(signal, handle as *const () as usize, libc::SA_RESTART | libc::SA_ONSTACK);
        masks::set_real(libc::SIG_UNBLOCK, masks::bit(signal));
    }
}

/// Carries out a call of `dlight.h`, and returns its result.
pub fn obey(action: u64, name: usize, length: usize) -> usize {
    let ring = recorder::ring();
    let is_readable = action == Control::MARK && memory::is_readable(name as u64 & !7);
    let name = if is_readable {
        // SAFETY: the target passes a name and its length.
        unsafe { core::slice::from_raw_parts(name as *const u8, length.min(1024)) }
    } else {
        &[]
    };
    if action <= Control::MARK && !ring.is_closed() {
        recorder::send_text(recorder::process(), Control { time: glibc::now(), action }, &[name]);
        // The very next call is then traced and counted, or not.
        if action != Control::MARK {
            ring.settings.paused.store((action == Control::PAUSE).into(), Relaxed);
            if counts::is_on() {
                ring.flush();
            }
        }
    }
    0
}

fn numbers() -> [i32; 2] {
    recorder::ring().settings.signals.each_ref().map(|signal| signal.load(Relaxed) as i32)
}

extern "C" fn handle(signal: i32) {
    let action = if signal == numbers()[0] { Control::TOGGLE } else { Control::SNAPSHOT };
    recorder::send(recorder::process(), Control { time: glibc::now(), action });
    recorder::ring().wake_reader();
}
