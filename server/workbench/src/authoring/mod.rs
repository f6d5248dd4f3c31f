//! Checks dlets and `dlight.toml` as they are typed or saved, and helps to write them.

mod instruments;
mod settings;
mod tracing;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;

pub use dlight_dlet::authoring::{Choice, Choices, Kind, Problem};
use dlight_dlet::{WORKSPACE_FOLDER, authoring};
pub use instruments::{new_instrument, tracer};
pub use tracing::Traceable;

use crate::documents::real;
use crate::watch::Stamp;
use crate::{Event, Text, Workbench, config};

/// One of those files as it is now. It can be asked on any thread.
pub struct Draft {
    pub text: Text,
    /// For `dlight.toml`, the root that it stands in.
    root: Option<PathBuf>,
}

#[derive(Default)]
pub(crate) struct Authoring {
    /// The workspace's dlets, as they were last seen on disk.
    saved: Vec<(PathBuf, Stamp)>,
    /// By real path: the text that was checked last, or `None` to check again, and whether it had problems.
    checked: HashMap<PathBuf, (Option<Rc<Text>>, bool)>,
}

impl Draft {
    /// Those for `dlight.toml` may need a search of the workspace.
    pub fn choices(&self, at: usize) -> Choices {
        match &self.root {
            Some(root) => settings::choices(root, self.text.as_str(), at),
            None => authoring::choices(self.text.as_str(), at),
        }
    }

    fn problems(&self) -> Vec<Problem> {
        match &self.root {
            Some(root) => settings::problems(root, self.text.as_str()),
            None => authoring::problem(self.text.as_str()).into_iter().collect(),
        }
    }
}

impl Workbench {
    /// `None` for any other kind of file.
    pub fn draft(&mut self, path: &Path) -> Option<Draft> {
        let text = self.documents.current(Some(path).filter(|path| is_authored(path))?)?;
        Some(draft(path, &text))
    }

    /// Notices the dlets that were saved, added or removed.
    pub(crate) fn reload_dlets(&mut self) {
        let entries = std::fs::read_dir(self.root.join(WORKSPACE_FOLDER)).into_iter().flatten().flatten();
        let paths = entries.map(|entry| entry.path()).filter(|path| is_authored(path));
        let mut saved: Vec<_> =
            paths.filter_map(|path| Stamp::of(&path).map(|stamp| (path, stamp))).collect();
        saved.sort_by(|one, other| one.0.cmp(&other.0));
        if saved != self.authoring.saved {
            // `dlight.toml` names dlets.
            self.authoring.checked.values_mut().for_each(|(text, _)| *text = None);
            (self.authoring.saved, self.changed) = (saved, true);
        }
    }

    /// Tells of the problems in the open files and the saved dlets that have changed since the last call.
    pub(crate) fn check_drafts(&mut self) {
        let saved = self.authoring.saved.iter().map(|(path, _)| path);
        let paths = saved.chain(self.documents.open_paths()).filter(|path| is_authored(path));
        let paths: HashMap<_, _> = paths.map(|path| (real(path), path.clone())).collect();
        let mut before = std::mem::take(&mut self.authoring.checked);
        for (path, spelled) in paths {
            let Some(text) = self.documents.current(&path) else { continue };
            let (checked, mut has_problems) = before.remove(&path).unwrap_or_default();
            if !checked.is_some_and(|checked| Rc::ptr_eq(&checked, &text)) {
                let draft = draft(&spelled, &text);
                let problems = draft.problems();
                if std::mem::replace(&mut has_problems, !problems.is_empty()) || has_problems {
                    self.tell(Event::Problems { path: path.clone(), text: draft.text, problems });
                }
            }
            self.authoring.checked.insert(path, (Some(text), has_problems));
        }
        for (path, _) in before.into_iter().filter(|(_, (_, had_problems))| *had_problems) {
            self.tell(Event::Problems { path, text: Text::new(String::new()), problems: vec![] });
        }
    }
}

fn is_authored(path: &Path) -> bool {
    path.ends_with(config::FILE)
        || path.extension().is_some_and(|end| end == "toml")
            && path.parent().is_some_and(|it| it.ends_with(WORKSPACE_FOLDER))
}

fn draft(path: &Path, text: &Text) -> Draft {
    Draft {
        text: text.clone(),
        root: path.parent().filter(|_| path.ends_with(config::FILE)).map(Path::to_owned),
    }
}
