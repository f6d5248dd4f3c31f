//! What to record, and what comes of it.

use std::ffi::OsString;
use std::io;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::time::Duration;

use dlight_dlet::{Dlet, Place, Point, Source};
use dlight_experiment::WriteError;
use dlight_ingest::{Sources, Stream};
use dlight_wire::ring::Settings;
use nix::sys::signal::Signal;

pub struct Plan {
    pub subject: Subject,
    pub engine: Engine,
    /// The program to launch and its arguments, or nothing.
    pub command: Vec<OsString>,
    pub cwd: PathBuf,
    /// Added to the recorder's own environment.
    pub env: Vec<(OsString, OsString)>,
    /// The target's name in the workspace.
    pub target: Option<String>,
    pub rank: Option<u32>,
    pub dlets: Vec<Dlet>,
    pub sources: Sources,
    pub output: Output,
    pub repeat: u32,
    pub follow: Follow,
    /// The part of each run to keep.
    pub window: Range<Duration>,
    pub paused: bool,
    pub pause_signal: Option<Signal>,
    pub snapshot_signal: Option<Signal>,
    /// The agent's library.
    pub agent: &'static [u8],
    pub read_counts: crate::valgrind::ReadCounts,
}

#[derive(PartialEq)]
pub enum Subject {
    /// The launched program and its descendants.
    Command,
    Process(u32),
    /// The program that the launched debugger runs, with its command line as far as that is known.
    Debuggee(Vec<String>),
    /// Every process, until the launched program ends if there is one.
    Machine,
    Cgroup(PathBuf),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Engine {
    Auto,
    Agent,
    Kernel,
}

pub struct Output {
    /// The path as far as it is known before the launch: its folder will not change.
    pub expected: PathBuf,
    /// Gives the experiment's path from the target's pid. It is called with the folder locked.
    pub name: Box<dyn Fn(u32) -> io::Result<PathBuf>>,
}

impl Output {
    pub(crate) fn folder(&self) -> &Path {
        self.expected.parent().unwrap_or(&self.expected)
    }
}

/// Which descendants of the target are recorded.
pub enum Follow {
    All,
    None,
    /// Those whose program's name passes.
    Named(Box<dyn Fn(&str) -> bool>),
}

pub trait Observer {
    /// Called a few times a second.
    fn progress(&mut self, progress: &Progress);
    /// Something that the user should hear at once.
    fn announce(&mut self, text: &str);
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Progress {
    pub elapsed: Duration,
    pub cpu: Duration,
    pub processes: usize,
    pub threads: usize,
    pub is_paused: bool,
}

pub struct Outcome {
    pub experiment: PathBuf,
    /// The target's, as a shell gives it; of the first run that failed.
    pub status: u8,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{0}: command not found")]
    NotFound(String),
    #[error("cannot run {0}: its interpreter is missing; check its first line, also for a carriage return")]
    NoInterpreter(PathBuf),
    #[error("cannot run {program}: {cause}")]
    CannotRun { program: String, cause: String },
    #[error("cannot use {0} as the working folder: {1}")]
    Cwd(PathBuf, io::Error),
    #[error("cannot write {0}: {1}; choose another place with -o")]
    Output(PathBuf, io::Error),
    #[error("there is no process {0}")]
    Gone(u32),
    /// What was asked for cannot be had here; the text says why, and what would change that.
    #[error("{0}")]
    Refused(String),
    #[error(transparent)]
    Write(#[from] WriteError),
    #[error("{doing}: {cause}")]
    System { doing: &'static str, cause: io::Error },
}

impl Error {
    pub(crate) fn system(doing: &'static str) -> impl FnOnce(io::Error) -> Self {
        move |cause| Self::System { doing, cause }
    }
}

/// What the dlets ask of the engine. A rate of 0 is the engine's choice.
#[derive(Clone, Copy, Default)]
pub(crate) struct Needs {
    /// The bits of [`Settings::sources`].
    pub sources: u32,
    pub sample_rate: u32,
    pub poll_rate: Option<u32>,
    /// Whether data addresses have to be named.
    pub has_objects: bool,
    /// The least that a probe of Java objects asks for.
    pub object_interval: Option<u32>,
}

impl Plan {
    pub(crate) fn sources(&self) -> impl Iterator<Item = &Source> {
        self.dlets.iter().flat_map(|dlet| &dlet.probes).map(|probe| &probe.source)
    }

    /// The sources that have a stream to themselves, each with its position and its dlet's name.
    pub(crate) fn own_streams(&self) -> impl Iterator<Item = (usize, &Source, &str)> {
        let all =
            self.dlets.iter().flat_map(|dlet| dlet.probes.iter().map(|probe| (&probe.source, &*dlet.name)));
        let own = all.filter(|(source, _)| Stream::of(source).is_none());
        own.enumerate().map(|(position, (source, dlet))| (position, source, dlet))
    }

    /// Each with its dlet's name.
    pub(crate) fn points(&self) -> impl Iterator<Item = (Stream, &Point, &str)> {
        self.own_streams().filter_map(|(position, source, dlet)| match source {
            Source::Point(point) => Some((Stream::Counted(position), point, dlet)),
            _ => None,
        })
    }

    pub(crate) fn needs(&self) -> Needs {
        let mut needs = Needs::default();
        for source in self.sources() {
            needs.has_objects |= matches!(source, Source::MemoryAccesses { .. });
            needs.sources |= match *source {
                Source::CpuSamples { rate } => {
                    needs.sample_rate = needs.sample_rate.max(rate);
                    Settings::SAMPLES
                }
                // Samples give the running state its stacks.
                Source::ThreadStates { rate } => {
                    needs.poll_rate = needs.poll_rate.max(Some(rate));
                    Settings::SAMPLES | Settings::WAITS
                }
                Source::JavaObjects { period } => {
                    needs.object_interval =
                        Some(needs.object_interval.map_or(period, |least| least.min(period)));
                    Settings::OBJECTS
                }
                Source::FunctionCalls { edges, .. } => {
                    Settings::PATCHES | Settings::COUNTS | if edges { Settings::EDGES } else { 0 }
                }
                Source::Point(Point { place: Place::Function | Place::Usdt | Place::Method, .. }) => {
                    Settings::PATCHES
                }
                Source::IoCalls => Settings::IO,
                Source::Allocations => Settings::HEAP,
                Source::LockWaits => Settings::LOCKS,
                _ => 0,
            };
        }
        needs
    }
}
