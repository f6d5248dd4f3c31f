//! Splits source text of the C family into words, literals and signs, and leaves out its comments.
//! That is enough to find a `main` or a test in a file that is being typed, at no cost in start-up or memory.

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Language {
    Rust,
    C,
    Go,
    Java,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Token<'a> {
    /// A literal keeps its quotes.
    pub(super) text: &'a str,
    /// Counted from 0.
    pub(super) line: u32,
}

pub(super) fn split(text: &str, language: Language) -> Vec<Token<'_>> {
    let (mut tokens, mut rest, mut line) = (vec![], text, 0);
    while let Some(first) = rest.chars().next() {
        let (size, is_kept) = match first {
            '/' if rest.starts_with("//") => (rest.find(['\n', '\r']).unwrap_or(rest.len()), false),
            '/' if rest.starts_with("/*") => (block_comment(rest, language == Language::Rust), false),
            '"' if language == Language::Java && rest.starts_with("\"\"\"") => {
                (quoted(rest, "\"\"\"", true), true)
            }
            '"' => (quoted(rest, "\"", language == Language::Rust), true),
            '`' if language == Language::Go => (through(rest, 1, "`"), true),
            // A lifetime or a label.
            '\'' if language == Language::Rust
                && !rest[1..].starts_with('\\')
                && rest.chars().nth(2) != Some('\'') =>
            {
                (1, true)
            }
            '\'' => (quoted(rest, "'", false), true),
            _ if is_letter(first) => (word(rest, language), true),
            _ => (first.len_utf8(), !first.is_whitespace() && first != '\u{feff}'),
        };
        let (text, after) = rest.split_at(size);
        tokens.extend(is_kept.then_some(Token { text, line }));
        let lone_returns = text.match_indices('\r').filter(|(index, _)| !rest[index + 1..].starts_with('\n'));
        line += (text.matches('\n').count() + lone_returns.count()) as u32;
        rest = after;
    }
    tokens
}

/// Whether the tokens start with these, of which `_` is any.
pub(super) fn start_with(tokens: &[Token], pattern: &str) -> bool {
    let mut tokens = tokens.iter();
    pattern.split(' ').all(|wanted| tokens.next().is_some_and(|token| wanted == "_" || token.text == wanted))
}

/// The text of a plain string literal.
pub(super) fn unquoted<'a>(token: &Token<'a>) -> Option<&'a str> {
    token.text.strip_prefix('"')?.strip_suffix('"').filter(|text| !text.contains('\\'))
}

fn is_letter(letter: char) -> bool {
    letter.is_alphanumeric() || letter == '_' || letter == '$'
}

/// With the raw string that it may open.
fn word(text: &str, language: Language) -> usize {
    // C++ writes 1'000.
    let is_number = language == Language::C && text.starts_with(|first: char| first.is_ascii_digit());
    let end = text.find(|letter| !(is_letter(letter) || is_number && letter == '\'')).unwrap_or(text.len());
    let (word, after) = text.split_at(end);
    let hashes = after.len() - after.trim_start_matches('#').len();
    match (language, word) {
        (Language::Rust, "r" | "br" | "cr") if after[hashes..].starts_with('"') => {
            through(text, end + hashes + 1, &format!("\"{}", &after[..hashes]))
        }
        (Language::C, "R" | "LR" | "uR" | "UR" | "u8R") if after.starts_with('"') => {
            let tag = after[1..].split('(').next().filter(|tag| tag.len() <= 16);
            tag.map_or(end, |tag| through(text, end + 1, &format!("){tag}\"")))
        }
        _ => end,
    }
}

fn through(text: &str, from: usize, end: &str) -> usize {
    text[from..].find(end).map_or(text.len(), |index| from + index + end.len())
}

fn quoted(text: &str, quote: &str, spans_lines: bool) -> usize {
    let mut letters = text.char_indices().skip(quote.len());
    while let Some((index, letter)) = letters.next() {
        match letter {
            '\\' => drop(letters.next()),
            '\n' if !spans_lines => return index,
            _ if text[index..].starts_with(quote) => return index + quote.len(),
            _ => {}
        }
    }
    text.len()
}

fn block_comment(text: &str, nests: bool) -> usize {
    let (bytes, mut index, mut depth) = (text.as_bytes(), 2, 1);
    while depth > 0 && index < bytes.len() {
        (index, depth) = match &bytes[index..] {
            [b'*', b'/', ..] => (index + 2, depth - 1),
            [b'/', b'*', ..] if nests => (index + 2, depth + 1),
            _ => (index + 1, depth),
        };
    }
    index
}
