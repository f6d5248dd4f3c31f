//! Finds a JVM's source files below the roots, in any layout: a class tells only its package and file name.

use std::collections::VecDeque;
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use foldhash::HashMap;

use crate::finder::{decode, read};

pub struct JavaSources {
    roots: Vec<PathBuf>,
    /// By file name, the shallowest first. The roots are searched at the first question.
    index: Option<HashMap<OsString, Vec<PathBuf>>>,
}

const EXTENSIONS: [&str; 4] = ["java", "kt", "scala", "groovy"];
/// In a huge tree, the deepest folders are left out.
const ENTRY_LIMIT: usize = 300_000;

impl JavaSources {
    pub fn new(roots: Vec<PathBuf>) -> Self {
        Self { roots, index: None }
    }

    /// The file for a path such as `com/acme/Foo.java`: the only one of that name which declares that
    /// package. Among several there is no telling, and a namesake would put costs on the wrong lines.
    pub fn find(&mut self, relative: &str) -> Option<PathBuf> {
        let (folders, name) = relative.rsplit_once('/').unwrap_or(("", relative));
        let namesakes =
            self.index.get_or_insert_with(|| index(&self.roots)).get(Path::new(name).as_os_str())?;
        let package = folders.replace('/', ".");
        let mut texts: Vec<_> = (namesakes.iter())
            .filter_map(|path| Some((path, decode(&read(path)?))))
            .filter(|(_, text)| package_of(text) == package)
            .collect();
        texts.dedup_by(|later, earlier| later.1 == earlier.1);
        let [(path, _)] = texts[..] else { return None };
        path.canonicalize().ok()
    }
}

fn index(roots: &[PathBuf]) -> HashMap<OsString, Vec<PathBuf>> {
    let (mut folders, mut seen) = (VecDeque::from_iter(roots.iter().cloned()), 0);
    let mut index = HashMap::<_, Vec<_>>::default();
    while let Some(folder) = folders.pop_front().filter(|_| seen < ENTRY_LIMIT) {
        for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
            seen += 1;
            let (name, path) = (entry.file_name(), entry.path());
            if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                let is_skipped = name.as_encoded_bytes().starts_with(b".") || name == "node_modules";
                folders.extend((!is_skipped).then_some(path));
            } else if path.extension().is_some_and(|found| EXTENSIONS.iter().any(|wanted| found == *wanted)) {
                index.entry(name).or_default().push(path);
            }
        }
    }
    index
}

fn package_of(text: &str) -> &str {
    let declared = text.lines().find_map(|line| line.trim_start().strip_prefix("package "));
    declared.and_then(|rest| rest.trim_start().split([';', ' ', '/']).next()).unwrap_or_default()
}
