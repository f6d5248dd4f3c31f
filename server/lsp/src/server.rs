//! The handlers: each turns a message into work for the workbench, and its answer into the protocol's types.

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use dlight_workbench::targets::Kind;
use dlight_workbench::{Order, Workbench, instruments, processes};
use lsp_types::*;
use serde_json::{Value, json};
use tower_lsp::jsonrpc::{Error, Result};
use tower_lsp::{Client, LanguageServer};

use crate::actions::{self, Situation};
use crate::door::{Door, broken, failure};
use crate::doors::Doors;
use crate::protocol::{self, HotLinesParams, LineHeatParams};
use crate::{commands, hover, lenses, places, targets};

pub struct Server {
    /// Set by `initialize`.
    pub doors: Arc<OnceLock<Arc<Doors>>>,
    client: Client,
    dlight: PathBuf,
    /// Of the editor's plugin, if it has said.
    plugin_version: OnceLock<String>,
}

const VERSION: &str = env!("CARGO_PKG_VERSION");

impl Server {
    pub fn new(client: Client, dlight: PathBuf) -> Self {
        Self { doors: Arc::default(), client, dlight, plugin_version: OnceLock::new() }
    }

    pub async fn line_heat(&self, params: LineHeatParams) -> Result<Value> {
        let lines = self.ask_about(&params.text_document.uri, Workbench::lines).await?;
        let heat = lines.iter().map(|(line, cost)| {
            let verdict = cost.change.as_ref().map(|change| change.verdict.name());
            json!({ "line": line.number, "share": cost.share, "level": cost.level(), "label": cost.hint(), "verdict": verdict })
        });
        let stop = self.ask_about(&params.text_document.uri, Workbench::stop_in).await?;
        Ok(crate::stops::among(heat.collect(), stop))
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

    pub async fn instruments(&self, _: Value) -> Result<Vec<instruments::Instrument>> {
        self.look(instruments::list).await
    }

    pub async fn processes(&self, _: Value) -> Result<Vec<processes::Process>> {
        self.look(processes::list).await
    }

    pub async fn counters(&self, _: Value) -> Result<Vec<String>> {
        self.door()?.ask(|workbench| workbench.counters()).await?.map_err(failure)
    }

    pub async fn status(&self, _: Value) -> Result<Value> {
        let door = self.door()?;
        Ok(self.doors()?.describe(&door, &door.ask(|workbench| workbench.status()).await?))
    }

    /// Builds and recordings are the only work that reports progress.
    pub async fn cancel_progress(&self, _: WorkDoneProgressCancelParams) {
        if let Ok(door) = self.door()
            && let Err(error) = commands::order(&door, Order::Stop).await
        {
            door.tell(MessageType::ERROR, &error.message).await;
        }
    }

    pub fn doors(&self) -> Result<&Arc<Doors>> {
        self.doors.get().ok_or_else(Error::invalid_request)
    }

    /// That of the active root.
    pub fn door(&self) -> Result<Arc<Door>> {
        Ok(self.doors()?.active())
    }

    /// That of the document's root, else the active one.
    pub fn door_of(&self, uri: &Url) -> Result<Arc<Door>> {
        let doors = self.doors()?;
        Ok(places::path(uri).and_then(|path| doors.owner(&path)).unwrap_or_else(|| doors.active()))
    }

    /// The answer of the document's own root, else of another, whose program may use it as a library.
    /// It is empty for a document that is not a file.
    async fn ask_about<T: IntoIterator + Default + Send + 'static>(
        &self,
        uri: &Url,
        query: impl Fn(&mut Workbench, &Path) -> T + Copy + Send + 'static,
    ) -> Result<T>
    where
        for<'a> &'a T: IntoIterator,
    {
        let Some(path) = places::path(uri) else { return Ok(T::default()) };
        let (own, mut doors) = (self.door_of(uri)?, self.doors()?.all());
        doors.sort_by_key(|door| !Arc::ptr_eq(door, &own));
        for door in doors {
            let path = path.clone();
            let answer = door.ask(move |workbench| query(workbench, &path)).await?;
            if (&answer).into_iter().next().is_some() {
                return Ok(answer);
            }
        }
        Ok(T::default())
    }

    /// Not `async`: edits that waited for anything could overtake each other.
    fn synchronise(&self, uri: &Url, change: impl FnOnce(&mut Workbench, PathBuf) + Clone + Send + 'static) {
        if let (Ok(doors), Some(path)) = (self.doors(), places::path(uri)) {
            let all = doors.all();
            let copies = std::iter::repeat_n((change, path), all.len());
            for (door, (change, path)) in all.into_iter().zip(copies) {
                door.workbench.send(move |workbench| change(workbench, path));
            }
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
        let door = self
            .doors
            .get_or_init(|| Doors::open(self.client.clone(), self.dlight.clone(), &params))
            .active();
        let can = &door.can;
        if let Some(version) = params.initialization_options.as_ref().and_then(|it| it["version"].as_str()) {
            self.plugin_version.get_or_init(|| version.to_owned());
        }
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
            completion_provider: Some(crate::authoring::completion_options()),
            code_action_provider: Some(true.into()),
            execute_command_provider: Some(ExecuteCommandOptions {
                commands,
                ..ExecuteCommandOptions::default()
            }),
            workspace: Some(WorkspaceServerCapabilities {
                workspace_folders: Some(WorkspaceFoldersServerCapabilities {
                    supported: Some(true),
                    change_notifications: Some(OneOf::Left(true)),
                }),
                file_operations: None,
            }),
            ..ServerCapabilities::default()
        };
        let version = Some(VERSION.to_owned());
        Ok(InitializeResult {
            capabilities,
            server_info: Some(ServerInfo { name: "dlight".to_owned(), version }),
        })
    }

