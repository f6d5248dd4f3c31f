//! A workspace's targets: those of `dlight.toml`, and those that its files declare.
//!
//! Discovery only reads files. Tools such as Cargo run in [`Found::build`], which the recorder alone calls.

mod building;
mod cargo;
mod cmake;
mod go;
mod jvm;
mod launch_json;
mod lone;
mod marks;
mod programs;
mod tokens;
mod tree;

use std::cell::OnceCell;
use std::path::{Path, PathBuf};

pub use building::BuildError;
pub(crate) use building::BuildLog;
pub use marks::Role;
pub(crate) use tree::{Tree, is_source};

use self::building::Builder;
use crate::config::{Config, ConfigError, Target};

/// The tree is searched when a question first needs it.
pub struct Targets<'a> {
    root: &'a Path,
    config: &'a Config,
    discovered: OnceCell<Vec<Found>>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Found {
    pub name: String,
    pub kind: Kind,
    /// What it is or what it runs, in a line.
    pub detail: String,
    /// What the user has said of it. The build supplies the rest.
    pub settings: Target,
    /// What stands for it on a command line: its program, or its name as the `base`.
    pub typed: Target,
    recipe: Recipe,
    /// The one test or benchmark to run.
    case: Option<String>,
    role: Role,
}

/// Where a target comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Saved,
    File,
    Cargo,
    Cmake,
    Go,
    Maven,
    Gradle,
    Launch,
    Executable,
}

/// A place in a source file from which a recording can start.
#[derive(Clone, Debug, PartialEq)]
pub struct Start {
    /// Counted from 0.
    pub line: u32,
    pub role: Role,
    /// `None` for a `main` whose program only the user can name.
    pub target: Option<String>,
}

/// How a target gets its program. Equal recipes are one target, whatever they are called.
#[derive(Clone, Debug, PartialEq)]
enum Recipe {
    /// The settings name it.
    Given,
    Cargo(cargo::Crate),
    Cmake(cmake::Executable),
    Go(go::Package),
    Jvm(jvm::Class),
    Lone(lone::Source),
}

impl<'a> Targets<'a> {
    pub fn discover(root: &'a Path, config: &'a Config) -> Self {
        Self { root, config, discovered: OnceCell::new() }
    }

    /// The best first. `current` is the file that the user is looking at.
    pub fn list(&self, current: Option<&Path>) -> Vec<Found> {
        let saved = self.config.targets.keys().map(|name| {
            let faulty = |error: ConfigError| Found::given(name, Kind::Saved, error.to_string());
            self.get(name).unwrap_or_else(faulty)
        });
        let mut all: Vec<_> = saved.collect();
        let current = current.and_then(|path| self.at(path));
        let current = current.map(|found| Found { kind: Kind::File, ..found });
        let first = all.len() + 1;
        for found in current.into_iter().chain(self.discovered().iter().cloned()) {
            if !all.iter().take(first).any(|other| other.name == found.name) {
                all.push(found);
            }
        }
        all
    }

    pub fn names(&self) -> Vec<String> {
        self.list(None).into_iter().map(|found| found.name).collect()
    }

    /// By a listed name, an unambiguous short form of one, or a file's path; `#CASE` picks one test of it.
    pub fn get(&self, name: &str) -> Result<Found, ConfigError> {
        if let Some(found) = self.saved(name) {
            return found;
        }
        let found = self.undeclared(name).ok_or_else(|| self.unknown(name))?;
        self.saved(&found.name).unwrap_or(Ok(found))
    }

    /// The program that this file is, or starts.
    pub fn at(&self, path: &Path) -> Option<Found> {
        let has_main = marks::of_file(path).iter().any(|mark| mark.case.is_none());
        self.get(&path_name(self.root, path)?).ok().filter(|_| has_main || lone::is_script(path))
    }

    /// The one program that the workspace's build files declare, if there is just one.
    pub fn only_program(&self) -> Option<&Found> {
        let is_program = |found: &&Found| found.role == Role::Main && found.kind < Kind::Launch;
        let mut programs = self.discovered().iter().filter(is_program);
        programs.next().filter(|_| programs.next().is_none())
    }

    /// The discovered target that a typed command line starts with, if that has to be built or interpreted.
    pub(crate) fn base_of(&self, typed: &Target) -> Option<String> {
        let name = typed.program.to_str()?;
        // `sort` is the system's, however many a `bench:sort` there is.
        let found = self.undeclared(name).filter(|found| found.name == name || name.contains(['/', ':']))?;
        (found.recipe != Recipe::Given || found.kind == Kind::Launch).then_some(found.name)
    }

