//! Turns code addresses into functions, inlined frames, files and lines, and finds the sources.
//!
//! Nothing is parsed before an address asks for it, and damaged debug information is never an error:
//! an address then gets what the rest of the file can tell.

mod arch;
mod binary;
mod cache;
mod code;
mod companions;
mod demangle;
mod dwarf;
mod elf;
mod finder;
mod frame;
mod go;
mod java;
mod kernel;
mod landmark;
#[allow(unsafe_code)]
mod mapping;
mod names;
mod optimisation;
mod plt;
mod spans;
mod table;

pub use binary::Binary;
pub use code::{Routine, Usdt};
pub use companions::Folders;
pub use demangle::{demangle, type_name, without_clone_suffixes};
pub use elf::OpenError;
pub use finder::{Found, SourceFinder, Text};
pub use frame::{Frame, Place, SourceFile};
pub use go::GoFrame;
pub use java::{JavaClass, JavaPlace, JavaResolver, JavaSources, Jvm, has_main_class};
pub use kernel::{KernelSymbols, kernel_symbols};
pub use optimisation::is_unoptimised;
