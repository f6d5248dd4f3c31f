//! Records the programs in `tests/programs` with the real `dlight`, and holds its reports against what those
//! programs measured themselves.

mod claims;
mod recording;
mod sandbox;

mod attach;
mod bad_input;
mod clock;
mod control;
mod counters;
mod endings;
mod guest;
mod heap;
mod io;
mod java;
mod kernel_engine;
mod locks;
mod privileged;
mod processes;
mod runs;
mod runtimes;
mod together;
mod waits;
