//! Notices changes to `dlight.toml`, `dlets/` and `.dlight/`, and tells which experiments are new.

use std::collections::HashMap;
use std::fs::{File, TryLockError};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use notify::{EventKindMask, RecommendedWatcher, RecursiveMode, Watcher};

use crate::{config, workspace};

/// Watches the root and two folders, and nothing below them.
pub(crate) struct Watch {
    watcher: RecommendedWatcher,
    /// Each as it was when its watch was set.
    folders: [(PathBuf, Option<Stamp>); 2],
}

/// The experiments that have been seen.
#[derive(Default)]
pub(crate) struct Arrivals(HashMap<PathBuf, Stamp>);

/// Changes when a file does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Stamp {
    /// A number alone may be given out again.
    identity: (u64, Option<SystemTime>),
    pub(crate) size: u64,
    pub(crate) modified: SystemTime,
}

impl Watch {
    pub(crate) fn new(root: &Path, wake: impl Fn() + Send + 'static) -> notify::Result<Self> {
        let folders = [workspace::FOLDER, dlight_dlet::WORKSPACE_FOLDER].map(|name| (root.join(name), None));
        let (inside, file) = (folders.clone(), root.join(config::FILE));
        let handler = move |event: notify::Result<notify::Event>| {
            let paths = event.map(|event| event.paths).unwrap_or_default();
            // An event without paths says that others were lost.
            let is_inside = |path: &Path| inside.iter().any(|(folder, _)| path.starts_with(folder));
            if paths.is_empty() || paths.iter().any(|path| *path == file || is_inside(path)) {
                wake();
            }
        };
        // Opening and reading are left out, or our own reads would wake us.
        let kinds = EventKindMask::CORE | EventKindMask::ACCESS_CLOSE;
        let mut watcher =
            RecommendedWatcher::new(handler, notify::Config::default().with_event_kinds(kinds))?;
        watcher.watch(root, RecursiveMode::NonRecursive)?;
        Ok(Self { watcher, folders })
    }

    /// Follows the folders as they come and go. Call it before looking inside, so that nothing is missed.
    pub(crate) fn renew(&mut self) -> notify::Result<()> {
        for (folder, watched) in &mut self.folders {
            let stamp = Stamp::of(folder);
            if std::mem::replace(watched, stamp) == stamp {
                continue;
            }
            let _ = self.watcher.unwatch(&*folder);
            match self.watcher.watch(&*folder, RecursiveMode::NonRecursive) {
                // If it went away meanwhile, the root's watch tells of its return.
                Err(error) if Stamp::of(folder) == stamp && stamp.is_some() => return Err(error),
                _ => {}
            }
        }
        Ok(())
    }
}

impl Arrivals {
    /// The newest of those that appeared, or were rewritten, since the last call. One that only grows is
    /// left until it is finished, so that two recordings do not take turns.
    pub(crate) fn newest(&mut self, root: &Path) -> Option<PathBuf> {
        let before = std::mem::take(&mut self.0);
        let mut arrived = vec![];
        for (path, stamp) in
            workspace::experiments(root).filter_map(|path| Some((path.clone(), Stamp::of(&path)?)))
        {
            match before.get(&path) {
                Some(&old) if old == stamp || (old.is_same_file(stamp) && is_being_written(&path)) => {
                    self.0.insert(path, old);
                }
                _ => {
                    self.0.insert(path.clone(), stamp);
                    arrived.push(path);
                }
            }
        }
        workspace::newest(arrived.into_iter())
    }
}

impl Stamp {
    pub(crate) fn of(path: &Path) -> Option<Self> {
        let metadata = path.metadata().ok()?;
        #[cfg(unix)]
        let number = std::os::unix::fs::MetadataExt::ino(&metadata);
        #[cfg(not(unix))]
        let number = 0;
        let identity = (number, metadata.created().ok());
        Some(Self { identity, size: metadata.len(), modified: metadata.modified().ok()? })
    }

    pub(crate) fn is_same_file(self, other: Self) -> bool {
        self.identity == other.identity
    }
}

pub fn is_being_written(path: &Path) -> bool {
    // Opening a named pipe would wait for its other end.
    path.is_file()
        && File::open(path).is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
}
