//! CMake's executables: from the file API's replies where a build folder has some, else from the
//! `add_executable` calls that can be read without running CMake. The build always asks the file API.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;

use super::building::{BuildError, Builder};
use super::{Found, Kind, Recipe, Role, Tree, folders_with, lone, path_name, relative, tree};
use crate::config::Target;
use crate::watch::Stamp;

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Executable {
    /// `None` if it is known only by a source.
    name: Option<String>,
    pub(super) declared_in: PathBuf,
    pub(super) sources: Vec<PathBuf>,
}

pub(super) fn find(tree: &Tree) -> Vec<Found> {
    let mut all = vec![];
    let mut replied: HashMap<PathBuf, Stamp> = HashMap::new();
    let own = fs::read_dir(crate::workspace::builds(&tree.root).join(TOOL)).into_iter().flatten().flatten();
    let folders = own.map(|entry| entry.path()).chain(build_folders(tree));
    for reply in
        folders.filter_map(|folder| Reply::read(&folder)).filter(|it| it.project.starts_with(&tree.root))
    {
        let stamp = replied.entry(reply.project).or_insert(reply.stamp);
        *stamp = std::cmp::max_by_key(*stamp, reply.stamp, |stamp| stamp.modified);
        all.extend(reply.executables.into_iter().map(|(executable, _)| executable));
    }
    let mut variables: HashMap<&Path, HashMap<String, Vec<String>>> = HashMap::new();
    for (path, folder) in tree.named(LISTS).filter_map(|path| Some((path, path.parent()?))) {
        let mut known =
            folder.ancestors().find_map(|above| variables.get(above)).cloned().unwrap_or_default();
        let declared = declarations(folder, &tree::text(path), &mut known);
        variables.insert(folder, known);
        let reply = folder.ancestors().find_map(|above| replied.get(above));
        if reply.zip(Stamp::of(path)).is_none_or(|(reply, lists)| reply.modified < lists.modified) {
            all.extend(declared);
        }
    }
    let mut seen = std::collections::HashSet::new();
    all.retain(|it| {
        it.declared_in.join(LISTS).is_file() && seen.insert((it.name.clone(), it.declared_in.clone()))
    });
    all.into_iter().filter_map(|executable| executable.found(&tree.root)).collect()
}

pub(super) fn owner(root: &Path, path: &Path) -> Option<Found> {
    let declared_in = folders_with(root, path, &[LISTS]).next()?.to_owned();
    Executable { name: None, declared_in, sources: vec![path.to_owned()] }.found(root)
}

impl Executable {
    pub(super) fn build(
        &self,
        builder: &mut Builder,
        case: Option<&str>,
        options: &[String],
    ) -> Result<Target, BuildError> {
        let (root, lists) = (builder.root, self.declared_in.join(LISTS));
        let above: Vec<_> = folders_with(root, &lists, &[LISTS]).collect();
        let mut known = vec![];
        // The outermost project, unless this part of the tree is a project apart.
        for (index, project) in above.into_iter().rev().enumerate() {
            if index > 0 && !calls(&tree::text(&project.join(LISTS))).iter().any(|call| call[0] == "project")
            {
                continue;
            }
            let folder = builder.folder(TOOL, project)?;
            configure(builder, project, &folder, options)?;
            for (executable, program) in Reply::read(&folder).into_iter().flat_map(|it| it.executables) {
                let name = executable.name.clone().unwrap_or_default();
                if self.is(&executable) {
                    let mut cmake = Command::new(TOOL);
                    let jobs = std::thread::available_parallelism().map_or(1, usize::from).to_string();
                    cmake.arg("--build").arg(&folder).args(["--config", BUILD_TYPE, "--target", &name]);
                    builder.run(cmake.args(["--parallel", &jobs]))?;
                    let args = lone::filter(&executable.sources, case)?;
                    let is_test =
                        executable.role(root) == Role::Test && folder.join("CTestTestfile.cmake").exists();
                    let cwd = is_test
                        .then(|| test_folder(builder, &folder, &program))
                        .flatten()
                        .unwrap_or_default();
                    return Ok(Target { program, args, cwd, ..Target::default() });
                }
                known.push(name);
            }
        }
        let wanted = self.name.clone().unwrap_or_else(|| format!("of {}", relative(root, &self.sources[0])));
        known.truncate(10);
        Err(BuildError::Missing(format!(
            "CMake makes no executable {wanted} as configured (it makes: {}); if an option turns it on, add -DOPTION=ON to the target's `build-options` in dlight.toml",
            if known.is_empty() { "none".to_owned() } else { known.join(", ") }
        )))
    }

