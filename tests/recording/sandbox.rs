//! A scratch workspace in which programs are built and run, as one of three kinds of user.

use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::{PermissionsExt, chown};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use rustix::process::{
    Pid, Signal, WaitId, WaitIdOptions, geteuid, kill_process, kill_process_group, waitid,
};
use tempfile::TempDir;

pub const NOBODY: u32 = 65534;
pub const REPOSITORY: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Way {
    CurrentUser,
    /// `nobody` if the tests run as root, else the current user.
    OrdinaryUser,
    /// The same, with `perf_event_open` refused.
    WithoutPerf,
}

/// The clock samples differently in each of these.
pub const UNPRIVILEGED: [Way; 2] = [Way::OrdinaryUser, Way::WithoutPerf];

pub struct Sandbox {
    pub way: Way,
    /// Words that go before every command.
    pub launcher: Vec<String>,
    root: PathBuf,
    _removed_at_the_end: TempDir,
}

/// A command in a process group of its own, which ends with it.
pub struct Running<'a> {
    sandbox: &'a Sandbox,
    child: Child,
    /// The names of the files that take its output.
    output: [&'static str; 2],
}

#[derive(Debug, PartialEq)]
pub struct Outcome {
    /// As a shell gives it: 128 and the signal for a command that was killed.
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Sandbox {
    pub fn new(way: Way) -> Self {
        println!("as {way:?}");
        let folder = tempfile::Builder::new().prefix("dlight-test-").tempdir().unwrap();
        let root = folder.path().canonicalize().unwrap();
        let mut sandbox = Self { way, launcher: vec![], root, _removed_at_the_end: folder };
        for name in ["", "home", "tmp", "data", "dlets"] {
            fs::create_dir_all(sandbox.path(name)).unwrap();
            chown(sandbox.path(name), sandbox.user(), sandbox.user()).unwrap();
        }
        // The build folder may be closed to other users.
        let (built, reachable) = (env!("CARGO_BIN_EXE_dlight"), sandbox.path("dlight"));
        fs::hard_link(built, &reachable).or_else(|_| fs::copy(built, &reachable).map(drop)).unwrap();
        sandbox.write("dlight.toml", "");
        sandbox.copy_source("truth.h");
        sandbox.copy_source("truth.rs");
        if way == Way::WithoutPerf {
            sandbox.build("refuse_perf.c", "");
            sandbox.launcher.push("./refuse_perf".to_owned());
        }
        sandbox
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.root.join(name)
    }

    pub fn read(&self, name: &str) -> String {
        let bytes = fs::read(self.path(name)).unwrap_or_else(|error| panic!("{name}: {error}"));
        String::from_utf8_lossy(&bytes).into_owned()
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::write(self.path(name), contents).unwrap();
        chown(self.path(name), self.user(), self.user()).unwrap();
    }

    pub fn set_mode(&self, name: &str, mode: u32) {
        fs::set_permissions(self.path(name), fs::Permissions::from_mode(mode)).unwrap();
    }

    /// Builds a program, optimised and with debug information, under its source's name less the extension.
    pub fn build(&self, source: &str, flags: &str) {
        self.build_as(source.split_once('.').unwrap().0, source, flags);
    }

    pub fn build_as(&self, name: &str, source: &str, flags: &str) {
        let compiler = match source.split_once('.').unwrap().1 {
            "c" => "gcc -O2 -g -pthread",
            "cpp" => "g++ -std=c++17 -O2 -g -pthread",
            _ => "rustc --edition 2024 -O -g",
        };
        self.copy_source(source);
        self.prepare(&format!("{compiler} -o {name} {source} {flags}"));
    }

    pub fn copy_source(&self, name: &str) {
        let programs = Path::new(REPOSITORY).join("tests/programs");
        self.write(name, fs::read(programs.join(name)).unwrap());
    }

    /// Runs a shell command as the current user, with that user's tools, and requires it to succeed.
    pub fn prepare(&self, script: &str) {
        let mut command = Command::new("sh");
        let output = command.args(["-ec", &format!("umask 022; {script}")]).current_dir(&self.root).output();
        let output = output.unwrap();
        assert!(output.status.success(), "{script}: {}", String::from_utf8_lossy(&output.stderr));
    }

    /// Starts a shell command that takes the shell's place. Its output goes to `stdout` and `stderr`.
    pub fn start(&self, command: &str) -> Running<'_> {
        self.spawn(command, ["stdout", "stderr"])
    }

