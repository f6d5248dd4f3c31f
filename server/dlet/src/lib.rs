//! Reads and checks dlets, and compiles their expressions. `docs/dlets.md` describes the language.
//!
//! A [`Catalog`] finds a dlet's text, and [`Dlet::compile`] turns it into a kind of event and the probes
//! that yield it. [`Probe::bind`] gives the [`Evaluator`] that makes an event's columns from what its
//! [`Source`] saw.

mod catalog;
mod compile;
mod error;
mod evaluator;
mod file;
mod options;
mod parameters;
mod program;
mod source;
mod syntax;
mod types;

pub use catalog::{Catalog, Entry, Origin};
pub use compile::{Dlet, Probe};
pub use error::Error;
pub use evaluator::Evaluator;
pub use file::MAX_FILE_BYTES;
pub use options::{DletOption, Setting};
pub use source::{MAX_RATE, PAGE_FAULTS, Source};
pub use syntax::{MAX_EXPRESSION_BYTES, MAX_NESTING};
