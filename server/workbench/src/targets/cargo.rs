//! Cargo's binaries, examples, tests and benches. They are read from the manifests by Cargo's own rules,
//! because `cargo metadata` may run the workspace's code and fetch a toolchain.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value as Json;
use toml::{Table, Value};

use super::building::{BuildError, Builder};
use super::tokens::{self, Language, start_with};
use super::{Found, Kind, Recipe, Role, Tree, folder_with, marks, relative, stem, tree, words};
use crate::config::Target;
use crate::documents::real;

/// A profile of its own keeps `target/release` as the user built it.
pub(super) const PROFILE: &str = "dlight";

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Crate {
    pub(super) source: PathBuf,
    folder: PathBuf,
    /// The manifest's table for it: `lib`, `bin`, `example`, `test` or `bench`.
    table: &'static str,
    name: String,
    features: Vec<String>,
    has_harness: bool,
    /// Whether it is built for its tests.
    is_tested: bool,
}

pub(super) fn find(tree: &Tree) -> Vec<Found> {
    let packages = tree.named("Cargo.toml").filter_map(|manifest| manifest.parent());
    let crates = packages.flat_map(|folder| {
        let mut all = crates(folder);
        let unit = all.iter().find(|it| matches!(it.table, "lib" | "bin")).cloned().map(Crate::tested);
        all.retain(|it| it.table != "lib");
        all.into_iter().chain(unit)
    });
    crates.map(|krate| krate.found(&tree.root)).collect()
}

/// A case gets the path of the file's module before it.
pub(super) fn owner(root: &Path, path: &Path, case: Option<&str>) -> Option<(Found, Option<String>)> {
    let folder = folder_with(root, path, &["Cargo.toml"])?;
    let mut all = crates(folder);
    // A member may name a source outside its own folder.
    if all.is_empty() {
        all = members(folder).iter().flat_map(|member| crates(member)).collect();
    }
    let own = all.iter().find(|it| it.source == path).map(|krate| (krate, vec![]));
    let Some(case) = case else {
        return own.filter(|(it, _)| it.table != "lib").map(|(krate, _)| (krate.clone().found(root), None));
    };
    let (krate, mut modules) = own.or_else(|| {
        let holders = all.iter().rev().filter_map(|krate| Some((krate, krate.modules_to(path)?)));
        holders.max_by_key(|(krate, modules)| (krate.declares(modules), std::cmp::Reverse(modules.len())))
    })?;
    modules.retain(|_| krate.has_harness);
    modules.push(case.to_owned());
    Some((krate.clone().tested().found(root), Some(modules.join("::"))))
}

impl Crate {
    pub(super) fn build(
        &self,
        builder: &mut Builder,
        case: Option<&str>,
        options: &[String],
    ) -> Result<Target, BuildError> {
        let mut cargo = Command::new("cargo");
        cargo.current_dir(&self.folder).args(if self.is_tested {
            &["test", "--no-run"][..]
        } else {
            &["build"]
        });
        cargo.arg("--manifest-path").arg(self.folder.join("Cargo.toml")).arg(format!("--profile={PROFILE}"));
        for setting in ["inherits='release'", "debug=true", "strip=false"] {
            cargo.arg(format!("--config=profile.{PROFILE}.{setting}"));
        }
        cargo.arg(if self.table == "lib" {
            "--lib".to_owned()
        } else {
            format!("--{}={}", self.table, self.name)
        });
        cargo.args(self.features.iter().map(|feature| format!("--features={feature}")));
        let messages = builder.ask(cargo.arg("--message-format=json-render-diagnostics").args(options))?;
        let program = self.artifact(&messages).ok_or_else(|| {
            BuildError::Missing(format!("Cargo built no program of {}", self.source.display()))
        })?;
        let args = match case {
            _ if !self.is_tested => vec![],
            _ if !self.has_harness => self.own_harness(case),
            Some(case) => self.select(builder, &program, case)?,
            None => words(["--bench"]).into_iter().filter(|_| self.table == "bench").collect(),
        };
        let env = [("CARGO_MANIFEST_DIR".to_owned(), self.folder.to_string_lossy().into_owned())].into();
        let cwd = if self.is_tested { self.folder.clone() } else { PathBuf::new() };
        Ok(Target { program, args, cwd, env, ..Target::default() })
    }

