//! Passes on to the client what the workbench announces.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use dlight_workbench::{Event, Retry, State, Status};
use lsp_types::notification::Progress;
use lsp_types::request::WorkDoneProgressCreate;
use lsp_types::{
    MessageType, NumberOrString, ProgressParams, ProgressParamsValue, WorkDoneProgress,
    WorkDoneProgressBegin, WorkDoneProgressCreateParams, WorkDoneProgressEnd, WorkDoneProgressReport,
};
use serde_json::json;
use tokio::sync::{mpsc, watch};

use crate::commands;
use crate::door::{Door, one_line};
use crate::doors::Doors;
use crate::protocol::{DataChanged, StatusChanged};

/// Requests to the client are spawned, so that one which it never answers holds nothing up.
pub async fn forward(doors: Arc<Doors>, door: Arc<Door>, mut events: mpsc::UnboundedReceiver<Event>) {
    let (statuses, latest) = watch::channel(Status::default());
    if door.can.show_progress {
        tokio::spawn(show_progress(door.clone(), latest));
    }
    while let Some(event) = events.recv().await {
        match event {
            Event::Status(status) => {
                if doors.note_state(&door, status.state) {
                    door.client.send_notification::<StatusChanged>(doors.describe(&door, &status)).await;
                }
                statuses.send_replace(status);
            }
            Event::Changed => {
                door.client.send_notification::<DataChanged>(json!({})).await;
                let (hints, lenses) = (door.client.clone(), door.client.clone());
                if door.can.refresh_hints {
                    tokio::spawn(async move { hints.inlay_hint_refresh().await });
                }
                if door.can.refresh_lenses {
                    tokio::spawn(async move { lenses.code_lens_refresh().await });
                }
            }
            Event::Show { path, line } => {
                if let Some(uri) = door.spellings.uri(&path) {
                    tokio::spawn(commands::show(door.clone(), uri, line));
                }
            }
            Event::Picked => {}
            Event::Problems { path, text, problems } => {
                crate::authoring::publish(&door, &path, &text, problems).await
            }
            Event::Output(text) => door.client.log_message(MessageType::LOG, text).await,
            Event::Notice(text) => door.tell(MessageType::INFO, &text).await,
            Event::Failure(error) => door.tell(MessageType::ERROR, &error.to_string()).await,
            Event::Warning { text, retries } if door.can.offer_choices && !retries.is_empty() => {
                tokio::spawn(offer(door.clone(), text, retries));
            }
            Event::Warning { text, .. } => door.tell(MessageType::WARNING, &text).await,
        }
    }
}

async fn offer(door: Arc<Door>, text: String, mut retries: Vec<Retry>) {
    let titles = retries.iter().map(|retry| retry.title.clone()).collect();
    if let Some(choice) = door.choose(MessageType::WARNING, &text, titles).await {
        let Retry { subject, options, .. } = retries.swap_remove(choice);
        if let Err(error) = commands::record(&door, Some(subject), options).await {
            door.tell(MessageType::ERROR, &error.message).await;
        }
    }
}

/// One piece of work-done progress for each build and each recording.
async fn show_progress(door: Arc<Door>, mut latest: watch::Receiver<Status>) -> Option<()> {
    static COUNT: AtomicU64 = AtomicU64::new(1);
    loop {
        let first = latest.wait_for(|status| status.state != State::Idle).await.ok()?.clone();
        let count = COUNT.fetch_add(1, Ordering::Relaxed);
        let token = NumberOrString::String(format!("dlight-recording-{count}"));
        let create = WorkDoneProgressCreateParams { token: token.clone() };
        door.client.send_request::<WorkDoneProgressCreate>(create).await.ok()?;
        let send = |step| {
            let value = ProgressParamsValue::WorkDone(step);
            door.client.send_notification::<Progress>(ProgressParams { token: token.clone(), value })
        };
        let is_building = first.state == State::Building;
        let verb = if is_building { "Building" } else { "Recording" };
        let title = format!("{verb} {}", one_line(first.program.as_deref().unwrap_or_default()));
        send(WorkDoneProgress::Begin(WorkDoneProgressBegin {
            title,
            cancellable: Some(true),
            ..Default::default()
        }))
        .await;
        let mut said = None;
        loop {
            let status = latest.borrow_and_update().clone();
            let message = Some(match status.state {
                _ if status.experiment != first.experiment
                    || is_building != (status.state == State::Building) =>
                {
                    break;
                }
                State::Building => "before recording".to_owned(),
                State::Idle => break,
                State::Paused => "paused".to_owned(),
                State::Recording => format!("{:.0} s", status.elapsed.floor()),
            });
            if message != said {
                said.clone_from(&message);
                send(WorkDoneProgress::Report(WorkDoneProgressReport { message, ..Default::default() }))
                    .await;
            }
            latest.changed().await.ok()?;
        }
        send(WorkDoneProgress::End(WorkDoneProgressEnd::default())).await;
    }
}
