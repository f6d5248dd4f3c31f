//! Keeps the page's layout and colours for the user, as a text that only the page understands.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::{env, fs};

use crate::Error;

/// Empty if there are none.
pub fn load() -> String {
    folder().and_then(|folder| fs::read_to_string(folder.join(FILE)).ok()).unwrap_or_default()
}

pub fn save(text: &str) -> Result<(), Error> {
    let Some(folder) = folder() else { return Ok(()) };
    let replace = || -> io::Result<()> {
        fs::create_dir_all(&folder)?;
        let mut draft = tempfile::NamedTempFile::new_in(&folder)?;
        draft.write_all(text.as_bytes())?;
        Ok(draft.persist(folder.join(FILE)).map(drop)?)
    };
    replace().map_err(|cause| Error::Output { folder: folder.clone(), cause })
}

const FILE: &str = "page.json";

fn folder() -> Option<PathBuf> {
    let state = env::var_os("XDG_STATE_HOME").map(PathBuf::from).filter(|path| Path::is_absolute(path));
    Some(state.or_else(|| Some(env::home_dir()?.join(".local/state")))?.join("dlight"))
}
