//! Walks stacks by `.eh_frame`, with no lock and no allocation but a [`Trail`]'s own growth, so that it
//! can run in a signal handler. The process is seen only through a [`Space`].

#![cfg_attr(not(test), no_std)]

extern crate alloc;

mod arch;
mod cfi;
mod generated;
mod rule;
mod trail;
mod walk;

pub use arch::{Callee, Registers};
pub use cfi::Tables;
pub use rule::{Rule, RuleTable};
pub use trail::Trail;
pub use walk::{Cursor, Space, Stop};
