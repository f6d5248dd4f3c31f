//! Turns raw events into an experiment: addresses into locations, sources' variables into each dlet's
//! columns, and estimates of time into amounts that add up to the kernel's.

mod binaries;
pub mod cpu;
mod entries;
mod generated;
mod ingest;
mod instructions;
pub mod java;
mod kernel;
mod lifetimes;
mod memo;
mod remote;
mod resolver;
mod rhythm;
mod schedule;
mod space;
pub mod states;
mod steering;

pub use binaries::{Origin, Proof, Role};
pub use generated::Format;
pub use ingest::{Ingest, Sources, Stamp, Stream};
pub use instructions::{Counted, CountedFunction, Counts, Instruction, Instructions};
pub use lifetimes::Lifetimes;
pub use remote::{Stopped, Walker};
pub use schedule::Schedule;
pub use space::{AddressSpace, Top};
