//! The code that a process's runtime has generated, as it is now, and the frames of its addresses.
//!
//! Each piece of code gets offsets of its own in its module, so that what replaces it is never taken for it.

mod listing;
mod names;
mod scripts;

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::rc::Rc;
use std::sync::Arc;

use dlight_experiment::{LocationId, Module, generated};
use dlight_symbols::{Frame, Place, SourceFile};
use foldhash::HashMap;

pub use self::listing::Format;
use self::listing::{Entry, Listing, Position, SIZE_LIMIT};
use self::names::Named;
use self::scripts::Scripts;
use crate::{AddressSpace, Ingest};

#[derive(Default)]
pub(crate) struct Generated {
    /// The path of the runtime's program or library.
    runtime: String,
    /// By start.
    code: BTreeMap<u64, Rc<Code>>,
    /// For each script, the JavaScript functions that have run, by line and column.
    functions: HashMap<String, BTreeMap<(u32, u32), Arc<str>>>,
    listings: [Listing; 2],
    /// The addresses that have been located, and are remembered by the address space.
    located: BTreeSet<u64>,
    awaited: BTreeSet<u64>,
}

/// What all processes share.
#[derive(Default)]
pub(crate) struct Catalogue {
    next_offset: u64,
    scripts: Scripts,
}

struct Code {
    offset: u64,
    size: u64,
    name: String,
    positions: Vec<Position>,
}

/// No one function is larger.
const CODE_SIZE_LIMIT: u64 = 1 << 30;
/// How many functions before a position are tried as the one around it.
const NEIGHBOURS: usize = 64;

impl AddressSpace {
    /// The runtime whose module holds this address starts a listing.
    pub fn begin_listing(&mut self, ingest: &mut Ingest, format: Format, address: u64) {
        self.generated.listings[format as usize] = Listing::default();
        self.locations.clear();
        self.version = None;
        let path = self.around(address).and_then(|mapping| ingest.binaries.path(mapping.module));
        self.generated.runtime = path.map_or("runtime".into(), |path| path.to_string_lossy().into());
        module(ingest, &self.generated.runtime, generated::STUBS);
    }

    /// Takes the listing's next bytes, and the number of those after them that are of no use. False, once,
    /// if they make no sense.
    pub fn list(&mut self, ingest: &mut Ingest, format: Format, bytes: &[u8], omitted: usize) -> bool {
        let padded = (omitted > 0).then(|| [bytes, &vec![0; omitted.min(SIZE_LIMIT)]].concat());
        let read = self.generated.listings[format as usize].read(format, padded.as_deref().unwrap_or(bytes));
        let Some(entries) = read else { return false };
        for entry in entries {
            let (start, code) = match entry {
                Entry::Moved { from, to } => (to, self.generated.code.remove(&from)),
                Entry::Code { size: 0 | CODE_SIZE_LIMIT.., .. } => continue,
                Entry::Code { start, size, name, positions } => {
                    if let Named::JavaScript { function, path, line, column } = names::parse(&name) {
                        self.generated
                            .functions
                            .entry(path)
                            .or_default()
                            .insert((line, column), function.into());
                    }
                    let offset = ingest.catalogue.next_offset;
                    ingest.catalogue.next_offset += size;
                    (start, Some(Rc::new(Code { offset, size, name, positions })))
                }
            };
            if let Some(code) = code {
                self.vacate(start..start.saturating_add(code.size));
                self.generated.code.insert(start, code);
            }
        }
        true
    }

    /// A forked child runs on in its parent's code.
    pub fn inherit_generated(&mut self, parent: &Self) {
        let Generated { runtime, code, functions, .. } = &parent.generated;
        self.generated = Generated {
            runtime: runtime.clone(),
            code: code.clone(),
            functions: functions.clone(),
            ..Generated::default()
        };
    }

    /// A thread may block in code whose listing is still on its way. True once for each unknown address.
    pub(crate) fn may_be_listed_soon(&mut self, addresses: &[u64]) -> bool {
        let is_unknown = |address: &&u64| !self.holds(**address) && !self.generated.holds(**address);
        !self.generated.runtime.is_empty()
            && addresses
                .iter()
                .find(is_unknown)
                .is_some_and(|&address| self.generated.awaited.insert(address))
    }

    fn vacate(&mut self, extent: Range<u64>) {
        let Generated { code, located, .. } = &mut self.generated;
        while let Some((&start, old)) = code.range(..extent.end).next_back()
            && start.saturating_add(old.size) > extent.start
        {
            code.remove(&start);
        }
        for address in located.extract_if(extent, |_| true) {
            self.locations.remove(&address);
            self.version = None;
        }
    }
}