    fn saved(&self, name: &str) -> Option<Result<Found, ConfigError>> {
        let (key, saved) = self.config.targets.get_key_value(name).or_else(|| {
            let whole = self.config.targets.get_key_value(name.split_once('#')?.0);
            whole.filter(|(_, saved)| saved.base.is_some())
        })?;
        let mut own = Found::given(name, Kind::Saved, saved.command_line(self.root));
        if name == key {
            own.typed = saved.clone();
        }
        let Some(base) = &saved.base else { return Some(Ok(Found { settings: saved.clone(), ..own })) };
        let found = self.undeclared(&format!("{base}{}", &name[key.len()..])).map(|found| Found {
            detail: if *base == *key && saved.args.is_empty() { found.detail } else { own.detail },
            settings: saved.clone().over(found.settings),
            name: own.name,
            kind: own.kind,
            typed: own.typed,
            ..found
        });
        let names = || self.discovered().iter().map(|found| found.name.as_str());
        Some(found.ok_or_else(|| self.config.baseless(self.root, key, names())))
    }

    /// Without regard to `dlight.toml`.
    fn undeclared(&self, name: &str) -> Option<Found> {
        self.named(name).or_else(|| self.of_file(name, None)).or_else(|| {
            name.match_indices('#').find_map(|(index, _)| {
                let (whole, case) = (&name[..index], &name[index + 1..]);
                self.named(whole).map_or_else(|| self.of_file(whole, Some(case)), |found| found.only(case))
            })
        })
    }

    fn named(&self, name: &str) -> Option<Found> {
        let all = self.discovered();
        let is_short_for = |found: &&Found| {
            let before = found.name.strip_suffix(name).unwrap_or_default();
            before.ends_with([':', '/']) || (before.ends_with('.') && matches!(found.recipe, Recipe::Jvm(_)))
        };
        let mut shortened = all.iter().filter(is_short_for);
        let exact = all.iter().find(|found| found.name == name);
        exact.or_else(|| shortened.next().filter(|_| shortened.next().is_none())).cloned()
    }

    /// Under the name that the list has for it, so that its settings and its earlier runs are found.
    fn of_file(&self, name: &str, case: Option<&str>) -> Option<Found> {
        let path: PathBuf = self.root.join(name).components().collect();
        if !path.is_file() {
            // Go's users name a package by its folder.
            let is_it =
                |it: &&Found| matches!(&it.recipe, Recipe::Go(package) if package.is(&path, case.is_some()));
            let found = self.discovered().iter().find(is_it).filter(|_| !name.is_empty())?.clone();
            return match case {
                Some(case) => found.only(case),
                None => Some(found),
            };
        }
        let (own, case) = owner(self.root, &path, case)?;
        let is_it = |listed: &&Found| match (&listed.recipe, &own.recipe) {
            (Recipe::Cmake(listed), Recipe::Cmake(_)) => listed.sources.contains(&path),
            (listed, own) => listed == own && *own != Recipe::Given,
        };
        let listed = self.discovered().iter().find(is_it).cloned();
        match (case, listed) {
            (None, listed) => Some(listed.unwrap_or(own)),
            (Some(case), Some(listed)) => listed.only(&case),
            (Some(case), None) => own.only(&case),
        }
    }

    fn discovered(&self) -> &[Found] {
        self.discovered.get_or_init(|| {
            let tree = Tree::read(self.root);
            let projects = [cargo::find, cmake::find, go::find, jvm::find];
            let mut all: Vec<_> = projects.into_iter().flat_map(|find| find(&tree)).collect();
            all.sort_by_key(|found| (found.kind, found.role));
            tell_apart(self.root, &mut all);
            let launches = launch_json::find(self.root, &all);
            all.extend(launches.into_iter().chain(programs::find(&tree)));
            all
        })
    }

    fn unknown(&self, name: &str) -> ConfigError {
        ConfigError::UnknownTarget { name: name.to_owned(), known: self.names() }
    }
}

/// Each `main`, test and benchmark of a file that has this text. Only the folders above it are looked at.
pub fn starts(root: &Path, path: &Path, text: &str) -> Vec<Start> {
    let Some(name) = path_name(root, path) else { return vec![] };
    let marks = marks::of_text(path, text);
    // A file's tests all have one owner, and finding it reads files.
    let has_owner = |case: Option<&str>| owner(root, path, case).is_some();
    let owns_cases = marks.iter().find_map(|mark| mark.case.as_deref()).is_some_and(|it| has_owner(Some(it)));
    let starts = marks.into_iter().filter_map(|mark| {
        let target = match mark.case {
            Some(case) => Some(owns_cases.then(|| format!("{name}#{case}"))?),
            None if has_owner(None) => Some(name.clone()),
            None if lone::is_c(path) => None,
            None => return None,
        };
        Some(Start { line: mark.line, role: mark.role, target })
    });
    starts.collect()
}

impl Found {
    pub fn has_build(&self) -> bool {
        self.settings.build.is_some()
            || match &self.recipe {
                Recipe::Given => false,
                Recipe::Lone(source) => source.is_compiled(),
                _ => true,
            }
    }

