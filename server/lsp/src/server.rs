//! The handlers: each turns a message into work for the workbench, and its answer into the protocol's types.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock};

use dlight_workbench::{Event, Order, State, Status, Subject, Workbench, instruments, processes, programs};
use lsp_types::*;
use serde_json::{Value, json};
use tokio::sync::mpsc::UnboundedReceiver;
use tower_lsp::jsonrpc::{Error, Result};
use tower_lsp::{Client, LanguageServer};

use crate::actions::{self, Situation};
use crate::door::{Door, broken, failure};
use crate::protocol::{self, HotLinesParams, LineHeatParams};
use crate::{commands, events, hover, lenses, places};

pub struct Server {
    /// Set by `initialize`.
    pub door: Arc<OnceLock<Arc<Door>>>,
    client: Client,
    dlight: PathBuf,
    /// Held back until the client is ready for them.
    events: Mutex<Option<UnboundedReceiver<Event>>>,
}

impl Server {
    pub fn new(client: Client, dlight: PathBuf) -> Self {
        Self { door: Arc::default(), client, dlight, events: Mutex::default() }
    }

    pub async fn line_heat(&self, params: LineHeatParams) -> Result<Value> {
        let lines = self.ask_about(&params.text_document.uri, Workbench::lines).await?;
        let heat = lines.iter().map(|(line, cost)| {
            let verdict = cost.change.as_ref().map(|change| change.verdict.name());
            json!({ "line": line.number, "share": cost.share, "level": cost.level(), "label": cost.hint(), "verdict": verdict })
        });
        Ok(heat.collect())
    }

    pub async fn experiments(&self, _: Value) -> Result<Value> {
        Ok(json!(self.door()?.ask(Workbench::experiments).await?))
    }

    pub async fn hot_lines(&self, params: HotLinesParams) -> Result<Value> {
        let door = self.door()?;
        let lines = door.ask(move |workbench| workbench.hot_lines(params.limit.unwrap_or(100))).await?;
        let rows = lines.iter().filter_map(|hot| {
            let uri = door.spellings.uri(&hot.place.path)?;
            Some(json!({
                "uri": uri,
                "path": places::path(&uri)?.to_string_lossy(),
                "line": hot.place.line.number,
                "function": hot.function,
                "label": hot.own.label(),
                "text": hover::shortened(hot.place.line.text.trim(), 200),
                "share": hot.own.share,
                "level": hot.own.level(),
            }))
        });
        Ok(rows.collect())
    }

    pub async fn targets(&self, _: Value) -> Result<Value> {
        let door = self.door()?;
        let known = door
            .ask(|workbench| workbench.config().cloned().map(|config| (config, workbench.usual_subject())));
        let (config, usual) = known.await?.map_err(failure)?;
        let saved = config.targets.iter().map(|(name, target)| {
            json!({ "name": name, "commandLine": target.command_line(&door.root), "instruments": target.instruments })
        });
        let last = if let Some(Subject::Saved(name)) = usual { Some(name) } else { None };
        Ok(
            json!({ "saved": saved.collect::<Value>(), "found": self.look(programs::find).await?, "last": last }),
        )
    }

    pub async fn instruments(&self, _: Value) -> Result<Vec<instruments::Instrument>> {
        self.look(instruments::list).await
    }

    pub async fn processes(&self, _: Value) -> Result<Vec<processes::Process>> {
        self.look(processes::list).await
    }

    pub async fn counters(&self, _: Value) -> Result<Vec<String>> {
        self.door()?.ask(|workbench| workbench.counters()).await?.map_err(failure)
    }

    pub async fn status(&self, _: Value) -> Result<Status> {
        self.door()?.ask(|workbench| workbench.status()).await
    }

    /// Recordings are the only work that reports progress.
    pub async fn cancel_progress(&self, _: WorkDoneProgressCancelParams) {
        if let Ok(door) = self.door()
            && let Err(error) = commands::order(door, Order::Stop).await
        {
            door.tell(MessageType::ERROR, &error.message).await;
        }
    }

    pub fn door(&self) -> Result<&Arc<Door>> {
        self.door.get().ok_or_else(Error::invalid_request)
    }

    /// The answer is empty for a document that is not a file.
    async fn ask_about<T: Default + Send + 'static>(
        &self,
        uri: &Url,
        query: impl FnOnce(&mut Workbench, &Path) -> T + Send + 'static,
    ) -> Result<T> {
        let Some(path) = places::path(uri) else { return Ok(T::default()) };
        self.door()?.ask(move |workbench| query(workbench, &path)).await
    }

    /// Not `async`: edits that waited for anything could overtake each other.
    fn synchronise(&self, uri: &Url, change: impl FnOnce(&mut Workbench, PathBuf) + Send + 'static) {
        if let (Ok(door), Some(path)) = (self.door(), places::path(uri)) {
            door.workbench.send(move |workbench| change(workbench, path));
        }
    }

    /// For searches of the workspace, which must not hold up hints.
    async fn look<T: Send + 'static>(&self, search: fn(&Path) -> T) -> Result<T> {
        let root = self.door()?.root.clone();
        tokio::task::spawn_blocking(move || search(&root)).await.map_err(broken)
    }
}

