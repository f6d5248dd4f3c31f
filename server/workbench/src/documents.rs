//! The current text of source files: an editor's buffer where one is open, else what is on disk.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use crate::Text;
use crate::watch::Stamp;

/// A text that has not changed is the same `Rc`.
#[derive(Default)]
pub struct Documents {
    /// By the editor's spelling, since it may open one file under two. Each has its real path.
    buffers: HashMap<PathBuf, (PathBuf, Rc<Text>)>,
    files: HashMap<PathBuf, (Stamp, Rc<Text>)>,
}

impl Documents {
    pub fn open(&mut self, path: PathBuf, text: String) {
        let buffer = (real(&path), Rc::new(Text::new(text)));
        self.buffers.insert(path, buffer);
    }

    pub fn edit(&mut self, path: &Path) -> Option<&mut Text> {
        self.buffers.get_mut(path).map(|(_, text)| Rc::make_mut(text))
    }

    pub fn close(&mut self, path: &Path) {
        self.buffers.remove(path);
    }

    pub(crate) fn open_paths(&self) -> impl Iterator<Item = &PathBuf> {
        self.buffers.keys()
    }

    pub(crate) fn is_open(&self, path: &Path) -> bool {
        self.buffers.values().any(|(real, _)| real == path)
    }

    /// By the editor's spelling.
    pub(crate) fn buffers(&self) -> Vec<(PathBuf, String)> {
        self.buffers.iter().map(|(path, (_, text))| (path.clone(), text.as_str().to_owned())).collect()
    }

    pub(crate) fn current(&mut self, path: &Path) -> Option<Rc<Text>> {
        let buffer = self.buffers.get(path).or_else(|| self.buffers.values().find(|(real, _)| real == path));
        buffer.map(|(_, text)| text.clone()).or_else(|| Some(self.saved(path)?.1))
    }

    pub(crate) fn saved(&mut self, path: &Path) -> Option<(Stamp, Rc<Text>)> {
        // An experiment may name a device or a pipe.
        let stamp = Stamp::of(path).filter(|stamp| stamp.size <= SIZE_LIMIT && path.is_file())?;
        if self.files.get(path).is_none_or(|(known, _)| *known != stamp) {
            let text = encoding_rs::UTF_8.decode(&std::fs::read(path).ok()?).0.into_owned();
            self.files.insert(path.to_owned(), (stamp, Rc::new(Text::new(text))));
        }
        self.files.get(path).cloned()
    }

    pub(crate) fn forget_saved(&mut self) {
        self.files.clear();
    }
}

const SIZE_LIMIT: u64 = 64 << 20;

/// With links resolved, also where the file is gone and only its buffer is left.
pub fn real(path: &Path) -> PathBuf {
    let in_real_folder = || Some(path.parent()?.canonicalize().ok()?.join(path.file_name()?));
    path.canonicalize().ok().or_else(in_real_folder).unwrap_or_else(|| path.to_owned())
}
