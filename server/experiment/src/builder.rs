//! Turns facts into records: gives out ids, stores each thing once, and gathers events into blocks.

use std::hash::Hash;

use foldhash::{HashMap, HashSet};

use crate::record::EventBlock;
use crate::*;

#[derive(Default)]
pub struct Builder {
    records: Vec<Record>,
    /// Blocks, which follow `records` because they refer to them.
    blocks: Vec<Record>,
    runs: usize,
    processes: usize,
    threads: usize,
    locations: usize,
    kinds: Vec<Pending>,
    modules: HashMap<Module, ModuleId>,
    archived: HashSet<ModuleId>,
    addresses: HashMap<(ModuleId, u64), LocationId>,
    named: HashMap<String, LocationId>,
    functions: HashMap<Function, FunctionId>,
    files: HashMap<String, FileId>,
    texts: HashMap<String, TextId>,
    /// By id, less one for the empty text.
    text_list: Vec<String>,
    stacks: HashMap<StackNode, StackId>,
    new_parents: Vec<i64>,
    new_locations: Vec<i64>,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Event<'a> {
    pub time: Time,
    /// Kept for intervals only.
    pub duration: Time,
    pub thread: ThreadId,
    pub stack: StackId,
    /// One for each of the kind's columns.
    pub values: &'a [i64],
}

/// One kind's events and ends that are in no block yet.
#[derive(Default)]
struct Pending {
    is_interval: bool,
    count: u32,
    times: Vec<i64>,
    threads: Vec<i64>,
    stacks: Vec<i64>,
    durations: Vec<i64>,
    columns: Vec<Vec<i64>>,
    ended: Vec<i64>,
    end_times: Vec<i64>,
}

/// Small enough that a block's columns stay in the processor's cache.
const BLOCK_SIZE: usize = 1 << 12;

impl Builder {
    /// Adds a record that defines no id: a mark, a warning, a source, a name, an end.
    pub fn note(&mut self, record: Record) {
        self.records.push(record);
    }

    pub fn run(&mut self, run: Run) -> RunId {
        self.records.push(Record::Run(run));
        next(&mut self.runs)
    }

    pub fn kind(&mut self, kind: Kind) -> KindId {
        let columns = vec![vec![]; kind.columns as usize];
        self.kinds.push(Pending {
            is_interval: kind.shape == Shape::Interval,
            columns,
            ..Pending::default()
        });
        self.records.push(Record::Kind(Box::new(kind)));
        KindId::from(self.kinds.len() - 1)
    }

    pub fn process(&mut self, process: Process) -> ProcessId {
        self.records.push(Record::Process(process));
        next(&mut self.processes)
    }

    pub fn thread(&mut self, thread: Thread) -> ThreadId {
        self.records.push(Record::Thread(thread));
        next(&mut self.threads)
    }

    pub fn module(&mut self, module: Module) -> ModuleId {
        intern(&mut self.modules, &mut self.records, module, Record::Module)
    }

    /// A module of its own, even if an earlier one has the same path and build id.
    pub fn distinct_module(&mut self, module: Module) -> ModuleId {
        // The key only keeps the count: no path holds a NUL.
        let key = Module { path: format!("\0{}", self.modules.len()), build_id: vec![] };
        intern(&mut self.modules, &mut self.records, key, |_| Record::Module(module))
    }

    /// Archives a module's file, unless that has been done.
    pub fn binary(&mut self, module: ModuleId, bytes: &[u8]) {
        if self.archived.insert(module) {
            self.records.extend(bytes.chunks(4 << 20).map(|part| Record::Binary(module, part.to_vec())));
        }
    }

    pub fn function(&mut self, function: Function) -> FunctionId {
        intern(&mut self.functions, &mut self.records, function, Record::Function)
    }

    pub fn file(&mut self, path: &str) -> FileId {
        intern(&mut self.files, &mut self.records, path.to_owned(), Record::File)
    }

    /// A file of its own, even if an earlier one has the same path.
    pub fn distinct_file(&mut self, path: &str) -> FileId {
        let key = format!("\0{}", self.files.len());
        intern(&mut self.files, &mut self.records, key, |_| Record::File(path.to_owned()))
    }

    pub fn text(&mut self, text: &str) -> TextId {
        if text.is_empty() {
            return TextId::EMPTY;
        }
        if let Some(&id) = self.texts.get(text) {
            return id;
        }
        let id = TextId::from(self.texts.len() + 1);
        self.texts.insert(text.to_owned(), id);
        self.text_list.push(text.to_owned());
        self.records.push(Record::Text(text.to_owned()));
        id
    }

    pub fn text_of(&self, id: TextId) -> &str {
        self.text_list.get(id.index().wrapping_sub(1)).map_or("", String::as_str)
    }

