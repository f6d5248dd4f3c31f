//! A session that records: Pause shows where the threads are and pauses the recording, and Stop ends it.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use dap::events::{Event, ExitedEventBody};
use dap::responses::{ResponseBody, ThreadsResponse};
use dap::reverse_requests::RunInTerminalRequestArguments;
use dap::types::{RunInTerminalRequestArgumentsKind as Terminal, Thread};
use dlight_experiment::{Exit, Reader};
use dlight_workbench::replay::Replay;
use dlight_workbench::{Error, Guest, Launch, Mode, Stretch, is_being_written};
use rustix::process::Pid;
use serde_json::{Value, json};

use crate::arguments::Arguments;
use crate::recorder::{Ending, Recorder, TIED, WHILE_STARTING};
use crate::replaying::{self, Replaying};
use crate::request::Request;
use crate::{Door, FOR_EVER, Refusal, adapter, console};

pub struct Recording {
    recorder: Recorder,
    root: PathBuf,
    introduction: Value,
    guest: Guest,
    /// The `launch` or `attach` to answer once the experiment has appeared.
    starting: Option<Request>,
    terminal: Option<InTerminal>,
    paused: Option<Replaying>,
    is_stopping: bool,
}

/// Of a recorder that is no child of this process, and so does not announce its end.
struct InTerminal {
    /// Of the recorder, if the client has said.
    pid: Option<Pid>,
    failure: Option<String>,
    /// When to give up on its start.
    deadline: Instant,
}

/// The values of `console`.
#[derive(Default, serde::Deserialize)]
#[serde(rename_all = "camelCase")]
enum Venue {
    #[default]
    InternalConsole,
    IntegratedTerminal,
    ExternalTerminal,
}

/// Long enough for most builds.
const TERMINAL_PATIENCE: Duration = Duration::from_secs(600);

impl Recording {
    pub fn start(
        door: &Door,
        request: &Request,
        arguments: &Arguments,
        introduction: &Value,
    ) -> Result<Self, Refusal> {
        let (dlight, root) = (&door.recorders.dlight, &arguments.root);
        let subject =
            if request.name == "attach" { arguments.process()? } else { arguments.subject(dlight)? };
        let kind = match arguments.get("console")?.unwrap_or_default() {
            _ if introduction["supportsRunInTerminalRequest"] != true => None,
            Venue::InternalConsole => None,
            Venue::IntegratedTerminal => Some(Terminal::Integrated),
            Venue::ExternalTerminal => Some(Terminal::External),
        };
        let flags = kind.is_none().then(|| TIED.to_owned()).into_iter().collect();
        let launch = Launch::for_session(
            dlight,
            root,
            (&subject, &arguments.options()?),
            arguments.get("output")?,
            flags,
        )?;
        let (recorder, terminal) = match kind {
            None => (Recorder::start(door, &launch, false)?.0, None),
            Some(kind) => {
                let recorder = Recorder::expect(door, &launch);
                door.client.send(run_in_terminal(kind, launch));
                (
                    recorder,
                    Some(InTerminal {
                        pid: None,
                        failure: None,
                        deadline: Instant::now() + TERMINAL_PATIENCE,
                    }),
                )
            }
        };
        Ok(Self {
            recorder,
            root: root.clone(),
            introduction: introduction.clone(),
            guest: Guest::seek(root, drop),
            starting: Some(request.clone()),
            terminal,
            paused: None,
            is_stopping: false,
        })
    }

    pub fn patience(&self) -> Duration {
        match (&self.starting, &self.terminal) {
            (Some(_), _) => WHILE_STARTING,
            (_, Some(_)) => Duration::from_millis(100),
            _ => FOR_EVER,
        }
    }

