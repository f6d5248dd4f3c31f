//! Records the programs in `tests/programs` with the real `dlight`, and holds its reports against what those
//! programs measured themselves.

mod claims;
mod recording;
mod sandbox;

mod bad_input;
mod clock;
mod endings;
mod guest;
mod heap;
mod io;
mod locks;
mod processes;
mod together;
mod waits;
