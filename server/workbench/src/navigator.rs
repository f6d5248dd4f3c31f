//! The workspace's experiments as files: listing, merging, renaming, copying and deleting them.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use dlight_analysis::{Overview, combine, format};
use dlight_experiment::{EXTENSION, Experiment, Reader, Run, Tail, Unit, WriteError, Writer};
use serde::{Deserialize, Serialize};
use ts_rs::TS;

use crate::documents::real;
use crate::watch::is_being_written;
use crate::{Error, Workbench, workspace};

#[derive(Clone, Debug, PartialEq, Serialize, TS)]
#[serde(rename_all = "camelCase")]
pub struct Listing {
    pub path: String,
    /// The file's, without its extension.
    pub name: String,
    /// What was recorded, or why the file cannot be read.
    pub description: String,
    /// Milliseconds since the Unix epoch; 0 if that is not known.
    pub started: u64,
    pub size: String,
    pub is_live: bool,
    pub is_shown: bool,
    pub is_baseline: bool,
}

/// Paths start at the workspace's root.
#[derive(Debug, Deserialize, TS)]
#[serde(tag = "action", rename_all = "camelCase")]
pub enum Filing {
    /// Into a new experiment of the workspace, which is then shown.
    Merge {
        paths: Vec<PathBuf>,
    },
    Rename {
        path: PathBuf,
        name: String,
    },
    SaveAs {
        path: PathBuf,
        to: PathBuf,
        /// Whether an experiment that is there may be replaced.
        #[serde(default)]
        replace: bool,
    },
    Delete {
        path: PathBuf,
    },
}

