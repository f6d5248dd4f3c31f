//! A replay in the protocol's terms. A paused recording is shown the same way.

use std::collections::HashMap;
use std::ops::Range;
use std::path::Path;
use std::time::{Duration, Instant};

use dap::events::{Event, StoppedEventBody};
use dap::requests::{Command, SetBreakpointsArguments, StackTraceArguments};
use dap::responses::*;
use dap::types::{
    self, PresentationHint, Source, StackFrame, StackFramePresentationhint, StoppedEventReason,
};
use dlight_analysis::format;
use dlight_experiment::{FileId, ThreadId};
use dlight_workbench::replay::{Arrival, Breakpoint, Direction, Document, Frame, Move, Replay, Spot};
use dlight_workbench::{Guest, Picked};
use serde_json::Value;

use crate::request::Request;
use crate::{Door, FOR_EVER, Input, Refusal, adapter};

pub struct Replaying {
    replay: Replay,
    /// `None` in a paused recording.
    guest: Option<Guest>,
    /// What the client calls a file's first line and column.
    first: (i64, i64),
    /// Those given out since the last stop. A frame's id is its position, counted from 1.
    frames: Vec<(ThreadId, Frame)>,
    stacks: HashMap<ThreadId, Range<usize>>,
    last_breakpoint: i64,
    /// When to stop at the first event if the client has not finished configuring by then.
    entry: Option<Instant>,
}

/// A reference to variables is a frame's id and a position in this.
const SCOPES: [&str; 3] = ["Event", "Costs of this line", "Costs of this function"];

/// What the client calls a file's first line.
pub fn first_line(introduction: &Value) -> i64 {
    (introduction["linesStartAt1"] != false).into()
}

impl Replaying {
    pub fn start(door: &Door, replay: Replay, root: &Path, introduction: &Value) -> Self {
        let inputs = door.inputs.clone();
        let guest = Guest::seek(root, move |picked| drop(inputs.send(Input::Picked(picked))));
        let entry = Some(Instant::now() + Duration::from_secs(1));
        Self { guest: Some(guest), entry, ..Self::new(replay, introduction) }
    }

    pub fn new(replay: Replay, introduction: &Value) -> Self {
        let first = (first_line(introduction), (introduction["columnsStartAt1"] != false).into());
        Self {
            replay,
            guest: None,
            first,
            frames: vec![],
            stacks: HashMap::new(),
            last_breakpoint: 0,
            entry: None,
        }
    }

    pub fn patience(&self) -> Duration {
        self.entry.map_or(FOR_EVER, |due| due.saturating_duration_since(Instant::now()))
    }

    pub fn look(&mut self, door: &Door) {
        if self.entry.is_some_and(|due| due <= Instant::now()) {
            self.arrive(door, Arrival::Start);
        }
    }

    pub fn follow(&mut self, door: &Door, picked: &Picked) {
        if self.replay.pick(picked) {
            // The user is on the page, and stays there.
            self.stopped(
                door,
                StoppedEventBody { preserve_focus_hint: Some(true), ..self.stop(StoppedEventReason::Goto) },
            );
        }
    }

    pub fn pause(&mut self, door: &Door) {
        self.replay.go_to_present();
        let description = Some("Recording paused".to_owned());
        self.stopped(door, StoppedEventBody { description, ..self.stop(StoppedEventReason::Pause) });
    }

    pub fn request(&mut self, door: &Door, request: &Request) {
        use Direction::{Backward, Forward};
        let (movement, body) = match request.command() {
            Ok(Command::Next(it)) => (Move::Step(thread(it.thread_id), Forward), ResponseBody::Next),
            Ok(Command::StepBack(it)) => (Move::Step(thread(it.thread_id), Backward), ResponseBody::StepBack),
            Ok(Command::StepIn(_)) => (Move::StepInAnyThread, ResponseBody::StepIn),
            Ok(Command::StepOut(it)) => (Move::StepOut(thread(it.thread_id)), ResponseBody::StepOut),
            Ok(Command::Continue(_)) => (Move::Run(Forward), continued()),
            Ok(Command::ReverseContinue(_)) => (Move::Run(Backward), ResponseBody::ReverseContinue),
            command => return door.client.respond(request, command.and_then(|it| self.answer(request, it))),
        };
        door.client.respond(request, Ok(body));
        let arrival = self.replay.go(movement);
        self.arrive(door, arrival);
    }

