//! What an address resolves to.

use std::path::Path;
use std::sync::Arc;
use std::time::SystemTime;

use crate::landmark::Landmark;

/// A place in one function. A function has the same name and `declared` whether it is inlined or not.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Frame {
    /// Demangled, without parameters.
    pub function: Arc<str>,
    pub declared: Option<Place>,
    /// In a frame that has another inlined into it, the call site.
    pub place: Option<Place>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Place {
    /// A binary hands out one `Arc` for each path.
    pub file: Arc<SourceFile>,
    /// Never 0.
    pub line: u32,
}

/// A source file as one binary describes it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct SourceFile {
    /// As the compiler wrote it, joined to the folder it ran in. Relative if that folder was remapped.
    pub path: String,
    pub(crate) md5: Option<[u8; 16]>,
    pub(crate) landmark: Option<Landmark>,
    pub(crate) build: Option<Build>,
}

impl SourceFile {
    /// A file of which only the path is known, as in a profile from another tool.
    pub fn named(path: impl Into<String>) -> Self {
        Self { path: path.into(), ..Self::default() }
    }

    /// As [`named`](Self::named), with a line of one of its functions, by which to know it if it has moved.
    pub fn holding(path: &str, function: &str, line: u32) -> Self {
        Self { landmark: Landmark::body(function, line), ..Self::named(path) }
    }
}

/// The binary that a source file went into.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Build {
    pub binary: Arc<Path>,
    pub modified: SystemTime,
}
