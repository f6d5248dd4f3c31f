//! Split DWARF: finds the unit that a skeleton stands for, in the binary's `.dwp` or in a `.dwo`.

use std::cell::OnceCell;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::sections::{self, Sections};
use crate::companions::real_folder;
use crate::elf::Elf;
use crate::mapping::Reader;

pub struct Split {
    /// The binary and its debug file.
    homes: [PathBuf; 2],
    package: OnceCell<Option<gimli::DwarfPackage<Reader>>>,
}

type Unit = gimli::Unit<Reader>;

impl Split {
    pub fn new(binary: &Elf, debug_file: &Elf) -> Self {
        Self { homes: [binary.path.to_path_buf(), debug_file.path.to_path_buf()], package: OnceCell::new() }
    }

    /// A unit from another build has another id, and is passed over.
    pub fn find(&self, parent: &Sections, skeleton: &Unit) -> Option<(Sections, Unit)> {
        let id = skeleton.dwo_id?;
        let packaged = self.package().and_then(|package| package.find_cu(id, parent).ok()?);
        let loose =
            std::iter::once_with(|| self.paths(parent, skeleton)).flatten().flatten().filter_map(|path| {
                let mut sections = sections::load_split(&Elf::try_path(&path)?);
                sections.make_dwo(parent);
                Some(sections)
            });
        packaged.into_iter().chain(loose).find_map(|sections| {
            let mut unit = sections
                .units()
                .map_while(Result::ok)
                .filter_map(|header| sections.unit(header).ok())
                .find(|unit| unit.dwo_id == Some(id))?;
            unit.copy_relocated_attributes(skeleton);
            Some((sections, unit))
        })
    }

    fn package(&self) -> Option<&gimli::DwarfPackage<Reader>> {
        let open =
            |home: &PathBuf| sections::load_package(&Elf::try_path(&home.with_added_extension("dwp"))?);
        self.package.get_or_init(|| self.homes.iter().find_map(open)).as_ref()
    }

    /// Where the compiler left the `.dwo`, then where it would be had it moved along with the binary.
    fn paths(&self, parent: &Sections, skeleton: &Unit) -> Option<Vec<PathBuf>> {
        let name = parent.attr_string(skeleton, skeleton.dwo_name().ok()??).ok()?;
        let name = Path::new(OsStr::from_bytes(&name));
        let built_in = Path::new(OsStr::from_bytes(skeleton.comp_dir.as_deref().unwrap_or_default()));
        let home = real_folder(&self.homes[0]);
        let mut paths = vec![home.join(built_in).join(name), home.join(name.file_name()?)];
        paths.extend(home.ancestors().map(|folder| folder.join(name)).filter(|_| name.is_relative()));
        Some(paths)
    }
}
