//! Finds the function at the cursor whose calls could be traced. It reads one line, and needs no build or recording.

use std::path::Path;

use crate::Workbench;

#[derive(Clone, Debug, PartialEq)]
pub struct Traceable {
    /// As it is written there.
    pub name: String,
    /// For [`tracer`](super::tracer).
    pub function: String,
    /// Otherwise the line calls it.
    pub is_definition: bool,
}

impl Workbench {
    /// `column` counts UTF-16 units.
    pub fn traceable(&mut self, path: &Path, line: u32, column: u32) -> Option<Traceable> {
        let language = Language::of(path)?;
        let text = self.documents.current(path)?;
        let line = Some(text.line(line as usize)).filter(|line| line.len() <= LONGEST_LINE)?;
        let at =
            String::from_utf16_lossy(&line.encode_utf16().take(column as usize).collect::<Vec<_>>()).len();
        let (name, is_definition) = find(language, line, at)?;
        let function = match language {
            // Nested classes are named after the file's.
            Language::Java => format!("*{}*.{name}", path.file_stem()?.to_string_lossy()),
            _ => name.to_owned(),
        };
        Some(Traceable { name: name.to_owned(), function, is_definition })
    }
}

/// A longer one was not written by hand.
const LONGEST_LINE: usize = 1000;

/// Those whose functions a probe can reach.
#[derive(Clone, Copy, PartialEq)]
enum Language {
    /// With C++.
    C,
    Rust,
    Java,
}

impl Language {
    fn of(path: &Path) -> Option<Self> {
        match path.extension()?.to_str()?.to_lowercase().as_str() {
            "c" | "h" | "cc" | "cpp" | "cxx" | "hh" | "hpp" | "hxx" => Some(Self::C),
            "rs" => Some(Self::Rust),
            "java" => Some(Self::Java),
            _ => None,
        }
    }
}

/// Words that a `(` may follow, or that may come before a call, and that name neither a function nor a type.
const KEYWORDS: &str = "__attribute__ alignas alignof assert await case catch co_await co_return decltype define defined \
    delete do else fn for if in let match new noexcept pub return sizeof static_assert super switch synchronized this \
    throw try typedef void while yield";

/// The function that is named at this byte, or else the one that the line defines; and whether the line defines it.
fn find(language: Language, line: &str, at: usize) -> Option<(&str, bool)> {
    let code = line.split("//").next().filter(|code| !code.trim_start().starts_with(['*', '/', '#', '@']))?;
    let starts =
        code.char_indices().filter(|&(start, it)| is_in_name(it) && !code[..start].ends_with(is_in_name));
    let mut functions = starts.filter_map(|(start, first)| {
        let (before, rest) = (&code[..start], code[start..].trim_start_matches(is_in_name));
        let name = &code[start..code.len() - rest.len()];
        let is_defined = is_definition(language, before, rest);
        let is_called = rest.trim_start().starts_with('(') && language != Language::Java;
        let is_named = !first.is_numeric() && !is_keyword(name) && before.matches('"').count() % 2 == 0;
        (is_named && (is_defined || is_called)).then_some((start..=start + name.len(), name, is_defined))
    });
    let chosen = functions.clone().find(|(span, ..)| span.contains(&at));
    chosen
        .or_else(|| functions.find(|(.., is_defined)| *is_defined))
        .map(|(_, name, is_defined)| (name, is_defined))
}

/// From what stands before and after a name on its line.
fn is_definition(language: Language, before: &str, after: &str) -> bool {
    if language == Language::Rust {
        return before.split_whitespace().next_back() == Some("fn");
    }
    // What is left of the line without the name's classes is its type.
    let of_type = match before.ends_with("::") {
        true => before.trim_end_matches(|it| is_in_name(it) || it == ':'),
        false => before,
    };
    let of_type = of_type.rsplit("))").next().unwrap_or_default().trim();
    let has_type = of_type.ends_with(|it| is_in_name(it) || "*&>]".contains(it))
        && !of_type.contains(['=', '(', ';', '{', '+', '-', '?', '|'])
        && !of_type.starts_with(['*', '&', '>'])
        && !of_type.ends_with("&&")
        && of_type
            .split_whitespace()
            .all(|word| word == "void" || word == "synchronized" || !is_keyword(word));
    let is_at_margin = of_type.is_empty() && !before.starts_with(char::is_whitespace);
    let is_statement = after.trim_end().ends_with(';') && !after.contains('{');
    after.trim_start().starts_with('(') && (has_type || is_at_margin) && !is_statement
}

fn is_keyword(word: &str) -> bool {
    KEYWORDS.split_whitespace().any(|keyword| keyword == word)
}

fn is_in_name(character: char) -> bool {
    character.is_alphanumeric() || character == '_'
}

#[cfg(test)]
mod tests {
    use super::Language::*;
    use super::*;

    /// `$` marks the cursor, and a definition is given with a `!`.
    fn check(language: Language, line: &str, expected: &str) {
        let (at, line) = (line.find('$').unwrap(), line.replace('$', ""));
        let found = find(language, &line, at)
            .map(|(name, is_defined)| name.to_owned() + if is_defined { "!" } else { "" });
        assert_eq!(found.unwrap_or_default(), expected, "{line}");
    }

    #[test]
    fn a_definition_is_found_from_anywhere_on_its_line() {
        check(C, "$static const char *lookup(int key) {", "lookup!");
        check(C, "__attribute__((noinline)) void spin(long n) { step(n); }$", "spin!");
        check(C, "std::vector<int> Table::rows($) const", "rows!");
        check(C, "$parse (char *text)", "parse!");
        check(Rust, "    pub(crate) async fn search<T: Read>(reader: T)$ {", "search!");
        check(Java, "$    public static synchronized List<String> names(int count) {", "names!");
    }

    #[test]
    fn a_call_is_found_only_at_its_name() {
        check(C, "    total += ha$sh(text(key));", "hash");
        check(C, "    return $hash(key) +", "hash");
        check(C, "    total += hash(k$ey);", "");
        check(Rust, "    let é = table.get$(key);", "get");
    }

    #[test]
    fn keywords_macros_comments_and_texts_are_no_functions() {
        check(C, "    } else i$f (done(x)) {", "");
        check(C, "    // see ha$sh(key)", "");
        check(C, "    puts(\"ha$sh(key)\");", "");
        check(Rust, "    print$ln!(\"x\");", "");
        check(Java, "        return new Ta$ble(1)", "");
    }
}
