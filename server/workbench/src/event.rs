//! What a workbench tells its door without being asked.

use std::path::PathBuf;

use dlight_experiment::Unit;
use serde::Serialize;

use crate::{Error, Options, Subject};

#[derive(Debug)]
pub enum Event {
    Status(Status),
    /// What queries answer may differ, for another reason than an edit.
    Changed,
    /// An event was picked elsewhere; see [`Workbench::picked`](crate::Workbench::picked).
    Picked,
    /// From a recorder that runs in no terminal, and from its target.
    Output(String),
    Failure(Error),
    /// News that the user has asked for.
    Notice(String),
    /// The user wants to see this line, counted from 0, of the file as it is now.
    Show {
        path: PathBuf,
        line: u32,
    },
    /// All that is wrong now with this text of a dlet or of `dlight.toml`.
    Problems {
        path: PathBuf,
        text: crate::Text,
        problems: Vec<crate::authoring::Problem>,
    },
    /// Why the figures on show are missing or doubtful.
    Warning {
        text: String,
        retries: Vec<Retry>,
    },
}

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Status {
    pub state: State,
    pub experiment: Option<String>,
    /// Seconds recorded.
    pub elapsed: f64,
    pub program: Option<String>,
    pub metric: Option<String>,
    pub metrics: Vec<MetricSummary>,
    pub showing: bool,
    pub trusted: bool,
    /// The target of watch mode.
    pub watching: Option<String>,
    /// What `.dlight/` takes, in words.
    pub disk: Option<String>,
    /// What narrows or changes the figures, in words.
    pub scope: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub baseline: Option<crate::BaselineStatus>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum State {
    #[default]
    Idle,
    Building,
    Recording,
    Paused,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct MetricSummary {
    pub name: String,
    pub description: String,
    pub unit: Unit,
    pub total: String,
}

/// A way to record again and get more samples.
#[derive(Clone, Debug, PartialEq)]
pub struct Retry {
    pub title: String,
    pub subject: Subject,
    pub options: Options,
}