    /// What to run, once it is built. The tools' output goes to stderr; with `quiet`, only if they fail.
    pub fn build(&self, root: &Path, quiet: bool) -> Result<Target, BuildError> {
        if let Some(ready) = self.ready() {
            return Ok(ready);
        }
        let (case, options) = (self.case.as_deref(), &self.settings.build_options);
        let built = Builder::during(root, &self.name, quiet, |builder| {
            if let Some(line) = &self.settings.build {
                builder.run_line(line)?;
            }
            match &self.recipe {
                Recipe::Given => Ok(Target::default()),
                Recipe::Cargo(krate) => krate.build(builder, case, options),
                Recipe::Cmake(executable) => executable.build(builder, case, options),
                Recipe::Go(package) => package.build(builder, case, options),
                Recipe::Jvm(class) => class.build(builder, case, options),
                Recipe::Lone(source) => source.build(builder, case, options),
            }
        });
        Ok(self.completing(built?).in_folder(root))
    }

    /// What to run, if nothing has to be built first.
    pub fn ready(&self) -> Option<Target> {
        match &self.recipe {
            _ if self.has_build() => None,
            Recipe::Lone(source) => Some(self.completing(source.script(self.case.as_deref()))),
            _ => Some(self.settings.clone()),
        }
    }

    fn completing(&self, built: Target) -> Target {
        let args = [&built.args[..], &self.settings.args].concat();
        Target { args, ..self.settings.clone().over(built) }
    }

    fn given(name: &str, kind: Kind, detail: String) -> Self {
        Self::new(name.to_owned(), kind, detail, Role::Main, Recipe::Given)
    }

    fn new(name: String, kind: Kind, detail: String, role: Role, recipe: Recipe) -> Self {
        Self {
            typed: by_name(&name),
            name,
            kind,
            detail,
            settings: Target::default(),
            recipe,
            case: None,
            role,
        }
    }

    fn only(self, case: &str) -> Option<Self> {
        let (name, detail) = (format!("{}#{case}", self.name), format!("{case} of {}", self.detail));
        (self.recipe != Recipe::Given).then(|| Self {
            typed: by_name(&name),
            name,
            detail,
            case: Some(case.to_owned()),
            ..self
        })
    }
}

impl Kind {
    pub fn title(self) -> &'static str {
        match self {
            Self::Saved => crate::config::FILE,
            Self::File => "Current file",
            Self::Cargo => "Cargo",
            Self::Cmake => "CMake",
            Self::Go => "Go",
            Self::Maven => "Maven",
            Self::Gradle => "Gradle",
            Self::Launch => "launch.json",
            Self::Executable => "Executable",
        }
    }
}

/// The target that a file belongs to, and what that target calls the file's `case`.
fn owner(root: &Path, path: &Path, case: Option<&str>) -> Option<(Found, Option<String>)> {
    let same_case = |found: Found| (found, case.map(str::to_owned));
    let lone = || lone::owner(root, path, case).map(same_case);
    match path.extension().and_then(|extension| extension.to_str()).unwrap_or_default() {
        "rs" if folder_with(root, path, &["Cargo.toml"]).is_some() => cargo::owner(root, path, case),
        "go" => go::owner(root, path).map(same_case),
        "java" => jvm::owner(root, path, case).map(same_case),
        _ if lone::is_c(path) => cmake::owner(root, path).map(same_case).or_else(lone),
        _ => lone(),
    }
}

/// Later namesakes get their folder added.
fn tell_apart(root: &Path, all: &mut [Found]) {
    let mut taken = std::collections::HashSet::new();
    for found in all {
        let place = match &found.recipe {
            Recipe::Cargo(krate) => &krate.source,
            Recipe::Cmake(executable) => &executable.declared_in,
            Recipe::Go(package) => &package.path,
            Recipe::Jvm(class) => &class.module,
            _ => root,
        };
        if !taken.insert(found.name.clone()) {
            found.name = format!("{}@{}", found.name, relative(root, place));
            found.typed = by_name(&found.name);
        }
    }
}

/// The nearest folder above `path`, up to the root, that holds one of these.
fn folder_with<'a>(root: &Path, path: &'a Path, names: &[&str]) -> Option<&'a Path> {
    folders_with(root, path, names).next()
}

fn folders_with<'a>(root: &Path, path: &'a Path, names: &[&str]) -> impl Iterator<Item = &'a Path> {
    let folders = path.ancestors().skip(1).take_while(move |folder| folder.starts_with(root));
    folders.filter(move |folder| names.iter().any(|name| folder.join(name).is_file()))
}

fn by_name(name: &str) -> Target {
    Target { base: Some(name.to_owned()), ..Target::default() }
}

fn path_name(root: &Path, path: &Path) -> Option<String> {
    Some(format!("./{}", path.strip_prefix(root).ok()?.to_str()?))
}

fn relative(root: &Path, path: &Path) -> String {
    let below = path.strip_prefix(root).unwrap_or(path).to_string_lossy();
    if below.is_empty() { ".".to_owned() } else { below.into_owned() }
}

fn stem(path: &Path) -> String {
    path.file_stem().unwrap_or_default().to_string_lossy().into_owned()
}

fn words<const N: usize>(words: [&str; N]) -> Vec<String> {
    words.map(str::to_owned).into()
}
