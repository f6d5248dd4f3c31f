//! Drives the real `dlight lsp` over stdio, as an editor does.

mod client;
mod fixture;

mod comparing;
mod experiments;
mod lifecycle;
mod recording;
mod showing;
mod sources;
mod starting;
