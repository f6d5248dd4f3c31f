//! The event model and its file. `docs/format.md` describes the bytes.
//!
//! A [`Builder`] turns facts into [`Record`]s, a [`Writer`] appends them to a file in chunks, and a
//! [`Reader`] applies them to an [`Experiment`], as far as the file has grown.

mod builder;
mod chunk;
mod events;
mod experiment;
mod ids;
mod model;
mod packed;
mod reader;
mod record;
mod schema;
mod series;
mod writer;

pub use builder::{Builder, Event};
pub use chunk::{EXTENSION, FORMAT_VERSION};
pub use events::{Column, Events, NEVER};
pub use experiment::{Experiment, Invalid, RunState};
pub use ids::*;
pub use model::*;
pub use packed::Packed;
pub use reader::{ReadError, Reader, Tail};
pub use record::Record;
pub use schema::*;
pub use series::Series;
pub use writer::{WriteError, Writer};
