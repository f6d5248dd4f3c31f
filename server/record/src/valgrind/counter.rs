//! One run under Callgrind: takes in its dumps, and says what could not be counted.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;
use std::time::Duration;

use dlight_experiment::{Exit, Time};
use dlight_ingest::{Ingest, Instructions};

use super::dumps::{Arrival, Dumps};
use crate::system::{self, proc};
use crate::{Error, Follow, Plan, Progress};

pub struct Counter<'a> {
    pub launched: u32,
    plan: &'a Plan,
    dumps: Dumps,
    instructions: Instructions,
    /// The processes whose last dump is still to come.
    unfinished: BTreeSet<u32>,
}

impl<'a> Counter<'a> {
    pub fn new(plan: &'a Plan) -> Result<Self, Error> {
        let dumps =
            Dumps::new().map_err(Error::system("cannot make a temporary folder for Valgrind's counts"))?;
        Ok(Self {
            launched: 0,
            plan,
            dumps,
            instructions: Instructions::default(),
            unfinished: BTreeSet::new(),
        })
    }

    pub(super) fn options(&self) -> [String; 2] {
        self.dumps.options()
    }

    pub fn read(&mut self, ingest: &mut Ingest, time: Time) {
        self.dumps.arrived().into_iter().for_each(|arrival| self.take(ingest, arrival, time));
    }

    pub fn progress(&self, elapsed: Duration) -> Progress {
        let mut progress = Progress { elapsed, ..Progress::default() };
        for (pid, cpu) in self.unfinished.iter().filter_map(|&pid| Some((pid, system::process_cpu(pid)?))) {
            progress.cpu += Duration::from_nanos(cpu);
            progress.processes += 1;
            progress.threads += proc::threads(pid).len();
        }
        progress
    }

    /// Fails if Valgrind gave up on the launched program, whose exit status is then Valgrind's.
    pub fn finish(mut self, ingest: &mut Ingest, time: Time, exit: Exit) -> Result<(), Error> {
        self.dumps.rest().into_iter().for_each(|arrival| self.take(ingest, arrival, time));
        let follows_none = matches!(self.plan.follow, Follow::None);
        for pid in std::mem::take(&mut self.unfinished) {
            let cause = match self.complaint(pid) {
                _ if system::process_cpu(pid).is_some() => {
                    self.dumps.leave_in_place();
                    "is still running".to_owned()
                }
                Some(complaint) if pid == self.launched && exit == Exit::Code(1) => {
                    let failure = format!("Valgrind could not run the program: {complaint}");
                    ingest.warn(failure.clone());
                    return Err(Error::Refused(failure));
                }
                Some(complaint) => format!("could not be run by Valgrind ({complaint})"),
                None if follows_none => {
                    "was killed, or became another program under --follow none".to_owned()
                }
                None => "was killed".to_owned(),
            };
            if pid == self.launched || !follows_none {
                ingest.warn(format!("process {pid} {cause}, so its last instructions are not counted"));
            }
        }
        Ok(())
    }

    fn take(&mut self, ingest: &mut Ingest, arrival: Arrival, time: Time) {
        match arrival {
            Arrival::Start { pid } => _ = self.unfinished.insert(pid),
            Arrival::Loss => {
                ingest.warn("some of Valgrind's counts were lost, so the totals are too low".into())
            }
            Arrival::Dump { pid, path, is_last } => {
                if let Err(cause) = self.add(ingest, pid, &path, time) {
                    ingest.warn(format!("some counts of process {pid} are missing: {cause}"));
                }
                let _ = fs::remove_file(path);
                if is_last {
                    self.unfinished.remove(&pid);
                    let changes =
                        self.log(pid).into_iter().filter(|line| CHANGES.iter().any(|it| line.contains(it)));
                    changes.for_each(|line| {
                        ingest.warn(format!("under Valgrind the program ran differently: {line}"))
                    });
                }
            }
        }
    }

    fn add(&mut self, ingest: &mut Ingest, pid: u32, path: &Path, time: Time) -> Result<(), String> {
        let counts = (self.plan.read_counts)(&fs::read(path).map_err(|cause| cause.to_string())?, path)?;
        let is_followed = match &self.plan.follow {
            Follow::All => true,
            Follow::None => false,
            Follow::Named(is_wanted) => is_wanted(counts.name()),
        };
        if is_followed || pid == self.launched {
            let started = self.dumps.log(pid).metadata().and_then(|log| log.modified());
            self.instructions.add(ingest, &counts, time, started.map_err(|cause| cause.to_string())?);
        }
        Ok(())
    }

    /// The start of what Valgrind had to say of a process, with advice where the cause is a known one.
    fn complaint(&self, pid: u32) -> Option<String> {
        let lines = self.log(pid);
        let advice = match lines.iter().any(|line| line.contains("debuginfo reader")) {
            true => "; use Valgrind 3.20 or later, or build with -gdwarf-4",
            false => "",
        };
        (!lines.is_empty()).then(|| lines[..lines.len().min(3)].join(" ") + advice)
    }

    /// Without the pid that starts each line, and without remarks on debug information that dlight reads itself.
    fn log(&self, pid: u32) -> Vec<String> {
        let bytes = fs::read(self.dumps.log(pid)).unwrap_or_default();
        let (text, marks) = (String::from_utf8_lossy(&bytes), [format!("=={pid}=="), format!("--{pid}--")]);
        let lines = text.lines().filter(|line| !line.starts_with("###"));
        let bare =
            lines.map(|line| marks.iter().find_map(|mark| line.strip_prefix(mark)).unwrap_or(line).trim());
        bare.filter(|line| !line.is_empty()).map(|line| line.replace(char::is_control, " ")).collect()
    }
}

/// In Valgrind's log, these mean that the program met an error that it would not meet by itself.
const CHANGES: [&str; 3] = ["-linux syscall", "unhandled instruction", "Can't execute setuid"];
