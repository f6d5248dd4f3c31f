//! Whether and how a run is ending: the launched process's fate, and the user's signals.

use dlight_experiment::{Exit, Time};
use nix::sys::signal::Signal::{self, SIGHUP, SIGINT, SIGQUIT, SIGTERM};
use nix::sys::signal::kill;
use nix::unistd::Pid;

use crate::system::launch::{self, Waited};
use crate::system::proc;
use crate::system::signals::Arrived;
use crate::target::Target;

const MS: Time = 1_000_000;
/// Between TERM and KILL.
const GRACE: Time = 3000 * MS;

#[derive(Default)]
pub struct Ending {
    /// `None` if the recorder started nothing.
    pub launched: Option<u32>,
    pub exit: Option<(Exit, Time)>,
    pub is_over: bool,
    /// Children that the recorder inherited, which are none of its business.
    spared: Vec<u32>,
    /// The next signal for the target and its descendants, and when it is due.
    stop: Option<(Signal, Time)>,
    /// When the user last pressed Ctrl-C.
    interrupted: Option<Time>,
}

impl Ending {
    /// To be called before the launch.
    pub fn new() -> Self {
        let spared =
            if matches!(launch::wait(), Waited::NoChildren) { vec![] } else { proc::descendants(&[]) };
        Self { spared, ..Self::default() }
    }

    pub fn was_stopped(&self) -> bool {
        self.stop.is_some() || self.interrupted.is_some()
    }

    /// Waits for the children that have ended, and returns each one's pid and CPU time.
    pub fn reap(&mut self, target: &mut Target) -> Vec<(u32, u64)> {
        let (start, mut ended) = (target.now(), vec![]);
        if self.launched.is_none() {
            return ended;
        }
        let mut last_stop = None;
        let has_children = loop {
            match launch::wait() {
                Waited::Stopped { tid, status } => {
                    target.stopped(tid, status);
                    last_stop = Some(target.now());
                    if target.now() > start + 2 * MS {
                        target.hurry();
                        break true;
                    }
                }
                Waited::Ended { pid, .. } if self.spared.contains(&pid) => {
                    self.spared.retain(|spared| *spared != pid)
                }
                Waited::Ended { pid, exit, cpu } if Some(pid) == self.launched && self.exit.is_none() => {
                    self.exit = Some((exit, start));
                    ended.push((pid, cpu));
                }
                Waited::Ended { pid, cpu, .. } => ended.extend((!target.untrace(pid)).then_some((pid, cpu))),
                // A traced thread's next stop is usually sooner than a sleep and a wake-up would be.
                Waited::AllAlive if last_stop.is_some_and(|stop| target.now() < stop + MS / 50) => {
                    std::thread::yield_now()
                }
                Waited::AllAlive => {
                    break self.exit.is_none()
                        || self.spared.is_empty()
                        || !proc::descendants(&self.spared).is_empty();
                }
                Waited::NoChildren => break false,
            }
        };
        // After Ctrl-C, what is left over gets only a moment to follow the target.
        let was_interrupted = |(_, exited): (Exit, Time)| {
            self.interrupted
                .is_some_and(|time| time + 5000 * MS > exited && start > time.max(exited) + 200 * MS)
        };
        self.is_over |= !has_children || self.exit.is_some_and(was_interrupted);
        if let Some((signal, _)) = self.stop.filter(|(_, due)| !self.is_over && start >= *due) {
            for pid in proc::descendants(&self.spared).into_iter().map(|pid| Pid::from_raw(pid as i32)) {
                // A stopped process acts on TERM only once it is continued.
                let _ = kill(pid, signal).and_then(|()| kill(pid, Signal::SIGCONT));
            }
            self.stop = Some((Signal::SIGKILL, start + if signal == SIGTERM { GRACE } else { GRACE / 10 }));
        }
        ended
    }

    pub fn heed(&mut self, arrived: Arrived, now: Time) {
        for signal in [SIGINT, SIGQUIT] {
            if arrived.was_typed(signal) || arrived.was_sent(signal) {
                self.interrupted = Some(now);
                self.is_over |= self.launched.is_none();
            }
            // If it was sent to the whole group, the target has it too, and should get to act on it.
            if arrived.was_sent(signal) && self.exit.is_none() {
                self.stop.get_or_insert((SIGTERM, now + 1000 * MS));
            }
        }
        if arrived.was_sent(SIGTERM) || arrived.was_sent(SIGHUP) || arrived.was_typed(SIGHUP) {
            self.begin_stop(now);
        }
    }

    /// What a target left behind when it exited was meant to outlive it, and so is an attached one.
    pub fn begin_stop(&mut self, now: Time) {
        self.is_over |= self.launched.is_none() || self.exit.is_some() && self.stop.is_none();
        self.stop.get_or_insert((SIGTERM, now));
    }

    /// Ends what the launched process has left behind.
    pub fn stop_the_rest(&mut self, now: Time) {
        self.stop.get_or_insert((SIGTERM, now));
    }

    pub fn how(&self) -> Exit {
        match self.exit {
            Some((Exit::Signal(libc::SIGINT | libc::SIGTERM | libc::SIGKILL), _)) if self.was_stopped() => {
                Exit::Stopped
            }
            exit => exit.map_or(Exit::Unknown, |(exit, _)| exit),
        }
    }

    /// As a shell gives it.
    pub fn status(&self) -> u8 {
        match self.exit {
            Some((Exit::Code(code), _)) => code as u8,
            Some((Exit::Signal(signal), _)) => 128 + signal as u8,
            _ => 0,
        }
    }
}
