//! Shared, immutable bytes, most often a mapped file. All of the crate's `unsafe` is here.
//!
//! Reading a mapped page that a truncation has removed raises SIGBUS. A handler puts zeros in the
//! mapping's place, which every parser here takes for damaged input.

use std::ffi::{c_int, c_void};
use std::fs::File;
use std::ops::Deref;
use std::os::unix::fs::FileExt;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, OnceLock};
use std::{fmt, io, mem, ptr};

use memmap2::{Mmap, MmapMut};

/// A cheaply cloned window on some [`Bytes`].
pub type Reader = gimli::EndianReader<gimli::LittleEndian, Bytes>;

#[derive(Clone)]
pub struct Bytes(Arc<Storage>);

/// Files up to this size are copied, which costs about as much as mapping them and outlasts an overwrite.
pub const COPY_LIMIT: u64 = 1 << 20;

pub fn from_vec(bytes: Vec<u8>) -> Reader {
    share(Storage::Heap(bytes))
}

pub fn from_memory(memory: MmapMut) -> Reader {
    share(Storage::Memory(memory))
}

pub fn from_file(file: &File, length: u64) -> io::Result<Reader> {
    if length > COPY_LIMIT {
        return map(file);
    }
    let mut bytes = vec![0; length as usize];
    file.read_exact_at(&mut bytes, 0)?;
    Ok(from_vec(bytes))
}

pub fn map(file: &File) -> io::Result<Reader> {
    // SAFETY: the bytes are only ever parsed as untrusted input, with bounds checks, so a change to the
    // file yields wrong values at worst, and `Guard` covers pages that go away.
    let map = unsafe { Mmap::map(file)? };
    let guard = Guard::new(&map).ok_or_else(|| io::Error::other("too many files are mapped"))?;
    Ok(share(Storage::File { _guard: guard, map }))
}

enum Storage {
    Heap(Vec<u8>),
    Memory(MmapMut),
    // The guard comes first so that it is dropped while the addresses are still ours.
    File { _guard: Guard, map: Mmap },
}

fn share(storage: Storage) -> Reader {
    Reader::new(Bytes(Arc::new(storage)), gimli::LittleEndian)
}

impl Deref for Bytes {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        match &*self.0 {
            Storage::Heap(bytes) => bytes,
            Storage::Memory(memory) => memory,
            Storage::File { map, .. } => map,
        }
    }
}

impl fmt::Debug for Bytes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} bytes", self.len())
    }
}

// SAFETY: the storage sits behind an `Arc` and is never changed, so its bytes stay where they are.
unsafe impl gimli::StableDeref for Bytes {}
// SAFETY: a clone shares that same storage.
unsafe impl gimli::CloneStableDeref for Bytes {}

/// An entry in [`GUARDED`], held for as long as its mapping lives.
struct Guard(&'static Slot);

/// Free while `start` is 0, and ignored by the handler while `length` is.
struct Slot {
    start: AtomicUsize,
    length: AtomicUsize,
}

static GUARDED: [Slot; 16384] =
    [const { Slot { start: AtomicUsize::new(0), length: AtomicUsize::new(0) } }; _];
static PREVIOUS_ACTION: OnceLock<libc::sigaction> = OnceLock::new();

impl Guard {
    fn new(map: &Mmap) -> Option<Self> {
        PREVIOUS_ACTION.get_or_init(install_handler);
        let start = map.as_ptr() as usize;
        let slot =
            GUARDED.iter().find(|slot| slot.start.compare_exchange(0, start, SeqCst, SeqCst).is_ok())?;
        slot.length.store(map.len(), SeqCst);
        Some(Self(slot))
    }
}

impl Drop for Guard {
    fn drop(&mut self) {
        self.0.length.store(0, SeqCst);
        self.0.start.store(0, SeqCst);
    }
}

fn install_handler() -> libc::sigaction {
    // SAFETY: all zeros is a valid `sigaction`, and the handler has the signature that SA_SIGINFO calls for.
    unsafe {
        let mut action: libc::sigaction = mem::zeroed();
        let mut previous = mem::zeroed();
        action.sa_sigaction = on_bus_error as *const () as usize;
        action.sa_flags = libc::SA_SIGINFO | libc::SA_ONSTACK;
        libc::sigaction(libc::SIGBUS, &action, &mut previous);
        previous
    }
}

extern "C" fn on_bus_error(_signal: c_int, info: *mut libc::siginfo_t, _context: *mut c_void) {
    // SAFETY: the kernel passes a valid `siginfo_t` to an SA_SIGINFO handler.
    let address = unsafe { (*info).si_addr() } as usize;
    let mapping = GUARDED
        .iter()
        .map(|slot| (slot.start.load(SeqCst), slot.length.load(SeqCst)))
        .find(|&(start, length)| address.wrapping_sub(start) < length);
    if let Some((start, length)) = mapping {
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_FIXED;
        // SAFETY: the range is a mapping of ours, kept alive by the thread that faulted in it.
        if unsafe { libc::mmap(start as *mut c_void, length, libc::PROT_READ, flags, -1, 0) }
            != libc::MAP_FAILED
        {
            return;
        }
    }
    // Not ours: the instruction faults again, and meets whatever was in place before.
    // SAFETY: both calls are async-signal-safe, and the action is one that the kernel gave us.
    unsafe {
        match PREVIOUS_ACTION.get() {
            Some(previous) => _ = libc::sigaction(libc::SIGBUS, previous, ptr::null_mut()),
            None => _ = libc::signal(libc::SIGBUS, libc::SIG_DFL),
        }
    }
}
