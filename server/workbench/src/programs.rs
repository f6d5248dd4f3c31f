//! Finds the executables and Java applications in a workspace, to offer them as targets.

use std::collections::VecDeque;
use std::fs::{self, DirEntry, File};
use std::io::Read;
use std::path::Path;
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
                Ok(kind) if kind.is_file() => found.extend(program(root, &entry)),
                _ => {}
            }
        }
    }
    found.sort_by(|a, b| b.0.cmp(&a.0).then_with(|| a.1.path.cmp(&b.1.path)));
    found.into_iter().map(|(_, program)| program).take(PROGRAM_LIMIT).collect()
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

/// With the time at which it was built.
fn program(root: &Path, entry: &DirEntry) -> Option<(SystemTime, Program)> {
    let path = entry.path();
    let target = match crate::java::arguments(root, &path) {
        Some(args) => Target { program: "java".into(), args, ..Target::default() },
        None if is_executable(entry)? => Target { program: path.clone(), ..Target::default() },
        None => return None,
    };
    let path = path.strip_prefix(root).ok()?.to_str()?.to_owned();
    Some((entry.metadata().ok()?.modified().ok()?, Program { path, command_line: target.command_line(root) }))
}

fn is_executable(entry: &DirEntry) -> Option<bool> {
    #[cfg(unix)]
    if std::os::unix::fs::MetadataExt::mode(&entry.metadata().ok()?) & 0o111 == 0 {
        return None;
    }
    let mut magic = [0; 4];
    File::open(entry.path()).ok()?.read_exact(&mut magic).ok()?;
    Some(magic == *b"\x7fELF")
}
