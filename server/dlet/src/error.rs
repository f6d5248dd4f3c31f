//! What can be wrong with a dlet, or with the way it was asked for.

use std::path::PathBuf;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// Lines and columns count from 1; columns count characters.
    #[error("{file}:{line}:{column}: {cause}")]
    Invalid { file: String, line: usize, column: usize, cause: String },
    #[error("cannot read the dlet {}: {cause}", path.display())]
    Unreadable { path: PathBuf, cause: std::io::Error },
    #[error("the dlet {} is larger than the limit of {} KiB", .0.display(), crate::MAX_FILE_BYTES / 1024)]
    TooLarge(PathBuf),
    #[error("{0}")]
    UnknownInstrument(String),
    #[error("cannot set `{setting}`: {cause}")]
    Setting { setting: String, cause: String },
    #[error("the instruments `{first}` and `{second}` both define {what}; rename it in one, or choose one")]
    Clash { first: String, second: String, what: String },
}

/// A cause, and the byte offset that it points at in a file or an expression.
#[derive(Debug)]
pub(crate) struct Fault {
    pub at: usize,
    pub cause: String,
}

impl Fault {
    pub fn new(at: usize, cause: impl Into<String>) -> Self {
        Self { at, cause: cause.into() }
    }

    pub fn in_file(self, file: &str, text: &str) -> Error {
        let before = &text[..text.floor_char_boundary(self.at)];
        let line = before.matches('\n').count() + 1;
        let column = before.chars().rev().take_while(|&character| character != '\n').count() + 1;
        Error::Invalid { file: file.to_owned(), line, column, cause: printable(&self.cause) }
    }
}

/// Says that there is no `noun` of this name, and what the writer may have meant.
pub fn unknown<'a>(noun: &str, name: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    let mut names: Vec<&str> = vec![];
    for other in known {
        if !names.contains(&other) {
            names.push(other);
        }
    }
    let lower = name.to_lowercase();
    let nearest = names
        .iter()
        .map(|other| (strsim::osa_distance(&lower, &other.to_lowercase()), other))
        .min_by_key(|&(distance, other)| (distance, !other.starts_with(name)))
        .filter(|&(distance, _)| distance <= name.len().div_ceil(3));
    let guess = nearest.map_or(String::new(), |(_, other)| format!(" (did you mean `{other}`?)"));
    let choice = if names.is_empty() { "none".to_owned() } else { names.join(", ") };
    printable(&format!("unknown {noun} `{name}`{guess}; known here: {choice}"))
}

/// Why a text is not the TOML that was wanted, in its writer's words rather than serde's.
pub fn toml_cause(text: &str, error: &toml::de::Error) -> String {
    let (message, span) = (error.message(), error.span().unwrap_or(0..0));
    // Text copied from a page has these, and the parser then complains of something else.
    let near =
        text.floor_char_boundary(span.start.saturating_sub(1))..text.ceil_char_boundary(span.start + 1);
    if text[near].contains('\u{a0}') {
        return "this is a no-break space; type a plain one in its place".to_owned();
    }
    let misnamed = [("field", "key"), ("variant", "value")].into_iter().find_map(|(serde, noun)| {
        let (name, known) =
            message.strip_prefix(&format!("unknown {serde} `"))?.rsplit_once("`, expected ")?;
        Some(unknown(noun, name, known.split('`').skip(1).step_by(2)))
    });
    misnamed.unwrap_or_else(|| message.replacen(" field `", " key `", 1))
}

/// For text from the file that is shown on one line: its control characters must not reach a terminal.
pub(crate) fn printable(text: &str) -> String {
    text.replace(char::is_control, " ")
}
