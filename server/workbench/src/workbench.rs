//! The state of one workspace, and how it follows the files. `recording` has the part that records.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use crate::annotations::Annotator;
use crate::baseline::Baseline;
use crate::config::{self, Config};
use crate::peers::Peers;
use crate::placement::Placer;
use crate::recording::Recording;
use crate::shown::Shown;
use crate::watch::{Arrivals, Stamp, Watch};
use crate::{
    Cost, Details, Documents, Error, Event, HotLine, Lens, Scope, SourceLine, State, Status, workspace,
};

pub struct Workbench {
    pub documents: Documents,
    pub(crate) root: PathBuf,
    /// The last one that could be read.
    pub(crate) config: Config,
    pub(crate) shown: Option<Shown>,
    pub(crate) baseline: Baseline,
    pub(crate) recording: Recording,
    config_stamp: Option<Stamp>,
    watch: Option<Watch>,
    pub(crate) arrivals: Arrivals,
    /// Kept across experiments, also those that lack it.
    pub(crate) metric: Option<String>,
    pub(crate) scope: Scope,
    pub(crate) peers: Peers,
    /// How many changes have been told.
    pub(crate) revision: u64,
    showing: bool,
    listener: Box<dyn Fn(Event)>,
    /// `None` until the first look at the workspace is done.
    published: Option<Status>,
    pub(crate) changed: bool,
}

impl Workbench {
    pub fn status(&self) -> Status {
        let mut status = Status { showing: self.showing, scope: self.scope.describe(), ..Status::default() };
        status.baseline = self.baseline.status();
        if let Some(shown) = &self.shown {
            status.metrics = shown.metrics();
            status.metric =
                shown.metric(self.metric.as_deref()).map(|metric| status.metrics[metric].name.clone());
            status.experiment = Some(shown.path().to_string_lossy().into_owned());
            (status.state, status.elapsed, status.program) =
                (shown.state(), shown.seconds(), shown.program());
        }
        if let Some(starting) = &self.recording.starting {
            status.experiment = Some(starting.output.to_string_lossy().into_owned());
            (status.state, status.elapsed, status.program) =
                (State::Recording, 0.0, Some(starting.name.clone()));
        }
        status
    }

    /// Each costly line's total, in order.
    pub fn lines(&mut self, path: &Path) -> Vec<(SourceLine, Cost)> {
        self.decorator().map(|mut annotator| annotator.lines(path)).unwrap_or_default()
    }

    pub fn lenses(&mut self, path: &Path) -> Vec<Lens> {
        self.decorator().map(|mut annotator| annotator.lenses(path)).unwrap_or_default()
    }

    pub fn details(&mut self, path: &Path, line: u32) -> Option<Details> {
        self.decorator()?.details(path, line)
    }

    pub fn hot_lines(&mut self, limit: usize) -> Vec<HotLine> {
        self.annotator().map(|mut annotator| annotator.hot_lines(limit)).unwrap_or_default()
    }

    /// Shows this experiment until another arrives.
    pub fn open(&mut self, path: &Path) -> Result<(), Error> {
        self.refresh();
        let path = crate::documents::real(&self.root.join(path));
        match &self.shown {
            Some(shown) if shown.is_current_for(&path) => Ok(()),
            // Its Stop button would be gone.
            _ if self.is_recording_from_here() => Err(Error::Busy),
            _ => self.show(&path),
        }
    }

    pub fn choose_metric(&mut self, name: &str) -> Result<(), Error> {
        let shown = self.shown.as_ref().ok_or(Error::NoExperiment)?;
        if shown.profile.metric(name).is_none() {
            let known = shown.metrics().into_iter().map(|metric| metric.name).collect();
            return Err(Error::UnknownMetric { name: name.to_owned(), known });
        }
        (self.metric, self.changed) = (Some(name.to_owned()), true);
        self.share_view(None);
        Ok(())
    }

    /// Returns whether costs now show in the text.
    pub fn toggle(&mut self, showing: Option<bool>) -> bool {
        (self.showing, self.changed) = (showing.unwrap_or(!self.showing), true);
        self.showing
    }

    /// As saved this moment.
    pub fn config(&mut self) -> Result<&Config, Error> {
        let config = Config::load(&self.root)?;
        self.changed |= config != self.config;
        self.config = config;
        Ok(&self.config)
    }

