//! The private folder into which Callgrind writes. A program that follows another by `exec` uses the same names
//! again, so a thread moves each dump aside as soon as it is whole.

use std::fs::{self, File, Permissions};
use std::io;
use std::os::unix::fs::{FileExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::mpsc::{Receiver, Sender, channel};

use nix::sys::inotify::{AddWatchFlags, InitFlags, Inotify, InotifyEvent};
use tempfile::TempDir;

pub struct Dumps {
    folder: TempDir,
    arrivals: Receiver<Arrival>,
}

pub enum Arrival {
    /// Of a process under Valgrind.
    Start {
        pid: u32,
    },
    /// The last one is written as its process ends.
    Dump {
        pid: u32,
        path: PathBuf,
        is_last: bool,
    },
    Loss,
}

const LOG: &str = "log";
const DUMP: &str = "dump";
/// The file by which the thread learns that it has seen all.
const END: &str = "end";

impl Dumps {
    pub fn new() -> io::Result<Self> {
        let private = Permissions::from_mode(0o700);
        let folder = tempfile::Builder::new().prefix("dlight-").permissions(private).tempdir()?;
        let events = Inotify::init(InitFlags::IN_CLOEXEC)?;
        events.add_watch(folder.path(), AddWatchFlags::IN_CREATE | AddWatchFlags::IN_CLOSE_WRITE)?;
        let ((sender, arrivals), path) = (channel(), folder.path().to_owned());
        std::thread::Builder::new().spawn(move || watch(&path, &events, &sender))?;
        Ok(Self { folder, arrivals })
    }

    /// Those that make Valgrind write here.
    pub fn options(&self) -> [String; 2] {
        let folder = self.folder.path().to_string_lossy().replace('%', "%%");
        [format!("--log-file={folder}/{LOG}.%p"), format!("--callgrind-out-file={folder}/{DUMP}.%p")]
    }

    /// It is made, or emptied, as the process starts a program.
    pub fn log(&self, pid: u32) -> PathBuf {
        self.folder.path().join(format!("{LOG}.{pid}"))
    }

    pub fn arrived(&self) -> Vec<Arrival> {
        self.arrivals.try_iter().collect()
    }

    /// All that has been written by now. Nothing arrives after it.
    pub fn rest(&self) -> Vec<Arrival> {
        match File::create(self.folder.path().join(END)) {
            Ok(_) => self.arrivals.iter().collect(),
            Err(_) => self.arrivals.try_iter().chain([Arrival::Loss]).collect(),
        }
    }

    /// Valgrind ends a process that cannot write its dump.
    pub fn leave_in_place(&mut self) {
        self.folder.disable_cleanup(true);
    }
}

fn watch(folder: &Path, events: &Inotify, arrivals: &Sender<Arrival>) {
    let batches = std::iter::repeat_with(|| events.read_events());
    let batches = batches.filter(|batch| !matches!(batch, Err(nix::Error::EINTR))).map_while(Result::ok);
    for (number, event) in batches.flatten().enumerate() {
        if event.name.as_ref().is_some_and(|name| name == END)
            || event.mask.contains(AddWatchFlags::IN_IGNORED)
        {
            return;
        }
        if let Some(arrival) = arrival(folder, &event, number) {
            let _ = arrivals.send(arrival);
        }
    }
}

fn arrival(folder: &Path, event: &InotifyEvent, number: usize) -> Option<Arrival> {
    if event.mask.contains(AddWatchFlags::IN_Q_OVERFLOW) {
        return Some(Arrival::Loss);
    }
    let name = event.name.as_ref()?.to_str()?;
    let mut parts = name.split('.');
    let (what, pid, is_last) = (parts.next()?, parts.next()?.parse().ok()?, parts.next().is_none());
    match (what, event.mask.contains(AddWatchFlags::IN_CREATE)) {
        (LOG, true) => Some(Arrival::Start { pid }),
        (DUMP, false) => {
            let (written, path) = (folder.join(name), folder.join(format!("taken-{number}")));
            match is_whole(&written) && fs::rename(&written, &path).is_ok() {
                true => Some(Arrival::Dump { pid, path, is_last }),
                // Callgrind also opens the last dump's file at the start, to see that it can.
                false => (!is_last).then_some(Arrival::Loss),
            }
        }
        _ => None,
    }
}

fn is_whole(path: &Path) -> bool {
    let ending = || {
        let (file, mut bytes) = (File::open(path).ok()?, [0; 64]);
        file.read_exact_at(&mut bytes, file.metadata().ok()?.len().checked_sub(64)?).ok()?;
        Some(String::from_utf8_lossy(&bytes).into_owned())
    };
    ending().is_some_and(|text| text.ends_with('\n') && text.contains("\ntotals:"))
}
