//! Finds each `main`, test and benchmark in a source file.

#[cfg(test)]
mod tests;

use std::path::Path;

use super::tokens::{self, Language, Token, start_with, unquoted};
use super::{lone, stem, tree};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Role {
    Main,
    Example,
    Benchmark,
    Test,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Mark {
    pub(super) line: u32,
    pub(super) role: Role,
    /// Its name within the file; `None` for the file's own `main`.
    pub(super) case: Option<String>,
    /// What makes a C++ program run only this.
    pub(super) filter: Option<String>,
}

pub(super) fn of_file(path: &Path) -> Vec<Mark> {
    of_text(path, &tree::text(path))
}

pub(super) fn of_text(path: &Path, text: &str) -> Vec<Mark> {
    let split = |language| tokens::split(text, language);
    match path.extension().and_then(|extension| extension.to_str()).unwrap_or_default() {
        "rs" => rust(&split(Language::Rust)),
        "go" => go(&split(Language::Go), stem(path).ends_with("_test")),
        "java" => java(&split(Language::Java), &stem(path)),
        "py" => python(text, &stem(path)),
        _ if lone::is_c(path) => c(&split(Language::C)),
        _ => vec![],
    }
}

/// What `package` declares, in Go or Java.
pub(super) fn package(text: &str, language: Language) -> Option<String> {
    let tokens = tokens::split(text, language);
    let start = tokens.iter().position(|token| token.text == "package")?;
    let parts = tokens[start + 1..].iter().map(|token| token.text);
    let size = if language == Language::Go { 1 } else { usize::MAX };
    Some(parts.take(size).take_while(|&part| part != ";").collect())
}

/// For a regular expression that is to match only this text.
pub(super) fn escaped(text: &str) -> String {
    text.chars()
        .flat_map(|it| r"\.+*?()|[]{}^$".contains(it).then_some('\\').into_iter().chain([it]))
        .collect()
}

fn mark(token: &Token, role: Role, case: Option<String>) -> Mark {
    Mark { line: token.line, role, case, filter: None }
}

/// The braces that are open, each with the name of the module or class that it opens.
#[derive(Default)]
struct Scopes<'a> {
    open: Vec<Option<&'a str>>,
    unnamed: usize,
    next: Option<&'a str>,
}

impl<'a> Scopes<'a> {
    /// Says whether the token ends a declaration's head.
    fn follow(&mut self, token: &Token) -> bool {
        match token.text {
            "{" => {
                self.unnamed += usize::from(self.next.is_none());
                self.open.push(self.next.take());
            }
            "}" => self.unnamed -= usize::from(self.open.pop() == Some(None)),
            ";" => self.next = None,
            _ => return false,
        }
        true
    }

    /// `None` inside a function, or anything else that has no name.
    fn path(&self) -> Option<Vec<&'a str>> {
        (self.unnamed == 0 && self.open.len() < 64).then(|| self.open.iter().flatten().copied().collect())
    }
}

fn rust(tokens: &[Token]) -> Vec<Mark> {
    let (mut marks, mut scopes, mut role) = (vec![], Scopes::default(), None);
    for (index, token) in tokens.iter().enumerate() {
        let rest = &tokens[index..];
        if scopes.follow(token) {
            role = None;
        } else if start_with(rest, "mod _ {") {
            scopes.next = Some(rest[1].text);
        } else if start_with(rest, "# [") {
            let path = rest[2..].iter().take(16).take_while(|token| !matches!(token.text, "(" | "]" | "="));
            role = role.or(match path.last().map(|token| token.text) {
                Some("test" | "rstest" | "test_case") => Some(Role::Test),
                Some("bench") => Some(Role::Benchmark),
                _ => None,
            });
        } else if start_with(rest, "fn _")
            && let Some(path) = scopes.path()
        {
            match role.take() {
                Some(role) => {
                    marks.push(mark(token, role, Some([&path[..], &[rest[1].text]].concat().join("::"))))
                }
                None if path.is_empty() && rest[1].text == "main" => {
                    marks.push(mark(token, Role::Main, None))
                }
                None => {}
            }
        } else if start_with(rest, "criterion_main !") {
            marks.push(mark(token, Role::Main, None));
        } else if start_with(rest, ". bench_function ( _") || start_with(rest, ". benchmark_group ( _") {
            marks.extend(
                unquoted(&rest[3]).map(|name| mark(&rest[1], Role::Benchmark, Some(name.to_owned()))),
            );
        }
    }
    marks
}

fn go(tokens: &[Token], is_test: bool) -> Vec<Mark> {
    let is_main = start_with(tokens, "package main");
    let functions = tokens.windows(3).filter(|window| start_with(window, "func _ ("));
    let marks = functions.filter_map(|window| {
        let name = window[1].text;
        let opens = |prefix| name.strip_prefix(prefix).is_some_and(|it| !it.starts_with(char::is_lowercase));
        let role = match name {
            "main" if is_main && !is_test => return Some(mark(&window[0], Role::Main, None)),
            _ if !is_test || name == "TestMain" => return None,
            _ if opens("Test") || opens("Fuzz") => Role::Test,
            _ if opens("Benchmark") => Role::Benchmark,
            _ => return None,
        };
        Some(mark(&window[0], role, Some(name.to_owned())))
    });
    marks.collect()
}

