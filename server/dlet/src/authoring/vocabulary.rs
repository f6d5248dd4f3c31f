//! What may stand at a place in a dlet: its keys from the types that read it, and sources, variables, functions and
//! units from the tables that the compiler uses.

use std::ops::Range;
use std::sync::LazyLock;

use schemars::generate::SchemaSettings;
use serde_json::Value;

use super::{Choice, Choices, Kind, Outline, Role, Schema, Word, glossary};
use crate::file::{DletFile, EXPRESSION};
use crate::syntax::{FUNCTIONS, Function, Reader, UNITS};
use crate::types::Type;
use crate::{Catalog, Place, Source};

pub fn choices(text: &str, at: usize) -> Choices {
    let outline = Outline::new(text, at);
    let Some(cursor) = &outline.cursor else { return Choices::default() };
    let draft = Draft { outline: &outline, cursor };
    let known = match (cursor.role, &cursor.path[..]) {
        _ if is_expression(cursor) => return draft.in_expression(text, at),
        (Role::Value, ["probe", "source"]) => sources(),
        (Role::Value, ["lane", "color-by"]) => draft.fields(None).collect(),
        (Role::Value, ["lane", "height"]) => draft.metrics().collect(),
        _ => vec![],
    };
    Schema(&SCHEMA).choices(&outline, text, known)
}

/// What to underline for a fault at this place: a part of an expression, a whole key or value, or else a line.
pub(super) fn token_at(text: &str, at: usize) -> Range<usize> {
    let (outline, rest) = (Outline::new(text, at), &text[at..]);
    let length_of = |is_part: fn(char) -> bool| rest.len() - rest.trim_start_matches(is_part).len();
    if rest.starts_with('\u{a0}') {
        return at..at + length_of(char::is_whitespace);
    }
    let word = outline
        .words
        .iter()
        .find(|word| word.span.end > at && !text[at..word.span.start.max(at)].contains(|it| !is_quote(it)));
    match word {
        Some(word) if is_expression(word) && word.span.start <= at => {
            let length = match rest.chars().next() {
                Some(first) if is_in_name(first) => length_of(is_in_name),
                Some(first) if is_quote(first) => rest[1..].find(first).map_or(rest.len(), |end| end + 2),
                first => length_of(|it| "=!<>&|".contains(it)).max(first.map_or(0, char::len_utf8)),
            };
            at..word.span.end.min(at + length)
        }
        Some(word) => word.span.clone(),
        None => at..at + rest.find(['\r', '\n', '#']).map_or(rest, |end| &rest[..end]).trim_end().len(),
    }
}

static SCHEMA: LazyLock<Value> = LazyLock::new(|| {
    let settings = SchemaSettings::default().with(|settings| settings.inline_subschemas = true);
    settings.into_generator().into_root_schema_for::<DletFile>().to_value()
});

struct Draft<'a> {
    outline: &'a Outline<'a>,
    cursor: &'a Word<'a>,
}

