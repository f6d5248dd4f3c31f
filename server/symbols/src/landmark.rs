//! Something that a source file must contain, by which it is told from a namesake when there is no checksum.

/// A function's name and where it stands.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Landmark {
    word: Box<str>,
    line: u32,
    /// Whether the word is at `line`, and not just somewhere above it.
    pub is_exact: bool,
}

/// Names such as `new` and `run` stand somewhere in most files.
const SHORTEST_INEXACT: usize = 4;
/// A declaration can start on the line of its return type or attributes.
const DECLARATION_LINES: usize = 3;

impl Landmark {
    /// For a function declared at `line`. A closure has the name of its enclosing function above it.
    pub fn declaration(function: &str, line: u32) -> Option<Self> {
        let (depth, word) = last_identifier(function)?;
        Self::new(word, line, depth == 0)
    }

    /// For a function of which only a line in the body is known.
    pub fn body(function: &str, line: u32) -> Option<Self> {
        Self::new(last_identifier(function)?.1, line, false)
    }

    pub fn is_in(&self, text: &str) -> bool {
        let index = self.line.saturating_sub(1) as usize;
        let (first, count) = if self.is_exact { (index, DECLARATION_LINES) } else { (0, index + 1) };
        let has_word = |line: &str| line.split(|c| !is_identifier(c)).any(|word| word == &*self.word);
        text.lines().nth(index).is_some() && text.lines().skip(first).take(count).any(has_word)
    }

    fn new(word: String, line: u32, is_exact: bool) -> Option<Self> {
        (is_exact || word.len() >= SHORTEST_INEXACT).then(|| Self { word: word.into(), line, is_exact })
    }
}

/// The last part of a qualified name that the source spells out, and how many parts follow it.
fn last_identifier(function: &str) -> Option<(usize, String)> {
    let mut depth = 0_u32;
    let mut path = String::new();
    for c in function.chars() {
        match c {
            '<' | '(' | '[' => depth += 1,
            '>' | ')' | ']' => depth = depth.saturating_sub(1),
            '~' => {}
            _ if depth == 0 => path.push(c),
            _ => {}
        }
    }
    path.rsplit([':', '.'])
        .filter(|part| !part.is_empty())
        .enumerate()
        .find(|&(_, part)| !is_made_up(part) && part.chars().all(is_identifier))
        .map(|(depth, part)| (depth, part.into()))
}

/// C++'s operators, and Go's closures: `func1`, and `2` for one inside it.
fn is_made_up(part: &str) -> bool {
    part == "operator"
        || ["", "func", "gowrap", "deferwrap"].contains(&part.trim_end_matches(|c: char| c.is_ascii_digit()))
}

fn is_identifier(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}
