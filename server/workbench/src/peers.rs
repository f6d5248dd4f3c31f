//! Joins the workbenches of one workspace over a private socket, so that a page served by `dlight view`
//! shares its scope with the editor's hints and opens lines there, and a debug session its event and its
//! stops. The editor's workbench listens.

use std::fs::{self, DirBuilder};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, BufRead, BufReader, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::{BaselineChoice, Event, Handle, Picked, Scope, Stretch, Workbench};

#[derive(Default)]
pub(crate) struct Peers {
    pub(crate) is_editor: bool,
    links: Vec<Link>,
    /// Whose scope is in force. It is cleared when they leave, so that hints are not narrowed by a page
    /// that is gone.
    author: Option<Link>,
    /// Whose stop is on show.
    debugger: Option<Link>,
    socket: Option<PathBuf>,
}

/// A peer that has no workbench of its own: a debug session.
#[derive(Clone, Default)]
pub struct Guest(Arc<Mutex<(Peers, Option<Message>)>>);

type Link = Arc<UnixStream>;

/// One to a line.
#[derive(Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
enum Message {
    View { experiment: PathBuf, metric: Option<String>, scope: Box<Scope> },
    Show { path: PathBuf, line: u32 },
    Baseline(BaselineChoice),
    Pick(Picked),
    Stretch(Box<Stretch>),
}

/// How often a workbench without an editor looks for one.
const SEARCH: Duration = Duration::from_millis(500);
/// A peer that is stopped must not stop this workbench.
const PATIENCE: Duration = Duration::from_secs(1);

impl Handle {
    /// Makes this the editor's workbench. Without the socket, only its own page reaches the editor.
    pub fn listen_for_peers(&self, root: &Path) -> io::Result<()> {
        self.send(|workbench| workbench.peers.is_editor = true);
        let path = folder()?.join(format!("{}{}", prefix(root), std::process::id()));
        let _ = fs::remove_file(&path);
        let (listener, handle) = (UnixListener::bind(&path)?, self.clone());
        self.send(|workbench| workbench.peers.socket = Some(path));
        thread::spawn(move || {
            for stream in listener.incoming().map_while(Result::ok) {
                let handle = handle.clone();
                thread::spawn(move || handle.converse(link(stream)));
            }
        });
        Ok(())
    }

    /// Stays joined to the workspace's editor whenever one is running.
    pub fn seek_editor(&self, root: &Path) {
        let handle = self.clone();
        seek(root, move |link| handle.converse(link));
    }

    fn converse(&self, link: Link) {
        let joined = link.clone();
        self.send(|workbench| workbench.join(joined));
        for message in messages(&link) {
            let link = link.clone();
            self.send(move |workbench| workbench.hear(&link, message));
        }
        self.send(move |workbench| workbench.part(&link));
    }
}

impl Guest {
    /// Stays joined to the workspace's editor whenever one is running. `follow` hears of the events that are
    /// picked there, on another thread.
    pub fn seek(root: &Path, follow: impl Fn(Picked) + Send + 'static) -> Self {
        let guest = Self::default();
        let joined = guest.clone();
        seek(root, move |link| {
            {
                let (peers, last) = &mut *joined.lock();
                peers.links = vec![link.clone()];
                last.iter().for_each(|message| peers.send(message, None));
            }
            for message in messages(&link) {
                if let Message::Pick(picked) = message {
                    follow(picked);
                }
            }
        });
        guest
    }

    pub fn pick(&self, picked: Picked) {
        self.say(Message::Pick(picked));
    }

    pub fn show(&self, stretch: Stretch) {
        self.say(Message::Stretch(Box::new(stretch)));
    }

    /// The last message is kept for an editor that comes later.
    fn say(&self, message: Message) {
        let (peers, last) = &mut *self.lock();
        peers.send(last.insert(message), None);
    }

    fn lock(&self) -> MutexGuard<'_, (Peers, Option<Message>)> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Workbench {
    pub fn has_editor(&self) -> bool {
        self.peers.is_editor || !self.peers.links.is_empty()
    }

    /// Tells every peer but the one that it came from.
    pub(crate) fn share_view(&mut self, author: Option<&Link>) {
        self.peers.author = author.cloned();
        if let Some(shown) = &self.shown {
            let (experiment, scope) = (shown.path().to_owned(), Box::new(self.scope.clone()));
            self.peers.send(&Message::View { experiment, metric: self.metric.clone(), scope }, author);
        }
    }

    pub(crate) fn share_baseline(&self, author: Option<&Link>) {
        self.peers.send(&Message::Baseline(self.baseline.choice.clone()), author);
    }

    pub(crate) fn share_pick(&self, picked: Picked, author: Option<&Link>) {
        self.peers.send(&Message::Pick(picked), author);
    }

    fn join(&mut self, link: Link) {
        self.peers.links.push(link);
        if self.peers.is_editor && self.baseline.choice != BaselineChoice::default() {
            self.share_baseline(None);
        }
        self.changed |= !self.peers.is_editor;
        if !self.peers.is_editor && self.scope != Scope::default() {
            self.share_view(None);
        }
    }

