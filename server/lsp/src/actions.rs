//! Code actions: tracing the function at the cursor, and dlight's menu in editors that have no plugin for it.

use dlight_workbench::{State, Status};
use lsp_types::{CodeAction, CodeActionOrCommand, CodeActionTriggerKind, Position, Url};
use serde_json::{Value, json};
use tower_lsp::jsonrpc::Result;

use crate::door::{Door, one_line};
use crate::places;
use crate::protocol::*;

/// What the menu depends on.
pub struct Situation {
    pub status: Status,
    /// The saved ones, and the first few that were discovered.
    pub targets: Vec<String>,
    /// That of the `main`, test or benchmark at or above the cursor.
    pub nearest: Option<String>,
    /// Whether `dlight.record` knows what to record without being told.
    pub can_record_again: bool,
    /// Ways to get more samples, if there are too few.
    pub retries: Vec<dlight_workbench::Retry>,
    /// Of the function at the cursor.
    pub callers: Option<Callers>,
}

/// Besides the saved ones.
pub const TARGETS_OFFERED: usize = 5;

pub fn menu(situation: Situation) -> Vec<CodeActionOrCommand> {
    let Situation { status, targets, nearest, can_record_again, retries, callers } = situation;
    let mut menu = vec![];
    let mut add = |title: &str, name: &str, argument: Value| menu.push(action(title, name, argument));
    if status.state == State::Idle {
        if can_record_again && targets.len() != 1 {
            add("Record again", RECORD, json!({}));
        }
        for name in nearest.iter().filter(|name| !targets.contains(name)).chain(&targets) {
            add(&format!("Record {name}"), RECORD, json!({ "target": name }));
        }
        for retry in retries {
            add(&retry.title, RECORD, json!(RecordArguments::new(retry.subject, retry.options)));
        }
        if targets.is_empty() && nearest.is_none() && !can_record_again {
            add("Record", RECORD, json!({}));
        }
    } else if status.state == State::Building {
        add("Stop building", STOP, json!({}));
    } else {
        add("Stop recording", STOP, json!({}));
        match status.state {
            State::Paused => add("Resume recording", RESUME, json!({})),
            _ => add("Pause recording", PAUSE, json!({})),
        }
        add("Take a snapshot", SNAPSHOT, json!({}));
    }

    if let Some(Callers { uri, line, function, callers }) = callers {
        for caller in callers.into_iter().filter(|caller| caller.uri.is_some()).take(5) {
            let title = format!("Go to caller {} ({})", caller.function, caller.label);
            let one = Callers { uri: uri.clone(), line, function: function.clone(), callers: vec![caller] };
            add(&title, SHOW_CALLERS, json!(one));
        }
    }
    if let Some(shown) = &status.metric {
        add("Go to the hottest line", SHOW_HOTTEST, json!({}));
        for metric in status.metrics.iter().filter(|metric| metric.name != *shown) {
            add(&format!("Show {} ({})", metric.name, metric.total), METRIC, json!({ "name": metric.name }));
        }
        add(if status.showing { "Hide costs" } else { "Show costs" }, TOGGLE, json!({}));
        add("Open the timeline", VIEW, json!({ "open": true }));
    }
    if let Some(path) = status.experiment.as_ref().filter(|_| status.state == State::Idle) {
        add("Set this run as the baseline", BASELINE, json!({ "path": path }));
        match status.baseline {
            Some(_) => add("Stop comparing", BASELINE, json!({})),
            None => add("Compare with the previous run", BASELINE, json!({ "previous": true })),
        }
    }
    match &status.watching {
        Some(name) => add(&format!("Stop watching {name}"), WATCH, json!({ "watching": false })),
        None if can_record_again => {
            add("Watch: run again after each change", WATCH, json!({ "watching": true }))
        }
        None => {}
    }
    if let Some(scope) = &status.scope {
        add(&format!("Clear the selection ({scope})"), CLEAR_SCOPE, json!({}));
    }
    add("New instrument", NEW_INSTRUMENT, json!({}));
    menu
}

/// An editor that asks by itself shows a light bulb for any answer, so it is not told of every call.
pub async fn trace(
    door: &Door,
    uri: &Url,
    at: Position,
    trigger: Option<CodeActionTriggerKind>,
) -> Result<Option<CodeActionOrCommand>> {
    let path = places::path(uri);
    let found = door.ask(move |workbench| {
        workbench.traceable(&path?, at.line, at.character).filter(|_| workbench.status().state == State::Idle)
    });
    let found =
        found.await?.filter(|it| it.is_definition || trigger != Some(CodeActionTriggerKind::AUTOMATIC));
    Ok(found
        .map(|it| action(&format!("Trace calls of {}", it.name), TRACE, json!({ "function": it.function }))))
}

fn action(title: &str, name: &str, argument: Value) -> CodeActionOrCommand {
    let title = format!("dlight: {}", one_line(title));
    let command = Some(command(title.clone(), name, argument));
    CodeActionOrCommand::CodeAction(CodeAction { title, command, ..CodeAction::default() })
}
