//! Resolves addresses and reads sources on a thread of its own, while the target runs.

use std::sync::Arc;
use std::sync::mpsc::{Receiver, Sender, channel};

use dlight_experiment::{
    Builder, FileId, Frame, Function, Line, Location, LocationId, ModuleId, Record, Source,
};
use dlight_symbols::{Binary, Found, JavaPlace, JavaResolver, Place, SourceFile, SourceFinder, Text};
use foldhash::{HashMap, HashSet};

use crate::Sources;

pub(crate) struct Resolver {
    jobs: Sender<Job>,
    results: Receiver<Batch>,
    waiting: Vec<Request>,
    waiting_java: Vec<(Address, Vec<JavaPlace>)>,
    /// Of each frame of a location, since a JVM inlines across modules.
    java_modules: HashMap<LocationId, Vec<ModuleId>>,
    /// Batches sent and not yet answered.
    outstanding: usize,
    archive: bool,
    files: HashMap<Arc<SourceFile>, FileId>,
    /// Whether each file whose source has been written was found changed.
    stored: HashMap<FileId, bool>,
}

type Address = (LocationId, ModuleId, u64);
/// With its frames, if they are known already.
type Request = (Address, Option<Vec<dlight_symbols::Frame>>);

enum Job {
    Add(ModuleId, Box<Binary>),
    Resolve(Vec<Request>),
    Close,
    ResolveJava(Vec<(Address, Vec<JavaPlace>)>),
}

#[derive(Default)]
struct Batch {
    files: Vec<(Arc<SourceFile>, Found)>,
    addresses: Vec<(Address, Vec<dlight_symbols::Frame>)>,
}

impl Resolver {
    pub fn new(sources: Sources) -> Self {
        let ((jobs, inbox), (outbox, results)) = (channel(), channel());
        let archive = sources.archive;
        std::thread::spawn(move || work(sources, &inbox, &outbox));
        Self {
            jobs,
            results,
            waiting: vec![],
            waiting_java: vec![],
            java_modules: HashMap::default(),
            outstanding: 0,
            archive,
            files: HashMap::default(),
            stored: HashMap::default(),
        }
    }

    pub fn add(&mut self, module: ModuleId, binary: Binary) {
        let _ = self.jobs.send(Job::Add(module, Box::new(binary)));
    }

    /// For a process that lives on.
    pub fn close_binaries(&self) {
        let _ = self.jobs.send(Job::Close);
    }

    pub fn request(&mut self, location: LocationId, module: ModuleId, offset: u64) {
        self.waiting.push(((location, module, offset), None));
    }

    /// For a location of which only the sources are still to be found.
    pub fn state(&mut self, location: LocationId, module: ModuleId, frames: Vec<dlight_symbols::Frame>) {
        self.waiting.push(((location, module, 0), Some(frames)));
    }

    /// The places are the outermost first.
    pub fn request_java(&mut self, address: Address, places: Vec<(ModuleId, JavaPlace)>) {
        let (modules, places) = places.into_iter().unzip();
        self.java_modules.insert(address.0, modules);
        self.waiting_java.push((address, places));
    }

    pub fn submit(&mut self) {
        if !self.waiting_java.is_empty() {
            let job = Job::ResolveJava(std::mem::take(&mut self.waiting_java));
            self.outstanding += usize::from(self.jobs.send(job).is_ok());
        }
        if !self.waiting.is_empty() && self.jobs.send(Job::Resolve(std::mem::take(&mut self.waiting))).is_ok()
        {
            self.outstanding += 1;
        }
    }

    /// Writes down what has been resolved, or with `all` waits for everything.
    pub fn collect(&mut self, builder: &mut Builder, all: bool) {
        self.submit();
        while self.outstanding > 0 {
            let Some(batch) = (if all { self.results.recv().ok() } else { self.results.try_recv().ok() })
            else {
                return;
            };
            self.outstanding -= 1;
            batch.files.into_iter().for_each(|(file, found)| self.store(builder, file, found));
            for ((location, module, _), frames) in batch.addresses {
                let mut modules = self.java_modules.remove(&location).unwrap_or_default().into_iter();
                let line = |place: Option<Place>| {
                    place.and_then(|place| {
                        Some(Line { file: *self.files.get(&place.file)?, number: place.line })
                    })
                };
                let frames = frames.into_iter().map(|frame| Frame {
                    function: builder.function(Function {
                        name: frame.function.to_string(),
                        module: modules.next().unwrap_or(module),
                        line: line(frame.declared),
                    }),
                    line: line(frame.place),
                });
                let frames = frames.collect();
                builder.note(Record::Resolved(location, frames));
            }
        }
    }

    fn store(&mut self, builder: &mut Builder, file: Arc<SourceFile>, found: Found) {
        let id = builder.file(&found.path);
        self.files.insert(file, id);
        // If two builds disagree about a file, its lines cannot be trusted.
        let source = match (found.text, self.stored.get(&id)) {
            (Text::Changed, None | Some(false)) => Source::Changed,
            (Text::Current(text), None) if self.archive => Source::Text(text),
            _ => return,
        };
        self.stored.insert(id, source == Source::Changed);
        builder.note(Record::Source(id, source));
    }
}

fn work(sources: Sources, jobs: &Receiver<Job>, results: &Sender<Batch>) {
    // Behind the target, but not so far behind that a busy machine delays the end of the recording.
    let _ = rustix::process::nice(3);
    let mut java = JavaResolver::new(sources.roots.clone());
    let mut finder = SourceFinder::new(sources.roots, sources.maps);
    let (mut binaries, mut seen) = (HashMap::<ModuleId, Box<Binary>>::default(), HashSet::default());
    for job in jobs {
        let mut batch = Batch::default();
        let addresses = match job {
            Job::ResolveJava(places) => {
                for (address, places) in places {
                    let resolve = |place| java.resolve(place, |file, found| batch.files.push((file, found)));
                    let frames = places.iter().map(resolve).collect();
                    batch.addresses.push((address, frames));
                }
                vec![]
            }
            Job::Resolve(addresses) => addresses,
            Job::Close => return,
            Job::Add(module, binary) => {
                binaries.insert(module, binary);
                continue;
            }
        };
        for (address @ (_, module, offset), stated) in addresses {
            let resolve = |binary: &mut Box<Binary>| match offset ^ Location::ENTRY {
                start if start < Location::ENTRY => binary.resolve_entry(start),
                _ => binary.resolve(offset),
            };
            let frames = stated.or_else(|| binaries.get_mut(&module).map(resolve)).unwrap_or_default();
            for place in frames.iter().flat_map(|frame| frame.place.iter().chain(&frame.declared)) {
                if seen.insert(place.file.clone()) {
                    batch.files.push((place.file.clone(), finder.find(&place.file)));
                }
            }
            batch.addresses.extend((!frames.is_empty()).then_some((address, frames)));
        }
        if results.send(batch).is_err() {
            break;
        }
    }
    // The process is about to exit, and freeing parsed debug information would only delay that.
    std::mem::forget(binaries);
}
