//! Opens each binary once, when it is first mapped, so that a later rebuild changes nothing.

use std::cell::OnceCell;
use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use dlight_experiment::{Builder, LocationId, Module, ModuleId};
use dlight_symbols::Binary;
use dlight_unwind::{Rule, Tables};
use foldhash::{HashMap, HashSet};
use object::read::elf::SectionHeader;
use object::read::elf::{FileHeader, ProgramHeader};
use object::{NativeEndian, elf};

use crate::Ingest;

/// Where a mapped module's bytes can be had.
pub enum Origin<'a> {
    /// `mapped` reaches the same file even if it has been replaced, for as long as the process lives.
    File { path: &'a Path, proof: Proof<'a>, mapped: Option<PathBuf> },
    /// The kernel's, which is the same in every process.
    Vdso(fn() -> Vec<u8>),
}

/// What tells the file that was mapped from another of its name.
#[derive(Clone, Copy)]
pub enum Proof<'a> {
    /// Empty for a file that has none.
    BuildId(&'a [u8]),
    Inode(u64),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Target,
    /// Its frames are dlight's own cost, and not the target's.
    Agent,
    Vdso,
    /// Its frames are left out.
    Hidden,
}

#[derive(Default)]
pub(crate) struct Binaries {
    ids: HashMap<Identity, ModuleId>,
    open: HashMap<ModuleId, Open>,
    /// Those that a stack passes through.
    pub used: HashSet<ModuleId>,
}

/// A path and its build id or, without one, its file's inode and time.
type Identity = (PathBuf, Vec<u8>);

struct Open {
    binary: Binary,
    segments: Vec<Segment>,
    extent: Range<u64>,
    entry: u64,
    unwind_header: Option<u64>,
    /// For a file without that header, as static programs are: the address of `.eh_frame`, and an index of it.
    index: OnceCell<Option<(u64, Vec<u8>)>>,
}

struct Segment {
    /// At link time.
    address: u64,
    /// The part of the file that is loaded there.
    bytes: Range<u64>,
    is_code: bool,
    is_writable: bool,
}

/// The code at an entry point, which nothing calls, is no longer than this.
const ENTRY_SIZE: u64 = 128;

impl Ingest {
    pub fn module(&mut self, origin: Origin) -> ModuleId {
        let (path, stated) = match origin {
            Origin::File { path, proof: Proof::BuildId(build_id), .. } => (path, build_id),
            Origin::File { path, .. } => (path, &[][..]),
            Origin::Vdso(_) => (Path::new("[vdso]"), &[][..]),
        };
        let version = || path.metadata().map(|file| format!("{} {:?}", file.ino(), file.modified().ok()));
        let identity = match origin {
            Origin::File { proof: Proof::Inode(inode), .. } => {
                format!("{inode} {:?}", version().ok()).into_bytes()
            }
            _ if stated.is_empty() => version().unwrap_or_default().into_bytes(),
            _ => stated.to_vec(),
        };
        let identity = (path.to_owned(), identity);
        if let Some(&id) = self.binaries.ids.get(&identity) {
            return id;
        }
        let path = path.canonicalize().unwrap_or_else(|_| path.to_owned());
        let opened = open_twice(&origin, &path);
        let build_id = opened.as_ref().map_or(stated, |[binary, _]| binary.build_id()).to_vec();
        let module = Module { path: path.to_string_lossy().into(), build_id };
        let id = if module.build_id.is_empty() {
            self.builder.distinct_module(module)
        } else {
            self.builder.module(module)
        };
        self.binaries.ids.insert(identity, id);
        if let Some([binary, for_resolver]) = opened.filter(|_| !self.binaries.open.contains_key(&id)) {
            self.binaries.open.insert(id, Open::new(binary));
            self.resolver.add(id, for_resolver);
        }
        id
    }

    pub fn binary(&self, module: ModuleId) -> Option<&Binary> {
        self.binaries.open.get(&module).map(|open| &open.binary)
    }

