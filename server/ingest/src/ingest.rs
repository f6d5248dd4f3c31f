//! One experiment being written: its runs, its dlets, and the way from an event to the file.

use std::path::{Path, PathBuf};

use dlight_dlet::{Dlet, Evaluator, Source};
use dlight_experiment::{
    Builder, Event, KindId, Mark, Marked, Record, Run, RunEnd, RunId, StackId, ThreadId, Time, WriteError,
    Writer,
};
use foldhash::HashSet;

use crate::Schedule;
use crate::binaries::Binaries;
use crate::kernel::Kernel;
use crate::memo::Memo;
use crate::resolver::Resolver;

pub struct Ingest {
    pub builder: Builder,
    /// `None` while the records are kept in memory.
    pub(crate) writer: Option<Writer>,
    pub(crate) series: Option<dlight_experiment::Series>,
    pub run: RunId,
    pub schedule: Schedule,
    pub(crate) binaries: Binaries,
    pub(crate) resolver: Resolver,
    pub(crate) catalogue: crate::generated::Catalogue,
    pub(crate) outlets: Vec<Vec<Outlet>>,
    /// The offset that stands for each in its module.
    pub(crate) java_places: crate::java::Places,
    /// The time of the run's last start or end of a lifetime.
    pub(crate) last_change: Time,
    pub(crate) memo: Memo,
    pub(crate) kernel: Option<Kernel>,
    pub(crate) sources: Sources,
    warnings: HashSet<String>,
}

/// Where to look for sources, and whether to keep their text.
#[derive(Clone, Default)]
pub struct Sources {
    pub roots: Vec<PathBuf>,
    pub maps: Vec<(PathBuf, PathBuf)>,
    pub archive: bool,
    /// Whether to keep the modules' files too.
    pub archive_binaries: bool,
}

/// A [`Source`], without its parameters.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Stream {
    CpuSamples,
    ThreadStates,
    IoCalls,
    Allocations,
    LockWaits,
    KernelSamples,
    SystemCalls,
    JavaObjects,
    FunctionCalls,
    ExecutedCode,
    /// A counter, a kind of memory access or a point, by its position among the dlets' probes of those.
    Counted(usize),
}

/// What every event has.
#[derive(Clone, Copy, Debug)]
pub struct Stamp {
    pub time: Time,
    pub duration: Time,
    pub thread: ThreadId,
    pub stack: StackId,
}

/// One probe of one dlet.
pub(crate) struct Outlet {
    pub kind: KindId,
    pub is_off: bool,
    evaluator: Evaluator,
}

/// A build can run thousands of programs that each have something to say.
const WARNING_LIMIT: usize = 20;

impl Ingest {
    /// It keeps its records until it is given a file, or ends with [`into_records`](Self::into_records).
    pub fn new(dlets: &[Dlet], sources: Sources) -> Self {
        let mut builder = Builder::default();
        let mut outlets: Vec<Vec<Outlet>> = (0..Stream::Counted(0).index()).map(|_| vec![]).collect();
        for dlet in dlets {
            let kind = builder.kind(dlet.kind.clone());
            for probe in &dlet.probes {
                let outlet = Outlet { kind, is_off: false, evaluator: probe.bind(&mut builder) };
                match Stream::of(&probe.source) {
                    Some(stream) => outlets[stream.index()].push(outlet),
                    None => outlets.push(vec![outlet]),
                }
            }
        }
        Self {
            builder,
            writer: None,
            series: None,
            run: RunId(0),
            schedule: Schedule::default(),
            binaries: Binaries::default(),
            memo: Memo::default(),
            catalogue: Default::default(),
            kernel: None,
            java_places: Default::default(),
            sources: sources.clone(),
            resolver: Resolver::new(sources),
            outlets,
            last_change: 0,
            warnings: HashSet::default(),
        }
    }

    pub fn write_to(&mut self, writer: Writer) {
        self.writer = Some(writer);
    }

    pub fn has_file(&self) -> bool {
        self.writer.is_some()
    }

    pub fn begin_run(&mut self, run: Run) {
        (self.run, self.schedule, self.last_change) = (self.builder.run(run), Schedule::default(), 0);
    }

    pub fn wants(&self, stream: Stream) -> bool {
        !self.outlets[stream.index()].is_empty()
    }

    /// Gives an event to each probe of the stream. The variables are in its source's order.
    #[inline]
    pub fn emit(&mut self, stream: Stream, stamp: Stamp, variables: &[i64]) {
        if self.schedule.is_on(stamp.time) {
            for outlet in &mut self.outlets[stream.index()] {
                outlet.emit(&mut self.builder, stamp, variables);
            }
        }
    }

