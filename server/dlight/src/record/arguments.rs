//! The options of `dlight record`.

use std::ffi::OsString;
use std::ops::Range;
use std::path::PathBuf;
use std::time::Duration;

use dlight_dlet::{MAX_RATE, Setting};
use dlight_record::{Follow, Signal};
use regex_lite::Regex;

#[derive(clap::Args)]
pub struct Args {
    /// The experiment to write; %p is the pid, %h the host, %r the MPI or Slurm rank, and %% a percent sign
    /// [default: .dlight/PROGRAM.N.dlight at the workspace's root]
    #[arg(short, long, value_name = "FILE")]
    pub output: Option<PathBuf>,
    /// Dlets to record with, by name or path [default: clock,waits]
    #[arg(short, long, value_name = "A,B", value_delimiter = ',')]
    pub instruments: Vec<String>,
    /// Samples per second of CPU time [default: 1000 at first, then 250]
    #[arg(long, value_name = "HZ", value_parser = clap::value_parser!(u32).range(1..=i64::from(MAX_RATE)))]
    pub rate: Option<u32>,
    /// How to capture
    #[arg(long, value_enum, default_value = "auto")]
    pub engine: Engine,
    /// Sample this counter, by perf's name for it; repeatable [default with -i counters: DLIGHT_COUNTERS, or the usual ones]
    #[arg(long, value_name = "NAME")]
    pub counter: Vec<String>,
    /// Run it this many times, and sum the runs
    #[arg(long, value_name = "N", default_value = "1", value_parser = clap::value_parser!(u32).range(1..))]
    pub repeat: u32,
    /// Set an option that a dlet declares
    #[arg(long, value_name = "DLET.OPTION=VALUE")]
    pub set: Vec<Setting>,
    /// Keep only this part of the run, in seconds; the target runs on to its end
    #[arg(long, value_name = "[FROM-]TO", value_parser = window)]
    pub duration: Option<Range<Duration>>,
    /// Start paused
    #[arg(long)]
    pub paused: bool,
    /// Pause or resume when dlight gets this signal
    #[arg(long, value_name = "SIG", value_parser = signal)]
    pub pause_signal: Option<Signal>,
    /// Take a snapshot when dlight gets this signal
    #[arg(long, value_name = "SIG", value_parser = signal)]
    pub snapshot_signal: Option<Signal>,
    /// The descendants to record: all, none, or those whose program's name matches
    #[arg(long, value_name = "all|none|REGEX", default_value = "all", value_parser = descendants)]
    pub follow: Descendants,
    /// What the experiment keeps copies of
    #[arg(long, value_enum, default_value = "sources")]
    pub archive: Archive,
    /// The workspace's root [default: the nearest folder upward with dlight.toml, .dlight or .git]
    #[arg(long, value_name = "DIR")]
    pub root: Option<PathBuf>,
    /// No progress and no closing summary
    #[arg(short, long)]
    pub quiet: bool,
    /// Build and record this target; `dlight targets` lists them
    #[arg(long, value_name = "NAME", conflicts_with = "command")]
    pub target: Option<String>,
    /// Attach to this running process
    #[arg(long, conflicts_with_all = ["command", "target", "repeat", "all", "cgroup"], value_parser = clap::value_parser!(u32).range(1..))]
    pub pid: Option<u32>,
    /// Record every process on the machine: while COMMAND runs, or until stopped
    #[arg(long)]
    pub all: bool,
    /// Like --all, for the processes in this cgroup
    #[arg(long, value_name = "PATH")]
    pub cgroup: Option<PathBuf>,
    /// COMMAND is a debugger: record the program that it runs, of whose command line this is a word
    #[arg(long, hide = true, conflicts_with_all = ["target", "pid", "all", "cgroup", "repeat"])]
    pub debuggee: Vec<String>,
    /// Stop when the parent ends
    #[arg(long, hide = true)]
    pub tied: bool,
    /// The program and its arguments
    #[arg(trailing_var_arg = true, required_unless_present_any = ["target", "pid", "all", "cgroup"])]
    pub command: Vec<OsString>,
}

impl Args {
    /// This process's own arguments, with a target's `saved` options put before them so that they give way.
    pub fn after(saved: &[String]) -> anyhow::Result<Self> {
        let command = <Self as clap::Args>::augment_args(clap::Command::new("dlight record"));
        let words = saved.iter().map(OsString::from).chain(std::env::args_os().skip(2));
        let matches = command.no_binary_name(true).args_override_self(true).try_get_matches_from(words)?;
        let args: Self = clap::FromArgMatches::from_arg_matches(&matches)?;
        if let Some(word) = args.command.first() {
            anyhow::bail!("`{}` is not an option", word.display());
        }
        Ok(args)
    }
}

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Engine {
    Auto,
    /// A library inside the target, which needs no privileges
    Agent,
    /// Perf events, from outside the target
    Kernel,
}

impl From<Engine> for dlight_record::Engine {
    fn from(engine: Engine) -> Self {
        match engine {
            Engine::Auto => Self::Auto,
            Engine::Agent => Self::Agent,
            Engine::Kernel => Self::Kernel,
        }
    }
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Archive {
    None,
    /// The sources that carry cost
    Sources,
    /// Those, and the programs and libraries that carry cost
    All,
}

#[derive(Clone)]
pub enum Descendants {
    All,
    None,
    Matching(Regex),
}

impl Descendants {
    pub fn into_follow(self) -> Follow {
        match self {
            Self::All => Follow::All,
            Self::None => Follow::None,
            Self::Matching(pattern) => Follow::Named(Box::new(move |name| pattern.is_match(name))),
        }
    }
}

fn descendants(text: &str) -> Result<Descendants, regex_lite::Error> {
    Ok(match text {
        "all" => Descendants::All,
        "none" => Descendants::None,
        pattern => Descendants::Matching(Regex::new(pattern)?),
    })
}

fn window(text: &str) -> Result<Range<Duration>, String> {
    let seconds = |part: &str| {
        let number = part.trim().parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
        number.ok_or_else(|| format!("'{part}' is not a number of seconds"))
    };
    let (from, to) = text.split_once('-').unwrap_or(("0", text));
    Some(seconds(from)?..seconds(to)?).filter(|window| !window.is_empty()).ok_or("the range is empty".into())
}

fn signal(text: &str) -> Result<Signal, String> {
    let name = text.to_ascii_uppercase();
    let by_name = format!("SIG{}", name.strip_prefix("SIG").unwrap_or(&name)).parse();
    match text.parse::<i32>().map_or(by_name, Signal::try_from) {
        Ok(
            signal @ (Signal::SIGUSR1
            | Signal::SIGUSR2
            | Signal::SIGALRM
            | Signal::SIGVTALRM
            | Signal::SIGPWR
            | Signal::SIGURG),
        ) => Ok(signal),
        _ => Err("use USR1, USR2, ALRM, VTALRM, PWR or URG".into()),
    }
}
