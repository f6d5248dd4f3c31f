//! How to look at an experiment: which events count, and which frames show.

use std::str::FromStr;

use dlight_experiment::Time;

#[derive(Clone, Debug, Default)]
pub struct Options {
    pub mode: Mode,
    /// The folders that hold the user's code, absolute and with symbolic links resolved. If there are
    /// none, those that were recorded.
    pub roots: Vec<String>,
    pub filter: Filter,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Mode {
    /// The user's code and the library calls that it makes directly.
    #[default]
    User,
    /// Every frame, inlined ones too.
    Expert,
    /// Physical frames only.
    Machine,
}

/// An event must pass every part. An empty part lets all pass.
#[derive(Clone, Debug, Default)]
pub struct Filter {
    /// Thread ids or names.
    pub threads: Vec<String>,
    /// Process ids or names.
    pub processes: Vec<String>,
    /// MPI or Slurm ranks.
    pub ranks: Vec<u32>,
    /// Since the start of each run.
    pub from: Option<Time>,
    pub to: Option<Time>,
    /// Counts from 1. What follows the last snapshot is one more.
    pub snapshot: Option<usize>,
    /// Keeps the events whose stacks hold this function.
    pub focus: Option<String>,
    /// Frames to fold into their callers.
    pub hide: Vec<NamePattern>,
    pub hide_modules: Vec<ModulePattern>,
    /// Drops the events of sampled intervals.
    pub hide_waiting: bool,
}

/// A regular expression, found anywhere in a function's name.
#[derive(Clone, Debug)]
pub struct NamePattern(pub(crate) regex_lite::Regex);

/// A glob for a module's file name or its whole path.
#[derive(Clone, Debug)]
pub struct ModulePattern(pub(crate) glob::Pattern);

#[derive(Debug, thiserror::Error)]
pub enum BadPattern {
    #[error("not a regular expression: {0}")]
    Name(#[from] regex_lite::Error),
    #[error("not a glob: {}", .0.msg)]
    Module(#[from] glob::PatternError),
}

impl Options {
    pub(crate) fn shows_same_frames(&self, other: &Self) -> bool {
        (self.mode, &self.roots) == (other.mode, &other.roots)
            && self.filter.hiding().eq(other.filter.hiding())
    }
}

impl Filter {
    /// Whether it picks events by thread, time or stack.
    pub fn narrows(&self) -> bool {
        !self.threads.is_empty()
            || !self.processes.is_empty()
            || !self.ranks.is_empty()
            || self.has_time_range()
            || self.snapshot.is_some()
            || self.focus.is_some()
    }

    /// Each pattern, after what it is matched against.
    pub(crate) fn hiding(&self) -> impl Iterator<Item = (&str, &str)> {
        let names = self.hide.iter().map(|pattern| ("function", pattern.0.as_str()));
        names.chain(self.hide_modules.iter().map(|pattern| ("module", pattern.0.as_str())))
    }

    pub(crate) fn picks_same_events(&self, other: &Self) -> bool {
        let Self {
            threads,
            processes,
            ranks,
            from,
            to,
            snapshot,
            focus,
            hide_waiting,
            hide: _,
            hide_modules: _,
        } = self;
        (threads, processes, ranks, focus) == (&other.threads, &other.processes, &other.ranks, &other.focus)
            && (*from, *to, *snapshot, *hide_waiting)
                == (other.from, other.to, other.snapshot, other.hide_waiting)
    }

    pub(crate) fn has_time_range(&self) -> bool {
        self.from.is_some() || self.to.is_some()
    }
}

impl FromStr for NamePattern {
    type Err = BadPattern;

    fn from_str(text: &str) -> Result<Self, BadPattern> {
        Ok(Self(text.parse()?))
    }
}

impl FromStr for ModulePattern {
    type Err = BadPattern;

    fn from_str(text: &str) -> Result<Self, BadPattern> {
        Ok(Self(text.parse()?))
    }
}

impl ModulePattern {
    pub(crate) fn matches(&self, path: &str) -> bool {
        !path.is_empty() && (self.0.matches(path) || self.0.matches(crate::format::file_name(path)))
    }
}
