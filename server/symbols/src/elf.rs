//! One ELF file: its build id and its sections, decompressed on demand.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use memmap2::MmapMut;
use object::read::elf::{Rela, SectionHeader};
use object::{CompressedFileRange, CompressionFormat, Object, ObjectSection, SectionFlags};

use crate::cache::Cache;
use crate::frame::Build;
use crate::mapping::{self, Reader};

#[derive(Debug, thiserror::Error)]
pub enum OpenError {
    #[error("cannot read {}: {source}", path.display())]
    Read { path: PathBuf, source: io::Error },
    #[error("{} is not an ELF program or library: {source}", path.display())]
    Format { path: PathBuf, source: object::Error },
}

pub struct Elf {
    pub bytes: Reader,
    pub path: Arc<Path>,
    pub build_id: Vec<u8>,
    pub modified: Option<SystemTime>,
    pub sections: Vec<Section>,
    /// Kept while `bytes` is a mapping, through which a write to the file would show.
    mapped: Option<File>,
}

pub struct Section {
    pub name: Box<[u8]>,
    pub addresses: Range<u64>,
    pub is_code: bool,
    stored: CompressedFileRange,
}

/// A word that the loader fills in.
pub struct Relocation<'a> {
    pub slot: u64,
    /// `None` if the word is made from the addend alone.
    pub symbol: Option<&'a [u8]>,
    pub addend: u64,
}

/// A compressed section that claims to be larger is taken for damaged.
pub const SECTION_LIMIT: u64 = 4 << 30;
/// Below this size, decompressing a section is as quick as opening a cached copy.
const WORTH_CACHING: u64 = 16 << 10;

impl Elf {
    pub fn open(file: File, path: &Path) -> Result<Self, OpenError> {
        let unreadable = |source| OpenError::Read { path: path.into(), source };
        let metadata = file.metadata().map_err(unreadable)?;
        let bytes = mapping::from_file(&file, metadata.len()).map_err(unreadable)?;
        let mapped = (metadata.len() > mapping::COPY_LIMIT).then_some(file);
        Ok(Self { modified: metadata.modified().ok(), mapped, ..Self::new(bytes, path)? })
    }

    /// For a file that may well not be there. The path comes from a binary, so it could also name a FIFO.
    pub fn try_path(path: &Path) -> Option<Self> {
        path.is_file().then(|| Self::open(File::open(path).ok()?, path).ok())?
    }

    pub fn new(bytes: Reader, path: &Path) -> Result<Self, OpenError> {
        let file =
            object::File::parse(&*bytes).map_err(|source| OpenError::Format { path: path.into(), source })?;
        let build_id = build_id(&file).to_vec();
        let sections = file.sections().filter_map(|section| Section::new(&section)).collect();
        Ok(Self { bytes, path: path.into(), build_id, modified: None, sections, mapped: None })
    }

