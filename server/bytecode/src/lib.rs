//! Rewrites Java class files so that their methods count and report their own calls.
//!
//! Only the code of methods changes: a class keeps its members, its lines and its stack traces. Whatever
//! cannot be read, or would not fit, is left as it was.

mod bytes;
mod class;
mod code;
mod frames;
mod hooks;
mod instructions;
mod pool;
mod weave;

pub use class::{Class, Method};
pub use hooks::hooks_class;
pub use weave::{Additions, Probe, Reading, Value};
