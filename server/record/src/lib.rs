//! One recording: launches or attaches, runs the engines, and turns what they see into an experiment.

mod agent;
pub mod control;
mod counters;
pub mod doctor;
mod ending;
mod patches;
mod plan;
mod program;
mod run;
mod sensors;
mod session;
mod start;
#[allow(unsafe_code)]
mod system;
mod target;
mod tracepoints;
mod valgrind;

use std::path::PathBuf;

use dlight_experiment::{WriteError, Writer};
use dlight_ingest::Ingest;
pub use dlight_ingest::Sources;
pub use nix::sys::signal::Signal;
pub use plan::{Engine, Error, Follow, Observer, Outcome, Output, Plan, Progress, Subject};
pub use sensors::{precise_counters, present_counters, usual_counters};
pub use start::command_of;

/// Records the plan's runs, one after the other, into one experiment.
///
/// It takes over the process: its signals, its children and its limit on descriptors.
pub fn record(plan: &Plan, observer: &mut dyn Observer) -> Result<Outcome, Error> {
    system::launch::prepare();
    let (prepared, sensors) = (&start::Prepared::new(plan)?, &sensors::Sensor::of_instruments(plan)?);
    let control = control::Listener::open().map_err(Error::system("cannot open the control socket"))?;
    // Under a hidden name until the target has started, so that a failure replaces nothing.
    let draft = plan.output.folder().join(format!(".dlight-{:016x}.tmp", fastrand::u64(..)));
    let writer = Writer::create(&draft).map_err(|error| match error {
        WriteError::Io { cause, .. } => Error::Output(plan.output.expected.clone(), cause),
        other => other.into(),
    })?;
    let mut ingest = Ingest::new(writer, &plan.dlets, plan.sources.clone());
    let mut recording =
        run::Recording { plan, prepared, sensors, control, draft: Some(Draft(draft)), observer };
    let mut status = 0;
    for _ in 0..plan.repeat {
        let ending = recording.run(&mut ingest)?;
        status = if status == 0 { ending.status() } else { status };
        if ending.was_stopped() {
            break;
        }
    }
    Ok(Outcome { experiment: ingest.path().to_owned(), status })
}

/// Removes the file if it still has this name.
struct Draft(PathBuf);

impl Drop for Draft {
    fn drop(&mut self) {
        let _ = std::fs::remove_file(&self.0);
    }
}
