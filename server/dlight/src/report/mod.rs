//! `dlight report`: prints one view of an experiment, for people or for programs.
//!
//! A view makes a [`sheet::Sheet`], which `table` or `data` writes out.

pub mod arguments;
mod columns;
pub mod data;
mod events;
mod overview;
pub mod sheet;
mod source;
mod summary;
mod table;
pub mod text;
mod views;

use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, bail};
use dlight_analysis::{Overview, Profile, combine};
use dlight_experiment::{Experiment, Tail};
use dlight_workbench::{opening, workspace};

pub use arguments::Args;
use arguments::{Format, View};
pub use columns::SCREENFUL;
pub use summary::summary;

/// What a view is made from.
#[derive(Clone, Copy)]
struct Report<'a> {
    args: &'a Args,
    experiment: &'a Experiment,
    profile: &'a Profile,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    args.check()?;
    let options = args.options()?;
    let root = options.roots.first().map_or_else(workspace_root, |root| Ok(root.into()))?;
    let (experiment, tails) = open_in(&args.files, &root)?;
    let profile = Profile::new(&experiment, options);
    Overview::gaps(&experiment, &tails).iter().chain(&profile.notes()).for_each(|note| warn(note));

    let report = Report { args: &args, experiment: &experiment, profile: &profile };
    let mut out = BufWriter::with_capacity(1 << 16, io::stdout().lock());
    let written = match args.view {
        View::Overview => overview::write(report, &report.chosen_metrics()?, &tails, &mut out),
        View::Functions => report.write(views::functions(report)?, &mut out),
        View::Lines => report.write(views::lines(report)?, &mut out),
        View::Source => report.write(source::sheet(report)?, &mut out),
        View::Callers | View::Callees => report.write(views::calls(report)?, &mut out),
        View::Tree => report.write(views::tree(report)?, &mut out),
        View::Threads => report.write(views::threads(report)?, &mut out),
        View::Processes => report.write(views::processes(report)?, &mut out),
        View::Groups => report.write(views::groups(report)?, &mut out),
        View::Events => report.write(events::sheet(report)?, &mut out),
    };
    match written.and_then(|()| out.flush()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(error).context("cannot write the report")
        }
        _ => Ok(ExitCode::SUCCESS),
    }
}

impl Report<'_> {
    fn write(self, sheet: sheet::Sheet, out: &mut impl Write) -> io::Result<()> {
        match self.args.format {
            Format::Table => table::write(self, sheet, out),
            Format::Tsv => data::write_tsv(sheet, out),
            Format::Json => data::write_json(sheet, out),
        }
    }
}

/// Several files are summed. Also gives how each one ends.
pub fn open(files: &[PathBuf]) -> anyhow::Result<(Experiment, Vec<Tail>)> {
    open_in(files, &workspace_root()?)
}

pub fn workspace_root() -> anyhow::Result<PathBuf> {
    Ok(workspace::root(&std::env::current_dir().context("cannot find the current folder")?))
}

/// `root` is where the sources of other tools' profiles are looked for.
fn open_in(files: &[PathBuf], root: &Path) -> anyhow::Result<(Experiment, Vec<Tail>)> {
    let files = if files.is_empty() { vec![newest()?] } else { files.to_vec() };
    let (mut parts, mut tails) = (vec![], vec![]);
    for path in &files {
        let (reader, experiment) = opening::open(path, root)?;
        if experiment.runs.is_empty() {
            bail!("{} has no data yet; its recording has only just begun", path.display());
        }
        let tail = [reader.tail().clone()];
        if files.len() > 1 && !Overview::gaps(&experiment, &tail).is_empty() {
            warn(&format!("{} is not whole", path.display()));
        }
        tails.extend(tail);
        parts.push(experiment);
    }
    let experiment = match parts.len() {
        1 => parts.remove(0),
        _ => combine(&parts).finish().context("cannot sum the experiments")?,
    };
    Ok((experiment, tails))
}

fn newest() -> anyhow::Result<PathBuf> {
    let root = workspace_root()?;
    workspace::newest_experiment(&root).with_context(|| {
        let folder = root.join(workspace::FOLDER);
        format!(
            "no experiment in {}; make one with `dlight record -- COMMAND`, or name a file",
            folder.display()
        )
    })
}

/// A closed stderr is no reason to fail.
pub fn warn(note: &str) {
    let _ = writeln!(io::stderr(), "dlight: {}", text::harmless(note));
}
