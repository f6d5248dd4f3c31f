//! The page's two ways into the language server: a browser's, and a webview's.

use std::sync::Arc;

use dlight_web::{Document, Site};
use serde_json::{Value, json};
use tower_lsp::jsonrpc::Result;

use crate::door::{Door, failure};
use crate::server::Server;

/// Nothing listens before this is first called.
pub async fn address(door: &Arc<Door>) -> Result<&String> {
    let started = door.address.get_or_try_init(|| Site::start(door.page.clone(), 0)).await;
    started.map_err(|cause| failure(format!("cannot serve the page: {cause}")))
}

impl Server {
    pub async fn page_document(&self, _: Value) -> Result<Value> {
        Ok(json!({ "html": Document::embedded().map_err(failure)?.html }))
    }

    pub async fn page(&self, message: Value) -> Result<Value> {
        Ok(self.door()?.page.reply(message).await)
    }
}
