//! An experiment in memory. Records are checked as they are applied, so every id in it is in range.

use std::collections::BTreeMap;

use crate::record::EventBlock;
use crate::*;

/// Tables only grow. What changes in place: a location's frames (once, noted in `resolved`), a file's
/// source, a thread's name and end, a lifetime's end, and a run's state.
#[derive(Clone, Debug, PartialEq)]
pub struct Experiment {
    pub runs: Vec<RunState>,
    pub kinds: Vec<Kind>,
    /// One for each kind.
    pub events: Vec<Events>,
    pub processes: Vec<Process>,
    pub threads: Vec<Thread>,
    pub modules: Vec<Module>,
    /// The files of the modules that were archived.
    pub binaries: BTreeMap<ModuleId, Vec<u8>>,
    pub locations: Vec<Location>,
    /// The locations that have frames, in the order that they got them.
    pub resolved: Vec<LocationId>,
    pub stacks: Vec<StackNode>,
    pub functions: Vec<Function>,
    pub files: Vec<File>,
    pub texts: Vec<String>,
}

/// A run and what has been said of it so far.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct RunState {
    pub run: Run,
    pub elapsed: Time,
    pub marks: Vec<Mark>,
    pub warnings: Vec<String>,
    /// Events that did not reach the recorder.
    pub lost: u64,
    pub end: Option<RunEnd>,
}

