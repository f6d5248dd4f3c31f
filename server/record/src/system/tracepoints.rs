//! Finds the ids of the kernel's tracepoints.

use std::fs;
use std::io;
use std::os::fd::{FromRawFd, OwnedFd};

use dlight_wire::sys;

/// `name` is such as `raw_syscalls/sys_enter`.
pub fn id(name: &str) -> io::Result<u64> {
    let read = |folder: &str| fs::read_to_string(format!("{folder}/events/{name}/id"));
    let text = read("/sys/kernel/tracing").or_else(|error| {
        let mount = private_mount().map_err(|_| error)?;
        read(&format!("/proc/self/fd/{}", std::os::fd::AsRawFd::as_raw_fd(&mount)))
    })?;
    text.trim().parse().map_err(io::Error::other)
}

/// A mount of tracefs that is in no namespace, and goes with its descriptor.
fn private_mount() -> Result<OwnedFd, i32> {
    const CLOEXEC: usize = 1;
    const FSCONFIG_CMD_CREATE: usize = 6;
    // SAFETY: the one pointer is to a string, and each new descriptor is ours.
    unsafe {
        let context = sys::Descriptor(sys::call(libc::SYS_fsopen, [sys::input(c"tracefs"), CLOEXEC])? as i32);
        sys::call(libc::SYS_fsconfig, [context.0 as usize, FSCONFIG_CMD_CREATE])?;
        Ok(OwnedFd::from_raw_fd(sys::call(libc::SYS_fsmount, [context.0 as usize, CLOEXEC])? as i32))
    }
}