    fn is(&self, other: &Self) -> bool {
        match self.name {
            Some(_) => (&self.name, &self.declared_in) == (&other.name, &other.declared_in),
            None => other.sources.contains(&self.sources[0]),
        }
    }

    /// CMake does not say, but names and folders mostly do.
    fn role(&self, root: &Path) -> Role {
        let words = format!("{:?} {}", self.name, relative(root, &self.declared_in)).to_lowercase();
        let roles = [
            ("test", Role::Test),
            ("fuzz", Role::Test),
            ("bench", Role::Benchmark),
            ("example", Role::Example),
        ];
        roles.into_iter().find(|(word, _)| words.contains(word)).map_or(Role::Main, |(_, role)| role)
    }

    fn found(self, root: &Path) -> Option<Found> {
        let name = self.name.clone().or_else(|| path_name(root, self.sources.first()?))?;
        let place = relative(root, &self.declared_in.join(LISTS));
        let role = self.role(root);
        Some(Found::new(name, Kind::Cmake, format!("executable of {place}"), role, Recipe::Cmake(self)))
    }
}

const TOOL: &str = "cmake";
const LISTS: &str = "CMakeLists.txt";
const CACHE: &str = "CMakeCache.txt";
const BUILD_TYPE: &str = "RelWithDebInfo";

/// What the file API says of one build folder.
struct Reply {
    project: PathBuf,
    stamp: Stamp,
    /// With their programs.
    executables: Vec<(Executable, PathBuf)>,
}

impl Reply {
    fn read(folder: &Path) -> Option<Self> {
        let replies = folder.join(".cmake/api/v1/reply");
        let json = |name: &str| serde_json::from_str::<Value>(&tree::text(&replies.join(name))).ok();
        let names = fs::read_dir(&replies).ok()?.flatten().filter_map(|it| it.file_name().into_string().ok());
        let index = names.filter(|name| name.starts_with("index-")).max()?;
        let objects = json(&index)?["objects"].take();
        let model = objects.as_array()?.iter().find(|object| object["kind"] == "codemodel")?;
        let model = json(model["jsonFile"].as_str()?)?;
        let project = fs::canonicalize(model["paths"]["source"].as_str()?).ok()?;
        let configuration =
            model["configurations"].as_array()?.iter().max_by_key(|it| it["name"] == BUILD_TYPE)?;
        let within = |path: &Value| Some(project.join(path.as_str()?).components().collect::<PathBuf>());
        let executables = configuration["targets"].as_array()?.iter().filter_map(|entry| {
            let target = json(entry["jsonFile"].as_str()?).filter(|target| target["type"] == "EXECUTABLE")?;
            let executable = Executable {
                name: Some(target["name"].as_str()?.to_owned()),
                declared_in: within(&target["paths"]["source"])?,
                sources: target["sources"].as_array()?.iter().filter_map(|it| within(&it["path"])).collect(),
            };
            Some((executable, folder.join(target["artifacts"][0]["path"].as_str()?)))
        });
        Some(Self { executables: executables.collect(), stamp: Stamp::of(&replies.join(index))?, project })
    }
}

