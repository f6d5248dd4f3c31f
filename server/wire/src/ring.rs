//! The shared memory through which every thread of every process sends messages to the recorder.
//!
//! One ring serves them all, so messages arrive in an order that agrees with cause and effect: a
//! library before its samples, a `free` before the `malloc` that reuses its address. A writer reserves
//! words by moving `head`, and marks its first word last. The reader clears what it has read.

use core::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release, SeqCst};
use core::sync::atomic::{AtomicU32, AtomicU64};

use crate::message::Message;
use crate::sys;

const WORDS: u64 = 1 << 19;
/// The longest message, in words.
pub const MESSAGE_LIMIT: usize = 1 << 11;
/// The reader is woken each time that this many words have been written.
const WAKE_EVERY: u64 = WORDS / 8;
/// Writers that can wait leave this much to those that cannot, so that a storm of calls costs no sample.
const HEADROOM: u64 = WORDS / 8;
/// A writer gives up on a reader that has not moved for this many seconds.
const PATIENCE: u32 = 5;
const OWNER_DIED: u32 = 1 << 30;
const UNFINISHED: u8 = u8::MAX;

/// All zeros is an empty ring. The target can write anything here, so the reader trusts none of it.
#[repr(C)]
pub struct Ring {
    pub settings: Settings,
    head: Padded<AtomicU64>,
    reader: Padded<ReaderState>,
    words: [AtomicU64; WORDS as usize],
}

/// Set by the recorder.
#[repr(C)]
pub struct Settings {
    /// Tells this ring from whatever else a stale path may lead to.
    pub token: AtomicU64,
    pub pid_namespace: AtomicU64,
    /// The bits of [`Settings::SAMPLES`] and its like.
    pub sources: AtomicU32,
    /// One tick in this many is sampled.
    pub tick_stride: AtomicU32,
    /// The mean number of bytes between samples of Java objects; 0 for every object.
    pub object_interval: AtomicU32,
    /// Nonzero while traced calls need not be sent.
    pub paused: AtomicU32,
    /// The bits of the sources whose instruments are all switched off.
    pub muted: AtomicU32,
    /// The numbers of the signals that pause and take a snapshot, or 0.
    pub signals: [AtomicU32; 2],
    /// Nonzero if the kernel engine can take a program that the agent cannot.
    pub has_kernel_engine: AtomicU32,
    /// The recorder's descriptor of the annex, and how much of that agents have taken.
    pub annex: AtomicU32,
    pub reserved: AtomicU64,
    /// A robust futex that the recorder holds: `FUTEX_OWNER_DIED` once it has finished, or died.
    pub owner: AtomicU32,
}

impl Settings {
    pub const SAMPLES: u32 = 1;
    pub const IO: u32 = 2;
    pub const HEAP: u32 = 4;
    pub const LOCKS: u32 = 8;
    pub const WAITS: u32 = 16;
    pub const OBJECTS: u32 = 32;
    /// The tick fires only in user code, and not at all beside a perf timer.
    pub const FEW_SIGNALS: u32 = 1 << 20;
    /// There is an annex, and the recorder has to be asked about each module.
    pub const PATCHES: u32 = 1 << 10;
    pub const COUNTS: u32 = 1 << 11;
    pub const EDGES: u32 = 1 << 12;
}

#[repr(C)]
struct ReaderState {
    tail: AtomicU64,
    /// The reader sleeps on this.
    bell: AtomicU32,
    /// Writers of a full ring sleep on this.
    full: AtomicU32,
    /// One more than the tail at which a writer gave up.
    stalled: AtomicU64,
    dropped: AtomicU64,
    last_key: AtomicU32,
}

#[repr(C, align(128))]
struct Padded<T>(T);

/// Names a thread in messages; never 0 and never reused. A process has the key of its first thread.
pub type Key = u32;

/// What a writer does when the ring is full.
#[derive(Clone, Copy, PartialEq)]
pub enum WhenFull {
    Wait,
    Drop,
}

impl Ring {
    pub fn new_key(&self) -> Key {
        self.reader.0.last_key.fetch_add(1, Relaxed).wrapping_add(1)
    }

