//! Stands in front of a real debugger: passes every message on, and records only while the program runs.
//!
//! The debugger is the recorder's target, so that the agent reaches the program through it. The recorder is
//! told to run before a request that lets the program run goes on, and to halt before a stop is passed back.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::mpsc::Sender;
use std::time::{Duration, Instant};

use dap::events::Event;
use dap::responses::ResponseBody;
use dlight_analysis::format;
use dlight_workbench::config::Target;
use dlight_workbench::{Error, Guest, Launch, Scope, Stop, Stretch, Subject, instruments, workspace};
use serde_json::{Value, json};

use crate::arguments::Arguments;
use crate::recorder::{Ending, Recorder, TIED, WHILE_STARTING};
use crate::request::Request;
use crate::{Door, FOR_EVER, Refusal, adapter, console, replaying};

pub struct Debugging {
    recorder: Recorder,
    /// `None` once the debugger's input is closed.
    debugger: Option<Sender<Value>>,
    /// The debugger's and the program's.
    names: (String, String),
    root: PathBuf,
    guest: Guest,
    /// What the editor has been told to show at the last stop.
    shown: Stretch,
    first_line: i64,
    /// What the debugger gets once it has answered `initialize`, which it gets once the recorder has started.
    held: Option<Vec<Value>>,
    introduction: Option<Value>,
    standby: Vec<String>,
    /// The client's requests that the debugger has not answered, by their numbers.
    pending: HashMap<i64, Request>,
    /// The debugger's numbers for its requests, by those that the client saw.
    reversed: HashMap<i64, Value>,
    /// The number of the last request of dlight's own.
    own: i64,
    program: Program,
    /// When to stop waiting for the debugger to leave.
    deadline: Option<Instant>,
    /// Its answer to `disconnect`, which the client gets when nothing is left running.
    farewell: Option<Value>,
}

enum Program {
    Running,
    /// After this stretch, unless no snapshot ended at the stop.
    Stopped(Option<Figures>),
    Exited(i64),
    /// The experiment is finished.
    Over,
}

/// Of the stretch that a stop ended. `snapshot` is 0 where the user has divided it.
#[derive(Clone, Copy)]
struct Figures {
    snapshot: u64,
    from: u64,
    to: u64,
    cpu: u64,
}

/// dlight's own requests count on from here, far above a client's.
const OWN_NUMBERS: i64 = 1 << 30;
/// The least of the statuses that `dlight record` gives for failures of its own.
const RECORDER_FAILED: i32 = 125;
const PATIENCE: Duration = Duration::from_secs(5);
const RUNNING_REQUESTS: [&str; 9] = [
    "continue",
    "next",
    "stepIn",
    "stepOut",
    "stepBack",
    "reverseContinue",
    "goto",
    "restart",
    "restartFrame",
];
/// gdb announces that a typed command has let the program run only when the command is over.
const RUNNING_COMMANDS: [&str; 20] = [
    "c", "cont", "continue", "n", "next", "ni", "nexti", "s", "step", "si", "stepi", "fin", "finish", "u",
    "until", "advance", "jump", "r", "run", "start",
];

