//! What a user has open: a workspace, its targets, the live recording and the experiment on show.
//!
//! A door starts a [`Handle`], sends it work for the [`Workbench`], and hears of changes as [`Event`]s.
//! Nothing here knows a protocol, and every figure comes from `dlight-analysis`.

mod annotations;
mod baseline;
pub mod config;
pub mod disassembly;
mod documents;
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
pub mod programs;
mod recorder;
mod recording;
mod scope;
mod shown;
mod viewing;
mod watch;
mod workbench;
pub mod workspace;

pub use annotations::{Cost, Details, Difference, Edge, Edges, Figure, HotLine, Lens, Place, SourceLine};
pub use baseline::{BaselineChoice, BaselineStatus, Compared};
pub use dlight_analysis::Text;
pub use documents::Documents;
pub use error::Error;
pub use event::{Event, MetricSummary, Retry, State, Status};
pub use handle::Handle;
pub use launch::{Launch, Options, Subject};
pub use recorder::Order;
pub use scope::{Mode, Scope};
pub use viewing::View;
pub use workbench::Workbench;
