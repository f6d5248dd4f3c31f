//! Names an address without DWARF: by its symbol, its PLT stub, or the start of its unwind entry.

use std::cell::OnceCell;

use gimli::{BaseAddresses, CieOrFde, EhFrame, UnwindSection};

use crate::companions::{self, Folders};
use crate::demangle::demangle;
use crate::elf::{Elf, Section};
use crate::go;
use crate::plt::{self, Callee, Slots};
use crate::spans::Spans;
use crate::table::{self, Table};

/// A binary with its debug file, and their tables, each read when it is first needed.
pub struct Names {
    pub elf: Elf,
    pub folders: Folders,
    debug_file: OnceCell<Option<Elf>>,
    table: OnceCell<Table>,
    slots: OnceCell<Slots>,
    unwind_entries: OnceCell<Spans<()>>,
    go_tables: OnceCell<Option<go::Tables>>,
}

impl Names {
    pub fn new(elf: Elf) -> Self {
        Self {
            elf,
            folders: Folders::from_environment(),
            debug_file: OnceCell::new(),
            table: OnceCell::new(),
            slots: OnceCell::new(),
            unwind_entries: OnceCell::new(),
            go_tables: OnceCell::new(),
        }
    }

    /// The binary itself, unless its debug information was moved out to a file that can be found.
    pub fn debug_file(&self) -> &Elf {
        self.separate_debug_file().unwrap_or(&self.elf)
    }

    pub fn go_tables(&self) -> Option<&go::Tables> {
        self.go_tables.get_or_init(|| go::Tables::find(&self.elf)).as_ref()
    }

    pub fn is_overwritten(&self) -> bool {
        self.elf.is_overwritten() || self.debug_file.get().into_iter().flatten().any(Elf::is_overwritten)
    }

    /// The name and start of the function or variable at `address`.
    pub fn symbol(&self, address: u64) -> Option<(String, u64)> {
        let (name, start) = self.table().holding(address)?;
        Some((self.readable(name), start))
    }

    /// The name and start of the function at `address`; never those of a neighbour.
    pub fn function(&self, address: u64) -> Option<(String, u64)> {
        let section = self.code_section(address);
        let go = self.go_tables().and_then(|tables| tables.name_and_start(address));
        go.or_else(|| self.symbol(address)).or_else(|| {
            let start = match self.unwind_entries().holding(address).next() {
                Some(entry) => entry.range.start,
                None => self.table().open_ended_before(address, &section?.addresses)?,
            };
            let name = self.table().starting_at(start).map(|name| self.readable(name));
            Some((name.unwrap_or_else(|| self.unnamed(start)), start))
        })
    }

    pub fn stub(&self, address: u64) -> Option<String> {
        let section = self.code_section(address).filter(|section| plt::is_plt(section))?;
        let name =
            match self.slots.get_or_init(|| Slots::new(&self.elf)).callee(&self.elf, section, address)? {
                Callee::Named(name) => demangle(name),
                Callee::Indirect(start) => self.readable(self.table().starting_at(*start)?),
            };
        Some(format!("{name}@plt"))
    }

    /// The name to show for a symbol.
    pub fn readable(&self, symbol: &[u8]) -> String {
        let name = demangle(&String::from_utf8_lossy(symbol));
        if table::is_internal(symbol) { self.table().public(&name) } else { name }
    }

    pub fn unnamed(&self, start: u64) -> String {
        format!("{}+{start:#x}", self.elf.path.file_name().unwrap_or_default().display())
    }

    pub fn unwind_entries(&self) -> &Spans<()> {
        self.unwind_entries.get_or_init(|| unwind_entries(&self.elf))
    }

    pub fn code_section(&self, address: u64) -> Option<&Section> {
        self.elf.sections.iter().find(|section| section.is_code && section.addresses.contains(&address))
    }

    fn separate_debug_file(&self) -> Option<&Elf> {
        let find = || if self.elf.has(".debug_info") { None } else { self.folders.debug_file(&self.elf) };
        self.debug_file.get_or_init(find).as_ref()
    }

    pub fn table(&self) -> &Table {
        self.table.get_or_init(|| {
            let extra = self.separate_debug_file();
            let unpack = || companions::mini_debug_info(&self.elf, self.folders.open_cache().as_ref());
            let mini = if extra.is_none() { unpack() } else { None };
            Table::new([&self.elf].into_iter().chain(extra).chain(&mini))
        })
    }
}

/// The code ranges of `.eh_frame`, which outlives stripping and has one for each compiled function.
fn unwind_entries(elf: &Elf) -> Spans<()> {
    let mut ranges = Vec::new();
    if let Some(section) = elf.section(".eh_frame")
        && let Some(bytes) = elf.stored(section)
    {
        let frames = EhFrame::new(&bytes, gimli::LittleEndian);
        let bases = BaseAddresses::default().set_eh_frame(section.addresses.start);
        let mut entries = frames.entries(&bases);
        while let Ok(Some(entry)) = entries.next() {
            if let CieOrFde::Fde(entry) = entry
                && let Ok(entry) = entry.parse(EhFrame::cie_from_offset)
            {
                ranges.push((entry.initial_address()..entry.end_address(), ()));
            }
        }
    }
    Spans::new(ranges)
}
