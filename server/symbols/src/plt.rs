//! Tells which function a PLT stub leads to, from the relocation of the slot that it jumps through.

use foldhash::HashMap;
use object::read::elf::{Rela, SectionHeader};
use object::{Endianness, SymbolIndex};

use crate::arch;
use crate::elf::{Elf, Section};

pub struct Slots(HashMap<u64, Callee>);

pub enum Callee {
    Named(String),
    /// An indirect function of this binary, by the address of its symbol.
    Indirect(u64),
}

pub fn is_plt(section: &Section) -> bool {
    section.name.starts_with(b".plt") || *section.name == *b".iplt"
}

impl Slots {
    pub fn new(elf: &Elf) -> Self {
        let Some(object::File::Elf64(file)) = elf.parse() else { return Self(HashMap::default()) };
        let endian: Endianness = file.endian();
        let symbols = file.elf_dynamic_symbol_table();
        let callee = |relocation: &object::elf::Rela64<Endianness>| match relocation.r_sym(endian, false) {
            0 => Some(Callee::Indirect(relocation.r_addend(endian) as u64)),
            index => {
                let name =
                    symbols.symbol_name(endian, symbols.symbol(SymbolIndex(index as usize)).ok()?).ok()?;
                Some(Callee::Named(String::from_utf8_lossy(name).into()))
            }
        };
        let tables: Vec<_> =
            elf.sections.iter().filter(|section| section.name.starts_with(b".got")).collect();
        let slots = file
            .elf_section_table()
            .iter()
            .filter_map(|section| section.rela(endian, file.data()).ok()?)
            .flat_map(|(relocations, _)| relocations)
            .map(|relocation| (relocation.r_offset(endian), relocation))
            .filter(|(slot, _)| tables.iter().any(|table| table.addresses.contains(slot)))
            .filter_map(|(slot, relocation)| Some((slot, callee(relocation)?)));
        Self(slots.collect())
    }

    pub fn callee(&self, elf: &Elf, plt: &Section, address: u64) -> Option<&Callee> {
        arch::stub_slots(&elf.stored(plt)?, plt.addresses.start, address).find_map(|slot| self.0.get(&slot))
    }
}
