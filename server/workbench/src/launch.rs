//! Turns a wish to record into the recorder's command line, after checking what can be checked.

use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::path::{Path, PathBuf};

use crate::config::{Config, Target};
use crate::targets::Targets;
use crate::{Error, processes, workspace};

#[derive(Clone, Debug, PartialEq)]
#[expect(clippy::large_enum_variant, reason = "there are never more than a few")]
pub enum Subject {
    /// By its name among the [`Targets`].
    Saved(String),
    Program(Target),
    Process(NonZeroU32),
}

/// What is left out is the target's own, or the recorder's default.
#[derive(Clone, Debug, Default, PartialEq, serde::Deserialize, serde::Serialize)]
pub struct Options {
    pub instruments: Option<Vec<String>>,
    /// By perf's names.
    pub counters: Option<Vec<String>>,
    pub repeat: Option<NonZeroU32>,
    pub rate: Option<NonZeroU32>,
}

/// How to start a recorder.
#[derive(Clone, Debug, PartialEq)]
pub struct Launch {
    pub command: Vec<String>,
    pub cwd: PathBuf,
    /// Added to the environment.
    pub env: BTreeMap<String, String>,
    pub output: PathBuf,
    /// The subject's, as the list of targets has it.
    pub name: String,
    /// Whether the recorder builds first.
    pub builds: bool,
}

impl Subject {
    pub(crate) fn name(&self) -> String {
        match self {
            Self::Saved(name) => name.clone(),
            Self::Program(target) => workspace::stem(&target.program.to_string_lossy()),
            Self::Process(pid) => format!("pid-{pid}"),
        }
    }
}

impl Launch {
    pub(crate) fn new(
        dlight: &Path,
        root: &Path,
        subject: &Subject,
        options: &Options,
    ) -> Result<Self, Error> {
        let text = |path: &Path| path.to_string_lossy().into_owned();
        let here = Target { cwd: root.to_owned(), ..Target::default() };
        let (mut name, mut builds) = (subject.name(), false);
        let (target, what) = match subject {
            Subject::Saved(given) => {
                let found = Targets::discover(root, &Config::load(root)?).get(given)?;
                (name, builds) = (found.name.clone(), found.has_build());
                (found.ready().unwrap_or(found.settings), vec![format!("--target={name}")])
            }
            Subject::Process(pid) => (here.clone(), vec![format!("--pid={pid}")]),
            Subject::Program(target) => {
                let target = target.clone().resolve(root);
                let what = [&["--".to_owned(), text(&target.program)], &target.args[..]].concat();
                (target, what)
            }
        };
        match subject {
            Subject::Process(pid) if !processes::is_running(*pid) => return Err(Error::NoProcess(*pid)),
            Subject::Process(_) => {}
            _ if builds => {}
            _ => check_runnable(&target)?,
        }
        let chosen = options.instruments.clone().unwrap_or_else(|| target.instruments.clone());
        let instruments = Target { instruments: chosen, ..Target::default() }.resolve(root).instruments;
        crate::instruments::check(root, &instruments)?;

        let output = workspace::next_output(root, &name)
            .map_err(|cause| Error::Output { folder: root.join(workspace::FOLDER), cause })?;
        // The recorder applies a saved target's folder and variables itself.
        let Target { cwd, env, .. } = if matches!(subject, Subject::Saved(_)) { here } else { target };
        let mut command =
            vec![text(dlight), "record".to_owned(), "-o".to_owned(), text(&output).replace('%', "%%")];
        command.extend((cwd != root).then(|| format!("--root={}", root.display())));
        command.extend((!instruments.is_empty()).then(|| format!("--instruments={}", instruments.join(","))));
        command.extend(options.counters.iter().flatten().map(|name| format!("--counter={name}")));
        command.extend(options.repeat.map(|count| format!("--repeat={count}")));
        command.extend(options.rate.map(|rate| format!("--rate={rate}")));
        command.extend(what);
        Ok(Self { command, cwd, env, output, name, builds })
    }
}

/// What to tell the user, if this program was compiled without optimisation.
pub fn unoptimised(program: &Path) -> Option<String> {
    let name = program.file_name()?.display();
    dlight_symbols::is_unoptimised(program).then(|| {
        format!("{name} was compiled without optimisation, so its costs are not those of a release. Record its build system's target, or compile it with -O2 -g (Cargo: --release)")
    })
}

/// A terminal may close on the recorder's own complaint before the user has read it.
pub(crate) fn check_runnable(target: &Target) -> Result<(), Error> {
    let program = || target.program.clone();
    if !target.cwd.is_dir() {
        return Err(Error::NoFolder(target.cwd.clone()));
    }
    let path = target.env.get("PATH").map(Into::into).or_else(|| std::env::var_os("PATH"));
    match which::which_in(&target.program, path, &target.cwd) {
        Ok(_) => Ok(()),
        Err(_) if target.program.is_absolute() && target.program.exists() => {
            Err(Error::NotExecutable(program()))
        }
        Err(_) => Err(Error::NoProgram(program())),
    }
}