fn java(tokens: &[Token], file: &str) -> Vec<Mark> {
    let (mut marks, mut scopes, mut role, mut depth) = (vec![], Scopes::default(), None, 0usize);
    // An annotation's name is no method's.
    let mut annotation_end = 0;
    for (index, token) in tokens.iter().enumerate() {
        let (rest, before) = (&tokens[index..], index.checked_sub(1).map_or("", |index| tokens[index].text));
        match token.text {
            "(" => depth += 1,
            ")" => depth = depth.saturating_sub(1),
            _ if depth > 0 || index < annotation_end => {}
            _ if scopes.follow(token) => role = None,
            "class" | "interface" | "enum" | "record" if before != "." => {
                scopes.next = rest.get(1).map(|name| name.text);
            }
            "@" if !start_with(rest, "@ interface") => {
                let parts = rest.chunks_exact(2).skip(1).take_while(|pair| pair[0].text == ".").count();
                annotation_end = index + 2 * parts + 2;
                role = role.or(match tokens.get(annotation_end - 1).map(|name| name.text) {
                    Some("Test" | "ParameterizedTest" | "RepeatedTest" | "TestFactory") => Some(Role::Test),
                    Some("Benchmark") => Some(Role::Benchmark),
                    _ => None,
                });
            }
            name if start_with(rest, "_ (") => {
                let is_main = name == "main" && before == "void";
                let role = role.take().or(is_main.then_some(Role::Main));
                let Some((role, classes)) = role.and_then(|role| Some((role, scopes.path()?))) else {
                    continue;
                };
                let is_own = role == Role::Main && (classes.is_empty() || classes == [file]);
                marks.push(mark(token, role, (!is_own).then(|| format!("{}.{name}", classes.join("$")))));
            }
            _ => {}
        }
    }
    marks
}

/// `main`, and the macros of GoogleTest, Catch2, doctest and Google Benchmark.
fn c(tokens: &[Token]) -> Vec<Mark> {
    let marks = (0..tokens.len()).filter_map(|index| {
        let (rest, before) = (&tokens[index..], index.checked_sub(1).map_or("", |index| tokens[index].text));
        let (role, case, filter) = match rest[0].text {
            _ if before == "define" || !start_with(rest, "_ ( _") => return None,
            "main" if matches!(before, "int" | "void" | "auto") => {
                let close = rest.iter().take(64).position(|token| token.text == ")")?;
                return (rest.get(close + 1)?.text != ";").then(|| mark(&rest[0], Role::Main, None));
            }
            "BENCHMARK_MAIN" => return Some(mark(&rest[0], Role::Main, None)),
            "TEST" | "TEST_F" | "TEST_P" | "TYPED_TEST" if start_with(rest, "_ ( _ , _ ) {") => {
                let (suite, name) = (rest[2].text, rest[4].text);
                let filter = format!("--gtest_filter={suite}.{name}:*/{suite}.{name}/*:{suite}/*.{name}");
                (Role::Test, format!("{suite}.{name}"), filter)
            }
            "TEST_CASE" => {
                let name = unquoted(&rest[2])?;
                (Role::Test, name.to_owned(), name.replace(',', "\\,"))
            }
            "BENCHMARK" if start_with(rest, "_ ( _ )") && unquoted(&rest[2]).is_none() => {
                let name = rest[2].text;
                (Role::Benchmark, name.to_owned(), format!("--benchmark_filter=^{name}(/|$)"))
            }
            _ => return None,
        };
        Some(Mark { filter: Some(filter), ..mark(&rest[0], role, Some(case)) })
    });
    marks.collect()
}

/// Tests are those that pytest collects.
fn python(text: &str, file: &str) -> Vec<Mark> {
    let has_tests = file.starts_with("test") || file.ends_with("_test");
    let (mut marks, mut class, mut in_string) = (vec![], None, false);
    for (line, text) in (0..).zip(text.trim_start_matches('\u{feff}').lines()) {
        let was_in_string = in_string;
        in_string ^= (text.matches("\"\"\"").count() + text.matches("'''").count()) % 2 == 1;
        let code = text.trim_start();
        if was_in_string || code.is_empty() || code.starts_with(['#', ')']) {
            continue;
        }
        let name_after =
            |word| code.trim_start_matches("async ").strip_prefix(word)?.split(['(', ':']).next();
        let is_outer = code.len() == text.len();
        if is_outer {
            class = name_after("class ");
        }
        let mark = |role, case| Mark { line, role, case, filter: None };
        match name_after("def ").filter(|name| has_tests && name.starts_with("test")) {
            Some(name) if is_outer => marks.push(mark(Role::Test, Some(name.to_owned()))),
            Some(name) => marks.extend(class.map(|class| mark(Role::Test, Some(format!("{class}::{name}"))))),
            None if text.starts_with("if __name__") && text.contains("__main__") => {
                marks.push(mark(Role::Main, None));
            }
            None => {}
        }
    }
    marks
}