/// A record that contradicts those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("a record has an invalid {0}")]
pub struct Invalid(pub &'static str);

impl Default for Experiment {
    fn default() -> Self {
        Self {
            runs: vec![],
            kinds: vec![],
            events: vec![],
            processes: vec![],
            threads: vec![],
            modules: vec![],
            binaries: BTreeMap::new(),
            locations: vec![],
            resolved: vec![],
            stacks: vec![StackNode::default()],
            functions: vec![],
            files: vec![],
            texts: vec![String::new()],
        }
    }
}

impl RunState {
    pub fn is_paused(&self) -> bool {
        let mut switches =
            self.marks.iter().filter(|mark| matches!(mark.what, Marked::Pause | Marked::Resume));
        switches.next_back().is_some_and(|mark| mark.what == Marked::Pause)
    }
}

impl Experiment {
    /// The stack's locations, innermost first.
    pub fn walk(&self, mut stack: StackId) -> impl Iterator<Item = LocationId> {
        std::iter::from_fn(move || {
            let node = (stack != StackId::EMPTY).then(|| self.stacks[stack])?;
            stack = node.parent;
            Some(node.location)
        })
    }

    /// Whether every run was recorded to its end.
    pub fn is_complete(&self) -> bool {
        !self.runs.is_empty() && self.runs.iter().all(|run| run.end.is_some())
    }

    /// Applies the record whole, or not at all.
    pub fn apply(&mut self, record: Record) -> Result<(), Invalid> {
        match record {
            Record::Run(run) => self.runs.push(RunState { run, ..RunState::default() }),
            Record::Elapsed(run, time) => self.run(run)?.elapsed = time,
            Record::Mark(run, mark) => self.run(run)?.marks.push(mark),
            Record::Warning(run, text) => self.run(run)?.warnings.push(text),
            Record::Lost(run, count) => {
                let run = self.run(run)?;
                run.lost = run.lost.saturating_add(count);
            }
            Record::RunEnd(run, end) => {
                let run = self.run(run)?;
                run.elapsed = end.time;
                run.end = Some(end);
            }
            Record::Kind(kind) => {
                let fields = kind.fields.iter().map(|field| field.column);
                let mut used = fields.chain(kind.metrics.iter().map(|metric| metric.column));
                require(kind.columns as usize <= kind.fields.len() + kind.metrics.len(), "column count")?;
                require(used.all(|column| column < kind.columns), "column")?;
                let sums_all = kind.metrics.iter().all(|metric| metric.over == Over::All);
                require(sums_all || kind.shape == Shape::Lifetime, "metric")?;
                let columns = vec![Column::default(); kind.columns as usize];
                self.events.push(Events { columns, ..Events::default() });
                self.kinds.push(*kind);
            }
            Record::Process(process) => {
                self.run(process.run)?;
                require(process.parent.is_none_or(|id| id.index() < self.processes.len()), "parent")?;
                require(process.program.is_none_or(|id| id.index() < self.modules.len()), "module")?;
                self.processes.push(process);
            }
            Record::Thread(thread) => {
                require(thread.process.index() < self.processes.len(), "process")?;
                self.threads.push(thread);
            }
            Record::ThreadName(thread, name) => self.thread(thread)?.name = name,
            Record::ThreadEnd(thread, time) => self.thread(thread)?.end = Some(time),
            Record::Module(module) => self.modules.push(module),
            Record::Binary(module, mut part) => {
                require(module.index() < self.modules.len(), "module")?;
                self.binaries.entry(module).or_default().append(&mut part);
            }
            Record::Location(module, offset) => {
                require(module.index() < self.modules.len(), "module")?;
                self.locations.push(Location { module, offset, frames: vec![] });
            }
            Record::Resolved(id, frames) => {
                let known =
                    |frame: &Frame| frame.function.index() < self.functions.len() && self.knows(frame.line);
                require(!frames.is_empty() && frames.iter().all(known), "frame")?;
                let location =
                    self.locations.get_mut(id.index()).filter(|location| location.frames.is_empty());
                location.ok_or(Invalid("location"))?.frames = frames;
                self.resolved.push(id);
            }
            Record::Function(function) => {
                require(
                    function.module.index() < self.modules.len() && self.knows(function.line),
                    "function",
                )?;
                self.functions.push(function);
            }
            Record::File(path) => self.files.push(File { path, source: Source::Absent }),
            Record::Source(file, source) => {
                self.files.get_mut(file.index()).ok_or(Invalid("file"))?.source = source
            }
            Record::Text(text) => self.texts.push(text),
            Record::Stacks { parents, locations } => self.add_stacks(parents, locations)?,
            Record::Events(block) => self.add_events(block)?,
            Record::Ends { kind, events, times } => self.add_ends(kind, events, times)?,
        }
        Ok(())
    }

    fn run(&mut self, id: RunId) -> Result<&mut RunState, Invalid> {
        self.runs.get_mut(id.index()).ok_or(Invalid("run"))
    }

    fn thread(&mut self, id: ThreadId) -> Result<&mut Thread, Invalid> {
        self.threads.get_mut(id.index()).ok_or(Invalid("thread"))
    }

    fn knows(&self, line: Option<Line>) -> bool {
        line.is_none_or(|line| line.file.index() < self.files.len() && line.number > 0)
    }

    fn add_stacks(&mut self, parents: Packed, locations: Packed) -> Result<(), Invalid> {
        let (distances, locations) = (parents.unpack()?, locations.unpack()?);
        require(
            distances.len() == locations.len() && all_below(&locations, self.locations.len()),
            "location",
        )?;
        let ids = self.stacks.len() as i64..;
        require(ids.clone().zip(&distances).all(|(id, distance)| (1..=id).contains(distance)), "stack")?;
        self.stacks.extend(ids.zip(distances).zip(locations).map(|((id, distance), location)| StackNode {
            parent: StackId((id - distance) as u32),
            location: LocationId(location as u32),
        }));
        Ok(())
    }

    fn add_events(&mut self, block: EventBlock) -> Result<(), Invalid> {
        let kind = self.kinds.get(block.kind.index()).ok_or(Invalid("kind"))?;
        let (times, threads, stacks) =
            (block.times.unpack()?, block.threads.unpack()?, block.stacks.unpack()?);
        let durations = block.durations.unpack()?;
        require(block.columns.len() == kind.columns as usize, "column count")?;
        let columns = block.columns.into_iter().map(Packed::unpack).collect::<Result<Vec<_>, _>>()?;
        let count = times.len();
        require(
            columns.iter().chain([&threads, &stacks]).all(|column| column.len() == count),
            "column length",
        )?;
        require(durations.len() == if kind.shape == Shape::Interval { count } else { 0 }, "column length")?;
        require(all_below(&times, TIME_LIMIT) && all_below(&durations, TIME_LIMIT), "time")?;
        require(all_below(&threads, self.threads.len()), "thread")?;
        require(all_below(&stacks, self.stacks.len()), "stack")?;
        let mut texts = kind.fields.iter().filter(|field| field.form == Form::Text);
        require(texts.all(|field| all_below(&columns[field.column as usize], self.texts.len())), "text")?;

        let events = &mut self.events[block.kind.index()];
        events.times.extend(times.iter().map(|&time| time as Time));
        events.threads.extend(threads.iter().map(|&thread| ThreadId(thread as u32)));
        events.stacks.extend(stacks.iter().map(|&stack| StackId(stack as u32)));
        events.durations.extend(&durations);
        if kind.shape == Shape::Lifetime {
            events.ends.resize(events.times.len(), NEVER);
        }
        events.columns.iter_mut().zip(&columns).for_each(|(column, values)| column.extend(values));
        Ok(())
    }

    fn add_ends(&mut self, kind: KindId, ended: Packed, times: Packed) -> Result<(), Invalid> {
        let events = self.events.get_mut(kind.index()).ok_or(Invalid("kind"))?;
        let (ended, times) = (ended.unpack()?, times.unpack()?);
        require(ended.len() == times.len() && all_below(&ended, events.ends.len()), "lifetime")?;
        require(all_below(&times, TIME_LIMIT), "time")?;
        for (event, time) in ended.into_iter().zip(times) {
            let end = &mut events.ends[event as usize];
            if *end == NEVER {
                *end = time as Time;
                events.ended.push(event as u32);
            }
        }
        Ok(())
    }
}

/// Over a century, and small enough that a time and a duration add without overflow.
const TIME_LIMIT: usize = 1 << 62;

fn require(holds: bool, what: &'static str) -> Result<(), Invalid> {
    if holds { Ok(()) } else { Err(Invalid(what)) }
}

fn all_below(values: &[i64], limit: usize) -> bool {
    values.iter().map(|&value| value as u64).max().is_none_or(|most| most < limit as u64)
}
