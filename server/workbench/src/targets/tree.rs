//! One walk over a workspace, which sorts out the files that discovery looks at.

use std::collections::VecDeque;
use std::fs;
use std::path::{Path, PathBuf};

pub(crate) struct Tree {
    pub(crate) root: PathBuf,
    /// The user's own sources and build files, in order, the shallowest first.
    pub(crate) sources: Vec<PathBuf>,
    /// All else, and whatever is below a build's or a third party's folder.
    pub(super) others: Vec<PathBuf>,
}

impl Tree {
    /// In a huge tree, the deepest folders are left out. Links to folders are not followed.
    pub(crate) fn read(root: &Path) -> Self {
        let mut tree = Self { root: root.to_owned(), sources: vec![], others: vec![] };
        let (mut folders, mut seen) = (VecDeque::from([(root.to_owned(), true)]), 0);
        while let Some((folder, is_own)) = folders.pop_front().filter(|_| seen < ENTRY_LIMIT) {
            let entries = fs::read_dir(&folder).into_iter().flatten().flatten();
            let mut entries: Vec<_> = entries
                .filter_map(|entry| Some((entry.file_name().into_string().ok()?, entry.file_type().ok()?)))
                .collect();
            entries.sort_unstable_by(|a, b| a.0.cmp(&b.0));
            seen += entries.len();
            let holds = |name: &str| entries.binary_search_by(|entry| entry.0.as_str().cmp(name)).is_ok();
            let is_output = holds("CACHEDIR.TAG") || (holds("CMakeCache.txt") && !holds("CMakeLists.txt"));
            let is_own = is_own && (folder == root || !is_output);
            for (name, kind) in entries.iter().filter(|(name, _)| !is_skipped(name, holds)) {
                let path = folder.join(name);
                if kind.is_dir() && !holds("pyvenv.cfg") {
                    folders.push_back((path, is_own && !is_foreign(name, holds)));
                } else if is_own && is_source(&path) && (kind.is_file() || path.is_file()) {
                    tree.sources.push(path);
                } else if kind.is_file() {
                    tree.others.push(path);
                }
            }
        }
        tree
    }

    pub(super) fn named<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a PathBuf> {
        self.sources.iter().filter(move |path| path.ends_with(name))
    }

    pub(super) fn ending<'a>(&'a self, extension: &'a str) -> impl Iterator<Item = &'a PathBuf> {
        self.sources.iter().filter(move |path| path.extension().is_some_and(|it| it == extension))
    }
}

/// Whether a change to this file may change a program.
pub(crate) fn is_source(path: &Path) -> bool {
    let name = path.file_name().and_then(|name| name.to_str()).unwrap_or_default();
    let extension = name.rsplit_once('.').filter(|(stem, _)| !stem.is_empty() && !stem.starts_with('.'));
    BUILD_FILES.split(' ').any(|known| known == name)
        || extension.is_some_and(|(_, it)| EXTENSIONS.split(' ').any(|known| known.eq_ignore_ascii_case(it)))
}

/// Empty if it cannot be read, or is too large to have been written by hand.
pub(super) fn text(path: &Path) -> String {
    let is_fit = path.metadata().is_ok_and(|metadata| metadata.is_file() && metadata.len() <= SIZE_LIMIT);
    let bytes = is_fit.then(|| fs::read(path).ok()).flatten().unwrap_or_default();
    encoding_rs::UTF_8.decode(&bytes).0.into_owned()
}

const ENTRY_LIMIT: usize = 100_000;
const SIZE_LIMIT: u64 = 8 << 20;
const BUILD_FILES: &str = "Cargo.toml CMakeLists.txt go.mod pom.xml Makefile meson.build";
const EXTENSIONS: &str = "rs c h cc cpp cxx hh hpp hxx inl s cu f f90 zig cmake go java kt scala gradle kts cs py js mjs cjs ts sh rb";

/// Hidden things, libraries, and build tools' own programs. `beside` says what else the folder holds.
fn is_skipped(name: &str, beside: impl Fn(&str) -> bool) -> bool {
    match name {
        "node_modules" | "CMakeFiles" | "meson-private" | "__pycache__" => true,
        "deps" | "build" | "incremental" => beside(".fingerprint"),
        super::cargo::PROFILE => beside(".rustc_info.json"),
        _ => name.starts_with('.') || name.ends_with(".so") || name.contains(".so."),
    }
}

fn is_foreign(name: &str, beside: impl Fn(&str) -> bool) -> bool {
    match name {
        "vendor" | "third_party" | "third-party" | "testdata" => true,
        "target" => beside("pom.xml") || beside("Cargo.toml"),
        "build" => super::jvm::GRADLE_FILES.into_iter().any(beside),
        _ => false,
    }
}
