//! What is open, and what can be recorded.

use std::num::NonZeroU32;

use dlight_workbench::Scope;
use serde::{Deserialize, Serialize};
use ts_rs::TS;

use super::Cost;

#[derive(Serialize, TS)]
#[serde(rename_all = "camelCase")]
pub struct State {
    /// Changes whenever another answer may.
    pub revision: u64,
    #[ts(type = r#""idle" | "building" | "recording" | "paused""#)]
    pub activity: dlight_workbench::State,
    pub has_editor: bool,
    pub scope: Scope,
    pub picked: Option<super::Picked>,
    pub baseline: Option<dlight_workbench::BaselineStatus>,
    pub experiment: Option<Summary>,
}

#[derive(Serialize, TS)]
#[serde(rename_all = "camelCase")]
pub struct Summary {
    /// Tells experiments apart, also those that take turns at one path.
    pub id: u64,
    pub path: String,
    /// Grows with every event, and stays the same under any scope.
    pub size: usize,
    /// Of the longest run.
    pub duration: u64,
    pub marks: Vec<Mark>,
    pub instruments: Vec<RecordedInstrument>,
    pub metrics: Vec<MetricTotal>,
    /// The chosen one.
    pub metric: String,
    pub threads: usize,
    /// While recording: how many of the living threads are in each state.
    pub thread_states: Vec<(String, usize)>,
    /// The parts of the scope that match nothing.
    pub notes: Vec<String>,
}

#[derive(Serialize, TS)]
pub struct Mark {
    pub time: u64,
    pub label: String,
    /// Whether a snapshot ends here.
    pub snapshot: bool,
}

/// A kind of event, by its index.
#[derive(Serialize, TS)]
#[serde(rename_all = "camelCase")]
pub struct RecordedInstrument {
    pub name: String,
    pub description: String,
    #[ts(type = r#""bars" | "stacks" | "spans" | "level""#)]
    pub picture: dlight_experiment::Picture,
    /// Whether its events are samples of the threads' states.
    pub is_states: bool,
    /// Not so for totals, such as counts of calls.
    pub has_times: bool,
    /// Those to group by; first the one that its lane is coloured by.
    pub fields: Vec<String>,
    pub metrics: Vec<String>,
}

#[derive(Serialize, TS)]
pub struct MetricTotal {
    pub name: String,
    pub description: String,
    pub total: String,
    /// What an estimate rests on.
    pub samples: Option<u64>,
}

#[derive(Serialize, TS)]
pub struct Overview {
    pub command: String,
    pub facts: Vec<(String, String)>,
    pub states: Vec<(String, Cost)>,
    pub warnings: Vec<String>,
}

#[derive(Serialize, TS)]
pub struct Setup {
    /// Command lines: the saved targets with their names, then the discovered ones with their kinds.
    pub targets: Vec<(String, String)>,
    /// With their descriptions.
    pub instruments: Vec<(String, String)>,
    pub usual: Wish,
}

#[derive(Deserialize, Serialize, TS)]
#[serde(rename_all = "camelCase")]
pub struct Wish {
    pub command_line: String,
    /// A process to attach to instead.
    pub pid: Option<NonZeroU32>,
    pub instruments: Vec<String>,
    pub counters: Vec<String>,
}
