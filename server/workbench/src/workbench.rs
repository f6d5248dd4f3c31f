//! The state of one workspace, and how it follows the files. `recording` has the part that records.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use crate::annotations::Annotator;
use crate::baseline::Baseline;
use crate::builds::Builds;
use crate::config::{self, Config};
use crate::peers::Peers;
use crate::placement::Placer;
use crate::recording::Recording;
use crate::shown::Shown;
use crate::targets::{self, Start, Targets};
use crate::watch::{Arrivals, Stamp, Watch};
use crate::watching::Watching;
use crate::{
    Cost, Details, Documents, Error, Event, HotLine, Lens, Scope, SourceLine, State, Status, workspace,
};

pub struct Workbench {
    pub documents: Documents,
    pub(crate) root: PathBuf,
    /// The last one that could be read.
    pub(crate) config: Config,
    pub(crate) shown: Option<Shown>,
    pub(crate) authoring: crate::authoring::Authoring,
    pub(crate) baseline: Baseline,
    pub(crate) recording: Recording,
    pub(crate) builds: Builds,
    pub(crate) watching: Option<Watching>,
    pub(crate) is_trusted: bool,
    config_stamp: Option<Stamp>,
    watch: Option<Watch>,
    pub(crate) arrivals: Arrivals,
    /// Kept across experiments, also those that lack it.
    pub(crate) metric: Option<String>,
    pub(crate) scope: Scope,
    pub(crate) peers: Peers,
    pub(crate) debugging: crate::debugging::Debugging,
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
        (status.trusted, status.disk) = (self.is_trusted, self.builds.disk.clone());
        status.watching = self.watching.as_ref().map(|watching| watching.name.clone());
        if let Some(shown) = &self.shown {
            status.metrics = shown.metrics();
            status.metric =
                shown.metric(self.metric.as_deref()).map(|metric| status.metrics[metric].name.clone());
            status.experiment = Some(shown.path().to_string_lossy().into_owned());
            (status.state, status.elapsed, status.program) =
                (shown.state(), shown.seconds(), shown.program());
        }
        if let Some(name) = self.builds.running.as_ref().filter(|_| !self.is_live()) {
            (status.state, status.elapsed, status.program) = (State::Building, 0.0, Some(name.clone()));
        }
        if let Some(starting) = &self.recording.starting {
            let state = if starting.builds { State::Building } else { State::Recording };
            status.experiment = Some(starting.output.to_string_lossy().into_owned());
            (status.state, status.elapsed, status.program) = (state, 0.0, Some(starting.name.clone()));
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

    /// Where the file's Record lenses go. There are none for another root's file.
    pub fn starts(&mut self, path: &Path) -> Vec<Start> {
        let is_wanted = self.is_trusted && self.config.has_record_lenses;
        let Some(text) = self.documents.current(path).filter(|_| is_wanted) else { return vec![] };
        targets::starts(&self.root, &crate::documents::real(path), text.as_str())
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

    /// Without trust, experiments still show, and nothing is run.
    pub fn trust(&mut self, is_trusted: bool) {
        (self.is_trusted, self.changed) = (is_trusted, true);
        if !is_trusted {
            self.stop_watching();
        }
    }

    /// Tells the status and a change, for a door that has turned to this workbench from another.
    pub fn announce(&mut self) {
        self.tell(Event::Status(self.status()));
        self.changed = true;
    }

    /// By the settings as they were last read.
    pub fn targets(&self) -> Targets<'_> {
        Targets::discover(&self.root, &self.config)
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
            authoring: Default::default(),
            baseline: Baseline::default(),
            recording: Recording::new(dlight),
            builds: Builds::default(),
            watching: None,
            is_trusted: true,
            config_stamp: None,
            watch,
            arrivals: Arrivals::default(),
            metric: None,
            scope: Scope::default(),
            peers: Peers::default(),
            debugging: Default::default(),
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
        self.reload_dlets();
        self.note_changes();
        // Asked first: once the recorder has ended, what follows sees all that it did.
        let failure = self.check_recorders();
        let failure = self.check_build().or(failure);
        self.read_more();
        if let Some(path) = self.next_to_show()
            && let Err(error) = self.show(&path)
        {
            self.changed |= self.shown.take_if(|shown| shown.path() == path).is_some();
            self.tell(Event::Failure(error));
        }
        self.settle_start(failure);
        self.measure_disk();
        self.act_on_changes();
    }

    /// Tells the door what has changed since the last call.
    pub(crate) fn publish(&mut self) {
        self.check_drafts();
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
        self.point_out_unoptimised();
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
