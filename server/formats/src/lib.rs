//! Other tools' files, in and out. `docs/formats.md` says what each format keeps.
//!
//! An importer yields the same events as a recording, so nothing downstream knows where they came from.
//! An exporter reads only kinds and metrics, so it serves any instrument.

mod export;
mod import;
mod pprof;

pub use export::{Export, ExportError, Format};
pub use import::{ImportError, Imported, Search, callgrind_counts, import, import_stream};
