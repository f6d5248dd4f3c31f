//! `dlight import`: makes an experiment of another tool's profile.

use std::io;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, bail};
use dlight_analysis::format::counted;
use dlight_experiment::{Events, Reader, Writer};
use dlight_workbench::{navigator, opening, workspace};

use crate::report::{warn, workspace_root};

#[derive(clap::Args)]
pub struct Args {
    /// perf.data, pprof, Callgrind, collapsed stacks, JFR or .cpuprofile, gzipped or not; - for stdin.
    input: PathBuf,
    /// The experiment to write [default: .dlight/<input>.<n>.dlight at the workspace's root].
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// The folder that holds your sources [default: the workspace's root].
    #[arg(long, value_name = "DIR")]
    root: Option<PathBuf>,
}

pub fn run(Args { input, output, root }: Args) -> anyhow::Result<ExitCode> {
    output.as_deref().map(Writer::check_replaceable).transpose()?;
    let home = workspace_root()?;
    let root = match root {
        Some(root) => root.canonicalize().with_context(|| format!("cannot use {}", root.display()))?,
        None => home.clone(),
    };
    let search = opening::search(&root)?;
    let (name, imported) = if input == Path::new("-") {
        (Path::new("stdin"), dlight_formats::import_stream(io::stdin().lock(), Path::new("stdin"), &search)?)
    } else if Reader::first_run(&input).is_ok() {
        bail!("{} is an experiment already, and needs no import", input.display());
    } else {
        (input.as_path(), dlight_formats::import(&input, &search)?)
    };
    let format = imported.format;
    let experiment = imported.into_experiment(name)?;
    let output = match output {
        Some(output) => output,
        None => workspace::next_output(&home, &name.to_string_lossy())
            .context("cannot create the folder of experiments; choose another place with -o")?,
    };
    navigator::write_merged(vec![&experiment], &output)?;
    experiment.runs.iter().flat_map(|run| &run.warnings).for_each(|warning| warn(warning));
    let events = counted(experiment.events.iter().map(Events::len).sum::<usize>() as u64, "event");
    warn(&format!("wrote {} ({events}, from {format})", output.display()));
    Ok(ExitCode::SUCCESS)
}
