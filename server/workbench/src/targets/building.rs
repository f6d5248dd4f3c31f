//! Runs build tools, in the recorder's process and before it records.
//!
//! `.dlight/build.log` ties a build to the workspace's editors. It is locked while the build runs, so builds
//! take turns and every window sees them. Its first line names the target, and its last says why the build
//! failed. Removing it cancels the build.

use std::fs::{self, File};
use std::io::{self, IsTerminal, Read, Seek, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Stdio};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use dlight_analysis::format::escaped;
use sysinfo::{Pid, ProcessRefreshKind, ProcessesToUpdate, Signal, System};

use super::{relative, tree};
use crate::config::{self, ConfigError};
use crate::watch::{Stamp, is_being_written};
use crate::workspace;

#[derive(Debug, thiserror::Error)]
pub enum BuildError {
    #[error(
        "{0} is needed to build this target, and is not on PATH; install it, or give the target a `program` in dlight.toml"
    )]
    NoTool(String),
    #[error("the build failed: {0}")]
    Failed(String),
    #[error("the build was stopped")]
    Stopped,
    /// The build went well, and did not make what was asked for.
    #[error("{0}")]
    Missing(String),
    #[error("bad `build` in dlight.toml: {0}")]
    Line(#[from] ConfigError),
    #[error("cannot build in the workspace's .dlight folder: {0}")]
    Io(#[from] io::Error),
}

/// The log, as an editor sees it.
pub(crate) struct BuildLog(PathBuf);

pub(super) struct Builder<'a> {
    pub(super) root: &'a Path,
    log: File,
    place: BuildLog,
    stamp: Option<Stamp>,
    quiet: bool,
    /// What the last tool printed, up to the limit.
    output: Vec<u8>,
}

impl BuildLog {
    pub(crate) fn of(root: &Path) -> Self {
        Self(root.join(workspace::FOLDER).join("build.log"))
    }

    pub(crate) fn stamp(&self) -> Option<Stamp> {
        Stamp::of(&self.0)
    }

    pub(crate) fn is_running(&self) -> bool {
        is_being_written(&self.0)
    }

    /// The target's name, once the build has written it.
    pub(crate) fn target(&self) -> Option<String> {
        Some(tree::text(&self.0).split_once('\n')?.0.strip_prefix(OPENING)?.to_owned())
    }

    /// The tools' output, and the cause.
    pub(crate) fn failure(&self) -> Option<(String, String)> {
        let text = tree::text(&self.0);
        let (output, cause) = text.trim_end().rsplit_once('\n')?;
        Some((output.trim_end().to_owned(), cause.strip_prefix(FAILURE)?.to_owned()))
    }

    pub(crate) fn cancel(&self) {
        let _ = fs::remove_file(&self.0);
    }
}

impl<'a> Builder<'a> {
    pub(super) fn during<T>(
        root: &'a Path,
        name: &str,
        quiet: bool,
        work: impl FnOnce(&mut Self) -> Result<T, BuildError>,
    ) -> Result<T, BuildError> {
        let mut builder = Self::wait_for_turn(root, quiet)?;
        builder.say(&format!("{OPENING}{name}"));
        let outcome = work(&mut builder).and_then(|made| builder.check_wanted().map(|()| made));
        if let Err(error) = &outcome {
            let _ = writeln!(builder.log, "\n{FAILURE}{}", escaped(&error.to_string(), |_| false));
            if quiet {
                let _ = io::stderr().write_all(&builder.output);
            }
        }
        outcome
    }

    /// For what dlight builds of `source` with this tool; the user's own build folders stay as they are.
    pub(super) fn folder(&self, tool: &str, source: &Path) -> io::Result<PathBuf> {
        let folder = workspace::builds(self.root).join(tool).join(match relative(self.root, source) {
            top if top == "." => "_".to_owned(),
            // Build tools stumble over many a sign in a path.
            below => format!("{}-{:08x}", workspace::stem(&below), crc32fast::hash(below.as_bytes())),
        });
        fs::create_dir_all(&folder).map(|()| folder)
    }

    /// As typed at the root.
    pub(super) fn run_line(&mut self, line: &str) -> Result<(), BuildError> {
        let target = config::parse_command_line(line)?;
        let program = if target.program.components().count() > 1 {
            self.root.join(target.program)
        } else {
            target.program
        };
        self.run(Command::new(program).args(target.args).envs(target.env).current_dir(self.root))
    }

    pub(super) fn run(&mut self, command: &mut Command) -> Result<(), BuildError> {
        self.run_into(command, None)
    }

    /// Returns its standard output instead of showing it.
    pub(super) fn ask(&mut self, command: &mut Command) -> Result<String, BuildError> {
        let (mut answer, mut bytes) = (tempfile::tempfile_in(self.root.join(workspace::FOLDER))?, vec![]);
        self.run_into(command, Some(answer.try_clone()?))?;
        answer.rewind()?;
        answer.read_to_end(&mut bytes)?;
        Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
    }

    fn wait_for_turn(root: &'a Path, quiet: bool) -> io::Result<Self> {
        let place = BuildLog::of(root);
        if !quiet && place.is_running() {
            eprintln!("dlight: waiting for the workspace's other build");
        }
        loop {
            workspace::make_folder(root)?;
            // A checkout could bring a link by this name, to any file of the user's.
            if place.0.symlink_metadata().is_ok_and(|metadata| !metadata.is_file()) {
                fs::remove_file(&place.0)?;
            }
            let log = File::options().create(true).append(true).open(&place.0)?;
            let opened = place.stamp();
            log.lock()?;
            let stamp = place.stamp();
            if opened.zip(stamp).is_some_and(|(then, now)| then.is_same_file(now)) {
                log.set_len(0)?;
                return Ok(Self { root, log, place, stamp, quiet, output: vec![] });
            }
        }
    }

