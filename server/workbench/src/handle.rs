//! Runs a workbench on a thread of its own. Doors send it work, which it does in order.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::thread;
use std::time::{Duration, Instant};

use crate::watch::Watch;
use crate::{Event, Workbench};

#[derive(Clone)]
pub struct Handle(Sender<Job>);

impl Handle {
    /// `dlight` is the program that records. `listener` is called on the workbench's thread.
    pub fn start(root: PathBuf, dlight: PathBuf, listener: impl Fn(Event) + Send + 'static) -> Self {
        Self::start_trusting(root, dlight, true, listener)
    }

    /// As [`Self::start`], for a workspace that the user may not trust.
    pub fn start_trusting(
        root: PathBuf,
        dlight: PathBuf,
        is_trusted: bool,
        listener: impl Fn(Event) + Send + 'static,
    ) -> Self {
        let (sender, jobs) = mpsc::channel();
        let waker = sender.clone();
        thread::spawn(move || {
            let watch = Watch::new(&root, move || drop(waker.send(Job::FilesChanged))).ok();
            let mut workbench = Workbench::new(root, dlight, watch, Box::new(listener));
            workbench.is_trusted = is_trusted;
            run(workbench, &jobs);
        });
        Self(sender)
    }

    /// Work that panics is dropped, and the workbench lives on.
    pub fn send(&self, work: impl FnOnce(&mut Workbench) + Send + 'static) {
        let _ = self.0.send(Job::Work(Box::new(work)));
    }

    /// Opens this workbench's buffers in a new one too, before any edit that is sent to either later.
    pub fn share_buffers(&self, with: &Self) {
        let (sender, buffers) = mpsc::channel();
        self.send(move |workbench| drop(sender.send(workbench.documents.buffers())));
        with.send(move |workbench| {
            for (path, text) in buffers.recv().unwrap_or_default() {
                workbench.documents.open(path, text);
            }
        });
    }

    /// Stops a recorder that nobody else can see, and ends the thread after the work sent so far.
    pub fn close(&self, done: impl FnOnce() + Send + 'static) {
        let _ = self.0.send(Job::Close(Box::new(done)));
    }
}

enum Job {
    Work(Box<dyn FnOnce(&mut Workbench) + Send>),
    FilesChanged,
    Close(Box<dyn FnOnce() + Send>),
}

/// Lets a burst of changes, such as a copy or a save, come to its end.
const SETTLE: Duration = Duration::from_millis(20);
/// A recorder's death leaves no event behind on every file system.
const WHILE_RECORDING: Duration = Duration::from_millis(100);
const WITHOUT_WATCH: Duration = Duration::from_secs(1);

fn run(mut workbench: Workbench, jobs: &Receiver<Job>) {
    let (mut due, mut rested) = (Some(Instant::now()), Instant::now());
    loop {
        let start = Instant::now();
        if due.take_if(|due| *due <= start).is_some() {
            contain(&mut workbench, Workbench::refresh);
            // However large the live experiment grows, following it leaves most of a core to the target.
            rested = Instant::now() + if workbench.is_live() { start.elapsed() * 4 } else { Duration::ZERO };
        }
        let within =
            |due: Option<Instant>, wait| due.into_iter().chain([rested.max(Instant::now() + wait)]).min();
        if workbench.is_busy() {
            due = within(due, WHILE_RECORDING);
        } else if !workbench.is_watching() {
            due = within(due, WITHOUT_WATCH);
        }
        match jobs
            .recv_timeout(due.map_or(Duration::MAX, |due| due.saturating_duration_since(Instant::now())))
        {
            Ok(Job::Work(work)) => contain(&mut workbench, work),
            Ok(Job::FilesChanged) => due = within(due, SETTLE),
            Ok(Job::Close(done)) => {
                workbench.close();
                workbench.peers.close();
                return done();
            }
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => return,
        }
    }
}

fn contain(workbench: &mut Workbench, work: impl FnOnce(&mut Workbench)) {
    // The panic's message is on stderr by then.
    let _ = catch_unwind(AssertUnwindSafe(|| {
        work(workbench);
        workbench.publish();
    }));
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn work_that_panics_costs_only_its_own_answer() {
        let folder = tempfile::tempdir().unwrap();
        let handle = Handle::start(folder.path().to_owned(), PathBuf::new(), drop);
        let ((lost, unanswered), (sender, answer)) = (mpsc::channel::<()>(), mpsc::channel());
        handle.send(move |_| panic!("while holding {lost:?}"));
        handle.send(move |workbench| sender.send(workbench.toggle(None)).unwrap());
        assert!(unanswered.recv().is_err());
        assert_eq!(answer.recv(), Ok(false));
    }
}
