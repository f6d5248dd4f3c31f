//! The symbol tables of a binary and its companions, merged and sorted by address.

use std::cell::OnceCell;
use std::hash::BuildHasher;
use std::ops::Range;

use foldhash::HashMap;
use object::elf;
use object::read::elf::{ElfFile, FileHeader, SectionHeader, Sym};

use crate::demangle::is_mangled;
use crate::elf::Elf;
use crate::mapping::Reader;
use crate::spans::{Span, Spans};

pub struct Table {
    symbols: Spans<Symbol>,
    strings: Vec<Reader>,
    /// Whether local symbols are there too, so that a gap between two symbols hides no third.
    pub is_whole: bool,
    internal: OnceCell<Internal>,
}

#[derive(Clone, Copy)]
struct Symbol {
    name: u32,
    strings: u8,
    kind: Kind,
    is_local: bool,
    /// Kept only for programs linked against an older version of the library.
    is_obsolete: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Function,
    /// Picks one of several implementations when the library is loaded.
    Indirect,
    Data,
    Label,
}

/// What turns a library's internal names into those that programs call.
#[derive(Default)]
struct Internal {
    /// The addresses of functions with several names, by the hash of each internal one.
    aliased: HashMap<u64, u64>,
    indirect: Vec<Box<str>>,
}

impl Table {
    pub fn new<'a>(files: impl Iterator<Item = &'a Elf>) -> Self {
        let mut table = Builder::default();
        for elf in files {
            match elf.parse() {
                Some(object::File::Elf64(file)) => table.add(elf, &file),
                Some(object::File::Elf32(file)) => table.add(elf, &file),
                _ => {}
            }
        }
        let Builder { symbols, strings, is_whole } = table;
        Self { symbols: Spans::new(symbols), strings, is_whole, internal: OnceCell::new() }
    }

    /// The name and start of the symbol whose stated size takes in `address`.
    pub fn holding(&self, address: u64) -> Option<(&[u8], u64)> {
        let start = self.symbols.holding(address).next()?.range.start;
        let aliases = self.symbols.holding(address).take_while(|span| span.range.start == start);
        Some((self.name(self.best(aliases)?), start))
    }

    pub fn starting_at(&self, start: u64) -> Option<&[u8]> {
        let aliases = self.symbols.up_to(start).iter().rev().take_while(|span| span.range.start == start);
        Some(self.name(self.best(aliases)?))
    }

    /// Each address that has functions, with its extent and names, the best known first.
    pub fn functions(&self) -> impl Iterator<Item = (Range<u64>, Vec<String>)> {
        self.symbols.up_to(u64::MAX).chunk_by(|a, b| a.range.start == b.range.start).filter_map(|aliases| {
            let functions = aliases.iter().filter(|span| span.value.kind == Kind::Function);
            let mut names = vec![];
            for symbol in
                [self.best(functions.clone())?].into_iter().chain(functions.clone().map(|span| span.value))
            {
                let name = String::from_utf8_lossy(self.name(symbol)).into_owned();
                names.extend((!names.contains(&name)).then_some(name));
            }
            Some((aliases[0].range.start..functions.map(|span| span.range.end).max()?, names))
        })
    }

    pub fn address_of(&self, name: &[u8]) -> Option<u64> {
        self.symbols
            .up_to(u64::MAX)
            .iter()
            .find(|span| self.name(span.value) == name)
            .map(|span| span.range.start)
    }

    /// For assembly without `.size`: the start of the symbol before `address` in `section`, if it has no size.
    pub fn open_ended_before(&self, address: u64, section: &Range<u64>) -> Option<u64> {
        let before = self.symbols.up_to(address);
        let start = before.last()?.range.start;
        let mut aliases = before.iter().rev().take_while(|span| span.range.start == start);
        (self.is_whole && section.contains(&start) && aliases.all(|span| span.range.is_empty()))
            .then_some(start)
    }

    /// `write` for `__GI___libc_write`, and `memcpy` for `__memmove_avx_unaligned_erms`.
    pub fn public(&self, name: &str) -> String {
        let internal = self.internal.get_or_init(|| self.internal());
        let start = internal.aliased.get(&internal.aliased.hasher().hash_one(name.as_bytes()));
        let alias = start.and_then(|&start| self.starting_at(start)).map(String::from_utf8_lossy);
        let name = alias.as_deref().unwrap_or(name);
        let name = ["__GI_", "__EI_"].iter().find_map(|prefix| name.strip_prefix(prefix)).unwrap_or(name);
        let implements = |function: &&str| {
            let variant = name.strip_prefix("__").and_then(|name| name.strip_prefix(function));
            variant.is_some_and(|variant| variant.starts_with('_') && !variant.ends_with("ifunc"))
        };
        let indirect = internal.indirect.iter().map(|function| &**function).filter(implements);
        indirect.max_by_key(|function| function.len()).unwrap_or(name).into()
    }

    fn internal(&self) -> Internal {
        let mut internal = Internal::default();
        for aliases in self.symbols.up_to(u64::MAX).chunk_by(|a, b| a.range.start == b.range.start) {
            for span in aliases.iter().filter(|span| span.value.kind != Kind::Data) {
                if span.value.kind == Kind::Indirect {
                    internal.indirect.push(String::from_utf8_lossy(self.name(span.value)).into());
                }
                if aliases.len() > 1 && is_internal(self.text(span.value)) {
                    let hash = internal.aliased.hasher().hash_one(self.name(span.value));
                    internal.aliased.insert(hash, span.range.start);
                }
            }
        }
        internal
    }

    /// Of several names for one address, the one that a programmer would know.
    fn best<'a>(&self, aliases: impl Iterator<Item = &'a Span<Symbol>>) -> Option<Symbol> {
        aliases.map(|span| span.value).min_by_key(|&symbol| {
            let name = self.name(symbol);
            let version = &self.text(symbol)[name.len()..];
            let is_obsolete =
                symbol.is_obsolete || (version.starts_with(b"@") && !version.starts_with(b"@@"));
            let underscores = name.iter().take_while(|&&byte| byte == b'_').count();
            (symbol.kind == Kind::Label, is_obsolete, underscores, symbol.is_local, name.len(), name)
        })
    }

    /// Without the `@VERSION` that may follow it.
    fn name(&self, symbol: Symbol) -> &[u8] {
        let text = self.text(symbol);
        &text[..memchr::memchr2(0, b'@', text).unwrap_or(0)]
    }

    /// The string table from the symbol's name on.
    fn text(&self, symbol: Symbol) -> &[u8] {
        self.strings[usize::from(symbol.strings)].get(symbol.name as usize..).unwrap_or_default()
    }
}