    fn answer(&mut self, request: &Request, command: Command) -> Result<ResponseBody, Refusal> {
        Ok(match command {
            Command::ConfigurationDone => {
                self.entry = self.entry.map(|_| Instant::now());
                ResponseBody::ConfigurationDone
            }
            Command::Pause(_) => ResponseBody::Pause,
            Command::Threads => {
                let threads = self.replay.threads().into_iter();
                let threads = threads.map(|(id, name)| types::Thread { id: i64::from(id.0) + 1, name });
                ResponseBody::Threads(ThreadsResponse { threads: threads.collect() })
            }
            Command::StackTrace(arguments) => ResponseBody::StackTrace(self.stack_trace(&arguments)),
            Command::Scopes(arguments) => {
                self.frame(arguments.frame_id)?;
                let scopes =
                    (arguments.frame_id * SCOPES.len() as i64..).zip(SCOPES).map(|(reference, name)| {
                        types::Scope {
                            name: name.to_owned(),
                            variables_reference: reference,
                            ..Default::default()
                        }
                    });
                ResponseBody::Scopes(ScopesResponse { scopes: scopes.collect() })
            }
            Command::Variables(arguments) => {
                let (thread, frame) = self.frame(arguments.variables_reference / SCOPES.len() as i64)?;
                let values = match arguments.variables_reference % SCOPES.len() as i64 {
                    0 => self.replay.fields(thread),
                    1 => self.replay.line_costs(frame),
                    _ => self.replay.function_costs(frame),
                };
                let variables = values.into_iter().map(|(name, value)| types::Variable {
                    name,
                    value,
                    ..Default::default()
                });
                ResponseBody::Variables(VariablesResponse { variables: variables.collect() })
            }
            Command::Evaluate(arguments) => {
                let frame = arguments.frame_id.map(|id| self.frame(id)).transpose()?;
                let thread = frame.map_or(self.replay.thread(), |(thread, _)| thread);
                let result = self.replay.evaluate(thread, &arguments.expression)?;
                ResponseBody::Evaluate(EvaluateResponse { result, ..Default::default() })
            }
            Command::Source(arguments) => {
                let reference = arguments.source.and_then(|source| source.source_reference);
                let file = file(reference.map_or(arguments.source_reference, i64::from));
                let (_, text) = file
                    .and_then(|file| self.replay.recorded(file))
                    .ok_or("the experiment holds no such source")?;
                ResponseBody::Source(SourceResponse { content: text.to_owned(), mime_type: None })
            }
            Command::SetBreakpoints(arguments) => ResponseBody::SetBreakpoints(SetBreakpointsResponse {
                breakpoints: self.set_on_lines(arguments)?,
            }),
            Command::SetFunctionBreakpoints(arguments) => {
                let wanted =
                    arguments.breakpoints.into_iter().map(|it| (Spot::Function(it.name), it.condition, None));
                ResponseBody::SetFunctionBreakpoints(SetFunctionBreakpointsResponse {
                    breakpoints: self.set(None, wanted),
                })
            }
            _ => return adapter::answer_idly(request),
        })
    }

    fn stack_trace(&mut self, arguments: &StackTraceArguments) -> StackTraceResponse {
        let thread = thread(arguments.thread_id);
        let stack = self.stacks.entry(thread).or_insert_with(|| {
            let start = self.frames.len();
            self.frames.extend(self.replay.frames(thread).into_iter().map(|frame| (thread, frame)));
            start..self.frames.len()
        });
        let count = |number: Option<i64>| number.and_then(|number| usize::try_from(number).ok());
        let levels = count(arguments.levels).filter(|&levels| levels > 0).unwrap_or(usize::MAX);
        let (total, wanted) =
            (stack.len(), stack.clone().skip(count(arguments.start_frame).unwrap_or(0)).take(levels));
        let frames: Vec<_> = wanted.clone().map(|position| self.frames[position].1).collect();
        let places = self.replay.places(&frames);
        let described = wanted.zip(frames).zip(places).map(|((position, frame), place)| {
            let is_library = !self.replay.is_users(frame);
            let (line, column) =
                place.as_ref().map_or((0, 0), |(_, line)| (i64::from(*line) + self.first.0, self.first.1));
            StackFrame {
                id: position as i64 + 1,
                name: self.replay.name(frame).to_owned(),
                // An editor opens the innermost frame that is not played down.
                source: place.map(|(document, _)| Source {
                    presentation_hint: is_library.then_some(PresentationHint::DeEmphasize),
                    ..self.source(document)
                }),
                line,
                column,
                presentation_hint: is_library.then_some(StackFramePresentationhint::Subtle),
                ..StackFrame::default()
            }
        });
        StackTraceResponse { stack_frames: described.collect(), total_frames: Some(total as i64) }
    }

