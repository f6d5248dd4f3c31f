//! Opens each binary once, when it is first mapped, so that a later rebuild changes nothing.

use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use dlight_experiment::{Module, ModuleId};
use dlight_symbols::Binary;
use dlight_unwind::Tables;
use foldhash::HashMap;
use object::read::elf::{FileHeader, ProgramHeader};
use object::{NativeEndian, elf};

use crate::Ingest;

/// Where a mapped module's bytes can be had.
pub enum Origin<'a> {
    /// `mapped` reaches the same file even if it has been replaced, for as long as the process lives.
    File { path: &'a Path, build_id: &'a [u8], mapped: Option<PathBuf> },
    /// The kernel's, which is the same in every process.
    Vdso(fn() -> Vec<u8>),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Target,
    /// Its frames are dlight's own cost, and not the target's.
    Agent,
    Vdso,
}

#[derive(Default)]
pub(crate) struct Binaries {
    ids: HashMap<Identity, ModuleId>,
    open: HashMap<ModuleId, Open>,
}

/// A path and its build id or, without one, its file's inode and time.
type Identity = (PathBuf, Vec<u8>);

struct Open {
    binary: Binary,
    /// Link-time addresses and the bytes of the file that are loaded there.
    segments: Vec<(u64, Range<usize>)>,
    unwind_header: Option<u64>,
}

impl Ingest {
    pub fn module(&mut self, origin: Origin) -> ModuleId {
        let (path, build_id) = match origin {
            Origin::File { path, build_id, .. } => (path, build_id),
            Origin::Vdso(_) => (Path::new("[vdso]"), &[][..]),
        };
        let version =
            || path.metadata().map(|file| format!("{} {:?}", file.ino(), file.modified().ok()).into_bytes());
        let identity = (
            path.to_owned(),
            if build_id.is_empty() { version().unwrap_or_default() } else { build_id.to_vec() },
        );
        if let Some(&id) = self.binaries.ids.get(&identity) {
            return id;
        }
        let path = path.canonicalize().unwrap_or_else(|_| path.to_owned());
        let module = Module { path: path.to_string_lossy().into(), build_id: build_id.to_vec() };
        let id = if build_id.is_empty() {
            self.builder.distinct_module(module)
        } else {
            self.builder.module(module)
        };
        self.binaries.ids.insert(identity, id);
        if !self.binaries.open.contains_key(&id)
            && let Some([binary, for_resolver]) = open_twice(&origin, &path)
        {
            self.binaries.open.insert(id, Open::new(binary));
            self.resolver.add(id, for_resolver);
        }
        id
    }
}

impl Binaries {
    pub fn tables(&self, module: ModuleId, bias: u64) -> Option<Tables<'_>> {
        let open = self.open.get(&module)?;
        Tables::new(open.unwind_header?.wrapping_add(bias), |address| {
            open.segments.iter().find_map(|(start, bytes)| {
                let into = address.wrapping_sub(bias).checked_sub(*start)?;
                open.binary.data().get(bytes.clone())?.get(into as usize..).filter(|rest| !rest.is_empty())
            })
        })
    }

    pub fn symbol_at(&mut self, module: ModuleId, offset: u64) -> Option<(String, u64)> {
        self.open.get_mut(&module)?.binary.symbol_at(offset)
    }
}

impl Open {
    fn new(binary: Binary) -> Self {
        let header = elf::FileHeader64::<NativeEndian>::parse(binary.data());
        let headers =
            header.and_then(|header| header.program_headers(NativeEndian, binary.data())).unwrap_or_default();
        let of_type = |wanted| headers.iter().filter(move |header| header.p_type(NativeEndian) == wanted);
        let segments = of_type(elf::PT_LOAD).map(|header| {
            let (offset, size) = header.file_range(NativeEndian);
            (header.p_vaddr(NativeEndian), offset as usize..offset.saturating_add(size) as usize)
        });
        let unwind_header = of_type(elf::PT_GNU_EH_FRAME).next().map(|header| header.p_vaddr(NativeEndian));
        Self { segments: segments.collect(), unwind_header, binary }
    }
}

/// The resolver may be busy with its copy for a long time, so it gets one of its own.
fn open_twice(origin: &Origin, path: &Path) -> Option<[Binary; 2]> {
    match origin {
        Origin::Vdso(bytes) => {
            Some([Binary::from_bytes(bytes(), "[vdso]").ok()?, Binary::from_bytes(bytes(), "[vdso]").ok()?])
        }
        Origin::File { build_id, mapped, .. } => {
            [Some(path), mapped.as_deref()].into_iter().flatten().find_map(|place| {
                let file = File::open(Some(place).filter(|place| place.is_file())?).ok()?;
                let first = Binary::open(file.try_clone().ok()?, path)
                    .ok()
                    .filter(|binary| binary.build_id() == *build_id)?;
                Some([first, Binary::open(file, path).ok()?])
            })
        }
    }
}
