//! Watch mode: records a target again whenever it has changed, and compares each run with the one before.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant, SystemTime};

use notify::{EventKindMask, RecommendedWatcher, RecursiveMode, Watcher};

use crate::config::Target;
use crate::targets::{Tree, is_source};
use crate::watch::Stamp;
use crate::{BaselineChoice, Error, Event, Options, Subject, Workbench, launch};

pub(crate) struct Watching {
    pub(crate) name: String,
    subject: Subject,
    options: Options,
    inputs: Inputs,
    /// When the last change came that has not been recorded.
    changed: Option<Instant>,
    /// The recording whose comparison has yet to be told.
    awaited: Option<PathBuf>,
    baseline_before: BaselineChoice,
    /// When the workspace was last seen building or recording.
    occupied: Option<SystemTime>,
}

/// The sources of a target that dlight builds or that is interpreted, and the files that its command names.
struct Inputs {
    sources: Option<(RecommendedWatcher, Receiver<PathBuf>)>,
    ready: Option<Target>,
    files: Vec<(PathBuf, Option<Stamp>)>,
}

impl Workbench {
    /// Without a subject, watches the [usual one](Self::usual_subject), and answers `None` if there is none.
    pub fn start_watching(&mut self, subject: Option<Subject>) -> Result<Option<String>, Error> {
        self.check_trust()?;
        self.refresh();
        self.config()?;
        let Some(subject) = subject.or_else(|| self.usual_subject()) else { return Ok(None) };
        let subject = match subject {
            Subject::Saved(name) => Subject::Saved(self.targets().get(&name)?.name),
            other => other,
        };
        let (name, inputs) = (subject.name(), self.inputs(&subject)?);
        self.stop_watching();
        let baseline_before = self.baseline.choice.clone();
        self.set_baseline(BaselineChoice { previous: true, path: None })?;
        // Without a run to compare with, the first change could not be judged.
        let has_run = self.shown.as_ref().is_some_and(|shown| shown.program().as_ref() == Some(&name));
        self.watching = Some(Watching {
            name: name.clone(),
            options: self.options_last_used_for(&subject),
            subject,
            inputs,
            changed: (!has_run).then(Instant::now),
            awaited: None,
            occupied: None,
            baseline_before,
        });
        Ok(Some(name))
    }

    /// A recording that has started runs on.
    pub fn stop_watching(&mut self) {
        if let Some(watching) = self.watching.take().filter(|_| self.baseline.choice.previous) {
            let _ = self.set_baseline(watching.baseline_before);
        }
    }

    /// Call it before catching up with the recording, so that changes are judged by the state they came in.
    pub(crate) fn note_changes(&mut self) {
        let is_occupied = self.is_occupied();
        let Some(watching) = &mut self.watching else { return };
        watching.occupied = is_occupied.then(SystemTime::now).or(watching.occupied);
        let is_later =
            |path: &Path| Stamp::of(path).map_or(!is_occupied, |it| Some(it.modified) > watching.occupied);
        let sources = watching.inputs.sources.iter().flat_map(|(_, changes)| changes.try_iter());
        // A build or a run that writes a source would start itself for ever, but the user's own saves always count.
        let mut count = sources.filter(|path| self.documents.is_open(path) || is_later(path)).count();
        for (path, stamp) in &mut watching.inputs.files {
            count += usize::from(std::mem::replace(stamp, Stamp::of(path)) != *stamp);
        }
        if count > 0 {
            watching.changed = Some(Instant::now());
        }
    }

    /// Tells how the last run went, and starts the next if one is due.
    pub(crate) fn act_on_changes(&mut self) {
        if self.is_occupied() {
            return;
        }
        let Some(mut watching) = self.watching.take() else { return };
        if watching.awaited.take().is_some_and(|path| self.shown.as_ref().is_some_and(|it| it.path() == path))
        {
            self.compare();
            if let Some(status) = self.baseline.status().filter(|status| status.compared) {
                self.tell(Event::Notice(format!("{}: {}", watching.name, status.summary)));
            }
        }
        // A linker removes the program, writes it, and only then lets it run.
        let is_whole = || watching.inputs.ready.as_ref().is_none_or(|it| launch::check_runnable(it).is_ok());
        if watching.changed.is_some_and(|since| since.elapsed() > QUIET) && is_whole() {
            watching.changed = None;
            // Folders may have been added.
            let started = self.inputs(&watching.subject).and_then(|inputs| {
                watching.inputs = inputs;
                self.record(Some(watching.subject.clone()), watching.options.clone(), false)
            });
            match started {
                Ok(launch) => watching.awaited = launch.map(|launch| launch.output),
                Err(Error::Busy) => watching.changed = Some(Instant::now()),
                Err(error) => self.tell(Event::Failure(error)),
            }
        }
        self.watching = Some(watching);
    }

    fn inputs(&self, subject: &Subject) -> Result<Inputs, Error> {
        let ready = match subject {
            Subject::Saved(name) => self.targets().get(name)?.ready(),
            Subject::Program(target) => Some(target.clone().resolve(&self.root)),
            Subject::Process(_) => {
                return Err(Error::Watch("a running process cannot be recorded anew".to_owned()));
            }
        };
        let named = ready.iter().flat_map(|target| {
            let jars =
                target.args.iter().filter(|word| word.ends_with(".jar")).map(|jar| target.cwd.join(jar));
            jars.chain(Some(target.program.clone()).filter(|program| program.is_absolute()))
        });
        let is_interpreted = |target: &Target| {
            is_source(&target.program) || target.args.iter().any(|word| is_script(Path::new(word)))
        };
        let sources =
            ready.as_ref().is_none_or(is_interpreted).then(|| watch_sources(&self.root)).transpose();
        Ok(Inputs {
            sources: sources.map_err(|cause| Error::Watch(cause.to_string()))?,
            files: named.map(|path| (path.clone(), Stamp::of(&path))).collect(),
            ready,
        })
    }
}

/// Lets a save of many files, or a change of branch, come to its end.
const QUIET: Duration = Duration::from_millis(300);

fn is_script(path: &Path) -> bool {
    path.extension().is_some_and(|it| {
        ["py", "js", "mjs", "cjs", "ts", "sh", "rb", "java"].iter().any(|known| it == *known)
    })
}

/// Only the folders that hold sources, so that a build's own folders cost no watches.
fn watch_sources(root: &Path) -> notify::Result<(RecommendedWatcher, Receiver<PathBuf>)> {
    let (sender, changes) = mpsc::channel();
    let handler = move |event: notify::Result<notify::Event>| {
        let paths = event.into_iter().flat_map(|event| event.paths);
        paths.filter(|path| is_source(path)).for_each(|path| drop(sender.send(path)));
    };
    let mut watcher =
        RecommendedWatcher::new(handler, notify::Config::default().with_event_kinds(EventKindMask::CORE))?;
    let tree = Tree::read(root);
    let folders: BTreeSet<_> = tree.sources.iter().filter_map(|path| path.parent()).chain([root]).collect();
    for folder in folders {
        watcher.watch(folder, RecursiveMode::NonRecursive)?;
    }
    Ok((watcher, changes))
}
