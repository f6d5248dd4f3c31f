//! Experiments written as text, for these tests and those of the command line.
//!
//! A stack is its locations from the root, with spaces between. A location is its frames from the physical
//! one inward, joined by `+`. A frame is one of:
//!
//! - `work:12`, in the program, at that line of `/src/main.c` and declared at line 10
//! - `map:/usr/include/v.h:7`, the same in another file
//! - `qsort`, in libc, and `app!main`, in the program, both without lines
//! - `<truncated>`, a named row, and `?40`, a location in the program that is not resolved

use std::collections::HashMap;

use dlight_experiment::*;

pub const MS: Time = 1_000_000;

pub struct Fixture {
    pub builder: Builder,
    pub run: RunId,
    /// The thread of the events to come.
    pub thread: ThreadId,
    process: ProcessId,
    locations: HashMap<String, LocationId>,
    kinds: HashMap<&'static str, KindId>,
}

impl Fixture {
    /// One run of `app` under the root `/src`, with the thread 100 `main`.
    pub fn new() -> Self {
        let mut builder = Builder::default();
        let command = vec!["./app".to_owned(), "two words".to_owned()];
        let run = builder.run(Run {
            command,
            cwd: "/src".to_owned(),
            roots: vec!["/src".to_owned()],
            ..Run::default()
        });
        let (thread, process, locations, kinds) = Default::default();
        let mut fixture = Self { builder, run, thread, process, locations, kinds };
        fixture.process(100, "app").thread(100, "main");
        fixture
    }

    pub fn process(&mut self, pid: u32, name: &str) -> &mut Self {
        let program = Some(self.module(&format!("/bin/{name}")));
        let process = Process { run: self.run, pid, name: name.to_owned(), program, ..Process::default() };
        self.process = self.builder.process(process);
        self
    }

    pub fn thread(&mut self, tid: u32, name: &str) -> &mut Self {
        self.thread = self.builder.thread(Thread {
            process: self.process,
            tid,
            name: name.to_owned(),
            ..Thread::default()
        });
        self
    }

    pub fn sample(&mut self, time: Time, stack: &str, cpu: i64) -> &mut Self {
        self.event("clock", time, 0, stack, &[cpu]);
        self
    }

    pub fn wait(&mut self, time: Time, duration: Time, stack: &str) -> &mut Self {
        self.event("waits", time, duration, stack, &[duration as i64; 2]);
        self
    }

    pub fn read(&mut self, time: Time, duration: Time, stack: &str, path: &str, bytes: i64) -> &mut Self {
        let path = self.builder.text(path).0.into();
        self.event("io", time, duration, stack, &[bytes, duration as i64, path]);
        self
    }

    pub fn allocate(&mut self, time: Time, stack: &str, size: i64) -> u32 {
        self.event("heap", time, 0, stack, &[size])
    }

    pub fn free(&mut self, block: u32, time: Time) {
        self.builder.end(self.kinds["heap"], block, time);
    }

    pub fn count(&mut self, time: Time, stack: &str, instructions: i64) -> &mut Self {
        self.event("counts", time, 0, stack, &[instructions]);
        self
    }

    pub fn source(&mut self, path: &str, source: Source) -> &mut Self {
        let file = self.builder.file(path);
        self.builder.note(Record::Source(file, source));
        self
    }

    pub fn snapshot(&mut self, time: Time) -> &mut Self {
        self.builder.note(Record::Mark(self.run, Mark { time, what: Marked::Snapshot }));
        self
    }

    pub fn end(&mut self, time: Time, exit: Exit, cpu: u64) -> &mut Self {
        self.builder
            .note(Record::RunEnd(self.run, RunEnd { time, exit, accounts: vec![("cpu".to_owned(), cpu)] }));
        self
    }

    pub fn stack(&mut self, stack: &str) -> StackId {
        stack.split_whitespace().fold(StackId::EMPTY, |parent, text| {
            let location = self.location(text);
            self.builder.stack(parent, location)
        })
    }

