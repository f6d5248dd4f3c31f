//! Perf events that sample into buffers, one buffer for each CPU, and the reading of those in order of time.

use std::io;
use std::os::fd::{AsFd, AsRawFd, FromRawFd, OwnedFd};
use std::sync::OnceLock;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Release};

use dlight_wire::arch::PAGE;
use nix::sys::epoll::{Epoll, EpollCreateFlags, EpollEvent, EpollFlags, EpollTimeout};
use perf_event_open_sys::bindings::*;
use perf_event_open_sys::{ioctls, perf_event_open};

use super::checked;

/// Whose execution an event watches.
#[derive(Clone, Copy)]
pub enum Scope<'a> {
    /// And the threads and processes that it starts from then on.
    Thread(u32),
    Machine,
    Cgroup(&'a std::fs::File),
}

pub struct Event(OwnedFd);

impl Event {
    /// With no `cpu`, it follows its thread everywhere.
    pub fn open(attributes: &perf_event_attr, scope: Scope, cpu: Option<u32>) -> io::Result<Self> {
        let mut attributes = *attributes;
        attributes.size = size_of::<perf_event_attr>() as u32;
        let (pid, flags) = match scope {
            Scope::Thread(tid) => (tid as i32, 0),
            Scope::Machine => (-1, 0),
            Scope::Cgroup(folder) => (folder.as_raw_fd(), PERF_FLAG_PID_CGROUP),
        };
        let (cpu, flags) = (cpu.map_or(-1, |cpu| cpu as i32), flags | PERF_FLAG_FD_CLOEXEC);
        // SAFETY: the attributes are whole, and a new descriptor is ours.
        let fd = unsafe {
            OwnedFd::from_raw_fd(checked(perf_event_open(&mut attributes, pid, cpu, -1, flags.into()))?)
        };
        Some(fd).filter(super::launch::can_keep).map(Self).ok_or(io::Error::from_raw_os_error(libc::EMFILE))
    }

    /// Returns the id that its samples carry.
    pub fn write_to(&self, buffer: &Buffer) -> io::Result<u64> {
        let mut id = 0;
        // SAFETY: both are perf events, and the second call writes one word.
        unsafe {
            checked(ioctls::SET_OUTPUT(self.fd(), buffer.owner.fd()))?;
            checked(ioctls::ID(self.fd(), &mut id))?;
        }
        Ok(id)
    }

    pub fn enable(&self) -> io::Result<()> {
        // SAFETY: the call takes no pointer.
        checked(unsafe { ioctls::ENABLE(self.fd(), 0) }).map(drop)
    }

    /// Its count so far, with that of the threads that inherited it.
    pub fn count(&self) -> u64 {
        let mut count = [0; 8];
        let _ = nix::unistd::read(&self.0, &mut count);
        u64::from_ne_bytes(count)
    }

    pub(super) fn fd(&self) -> i32 {
        self.0.as_raw_fd()
    }
}

/// The attributes that all events which share buffers must agree on, or that give their records one layout.
pub fn attributes(type_: u32, config: u64) -> perf_event_attr {
    let sample_type = PERF_SAMPLE_IDENTIFIER
        | PERF_SAMPLE_TID
        | PERF_SAMPLE_TIME
        | PERF_SAMPLE_ADDR
        | PERF_SAMPLE_PERIOD
        | PERF_SAMPLE_CALLCHAIN
        | PERF_SAMPLE_RAW
        | PERF_SAMPLE_REGS_USER
        | PERF_SAMPLE_STACK_USER;
    let (sample_type, sample_regs_user) = (sample_type.into(), super::arch::SAMPLED_REGISTERS);
    let mut attributes = perf_event_attr {
        type_,
        config,
        sample_type,
        sample_regs_user,
        clockid: libc::CLOCK_MONOTONIC,
        ..Default::default()
    };
    attributes.set_use_clockid(1);
    attributes.set_sample_id_all(1);
    attributes.set_disabled(1);
    attributes.set_exclude_hv(1);
    attributes.set_exclude_kernel(1);
    attributes.set_exclude_callchain_kernel(1);
    attributes
}

