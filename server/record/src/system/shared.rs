//! Makes the ring, and files in memory that descendants can open through `/proc`.

use std::ffi::CStr;
use std::fs::{File, Permissions};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use dlight_wire::launch::RING;
use dlight_wire::ring::Ring;
use dlight_wire::sys;
use nix::fcntl::{FcntlArg, SealFlag, fcntl};
use nix::sys::memfd::{MFdFlags, memfd_create};

pub struct SharedRing {
    ring: *mut Ring,
    _file: File,
    /// The environment entry that leads the agent here.
    pub entry: Vec<u8>,
}

pub fn memory_file(name: &CStr) -> io::Result<(File, PathBuf)> {
    let file = File::from(memfd_create(name, MFdFlags::MFD_CLOEXEC | MFdFlags::MFD_ALLOW_SEALING)?);
    file.set_permissions(Permissions::from_mode(0o600))?;
    // `/proc` may belong to an outer pid namespace, so it is asked what it calls this process.
    let path = PathBuf::from("/proc")
        .join(std::fs::read_link("/proc/self")?)
        .join(format!("fd/{}", file.as_raw_fd()));
    Ok((file, path))
}

/// One whose size the target cannot change.
pub fn sealed_file(name: &CStr, size: u64) -> io::Result<(File, PathBuf)> {
    let (file, path) = memory_file(name)?;
    file.set_len(size)?;
    fcntl(&file, FcntlArg::F_ADD_SEALS(SealFlag::F_SEAL_SHRINK | SealFlag::F_SEAL_GROW))?;
    Ok((file, path))
}

impl SharedRing {
    pub fn new() -> io::Result<Self> {
        let (file, path) = sealed_file(c"dlight-ring", size_of::<Ring>() as u64)?;
        let access = libc::PROT_READ | libc::PROT_WRITE;
        // SAFETY: a new mapping replaces nothing.
        let ring = unsafe {
            libc::mmap(std::ptr::null_mut(), size_of::<Ring>(), access, libc::MAP_SHARED, file.as_raw_fd(), 0)
        };
        if ring == libc::MAP_FAILED {
            return Err(io::Error::last_os_error());
        }
        let token = super::random();
        let entry = [RING, format!("{token:016x}").as_bytes(), path.as_os_str().as_bytes()].concat();
        let shared = Self { ring: ring.cast(), _file: file, entry };
        shared.get().settings.token.store(token, Relaxed);
        shared.get().settings.pid_namespace.store(sys::pid_namespace(), Relaxed);
        hold(&shared.get().settings.owner);
        super::signals::wake_through(shared.ring);
        Ok(shared)
    }

    pub fn get(&self) -> &Ring {
        // SAFETY: the mapping lives as long as `self`, its file cannot shrink, and a ring is all atomics.
        unsafe { &*self.ring }
    }
}

/// Has the kernel mark the word if this thread dies, so that the target never waits for a dead recorder.
/// Unlike a robust mutex, the list stays out of the target's reach.
fn hold(word: &AtomicU32) {
    // The list's head (its first entry, the word's distance from an entry, nothing pending), then its one entry.
    let list = Box::leak(Box::new([0usize; 4]));
    let (head, entry) = (sys::input(&list[0]), sys::input(&list[3]));
    *list = [entry, sys::input(word).wrapping_sub(entry), 0, head];
    word.store(sys::ask(libc::SYS_gettid), Relaxed);
    // SAFETY: the list lives for good, and this thread uses no robust mutex of glibc's, whose list it replaces.
    let _ = unsafe { sys::call(libc::SYS_set_robust_list, [sys::input(list), 3 * size_of::<usize>()]) };
}

impl Drop for SharedRing {
    fn drop(&mut self) {
        super::signals::wake_through(std::ptr::null_mut());
        // SAFETY: no borrow of the ring outlives `self`, and signal handlers have let go of it.
        unsafe { libc::munmap(self.ring.cast(), size_of::<Ring>()) };
    }
}
