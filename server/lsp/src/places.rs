//! Converts between the client's places (URIs, UTF-16 columns) and the workbench's (paths, bytes).

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use dlight_workbench::Text;
use lsp_types::{Position, TextDocumentContentChangeEvent, Url};

/// The workbench names files with links resolved. An editor given such a name would open a second buffer
/// on the file, so this finds the editor's own spelling.
pub struct Spellings {
    /// The client's folder and those above it: as they really are, and as it spells them.
    folders: Vec<(PathBuf, PathBuf)>,
    documents: Mutex<HashMap<PathBuf, Url>>,
}

impl Spellings {
    pub fn new(folder: &Path) -> Self {
        let both = |spelled: &Path| Some((spelled.canonicalize().ok()?, spelled.to_owned()));
        Self { folders: folder.ancestors().filter_map(both).collect(), documents: Mutex::default() }
    }

    pub fn learn(&self, uri: &Url) {
        if let Some(real) = path(uri).and_then(|path| path.canonicalize().ok()) {
            self.documents().insert(real, uri.clone());
        }
    }

    pub fn uri(&self, real: &Path) -> Option<Url> {
        self.documents().get(real).cloned().or_else(|| {
            let respell =
                |(folder, spelled): &(PathBuf, PathBuf)| Some(spelled.join(real.strip_prefix(folder).ok()?));
            Url::from_file_path(self.folders.iter().find_map(respell).as_deref().unwrap_or(real)).ok()
        })
    }

    fn documents(&self) -> MutexGuard<'_, HashMap<PathBuf, Url>> {
        self.documents.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Other schemes, such as git's view of an old revision, have a file's path and not its text.
pub fn path(uri: &Url) -> Option<PathBuf> {
    uri.to_file_path().ok().filter(|_| uri.scheme() == "file")
}

pub fn end_of(line: u32, text: &str) -> Position {
    Position::new(line, text.encode_utf16().count() as u32)
}

pub fn range(text: &Text, bytes: std::ops::Range<usize>) -> lsp_types::Range {
    let position = |byte: usize| {
        let byte = text.as_str().floor_char_boundary(byte);
        let line = text.line_at(byte);
        end_of(line as u32, &text.as_str()[text.start(line)..byte])
    };
    lsp_types::Range::new(position(bytes.start), position(bytes.end))
}

pub fn apply(text: &mut Text, change: TextDocumentContentChangeEvent) {
    match change.range {
        Some(range) => {
            let (start, end) = (offset(text, range.start), offset(text, range.end));
            text.replace(start.min(end)..start.max(end), &change.text);
        }
        None => *text = Text::new(change.text),
    }
}

/// A position past its line's end means that end.
pub fn offset(text: &Text, position: Position) -> usize {
    let (line, mut units) = (text.line(position.line as usize), 0);
    let reached = line.char_indices().find(|(_, letter)| {
        units += letter.len_utf16();
        units > position.character as usize
    });
    text.start(position.line as usize) + reached.map_or(line.len(), |(index, _)| index)
}
