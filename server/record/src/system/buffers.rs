//! The kernel's buffers of perf records. They can be small, so a thread of their own empties them as they
//! fill, into queues that wait for the main loop.

use std::borrow::Cow;
use std::collections::VecDeque;
use std::io;
use std::ops::Range;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::{Arc, Mutex, OnceLock, PoisonError, Weak};

use dlight_wire::arch::PAGE;
use nix::sys::epoll::{Epoll, EpollCreateFlags, EpollEvent, EpollFlags, EpollTimeout};
use perf_event_open_sys::bindings::*;

use super::arch::SAMPLED_REGISTERS;
use super::events::{Event, Scope, attributes};

/// One CPU's.
pub struct Buffer {
    pub cpu: u32,
    /// Oldest first, as of the last [`Self::refresh`]. Samples lack the unused part of their stack.
    records: VecDeque<Queued>,
    pub(super) fd: i32,
    mapped: Arc<Mutex<Mapped>>,
}

/// A record. In a storm most samples have the same outer stack, and share one copy of it.
struct Queued {
    near: Vec<u64>,
    far: Arc<[u64]>,
}

struct Mapped {
    _owner: Event,
    control: *mut perf_event_mmap_page,
    /// Like `tail` and `queued`, in words.
    words: u64,
    tail: u64,
    queue: VecDeque<Queued>,
    queued: u64,
    last_far: Arc<[u64]>,
}

// SAFETY: the mapping belongs to the process, and the mutex gives it one reader at a time.
unsafe impl Send for Mapped {}

/// Past this many words in a queue, the kernel is left to drop records and count them.
const QUEUE_LIMIT: u64 = 32 << 20;

/// The words at the top of a stack that are not expected to repeat.
const NEAR: u64 = 64;

static ALL: Mutex<Vec<Weak<Mutex<Mapped>>>> = Mutex::new(vec![]);

impl Buffer {
    /// For each size, one for each CPU that is online. They are smaller if less may be locked in memory.
    pub fn open_all(sizes: &[usize]) -> io::Result<Vec<Self>> {
        const SMALLEST: usize = 32 * PAGE;
        let (cpus, mut most) = (super::proc::online_cpus(), sizes.iter().copied().max().unwrap_or(0));
        loop {
            let each =
                sizes.iter().flat_map(|&size| cpus.iter().map(move |&cpu| Self::open(cpu, size.min(most))));
            match each.collect::<io::Result<_>>() {
                Err(error)
                    if most > SMALLEST
                        && matches!(error.raw_os_error(), Some(libc::EPERM | libc::ENOMEM)) =>
                {
                    most /= 2
                }
                outcome => return outcome,
            }
        }
    }

    /// Adds all that the kernel has written to `records`, and shows `visit` each but for its outer stack.
    pub fn refresh(&mut self, mut visit: impl FnMut(&[u64])) {
        let mut fresh = {
            let mut mapped = self.mapped.lock().unwrap_or_else(PoisonError::into_inner);
            mapped.queued = 0;
            mapped.drain();
            mapped.queued = 0;
            std::mem::take(&mut mapped.queue)
        };
        fresh.iter().for_each(|record| visit(&record.near));
        self.records.append(&mut fresh);
    }

    pub fn next_time(&self) -> Option<u64> {
        let record = &self.records.front()?.near;
        // A sample has its time after its id and thread; any other record has it before its id, at its end.
        let at = if record[0] as u32 == PERF_RECORD_SAMPLE { 3 } else { record.len().saturating_sub(2) };
        Some(record.get(at).copied().unwrap_or(0))
    }

    /// Moves the oldest record into `words`.
    pub fn take(&mut self, words: &mut Vec<u64>) {
        words.clear();
        if let Some(Queued { near, far }) = self.records.pop_front() {
            words.extend(near);
            words.extend_from_slice(&far);
        }
    }

