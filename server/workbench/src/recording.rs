//! The part of a workbench that starts recordings and controls the live one, whoever started it.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::thread;

use crate::recorder::{self, Recorder, Starting};
use crate::targets::BuildLog;
use crate::watch::is_being_written;
use crate::{Error, Event, Launch, Options, Order, Retry, Subject, Workbench, processes, unoptimised};

pub(crate) struct Recording {
    /// The program that records.
    dlight: PathBuf,
    pub(crate) starting: Option<Starting>,
    /// Until they have ended, which is a little after their files have.
    children: Vec<Recorder>,
    last: Option<Last>,
    /// The programs that were pointed out as unoptimised.
    pointed_out: HashSet<PathBuf>,
}

/// The last recording that was asked for here.
struct Last {
    subject: Subject,
    options: Options,
    output: PathBuf,
}

impl Recording {
    pub(crate) fn new(dlight: PathBuf) -> Self {
        Self { dlight, starting: None, children: vec![], last: None, pointed_out: HashSet::new() }
    }
}

impl Workbench {
    /// Without a subject, records the [usual one](Self::usual_subject), and answers `None` if there is none.
    /// With `in_terminal`, the caller starts the recorder and then calls [`Self::terminal_answered`].
    pub fn record(
        &mut self,
        subject: Option<Subject>,
        mut options: Options,
        in_terminal: bool,
    ) -> Result<Option<Launch>, Error> {
        self.check_trust()?;
        self.refresh();
        if self.is_occupied() {
            return Err(Error::Busy);
        }
        let subject = match subject {
            Some(subject) => subject,
            None => {
                self.config()?;
                let Some(subject) = self.usual_subject() else { return Ok(None) };
                if options.instruments.is_none() {
                    let last = self.options_last_used_for(&subject);
                    (options.instruments, options.counters) =
                        (last.instruments, options.counters.or(last.counters));
                }
                subject
            }
        };
        let launch = Launch::new(&self.recording.dlight, &self.root, &subject, &options)?;
        let subject =
            if matches!(subject, Subject::Saved(_)) { Subject::Saved(launch.name.clone()) } else { subject };
        if !in_terminal {
            self.recording
                .children
                .push(Recorder::start(&launch).map_err(|cause| Error::Start(cause.to_string()))?);
        }
        self.recording.starting = Some(Starting::new(&launch, in_terminal));
        self.recording.last = Some(Last { subject, options, output: launch.output.clone() });
        // Whoever records wants to see the result.
        self.toggle(Some(true));
        Ok(Some(launch))
    }

    /// Takes the pid in the terminal if it is known, or why there is no terminal.
    pub fn terminal_answered(&mut self, output: &Path, answer: Result<Option<u32>, String>) {
        match (self.recording.starting.as_mut().filter(|starting| starting.output == output), answer) {
            (Some(starting), Ok(pid)) => starting.pid = pid,
            (Some(_), Err(cause)) => self.settle_start(Some(Error::Start(cause))),
            (None, _) => {}
        }
    }

    /// `done` is called on any thread, once the recorder has answered. Stopping nothing is no error: the
    /// target may have ended a moment ago.
    pub fn order(&mut self, order: Order, done: impl FnOnce(Result<(), Error>) + Send + 'static) {
        if self.builds.running.is_some() && !self.is_live() {
            if order != Order::Stop {
                return done(Err(Error::Building));
            }
            BuildLog::of(&self.root).cancel();
            self.builds.running = None;
            let waiting = self.recording.starting.take().into_iter().flat_map(|starting| starting.orders);
            waiting.for_each(|(_, done)| done(Ok(())));
            return done(Ok(()));
        }
        if let Some(starting) = &mut self.recording.starting {
            return starting.orders.push((order, Box::new(done)));
        }
        let Some(shown) = self.shown.as_ref().filter(|shown| shown.is_live()) else {
            return done(if order == Order::Stop { Ok(()) } else { Err(Error::NotRecording) });
        };
        let child = self.recording.children.iter().find(|child| child.output == shown.path());
        if let Some(child) = child.filter(|_| order == Order::Stop && !shown.is_in_place()) {
            child.terminate(false);
            return done(Ok(()));
        }
        let (dlight, path) = (self.recording.dlight.clone(), shown.path().to_owned());
        thread::spawn(move || match order.send(&dlight, &path) {
            Err(_) if order == Order::Stop && path.exists() && !is_being_written(&path) => done(Ok(())),
            outcome => done(outcome),
        });
    }

    /// What was recorded last from here, else the target of the experiment on show, else the only saved
    /// target, else the only program that the build files declare.
    pub fn usual_subject(&self) -> Option<Subject> {
        let targets = self.targets();
        let last = self.recording.last.as_ref().map(|last| last.subject.clone());
        let shown = self.shown.as_ref().and_then(|shown| shown.run()?.target.clone());
        let only = self.config.targets.keys().next().filter(|_| self.config.targets.len() == 1).cloned();
        let mut subjects = last.into_iter().chain(shown.into_iter().chain(only).map(Subject::Saved));
        let known = subjects.find(|subject| match subject {
            Subject::Saved(name) => self.config.targets.contains_key(name) || targets.get(name).is_ok(),
            Subject::Process(pid) => processes::is_running(*pid),
            Subject::Program(_) => true,
        });
        known.or_else(|| {
            let only = self.config.targets.is_empty().then(|| targets.only_program())??;
            Some(Subject::Saved(only.name.clone()))
        })
    }

