//! Go's main packages, and its packages' tests and benchmarks.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::building::{BuildError, Builder};
use super::tokens::Language;
use super::{Found, Kind, Recipe, Role, Tree, folder_with, marks, relative, stem, tree, words};
use crate::config::Target;

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Package {
    /// Its folder, or the one file that it is.
    pub(super) path: PathBuf,
    name: String,
    is_tested: bool,
}

pub(super) fn find(tree: &Tree) -> Vec<Found> {
    let (mut seen, mut all) = (BTreeSet::new(), vec![]);
    for path in tree.ending("go").filter(|path| !stem(path).starts_with('_')) {
        let Some(folder) = path.parent().filter(|&it| !seen.contains(&(it, is_test(path)))) else { continue };
        let text = tree::text(path);
        // One file speaks for its package.
        if !is_apart(&text) && seen.insert((folder, is_test(path))) {
            all.extend(package(&tree.root, path, &text).filter(|it| it.path == folder));
        }
    }
    all.into_iter().map(|package| package.found(&tree.root)).collect()
}

pub(super) fn owner(root: &Path, path: &Path) -> Option<Found> {
    Some(package(root, path, &tree::text(path))?.found(root))
}

impl Package {
    pub(super) fn build(
        &self,
        builder: &mut Builder,
        case: Option<&str>,
        options: &[String],
    ) -> Result<Target, BuildError> {
        let suffix = if self.is_tested { ".test" } else { "" };
        let program = builder.folder("go", &self.path)?.join(format!("{}{suffix}", self.name));
        let (folder, what) = match self.path.parent().filter(|_| self.path.is_file()) {
            Some(folder) => (folder, &*self.path),
            None => (&*self.path, Path::new(".")),
        };
        let mut go = Command::new("go");
        go.current_dir(folder).args(if self.is_tested { &["test", "-c"][..] } else { &["build"] });
        // GOFLAGS may ask for paths that lead to no source.
        go.args(["-trimpath=false", "-buildvcs=false", "-o"]).arg(&program);
        builder.run(go.args(options).arg(what))?;
        let args = match case.filter(|_| self.is_tested).map(|case| (case, format!("^{case}$"))) {
            Some((case, only)) if case.starts_with("Benchmark") => {
                words(["-test.run=^$", "-test.bench", &only])
            }
            Some((_, only)) => words(["-test.v", "-test.run", &only]),
            None => vec![],
        };
        let cwd = if self.is_tested { folder.to_owned() } else { PathBuf::new() };
        Ok(Target { program, args, cwd, ..Target::default() })
    }

    pub(super) fn is(&self, path: &Path, is_tested: bool) -> bool {
        self.is_tested == is_tested
            && (self.path == path || (path.is_file() && path.parent() == Some(&self.path)))
    }

    fn found(self, root: &Path) -> Found {
        let place = relative(root, &self.path);
        let (name, detail, role) = match self.is_tested {
            _ if self.path.is_file() => (format!("./{place}"), "Go program".to_owned(), Role::Main),
            true => (format!("test:{}", self.name), format!("tests of the package in {place}"), Role::Test),
            false => (self.name.clone(), format!("main package in {place}"), Role::Main),
        };
        Found::new(name, Kind::Go, detail, role, Recipe::Go(self))
    }
}

/// `None` for a library's own file, which is nothing to run.
fn package(root: &Path, path: &Path, text: &str) -> Option<Package> {
    let (folder, is_tested) = (path.parent()?, is_test(path));
    (is_tested || marks::package(text, Language::Go)? == "main").then_some(())?;
    let Some(module) = folder_with(root, path, &["go.mod"]).filter(|_| !is_apart(text)) else {
        return (!is_tested).then(|| Package { path: path.to_owned(), name: stem(path), is_tested });
    };
    let name = module_name(module).filter(|_| module == folder);
    let name = name.or_else(|| Some(folder.file_name()?.to_str()?.to_owned()))?;
    Some(Package { path: folder.to_owned(), name, is_tested })
}

/// As `go build` names a program: the last part of the module's path that is no version.
fn module_name(module: &Path) -> Option<String> {
    let text = tree::text(&module.join("go.mod"));
    let path = text.lines().find_map(|line| line.trim().strip_prefix("module")?.split_whitespace().next())?;
    let is_version = |part: &str| part.strip_prefix('v').is_some_and(|number| number.parse::<u32>().is_ok());
    Some(crate::workspace::stem(path.trim_matches('"').rsplit('/').find(|part| !is_version(part))?))
}

fn is_test(path: &Path) -> bool {
    stem(path).ends_with("_test")
}

fn is_apart(text: &str) -> bool {
    text.lines().take(40).any(|line| matches!(line.trim(), "//go:build ignore" | "// +build ignore"))
}
