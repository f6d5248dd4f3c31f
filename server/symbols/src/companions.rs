//! Finds the files that hold what was taken out of a binary: debug files, dwz's shared file, MiniDebugInfo.
//!
//! A file is accepted only if its build id or checksum shows that it belongs to the binary.

use std::env;
use std::ffi::OsStr;
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use gimli::Reader as _;
use object::Object;

use crate::cache::{Cache, hex};
use crate::elf::{Elf, SECTION_LIMIT};
use crate::mapping;

/// Where debug files are looked for and where decompressed ones are kept.
#[derive(Clone, Debug)]
pub struct Folders {
    /// Each is laid out like `/usr/lib/debug`.
    pub debug: Vec<PathBuf>,
    pub cache: Option<PathBuf>,
    /// In bytes.
    pub cache_limit: u64,
}

impl Folders {
    /// `DLIGHT_DEBUG_PATH` and the system's debug folder; the user's cache folder.
    pub fn from_environment() -> Self {
        let listed = env::var_os("DLIGHT_DEBUG_PATH");
        let debug = listed.iter().flat_map(env::split_paths).chain(["/usr/lib/debug".into()]).collect();
        let absolute = |name| env::var_os(name).map(PathBuf::from).filter(|path| path.is_absolute());
        let caches = absolute("XDG_CACHE_HOME").or_else(|| Some(absolute("HOME")?.join(".cache")));
        Self { debug, cache: caches.map(|caches| caches.join("dlight/symbols")), cache_limit: 512 << 20 }
    }

    pub(crate) fn open_cache(&self) -> Option<Cache> {
        Cache::new(self.cache.clone()?, self.cache_limit)
    }

    pub(crate) fn debug_file(&self, binary: &Elf) -> Option<Elf> {
        self.by_build_id(&binary.build_id).or_else(|| self.by_debug_link(binary))
    }

    /// The file into which dwz moved what `debug` has in common with other binaries.
    pub(crate) fn supplement(&self, debug: &Elf) -> Option<Elf> {
        let (name, id) = supplement_link(debug)?;
        let linked = real_folder(&debug.path).join(&name);
        let elsewhere = name.strip_prefix("/usr/lib/debug").into_iter();
        let elsewhere = elsewhere.flat_map(|rest| self.debug.iter().map(move |folder| folder.join(rest)));
        [linked]
            .into_iter()
            .chain(elsewhere)
            .filter_map(|path| Elf::try_path(&path))
            .find(|file| file.build_id == id || supplement_link(file).is_some_and(|(_, own)| own == id))
            .or_else(|| self.by_build_id(&id))
    }

    fn by_build_id(&self, id: &[u8]) -> Option<Elf> {
        let (first, rest) = id.split_first()?;
        let name = format!(".build-id/{first:02x}/{}.debug", hex(rest));
        self.debug
            .iter()
            .filter_map(|folder| Elf::try_path(&folder.join(&name)))
            .find(|file| file.build_id == id)
    }

    fn by_debug_link(&self, binary: &Elf) -> Option<Elf> {
        let (name, checksum) = binary.parse()?.gnu_debuglink().ok()??;
        let home = real_folder(&binary.path);
        let below_root = home.strip_prefix("/").unwrap_or(&home);
        let belongs = |file: &Elf| match binary.build_id.is_empty() {
            true => crc32fast::hash(&file.bytes) == checksum,
            false => file.build_id == binary.build_id,
        };
        [home.clone(), home.join(".debug")]
            .into_iter()
            .chain(self.debug.iter().flat_map(|folder| [folder.join(below_root), folder.clone()]))
            .filter_map(|folder| Elf::try_path(&folder.join(OsStr::from_bytes(name))))
            // The link may bear the binary's own name.
            .find(|file| (file.has(".debug_info") || file.has(".symtab")) && belongs(file))
    }
}

/// MiniDebugInfo: a compressed ELF file inside the binary, with the symbols that are not exported.
pub fn mini_debug_info(binary: &Elf, cache: Option<&Cache>) -> Option<Elf> {
    const SECTION: &str = ".gnu_debugdata";
    let stored = binary.contents(SECTION, None)?;
    let decompress = || {
        let mut bytes = Vec::new();
        lzma_rust2::XzReader::new(&*stored, false).take(SECTION_LIMIT).read_to_end(&mut bytes).ok()?;
        Some(mapping::from_vec(bytes))
    };
    let bytes = match cache {
        Some(cache) => cache.get_or_make(&binary.build_id, SECTION, &stored, decompress),
        None => decompress(),
    };
    Elf::new(bytes?, &binary.path).ok()
}

/// The folder that a file is really in: relative links start from there.
pub fn real_folder(path: &Path) -> PathBuf {
    let mut path = path.canonicalize().unwrap_or_else(|_| path.into());
    path.pop();
    path
}

/// The supplement's path and id, from GNU's section or DWARF 5's. In the latter a supplement has its own id.
fn supplement_link(file: &Elf) -> Option<(PathBuf, Vec<u8>)> {
    let path = |name: &[u8]| PathBuf::from(OsStr::from_bytes(name));
    if let Some(mut link) = file.contents(".gnu_debugaltlink", None) {
        return Some((path(&link.read_null_terminated_slice().ok()?), link.to_vec()));
    }
    let mut link = file.contents(".debug_sup", None)?;
    let (_version, _is_supplement) = (link.read_u16().ok()?, link.read_u8().ok()?);
    let name = link.read_null_terminated_slice().ok()?;
    let length = link.read_uleb128().ok()?;
    Some((path(&name), link.split(length as usize).ok()?.to_vec()))
}
