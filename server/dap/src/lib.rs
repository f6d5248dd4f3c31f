//! The debug adapter: a thin door that records, replays, or stands in front of a real debugger.
//! `docs/debugging.md` describes what it speaks.
//!
//! Threads that read send an `Input` each to one loop, which deals with them in order.

mod adapter;
mod arguments;
mod client;
mod console;
mod debugging;
mod framing;
mod recorder;
mod recording;
mod replaying;
mod request;

use std::io;
use std::path::PathBuf;
use std::sync::mpsc::{self, RecvTimeoutError, SyncSender};
use std::time::Duration;

use dlight_workbench::Picked;
use serde_json::Value;

use crate::adapter::Adapter;
use crate::client::Client;
use crate::framing::Malformed;

/// How the adapter gets at recorders.
pub struct Recorders {
    /// The program that records.
    pub dlight: PathBuf,
    /// Gives a command to the recorder that listens under a name, and returns its answer.
    pub ask: fn(name: &str, command: &str) -> io::Result<String>,
}

/// Serves one session on stdin and stdout. The recorders that it starts are tied to the calling thread.
pub fn serve(recorders: Recorders) {
    let (inputs, arrivals) = mpsc::sync_channel(BACKLOG);
    let from_client = inputs.clone();
    std::thread::spawn(move || {
        framing::read_all(io::stdin().lock(), |message| drop(from_client.send(Input::Client(message))));
        let _ = from_client.send(Input::ClientLeft);
    });
    let mut adapter = Adapter::new(Door { client: Client::default(), recorders, inputs });
    while !adapter.is_over() {
        match arrivals.recv_timeout(adapter.patience()) {
            Ok(input) => adapter.take(input),
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => break,
        }
        adapter.look();
    }
}

/// What every kind of session needs.
struct Door {
    client: Client,
    recorders: Recorders,
    inputs: SyncSender<Input>,
}

enum Input {
    Client(Result<Value, Malformed>),
    ClientLeft,
    Debugger(Value),
    RecorderEnded(recorder::Ending),
    /// On the page.
    Picked(Picked),
}

/// Why a request has no answer, in words for the user.
#[derive(Debug, thiserror::Error)]
enum Refusal {
    #[error(transparent)]
    Workbench(#[from] dlight_workbench::Error),
    #[error(transparent)]
    Replay(#[from] dlight_workbench::replay::ReplayError),
    /// The protocol's own word.
    #[error("notStopped")]
    NotStopped,
    #[error("{0}")]
    Other(String),
}

impl From<String> for Refusal {
    fn from(text: String) -> Self {
        Self::Other(text)
    }
}

impl From<&str> for Refusal {
    fn from(text: &str) -> Self {
        Self::Other(text.to_owned())
    }
}

/// A debugger that floods the session waits for it, and fills no memory.
const BACKLOG: usize = 256;
const FOR_EVER: Duration = Duration::MAX;
