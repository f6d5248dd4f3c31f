//! One run, from launch to the end of its last process: the recorder's main loop.

use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, SystemTime};

use dlight_experiment::{Exit, Marked, Run, RunEnd, Time, WriteError, Writer};
use dlight_ingest::Ingest;
use dlight_wire::ring::Ring;
use nix::sys::signal::Signal::{self, SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGXFSZ};

use crate::agent::Agent;
use crate::control::{Listener, Order};
use crate::program::Program;
use crate::stop::Stop;
use crate::system::launch::{self, Waited};
use crate::system::proc;
use crate::system::shared::SharedRing;
use crate::system::signals::{self, Arrived};
use crate::target::Target;
use crate::{Draft, Error, Observer, Plan};

pub struct Recording<'a> {
    pub plan: &'a Plan,
    pub program: Program,
    pub agent: Agent,
    pub control: Listener,
    /// Until the experiment has its name.
    pub draft: Option<Draft>,
    pub observer: &'a mut dyn Observer,
}

pub struct Ending {
    pub status: u8,
    pub was_stopped: bool,
}

const MS: Time = 1_000_000;
/// How often weights are settled and a chunk is written.
const FLUSH_EVERY: Time = 200 * MS;

/// The launched process, and whether and how the run is ending.
struct Launched {
    pid: u32,
    exit: Option<(Exit, Time)>,
    /// Children that the recorder inherited, which are none of its business.
    spared: Vec<u32>,
    stop: Option<Stop>,
    /// When the user last pressed Ctrl-C.
    interrupted: Option<Time>,
    is_over: bool,
}

impl Recording<'_> {
    pub fn run(&mut self, ingest: &mut Ingest) -> Result<Ending, Error> {
        let plan = self.plan;
        launch::prepare();
        let endings = [SIGINT, SIGQUIT, SIGTERM, SIGHUP, SIGXFSZ]
            .into_iter()
            .filter(|&signal| !launch::was_ignored(signal));
        signals::listen(endings.chain([SIGCHLD]).chain(plan.pause_signal).chain(plan.snapshot_signal));
        let shared =
            SharedRing::new().map_err(Error::system("cannot make the memory shared with the target"))?;
        let spared =
            if matches!(launch::wait(), Waited::NoChildren) { vec![] } else { proc::descendants(&[]) };
        let command = self.program.command(plan, &self.agent.path, &shared.entry)?;

        ingest.begin_run(self.describe());
        let mut target = Target::new(ingest, shared.get(), plan);
        if plan.paused || !plan.window.start.is_zero() {
            switch(&mut target, shared.get(), false, 0);
        }
        let pid = launch::spawn(command).map_err(|cause| match cause.raw_os_error() {
            Some(libc::ENOENT) => Error::NoInterpreter(self.program.path.clone()),
            Some(libc::ENOEXEC) => self.program.cannot_run("it is not a program for this machine"),
            _ => self.program.cannot_run(cause),
        })?;
        target.launched(pid, &self.program);
        let mut launched =
            Launched { pid, exit: None, spared, stop: None, interrupted: None, is_over: false };

        let recorded = self
            .publish(target.ingest, pid)
            .and_then(|()| Ok(self.follow(&mut target, shared.get(), &mut launched)?));
        let exit = launched.exit.map_or(Exit::Unknown, |(exit, _)| exit);
        let (time, cpu) = target.finish();
        let end = RunEnd { time, exit, accounts: vec![("cpu".to_owned(), cpu)] };
        let recorded = recorded.and_then(|()| Ok(target.ingest.end_run(end)?));
        if launched.exit.is_none() {
            let cause = recorded.as_ref().err().map_or("the time is up".to_owned(), Error::to_string);
            self.observer.announce(&format!("{cause}; the target runs on unrecorded"));
            while launched.exit.is_none() && !launched.is_over {
                target.idle(FLUSH_EVERY);
                launched.heed(Arrived::take(), target.now());
                launched.reap(target.now(), |_, _| {});
            }
        }
        recorded?;
        let status = match launched.exit {
            Some((Exit::Code(code), _)) => code as u8,
            Some((Exit::Signal(signal), _)) => 128 + signal as u8,
            _ => 0,
        };
        Ok(Ending { status, was_stopped: launched.stop.is_some() || launched.interrupted.is_some() })
    }

    fn follow(
        &mut self,
        target: &mut Target,
        ring: &Ring,
        launched: &mut Launched,
    ) -> Result<(), WriteError> {
        let plan = self.plan;
        let nanoseconds = |duration: Duration| duration.as_nanos().min(Time::MAX.into()) as Time;
        let (mut opens, closes) =
            (Some(nanoseconds(plan.window.start)).filter(|&start| start > 0), nanoseconds(plan.window.end));
        let (mut next_flush, mut has_lingered) = (FLUSH_EVERY, false);
        loop {
            // Waiting comes first, so that all that a dead process sent is read before its account is closed.
            let mut ended = vec![];
            launched.reap(target.now(), |pid, cpu| ended.push((pid, cpu)));
            if let Some(start) = opens.take_if(|start| target.now() >= *start) {
                switch(target, ring, true, start);
            }
            if target.now() >= closes {
                target.ingest.schedule.switch(false, closes);
            }
            let now = target.read()?;
            ended.into_iter().for_each(|(pid, cpu)| target.reaped_here(pid, cpu));
            if launched.is_over || now >= closes {
                return Ok(());
            }

            let arrived = Arrived::take();
            launched.heed(arrived, now);
            let is_on = target.ingest.schedule.is_on(now);
            let by_signal = |signal: Option<Signal>, order| {
                signal.filter(|&signal| arrived.was_sent(signal)).map(|_| (order, None))
            };
            let toggle = by_signal(plan.pause_signal, if is_on { Order::Pause } else { Order::Resume });
            let received = self.control.receive().map(|(order, sender)| (order, Some(sender)));
            let mut senders = vec![];
            for (order, sender) in
                [toggle, by_signal(plan.snapshot_signal, Order::Snapshot), received].into_iter().flatten()
            {
                match order {
                    Order::Pause | Order::Resume => switch(target, ring, order == Order::Resume, now),
                    Order::Snapshot => target.ingest.mark(now, Marked::Snapshot),
                    Order::Stop => launched.begin_stop(now),
                }
                if order == Order::Stop { &mut self.control.waiting } else { &mut senders }.extend(sender);
                next_flush = now;
            }

            let due = target.attend();
            if now >= next_flush {
                target.settle();
                target.ingest.flush(now)?;
                self.observer.progress(&target.progress());
                next_flush = now + FLUSH_EVERY;
            }
            if launched.exit.is_some_and(|(_, time)| now > time + 1000 * MS)
                && !std::mem::replace(&mut has_lingered, true)
            {
                self.observer.announce("the target has exited, and processes that it started are still being recorded; Ctrl-C ends the recording and leaves them running");
            }
            drop(senders);
            target.sleep_until(due.min(next_flush).min(closes).min(opens.unwrap_or(Time::MAX)));
        }
    }

    /// Gives the experiment its name, with its first chunk in it.
    fn publish(&mut self, ingest: &mut Ingest, pid: u32) -> Result<(), Error> {
        let Some(_draft) = self.draft.take() else { return Ok(()) };
        ingest.flush(0)?;
        let lock = std::fs::File::open(self.plan.output.folder()).ok().filter(|folder| folder.lock().is_ok());
        let path = (self.plan.output.name)(pid).map_err(Error::system("cannot name the experiment"))?;
        Writer::check_replaceable(&path)?;
        ingest.writer.rename(&path)?;
        drop(lock);
        Ok(())
    }

    fn describe(&self) -> Run {
        let text = |path: &std::ffi::OsStr| path.to_string_lossy().into_owned();
        Run {
            command: self.plan.command.iter().map(|word| text(word)).collect(),
            cwd: text(self.plan.cwd.as_os_str()),
            host: text(&nix::unistd::gethostname().unwrap_or_default()),
            started: SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos() as u64,
            roots: self
                .plan
                .sources
                .roots
                .iter()
                .map(|root| text(root.canonicalize().as_ref().unwrap_or(root).as_os_str()))
                .collect(),
            target: self.plan.target.clone(),
            rank: self.plan.rank,
            control: self.control.name.clone(),
        }
    }
}

