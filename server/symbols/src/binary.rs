//! A program or library, and what is known of its addresses.

use std::fs::File;
use std::path::Path;

use crate::companions::Folders;
use crate::dwarf::Dwarf;
use crate::elf::{Elf, OpenError};
use crate::frame::Frame;
use crate::go::{self, GoFrame};
use crate::mapping;
use crate::names::Names;

/// Replacing or deleting the file after it is opened changes nothing. If a large file is overwritten in
/// place, addresses stop resolving; they never resolve against the new contents.
pub struct Binary {
    pub(crate) names: Names,
    /// `None` until an address asks for it.
    dwarf: Option<Option<Dwarf>>,
    go_known: go::Known,
}

impl Binary {
    /// Reads only the headers. `path` names the module, and is where its debug files are looked for.
    pub fn open(file: File, path: &Path) -> Result<Self, OpenError> {
        Elf::open(file, path).map(Self::new)
    }

    /// For a binary that is in no file, such as the vDSO.
    pub fn from_bytes(bytes: Vec<u8>, name: &str) -> Result<Self, OpenError> {
        Elf::new(mapping::from_vec(bytes), Path::new(name)).map(Self::new)
    }

    /// Uses these folders in place of [`Folders::from_environment`].
    #[must_use]
    pub fn with_folders(mut self, folders: Folders) -> Self {
        self.names.folders = folders;
        self
    }

    /// Empty if it has none.
    pub fn build_id(&self) -> &[u8] {
        &self.names.elf.build_id
    }

    /// The whole file. It reads as zeros once the file has been found truncated.
    pub fn data(&self) -> &[u8] {
        &self.names.elf.bytes
    }

    /// The function or variable at a link-time address, and the offset into it.
    pub fn symbol_at(&mut self, address: u64) -> Option<(String, u64)> {
        let symbol = self.names.symbol(address).filter(|_| !self.names.is_overwritten());
        symbol.map(|(name, start)| (name, address - start))
    }

    /// The name and start of the physical function at a link-time address, with or without a symbol.
    pub fn function_at(&mut self, address: u64) -> Option<(String, u64)> {
        self.names.function(address).filter(|_| !self.names.is_overwritten())
    }

    /// `None` outside Go's code.
    pub fn go_frame(&self, address: u64) -> Option<GoFrame> {
        self.names.go_tables()?.frame_at(address)
    }

    /// The frames at a link-time address inside an instruction, from the physical function to the
    /// innermost inlined one. Empty if nothing is known.
    pub fn resolve(&mut self, address: u64) -> Vec<Frame> {
        let frames = self.frames(address);
        // Checked afterwards, so that a write during the reading is caught too.
        frames.filter(|_| !self.names.is_overwritten()).unwrap_or_default()
    }

    /// The frame of the function that starts at this address, at its declaration.
    pub fn resolve_entry(&mut self, start: u64) -> Vec<Frame> {
        let physical = self.resolve(start).into_iter().take(1);
        physical.map(|frame| Frame { place: frame.declared.clone().or(frame.place), ..frame }).collect()
    }

    /// False if it is stripped of all but the symbols that it exports.
    pub fn has_all_symbols(&self) -> bool {
        self.names.table().is_whole
    }

    /// Whether any of its code has line numbers.
    pub fn has_lines(&mut self) -> bool {
        self.names.go_tables().is_some() || Dwarf::is_in(self.names.debug_file())
    }

    fn new(elf: Elf) -> Self {
        Self { names: Names::new(elf), dwarf: None, go_known: go::Known::default() }
    }

    fn frames(&mut self, address: u64) -> Option<Vec<Frame>> {
        let names = &self.names;
        let bare = |name: String| vec![Frame { function: name.into(), declared: None, place: None }];
        names
            .stub(address)
            .map(bare)
            .or_else(|| self.go_known.frames(names.go_tables()?, &names.elf, address))
            .or_else(|| self.dwarf.get_or_insert_with(|| Dwarf::load(names)).as_mut()?.frames(address, names))
            .or_else(|| names.function(address).map(|(name, _)| bare(name)))
    }
}
