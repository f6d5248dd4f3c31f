//! Pairs the start of an I/O call or a wait for a lock with its end. One that lasts is written in pieces.

use dlight_experiment::{StackId, ThreadId, Time};
use dlight_ingest::{Ingest, Stamp, Stream};
use dlight_wire::calls::{Action, LOCK_TYPES, OPERATIONS};
use dlight_wire::message::{CallEnd, Descriptor, IoStart, LockStart};
use dlight_wire::ring::Key;

use super::images::Image;
use super::java::{self, Wait};
use super::syscalls::CALL_FRAME;
use super::{MS, Target};

/// One thread's calls in progress: more than one while a signal handler runs.
#[derive(Default)]
pub struct Calls {
    open: Vec<Call>,
    /// The text that the agent gave for the current call alone.
    aim: Option<i64>,
}

struct Call {
    frame: u64,
    /// The start of what has not been written.
    since: Time,
    stack: StackId,
    what: What,
    is_counted: bool,
    /// Whether a later call seems to have been made from outside it, as after `longjmp`.
    seems_left: bool,
}

#[derive(Clone, Copy)]
enum What {
    Io {
        action: Action,
        operation: i64,
        sides: [Side; 2],
        class: i64,
    },
    /// Something that is not written, but whose end is to come.
    Idle,
    Lock {
        lock: i64,
        lock_type: i64,
    },
    System {
        name: i64,
    },
}

#[derive(Clone, Copy)]
struct Side {
    fd: i32,
    path: i64,
}

/// The ids of the names of operations and lock types, once they are used.
pub struct Words([Option<i64>; OPERATIONS.len() + LOCK_TYPES.len()]);

impl Default for Words {
    fn default() -> Self {
        Self([None; _])
    }
}

impl Words {
    #[inline]
    fn get(&mut self, index: usize, word: &str, ingest: &mut Ingest) -> i64 {
        *self.0[index].get_or_insert_with(|| ingest.text(word))
    }
}

const NESTING_LIMIT: usize = 64;

impl Target<'_> {
    pub(super) fn described(&mut self, key: Key, descriptor: &Descriptor, name: &str) -> Option<()> {
        let Some(&folder) =
            self.images.get(&self.threads.get(&key)?.image)?.descriptors.get(&descriptor.folder)
        else {
            return self.descriptor(key, descriptor.fd, name);
        };
        let folder = self.ingest.builder.text_of((folder as usize).into()).trim_end_matches('/');
        self.descriptor(key, descriptor.fd, &[folder, "/", name].concat())
    }

    pub(super) fn descriptor(&mut self, key: Key, fd: i32, name: &str) -> Option<()> {
        let (thread, text) = (self.threads.get_mut(&key)?, self.ingest.text(name));
        if fd < 0 {
            thread.calls.aim = Some(text);
        } else {
            self.images.get_mut(&thread.image)?.descriptors.insert(fd, text);
        }
        Some(())
    }

    /// The stack is the agent's trail unless one is given.
    #[inline]
    pub(super) fn io_start(&mut self, key: Key, start: &IoStart, stack: Option<StackId>) -> Option<()> {
        let (since, thread) = (self.time(start.time), self.threads.get_mut(&key)?);
        let Image { descriptors, space, jvm, .. } = self.images.get(&thread.image)?;
        let sides = [start.fd, start.second_fd]
            .map(|fd| Side { fd, path: if fd < 0 { 0 } else { descriptors.get(&fd).copied().unwrap_or(0) } });
        let known = OPERATIONS.get(start.operation as usize)?;
        let operation = self.words.get(start.operation as usize, known.name, self.ingest);
        let class = space.java.as_ref().filter(|_| stack.is_none()).map_or(0, |methods| {
            jvm.io_class(self.ingest, methods, (thread, start.trail as usize), (known.action, start.fd))
        });
        let stack = stack.unwrap_or_else(|| thread.stack(start.trail as usize, self.ingest));
        thread.calls.start(
            start.frame,
            since,
            stack,
            What::Io { action: known.action, operation, sides, class },
        );
        Some(())
    }

    pub(super) fn lock_start(&mut self, key: Key, start: &LockStart) -> Option<()> {
        let (since, thread) = (self.time(start.time), self.threads.get_mut(&key)?);
        let image = self.images.get_mut(&thread.image)?;
        match image.space.java.as_ref().map(|methods| java::wait_of(self.ingest, methods, thread, start)) {
            None | Some(Wait::Native) => {}
            Some(Wait::Idle) => {
                thread.calls.start(start.frame, since, StackId::EMPTY, What::Idle);
                return Some(());
            }
            Some(Wait::Java { lock, lock_type, stack, is_counted }) => {
                thread.calls.start(start.frame, since, stack, What::Lock { lock, lock_type });
                return thread.calls.open.last_mut().map(|call| call.is_counted = is_counted);
            }
        }
        let lock = *image.locks.entry(start.lock).or_insert_with(|| {
            let name = match image.space.symbol_at(self.ingest, start.lock) {
                Some((name, 0)) => name,
                Some((name, offset)) => format!("{name}+{offset:#x}"),
                None => format!("{:#x}", start.lock),
            };
            self.ingest.text(&name)
        });
        let name = LOCK_TYPES.get(start.lock_type as usize)?;
        let lock_type = self.words.get(OPERATIONS.len() + start.lock_type as usize, name, self.ingest);
        let stack = thread.stack(start.trail as usize, self.ingest);
        thread.calls.start(start.frame, since, stack, What::Lock { lock, lock_type });
        Some(())
    }

    pub(super) fn syscall_start(&mut self, key: Key, stamp: Stamp, name: i64) -> Option<()> {
        let thread = self.threads.get_mut(&key)?;
        // The end of the one before was lost.
        for mut call in thread.calls.open.drain(..) {
            call.write(self.ingest, thread.id, 0, None);
        }
        thread.calls.start(CALL_FRAME, stamp.time, stamp.stack, What::System { name });
        Some(())
    }

    #[inline]
    pub(super) fn call_end(&mut self, key: Key, end: &CallEnd) -> Option<()> {
        let (time, thread) = (self.time(end.time), self.threads.get_mut(&key)?);
        let Calls { open, aim } = &mut thread.calls;
        let mut call = open.remove(open.iter().rposition(|call| call.frame == end.frame)?);
        if let What::Io { action, sides: [side, _], class, .. } = &mut call.what {
            let described = match action {
                Action::Open { .. } | Action::Accept if end.result >= 0 => Some(end.result as i32),
                Action::Connect => Some(side.fd),
                _ => None,
            };
            if let Some(fd) = described {
                self.images.get_mut(&thread.image)?.jvm.note_opener(self.ingest, fd, *class);
                *side = Side {
                    fd,
                    path: self.images.get(&thread.image)?.descriptors.get(&fd).copied().unwrap_or(0),
                };
            }
            side.path = aim.take().unwrap_or(side.path);
        }
        call.write(self.ingest, thread.id, time, Some(end));
        Some(())
    }

    /// Writes a piece of each call that has lasted, so that a deadlock shows while it is one.
    pub(super) fn settle_calls(&mut self, key: Key) -> Option<()> {
        let piece = self.piece_length().saturating_sub(50 * MS);
        let thread = self.threads.get_mut(&key)?;
        for call in
            thread.calls.open.iter_mut().filter(|call| !call.seems_left && self.latest > call.since + piece)
        {
            call.write(self.ingest, thread.id, self.latest, None);
        }
        Some(())
    }

    /// Ends a piece of each call at this time.
    pub(super) fn cut_calls(&mut self, key: Key, time: Time) -> Option<()> {
        let thread = self.threads.get_mut(&key)?;
        for call in thread.calls.open.iter_mut().filter(|call| !call.seems_left) {
            call.write(self.ingest, thread.id, time, None);
        }
        Some(())
    }

    pub(super) fn close_calls(&mut self, key: Key, time: Time) -> Option<()> {
        let thread = self.threads.get_mut(&key)?;
        for mut call in thread.calls.open.drain(..) {
            call.write(self.ingest, thread.id, if call.seems_left { 0 } else { time }, None);
        }
        Some(())
    }
}

