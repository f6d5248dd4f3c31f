//! What can go wrong in a workbench, in words for the user.

use std::io;
use std::num::NonZeroU32;
use std::path::PathBuf;

use dlight_experiment::ReadError;

use crate::config::ConfigError;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Config(#[from] ConfigError),
    #[error(transparent)]
    Read(#[from] ReadError),
    #[error(transparent)]
    Import(#[from] dlight_formats::ImportError),
    #[error(transparent)]
    Filing(#[from] crate::navigator::FilingError),
    #[error(transparent)]
    Instrument(#[from] dlight_dlet::Error),
    #[error("the program {0} is not found; build it, or correct its path")]
    NoProgram(PathBuf),
    #[error("{0} is not an executable file; choose the built program, or give it permission to run")]
    NotExecutable(PathBuf),
    #[error("there is no process {0}; it may have ended")]
    NoProcess(NonZeroU32),
    #[error("cannot list the counters: {0}")]
    Counters(String),
    #[error("the folder {0} does not exist; correct the target's `cwd`")]
    NoFolder(PathBuf),
    #[error("cannot write to {folder}: {cause}")]
    Output { folder: PathBuf, cause: io::Error },
    #[error("the recorder did not start: {0}")]
    Start(String),
    #[error("cannot make the instrument: {0}")]
    NewInstrument(String),
    #[error("{target}: {cause}")]
    Build { target: String, cause: String },
    #[error("nothing is being recorded yet; wait for the build, or stop it")]
    Building,
    #[error("nothing is run in a workspace that is not trusted; trust it in the editor to record")]
    Untrusted,
    #[error("cannot watch: {0}")]
    Watch(String),
    #[error("a recording is running; stop it first")]
    Busy,
    #[error("nothing is being recorded")]
    NotRecording,
    #[error("cannot {order} the recording: {cause}")]
    Order { order: &'static str, cause: String },
    #[error("`{text}` is {cause}")]
    Pattern { text: String, cause: dlight_analysis::BadPattern },
    #[error("the time range ends before it starts")]
    EmptyRange,
    #[error("there is no experiment yet; record one first")]
    NoExperiment,
    #[error("this experiment has no metric `{name}`; it has: {}", .known.join(", "))]
    UnknownMetric { name: String, known: Vec<String> },
}
