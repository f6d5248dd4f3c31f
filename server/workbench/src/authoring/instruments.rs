//! Writes dlets for the user: one to start from, and one that traces a function.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use dlight_dlet::{Catalog, WORKSPACE_FOLDER, authoring};

use crate::{Error, workspace};

const USUAL_NAME: &str = "my-instrument";

/// Makes `dlets/NAME.toml` from the template. It replaces no file, and hides no other instrument.
pub fn new_instrument(root: &Path, name: Option<&str>) -> Result<PathBuf, Error> {
    let taken = Catalog::new(root).list();
    let is_free = |name: &str| taken.iter().all(|entry| entry.name != name);
    let name = match name.map(|name| name.trim().trim_end_matches(".toml")).filter(|name| !name.is_empty()) {
        Some(name) if is_free(name) => name.to_owned(),
        Some(name) => {
            return Err(Error::NewInstrument(format!(
                "there is one named `{name}` already; choose another name"
            )));
        }
        None => {
            let numbered = (2..).map(|number| format!("{USUAL_NAME}-{number}"));
            [USUAL_NAME.to_owned()].into_iter().chain(numbered).find(|name| is_free(name)).unwrap_or_default()
        }
    };
    let text = authoring::template(&name).map_err(Error::NewInstrument)?;
    let folder = root.join(WORKSPACE_FOLDER);
    let path = folder.join(format!("{name}.toml"));
    let written =
        fs::create_dir_all(&folder).and_then(|()| File::create_new(&path)?.write_all(text.as_bytes()));
    written.map(|()| path).map_err(|cause| Error::Output { folder, cause })
}

/// The path of a dlet, beside the experiments, that traces the function's calls.
pub fn tracer(root: &Path, function: &str) -> Result<PathBuf, Error> {
    let write = || -> io::Result<PathBuf> {
        let path = workspace::next_output(root, "trace")?.with_file_name("trace.toml");
        // A link left there must not be written through.
        let mut draft = tempfile::NamedTempFile::new_in(root.join(workspace::FOLDER))?;
        draft.write_all(authoring::tracer(function).as_bytes())?;
        draft.persist(&path)?;
        Ok(path)
    };
    write().map_err(|cause| Error::Output { folder: root.join(workspace::FOLDER), cause })
}
