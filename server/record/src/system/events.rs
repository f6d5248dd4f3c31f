//! Perf events that sample into buffers, one buffer for each CPU.

use std::io;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};

use perf_event_open_sys::bindings::*;
use perf_event_open_sys::{ioctls, perf_event_open};

use super::buffers::Buffer;
use super::checked;

/// Whose execution an event watches.
#[derive(Clone, Copy)]
pub enum Scope<'a> {
    /// And the threads and processes that it starts from then on.
    Thread(u32),
    Machine,
    Cgroup(&'a std::fs::File),
}

pub struct Event(pub(super) OwnedFd);

impl Event {
    /// With no `cpu`, it follows its thread everywhere.
    pub fn open(attributes: &perf_event_attr, scope: Scope, cpu: Option<u32>) -> io::Result<Self> {
        let mut attributes = *attributes;
        attributes.size = size_of::<perf_event_attr>() as u32;
        let (pid, flags) = match scope {
            Scope::Thread(tid) => (tid as i32, 0),
            Scope::Machine => (-1, 0),
            Scope::Cgroup(folder) => (folder.as_raw_fd(), PERF_FLAG_PID_CGROUP),
        };
        let (cpu, flags) = (cpu.map_or(-1, |cpu| cpu as i32), flags | PERF_FLAG_FD_CLOEXEC);
        // SAFETY: the attributes are whole, and a new descriptor is ours.
        let fd = unsafe {
            OwnedFd::from_raw_fd(checked(perf_event_open(&mut attributes, pid, cpu, -1, flags.into()))?)
        };
        Some(fd).filter(super::launch::can_keep).map(Self).ok_or(io::Error::from_raw_os_error(libc::EMFILE))
    }

    /// Returns the id that its samples carry.
    pub fn write_to(&self, buffer: &Buffer) -> io::Result<u64> {
        let mut id = 0;
        // SAFETY: both are perf events, and the second call writes one word.
        unsafe {
            checked(ioctls::SET_OUTPUT(self.fd(), buffer.fd))?;
            checked(ioctls::ID(self.fd(), &mut id))?;
        }
        Ok(id)
    }

    /// For a tracepoint's event.
    pub fn filter(&self, condition: &std::ffi::CStr) -> io::Result<()> {
        // SAFETY: the call only reads the string.
        checked(unsafe { ioctls::SET_FILTER(self.fd(), condition.as_ptr().cast_mut()) }).map(drop)
    }

    pub fn enable(&self) -> io::Result<()> {
        // SAFETY: the call takes no pointer.
        checked(unsafe { ioctls::ENABLE(self.fd(), 0) }).map(drop)
    }

    /// Its count so far, with that of the threads that inherited it.
    pub fn count(&self) -> u64 {
        let mut count = [0; 8];
        let _ = nix::unistd::read(&self.0, &mut count);
        u64::from_ne_bytes(count)
    }

    pub(super) fn fd(&self) -> i32 {
        self.0.as_raw_fd()
    }
}

/// The attributes that all events which share buffers must agree on, or that give their records one layout.
pub fn attributes(type_: u32, config: u64) -> perf_event_attr {
    let sample_type = PERF_SAMPLE_IDENTIFIER
        | PERF_SAMPLE_TID
        | PERF_SAMPLE_TIME
        | PERF_SAMPLE_ADDR
        | PERF_SAMPLE_PERIOD
        | PERF_SAMPLE_CALLCHAIN
        | PERF_SAMPLE_RAW
        | PERF_SAMPLE_REGS_USER
        | PERF_SAMPLE_STACK_USER;
    let (sample_type, sample_regs_user) = (sample_type.into(), super::arch::SAMPLED_REGISTERS);
    let mut attributes = perf_event_attr {
        type_,
        config,
        sample_type,
        sample_regs_user,
        clockid: libc::CLOCK_MONOTONIC,
        ..Default::default()
    };
    attributes.set_use_clockid(1);
    attributes.set_sample_id_all(1);
    attributes.set_disabled(1);
    attributes.set_exclude_hv(1);
    attributes.set_exclude_kernel(1);
    attributes.set_exclude_callchain_kernel(1);
    attributes
}
