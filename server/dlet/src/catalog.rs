//! Finds dlets: in the workspace, then in the user's configuration folder, then built in.

use std::fmt;
use std::path::{Path, PathBuf};

use crate::error::unknown;
use crate::file;
use crate::{Dlet, Error, Setting};

pub struct Catalog {
    folders: Vec<PathBuf>,
}

/// A dlet that is yet to be read.
#[derive(Clone, Debug, PartialEq)]
pub struct Entry {
    /// Its file's name, without `.toml`.
    pub name: String,
    pub origin: Origin,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Origin {
    File(PathBuf),
    /// With its text.
    BuiltIn(&'static str),
}

impl Catalog {
    pub fn new(workspace_root: &Path) -> Self {
        let configuration = std::env::var_os("XDG_CONFIG_HOME")
            .map(PathBuf::from)
            .filter(|folder| folder.is_absolute())
            .or_else(|| Some(std::env::home_dir()?.join(".config")));
        let users = configuration.map(|folder| folder.join("dlight/dlets"));
        Self::with_folders([workspace_root.join("dlets")].into_iter().chain(users).collect())
    }

    /// Looks in these folders in order, and then among the built-in dlets.
    pub fn with_folders(folders: Vec<PathBuf>) -> Self {
        Self { folders }
    }

    /// The dlet that each name stands for: the built-in names first, then the rest by name.
    pub fn list(&self) -> Vec<Entry> {
        let built_in =
            BUILT_IN.map(|(name, text)| Entry { name: name.into(), origin: Origin::BuiltIn(text) });
        let mut entries = built_in.to_vec();
        for entry in self.folders.iter().rev().flat_map(|folder| entries_in(folder)) {
            match entries.iter_mut().find(|known| known.name == entry.name) {
                Some(hidden) => *hidden = entry,
                None => entries.push(entry),
            }
        }
        entries[BUILT_IN.len()..].sort_by(|one, other| one.name.cmp(&other.name));
        entries
    }

    /// Anything with a `/` in it, or that ends in `.toml`, is a path.
    pub fn find(&self, name_or_path: &str) -> Result<Entry, Error> {
        if name_or_path.contains('/') || name_or_path.ends_with(".toml") {
            return Ok(Entry::at(name_or_path.into()));
        }
        let entries = self.list();
        entries.iter().find(|entry| entry.name == name_or_path).cloned().ok_or_else(|| {
            let names = entries.iter().map(|entry| entry.name.as_str());
            Error::UnknownInstrument(unknown("instrument", name_or_path, names))
        })
    }

    /// One dlet, with those of the `settings` that are for it.
    pub fn load(&self, name_or_path: &str, settings: &[Setting]) -> Result<Dlet, Error> {
        self.find(name_or_path)?.load(settings)
    }

    /// The instruments of one recording. Every setting must be for one of them, and no two may share a name
    /// or a metric, which would count a cost twice. One that is asked for twice is loaded once.
    pub fn select(
        &self,
        names_or_paths: &[impl AsRef<str>],
        settings: &[Setting],
    ) -> Result<Vec<Dlet>, Error> {
        let mut chosen: Vec<(Entry, Dlet)> = vec![];
        for name_or_path in names_or_paths {
            let entry = self.find(name_or_path.as_ref())?;
            if chosen.iter().any(|(earlier, _)| *earlier == entry) {
                continue;
            }
            let dlet = entry.load(settings)?;
            if let Some((first, what)) =
                chosen.iter().find_map(|(at, other)| Some((at, clash(other, &dlet)?)))
            {
                return Err(Error::Clash { first: first.to_string(), second: entry.to_string(), what });
            }
            chosen.push((entry, dlet));
        }
        for setting in settings {
            if !chosen.iter().any(|(entry, dlet)| entry.takes(setting, &dlet.kind.name)) {
                let names: Vec<_> = chosen.iter().map(|(_, dlet)| dlet.kind.name.as_str()).collect();
                let cause =
                    format!("`{}` is not among the chosen instruments ({})", setting.dlet, names.join(", "));
                return Err(setting.refused(cause));
            }
        }
        Ok(chosen.into_iter().map(|(_, dlet)| dlet).collect())
    }
}

impl Entry {
    pub fn at(path: PathBuf) -> Self {
        let name = path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
        Self { name, origin: Origin::File(path) }
    }

    pub fn text(&self) -> Result<String, Error> {
        match &self.origin {
            Origin::File(path) => file::read(path),
            Origin::BuiltIn(text) => Ok((*text).to_owned()),
        }
    }

    /// The dlet, with those of the `settings` that are for it.
    pub fn load(&self, settings: &[Setting]) -> Result<Dlet, Error> {
        let (text, file) = (self.text()?, self.to_string());
        let plain = Dlet::compile(&text, &file, &[])?;
        let own: Vec<_> = settings.iter().filter(|setting| self.takes(setting, &plain.kind.name)).collect();
        if own.is_empty() { Ok(plain) } else { Dlet::compile(&text, &file, &own) }
    }

    /// A copy often keeps the `name` of its original, so its file's name will do as well.
    fn takes(&self, setting: &Setting, declared_name: &str) -> bool {
        setting.dlet == declared_name || setting.dlet == self.name
    }
}

/// Its path, or a built-in dlet's name.
impl fmt::Display for Entry {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match &self.origin {
            Origin::File(path) => path.display().fmt(formatter),
            Origin::BuiltIn(_) => self.name.fmt(formatter),
        }
    }
}

const BUILT_IN: [(&str, &str); 5] = [
    ("clock", include_str!("../../../dlets/clock.toml")),
    ("waits", include_str!("../../../dlets/waits.toml")),
    ("io", include_str!("../../../dlets/io.toml")),
    ("heap", include_str!("../../../dlets/heap.toml")),
    ("locks", include_str!("../../../dlets/locks.toml")),
];

/// A folder that is missing, or closed to this user, holds no dlets.
fn entries_in(folder: &Path) -> impl Iterator<Item = Entry> + use<> {
    let paths = std::fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    paths.filter(|path| path.extension().is_some_and(|end| end == "toml") && path.is_file()).map(Entry::at)
}

/// What both dlets define, if anything.
fn clash(one: &Dlet, other: &Dlet) -> Option<String> {
    if one.kind.name == other.kind.name {
        return Some(format!("the name `{}`", one.kind.name));
    }
    let is_shared = |name: &&String| other.kind.metrics.iter().any(|metric| metric.name == **name);
    let name = one.kind.metrics.iter().map(|metric| &metric.name).find(is_shared)?;
    Some(format!("the metric `{name}`"))
}
