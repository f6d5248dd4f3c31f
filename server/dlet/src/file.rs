//! A dlet as it is written: its TOML, with the position of everything that a check may point at.

use std::collections::BTreeMap;
use std::io::Read;
use std::path::Path;

use dlight_experiment::{Over, Picture, Unit};
use serde::Deserialize;
use serde::de::IgnoredAny;
use toml::Spanned;

use crate::Error;
use crate::error::Fault;

pub const MAX_FILE_BYTES: usize = 64 * 1024;

/// In a probe's `counter` and a metric's name, stands for each counter of the recording in turn.
pub(crate) const EACH_COUNTER: &str = "{counter}";

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct DletFile {
    pub name: Name,
    #[serde(default)]
    pub description: String,
    #[serde(default)]
    pub option: Table<OptionTable>,
    #[serde(default)]
    pub probe: Vec<Spanned<ProbeTable>>,
    #[serde(default)]
    pub metric: Vec<MetricTable>,
    #[serde(default)]
    pub lane: LaneTable,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct OptionTable {
    pub default: Expression,
    #[serde(default)]
    pub description: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct ProbeTable {
    pub source: Option<Spanned<String>>,
    pub counter: Option<Spanned<String>>,
    pub rate: Option<Expression>,
    pub period: Option<Expression>,
    #[serde(default)]
    pub fields: Table<Expression>,
    pub when: Option<Expression>,
    function: Option<Spanned<IgnoredAny>>,
    module: Option<Spanned<IgnoredAny>>,
    usdt: Option<Spanned<IgnoredAny>>,
    syscall: Option<Spanned<IgnoredAny>>,
    tracepoint: Option<Spanned<IgnoredAny>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct MetricTable {
    pub name: Name,
    #[serde(default)]
    pub description: String,
    pub unit: Option<Unit>,
    pub value: Expression,
    pub over: Option<Spanned<Over>>,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub(crate) struct LaneTable {
    pub picture: Option<Spanned<Picture>>,
    pub color_by: Option<Spanned<String>>,
    pub height: Option<Spanned<String>>,
    pub per_thread: Option<bool>,
}

/// Named things, in the order in which they are written.
#[derive(Deserialize)]
#[serde(from = "BTreeMap<Name, T>")]
pub(crate) struct Table<T>(pub Vec<(Name, T)>);

/// A name that the dlet defines.
#[derive(Deserialize, PartialEq, Eq, PartialOrd, Ord)]
#[serde(transparent)]
pub(crate) struct Name(Spanned<String>);

/// A string that holds an expression, or a bare integer or boolean.
#[derive(Deserialize)]
#[serde(transparent)]
pub(crate) struct Expression(Spanned<toml::Value>);

/// The file's text, without any byte order mark.
pub(crate) fn read(path: &Path) -> Result<String, Error> {
    let mut bytes = vec![];
    std::fs::File::open(path)
        .and_then(|file| file.take(MAX_FILE_BYTES as u64 + 1).read_to_end(&mut bytes))
        .map_err(|cause| Error::Unreadable { path: path.to_owned(), cause })?;
    if bytes.len() > MAX_FILE_BYTES {
        return Err(Error::TooLarge(path.to_owned()));
    }
    let (text, _, malformed) = encoding_rs::UTF_8.decode(&bytes);
    if malformed {
        let at = text.find(char::REPLACEMENT_CHARACTER).unwrap_or(0);
        let fault = Fault::new(at, "this is not UTF-8; save the file as UTF-8");
        return Err(fault.in_file(&path.to_string_lossy(), &text));
    }
    Ok(text.into_owned())
}

impl DletFile {
    pub fn parse(text: &str) -> Result<Self, Fault> {
        toml::from_str(text).map_err(|error| {
            // To serde a table's keys are fields, but in a dlet a field is something else.
            let cause = error.message().replacen(" field `", " key `", 1);
            Fault::new(error.span().map_or(0, |span| span.start), cause)
        })
    }
}

impl ProbeTable {
    /// The first key that belongs to a probe on something other than a source, and where its value is.
    pub fn unsupported_key(&self) -> Option<(&'static str, usize)> {
        let keys = [
            ("function", &self.function),
            ("usdt", &self.usdt),
            ("syscall", &self.syscall),
            ("tracepoint", &self.tracepoint),
            ("module", &self.module),
        ];
        keys.into_iter().find_map(|(key, value)| Some((key, value.as_ref()?.span().start)))
    }
}

impl<T> Default for Table<T> {
    fn default() -> Self {
        Self(vec![])
    }
}

impl<T> From<BTreeMap<Name, T>> for Table<T> {
    fn from(map: BTreeMap<Name, T>) -> Self {
        let mut entries = Vec::from_iter(map);
        entries.sort_by_key(|(name, _)| name.at());
        Self(entries)
    }
}

impl Name {
    /// Names end up in command lines and column headings, where `.`, `,` and `=` have meanings.
    pub fn checked(&self) -> Result<&str, Fault> {
        self.check(self.0.get_ref())?;
        Ok(self.0.get_ref())
    }

    /// A metric's name, with `counter` in place of [`EACH_COUNTER`].
    pub fn for_counter(&self, counter: &str) -> Result<String, Fault> {
        self.check(&self.0.get_ref().replace(EACH_COUNTER, "counter"))?;
        Ok(self.0.get_ref().replace(EACH_COUNTER, counter))
    }

    fn check(&self, name: &str) -> Result<(), Fault> {
        let is_allowed = |character: char| character.is_ascii_alphanumeric() || "-_".contains(character);
        if !name.starts_with(|first: char| first.is_ascii_alphabetic()) || !name.chars().all(is_allowed) {
            let cause = format!("`{name}` cannot be a name: use a letter, then letters, digits, `-` and `_`");
            return Err(Fault::new(self.at(), cause));
        }
        Ok(())
    }

    pub fn at(&self) -> usize {
        self.0.span().start
    }
}

impl Expression {
    /// Gives the expression's text to `check`, and moves any fault to its place in the `file`.
    pub fn check<T>(&self, file: &str, check: impl FnOnce(&str) -> Result<T, Fault>) -> Result<T, Fault> {
        let text = self.text()?;
        check(&text).map_err(|fault| Fault { at: self.place(file, &text, fault.at), ..fault })
    }

    pub fn text(&self) -> Result<String, Fault> {
        match self.0.get_ref() {
            toml::Value::String(text) => Ok(text.clone()),
            toml::Value::Integer(number) => Ok(number.to_string()),
            toml::Value::Boolean(flag) => Ok(flag.to_string()),
            other => {
                let cause = format!("expected an expression in quotes, not a TOML {}", other.type_str());
                Err(Fault::new(self.at(), cause))
            }
        }
    }

    pub fn at(&self) -> usize {
        self.0.span().start
    }

    /// Finds the text's characters one after another in the file, which passes over quotes and backslashes.
    fn place(&self, file: &str, text: &str, offset: usize) -> usize {
        let written = &file[self.0.span()];
        let quote = ["\"\"\"", "'''", "\"", "'"].into_iter().find(|quote| written.starts_with(quote));
        let mut written = written.char_indices().skip(quote.map_or(0, str::len));
        let found = text[..offset].chars().all(|wanted| written.any(|(_, character)| character == wanted));
        let wanted = text[offset..].chars().next();
        let place = written.find(|&(_, character)| found && wanted.is_none_or(|wanted| character == wanted));
        self.at() + place.map_or(0, |(place, _)| place)
    }
}