    fn open(cpu: u32, size: usize) -> io::Result<Self> {
        let mut attributes = attributes(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY.into());
        attributes.set_watermark(1);
        attributes.wakeup_watermark = (size / 16).min(1 << 20) as u32;
        let owner = Event::open(&attributes, Scope::Thread(0), Some(cpu))?;
        let (fd, access) = (owner.fd(), libc::PROT_READ | libc::PROT_WRITE);
        // SAFETY: a new mapping replaces nothing.
        let address =
            unsafe { libc::mmap(std::ptr::null_mut(), PAGE + size, access, libc::MAP_SHARED, fd, 0) };
        if address == libc::MAP_FAILED {
            return Err(io::Error::last_os_error());
        }
        let watched = watch(&owner);
        let mapped = Mapped {
            _owner: owner,
            control: address.cast(),
            words: size as u64 / 8,
            tail: 0,
            queue: VecDeque::new(),
            queued: 0,
            last_far: Arc::default(),
        };
        let mapped = Arc::new(Mutex::new(mapped));
        let mut all = ALL.lock().unwrap_or_else(PoisonError::into_inner);
        all.retain(|other| other.strong_count() > 0);
        all.push(Arc::downgrade(&mapped));
        watched.map(|()| Self { cpu, records: VecDeque::new(), fd, mapped })
    }
}

impl Mapped {
    fn drain(&mut self) {
        // SAFETY: the page is mapped, and these two words are only ever written whole.
        let (head, tail) = unsafe {
            (
                AtomicU64::from_ptr(&raw mut (*self.control).data_head),
                AtomicU64::from_ptr(&raw mut (*self.control).data_tail),
            )
        };
        let end = head.load(Acquire) / 8;
        while self.tail < end && self.queued < QUEUE_LIMIT {
            let size = (self.word(0) >> 51).max(1);
            let fixed =
                if self.word(0) as u32 == PERF_RECORD_SAMPLE { self.stack_start().min(size) } else { size };
            let used = if fixed < size { self.word(size - 1).div_ceil(8).min(size - fixed) } else { 0 };
            let split = fixed + used.min(NEAR);
            let (near, far) = (self.part(0..split).into_owned(), self.part(split..fixed + used));
            let far = match &*far {
                [] => Arc::default(),
                same if *same == *self.last_far => self.last_far.clone(),
                other => {
                    self.last_far = other.into();
                    self.queued += self.last_far.len() as u64;
                    self.last_far.clone()
                }
            };
            self.queue.push_back(Queued { near, far });
            (self.tail, self.queued) = (self.tail + size, self.queued + split);
            tail.store(self.tail * 8, Release);
        }
    }

    /// How many words of the next sample come before the copy of its stack.
    fn stack_start(&self) -> u64 {
        let raw = 7 + self.word(6);
        let registers = raw + (u64::from(self.word(raw) as u32) + 4).div_ceil(8);
        registers + 2 + if self.word(registers) != 0 { SAMPLED_REGISTERS.count_ones().into() } else { 0 }
    }

    /// These words of the next record.
    fn part(&self, words: Range<u64>) -> Cow<'_, [u64]> {
        let (before, after) = self.data().split_at(((self.tail + words.start) % self.words) as usize);
        let count = (words.end - words.start) as usize;
        after
            .get(..count)
            .map_or_else(|| [after, &before[..count - after.len()]].concat().into(), Cow::Borrowed)
    }

    /// Of the next record.
    fn word(&self, index: u64) -> u64 {
        self.data()[((self.tail + index) % self.words) as usize]
    }

    fn data(&self) -> &[u64] {
        // SAFETY: the data follows the first page. Only words between tail and head are read, and the kernel leaves those alone.
        unsafe { std::slice::from_raw_parts(self.control.byte_add(PAGE).cast(), self.words as usize) }
    }
}

impl Drop for Mapped {
    fn drop(&mut self) {
        // SAFETY: nothing refers to the mapping any longer.
        unsafe { libc::munmap(self.control.cast(), PAGE + self.words as usize * 8) };
    }
}

fn watch(owner: &Event) -> io::Result<()> {
    static POLL: OnceLock<nix::Result<Epoll>> = OnceLock::new();
    let poll = POLL.get_or_init(|| {
        std::thread::spawn(|| {
            super::ask_for_short_slices();
            while let Ok(poll) = POLL.wait() {
                let _ = poll.wait(&mut [EpollEvent::empty(); 16], EpollTimeout::NONE);
                for mapped in
                    ALL.lock().unwrap_or_else(PoisonError::into_inner).iter().filter_map(Weak::upgrade)
                {
                    mapped.lock().unwrap_or_else(PoisonError::into_inner).drain();
                }
                super::signals::wake();
            }
        });
        Epoll::new(EpollCreateFlags::EPOLL_CLOEXEC)
    });
    let interest = EpollEvent::new(EpollFlags::EPOLLIN | EpollFlags::EPOLLET, 0);
    Ok(poll.as_ref().map_err(|error| *error)?.add(&owner.0, interest)?)
}
