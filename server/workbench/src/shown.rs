//! The experiment on show, live or finished, with its reader and its profile.

use std::num::NonZeroU32;
use std::path::Path;

use dlight_analysis::{FEW_SAMPLES, Overview, Profile, Timeline, format};
use dlight_experiment::{Exit, Experiment, ReadError, Reader, Run, Tail};

use crate::config::Target;
use crate::placement::Placements;
use crate::watch::Stamp;
use crate::{Error, MetricSummary, Options, Retry, State, Subject, View, opening};

pub(crate) struct Shown {
    reader: Reader,
    /// Of the file when it was last read.
    stamp: Option<Stamp>,
    pub(crate) experiment: Experiment,
    pub(crate) profile: Profile,
    pub(crate) placements: Placements,
    timeline: Timeline,
}

impl Shown {
    pub(crate) fn open(path: &Path, root: &Path, options: dlight_analysis::Options) -> Result<Self, Error> {
        let stamp = Stamp::of(path);
        let (reader, experiment) = opening::open(path, root)?;
        let profile = Profile::new(&experiment, options);
        Ok(Self {
            reader,
            stamp,
            experiment,
            profile,
            placements: Placements::default(),
            timeline: Timeline::default(),
        })
    }

    /// Says whether anything changed.
    pub(crate) fn read_more(&mut self) -> Result<bool, ReadError> {
        let changed = self.reader.read_more(&mut self.experiment)?;
        if changed {
            self.profile.update(&self.experiment);
            // After its last chunk nothing writes to the file, so a stamp taken now stays true.
            self.stamp = Stamp::of(self.path()).filter(|_| self.is_in_place()).or(self.stamp);
        }
        Ok(changed)
    }

    pub(crate) fn path(&self) -> &Path {
        self.reader.path()
    }

    pub(crate) fn view(&mut self, metric: Option<&str>) -> Option<View<'_>> {
        let metric = self.metric(metric)?;
        let Self { reader, experiment, profile, timeline, .. } = self;
        Some(View { path: reader.path(), tail: reader.tail(), experiment, profile, metric, timeline })
    }

    pub(crate) fn is_live(&self) -> bool {
        *self.reader.tail() == Tail::Growing
    }

    /// Whether its path still leads to the file that is being read.
    pub(crate) fn is_in_place(&self) -> bool {
        self.stamp.zip(Stamp::of(self.path())).is_some_and(|(then, now)| then.is_same_file(now))
    }

    /// Whether opening `path` would show nothing new.
    pub(crate) fn is_current_for(&self, path: &Path) -> bool {
        path == self.path() && if self.is_live() { self.is_in_place() } else { self.stamp == Stamp::of(path) }
    }

    pub(crate) fn state(&self) -> State {
        match self.experiment.runs.last() {
            _ if !self.is_live() => State::Idle,
            Some(run) if run.is_paused() => State::Paused,
            _ => State::Recording,
        }
    }

    pub(crate) fn seconds(&self) -> f64 {
        self.experiment.runs.iter().map(|run| run.elapsed as f64 / 1e9).sum()
    }

    pub(crate) fn run(&self) -> Option<&Run> {
        self.experiment.runs.first().map(|run| &run.run)
    }

    pub(crate) fn program(&self) -> Option<String> {
        let run = self.run()?;
        run.target.clone().or_else(|| Some(format::file_name(run.command.first()?).to_owned()))
    }

    /// The metric of this name, else the default one.
    pub(crate) fn metric(&self, name: Option<&str>) -> Option<usize> {
        name.and_then(|name| self.profile.metric(name)).or((!self.profile.metrics().is_empty()).then_some(0))
    }

    pub(crate) fn metrics(&self) -> Vec<MetricSummary> {
        let summaries =
            self.profile.metrics().iter().zip(self.profile.total()).map(|(metric, &total)| MetricSummary {
                name: metric.name.clone(),
                description: metric.description.clone(),
                unit: metric.unit,
                total: format::value(total, metric.unit),
            });
        summaries.collect()
    }

    /// All that the user should know of a finished experiment, as one message.
    pub(crate) fn warning(&self) -> Option<String> {
        // A selection has few samples by design, and whoever made it has the page's overview.
        if self.profile.options().filter.narrows() {
            return None;
        }
        let tails = std::slice::from_ref(self.reader.tail());
        let mut warnings = Overview::new(&self.experiment, &self.profile, tails).warnings;
        if warnings.len() > WARNINGS_TOLD {
            let more = warnings.drain(WARNINGS_TOLD - 1..).count();
            warnings.push(format!("`dlight report overview` lists {more} more"));
        }
        let name = self.program().unwrap_or_else(|| self.path().display().to_string());
        (!warnings.is_empty()).then(|| format!("{name}: {}.", warnings.join(". Also, ")))
    }

    /// What it was recorded from, as far as it says: it holds no environment.
    pub(crate) fn subject(&self) -> Option<Subject> {
        let run = self.run()?;
        let (program, args) = run.command.split_first()?;
        let cwd = Path::new(&run.cwd);
        let program = if program.contains('/') { cwd.join(program) } else { program.into() };
        let target = Target { program, args: args.to_vec(), cwd: cwd.to_owned(), ..Target::default() };
        Some(run.target.clone().map_or(Subject::Program(target), Subject::Saved))
    }

    /// None unless a launched target ran to its end in too few samples.
    pub(crate) fn retries(&self, subject: &Subject, options: &Options) -> Vec<Retry> {
        let runs = &self.experiment.runs;
        let ended =
            runs.iter().all(|run| run.end.as_ref().is_some_and(|end| matches!(end.exit, Exit::Code(_))));
        if self.is_live() || !ended || self.profile.samples(0).is_none_or(|samples| samples >= FEW_SAMPLES) {
            return vec![];
        }
        let retry = |title, options| Retry { title, subject: subject.clone(), options };
        let repeat = (runs.len() as u32).saturating_mul(10).min(1000);
        let rate = options.rate.map_or(HIGHER_RATE, |rate| rate.get().saturating_mul(2).max(HIGHER_RATE));
        let rate = rate.min(dlight_dlet::MAX_RATE);
        vec![
            retry(
                format!("Repeat {repeat} times"),
                Options { repeat: NonZeroU32::new(repeat), ..options.clone() },
            ),
            retry(format!("Record at {rate} Hz"), Options { rate: NonZeroU32::new(rate), ..options.clone() }),
        ]
    }
}

const WARNINGS_TOLD: usize = 4;
const HIGHER_RATE: u32 = 5000;
