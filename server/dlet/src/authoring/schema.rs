//! What a JSON schema allows at the cursor: tables, keys, and the values that it lists.

use serde_json::Value;

use super::{Choice, Choices, Kind, Outline, Role, Word};

/// One without references.
#[derive(Clone, Copy)]
pub struct Schema<'a>(pub &'a Value);

impl<'a> Schema<'a> {
    /// `known` has the values or names for the cursor's place that the schema cannot list.
    pub fn choices(self, outline: &Outline, text: &str, known: Vec<Choice>) -> Choices {
        let Some(cursor) = &outline.cursor else { return Choices::default() };
        let Some(here) = self.at(&cursor.path) else { return Choices::default() };
        let rest = text[cursor.span.end..].trim_start_matches([' ', '\t', '"', '\'']);
        let known = known.into_iter().map(|choice| {
            let is_key = matches!(cursor.role, Role::Header(_) | Role::Key);
            let is_bare =
                is_key && choice.name.chars().all(|it| it.is_ascii_alphanumeric() || "-_".contains(it));
            if is_bare { choice } else { quoted(choice, cursor) }
        });
        let list = match cursor.role {
            Role::Header(brackets) => here.tables(brackets, rest).chain(known).collect(),
            Role::Key => here.keys(outline, cursor, rest).chain(known).collect(),
            Role::Value if here.is("array") => vec![],
            Role::Value | Role::Item => {
                let texts = here.listed().map(|choice| quoted(choice, cursor)).chain(known);
                let flags = ["true", "false"].into_iter().filter(|_| here.is("boolean") && !cursor.is_quoted);
                texts.chain(flags.map(|flag| Choice::new(Kind::Value, flag, "", here.about()))).collect()
            }
        };
        Choices { span: cursor.span.clone(), list }
    }

    /// An array's entries have its own path.
    pub(super) fn at(self, path: &[&str]) -> Option<Self> {
        path.iter().try_fold(self, |outer, &key| {
            let named = outer.forms().find_map(|form| form["properties"].get(key));
            named
                .or_else(|| outer.forms().map(|form| &form["additionalProperties"]).find(|it| it.is_object()))
                .map(Self)
        })
    }

    pub(super) fn has_format(self, format: &str) -> bool {
        self.forms().any(|form| form["format"] == format)
    }

    /// The schema itself, its alternatives, and those of its entries.
    fn forms(self) -> impl Iterator<Item = &'a Value> {
        let mut pending = vec![self.0];
        std::iter::from_fn(move || {
            let form = pending.pop()?;
            let alternatives =
                ["anyOf", "oneOf"].into_iter().filter_map(|key| form[key].as_array()).flatten();
            pending.extend(alternatives.rev().chain(form.get("items")));
            Some(form)
        })
    }

    fn is(self, wanted: &str) -> bool {
        self.forms()
            .map(|form| &form["type"])
            .any(|of| of == wanted || of.as_array().is_some_and(|types| types.iter().any(|of| of == wanted)))
    }

    fn about(self) -> String {
        self.forms().find_map(|form| form["description"].as_str()).unwrap_or_default().replace('\n', " ")
    }

    fn properties(self) -> impl Iterator<Item = (&'a str, Self)> {
        let all = self.forms().filter_map(|form| form["properties"].as_object()).flatten();
        all.map(|(name, schema)| (name.as_str(), Self(schema)))
    }

    fn listed(self) -> impl Iterator<Item = Choice> {
        self.forms().flat_map(|form| {
            let values = form["enum"].as_array().into_iter().flatten().chain(form.get("const"));
            values
                .filter_map(Value::as_str)
                .map(|name| Choice::new(Kind::Value, name, "", Self(form).about()))
        })
    }

    /// Each closes its header, unless the `rest` of the line goes on.
    fn tables(self, brackets: u8, rest: &str) -> impl Iterator<Item = Choice> {
        let is_open = !rest.starts_with([']', '.']);
        self.properties().filter(|(_, schema)| schema.is("object")).map(move |(name, schema)| {
            let wanted = 1 + usize::from(schema.is("array"));
            let added = wanted.saturating_sub(brackets.into());
            let names_follow = schema.properties().next().is_none() && !rest.starts_with('.');
            let written = "[".repeat(added) + name + if names_follow { "." } else { "" };
            let closing = "]".repeat(if is_open { wanted } else { added });
            Choice {
                typed: if names_follow { [written, closing] } else { [written + &closing, String::new()] },
                // `[[lane]]` would be an error.
                is_taken: usize::from(brackets) > wanted,
                ..Choice::new(Kind::Table, name, "", schema.about())
            }
        })
    }

    /// Each brings its `=` and the marks around its value, unless the `rest` of the line goes on.
    fn keys(self, outline: &Outline, cursor: &Word, rest: &str) -> impl Iterator<Item = Choice> {
        let is_bare = cursor.is_quoted || rest.starts_with(['=', '.']);
        self.properties().map(move |(name, schema)| {
            let is_required =
                self.forms().filter_map(|form| form["required"].as_array()).flatten().any(|it| it == name);
            let (kind, before, after) = match (schema.is("object"), schema.is("array")) {
                _ if is_bare => (Kind::Key, name.to_owned(), ""),
                (true, true) => (Kind::Table, format!("[[{name}]]\n"), ""),
                (true, _) if cursor.path.is_empty() && schema.properties().next().is_none() => {
                    (Kind::Table, format!("[{name}."), "]")
                }
                (true, _) if cursor.path.is_empty() => (Kind::Table, format!("[{name}]\n"), ""),
                (true, _) => (Kind::Key, format!("{name} = {{ "), " }"),
                (_, true) => (Kind::Key, format!("{name} = [\""), "\"]"),
                _ if schema.is("string") => (Kind::Key, format!("{name} = \""), "\""),
                _ => (Kind::Key, format!("{name} = "), ""),
            };
            let mut others = outline.keys(&cursor.path).filter(|key| key.span != cursor.span);
            Choice {
                typed: [before, after.to_owned()],
                is_taken: kind == Kind::Key
                    && others.any(|key| key.text == name && key.table == cursor.table),
                ..Choice::new(kind, name, if is_required { "required" } else { "" }, schema.about())
            }
        })
    }
}

/// Unless the cursor is between quotes already.
fn quoted(mut choice: Choice, cursor: &Word) -> Choice {
    if !cursor.is_quoted {
        choice.typed[0] = toml::Value::from(&*choice.name).to_string();
    }
    choice
}
