//! Records two commands in turns, so that a change in the machine's speed falls on both alike.

use std::ffi::{OsStr, OsString};
use std::io::{IsTerminal, stderr};
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, bail, ensure};
use dlight_analysis::{Comparison, Side, combine};
use dlight_experiment::{Exit, Experiment, Reader};
use dlight_workbench::{navigator, workspace};

use crate::record::FAILURE;
use crate::report::warn;

#[derive(clap::Args)]
#[group(id = "recording", requires = "run", multiple = true)]
#[command(next_help_heading = "With --run")]
pub struct Args {
    /// Runs of each command [default: 5]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    repeat: Option<u32>,
    /// Dlets to record with, as for record
    #[arg(short, long, value_name = "A,B")]
    instruments: Vec<String>,
    /// Samples per second of CPU time
    #[arg(long, value_name = "HZ")]
    rate: Option<u32>,
    /// A counter to record, as for record; repeatable
    #[arg(long, value_name = "NAME")]
    counter: Vec<String>,
    /// Set an option that a dlet declares
    #[arg(long, value_name = "DLET.OPTION=VALUE")]
    set: Vec<String>,
    /// No progress
    #[arg(short, long)]
    quiet: bool,
}

const REPEATS: u32 = 5;
const NAMES: [&str; 2] = ["old", "new"];

/// Each side's runs as one experiment. Both are also kept in the workspace.
pub fn record(args: &super::Args) -> anyhow::Result<[Experiment; 2]> {
    let (commands, recording) = ([words(&args.old)?, words(&args.new)?], &args.recording);
    let folder = tempfile::tempdir().context("cannot make a temporary folder")?;
    let (repeats, mut runs) = (recording.repeat.unwrap_or(REPEATS), [vec![], vec![]]);
    for round in 0..repeats {
        // Neither always follows the other, whose leftovers may warm or evict its caches.
        for side in if round % 2 == 0 { [0, 1] } else { [1, 0] } {
            if !recording.quiet && stderr().is_terminal() {
                warn(&format!("recording {} {} of {repeats}", NAMES[side], round + 1));
            }
            let run = recording.once(&commands[side], folder.path());
            runs[side].push(run.with_context(|| format!("the {} command", NAMES[side]))?);
        }
        if round == 0 {
            // A wrong --metric is told now, and not after all the runs.
            let profiles = [0, 1].map(|side| args.profile(&runs[side][0]));
            let sides = [0, 1].map(|side| Side { experiment: &runs[side][0], profile: &profiles[side] });
            Comparison::new(sides, args.metric.as_deref())?;
        }
    }
    match keep(&runs) {
        Ok(names) if !recording.quiet => warn(&format!("saved {}", names.join(" and "))),
        Ok(_) => {}
        Err(error) => warn(&format!("the recordings are not kept: {error:#}")),
    }
    Ok([combine(&runs[0]).finish()?, combine(&runs[1]).finish()?])
}

impl Args {
    /// The target's output is dropped, since ours is the comparison; its errors show.
    fn once(&self, words: &[OsString], folder: &Path) -> anyhow::Result<Experiment> {
        let mut recorder = Command::new(std::env::current_exe().context("cannot find dlight's own program")?);
        let mut output = OsString::from(folder.to_string_lossy().replace('%', "%%"));
        output.push("/run.dlight");
        recorder.args(["record", "--quiet", "--output"]).arg(output);
        let rate = Vec::from_iter(self.rate.map(|rate| rate.to_string()));
        let options = [
            ("instruments", &self.instruments),
            ("rate", &rate),
            ("counter", &self.counter),
            ("set", &self.set),
        ];
        for (option, values) in options {
            recorder.args(values.iter().map(|value| format!("--{option}={value}")));
        }
        let status = recorder.arg("--").args(words).stdin(Stdio::null()).stdout(Stdio::null()).status();
        match status.context("cannot start the recorder")?.code() {
            Some(0) => {}
            Some(code) if (i32::from(FAILURE)..=127).contains(&code) => bail!("it could not be recorded"),
            Some(code) => bail!("it failed with status {code}; if that is expected, end it with `|| true`"),
            None => bail!("its recorder was killed"),
        }
        let (_, experiment) = Reader::open(&folder.join("run.dlight"))?;
        let has_ended =
            experiment.runs.iter().all(|run| run.end.as_ref().is_some_and(|end| end.exit != Exit::Stopped));
        ensure!(has_ended, "it was stopped before its end");
        Ok(experiment)
    }
}

/// Only a command that needs a shell gets one, since the shell would be recorded too.
fn words(line: &OsStr) -> anyhow::Result<Vec<OsString>> {
    let is_plain = |letter: char| letter.is_alphanumeric() || " _-+/.,:@%=".contains(letter);
    let words: Vec<_> = line.to_string_lossy().split_whitespace().map(str::to_owned).collect();
    let program = words.first().context("a command line is empty; give two, each in quotes")?;
    Ok(match line.to_string_lossy().chars().all(is_plain) && !program.contains('=') {
        true => words.into_iter().map(Into::into).collect(),
        false => vec!["sh".into(), "-c".into(), line.into()],
    })
}

fn keep(runs: &[Vec<Experiment>; 2]) -> anyhow::Result<Vec<String>> {
    let here = std::env::current_dir()?;
    let kept = NAMES.iter().zip(runs).map(|(name, runs)| {
        let path = workspace::next_output(&workspace::root(&here), name)?;
        navigator::write_merged(runs.iter().collect(), &path)?;
        Ok(path.strip_prefix(&here).unwrap_or(&path).display().to_string())
    });
    kept.collect()
}
