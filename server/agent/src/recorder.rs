//! The way to the recorder: its ring, and this process's name in it.

use core::sync::atomic::AtomicU32;
use core::sync::atomic::Ordering::Relaxed;

use dlight_wire::launch::RING;
use dlight_wire::message::{self, Message, alone, with_text};
use dlight_wire::ring::{Key, Ring, WhenFull};
use dlight_wire::sys::{self, Descriptor};

use crate::environment::Entries;
use crate::memory::{self, Early};

static CONNECTION: Early<(&'static Ring, Entries)> = Early::new();
static PID: AtomicU32 = AtomicU32::new(0);
static KEY: AtomicU32 = AtomicU32::new(0);

/// Maps the ring, and returns the sources that the recorder wants. It keeps no descriptor.
pub fn connect(entries: Entries) -> Option<u32> {
    let token =
        u64::from_str_radix(str::from_utf8(entries.ring.bytes().get(RING.len()..PATH_START)?).ok()?, 16)
            .ok()?;
    let file = open(sys::input(entries.ring.c_str()) + PATH_START, token)?;
    let address = memory::map(0, size_of::<Ring>(), libc::MAP_SHARED, file.0)?;
    memory::leave_out_of_dumps(address.addr(), size_of::<Ring>());
    // SAFETY: the mapping is never removed, any bytes are a valid ring, and only one thread runs yet.
    unsafe { CONNECTION.set((&*address.cast(), entries)) };
    Some(ring().settings.sources.load(Relaxed))
}

const PATH_START: usize = RING.len() + 16;

/// Opens another of the recorder's descriptors.
pub fn open_beside_ring(descriptor: u32, token: u64) -> Option<Descriptor> {
    let ring = entries().ring.bytes().get(PATH_START..)?;
    let mut path = sys::Text::<64>::of(&ring[..=ring.iter().rposition(|&byte| byte == b'/')?]);
    core::fmt::Write::write_fmt(&mut path, format_args!("{descriptor}")).ok()?;
    open(sys::input(path.c_str()), token)
}

/// The recorder's pid may be another process's by now, so each of its files starts with its token.
fn open(path: usize, token: u64) -> Option<Descriptor> {
    let file = Descriptor::open(libc::AT_FDCWD, path, libc::O_RDWR).ok()?;
    (file.read_at(&mut [0; 8], 0) == token.to_ne_bytes()).then_some(file)
}

/// Whether a program started now could load the agent and open the ring.
pub fn is_in_reach() -> bool {
    let permits = |path, mode: i32| {
        // SAFETY: the call only reads the path.
        unsafe { sys::call(libc::SYS_access, [path, mode as usize]) }.is_ok()
    };
    permits(sys::input(entries().ring.c_str()) + PATH_START, libc::W_OK)
        && permits(sys::input(entries().agent.c_str()), libc::R_OK)
}

#[inline]
pub fn ring() -> &'static Ring {
    CONNECTION.get().0
}

pub fn entries() -> &'static Entries {
    &CONNECTION.get().1
}

/// Gives a new process its key.
pub fn name_process() -> Key {
    PID.store(sys::ask(libc::SYS_getpid), Relaxed);
    KEY.store(ring().new_key(), Relaxed);
    process()
}

pub fn process() -> Key {
    KEY.load(Relaxed)
}

/// False in a child of `vfork` or of a raw `clone`, which must leave the agent's state alone.
pub fn is_own_process() -> bool {
    sys::ask(libc::SYS_getpid) == PID.load(Relaxed)
}

/// Whether pids mean here what they mean to the recorder.
pub fn shares_pids() -> bool {
    sys::pid_namespace() == ring().settings.pid_namespace.load(Relaxed)
}

/// Waits for room if need be.
#[inline]
pub fn send(key: Key, message: impl Message) {
    ring().send(key, &message, alone(), WhenFull::Wait);
}

pub fn send_text(key: Key, message: impl Message, text: &[&[u8]]) {
    ring().send(key, &message, with_text(text), WhenFull::Wait);
}

pub fn notice(text: &[&[u8]]) {
    send_text(process(), message::Notice {}, text);
}

/// Says why the agent does nothing in this process.
pub fn refuse(reason: &[u8]) {
    send_text(0, message::Refused { pid: sys::ask(libc::SYS_getpid).into() }, &[reason]);
}
