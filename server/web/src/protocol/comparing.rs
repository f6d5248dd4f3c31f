//! The experiment on show against the baseline, in the chosen metric.

use serde::{Deserialize, Serialize};
use ts_rs::TS;

use super::{Function, Place};

#[derive(Serialize, TS)]
pub struct Change {
    #[ts(type = r#""better" | "worse" | "same" | "unsure""#)]
    pub verdict: &'static str,
    /// `▼75%`.
    pub label: String,
    /// Means per run: the baseline's, then the shown experiment's.
    pub total: [String; 2],
    pub own: [String; 2],
    /// The difference as a part of the larger of the two totals, from 0 to 1.
    pub size: f32,
}

#[derive(Deserialize, TS)]
pub struct ChangesQuery {
    /// Else functions.
    pub lines: bool,
    pub search: String,
    pub limit: usize,
}

#[derive(Serialize, TS)]
pub struct Changes {
    pub runs: [usize; 2],
    pub total: Change,
    /// The certain changes first.
    pub rows: Vec<ChangedRow>,
    /// Of all the rows that match.
    pub count: usize,
    pub notes: Vec<String>,
}

#[derive(Serialize, TS)]
pub struct ChangedRow {
    pub name: String,
    /// Its file and line, or its module.
    pub note: String,
    /// `None` for one that only the baseline has.
    pub function: Option<Function>,
    pub place: Option<Place>,
    pub change: Change,
}
