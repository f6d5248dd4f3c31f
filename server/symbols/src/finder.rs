//! Finds a source file on this machine, and tells whether it is still the text that was compiled.
//!
//! A path that the binary states, or that the user maps, is trusted. Any other is a guess, and is taken
//! only on evidence: a namesake would put costs on the wrong file.

use std::fs;
use std::path::{Component, Path, PathBuf};

use foldhash::HashSet;
use md5::{Digest, Md5};

use crate::companions::real_folder;
use crate::frame::{Build, SourceFile};

pub struct SourceFinder {
    roots: Vec<PathBuf>,
    path_maps: Vec<(PathBuf, PathBuf)>,
    /// Moves that one file has proved, and that then hold for the other files of its binary.
    moves: HashSet<Move>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Found {
    /// Canonical if the file was found, else the compiler's path without `.` and `..`.
    pub path: String,
    pub text: Text,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Text {
    /// Not found, unreadable, or over 8 MB.
    Absent,
    /// Decoded, without a byte order mark.
    Current(String),
    /// Edited after the build: its checksum differs or, without one, it is newer than the binary.
    Changed,
}

pub(crate) const SIZE_LIMIT: u64 = 8 << 20;
/// Parts of paths that belong to toolchains and package managers, whose files are never in a workspace.
const FOREIGN: [&str; 6] =
    ["/rustc/", "/rust/deps/", "cargo/registry/", "cargo/git/", "/pkg/mod/", "/usr/include/"];

#[derive(PartialEq, Eq, Hash)]
struct Move {
    build: Option<Build>,
    from: PathBuf,
    to: PathBuf,
}

impl SourceFinder {
    /// `roots` hold the user's code. Each of `path_maps` is a folder at build time and where it is now;
    /// the longest that matches is tried first.
    pub fn new(roots: Vec<PathBuf>, path_maps: Vec<(PathBuf, PathBuf)>) -> Self {
        let roots = roots.into_iter().map(|root| root.canonicalize().unwrap_or(root)).collect();
        let mut path_maps: Vec<_> = path_maps.into_iter().map(|(from, to)| (clean(&from), to)).collect();
        path_maps.sort_by_key(|(from, _)| std::cmp::Reverse(from.components().count()));
        Self { roots, path_maps, moves: HashSet::default() }
    }

    pub fn find(&mut self, file: &SourceFile) -> Found {
        let cleaned = clean(Path::new(&file.path));
        let found = self.stated(file, &cleaned).or_else(|| self.guessed(file, &cleaned));
        let text = found.as_deref().and_then(|path| text(file, path)).unwrap_or(Text::Absent);
        let path = found.and_then(|path| path.canonicalize().ok()).unwrap_or(cleaned);
        Found { path: path.to_string_lossy().into(), text }
    }

    fn stated(&self, file: &SourceFile, cleaned: &Path) -> Option<PathBuf> {
        let mapped = self.path_maps.iter().filter_map(|(from, to)| {
            let rest = cleaned.strip_prefix(from).ok().filter(|rest| rest.is_relative())?;
            Some(to.join(rest))
        });
        // Cleaning misreads `..` after a symbolic link, but sees through a build folder that is gone.
        let written = [Path::new(&file.path), cleaned].into_iter().filter(|path| path.is_absolute());
        mapped.chain(written.map(PathBuf::from)).find(|path| path.is_file())
    }

    /// Tries ever shorter ends of the path below each folder that the sources may have moved to.
    fn guessed(&mut self, file: &SourceFile, cleaned: &Path) -> Option<PathBuf> {
        if FOREIGN.iter().any(|part| file.path.contains(part)) {
            return None;
        }
        let bases = self.bases(file);
        let parts: Vec<_> = cleaned.components().collect();
        for split in usize::from(cleaned.is_absolute())..parts.len() {
            let end: PathBuf = parts[split..].iter().collect();
            for base in &bases {
                let path = base.join(&end);
                let from = || parts[..split].iter().collect();
                if path.is_file()
                    && self.is_proved(
                        file,
                        &path,
                        Move { build: file.build.clone(), from: from(), to: base.clone() },
                    )
                {
                    return Some(path);
                }
            }
        }
        None
    }

    /// The roots, the binary's folder, and the folders between.
    fn bases(&self, file: &SourceFile) -> Vec<PathBuf> {
        let mut bases = self.roots.clone();
        if let Some(build) = &file.build {
            let home = real_folder(&build.binary);
            let is_inside =
                |folder: &&Path| self.roots.iter().any(|root| folder.starts_with(root) && folder != root);
            bases.extend(home.ancestors().skip(1).take_while(is_inside).map(PathBuf::from));
            bases.push(home);
        }
        bases
    }

    fn is_proved(&mut self, file: &SourceFile, path: &Path, candidate: Move) -> bool {
        if self.moves.contains(&candidate) {
            return true;
        }
        let Some(bytes) = read(path) else { return false };
        let (matches, is_strong) = match (file.md5, &file.landmark) {
            (Some(md5), _) => (Md5::digest(&bytes) == md5, true),
            (None, Some(landmark)) => (landmark.is_in(&decode(&bytes)), landmark.is_exact),
            (None, None) => (false, false),
        };
        if matches && is_strong {
            self.moves.insert(candidate);
        }
        matches
    }
}

fn text(file: &SourceFile, path: &Path) -> Option<Text> {
    let bytes = read(path)?;
    let is_changed = match (file.md5, &file.build) {
        (Some(md5), _) => Md5::digest(&bytes) != md5,
        (None, Some(build)) => path.metadata().ok()?.modified().ok()? > build.modified,
        (None, None) => false,
    };
    Some(if is_changed { Text::Changed } else { Text::Current(decode(&bytes)) })
}

pub(crate) fn read(path: &Path) -> Option<Vec<u8>> {
    (path.metadata().ok()?.len() <= SIZE_LIMIT).then(|| fs::read(path).ok())?
}

/// Compilers take a CR alone for a line's end, and what reads these texts looks for LF.
pub(crate) fn decode(bytes: &[u8]) -> String {
    let text = encoding_rs::UTF_8.decode(bytes).0;
    if text.contains('\n') { text.into_owned() } else { text.replace('\r', "\n") }
}

/// Removes `.` and `..` without asking the file system.
fn clean(path: &Path) -> PathBuf {
    let mut cleaned = PathBuf::new();
    for part in path.components() {
        match (part, cleaned.components().next_back()) {
            (Component::CurDir, _) | (Component::ParentDir, Some(Component::RootDir)) => {}
            (Component::ParentDir, Some(Component::Normal(_))) => _ = cleaned.pop(),
            _ => cleaned.push(part),
        }
    }
    cleaned
}
