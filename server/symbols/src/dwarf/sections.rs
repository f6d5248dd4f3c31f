//! Hands gimli the sections that frames are read from. The others are never touched or decompressed.

use gimli::SectionId;

use crate::cache::Cache;
use crate::elf::Elf;
use crate::mapping::{self, Reader};

pub type Sections = gimli::Dwarf<Reader>;

pub fn load(elf: &Elf, cache: Option<&Cache>) -> Sections {
    let Ok(sections) =
        Sections::load(|id| Ok::<_, std::convert::Infallible>(read(elf, id, Some(id.name()), cache)));
    sections
}

/// The sections of a `.dwo` file, not yet joined to those of its binary.
pub fn load_split(elf: &Elf) -> Sections {
    let Ok(sections) =
        Sections::load(|id| Ok::<_, std::convert::Infallible>(read(elf, id, id.dwo_name(), None)));
    sections
}

pub fn load_package(elf: &Elf) -> Option<gimli::DwarfPackage<Reader>> {
    // gimli cuts each unit's share out of every section, so none may be left out.
    let section =
        |id: SectionId| id.dwo_name().and_then(|name| elf.contents(name, None)).unwrap_or_else(empty);
    gimli::DwarfPackage::load(|id| Ok::<_, gimli::Error>(section(id)), empty()).ok()
}

fn read(elf: &Elf, id: SectionId, name: Option<&str>, cache: Option<&Cache>) -> Reader {
    use SectionId::*;
    let is_needed = matches!(
        id,
        DebugAbbrev
            | DebugAddr
            | DebugAranges
            | DebugInfo
            | DebugLine
            | DebugLineStr
            | DebugRanges
            | DebugRngLists
            | DebugStr
            | DebugStrOffsets
    );
    name.filter(|_| is_needed).and_then(|name| elf.contents(name, cache)).unwrap_or_else(empty)
}

fn empty() -> Reader {
    mapping::from_vec(Vec::new())
}
