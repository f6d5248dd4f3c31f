//! Joins the workbenches of one workspace over a private socket, so that a page served by `dlight view`
//! shares its scope with the editor's hints and opens lines there. The editor's workbench listens.

use std::fs::{self, DirBuilder};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, BufRead, BufReader, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::{BaselineChoice, Event, Handle, Scope, Workbench};

#[derive(Default)]
pub(crate) struct Peers {
    pub(crate) is_editor: bool,
    links: Vec<Link>,
    /// Whose scope is in force. It is cleared when they leave, so that hints are not narrowed by a page
    /// that is gone.
    author: Option<Link>,
    socket: Option<PathBuf>,
}

type Link = Arc<UnixStream>;

/// One to a line.
#[derive(Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
enum Message {
    View { experiment: PathBuf, metric: Option<String>, scope: Box<Scope> },
    Show { path: PathBuf, line: u32 },
    Baseline(BaselineChoice),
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
                thread::spawn(move || handle.converse(stream));
            }
        });
        Ok(())
    }

    /// Stays joined to the workspace's editor whenever one is running.
    pub fn seek_editor(&self, root: &Path) {
        let (handle, prefix) = (self.clone(), prefix(root));
        thread::spawn(move || {
            loop {
                if let Some(stream) = connect(&prefix) {
                    handle.converse(stream);
                }
                thread::sleep(SEARCH);
            }
        });
    }

    fn converse(&self, stream: UnixStream) {
        let _ = stream.set_write_timeout(Some(PATIENCE));
        let link = Arc::new(stream);
        let joined = link.clone();
        self.send(|workbench| workbench.join(joined));
        for line in BufReader::new(&*link).lines().map_while(Result::ok) {
            // Another version's messages are passed over.
            if let Ok(message) = serde_json::from_str(&line) {
                let link = link.clone();
                self.send(move |workbench| workbench.hear(&link, message));
            }
        }
        self.send(move |workbench| workbench.part(&link));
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
