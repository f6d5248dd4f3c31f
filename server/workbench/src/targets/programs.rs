//! What is built already: executables, Java main classes and runnable jars.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use super::{Found, Kind, Tree, path_name};
use crate::config::Target;

/// The newest first.
pub(super) fn find(tree: &Tree) -> Vec<Found> {
    let dated = tree.others.iter().filter_map(|path| {
        let found = at(&tree.root, path)?;
        Some((path.metadata().ok()?.modified().ok()?, found))
    });
    let mut dated: Vec<_> = dated.collect();
    dated.sort_by(|a, b| b.0.cmp(&a.0).then_with(|| a.1.name.cmp(&b.1.name)));
    dated.into_iter().map(|(_, found)| found).take(PROGRAM_LIMIT).collect()
}

pub(super) fn at(root: &Path, path: &Path) -> Option<Found> {
    let target = match crate::java::arguments(root, path) {
        Some(args) => Target { program: "java".into(), args, ..Target::default() },
        None if is_executable(path)? => Target { program: path.to_owned(), ..Target::default() },
        None => return None,
    };
    let found = Found::given(&path_name(root, path)?, Kind::Executable, target.command_line(root));
    Some(Found { typed: target.clone(), settings: target.in_folder(root), ..found })
}

const PROGRAM_LIMIT: usize = 200;

fn is_executable(path: &Path) -> Option<bool> {
    #[cfg(unix)]
    if std::os::unix::fs::MetadataExt::mode(&path.metadata().ok()?) & 0o111 == 0 {
        return None;
    }
    let mut magic = [0; 4];
    File::open(path).ok()?.read_exact(&mut magic).ok()?;
    Some(magic == *b"\x7fELF")
}