    pub(crate) fn new(
        root: PathBuf,
        dlight: PathBuf,
        watch: Option<Watch>,
        listener: Box<dyn Fn(Event)>,
    ) -> Self {
        Self {
            documents: Documents::default(),
            root,
            config: Config::default(),
            shown: None,
            baseline: Baseline::default(),
            recording: Recording::new(dlight),
            config_stamp: None,
            watch,
            arrivals: Arrivals::default(),
            metric: None,
            scope: Scope::default(),
            peers: Peers::default(),
            revision: 0,
            showing: true,
            listener,
            published: None,
            changed: false,
        }
    }

    /// False where the system has no watches left to give; the caller then looks now and again.
    pub(crate) fn is_watching(&self) -> bool {
        self.watch.is_some()
    }

    pub(crate) fn is_live(&self) -> bool {
        self.shown.as_ref().is_some_and(Shown::is_live)
    }

    /// Catches up with the settings, the live experiment, new experiments and the recorder.
    pub(crate) fn refresh(&mut self) {
        self.watch.take_if(|watch| watch.renew().is_err());
        let stamp = Stamp::of(&self.root.join(config::FILE));
        if std::mem::replace(&mut self.config_stamp, stamp) != stamp
            && let Err(error) = self.config()
        {
            self.tell(Event::Failure(error));
        }
        // Asked first: once the recorder has ended, what follows sees all that it did.
        let failure = self.check_recorders();
        self.read_more();
        if let Some(path) = self.next_to_show()
            && let Err(error) = self.show(&path)
        {
            self.changed |= self.shown.take_if(|shown| shown.path() == path).is_some();
            self.tell(Event::Failure(error));
        }
        self.settle_start(failure);
    }

    /// Tells the door what has changed since the last call.
    pub(crate) fn publish(&mut self) {
        self.compare();
        let status = self.status();
        if self.published.as_ref() != Some(&status) {
            self.published = Some(status.clone());
            self.tell(Event::Status(status));
        }
        if std::mem::take(&mut self.changed) {
            self.revision += 1;
            self.tell(Event::Changed);
        }
    }

    pub(crate) fn tell(&self, event: Event) {
        (self.listener)(event);
    }

    fn read_more(&mut self) {
        match self.shown.as_mut().map(Shown::read_more) {
            Some(Ok(true)) => self.took_data(),
            Some(Err(error)) => {
                (self.shown, self.changed) = (None, true);
                self.tell(Event::Failure(error.into()));
            }
            _ => {}
        }
    }

    fn next_to_show(&mut self) -> Option<PathBuf> {
        let arrived = self.arrivals.newest(&self.root);
        let is_ours = self.is_recording_from_here();
        let next = match (&mut self.recording.starting, &self.shown) {
            (Some(starting), _) => {
                starting.has_appeared = starting.output.exists();
                starting.has_appeared.then(|| starting.output.clone())
            }
            _ if is_ours => None,
            (_, Some(shown)) if arrived.is_none() && !shown.is_live() && !shown.path().exists() => {
                (self.shown, self.changed) = (None, true);
                workspace::newest_experiment(&self.root)
            }
            _ => arrived,
        };
        next.filter(|path| !self.shown.as_ref().is_some_and(|shown| shown.is_current_for(path)))
    }

    pub(crate) fn show(&mut self, path: &Path) -> Result<(), Error> {
        let scope = self.scope.carried_over();
        (self.shown, self.scope) = (Some(Shown::open(path, &self.root, scope.options()?)?), scope);
        self.documents.forget_saved();
        self.took_data();
        Ok(())
    }

    fn took_data(&mut self) {
        self.baseline.expire();
        self.changed = true;
        if let Some(text) = self.shown.as_ref().filter(|shown| !shown.is_live()).and_then(Shown::warning) {
            // Opening a folder asks no questions.
            let retries = if self.published.is_some() { self.retries() } else { vec![] };
            self.tell(Event::Warning { text, retries });
        }
    }

    fn decorator(&mut self) -> Option<Annotator<'_>> {
        if self.showing { self.annotator() } else { None }
    }

    pub(crate) fn annotator(&mut self) -> Option<Annotator<'_>> {
        self.compare();
        let shown = self.shown.as_mut()?;
        let (metric, is_local) =
            (shown.metric(self.metric.as_deref())?, shown.path().starts_with(&self.root));
        let placer = Placer {
            experiment: &shown.experiment,
            root: &self.root,
            is_local,
            config: &self.config,
            documents: &mut self.documents,
            kept: &mut shown.placements,
            seen: HashMap::new(),
        };
        Some(Annotator { profile: &shown.profile, metric, placer, comparison: self.baseline.comparison() })
    }
}
