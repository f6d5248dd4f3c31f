//! Finds the program as a shell would, and makes its arguments and environment.

use std::ffi::{CString, OsStr, OsString};
use std::io::Read;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use dlight_wire::launch::{self, FirstLibrary, Obstacle, PRELOAD};
use dlight_wire::sys;
use nix::unistd::{AccessFlags, access};

use crate::system::launch::Command;
use crate::{Error, Plan};

pub struct Program {
    pub path: PathBuf,
    pub verdict: Result<FirstLibrary, Obstacle>,
    arguments: Vec<OsString>,
}

impl Program {
    pub fn find(plan: &Plan, has_kernel_engine: bool) -> Result<Self, Error> {
        std::fs::metadata(plan.cwd.join(".")).map_err(|cause| Error::Cwd(plan.cwd.clone(), cause))?;
        let name = plan.command.first().map_or(OsStr::new(""), OsString::as_os_str);
        let search = environment(plan)
            .find(|(key, _)| key == "PATH")
            .map_or("/usr/bin:/bin".into(), |(_, value)| value);
        let mut candidates: Vec<_> = match name.as_bytes().contains(&b'/') {
            true => vec![plan.cwd.join(name)],
            false => std::env::split_paths(&search)
                .map(|folder| plan.cwd.join(folder).join(name))
                .filter(|path| path.is_file())
                .collect(),
        };
        candidates.sort_by_key(|path| access(path, AccessFlags::X_OK).is_err());
        let path = candidates.into_iter().next().filter(|path| !matches!(path.try_exists(), Ok(false)));
        let path = path.ok_or_else(|| Error::NotFound(name.to_string_lossy().into()))?;
        // A script sees the path that it was run by.
        let path =
            if name.as_bytes().contains(&b'/') { (path, PathBuf::from(name)) } else { (path.clone(), path) };
        Self::examine(path, plan.command.clone(), has_kernel_engine)
    }

    /// With an `agent`, the environment brings it in and leads it to the `ring`.
    pub fn command(&self, plan: &Plan, agent: Option<&Path>, ring: &[u8]) -> Result<Command, Error> {
        let mut entries: Vec<_> =
            environment(plan).map(|(key, value)| [key.as_bytes(), b"=", value.as_bytes()].concat()).collect();
        if let (Ok(first), Some(agent)) = (&self.verdict, agent) {
            let own = entries.iter().rev().find_map(|entry| entry.strip_prefix(PRELOAD)).unwrap_or_default();
            let preload = launch::preload_entry(own, first, agent.as_os_str().as_bytes()).concat();
            entries.extend([preload, ring.to_vec()]);
        }
        let strings = |list: Vec<Vec<u8>>| list.into_iter().map(CString::new).collect::<Result<Vec<_>, _>>();
        let command = || {
            Ok::<_, std::ffi::NulError>(Command {
                path: CString::new(self.path.as_os_str().as_bytes())?,
                arguments: strings(self.arguments.iter().cloned().map(OsString::into_vec).collect())?,
                environment: strings(entries)?,
                cwd: plan.cwd.clone(),
            })
        };
        command().map_err(|_| self.cannot_run("an argument or variable holds a NUL"))
    }

    pub fn cannot_run(&self, cause: impl ToString) -> Error {
        Error::CannotRun { program: self.path.display().to_string(), cause: cause.to_string() }
    }

    fn examine(
        (full, path): (PathBuf, PathBuf),
        arguments: Vec<OsString>,
        has_kernel_engine: bool,
    ) -> Result<Self, Error> {
        let text = CString::new(full.as_os_str().as_bytes()).unwrap_or_default();
        let program = Self {
            verdict: launch::inspect(libc::AT_FDCWD, sys::input(text.as_c_str()), has_kernel_engine),
            path,
            arguments,
        };
        if full.is_dir() {
            return Err(program.cannot_run("it is a folder"));
        }
        match access(&full, AccessFlags::X_OK) {
            Err(nix::Error::EACCES) if full.exists() => {
                return Err(program.cannot_run("it is not executable; try chmod +x"));
            }
            Err(cause) => return Err(program.cannot_run(cause.desc())),
            Ok(()) => {}
        }
        let mut start = vec![];
        if program.verdict.as_ref().is_err_and(|obstacle| *obstacle == Obstacle::NotElf)
            && std::fs::File::open(&full).and_then(|file| file.take(256).read_to_end(&mut start)).is_ok()
            && !start.contains(&0)
            && !start.starts_with(b"#!")
        {
            // Text without a `#!` line is a shell script.
            let arguments = ["/bin/sh".into(), program.path.into()]
                .into_iter()
                .chain(program.arguments.into_iter().skip(1));
            return Self::examine(
                ("/bin/sh".into(), "/bin/sh".into()),
                arguments.collect(),
                has_kernel_engine,
            );
        }
        Ok(program)
    }
}

fn environment(plan: &Plan) -> impl Iterator<Item = (OsString, OsString)> {
    let inherited = std::env::vars_os().filter(|(key, _)| plan.env.iter().all(|(added, _)| added != key));
    inherited.chain(plan.env.iter().cloned())
}
