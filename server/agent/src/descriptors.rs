//! Tells the recorder what a descriptor is, the first time that it is used. Asking the kernel then covers
//! descriptors that were inherited, duplicated, received or opened relative to a directory alike.

use core::ops::RangeInclusive;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use core::sync::atomic::{AtomicU8, AtomicU32};

use dlight_wire::message::Descriptor;
use dlight_wire::ring::Key;
use dlight_wire::socket;
use dlight_wire::sys::{self, Text};

use crate::arch::Call;
use crate::elf::Object;
use crate::hooks::Batch;
use crate::recorder;

const UNKNOWN: u8 = 0;
const DESCRIBED: u8 = 1;
/// Described, and found to have no position.
const STREAM: u8 = 2;

/// A descriptor past the end is described at every use.
static STATES: [AtomicU8; 1 << 20] = [const { AtomicU8::new(UNKNOWN) }; _];
static HIGHEST: AtomicU32 = AtomicU32::new(0);

/// Stands for the descriptor in a description of what one call was aimed at.
pub const THIS_CALL: i32 = -1;

pub fn hook(batch: &mut Batch, libc: &Object) {
    batch.add(libc, "dup2", duplicate, 0);
    batch.add(libc, "dup3", duplicate, 0);
    batch.add(libc, "close_range", close_range, 0);
}

/// Carries out a call after which these descriptors are no longer what they were.
pub fn replacing(call: &Call, descriptors: RangeInclusive<u32>) -> usize {
    // Before, because another thread may get the number at once; after, because one may use it meanwhile.
    forget(descriptors.clone());
    let result = call.proceed();
    forget(descriptors);
    result
}

/// Harmless in a child of `vfork`: its parent only describes them again.
pub fn forget(descriptors: RangeInclusive<u32>) {
    let known = *descriptors.start()..=HIGHEST.load(Relaxed).min(*descriptors.end());
    known.filter_map(|fd| STATES.get(fd as usize)).for_each(|state| state.store(UNKNOWN, Release));
}

/// False in a child of `vfork`, whose descriptors must not be taken for its parent's.
#[inline]
pub fn make_known(key: Key, fd: i32) -> bool {
    fd < 0 || STATES.get(fd as usize).is_some_and(|state| state.load(Acquire) != UNKNOWN) || describe(key, fd)
}

#[inline(never)]
pub fn describe(key: Key, fd: i32) -> bool {
    if !recorder::is_own_process() {
        return false;
    }
    let mut name = Text::<4096>::EMPTY;
    name.push_link(sys::descriptor_path(fd).c_str());
    let peer = name.bytes().starts_with(b"socket:").then(|| socket::name(fd)).flatten();
    send(key, fd, peer.as_ref().map_or(name.bytes(), Text::bytes));
    true
}

/// For a descriptor that `openat` has just returned. Programs that walk a tree open one name at a time,
/// without following links, and then the kernel need not be asked.
pub fn describe_opened(key: Key, fd: i32, folder: i32, name: &[u8], flags: i32) {
    let is_plain = flags & libc::O_NOFOLLOW != 0 && !name.contains(&b'/') && !name.starts_with(b".");
    if is_plain && folder >= 0 && recorder::is_own_process() && make_known(key, folder) {
        send_in(key, fd, folder, name);
    } else {
        describe(key, fd);
    }
}

/// Names `subject` by an address that was used on the socket `fd`.
pub fn describe_peer(key: Key, subject: i32, fd: i32, address: &[u8]) {
    socket::name_at(fd, address).inspect(|name| send(key, subject, name.bytes()));
}

/// Names the file that an open failed on.
#[inline(never)]
pub fn describe_path(key: Key, directory: i32, path: &[u8]) {
    let mut name = Text::<4096>::EMPTY;
    name.push_path(directory, path);
    send(key, THIS_CALL, name.bytes());
}

/// Where `bytes` were just moved, or -1. The kernel is asked, because other threads, processes and
/// descriptors share the position.
#[inline]
pub fn offset_before(fd: i32, bytes: i64) -> i64 {
    let state = STATES.get(fd as usize);
    if state.is_some_and(|state| state.load(Relaxed) == STREAM) {
        return -1;
    }
    // SAFETY: this seek moves nothing.
    match unsafe { sys::call(libc::SYS_lseek, [fd as usize, 0, libc::SEEK_CUR as usize]) } {
        Ok(position) if position as i64 >= bytes => position as i64 - bytes,
        _ => {
            state.inspect(|state| _ = state.compare_exchange(DESCRIBED, STREAM, Relaxed, Relaxed));
            -1
        }
    }
}

fn send(key: Key, fd: i32, name: &[u8]) {
    send_in(key, fd, -1, name);
}

fn send_in(key: Key, fd: i32, folder: i32, name: &[u8]) {
    recorder::send_text(key, Descriptor { fd, folder }, &[name]);
    if let Some(state) = STATES.get(fd as usize).filter(|_| !name.is_empty()) {
        HIGHEST.fetch_max(fd as u32, Relaxed);
        state.store(DESCRIBED, Release);
    }
}

extern "C" fn duplicate(call: &Call) -> usize {
    replacing(call, call.arguments[1] as u32..=call.arguments[1] as u32)
}

extern "C" fn close_range(call: &Call) -> usize {
    replacing(call, call.arguments[0] as u32..=call.arguments[1] as u32)
}
