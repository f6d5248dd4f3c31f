//! Reads and checks dlets, and compiles their expressions. `docs/dlets.md` describes the language.
//!
//! A [`Catalog`] finds a dlet's text, and [`Dlet::compile`] turns it into a kind of event and the probes
//! that yield it. [`Probe::bind`] gives the [`Evaluator`] that makes an event's columns from what its
//! [`Source`] saw.

pub mod authoring;
mod catalog;
mod compile;
mod error;
mod evaluator;
mod file;
mod options;
mod parameters;
mod point;
mod program;
mod reads;
mod recorded;
mod source;
mod syntax;
mod types;

pub use catalog::{Catalog, Entry, Origin, WORKSPACE_FOLDER};
pub use compile::{Dlet, Probe};
pub use error::{Error, toml_cause, unknown};
pub use evaluator::Evaluator;
pub use file::MAX_FILE_BYTES;
pub use options::{DletOption, Setting};
pub use point::{Address, Globs, MAX_READS, Place, Point, Read, slot};
pub use recorded::{BadExpression, Expression};
pub use source::{MAX_RATE, PAGE_FAULTS, Source};
pub use syntax::{MAX_EXPRESSION_BYTES, MAX_NESTING};
