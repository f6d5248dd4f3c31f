//! Finds dlets: in the workspace, then in the user's configuration folder, then built in.

use std::fmt;
use std::path::{Path, PathBuf};

use crate::error::unknown;
use crate::file;
use crate::program::position_in;
use crate::{Dlet, Error, PAGE_FAULTS, Probe, Setting, Source};

/// Where a workspace keeps its dlets, below its root.
pub const WORKSPACE_FOLDER: &str = "dlets";

pub struct Catalog {
    folders: Vec<PathBuf>,
    counters: Vec<String>,
    precise: Vec<String>,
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
        Self::with_folders([workspace_root.join(WORKSPACE_FOLDER)].into_iter().chain(users).collect())
    }

    /// Looks in these folders in order, and then among the built-in dlets.
    pub fn with_folders(folders: Vec<PathBuf>) -> Self {
        Self { folders, counters: vec![PAGE_FAULTS.to_owned()], precise: vec![PAGE_FAULTS.to_owned()] }
    }

    /// Says what [`select`](Self::select) puts for `{counter}`: each of `counters`, but in a probe of memory
    /// accesses page faults and each of `precise`. Without this, both are page faults alone.
    pub fn counting(mut self, counters: &[String], precise: &[String]) -> Self {
        self.counters.clear();
        for (names, known) in [(counters, &mut self.counters), (precise, &mut self.precise)] {
            names.iter().for_each(|name| _ = position_in(known, name.clone()));
        }
        self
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
            if chosen.iter().all(|(earlier, _)| *earlier != entry) {
                let dlet = entry.load(&[])?;
                chosen.push((entry, dlet));
            }
        }
        for setting in settings {
            if !chosen.iter().any(|(entry, dlet)| entry.takes(setting, &dlet.name)) {
                let names: Vec<_> = chosen.iter().map(|(_, dlet)| dlet.name.as_str()).collect();
                let cause =
                    format!("`{}` is not among the chosen instruments ({})", setting.dlet, names.join(", "));
                return Err(setting.refused(cause));
            }
        }
        let has_memory = chosen.iter().any(|(_, dlet)| is_for_each_precise_counter(dlet));
        let mut instances: Vec<(&Entry, Dlet)> = vec![];
        for (entry, plain) in &chosen {
            for counter in self.counters_for(plain, has_memory) {
                let dlet = entry.instance(plain, settings, counter)?;
                if let Some((first, what)) =
                    instances.iter().find_map(|(at, other)| Some((at, clash(other, &dlet)?)))
                {
                    return Err(Error::Clash { first: first.to_string(), second: entry.to_string(), what });
                }
                instances.push((entry, dlet));
            }
        }
        Ok(instances.into_iter().map(|(_, dlet)| dlet).collect())
    }

    /// One for each time that the dlet is used. A counter that comes with addresses is not counted again.
    fn counters_for(&self, dlet: &Dlet, has_memory: bool) -> Vec<&str> {
        let is_counted = |name: &&String| has_memory && self.precise.contains(name);
        if is_for_each_precise_counter(dlet) {
            self.precise.iter().map(String::as_str).collect()
        } else if dlet.is_for_each_counter {
            self.counters.iter().filter(|name| !is_counted(name)).map(String::as_str).collect()
        } else {
            vec![PAGE_FAULTS]
        }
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
        let plain = Dlet::compile(&self.text()?, &self.to_string(), &[])?;
        self.instance(&plain, settings, PAGE_FAULTS)
    }

    /// `plain` is the dlet with no settings.
    fn instance(&self, plain: &Dlet, settings: &[Setting], counter: &str) -> Result<Dlet, Error> {
        let own: Vec<_> = settings.iter().filter(|setting| self.takes(setting, &plain.name)).collect();
        if own.is_empty() && !plain.is_for_each_counter {
            return Ok(plain.clone());
        }
        Dlet::for_counter(&plain.kind.dlet, &self.to_string(), &own, counter)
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

const BUILT_IN: [(&str, &str); 16] = [
    ("clock", include_str!("../../../dlets/clock.toml")),
    ("waits", include_str!("../../../dlets/waits.toml")),
    ("io", include_str!("../../../dlets/io.toml")),
    ("heap", include_str!("../../../dlets/heap.toml")),
    ("locks", include_str!("../../../dlets/locks.toml")),
    ("counters", include_str!("../../../dlets/counters.toml")),
    ("memory", include_str!("../../../dlets/memory.toml")),
    ("kernel", include_str!("../../../dlets/kernel.toml")),
    ("syscalls", include_str!("../../../dlets/syscalls.toml")),
    ("java-objects", include_str!("../../../dlets/java-objects.toml")),
    ("calls", include_str!("../../../dlets/calls.toml")),
    ("line-counts", include_str!("../../../dlets/line-counts.toml")),
    ("exceptions", include_str!("../../../dlets/exceptions.toml")),
    ("sqlite", include_str!("../../../dlets/sqlite.toml")),
    ("spawns", include_str!("../../../dlets/spawns.toml")),
    ("lookups", include_str!("../../../dlets/lookups.toml")),
];

/// A folder that is missing, or closed to this user, holds no dlets.
fn entries_in(folder: &Path) -> impl Iterator<Item = Entry> + use<> {
    let paths = std::fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    paths.filter(|path| path.extension().is_some_and(|end| end == "toml") && path.is_file()).map(Entry::at)
}

fn is_for_each_precise_counter(dlet: &Dlet) -> bool {
    let is_of_memory = |probe: &Probe| matches!(probe.source, Source::MemoryAccesses { .. });
    dlet.is_for_each_counter && dlet.probes.iter().any(is_of_memory)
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