#[derive(Debug, thiserror::Error)]
pub enum FilingError {
    #[error(transparent)]
    Write(#[from] WriteError),
    #[error("cannot {action} {path}: {cause}")]
    Io { action: &'static str, path: PathBuf, cause: io::Error },
    #[error("{0} is still being recorded; stop the recording first")]
    Live(PathBuf),
    #[error("{0} is not among the workspace's experiments")]
    Outside(PathBuf),
    #[error("{0} exists; choose another name")]
    Taken(PathBuf),
    #[error("a name cannot be empty, start with a dot, or hold a slash or a control character")]
    Name,
    #[error("choose at least two experiments to merge")]
    TooFew,
}

/// Returns what people should know of inputs that are not whole. `output` may be one of them.
pub fn merge(inputs: &[PathBuf], output: &Path, root: &Path) -> Result<Vec<String>, Error> {
    Writer::check_replaceable(output).map_err(FilingError::from)?;
    let (mut parts, mut gaps, mut seen) = (vec![], vec![], std::collections::HashSet::new());
    for path in inputs {
        let (reader, experiment) = crate::opening::open(path, root)?;
        if *reader.tail() == Tail::Growing {
            return Err(FilingError::Live(path.clone()).into());
        }
        let found = Overview::gaps(&experiment, std::slice::from_ref(reader.tail()));
        gaps.extend(found.iter().map(|gap| format!("{}: {gap}", path.display())));
        if !seen.insert(real(path)) {
            gaps.push(format!("{} is given twice, and counts twice", path.display()));
        }
        parts.push(experiment);
    }
    write_merged(parts.iter().collect(), output)?;
    Ok(gaps)
}

/// The file appears whole or not at all.
pub fn write_merged(mut parts: Vec<&Experiment>, output: &Path) -> Result<(), FilingError> {
    // The last text of a file is the one that reports number its lines by.
    parts.sort_by_key(|part| part.runs.iter().map(|run| run.run.started).max());
    put(output, |draft| {
        let written = Writer::create(draft).and_then(|mut writer| writer.write(&combine(parts).take()));
        written.map_err(|error| match error {
            WriteError::Io { cause, .. } => cause,
            other => io::Error::other(other),
        })
    })
}

impl Workbench {
    /// The newest first.
    pub fn experiments(&mut self) -> Vec<Listing> {
        let shown = self.shown.as_ref().map(|shown| shown.path().to_owned());
        let baseline = self.baseline.path().map(Path::to_owned);
        let mut paths: Vec<_> = workspace::experiments(&self.root).filter(|path| path.is_file()).collect();
        for path in shown.iter().chain(&baseline) {
            if !paths.contains(path) && path.exists() {
                paths.push(path.clone());
            }
        }
        let listings = paths.into_iter().map(|path| {
            let run = Reader::first_run(&path);
            let is_open = [&shown, &baseline].map(|open| open.as_ref() == Some(&path));
            Listing {
                path: path.to_string_lossy().into_owned(),
                name: path.file_stem().unwrap_or_default().to_string_lossy().into_owned(),
                started: run.as_ref().map_or(0, |run| run.started / 1_000_000),
                description: match run {
                    Ok(Run { target, command, .. }) => target.unwrap_or_else(|| format::command(&command)),
                    Err(_) if is_open.contains(&true) => "another tool's profile".to_owned(),
                    Err(error) => error.to_string(),
                },
                size: format::value(path.metadata().map_or(0, |it| it.len() as i64), Unit::Bytes),
                is_live: is_being_written(&path),
                is_shown: is_open[0],
                is_baseline: is_open[1],
            }
        });
        let mut listings: Vec<_> = listings.collect();
        listings.sort_by(|a, b| (b.started, &b.name).cmp(&(a.started, &a.name)));
        listings
    }

    /// Returns the file that it made, if any.
    pub fn file(&mut self, filing: Filing) -> Result<Option<PathBuf>, Error> {
        self.refresh();
        self.changed = true;
        let made = match filing {
            Filing::Merge { paths } => return self.merge(&paths).map(Some),
            Filing::Rename { path, name } => Some(self.rename(&self.own(&path)?, name.trim())?),
            Filing::SaveAs { path, to, replace } => {
                Some(save_as(&self.root.join(path), self.root.join(to), replace)?)
            }
            Filing::Delete { path } => {
                let path = self.own(&path)?;
                fs::remove_file(&path).map_err(failure("delete", &path))?;
                self.baseline.follow(&path, None);
                None
            }
        };
        // A file under a new name is no new recording, to be shown in place of the one that is.
        self.arrivals.newest(&self.root);
        self.share_baseline(None);
        self.refresh();
        Ok(made)
    }

    fn merge(&mut self, paths: &[PathBuf]) -> Result<PathBuf, Error> {
        if paths.len() < 2 {
            return Err(FilingError::TooFew.into());
        }
        let inputs: Vec<_> = paths.iter().map(|path| self.root.join(path)).collect();
        let output = workspace::next_output(&self.root, "merged").map_err(failure("write to", &self.root))?;
        merge(&inputs, &output, &self.root)?;
        self.refresh();
        Ok(output)
    }

    fn rename(&mut self, path: &Path, name: &str) -> Result<PathBuf, Error> {
        let name = name.strip_suffix(&format!(".{EXTENSION}")).unwrap_or(name);
        if name.is_empty() || name.starts_with('.') || name.contains(|it: char| it == '/' || it.is_control())
        {
            return Err(FilingError::Name.into());
        }
        let to = path.with_file_name(format!("{name}.{EXTENSION}"));
        if to != path && to.symlink_metadata().is_ok() {
            return Err(FilingError::Taken(to).into());
        }
        fs::rename(path, &to).map_err(failure("rename", path))?;
        self.baseline.follow(path, Some(&to));
        if self.shown.as_ref().is_some_and(|shown| shown.path() == path) {
            self.show(&to)?;
        }
        Ok(to)
    }

    /// Only finished files in the workspace's own folder are renamed or deleted.
    fn own(&self, path: &Path) -> Result<PathBuf, FilingError> {
        let wanted = self.root.join(path);
        let is_it = |path: &PathBuf| {
            path.file_name() == wanted.file_name() && path.parent().map(real) == wanted.parent().map(real)
        };
        match workspace::experiments(&self.root).find(is_it) {
            Some(path) if is_being_written(&path) => Err(FilingError::Live(path)),
            found => found.ok_or(FilingError::Outside(wanted)),
        }
    }
}

fn save_as(path: &Path, to: PathBuf, replace: bool) -> Result<PathBuf, Error> {
    Reader::first_run(path)?;
    if !replace && to.symlink_metadata().is_ok() {
        return Err(FilingError::Taken(to).into());
    }
    put(&to, |draft| fs::copy(path, draft).map(drop))?;
    Ok(to)
}

/// Has `write` make a hidden file beside `path`, and moves it there.
fn put(path: &Path, write: impl FnOnce(&Path) -> io::Result<()>) -> Result<(), FilingError> {
    Writer::check_replaceable(path)?;
    let beside = path.parent().filter(|folder| *folder != Path::new("")).unwrap_or(Path::new("."));
    let written = tempfile::tempdir_in(beside).and_then(|folder| {
        let draft = folder.path().join("draft");
        write(&draft)?;
        fs::rename(draft, path)
    });
    written.map_err(|cause| failure("write", path)(cause.kind().into()))
}

fn failure(action: &'static str, path: &Path) -> impl FnOnce(io::Error) -> FilingError {
    move |cause| FilingError::Io { action, path: path.to_owned(), cause }
}