    /// Returns the end of a recorder in a terminal.
    pub fn look(&mut self, door: &Door) -> Option<Ending> {
        // Asked first: once the recorder has gone, what follows sees all that it did.
        let pid = self.terminal.as_ref().and_then(|terminal| terminal.pid);
        let has_gone = pid.is_some_and(|pid| rustix::process::test_kill_process(pid).is_err());
        self.settle_start(door);
        let terminal = self.terminal.as_mut()?;
        if self.starting.is_some() {
            let has_failed = has_gone || self.is_stopping || Instant::now() > terminal.deadline;
            let silent = has_failed.then(|| "its terminal has the cause".to_owned());
            return terminal.failure.take().or(silent).map(|last_words| Ending { status: None, last_words });
        }
        (!is_being_written(&self.recorder.output)).then(|| {
            let runs = Reader::open(&self.recorder.output)
                .map(|(_, experiment)| experiment.runs)
                .unwrap_or_default();
            let status = runs.last().and_then(|run| match run.end.as_ref()?.exit {
                Exit::Code(code) => Some(code),
                Exit::Signal(signal) => Some(128 + signal),
                Exit::Stopped | Exit::Unknown => None,
            });
            Ending { status, last_words: String::new() }
        })
    }

    pub fn terminal_answered(&mut self, response: &Value) {
        if let Some(terminal) = &mut self.terminal {
            let pid = response["body"]["processId"].as_i64().and_then(|pid| i32::try_from(pid).ok());
            terminal.pid = pid.filter(|&pid| pid > 0).and_then(Pid::from_raw);
            let cause = response["message"].as_str().unwrap_or("the editor opened no terminal");
            terminal.failure = (response["success"] != true).then(|| cause.to_owned());
        }
    }

    pub fn request(&mut self, door: &Door, request: &Request) {
        let outcome = match (&*request.name, &mut self.paused) {
            _ if let Some(words) = console::words(request) => console::obey(&self.recorder, words),
            ("terminate", _) => {
                self.stop();
                Ok(ResponseBody::Terminate)
            }
            ("pause", None) => match self.pause() {
                Ok(paused) => {
                    door.client.respond(request, Ok(ResponseBody::Pause));
                    return self.paused.insert(paused).pause(door);
                }
                Err(refusal) => Err(refusal),
            },
            ("continue", paused) => {
                *paused = None;
                self.recorder.ask("run").map(|_| replaying::continued())
            }
            // A client needs a thread to pause.
            ("threads", None) => Ok(ResponseBody::Threads(ThreadsResponse {
                threads: vec![Thread { id: 1, name: "Recording".to_owned() }],
            })),
            ("setBreakpoints" | "setFunctionBreakpoints", _) | (_, None) => adapter::answer_idly(request),
            (_, Some(paused)) => return paused.request(door, request),
        };
        door.client.respond(request, outcome);
    }

    pub fn stop(&mut self) {
        self.is_stopping = true;
        self.recorder.stop();
    }

    /// Has no answer of its own to `disconnect`.
    pub fn end(mut self, door: &Door, ending: Ending) -> Option<Value> {
        self.settle_start(door);
        match self.starting {
            Some(request) => door.client.respond(&request, Err(Error::Start(ending.last_words).into())),
            None => {
                let exit = ending.status.map(|status| ExitedEventBody { exit_code: status.into() });
                exit.into_iter().for_each(|exit| door.client.event(Event::Exited(exit)));
                door.client.event(Event::Terminated(None));
            }
        }
        None
    }

    fn settle_start(&mut self, door: &Door) {
        if let Some(request) = self.starting.take_if(|_| self.recorder.has_started()) {
            door.client.respond(&request, Ok(ResponseBody::Launch));
            door.client.event(Event::Initialized);
            // The editor finds an experiment by itself only in the workspace's own folder.
            self.guest.show(Stretch { experiment: self.recorder.output.clone(), ..Stretch::default() });
        }
    }

    fn pause(&self) -> Result<Replaying, Refusal> {
        self.recorder.ask("halt")?;
        let replay = Replay::open(&self.recorder.output, &self.root, &[], Mode::Expert);
        let replay = replay.inspect_err(|_| drop(self.recorder.ask("run")))?;
        Ok(Replaying::new(replay, &self.introduction))
    }
}

fn run_in_terminal(kind: Terminal, launch: Launch) -> Value {
    let arguments = RunInTerminalRequestArguments {
        kind: Some(kind),
        title: Some("dlight".to_owned()),
        cwd: launch.cwd.to_string_lossy().into_owned(),
        args: launch.command,
        env: Some(launch.env.into_iter().map(|(name, value)| (name, Some(value))).collect()),
        args_can_be_interpreted_by_shell: Some(false),
    };
    json!({ "type": "request", "command": "runInTerminal", "arguments": arguments })
}
