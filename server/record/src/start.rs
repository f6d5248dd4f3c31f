//! Starts on the plan's subject: launches it, attaches to it, or watches the machine.

use std::path::Path;
use std::sync::atomic::Ordering::Relaxed;

use dlight_dlet::Source;
use dlight_wire::launch::{IN_DEBUGGER, RING};
use dlight_wire::ring::Settings;

use crate::agent::Agent;
use crate::program::Program;
use crate::sensors::Privilege;
use crate::system::events::Scope;
use crate::system::proc::{self, Task};
use crate::system::shared::SharedRing;
use crate::system::{launch, perf};
use crate::target::{Target, takeover};
use crate::valgrind::{Counter, Valgrind};
use crate::{Engine, Error, Plan, Subject};

/// What can be checked before anything is written or started.
pub struct Prepared {
    program: Option<Program>,
    agent: Option<Agent>,
    cgroup: Option<std::fs::File>,
    has_kernel_engine: bool,
    valgrind: Option<Valgrind>,
}

impl Prepared {
    pub fn new(plan: &Plan) -> Result<Self, Error> {
        let permission = perf::permission();
        let has_kernel_engine = permission.is_ok() && plan.engine != Engine::Agent;
        let program =
            (!plan.command.is_empty()).then(|| Program::find(plan, has_kernel_engine)).transpose()?;
        if let valgrind @ Some(_) = Valgrind::for_plan(plan, program.as_ref())? {
            return Ok(Self { program, agent: None, cgroup: None, has_kernel_engine, valgrind });
        }
        let because = match (&plan.subject, plan.engine, program.as_ref().map(|program| &program.verdict)) {
            (Subject::Process(_), ..) => Some("the process is running already"),
            (Subject::Machine | Subject::Cgroup(_), ..) => Some("processes are recorded from outside"),
            (_, Engine::Kernel, _) => {
                permission.map_err(|cause| Privilege::OwnProcesses.missing("the kernel engine", &cause))?;
                Some("the kernel engine was asked for")
            }
            (_, _, Some(Err(obstacle))) if obstacle.leaves_outside_open() => {
                Some(takeover::describe(*obstacle))
            }
            _ => None,
        };
        if let Subject::Debuggee(_) = plan.subject {
            check_debugger(plan, program.as_ref())?;
        }
        if let Some(because) = because {
            takeover::require_no_agent(plan, because)?;
            if plan.engine == Engine::Agent {
                return Err(Error::Refused(format!("the agent cannot be used because {because}")));
            }
        }
        let cgroup = match &plan.subject {
            Subject::Process(pid) => check_process(*pid).map(|()| None)?,
            Subject::Cgroup(path) => Some(open_cgroup(path)?),
            _ => None,
        };
        let agent = because
            .is_none()
            .then(|| Agent::unpack(plan.agent))
            .transpose()
            .map_err(Error::system("cannot unpack the agent"))?;
        Ok(Self { program, agent, cgroup, has_kernel_engine, valgrind: None })
    }

    pub fn agent_path(&self) -> Option<&Path> {
        self.agent.as_ref().map(|agent| agent.path.as_path())
    }

    /// Returns the pid of the process that was launched, if one was.
    pub fn start<'a>(
        &self,
        plan: &'a Plan,
        target: &mut Target<'a>,
        shared: &SharedRing,
    ) -> Result<Option<u32>, Error> {
        shared.get().settings.has_kernel_engine.store(self.has_kernel_engine.into(), Relaxed);
        match plan.subject {
            Subject::Command => {}
            Subject::Debuggee(_) => {
                target.ingest.expect_series();
                let bit = if target.halts.minds_signals { Settings::FEW_SIGNALS } else { 0 };
                shared.get().settings.sources.fetch_or(bit, Relaxed);
            }
            Subject::Process(pid) => {
                target.enter_jvm(pid, plan, &shared.entry);
                target.attach(pid)?
            }
            _ => target.watch_machine(self.cgroup.as_ref().map_or(Scope::Machine, Scope::Cgroup))?,
        }
        let Some(program) = &self.program else { return Ok(None) };
        let (start, path) = shared.entry.split_at(RING.len() + 16);
        let mark = if target.halts.is_debugged { IN_DEBUGGER } else { b"" };
        let mut command = program.command(plan, self.agent_path(), &[start, mark, path].concat())?;
        if let Some(valgrind) = &self.valgrind {
            command = valgrind.wrap(plan, target.counter.insert(Counter::new(plan)?), command);
        }
        let held = launch::spawn(command).map_err(Error::system("cannot start a process"))?;
        if let Some(counter) = &mut target.counter {
            counter.launched = held.pid;
        } else if plan.subject == Subject::Command {
            target.launched(held.pid, program);
            target.watch_launch(held.pid)?;
            if self.agent.is_none() {
                target.take_over(held.pid, held.pid).map_err(|cause| takeover::refusal(&cause))?;
            }
        }
        target.start_clock();
        held.release().map(Some).map_err(|cause| match cause.raw_os_error() {
            Some(libc::ENOENT) => Error::NoInterpreter(program.path.clone()),
            Some(libc::ENOEXEC) => program.cannot_run("it is not a program for this machine"),
            _ => program.cannot_run(cause),
        })
    }
}

