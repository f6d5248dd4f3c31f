//! The arguments of `launch` and `attach`. Each is read only by the use that needs it, because the others
//! may be a debugger's own.

use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::path::{Path, PathBuf};
use std::sync::mpsc;

use dlight_workbench::config::Target;
use dlight_workbench::{Handle, Options, Subject, workspace};
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::Refusal;

pub struct Arguments<'a> {
    given: &'a Value,
    /// Relative paths start here.
    pub root: PathBuf,
}

impl<'a> Arguments<'a> {
    /// Editors start an adapter in their workspace. One that was started elsewhere goes by `cwd`.
    pub fn new(given: &'a Value) -> Result<Self, Refusal> {
        let mut arguments =
            Self { given, root: workspace::root(&std::env::current_dir().unwrap_or_default()) };
        let path = |name| given[name].as_str().map(|path| arguments.root.join(path));
        let is_inside = |path: PathBuf| {
            arguments.root.parent().is_some()
                && path.canonicalize().unwrap_or(path).starts_with(&arguments.root)
        };
        let is_here = ["program", "cwd"].into_iter().filter_map(path).any(is_inside);
        let cwd = path("cwd").filter(|cwd| !is_here && cwd.is_dir());
        match arguments.get::<PathBuf>("root")?.or(cwd) {
            Some(folder) if !folder.is_dir() => {
                return Err(format!("`root`: {} is no folder", folder.display()).into());
            }
            Some(folder) => arguments.root = workspace::root(&folder),
            None => {}
        }
        Ok(arguments)
    }

    pub fn get<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>, Refusal> {
        serde_json::from_value(self.given[name].clone()).map_err(|cause| format!("`{name}`: {cause}").into())
    }

    pub fn options(&self) -> Result<Options, Refusal> {
        let (instruments, counters) = (self.get("instruments")?, self.get("counters")?);
        Ok(Options { instruments, counters, rate: self.get("rate")?, ..Options::default() })
    }

    /// An editor's process picker gives a text.
    pub fn process(&self) -> Result<Subject, Refusal> {
        let pid = &self.given["pid"];
        let number = pid.as_str().map_or_else(|| pid.to_string(), str::to_owned).trim().parse::<NonZeroU32>();
        Ok(Subject::Process(number.map_err(|_| "`attach` needs `pid`, the number of a running process")?))
    }

    /// What to launch: what is given, else what the Record button would.
    pub fn subject(&self, dlight: &Path) -> Result<Subject, Refusal> {
        if let Some(name) = self.get("target")? {
            return Ok(Subject::Saved(name));
        }
        let Some(program) = self.get("program")? else {
            return Ok(self.usual_subject(dlight).ok_or(
                "say what to do: `program` or `target` records, `experiment` replays, and `debugger` profiles between breakpoints",
            )?);
        };
        let env: BTreeMap<String, Option<String>> = self.get("env")?.unwrap_or_default();
        Ok(Subject::Program(Target {
            program,
            args: self.get("args")?.unwrap_or_default(),
            cwd: self.get("cwd")?.unwrap_or_default(),
            env: env.into_iter().filter_map(|(name, value)| Some((name, value?))).collect(),
            ..Target::default()
        }))
    }

    fn usual_subject(&self, dlight: &Path) -> Option<Subject> {
        let (workbench, (sender, answer)) =
            (Handle::start(self.root.clone(), dlight.to_owned(), drop), mpsc::channel());
        workbench.send(move |workbench| drop(sender.send(workbench.likely_subject())));
        workbench.close(|| {});
        answer.recv().ok()?
    }
}