/// Where CTest would run this program, which is where its data is.
fn test_folder(builder: &mut Builder, folder: &Path, program: &Path) -> Option<PathBuf> {
    let mut ctest = Command::new("ctest");
    let list = builder.ask(ctest.args(["--show-only=json-v1", "-C", BUILD_TYPE]).current_dir(folder)).ok()?;
    let list: Value = serde_json::from_str(&list).ok()?;
    let test =
        list["tests"].as_array()?.iter().find(|test| test["command"][0].as_str() == program.to_str())?;
    let property = test["properties"].as_array()?.iter().find(|it| it["name"] == "WORKING_DIRECTORY")?;
    property["value"].as_str().map(Into::into)
}

fn build_folders(tree: &Tree) -> impl Iterator<Item = PathBuf> {
    tree.others.iter().filter(|path| path.ends_with(CACHE)).filter_map(|path| Some(path.parent()?.to_owned()))
}

fn configure(
    builder: &mut Builder,
    project: &Path,
    folder: &Path,
    options: &[String],
) -> Result<(), BuildError> {
    // CMake refuses a cache that was made elsewhere, as it is once the workspace has moved.
    if cache(folder).get("CMAKE_CACHEFILE_DIR").is_some_and(|(_, made_in)| Path::new(made_in) != folder) {
        fs::remove_dir_all(folder)?;
    }
    let query = folder.join(".cmake/api/v1/query/client-dlight");
    fs::create_dir_all(&query)?;
    fs::write(query.join("codemodel-v2"), "")?;
    let mut settings = users_settings(builder.root, project);
    // For a project that insists on a build type of its own.
    for (name, variable) in [("CMAKE_C_FLAGS", "CFLAGS"), ("CMAKE_CXX_FLAGS", "CXXFLAGS")] {
        let usual = || ("STRING".to_owned(), std::env::var(variable).unwrap_or_default());
        settings.entry(name.to_owned()).or_insert_with(usual).1.push_str(" -g");
    }
    let mut cmake = Command::new(TOOL);
    cmake.arg("-S").arg(project).arg("-B").arg(folder).args(["--no-warn-unused-cli", "-Wno-dev"]);
    cmake.args(settings.iter().map(|(name, (kind, value))| format!("-D{name}:{kind}={value}")));
    builder.run(cmake.arg(format!("-DCMAKE_BUILD_TYPE={BUILD_TYPE}")).args(options))
}

/// The options, compilers and search paths of the build folder that the user configured last.
fn users_settings(root: &Path, project: &Path) -> HashMap<String, (String, String)> {
    let tree = Tree::read(root);
    let caches = build_folders(&tree).map(|folder| (Stamp::of(&folder.join(CACHE)), cache(&folder)));
    let of_project = caches.filter(|(_, cache)| {
        cache
            .get("CMAKE_HOME_DIRECTORY")
            .is_some_and(|(_, it)| fs::canonicalize(it).is_ok_and(|it| it == project))
    });
    let newest = of_project.max_by_key(|(stamp, _)| stamp.map(|stamp| stamp.modified));
    let mut settings = newest.map(|(_, cache)| cache).unwrap_or_default();
    let folder = settings.get("CMAKE_CACHEFILE_DIR").map(|(_, path)| path.clone());
    settings.retain(|name, (kind, value)| {
        let is_wanted = match name.strip_prefix("CMAKE_") {
            Some("TOOLCHAIN_FILE" | "PREFIX_PATH" | "MODULE_PATH" | "POLICY_VERSION_MINIMUM") => return true,
            Some(rest) => rest.split_once('_').is_some_and(|(language, what)| {
                matches!(language, "C" | "CXX") && matches!(what, "COMPILER" | "FLAGS" | "STANDARD")
            }),
            None => !matches!(kind.as_str(), "INTERNAL" | "STATIC"),
        };
        is_wanted && !value.ends_with("NOTFOUND") && !folder.as_ref().is_some_and(|it| value.contains(it))
    });
    settings
}

