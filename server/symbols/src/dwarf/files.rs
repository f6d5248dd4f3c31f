//! Turns a unit's file numbers into source files, one for each path in the binary.

use std::path::PathBuf;
use std::sync::Arc;

use foldhash::HashMap;

use super::lines::Position;
use super::units::{UnitId, UnitRef, Units};
use crate::elf::Elf;
use crate::frame::{Build, Place, SourceFile};
use crate::landmark::Landmark;

pub struct Files {
    build: Option<Build>,
    by_number: HashMap<(UnitId, u32), Option<Arc<SourceFile>>>,
    by_path: HashMap<String, Arc<SourceFile>>,
}

impl Files {
    pub fn new(binary: &Elf) -> Self {
        Self { build: binary.build(), by_number: HashMap::default(), by_path: HashMap::default() }
    }

    /// `landmark` is asked for only when the file is new.
    pub fn place(
        &mut self,
        units: &Units,
        unit: UnitId,
        position: Position,
        landmark: impl FnOnce() -> Option<Landmark>,
    ) -> Option<Place> {
        if position.line == 0 {
            return None;
        }
        let file = self.by_number.entry((unit, position.file)).or_insert_with(|| {
            let (path, md5) = describe(units[unit].linked(), position.file)?;
            let new = |path: &String| {
                Arc::new(SourceFile {
                    path: path.clone(),
                    md5,
                    landmark: landmark(),
                    build: self.build.clone(),
                })
            };
            Some(self.by_path.entry(path).or_insert_with_key(new).clone())
        });
        Some(Place { file: file.clone()?, line: position.line })
    }
}

/// A file's path and checksum.
fn describe(unit: UnitRef<'_>, number: u32) -> Option<(String, Option<[u8; 16]>)> {
    let header = unit.line_program.as_ref()?.header();
    let file = header.file(number.into())?;
    let text = |value| Some(String::from_utf8_lossy(&unit.attr_string(value).ok()?).into_owned());
    // Folder 0 is the one that the compiler ran in. Pushing an absolute path drops what came before it.
    let built_in = unit.comp_dir.as_deref().map(|folder| String::from_utf8_lossy(folder).into_owned());
    let mut path = PathBuf::from(built_in.or_else(|| text(header.directory(0)?)).unwrap_or_default());
    if file.directory_index() != 0 {
        path.push(text(file.directory(header)?)?);
    }
    path.push(text(file.path_name())?);
    let md5 = Some(*file.md5()).filter(|md5| header.file_has_md5() && *md5 != [0; 16]);
    Some((path.to_string_lossy().into(), md5))
}
