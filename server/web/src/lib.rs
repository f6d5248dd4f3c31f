//! The page: a thin door on the workbench. Its TypeScript is in `page/`, and `docs/page.md` is its manual.
//!
//! A [`Page`] answers requests however they arrive: over the WebSocket of a [`Site`], or from an editor's
//! webview through the language server.

mod answers;
mod document;
mod guard;
mod page;
mod protocol;
mod site;

pub use document::Document;
pub use page::{Notices, Page};
pub use protocol::export_types;
pub use site::{Site, open_in_browser};