    pub(super) fn is(&self, table: &str, name: &str) -> bool {
        self.table == table && self.name.replace('-', "_") == name.replace('-', "_")
    }

    fn tested(self) -> Self {
        Self { is_tested: true, ..self }
    }

    fn found(self, root: &Path) -> Found {
        let (prefix, what, role) = match (self.table, self.is_tested) {
            ("bin", false) => ("", "binary", Role::Main),
            ("example", false) => ("example:", "example", Role::Example),
            ("test", _) => ("test:", "tests", Role::Test),
            ("bench", _) => ("bench:", "benchmarks", Role::Benchmark),
            _ => ("unit:", "unit tests", Role::Test),
        };
        let detail = format!("{what} of {}", relative(root, &self.source));
        Found::new(format!("{prefix}{}", self.name), Kind::Cargo, detail, role, Recipe::Cargo(self))
    }

    /// The path of the module that a file would be in this crate.
    fn modules_to(&self, path: &Path) -> Option<Vec<String>> {
        let below = path.strip_prefix(self.source.parent()?).ok()?.with_extension("");
        Some(below.iter().map(|part| part.to_string_lossy().into_owned()).filter(|it| it != "mod").collect())
    }

    fn declares(&self, modules: &[String]) -> bool {
        let (text, pattern) =
            (tree::text(&self.source), format!("mod {}", modules.first().map_or("", |it| it)));
        tokens::split(&text, Language::Rust).windows(2).any(|pair| start_with(pair, &pattern))
    }

    fn artifact(&self, messages: &str) -> Option<PathBuf> {
        let messages = messages.lines().filter_map(|line| serde_json::from_str::<Json>(line).ok());
        let is_it = |message: &Json| {
            let target = &message["target"];
            let source = target["src_path"].as_str().and_then(|path| fs::canonicalize(path).ok());
            source == self.source.canonicalize().ok() && message["executable"].is_string()
        };
        let best =
            messages.filter(is_it).max_by_key(|message| message["profile"]["test"] == self.is_tested)?;
        best["executable"].as_str().map(Into::into)
    }

    /// Asks the program for the case's name, which `#[path]` and macros hide from the source.
    fn select(&self, builder: &mut Builder, program: &Path, case: &str) -> Result<Vec<String>, BuildError> {
        let list = builder.ask(Command::new(program).arg("--list").current_dir(&self.folder))?;
        let listed: Vec<_> = list.lines().filter_map(|line| line.rsplit_once(": ")).collect();
        let endings = [0].into_iter().chain(case.match_indices("::").map(|(index, _)| index + 2));
        let mut choices = endings.flat_map(|start| [(&case[start..], true), (&case[start..], false)]).map(
            |(ending, is_whole)| {
                let is_it = |name: &str| match is_whole {
                    true => name == ending || name.starts_with(&format!("{ending}::")),
                    false => name.ends_with(&format!("::{ending}")),
                };
                listed.iter().filter(|(name, _)| is_it(name)).collect::<Vec<_>>()
            },
        );
        let chosen = choices.find(|chosen| !chosen.is_empty()).ok_or_else(|| {
            BuildError::Missing(format!(
                "{} has no test `{case}` in this build; if it needs a feature, name that in the target's `build-options`",
                self.name
            ))
        })?;
        let mut args = words(["--exact", "--include-ignored", "--nocapture"]);
        args.extend(chosen.iter().any(|(_, kind)| *kind == "benchmark").then(|| "--bench".to_owned()));
        args.extend(chosen.iter().map(|(name, _)| (*name).to_owned()));
        Ok(args)
    }

    /// Criterion, Divan and their like take `--bench` and a pattern.
    fn own_harness(&self, case: Option<&str>) -> Vec<String> {
        if self.table != "bench" {
            return case.map(str::to_owned).into_iter().collect();
        }
        let mut args = words(["--bench"]);
        // Criterion's statistics would take much of the profile.
        if tree::text(&self.source).contains("criterion") {
            args.extend(words(["--profile-time", "3"]));
        }
        args.extend(case.map(|case| format!("(^|/|::){}($|/|::)", marks::escaped(case))));
        args
    }
}

