//! Tells the user's code from that of libraries.

use dlight_experiment::{Experiment, FileId, Frame, Location, ModuleId};

use crate::runtimes;

pub(crate) struct Ownership {
    /// For each file.
    files: Vec<Origin>,
    /// For each module: whether it is a main program that never meets code from the user's sources.
    programs: Vec<bool>,
    /// For each module: whether it is a runtime that runs others' code.
    pub engines: Vec<bool>,
}

#[derive(Clone, Copy, PartialEq)]
enum Origin {
    User,
    /// A standard library's, compiled into its callers.
    Toolchain,
    Other,
}

/// Where build tools keep others' sources.
const DEPENDENCY_FOLDERS: [&str; 7] =
    ["node_modules", ".cache", ".cargo", ".rustup", "_deps", "site-packages", "vcpkg_installed"];
const TOOLCHAIN_PATHS: [&str; 5] =
    ["/rustc/", "/rust/deps/", "/lib/rustlib/", "/usr/include/", "/include/c++/"];
const TOOLCHAIN_NAMESPACES: [&str; 6] =
    ["std::", "core::", "alloc::", "hashbrown::", "__gnu_cxx::", "__rustc::"];

impl Ownership {
    pub fn new(experiment: &Experiment, roots: &[String]) -> Self {
        let recorded = experiment.runs.iter().flat_map(|run| &run.run.roots);
        let mut roots: Vec<_> = if roots.is_empty() { recorded.collect() } else { roots.iter().collect() };
        roots.sort();
        roots.dedup();
        let files = experiment.files.iter().map(|file| origin(&file.path, &roots)).collect();
        let programs = experiment.modules.iter().map(runtimes::is_program).collect();
        let mut ownership = Self { files, programs, engines: runtimes::engines(experiment) };
        for program in experiment.processes.iter().filter_map(|process| process.program) {
            ownership.programs[program.index()] = true;
        }
        runtimes::drop_launchers(experiment, &mut ownership.programs);
        ownership.drop_programs_with_sources(experiment);
        ownership
    }

    pub fn has_sources(&self) -> bool {
        self.files.contains(&Origin::User)
    }

    /// `frame` is `None` for a location that is not resolved.
    pub fn is_users(&self, experiment: &Experiment, location: &Location, frame: Option<Frame>) -> bool {
        let Some(frame) = frame else { return self.programs[location.module.index()] };
        let in_program = self.programs[experiment.functions[frame.function].module.index()];
        self.has_source(experiment, frame)
            || in_program
                && match frame.line.or(experiment.functions[frame.function].line) {
                    Some(line) => self.files[line.file.index()] != Origin::Toolchain,
                    None => !is_toolchains(&experiment.functions[frame.function].name),
                }
    }

    /// Whether a frame of the user's in this module may show a line of this file.
    pub fn shows_file(&self, module: ModuleId, file: FileId) -> bool {
        match self.files[file.index()] {
            Origin::User => true,
            Origin::Toolchain => false,
            Origin::Other => self.programs[module.index()],
        }
    }

    fn has_source(&self, experiment: &Experiment, frame: Frame) -> bool {
        let mut lines = frame.line.into_iter().chain(experiment.functions[frame.function].line);
        lines.any(|line| self.files[line.file.index()] == Origin::User)
    }

    /// A program has the user's code if it holds some, or is on a stack that leads to some, as an
    /// interpreter is with the user's extension.
    fn drop_programs_with_sources(&mut self, experiment: &Experiment) {
        let has_source =
            |location: &Location| location.frames.iter().any(|&frame| self.has_source(experiment, frame));
        let users: Vec<_> = experiment.locations.iter().map(has_source).collect();
        let mut in_use = vec![false; self.programs.len()];
        for (location, _) in experiment.locations.iter().zip(&users).filter(|(_, users)| **users) {
            self.programs[location.module.index()] = false;
        }
        experiment.locations.iter().for_each(|location| in_use[location.module.index()] = true);
        if !users.contains(&true) || !self.programs.iter().zip(in_use).any(|(program, used)| *program && used)
        {
            return;
        }
        let mut leads = vec![false; experiment.stacks.len()];
        for (stack, node) in experiment.stacks.iter().enumerate().skip(1).rev() {
            if leads[stack] || users[node.location.index()] {
                leads[node.parent.index()] = true;
                self.programs[experiment.locations[node.location].module.index()] = false;
            }
        }
    }
}

fn origin(path: &str, roots: &[&String]) -> Origin {
    let is_toolchain = |path: &str| TOOLCHAIN_PATHS.iter().any(|part| path.contains(part));
    let mut below = roots.iter().filter_map(|root| path.strip_prefix(root.trim_end_matches('/')));
    if below
        .any(|rest| rest.starts_with('/') && !is_dependency(rest) && !(rest == path && is_toolchain(path)))
    {
        Origin::User
    } else if is_toolchain(path) {
        Origin::Toolchain
    } else {
        Origin::Other
    }
}

/// `path` starts at a root. Further down, `target` is as likely to be a compiler's back end as Cargo's
/// folder, so there it needs Cargo's layout.
fn is_dependency(path: &str) -> bool {
    path.starts_with("/target/")
        || path
            .split_once("/target/")
            .is_some_and(|(_, rest)| rest.contains("/build/") && rest.contains("/out/"))
        || path.split('/').any(|folder| DEPENDENCY_FOLDERS.contains(&folder))
}

/// For functions without debug information, whose names are all there is to go by.
fn is_toolchains(name: &str) -> bool {
    // A Rust thread's own code starts in this function, and is often inlined into it.
    if name.contains("__rust_begin_short_backtrace") {
        return false;
    }
    let name = name.trim_start_matches('<');
    name == "_start" || TOOLCHAIN_NAMESPACES.iter().any(|namespace| name.starts_with(namespace))
}
