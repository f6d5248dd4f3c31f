//! Pure queries over an experiment: no I/O, no protocol, and no knowledge of any one instrument.
//!
//! A [`Profile`] is an experiment seen through [`Options`]. It is built in three steps: `selection`
//! says which events count, `tally` sums them by stack, and `tree` lays those stacks out as the frames
//! that the mode shows. Every query then reads the sums, not the events.

mod calls;
mod combine;
mod folding;
pub mod format;
mod groups;
mod metrics;
mod options;
mod outline;
mod overview;
mod ownership;
mod peak;
mod profile;
mod selection;
mod symbols;
mod table;
mod tally;
mod tree;

pub use calls::{Call, Subject};
pub use combine::combine;
pub use groups::{FieldValue, Group, SelectedEvent};
pub use metrics::Metric;
pub use options::{BadPattern, Filter, Mode, ModulePattern, NamePattern, Options};
pub use outline::Branch;
pub use overview::{Account, FEW_SAMPLES, Overview};
pub use profile::{FunctionCost, LineCost, Profile};
pub use symbols::{Symbol, SymbolId};