impl Calls {
    /// Moves the start of the latest call.
    pub fn restart(&mut self, time: Time) -> Option<()> {
        self.open.last_mut().map(|call| call.since = time)
    }

    #[inline]
    fn start(&mut self, frame: u64, since: Time, stack: StackId, what: What) {
        self.open.iter_mut().for_each(|call| call.seems_left |= call.frame <= frame);
        if self.open.len() == NESTING_LIMIT {
            self.open.remove(0);
        }
        self.open.push(Call { frame, since, stack, what, is_counted: false, seems_left: false });
    }
}

impl Call {
    /// Writes the part up to `time`, which is the last if there is an `end`.
    #[inline]
    fn write(&mut self, ingest: &mut Ingest, thread: ThreadId, time: Time, end: Option<&CallEnd>) {
        let duration = time.saturating_sub(self.since);
        let stamp = Stamp { time: self.since, duration, thread, stack: self.stack };
        let count = i64::from(!std::mem::replace(&mut self.is_counted, true));
        self.since += duration;
        let (result, offsets) = end.map_or((0, [-1; 2]), |end| (end.result, [end.offset, end.second_offset]));
        let error = if result < 0 {
            ingest.text(&format!("{:?}", nix::Error::from_raw(result.wrapping_neg() as i32)))
        } else {
            0
        };
        let (action, operation, [first, second], class) = match self.what {
            What::Io { action, operation, sides, class } => (action, operation, sides, class),
            What::Idle => return,
            What::System { name } => {
                return ingest.emit(
                    Stream::SystemCalls,
                    stamp,
                    &[name, result, error, duration as i64, count],
                );
            }
            What::Lock { lock, lock_type } => {
                return ingest.emit(Stream::LockWaits, stamp, &[lock, lock_type, duration as i64, count]);
            }
        };
        let mut emit = |side: Side, [read, written]: [i64; 2], offset, stamp: Stamp, count| {
            let variables = [
                operation,
                side.path,
                side.fd.into(),
                read,
                written,
                read + written,
                offset,
                error,
                stamp.duration as i64,
                count,
                class,
            ];
            ingest.emit(Stream::IoCalls, stamp, &variables);
        };
        let bytes = result.max(0);
        let moved = match action {
            Action::Read(_) | Action::Copy { .. } => [bytes, 0],
            Action::Write(_) => [0, bytes],
            _ => [0, 0],
        };
        emit(first, moved, offsets[0], stamp, count);
        if matches!(action, Action::Copy { .. }) && bytes > 0 {
            emit(second, [0, bytes], offsets[1], Stamp { duration: 0, ..stamp }, 0);
        }
    }
}
