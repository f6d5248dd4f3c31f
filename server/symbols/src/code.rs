//! What a patcher has to know of a binary: where its routines lie, its bytes, and its USDT probes.

use std::ops::Range;

use crate::Binary;
use crate::demangle::demangle;
use crate::plt;

/// A stretch of code that starts with an instruction.
pub struct Routine {
    pub extent: Range<u64>,
    /// As the binary spells them, the best known first. None if only the unwind tables tell of it.
    pub symbols: Vec<String>,
}

/// A place that the program's author has marked for tracing, with a `nop` and a note.
pub struct Usdt {
    /// `provider:name`.
    pub name: String,
    pub address: u64,
    /// 0, or the address of a counter that the program reads to tell whether the probe is on.
    pub semaphore: u64,
    /// Each as `SIZE@OPERAND`, with spaces between.
    pub arguments: String,
}

impl Binary {
    /// In order, and none overlaps the next. The dynamic linker's stubs are left out.
    pub fn routines(&self) -> Vec<Routine> {
        let named = self.names.table().functions().map(|(extent, symbols)| Routine { extent, symbols });
        let unnamed = self.names.unwind_entries().up_to(u64::MAX).iter();
        let mut routines: Vec<_> = named
            .chain(unnamed.map(|entry| Routine { extent: entry.range.clone(), symbols: vec![] }))
            .collect();
        routines.sort_by_key(|routine| routine.extent.start);
        // An unwind entry inside a function only says more about that function.
        routines.dedup_by(|later, earlier| {
            let is_part = later.extent.start == earlier.extent.start
                || later.symbols.is_empty() && earlier.extent.contains(&later.extent.start);
            if is_part && earlier.extent.is_empty() {
                earlier.extent.end = later.extent.end;
            }
            is_part
        });
        let mut next = u64::MAX;
        for Routine { extent, .. } in routines.iter_mut().rev() {
            let section = self.names.code_section(extent.start).filter(|section| !plt::is_plt(section));
            let limit = section.map_or(extent.start, |section| section.addresses.end.min(next));
            extent.end = if extent.is_empty() { limit } else { extent.end.min(limit) };
            next = extent.start;
        }
        routines.retain(|routine| !routine.extent.is_empty());
        routines
    }

    /// The names by which users may know a routine: as reports show it first, then its aliases.
    pub fn names_of<'a>(&'a self, routine: &'a Routine) -> impl Iterator<Item = String> + 'a {
        let shown = routine.symbols.first().map(|symbol| self.names.readable(symbol.as_bytes()));
        let aliases = routine.symbols.iter().skip(1).map(|symbol| demangle(symbol));
        shown.into_iter().chain(aliases)
    }

    /// The bytes from a link-time address to the end of its section.
    pub fn bytes_at(&self, address: u64) -> Option<impl std::ops::Deref<Target = [u8]> + use<>> {
        self.names.elf.loaded_at(address)
    }

    /// The addresses that the loader writes into the binary's data.
    pub fn pointers(&self) -> impl Iterator<Item = u64> {
        let relocations = self.names.elf.relocations().into_iter();
        relocations.filter(|relocation| relocation.symbol.is_none()).map(|relocation| relocation.addend)
    }

    pub fn usdt_probes(&self) -> Vec<Usdt> {
        use object::read::elf::NoteIterator;
        type Header = object::elf::FileHeader64<object::LittleEndian>;
        let bytes = self.names.elf.contents(".note.stapsdt", None);
        let notes =
            bytes.as_ref().and_then(|bytes| NoteIterator::<Header>::new(object::LittleEndian, 4, bytes).ok());
        let probes = notes.into_iter().flatten().map_while(Result::ok).filter_map(|note| {
            let (addresses, texts) = note.desc().split_first_chunk::<24>()?;
            let &[address, _, semaphore] = addresses.as_chunks().0 else { return None };
            let mut texts = texts.split(|&byte| byte == 0).map(String::from_utf8_lossy);
            Some(Usdt {
                name: format!("{}:{}", texts.next()?, texts.next()?),
                address: u64::from_le_bytes(address),
                semaphore: u64::from_le_bytes(semaphore),
                arguments: texts.next()?.into(),
            })
        });
        probes.collect()
    }

    /// The link-time address of the symbol that is spelled so.
    pub fn address_of(&self, symbol: &str) -> Option<u64> {
        self.names.table().address_of(symbol.as_bytes())
    }
}
