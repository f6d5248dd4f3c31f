//! Records the programs in `tests/programs` with the real `dlight`, and holds its reports against what those
//! programs measured themselves.

mod claims;
mod recording;
mod sandbox;

mod asynchronous;
mod attach;
mod bad_input;
mod calls;
mod clock;
mod control;
mod counters;
mod endings;
mod guest;
mod heap;
mod io;
mod java;
mod java_attach;
mod java_calls;
mod kernel_engine;
mod line_counts;
mod locks;
mod old_glibc;
mod privileged;
mod probes;
mod processes;
mod runs;
mod runtimes;
mod together;
mod waits;
