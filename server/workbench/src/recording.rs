//! The part of a workbench that starts recordings and controls the live one, whoever started it.

use std::path::{Path, PathBuf};
use std::thread;

use crate::recorder::{self, Recorder, Starting};
use crate::watch::is_being_written;
use crate::{Error, Event, Launch, Options, Order, Retry, Subject, Workbench, processes};

pub(crate) struct Recording {
    /// The program that records.
    dlight: PathBuf,
    pub(crate) starting: Option<Starting>,
    /// Until they have ended, which is a little after their files have.
    children: Vec<Recorder>,
    last: Option<Last>,
}

/// The last recording that was asked for here.
struct Last {
    subject: Subject,
    options: Options,
    output: PathBuf,
}

impl Recording {
    pub(crate) fn new(dlight: PathBuf) -> Self {
        Self { dlight, starting: None, children: vec![], last: None }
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
        self.refresh();
        if self.recording.starting.is_some() || self.is_live() {
            return Err(Error::Busy);
        }
        let subject = match subject {
            Some(subject) => subject,
            None => {
                self.config()?;
                let Some(subject) = self.usual_subject() else { return Ok(None) };
                if let Some(last) = self.recording.last.as_ref().filter(|last| last.subject == subject)
                    && options.instruments.is_none()
                {
                    options.instruments = last.options.instruments.clone();
                    options.counters = options.counters.or_else(|| last.options.counters.clone());
                }
                subject
            }
        };
        let launch = Launch::new(&self.recording.dlight, &self.root, &subject, &options)?;
        if !in_terminal {
            self.recording
                .children
                .push(Recorder::start(&launch).map_err(|cause| Error::Start(cause.to_string()))?);
        }
        self.recording.starting = Some(Starting::new(launch.output.clone(), subject.name()));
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
        if let Some(starting) = &mut self.recording.starting {
            return starting.orders.push((order, Box::new(done)));
        }
        let Some(shown) = self.shown.as_ref().filter(|shown| shown.is_live()) else {
            return done(if order == Order::Stop { Ok(()) } else { Err(Error::NotRecording) });
        };
        let child = self.recording.children.iter().find(|child| child.output == shown.path());
        if let Some(child) = child.filter(|_| order == Order::Stop && !shown.is_in_place()) {
            child.terminate();
            return done(Ok(()));
        }
        let (dlight, path) = (self.recording.dlight.clone(), shown.path().to_owned());
        thread::spawn(move || match order.send(&dlight, &path) {
            Err(_) if order == Order::Stop && path.exists() && !is_being_written(&path) => done(Ok(())),
            outcome => done(outcome),
        });
    }

    /// What was recorded last from here, else the target of the experiment on show, else the only target.
    pub fn usual_subject(&self) -> Option<Subject> {
        let last = self.recording.last.as_ref().map(|last| last.subject.clone());
        let shown = self.shown.as_ref().and_then(|shown| shown.run()?.target.clone());
        let only = self.config.targets.keys().next().filter(|_| self.config.targets.len() == 1).cloned();
        let mut subjects = last.into_iter().chain(shown.into_iter().chain(only).map(Subject::Saved));
        subjects.find(|subject| match subject {
            Subject::Saved(name) => self.config.targets.contains_key(name),
            Subject::Process(pid) => processes::is_running(*pid),
            Subject::Program(_) => true,
        })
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

    /// Whether there is something to look after that no file event may announce.
    pub(crate) fn is_busy(&self) -> bool {
        self.recording.starting.is_some() || self.is_live() || !self.recording.children.is_empty()
    }

    pub(crate) fn is_recording_from_here(&self) -> bool {
        let live = self.shown.as_ref().filter(|shown| shown.is_live());
        self.recording.starting.is_some()
            || live.zip(self.recording.last.as_ref()).is_some_and(|(shown, last)| shown.path() == last.output)
    }

    /// Passes on the children's output. Returns why the starting recorder will make no file, if it has none yet.
    pub(crate) fn check_recorders(&mut self) -> Option<Error> {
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
        let Some(starting) = &self.recording.starting else { return };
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
        self.recording.children.iter().for_each(Recorder::terminate);
    }
}
