//! System calls made without libc, so that they touch no `errno`, take no lock and meet no hook.

use core::ffi::CStr;

use crate::arch;

/// A system call's result, or its error number.
pub type Outcome = Result<usize, i32>;

/// Makes a system call with up to six arguments.
///
/// # Safety
/// The arguments must be what that call requires.
#[inline]
pub unsafe fn call<const N: usize>(number: i64, arguments: [usize; N]) -> Outcome {
    let all = core::array::from_fn(|index| arguments.get(index).copied().unwrap_or(0));
    // SAFETY: the caller vouches for the arguments.
    match unsafe { arch::system_call(number, all) } {
        error @ -4095..0 => Err(-error as i32),
        value => Ok(value as usize),
    }
}

/// Makes a system call that takes no pointer and frees nothing, such as `getpid`.
pub fn ask(number: i64) -> u32 {
    // SAFETY: with zeros for arguments, a call can write to no memory.
    unsafe { call(number, []) }.unwrap_or(0) as u32
}

/// The address of what a system call reads.
pub fn input<T: ?Sized>(value: &T) -> usize {
    core::ptr::from_ref(value).cast::<u8>().expose_provenance()
}

/// The address of what a system call writes.
pub fn output<T: ?Sized>(value: &mut T) -> usize {
    core::ptr::from_mut(value).cast::<u8>().expose_provenance()
}

/// Reads a clock, in nanoseconds.
pub fn clock(id: i32) -> Option<u64> {
    let mut time = [0u64; 2];
    // SAFETY: `time` has the layout of a `timespec`.
    unsafe { call(libc::SYS_clock_gettime, [id as usize, output(&mut time)]) }.ok()?;
    Some(time[0] * 1_000_000_000 + time[1])
}

/// `who` is `RUSAGE_THREAD` or its like.
pub fn usage(who: i32) -> libc::rusage {
    // SAFETY: zeros are a valid `rusage`, and the call writes no more than one.
    unsafe {
        let mut usage = core::mem::zeroed();
        let _ = call(libc::SYS_getrusage, [who as usize, output(&mut usage)]);
        usage
    }
}

/// User and system time together, in nanoseconds.
pub fn cpu_used(usage: &libc::rusage) -> u64 {
    [usage.ru_utime, usage.ru_stime]
        .iter()
        .map(|time| time.tv_sec as u64 * 1_000_000_000 + time.tv_usec as u64 * 1000)
        .sum()
}

/// The status of `path`, or of `directory` itself if the path is empty.
pub fn status(directory: i32, path: &CStr) -> Result<libc::stat, i32> {
    // SAFETY: all zeros is a valid `stat`, and the call writes no more than one.
    unsafe {
        let mut status: libc::stat = core::mem::zeroed();
        let flags = libc::AT_EMPTY_PATH as usize;
        call(libc::SYS_newfstatat, [directory as usize, input(path), output(&mut status), flags])?;
        Ok(status)
    }
}

/// Names the calling process's pid namespace; 0 without `/proc`.
pub fn pid_namespace() -> u64 {
    status(libc::AT_FDCWD, c"/proc/self/ns/pid").map_or(0, |status| status.st_ino)
}

/// An open descriptor, closed on drop.
pub struct Descriptor(pub i32);

impl Descriptor {
    /// `path` is only handed to the kernel, so it may be any address.
    pub fn open(directory: i32, path: usize, access: i32) -> Result<Self, i32> {
        let flags = access | libc::O_CLOEXEC | libc::O_NONBLOCK | libc::O_NOCTTY;
        // SAFETY: the kernel checks the path's address, and writes nothing.
        unsafe { call(libc::SYS_openat, [directory as usize, path, flags as usize]) }
            .map(|fd| Self(fd as i32))
    }

    pub fn read_at<'a>(&self, buffer: &'a mut [u8], offset: u64) -> &'a [u8] {
        let arguments = [self.0 as usize, output(buffer), buffer.len(), offset as usize];
        // SAFETY: the call writes within `buffer`.
        &buffer[..unsafe { call(libc::SYS_pread64, arguments) }.unwrap_or(0)]
    }
}

impl Drop for Descriptor {
    fn drop(&mut self) {
        // SAFETY: the descriptor is ours.
        let _ = unsafe { call(libc::SYS_close, [self.0 as usize]) };
    }
}

/// A short byte string on the stack. What does not fit is cut off.
pub struct Text<const N: usize> {
    bytes: [u8; N],
    len: usize,
}

impl<const N: usize> Text<N> {
    pub const EMPTY: Self = Self { bytes: [0; N], len: 0 };

    pub fn of(bytes: &[u8]) -> Self {
        Self::EMPTY.and(bytes)
    }

    pub fn and(mut self, more: &[u8]) -> Self {
        self.push(more);
        self
    }

    pub fn push(&mut self, more: &[u8]) {
        let count = more.len().min(N - 1 - self.len);
        self.bytes[self.len..][..count].copy_from_slice(&more[..count]);
        self.len += count;
    }

    /// Appends the target of a symbolic link.
    pub fn push_link(&mut self, link: &CStr) {
        let room = &mut self.bytes[self.len..N - 1];
        // SAFETY: the call writes within `room`.
        self.len += unsafe { call(libc::SYS_readlink, [input(link), output(room), room.len()]) }.unwrap_or(0);
    }

    /// Appends `path`, after the path of `directory` if it is relative.
    pub fn push_path(&mut self, directory: i32, path: &[u8]) {
        if !path.starts_with(b"/") {
            self.push_link(descriptor_path(directory).c_str());
            self.push(if self.bytes().ends_with(b"/") { b"" } else { b"/" });
        }
        self.push(path.strip_prefix(b"./").unwrap_or(path));
    }

    pub fn bytes(&self) -> &[u8] {
        &self.bytes[..self.len]
    }

    pub fn c_str(&self) -> &CStr {
        CStr::from_bytes_until_nul(&self.bytes).unwrap_or_default()
    }
}

impl<const N: usize> core::fmt::Write for Text<N> {
    fn write_str(&mut self, text: &str) -> core::fmt::Result {
        self.push(text.as_bytes());
        Ok(())
    }
}

/// The link by which the calling thread can reopen or name a descriptor, or its folder for `AT_FDCWD`.
pub fn descriptor_path(fd: i32) -> Text<40> {
    if fd == libc::AT_FDCWD {
        return Text::of(b"/proc/thread-self/cwd");
    }
    Text::of(b"/proc/thread-self/fd/").and(itoa::Buffer::new().format(fd).as_bytes())
}

pub fn until_nul(bytes: &[u8]) -> &[u8] {
    CStr::from_bytes_until_nul(bytes).map_or(bytes, CStr::to_bytes)
}
