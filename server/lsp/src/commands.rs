//! Carries out `workspace/executeCommand`.

use std::path::PathBuf;
use std::sync::Arc;

use dlight_workbench::{Launch, Options, Order, Scope, Subject, authoring, config};
use lsp_types::{MessageType, Position, Range, ShowDocumentParams, Url};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::sync::{mpsc, oneshot};
use tower_lsp::jsonrpc::{Error, Result};

use crate::door::{Door, broken, failure, one_line};
use crate::protocol::{self, *};

pub async fn execute(door: &Arc<Door>, name: &str, argument: Option<Value>) -> Result<Value> {
    // Lua has one empty table for both lists and objects.
    let argument = argument.filter(|given| !given.is_null() && *given != json!([])).unwrap_or(json!({}));
    match name {
        RECORD => {
            let current = document(&argument);
            let (mut subject, options) = parse::<RecordArguments>(name, argument)?.into_parts()?;
            if let Some(path) = current.filter(|_| subject.is_none()) {
                subject = door.ask(move |workbench| workbench.lone_subject(&path)).await?;
            }
            return record(door, subject, options).await;
        }
        TRACE => {
            let TraceArguments { function, record: mut rest } = parse(name, argument)?;
            let dlet = authoring::tracer(&door.root, &function).map_err(failure)?;
            rest.options.instruments = Some(vec![dlet.to_string_lossy().into()]);
            let (subject, options) = rest.into_parts()?;
            return record(door, subject, options).await;
        }
        NEW_INSTRUMENT => {
            let NewInstrumentArguments { name } = parse(name, argument)?;
            let path = authoring::new_instrument(&door.root, name.as_deref()).map_err(failure)?;
            if let Some(uri) = door.spellings.uri(&path) {
                tokio::spawn(show(door.clone(), uri, 0));
            }
            return Ok(json!({ "path": path.to_string_lossy() }));
        }
        WATCH => return crate::targets::watch(door, parse(name, argument)?).await,
        STOP => order(door, Order::Stop).await?,
        PAUSE => order(door, Order::Pause).await?,
        RESUME => order(door, Order::Resume).await?,
        SNAPSHOT => order(door, Order::Snapshot).await?,
        OPEN => {
            let OpenArguments { path } = parse(name, argument)?;
            door.ask(move |workbench| workbench.open(&path)).await?.map_err(failure)?;
        }
        BASELINE => {
            let choice = parse(name, argument)?;
            door.ask(move |workbench| workbench.set_baseline(choice)).await?.map_err(failure)?;
        }
        MERGE | RENAME | SAVE_AS | DELETE => {
            let mut fields: serde_json::Map<_, _> = parse(name, argument)?;
            fields.insert("action".to_owned(), name.trim_start_matches("dlight.").into());
            let filing = parse(name, fields.into())?;
            let made = door.ask(move |workbench| workbench.file(filing)).await?.map_err(failure)?;
            return Ok(json!({ "experiment": made.as_ref().map(|path| path.to_string_lossy()) }));
        }
        METRIC => {
            let MetricArguments { name } = parse(name, argument)?;
            door.ask(move |workbench| workbench.choose_metric(&name)).await?.map_err(failure)?;
        }
        TOGGLE => {
            let ToggleArguments { showing } = parse(name, argument)?;
            return Ok(json!({ "showing": door.ask(move |workbench| workbench.toggle(showing)).await? }));
        }
        SAVE_TARGET => {
            let SaveTargetArguments { command_line, name, instruments } = parse(name, argument)?;
            let root = door.root.clone();
            let saved = door.ask(move |_| {
                config::save_target(&root, &command_line, name.as_deref(), instruments.as_deref())
            });
            return Ok(json!({ "target": saved.await?.map_err(failure)? }));
        }
        SHOW_CALLERS => drop(tokio::spawn(show_callers(door.clone(), parse(name, argument)?))),
        SHOW_HOTTEST => {
            let hottest = door.ask(|workbench| workbench.hot_lines(1).pop()).await?;
            let place =
                hottest.and_then(|hot| Some((door.spellings.uri(&hot.place.path)?, hot.place.line.number)));
            let (uri, line) = place.ok_or_else(|| failure("there are no hot lines; record first"))?;
            tokio::spawn(show(door.clone(), uri, line));
        }
        VIEW => {
            let (ViewArguments { open }, url) = (parse(name, argument)?, crate::page::address(door).await?);
            if open {
                dlight_web::open_in_browser(url);
            }
            return Ok(json!({ "url": url }));
        }
        CLEAR_SCOPE => door.ask(|workbench| workbench.set_scope(Scope::default())).await?.map_err(failure)?,
        _ => {
            let known = protocol::COMMANDS.join(", ");
            return Err(Error::invalid_params(format!("there is no command `{name}`; there are: {known}")));
        }
    }
    Ok(Value::Null)
}