    #[inline]
    pub fn is_closed(&self) -> bool {
        self.settings.owner.load(Relaxed) == OWNER_DIED
    }

    /// Sends a message and `count` words after it. False if it was dropped, which is counted.
    #[inline]
    pub fn send<M: Message>(
        &self,
        key: Key,
        message: &M,
        (count, rest): (usize, impl Iterator<Item = u64>),
        when_full: WhenFull,
    ) -> bool {
        let fixed: &[[u8; 8]] = bytemuck::bytes_of(message).as_chunks().0;
        let size = (1 + fixed.len() + count).min(MESSAGE_LIMIT) as u64;
        let Some(start) = self.reserve(size, when_full) else { return false };
        let first = u64::from(key) << 32 | size << 8;
        self.word(start).store(first | u64::from(UNFINISHED), Relaxed);
        let body = fixed.iter().map(|bytes| u64::from_ne_bytes(*bytes)).chain(rest);
        (start + 1..start + size).zip(body).for_each(|(at, word)| self.word(at).store(word, Release));
        self.word(start).store(first | u64::from(M::TAG), Release);
        if start / WAKE_EVERY != (start + size) / WAKE_EVERY {
            self.wake_reader();
        }
        true
    }

    /// Waits until the reader has acted on all that has been sent. False if it gave up.
    pub fn flush(&self) -> bool {
        let head = self.head.0.load(SeqCst);
        let mut tails = core::iter::repeat_with(|| self.reader.0.tail.load(SeqCst));
        tails.find(|&tail| tail >= head || !self.wait_for_room(tail)).is_some_and(|tail| tail >= head)
    }

    pub fn wake_reader(&self) {
        if self.reader.0.bell.swap(1, SeqCst) == 0 {
            futex_wake(&self.reader.0.bell);
        }
    }

    #[inline]
    fn word(&self, position: u64) -> &AtomicU64 {
        &self.words[(position % WORDS) as usize]
    }

    #[inline]
    fn reserve(&self, size: u64, when_full: WhenFull) -> Option<u64> {
        let room = if when_full == WhenFull::Wait { WORDS - HEADROOM } else { WORDS };
        loop {
            let tail = self.reader.0.tail.load(Acquire);
            let head = self.head.0.load(Relaxed);
            if head.wrapping_sub(tail) > room - size {
                if tail != self.reader.0.tail.load(Acquire)
                    || when_full == WhenFull::Wait && self.wait_for_room(tail)
                {
                    continue;
                }
                self.reader.0.dropped.fetch_add(1, Relaxed);
                return None;
            }
            if self.head.0.compare_exchange_weak(head, head.wrapping_add(size), AcqRel, Relaxed).is_ok() {
                return Some(head);
            }
        }
    }

    #[cold]
    fn wait_for_room(&self, tail: u64) -> bool {
        let reader = &self.reader.0;
        let mut timeouts = 0;
        while !self.is_closed() && reader.stalled.load(Relaxed) != tail.wrapping_add(1) {
            reader.full.store(1, SeqCst);
            if reader.tail.load(SeqCst) != tail {
                return true;
            }
            self.wake_reader();
            timeouts += u32::from(futex_wait(&reader.full, 1, 10_000_000) != Ok(0));
            if timeouts == PATIENCE * 100 {
                reader.stalled.store(tail.wrapping_add(1), Relaxed);
            }
        }
        false
    }
}

/// The recorder's end.
pub struct Reader<'a> {
    ring: &'a Ring,
    tail: u64,
    /// The writers' position when last looked at; looking takes their cache line away.
    head: u64,
    released: u64,
    buffer: [u64; MESSAGE_LIMIT],
}

pub enum Next<'a> {
    Message {
        key: Key,
        tag: u8,
        body: &'a [u64],
    },
    /// The next message is still being written, by this thread if it got as far as saying so.
    Unfinished {
        position: u64,
        writer: Option<Key>,
    },
    /// Words that are no message were skipped.
    Garbage,
    Empty,
}

impl<'a> Reader<'a> {
    pub fn new(ring: &'a Ring) -> Self {
        Self { ring, tail: 0, head: 0, released: 0, buffer: [0; MESSAGE_LIMIT] }
    }