/// Each with the folder in which Cargo finds its crates unasked, and the key that turns that off.
const TABLES: [(&str, &str, &str); 5] = [
    ("lib", "", "autolib"),
    ("bin", "src/bin", "autobins"),
    ("example", "examples", "autoexamples"),
    ("test", "tests", "autotests"),
    ("bench", "benches", "autobenches"),
];

/// The library first. None for a manifest that is faulty, or only a workspace's.
fn crates(folder: &Path) -> Vec<Crate> {
    let manifest = manifest(folder);
    let Some(package) = manifest.get("package") else { return vec![] };
    let own_name = package.get("name").and_then(Value::as_str).unwrap_or_default();
    let mut all: Vec<Crate> = vec![];
    for (table, place, switch) in TABLES {
        let top = match table {
            "lib" => Some("src/lib.rs"),
            "bin" => Some("src/main.rs"),
            _ => None,
        };
        let top = top.map(|file| (own_name.to_owned(), folder.join(file))).filter(|(_, it)| it.is_file());
        let below = if table == "lib" { vec![] } else { sources_in(&folder.join(place)) };
        let usual: Vec<_> = top.into_iter().chain(below).collect();
        let declared = match manifest.get(table) {
            Some(Value::Array(entries)) => entries.iter().collect(),
            one => Vec::from_iter(one),
        };
        let declared = declared.into_iter().filter_map(|entry| {
            let name = entry.get("name").and_then(Value::as_str).unwrap_or(own_name);
            let given = entry.get("path").and_then(Value::as_str).map(|it| real(&folder.join(it)));
            let usual = || Some(usual.iter().find(|it| it.0 == name || table == "lib")?.1.clone());
            Some((name.to_owned(), given.or_else(usual)?, Some(entry)))
        });
        let is_automatic = package.get(switch) != Some(&Value::Boolean(false));
        let automatic = usual.iter().filter(|_| is_automatic).map(|it| (it.0.clone(), it.1.clone(), None));
        let (first, mut libraries) = (all.len(), vec![]);
        for (name, source, entry) in declared.chain(automatic) {
            let list = |key| entry.and_then(|it| it.get(key)?.as_array()).into_iter().flatten();
            if table == "example" && list("crate-type").any(|kind| kind.as_str() != Some("bin")) {
                libraries.push(source);
            } else if !libraries.contains(&source)
                && !all[first..].iter().any(|it| it.name == name || it.source == source)
            {
                all.push(Crate {
                    features: list("required-features").filter_map(Value::as_str).map(Into::into).collect(),
                    has_harness: entry.and_then(|it| it.get("harness")) != Some(&Value::Boolean(false)),
                    is_tested: matches!(table, "test" | "bench"),
                    folder: folder.to_owned(),
                    source,
                    table,
                    name,
                });
            }
        }
    }
    all
}

fn manifest(folder: &Path) -> Table {
    tree::text(&folder.join("Cargo.toml")).parse().unwrap_or_default()
}

fn members(folder: &Path) -> Vec<PathBuf> {
    let manifest = manifest(folder);
    let listed = manifest.get("workspace").and_then(|it| it.get("members")?.as_array()).into_iter().flatten();
    let members = listed.filter_map(Value::as_str).flat_map(|member| match member.strip_suffix('*') {
        Some(above) => entries(&folder.join(above)).collect(),
        None => vec![folder.join(member)],
    });
    members.collect()
}

fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}

/// `NAME.rs` and `NAME/main.rs`.
fn sources_in(folder: &Path) -> Vec<(String, PathBuf)> {
    let sources = entries(folder).map(|path| match path.extension().is_some_and(|it| it == "rs") {
        true => (stem(&path), path),
        false => (stem(&path), path.join("main.rs")),
    });
    let mut sources: Vec<_> =
        sources.filter(|(name, path)| !name.starts_with('.') && path.is_file()).collect();
    sources.sort();
    sources
}
