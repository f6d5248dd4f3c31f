//! The names and shapes that dlight adds to the protocol.

use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::path::PathBuf;

use dlight_workbench::config::Target;
use dlight_workbench::{Options, Subject};
use lsp_types::notification::Notification;
use lsp_types::request::Request;
use lsp_types::{Command, TextDocumentIdentifier, Url};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tower_lsp::jsonrpc::{Error, Result};

pub const RECORD: &str = "dlight.record";
pub const STOP: &str = "dlight.stop";
pub const PAUSE: &str = "dlight.pause";
pub const RESUME: &str = "dlight.resume";
pub const SNAPSHOT: &str = "dlight.snapshot";
pub const OPEN: &str = "dlight.open";
pub const METRIC: &str = "dlight.metric";
pub const TOGGLE: &str = "dlight.toggle";
pub const SAVE_TARGET: &str = "dlight.saveTarget";
pub const SHOW_CALLERS: &str = "dlight.showCallers";
pub const SHOW_HOTTEST: &str = "dlight.showHottest";
pub const VIEW: &str = "dlight.view";
pub const CLEAR_SCOPE: &str = "dlight.clearScope";
pub const BASELINE: &str = "dlight.baseline";
pub const MERGE: &str = "dlight.merge";
pub const RENAME: &str = "dlight.rename";
pub const SAVE_AS: &str = "dlight.saveAs";
pub const DELETE: &str = "dlight.delete";
pub const NEW_INSTRUMENT: &str = "dlight.newInstrument";
pub const TRACE: &str = "dlight.trace";
pub const WATCH: &str = "dlight.watch";

pub const COMMANDS: [&str; 21] = [
    RECORD,
    STOP,
    PAUSE,
    RESUME,
    SNAPSHOT,
    OPEN,
    METRIC,
    TOGGLE,
    SAVE_TARGET,
    SHOW_CALLERS,
    SHOW_HOTTEST,
    VIEW,
    CLEAR_SCOPE,
    BASELINE,
    MERGE,
    RENAME,
    SAVE_AS,
    DELETE,
    WATCH,
    NEW_INSTRUMENT,
    TRACE,
];

pub fn command(title: String, name: &str, argument: impl Serialize) -> Command {
    Command { title, command: name.to_owned(), arguments: Some(vec![json!(argument)]) }
}

pub enum StatusChanged {}

impl Notification for StatusChanged {
    type Params = Value;
    const METHOD: &str = "dlight/status";
}

pub enum DataChanged {}

impl Notification for DataChanged {
    type Params = Value;
    const METHOD: &str = "dlight/changed";
}

pub enum RunInTerminal {}

impl Request for RunInTerminal {
    type Params = Value;
    type Result = Value;
    const METHOD: &str = "dlight/runInTerminal";
}

#[derive(Default, Deserialize, Serialize)]
pub struct RecordArguments {
    pub target: Option<String>,
    pub pid: Option<NonZeroU32>,
    pub program: Option<PathBuf>,
    pub args: Option<Vec<String>>,
    pub cwd: Option<PathBuf>,
    pub env: Option<BTreeMap<String, String>>,
    #[serde(flatten)]
    pub options: Options,
}

#[derive(Deserialize)]
pub struct TraceArguments {
    pub function: String,
    #[serde(flatten)]
    pub record: RecordArguments,
}

#[derive(Deserialize)]
pub struct NewInstrumentArguments {
    pub name: Option<String>,
}

#[derive(Deserialize)]
pub struct OpenArguments {
    pub path: PathBuf,
}

#[derive(Deserialize)]
pub struct MetricArguments {
    pub name: String,
}

#[derive(Deserialize)]
pub struct ViewArguments {
    #[serde(default)]
    pub open: bool,
}

#[derive(Deserialize)]
pub struct ToggleArguments {
    pub showing: Option<bool>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SaveTargetArguments {
    pub command_line: String,
    pub name: Option<String>,
    pub instruments: Option<Vec<String>>,
}

#[derive(Deserialize, Serialize)]
pub struct Callers {
    pub uri: Url,
    pub line: u32,
    pub function: String,
    pub callers: Vec<Caller>,
}

#[derive(Clone, Deserialize, Serialize)]
pub struct Caller {
    pub function: String,
    pub label: String,
    pub uri: Option<Url>,
    pub line: Option<u32>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct LineHeatParams {
    pub text_document: TextDocumentIdentifier,
}

#[derive(Deserialize)]
pub struct HotLinesParams {
    pub limit: Option<usize>,
}

impl RecordArguments {
    pub fn new(subject: Subject, options: Options) -> Self {
        let rest = Self { options, ..Self::default() };
        match subject {
            Subject::Saved(name) => Self { target: Some(name), ..rest },
            Subject::Process(pid) => Self { pid: Some(pid), ..rest },
            Subject::Program(Target { program, args, cwd, env, .. }) => {
                Self { program: Some(program), args: Some(args), cwd: Some(cwd), env: Some(env), ..rest }
            }
        }
    }

    pub fn into_parts(self) -> Result<(Option<Subject>, Options)> {
        let Self { target, pid, program, args, cwd, env, options } = self;
        let is_bare = args.is_none() && cwd.is_none() && env.is_none();
        let subject = match (target, pid, program) {
            (None, None, Some(program)) => Some(Subject::Program(Target {
                program,
                args: args.unwrap_or_default(),
                cwd: cwd.unwrap_or_default(),
                env: env.unwrap_or_default(),
                ..Target::default()
            })),
            (Some(name), None, None) if is_bare => Some(Subject::Saved(name)),
            (None, Some(pid), None) if is_bare => Some(Subject::Process(pid)),
            (None, None, None) if is_bare => None,
            _ => {
                let rule =
                    "takes one of `target`, `pid` and `program`; `args`, `cwd` and `env` go with `program`";
                return Err(Error::invalid_params(format!("{RECORD} {rule}")));
            }
        };
        Ok((subject, options))
    }
}
