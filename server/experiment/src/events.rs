//! One kind's events in memory, as columns.

use crate::{StackId, ThreadId, Time};

/// The end of a lifetime that has not ended.
pub const NEVER: Time = Time::MAX;

/// Only ever grows, apart from `ends`. Events are in the order written, which is close to the order of
/// time within a run and no more than that.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Events {
    pub times: Vec<Time>,
    pub threads: Vec<ThreadId>,
    pub stacks: Vec<StackId>,
    /// For intervals; empty otherwise.
    pub durations: Column,
    /// For lifetimes: when each ended, or [`NEVER`]. Empty otherwise.
    pub ends: Vec<Time>,
    /// For lifetimes: the positions of the events that have ended, in the order that they did.
    pub ended: Vec<u32>,
    /// As many as the kind declares.
    pub columns: Vec<Column>,
}

impl Events {
    pub fn len(&self) -> usize {
        self.times.len()
    }

    pub fn is_empty(&self) -> bool {
        self.times.is_empty()
    }
}

/// Integers, held as narrowly as their values allow.
#[derive(Clone, Debug, PartialEq)]
pub enum Column {
    Constant { value: i64, len: usize },
    Narrow(Vec<i32>),
    Wide(Vec<i64>),
}

impl Default for Column {
    fn default() -> Self {
        Self::Constant { value: 0, len: 0 }
    }
}

impl Column {
    #[inline]
    pub fn get(&self, index: usize) -> i64 {
        match self {
            Self::Constant { value, .. } => *value,
            Self::Narrow(values) => values[index].into(),
            Self::Wide(values) => values[index],
        }
    }

    pub(crate) fn extend(&mut self, more: &[i64]) {
        let Some(&first) = more.first() else { return };
        let narrow = |value: &i64| i32::try_from(*value).is_ok();
        match self {
            Self::Constant { value, len } => {
                if *len == 0 {
                    *value = first;
                }
                if more.iter().all(|next| next == value) {
                    *len += more.len();
                    return;
                }
                *self = if narrow(value) {
                    Self::Narrow(vec![*value as i32; *len])
                } else {
                    Self::Wide(vec![*value; *len])
                };
                self.extend(more);
            }
            Self::Narrow(values) if more.iter().all(narrow) => {
                values.extend(more.iter().map(|&value| value as i32))
            }
            Self::Narrow(values) => {
                *self = Self::Wide(
                    values.iter().map(|&value| value.into()).chain(more.iter().copied()).collect(),
                );
            }
            Self::Wide(values) => values.extend_from_slice(more),
        }
    }
}
