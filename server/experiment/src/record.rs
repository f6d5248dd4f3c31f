//! The entries of an experiment file, and how columns of numbers are packed in them.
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

/// The most values in one [`Packed`].
const BLOCK_LIMIT: usize = 1 << 16;

/// A column of numbers in whichever form is shortest as variable-length integers.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Packed {
    Repeat {
        value: i64,
        count: u32,
    },
    Values(Vec<i64>),
    /// Each value less the one before, wrapping; the first less 0.
    Deltas(Vec<i64>),
}

impl Packed {
    pub(crate) fn new(values: &[i64]) -> Self {
        let first = values.first().copied().unwrap_or(0);
        if values.iter().all(|&value| value == first) {
            return Self::Repeat { value: first, count: values.len() as u32 };
        }
        // A few hundred values tell the two forms apart as well as all of them.
        let probe = values.windows(2).step_by(values.len() / 256 + 1);
        let spare_bits = |value: i64| i64::from(value.unsigned_abs().leading_zeros());
        let gain: i64 =
            probe.map(|pair| spare_bits(pair[1].wrapping_sub(pair[0])) - spare_bits(pair[1]) - 4).sum();
        if gain <= 0 {
            return Self::Values(values.to_vec());
        }
        let deltas = values.windows(2).map(|pair| pair[1].wrapping_sub(pair[0]));
        Self::Deltas(std::iter::once(first).chain(deltas).collect())
    }

    pub(crate) fn unpack(self) -> Result<Vec<i64>, Invalid> {
        match self {
            Self::Repeat { count, .. } if count as usize > BLOCK_LIMIT => Err(Invalid("block size")),
            Self::Repeat { value, count } => Ok(vec![value; count as usize]),
            Self::Values(values) => Ok(values),
            Self::Deltas(mut values) => {
                let mut sum = 0i64;
                for value in &mut values {
                    sum = sum.wrapping_add(*value);
                    *value = sum;
                }
                Ok(values)
            }
        }
    }
}