    /// For link-time addresses.
    pub fn unwind_tables(&self, module: ModuleId) -> Option<Tables<'_>> {
        self.binaries.tables(module, 0)
    }

    /// The location there, which is resolved if it is new.
    pub(crate) fn locate(&mut self, module: ModuleId, offset: u64) -> LocationId {
        let (location, is_new) = self.builder.location(module, offset);
        if is_new {
            self.binaries.used.insert(module);
            self.resolver.request(location, module, offset);
        }
        location
    }

    /// Whether the module's file was found, and is the one that was mapped.
    pub fn is_open(&self, module: ModuleId) -> bool {
        self.binaries.open.contains_key(&module)
    }

    /// Where the whole module lies, and its bias, from one mapping of its code at this offset in the file.
    pub fn place_module(&self, module: ModuleId, mapped: Range<u64>, offset: u64) -> (Range<u64>, u64) {
        let placed = self.binaries.open.get(&module).and_then(|open| {
            let size = mapped.end - mapped.start;
            let mut code = open.segments.iter().filter(|segment| segment.is_code);
            let Segment { address, bytes, .. } =
                code.find(|Segment { bytes, .. }| offset < bytes.end && bytes.start < offset + size)?;
            let bias = mapped.start.wrapping_sub(address.wrapping_add(offset).wrapping_sub(bytes.start));
            Some((bias.wrapping_add(open.extent.start)..bias.wrapping_add(open.extent.end), bias))
        });
        placed.unwrap_or((mapped.clone(), mapped.start.wrapping_sub(offset)))
    }

    /// The innermost frame of the user's at this address, as `function (file:line)`.
    pub(crate) fn user_frame(&mut self, module: ModuleId, offset: u64) -> Option<String> {
        let frames = self.binaries.open.get_mut(&module)?.binary.resolve(offset);
        frames.into_iter().rev().find_map(|frame| {
            let place = frame.place?;
            let path = Path::new(&place.file.path).canonicalize().ok()?;
            let name = path.file_name()?.to_string_lossy();
            self.sources
                .roots
                .iter()
                .any(|root| path.starts_with(root))
                .then(|| format!("{} ({name}:{})", frame.function, place.line))
        })
    }
}

impl Binaries {
    pub fn path(&self, module: ModuleId) -> Option<PathBuf> {
        let ((path, _), _) = self.ids.iter().find(|(_, id)| **id == module)?;
        Some(path.canonicalize().unwrap_or_else(|_| path.clone()))
    }

    pub fn tables(&self, module: ModuleId, bias: u64) -> Option<Tables<'_>> {
        let open = self.open.get(&module)?;
        let bytes_from = |address: u64| Some(open.bytes_from(address.wrapping_sub(bias))?.0);
        if let Some(header) = open.unwind_header {
            return Tables::new(header.wrapping_add(bias), bytes_from);
        }
        let (frames, index) = open.index.get_or_init(|| open.make_index()).as_ref()?;
        Some(Tables::indexed(index, bytes_from(frames.wrapping_add(bias))?, frames.wrapping_add(bias)))
    }

    pub fn archive(&self, builder: &mut Builder) {
        for module in &self.used {
            self.open.get(module).inspect(|open| builder.binary(*module, open.binary.data()));
        }
    }

    pub fn constant_bytes(&self, module: ModuleId, offset: u64) -> Option<&[u8]> {
        self.open
            .get(&module)?
            .bytes_from(offset)
            .filter(|(_, segment)| !segment.is_writable)
            .map(|(bytes, _)| bytes)
    }

    /// For code that `.eh_frame` says nothing of.
    pub fn other_rule(&self, module: ModuleId, offset: u64) -> Option<Rule> {
        let open = self.open.get(&module)?;
        match open.binary.go_frame(offset) {
            Some(frame) if frame.is_root || frame.switches_stack => Some(Rule::ROOT),
            Some(frame) => Some(Rule::simple(false, frame.size as i64 + 8, 0)),
            None => (offset.wrapping_sub(open.entry) < ENTRY_SIZE).then_some(Rule::ROOT),
        }
    }

    pub fn is_go(&self, module: ModuleId, offset: u64) -> bool {
        self.open.get(&module).is_some_and(|open| open.binary.go_frame(offset).is_some())
    }

    pub fn symbol_at(&mut self, module: ModuleId, offset: u64) -> Option<(String, u64)> {
        self.open.get_mut(&module)?.binary.symbol_at(offset)
    }
}

