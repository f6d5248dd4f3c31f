//! The keys and values of TOML that is being typed, and what the cursor is in. Nothing here is an error.

use std::ops::Range;

use toml_parser::Source;
use toml_parser::lexer::TokenKind as Token;

pub struct Outline<'a> {
    pub words: Vec<Word<'a>>,
    /// The word at the cursor, which is empty if one may start there.
    pub cursor: Option<Word<'a>>,
}

#[derive(Clone, Debug)]
pub struct Word<'a> {
    /// As it is written, without its quotes.
    pub text: &'a str,
    pub span: Range<usize>,
    pub role: Role,
    /// The keys that lead to it: for a value, its own is the last.
    pub path: Vec<&'a str>,
    /// Tells the tables of an array apart.
    pub table: usize,
    pub is_quoted: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Role {
    /// With the number of brackets that are open.
    Header(u8),
    Key,
    Value,
    /// A value in an array.
    Item,
}

impl<'a> Outline<'a> {
    pub fn new(text: &'a str, cursor: usize) -> Self {
        let (mut scanner, mut words, mut found) = (Scanner::default(), vec![], None);
        for token in Source::new(text).lex() {
            let (kind, span) = (token.kind(), token.span().start()..token.span().end());
            let word = inside(text, kind, span.clone())
                .and_then(|inner| scanner.word(&text[inner.clone()], inner, kind != Token::Atom));
            if found.is_none() {
                found = match (&word, kind) {
                    (Some(word), _) if (word.span.start..=word.span.end).contains(&cursor) => {
                        Some(Some(word.clone()))
                    }
                    (_, Token::Whitespace) if cursor < span.end => {
                        Some(scanner.word("", cursor..cursor, false))
                    }
                    _ if cursor <= span.start => Some(scanner.word("", cursor..cursor, false)),
                    (_, Token::Comment) if cursor <= span.end => Some(None),
                    _ => (cursor < span.end).then_some(None),
                };
            }
            let starts_line = text[..span.start].ends_with('\n');
            scanner.advance(kind, word.as_ref(), starts_line);
            words.extend(word);
        }
        Self { words, cursor: found.flatten() }
    }

    /// The values at a path, in any of the tables there.
    pub fn values(&self, path: &[&str]) -> impl Iterator<Item = &Word<'a>> {
        self.words
            .iter()
            .filter(move |word| word.path == path && matches!(word.role, Role::Value | Role::Item))
    }

    /// The keys of the tables at a path.
    pub fn keys(&self, path: &[&str]) -> impl Iterator<Item = &Word<'a>> {
        self.words
            .iter()
            .filter(move |word| word.path == path && matches!(word.role, Role::Key | Role::Header(_)))
    }
}

/// No schema here goes deeper, and each word holds a copy of its path.
const DEEPEST: usize = 8;

#[derive(Default)]
struct Scanner<'a> {
    header: Vec<&'a str>,
    /// The inline tables and arrays that are open: each one's path, and whether it is an array.
    open: Vec<(Vec<&'a str>, bool)>,
    /// Of the key or header in hand.
    key: Vec<&'a str>,
    state: State,
    table: usize,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum State {
    #[default]
    BeforeKey,
    AfterKey,
    BeforeHeader(u8),
    AfterHeader(u8),
    BeforeValue,
    AfterValue,
}

impl<'a> Scanner<'a> {
    /// `None` where no word belongs.
    fn word(&self, text: &'a str, span: Range<usize>, is_quoted: bool) -> Option<Word<'a>> {
        let role = match self.state {
            State::BeforeKey => Role::Key,
            State::BeforeHeader(brackets) => Role::Header(brackets),
            State::BeforeValue if self.is_in_array() => Role::Item,
            State::BeforeValue => Role::Value,
            _ => return None,
        };
        Some(Word { text, span, role, path: self.path(), table: self.table, is_quoted })
    }

    fn advance(&mut self, token: Token, word: Option<&Word<'a>>, starts_line: bool) {
        use State::*;
        self.state = match (token, self.state) {
            (_, BeforeValue) if word.is_some() => AfterValue,
            (_, BeforeKey | BeforeHeader(_)) if word.is_some() => {
                self.key.extend(word.map(|word| word.text));
                if let BeforeHeader(brackets) = self.state { AfterHeader(brackets) } else { AfterKey }
            }
            (Token::Dot, AfterKey) => BeforeKey,
            (Token::Dot, AfterHeader(brackets)) => BeforeHeader(brackets),
            (Token::Equals, AfterKey) => BeforeValue,
            // This also ends what was left open above.
            (Token::LeftSquareBracket, _)
                if starts_line || self.state == BeforeKey && self.open.is_empty() =>
            {
                *self = Self { table: self.table, ..Self::default() };
                BeforeHeader(1)
            }
            (Token::LeftSquareBracket, BeforeHeader(_)) => {
                self.table += 1;
                BeforeHeader(2)
            }
            (Token::RightSquareBracket | Token::Newline, BeforeHeader(_) | AfterHeader(_)) => {
                self.header = std::mem::take(&mut self.key);
                if token == Token::Newline { BeforeKey } else { AfterValue }
            }
            (Token::LeftSquareBracket | Token::LeftCurlyBracket, BeforeValue) => {
                self.table += usize::from(self.is_in_array());
                self.open.push((self.path(), token == Token::LeftSquareBracket));
                self.next_entry()
            }
            (Token::RightSquareBracket | Token::RightCurlyBracket, _) => {
                self.open.pop();
                AfterValue
            }
            (Token::Comma, _) if !self.open.is_empty() => self.next_entry(),
            (Token::Newline, _) if !self.is_in_array() => self.next_entry(),
            (_, state) => state,
        };
    }

    fn next_entry(&mut self) -> State {
        self.key.clear();
        if self.is_in_array() { State::BeforeValue } else { State::BeforeKey }
    }

    fn is_in_array(&self) -> bool {
        self.open.last().is_some_and(|(_, is_array)| *is_array)
    }

    fn path(&self) -> Vec<&'a str> {
        let outer = self.open.last().map_or(&self.header, |(path, _)| path);
        outer.iter().chain(&self.key).take(DEEPEST).copied().collect()
    }
}

/// A word's span without its quotes, of which the last may be missing.
fn inside(text: &str, token: Token, span: Range<usize>) -> Option<Range<usize>> {
    let quote = match token {
        Token::Atom => "",
        Token::BasicString => "\"",
        Token::LiteralString => "'",
        Token::MlBasicString => "\"\"\"",
        Token::MlLiteralString => "'''",
        _ => return None,
    };
    let (start, rest) = (span.start + quote.len(), text[span].strip_prefix(quote)?);
    Some(start..start + rest.strip_suffix(quote).unwrap_or(rest.trim_end_matches('\r')).len())
}
