//! `dlight control`: gives an order to the recorder of an experiment.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Context;
use dlight_experiment::Reader;
use dlight_record::control::{self, Order};

#[derive(clap::Args)]
pub struct Args {
    action: Action,
    /// The experiment that is being recorded.
    file: PathBuf,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Action {
    /// Keep nothing until `resume`.
    Pause,
    Resume,
    /// End the current snapshot and start the next.
    Snapshot,
    /// End the target, with TERM and then KILL, and wait for the recording to finish.
    Stop,
}

pub fn run(args: &Args) -> anyhow::Result<ExitCode> {
    let order = match args.action {
        Action::Pause => Order::Pause,
        Action::Resume => Order::Resume,
        Action::Snapshot => Order::Snapshot,
        Action::Stop => Order::Stop,
    };
    let run = Reader::first_run(&args.file)?;
    match control::send(&run.control, order) {
        Err(cause) if cause.kind() == std::io::ErrorKind::ConnectionRefused => {
            anyhow::bail!("{} is not being recorded on this machine", args.file.display())
        }
        outcome => {
            outcome.with_context(|| format!("cannot reach the recorder of {}", args.file.display()))?
        }
    }
    Ok(ExitCode::SUCCESS)
}