    async fn initialized(&self, _: InitializedParams) {
        let Ok(doors) = self.doors() else { return };
        doors.release_events();
        if let Some(plugin) = self.plugin_version.get().filter(|&version| version != VERSION) {
            let program = self.dlight.display();
            let text = format!(
                "the editor's plugin is version {plugin}, and {program} is version {VERSION}; update the older one"
            );
            doors.active().tell(MessageType::WARNING, &text).await;
        }
    }

    async fn did_change_workspace_folders(&self, params: DidChangeWorkspaceFoldersParams) {
        let Ok(doors) = self.doors() else { return };
        let paths =
            |folders: Vec<WorkspaceFolder>| folders.into_iter().filter_map(|it| places::path(&it.uri));
        paths(params.event.added).for_each(|folder| doors.add(folder));
        paths(params.event.removed).for_each(|folder| doors.remove(&folder));
    }

    /// Editors kill a server soon after this, so its recorder is ended now.
    async fn shutdown(&self) -> Result<()> {
        self.doors()?.close().await;
        Ok(())
    }

    async fn did_open(&self, params: DidOpenTextDocumentParams) {
        let TextDocumentItem { uri, text, .. } = params.text_document;
        self.doors().iter().flat_map(|doors| doors.all()).for_each(|door| door.spellings.learn(&uri));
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
        let stop = self.ask_about(&params.text_document.uri, Workbench::stop_in).await?;
        let stop = stop.filter(|(line, _)| wanted.contains(&line.number)).map(crate::stops::hint);
        Ok(Some(stop.into_iter().chain(hints).collect()))
    }

    async fn code_lens(&self, params: CodeLensParams) -> Result<Option<Vec<CodeLens>>> {
        let uri = &params.text_document.uri;
        let (door, path) = (self.door_of(uri)?, places::path(uri));
        let starts = door.ask(move |workbench| path.map(|path| workbench.starts(&path)).unwrap_or_default());
        let costs = lenses::describe(&self.ask_about(uri, Workbench::lenses).await?, uri, &door.spellings);
        let starts = starts.await?.into_iter().map(|start| targets::lens(&door, uri, start));
        Ok(Some(starts.chain(costs).collect()))
    }

    async fn completion(&self, params: CompletionParams) -> Result<Option<CompletionResponse>> {
        crate::authoring::complete(
            &*self.door_of(&params.text_document_position.text_document.uri)?,
            &params.text_document_position,
        )
        .await
    }

    async fn hover(&self, params: HoverParams) -> Result<Option<Hover>> {
        if let Some(hover) = crate::authoring::explain(
            &*self.door_of(&params.text_document_position_params.text_document.uri)?,
            &params.text_document_position_params,
        )
        .await?
        {
            return Ok(Some(hover));
        }
        let TextDocumentPositionParams { text_document, position } = params.text_document_position_params;
        let details =
            self.ask_about(&text_document.uri, move |workbench, path| workbench.details(path, position.line));
        let door = self.door_of(&text_document.uri)?;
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
        let (uri, line) = (&params.text_document.uri, params.range.start.line);
        let (door, path) = (&self.door_of(uri)?, places::path(uri));
        // These actions have no kind, so a request for certain kinds, such as one on saving, is not for them.
        if params.context.only.is_some_and(|kinds| !kinds.contains(&CodeActionKind::EMPTY)) {
            return Ok(None);
        }
        let trace = actions::trace(door, uri, params.range.start, params.context.trigger_kind).await?;
        if door.can.present {
            return Ok(trace.map(|trace| vec![trace]));
        }
        let details = self.ask_about(uri, move |workbench, path| workbench.details(path, line)).await?;
        let callers = details
            .map(|details| lenses::callers(uri, line, &details.function, &details.callers, &door.spellings));
        // Such an editor says nothing else of where the user is, and these actions name no root.
        self.doors().iter().zip(&path).for_each(|(doors, path)| doors.focus(path));
        let found = targets::list(door, None).await.unwrap_or_default();
        let offered = actions::TARGETS_OFFERED + found.iter().filter(|it| it.kind == Kind::Saved).count();
        let situation = door.ask(move |workbench| Situation {
            targets: found.into_iter().take(offered).map(|found| found.name).collect(),
            nearest: path.and_then(|path| {
                let start = workbench.starts(&path).into_iter().rfind(|start| start.line <= line)?;
                Some(workbench.targets().get(&start.target?).ok()?.name)
            }),
            status: workbench.status(),
            can_record_again: workbench.usual_subject().is_some(),
            retries: workbench.retries(),
            callers,
        });
        let situation = situation.await?;
        Ok(Some(actions::menu(situation).into_iter().chain(trace).collect()))
    }

    async fn execute_command(&self, params: ExecuteCommandParams) -> Result<Option<Value>> {
        let argument = params.arguments.into_iter().next();
        let root = argument.as_ref().and_then(|argument| argument.get("root")?.as_str());
        let door = &match root.map(|root| (root, self.doors().map(|doors| doors.owner(Path::new(root))))) {
            Some((root, owner)) => {
                owner?.ok_or_else(|| failure(format!("{root} is not in the workspace")))?
            }
            None => self.door()?,
        };
        let answer = commands::execute(door, &params.command, argument).await;
        // Helix shows nothing of a command that fails.
        if let Some(error) = answer.as_ref().err().filter(|_| !door.can.present) {
            door.tell(MessageType::ERROR, &error.message).await;
        }
        answer.map(Some)
    }
}
