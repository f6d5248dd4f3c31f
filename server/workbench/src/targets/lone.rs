//! A file that is a program by itself: a script, or a C, C++ or Rust source outside any project.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::building::{BuildError, Builder};
use super::{Found, Kind, Recipe, Role, folder_with, marks, path_name, programs, stem, tree, words};
use crate::config::Target;

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Source {
    path: PathBuf,
    root: PathBuf,
    /// Empty for a source that is compiled.
    interpreter: Vec<String>,
}

pub(super) fn owner(root: &Path, path: &Path, case: Option<&str>) -> Option<Found> {
    let is_compiled = is_c(path) || extension(path) == "rs";
    let interpreter = match is_compiled {
        // One file of such a project would not link.
        true if folder_with(root, path, &OTHER_BUILDS).is_some() => return None,
        true => vec![],
        false => match interpreter(root, path) {
            Some(interpreter) => interpreter,
            None => return programs::at(root, path).filter(|_| case.is_none()),
        },
    };
    let detail = match &interpreter[..] {
        [] => "compiled by itself".to_owned(),
        words => format!("run by {}", shell_words::join(words)),
    };
    let source = Source { path: path.to_owned(), root: root.to_owned(), interpreter };
    Some(Found::new(path_name(root, path)?, Kind::File, detail, Role::Main, Recipe::Lone(source)))
}

pub(super) fn is_c(path: &Path) -> bool {
    matches!(extension(path), "c" | "cc" | "cpp" | "cxx" | "c++" | "C")
}

pub(super) fn is_script(path: &Path) -> bool {
    interpreter(path, path).is_some()
}

/// The arguments that make a C++ program of these sources run only this case.
pub(super) fn filter(sources: &[PathBuf], case: Option<&str>) -> Result<Vec<String>, BuildError> {
    let Some(case) = case else { return Ok(vec![]) };
    let mut marks = sources.iter().flat_map(|source| marks::of_file(source));
    let mark = marks.find(|mark| mark.case.as_deref() == Some(case));
    let filter = mark.and_then(|mark| mark.filter).ok_or_else(|| no_case(case))?;
    // doctest has Catch2's macros, and not its command line.
    let is_doctest = !filter.starts_with("--") && sources.iter().any(|it| tree::text(it).contains("doctest"));
    Ok(vec![if is_doctest { format!("--test-case={filter}") } else { filter }])
}

pub(super) fn no_case(case: &str) -> BuildError {
    BuildError::Missing(format!("there is no test or benchmark `{case}`; save the file, or correct the name"))
}

impl Source {
    pub(super) fn is_compiled(&self) -> bool {
        self.interpreter.is_empty()
    }

    pub(super) fn build(
        &self,
        builder: &mut Builder,
        case: Option<&str>,
        options: &[String],
    ) -> Result<Target, BuildError> {
        if !self.is_compiled() {
            return Ok(self.script(case));
        }
        let program = builder.folder("lone", &self.path)?.join(stem(&self.path));
        let c_flags = words(["-O2", "-pthread", "-lm"]);
        let (compiler, flags, args) = match (extension(&self.path), case) {
            ("rs", None) => ("rustc", words(["-O", "--edition=2021"]), vec![]),
            ("rs", Some(case)) => {
                ("rustc", words(["-O", "--edition=2021", "--test"]), words(["--exact", "--nocapture", case]))
            }
            ("c", _) => ("cc", c_flags, vec![]),
            _ => ("c++", c_flags, filter(std::slice::from_ref(&self.path), case)?),
        };
        let mut command = Command::new(compiler);
        command.current_dir(builder.root).arg(&self.path).arg("-g").args(flags).arg("-o").arg(&program);
        builder.run(command.args(options))?;
        Ok(Target { program, args, ..Target::default() })
    }

    pub(super) fn script(&self, case: Option<&str>) -> Target {
        let (path, mut args) = (self.path.to_string_lossy(), self.interpreter.clone());
        let program = args.remove(0).into();
        match case {
            Some(case) => args.extend(words(["-m", "pytest", &format!("{path}::{case}")])),
            None => args.push(path.into_owned()),
        }
        Target { program, args, cwd: self.root.clone(), ..Target::default() }
    }
}

/// The workspace's own, if it has a virtual environment.
pub(super) fn python(root: &Path) -> Option<String> {
    let own = [".venv", "venv"].map(|folder| root.join(folder).join("bin/python"));
    own.into_iter().find(|path| path.is_file())?.into_os_string().into_string().ok()
}

const OTHER_BUILDS: [&str; 8] = [
    "Makefile",
    "makefile",
    "GNUmakefile",
    "Makefile.am",
    "Makefile.in",
    "meson.build",
    "BUILD.bazel",
    "BUILD",
];

fn extension(path: &Path) -> &str {
    path.extension().and_then(|extension| extension.to_str()).unwrap_or_default()
}

fn interpreter(root: &Path, path: &Path) -> Option<Vec<String>> {
    let mut start = vec![];
    File::open(Some(path).filter(|path| path.is_file())?).ok()?.take(256).read_to_end(&mut start).ok()?;
    let start = encoding_rs::UTF_8.decode(&start).0;
    let declared =
        start.lines().next().and_then(|line| line.strip_prefix("#!")).filter(|it| it.contains('/'));
    let usual = match extension(path) {
        "py" if python(root).is_some() => return python(root).map(|python| vec![python]),
        "py" => Some("python3"),
        "js" | "mjs" | "cjs" => Some("node"),
        "sh" => Some("sh"),
        "bash" => Some("bash"),
        "rb" => Some("ruby"),
        "pl" => Some("perl"),
        _ => None,
    };
    // Without `env`, a missing interpreter is found missing before anything starts.
    let words = declared.or(usual)?.split_whitespace().skip_while(|it| it.ends_with("/env") || *it == "-S");
    Some(words.map(str::to_owned).collect::<Vec<_>>()).filter(|words| !words.is_empty())
}