#[tower_lsp::async_trait]
impl LanguageServer for Server {
    async fn initialize(&self, params: InitializeParams) -> Result<InitializeResult> {
        let (door, events) = Door::open(self.client.clone(), self.dlight.clone(), &params);
        let can = &self.door.get_or_init(|| door).can;
        *self.events.lock().map_err(broken)? = Some(events);
        // VS Code's client fails to start if the server lists a command that the extension registers.
        let commands =
            protocol::COMMANDS.iter().filter(|&&name| !can.present || name != protocol::SHOW_CALLERS);
        let commands = commands.map(|&name| name.to_owned()).collect();
        let capabilities = ServerCapabilities {
            text_document_sync: Some(TextDocumentSyncCapability::Options(TextDocumentSyncOptions {
                open_close: Some(true),
                change: Some(TextDocumentSyncKind::INCREMENTAL),
                ..TextDocumentSyncOptions::default()
            })),
            inlay_hint_provider: Some(OneOf::Left(true)),
            code_lens_provider: Some(CodeLensOptions { resolve_provider: Some(false) }),
            hover_provider: Some(true.into()),
            code_action_provider: (!can.present).then_some(true.into()),
            execute_command_provider: Some(ExecuteCommandOptions {
                commands,
                ..ExecuteCommandOptions::default()
            }),
            ..ServerCapabilities::default()
        };
        let version = Some(env!("CARGO_PKG_VERSION").to_owned());
        Ok(InitializeResult {
            capabilities,
            server_info: Some(ServerInfo { name: "dlight".to_owned(), version }),
        })
    }

    async fn initialized(&self, _: InitializedParams) {
        if let (Ok(door), Some(events)) =
            (self.door(), self.events.lock().ok().and_then(|mut held| held.take()))
        {
            tokio::spawn(events::forward(door.clone(), events));
        }
    }

    /// Editors kill a server soon after this, so its recorder is ended now.
    async fn shutdown(&self) -> Result<()> {
        self.door()?.close().await;
        Ok(())
    }

    async fn did_open(&self, params: DidOpenTextDocumentParams) {
        let TextDocumentItem { uri, text, .. } = params.text_document;
        self.door().iter().for_each(|door| door.spellings.learn(&uri));
        self.synchronise(&uri, |workbench, path| workbench.documents.open(path, text));
    }

    async fn did_change(&self, params: DidChangeTextDocumentParams) {
        self.synchronise(&params.text_document.uri, move |workbench, path| {
            if let Some(text) = workbench.documents.edit(&path) {
                params.content_changes.into_iter().for_each(|change| places::apply(text, change));
            }
        });
    }

    async fn did_close(&self, params: DidCloseTextDocumentParams) {
        self.synchronise(&params.text_document.uri, |workbench, path| workbench.documents.close(&path));
    }

    async fn inlay_hint(&self, params: InlayHintParams) -> Result<Option<Vec<InlayHint>>> {
        let lines = self.ask_about(&params.text_document.uri, Workbench::lines).await?;
        let wanted = params.range.start.line..=params.range.end.line;
        let hints =
            lines.iter().filter(|(line, _)| wanted.contains(&line.number)).map(|(line, cost)| InlayHint {
                position: places::end_of(line.number, &line.text),
                label: cost.hint().into(),
                kind: None,
                text_edits: None,
                tooltip: None,
                padding_left: Some(true),
                padding_right: None,
                data: None,
            });
        Ok(Some(hints.collect()))
    }

    async fn code_lens(&self, params: CodeLensParams) -> Result<Option<Vec<CodeLens>>> {
        let uri = &params.text_document.uri;
        let lenses = self.ask_about(uri, Workbench::lenses).await?;
        Ok(Some(lenses::describe(&lenses, uri, &self.door()?.spellings)))
    }

    async fn hover(&self, params: HoverParams) -> Result<Option<Hover>> {
        let TextDocumentPositionParams { text_document, position } = params.text_document_position_params;
        let details =
            self.ask_about(&text_document.uri, move |workbench, path| workbench.details(path, position.line));
        let door = self.door()?;
        // With no range: an editor would highlight the whole line.
        Ok(details.await?.map(|details| Hover {
            contents: HoverContents::Markup(hover::describe(
                &details,
                &door.spellings,
                door.can.read_markdown,
            )),
            range: None,
        }))
    }

    async fn code_action(&self, params: CodeActionParams) -> Result<Option<CodeActionResponse>> {
        let (door, uri, line) = (self.door()?, &params.text_document.uri, params.range.start.line);
        // These actions have no kind, so a request for certain kinds, such as one on saving, is not for them.
        if door.can.present
            || params.context.only.is_some_and(|kinds| !kinds.contains(&CodeActionKind::EMPTY))
        {
            return Ok(None);
        }
        let details = self.ask_about(uri, move |workbench, path| workbench.details(path, line)).await?;
        let callers = details
            .map(|details| lenses::callers(uri, line, &details.function, &details.callers, &door.spellings));
        let situation = door.ask(|workbench| Situation {
            targets: workbench
                .config()
                .map(|config| config.targets.keys().cloned().collect())
                .unwrap_or_default(),
            status: workbench.status(),
            can_record_again: workbench.usual_subject().is_some(),
            retries: workbench.retries(),
            callers,
        });
        let situation = situation.await?;
        let wants_programs = situation.targets.is_empty() && situation.status.state == State::Idle;
        let mut programs = if wants_programs { self.look(programs::find).await? } else { vec![] };
        programs.truncate(actions::PROGRAMS_OFFERED);
        Ok(Some(actions::menu(situation, &programs)))
    }

    async fn execute_command(&self, params: ExecuteCommandParams) -> Result<Option<Value>> {
        let door = self.door()?;
        let answer = commands::execute(door, &params.command, params.arguments.into_iter().next()).await;
        // Helix shows nothing of a command that fails.
        if let Some(error) = answer.as_ref().err().filter(|_| !door.can.present) {
            door.tell(MessageType::ERROR, &error.message).await;
        }
        answer.map(Some)
    }
}