impl Debugging {
    pub fn start(
        door: &Door,
        request: &Request,
        arguments: &Arguments,
        debugger: Vec<String>,
        introduction: &Value,
    ) -> Result<Self, Refusal> {
        if request.name == "attach" {
            return Err("with `debugger`, use `launch`: dlight enters a program only as it starts".into());
        }
        let (name, args) = debugger.split_first().ok_or("`debugger` is empty; give its command line")?;
        let (root, given) = (&arguments.root, request.arguments());
        let program = given["program"].as_str().unwrap_or("program");
        let words = given["args"].as_array().into_iter().flatten().filter_map(Value::as_str);
        let debuggee = std::iter::once(program).chain(words).map(|word| format!("--debuggee={word}"));
        let flags = debuggee.chain([TIED, "--quiet"].map(str::to_owned)).collect();

        let (mut options, standby) =
            (arguments.options()?, arguments.get::<Vec<String>>("standby")?.unwrap_or_default());
        let usual = || instruments::DEFAULT.map(str::to_owned).to_vec();
        options.instruments.get_or_insert_with(usual).extend(standby.iter().cloned());
        let cwd = std::env::current_dir().unwrap_or_default();
        let subject =
            Subject::Program(Target { program: name.into(), args: args.to_vec(), cwd, ..Target::default() });
        let output = Some(output(root, program, arguments.get("output")?)?);
        let launch =
            match Launch::for_session(&door.recorders.dlight, root, (&subject, &options), output, flags) {
                Err(Error::NoProgram(_)) => {
                    Err(format!("the debugger {name} is not found; install it, or correct `debugger`"))?
                }
                launch => launch?,
            };
        let (recorder, sender) = Recorder::start(door, &launch, true)?;
        Ok(Self {
            recorder,
            debugger: Some(sender),
            names: (format::file_name(name).to_owned(), program.to_owned()),
            root: root.clone(),
            guest: Guest::seek(root, drop),
            shown: Stretch::default(),
            first_line: replaying::first_line(introduction),
            held: Some(vec![request.raw.clone()]),
            introduction: Some(introduction.clone()),
            standby,
            pending: HashMap::from([(request.seq, request.clone())]),
            reversed: HashMap::new(),
            own: OWN_NUMBERS,
            program: Program::Running,
            deadline: None,
            farewell: None,
        })
    }

    pub fn patience(&self) -> Duration {
        let deadline = self.deadline.map(|due| due.saturating_duration_since(Instant::now()));
        if self.introduction.is_some() { WHILE_STARTING } else { deadline.unwrap_or(FOR_EVER) }
    }

    pub fn look(&mut self) {
        if let Some(introduction) = self.introduction.take_if(|_| self.recorder.has_started()) {
            for name in self.standby.iter().filter_map(|name| Path::new(name).file_stem()) {
                let _ = self.recorder.ask(&format!("off {}", name.display()));
            }
            self.ask_debugger("initialize", introduction);
            self.show(Scope::default(), None);
        }
        // A debugger that has answered may have detached from its program, which must then live on.
        if self.deadline.take_if(|due| *due <= Instant::now()).is_some()
            && (self.farewell.is_none() || self.recorder.ask("dismiss").is_err())
        {
            self.recorder.stop();
        }
    }

    pub fn request(&mut self, door: &Door, request: Request) {
        match console::words(&request) {
            Some(("new", file)) => return door.client.respond(&request, self.renew(file)),
            Some(words) => return door.client.respond(&request, console::obey(&self.recorder, words)),
            None if lets_run(&request) => self.run(),
            None => {}
        }
        match &mut self.held {
            Some(held) => held.push(request.raw.clone()),
            None => self.send(request.raw.clone()),
        }
        self.pending.insert(request.seq, request);
    }

    pub fn client_answered(&mut self, mut response: Value) {
        if let Some(seq) = response["request_seq"].as_i64().and_then(|seq| self.reversed.remove(&seq)) {
            response["request_seq"] = seq;
            self.send(response);
        }
    }

    pub fn hear(&mut self, door: &Door, message: Value) {
        match (message["type"].as_str(), message["request_seq"].as_i64()) {
            (Some("response"), Some(seq)) => match self.pending.remove(&seq) {
                None if seq > OWN_NUMBERS => return self.take_own_answer(door, seq, &message),
                Some(request) if request.name == "disconnect" => {
                    self.deadline = Some(Instant::now() + PATIENCE / 5);
                    return (self.farewell, self.debugger) = (Some(message), None);
                }
                Some(request)
                    if message["success"] != true
                        && message["message"] != "notStopped"
                        && lets_run(&request) =>
                {
                    self.halt();
                }
                _ => {}
            },
            (Some("request"), _) => {
                let seq = message["seq"].clone();
                return drop(self.reversed.insert(door.client.send(message), seq));
            }
            _ => self.heed(door, message["event"].as_str().unwrap_or_default(), &message["body"]),
        }
        door.client.send(message);
    }

