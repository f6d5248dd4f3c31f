//! Finds the runtime's `moduledata`, which says where its tables are. Go 1.18 and later, 64-bit.
//!
//! A stripped binary has no symbol for it, and the tables' section is merged into another by some linkers.

use crate::elf::{Elf, Section};
use crate::mapping::Reader;

pub struct Module {
    /// Go 1.20 changed the layout of functions and of inlined calls.
    pub is_before_1_20: bool,
    /// What functions' entries are relative to.
    pub text: u64,
    pub names: Reader,
    pub unit_files: Reader,
    pub files: Reader,
    pub programs: Reader,
    /// Pairs of entry and offset, sorted, followed by the functions that the offsets lead to.
    pub functions: Reader,
    /// With a last pair for the end of the code.
    pub pair_count: usize,
    pub function_data: Reader,
}

const MAGIC_1_18: [u8; 4] = 0xffff_fff0_u32.to_le_bytes();
const MAGIC_1_20: [u8; 4] = 0xffff_fff1_u32.to_le_bytes();
/// Up to the last field that is read here.
const WORDS: usize = 41;

impl Module {
    pub fn find(elf: &Elf) -> Option<Self> {
        if !elf.has(".go.buildinfo") {
            return None;
        }
        [".go.module", ".noptrdata"].into_iter().find_map(|name| {
            let words = relocated_words(elf, elf.section(name)?)?;
            words.array_windows().find_map(|words| Self::read(elf, words))
        })
    }

    fn read(elf: &Elf, words: &[u64; WORDS]) -> Option<Self> {
        // The first field points to a short header, and the second to the names that follow it.
        if !(1..=256).contains(&words[1].wrapping_sub(words[0])) {
            return None;
        }
        let is_before_1_20 = match *elf.loaded_at(words[0])?.first_chunk()? {
            MAGIC_1_18 => true,
            MAGIC_1_20 => false,
            _ => return None,
        };
        Some(Self {
            is_before_1_20,
            text: words[22],
            names: elf.loaded_at(words[1])?,
            unit_files: elf.loaded_at(words[4])?,
            files: elf.loaded_at(words[7])?,
            programs: elf.loaded_at(words[10])?,
            functions: elf.loaded_at(words[13])?,
            pair_count: words[17] as usize,
            function_data: elf.loaded_at(words[if is_before_1_20 { 38 } else { 40 }])?,
        })
    }
}

/// In a position-independent binary, a pointer may be zero in the file and have its value in a relocation.
fn relocated_words(elf: &Elf, section: &Section) -> Option<Vec<u64>> {
    let mut words: Vec<_> =
        elf.stored(section)?.as_chunks().0.iter().copied().map(u64::from_le_bytes).collect();
    for relocation in elf.relocations().iter().filter(|relocation| relocation.symbol.is_none()) {
        let offset = relocation.slot.wrapping_sub(section.addresses.start) as usize;
        if let Some(word) = words.get_mut(offset / size_of::<u64>()) {
            *word = relocation.addend;
        }
    }
    Some(words)
}
