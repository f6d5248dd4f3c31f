//! Help for someone who is typing a dlet, or other TOML that has a schema: what is wrong, what may stand at the
//! cursor, and what a word means. Places are byte offsets, and the text need not be valid.

mod glossary;
mod outline;
mod schema;
mod vocabulary;

use std::ops::Range;

pub use outline::{Outline, Role, Word};
pub use schema::Schema;
pub use vocabulary::choices;

use crate::file::DletFile;
use crate::{Dlet, Error, MAX_FILE_BYTES};

#[derive(Clone, Debug, PartialEq)]
pub struct Problem {
    pub span: Range<usize>,
    pub cause: String,
}

/// All that may stand in one stretch of a text.
#[derive(Clone, Debug, Default)]
pub struct Choices {
    pub span: Range<usize>,
    pub list: Vec<Choice>,
}

#[derive(Clone, Debug)]
pub struct Choice {
    pub name: String,
    pub kind: Kind,
    /// A few words, such as its type.
    pub detail: String,
    /// Sentences, with code between backticks.
    pub about: String,
    /// What to write before the caret, and after it.
    pub typed: [String; 2],
    /// A key that its table has already, which is explained but not offered.
    pub is_taken: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Table,
    Key,
    Value,
    Variable,
    Function,
    Unit,
}

/// The first fault of a dlet, as the recorder would find it.
pub fn problem(text: &str) -> Option<Problem> {
    if text.len() > MAX_FILE_BYTES {
        return Some(Problem {
            span: 0..0,
            cause: format!("a dlet may be at most {} KiB", MAX_FILE_BYTES / 1024),
        });
    }
    let Error::Invalid { line, column, cause, .. } = Dlet::compile(text, "", &[]).err()? else { return None };
    let start: usize = text.split_inclusive('\n').take(line - 1).map(str::len).sum();
    let at = text[start..].char_indices().nth(column - 1).map_or(text.len(), |(offset, _)| start + offset);
    Some(Problem { span: vocabulary::token_at(text, at), cause })
}

/// The text of a new dlet. It fails if `name` cannot be a dlet's.
pub fn template(name: &str) -> Result<String, String> {
    let text = include_str!("template.toml").replace("\"NAME", &format!("\"{}", name.escape_default()));
    DletFile::parse(&text).and_then(|file| file.name.checked().map(drop)).map_err(|_| {
        format!("`{}` cannot be a name: use a letter, then letters, digits, `-` and `_`", name.escape_debug())
    })?;
    Ok(text)
}

/// The text of a dlet that traces each call of `function`: a name, to be found in any namespace, or a pattern.
/// With a `.`, it is a Java method's.
pub fn tracer(function: &str) -> String {
    let (key, pattern) = match function {
        _ if function.contains('.') => ("method", function.to_owned()),
        _ if function.contains(['*', '|']) => ("function", function.to_owned()),
        _ => ("function", format!("{function}|{function}<*|*::{function}|*::{function}<*>")),
    };
    let quoted = |text: String| toml::Value::String(text).to_string();
    include_str!("tracer.toml")
        .replace("function", key)
        .replace("\"DESCRIPTION\"", &quoted(format!("Each call of {function}")))
        .replace("\"PATTERN\"", &quoted(pattern))
}

impl Choices {
    /// The one that is written there.
    pub fn written<'a>(&'a self, text: &str) -> Option<&'a Choice> {
        self.list.iter().find(|choice| text.get(self.span.clone()) == Some(&choice.name))
    }
}

impl Choice {
    pub fn new(kind: Kind, name: &str, detail: impl ToString, about: impl ToString) -> Self {
        let typed = match kind {
            Kind::Function => [format!("{name}("), ")".to_owned()],
            _ => [name.to_owned(), String::new()],
        };
        let (name, detail, about) = (name.to_owned(), detail.to_string(), about.to_string());
        Self { name, kind, detail, about, typed, is_taken: false }
    }
}
