//! What a user has open: a workspace, its targets, the live recording and the experiment on show.
//!
//! A door starts a [`Handle`], sends it work for the [`Workbench`], and hears of changes as [`Event`]s.
//! Nothing here knows a protocol, and every figure comes from `dlight-analysis`.

mod annotations;
pub mod authoring;
mod baseline;
mod builds;
pub mod config;
mod debugging;
pub mod disassembly;
pub mod documents;
mod error;
mod event;
mod handle;
pub mod instruments;
mod java;
mod launch;
pub mod navigator;
pub mod opening;
mod peers;
mod placement;
pub mod preferences;
pub mod processes;
mod recorder;
mod recording;
pub mod replay;
mod scope;
mod shown;
pub mod targets;
mod viewing;
mod watch;
mod watching;
mod workbench;
pub mod workspace;

pub use annotations::{Cost, Details, Difference, Edge, Edges, Figure, HotLine, Lens, Place, SourceLine};
pub use baseline::{BaselineChoice, BaselineStatus, Compared};
pub use debugging::{Picked, Stop, Stretch};
pub use dlight_analysis::Text;
pub use documents::Documents;
pub use error::Error;
pub use event::{Event, MetricSummary, Retry, State, Status};
pub use handle::Handle;
pub use launch::{Launch, Options, Subject, unoptimised};
pub use peers::Guest;
pub use recorder::Order;
pub use scope::{Mode, Scope};
pub use viewing::View;
pub use watch::is_being_written;
pub use workbench::Workbench;