    /// The value of a text variable.
    pub fn text(&mut self, text: &str) -> i64 {
        self.builder.text(text).0.into()
    }

    /// The stack of just one of the [rows](dlight_experiment::rows).
    pub fn row(&mut self, name: &str) -> StackId {
        let location = self.builder.named_location(name);
        self.builder.stack(StackId::EMPTY, location)
    }

    pub fn mark(&mut self, time: Time, what: Marked) {
        self.builder.note(Record::Mark(self.run, Mark { time, what }));
    }

    /// Each text is kept once.
    pub fn warn(&mut self, text: String) {
        if self.warnings.len() < WARNING_LIMIT && self.warnings.insert(text.clone()) {
            self.builder.note(Record::Warning(self.run, text));
        }
    }

    /// Starts on the addresses seen since the last call, and writes early if many events have gathered.
    pub fn keep_up(&mut self) -> Result<(), WriteError> {
        self.resolver.submit();
        if self.builder.is_full() { self.write() } else { Ok(()) }
    }

    pub fn flush(&mut self, elapsed: Time) -> Result<(), WriteError> {
        self.resolver.collect(&mut self.builder, false);
        self.builder.note(Record::Elapsed(self.run, elapsed));
        self.write()
    }

    /// Waits until every address is resolved.
    pub fn end_run(&mut self, end: RunEnd) -> Result<(), WriteError> {
        self.resolver.collect(&mut self.builder, true);
        if self.sources.archive_binaries {
            self.binaries.archive(&mut self.builder);
        }
        self.builder.note(Record::RunEnd(self.run, end));
        self.write()
    }

    /// Ends the run, and gives all that has not been written.
    pub fn into_records(mut self, end: RunEnd) -> Vec<Record> {
        self.resolver.collect(&mut self.builder, true);
        self.resolver.close_binaries();
        self.builder.note(Record::RunEnd(self.run, end));
        self.builder.take()
    }

    /// The file's; empty if there is none.
    pub fn path(&self) -> &Path {
        self.writer.as_ref().map_or(Path::new(""), Writer::path)
    }

    pub fn rename(&mut self, path: &Path) -> Result<(), WriteError> {
        self.writer.as_mut().map_or(Ok(()), |writer| writer.rename(path))
    }

    fn write(&mut self) -> Result<(), WriteError> {
        let Some(writer) = &mut self.writer else { return Ok(()) };
        let mut records = self.builder.take();
        self.series.iter_mut().for_each(|series| series.pass(&mut records));
        writer.write(&records)
    }
}

impl Stream {
    /// `None` for a source that gets a [`Stream::Counted`] of its own.
    pub fn of(source: &Source) -> Option<Self> {
        Some(match source {
            Source::CpuSamples { .. } => Self::CpuSamples,
            Source::ThreadStates { .. } => Self::ThreadStates,
            Source::IoCalls => Self::IoCalls,
            Source::Allocations => Self::Allocations,
            Source::LockWaits => Self::LockWaits,
            Source::KernelSamples { .. } => Self::KernelSamples,
            Source::SystemCalls => Self::SystemCalls,
            Source::JavaObjects { .. } => Self::JavaObjects,
            Source::FunctionCalls { .. } => Self::FunctionCalls,
            Source::ExecutedCode => Self::ExecutedCode,
            Source::Counter { .. } | Source::MemoryAccesses { .. } | Source::Point(_) => return None,
        })
    }

    #[inline]
    pub(crate) fn index(self) -> usize {
        match self {
            Self::CpuSamples => 0,
            Self::ThreadStates => 1,
            Self::IoCalls => 2,
            Self::Allocations => 3,
            Self::LockWaits => 4,
            Self::KernelSamples => 5,
            Self::SystemCalls => 6,
            Self::JavaObjects => 7,
            Self::FunctionCalls => 8,
            Self::ExecutedCode => 9,
            Self::Counted(position) => 10 + position,
        }
    }
}

impl Outlet {
    /// The event's position among those of its kind, unless the probe leaves it out.
    #[inline]
    pub fn emit(&mut self, builder: &mut Builder, stamp: Stamp, variables: &[i64]) -> Option<u32> {
        (!self.is_off).then_some(())?;
        let values = self.evaluator.evaluate(variables, |id| builder.text_of(id))?;
        let Stamp { time, duration, thread, stack } = stamp;
        Some(builder.event(self.kind, Event { time, duration, thread, stack, values }))
    }
}
