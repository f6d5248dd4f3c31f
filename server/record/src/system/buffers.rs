//! The kernel's buffers of perf records. They can be small, so a thread of their own empties them as they
//! fill, into queues that wait for the main loop.

use std::collections::VecDeque;
use std::io;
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
    pub size: usize,
    /// Oldest first, as of the last [`Self::refresh`]. Samples lack the unused part of their stack.
    pub records: VecDeque<Vec<u64>>,
    pub(super) fd: i32,
    mapped: Arc<Mutex<Mapped>>,
}

struct Mapped {
    _owner: Event,
    control: *mut perf_event_mmap_page,
    /// Like `tail` and `queued`, in words.
    words: u64,
    tail: u64,
    queue: VecDeque<Vec<u64>>,
    queued: u64,
}

// SAFETY: the mapping belongs to the process, and the mutex gives it one reader at a time.
unsafe impl Send for Mapped {}

/// Past this many words in a queue, the kernel is left to drop records and count them.
const QUEUE_LIMIT: u64 = 8 << 20;

static ALL: Mutex<Vec<Weak<Mutex<Mapped>>>> = Mutex::new(vec![]);

impl Buffer {
    /// One for each CPU that is online: of `most` bytes, or as many as may be locked in memory.
    pub fn open_all(most: usize) -> io::Result<Vec<Self>> {
        let cpus = super::proc::online_cpus();
        let mut size = most;
        loop {
            match cpus.iter().map(|&cpu| Self::open(cpu, size)).collect::<io::Result<_>>() {
                Err(error)
                    if size > 16 * PAGE
                        && matches!(error.raw_os_error(), Some(libc::EPERM | libc::ENOMEM)) =>
                {
                    size /= 2
                }
                outcome => return outcome,
            }
        }
    }

    /// Adds all that the kernel has written to `records`, and shows `visit` each.
    pub fn refresh(&mut self, mut visit: impl FnMut(&[u64])) {
        let mut fresh = {
            let mut mapped = self.mapped.lock().unwrap_or_else(PoisonError::into_inner);
            mapped.queued = 0;
            mapped.drain();
            mapped.queued = 0;
            std::mem::take(&mut mapped.queue)
        };
        fresh.iter().for_each(|record| visit(record));
        self.records.append(&mut fresh);
    }

    pub fn next_time(&self) -> Option<u64> {
        let record = self.records.front()?;
        // A sample has its time after its id and thread; any other record has it before its id, at its end.
        let at = if record[0] as u32 == PERF_RECORD_SAMPLE { 3 } else { record.len().saturating_sub(2) };
        Some(record.get(at).copied().unwrap_or(0))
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
        };
        let mapped = Arc::new(Mutex::new(mapped));
        let mut all = ALL.lock().unwrap_or_else(PoisonError::into_inner);
        all.retain(|other| other.strong_count() > 0);
        all.push(Arc::downgrade(&mapped));
        watched.map(|()| Self { cpu, size, records: VecDeque::new(), fd, mapped })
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
            let (before, after) = self.data().split_at((self.tail % self.words) as usize);
            let first = after.len().min((fixed + used) as usize);
            self.queue.push_back([&after[..first], &before[..(fixed + used) as usize - first]].concat());
            (self.tail, self.queued) = (self.tail + size, self.queued + fixed + used);
            tail.store(self.tail * 8, Release);
        }
    }

    /// How many words of the next sample come before the copy of its stack.
    fn stack_start(&self) -> u64 {
        let raw = 7 + self.word(6);
        let registers = raw + (u64::from(self.word(raw) as u32) + 4).div_ceil(8);
        registers + 2 + if self.word(registers) != 0 { SAMPLED_REGISTERS.count_ones().into() } else { 0 }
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
