//! Converts the workbench's help with dlets and `dlight.toml`: diagnostics, completion and hover.

use std::path::Path;

use dlight_workbench::Text;
use dlight_workbench::authoring::{Choice, Draft, Kind, Problem};
use lsp_types::*;
use tower_lsp::jsonrpc::Result;

use crate::door::{Door, broken};
use crate::{hover, places};

pub fn completion_options() -> CompletionOptions {
    let triggers = ["\"", "'", "[", "."].map(str::to_owned);
    CompletionOptions { trigger_characters: Some(triggers.into()), ..CompletionOptions::default() }
}

pub async fn publish(door: &Door, path: &Path, text: &Text, problems: Vec<Problem>) {
    let diagnostics = problems.into_iter().map(|Problem { span, cause }| Diagnostic {
        range: places::range(text, span),
        severity: Some(DiagnosticSeverity::ERROR),
        source: Some("dlight".to_owned()),
        message: cause,
        ..Diagnostic::default()
    });
    if let Some(uri) = door.spellings.uri(path) {
        door.client.publish_diagnostics(uri, diagnostics.collect(), None).await;
    }
}

pub async fn complete(door: &Door, place: &TextDocumentPositionParams) -> Result<Option<CompletionResponse>> {
    let (snippets, markdown) = (door.can.expand_snippets, door.can.read_markdown);
    with_draft(door, place, move |draft, at| {
        let choices = draft.choices(at);
        let range = places::range(&draft.text, choices.span);
        let offered = choices.list.iter().filter(|choice| !choice.is_taken);
        let items = offered.enumerate().map(|(rank, choice)| CompletionItem {
            label: choice.name.clone(),
            kind: Some(kind(choice.kind)),
            detail: Some(choice.detail.clone()).filter(|detail| !detail.is_empty()),
            documentation: Some(Documentation::MarkupContent(hover::explain(None, &choice.about, markdown))),
            sort_text: Some(format!("{rank:04}")),
            insert_text_format: snippets.then_some(InsertTextFormat::SNIPPET),
            text_edit: Some(TextEdit::new(range, typed(choice, snippets)).into()),
            ..CompletionItem::default()
        });
        Some(items.collect::<Vec<_>>().into())
    })
    .await
}

pub async fn explain(door: &Door, place: &TextDocumentPositionParams) -> Result<Option<Hover>> {
    let markdown = door.can.read_markdown;
    with_draft(door, place, move |draft, at| {
        let choices = draft.choices(at);
        let choice = choices.written(draft.text.as_str())?;
        let markup = hover::explain(Some((&choice.name, &choice.detail)), &choice.about, markdown);
        let range = Some(places::range(&draft.text, choices.span.clone()));
        Some(Hover { contents: HoverContents::Markup(markup), range })
    })
    .await
}

/// `None` for any other kind of document. The work holds up no hints.
async fn with_draft<T: Send + 'static>(
    door: &Door,
    place: &TextDocumentPositionParams,
    work: impl FnOnce(&Draft, usize) -> Option<T> + Send + 'static,
) -> Result<Option<T>> {
    let (path, position) = (places::path(&place.text_document.uri), place.position);
    let Some(draft) = door.ask(move |workbench| workbench.draft(&path?)).await? else { return Ok(None) };
    tokio::task::spawn_blocking(move || work(&draft, places::offset(&draft.text, position)))
        .await
        .map_err(broken)
}

fn typed(choice: &Choice, as_snippet: bool) -> String {
    let escaped = |text: &String| text.replace('\\', "\\\\").replace('$', "\\$");
    if as_snippet { choice.typed.each_ref().map(escaped).join("$0") } else { choice.typed.concat() }
}

fn kind(kind: Kind) -> CompletionItemKind {
    match kind {
        Kind::Table => CompletionItemKind::STRUCT,
        Kind::Key => CompletionItemKind::PROPERTY,
        Kind::Value => CompletionItemKind::ENUM_MEMBER,
        Kind::Variable => CompletionItemKind::VARIABLE,
        Kind::Function => CompletionItemKind::FUNCTION,
        Kind::Unit => CompletionItemKind::UNIT,
    }
}
