//! Asks a running HotSpot JVM to load the agent, through the socket that `jcmd` uses.
//!
//! A JVM opens that socket when it gets SIGQUIT while a certain file exists. The signal ends any process that
//! does not expect it, so it is sent only where the JVM's own handler is sure to take it.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::time::{Duration, Instant};

use dlight_wire::java::Refusal;
use nix::sys::signal::{Signal, kill};
use nix::sys::socket::{getsockopt, sockopt::PeerCredentials};
use nix::unistd::{Pid, geteuid};

use super::proc::{self, Task};
use crate::Draft;

/// Each completes "because".
#[derive(Debug, thiserror::Error)]
pub enum Obstacle {
    #[error("it is another user's; record as that user")]
    OtherUser,
    #[error("it is in a container; record from inside that")]
    Container,
    #[error("it is stopped")]
    Stopped,
    #[error("it is not HotSpot 17 to 25 on glibc")]
    Unsupported,
    #[error("it runs with -XX:+DisableAttachMechanism")]
    Disabled,
    #[error(
        "it does not listen for agents and cannot safely be told to; start it with -XX:+StartAttachListener"
    )]
    NotListening,
    #[error("it does not answer")]
    Silent,
    #[error("another dlight is recording it, or launched it")]
    Busy,
    #[error("it cannot reach the recorder's memory")]
    OutOfReach,
    #[error("it refuses the agent: {0}")]
    Refused(String),
    #[error("it cannot be reached: {0}")]
    System(#[from] io::Error),
}

/// How long a JVM may take over each step.
pub const PATIENCE: Duration = Duration::from_secs(20);

pub fn is_jvm(pid: u32) -> bool {
    has_library(pid, "libjvm.so")
}

/// Whether its program is `java` or another of the JDK's, whose first thread only waits for the others.
pub fn has_launcher(pid: u32) -> bool {
    has_library(pid, "libjli.so")
}

/// The answer comes on the stream, for [`judge`].
pub fn ask_to_load(pid: u32, agent: &Path, options: &[u8]) -> Result<UnixStream, Obstacle> {
    let namespace = |process: &str| fs::read_link(format!("/proc/{process}/ns/pid"));
    if status(pid, "Uid:").get(1) != Some(&geteuid().to_string()) {
        return Err(Obstacle::OtherUser);
    } else if namespace(&pid.to_string())? != namespace("self")? {
        return Err(Obstacle::Container);
    } else if proc::threads(pid).iter().any(|&tid| matches!(Task::new(pid, tid).state(), Some('T' | 't'))) {
        return Err(Obstacle::Stopped);
    }
    let mut stream = connect(pid).map_or_else(|| summon(pid), Ok)?;
    let words = [b"1", &b"load"[..], agent.as_os_str().as_bytes(), b"true", options, b""];
    stream.write_all(&words.join(&0))?;
    Ok(stream)
}

pub fn judge(answer: &str) -> Result<(), Obstacle> {
    let last = answer.trim().lines().last().ok_or(Obstacle::Silent)?;
    match last.strip_prefix("return code: ").and_then(|code| code.parse().ok()) {
        Some(0) => Ok(()),
        Some(code) => Err(match bytemuck::checked::try_cast::<i32, _>(code) {
            Ok(Refusal::Busy) => Obstacle::Busy,
            Ok(Refusal::OutOfReach) => Obstacle::OutOfReach,
            _ => Obstacle::Unsupported,
        }),
        // Before JDK 9 there are only numbers.
        None if last.parse::<i32>().is_ok() => Err(Obstacle::Unsupported),
        None => Err(Obstacle::Refused(last.to_owned())),
    }
}

/// Anyone can make a socket of that name, so it must be this process that listens.
fn connect(pid: u32) -> Option<UnixStream> {
    let stream = UnixStream::connect(format!("/proc/{pid}/root/tmp/.java_pid{pid}")).ok()?;
    (getsockopt(&stream, PeerCredentials).ok()?.pid() == pid as i32).then_some(stream)
}

fn summon(pid: u32) -> Result<UnixStream, Obstacle> {
    if has_library(pid, "libj9vm") {
        return Err(Obstacle::Unsupported);
    } else if is_disabled(pid) {
        return Err(Obstacle::Disabled);
    }
    // A program that embeds a JVM may have put a handler of its own in place of the JVM's.
    has_launcher(pid).then_some(()).ok_or(Obstacle::NotListening)?;
    // One that is still starting has no handler yet, and one that never will opens the socket unasked.
    let ready = within(PATIENCE / 4, || connect(pid).map(Some).or_else(|| expects_quit(pid).then_some(None)));
    if let Some(stream) = ready.ok_or(Obstacle::NotListening)? {
        return Ok(stream);
    }
    let path = format!("/proc/{pid}/root/tmp/.attach_pid{pid}");
    let _ = fs::remove_file(&path);
    let _request = File::create_new(&path).map(|_| Draft(path.into()))?;
    kill(Pid::from_raw(pid as i32), Signal::SIGQUIT).map_err(io::Error::from)?;
    within(PATIENCE, || connect(pid)).ok_or(Obstacle::Silent)
}

fn expects_quit(pid: u32) -> bool {
    let caught = status(pid, "SigCgt:").first().and_then(|mask| u64::from_str_radix(mask, 16).ok());
    let is_dispatcher = |&tid: &u32| Task::new(pid, tid).name().is_some_and(|name| name == "Signal Dispatch");
    caught.is_some_and(|mask| mask >> (libc::SIGQUIT - 1) & 1 == 1)
        && proc::threads(pid).iter().any(is_dispatcher)
}

/// Such a JVM would answer the signal by printing its threads. Its counters tell of the option wherever it was
/// given, unless they are switched off.
fn is_disabled(pid: u32) -> bool {
    let users = fs::read_dir(format!("/proc/{pid}/root/tmp")).into_iter().flatten().flatten();
    let counters = users
        .filter(|folder| folder.file_name().as_bytes().starts_with(b"hsperfdata_"))
        .map(|folder| folder.path().join(pid.to_string()))
        .filter(|path| path.symlink_metadata().is_ok_and(|file| file.is_file() && file.len() <= 2 << 20));
    let given = ["cmdline", "environ"].map(|name| format!("/proc/{pid}/{name}").into());
    counters
        .chain(given)
        .filter_map(|path| fs::read(path).ok())
        .any(|bytes| String::from_utf8_lossy(&bytes).contains("+DisableAttachMechanism"))
}

fn has_library(pid: u32, start: &str) -> bool {
    let maps = proc::maps(pid).unwrap_or_default();
    let mut names = proc::parse_maps(&maps).filter_map(|mapping| mapping.path.file_name());
    names.any(|name| name.as_bytes().starts_with(start.as_bytes()))
}

fn status(pid: u32, name: &str) -> Vec<String> {
    let status = fs::read(format!("/proc/{pid}/status")).unwrap_or_default();
    let status = String::from_utf8_lossy(&status);
    let words = status.lines().find_map(|line| line.strip_prefix(name)).unwrap_or_default();
    words.split_whitespace().map(str::to_owned).collect()
}

fn within<T>(limit: Duration, mut probe: impl FnMut() -> Option<T>) -> Option<T> {
    let start = Instant::now();
    loop {
        match probe() {
            None if start.elapsed() < limit => std::thread::sleep(Duration::from_millis(2)),
            found => return found,
        }
    }
}
