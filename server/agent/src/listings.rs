//! Sends the recorder what a runtime writes to its perf map or jitdump, in place of those files.
//!
//! In the ring, a piece of code is listed before any sample in it and after every sample in what it
//! replaces. The runtime gets a file in memory, which stays empty, under a number out of the target's way.

use core::sync::atomic::Ordering::{Relaxed, Release};
use core::sync::atomic::{AtomicU64, AtomicUsize};

use dlight_wire::calls::OPERATIONS;
use dlight_wire::message::{Listed, Listing};
use dlight_wire::ring::{MESSAGE_LIMIT, Settings};
use dlight_wire::sys::{self, Descriptor};

use crate::arch::Call;
use crate::elf::Object;
use crate::environment::bytes;
use crate::hooks::{Batch, Handler};
use crate::memory::{self, Early};
use crate::{glibc, io, modules, recorder, runtimes};

/// What becomes of each file that the runtime may write.
pub struct Fates {
    pub jitdump: Fate,
    pub perf_map: Fate,
    pub v8_log: Fate,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Fate {
    /// Written as ever.
    Ignored,
    /// Written, because the user has asked for it, and sent too.
    Copied,
    /// Only sent.
    Taken,
    /// Neither written nor sent.
    Dropped,
}

static FATES: Early<Fates> = Early::new();
/// By descriptor: the file's inode, and in the two lowest bits its format. 0 for the target's own files.
static FILES: [AtomicU64; 1024] = [const { AtomicU64::new(0) }; _];
const V8_LOG: u32 = 3;
const FIRST_DESCRIPTOR: usize = FILES.len() - 64;
const UNTRACED: usize = usize::MAX;

pub fn hook(batch: &mut Batch, libc: &Object, fates: Fates) {
    // SAFETY: the agent is starting.
    unsafe { FATES.set(fates) };
    let traces = recorder::ring().settings.sources.load(Relaxed) & Settings::IO != 0;
    for (name, handler) in [("open64", open as Handler), ("write", write), ("writev", write_parts)] {
        let operation = OPERATIONS.iter().position(|operation| traces && operation.functions.contains(&name));
        batch.add(libc, name, handler, operation.unwrap_or(UNTRACED));
    }
    batch.add(libc, "setvbuf", set_buffer, 0);
    // Once there are threads, growing the table of descriptors waits for milliseconds.
    drop(stand_in());
}

pub fn file_name(path: &[u8]) -> &[u8] {
    path.rsplit(|&byte| byte == b'/').next().unwrap_or_default()
}

extern "C" fn open(call: &Call) -> usize {
    let [path, flags, ..] = call.arguments;
    if !memory::is_readable(path as u64) {
        return pass(call);
    }
    // SAFETY: the target passes a string.
    let name = file_name(unsafe { bytes(path as *const u8) });
    runtimes::see_opening(name);
    let Some(format) = format_of(name).filter(|_| flags as i32 & libc::O_CREAT != 0) else {
        return pass(call);
    };
    let fd = match fate_of(format) {
        Fate::Ignored => return pass(call),
        Fate::Copied => pass(call),
        _ => stand_in().map_or_else(|| pass(call), |file| core::mem::ManuallyDrop::new(file).0 as usize),
    };
    if let Some((slot, inode)) = FILES.get(fd as u32 as usize).zip(inode(fd)) {
        slot.store(inode << 2 | u64::from(format), Relaxed);
        if format != V8_LOG {
            // SAFETY: a call's frame starts with its return address.
            let caller = unsafe { *(call.frame() as *const u64) };
            recorder::send(recorder::process(), Listing { caller, format: format.into() });
        }
    }
    fd
}

extern "C" fn write(call: &Call) -> usize {
    let [fd, start, size, ..] = call.arguments;
    let Some(format) = listing(fd) else { return pass(call) };
    send(format, [start, size]);
    if fate_of(format) == Fate::Copied { call.proceed() } else { size }
}

extern "C" fn write_parts(call: &Call) -> usize {
    let [fd, parts, count, ..] = call.arguments;
    let Some(format) = listing(fd) else { return pass(call) };
    // SAFETY: the runtime passes this many `iovec`s.
    let parts = unsafe { core::slice::from_raw_parts(parts as *const [usize; 2], count as u32 as usize) };
    parts.iter().for_each(|&part| send(format, part));
    if fate_of(format) == Fate::Copied { call.proceed() } else { parts.iter().map(|[_, size]| size).sum() }
}

/// V8 would hold back 2 MB.
extern "C" fn set_buffer(call: &Call) -> usize {
    let stream = call.arguments[0];
    // SAFETY: the target passes a stream, and any stream can do without a buffer.
    unsafe {
        match listing((glibc::functions().fileno)(stream) as usize) {
            Some(Listing::JITDUMP) => call.proceed_with([stream, 0, libc::_IONBF as usize, 0, 0, 0]),
            _ => call.proceed(),
        }
    }
}

/// Does what would have been done without these hooks.
fn pass(call: &Call) -> usize {
    match call.site.detail as usize {
        UNTRACED => call.proceed(),
        operation => io::trace(call, operation, call.arguments),
    }
}

fn format_of(name: &[u8]) -> Option<u32> {
    let is_own = |start: &[u8], end: &[u8]| {
        let number = name.strip_prefix(start).and_then(|rest| str::from_utf8(rest.strip_suffix(end)?).ok());
        number.is_some_and(|number| number.parse() == Ok(sys::ask(libc::SYS_getpid)))
    };
    match name {
        _ if is_own(b"jit-", b".dump") => Some(Listing::JITDUMP),
        _ if is_own(b"perf-", b".map") => Some(Listing::PERF_MAP),
        _ => (name.starts_with(b"isolate-0x") && name.ends_with(b"-v8.log")).then_some(V8_LOG),
    }
}

fn fate_of(format: u32) -> Fate {
    match format {
        Listing::JITDUMP => FATES.get().jitdump,
        Listing::PERF_MAP => FATES.get().perf_map,
        _ => FATES.get().v8_log,
    }
}

/// The format of the file, if it is still one that `open` took.
#[inline]
fn listing(fd: usize) -> Option<u32> {
    let file = FILES.get(fd as u32 as usize)?.load(Relaxed);
    // V8 writes thousands of small pieces, and keeps its file to the end.
    let is_kept = file as u32 & 3 == Listing::JITDUMP && fd as u32 as usize >= FIRST_DESCRIPTOR;
    (is_kept || file != 0 && inode(fd)? << 2 == file & !3).then_some(file as u32 & 3)
}

fn inode(fd: usize) -> Option<u64> {
    sys::status(fd as i32, c"").ok().map(|status| status.st_ino)
}

fn stand_in() -> Option<Descriptor> {
    // SAFETY: the first call only reads the name, and the second takes numbers.
    unsafe {
        let made = sys::call(libc::SYS_memfd_create, [sys::input(c"dlight"), libc::MFD_CLOEXEC as usize]);
        let low = Descriptor(made.ok()? as i32);
        let high =
            sys::call(libc::SYS_fcntl, [low.0 as usize, libc::F_DUPFD_CLOEXEC as usize, FIRST_DESCRIPTOR]);
        Some(high.map_or(low, |fd| Descriptor(fd as i32)))
    }
}

fn send(format: u32, [start, size]: [usize; 2]) {
    if format == V8_LOG || size == 0 {
        return;
    }
    let piece = |bytes: &[u8], omitted: usize| {
        let listed = Listed { time: glibc::now(), format, size: bytes.len() as u32, omitted: omitted as u64 };
        recorder::send_text(recorder::process(), listed, &[bytes]);
    };
    // SAFETY: the runtime is writing these bytes. Of code, which may not be readable yet, none is touched.
    let bytes = || unsafe { core::slice::from_raw_parts(start as *const u8, size) };
    if format == Listing::JITDUMP && is_code(size, bytes) {
        piece(&[], size);
    } else {
        bytes().chunks(8 * (MESSAGE_LIMIT - 8)).for_each(|bytes| piece(bytes, 0));
    }
    // An address in a thread's last stack may mean something else now.
    modules::EPOCH.fetch_add(1, Release);
}

/// Most of a jitdump is copies of code, which the recorder has no use for. V8 and .NET write the fixed part
/// of such a record by itself, then a name, then the code, and all under a lock.
fn is_code<'a>(size: usize, bytes: impl FnOnce() -> &'a [u8]) -> bool {
    const FIXED: usize = 56;
    static LEFT: AtomicUsize = AtomicUsize::new(0);
    static CODE: AtomicUsize = AtomicUsize::new(0);
    let left = LEFT.load(Relaxed);
    if left > 0 {
        LEFT.store(left.saturating_sub(size), Relaxed);
        return size <= left && left <= CODE.load(Relaxed);
    }
    if size == FIXED {
        let (words, _) = bytes().as_chunks();
        let [start, _, _, mapped, address, code, _] =
            core::array::from_fn(|index| usize::from_ne_bytes(words[index]));
        if start as u32 == 0 && mapped == address && (start >> 32).saturating_sub(FIXED) > code {
            LEFT.store((start >> 32) - FIXED, Relaxed);
            CODE.store(code, Relaxed);
        }
    }
    false
}
