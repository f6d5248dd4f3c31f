//! Files that are not to outlast the recorder under the name that they start with.

use std::fs;
use std::path::{Path, PathBuf};

use dlight_experiment::{WriteError, Writer};

/// Removes the file if it still has this name.
pub struct Draft(pub PathBuf);

impl Draft {
    /// Starts the experiment that is to go to `path`, under a hidden name. Errors name `path`.
    pub fn experiment_beside(path: &Path) -> Result<(Self, Writer), WriteError> {
        let draft = Self(path.with_file_name(format!(".dlight-{:016x}.tmp", fastrand::u64(..))));
        let writer = Writer::create(&draft.0).map_err(|error| match error {
            WriteError::Io { cause, .. } => WriteError::Io { path: path.to_owned(), cause },
            other => other,
        })?;
        Ok((draft, writer))
    }
}

impl Drop for Draft {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.0);
    }
}
