//! What this machine permits, found by trying, and the fix for what it does not.

use std::process::{Command, Stdio};

use crate::agent::Agent;
use crate::sensors::Privilege;
use crate::system::proc::{self, Task};
use crate::system::shared::SharedRing;
use crate::system::{self, perf};
use crate::valgrind::{INSTALL, Valgrind};

pub struct Check {
    pub subject: &'static str,
    pub finding: String,
    /// `None` if all is well.
    pub fix: Option<String>,
    /// Whether nothing can be recorded without the fix.
    pub is_vital: bool,
}

pub fn examine(agent: &[u8]) -> Vec<Check> {
    let check = |subject, is_vital, outcome: Result<String, (String, String)>| match outcome {
        Ok(finding) => Check { subject, finding, fix: None, is_vital },
        Err((finding, fix)) => Check { subject, finding, fix: Some(fix), is_vital },
    };
    vec![
        check("linux", false, kernel()),
        check("glibc", true, glibc()),
        check("agent", true, agent_and_ring(agent)),
        check("sampling", false, sampling()),
        check("waits", false, waits()),
        check(
            "engine",
            false,
            privilege(Privilege::OwnProcesses, "attach, static and Go programs, counters, memory"),
        ),
        check(
            "kernel",
            false,
            privilege(Privilege::Kernel, "kernel frames, and system time under the kernel engine"),
        ),
        check(
            "syscalls",
            false,
            privilege(Privilege::Tracepoints, "system calls, and the I/O of an attached process"),
        ),
        check("machine", false, privilege(Privilege::Machine, "--all and --cgroup")),
        check("valgrind", false, valgrind()),
    ]
}

type Finding = Result<String, (String, String)>;

fn kernel() -> Finding {
    let release = proc::kernel_setting("osrelease").unwrap_or_default();
    match version(&release) >= [5, 15] {
        true => Ok(format!("Linux {release} on x86-64")),
        false => Err((
            format!("Linux {release}: sampling may interrupt the target's system calls"),
            "use Linux 5.15 or later".into(),
        )),
    }
}

fn glibc() -> Finding {
    let release = system::glibc_version();
    match version(&release) >= [2, 28] {
        true => Ok(release),
        false => Err((
            format!("{release}: programs get only their total CPU time"),
            "use glibc 2.28 or later".into(),
        )),
    }
}

fn agent_and_ring(library: &[u8]) -> Finding {
    let outcome = SharedRing::new().and_then(|_| Agent::unpack(library));
    outcome.map(|agent| format!("loads from {}", agent.path.display())).map_err(|cause| {
        (
            format!("cannot be set up: {cause}"),
            "mount /proc, permit memfd_create, and lift any limit on file size (ulimit -f)".into(),
        )
    })
}

fn sampling() -> Finding {
    let Err(cause) = perf::permission() else {
        return Ok(format!("perf events are permitted: any rate up to {} Hz", dlight_dlet::MAX_RATE));
    };
    let finding = format!(
        "perf events are refused ({}), so samples come from the kernel's tick, at {} Hz; work in step with it shows as <unsampled>",
        cause.kind(),
        1_000_000_000 / system::tick()
    );
    Err((finding, Privilege::OwnProcesses.fix()))
}

fn valgrind() -> Finding {
    match Valgrind::find() {
        Some(valgrind) => Ok(format!("line-counts: runs {}", valgrind.path().display())),
        None => Err(("line-counts: needs Valgrind, which is not on the PATH".into(), INSTALL.into())),
    }
}

/// `gives` is what the privilege is needed for.
fn privilege(privilege: Privilege, gives: &str) -> Finding {
    match privilege.check() {
        Ok(()) => Ok(format!("{gives}: permitted")),
        Err(cause) => {
            Err((format!("{gives}: needs {} ({})", privilege.name(), cause.kind()), privilege.fix()))
        }
    }
}

/// Looks at a child as the recorder would.
fn waits() -> Finding {
    let spawned = Command::new("/bin/sh").stdin(Stdio::piped()).stdout(Stdio::null()).spawn();
    let mut child =
        spawned.map_err(|cause| (format!("cannot be checked: {cause}"), "install /bin/sh".to_owned()))?;
    let mut task = Task::new(child.id(), child.id());
    let outcome = (task.schedstat(), task.blocked());
    drop(child.stdin.take());
    let _ = child.wait();
    match outcome {
        (Some(_), Ok(_)) => Ok("threads' states and stacks can be read".into()),
        (None, _) => Err((
            "the kernel keeps no scheduler statistics".into(),
            "use a kernel with CONFIG_SCHED_INFO".into(),
        )),
        (_, Err(cause)) => Err((
            format!("waits have no stacks, because a child may not be inspected ({})", cause.kind()),
            "sudo sysctl kernel.yama.ptrace_scope=1".into(),
        )),
    }
}

fn version(text: &str) -> [u32; 2] {
    let mut parts = text.split(|letter: char| !letter.is_ascii_digit()).map(|part| part.parse().unwrap_or(0));
    [parts.next().unwrap_or(0), parts.next().unwrap_or(0)]
}
