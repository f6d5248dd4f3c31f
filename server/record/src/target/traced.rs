//! Threads under ptrace, which is how a launched program without the agent has its I/O traced and its
//! steering signals kept from it.

use dlight_ingest::{Stamp, Stream};
use dlight_wire::calls::OPERATIONS;
use dlight_wire::launch::{self, Obstacle};
use dlight_wire::sys;

use super::Target;
use super::syscalls::{Seen, closed_by};
use crate::system::memory::Memory;
use crate::system::proc::{self, Task};
use crate::system::trace::{self, Stop, Until};

impl Target<'_> {
    /// Deals with a thread that ptrace has stopped, and lets it go on.
    pub fn stopped(&mut self, tid: u32, status: i32) {
        let stop = trace::examine(tid, status);
        // A traced program does not get the privileges of its file.
        let is_privileged = |path| {
            let path = Memory::of(tid).text(path).map(|path| proc::resolve(tid, libc::AT_FDCWD, &path));
            let path = std::ffi::CString::new(path.unwrap_or_default()).unwrap_or_default();
            launch::inspect(libc::AT_FDCWD, sys::input(path.as_c_str()), false).err()
                == Some(Obstacle::Privileged)
        };
        let lets_go = self.ring.is_closed()
            || matches!(stop, Stop::Entry { number: libc::SYS_execve, registers } if is_privileged(registers.arguments()[0]));
        let signal = match stop {
            Stop::Signal(signal) if !self.steer(Task::new(tid, tid).process(), signal) => signal,
            _ => 0,
        };
        if !lets_go {
            self.traced.insert(tid);
            self.traced_stop(tid, stop);
        }
        let until = if self.ingest.wants(Stream::IoCalls) { Until::NextCall } else { Until::NextSignal };
        trace::resume(tid, status, signal, if lets_go { Until::End } else { until });
    }

    /// Whether the thread was traced, so that its end says nothing about the recorder's own children.
    pub fn untrace(&mut self, tid: u32) -> bool {
        self.traced.remove(&tid)
    }

    fn traced_stop(&mut self, tid: u32, stop: Stop) -> Option<()> {
        self.latest = self.now();
        self.kernel.refresh();
        self.pump(u64::MAX);
        let known = self
            .outside
            .threads
            .get(&tid)
            .and_then(|key| self.images.get(&self.threads.get(key)?.image)?.pid);
        let pid = known.or_else(|| Task::new(tid, tid).process())?;
        let is_unwatched = self.outside.taken.entry(pid).or_insert(None).is_none();
        if is_unwatched && (matches!(stop, Stop::Exec) || !self.outside.images.contains_key(&pid)) {
            self.adopt(pid, true);
        }
        let key = self.outside_thread(pid, tid)?;
        match stop {
            Stop::Entry { number, registers }
                if closed_by(number, [0; 6]).is_some()
                    || OPERATIONS.iter().any(|operation| operation.number == number) =>
            {
                let thread = self.threads.get_mut(&key)?;
                let (image, mut memory) = (thread.image, Memory::of(tid));
                if is_unwatched && !self.images.get(&image)?.space.holds(registers.cursor().address) {
                    self.remap(image);
                }
                let (thread, space) = (self.threads.get_mut(&key)?, &mut self.images.get_mut(&image)?.space);
                let stack =
                    space.walk_copy(self.ingest, &mut thread.walker, (&registers.cursor(), &[]), &mut |at| {
                        memory.word(at)
                    });
                let stamp = Stamp { time: self.latest, duration: 0, thread: thread.id, stack };
                self.syscall_entry(key, stamp, (number, registers.arguments()), Seen::Stopped)?;
                // The call starts only now.
                self.latest = self.now();
                self.threads.get_mut(&key)?.calls.restart(self.latest)
            }
            Stop::Exit { result } => self.syscall_exit(key, self.latest, result, Seen::Stopped),
            _ => None,
        }
    }
}
