//! Values, shares and names as people read them. Every door uses these, so that a figure looks the same
//! in a hint, a table and a page.

use std::borrow::Cow;

use dlight_experiment::Unit;

/// `1.3s`, `420ms`, `12 MB`, `1,234`: at most 10 characters.
pub fn value(value: i64, unit: Unit) -> String {
    let size = value.unsigned_abs();
    let text = match unit {
        _ if size == 0 => "0".to_owned(),
        Unit::Ns if size >= 10_000_000_000_000 => scaled(size as f64 / 3.6e12, &["h", "kh", "Mh"]),
        Unit::Ns if size >= 1_000_000_000 => format!("{}s", rounded(size as f64 / 1e9)),
        Unit::Ns if size < 1000 => format!("{size}ns"),
        Unit::Ns => scaled(size as f64 / 1e3, &["µs", "ms", "s"]),
        Unit::Bytes if size < 1000 => format!("{size} B"),
        Unit::Bytes => scaled(size as f64 / 1e3, &[" kB", " MB", " GB", " TB", " PB", " EB"]),
        Unit::Count if size < 10_000_000 => count(size),
        Unit::Count => scaled(size as f64 / 1e6, &["M", "G", "T", "P", "E"]),
    };
    if value < 0 { format!("-{text}") } else { text }
}

/// `42%`, `3.1%`, `<0.1%`. Only the whole is `100%`.
pub fn share(part: i64, whole: i64) -> String {
    match fraction(part, whole) * 100.0 {
        0.0 => "0%".to_owned(),
        percent if percent < 0.0 => format!("-{}%", rounded(-percent)),
        percent if percent < 0.05 => "<0.1%".to_owned(),
        percent if (99.0..100.0).contains(&percent) => "99%".to_owned(),
        percent => format!("{}%", rounded(percent)),
    }
}

/// From 0 to 1; 0 where the whole is.
pub fn fraction(part: i64, whole: i64) -> f64 {
    if whole == 0 { 0.0 } else { part as f64 / whole as f64 }
}

/// Every digit, in groups of three.
pub fn count(count: u64) -> String {
    match count / 1000 {
        0 => count.to_string(),
        thousands => format!("{},{:03}", self::count(thousands), count % 1000),
    }
}

/// `1 sample`, `2,000 samples`.
pub fn counted(number: u64, noun: &str) -> String {
    format!("{} {noun}{}", count(number), if number == 1 { "" } else { "s" })
}

/// What follows the last slash.
pub fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// A function's name without its type arguments, for where the whole would not fit:
/// `std::map<…>::operator[]`. Rust's `<T as Trait>` and `<impl T>` stay, since they say whose it is.
pub fn brief_name(name: &str) -> String {
    let mut brief = String::new();
    let (mut depth, mut before) = (0, ' ');
    for letter in name.chars() {
        match letter {
            '<' if depth > 0 => depth += 1,
            '>' if depth > 0 && before != '-' => depth -= 1,
            _ if depth > 0 => {}
            '<' if takes_arguments(&brief) => {
                brief.push_str("<…>");
                depth = 1;
            }
            _ => brief.push(letter),
        }
        before = letter;
    }
    brief
}

/// A command as one would type it to a shell.
pub fn command(words: &[String]) -> String {
    let is_plain = |letter: char| letter.is_alphanumeric() || "_-+=/.,:@%".contains(letter);
    let quoted = words.iter().map(|word| match !word.is_empty() && word.chars().all(is_plain) {
        true => Cow::from(word),
        false => format!("'{}'", word.replace('\'', r"'\''")).into(),
    });
    quoted.collect::<Vec<_>>().join(" ")
}

/// Spells out what would move a cursor, change colours or reorder a line, unless `keep` accepts it.
pub fn escaped(text: &str, keep: impl Fn(char) -> bool) -> Cow<'_, str> {
    let acts = |letter: char| {
        (letter.is_control() || matches!(letter, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}'))
            && !keep(letter)
    };
    if !text.contains(acts) {
        return text.into();
    }
    let mut safe = String::new();
    for letter in text.chars() {
        if acts(letter) { safe.extend(letter.escape_default()) } else { safe.push(letter) }
    }
    safe.into()
}

/// Text that neither a spreadsheet nor a terminal acts on. Tabs and newlines stay, to be quoted.
pub fn inert(text: &str) -> Cow<'_, str> {
    let escaped = escaped(text, |letter| matches!(letter, '\t' | '\n'));
    if escaped.trim_start().starts_with(['=', '+', '-', '@']) {
        format!("'{escaped}").into()
    } else {
        escaped
    }
}

/// Whether a `<` after this start of a name opens type arguments, and is neither an operator nor the
/// start of a Rust type.
fn takes_arguments(start: &str) -> bool {
    let is_operator = start.ends_with("operator") || start.ends_with("operator<");
    start.ends_with("< ") || !(is_operator || start.is_empty() || start.ends_with([':', ' ', '<', '&']))
}

fn scaled(mut number: f64, suffixes: &[&str]) -> String {
    let mut step = 0;
    while number >= 999.5 && step + 1 < suffixes.len() {
        number /= 1000.0;
        step += 1;
    }
    format!("{}{}", rounded(number), suffixes[step])
}

fn rounded(number: f64) -> String {
    if number < 9.95 { format!("{number:.1}") } else { format!("{number:.0}") }
}
