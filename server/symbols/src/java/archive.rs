//! Reads jars and the JDK's `src.zip`.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Component, Path, PathBuf};

use foldhash::HashMap;
use rawzip::{CompressionMethod, ZipArchive, ZipArchiveEntryWayfinder};

use crate::finder::SIZE_LIMIT;
use crate::mapping::{self, Reader};

pub struct Archive {
    bytes: Reader,
    entries: HashMap<Vec<u8>, (ZipArchiveEntryWayfinder, CompressionMethod)>,
    /// Tells this archive from other versions of it.
    checksum: u32,
}

impl Archive {
    /// With `in_modules`, each entry is known without its first folder.
    pub fn open(path: &Path, in_modules: bool) -> Option<Self> {
        let bytes = mapping::map(&path.is_file().then(|| File::open(path).ok())??).ok()?;
        let (mut entries, mut checksum) = (HashMap::default(), crc32fast::Hasher::new());
        for entry in ZipArchive::from_slice(bytes.bytes()).ok()?.entries().map_while(Result::ok) {
            let name = entry.file_path().as_bytes();
            let start = memchr::memchr(b'/', name).filter(|_| in_modules).map_or(0, |slash| slash + 1);
            entries.insert(name[start..].to_vec(), (entry.wayfinder(), entry.compression_method()));
            checksum.update(&entry.crc32().to_le_bytes());
        }
        Some(Self { bytes, entries, checksum: checksum.finalize() })
    }

    pub fn holds(&self, name: &str) -> bool {
        self.entries.contains_key(name.as_bytes())
    }

    pub fn read(&self, name: &str) -> Option<Vec<u8>> {
        let &(place, method) = self.entries.get(name.as_bytes())?;
        let archive = ZipArchive::from_slice(self.bytes.bytes()).ok()?;
        let stored = archive.get_entry(place).ok()?.data();
        if method == CompressionMethod::STORE {
            return Some(stored.to_vec());
        }
        let mut bytes = vec![0; place.uncompressed_size_hint().min(SIZE_LIMIT) as usize];
        libdeflater::Decompressor::new().deflate_decompress(stored, &mut bytes).ok().map(|_| bytes)
    }

    /// Writes the entry below `folder`, unless it is there already.
    pub fn unpack(&self, name: &str, folder: &Path) -> Option<PathBuf> {
        self.holds(name).then_some(())?;
        Path::new(name).components().all(|part| matches!(part, Component::Normal(_))).then_some(())?;
        let path = folder.join(format!("{:08x}", self.checksum)).join(name);
        if !path.is_file() {
            let text = self.read(name)?;
            fs::create_dir_all(path.parent()?).ok()?;
            let mut file = tempfile::NamedTempFile::new_in(path.parent()?).ok()?;
            file.write_all(&text).ok()?;
            file.persist(&path).ok()?;
        }
        path.canonicalize().ok()
    }
}
