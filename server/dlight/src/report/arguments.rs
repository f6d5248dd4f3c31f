//! The command's flags, and the analysis options that they stand for.

use std::path::PathBuf;

use anyhow::{Context, bail, ensure};
use clap::ValueEnum;
use dlight_analysis::{Filter, ModulePattern, NamePattern, Options};
use dlight_experiment::Time;

#[derive(clap::Args)]
pub struct Args {
    pub(super) view: View,
    /// Experiments to sum [default: the newest in the workspace's .dlight folder]
    #[arg(value_name = "FILE")]
    pub(super) files: Vec<PathBuf>,
    #[arg(long, default_value = "table")]
    pub(super) format: Format,
    /// Print at most N rows, or all for 0 [default: a screenful in a table, all in tsv and json]
    #[arg(long, value_name = "N")]
    pub(super) limit: Option<usize>,
    /// A column such as cpu.total or function; or just a metric, self or total
    #[arg(long, value_name = "COLUMN")]
    pub(super) sort: Option<String>,
    /// The metrics to show; the first orders the rows
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    pub(super) metric: Vec<String>,
    /// Which frames show
    #[arg(long, default_value = "user")]
    pub(super) mode: Mode,
    /// Whose callers or callees to show
    #[arg(long, value_name = "NAME")]
    pub(super) function: Option<String>,
    /// The source file to show; the end of its path is enough [default: the costliest]
    #[arg(long, value_name = "PATH")]
    pub(super) file: Option<PathBuf>,
    /// The field to group by, such as path or state
    #[arg(long, value_name = "FIELD")]
    pub(super) by: Option<String>,
    /// The folder that holds your code, in place of the recorded one; repeatable
    #[arg(long, value_name = "DIR")]
    root: Vec<PathBuf>,
    #[command(flatten)]
    filter: FilterArgs,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Filters")]
struct FilterArgs {
    /// Only the threads with this id or name; repeatable
    #[arg(long, value_name = "T")]
    thread: Vec<String>,
    /// Only the processes with this id or name; repeatable
    #[arg(long, value_name = "P")]
    process: Vec<String>,
    /// Only the runs with this MPI or Slurm rank; repeatable
    #[arg(long, value_name = "N")]
    rank: Vec<u32>,
    /// Only from this many seconds into the run
    #[arg(long, value_name = "S", value_parser = seconds, allow_negative_numbers = true)]
    from: Option<Time>,
    /// Only up to this many seconds into the run
    #[arg(long, value_name = "S", value_parser = seconds, allow_negative_numbers = true)]
    to: Option<Time>,
    /// Only this snapshot, counting from 1
    #[arg(long, value_name = "N")]
    snapshot: Option<usize>,
    /// Only the stacks that hold this function
    #[arg(long, value_name = "FUNCTION")]
    focus: Option<String>,
    /// Fold the functions that match into their callers; repeatable
    #[arg(long, value_name = "REGEX")]
    hide: Vec<NamePattern>,
    /// Fold the modules that match into their callers; repeatable
    #[arg(long, value_name = "GLOB")]
    hide_module: Vec<ModulePattern>,
    /// Leave out sampled waiting
    #[arg(long)]
    hide_waiting: bool,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum View {
    /// What was recorded, its totals and its warnings
    Overview,
    /// Each function's self and total cost
    Functions,
    /// Each source line's self and total cost
    Lines,
    /// One source file, with the costs beside its lines
    Source,
    /// What calls --function
    Callers,
    /// What --function calls
    Callees,
    /// The call tree, from its roots down
    Tree,
    /// Each thread's cost
    Threads,
    /// Each process's cost
    Processes,
    /// The cost for each value of the field --by
    Groups,
    /// The events themselves, in order of time
    Events,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Format {
    Table,
    Tsv,
    Json,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Mode {
    /// Your code and the library calls that it makes
    User,
    /// Every frame, inlined ones too
    Expert,
    /// Physical frames only
    Machine,
}

impl From<Mode> for dlight_analysis::Mode {
    fn from(mode: Mode) -> Self {
        match mode {
            Mode::User => Self::User,
            Mode::Expert => Self::Expert,
            Mode::Machine => Self::Machine,
        }
    }
}

impl Args {
    /// Refuses a flag that the view would ignore.
    pub(super) fn check(&self) -> anyhow::Result<()> {
        use View::*;
        let is = |views: &[View]| views.contains(&self.view);
        ensure!(
            self.function.is_none() || is(&[Callers, Callees]),
            "--function is for callers and callees; to narrow another view, use --focus"
        );
        ensure!(self.file.is_none() || is(&[Source]), "--file is for the source view");
        ensure!(self.by.is_none() || is(&[Groups]), "--by is for the groups view");
        ensure!(self.sort.is_none() || !is(&[Overview]), "the overview has no rows for --sort to order");
        if let (Some(from), Some(to)) = (self.filter.from, self.filter.to) {
            ensure!(from < to, "--from must be before --to");
        }
        Ok(())
    }

    pub(super) fn options(&self) -> anyhow::Result<Options> {
        let FilterArgs { thread, process, rank, from, to, snapshot, focus, hide, hide_module, hide_waiting } =
            &self.filter;
        Ok(Options {
            mode: self.mode.into(),
            roots: self.root.iter().map(|root| absolute(root)).collect::<Result<_, _>>()?,
            filter: Filter {
                threads: thread.clone(),
                processes: process.clone(),
                ranks: rank.clone(),
                from: *from,
                to: *to,
                snapshot: *snapshot,
                focus: focus.clone(),
                hide: hide.clone(),
                hide_modules: hide_module.clone(),
                hide_waiting: *hide_waiting,
            },
        })
    }

    /// How many rows to print; `screenful` is a table's default.
    pub(super) fn row_limit(&self, screenful: usize) -> usize {
        match self.limit {
            None if self.format == Format::Table => screenful,
            None | Some(0) => usize::MAX,
            Some(limit) => limit,
        }
    }

    /// Whether it is for people, and may leave out what costs little.
    pub(super) fn is_abridged(&self) -> bool {
        self.format == Format::Table && self.limit != Some(0)
    }
}

/// The path need not exist here: the experiment may come from another machine.
pub fn absolute(path: &std::path::Path) -> anyhow::Result<String> {
    let found = path.canonicalize().or_else(|_| std::path::absolute(path));
    Ok(found.with_context(|| format!("cannot resolve {}", path.display()))?.to_string_lossy().into_owned())
}

fn seconds(text: &str) -> anyhow::Result<Time> {
    match text.parse::<f64>() {
        Ok(seconds) if seconds >= 0.0 => Ok((seconds * 1e9).round() as Time),
        _ => bail!("expected seconds since the start, such as 1.5"),
    }
}
