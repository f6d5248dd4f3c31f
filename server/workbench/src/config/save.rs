//! Adds a target to `dlight.toml` from a typed command line, and leaves the rest of the file as it is.

use std::fs;
use std::io::{self, Write};
use std::path::Path;

use toml_edit::{Array, DocumentMut, InlineTable, Item, Table, value};

use super::{Config, ConfigError, FILE, Target, invalid, read};
use crate::targets::Targets;
use crate::workspace;

/// Returns the target's name. Without `name`, that is the one the command line already has, else the
/// program's. Without `instruments`, a target that exists keeps its own.
pub fn save_target(
    root: &Path,
    command_line: &str,
    name: Option<&str>,
    instruments: Option<&[String]>,
) -> Result<String, ConfigError> {
    let (mut target, mut stem) = parse(command_line.trim())?;
    let text = read(root)?;
    let config = Config::parse(root, &text)?;
    if let Some(base) = Targets::discover(root, &config).base_of(&target) {
        // Under its base's name, it is also what that one's Record lens runs.
        (target.program, target.base, stem) = (Default::default(), Some(base.clone()), base);
    }
    let resolved = target.clone().resolve(root);
    let is_same =
        |saved: &Target| saved.cwd == resolved.cwd && saved.command_line(root) == resolved.command_line(root);
    let name = name.filter(|name| !name.is_empty()).map(str::to_owned).unwrap_or_else(|| {
        let saved = config.targets.iter().find(|(_, saved)| is_same(saved));
        saved.map_or_else(|| free_name(&config, &stem), |(name, _)| name.clone())
    });

    let mut document = text
        .parse::<DocumentMut>()
        .map_err(|error| invalid(root, &text, error.span().map(|span| span.start), error.message()))?;
    let table = entry(&mut document, &name);
    if !config.targets.get(&name).is_some_and(is_same) {
        set(table, "program", target.base.is_none().then(|| value(&*target.program.to_string_lossy())));
        set(table, "base", target.base.as_ref().filter(|&base| *base != name).map(value));
        if target.base.is_none() {
            set(table, "build-options", None);
        }
        set(table, "args", list(&target.args));
        let env = InlineTable::from_iter(&target.env);
        set(table, "env", (!env.is_empty()).then(|| value(env)));
    }
    if let Some(instruments) = instruments {
        set(table, "instruments", list(instruments));
    }
    let mut saved = document.to_string();
    if text.contains("\r\n") {
        saved = saved.replace("\r\n", "\n").replace('\n', "\r\n");
    }
    let path = root.join(FILE);
    replace(&path, &saved).map_err(|cause| ConfigError::Io { path, cause })?;
    Ok(name)
}

pub(crate) fn parse_command_line(line: &str) -> Result<Target, ConfigError> {
    Ok(parse(line.trim())?.0)
}

/// The target, and a name for it.
fn parse(line: &str) -> Result<(Target, String), ConfigError> {
    let words = shell_words::split(line).map_err(|_| ConfigError::CommandLine("a quote is not closed"))?;
    let variables: Vec<_> = words.iter().map_while(|word| assignment(word)).collect();
    let [program, args @ ..] = &words[variables.len()..] else {
        return Err(ConfigError::CommandLine("it names no program"));
    };
    let target = if needs_shell(line) {
        Target { program: "sh".into(), args: vec!["-c".to_owned(), line.to_owned()], ..Target::default() }
    } else {
        let env = variables.into_iter().collect();
        Target { program: program.into(), args: args.to_vec(), env, ..Target::default() }
    };
    Ok((target, workspace::stem(program)))
}

fn assignment(word: &str) -> Option<(String, String)> {
    let (name, value) = word.split_once('=')?;
    let is_name = !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
    is_name.then(|| (name.to_owned(), value.to_owned()))
}

/// Whether a shell would do more with the line than split it into words.
fn needs_shell(line: &str) -> bool {
    let (mut quote, mut letters) = (None, line.chars());
    while let Some(letter) = letters.next() {
        match (quote, letter) {
            (Some(open), _) if open == letter => quote = None,
            (Some('\''), _) => {}
            (_, '\\') => drop(letters.next()),
            (_, '$' | '`') | (None, '|' | '&' | ';' | '<' | '>' | '(' | '*' | '?' | '[' | '~') => {
                return true;
            }
            (None, '\'' | '"') => quote = Some(letter),
            _ => {}
        }
    }
    false
}

fn free_name(config: &Config, stem: &str) -> String {
    let mut name = stem.to_owned();
    for number in 2.. {
        if !config.targets.contains_key(&name) {
            break;
        }
        name = format!("{stem}-{number}");
    }
    name
}

fn entry<'a>(document: &'a mut DocumentMut, name: &str) -> &'a mut Item {
    let mut table = Table::new();
    if !document
        .get("targets")
        .is_some_and(|targets| targets.is_inline_table() || targets.get(name).is_some())
    {
        // Comments at the end of the file would otherwise slip below the new table.
        let trailing = document.trailing().as_str().unwrap_or_default().trim_end().to_owned();
        if !trailing.is_empty() {
            table.decor_mut().set_prefix(format!("{trailing}\n\n"));
            document.set_trailing("");
        }
    }
    let mut targets = Table::new();
    targets.set_implicit(true);
    let targets = document["targets"].or_insert(Item::Table(targets));
    let fresh = if targets.is_inline_table() { value(InlineTable::new()) } else { Item::Table(table) };
    targets[name].or_insert(fresh)
}

/// Keeps the comment beside a value that is replaced.
fn set(table: &mut Item, key: &str, mut item: Option<Item>) {
    if let (Some(old), Some(Item::Value(new))) = (table.get(key).and_then(Item::as_value), &mut item) {
        *new.decor_mut() = old.decor().clone();
    }
    match (item, table.as_table_like_mut()) {
        (Some(item), _) => table[key] = item,
        (None, Some(table)) => drop(table.remove(key)),
        (None, None) => {}
    }
}

fn list(words: &[String]) -> Option<Item> {
    (!words.is_empty()).then(|| value(Array::from_iter(words)))
}

/// A full disk must not cost the user the old text, and a link must stay a link.
fn replace(path: &Path, text: &str) -> io::Result<()> {
    let Ok(real) = path.canonicalize() else { return fs::write(path, text) };
    let mut file = tempfile::NamedTempFile::new_in(real.parent().unwrap_or(&real))?;
    file.write_all(text.as_bytes())?;
    file.as_file().set_permissions(real.metadata()?.permissions())?;
    file.persist(real).map(drop).map_err(|error| error.error)
}
