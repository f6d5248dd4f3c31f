//! Compiles small programs in many ways, and checks what their addresses resolve to.

mod cache;
mod damage;
mod debug_files;
mod go;
mod inlining;
mod naming;
mod project;
mod sources;
