//! One run, from its start to the end of its last process: the recorder's main loop.

use std::time::{Duration, SystemTime};

use dlight_experiment::{Run, RunEnd, Time, WriteError, Writer};
use dlight_ingest::Ingest;
use nix::sys::signal::Signal::{self, SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGXFSZ};

use crate::control::{Listener, Order};
use crate::ending::Ending;
use crate::sensors::Sensor;
use crate::start::{Prepared, command_of};
use crate::system::launch;
use crate::system::shared::SharedRing;
use crate::system::signals::{self, Arrived};
use crate::target::Target;
use crate::{Draft, Error, Follow, Observer, Plan, Subject};

pub struct Recording<'a> {
    pub plan: &'a Plan,
    pub prepared: &'a Prepared,
    pub sensors: &'a [Sensor],
    pub control: Listener,
    pub observer: &'a mut dyn Observer,
}

const MS: Time = 1_000_000;
/// How often weights are settled and a chunk is written.
const FLUSH_EVERY: Time = 200 * MS;

impl Recording<'_> {
    pub fn run(&mut self, ingest: &mut Ingest) -> Result<Ending, Error> {
        let plan = self.plan;
        let endings = [SIGINT, SIGQUIT, SIGTERM, SIGHUP, SIGXFSZ].into_iter();
        // A shell starts a background job with SIGINT ignored, and a script may still stop it that way.
        let endings = endings.filter(|&signal| !launch::was_ignored(signal) || signal == SIGINT);
        signals::listen(endings.chain([SIGCHLD]).chain(plan.pause_signal).chain(plan.snapshot_signal));
        let shared =
            SharedRing::new().map_err(Error::system("cannot make the memory shared with the target"))?;
        let mut ending = Ending::new();

        ingest.begin_run(self.describe());
        let mut target = Target::new(ingest, shared.get(), plan, self.sensors, self.prepared.agent_path());
        target.open_annex().map_err(Error::system("cannot make the memory shared with the target"))?;
        if plan.paused || !plan.window.start.is_zero() {
            target.obey(Order::Pause, 0);
        }
        ending.launched = self.prepared.start(plan, &mut target, &shared)?;
        let pid = if let Subject::Process(pid) = plan.subject {
            pid
        } else {
            ending.launched.unwrap_or(std::process::id())
        };
        let recorded =
            self.publish(target.ingest, pid).and_then(|()| Ok(self.follow(&mut target, &mut ending)?));
        let (time, cpu) = target.finish();
        let counted = target.counter.take().map(|counter| counter.finish(target.ingest, time, ending.how()));
        let is_accounted = matches!(plan.subject, Subject::Command | Subject::Process(_));
        let end = RunEnd {
            time,
            exit: ending.how(),
            accounts: is_accounted.then(|| ("cpu".to_owned(), cpu)).into_iter().collect(),
        };
        let recorded = recorded.and_then(|()| Ok(target.ingest.end_run(end)?)).and(counted.unwrap_or(Ok(())));

        if ending.launched.is_some() && ending.exit.is_none() {
            let cause = recorded.as_ref().err().map_or("the time is up".to_owned(), Error::to_string);
            self.observer.announce(&format!("{cause}; the target runs on unrecorded"));
            while ending.exit.is_none() && !ending.is_over {
                target.idle(20 * MS);
                ending.heed(Arrived::take(), target.now());
                if let Some((Order::Stop, sender)) = self.control.receive() {
                    self.control.waiting.push(sender);
                    ending.begin_stop(target.now());
                }
                ending.reap(&mut target);
            }
        }
        recorded.map(|()| ending)
    }

    fn follow(&mut self, target: &mut Target, ending: &mut Ending) -> Result<(), WriteError> {
        let plan = self.plan;
        let nanoseconds = |duration: Duration| duration.as_nanos().min(Time::MAX.into()) as Time;
        let (mut opens, closes) =
            (Some(nanoseconds(plan.window.start)).filter(|&start| start > 0), nanoseconds(plan.window.end));
        let (mut next_flush, mut has_lingered) = (FLUSH_EVERY, false);
        let mut session = crate::session::Session::default();
        loop {
            // Waiting comes first, so that all that a dead process sent is read before its account is closed.
            let ended = ending.reap(target);
            session.follow_debugger(target, ending);
            if let Some(start) = opens.take_if(|start| target.now() >= *start) {
                target.obey(Order::Resume, start);
            }
            ending.is_over |=
                matches!(plan.follow, Follow::None) && ending.exit.is_some() && !ending.was_stopped();
            let is_time_up = target.now() >= closes;
            if is_time_up {
                target.ingest.schedule.switch(false, closes);
            }
            let now = target.read()?;
            ended.into_iter().for_each(|(pid, cpu)| target.reaped_here(pid, cpu));
            if ending.is_over
                || is_time_up
                || matches!(plan.subject, Subject::Process(_)) && target.has_gone()
            {
                return Ok(());
            }

            let arrived = Arrived::take();
            ending.heed(arrived, now);
            let by_signal = |signal: Option<Signal>, order| {
                signal.filter(|&signal| arrived.was_sent(signal)).map(|_| (order, None))
            };
            let signalled = [
                by_signal(plan.pause_signal, target.toggle()),
                by_signal(plan.snapshot_signal, Order::Snapshot),
            ];
            let received = self.control.receive().map(|(order, sender)| (order, Some(sender)));
            let mut senders = vec![];
            for (order, sender) in signalled.into_iter().chain([received]).flatten() {
                if order == Order::Stop {
                    ending.begin_stop(now);
                    self.control.waiting.extend(sender);
                } else if let (Order::Session, Some(stream)) = (order, &sender) {
                    crate::control::answer(stream, |command| session.obey(command, plan, target));
                    senders.extend(sender);
                } else {
                    target.obey(order, target.now());
                    senders.extend(sender);
                }
                next_flush = now;
            }

            let due = target.attend();
            if now >= next_flush {
                target.settle();
                target.ingest.flush(target.now())?;
                self.observer.progress(&target.progress());
                next_flush = now + FLUSH_EVERY;
            }
            if ending.exit.is_some_and(|(_, time)| now > time + 1000 * MS)
                && !std::mem::replace(&mut has_lingered, true)
            {
                self.observer.announce(
                    "the target has exited, and processes that it started are still being recorded; \
                     Ctrl-C ends the recording and leaves them running",
                );
            }
            drop(senders);
            target.sleep_until(due.min(next_flush).min(closes).min(opens.unwrap_or(Time::MAX)));
        }
    }

    /// Gives the experiment its name, with its first chunk in it.
    fn publish(&mut self, ingest: &mut Ingest, pid: u32) -> Result<(), Error> {
        if ingest.has_file() {
            return Ok(());
        }
        let _lock =
            std::fs::File::open(self.plan.output.folder()).ok().filter(|folder| folder.lock().is_ok());
        let path = (self.plan.output.name)(pid).map_err(Error::system("cannot name the experiment"))?;
        Writer::check_replaceable(&path)?;
        let (_draft, writer) = Draft::experiment_beside(&path)?;
        ingest.write_to(writer);
        ingest.flush(0)?;
        Ok(ingest.rename(&path)?)
    }

    fn describe(&self) -> Run {
        let text = |path: &std::ffi::OsStr| path.to_string_lossy().into_owned();
        let root = |root: &std::path::PathBuf| text(root.canonicalize().as_ref().unwrap_or(root).as_os_str());
        Run {
            command: match &self.plan.subject {
                Subject::Process(pid) => command_of(*pid),
                Subject::Debuggee(command) => command.clone(),
                Subject::Machine if self.plan.command.is_empty() => vec!["machine".to_owned()],
                Subject::Cgroup(path) if self.plan.command.is_empty() => {
                    vec!["cgroup".to_owned(), text(path.as_os_str())]
                }
                _ => self.plan.command.iter().map(|word| text(word)).collect(),
            },
            cwd: text(self.plan.cwd.as_os_str()),
            host: text(&nix::unistd::gethostname().unwrap_or_default()),
            started: SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos() as u64,
            roots: self.plan.sources.roots.iter().map(root).collect(),
            target: self.plan.target.clone(),
            rank: self.plan.rank,
            control: self.control.name.clone(),
        }
    }
}
