//! A perf event as a timer on one thread's CPU clock, which raises SIGPROF in user code only.

use std::io;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};

use perf_event_open_sys::bindings::{
    PERF_COUNT_SW_TASK_CLOCK, PERF_FLAG_FD_CLOEXEC, PERF_TYPE_SOFTWARE, perf_event_attr,
};
use perf_event_open_sys::{ioctls, perf_event_open};

pub struct Timer(OwnedFd);

impl Timer {
    /// It does nothing until it is started, and goes away if the thread runs another program.
    pub fn open(tid: u32, period: u64) -> io::Result<Self> {
        let (size, config) = (size_of::<perf_event_attr>() as u32, PERF_COUNT_SW_TASK_CLOCK.into());
        let mut attributes =
            perf_event_attr { size, type_: PERF_TYPE_SOFTWARE, config, ..Default::default() };
        attributes.sample_period = period;
        attributes.set_disabled(1);
        attributes.set_exclude_kernel(1);
        attributes.set_exclude_hv(1);
        attributes.set_remove_on_exec(1);
        // SAFETY: the attributes are whole, and a new descriptor is ours.
        unsafe {
            let fd =
                checked(perf_event_open(&mut attributes, tid as i32, -1, -1, PERF_FLAG_FD_CLOEXEC.into()))?;
            Some(OwnedFd::from_raw_fd(fd))
                .filter(super::launch::can_keep)
                .map(Self)
                .ok_or(io::Error::from_raw_os_error(libc::EMFILE))
        }
    }

    pub fn start(&self, tid: u32) -> io::Result<()> {
        const F_SETSIG: i32 = 10;
        const F_SETOWN_EX: i32 = 15;
        const F_OWNER_TID: i32 = 0;
        let fd = self.0.as_raw_fd();
        // SAFETY: the one pointer is to an `f_owner_ex`.
        unsafe {
            checked(libc::fcntl(fd, F_SETSIG, libc::SIGPROF))?;
            checked(libc::fcntl(fd, F_SETOWN_EX, &[F_OWNER_TID, tid as i32]))?;
            checked(libc::fcntl(fd, libc::F_SETFL, libc::O_ASYNC))?;
            checked(ioctls::ENABLE(fd, 0)).map(drop)
        }
    }

    pub fn set_period(&self, period: u64) {
        // SAFETY: the call reads the period.
        unsafe { ioctls::PERIOD(self.0.as_raw_fd(), (&raw const period).expose_provenance() as u64) };
    }
}

fn checked(result: i32) -> io::Result<i32> {
    if result < 0 { Err(io::Error::last_os_error()) } else { Ok(result) }
}
