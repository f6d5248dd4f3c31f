//! Offers targets: their list, the Record lens, watch mode, and what the client says of trust and focus.

use std::path::PathBuf;
use std::sync::Arc;

use dlight_workbench::targets::{Found, Role, Start, Targets};
use dlight_workbench::{Subject, documents};
use lsp_types::{CodeLens, Position, Range, Url};
use serde::Deserialize;
use serde_json::{Value, json};
use tower_lsp::jsonrpc::Result;

use crate::door::{Door, broken, failure, one_line};
use crate::server::Server;
use crate::{places, protocol};

#[derive(Deserialize)]
pub struct DocumentParams {
    uri: Option<Url>,
}

#[derive(Deserialize)]
pub struct TrustParams {
    trusted: bool,
}

#[derive(Deserialize)]
pub struct WatchArguments {
    watching: Option<bool>,
    target: Option<String>,
}

impl Server {
    pub async fn targets(&self, params: DocumentParams) -> Result<Value> {
        let (doors, mut rows) = (self.doors()?, vec![]);
        let current = params.uri.as_ref().and_then(places::path);
        for (index, door) in doors.all().into_iter().enumerate() {
            let found = match list(&door, current.clone()).await {
                // A fault in one root has been told, and does not keep the others from being recorded.
                Err(_) if index > 0 => vec![],
                found => found?,
            };
            let root = doors.label(&door);
            rows.extend(found.iter().map(|Found { name, kind, detail, .. }| {
                let record = argument(&door, name);
                json!({ "name": name, "kind": kind.title(), "detail": one_line(detail), "root": root, "record": record })
            }));
        }
        let usual = doors.active().ask(|workbench| workbench.usual_subject()).await?;
        let last = if let Some(Subject::Saved(name)) = usual { Some(name) } else { None };
        Ok(json!({ "targets": rows, "last": last }))
    }

    pub async fn focus(&self, params: DocumentParams) {
        if let (Ok(doors), Some(path)) = (self.doors(), params.uri.as_ref().and_then(places::path)) {
            doors.focus(&path);
        }
    }

    pub async fn trust(&self, params: TrustParams) {
        self.doors().iter().for_each(|doors| doors.trust(params.trusted));
    }
}

/// The search runs apart, so that it does not hold up hints.
pub async fn list(door: &Door, current: Option<PathBuf>) -> Result<Vec<Found>> {
    let config = door.ask(|workbench| workbench.config().cloned()).await?.map_err(failure)?;
    let (root, current) = (door.root.clone(), current.as_deref().map(documents::real));
    let search = move || Targets::discover(&root, &config).list(current.as_deref());
    tokio::task::spawn_blocking(search).await.map_err(broken)
}

pub fn lens(door: &Door, uri: &Url, Start { line, role, target }: Start) -> CodeLens {
    let title = match role {
        Role::Main | Role::Example => "Record",
        Role::Test => "Record test",
        Role::Benchmark => "Record benchmark",
    };
    let argument = target.map_or_else(|| json!({ "uri": uri }), |name| argument(door, &name));
    let (start, command) =
        (Position::new(line, 0), protocol::command(title.to_owned(), protocol::RECORD, argument));
    CodeLens { range: Range::new(start, start), command: Some(command), data: None }
}

pub async fn watch(door: &Arc<Door>, WatchArguments { watching, target }: WatchArguments) -> Result<Value> {
    let answer = door.ask(move |workbench| {
        if !watching.unwrap_or_else(|| target.is_some() || workbench.status().watching.is_none()) {
            workbench.stop_watching();
            return Ok(json!({ "watching": null }));
        }
        Ok::<_, dlight_workbench::Error>(match workbench.start_watching(target.map(Subject::Saved))? {
            Some(name) => json!({ "watching": name }),
            None => json!({ "watching": null, "needsTarget": true }),
        })
    });
    answer.await?.map_err(failure)
}

/// What `dlight.record` takes.
fn argument(door: &Door, name: &str) -> Value {
    json!({ "target": name, "root": door.root.to_string_lossy() })
}