impl Draft<'_> {
    fn in_expression(&self, text: &str, at: usize) -> Choices {
        let (before, after) = (&text[self.cursor.span.start..at], &text[at..self.cursor.span.end]);
        let mut quotes = before.char_indices().filter(|(_, it)| is_quote(*it));
        while let Some((start, quote)) = quotes.next() {
            if !quotes.any(|(_, other)| other == quote) {
                let span = self.cursor.span.start + start + 1..at + after.find(quote).unwrap_or(0);
                return Choices { span, list: self.limited_values(&before[..start]) };
            }
        }
        let start = before.trim_end_matches(is_in_name).len() + self.cursor.span.start;
        let span = start..self.cursor.span.end - after.trim_start_matches(is_in_name).len();
        let unit = text[span.clone()].trim_start_matches(|it: char| it.is_ascii_digit() || it == '_');
        if text[span.clone()].starts_with(|it: char| it.is_ascii_digit()) {
            let units = UNITS.map(|(name, scale, unit)| {
                let base = UNITS.iter().find(|other| other.2 == unit).map_or("", |other| other.0);
                Choice::new(Kind::Unit, name, Type::from(unit), format!("`1{name}` is `{scale}{base}`."))
            });
            return Choices { span: span.end - unit.len()..span.end, list: units.into() };
        }
        Choices { span, list: self.names() }
    }

    /// In the order in which a name's meaning is looked for.
    fn names(&self) -> Vec<Choice> {
        let table = Some(self.cursor.table);
        let (mut names, sources): (Vec<_>, Vec<_>) = match self.cursor.path[..] {
            ["probe", "when"] => (self.fields(table).collect(), self.sources(table)),
            ["probe", "fields", _] => (vec![], self.sources(table)),
            ["metric", "value"] => (self.fields(None).collect(), self.sources(None)),
            _ => (vec![], vec![]),
        };
        for &(name, form) in sources.first().map_or(&[][..], Source::variables) {
            if sources.iter().all(|source| source.variables().contains(&(name, form))) {
                let variable = Choice::new(
                    Kind::Variable,
                    name,
                    Type::from(form),
                    glossary::variable(&sources[0], name),
                );
                names.retain(|field| field.name != name || field.about != about_field(name));
                names.push(variable);
            }
        }
        if self.cursor.path[0] != "option" {
            names.extend(self.options());
        }
        let mut list: Vec<Choice> = vec![];
        for Choice { name, kind, detail, about, .. } in names {
            let name = name.replace('-', "_");
            if list.iter().all(|known| known.name != name) {
                list.push(Choice::new(kind, &name, detail, about));
            }
        }
        let functions =
            FUNCTIONS.into_iter().filter(|(_, function)| can_call(*function, &sources)).map(|(name, _)| {
                let (call, about) = glossary::function(name);
                Choice::new(Kind::Function, name, call, about)
            });
        let flags = ["true", "false"].map(|flag| Choice::new(Kind::Value, flag, Type::Flag, ""));
        list.into_iter().chain(functions).chain(flags).collect()
    }

    /// For a text that is compared with a variable, such as a state, that has only a few values.
    fn limited_values(&self, before: &str) -> Vec<Choice> {
        let compared = before.trim_end_matches([' ', '=', '!', '\\']);
        let compared = &compared[compared.trim_end_matches(is_in_name).len()..];
        let own = (self.cursor.path[0] == "probe").then_some(self.cursor.table);
        let values = self.sources(own).into_iter().find_map(|source| {
            let (variable, values) = source.choices()?;
            (source.variables()[usize::from(variable)].0 == compared).then_some(values)
        });
        let choice = |value: &&str| Choice::new(Kind::Value, value, format!("a value of {compared}"), "");
        values.unwrap_or_default().iter().map(choice).collect()
    }

    /// Of the probe in that table, or of all.
    fn sources(&self, table: Option<usize>) -> Vec<Source> {
        let is_wanted = |word: &&Word| table.is_none_or(|table| word.table == table);
        let source = |word: &Word| match word.path[..] {
            ["probe", "source"] => Source::NAMED.into_iter().find(|source| source.name() == word.text),
            ["probe", "counter"]
                if self.outline.values(&["probe", "source"]).all(|it| it.table != word.table) =>
            {
                Some(Source::Counter { name: word.text.to_owned(), period: 0 })
            }
            ["probe", key] => {
                Place::ALL.into_iter().find(|place| place.key() == key).map(glossary::source_at)
            }
            _ => None,
        };
        self.outline
            .words
            .iter()
            .filter(|word| word.role == Role::Value)
            .filter(is_wanted)
            .filter_map(source)
            .collect()
    }

    /// Of the probe in that table, or of all. One that several probes have comes once.
    fn fields(&self, table: Option<usize>) -> impl Iterator<Item = Choice> {
        let mut seen = std::collections::HashSet::new();
        self.outline.words.iter().filter_map(move |word| match word.path[..] {
            ["probe", "fields", name]
                if table.is_none_or(|table| word.table == table) && seen.insert(name) =>
            {
                Some(Choice::new(Kind::Variable, name, "a field", about_field(word.text)))
            }
            _ => None,
        })
    }

    fn metrics(&self) -> impl Iterator<Item = Choice> {
        self.outline.values(&["metric", "name"]).map(|name| {
            let about = self.outline.values(&["metric", "description"]).find(|it| it.table == name.table);
            Choice::new(Kind::Value, name.text, "a metric", about.map_or("", |about| about.text))
        })
    }

    fn options(&self) -> impl Iterator<Item = Choice> {
        self.outline.keys(&["option"]).map(|name| {
            let value =
                |key| self.outline.values(&["option", name.text, key]).next().map_or("", |it| it.text);
            let detail = format!("an option, by default {}", value("default"));
            Choice::new(Kind::Variable, name.text, detail, value("description"))
        })
    }
}

fn about_field(expression: &str) -> String {
    format!("`{expression}`")
}

/// Each is described by the built-in dlet that records it.
fn sources() -> Vec<Choice> {
    let built_in = Catalog::with_folders(vec![]).list().into_iter().filter_map(|entry| entry.load(&[]).ok());
    let built_in: Vec<_> = built_in.collect();
    let choice = |source: Source| {
        let user = built_in.iter().find(|dlet| dlet.probes[0].source.name() == source.name());
        let (detail, about) = user.map_or_else(Default::default, |dlet| {
            (format!("as in the dlet {}", dlet.name), format!("{}.\n\n", dlet.kind.description))
        });
        let variables: Vec<_> = source.variables().iter().map(|(name, _)| format!("`{name}`")).collect();
        Choice::new(
            Kind::Value,
            source.name(),
            detail,
            format!("{about}Variables: {}.", variables.join(", ")),
        )
    };
    Source::NAMED.map(choice).into()
}

fn can_call(function: Function, sources: &[Source]) -> bool {
    let Function::Read(reader) = function else { return true };
    let can = |source: &Source| match source {
        Source::Point(point) => match point.place {
            Place::Tracepoint => matches!(reader, Reader::Field | Reader::Str),
            Place::Method => reader == Reader::Str,
            _ => reader != Reader::Field,
        },
        _ => false,
    };
    !sources.is_empty() && sources.iter().all(can)
}

fn is_expression(word: &Word) -> bool {
    word.role == Role::Value
        && word.is_quoted
        && Schema(&SCHEMA).at(&word.path).is_some_and(|schema| schema.has_format(EXPRESSION))
}

fn is_in_name(character: char) -> bool {
    character.is_alphanumeric() || character == '_'
}

fn is_quote(character: char) -> bool {
    matches!(character, '"' | '\'')
}
