//! One recording: launches or attaches, runs the engines, and turns what they see into an experiment.

mod agent;
pub mod control;
mod counters;
pub mod doctor;
mod draft;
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

use dlight_ingest::Ingest;
pub use dlight_ingest::Sources;
use draft::Draft;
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
    // Nothing is written until the target has started, so that a failure replaces nothing and leaves nothing.
    tempfile::tempfile_in(plan.output.folder())
        .map_err(|cause| Error::Output(plan.output.expected.clone(), cause))?;
    let mut ingest = Ingest::new(&plan.dlets, plan.sources.clone());
    let mut recording = run::Recording { plan, prepared, sensors, control, observer };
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