/// Each entry's type and value.
fn cache(folder: &Path) -> HashMap<String, (String, String)> {
    let text = tree::text(&folder.join(CACHE));
    let entries = text.lines().filter(|line| !line.starts_with(['#', '/', '"'])).filter_map(|line| {
        let (key, value) = line.split_once('=')?;
        let (name, kind) = key.split_once(':')?;
        Some((name.to_owned(), (kind.to_owned(), value.to_owned())))
    });
    entries.collect()
}

/// Those whose names are plain, or made of variables that `project` and `set` give.
fn declarations(folder: &Path, text: &str, variables: &mut HashMap<String, Vec<String>>) -> Vec<Executable> {
    let (mut all, mut in_function) = (vec![], false);
    variables.insert("CMAKE_CURRENT_SOURCE_DIR".to_owned(), vec![".".to_owned()]);
    for call in calls(text) {
        let args: Vec<_> = call[1..].iter().flat_map(|word| expand(word, variables)).take(4096).collect();
        match (call[0].as_str(), &args[..]) {
            ("function" | "macro", _) => in_function = true,
            ("endfunction" | "endmacro", _) => in_function = false,
            _ if in_function => {}
            ("project", [name, ..]) => drop(variables.insert("PROJECT_NAME".to_owned(), vec![name.clone()])),
            // A few lines that double a variable would otherwise fill the memory.
            ("set", [name, values @ ..]) if variables.len() < 2000 && args.join(" ").len() < 8192 => {
                variables.insert(name.clone(), values.to_vec());
            }
            ("add_executable", [_, kind, ..]) if kind == "IMPORTED" || kind == "ALIAS" => {}
            ("add_executable", [name, sources @ ..]) if !name.contains('$') => all.push(Executable {
                name: Some(name.clone()),
                declared_in: folder.to_owned(),
                sources: sources
                    .iter()
                    .filter_map(|source| folder.join(source).canonicalize().ok())
                    .collect(),
            }),
            _ => {}
        }
    }
    all
}

/// What is not known stays as it is.
fn expand(word: &str, variables: &HashMap<String, Vec<String>>) -> Vec<String> {
    let known = word.split_once("${").filter(|_| word.len() < 256).and_then(|(before, rest)| {
        let (name, after) = rest.split_once('}')?;
        Some((before, variables.get(name)?, after))
    });
    match known {
        Some((before, values, after)) => {
            values.iter().map(|value| format!("{before}{value}{after}")).collect()
        }
        None => vec![word.to_owned()],
    }
}

/// Each command's name, in lower case, and its arguments.
fn calls(text: &str) -> Vec<Vec<String>> {
    let (mut calls, mut words, mut depth, mut rest) = (vec![], Vec::<String>::new(), 0usize, text);
    while let Some(first) = rest.chars().next() {
        let up_to =
            |end: &str, from: usize| rest[from..].find(end).map_or(rest.len(), |it| from + it + end.len());
        let size = match first {
            '#' if rest.starts_with("#[[") => up_to("]]", 3),
            '#' => up_to("\n", 1),
            '(' | ')' => {
                depth = if first == '(' { depth + 1 } else { depth.saturating_sub(1) };
                calls.extend((depth == 0 && !words.is_empty()).then(|| std::mem::take(&mut words)));
                1
            }
            _ if first.is_whitespace() => first.len_utf8(),
            _ => {
                let is_end = |letter: char| letter.is_whitespace() || "()#".contains(letter);
                let closing = |(index, _): &(usize, _)| *index > 0 && !rest[..*index].ends_with('\\');
                let size = match first {
                    '"' => rest.match_indices('"').find(closing).map(|(index, _)| index + 1),
                    _ => rest.find(is_end),
                };
                let word = &rest[..size.unwrap_or(rest.len())];
                match depth {
                    0 => words = vec![word.to_lowercase()],
                    _ => words.push(word.trim_matches('"').to_owned()),
                }
                word.len()
            }
        };
        rest = &rest[size..];
    }
    calls
}