    pub fn parse(&self) -> Option<object::File<'_>> {
        object::File::parse(&*self.bytes).ok()
    }

    pub fn build(&self) -> Option<Build> {
        self.modified.map(|modified| Build { binary: self.path.clone(), modified })
    }

    pub fn relocations(&self) -> Vec<Relocation<'_>> {
        let Some(object::File::Elf64(file)) = self.parse() else { return Vec::new() };
        let (endian, symbols) = (file.endian(), file.elf_dynamic_symbol_table());
        let loaded = file.elf_section_table().iter().filter(|section| section.sh_addr(endian) != 0);
        let entries = loaded.filter_map(|section| Some(section.rela(endian, file.data()).ok()??.0)).flatten();
        let relocations = entries.filter_map(|entry| {
            let symbol = match entry.symbol(endian, false) {
                Some(index) => Some(symbols.symbol_name(endian, symbols.symbol(index).ok()?).ok()?),
                None => None,
            };
            Some(Relocation { slot: entry.r_offset(endian), symbol, addend: entry.r_addend(endian) as u64 })
        });
        relocations.collect()
    }

    /// The bytes from a link-time address to the end of its section.
    pub fn loaded_at(&self, address: u64) -> Option<Reader> {
        let holding =
            |section: &&Section| section.addresses.start != 0 && section.addresses.contains(&address);
        self.sections.iter().filter(holding).find_map(|section| {
            let (bytes, offset) = (self.stored(section)?, (address - section.addresses.start) as usize);
            (offset < bytes.len()).then(|| bytes.range_from(offset..))
        })
    }

    /// Whether the bytes are no longer those that were opened.
    pub fn is_overwritten(&self) -> bool {
        let Some(Ok(now)) = self.mapped.as_ref().map(File::metadata) else { return false };
        let only_touched =
            || !self.build_id.is_empty() && self.parse().is_some_and(|file| build_id(&file) == self.build_id);
        now.len() != self.bytes.len() as u64 || (now.modified().ok() != self.modified && !only_touched())
    }

    pub fn section(&self, name: &str) -> Option<&Section> {
        // A .dwo can have a `.debug_info.dwo` for each type; its compilation unit is in the last.
        let named = |name: &str| self.sections.iter().rfind(|section| *section.name == *name.as_bytes());
        named(name).or_else(|| named(&format!(".zdebug_{}", name.strip_prefix(".debug_")?)))
    }

    /// Whether the section is there with contents, and not just as a header.
    pub fn has(&self, name: &str) -> bool {
        self.section(name).is_some_and(|section| section.stored.compressed_size > 0)
    }

    /// A section's bytes as the file holds them.
    pub fn stored(&self, section: &Section) -> Option<Reader> {
        self.window(section.stored.offset, section.stored.compressed_size)
    }

    pub fn window(&self, offset: u64, size: u64) -> Option<Reader> {
        let end = offset.checked_add(size).filter(|&end| end <= self.bytes.len() as u64)?;
        Some(self.bytes.range(offset as usize..end as usize))
    }

    /// A section's bytes, decompressed.
    pub fn contents(&self, name: &str, cache: Option<&Cache>) -> Option<Reader> {
        let section = self.section(name)?;
        let stored = self.stored(section)?;
        let (format, size) = (section.stored.format, section.stored.uncompressed_size);
        if format == CompressionFormat::None {
            return Some(stored);
        }
        let decompress = || decompress(format, &stored, size);
        match cache.filter(|_| size >= WORTH_CACHING) {
            Some(cache) => cache.get_or_make(&self.build_id, name, &stored, decompress),
            None => decompress(),
        }
    }
}

impl Section {
    fn new(section: &object::Section<'_, '_>) -> Option<Self> {
        let SectionFlags::Elf { sh_flags, .. } = section.flags() else { return None };
        Some(Self {
            name: section.name_bytes().ok()?.into(),
            addresses: section.address()..section.address().checked_add(section.size())?,
            is_code: sh_flags.contains(object::elf::SHF_EXECINSTR),
            stored: section.compressed_file_range().ok()?,
        })
    }
}

fn build_id<'data>(file: &object::File<'data>) -> &'data [u8] {
    file.build_id().ok().flatten().unwrap_or_default()
}

fn decompress(format: CompressionFormat, stored: &[u8], size: u64) -> Option<Reader> {
    if size > SECTION_LIMIT {
        return None;
    }
    let mut memory = MmapMut::map_anon(size as usize).ok()?;
    // Only advice: it saves a page fault for each 4 KB written.
    _ = memory.advise(memmap2::Advice::HugePage);
    let written = match format {
        CompressionFormat::Zlib => {
            libdeflater::Decompressor::new().zlib_decompress(stored, &mut memory).ok()?
        }
        CompressionFormat::Zstandard => zstd::bulk::decompress_to_buffer(stored, &mut memory).ok()?,
        _ => return None,
    };
    (written == memory.len()).then(|| mapping::from_memory(memory))
}