    /// The file as a target, where the workspace has no other and no usual subject.
    pub fn lone_subject(&self, path: &Path) -> Option<Subject> {
        let targets = self.targets();
        (self.usual_subject().is_none() && targets.list(None).is_empty()).then_some(())?;
        Some(Subject::Saved(targets.at(&crate::documents::real(path))?.name))
    }

    /// The names that [`Options::counters`] can take on this machine.
    pub fn counters(&self) -> Result<Vec<String>, Error> {
        recorder::counters(&self.recording.dlight)
    }

    /// Empty unless the experiment on show has too few samples.
    pub fn retries(&self) -> Vec<Retry> {
        let Some(shown) = &self.shown else { return vec![] };
        match self.recording.last.as_ref().filter(|last| last.output == shown.path()) {
            Some(last) => shown.retries(&last.subject, &last.options),
            None => shown
                .subject()
                .map(|subject| shown.retries(&subject, &Options::default()))
                .unwrap_or_default(),
        }
    }

    pub(crate) fn check_trust(&self) -> Result<(), Error> {
        if self.is_trusted { Ok(()) } else { Err(Error::Untrusted) }
    }

    /// Its instruments and counters, if it was the last to be recorded from here.
    pub(crate) fn options_last_used_for(&self, subject: &Subject) -> Options {
        let last = self.recording.last.as_ref().filter(|last| last.subject == *subject);
        last.map(|last| Options { repeat: None, rate: None, ..last.options.clone() }).unwrap_or_default()
    }

    /// Once for each program, when its recording from here has ended.
    pub(crate) fn point_out_unoptimised(&mut self) {
        let last = self.recording.last.as_ref();
        let shown = self
            .shown
            .as_ref()
            .filter(|it| !it.is_live() && last.is_some_and(|last| last.output == it.path()));
        let program =
            shown.and_then(|shown| Some(Path::new(&shown.run()?.cwd).join(shown.run()?.command.first()?)));
        let Some(program) = program.filter(|program| !self.recording.pointed_out.contains(program)) else {
            return;
        };
        if let Some(text) = unoptimised(&program) {
            self.recording.pointed_out.insert(program);
            self.tell(Event::Warning { text, retries: vec![] });
        }
    }

    /// Whether the workspace is building or recording, from whichever window or terminal.
    pub(crate) fn is_occupied(&self) -> bool {
        self.recording.starting.is_some() || self.is_live() || self.builds.running.is_some()
    }

    /// Whether there is something to look after that no file event may announce.
    pub(crate) fn is_busy(&self) -> bool {
        self.is_occupied() || !self.recording.children.is_empty() || self.watching.is_some()
    }

    pub(crate) fn is_recording_from_here(&self) -> bool {
        let live = self.shown.as_ref().filter(|shown| shown.is_live());
        self.recording.starting.is_some()
            || live.zip(self.recording.last.as_ref()).is_some_and(|(shown, last)| shown.path() == last.output)
    }

    /// Passes on the children's output. Returns why the starting recorder will make no file, if it has none yet.
    pub(crate) fn check_recorders(&mut self) -> Option<Error> {
        if let Some(starting) = self.recording.starting.as_mut().filter(|_| self.builds.running.is_some()) {
            starting.renew_patience();
        }
        let starting = self.recording.starting.as_ref();
        let mut failure =
            starting.is_some_and(Starting::seems_failed).then(|| "its terminal has the cause".to_owned());
        for mut child in std::mem::take(&mut self.recording.children) {
            let ended = child.ended();
            if let Some(text) = child.take_output(ended.is_some()) {
                self.tell(Event::Output(text));
            }
            if starting.is_some_and(|starting| starting.output == child.output) {
                failure.clone_from(&ended);
            }
            self.recording.children.extend(ended.is_none().then_some(child));
        }
        failure.map(Error::Start)
    }

    /// Ends the wait for the recorder's file, if that has appeared or never will.
    pub(crate) fn settle_start(&mut self, failure: Option<Error>) {
        let Some(starting) = &mut self.recording.starting else { return };
        // A stop that came before the build had begun.
        if let Some(index) = starting.orders.iter().position(|(order, _)| *order == Order::Stop)
            && self.builds.running.is_some()
        {
            let (order, done) = starting.orders.remove(index);
            return self.order(order, done);
        }
        match failure {
            _ if starting.has_appeared => {}
            Some(error) => self.tell(Event::Failure(error)),
            None => return,
        }
        for (order, done) in self.recording.starting.take().into_iter().flat_map(|starting| starting.orders) {
            self.order(order, done);
        }
    }

    /// A recorder in a terminal is the user's to end; nobody would see one of our own.
    pub(crate) fn close(&mut self) {
        let building = self.recording.starting.as_ref().filter(|starting| starting.builds);
        for child in &self.recording.children {
            child.terminate(
                building.is_some_and(|starting| starting.output == child.output && !child.output.exists()),
            );
        }
    }
}
