//! Pure queries over an experiment: no I/O, no protocol, and no knowledge of any one instrument.
//!
//! A [`Profile`] is an experiment seen through [`Options`]. It is built in three steps: `selection`
//! says which events count, `tally` sums them by stack, and `tree` lays those stacks out as the frames
//! that the mode shows. Every query then reads the sums, not the events.

mod addresses;
mod calls;
mod combine;
mod comparison;
mod edits;
mod entries;
mod flame;
mod folding;
pub mod format;
mod graph;
mod groups;
mod keys;
mod levels;
mod line_map;
mod matching;
mod metrics;
mod options;
mod outline;
mod overview;
mod ownership;
mod peak;
mod profile;
mod runtimes;
mod selection;
mod sequence;
mod sums;
mod symbols;
mod table;
mod tally;
mod text;
mod timeline;
mod tree;
mod unfolding;

pub use addresses::AddressCost;
pub use calls::{Call, Subject};
pub use combine::combine;
pub use comparison::{Change, ChangedRow, Comparison, Incomparable, Side, Verdict};
pub use entries::CALL_COUNT;
pub use flame::{Flame, FlameBar};
pub use graph::{CallGraph, Edge};
pub use groups::{FieldValue, Group, SelectedEvent};
pub use keys::key_of;
pub use line_map::LineMap;
pub use metrics::{Metric, SAMPLE_COUNT};
pub use options::{BadPattern, Filter, Mode, ModulePattern, NamePattern, Options};
pub use outline::Branch;
pub use overview::{Account, FEW_SAMPLES, Overview};
pub use profile::{FunctionCost, LineCost, Profile};
pub use sequence::{Direction, Passing, Sequence, users_files};
pub use symbols::{Symbol, SymbolId};
pub use text::Text;
pub use timeline::{FoundEvent, LaneId, Seek, Strip, Tile, Timeline, Viewport, lane_metric};
pub use unfolding::{Twig, Unfolding};