impl Generated {
    pub fn holds(&self, address: u64) -> bool {
        self.around(address).is_some()
    }

    /// The list goes before any module, because .NET puts its code in files.
    pub fn locate(&mut self, ingest: &mut Ingest, address: u64) -> Option<LocationId> {
        (!self.runtime.is_empty()).then(|| self.located.insert(address))?;
        let (code, offset) = self.around(address)?;
        let named = names::parse(&code.name);
        let module = match &named {
            Named::Stub => module(ingest, &self.runtime, generated::STUBS),
            Named::Method { assembly, .. } => module(ingest, &format!("{assembly}.dll"), generated::CODE),
            _ => module(ingest, &self.runtime, generated::CODE),
        };
        let (location, is_new) = ingest.builder.location(module, code.offset + offset);
        if is_new {
            let frames = match named {
                Named::Stub | Named::Other => vec![frame(&code.name, None, None)],
                Named::Method { function, .. } => vec![frame(&function, None, None)],
                Named::Python { function, path } => {
                    let line = scripts::python_start(&ingest.catalogue.scripts.lines(path), function);
                    vec![frame(function, place(path, line), None)]
                }
                Named::JavaScript { function, path, line, column } => {
                    let before = &code.positions
                        [..code.positions.partition_point(|position| position.offset <= offset)];
                    let physical = frame(function, place(&path, line), None);
                    self.javascript(
                        &mut ingest.catalogue.scripts,
                        physical,
                        (&path, (line, column)),
                        before.last(),
                    )
                }
            };
            ingest.resolver.state(location, module, frames);
        }
        Some(location)
    }

    fn around(&self, address: u64) -> Option<(&Code, u64)> {
        let (start, code) = self.code.range(..=address).next_back()?;
        (address - start < code.size).then(|| (&**code, address - start))
    }

    /// V8 gives the position in the innermost function that was inlined, but not that function's name.
    fn javascript(
        &self,
        scripts: &mut Scripts,
        mut physical: Frame,
        (own_path, own_start): (&str, (u32, u32)),
        position: Option<&Position>,
    ) -> Vec<Frame> {
        let Some((position, path)) =
            position.and_then(|position| Some((position, self.script_of(position, own_path)?)))
        else {
            return vec![physical];
        };
        let lines = scripts.lines(&path);
        let earlier = self
            .functions
            .get(&path)
            .into_iter()
            .flat_map(|functions| functions.range(..=(position.line, position.column)).rev());
        let around =
            earlier.take(NEIGHBOURS).find(|((line, _), _)| scripts::holds(&lines, *line, position.line));
        // A function within the line may have ended before the position.
        let is_own = |start: (u32, u32)| {
            path == own_path
                && (start == own_start
                    || start.0 == position.line && scripts::holds(&lines, own_start.0, start.0))
        };
        let inlined = around.filter(|(start, _)| !is_own(**start));
        match inlined {
            Some(((line, _), name)) => {
                vec![physical, frame(name, place(&path, *line), place(&path, position.line))]
            }
            None => {
                physical.place = place(&path, position.line).filter(|_| path == own_path);
                vec![physical]
            }
        }
    }

    /// A position's path if it is a script's, else the one script whose path is as long.
    fn script_of(&self, position: &Position, own_path: &str) -> Option<String> {
        let stated = names::script_path(&String::from_utf8_lossy(&position.path));
        let is_as_long =
            |path: &str| [0, "file://".len()].contains(&position.path.len().wrapping_sub(path.len()));
        let mut others = self.functions.keys().filter(|path| is_as_long(path));
        match stated {
            _ if self.functions.contains_key(&stated) => Some(stated),
            _ if is_as_long(own_path) => Some(own_path.to_owned()),
            _ => others.next().filter(|_| others.next().is_none()).cloned(),
        }
    }
}

fn module(ingest: &mut Ingest, path: &str, suffix: &str) -> dlight_experiment::ModuleId {
    ingest.builder.module(Module { path: format!("{path}{suffix}"), build_id: vec![] })
}

fn frame(function: &str, declared: Option<Place>, place: Option<Place>) -> Frame {
    Frame { function: function.into(), declared, place }
}

fn place(path: &str, line: u32) -> Option<Place> {
    (line > 0 && !path.is_empty()).then(|| Place { file: Arc::new(SourceFile::named(path)), line })
}
