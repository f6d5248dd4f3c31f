//! One session from `initialize` to `disconnect`: chooses its use at `launch`, and hands it what arrives.

use std::path::PathBuf;
use std::time::Duration;

use dap::events::Event;
use dap::requests::Command;
use dap::responses::{ResponseBody, SetBreakpointsResponse, SetFunctionBreakpointsResponse, ThreadsResponse};
use dap::types::{Breakpoint, Capabilities};
use dlight_workbench::replay::Replay;
use dlight_workbench::{Error, Mode, workspace};
use serde_json::Value;

use crate::arguments::Arguments;
use crate::debugging::Debugging;
use crate::recording::Recording;
use crate::replaying::Replaying;
use crate::request::Request;
use crate::{Door, FOR_EVER, Input, Refusal};

pub struct Adapter {
    door: Door,
    /// The arguments of `initialize`.
    introduction: Value,
    session: Session,
    /// The `disconnect` to answer once the recorder has ended; without a name if the client just left.
    leaving: Option<Request>,
}

enum Session {
    None,
    Replay(Box<Replaying>),
    Record(Box<Recording>),
    Debug(Box<Debugging>),
}

pub fn capabilities() -> Capabilities {
    Capabilities {
        supports_configuration_done_request: Some(true),
        supports_conditional_breakpoints: Some(true),
        supports_function_breakpoints: Some(true),
        supports_delayed_stack_trace_loading: Some(true),
        supports_step_back: Some(true),
        supports_terminate_request: Some(true),
        ..Capabilities::default()
    }
}

/// The answers of a session that has nothing to stop at.
pub fn answer_idly(request: &Request) -> Result<ResponseBody, Refusal> {
    let unset = |count| {
        let message = "A recording does not stop. Replay it afterwards, or launch with `debugger`.";
        vec![Breakpoint { message: Some(message.to_owned()), ..Breakpoint::default() }; count]
    };
    Ok(match request.command()? {
        Command::SetBreakpoints(arguments) => {
            let breakpoints = unset(arguments.breakpoints.map_or(0, |breakpoints| breakpoints.len()));
            ResponseBody::SetBreakpoints(SetBreakpointsResponse { breakpoints })
        }
        Command::SetFunctionBreakpoints(arguments) => {
            let breakpoints = unset(arguments.breakpoints.len());
            ResponseBody::SetFunctionBreakpoints(SetFunctionBreakpointsResponse { breakpoints })
        }
        Command::SetExceptionBreakpoints(_) => ResponseBody::SetExceptionBreakpoints(Default::default()),
        Command::ConfigurationDone => ResponseBody::ConfigurationDone,
        Command::Threads => ResponseBody::Threads(ThreadsResponse::default()),
        Command::StackTrace(_) | Command::Scopes(_) | Command::Variables(_) | Command::Evaluate(_) => {
            return Err(Refusal::NotStopped);
        }
        _ => return Err(request.unsupported()),
    })
}

impl Adapter {
    pub fn new(door: Door) -> Self {
        Self { door, introduction: Value::Null, session: Session::None, leaving: None }
    }

    pub fn is_over(&self) -> bool {
        self.leaving.is_some() && !matches!(self.session, Session::Record(_) | Session::Debug(_))
    }

    /// How long nothing needs [looking at](Self::look).
    pub fn patience(&self) -> Duration {
        match &self.session {
            Session::None => FOR_EVER,
            Session::Replay(replaying) => replaying.patience(),
            Session::Record(recording) => recording.patience(),
            Session::Debug(debugging) => debugging.patience(),
        }
    }

    /// Attends to what no input announces.
    pub fn look(&mut self) {
        match &mut self.session {
            Session::None => {}
            Session::Replay(replaying) => replaying.look(&self.door),
            Session::Record(recording) => {
                if let Some(ending) = recording.look(&self.door) {
                    self.take(Input::RecorderEnded(ending));
                }
            }
            Session::Debug(debugging) => debugging.look(),
        }
    }