pub struct Buffer {
    pub cpu: u32,
    owner: Event,
    control: *mut perf_event_mmap_page,
    words: u64,
    /// In words, like `scanned`.
    tail: u64,
    scanned: u64,
}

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

    pub fn size(&self) -> u64 {
        self.words * 8
    }

    /// The time of the next record.
    pub fn next_time(&self) -> Option<u64> {
        (self.tail < self.head()).then(|| {
            // A sample has its time after its id and thread; any other record has it before its id, at its end.
            let (kind, size) = self.header(self.tail);
            self.word(self.tail + if kind == PERF_RECORD_SAMPLE { 3 } else { size.saturating_sub(2) })
        })
    }

    /// Moves the next record into `record`, without the unused part of its stack.
    pub fn take(&mut self, record: &mut Vec<u64>) {
        let (kind, size) = self.header(self.tail);
        let fixed = if kind == PERF_RECORD_SAMPLE { self.stack_start(self.tail).min(size) } else { size };
        let used =
            if fixed < size { self.word(self.tail + size - 1).div_ceil(8).min(size - fixed) } else { 0 };
        self.copy(self.tail, fixed + used, record);
        self.tail += size;
        // SAFETY: the page is mapped, and this word is the reader's to write.
        unsafe { AtomicU64::from_ptr(&raw mut (*self.control).data_tail) }.store(self.tail * 8, Release);
    }

    /// Shows `visit` each sample that has arrived and has not been shown to it, without its stack.
    pub fn look_ahead(&mut self, record: &mut Vec<u64>, mut visit: impl FnMut(&[u64])) {
        self.scanned = self.scanned.max(self.tail);
        while self.scanned < self.head() {
            let (kind, size) = self.header(self.scanned);
            if kind == PERF_RECORD_SAMPLE {
                self.copy(self.scanned, self.stack_start(self.scanned).min(size), record);
                visit(record);
            }
            self.scanned += size;
        }
    }

    fn open(cpu: u32, size: usize) -> io::Result<Self> {
        let mut attributes = attributes(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY.into());
        attributes.set_watermark(1);
        attributes.wakeup_watermark = (size / 8).min(1 << 20) as u32;
        let owner = Event::open(&attributes, Scope::Thread(0), Some(cpu))?;
        let access = libc::PROT_READ | libc::PROT_WRITE;
        // SAFETY: a new mapping replaces nothing.
        let address =
            unsafe { libc::mmap(std::ptr::null_mut(), PAGE + size, access, libc::MAP_SHARED, owner.fd(), 0) };
        if address == libc::MAP_FAILED {
            return Err(io::Error::last_os_error());
        }
        let buffer =
            Self { cpu, owner, control: address.cast(), words: size as u64 / 8, tail: 0, scanned: 0 };
        wake_when_filling(&buffer.owner)?;
        Ok(buffer)
    }

    fn head(&self) -> u64 {
        // SAFETY: the page is mapped, and the kernel writes this word whole.
        unsafe { AtomicU64::from_ptr(&raw mut (*self.control).data_head) }.load(Acquire) / 8
    }

    /// A record's type, and its size in words.
    fn header(&self, at: u64) -> (u32, u64) {
        (self.word(at) as u32, (self.word(at) >> 51).max(1))
    }

    /// How many words of a sample come before the copy of its stack.
    fn stack_start(&self, at: u64) -> u64 {
        let raw = 7 + self.word(at + 6);
        let registers = raw + (u64::from(self.word(at + raw) as u32) + 4).div_ceil(8);
        let has_registers = self.word(at + registers) != 0;
        registers + 2 + if has_registers { super::arch::SAMPLED_REGISTERS.count_ones().into() } else { 0 }
    }

    fn word(&self, at: u64) -> u64 {
        // SAFETY: the data follows the first page, and the position is brought inside it.
        unsafe {
            self.control.byte_add(PAGE).cast::<u64>().add((at & (self.words - 1)) as usize).read_volatile()
        }
    }

    fn copy(&self, at: u64, count: u64, record: &mut Vec<u64>) {
        let start = at & (self.words - 1);
        let first = count.min(self.words - start);
        record.clear();
        for (start, count) in [(start, first), (0, (count - first).min(self.words))] {
            // SAFETY: both parts lie inside the data, and the kernel leaves them alone until the tail has passed.
            record.extend(unsafe {
                std::slice::from_raw_parts(
                    self.control.byte_add(PAGE).cast::<u64>().add(start as usize),
                    count as usize,
                )
            });
        }
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        // SAFETY: nothing refers to the mapping any longer.
        unsafe { libc::munmap(self.control.cast(), PAGE + self.words as usize * 8) };
    }
}

/// The main loop sleeps on the ring, so a thread of its own turns the buffers' wake-ups into the ring's.
fn wake_when_filling(owner: &Event) -> io::Result<()> {
    static POLL: OnceLock<nix::Result<Epoll>> = OnceLock::new();
    let poll = POLL.get_or_init(|| {
        std::thread::spawn(|| {
            while let Ok(poll) = POLL.wait() {
                let _ = poll.wait(&mut [EpollEvent::empty(); 16], EpollTimeout::NONE);
                super::signals::wake();
            }
        });
        Epoll::new(EpollCreateFlags::EPOLL_CLOEXEC)
    });
    Ok(poll
        .as_ref()
        .map_err(|error| *error)?
        .add(owner.0.as_fd(), EpollEvent::new(EpollFlags::EPOLLIN | EpollFlags::EPOLLET, 0))?)
}
