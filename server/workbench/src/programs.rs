//! Finds the executables in a workspace, to offer them as targets.

use std::collections::VecDeque;
use std::fs::{self, DirEntry, File};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use crate::config::Target;

#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Program {
    /// Relative to the root.
    pub path: String,
    pub command_line: String,
}

/// The newest first. In a huge tree, the deepest folders are left out.
pub fn find(root: &Path) -> Vec<Program> {
    let (mut folders, mut found, mut seen) = (VecDeque::from([root.to_owned()]), vec![], 0);
    while let Some(folder) = folders.pop_front().filter(|_| seen < ENTRY_LIMIT) {
        for entry in fs::read_dir(&folder).into_iter().flatten().flatten() {
            seen += 1;
            match entry.file_type() {
                _ if is_skipped(&folder, &entry.file_name().to_string_lossy()) => {}
                Ok(kind) if kind.is_dir() => folders.push_back(entry.path()),
                Ok(kind) if kind.is_file() => found.extend(built(&entry).map(|time| (time, entry.path()))),
                _ => {}
            }
        }
    }
    found.sort_by(|a, b| b.0.cmp(&a.0).then_with(|| a.1.cmp(&b.1)));
    found.into_iter().filter_map(|(_, path)| describe(root, path)).take(PROGRAM_LIMIT).collect()
}

const ENTRY_LIMIT: usize = 100_000;
const PROGRAM_LIMIT: usize = 200;

/// Hidden things, libraries, and build tools' own programs.
fn is_skipped(folder: &Path, name: &str) -> bool {
    match name {
        "node_modules" | "CMakeFiles" | "meson-private" => true,
        "deps" | "build" | "incremental" => folder.join(".fingerprint").exists(),
        _ => name.starts_with('.') || name.ends_with(".so") || name.contains(".so."),
    }
}

/// When it was built, if it is a native executable.
fn built(entry: &DirEntry) -> Option<SystemTime> {
    let metadata = entry.metadata().ok()?;
    #[cfg(unix)]
    if std::os::unix::fs::MetadataExt::mode(&metadata) & 0o111 == 0 {
        return None;
    }
    let mut magic = [0; 4];
    File::open(entry.path()).ok()?.read_exact(&mut magic).ok()?;
    metadata.modified().ok().filter(|_| magic == *b"\x7fELF")
}

fn describe(root: &Path, program: PathBuf) -> Option<Program> {
    let path = program.strip_prefix(root).ok()?.to_str()?.to_owned();
    Some(Program { path, command_line: Target { program, ..Target::default() }.command_line(root) })
}
