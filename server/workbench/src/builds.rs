//! The part of a workbench that follows the workspace's build, whoever started it, and the disk that it takes.

use std::path::Path;

use dlight_analysis::format;
use dlight_experiment::Unit;

use crate::targets::BuildLog;
use crate::watch::Stamp;
use crate::{Error, Event, Workbench, workspace};

#[derive(Default)]
pub(crate) struct Builds {
    /// The target that is being built.
    pub(crate) running: Option<String>,
    /// `.dlight/`'s size, in words.
    pub(crate) disk: Option<String>,
    /// The log when it was last at rest, and the size of the builds then. `None` before the first look.
    seen: Option<(Option<Stamp>, u64)>,
}

impl Workbench {
    /// Returns why the build that was asked for here has failed. Another's failure is told at once.
    pub(crate) fn check_build(&mut self) -> Option<Error> {
        let log = BuildLog::of(&self.root);
        if log.is_running() {
            self.builds.running = Some(log.target().unwrap_or_default());
            self.builds.seen.get_or_insert((None, 0));
            return None;
        }
        let (stamp, was_running) = (log.stamp(), self.builds.running.take().is_some());
        if !was_running && self.builds.seen.is_some_and(|(seen, _)| seen == stamp) {
            return None;
        }
        // Opening a folder does not bring up an old failure.
        self.builds.seen.replace((stamp, size(&workspace::builds(&self.root))))?;
        let (output, cause) = log.failure()?;
        let target = log.target()?;
        let ours = self.recording.starting.as_ref().filter(|starting| starting.name == target);
        // A child's output has been passed on as it came.
        if ours.is_none_or(|starting| starting.in_terminal) {
            self.tell(Event::Output(output));
        }
        let error = Error::Build { target, cause };
        if ours.is_some() {
            return Some(error);
        }
        self.tell(Event::Failure(error));
        None
    }

    pub(crate) fn measure_disk(&mut self) {
        let sizes = workspace::experiments(&self.root).filter_map(|path| Some(Stamp::of(&path)?.size));
        let (count, bytes) = sizes.fold((0, 0), |(count, bytes), size| (count + 1, bytes + size));
        let words = |bytes: u64| format::value(bytes as i64, Unit::Bytes);
        let experiments =
            (count > 0).then(|| format!("{}, {}", format::counted(count, "experiment"), words(bytes)));
        let built = self.builds.seen.map(|(_, bytes)| bytes).filter(|&bytes| bytes > 0);
        let built = built.filter(|_| workspace::builds(&self.root).exists());
        let parts: Vec<_> =
            experiments.into_iter().chain(built.map(|it| format!("builds, {}", words(it)))).collect();
        self.builds.disk = (!parts.is_empty()).then(|| parts.join("; "));
    }
}

/// Links are not followed.
fn size(folder: &Path) -> u64 {
    let entries = folder.read_dir().into_iter().flatten().flatten();
    let sizes = entries.filter_map(|entry| {
        let metadata = entry.metadata().ok()?;
        Some(if metadata.is_dir() { size(&entry.path()) } else { metadata.len() })
    });
    sizes.sum()
}
