//! The experiment that the one on show is held against, and their comparison.

use std::path::{Path, PathBuf};

use dlight_analysis::{Comparison, Side};
use dlight_experiment::{Reader, Run};
use serde::{Deserialize, Serialize};
use ts_rs::TS;

use crate::documents::real;
use crate::navigator::FilingError;
use crate::shown::Shown;
use crate::watch::is_being_written;
use crate::{Error, Workbench, workspace};

/// What to compare with. With neither, nothing.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, TS)]
#[serde(default, deny_unknown_fields)]
pub struct BaselineChoice {
    pub path: Option<PathBuf>,
    /// The run of the same target before the one on show, whichever that is.
    pub previous: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, TS)]
pub struct BaselineStatus {
    /// `None` while there is no previous run.
    pub path: Option<String>,
    pub previous: bool,
    /// `better ▼42% (1.2s → 700ms)`, or why there is no comparison.
    pub summary: String,
    pub compared: bool,
}

/// A comparison, with the baseline and the experiment on show.
pub struct Compared<'a> {
    pub comparison: &'a Comparison,
    pub sides: [Side<'a>; 2],
}

#[derive(Default)]
pub(crate) struct Baseline {
    pub(crate) choice: BaselineChoice,
    /// Where its file is now, and what that held when it was chosen.
    open: Option<(PathBuf, Shown)>,
    /// With the metric that it was made for. `None` when it is due.
    outcome: Option<(String, Result<Comparison, String>)>,
}

impl Workbench {
    /// Here, and in the workspace's other workbenches. It stays for later recordings.
    pub fn set_baseline(&mut self, choice: BaselineChoice) -> Result<(), Error> {
        self.apply_baseline(choice)?;
        self.share_baseline(None);
        Ok(())
    }

    /// `None` without a baseline, and while recording.
    pub fn compared(&mut self) -> Option<Compared<'_>> {
        self.compare();
        let sides = [side(&self.baseline.open.as_ref()?.1), side(self.shown.as_ref()?)];
        Some(Compared { comparison: self.baseline.comparison()?, sides })
    }

    pub(crate) fn apply_baseline(&mut self, choice: BaselineChoice) -> Result<(), Error> {
        self.refresh();
        let path = choice.path.as_ref().map(|path| real(&self.root.join(path)));
        let open = path.clone().map(|path| self.open_baseline(path)).transpose()?;
        let choice = BaselineChoice { previous: choice.previous && path.is_none(), path };
        (self.baseline, self.changed) = (Baseline { choice, open, outcome: None }, true);
        Ok(())
    }

    /// Brings the comparison up to date.
    pub(crate) fn compare(&mut self) {
        let metric = self.shown.as_ref().and_then(|shown| {
            Some(shown.profile.metrics()[shown.metric(self.metric.as_deref())?].name.clone())
        });
        let Some(metric) = metric.filter(|_| self.baseline.choice != BaselineChoice::default()) else {
            return self.baseline.expire();
        };
        if self.baseline.outcome.as_ref().is_none_or(|(made_for, _)| *made_for != metric) {
            self.baseline.outcome = Some((metric.clone(), self.comparison(&metric)));
        }
    }

    fn comparison(&mut self, metric: &str) -> Result<Comparison, String> {
        // Part of a run would look better than any whole one.
        if self.is_live() {
            return Err("compared once the recording ends".to_owned());
        }
        if self.baseline.choice.previous {
            let previous = self.shown.as_ref().and_then(|shown| previous_run(&self.root, shown.run()?));
            let is_open =
                |path: &PathBuf| self.baseline.open.as_ref().is_some_and(|it| it.1.is_current_for(path));
            if !previous.as_ref().is_some_and(is_open) {
                self.baseline.open = previous.and_then(|path| self.open_baseline(path).ok());
            }
        }
        let (Some((path, old)), Some(new)) = (&mut self.baseline.open, &self.shown) else {
            return Err("no earlier run of this target; record it again".to_owned());
        };
        if path == new.path() && old.run() == new.run() {
            return Err("this is the baseline; record again, or open another experiment".to_owned());
        }
        old.profile.set_options(&old.experiment, new.profile.options().clone());
        if new.profile.options().filter.narrows() && old.profile.total().iter().all(|&total| total == 0) {
            return Err("the baseline has nothing in this selection".to_owned());
        }
        Comparison::new([side(old), side(new)], Some(metric)).map_err(|error| error.to_string())
    }

    fn open_baseline(&self, path: PathBuf) -> Result<(PathBuf, Shown), Error> {
        match Shown::open(&path, &self.root, self.scope.options()?)? {
            shown if shown.is_live() => Err(FilingError::Live(path).into()),
            shown => Ok((path, shown)),
        }
    }
}

impl Baseline {
    pub(crate) fn path(&self) -> Option<&Path> {
        self.open.as_ref().map(|(path, _)| path.as_path())
    }

    pub(crate) fn comparison(&self) -> Option<&Comparison> {
        self.outcome.as_ref()?.1.as_ref().ok()
    }

    /// To be called when the profile on show changes.
    pub(crate) fn expire(&mut self) {
        self.outcome = None;
    }

    /// Keeps up with a file that was renamed or, without `to`, deleted.
    pub(crate) fn follow(&mut self, from: &Path, to: Option<&Path>) {
        if let Some((_, shown)) = self.open.take_if(|(path, _)| path == from) {
            self.open = to.map(|to| (to.to_owned(), shown));
            self.choice.path = self.choice.path.as_ref().and(to).map(Path::to_owned);
            self.expire();
        }
    }

    pub(crate) fn status(&self) -> Option<BaselineStatus> {
        let summary = match &self.outcome {
            _ if self.choice == BaselineChoice::default() => return None,
            Some((_, Ok(comparison))) => comparison.total.describe(comparison.unit),
            Some((_, Err(reason))) => reason.clone(),
            None => "nothing to compare yet".to_owned(),
        };
        let path = self.path().map(|path| path.to_string_lossy().into_owned());
        Some(BaselineStatus {
            path,
            previous: self.choice.previous,
            summary,
            compared: self.comparison().is_some(),
        })
    }
}

fn side(shown: &Shown) -> Side<'_> {
    Side { experiment: &shown.experiment, profile: &shown.profile }
}

/// The latest finished one that started earlier, with the same target name or the same command.
fn previous_run(root: &Path, of: &Run) -> Option<PathBuf> {
    let is_same = |run: &Run| {
        (of.target.is_some() && run.target == of.target) || (&run.command, &run.cwd) == (&of.command, &of.cwd)
    };
    let runs = workspace::experiments(root).filter_map(|path| Some((Reader::first_run(&path).ok()?, path)));
    let earlier =
        runs.filter(|(run, path)| run.started < of.started && is_same(run) && !is_being_written(path));
    // A merged experiment starts when its first part did, and is the larger.
    let rank = |(run, path): &(Run, PathBuf)| {
        (run.started, std::cmp::Reverse(path.metadata().map(|it| it.len()).ok()))
    };
    earlier.max_by_key(rank).map(|(_, path)| path)
}
