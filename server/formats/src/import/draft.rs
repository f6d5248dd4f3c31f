//! An experiment being made from a profile that names its functions itself: one run of one process.

use dlight_experiment::{
    Builder, Event, Exit, Field, FileId, Form, Frame, Function, FunctionId, Kind, KindId, Lane, Line,
    LocationId, Metric, Module, ModuleId, Over, Picture, Process, ProcessId, Record, Run, RunEnd, RunId,
    Shape, StackId, Thread, ThreadId, Time, Unit,
};
use foldhash::HashMap;

use super::sources::{self, Mention};
use super::{Origin, TIME_LIMIT};

pub struct Draft {
    pub builder: Builder,
    pub run: Run,
    pub pid: u32,
    /// Its code is the user's if none of the user's sources is found.
    pub program: ModuleId,
    /// The module of code whose module the profile does not name.
    pub nowhere: ModuleId,
    pub duration: Time,
    locations: HashMap<(ModuleId, Vec<Frame>), LocationId>,
    /// For each file.
    mentions: Vec<Mention>,
}

/// A line as a profile gives it. An empty file or a number below 1 stands for none.
pub type Place<'a> = (&'a str, i64);

/// The made-up offsets of locations start here, where no code is to be disassembled.
pub const NO_ADDRESS: u64 = 1 << 63;

impl Draft {
    pub fn new(run: Run) -> Self {
        let mut builder = Builder::default();
        let nowhere = builder.module(Module::default());
        let (locations, mentions) = Default::default();
        Self { builder, run, pid: 0, program: nowhere, nowhere, duration: 0, locations, mentions }
    }

    pub fn module(&mut self, path: &str) -> ModuleId {
        self.builder.module(Module { path: path.to_owned(), build_id: vec![] })
    }

    pub fn function(&mut self, module: ModuleId, name: &str, declared: Place) -> FunctionId {
        let line = self.line(name, declared);
        self.builder.function(Function { name: name.to_owned(), module, line })
    }

    /// A line of the function of this name.
    pub fn line(&mut self, function: &str, (path, number): Place) -> Option<Line> {
        let number = u32::try_from(number).ok().filter(|&number| number > 0 && !path.is_empty())?;
        let file = self.builder.file(path);
        if file == FileId::from(self.mentions.len()) {
            self.mentions.push(Mention::default());
        }
        self.mentions[file.index()].add(function, number);
        Some(Line { file, number })
    }

    /// `frames` go from the physical function inward, and there is at least one.
    pub fn location(&mut self, module: ModuleId, frames: Vec<Frame>) -> LocationId {
        let offset = NO_ADDRESS + self.locations.len() as u64;
        *self.locations.entry((module, frames)).or_insert_with_key(|(_, frames)| {
            let (location, _) = self.builder.location(module, offset);
            self.builder.note(Record::Resolved(location, frames.clone()));
            location
        })
    }

    /// The location of one frame, in a function of no known module.
    pub fn plain_location(&mut self, name: &str, declared: Place, place: Place) -> LocationId {
        let (function, line) = (self.function(self.nowhere, name, declared), self.line(name, place));
        self.location(self.nowhere, vec![Frame { function, line }])
    }

    pub fn thread(&mut self, tid: u32, name: &str) -> ThreadId {
        self.builder.thread(Thread { process: ProcessId(0), tid, name: name.to_owned(), ..Thread::default() })
    }

    /// For a profile that has no times.
    pub fn total(&mut self, kind: KindId, thread: ThreadId, stack: StackId, values: &[i64]) {
        self.builder.event(kind, Event { thread, stack, values, ..Event::default() });
    }

    pub fn finish(mut self, origin: &Origin) -> Vec<Record> {
        let name = self.run.command.first().map_or("", |program| dlight_analysis::format::file_name(program));
        let process =
            Process { pid: self.pid, name: name.into(), program: Some(self.program), ..Process::default() };
        // The process is known last, and has to come between the modules and the threads.
        let (mut records, rest): (Vec<_>, Vec<_>) =
            self.builder.take().into_iter().partition(|record| matches!(record, Record::Module(_)));
        records.insert(0, Record::Run(self.run));
        records.push(Record::Process(process));
        records.extend(rest);
        sources::find(&mut records, &self.mentions, origin);
        records.push(Record::RunEnd(RunId(0), end(self.duration)));
        records
    }
}

pub fn end(time: Time) -> RunEnd {
    RunEnd { time: time.min(TIME_LIMIT), exit: Exit::Unknown, accounts: vec![] }
}

/// A sampled kind of points with a column for each metric, and after those one for each field.
pub fn kind(name: &str, metrics: &[(&str, Unit)], fields: &[(&str, Form)]) -> Kind {
    let metric = |(column, &(name, unit)): (u32, &(&str, Unit))| Metric {
        name: name.to_owned(),
        description: format!("{name}, as imported"),
        unit,
        column,
        over: Over::All,
    };
    let field = |(column, &(name, form)): (u32, &(&str, Form))| Field { name: name.to_owned(), form, column };
    Kind {
        name: name.to_owned(),
        description: format!("Imported {name}"),
        dlet: String::new(),
        shape: Shape::Point,
        sampled: true,
        columns: (metrics.len() + fields.len()) as u32,
        fields: (metrics.len() as u32..).zip(fields).map(field).collect(),
        metrics: (0..).zip(metrics).map(metric).collect(),
        lane: Lane { picture: Picture::Stacks, per_thread: true, ..Lane::default() },
    }
}

/// The metric that counts the samples of a profile made of them.
pub const SAMPLES: (&str, Unit) = (dlight_analysis::SAMPLE_COUNT, Unit::Count);