    fn hear(&mut self, link: &Link, message: Message) {
        match message {
            Message::Show { path, line } => self.tell(Event::Show { path, line }),
            Message::Baseline(choice) => {
                if choice != self.baseline.choice && self.apply_baseline(choice).is_ok() {
                    self.share_baseline(Some(link));
                }
            }
            Message::Pick(picked) => {
                if self.shown.as_ref().is_none_or(|shown| shown.path() != picked.experiment)
                    && self.peers.is_editor
                    && self.open(&picked.experiment).is_ok()
                {
                    self.share_view(None);
                }
                self.debugging.picked = Some(picked.clone());
                self.debugging.picks += 1;
                self.tell(Event::Picked);
                self.share_pick(picked, Some(link));
            }
            Message::Stretch(stretch) => {
                let Stretch { experiment, scope: Scope { from, to, snapshot, .. }, stop } = *stretch;
                if self.open(&experiment).is_ok() {
                    let _ = self.apply_scope(Scope { from, to, snapshot, ..self.scope.clone() });
                    self.changed |= std::mem::replace(&mut self.debugging.stop, stop) != self.debugging.stop;
                    self.share_view(Some(link).filter(|_| from.is_some() || snapshot.is_some()));
                    self.peers.debugger = Some(link.clone());
                }
            }
            Message::View { experiment, metric, scope } => {
                // A time range means nothing in another experiment, so the editor follows the page to its own.
                if self.peers.is_editor {
                    let _ = self.open(&experiment);
                }
                if self.shown.as_ref().is_some_and(|shown| shown.path() == experiment) {
                    self.changed |= std::mem::replace(&mut self.metric, metric) != self.metric;
                    let _ = self.apply_scope(*scope);
                    self.share_view(Some(link));
                }
            }
        }
    }

    fn part(&mut self, link: &Link) {
        self.peers.links.retain(|other| !Arc::ptr_eq(other, link));
        self.changed |= !self.peers.is_editor;
        if self.peers.debugger.take_if(|debugger| Arc::ptr_eq(debugger, link)).is_some() {
            self.changed |= self.debugging.stop.take().is_some();
        }
        if self.peers.author.take_if(|author| Arc::ptr_eq(author, link)).is_some() && self.peers.is_editor {
            let _ = self.set_scope(Scope::default());
        }
    }
}

impl Peers {
    pub(crate) fn show(&self, path: PathBuf, line: u32) {
        self.send(&Message::Show { path, line }, None);
    }

    pub(crate) fn close(&mut self) {
        if let Some(path) = self.socket.take() {
            let _ = fs::remove_file(path);
        }
    }

    fn send(&self, message: &Message, except: Option<&Link>) {
        let Ok(line) = serde_json::to_string(message).map(|text| text + "\n") else { return };
        for link in self.links.iter().filter(|link| !except.is_some_and(|except| Arc::ptr_eq(link, except))) {
            if (&**link).write_all(line.as_bytes()).is_err() {
                let _ = link.shutdown(std::net::Shutdown::Both);
            }
        }
    }
}

/// Converses with the workspace's editor on a thread of its own, each time that one is found.
fn seek(root: &Path, converse: impl Fn(Link) + Send + 'static) {
    let prefix = prefix(root);
    thread::spawn(move || {
        loop {
            if let Some(stream) = connect(&prefix) {
                converse(link(stream));
            }
            thread::sleep(SEARCH);
        }
    });
}

fn link(stream: UnixStream) -> Link {
    let _ = stream.set_write_timeout(Some(PATIENCE));
    Arc::new(stream)
}

/// Another version's messages are passed over.
fn messages(link: &UnixStream) -> impl Iterator<Item = Message> {
    BufReader::new(link).lines().map_while(Result::ok).filter_map(|line| serde_json::from_str(&line).ok())
}

/// To the editor that started last. The sockets of those that were killed are removed on the way.
fn connect(prefix: &str) -> Option<UnixStream> {
    let entries = fs::read_dir(folder().ok()?).ok()?.flatten();
    let mut sockets: Vec<_> =
        entries.filter(|entry| entry.file_name().to_string_lossy().starts_with(prefix)).collect();
    sockets.sort_by_key(|entry| entry.metadata().and_then(|metadata| metadata.modified()).ok());
    sockets.iter().rev().find_map(|entry| {
        let stream = UnixStream::connect(entry.path());
        if stream.as_ref().is_err_and(|error| error.kind() == io::ErrorKind::ConnectionRefused) {
            let _ = fs::remove_file(entry.path());
        }
        stream.ok()
    })
}

/// At a fixed path, because an editor and a terminal often differ in `TMPDIR` and `XDG_RUNTIME_DIR`.
fn folder() -> io::Result<PathBuf> {
    let user = rustix::process::geteuid().as_raw();
    let folder = PathBuf::from(format!("/tmp/dlight-{user}"));
    let _ = DirBuilder::new().mode(0o700).create(&folder);
    let found = folder.symlink_metadata()?;
    match found.is_dir() && found.uid() == user && found.mode() & 0o077 == 0 {
        true => Ok(folder),
        false => Err(io::Error::other(format!("{} is not a private folder of yours", folder.display()))),
    }
}

fn prefix(root: &Path) -> String {
    let mut hasher = DefaultHasher::new();
    root.hash(&mut hasher);
    format!("{:016x}.", hasher.finish())
}