    fn run_into(&mut self, command: &mut Command, answer: Option<File>) -> Result<(), BuildError> {
        let tool = command.get_program().to_string_lossy().into_owned();
        let (mut pipe, writer) = io::pipe()?;
        let stdout: Stdio = match answer {
            Some(file) => file.into(),
            None => writer.try_clone()?.into(),
        };
        // The tools see a pipe, and would otherwise drop their colours.
        if io::stderr().is_terminal() && std::env::var_os("NO_COLOR").is_none() {
            command.envs([("CARGO_TERM_COLOR", "always"), ("CLICOLOR_FORCE", "1")]);
        }
        let started = command.stdin(Stdio::null()).stdout(stdout).stderr(writer).spawn();
        command.stdout(Stdio::null()).stderr(Stdio::null());
        let mut child = started.map_err(|cause| match cause.kind() {
            io::ErrorKind::NotFound => BuildError::NoTool(tool.clone()),
            _ => BuildError::Failed(format!("cannot run {tool}: {cause}")),
        })?;
        let (sender, printed) = mpsc::sync_channel(16);
        thread::spawn(move || {
            let mut buffer = [0; 8192];
            while let Ok(size @ 1..) = pipe.read(&mut buffer) {
                // A daemon that the tool has left behind must not block on its output.
                let _ = sender.send(buffer[..size].to_vec());
            }
        });
        self.output.clear();
        let status = loop {
            match printed.recv_timeout(POLL) {
                Ok(bytes) => self.show(&bytes),
                Err(RecvTimeoutError::Disconnected) => thread::sleep(POLL / 10),
                Err(RecvTimeoutError::Timeout) => {}
            }
            if let Some(status) = child.try_wait()? {
                break status;
            }
            if let Err(stopped) = self.check_wanted() {
                end_with_descendants(child.id());
                return Err(stopped);
            }
        };
        // Such a daemon also keeps the pipe open.
        std::iter::from_fn(|| printed.recv_timeout(LAST_WORDS).ok()).take(64).for_each(|it| self.show(&it));
        let text = plain(&self.output);
        let _ = self.log.write_all(text.as_bytes());
        if status.success() { Ok(()) } else { Err(BuildError::Failed(first_error(&text, &tool, status))) }
    }

    fn check_wanted(&self) -> Result<(), BuildError> {
        let is_there = self.stamp.zip(self.place.stamp()).is_some_and(|(then, now)| then.is_same_file(now));
        if is_there { Ok(()) } else { Err(BuildError::Stopped) }
    }

    fn say(&mut self, line: &str) {
        let line = escaped(line, |_| false);
        let _ = writeln!(self.log, "{line}");
        if !self.quiet {
            let _ = writeln!(io::stderr(), "{line}");
        }
    }

    fn show(&mut self, bytes: &[u8]) {
        if !self.quiet {
            let _ = io::stderr().write_all(bytes);
        }
        self.output.extend(bytes);
        // Errors come last, after any number of warnings.
        if self.output.len() > 2 * OUTPUT_LIMIT {
            self.output.drain(..OUTPUT_LIMIT);
        }
    }
}

const OPENING: &str = "Building ";
const FAILURE: &str = "dlight could not record it: ";
const POLL: Duration = Duration::from_millis(50);
const LAST_WORDS: Duration = Duration::from_secs(1);
const OUTPUT_LIMIT: usize = 256 << 10;

fn plain(output: &[u8]) -> String {
    anstream::adapter::strip_str(&encoding_rs::UTF_8.decode(output).0).to_string()
}

/// With its place, which rustc and CMake put on a line apart.
fn first_error(output: &str, tool: &str, status: ExitStatus) -> String {
    let lines: Vec<_> = output.lines().map(str::trim).filter(|line| !line.is_empty()).collect();
    let is_error = |line: &&str| {
        ["error", "CMake Error", "* What went wrong"].iter().any(|start| line.starts_with(start))
            || [" error:", "undefined reference", ".go:"].iter().any(|part| line.contains(part))
            || (line.starts_with("[ERROR]") && !line.contains("COMPILATION ERROR") && line.len() > 8)
    };
    let Some(index) = lines.iter().position(is_error) else {
        let last = lines.last().map_or(String::new(), |line| format!(", after `{line:.300}`"));
        return format!("{tool} ended with {status}{last}");
    };
    let next = lines.get(index + 1).filter(|next| next.starts_with("-->") || lines[index].ends_with(':'));
    format!("{:.300} {:.300}", lines[index], next.unwrap_or(&"")).trim().to_owned()
}

/// A build shares the recorder's process group, so that Ctrl-C reaches it, and few tools pass a signal on.
fn end_with_descendants(pid: u32) {
    let Ok(mut system) = System::new() else { return };
    let kind = ProcessRefreshKind::nothing().without_tasks();
    system.refresh_processes_specifics(ProcessesToUpdate::All, true, kind);
    let mut family = vec![Pid::from_u32(pid)];
    while let Some(pid) = family.pop() {
        system.process(pid).and_then(|process| process.kill_with(Signal::Term));
        let children = system.processes().values().filter(|process| process.parent() == Some(pid));
        family.extend(children.map(|process| process.pid()));
    }
}
