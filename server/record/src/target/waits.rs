//! Looks at each thread from outside, through `/proc`, which wakes nobody.
//!
//! A thread that has not run since the last look is where it was, and the longer that lasts the less
//! often it is looked at. Looks are paid for from a budget of under 1% of a core.

use dlight_experiment::{StackId, Time, rows};
use dlight_ingest::states::{Life, State, Stretch, Totals};
use dlight_ingest::{Stamp, Stopped, Stream};
use dlight_wire::message::{self, ThreadEnd};
use dlight_wire::ring::Key;
use dlight_wire::sys;

use super::{MS, Target};
use crate::system::memory::Memory;
use crate::system::proc::{Blocked, Schedstat, Task};

#[derive(Default)]
pub struct Polling {
    due: Time,
    /// The time up to which the looks so far have used the budget.
    paid_until: Time,
    /// The time between the last two rounds.
    interval: Time,
    last: Time,
}

pub struct Watch {
    pub life: Life,
    task: Task,
    /// As of the last look.
    totals: Totals,
    schedstat: Option<Schedstat>,
    /// Where it was blocked then, and since when it has not moved.
    seen: Option<(State, Option<StackId>, Time)>,
    /// When it was last seen blocked, or started.
    running_since: Time,
    due: Time,
    /// Whether its time waiting for a CPU counts from its start, and not from a program before.
    is_new: bool,
    waited_before: u64,
    divided: Time,
    switches: u64,
    start: Time,
    /// When its name is next read.
    name_due: Time,
}

/// The usual time between rounds grows to this.
const SLOWEST: Time = 10 * MS;
/// Each nanosecond spent looking is paid for by this many of the run.
const PRICE: u64 = 150;
/// How much of the run's budget may be spent in advance, or saved up.
const CREDIT: Time = 40 * MS * PRICE;

impl Polling {
    /// A new thread is looked at soon, however long the others can wait.
    pub fn expect_news(&mut self, now: Time) {
        if self.paid_until < now + CREDIT {
            self.due = self.due.min(self.last + 2 * MS);
        }
    }
}

impl Watch {
    pub fn new(pid: u32, thread: &message::Thread, start: Time, is_new: bool) -> Self {
        let totals = Totals { time: start, ran: thread.cpu, waited: 0 };
        let (life, task) = (Life::new(totals), Task::new(pid, thread.tid));
        Self {
            life,
            task,
            totals,
            schedstat: None,
            seen: None,
            running_since: start,
            due: start,
            is_new,
            waited_before: 0,
            divided: start,
            switches: 0,
            start,
            name_due: start,
        }
    }

    /// For a call that started at `time`, and was perhaps seen blocked before its stack arrived.
    pub fn correct(&mut self, time: Time, stack: StackId, state: Option<State>) {
        if let Some(seen) = self.seen.as_mut().filter(|(.., since)| time <= *since) {
            (seen.0, seen.1) = (state.unwrap_or(seen.0), Some(stack));
        }
    }

    /// Its CPU clock at the last look.
    pub fn ran(&self) -> u64 {
        self.totals.ran
    }

    /// Takes it to have stayed where it was last seen.
    fn stay_until(&mut self, time: Time) {
        if let Some((state, stack, _)) = self.seen.filter(|_| time > self.totals.time) {
            self.life.see_blocked(self.totals.time..time, state, stack);
            self.totals.time = time;
        }
    }
}