    /// Makes all that has been sent so far available to [`Self::read`], and no more.
    pub fn catch_up(&mut self) {
        self.ring.reader.0.bell.store(0, SeqCst);
        let head = self.ring.head.0.load(SeqCst);
        if head.wrapping_sub(self.tail) <= WORDS {
            self.head = head;
        } else {
            // Something wrote over it. Starting again loses what was unread, and no more.
            self.ring.words.iter().for_each(|word| word.store(0, Relaxed));
            self.ring.reader.0.dropped.fetch_add(1, Relaxed);
            self.head = self.tail;
            self.ring.head.0.store(self.tail, SeqCst);
        }
    }

    #[inline]
    pub fn read(&mut self) -> Next<'_> {
        if self.tail == self.head || self.tail - self.released >= WAKE_EVERY {
            self.release();
        }
        if self.tail == self.head {
            return Next::Empty;
        }
        let first = self.ring.word(self.tail).load(Acquire);
        let (key, tag, size) = ((first >> 32) as Key, first as u8, size_in(first));
        if first == 0 || tag == UNFINISHED {
            self.release();
            return Next::Unfinished { position: self.tail, writer: (first != 0).then_some(key) };
        }
        if size == 0 || size > (self.head - self.tail).min(MESSAGE_LIMIT as u64) {
            self.skip(self.head - self.tail);
            return Next::Garbage;
        }
        let body = &mut self.buffer[..size as usize - 1];
        self.ring.word(self.tail).store(0, Relaxed);
        for (at, word) in (self.tail + 1..).zip(body.iter_mut()) {
            *word = self.ring.word(at).load(Relaxed);
            self.ring.word(at).store(0, Relaxed);
        }
        self.tail += size;
        Next::Message { key, tag, body }
    }

    /// Skips the unfinished message, whose writer will never finish it.
    pub fn abandon(&mut self) {
        let unwritten =
            (self.tail..self.head).take_while(|&at| self.ring.word(at).load(Acquire) == 0).count();
        let size =
            if unwritten > 0 { unwritten as u64 } else { size_in(self.ring.word(self.tail).load(Acquire)) };
        self.skip(size.max(1).min(self.head - self.tail));
    }

    /// The number of messages dropped since the last call.
    pub fn take_dropped(&self) -> u64 {
        self.ring.reader.0.dropped.swap(0, Relaxed)
    }

    /// Sleeps unless [`Ring::wake_reader`] has been called since [`Self::catch_up`].
    pub fn sleep(&self, nanoseconds: u64) {
        let _ = futex_wait(&self.ring.reader.0.bell, 0, nanoseconds);
    }

    /// Ends the recording for every writer.
    pub fn close(&self) {
        self.ring.settings.owner.store(OWNER_DIED, SeqCst);
        futex_wake(&self.ring.reader.0.full);
    }

    fn skip(&mut self, size: u64) {
        (self.tail..self.tail + size).for_each(|at| self.ring.word(at).store(0, Relaxed));
        self.tail += size;
    }

    fn release(&mut self) {
        let reader = &self.ring.reader.0;
        self.released = self.tail;
        reader.tail.store(self.tail, SeqCst);
        if reader.full.swap(0, SeqCst) != 0 {
            futex_wake(&reader.full);
        }
    }
}

fn size_in(first: u64) -> u64 {
    u64::from(first as u32 >> 8)
}

fn futex_wait(word: &AtomicU32, expected: u32, nanoseconds: u64) -> sys::Outcome {
    let timeout = [nanoseconds / 1_000_000_000, nanoseconds % 1_000_000_000];
    let arguments = [sys::input(word), libc::FUTEX_WAIT as usize, expected as usize, sys::input(&timeout)];
    // SAFETY: the call reads the word and a `timespec`.
    unsafe { sys::call(libc::SYS_futex, arguments) }
}

fn futex_wake(word: &AtomicU32) {
    // SAFETY: the call touches no memory.
    let _ = unsafe {
        sys::call(libc::SYS_futex, [sys::input(word), libc::FUTEX_WAKE as usize, i32::MAX as usize])
    };
}
