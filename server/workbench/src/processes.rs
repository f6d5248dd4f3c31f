//! Finds the running processes, to offer them for attaching.

use std::cmp::Reverse;
use std::num::NonZeroU32;
use std::path::Path;

use dlight_analysis::format;
use sysinfo::{Pid, ProcessRefreshKind, ProcessesToUpdate, System, UpdateKind};

#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize, ts_rs::TS)]
#[serde(rename_all = "camelCase")]
pub struct Process {
    pub pid: u32,
    pub name: String,
    /// For showing: on one line, and cut if it is long.
    pub command_line: String,
    /// Whether its program is below the workspace's root.
    pub in_workspace: bool,
}

/// The workspace's own programs first, then the newest. Reading which program a process runs takes the same
/// permission as attaching to it, so this leaves out other users' processes, as well as kernel threads.
pub fn list(root: &Path) -> Vec<Process> {
    let Some(system) = look_up(ProcessesToUpdate::All) else { return vec![] };
    let root = root.canonicalize().unwrap_or_else(|_| root.to_owned());
    let others = system.processes().values().filter(|process| process.pid().as_u32() != std::process::id());
    let described = others.filter_map(|process| {
        let words: Vec<_> = process.cmd().iter().map(|word| word.to_string_lossy()).collect();
        let described = Process {
            pid: process.pid().as_u32(),
            in_workspace: process.exe()?.starts_with(&root),
            name: one_line(&process.name().to_string_lossy()),
            command_line: one_line(&shell_words::join(words)),
        };
        Some((process.start_time(), described))
    });
    let mut processes: Vec<_> = described.collect();
    processes.sort_by_key(|(start, process)| Reverse((process.in_workspace, *start, process.pid)));
    processes.into_iter().map(|(_, process)| process).collect()
}

pub(crate) fn is_running(pid: NonZeroU32) -> bool {
    let pid = Pid::from_u32(pid.get());
    look_up(ProcessesToUpdate::Some(&[pid])).is_some_and(|system| system.process(pid).is_some())
}

const TEXT_LIMIT: usize = 300;

fn look_up(which: ProcessesToUpdate) -> Option<System> {
    let details = ProcessRefreshKind::nothing()
        .without_tasks()
        .with_cmd(UpdateKind::Always)
        .with_exe(UpdateKind::Always);
    let mut system = System::new().ok()?;
    system.refresh_processes_specifics(which, true, details);
    Some(system)
}

fn one_line(text: &str) -> String {
    format::escaped(text, |_| false).chars().take(TEXT_LIMIT).collect()
}
