//! Turns the workbench's and the analysis's answers into the protocol's types.

pub mod calls;
pub mod comparing;
mod listings;
pub mod recording;
mod sheet;
pub mod summary;
mod tables;
pub mod timeline;

use dlight_analysis::{SymbolId, format};
use dlight_experiment::{FileId, Line};
use dlight_workbench::{View, Workbench};

use crate::protocol::{Cost, Figures, Function, Place};
pub use tables::Sheets;

/// Why a request has no answer, in words for the user.
#[derive(Debug, thiserror::Error)]
pub enum Refusal {
    #[error(transparent)]
    Workbench(#[from] dlight_workbench::Error),
    #[error("the server does not understand the page ({0}); reload it")]
    Request(#[from] serde_json::Error),
    #[error("that file is not among this experiment's sources")]
    NotASource,
    #[error("there is no dlet of that name")]
    NoDlet,
    #[error("choose at least one instrument")]
    NoInstrument,
    #[error("internal error; the server's log has its cause")]
    Broken,
}

pub fn view(workbench: &mut Workbench) -> Result<View<'_>, Refusal> {
    Ok(workbench.view().ok_or(dlight_workbench::Error::NoExperiment)?)
}

impl Place {
    /// `None` in a file whose recorded line numbers fit no text.
    fn of(view: &View, line: Option<Line>) -> Option<Self> {
        let Line { file, number } = line.filter(|line| !view.profile.is_stale(line.file))?;
        Some(Self { file: file.0, line: number, path: view.experiment.files[file].path.clone() })
    }

    /// The path only guards against a place from another experiment. It is never opened.
    pub fn line(&self, view: &View) -> Result<Line, Refusal> {
        let known = view.experiment.files.get(self.file as usize).filter(|file| file.path == self.path);
        known.map(|_| Line { file: FileId(self.file), number: self.line }).ok_or(Refusal::NotASource)
    }
}

impl Function {
    /// Placed at `line`, else at its declaration.
    fn of(view: &View, id: SymbolId, line: Option<Line>) -> Self {
        let symbol = view.profile.symbol(id);
        let (name, module) = (symbol.name.clone(), symbol.module.clone());
        Self { key: view.profile.key(id), name, module, place: Place::of(view, line.or(symbol.line)) }
    }
}

impl Cost {
    fn of(view: &View, metric: usize, value: i64) -> Self {
        let whole = view.profile.total()[metric];
        Self {
            text: format::value(value, view.profile.metrics()[metric].unit),
            percent: format::share(value, whole),
            share: format::fraction(value, whole) as f32,
        }
    }
}

impl Figures {
    /// For the metrics that have cost.
    fn all(view: &View, own: Option<&[i64]>, total: &[i64]) -> Vec<Self> {
        let costly = (0..total.len()).filter(|&metric| total[metric] != 0);
        let figures = costly.map(|metric| Self {
            metric: view.profile.metrics()[metric].name.clone(),
            own: own.map(|own| Cost::of(view, metric, own[metric])),
            total: Cost::of(view, metric, total[metric]),
        });
        figures.collect()
    }
}

const TOTAL: &str = "<Total>";