    fn source(&self, document: Document) -> Source {
        let (path, reference) = match document {
            Document::File(path) => (path.to_string_lossy().into_owned(), None),
            Document::Recorded(file) => {
                (self.replay.recorded(file).map_or("", |(path, _)| path).to_owned(), Some(file.0 as i32 + 1))
            }
        };
        Source {
            name: Some(format::file_name(&path).to_owned()),
            path: Some(path),
            origin: reference.map(|_| "as it was recorded".to_owned()),
            source_reference: reference,
            ..Source::default()
        }
    }

    fn set_on_lines(
        &mut self,
        arguments: SetBreakpointsArguments,
    ) -> Result<Vec<types::Breakpoint>, Refusal> {
        let Source { source_reference, path, .. } = arguments.source;
        let recorded = source_reference.and_then(|reference| file(reference.into())).map(Document::Recorded);
        let document =
            recorded.or(path.map(|path| Document::File(path.into()))).ok_or("the source has no path")?;
        let first = self.first.0;
        let wanted = arguments.breakpoints.into_iter().flatten().map(|it| {
            (
                Spot::Line(it.line.saturating_sub(first).try_into().unwrap_or(u32::MAX)),
                it.condition,
                Some(it.line),
            )
        });
        Ok(self.set(Some(document), wanted))
    }

    /// Each is a spot, its condition, and its line as the client has it.
    fn set(
        &mut self,
        document: Option<Document>,
        wanted: impl Iterator<Item = (Spot, Option<String>, Option<i64>)>,
    ) -> Vec<types::Breakpoint> {
        let numbered = (self.last_breakpoint + 1..).zip(wanted);
        let (breakpoints, names): (Vec<_>, Vec<_>) = numbered
            .map(|(id, (spot, condition, line))| (Breakpoint { id, spot, condition }, (id, line)))
            .unzip();
        self.last_breakpoint += names.len() as i64;
        let outcomes = self.replay.set_breakpoints(document, breakpoints).into_iter().zip(names);
        let answers = outcomes.map(|(outcome, (id, line))| types::Breakpoint {
            id: Some(id),
            verified: outcome.is_ok(),
            message: outcome.err(),
            line,
            ..Default::default()
        });
        answers.collect()
    }

    fn frame(&self, id: i64) -> Result<(ThreadId, Frame), Refusal> {
        let position = usize::try_from(id).ok().and_then(|id| id.checked_sub(1));
        Ok(*position
            .and_then(|position| self.frames.get(position))
            .ok_or("that frame is not of this stop")?)
    }

    fn arrive(&mut self, door: &Door, arrival: Arrival) {
        let at_an_end = |reason, which| {
            let stop = self.stop(reason);
            StoppedEventBody { description: Some(format!("{which} event: {}", self.replay.title())), ..stop }
        };
        let stop = match arrival {
            Arrival::Stepped => self.stop(StoppedEventReason::Step),
            Arrival::Breakpoints(ids) => StoppedEventBody {
                hit_breakpoint_ids: Some(ids),
                ..self.stop(StoppedEventReason::Breakpoint)
            },
            Arrival::Start => at_an_end(StoppedEventReason::Entry, "First"),
            Arrival::End => at_an_end(StoppedEventReason::String("end".to_owned()), "Last"),
        };
        self.stopped(door, stop);
        self.guest.iter().for_each(|guest| guest.pick(self.replay.picked()));
    }

    fn stop(&self, reason: StoppedEventReason) -> StoppedEventBody {
        StoppedEventBody {
            reason,
            description: Some(self.replay.title()),
            thread_id: Some(i64::from(self.replay.thread().0) + 1),
            preserve_focus_hint: None,
            text: None,
            all_threads_stopped: Some(true),
            hit_breakpoint_ids: None,
        }
    }

    fn stopped(&mut self, door: &Door, stop: StoppedEventBody) {
        (self.frames, self.stacks, self.entry) = Default::default();
        door.client.event(Event::Stopped(stop));
    }
}

pub fn continued() -> ResponseBody {
    ResponseBody::Continue(ContinueResponse { all_threads_continued: Some(true) })
}

/// An id that was never given out stands for a thread without events.
fn thread(id: i64) -> ThreadId {
    ThreadId(id.saturating_sub(1).try_into().unwrap_or(u32::MAX))
}

fn file(reference: i64) -> Option<FileId> {
    reference.saturating_sub(1).try_into().ok().map(FileId)
}
