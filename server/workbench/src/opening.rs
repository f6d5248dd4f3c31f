//! Opens the file that a user names: an experiment, or another tool's profile. Every door comes through here.

use std::path::Path;

use dlight_experiment::{Experiment, ReadError, Reader};
use dlight_formats::Search;

use crate::Error;
use crate::config::Config;

/// The sources of another tool's profile are looked for in the workspace at `root`.
pub fn open(path: &Path, root: &Path) -> Result<(Reader, Experiment), Error> {
    match Reader::open(path) {
        Err(ReadError::Foreign(_)) if path.is_file() => {
            let experiment = dlight_formats::import(path, &search(root)?)?.into_experiment(path)?;
            Ok((Reader::finished(path)?, experiment))
        }
        opened => Ok(opened?),
    }
}

/// Where the workspace's sources are.
pub fn search(root: &Path) -> Result<Search, Error> {
    let Config { source_roots, source_maps, .. } = Config::load(root)?;
    Ok(Search { roots: [root.to_owned()].into_iter().chain(source_roots).collect(), maps: source_maps })
}
