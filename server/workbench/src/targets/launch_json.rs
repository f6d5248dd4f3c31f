//! The entries of `.vscode/launch.json` that start a program, with their `preLaunchTask` as the build.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::{Found, Kind, Recipe, lone, tree, words};
use crate::config::Target;

/// An entry that names one of the `projects`' targets is built as that is. One that needs what only the
/// editor knows, such as `${file}` or `${input:…}`, is left out.
pub(super) fn find(root: &Path, projects: &[Found]) -> Vec<Found> {
    let entries = read(root, "launch.json", "configurations");
    entries.iter().filter_map(|entry| Entry { root, entry }.found(projects)).collect()
}

struct Entry<'a> {
    root: &'a Path,
    entry: &'a Value,
}

impl Entry<'_> {
    fn found(&self, projects: &[Found]) -> Option<Found> {
        let entry = self.entry;
        (entry["request"] == "launch").then_some(())?;
        let name = format!("launch:{}", entry["name"].as_str()?);
        let cwd = self.text("cwd")?.map(|cwd| self.root.join(cwd).components().collect()).unwrap_or_default();
        let mut settings = Target { args: self.list("args")?, cwd, env: self.env()?, ..Target::default() };
        settings.instruments = self.list("instruments")?;
        if let Some(built) = projects.iter().find(|found| self.names(found)) {
            return Some(Found {
                typed: super::by_name(&name),
                name,
                kind: Kind::Launch,
                settings,
                ..built.clone()
            });
        }
        let program = self.text("program")?;
        let mut command = match entry["type"].as_str()? {
            "python" | "debugpy" => {
                let python = self.text("python")?.or_else(|| lone::python(self.root));
                let module = || Some(words(["-m", entry["module"].as_str()?]));
                [vec![python.unwrap_or("python3".into())], program.map(|it| vec![it]).or_else(module)?]
                    .concat()
            }
            "node" | "pwa-node" => {
                let node = self.text("runtimeExecutable")?.unwrap_or("node".into());
                let rest = [self.list("runtimeArgs")?, Vec::from_iter(program)].concat();
                [vec![node], Some(rest).filter(|rest| !rest.is_empty())?].concat()
            }
            "coreclr" => ["dotnet".to_owned()].into_iter().chain([program?]).collect(),
            "go" if entry["mode"] != "exec" => return None,
            _ => vec![program?],
        };
        settings.program = command.remove(0).into();
        settings.args.splice(..0, command);
        settings.build = self.build();
        let settings = settings.resolve(self.root);
        Some(Found {
            settings: settings.clone(),
            ..Found::given(&name, Kind::Launch, settings.command_line(self.root))
        })
    }

    fn names(&self, found: &Found) -> bool {
        let entry = self.entry;
        match &found.recipe {
            Recipe::Cargo(krate) => {
                let cargo = if entry["cargo"].is_array() { &entry["cargo"] } else { &entry["cargo"]["args"] };
                let args: Vec<_> = cargo.as_array().into_iter().flatten().filter_map(Value::as_str).collect();
                let args: Vec<_> = args.iter().flat_map(|word| word.splitn(2, '=')).collect();
                let is_test = args.first().is_some_and(|&verb| verb == "test" || verb == "bench");
                let filter = &entry["cargo"]["filter"];
                let filtered = filter["kind"].as_str().zip(filter["name"].as_str());
                let flagged = args.windows(2).map(|pair| (pair[0].trim_start_matches('-'), pair[1]));
                is_test == (found.role >= super::Role::Benchmark)
                    && flagged.chain(filtered).any(|(table, name)| krate.is(table, name))
            }
            Recipe::Go(package) if entry["type"] == "go" => {
                self.text("program").flatten().is_some_and(|program| {
                    package.is(
                        &self.root.join(program).components().collect::<PathBuf>(),
                        entry["mode"] == "test",
                    )
                })
            }
            Recipe::Jvm(_) => {
                entry["mainClass"].as_str().and_then(|it| it.rsplit('/').next()) == Some(&found.name)
            }
            _ => false,
        }
    }

    /// The task's command line, if it is one that a shell can run.
    fn build(&self) -> Option<String> {
        let label = self.entry["preLaunchTask"].as_str()?;
        let tasks = read(self.root, "tasks.json", "tasks");
        let is_it = |task: &&Value| match label {
            "${defaultBuildTask}" => task["group"]["kind"] == "build" && task["group"]["isDefault"] == true,
            _ => task["label"] == label,
        };
        let task = Entry { root: self.root, entry: tasks.iter().find(is_it)? };
        let command = match (task.entry["type"].as_str()?, task.text("command")??) {
            ("shell", line) => line,
            ("process" | "cppbuild", program) => shell_words::quote(&program).into_owned(),
            _ => return None,
        };
        let folder = Entry { root: self.root, entry: &task.entry["options"] }.text("cwd")?;
        let change =
            folder.map(|folder| format!("cd {} && ", shell_words::quote(&folder))).unwrap_or_default();
        Some(format!("{change}{command} {}", shell_words::join(task.list("args")?)))
    }

    /// `None` if it has a variable that is not known here, and `Some(None)` if there is no such key.
    fn text(&self, key: &str) -> Option<Option<String>> {
        self.entry[key].as_str().map_or(Some(None), |text| self.expand(text).map(Some))
    }

    fn list(&self, key: &str) -> Option<Vec<String>> {
        match &self.entry[key] {
            Value::String(line) => shell_words::split(line).ok()?.iter().map(|it| self.expand(it)).collect(),
            list => list.as_array().into_iter().flatten().map(|word| self.expand(word.as_str()?)).collect(),
        }
    }

    /// Debuggers write it as a table, as `NAME=VALUE`s, or as pairs.
    fn env(&self) -> Option<BTreeMap<String, String>> {
        let table = self.entry["env"].as_object().into_iter().flatten();
        let table = table.filter_map(|(name, value)| Some((name.as_str(), value.as_str()?)));
        let lists = ["env", "environment"].into_iter().filter_map(|key| self.entry[key].as_array()).flatten();
        let listed = lists.filter_map(|item| match item.as_str() {
            Some(assignment) => assignment.split_once('='),
            None => item["name"].as_str().zip(item["value"].as_str()),
        });
        table.chain(listed).map(|(name, value)| Some((name.to_owned(), self.expand(value)?))).collect()
    }

    fn expand(&self, text: &str) -> Option<String> {
        let mut parts = text.split("${");
        let mut expanded = parts.next()?.to_owned();
        for part in parts {
            let (name, after) = part.split_once('}')?;
            let value = match name {
                "workspaceFolder" | "workspaceRoot" | "cwd" => self.root.to_str()?.to_owned(),
                "workspaceFolderBasename" => self.root.file_name()?.to_str()?.to_owned(),
                "userHome" => std::env::home_dir()?.to_str()?.to_owned(),
                "pathSeparator" | "/" => "/".to_owned(),
                _ => std::env::var(name.strip_prefix("env:")?).unwrap_or_default(),
            };
            expanded.extend([&value, after]);
        }
        Some(expanded)
    }
}

/// With what each entry says for Linux in place.
fn read(root: &Path, file: &str, key: &str) -> Vec<Value> {
    let text = tree::text(&root.join(".vscode").join(file));
    let parsed = jsonc_parser::parse_to_serde_value::<Value>(&text, &Default::default()).unwrap_or_default();
    let entries = parsed[key].as_array().into_iter().flatten().filter_map(Value::as_object);
    let merged = entries.map(|entry| {
        let linux = entry.get("linux").and_then(Value::as_object).cloned().unwrap_or_default();
        entry.clone().into_iter().chain(linux).collect()
    });
    merged.collect()
}
