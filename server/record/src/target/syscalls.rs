//! System calls seen from outside, by ptrace or by tracepoints: each as itself, and as I/O where it is that.

use std::ops::RangeInclusive;
use std::path::Path;

use dlight_experiment::Time;
use dlight_ingest::{Stamp, Stream};
use dlight_wire::calls::{Action, OPERATIONS, Transfer};
use dlight_wire::message::{CallEnd, IoStart};
use dlight_wire::ring::Key;

use super::Target;
use crate::system::memory::Memory;
use crate::system::proc;
use crate::system::trace;

/// How a call came to be known.
#[derive(Clone, Copy)]
pub enum Seen<'a> {
    /// The thread is stopped, so all can be asked of it.
    Stopped,
    /// It has run on, and only its stack was copied.
    Late { time: u64, sp: u64, stack: &'a [u8] },
}

/// A thread's I/O call in progress.
pub struct Entered {
    action: Action,
    arguments: [u64; 6],
    /// The file that an open asked for, if that is known.
    asked: Option<String>,
}

/// These stand for the stack pointers by which the agent's calls are paired.
const IO_FRAME: u64 = 1;
pub const CALL_FRAME: u64 = 2;
/// For a descriptor that was closed before its name could be read.
const UNNAMED: &str = "<closed file>";

/// The descriptors that a call closes or replaces.
pub fn closed_by(number: i64, [first, second, ..]: [u64; 6]) -> Option<RangeInclusive<i32>> {
    match number {
        libc::SYS_close => Some(first as i32..=first as i32),
        libc::SYS_dup2 | libc::SYS_dup3 => Some(second as i32..=second as i32),
        libc::SYS_close_range => Some(first as i32..=(second as u32).min(i32::MAX as u32) as i32),
        _ => None,
    }
}