    pub fn run(&self, command: &str) -> Outcome {
        self.start(command).finish()
    }

    /// Starts a program that is to be recorded by another command.
    pub fn start_apart(&self, command: &str) -> Running<'_> {
        self.spawn(command, ["apart.stdout", "apart.stderr"])
    }

    /// Runs a command without disturbing the output of one that is still running.
    pub fn run_beside(&self, command: &str) -> Outcome {
        self.spawn(command, ["beside.stdout", "beside.stderr"]).finish()
    }

    /// From here on, each command has mounts and a network of its own, which `setup` arranges.
    pub fn isolate(&mut self, setup: &str) {
        assert_eq!(self.way, Way::CurrentUser);
        let unshare = if geteuid().is_root() { "-mn" } else { "-rmn" };
        let script = format!("{setup}; exec \"$@\"");
        self.launcher = ["unshare", unshare, "sh", "-ec", &script, "sh"].map(str::to_owned).into();
    }

    fn spawn(&self, line: &str, output: [&'static str; 2]) -> Running<'_> {
        let script = format!("exec {line}");
        let mut words = self.launcher.iter().map(String::as_str).chain(["sh", "-c", &script]);
        let mut command = Command::new(words.next().unwrap());
        command.args(words).current_dir(&self.root).process_group(0).env_clear();
        command
            .env("PATH", "/usr/bin:/bin:/usr/sbin:/sbin")
            .env("HOME", self.path("home"))
            .env("TMPDIR", self.path("tmp"));
        let [stdout, stderr] = output.map(|name| File::create(self.path(name)).unwrap());
        command.stdin(Stdio::piped()).stdout(stdout).stderr(stderr);
        if let Some(user) = self.user() {
            command.uid(user).gid(user);
        }
        Running { sandbox: self, child: command.spawn().unwrap(), output }
    }

    /// The user to change to, if any.
    fn user(&self) -> Option<u32> {
        (self.way != Way::CurrentUser && geteuid().is_root()).then_some(NOBODY)
    }
}

impl Running<'_> {
    pub fn type_in(&mut self, text: &str) {
        self.child.stdin.as_mut().unwrap().write_all(text.as_bytes()).unwrap();
    }

    pub fn pid(&self) -> Pid {
        Pid::from_child(&self.child)
    }

    /// Waits for the program's next `announce_ready`, and gives its pid.
    pub fn await_ready(&self) -> Pid {
        let ready = self.sandbox.path("ready");
        let pid = self.await_while_running("the program is ready", || fs::read_link(&ready).ok());
        fs::remove_file(ready).unwrap();
        Pid::from_raw(pid.to_str().unwrap().parse().unwrap()).unwrap()
    }

    #[track_caller]
    pub fn await_while_running<T>(&self, what: &str, mut probe: impl FnMut() -> Option<T>) -> T {
        eventually(what, || {
            assert!(self.status().is_none(), "it ended: {}", self.sandbox.read(self.output[1]));
            probe()
        })
    }

    /// Ends the program's `await_test`.
    pub fn resume(&self) {
        fs::write(self.sandbox.path("resume"), "").unwrap();
    }

    /// Kills the command itself, but not what it started.
    pub fn kill(&self) {
        kill_process(self.pid(), Signal::KILL).unwrap();
        eventually("the command dies", || self.status());
    }

    pub fn finish(self) -> Outcome {
        let status = eventually("the command ends", || self.status());
        let [stdout, stderr] = self.output.map(|name| self.sandbox.read(name));
        Outcome { status, stdout, stderr }
    }

    /// Leaves the process unreaped, so that no other can take its group's id before `drop` uses it.
    fn status(&self) -> Option<i32> {
        let options = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
        let ended = waitid(WaitId::Pid(self.pid()), options).unwrap()?;
        ended.exit_status().or(ended.terminating_signal().map(|signal| 128 + signal))
    }
}

impl Drop for Running<'_> {
    fn drop(&mut self) {
        // Nothing in the group is still running unless a test has failed.
        _ = kill_process_group(self.pid(), Signal::KILL);
        _ = self.child.wait();
    }
}

/// Waits for `probe` to give something. The deadline only turns a hang into a failure.
#[track_caller]
pub fn eventually<T>(what: &str, mut probe: impl FnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + Duration::from_secs(100);
    loop {
        if let Some(found) = probe() {
            return found;
        }
        assert!(Instant::now() < deadline, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}
