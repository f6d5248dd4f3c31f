//! Ends a launched target: TERM to it and its descendants, and KILL to those that outlast the grace.

use dlight_experiment::Time;
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use crate::system::proc;

const GRACE: Time = 3_000_000_000;

pub struct Stop {
    due: Time,
    signal: Signal,
}

impl Stop {
    pub fn at(due: Time) -> Self {
        Self { due, signal: Signal::SIGTERM }
    }

    /// `spared` are children that the recorder had before it launched the target.
    pub fn advance(&mut self, now: Time, spared: &[u32]) {
        if now >= self.due {
            for pid in proc::descendants(spared).into_iter().map(|pid| Pid::from_raw(pid as i32)) {
                // A stopped process acts on TERM only once it is continued.
                let _ = kill(pid, self.signal).and_then(|()| kill(pid, Signal::SIGCONT));
            }
            self.due = now + if self.signal == Signal::SIGTERM { GRACE } else { GRACE / 10 };
            self.signal = Signal::SIGKILL;
        }
    }
}