impl Open {
    fn make_index(&self) -> Option<(u64, Vec<u8>)> {
        let data = self.binary.data();
        let sections =
            elf::FileHeader64::<NativeEndian>::parse(data).ok()?.sections(NativeEndian, data).ok()?;
        let (_, frames) = sections.section_by_name(NativeEndian, b".eh_frame")?;
        let address = frames.sh_addr(NativeEndian);
        Some((address, Tables::index(frames.data(NativeEndian, data).ok()?, address)))
    }

    /// From a link-time address to the end of its segment.
    fn bytes_from(&self, address: u64) -> Option<(&[u8], &Segment)> {
        self.segments.iter().find_map(|segment| {
            let bytes = self.binary.data().get(segment.bytes.start as usize..segment.bytes.end as usize)?;
            Some((
                bytes
                    .get(address.checked_sub(segment.address)? as usize..)
                    .filter(|rest| !rest.is_empty())?,
                segment,
            ))
        })
    }

    fn new(binary: Binary) -> Self {
        let header = elf::FileHeader64::<NativeEndian>::parse(binary.data());
        let entry = header.map_or(0, |header| header.e_entry(NativeEndian));
        let headers =
            header.and_then(|header| header.program_headers(NativeEndian, binary.data())).unwrap_or_default();
        let of_type = |wanted| headers.iter().filter(move |header| header.p_type(NativeEndian) == wanted);
        let loaded = |header: &elf::ProgramHeader64<NativeEndian>| {
            let (offset, size) = header.file_range(NativeEndian);
            let [is_code, is_writable] =
                [elf::PF_X, elf::PF_W].map(|flag| header.p_flags(NativeEndian).contains(flag));
            Segment {
                address: header.p_vaddr(NativeEndian),
                bytes: offset..offset.saturating_add(size),
                is_code,
                is_writable,
            }
        };
        let start = of_type(elf::PT_LOAD).map(|header| header.p_vaddr(NativeEndian)).min();
        let end = of_type(elf::PT_LOAD)
            .map(|header| header.p_vaddr(NativeEndian).saturating_add(header.p_memsz(NativeEndian)))
            .max();
        Self {
            segments: of_type(elf::PT_LOAD).map(loaded).collect(),
            extent: start.unwrap_or(0)..end.unwrap_or(0),
            entry,
            index: OnceCell::new(),
            unwind_header: of_type(elf::PT_GNU_EH_FRAME).next().map(|header| header.p_vaddr(NativeEndian)),
            binary,
        }
    }
}

/// The resolver may be busy with its copy for a long time, so it gets one of its own.
fn open_twice(origin: &Origin, path: &Path) -> Option<[Binary; 2]> {
    let (proof, mapped) = match origin {
        Origin::File { proof, mapped, .. } => (*proof, mapped.as_deref()),
        Origin::Vdso(bytes) => {
            let open = || Binary::from_bytes(bytes(), "[vdso]").ok();
            return Some([open()?, open()?]);
        }
    };
    [Some(path), mapped].into_iter().flatten().filter(|place| place.is_file()).find_map(|place| {
        let file = File::open(place).ok()?;
        let first = Binary::open(file.try_clone().ok()?, path).ok()?;
        let is_same = match proof {
            Proof::BuildId(build_id) => first.build_id() == build_id,
            Proof::Inode(inode) => file.metadata().ok()?.ino() == inode,
        };
        is_same.then_some([first, Binary::open(file, path).ok()?])
    })
}
