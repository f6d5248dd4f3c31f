//! What every handler shares of one root once the client has introduced itself: the workbench, and what the client can do.

use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use dlight_web::{Notices, Page};
use dlight_workbench::{Event, Handle, Workbench, workspace};
use lsp_types::{ClientCapabilities, MarkupKind, MessageActionItem, MessageType};
use tokio::sync::{OnceCell, mpsc, oneshot};
use tower_lsp::Client;
use tower_lsp::jsonrpc::{Error, ErrorCode, Result};

use crate::commands;
use crate::places::Spellings;

pub struct Door {
    pub client: Client,
    pub can: Abilities,
    pub root: PathBuf,
    pub spellings: Spellings,
    pub workbench: Handle,
    pub page: Arc<Page>,
    /// Of the page, once a browser has wanted it.
    pub address: OnceCell<String>,
}

pub struct Abilities {
    pub run_in_terminal: bool,
    /// It has commands and pickers of its own for dlight.
    pub present: bool,
    pub refresh_hints: bool,
    pub refresh_lenses: bool,
    pub show_progress: bool,
    pub offer_choices: bool,
    pub read_markdown: bool,
    pub expand_snippets: bool,
}

impl Door {
    pub fn open(
        client: Client,
        dlight: PathBuf,
        folder: &Path,
        capabilities: &ClientCapabilities,
        is_trusted: bool,
    ) -> (Arc<Self>, mpsc::UnboundedReceiver<Event>) {
        let root = workspace::root(folder);
        let (sender, events) = mpsc::unbounded_channel();
        let notices = Notices::default();
        let heard = notices.clone();
        let workbench = Handle::start_trusting(root.clone(), dlight, is_trusted, move |event| {
            heard.pass_on(&event);
            let _ = sender.send(event);
        });
        if let Err(cause) = workbench.listen_for_peers(&root) {
            eprintln!("dlight: `dlight view` will not reach this editor: {cause}");
        }
        let can = Abilities::of(capabilities);
        let (terminal, launches) = mpsc::unbounded_channel();
        let page = Arc::new(Page::new(workbench.clone(), notices, can.run_in_terminal.then_some(terminal)));
        let (spellings, address) = (Spellings::new(folder), OnceCell::new());
        let door = Arc::new(Self { client, can, root, spellings, workbench, page, address });
        tokio::spawn(commands::run_all_in_terminal(door.clone(), launches));
        (door, events)
    }

    /// The work is queued at once, so it sees exactly the edits that came before it.
    pub fn ask<T: Send + 'static, F: FnOnce(&mut Workbench) -> T + Send + 'static>(
        &self,
        work: F,
    ) -> impl Future<Output = Result<T>> + use<T, F> {
        let (sender, answer) = oneshot::channel();
        self.workbench.send(move |workbench| drop(sender.send(work(workbench))));
        async { answer.await.map_err(broken) }
    }

    pub async fn tell(&self, kind: MessageType, text: &str) {
        self.client.show_message(kind, format!("dlight: {}", inert(text))).await;
    }

    /// The position of the user's choice. Never await this in a handler: tower-lsp panics when a client
    /// answers the request of a handler that was cancelled.
    pub async fn choose(&self, kind: MessageType, text: &str, titles: Vec<String>) -> Option<usize> {
        let item =
            |title: &String| MessageActionItem { title: title.clone(), properties: Default::default() };
        let (message, items) = (format!("dlight: {}", inert(text)), titles.iter().map(item).collect());
        let choice = self.client.show_message_request(kind, message, Some(items)).await.ok()??;
        titles.iter().position(|title| *title == choice.title)
    }

    pub async fn close(&self) {
        let (sender, closed) = oneshot::channel();
        self.workbench.close(move || sender.send(()).unwrap_or_default());
        let _ = closed.await;
    }
}

/// An error whose message is for the user.
pub fn failure(cause: impl Display) -> Error {
    const REQUEST_FAILED: i64 = -32803;
    Error {
        code: ErrorCode::ServerError(REQUEST_FAILED),
        message: inert(&cause.to_string()).into(),
        data: None,
    }
}

/// For work that panicked.
pub fn broken(_: impl Display) -> Error {
    Error { message: "internal error; the server's log has its cause".into(), ..Error::internal_error() }
}

/// Without line breaks and escape sequences, which a name or a path may hold.
pub fn one_line(text: &str) -> String {
    text.replace(char::is_control, " ")
}

/// VS Code turns `[text](command:…)` in a message into a link that runs the command.
fn inert(text: &str) -> String {
    one_line(text).replace("](", "] (")
}

impl Abilities {
    fn of(capabilities: &ClientCapabilities) -> Self {
        let declares = |key| capabilities.experimental.as_ref().is_some_and(|all| all[key] == true);
        let (workspace, window) = (capabilities.workspace.as_ref(), capabilities.window.as_ref());
        let hover = capabilities.text_document.as_ref().and_then(|document| document.hover.as_ref());
        let formats = hover.and_then(|hover| hover.content_format.as_ref());
        let completion =
            capabilities.text_document.as_ref().and_then(|document| document.completion.as_ref());
        Self {
            expand_snippets: completion.and_then(|it| it.completion_item.as_ref()?.snippet_support)
                == Some(true),
            run_in_terminal: declares("dlightTerminal"),
            present: declares("dlightClient"),
            refresh_hints: workspace.and_then(|all| all.inlay_hint.as_ref()?.refresh_support) == Some(true),
            refresh_lenses: workspace.and_then(|all| all.code_lens.as_ref()?.refresh_support) == Some(true),
            show_progress: window.and_then(|window| window.work_done_progress) == Some(true),
            offer_choices: window.is_some_and(|window| window.show_message.is_some()),
            read_markdown: formats.is_none_or(|formats| formats.contains(&MarkupKind::Markdown)),
        }
    }
}