/// Whether the name is of the kind that C reserves for the implementation.
pub fn is_internal(name: &[u8]) -> bool {
    name.starts_with(b"_") && !is_mangled(name)
}

#[derive(Default)]
struct Builder {
    symbols: Vec<(Range<u64>, Symbol)>,
    strings: Vec<Reader>,
    is_whole: bool,
}

impl Builder {
    fn add<H: FileHeader>(&mut self, elf: &Elf, file: &ElfFile<'_, H>) {
        let (endian, sections) = (file.endian(), file.elf_section_table());
        let versions = sections.gnu_versym(endian, file.data()).ok().flatten().map(|(versions, _)| versions);
        self.is_whole |= !file.elf_symbol_table().is_empty();
        for (table, versions) in
            [(file.elf_symbol_table(), None), (file.elf_dynamic_symbol_table(), versions)]
        {
            let header = sections.section(table.string_section()).ok();
            let range = header.and_then(|header| header.file_range(endian));
            let Some(strings) = range.and_then(|(offset, size)| elf.window(offset, size)) else { continue };
            self.symbols.reserve(table.len());
            for (index, entry) in table.enumerate() {
                let kind = match entry.st_type() {
                    elf::STT_FUNC => Kind::Function,
                    elf::STT_GNU_IFUNC => Kind::Indirect,
                    elf::STT_OBJECT => Kind::Data,
                    // A local label without a size is a place inside some function.
                    elf::STT_NOTYPE if !entry.is_local() || entry.st_size(endian).into() > 0 => Kind::Label,
                    _ => continue,
                };
                if !matches!(table.symbol_section(endian, entry, index), Ok(Some(_))) {
                    continue;
                }
                let version = versions.and_then(|versions| versions.get(index.0));
                let symbol = Symbol {
                    name: entry.st_name(endian),
                    strings: self.strings.len() as u8,
                    kind,
                    is_local: entry.is_local(),
                    is_obsolete: version.is_some_and(|version| version.0.get(endian).is_hidden()),
                };
                let start: u64 = entry.st_value(endian).into();
                self.symbols.push((start..start.saturating_add(entry.st_size(endian).into()), symbol));
            }
            self.strings.push(strings);
        }
    }
}
