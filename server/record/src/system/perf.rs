//! A perf event as a timer on one thread's CPU clock, which raises SIGPROF in user code only.

use std::io;

use perf_event_open_sys::bindings::{
    PERF_COUNT_SW_MAX, PERF_COUNT_SW_TASK_CLOCK, PERF_TYPE_SOFTWARE, perf_event_attr,
};
use perf_event_open_sys::ioctls;

use super::checked;
use super::events::{Event, Scope};

pub struct Timer(Event);

/// Asks for an event that does not exist, which is answered at once, and only after the permission check.
pub fn permission() -> io::Result<()> {
    match Event::open(&user_only(u64::from(PERF_COUNT_SW_MAX) + 100), Scope::Thread(0), None) {
        Err(error) if error.raw_os_error() != Some(libc::ENOENT) => Err(error),
        _ => Ok(()),
    }
}

impl Timer {
    /// It does nothing until it is started, and goes away if the thread runs another program.
    pub fn open(tid: u32, period: u64) -> io::Result<Self> {
        let mut attributes = user_only(PERF_COUNT_SW_TASK_CLOCK.into());
        attributes.sample_period = period;
        attributes.set_remove_on_exec(1);
        Event::open(&attributes, Scope::Thread(tid), None).map(Self)
    }

    pub fn start(&self, tid: u32) -> io::Result<()> {
        const F_SETSIG: i32 = 10;
        const F_SETOWN_EX: i32 = 15;
        const F_OWNER_TID: i32 = 0;
        let fd = self.0.fd();
        // SAFETY: the one pointer is to an `f_owner_ex`.
        unsafe {
            checked(libc::fcntl(fd, F_SETSIG, libc::SIGPROF))?;
            checked(libc::fcntl(fd, F_SETOWN_EX, &[F_OWNER_TID, tid as i32]))?;
            checked(libc::fcntl(fd, libc::F_SETFL, libc::O_ASYNC))?;
        }
        self.0.enable()
    }

    pub fn set_period(&self, period: u64) {
        // SAFETY: the call reads the period.
        unsafe { ioctls::PERIOD(self.0.fd(), (&raw const period).expose_provenance() as u64) };
    }
}

fn user_only(config: u64) -> perf_event_attr {
    let mut attributes = perf_event_attr { type_: PERF_TYPE_SOFTWARE, config, ..Default::default() };
    attributes.set_disabled(1);
    attributes.set_exclude_kernel(1);
    attributes.set_exclude_hv(1);
    attributes
}
