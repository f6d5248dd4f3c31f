//! The engine of `line-counts`: runs the target under Valgrind's Callgrind, which counts every instruction.

mod counter;
mod dumps;

use std::ffi::{CString, OsStr};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

pub use counter::Counter;
use dlight_dlet::Source;
use dlight_ingest::Counts;
use dlight_wire::launch::Obstacle;
use nix::unistd::{AccessFlags, access};

use crate::program::Program;
use crate::system::launch::Command;
use crate::{Engine, Error, Follow, Plan, Subject};

/// Reads one of Callgrind's dumps, or says what is wrong with it. The path is for that message.
pub type ReadCounts = fn(&[u8], &Path) -> Result<Counts, String>;

pub const INSTALL: &str =
    "install it: `sudo apt install valgrind`, `sudo dnf install valgrind` or `sudo pacman -S valgrind`";

pub struct Valgrind {
    path: PathBuf,
}

impl Valgrind {
    /// `None` if the plan has no use for it.
    pub fn for_plan(plan: &Plan, program: Option<&Program>) -> Result<Option<Self>, Error> {
        let is_counted = |source: &Source| *source == Source::ExecutedCode;
        let Some(dlet) = plan.dlets.iter().find(|dlet| dlet.probes.iter().any(|it| is_counted(&it.source)))
        else {
            return Ok(None);
        };
        let refused = |reason: String| {
            Error::Refused(format!("`{}` runs the program under Valgrind, {reason}", dlet.name))
        };
        if let Some(other) =
            plan.dlets.iter().find(|dlet| dlet.probes.iter().any(|it| !is_counted(&it.source)))
        {
            let name = &other.name;
            return Err(refused(format!(
                "where `{name}` would measure Valgrind itself; record them separately"
            )));
        }
        if let Some(reason) = obstacle(plan, program) {
            return Err(refused(reason.to_owned()));
        }
        Self::find().map(Some).ok_or_else(|| refused(format!("which is not on the PATH; {INSTALL}")))
    }

    /// Debian's `valgrind` is a script that adds to the target's environment, and then runs `valgrind.bin`.
    pub fn find() -> Option<Self> {
        let search = std::env::var_os("PATH")?;
        let is_program = |path: &PathBuf| path.is_file() && access(path, AccessFlags::X_OK).is_ok();
        let named = std::env::split_paths(&search).map(|folder| folder.join("valgrind")).find(is_program)?;
        let path = Some(named.with_extension("bin")).filter(is_program).unwrap_or(named);
        Some(Self { path: std::path::absolute(path).ok()? })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The command that runs the target's under Callgrind, which then reports to `counter`.
    pub fn wrap(&self, plan: &Plan, counter: &Counter, mut command: Command) -> Command {
        let word = |text: &OsStr| CString::new(text.as_bytes()).unwrap_or_default();
        // Callgrind fails an assertion on the signals by which Go preempts a goroutine.
        let own =
            command.environment.extract_if(.., |entry| entry.as_bytes().starts_with(b"GODEBUG=")).last();
        let start = own.map_or(b"GODEBUG=".to_vec(), |own| [own.as_bytes(), b","].concat());
        command.environment.push(word(OsStr::from_bytes(&[&start[..], b"asyncpreemptoff=1"].concat())));
        let children = if matches!(plan.follow, Follow::None) { "no" } else { "yes" };
        let options = (OPTIONS.into_iter().map(str::to_owned))
            .chain(DUMP_BEFORE.map(|function| format!("--dump-before={function}")))
            .chain(counter.options())
            .chain([format!("--trace-children={children}"), "--".to_owned()]);
        let path = word(self.path.as_os_str());
        let words = [path.clone()].into_iter().chain(options.map(|option| word(option.as_ref())));
        Command { arguments: words.chain(command.arguments).collect(), path, ..command }
    }
}

const OPTIONS: [&str; 11] = [
    // A `.valgrindrc` is usually written for Memcheck, and would make counts differ between machines.
    "--command-line-only=yes",
    "--tool=callgrind",
    "--quiet",
    "--vgdb=no",
    "--demangle=no",
    "--dump-instr=yes",
    "--separate-recs=2",
    "--skip-direct-rec=no",
    // Every few seconds, so that a long run shows while it lasts and a killed one keeps most of its counts.
    "--dump-every-bb=100000000",
    // Threads take turns, and one that spins cannot starve the one that it waits for.
    "--fair-sched=try",
    "--max-threads=5000",
];

/// A child starts with a copy of its parent's counts, and `exec` drops them, so both come after a dump.
const DUMP_BEFORE: [&str; 7] = ["fork", "_Fork", "vfork", "clone", "execve", "execveat", "fexecve"];

fn obstacle(plan: &Plan, program: Option<&Program>) -> Option<&'static str> {
    let is_steered = plan.paused || plan.pause_signal.is_some() || plan.snapshot_signal.is_some();
    Some(match program.map(|program| &program.verdict) {
        _ if matches!(plan.subject, Subject::Debuggee(_)) => {
            "so no debugger can run it; record it without one"
        }
        _ if plan.subject != Subject::Command => "so it has to launch it; give a command after `--`",
        _ if plan.engine != Engine::Auto => "which is an engine of its own; leave out --engine",
        _ if is_steered || plan.window != (Duration::ZERO..Duration::MAX) => {
            "which counts whole runs; leave out --duration, --paused and the signals"
        }
        Some(Err(Obstacle::Privileged)) => "which cannot run one that gains privileges",
        Some(Ok(first)) if !first.bytes().is_empty() => {
            "which cannot run one built with AddressSanitizer; build it without -fsanitize"
        }
        _ => return None,
    })
}