    pub fn take(&mut self, input: Input) {
        let door = &self.door;
        match (input, &mut self.session) {
            (Input::Client(Err(malformed)), _) => {
                door.client.respond(&Request::default(), Err(malformed.to_string().into()));
            }
            (Input::Client(Ok(message)), session) if message["type"] == "response" => match session {
                Session::Record(recording) => recording.terminal_answered(&message),
                Session::Debug(debugging) => debugging.client_answered(message),
                _ => {}
            },
            (Input::Client(Ok(message)), _) => self.request(Request::new(message)),
            (Input::ClientLeft, _) => self.leave(Request::default()),
            (Input::Debugger(message), Session::Debug(debugging)) => debugging.hear(door, message),
            (Input::Picked(picked), Session::Replay(replaying)) => replaying.follow(door, &picked),
            (Input::RecorderEnded(ending), session) => {
                let farewell = match std::mem::replace(session, Session::None) {
                    Session::Record(recording) => recording.end(door, ending),
                    Session::Debug(debugging) => debugging.end(door, ending),
                    _ => None,
                };
                match (farewell, self.leaving.as_ref().filter(|request| !request.name.is_empty())) {
                    (Some(farewell), Some(_)) => _ = door.client.send(farewell),
                    (None, Some(request)) => door.client.respond(request, Ok(ResponseBody::Disconnect)),
                    _ => {}
                }
            }
            _ => {}
        }
    }

    fn request(&mut self, request: Request) {
        let door = &self.door;
        let outcome = match (&*request.name, &mut self.session) {
            ("", _) => Err("a message has no `command`".into()),
            ("disconnect", _) => return self.leave(request),
            ("initialize", Session::None) => {
                self.introduction = request.arguments().clone();
                Ok(ResponseBody::Initialize(capabilities()))
            }
            ("launch" | "attach", Session::None) => match self.start(&request) {
                Ok(session) => return self.session = session,
                Err(refusal) => Err(refusal),
            },
            ("initialize" | "launch" | "attach", _) => Err("this session has started already".into()),
            (_, Session::Debug(debugging)) => return debugging.request(door, request),
            (_, Session::Record(recording)) => return recording.request(door, &request),
            ("terminate", _) => {
                door.client.respond(&request, Ok(ResponseBody::Terminate));
                return door.client.event(Event::Terminated(None));
            }
            (_, Session::Replay(replaying)) => return replaying.request(door, &request),
            (_, Session::None) => answer_idly(&request),
        };
        self.door.client.respond(&request, outcome);
    }

    /// A session that starts answers the request itself.
    fn start(&self, request: &Request) -> Result<Session, Refusal> {
        let (door, arguments) = (&self.door, &Arguments::new(request.arguments())?);
        if let Some(debugger) = arguments.get("debugger")? {
            let debugging = Debugging::start(door, request, arguments, debugger, &self.introduction)?;
            return Ok(Session::Debug(Box::new(debugging)));
        }
        let Some(path) = arguments.get::<PathBuf>("experiment")? else {
            return Ok(Session::Record(Box::new(Recording::start(
                door,
                request,
                arguments,
                &self.introduction,
            )?)));
        };
        let newest = || workspace::newest_experiment(&arguments.root).ok_or(Error::NoExperiment);
        let path = if path.as_os_str().is_empty() { newest()? } else { path };
        let instruments: Vec<String> = arguments.get("instruments")?.unwrap_or_default();
        let mode = arguments.get("mode")?.unwrap_or(Mode::Expert);
        let replay = Replay::open(&path, &arguments.root, &instruments, mode)?;
        door.client.respond(request, Ok(ResponseBody::Launch));
        door.client.event(Event::Initialized);
        Ok(Session::Replay(Box::new(Replaying::start(door, replay, &arguments.root, &self.introduction))))
    }

    fn leave(&mut self, request: Request) {
        if self.leaving.is_some() {
            return;
        }
        match &mut self.session {
            Session::Record(recording) => recording.stop(),
            Session::Debug(debugging) => debugging.leave(&self.door, &request),
            _ if request.name.is_empty() => {}
            _ => self.door.client.respond(&request, Ok(ResponseBody::Disconnect)),
        }
        self.leaving = Some(request);
    }
}
