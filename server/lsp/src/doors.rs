//! The doors of a workspace with several roots, one to each, and which of them the client is facing.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use dlight_workbench::{Event, State, Status, workspace};
use lsp_types::{ClientCapabilities, InitializeParams};
use serde_json::{Value, json};
use tokio::sync::mpsc::UnboundedReceiver;
use tower_lsp::Client;

use crate::door::Door;
use crate::{events, places};

pub struct Doors {
    client: Client,
    dlight: PathBuf,
    capabilities: ClientCapabilities,
    open: Mutex<Open>,
}

struct Open {
    /// Each with a folder of the client's; two folders may share a root. Never empty.
    doors: Vec<(PathBuf, Arc<Door>)>,
    active: usize,
    /// The roots that are building or recording.
    busy: Vec<PathBuf>,
    is_trusted: bool,
    /// Events are held back until the client is ready for them.
    held: Option<Vec<(Arc<Door>, UnboundedReceiver<Event>)>>,
}

impl Doors {
    pub fn open(client: Client, dlight: PathBuf, params: &InitializeParams) -> Arc<Self> {
        let listed = params.workspace_folders.iter().flatten().filter_map(|folder| places::path(&folder.uri));
        let mut folders: Vec<_> = listed.collect();
        if folders.is_empty() {
            let folder = params.root_uri.as_ref().and_then(places::path);
            folders.push(folder.or_else(|| std::env::current_dir().ok()).unwrap_or_default());
        }
        let is_trusted = params.initialization_options.as_ref().is_none_or(|given| given["trusted"] != false);
        let open =
            Mutex::new(Open { doors: vec![], active: 0, busy: vec![], is_trusted, held: Some(vec![]) });
        let doors = Arc::new(Self { client, dlight, capabilities: params.capabilities.clone(), open });
        folders.into_iter().for_each(|folder| doors.add(folder));
        doors
    }

    pub fn release_events(self: &Arc<Self>) {
        for (door, events) in self.lock().held.take().unwrap_or_default() {
            tokio::spawn(events::forward(self.clone(), door, events));
        }
    }

    pub fn active(&self) -> Arc<Door> {
        let open = self.lock();
        open.doors[open.active].1.clone()
    }

    /// Each once, the active one first.
    pub fn all(&self) -> Vec<Arc<Door>> {
        let mut all = vec![self.active()];
        for (_, door) in &self.lock().doors {
            if !all.iter().any(|other| Arc::ptr_eq(other, door)) {
                all.push(door.clone());
            }
        }
        all
    }

    /// That of the innermost root that holds this file or folder.
    pub fn owner(&self, path: &Path) -> Option<Arc<Door>> {
        let open = self.lock();
        open.index_of(path).map(|index| open.doors[index].1.clone())
    }

    /// The root's name, if there is another to tell it from.
    pub fn label(&self, door: &Door) -> Option<String> {
        let name = door.root.file_name().filter(|_| self.all().len() > 1)?;
        Some(name.to_string_lossy().into_owned())
    }

    pub fn describe(&self, door: &Door, status: &Status) -> Value {
        let mut described = json!(status);
        described["root"] = json!(self.label(door));
        described
    }

    /// A root that is building or recording stays active, or its Stop button would be gone.
    pub fn focus(&self, path: &Path) {
        let mut open = self.lock();
        let is_held = open.busy.contains(&open.doors[open.active].1.root);
        if let Some(index) = open.index_of(path).filter(|_| !is_held) {
            open.activate(index);
        }
    }

    /// Whether the client is to hear this door's status. One that starts to work becomes the active one.
    pub fn note_state(&self, door: &Arc<Door>, state: State) -> bool {
        let mut open = self.lock();
        open.busy.retain(|root| *root != door.root);
        open.busy.extend((state != State::Idle).then(|| door.root.clone()));
        let is_active = Arc::ptr_eq(&open.doors[open.active].1, door);
        let next = open.busy.first().cloned();
        drop(open);
        if let Some(root) = next {
            self.focus(&root);
        }
        is_active
    }

    pub fn trust(&self, is_trusted: bool) {
        self.lock().is_trusted = is_trusted;
        self.all().iter().for_each(|door| door.workbench.send(move |workbench| workbench.trust(is_trusted)));
    }

    pub fn add(self: &Arc<Self>, folder: PathBuf) {
        let (mut open, root) = (self.lock(), workspace::root(&folder));
        let known = open.doors.iter().find(|(_, door)| door.root == root).map(|(_, door)| door.clone());
        let door = known.unwrap_or_else(|| {
            let (door, events) = Door::open(
                self.client.clone(),
                self.dlight.clone(),
                &folder,
                &self.capabilities,
                open.is_trusted,
            );
            if let Some((_, other)) = open.doors.get(open.active) {
                other.workbench.share_buffers(&door.workbench);
                other.workbench.send(|workbench| workbench.announce());
            }
            match &mut open.held {
                Some(held) => held.push((door.clone(), events)),
                None => drop(tokio::spawn(events::forward(self.clone(), door.clone(), events))),
            }
            door
        });
        open.doors.push((folder, door));
    }

    /// The last folder stays, so that there is always a door to answer.
    pub fn remove(&self, folder: &Path) {
        let mut open = self.lock();
        let index = open.doors.iter().position(|(known, _)| known == folder);
        let Some(index) = index.filter(|_| open.doors.len() > 1) else { return };
        let (_, door) = open.doors.remove(index);
        if !open.doors.iter().any(|(_, other)| Arc::ptr_eq(other, &door)) {
            open.busy.retain(|root| *root != door.root);
            door.workbench.close(|| {});
        }
        open.active = open.active.saturating_sub(usize::from(index <= open.active));
        open.doors[open.active].1.workbench.send(|workbench| workbench.announce());
    }

    pub async fn close(&self) {
        for door in self.all() {
            door.close().await;
        }
    }

    fn lock(&self) -> MutexGuard<'_, Open> {
        self.open.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Open {
    fn index_of(&self, path: &Path) -> Option<usize> {
        let real = path.canonicalize().unwrap_or_else(|_| path.to_owned());
        let holders = self.doors.iter().enumerate();
        let holders =
            holders.filter(|(_, (folder, door))| path.starts_with(folder) || real.starts_with(&door.root));
        holders.max_by_key(|(_, (_, door))| door.root.as_os_str().len()).map(|(index, _)| index)
    }

    fn activate(&mut self, index: usize) {
        if !Arc::ptr_eq(&self.doors[self.active].1, &self.doors[index].1) {
            self.active = index;
            self.doors[index].1.workbench.send(|workbench| workbench.announce());
        }
    }
}
