//! Decides how a program that the agent is not in gets each instrument, and sets that up.

use std::io;

use dlight_ingest::Stream;
use dlight_wire::launch::Obstacle;
use dlight_wire::ring::Settings;
use foldhash::HashSet;

use super::Target;
use crate::sensors::{Privilege, Role, Sensor};
use crate::system::events::Scope;
use crate::system::{perf, proc, trace};
use crate::{Error, Plan};

impl Target<'_> {
    /// Opens the events of the instruments that only the kernel engine has, on a process about to run the target.
    pub fn watch_launch(&mut self, pid: u32) -> Result<(), Error> {
        if !self.sensors.is_empty() && !self.outside.takes_all {
            let sensors = [self.sensors, &[self.sideband]].concat();
            self.kernel.cover(&sensors, Scope::Thread(pid), true).map_err(|cause| refusal(&cause))?;
        }
        Ok(())
    }

    /// Prepares for a program that this thread is about to run without the agent.
    pub fn take_over(&mut self, pid: u32, tid: u32) -> io::Result<()> {
        self.outside.taken.insert(pid, None);
        if self.ingest.wants(Stream::IoCalls) || self.has_signals() && pid == self.accounts.launched {
            match trace::seize(tid) {
                Ok(()) => self.traced.extend([tid]),
                Err(cause) => self.ingest.warn(format!(
                    "a program without the agent needs ptrace for its I/O and for steering signals, and the system says: {}",
                    cause.kind()
                )),
            }
        }
        if perf::permission().is_ok() {
            // With other events on the whole target, its sideband is reported already.
            let sideband = self.sensors.is_empty().then_some(self.sideband);
            let sensors: Vec<_> = self.clock_sensor().into_iter().chain(sideband).collect();
            let cover = self.kernel.cover(&sensors, Scope::Thread(tid), true)?;
            self.outside.taken.insert(pid, Some(cover));
        }
        Ok(())
    }

    /// Starts on a running process, which is neither stopped nor signalled.
    pub fn attach(&mut self, pid: u32) -> Result<(), Error> {
        (self.outside.takes_all, self.accounts.launched) = (true, pid);
        match perf::permission() {
            Ok(()) => self.cover_threads(pid)?,
            Err(_) if self.attached.is_some() && !self.ingest.wants(Stream::IoCalls) => {}
            Err(cause) if self.needs.poll_rate.is_none() || self.ingest.wants(Stream::IoCalls) => {
                return Err(
                    Privilege::OwnProcesses.missing("attaching with any instrument but waits", &cause)
                );
            }
            Err(_) => self.ingest.warn(format!(
                "CPU time has no stacks, because perf events are refused. {}",
                Privilege::OwnProcesses.fix()
            )),
        }
        self.start_clock();
        let key = self.adopt(pid, false).ok_or(Error::Gone(pid))?;
        self.name_descriptors(key);
        self.receive_early();
        Ok(())
    }

    /// Starts on every process, or on those of a cgroup.
    pub fn watch_machine(&mut self, scope: Scope) -> Result<(), Error> {
        Privilege::Machine
            .check()
            .map_err(|cause| Privilege::Machine.missing("recording the whole machine or a cgroup", &cause))?;
        self.outside.takes_all = true;
        let sensors = self.all_sensors()?;
        self.whole_cover = Some(self.kernel.cover(&sensors, scope, false).map_err(|cause| refusal(&cause))?);
        Ok(())
    }

    /// What a program without the agent goes without, as a reason for the user.
    pub fn lack_outside(&self) -> Option<String> {
        match (
            self.needs.sources & (Settings::HEAP | Settings::LOCKS | Settings::PATCHES) != 0,
            perf::permission(),
        ) {
            (_, Err(_)) => Some("no CPU stacks (they need perf events; see dlight doctor)".to_owned()),
            (true, _) => Some("no heap, locks, counts or probes (they need the agent)".to_owned()),
            _ => None,
        }
    }

    fn cover_threads(&mut self, pid: u32) -> Result<(), Error> {
        let (sensors, mut covered) = (self.all_sensors()?, HashSet::default());
        // A thread born meanwhile may have inherited all, some or none of the events. It gets its own.
        for _ in 0..8 {
            let fresh: Vec<_> = proc::threads(pid).into_iter().filter(|&tid| covered.insert(tid)).collect();
            for &tid in &fresh {
                match self.kernel.cover(&sensors, Scope::Thread(tid), false) {
                    Ok(cover) => self.whole_cover = Some(cover),
                    Err(cause) if cause.raw_os_error() == Some(libc::ESRCH) => {}
                    Err(cause) => return Err(refusal(&cause)),
                }
            }
            if fresh.is_empty() {
                break;
            }
        }
        Ok(())
    }

    fn all_sensors(&mut self) -> Result<Vec<Sensor>, Error> {
        let mut sensors = [self.sensors, self.clock_sensor().as_slice(), &[self.sideband]].concat();
        if self.ingest.wants(Stream::IoCalls) && sensors.iter().all(|sensor| sensor.role != Role::Entry) {
            sensors.extend(Sensor::system_calls("the I/O of a running process")?);
        }
        Ok(sensors)
    }

    fn clock_sensor(&mut self) -> Option<Sensor> {
        let rate = self.needs.sample_rate;
        (self.needs.sources & Settings::SAMPLES != 0 && self.attached.is_none())
            .then(|| *self.clock.get_or_insert_with(|| Sensor::clock(rate)))
    }
}

/// Refuses the instruments that only the agent has. `because` says why there is none.
pub fn require_no_agent(plan: &Plan, because: &str) -> Result<(), Error> {
    let patches = (Settings::PATCHES, "counting or probing functions");
    let wanted =
        [patches, (Settings::HEAP, "heap"), (Settings::LOCKS, "locks"), (Settings::OBJECTS, "java-objects")]
            .into_iter()
            .find(|(bit, _)| plan.needs().sources & bit != 0);
    wanted.map_or(Ok(()), |(_, name)| {
        Err(Error::Refused(format!("{name} needs the agent, which cannot be used because {because}")))
    })
}

pub fn refusal(cause: &io::Error) -> Error {
    Error::Refused(match cause.raw_os_error() {
        Some(libc::EMFILE) => {
            "the perf events need a descriptor for each thread and CPU; raise the hard limit (ulimit -Hn)"
                .to_owned()
        }
        Some(libc::EPERM | libc::ENOMEM) => {
            "the perf buffers cannot be locked in memory; raise ulimit -l or kernel.perf_event_mlock_kb"
                .to_owned()
        }
        _ => format!("cannot open the perf events: {cause}"),
    })
}

/// Completes "because".
pub fn describe(obstacle: Obstacle) -> &'static str {
    match obstacle {
        Obstacle::Static => "it is statically linked",
        Obstacle::Go => "it is a Go program",
        Obstacle::Missing | Obstacle::Unreadable => "its file cannot be read",
        Obstacle::NotElf => "it is neither an ELF program nor a script",
        Obstacle::OtherMachine => "it is not an x86-64 program",
        Obstacle::OtherLibc => "it does not use glibc",
        Obstacle::Privileged => "it runs with other privileges (setuid, setgid or capabilities)",
        Obstacle::RecorderOutOfReach => "it runs as another user or in a sandbox",
        Obstacle::OtherRecorder => "another dlight is recording it",
    }
}
