//! A dlet as it is written: its TOML, with the position of everything that a check may point at.

use std::collections::BTreeMap;
use std::io::Read;
use std::path::Path;

use dlight_experiment::{Over, Picture, Unit};
use schemars::JsonSchema;
use serde::Deserialize;
use toml::Spanned;

use crate::error::{Fault, toml_cause};
use crate::{Error, Place};

pub const MAX_FILE_BYTES: usize = 64 * 1024;

/// In a probe's `counter` and a metric's name, stands for each counter of the recording in turn.
pub(crate) const EACH_COUNTER: &str = "{counter}";

/// The `format` of an expression in the schema.
pub(crate) const EXPRESSION: &str = "expression";

// Editors show the comments on these tables' keys.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct DletFile {
    /// The instrument's name: a letter, then letters, digits, `-` and `_`.
    pub name: Name,
    /// One line on what it records.
    #[serde(default)]
    pub description: String,
    /// A named constant for expressions, which `--set DLET.OPTION=VALUE` can change.
    #[serde(default)]
    pub option: Table<OptionTable>,
    /// Where events come from, which of them to keep, and what each holds.
    #[serde(default)]
    #[schemars(with = "Vec<ProbeTable>")]
    pub probe: Vec<Spanned<ProbeTable>>,
    /// Something to add up over the events. The first is shown by default.
    #[serde(default)]
    pub metric: Vec<MetricTable>,
    /// How the events look on the timeline.
    #[serde(default)]
    pub lane: LaneTable,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct OptionTable {
    /// A constant expression, which also gives the option's type: `0`, `true`, `"1ms"` or `"'*.log'"`.
    pub default: Expression,
    /// One line on what it changes.
    #[serde(default)]
    pub description: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct ProbeTable {
    /// One of the sources of events that the built-in dlets use.
    #[schemars(with = "Option<String>")]
    pub source: Option<Spanned<String>>,
    /// A counter to sample, as perf spells it, or `{counter}` for each of the recording's.
    #[schemars(with = "Option<String>")]
    pub counter: Option<Spanned<String>>,
    /// Samples per second, or 0 to leave it to the recorder. An expression over the options.
    pub rate: Option<Expression>,
    /// The count, or the bytes of Java objects, between samples. An expression over the options.
    pub period: Option<Expression>,
    /// What each event keeps: names, each with an expression over the probe's variables.
    #[serde(default)]
    pub fields: Table<Expression>,
    /// A flag over the variables and fields. Events for which it is false are left out.
    pub when: Option<Expression>,
    /// The functions whose calls are the events: a name, or a pattern with `*`. `|` goes between several.
    #[schemars(with = "Option<String>")]
    pub function: Option<Spanned<String>>,
    /// The programs and libraries to look in, by file name, such as `libsqlite3*`. By default, all.
    #[schemars(with = "Option<String>")]
    pub module: Option<Spanned<String>>,
    /// USDT probes, as `provider:name` or the name alone.
    #[schemars(with = "Option<String>")]
    pub usdt: Option<Spanned<String>>,
    /// Java methods, as `package.Class.method`.
    #[schemars(with = "Option<String>")]
    pub method: Option<Spanned<String>>,
    /// System calls, by name. They need the kernel's tracepoints.
    #[schemars(with = "Option<String>")]
    pub syscall: Option<Spanned<String>>,
    /// The kernel's tracepoints, as `group:name`.
    #[schemars(with = "Option<String>")]
    pub tracepoint: Option<Spanned<String>>,
    /// For `function-calls`: a text with the file names of the libraries to count too.
    pub libraries: Option<Expression>,
    /// For `function-calls`: a flag that says whether each caller's calls are counted apart. True by default.
    pub edges: Option<Expression>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct MetricTable {
    /// As it shows in hints and reports. No two instruments of a recording may share it.
    pub name: Name,
    /// One line on what it adds up.
    #[serde(default)]
    pub description: String,
    /// By default, that of the value.
    pub unit: Option<Unit>,
    /// What each event adds: a number over the fields, or a flag, which counts 1 where it holds.
    pub value: Expression,
    /// Which lifetimes, such as allocations, it adds up.
    #[schemars(with = "Option<Over>")]
    pub over: Option<Spanned<Over>>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub(crate) struct LaneTable {
    /// By default, bars for points, spans for intervals and a level for lifetimes.
    #[schemars(with = "Option<Picture>")]
    pub picture: Option<Spanned<Picture>>,
    /// The field that gives the colour. By default, the function does.
    #[schemars(with = "Option<String>")]
    pub color_by: Option<Spanned<String>>,
    /// The metric that gives the height. By default, the first.
    #[schemars(with = "Option<String>")]
    pub height: Option<Spanned<String>>,
    /// Whether each thread has a lane of its own. By default it has, except for lifetimes.
    pub per_thread: Option<bool>,
}

/// Named things, in the order in which they are written.
#[derive(Deserialize, JsonSchema)]
#[serde(from = "BTreeMap<Name, T>")]
pub(crate) struct Table<T>(pub Vec<(Name, T)>);

/// A name that the dlet defines.
#[derive(Deserialize, JsonSchema, PartialEq, Eq, PartialOrd, Ord)]
#[serde(transparent)]
pub(crate) struct Name(#[schemars(with = "String")] Spanned<String>);

/// A string that holds an expression, or a bare integer or boolean.
#[derive(Deserialize, JsonSchema)]
#[serde(transparent)]
#[schemars(extend("format" = EXPRESSION))]
pub(crate) struct Expression(#[schemars(with = "String")] Spanned<toml::Value>);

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
        toml::from_str(text)
            .map_err(|error| Fault::new(error.span().map_or(0, |span| span.start), toml_cause(text, &error)))
    }
}

impl ProbeTable {
    /// The places that it names, with their patterns.
    pub fn places(&self) -> impl Iterator<Item = (Place, &Spanned<String>)> {
        let keys = [&self.function, &self.usdt, &self.method, &self.syscall, &self.tracepoint];
        Place::ALL.into_iter().zip(keys).filter_map(|(place, names)| Some((place, names.as_ref()?)))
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