    fn event(&mut self, name: &'static str, time: Time, duration: Time, stack: &str, values: &[i64]) -> u32 {
        let id = *self.kinds.entry(name).or_insert_with(|| self.builder.kind(kind(name)));
        let stack = self.stack(stack);
        self.builder.event(id, Event { time, duration, thread: self.thread, stack, values })
    }

    fn module(&mut self, path: &str) -> ModuleId {
        self.builder.module(Module { path: path.to_owned(), build_id: vec![] })
    }

    fn location(&mut self, text: &str) -> LocationId {
        if text.starts_with('<') {
            return self.builder.named_location(text);
        }
        if let Some(&known) = self.locations.get(text) {
            return known;
        }
        let module = match text.split_once('!') {
            Some((program, _)) => self.module(&format!("/bin/{program}")),
            None => self.module(if text.contains([':', '?']) { "/bin/app" } else { "/lib/libc.so.6" }),
        };
        if let Some(offset) = text.strip_prefix('?') {
            return self.builder.location(module, u64::from_str_radix(offset, 16).unwrap()).0;
        }
        let (id, _) = self.builder.location(module, 0x1000 + self.locations.len() as u64);
        let frames = text.split('+').map(|frame| self.frame(module, frame)).collect();
        self.builder.note(Record::Resolved(id, frames));
        self.locations.insert(text.to_owned(), id);
        id
    }

    fn frame(&mut self, module: ModuleId, text: &str) -> Frame {
        let text = text.split_once('!').map_or(text, |(_, rest)| rest);
        let place =
            text.rsplit_once(':').and_then(|(rest, number)| Some((rest, number.parse::<u32>().ok()?)));
        let (name, line) = match place {
            None => (text, None),
            Some((rest, number)) => {
                let (name, path) =
                    rest.find(":/").map_or((rest, "/src/main.c"), |at| (&rest[..at], &rest[at + 1..]));
                (name, Some(Line { file: self.builder.file(path), number }))
            }
        };
        let declared = line.map(|line| Line { number: (line.number / 10 * 10).max(1), ..line });
        let function = self.builder.function(Function { name: name.to_owned(), module, line: declared });
        Frame { function, line: line.filter(|line| line.number > 0) }
    }
}

pub fn kind(name: &str) -> Kind {
    let metric = |name: &str, unit, column, over| Metric {
        name: name.to_owned(),
        description: String::new(),
        unit,
        column,
        over,
    };
    let all = |name, unit, column| metric(name, unit, column, Over::All);
    let bytes = |name, over| metric(name, Unit::Bytes, 0, over);
    let field = |name: &str, form, column| vec![Field { name: name.to_owned(), form, column }];
    let (shape, columns, fields, metrics) = match name {
        "clock" => (Shape::Point, 1, vec![], vec![all("cpu", Unit::Ns, 0)]),
        "waits" => (Shape::Interval, 2, vec![], vec![all("wall", Unit::Ns, 0), all("sleep", Unit::Ns, 1)]),
        "io" => {
            let metrics = vec![all("read-bytes", Unit::Bytes, 0), all("io-time", Unit::Ns, 1)];
            (Shape::Interval, 3, field("path", Form::Text, 2), metrics)
        }
        "heap" => {
            let metrics = vec![
                bytes("alloc-bytes", Over::All),
                bytes("leak-bytes", Over::Leaked),
                bytes("peak-bytes", Over::Peak),
            ];
            (Shape::Lifetime, 1, field("size", Form::Number(Unit::Bytes), 0), metrics)
        }
        _ => (Shape::Aggregate, 1, vec![], vec![all("instructions", Unit::Count, 0)]),
    };
    let sampled = matches!(name, "clock" | "waits");
    let (description, dlet, lane) = Default::default();
    Kind { name: name.to_owned(), description, dlet, shape, sampled, columns, fields, metrics, lane }
}
