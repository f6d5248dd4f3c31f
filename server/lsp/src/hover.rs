//! Words a hover. Lists rather than tables, which Helix shows raw; names stay text whatever they hold.

use dlight_analysis::format::brief_name;
use dlight_workbench::{Details, Edge, Edges, Figure, Place};
use lsp_types::{MarkupContent, MarkupKind};

use crate::door::one_line;
use crate::places::Spellings;

pub fn describe(details: &Details, spellings: &Spellings, markdown: bool) -> MarkupContent {
    let page = Page { spellings: Some(spellings), markdown };
    let (function, metric) = (page.code(&details.function), page.text(&details.metric));
    let calls = details.calls.as_ref().map_or(String::new(), |calls| format!(": {calls}"));
    let sections = [
        page.figures(format!("{} {function}{calls}", page.strong("Function")), &details.of_function),
        page.figures(format!("{} in {function}", page.strong("This line")), &details.of_line),
        page.edges(format!("{} ({metric})", page.strong("Callers")), &details.callers),
        page.edges(format!("{} ({metric})", page.strong("Callees")), &details.callees),
    ];
    let value = sections.into_iter().flatten().collect::<Vec<_>>().join("\n\n");
    page.content(value)
}

/// A word of a dlet or of `dlight.toml`, under its name and detail. In `about`, only backticks are markup.
pub fn explain(heading: Option<(&str, &str)>, about: &str, markdown: bool) -> MarkupContent {
    let page = Page { spellings: None, markdown };
    let heading = heading.map(|(name, detail)| match detail {
        "" => page.code(name),
        _ => format!("{}: {}", page.code(name), page.text(detail)),
    });
    let paragraphs = about.split("\n\n").filter(|paragraph| !paragraph.is_empty()).map(|paragraph| {
        let parts = paragraph.split('`').enumerate();
        parts.map(|(index, part)| if index % 2 == 1 { page.code(part) } else { page.text(part) }).collect()
    });
    page.content(heading.into_iter().chain(paragraphs).collect::<Vec<String>>().join("\n\n"))
}

/// At most `limit` characters, with the middle left out: a generic function's name can fill a screen.
pub fn shortened(name: &str, limit: usize) -> String {
    let letters: Vec<char> = one_line(name).chars().collect();
    if letters.len() <= limit {
        return letters.into_iter().collect();
    }
    letters[..limit / 2].iter().chain(&['…']).chain(&letters[letters.len() - (limit - 1) / 2..]).collect()
}

const NAME_LIMIT: usize = 100;

struct Page<'a> {
    /// For links.
    spellings: Option<&'a Spellings>,
    markdown: bool,
}

impl Page<'_> {
    fn content(&self, value: String) -> MarkupContent {
        MarkupContent {
            kind: if self.markdown { MarkupKind::Markdown } else { MarkupKind::PlainText },
            value,
        }
    }

    fn figures(&self, heading: String, figures: &[Figure]) -> Option<String> {
        let row = |Figure { metric, total, own }: &Figure| {
            let own = if own.share == 0.0 { own.percent.clone() } else { own.label() };
            let change = total.change.as_ref().map_or(String::new(), |it| format!("; {}", it.description));
            format!("{}: {} total, {own} self{change}", self.text(metric), total.label())
        };
        section(heading, figures.iter().map(row).collect())
    }

    fn edges(&self, heading: String, edges: &Edges) -> Option<String> {
        let row = |edge: &Edge| {
            let link = edge.place.as_ref().and_then(|place| self.link(place)).unwrap_or_default();
            format!("{} {}{link}", edge.cost.label(), self.code(&edge.function))
        };
        let more = edges.count - edges.costliest.len();
        let more = (more > 0).then(|| format!("and {more} more"));
        section(heading, edges.costliest.iter().map(row).chain(more).collect())
    }

    fn link(&self, place: &Place) -> Option<String> {
        let (name, line) = (self.text(&place.path.file_name()?.to_string_lossy()), place.line.number + 1);
        // A URI may hold these as they are, and Markdown would read them.
        let uri = self
            .spellings?
            .uri(&place.path)?
            .as_str()
            .replace('(', "%28")
            .replace(')', "%29")
            .replace('&', "%26");
        Some(if self.markdown {
            format!(" at [{name}:{line}]({uri}#L{line})")
        } else {
            format!(" at {name}:{line}")
        })
    }

    fn strong(&self, word: &str) -> String {
        if self.markdown { format!("**{word}**") } else { word.to_owned() }
    }

    /// Nothing inside a code span is markup, so it needs no backslashes, which some editors show.
    fn code(&self, name: &str) -> String {
        let name =
            if name.len() > NAME_LIMIT { shortened(&brief_name(name), NAME_LIMIT) } else { one_line(name) };
        match name.split(|letter| letter != '`').map(str::len).max().unwrap_or(0) {
            _ if !self.markdown => name,
            0 if !name.is_empty() => format!("`{name}`"),
            longest => format!("{fence} {name} {fence}", fence = "`".repeat(longest + 1)),
        }
    }

    fn text(&self, text: &str) -> String {
        let (mut escaped, mut in_word) = (String::new(), false);
        let text = one_line(text);
        for (at, letter) in text.char_indices() {
            // An underscore after a letter cannot begin emphasis.
            let is_harmless = in_word && matches!(letter, '_' | '.' | '-')
                || matches!(letter, ',' | ';' | '\'')
                || matches!(letter, '.' | ':')
                    && text[at + 1..].chars().next().is_none_or(|next| next == ' ');
            if self.markdown && letter.is_ascii_punctuation() && !is_harmless {
                escaped.push('\\');
            }
            escaped.push(letter);
            in_word = letter.is_alphanumeric();
        }
        escaped
    }
}

fn section(heading: String, rows: Vec<String>) -> Option<String> {
    (!rows.is_empty()).then(|| format!("{heading}\n- {}", rows.join("\n- ")))
}
