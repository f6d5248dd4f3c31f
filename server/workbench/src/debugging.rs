//! What a debug session shares with the editor's workbench: the selected event, and the stretch that the
//! debugger has just run.

use std::path::{Path, PathBuf};

use dlight_analysis::format;
use dlight_experiment::{KindId, Time, Unit};
use serde::{Deserialize, Serialize};

use crate::documents::real;
use crate::{Error, Launch, Options, Scope, SourceLine, Subject, Workbench};

/// One event of one experiment.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
pub struct Picked {
    pub experiment: PathBuf,
    pub kind: KindId,
    /// Among those of its kind.
    pub index: u32,
}

/// The part of an experiment that a debug session wants shown.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
pub struct Stretch {
    pub experiment: PathBuf,
    pub scope: Scope,
    /// `None` while the program runs.
    pub stop: Option<Stop>,
}

/// Where the debugger has stopped, and what the program took to get there from the stop before.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct Stop {
    pub path: PathBuf,
    /// Counted from 0.
    pub line: u32,
    pub elapsed: Time,
    pub cpu: Time,
}

#[derive(Default)]
pub(crate) struct Debugging {
    pub(crate) stop: Option<Stop>,
    /// The last event that was picked elsewhere, and how many have been.
    pub(crate) picked: Option<Picked>,
    pub(crate) picks: u32,
}

impl Stop {
    /// `≤130ms, 120ms CPU`. The elapsed time includes what the debugger took to start and stop the program.
    pub fn label(&self) -> String {
        let [elapsed, cpu] = [self.elapsed, self.cpu].map(|time| format::value(time as i64, Unit::Ns));
        format!("≤{elapsed}, {cpu} CPU")
    }
}

impl Launch {
    /// For a recorder that a debug session starts. `flags` are further options of `dlight record`.
    pub fn for_session(
        dlight: &Path,
        root: &Path,
        (subject, options): (&Subject, &Options),
        output: Option<PathBuf>,
        flags: Vec<String>,
    ) -> Result<Self, Error> {
        let mut launch = Self::new(dlight, root, subject, options)?;
        launch.output = output.map_or(launch.output, |output| real(&root.join(output)));
        if let Some(position) = launch.command.iter().position(|word| word == "-o") {
            launch.command[position + 1] = launch.output.to_string_lossy().replace('%', "%%");
            launch.command.splice(position..position, flags);
        }
        Ok(launch)
    }
}

impl Workbench {
    /// The line of this file at which a debugger has stopped, and its label.
    pub fn stop_in(&mut self, path: &Path) -> Option<(SourceLine, String)> {
        let stop = self.debugging.stop.clone().filter(|stop| real(&stop.path) == real(path))?;
        let text = self.documents.current(path).filter(|_| self.status().showing)?;
        let line = (stop.line as usize) < text.line_count();
        line.then(|| {
            (SourceLine { number: stop.line, text: text.line(stop.line as usize).to_owned() }, stop.label())
        })
    }

    /// Has a replay of the experiment on show go to this event.
    pub fn pick(&mut self, kind: KindId, index: u32) {
        if let Some(experiment) = self.shown.as_ref().map(|shown| shown.path().to_owned()) {
            self.share_pick(Picked { experiment, kind, index }, None);
        }
    }

    /// The last event of the experiment on show that was picked elsewhere, after a number that grows with each.
    pub fn picked(&self) -> Option<(u32, &Picked)> {
        let picked = self.debugging.picked.as_ref()?;
        (self.shown.as_ref()?.path() == picked.experiment).then_some((self.debugging.picks, picked))
    }
}
