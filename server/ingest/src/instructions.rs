//! Turns counts of executed instructions, by address, into aggregates. The addresses are resolved like those of
//! samples, so both have the same functions, inlined frames and lines.

use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::Arc;
use std::time::SystemTime;

use dlight_experiment::{LocationId, Module, ModuleId, Process, StackId, Thread, ThreadId, Time, rows};
use dlight_symbols::{Frame, Place, SourceFile, demangle};
use foldhash::HashMap;

use crate::{Ingest, Origin, Proof, Stamp, Stream};

/// What one process executed since its last counts.
#[derive(Debug, Default)]
pub struct Counts {
    pub pid: u32,
    pub command: String,
    pub functions: Vec<CountedFunction>,
    pub rows: Vec<Counted>,
}

/// As the counting tool names it. What that does not know is empty.
#[derive(Debug)]
pub struct CountedFunction {
    pub module: String,
    pub file: String,
    pub symbol: String,
}

#[derive(Debug)]
pub struct Counted {
    pub at: Instruction,
    /// With one, the count is what the calls made here executed.
    pub callee: Option<Instruction>,
    pub count: i64,
}

#[derive(Clone, Copy, Debug)]
pub struct Instruction {
    /// In [`Counts::functions`].
    pub function: usize,
    /// At link time.
    pub address: u64,
    /// In the function's file, or 0.
    pub line: u32,
}

/// The counted processes of one run.
#[derive(Default)]
pub struct Instructions {
    threads: HashMap<(u32, String), ThreadId>,
    /// Modules whose files have changed or gone since they ran.
    gone: HashMap<String, ModuleId>,
}

impl Counts {
    /// The name of the program, or of the script that it runs.
    pub fn name(&self) -> &str {
        let own = self.program().map(file_name).filter(|name| self.command.contains(name));
        own.unwrap_or_else(|| file_name(self.command.split(' ').next().unwrap_or_default()))
    }

    fn program(&self) -> Option<&str> {
        let mut modules = self.functions.iter().map(|function| function.module.as_str());
        modules.find(|module| !module.is_empty() && !file_name(module).contains(".so"))
    }
}

impl Instructions {
    /// `started` is when the process did, as a file's time: a module that changed later is not the one that ran.
    pub fn add(&mut self, ingest: &mut Ingest, counts: &Counts, time: Time, started: SystemTime) {
        let mut modules = HashMap::default();
        for path in counts.functions.iter().map(|function| &*function.module).filter(|path| !path.is_empty())
        {
            modules.entry(path).or_insert_with(|| self.module(ingest, path, started));
        }
        let thread = *self.threads.entry((counts.pid, counts.command.clone())).or_insert_with(|| {
            let (pid, name) = (counts.pid, counts.name().to_owned());
            let program = counts.program().map(|path| modules[path]);
            let process = Process { run: ingest.run, pid, name, program, ..Process::default() };
            let process = ingest.builder.process(process);
            ingest.builder.thread(Thread { process, tid: pid, name: "all".to_owned(), ..Thread::default() })
        });
        for row in &counts.rows {
            let stack = [row.at].into_iter().chain(row.callee).fold(StackId::EMPTY, |caller, at| {
                let function = &counts.functions[at.function];
                let location = match modules.get(&*function.module) {
                    Some(&module) => locate(ingest, module, function, at),
                    None => ingest.builder.named_location(rows::UNKNOWN),
                };
                ingest.builder.stack(caller, location)
            });
            ingest.emit(Stream::ExecutedCode, Stamp { time, duration: 0, thread, stack }, &[row.count]);
        }
    }

    fn module(&mut self, ingest: &mut Ingest, name: &str, started: SystemTime) -> ModuleId {
        let path = Path::new(name);
        // A time in the future comes from another machine's clock.
        let is_since = |time: SystemTime| time > started && time <= SystemTime::now();
        let is_as_it_ran =
            |file: &Metadata| ![file.modified(), file.created()].into_iter().flatten().any(is_since);
        match path.metadata().ok().filter(is_as_it_ran) {
            Some(file) => ingest.module(Origin::File { path, proof: Proof::Inode(file.ino()), mapped: None }),
            None => *self.gone.entry(name.to_owned()).or_insert_with(|| {
                ingest.builder.distinct_module(Module { path: name.to_owned(), build_id: vec![] })
            }),
        }
    }
}

/// Without the module's file, what the tool read from it has to do.
fn locate(ingest: &mut Ingest, module: ModuleId, function: &CountedFunction, at: Instruction) -> LocationId {
    let (location, is_new) = ingest.builder.location(module, at.address);
    if is_new && ingest.is_open(module) {
        ingest.binaries.used.insert(module);
        ingest.resolver.request(location, module, at.address);
    } else if is_new {
        let place = (at.line > 0 && !function.file.is_empty())
            .then(|| Place { file: Arc::new(SourceFile::named(&function.file)), line: at.line });
        let frame = Frame { function: demangle(&function.symbol).into(), declared: None, place };
        ingest.resolver.state(location, module, vec![frame]);
    }
    location
}

fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}