impl Launched {
    /// Waits for the children that have ended, and decides whether the run has.
    fn reap(&mut self, now: Time, mut ended: impl FnMut(u32, u64)) {
        let has_children = loop {
            match launch::wait() {
                Waited::Ended { pid, .. } if self.spared.contains(&pid) => {
                    self.spared.retain(|spared| *spared != pid)
                }
                Waited::Ended { pid, exit, cpu } => {
                    self.exit = self.exit.or((pid == self.pid).then_some((exit, now)));
                    ended(pid, cpu);
                }
                Waited::AllAlive => {
                    break self.exit.is_none()
                        || self.spared.is_empty()
                        || !proc::descendants(&self.spared).is_empty();
                }
                Waited::NoChildren => break false,
            }
        };
        // After Ctrl-C, what is left over gets only a moment to follow the target.
        let was_interrupted = |(_, exited): (Exit, Time)| {
            self.interrupted
                .is_some_and(|time| time + 5000 * MS > exited && now > time.max(exited) + 200 * MS)
        };
        self.is_over |= !has_children || self.exit.is_some_and(was_interrupted);
        if let Some(stop) = self.stop.as_mut().filter(|_| !self.is_over) {
            stop.advance(now, &self.spared);
        }
    }

    fn heed(&mut self, arrived: Arrived, now: Time) {
        for signal in [SIGINT, SIGQUIT] {
            if arrived.was_typed(signal) || arrived.was_sent(signal) {
                self.interrupted = Some(now);
            }
            // If it was sent to the whole group, the target has it too, and should get to act on it.
            if arrived.was_sent(signal) && self.exit.is_none() {
                self.stop.get_or_insert(Stop::at(now + 1000 * MS));
            }
        }
        if arrived.was_sent(SIGTERM) || arrived.was_sent(SIGHUP) || arrived.was_typed(SIGHUP) {
            self.begin_stop(now);
        }
    }

    /// What a target left behind when it exited was meant to outlive it.
    fn begin_stop(&mut self, now: Time) {
        self.is_over |= self.exit.is_some() && self.stop.is_none();
        self.stop.get_or_insert(Stop::at(now));
    }
}

fn switch(target: &mut Target, ring: &Ring, on: bool, time: Time) {
    if target.ingest.schedule.switch(on, time) {
        ring.settings.paused.store((!on).into(), Relaxed);
        target.ingest.mark(time, if on { Marked::Resume } else { Marked::Pause });
    }
}
