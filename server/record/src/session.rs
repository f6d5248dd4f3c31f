//! The commands of a debug session, a line of text each, and the end of a run under a debugger.
//!
//! | Command | Does | Answer |
//! |---|---|---|
//! | `halt`, `run` | Pauses and resumes, with exact edges | |
//! | `break` | Halts, and ends a snapshot and a stretch | The snapshot's number (0 if the stretch has several), the stretch's start and end, and its CPU time |
//! | `snapshot`, `on NAME`, `off NAME`, `status` | What the console's commands do | Words for the user |
//! | `begin PATH`, `end [STATUS]` | Finishes the experiment, and starts another or none | Words for the user |
//! | `dismiss` | Kills a debugger that lingers after its session | |

use std::path::Path;

use dlight_experiment::{Exit, KindId, RunEnd, Time, WriteError, Writer};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use crate::control::Order;
use crate::ending::Ending;
use crate::target::Target;
use crate::{Draft, Plan};

#[derive(Default)]
pub struct Session {
    /// When the experiment started, and how many snapshots had ended by then.
    experiment: (Time, u64),
    /// The same for the stretch, and the CPU time before it.
    stretch: (Time, u64, u64),
    is_finished: bool,
    is_dismissed: bool,
}

#[derive(Debug, thiserror::Error)]
pub enum Refusal {
    #[error("the experiment is finished")]
    Finished,
    #[error("`{name}` is not loaded; launch with it in `instruments` or `standby`. Loaded are: {}", .loaded.join(", "))]
    NotLoaded { name: String, loaded: Vec<String> },
    #[error("the recorder has no command `{0}` here")]
    Unknown(String),
    #[error(transparent)]
    Write(#[from] WriteError),
}

impl Session {
    pub fn obey(&mut self, command: &str, plan: &Plan, target: &mut Target) -> Result<String, Refusal> {
        let ended = target.halts.snapshots - self.experiment.1;
        match command.split_once(' ').unwrap_or((command, "")) {
            ("dismiss", _) if self.is_finished => self.is_dismissed = true,
            _ if self.is_finished => return Err(Refusal::Finished),
            ("run", _) => target.run_on(),
            ("halt", _) => {
                target.halt();
                target.ingest.resolve_all();
            }
            ("break", _) => return Ok(self.end_stretch(target)),
            // An empty one would put the snapshots' numbers out of step with the stops.
            ("snapshot", _) if target.halts.is_halted && target.halts.is_debugged && ended > 0 => {
                return Ok(format!(
                    "Snapshot {ended} ended at this stop; the next begins when the program runs."
                ));
            }
            ("snapshot", _) => {
                let time = target.cut();
                target.obey(Order::Snapshot, time);
                return Ok(format!("Snapshot {} ends here.", ended + 1));
            }
            (verb @ ("on" | "off"), name) => return switch(plan, target, name, verb == "on"),
            ("status", _) => return Ok(status(plan, target)),
            ("begin", path) if target.halts.is_debugged => return self.begin(target, Path::new(path)),
            ("end", status) if target.halts.is_debugged => {
                target.halt();
                self.is_finished = true;
                let time = target.now();
                return finish(target, time, status.parse().map_or(Exit::Stopped, Exit::Code));
            }
            _ => return Err(Refusal::Unknown(command.to_owned())),
        }
        Ok(String::new())
    }

    /// A debugger that leaves in order may have detached from its program. One that dies leaves nothing running.
    pub fn follow_debugger(&self, target: &mut Target, ending: &mut Ending) {
        if let Some(debugger) = ending.launched.filter(|_| self.is_dismissed && ending.exit.is_none()) {
            let _ = kill(Pid::from_raw(debugger as i32), Signal::SIGKILL);
        }
        if target.halts.is_debugged && (ending.exit.is_some() || ending.was_stopped()) {
            target.thaw();
            discard_if_empty(target);
            if self.is_finished && !ending.was_stopped() {
                ending.is_over = true;
            } else if !ending.was_stopped() {
                target.ingest.warn("the debugger ended before its program did".to_owned());
                ending.stop_the_rest(target.now());
            }
        }
    }

    fn end_stretch(&mut self, target: &mut Target) -> String {
        target.halt();
        let (now, epoch) = (target.now(), self.experiment.0);
        target.obey(Order::Snapshot, now);
        target.ingest.resolve_all();
        let snapshots = target.halts.snapshots;
        let (start, before, cpu) = std::mem::replace(&mut self.stretch, (now, snapshots, target.cpu()));
        let number = if snapshots == before + 1 { snapshots - self.experiment.1 } else { 0 };
        format!("{number} {} {} {}", start - epoch, now - epoch, target.cpu() - cpu)
    }

    /// A path that cannot be used leaves the recording as it was.
    fn begin(&mut self, target: &mut Target, path: &Path) -> Result<String, Refusal> {
        Writer::check_replaceable(path)?;
        let (_draft, writer) = Draft::experiment_beside(path)?;
        let time = if target.halts.is_halted { target.now() } else { target.cut() };
        let saved = finish(target, time, Exit::Unknown)?;
        target.ingest.begin_file(writer, time)?;
        target.restate_pause(time);
        target.ingest.rename(path)?;
        let snapshots = target.halts.snapshots;
        (self.experiment, self.stretch) = ((time, snapshots), (time, snapshots, target.cpu()));
        Ok(format!("{saved} Recording to {}.", path.display()))
    }
}

fn finish(target: &mut Target, time: Time, exit: Exit) -> Result<String, Refusal> {
    let answer = match discard_if_empty(target) {
        true => "Nothing was recorded: the debugger started no program, or not by itself.".to_owned(),
        false => format!("Saved {}.", target.ingest.path().display()),
    };
    target.ingest.end_file(RunEnd { time, exit, accounts: vec![] })?;
    Ok(answer)
}

/// An empty experiment would take the place of the one that the editor shows.
fn discard_if_empty(target: &Target) -> bool {
    target.halts.is_awaited && std::fs::remove_file(target.ingest.path()).is_ok()
}

fn switch(plan: &Plan, target: &mut Target, name: &str, on: bool) -> Result<String, Refusal> {
    if plan.dlets.iter().all(|dlet| dlet.name != name) {
        let loaded = plan.dlets.iter().map(|dlet| dlet.name.clone()).collect();
        return Err(Refusal::NotLoaded { name: name.to_owned(), loaded });
    }
    if !target.halts.is_halted {
        target.cut();
    }
    for (kind, _) in plan.dlets.iter().enumerate().filter(|(_, dlet)| dlet.name == name) {
        target.ingest.switch_kind(kind.into(), on);
    }
    target.mute_unwanted();
    Ok(status(plan, target))
}

fn status(plan: &Plan, target: &Target) -> String {
    let names = |on: bool| {
        let kinds = plan
            .dlets
            .iter()
            .enumerate()
            .filter(|(kind, _)| target.ingest.is_kind_on(KindId::from(*kind)) == on);
        let names: Vec<_> = kinds.map(|(_, dlet)| &*dlet.kind.name).collect();
        if names.is_empty() { "none".to_owned() } else { names.join(", ") }
    };
    format!("On: {}. Off: {}. Recording to {}.", names(true), names(false), target.ingest.path().display())
}