    /// `request` has no name if the client has left without one.
    pub fn leave(&mut self, door: &Door, request: &Request) {
        self.finish(door);
        self.deadline = Some(Instant::now() + PATIENCE);
        if self.held.is_some() {
            self.recorder.stop();
        } else if request.name.is_empty() {
            self.ask_debugger("disconnect", json!({ "terminateDebuggee": true }));
            self.debugger = None;
        } else {
            self.request(door, request.clone());
        }
    }

    /// Returns the debugger's answer to `disconnect`, if it gave one.
    pub fn end(self, door: &Door, ending: Ending) -> Option<Value> {
        let status = ending.status.map(|status| format!(" with status {status}")).unwrap_or_default();
        let cause = match (ending.status, &*ending.last_words) {
            (Some(RECORDER_FAILED..=127), words) if self.held.is_some() => {
                Error::Start(words.to_owned()).to_string()
            }
            (_, words) if words.is_empty() || self.held.is_none() => {
                format!("the debugger {} has ended{status}", self.names.0)
            }
            (_, words) => format!("the debugger {} has ended{status}: {words}", self.names.0),
        };
        for request in self.pending.values().filter(|request| request.name != "disconnect") {
            door.client.respond(request, Err(cause.clone().into()));
        }
        if !matches!(self.program, Program::Over) && self.held.is_none() {
            let kept = format!("; the recording so far is in {}", self.recorder.output.display());
            door.client.say(&(cause + if self.recorder.output.exists() { &kept } else { "" }));
            door.client.event(Event::Terminated(None));
        }
        self.farewell
    }

    fn heed(&mut self, door: &Door, event: &str, body: &Value) {
        match (event, &self.program) {
            ("continued", _) if !self.pending.values().any(only_inspects) => self.run(),
            // gdb's word for the end of a call that an expression made.
            ("stopped", _) if body["reason"] == "function call" => self.halt(),
            ("stopped", Program::Running) => {
                let answer = self.recorder.ask("break").unwrap_or_default();
                let numbers: Vec<u64> = answer.split(' ').filter_map(|number| number.parse().ok()).collect();
                let figures = numbers.try_into().ok().map(|[snapshot, from, to, cpu]: [u64; 4]| Figures {
                    snapshot,
                    from,
                    to,
                    cpu,
                });
                self.program = Program::Stopped(figures);
                self.ask_debugger(
                    "stackTrace",
                    json!({ "threadId": body["threadId"], "startFrame": 0, "levels": 20 }),
                );
            }
            ("exited", Program::Running | Program::Stopped(_)) => {
                let _ = self.recorder.ask("halt");
                self.program = Program::Exited(body["exitCode"].as_i64().unwrap_or(0));
            }
            ("terminated", _) => self.finish(door),
            // This restates lldb's default. Until a setting has been made, lldb does not tell its server which
            // signals to pass at once, and stops every thread for each sample.
            ("initialized", _) if self.names.0.contains("lldb") => {
                let expression = "`process handle SIGPROF --notify false";
                self.ask_debugger("evaluate", json!({ "expression": expression, "context": "repl" }));
            }
            _ => {}
        }
    }

