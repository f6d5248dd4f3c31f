//! Tells which function a PLT stub leads to, from the relocation of the slot that it jumps through.

use foldhash::HashMap;

use crate::arch;
use crate::elf::{Elf, Relocation, Section};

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
        let tables: Vec<_> =
            elf.sections.iter().filter(|section| section.name.starts_with(b".got")).collect();
        let mut relocations = elf.relocations();
        relocations
            .retain(|relocation| tables.iter().any(|table| table.addresses.contains(&relocation.slot)));
        let callee = |relocation: &Relocation<'_>| match relocation.symbol {
            Some(name) => Callee::Named(String::from_utf8_lossy(name).into()),
            None => Callee::Indirect(relocation.addend),
        };
        Self(relocations.iter().map(|relocation| (relocation.slot, callee(relocation))).collect())
    }

    pub fn callee(&self, elf: &Elf, plt: &Section, address: u64) -> Option<&Callee> {
        arch::stub_slots(&elf.stored(plt)?, plt.addresses.start, address).find_map(|slot| self.0.get(&slot))
    }
}
