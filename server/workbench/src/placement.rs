//! Finds where a recorded source file is now, and where each of its lines has gone.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::{Duration, SystemTime};

use dlight_analysis::LineMap;
use dlight_experiment::{Experiment, FileId, Line, Source};

use crate::config::Config;
use crate::documents::{Documents, real};
use crate::{SourceLine, Text};

/// A recorded file in its current text.
pub(crate) struct Placed {
    pub(crate) file: FileId,
    pub(crate) path: PathBuf,
    pub(crate) recorded: Rc<Text>,
    current: Rc<Text>,
    map: LineMap,
}

/// What is kept between queries of one experiment.
#[derive(Default)]
pub(crate) struct Placements {
    /// With whether the text came from the experiment, which a live one may only do later.
    recorded: HashMap<FileId, (bool, Rc<Text>)>,
    latest: HashMap<FileId, Rc<Placed>>,
}

/// Places files for one query, and looks at each on disk once.
pub(crate) struct Placer<'a> {
    pub(crate) experiment: &'a Experiment,
    pub(crate) root: &'a Path,
    /// Whether the experiment lies in this workspace, and so came along if that was copied.
    pub(crate) is_local: bool,
    pub(crate) config: &'a Config,
    pub(crate) documents: &'a mut Documents,
    pub(crate) kept: &'a mut Placements,
    pub(crate) seen: HashMap<FileId, Option<Rc<Placed>>>,
}

impl Placed {
    /// `None` if the line was changed or removed.
    pub(crate) fn now(&self, recorded: Line) -> Option<SourceLine> {
        let number = self.map.current((recorded.number as usize).checked_sub(1)?)?;
        Some(SourceLine { number: number as u32, text: self.current.line(number).to_owned() })
    }

    pub(crate) fn then(&self, number: u32) -> Option<Line> {
        Some(Line { file: self.file, number: self.map.recorded(number as usize)? as u32 + 1 })
    }
}

impl Placer<'_> {
    /// The recorded files that are this one, as the editor spells it. Several spellings may lead to it.
    pub(crate) fn at(&mut self, path: &Path) -> Vec<Rc<Placed>> {
        let (real, experiment) = (real(path), self.experiment);
        let files = experiment.files.iter().enumerate();
        let namesakes = files.filter(|(_, file)| Path::new(&file.path).file_name() == real.file_name());
        let same = namesakes.filter_map(|(file, _)| {
            let placed = self.place(file.into()).filter(|placed| placed.path == real)?;
            let current = self.documents.current(path).or_else(|| self.documents.current(&real))?;
            Some(self.pair(placed.file, real.clone(), placed.recorded.clone(), current))
        });
        same.collect()
    }

    pub(crate) fn place(&mut self, file: FileId) -> Option<Rc<Placed>> {
        if let Some(placed) = self.seen.get(&file) {
            return placed.clone();
        }
        let placed = self.find(file);
        self.seen.insert(file, placed.clone());
        placed
    }

    /// Never by its name alone: a relative path counts only through the user's source map.
    fn find(&mut self, file: FileId) -> Option<Rc<Placed>> {
        let recorded = Path::new(&self.experiment.files[file].path);
        let mapped = self.config.map_source(recorded).and_then(|path| self.try_at(file, &path));
        mapped
            .or_else(|| self.moved(file))
            .or_else(|| recorded.is_absolute().then(|| self.try_at(file, recorded))?)
    }

    /// At the same place below this root as below the recorded one, if the text shows it to be the same file.
    fn moved(&mut self, file: FileId) -> Option<Rc<Placed>> {
        let experiment = self.experiment;
        let (path, source) = (Path::new(&experiment.files[file].path), &experiment.files[file].source);
        let mut roots = experiment.runs.iter().filter_map(|run| run.run.roots.first());
        let (root, below) = roots.find_map(|root| Some((Path::new(root), path.strip_prefix(root).ok()?)))?;
        let is_elsewhere = root != self.root && !(path.starts_with(self.root) && path.exists());
        if !is_elsewhere || !matches!(source, Source::Text(_)) || (!self.is_local && path.exists()) {
            return None;
        }
        let placed = self.try_at(file, &self.root.join(below))?;
        (placed.map.paired() * 2 > placed.recorded.line_count()).then_some(placed)
    }

    fn try_at(&mut self, file: FileId, path: &Path) -> Option<Rc<Placed>> {
        let path = real(path);
        let recorded = self.recorded_text(file, &path)?;
        let current = self.documents.current(&path)?;
        Some(self.pair(file, path, recorded, current))
    }

    fn pair(&mut self, file: FileId, path: PathBuf, recorded: Rc<Text>, current: Rc<Text>) -> Rc<Placed> {
        let is_same =
            |old: &&Rc<Placed>| Rc::ptr_eq(&old.recorded, &recorded) && Rc::ptr_eq(&old.current, &current);
        if let Some(placed) = self.kept.latest.get(&file).filter(is_same) {
            return placed.clone();
        }
        let placed =
            Rc::new(Placed { file, path, map: LineMap::new(&recorded, &current), recorded, current });
        self.kept.latest.insert(file, placed.clone());
        placed
    }

    fn recorded_text(&mut self, file: FileId, path: &Path) -> Option<Rc<Text>> {
        let known = self.kept.recorded.get(&file).cloned();
        let text = match (&self.experiment.files[file].source, known) {
            (Source::Changed, _) => return None,
            (Source::Text(_), Some(known @ (true, _))) | (Source::Absent, Some(known)) => known,
            (Source::Text(text), _) => (true, Rc::new(Text::new(text.clone()))),
            // Without an archived text, a file that is older than the run stands in for it.
            (Source::Absent, None) => {
                let started =
                    SystemTime::UNIX_EPOCH + Duration::from_nanos(self.experiment.runs.first()?.run.started);
                (false, self.documents.saved(path).filter(|(stamp, _)| stamp.modified <= started)?.1)
            }
        };
        self.kept.recorded.insert(file, text.clone());
        Some(text.1)
    }
}