    fn take_own_answer(&mut self, door: &Door, seq: i64, response: &Value) {
        match (response["command"].as_str(), &self.program) {
            (Some("initialize"), _) => {
                // The client was told dlight's own before it said what it wanted.
                let mut capabilities = json!(adapter::capabilities());
                if let Some(all) = capabilities.as_object_mut() {
                    all.values_mut().for_each(|offered| *offered = json!(false));
                    all.extend(response["body"].as_object().cloned().unwrap_or_default());
                }
                door.client.send(json!({ "type": "event", "event": "capabilities", "body": { "capabilities": capabilities } }));
                self.held.take().into_iter().flatten().for_each(|message| self.send(message));
            }
            (Some("stackTrace"), &Program::Stopped(Some(Figures { snapshot, from, to, cpu })))
                if seq == self.own =>
            {
                let stop =
                    response["body"]["stackFrames"].as_array().into_iter().flatten().find_map(|frame| {
                        let path = Path::new(frame["source"]["path"].as_str()?);
                        let line = frame["line"].as_i64()?.saturating_sub(self.first_line).try_into().ok()?;
                        path.is_file().then(|| Stop { path: path.to_owned(), line, elapsed: to - from, cpu })
                    });
                let scope = match snapshot {
                    0 => Scope { from: Some(from), to: Some(to), ..Scope::default() },
                    _ => Scope { snapshot: Some(snapshot as usize), ..Scope::default() },
                };
                self.show(scope, stop);
            }
            _ => {}
        }
    }

    /// The last stretch's hints stay until the next stop, so that they do not flicker at each step.
    fn run(&mut self) {
        if let Program::Stopped(_) = self.program {
            self.program = Program::Running;
            let _ = self.recorder.ask("run");
            self.guest.show(Stretch { stop: None, ..self.shown.clone() });
        }
    }

    /// Without ending a snapshot.
    fn halt(&mut self) {
        if let Program::Running = self.program {
            self.program = Program::Stopped(None);
            let _ = self.recorder.ask("halt");
            self.guest.show(self.shown.clone());
        }
    }

    fn renew(&mut self, file: &str) -> Result<ResponseBody, Refusal> {
        let next =
            output(&self.root, &self.names.1, Some(file).filter(|file| !file.is_empty()).map(PathBuf::from))?;
        let answer = self.recorder.ask(&format!("begin {}", next.display()))?;
        self.recorder.output = next;
        self.show(Scope::default(), None);
        Ok(console::answer(answer))
    }

    fn finish(&mut self, door: &Door) {
        let command = match std::mem::replace(&mut self.program, Program::Over) {
            Program::Over => return,
            Program::Exited(code) => format!("end {code}"),
            _ => "end".to_owned(),
        };
        if let Ok(answer) = self.recorder.ask(&command) {
            door.client.say(&answer);
            self.show(Scope::default(), None);
        }
    }

    fn show(&mut self, scope: Scope, stop: Option<Stop>) {
        self.shown = Stretch { experiment: self.recorder.output.clone(), scope, stop };
        self.guest.show(self.shown.clone());
    }

    fn ask_debugger(&mut self, command: &str, arguments: Value) {
        self.own += 1;
        self.send(json!({ "seq": self.own, "type": "request", "command": command, "arguments": arguments }));
    }

    fn send(&self, message: Value) {
        let _ = self.debugger.as_ref().map(|debugger| debugger.send(message));
    }
}

fn lets_run(request: &Request) -> bool {
    let typed = console::typed(request).map(|line| console::split(line).0);
    RUNNING_REQUESTS.contains(&&*request.name) || typed.is_some_and(|word| RUNNING_COMMANDS.contains(&word))
}

/// The functions that an expression calls are no part of the program's run.
fn only_inspects(request: &Request) -> bool {
    let typed = console::typed(request).map(|line| console::split(line).0);
    request.name == "evaluate" && typed.is_none_or(|word| ["p", "print", "call"].contains(&word))
}

fn output(root: &Path, program: &str, chosen: Option<PathBuf>) -> Result<PathBuf, Error> {
    let unwritable = |cause| Error::Output { folder: root.join(workspace::FOLDER), cause };
    chosen
        .map_or_else(|| workspace::next_output(root, program).map_err(unwritable), |path| Ok(root.join(path)))
}
