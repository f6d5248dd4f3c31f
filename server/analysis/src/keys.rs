//! Names for functions that outlive a profile, for a door whose client keeps them across filters.

use std::hash::{BuildHasher, Hash};

use foldhash::quality::FixedState;

use crate::{Profile, SymbolId};

/// A hash that is the same throughout a process, never 0, and exact as a JSON number.
pub fn key_of(value: impl Hash) -> u64 {
    FixedState::default().hash_one(value) >> 11 | 1
}

impl Profile {
    pub fn key(&self, function: SymbolId) -> u64 {
        key_of(self.symbol(function))
    }

    pub fn function_with_key(&self, key: u64) -> Option<SymbolId> {
        (0..self.symbols.list.len() as u32).map(SymbolId).find(|&id| self.key(id) == key)
    }

    /// For each symbol, whether its name holds the text, in any letter case.
    pub(crate) fn matching(&self, search: &str) -> Vec<bool> {
        let search = search.to_lowercase();
        self.symbols.list.iter().map(|symbol| symbol.name.to_lowercase().contains(&search)).collect()
    }
}