/// The name and arguments of a running process.
pub fn command_of(pid: u32) -> Vec<String> {
    let line = std::fs::read(format!("/proc/{pid}/cmdline")).unwrap_or_default();
    let words = line
        .strip_suffix(b"\0")
        .unwrap_or(&line)
        .split(|&byte| byte == 0)
        .map(|word| String::from_utf8_lossy(word).into());
    if line.is_empty() { Task::new(pid, pid).name().into_iter().collect() } else { words.collect() }
}

/// Perf events that were opened before the program starts would cover the debugger too, and a breakpoint among
/// a function's first instructions would break the jump of a probe.
fn check_debugger(plan: &Plan, debugger: Option<&Program>) -> Result<(), Error> {
    use Source::{Allocations, CpuSamples, IoCalls, JavaObjects, LockWaits, ThreadStates};
    let fits = |source: &Source| {
        matches!(
            source,
            CpuSamples { .. } | ThreadStates { .. } | IoCalls | Allocations | LockWaits | JavaObjects { .. }
        )
    };
    if let Some(dlet) = plan.dlets.iter().find(|dlet| !dlet.probes.iter().all(|probe| fits(&probe.source))) {
        return Err(Error::Refused(format!(
            "{} cannot be used under a debugger, because it patches the program's functions or would count the \
             debugger too; clock, waits, io, heap and locks can",
            dlet.name
        )));
    }
    match debugger.map(|debugger| &debugger.verdict) {
        Some(Err(obstacle)) => Err(Error::Refused(format!(
            "the agent cannot reach a program through this debugger, because {}",
            takeover::describe(*obstacle)
        ))),
        _ => Ok(()),
    }
}

fn check_process(pid: u32) -> Result<(), Error> {
    let refused = |reason: String| Err(Error::Refused(format!("cannot attach to {pid}: {reason}")));
    let task = Task::new(pid, pid);
    match (task.process(), proc::maps(pid)) {
        (None, _) => Err(Error::Gone(pid)),
        (Some(process), _) if process != pid => refused(format!("it is a thread of process {process}")),
        _ if pid == std::process::id() => refused("it is this recorder".into()),
        (_, Err(cause)) if cause.kind() == std::io::ErrorKind::PermissionDenied => {
            refused("permission denied; it is another user's or has raised privileges. Record as that user, or with CAP_SYS_PTRACE".into())
        }
        _ if task.state().is_none() && proc::threads(pid).len() < 2 => Err(Error::Gone(pid)),
        _ => Ok(()),
    }
}

/// A relative path is taken from the root of the unified hierarchy, as `/proc/PID/cgroup` gives it.
fn open_cgroup(path: &Path) -> Result<std::fs::File, Error> {
    let inside = path.strip_prefix("/").unwrap_or(path);
    let places = [
        path.to_owned(),
        Path::new("/sys/fs/cgroup").join(inside),
        Path::new("/sys/fs/cgroup/unified").join(inside),
    ];
    let folder = places.iter().find(|place| place.join("cgroup.procs").is_file());
    let folder = folder.ok_or_else(|| Error::Refused(format!("{} is not a cgroup", path.display())))?;
    std::fs::File::open(folder).map_err(Error::system("cannot open the cgroup"))
}
