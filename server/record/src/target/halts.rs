//! Pauses with exact edges: all that threads did before a halt is written before it, and nothing of it after.
//!
//! Under a debugger the run's clock stands still until the program starts and during each halt, so that time
//! spent stopped is in no interval and takes no room on the timeline.

use dlight_experiment::{Marked, Time};
use dlight_ingest::cpu::Pool;

use super::Target;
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
}

impl Halts {
    pub fn new(plan: &Plan) -> Self {
        let is_debugged = matches!(plan.subject, Subject::Debuggee(_));
        Self { is_debugged, is_awaited: is_debugged, frozen: is_debugged.then_some(0), ..Self::default() }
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
            let thread = &self.threads[&key];
            let pid =
                self.images.get(&thread.image).and_then(|image| image.pid).filter(|_| !thread.has_ended);
            if let Some(clock) = pid.and_then(|pid| Task::new(pid, thread.tid).schedstat()) {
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
        let time = self.now() + 1;
        keys.into_iter().for_each(|key| _ = self.cut_calls(key, time));
        self.halts.frozen = self.halts.frozen.map(|_| time);
        time
    }

    /// The CPU time that has been recorded.
    pub fn cpu(&self) -> u64 {
        self.accounts.recorded()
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

    fn thaw_at(&mut self, monotonic: u64) {
        if let Some(time) = self.halts.frozen.take() {
            self.origin = monotonic - time;
        }
    }
}
