//! Reads what tracefs says of the kernel's tracepoints.

use std::fs;
use std::io;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};

use dlight_wire::sys;

pub struct TraceFs {
    folder: String,
    _mount: Option<OwnedFd>,
}

impl TraceFs {
    pub fn open() -> io::Result<Self> {
        let folder = "/sys/kernel/tracing".to_owned();
        let Err(error) = fs::read_dir(format!("{folder}/events")) else {
            return Ok(Self { folder, _mount: None });
        };
        let mount = private_mount().map_err(|_| error)?;
        Ok(Self { folder: format!("/proc/self/fd/{}", mount.as_raw_fd()), _mount: Some(mount) })
    }

    /// Each as `group:name`.
    pub fn names(&self) -> io::Result<Vec<String>> {
        Ok(fs::read_to_string(format!("{}/available_events", self.folder))?
            .lines()
            .map(str::to_owned)
            .collect())
    }

    pub fn read(&self, name: &str, file: &str) -> io::Result<String> {
        fs::read_to_string(format!("{}/events/{}/{file}", self.folder, name.replace(':', "/")))
    }

    pub fn id(&self, name: &str) -> io::Result<u64> {
        self.read(name, "id")?.trim().parse().map_err(io::Error::other)
    }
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
