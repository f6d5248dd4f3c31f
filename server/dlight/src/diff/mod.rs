//! `dlight diff`: compares two experiments, or records two commands in turns and compares those.

mod output;
mod turns;

use std::ffi::OsString;
use std::io::{self, BufWriter, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, ensure};
use dlight_analysis::{Comparison, Options, Overview, Profile, Side, Verdict};
use dlight_experiment::Experiment;

use crate::report::arguments::{Format, Mode};
use crate::report::{open, warn};

#[derive(clap::Args)]
pub struct Args {
    /// The baseline: an experiment, or with --run a command line
    old: OsString,
    /// What to hold against it
    new: OsString,
    #[arg(long, default_value = "functions")]
    view: View,
    /// The metric to compare [default: the first that both have]
    #[arg(long, value_name = "M")]
    metric: Option<String>,
    /// Exit with 1 if the total is surely worse, and by more than this percentage of the old one
    #[arg(long, value_name = "PERCENT", value_parser = percent, allow_negative_numbers = true)]
    fail_over: Option<f64>,
    #[arg(long, default_value = "table")]
    format: Format,
    /// Print at most N rows, or all for 0 [default: a screenful in a table, all in tsv and json]
    #[arg(long, value_name = "N")]
    limit: Option<usize>,
    /// Which frames show
    #[arg(long, default_value = "user")]
    mode: Mode,
    /// Record OLD and NEW as command lines, taking turns
    #[arg(long)]
    run: bool,
    #[command(flatten)]
    recording: turns::Args,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum View {
    Functions,
    Lines,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let experiments = match args.run {
        true => turns::record(&args)?,
        false => [read(&args.old)?, read(&args.new)?],
    };
    let profiles = experiments.each_ref().map(|experiment| args.profile(experiment));
    let sides = [0, 1].map(|side| Side { experiment: &experiments[side], profile: &profiles[side] });
    let comparison = Comparison::new(sides, args.metric.as_deref())?;
    comparison.notes.iter().for_each(|note| warn(note));

    let mut out = BufWriter::new(io::stdout().lock());
    match output::write(&args, sides, &comparison, &mut out).and_then(|()| out.flush()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(error).context("cannot write the comparison")
        }
        _ => Ok(args.fail_over.map_or(ExitCode::SUCCESS, |percent| gate(&comparison, percent))),
    }
}

impl Args {
    fn profile(&self, experiment: &Experiment) -> Profile {
        Profile::new(experiment, Options { mode: self.mode.into(), ..Options::default() })
    }
}

fn read(name: &OsString) -> anyhow::Result<Experiment> {
    let path = PathBuf::from(name);
    let (experiment, tails) = open(std::slice::from_ref(&path))?;
    for gap in Overview::gaps(&experiment, &tails) {
        warn(&format!("{}: {gap}", path.display()));
    }
    Ok(experiment)
}

fn gate(comparison: &Comparison, percent: f64) -> ExitCode {
    let (metric, figures) = (&comparison.metric, comparison.total.figures(comparison.unit));
    if !comparison.total.grew_over(percent) {
        return ExitCode::SUCCESS;
    }
    if comparison.total.verdict == Verdict::Worse {
        warn(&format!("regression: {metric} went {figures}, more than {percent}% up"));
        return ExitCode::FAILURE;
    }
    warn(&format!("{metric} went {figures}, which noise may explain; more runs (--repeat N) would tell"));
    ExitCode::SUCCESS
}

fn percent(text: &str) -> anyhow::Result<f64> {
    let number = text.trim_end_matches('%').parse::<f64>().unwrap_or(f64::NAN);
    ensure!(number.is_finite() && number >= 0.0, "expected a percentage of 0 or more, such as 10");
    Ok(number)
}
