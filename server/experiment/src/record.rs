//! The entries of an experiment file.
//!
//! These types are the file format: a variant's position is its tag, so new ones go last.

use serde::{Deserialize, Serialize};

use crate::*;

/// Refers only to what earlier records define.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Record {
    Run(Run),
    /// The run has lasted at least this long.
    Elapsed(RunId, Time),
    Mark(RunId, Mark),
    Warning(RunId, String),
    /// This many more events did not reach the recorder.
    Lost(RunId, u64),
    RunEnd(RunId, RunEnd),
    Kind(Box<Kind>),
    Process(Process),
    Thread(Thread),
    ThreadName(ThreadId, String),
    ThreadEnd(ThreadId, Time),
    Module(Module),
    Location(ModuleId, u64),
    Resolved(LocationId, Vec<Frame>),
    Function(Function),
    File(String),
    Source(FileId, Source),
    Text(String),
    /// Each parent is given as its distance below the node's own id.
    Stacks {
        parents: Packed,
        locations: Packed,
    },
    Events(EventBlock),
    /// Ends lifetimes, each named by its position among its kind's events.
    Ends {
        kind: KindId,
        events: Packed,
        times: Packed,
    },
    /// The next part of a module's file.
    Binary(ModuleId, Vec<u8>),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct EventBlock {
    pub kind: KindId,
    pub times: Packed,
    pub threads: Packed,
    pub stacks: Packed,
    /// Empty unless the shape is an interval.
    pub durations: Packed,
    pub columns: Vec<Packed>,
}

impl Record {
    /// How many numbers its columns unpack to, at most.
    pub(crate) fn values(&self) -> u64 {
        match self {
            Self::Stacks { parents: first, .. } | Self::Ends { events: first, .. } => 2 * first.count(),
            Self::Events(block) => block.times.count() * (4 + block.columns.len() as u64),
            _ => 0,
        }
    }
}