impl Target<'_> {
    /// Returns when the next round is due.
    pub(super) fn poll(&mut self) -> Time {
        let Some(rate) = self.needs.poll_rate else { return Time::MAX };
        if self.latest < self.polling.due {
            return self.polling.due;
        }
        let cpu = || sys::clock(libc::CLOCK_THREAD_CPUTIME_ID).unwrap_or(0);
        let before = cpu();
        self.polling.interval = self.latest - std::mem::replace(&mut self.polling.last, self.latest);
        let due = self
            .threads
            .iter()
            .filter(|(_, thread)| thread.watch.as_ref().is_some_and(|watch| watch.due <= self.latest));
        due.map(|(key, _)| *key).collect::<Vec<_>>().into_iter().for_each(|key| _ = self.look(key));

        let Polling { due, paid_until, .. } = &mut self.polling;
        *paid_until = self.latest.max(*paid_until) + (cpu() - before) * PRICE;
        let usual = (self.latest / 500).clamp(2 * MS, SLOWEST);
        let automatic = usual.max(paid_until.saturating_sub(self.latest + CREDIT).min(1000 * MS));
        let interval = (1000 * MS).checked_div(rate.into()).unwrap_or(automatic);
        let soonest = self
            .threads
            .values()
            .filter_map(|thread| Some(thread.watch.as_ref()?.due))
            .min()
            .filter(|_| rate == 0);
        let interval = interval.max(soonest.unwrap_or(0).saturating_sub(self.latest));
        *due = self.latest + fastrand::u64(interval / 2..=interval + interval / 2);
        *due
    }

    /// How long a wait may go without being written: longer with many threads, to keep the file small.
    pub(super) fn piece_length(&self) -> Time {
        200 * MS * (1 + self.threads.len() as u64 / 250)
    }

    pub(super) fn settle_states(&mut self, key: Key) -> Option<()> {
        let piece = self.piece_length();
        let thread = self.threads.get_mut(&key)?;
        let watch = thread.watch.as_mut()?;
        if watch.seen.is_some_and(|(.., since)| since <= watch.divided)
            && self.latest + 50 * MS < watch.divided + piece
        {
            return None;
        }
        watch.divided = self.latest;
        thread.ledger.observe(watch.totals.ran);
        if thread.ledger.is_in_step() {
            watch.life.distrust_running();
        }
        let stretches = watch.life.divide(watch.totals, false, || {
            let switches = watch.task.switches().unwrap_or(u64::MAX);
            std::mem::replace(&mut watch.switches, switches) != switches
        });
        self.write_states(key, stretches)
    }

    /// Divides all of the thread's life so far, and carries nothing over.
    pub(super) fn cut_states(&mut self, key: Key) -> Option<()> {
        self.look(key)?;
        let watch = self.threads.get_mut(&key)?.watch.as_mut()?;
        let stretches =
            std::mem::replace(&mut watch.life, Life::new(watch.totals)).divide(watch.totals, true, || true);
        // It may be let go at any moment.
        (watch.due, self.polling.due) = (0, 0);
        self.write_states(key, stretches)
    }

    pub(super) fn close_states(
        &mut self,
        key: Key,
        time: Time,
        last_words: Option<&ThreadEnd>,
    ) -> Option<()> {
        let thread = self.threads.get_mut(&key)?;
        let mut watch = thread.watch.take()?;
        let ran = last_words.map_or(watch.totals.ran, |end| end.cpu);
        watch.stay_until(time.saturating_sub(ran.saturating_sub(watch.totals.ran)));
        thread.ledger.observe(watch.totals.ran);
        if thread.ledger.is_in_step() {
            watch.life.distrust_running();
        }
        let has_blocked = || last_words.is_some_and(|end| end.switches != watch.switches);
        let stretches = watch.life.divide(Totals { time, ran, ..watch.totals }, true, has_blocked);
        self.write_states(key, stretches)
    }

    fn look(&mut self, key: Key) -> Option<()> {
        let (now, patience, piece) =
            (self.now(), (4000 / self.threads.len() as u64).max(4), self.piece_length());
        let thread = self.threads.get_mut(&key)?;
        let (watch, image) = (thread.watch.as_mut()?, self.images.get_mut(&thread.image)?);
        // What it is running now is not what is mapped here.
        image.account.filter(|&account| !self.accounts.is_leaving(account))?;
        let schedstat = watch.task.schedstat()?;
        let earlier = watch.schedstat.replace(schedstat);
        if let Some((.., since)) = watch.seen.filter(|_| earlier == Some(schedstat)) {
            watch.stay_until(now);
            watch.due = now + ((now - since) / patience).min(piece);
            return Some(());
        }
        if earlier.is_none() && !watch.is_new {
            watch.waited_before = schedstat.waited;
        }
        // Rounds that were skipped go to the long wait, where they are a small error, and not to what follows it.
        watch.stay_until(now.saturating_sub(self.polling.interval + MS).min(watch.due));
        let was_blocked = watch.seen.is_some();
        watch.seen = match watch.task.blocked() {
            Ok(None) => None,
            Ok(Some(_)) if self.traced.contains(&thread.tid) && watch.task.state() == Some('t') => {
                Some((State::CpuWait, Some(self.ingest.row(rows::OVERHEAD)), now))
            }
            Ok(Some(_)) if self.halts.is_debugged && watch.task.state() == Some('t') => {
                Some((State::CpuWait, Some(self.ingest.row(rows::DEBUGGER)), now))
            }
            Ok(Some(blocked)) => {
                let mut memory = Memory::of(thread.tid);
                let told = thread.java.blocked_at(blocked.sp, |at| memory.word(at));
                let (told, state) =
                    told.or_else(|| image.idle_service(self.ingest, thread.tid, &thread.name)).unzip();
                let stopped = Stopped { pc: blocked.pc, sp: blocked.sp, memory: &mut |at| memory.word(at) };
                let stack = told.or_else(|| {
                    image.space.walk(self.ingest, stopped, || watch.task.schedstat() == Some(schedstat))
                });
                stack.map(|stack| {
                    (state.flatten().unwrap_or_else(|| state_of(&blocked, &watch.task)), Some(stack), now)
                })
            }
            Err(error) => {
                if error.kind() == std::io::ErrorKind::PermissionDenied && watch.task.state().is_some() {
                    self.ingest.warn(format!(
                        "the waits of {} have no stacks, because it may not be inspected; see dlight doctor",
                        image.name
                    ));
                }
                None
            }
        };
        let totals = Totals {
            time: now,
            ran: schedstat.ran,
            waited: schedstat.waited.saturating_sub(watch.waited_before),
        };
        if !was_blocked && watch.due > watch.totals.time + SLOWEST {
            // After skipped rounds, the wait that is found stands for no more than the scheduler leaves.
            let busy = (totals.ran + totals.waited).saturating_sub(watch.totals.ran + watch.totals.waited);
            watch.totals.time = (watch.totals.time + busy).min(now - SLOWEST);
        }
        watch.stay_until(now);
        watch.totals = totals;
        watch.due = now;
        if watch.seen.is_none() && !was_blocked {
            // One that keeps running is placed by its CPU samples.
            watch.due += ((now - watch.running_since.min(now)) / 100).min(40 * MS);
        } else {
            watch.running_since = now;
        }
        // A thread that takes no samples does not report its own name.
        (watch.seen.is_some() && now >= watch.name_due).then_some(())?;
        watch.name_due = now + now.saturating_sub(watch.start);
        let name = watch.task.name()?;
        self.rename(key, &name)
    }

    fn write_states(&mut self, key: Key, stretches: Vec<Stretch>) -> Option<()> {
        let thread = self.threads.get(&key)?.id;
        for Stretch { span, state, stack } in stretches {
            let (state, stack) =
                (self.ingest.text(state.name()), stack.unwrap_or_else(|| self.ingest.row(rows::UNSAMPLED)));
            for part in self.ingest.schedule.parts(span) {
                let stamp = Stamp { time: part.start, duration: part.end - part.start, thread, stack };
                self.ingest.emit(Stream::ThreadStates, stamp, &[state, stamp.duration as i64]);
            }
        }
        Some(())
    }
}

