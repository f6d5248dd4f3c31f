//! Pauses with exact edges: all that threads did before a halt is written before it, and nothing of it after.
//!
//! Under a debugger the run's clock stands still until the program starts and during each halt, so that time
//! spent stopped is in no interval and takes no room on the timeline.

use std::path::Path;
use std::sync::atomic::Ordering::Relaxed;

use dlight_experiment::{Marked, Time};
use dlight_ingest::Stream;
use dlight_ingest::cpu::Pool;
use dlight_wire::ring::{Key, Settings};
use foldhash::HashMap;

use super::{MS, Target};
use crate::control::Order;
use crate::system::{self, proc::Task};
use crate::{Plan, Subject};

#[derive(Default)]
pub struct Halts {
    pub is_debugged: bool,
    pub is_halted: bool,
    /// Whether the debugger has yet to start the program.
    pub is_awaited: bool,
    /// The run's time, while its clock stands still.
    pub(super) frozen: Option<Time>,
    pub snapshots: u64,
    /// lldb reports a breakpoint a second time if a signal is waiting when it steps over it. gdb copes.
    pub minds_signals: bool,
    /// The CPU time at which each thread is surely past the breakpoint that it stood at.
    clear_at: HashMap<Key, u64>,
}

impl Halts {
    pub fn new(plan: &Plan) -> Self {
        let is_debugged = matches!(plan.subject, Subject::Debuggee(_));
        let debugger = plan.command.first().and_then(|program| Path::new(program).file_name());
        let minds_signals =
            is_debugged && !debugger.is_some_and(|name| name.to_string_lossy().contains("gdb"));
        Self {
            is_debugged,
            minds_signals,
            is_awaited: is_debugged,
            frozen: is_debugged.then_some(0),
            ..Self::default()
        }
    }
}

impl Target<'_> {
    pub fn halt(&mut self) {
        if !std::mem::replace(&mut self.halts.is_halted, true) {
            let _ = self.read();
            self.halts.frozen = self.halts.is_debugged.then(|| self.now());
            let time = self.cut();
            self.obey(Order::Pause, time);
        }
    }

    pub fn run_on(&mut self) {
        if std::mem::take(&mut self.halts.is_halted) {
            let time = self.cut();
            self.obey(Order::Resume, time);
            if self.halts.minds_signals {
                self.threads
                    .keys()
                    .copied()
                    .collect::<Vec<_>>()
                    .into_iter()
                    .for_each(|key| _ = self.hold_timer(key));
            }
            if !self.halts.is_awaited {
                self.thaw();
            }
        }
    }

    /// Settles all that is held back, and returns a time just after it.
    pub fn cut(&mut self) -> Time {
        let _ = self.read();
        let keys: Vec<_> = self.threads.keys().copied().collect();
        for &key in &keys {
            self.cut_states(key);
            if let Some(clock) = self.task(key).and_then(|mut task| task.schedstat()) {
                self.close_samples(key, self.latest, clock.ran);
            }
        }
        for key in self.images.keys().copied().collect::<Vec<_>>() {
            self.settle_pool(key);
        }
        if self.halts.is_debugged {
            // What no sample stands for is charged now, and must not go to the next stretch's samples.
            self.images.values_mut().for_each(|image| image.pool = Pool::default());
            self.cut_accounts();
        }
        // Samples' times are rounded down to this, and those of a halt must not fall before it.
        let time = (self.now() + 1).next_multiple_of(1024);
        keys.into_iter().for_each(|key| _ = self.cut_calls(key, time));
        self.halts.frozen = self.halts.frozen.map(|_| time);
        time
    }

    /// The CPU time that has been recorded.
    pub fn cpu(&self) -> u64 {
        self.accounts.recorded()
    }

    /// Spares the target the tracing that no instrument wants now.
    pub fn mute_unwanted(&self) {
        let traced = [
            (Stream::IoCalls, Settings::IO),
            (Stream::Allocations, Settings::HEAP),
            (Stream::LockWaits, Settings::LOCKS),
        ];
        let unwanted = traced.into_iter().filter(|(stream, _)| !self.ingest.is_stream_on(*stream));
        self.ring.settings.muted.store(unwanted.map(|(_, bit)| bit).sum(), Relaxed);
    }

    /// For a new file.
    pub fn restate_pause(&mut self, time: Time) {
        if !self.ingest.schedule.is_on(time) {
            self.ingest.mark(time, Marked::Pause);
        }
    }

    /// Lets the clock go on from where it stood.
    pub fn thaw(&mut self) {
        self.thaw_at(system::now());
    }

    /// The debugger's program started at this time by `CLOCK_MONOTONIC`.
    pub(super) fn debuggee_arrived(&mut self, monotonic: u64) {
        if std::mem::take(&mut self.halts.is_awaited) && !self.halts.is_halted {
            self.thaw_at(monotonic.clamp(self.origin, system::now()));
            self.latest = self.now();
        }
    }

    /// Whether the thread may have its perf timer.
    pub(super) fn is_clear_of_breakpoint(&mut self, key: Key) -> bool {
        let ran = || Some(self.task(key)?.schedstat()?.ran);
        let is_clear =
            self.halts.clear_at.get(&key).is_none_or(|&clear| ran().is_none_or(|ran| ran >= clear));
        if is_clear {
            self.halts.clear_at.remove(&key);
        }
        is_clear
    }

    /// A thread that stands in a system call is at no breakpoint.
    fn hold_timer(&mut self, key: Key) -> Option<()> {
        let mut task = self.task(key)?;
        task.blocked().ok()?.filter(|blocked| blocked.number == -1)?;
        self.halts.clear_at.insert(key, task.schedstat()?.ran + MS);
        self.threads.get_mut(&key)?.timer.take()?;
        self.timers.enlist(key, self.latest);
        Some(())
    }

    fn task(&self, key: Key) -> Option<Task> {
        let thread = self.threads.get(&key).filter(|thread| !thread.has_ended)?;
        Some(Task::new(self.images.get(&thread.image)?.pid?, thread.tid))
    }

    fn thaw_at(&mut self, monotonic: u64) {
        if let Some(time) = self.halts.frozen.take() {
            self.origin = monotonic - time;
        }
    }
}
