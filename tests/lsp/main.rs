//! Drives the real `dlight lsp` over stdio, as an editor does.

mod client;
mod fixture;

mod authoring;
mod building;
mod comparing;
mod discovery;
mod experiments;
mod lifecycle;
mod recording;
mod roots;
mod showing;
mod sources;
mod starting;
mod watching;
