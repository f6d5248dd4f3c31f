//! What events refer to: runs, processes, threads, code and sources.
//!
//! These types are the file format. A change to one needs a new format version and a migration.

use serde::{Deserialize, Serialize};

use crate::{FileId, FunctionId, LocationId, ModuleId, ProcessId, RunId, StackId};

/// Nanoseconds since the start of the run.
pub type Time = u64;

/// One execution of a target. Repeats, ranks and merged files are runs of one experiment.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Run {
    pub command: Vec<String>,
    pub cwd: String,
    pub host: String,
    /// Nanoseconds since the Unix epoch.
    pub started: u64,
    /// Absolute, with symbolic links resolved. Sources below one of them are the user's code.
    pub roots: Vec<String>,
    /// The target's name in `dlight.toml`, if it was recorded by that name.
    pub target: Option<String>,
    pub rank: Option<u32>,
    /// Where the recorder listens while it runs; empty if there is none.
    pub control: String,
}

/// How a run ended. A run without one is still being recorded, or its recorder was killed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RunEnd {
    pub time: Time,
    pub exit: Exit,
    /// The system's own totals, by metric name, to hold the recorded ones against.
    pub accounts: Vec<(String, u64)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Exit {
    Code(i32),
    Signal(i32),
    /// The target outlived the recording, or the data was imported.
    Unknown,
    /// Killed by the user's own Stop or Ctrl-C.
    Stopped,
}

/// A moment in a run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Mark {
    pub time: Time,
    pub what: Marked,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Marked {
    Pause,
    Resume,
    /// Ends a snapshot, which began at the one before or at the start. They count from 1.
    Snapshot,
    Named(String),
}

/// One program in one process: after `exec`, the same pid is a new `Process`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Process {
    pub run: RunId,
    pub pid: u32,
    /// What it was forked from, or what it replaced. Always an earlier id.
    pub parent: Option<ProcessId>,
    pub name: String,
    /// The main program.
    pub program: Option<ModuleId>,
    pub start: Time,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Thread {
    pub process: ProcessId,
    pub tid: u32,
    /// The latest name.
    pub name: String,
    pub start: Time,
    pub end: Option<Time>,
}

/// A program or library, or any other space of code addresses.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Module {
    /// Empty for the module of named rows such as `<truncated>`.
    pub path: String,
    pub build_id: Vec<u8>,
}

/// One physical frame.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Location {
    pub module: ModuleId,
    /// A link-time address inside the instruction: for a caller, its return address less one.
    /// With [`Location::ENTRY`] set, it is a function's start, and stands for the function as a whole.
    pub offset: u64,
    /// From the physical function to the innermost one inlined into it. Empty until it is resolved,
    /// which it never is if the recorder dies first.
    pub frames: Vec<Frame>,
}

impl Location {
    pub const ENTRY: u64 = 1 << 62;

    /// The link-time address.
    pub fn address(&self) -> u64 {
        // The kernel's addresses have that bit set too, and the one above it.
        if self.offset >> 62 == 1 { self.offset ^ Self::ENTRY } else { self.offset }
    }
}

/// A place in one function's source.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Frame {
    pub function: FunctionId,
    pub line: Option<Line>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Line {
    pub file: FileId,
    /// Counts from 1.
    pub number: u32,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Function {
    /// Demangled.
    pub name: String,
    pub module: ModuleId,
    /// Where it is declared.
    pub line: Option<Line>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct File {
    /// Absolute with symbolic links resolved if the file was found, else as the compiler wrote it.
    pub path: String,
    pub source: Source,
}

/// A file's text at the time of the recording.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum Source {
    /// Not found, or not archived.
    #[default]
    Absent,
    Text(String),
    /// Edited after the build: the line numbers are those of a text that is gone.
    Changed,
}

/// A stack is its innermost location on top of a shorter stack.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct StackNode {
    /// Always a smaller id, except in [`StackId::EMPTY`], whose fields mean nothing.
    pub parent: StackId,
    pub location: LocationId,
}

/// The ends of the paths of modules that hold the code that a runtime has generated.
pub mod generated {
    /// Follows the path of the runtime, or the name of a .NET assembly.
    pub const CODE: &str = " [jit]";
    /// Follows the path of the runtime, for its own routines.
    pub const STUBS: &str = " [stubs]";
    /// The paths of a Java program's classes, and of the JDK's.
    pub const JAVA: &str = "java [jit]";
    pub const JDK: &str = "[JDK]";
}

/// The rows for cost that has no place in the code. Each is a function in the module without a path.
pub mod rows {
    /// Stands for the outer frames of a stack that could not be walked to its root.
    pub const TRUNCATED: &str = "<truncated>";
    /// Cost whose events did not reach the recorder.
    pub const LOST: &str = "<lost>";
    /// Cost that the system accounts for and no sample stands for.
    pub const UNSAMPLED: &str = "<unsampled>";
    /// Time in the kernel whose caller is not known.
    pub const SYSTEM_TIME: &str = "<system time>";
    /// Code outside every module, such as generated code.
    pub const UNKNOWN: &str = "<unknown>";
    /// The start of the name of a row for a runtime's own work, such as collecting garbage. In user mode it
    /// takes the cost of the frames below it.
    pub const RUNTIME: &str = "<runtime: ";
    /// Time for which a debugger held the thread on its way from one stop to the next.
    pub const DEBUGGER: &str = "<debugger>";
    /// Time in dlight's own code inside the target.
    pub const OVERHEAD: &str = "<dlight>";
}