impl Target<'_> {
    pub(super) fn syscall_entry(
        &mut self,
        key: Key,
        stamp: Stamp,
        (number, arguments): (i64, [u64; 6]),
        seen: Seen,
    ) -> Option<()> {
        let is_late = matches!(seen, Seen::Late { .. });
        if is_late && self.ingest.wants(Stream::SystemCalls) {
            let name = usize::try_from(number)
                .ok()
                .and_then(syscalls::Sysno::new)
                .map_or(number.to_string(), |call| call.name().to_owned());
            let name = self.ingest.text(&name);
            self.syscall_start(key, stamp, name);
        }
        // Tracepoints give the I/O of only those processes that neither the agent nor ptrace does.
        (self.ingest.wants(Stream::IoCalls) && is_late == self.outside.takes_all || !is_late).then_some(())?;
        let operation = OPERATIONS.iter().position(|operation| operation.number == number && number >= 0);
        if let Some(operation) = operation {
            let action = OPERATIONS[operation].action;
            let [fd, second_fd] = action.descriptors(&arguments.map(|argument| argument as usize));
            [fd, second_fd].into_iter().for_each(|fd| _ = self.name_descriptor(key, fd, seen, false));
            let asked = if let Action::Open { path } = action {
                self.asked_for(key, path, arguments, seen)
            } else {
                None
            };
            let start = IoStart {
                time: self.origin + stamp.time,
                frame: IO_FRAME,
                trail: 0,
                operation: operation as u32,
                fd,
                second_fd,
            };
            self.io_start(key, &start, Some(stamp.stack));
            self.threads.get_mut(&key)?.entered = Some(Entered { action, arguments, asked });
        }
        let closed = closed_by(number, arguments)?;
        let descriptors = &mut self.images.get_mut(&self.threads.get(&key)?.image)?.descriptors;
        if closed.start() == closed.end() {
            _ = descriptors.remove(closed.start())
        } else {
            descriptors.retain(|fd, _| !closed.contains(fd))
        }
        Some(())
    }

    pub(super) fn syscall_exit(&mut self, key: Key, time: Time, result: i64, seen: Seen) -> Option<()> {
        // The kernel's own codes for a call that it is going to make again.
        let result = if (-516..=-512).contains(&result) { -i64::from(libc::EINTR) } else { result };
        let mut end =
            CallEnd { time: self.origin + time, frame: CALL_FRAME, result, offset: -1, second_offset: -1 };
        let is_late = matches!(seen, Seen::Late { .. });
        if is_late {
            self.call_end(key, &end);
        }
        let thread = self.threads.get_mut(&key).filter(|_| !is_late || self.outside.takes_all)?;
        let (tid, Entered { action, arguments, asked }) = (thread.tid, thread.entered.take()?);
        let (fd, mut memory) = (arguments[0] as i32, Memory::of(tid));
        let before = |fd: u64| {
            proc::position(tid, fd as i32)
                .filter(|after| !is_late && *after >= result)
                .map_or(-1, |after| after - result)
        };
        match action {
            Action::Open { .. } | Action::Accept if result >= 0 => {
                self.name_descriptor(key, result as i32, seen, true)
                    .or_else(|| self.descriptor(key, result as i32, asked.as_deref().unwrap_or(UNNAMED)));
            }
            Action::Open { .. } => _ = self.descriptor(key, -1, asked.as_deref().unwrap_or_default()),
            Action::Connect => _ = self.name_descriptor(key, fd, seen, true),
            _ if result < 0 => {}
            Action::Seek => end.offset = result,
            Action::Read(Transfer::At) | Action::Write(Transfer::At) if arguments[3] as i64 >= 0 => {
                end.offset = arguments[3] as i64
            }
            Action::Read(Transfer::Next | Transfer::At) | Action::Write(Transfer::Next | Transfer::At) => {
                end.offset = before(arguments[0])
            }
            Action::Read(Transfer::Messages) | Action::Write(Transfer::Messages) => {
                let length_at = |index| {
                    arguments[1]
                        + index * size_of::<libc::mmsghdr>() as u64
                        + size_of::<libc::msghdr>() as u64
                };
                end.result = (0..result as u64)
                    .filter_map(|index| memory.word(length_at(index)))
                    .map(|word| i64::from(word as u32))
                    .sum();
            }
            Action::Copy { from, to, offsets } => {
                let given = |offset: Option<usize>| offset.is_some_and(|offset| arguments[offset] != 0);
                [end.offset, end.second_offset] = [(from, offsets[0]), (to, offsets[1])]
                    .map(|(side, offset)| if given(offset) { -1 } else { before(arguments[side]) });
            }
            _ => {}
        }
        self.call_end(key, &CallEnd { frame: IO_FRAME, ..end })
    }

    /// Names those that an attached process has open already.
    pub(super) fn name_descriptors(&mut self, key: Key) -> Option<()> {
        let pid = self.images.get(&key).filter(|_| self.ingest.wants(Stream::IoCalls))?.pid?;
        let seen = Seen::Late { time: self.origin, sp: 0, stack: &[] };
        proc::descriptors(pid)
            .into_iter()
            .for_each(|fd| _ = self.name_descriptor(key, fd as i32, seen, true));
        Some(())
    }

    /// `None` if it is too late to tell.
    fn name_descriptor(&mut self, key: Key, fd: i32, seen: Seen, is_new: bool) -> Option<()> {
        let thread = self.threads.get(&key)?;
        let (image, tid) = (self.images.get(&thread.image)?, thread.tid);
        if fd < 0 || !is_new && image.descriptors.contains_key(&fd) {
            return Some(());
        }
        let (pid, link) = (image.pid?, std::fs::read_link(format!("/proc/{tid}/fd/{fd}")).ok());
        let name = link.map(|link| link.to_string_lossy().into_owned());
        let peer = name
            .as_ref()
            .filter(|name| name.starts_with("socket:"))
            .and_then(|_| trace::socket_name(pid, fd));
        let is_stale = matches!(seen, Seen::Late { time, .. } if self.kernel.was_closed_since(pid, fd, time));
        match peer.or(name).filter(|_| !is_stale) {
            Some(name) => self.descriptor(key, fd, &name),
            None if is_new => None,
            None => self.descriptor(key, fd, UNNAMED),
        }
    }

    /// The path in the argument at `position`, where it cannot have changed since the call.
    fn asked_for(&mut self, key: Key, position: usize, arguments: [u64; 6], seen: Seen) -> Option<String> {
        let (thread, address) = (self.threads.get(&key)?, arguments[position]);
        let path = match seen {
            Seen::Late { sp, stack, .. } if address.wrapping_sub(sp) < stack.len() as u64 => {
                std::ffi::CStr::from_bytes_until_nul(&stack[(address - sp) as usize..])
                    .ok()?
                    .to_bytes()
                    .to_vec()
            }
            Seen::Late { .. } => self.images.get(&thread.image)?.space.constant_at(self.ingest, address)?,
            Seen::Stopped => Memory::of(thread.tid).text(address)?,
        };
        let directory = if position == 0 { libc::AT_FDCWD } else { arguments[0] as i32 };
        let base = self
            .images
            .get(&thread.image)?
            .descriptors
            .get(&directory)
            .map(|&text| self.ingest.builder.text_of((text as usize).into()));
        match base {
            Some(base) => {
                Some(Path::new(base).join(&*String::from_utf8_lossy(&path)).to_string_lossy().into())
            }
            None => Some(String::from_utf8_lossy(&proc::resolve(thread.tid, directory, &path)).into()),
        }
    }
}