#[expect(non_upper_case_globals, reason = "the names are libc's")]
fn state_of(blocked: &Blocked, task: &Task) -> State {
    use libc::*;
    const SYS_FUTEX_WAITV: i64 = 449;
    const SYS_FUTEX_WAIT: i64 = 455;
    match (blocked.number, blocked.arguments) {
        (
            SYS_futex | SYS_FUTEX_WAITV | SYS_FUTEX_WAIT | SYS_flock | SYS_fcntl | SYS_semop | SYS_semtimedop,
            _,
        ) => State::Lock,
        // These wait for the process's own memory map.
        (SYS_mmap | SYS_munmap | SYS_mprotect | SYS_mremap | SYS_madvise | SYS_brk, _) => State::Lock,
        (SYS_poll | SYS_ppoll, [_, 0, ..]) | (SYS_select | SYS_pselect6, [0, ..]) => State::Sleep,
        (
            SYS_nanosleep | SYS_clock_nanosleep | SYS_restart_syscall | SYS_pause | SYS_rt_sigsuspend
            | SYS_rt_sigtimedwait,
            _,
        ) => State::Sleep,
        (SYS_wait4 | SYS_waitid | SYS_vfork | SYS_clone | SYS_clone3 | SYS_kill | SYS_tgkill, _) => {
            State::Sleep
        }
        // Stopped by a signal, or else in a page fault.
        (-1, _) if task.state() != Some('D') => State::Sleep,
        _ => State::IoWait,
    }
}