pub async fn record(door: &Arc<Door>, subject: Option<Subject>, options: Options) -> Result<Value> {
    let (in_terminal, starter) = (door.can.run_in_terminal, door.clone());
    let (sender, launched) = oneshot::channel::<Launch>();
    // Spawned first, so that the terminal opens even if this request is cancelled.
    tokio::spawn(async move { run_in_terminal(&starter, launched.await.ok()?).await });
    let started = door.ask(move |workbench| {
        let launch = workbench.record(subject, options, in_terminal)?;
        if let Some(launch) = launch.clone().filter(|_| in_terminal) {
            let _ = sender.send(launch);
        }
        Ok::<_, dlight_workbench::Error>(launch)
    });
    let Some(launch) = started.await?.map_err(failure)? else {
        if !door.can.present {
            let advice = "which program? Choose one among the code actions, or add a target to dlight.toml";
            door.tell(MessageType::INFO, advice).await;
        }
        return Ok(json!({ "experiment": null, "needsTarget": true }));
    };
    Ok(json!({ "experiment": launch.output.to_string_lossy() }))
}

pub async fn order(door: &Door, order: Order) -> Result<()> {
    let (sender, done) = oneshot::channel();
    door.workbench.send(move |workbench| workbench.order(order, move |outcome| drop(sender.send(outcome))));
    done.await.map_err(broken)?.map_err(failure)
}

/// For the recordings that the page starts.
pub async fn run_all_in_terminal(door: Arc<Door>, mut launches: mpsc::UnboundedReceiver<Launch>) {
    while let Some(launch) = launches.recv().await {
        run_in_terminal(&door, launch).await;
    }
}

/// The file that the user was looking at, if the argument says.
fn document(argument: &Value) -> Option<PathBuf> {
    crate::places::path(&argument.get("uri")?.as_str()?.parse().ok()?)
}

fn parse<T: DeserializeOwned>(name: &str, argument: Value) -> Result<T> {
    serde_json::from_value(argument)
        .map_err(|cause| Error::invalid_params(format!("{name} has a bad argument: {cause}")))
}

async fn run_in_terminal(door: &Door, launch: Launch) -> Option<()> {
    let request =
        json!({ "command": launch.command, "cwd": launch.cwd.to_string_lossy(), "env": launch.env });
    let outcome = match door.client.send_request::<RunInTerminal>(request).await {
        Ok(answer) => Ok(answer["processId"].as_u64().and_then(|pid| pid.try_into().ok())),
        Err(error) => Err(error.message.into_owned()),
    };
    door.ask(move |workbench| workbench.terminal_answered(&launch.output, outcome)).await.ok()
}

async fn show_callers(door: Arc<Door>, Callers { function, callers, .. }: Callers) {
    let placed = callers.into_iter().filter_map(|Caller { function, label, uri, line }| {
        let line = line?;
        Some((format!("{label}  {}, line {}", one_line(&function), line.saturating_add(1)), (uri?, line)))
    });
    let (titles, mut places): (Vec<_>, Vec<_>) = placed.unzip();
    let choice = match titles.len() {
        0 => {
            return door
                .tell(MessageType::INFO, &format!("no caller of {function} has its source here"))
                .await;
        }
        2.. if door.can.offer_choices => {
            door.choose(MessageType::INFO, &format!("callers of {function}"), titles).await
        }
        _ => Some(0),
    };
    if let Some((uri, line)) = choice.map(|choice| places.swap_remove(choice)) {
        show(door, uri, line).await;
    }
}

/// Sent whatever the client declares: Helix obeys it without saying so.
pub async fn show(door: Arc<Door>, uri: Url, line: u32) {
    let start = Position::new(line, 0);
    let selection = Some(Range::new(start, start));
    let params = ShowDocumentParams { uri: uri.clone(), external: None, take_focus: Some(true), selection };
    if door.client.show_document(params).await != Ok(true) {
        door.tell(MessageType::INFO, &format!("see line {} of {uri}", line.saturating_add(1))).await;
    }
}