    /// Also says whether the location is new, and so still to be resolved.
    pub fn location(&mut self, module: ModuleId, offset: u64) -> (LocationId, bool) {
        let before = self.locations;
        let id = *self.addresses.entry((module, offset)).or_insert_with(|| {
            self.records.push(Record::Location(module, offset));
            next(&mut self.locations)
        });
        (id, self.locations != before)
    }

    /// The location of one of the [`rows`].
    pub fn named_location(&mut self, name: &str) -> LocationId {
        if let Some(&id) = self.named.get(name) {
            return id;
        }
        let module = self.module(Module::default());
        let function = self.function(Function { name: name.to_owned(), module, line: None });
        let (id, _) = self.location(module, self.named.len() as u64);
        self.note(Record::Resolved(id, vec![Frame { function, line: None }]));
        self.named.insert(name.to_owned(), id);
        id
    }

    /// The stack of `location` called from `parent`.
    pub fn stack(&mut self, parent: StackId, location: LocationId) -> StackId {
        let fresh = StackId::from(self.stacks.len() + 1);
        let id = *self.stacks.entry(StackNode { parent, location }).or_insert(fresh);
        if id == fresh {
            self.new_parents.push((id.0 - parent.0).into());
            self.new_locations.push(location.0.into());
            if self.new_parents.len() == BLOCK_SIZE {
                self.seal_stacks();
            }
        }
        id
    }

    /// Returns the event's position among those of its kind.
    #[inline]
    pub fn event(&mut self, kind: KindId, event: Event) -> u32 {
        let pending = &mut self.kinds[kind.index()];
        pending.times.push(event.time as i64);
        pending.threads.push(event.thread.0.into());
        pending.stacks.push(event.stack.0.into());
        if pending.is_interval {
            pending.durations.push(event.duration as i64);
        }
        pending.columns.iter_mut().zip(event.values).for_each(|(column, &value)| column.push(value));
        let position = pending.count;
        pending.count += 1;
        if pending.times.len() == BLOCK_SIZE {
            self.seal(kind);
        }
        position
    }

    /// Ends the lifetime at this position.
    #[inline]
    pub fn end(&mut self, kind: KindId, event: u32, time: Time) {
        let pending = &mut self.kinds[kind.index()];
        pending.ended.push(event.into());
        pending.end_times.push(time as i64);
        if pending.ended.len() == BLOCK_SIZE {
            self.seal(kind);
        }
    }

    /// Whether enough has gathered that it is worth writing now, to bound memory.
    pub fn is_full(&self) -> bool {
        self.blocks.len() >= 8
    }

    /// The records since the last call. The end of a run comes after all its events.
    pub fn take(&mut self) -> Vec<Record> {
        (0..self.kinds.len()).for_each(|kind| self.seal(kind.into()));
        self.seal_stacks();
        let mut records = std::mem::take(&mut self.records);
        let ends: Vec<_> = records.extract_if(.., |record| matches!(record, Record::RunEnd(..))).collect();
        records.append(&mut self.blocks);
        records.extend(ends);
        records
    }

    /// The experiment in memory, for a builder whose records were never taken.
    pub fn finish(mut self) -> Result<Experiment, Invalid> {
        let mut experiment = Experiment::default();
        self.take().into_iter().try_for_each(|record| experiment.apply(record))?;
        Ok(experiment)
    }

    fn seal_stacks(&mut self) {
        if !self.new_parents.is_empty() {
            let (parents, locations) =
                (Packed::take(&mut self.new_parents), Packed::take(&mut self.new_locations));
            self.records.push(Record::Stacks { parents, locations });
        }
    }

    fn seal(&mut self, kind: KindId) {
        let pending = &mut self.kinds[kind.index()];
        if !pending.times.is_empty() {
            self.blocks.push(Record::Events(EventBlock {
                kind,
                times: Packed::take(&mut pending.times),
                threads: Packed::take(&mut pending.threads),
                stacks: Packed::take(&mut pending.stacks),
                durations: Packed::take(&mut pending.durations),
                columns: pending.columns.iter_mut().map(Packed::take).collect(),
            }));
        }
        if !pending.ended.is_empty() {
            let (events, times) = (Packed::take(&mut pending.ended), Packed::take(&mut pending.end_times));
            self.blocks.push(Record::Ends { kind, events, times });
        }
    }
}

fn next<Id: From<usize>>(count: &mut usize) -> Id {
    *count += 1;
    Id::from(*count - 1)
}

fn intern<Key: Clone + Eq + Hash, Id: Copy + From<usize>>(
    known: &mut HashMap<Key, Id>,
    records: &mut Vec<Record>,
    key: Key,
    record: impl FnOnce(Key) -> Record,
) -> Id {
    let fresh = Id::from(known.len());
    *known.entry(key).or_insert_with_key(|key| {
        records.push(record(key.clone()));
        fresh
    })
}
