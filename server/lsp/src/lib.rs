//! The language server: a thin door on the workbench. `docs/protocol.md` describes what it speaks.

mod actions;
mod authoring;
mod commands;
mod door;
mod doors;
mod events;
mod hover;
mod lenses;
mod page;
mod places;
mod protocol;
mod server;
mod stops;
mod targets;

use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::json;
use tokio::sync::Notify;
use tower::ServiceExt;
use tower_lsp::LspService;
use tower_lsp::jsonrpc::Request;

use crate::server::Server;

/// Serves on stdin and stdout until the client leaves, and says whether it asked for a shutdown first.
/// `dlight` is the program that records.
pub fn serve(dlight: PathBuf) -> io::Result<bool> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let orderly = runtime.block_on(run(dlight));
    // A read of stdin cannot be interrupted, so it is not waited for.
    runtime.shutdown_background();
    Ok(orderly)
}

/// At tower-lsp's default of four, slow requests would hold up edits and cancellations.
const CONCURRENCY: usize = 64;

async fn run(dlight: PathBuf) -> bool {
    let (service, socket) = LspService::build(|client| Server::new(client, dlight))
        .custom_method("dlight/lineHeat", Server::line_heat)
        .custom_method("dlight/hotLines", Server::hot_lines)
        .custom_method("dlight/experiments", Server::experiments)
        .custom_method("dlight/targets", Server::targets)
        .custom_method("dlight/focus", Server::focus)
        .custom_method("dlight/trust", Server::trust)
        .custom_method("dlight/processes", Server::processes)
        .custom_method("dlight/counters", Server::counters)
        .custom_method("dlight/instruments", Server::instruments)
        .custom_method("dlight/pageDocument", Server::page_document)
        .custom_method("dlight/page", Server::page)
        .custom_method("dlight/status", Server::status)
        .custom_method("window/workDoneProgress/cancel", Server::cancel_progress)
        .finish();
    let doors = service.inner().doors.clone();
    let (exit, orderly) = (Arc::new(Notify::new()), Arc::new(AtomicBool::new(false)));
    let service = service.map_request({
        let (exit, orderly) = (exit.clone(), orderly.clone());
        move |request: Request| {
            match request.method() {
                "shutdown" => orderly.store(true, Ordering::Relaxed),
                // tower-lsp would go on waiting for input.
                "exit" => exit.notify_one(),
                _ => {}
            }
            settle_parameters(request)
        }
    });
    let server = tower_lsp::Server::new(tokio::io::stdin(), tokio::io::stdout(), socket);
    tokio::select! {
        () = server.concurrency_level(CONCURRENCY).serve(service) => {}
        () = exit.notified() => {}
    }
    if let Some(doors) = doors.get() {
        doors.close().await;
    }
    orderly.load(Ordering::Relaxed)
}

/// Clients write "no parameters" as nothing, `null`, `{}` or `[]`, and tower-lsp takes one form for each method.
fn settle_parameters(request: Request) -> Request {
    let (method, id, parameters) = request.into_parts();
    let parameters = match &*method {
        "shutdown" | "exit" => None,
        _ if method == "initialized" || method.starts_with("dlight/") => {
            parameters.filter(|given| given.is_object()).or(Some(json!({})))
        }
        _ => parameters,
    };
    let request = parameters.into_iter().fold(Request::build(method), |request, given| request.params(given));
    id.into_iter().fold(request, |request, id| request.id(id)).finish()
}
