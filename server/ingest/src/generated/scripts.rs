//! Finds in a script's text what its runtime does not tell: where a function starts, or where it ends.

use std::path::Path;
use std::rc::Rc;

use dlight_symbols::{SourceFile, SourceFinder, Text};
use foldhash::HashMap;

#[derive(Default)]
pub(super) struct Scripts(HashMap<String, Rc<[String]>>);

impl Scripts {
    /// Empty for a script that cannot be read.
    pub fn lines(&mut self, path: &str) -> Rc<[String]> {
        let read = || {
            let found = Path::new(path)
                .is_absolute()
                .then(|| SourceFinder::new(vec![], vec![]).find(&SourceFile::named(path)));
            match found.map(|found| found.text) {
                Some(Text::Current(text)) => text.lines().map(str::to_owned).collect(),
                _ => Rc::default(),
            }
        };
        self.0.entry(path.to_owned()).or_insert_with(read).clone()
    }
}

/// The line of the `def` or `class` of a qualified name. A lambda or generator expression gets that of
/// the function around it, and a name that is not found the first.
pub(super) fn python_start(lines: &[String], name: &str) -> u32 {
    let (mut scope, mut found) = (0..lines.len(), 0);
    for part in name.split('.').filter(|part| !part.starts_with('<')) {
        let defines = |index: &usize| {
            let mut words =
                lines[*index].split([' ', '\t', '(', ':', '[']).filter(|word| !["", "async"].contains(word));
            matches!(words.next(), Some("def" | "class")) && words.next() == Some(part)
        };
        // A namesake that is nested deeper belongs to another scope, and a later one replaces an earlier.
        let Some(index) = scope.filter(defines).rev().min_by_key(|&index| indent(&lines[index])) else {
            break;
        };
        let is_inside = |line: &&String| {
            indent(line).is_none_or(|depth| Some(depth) > indent(&lines[index]))
                || line.trim_start().starts_with([')', '#'])
        };
        (found, scope) =
            (index, index + 1..index + 1 + lines[index + 1..].iter().take_while(is_inside).count());
    }
    found as u32 + 1
}

/// Whether a JavaScript function that starts on one line holds a later line, going by indentation.
pub(super) fn holds(lines: &[String], start: u32, line: u32) -> bool {
    let Some([first, rest @ ..]) = lines.get((start as usize).wrapping_sub(1)..line as usize) else {
        return false;
    };
    // The parameters may take several lines.
    let is_inside = |line: &String| {
        indent(line).is_none_or(|depth| Some(depth) > indent(first))
            || line.trim_start().starts_with(')') && line.trim_end().ends_with('{')
    };
    rest.iter().all(is_inside)
}

/// `None` for a blank line.
fn indent(line: &str) -> Option<usize> {
    line.find(|letter: char| !letter.is_whitespace())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn lines(text: &str) -> Vec<String> {
        text.lines().map(str::to_owned).collect()
    }

    #[test]
    fn a_python_function_is_told_from_its_namesakes() {
        let text = lines(
            "import a\nclass A:\n  def f(\n    x\n  ):\n    def g(): pass\n\nclass B:\n  async def f(x): pass\ndef f(): pass\n",
        );
        let found = ["<module>", "A.f", "A.f.<locals>.g", "B.f", "f", "f.<locals>.<lambda>", "gone"]
            .map(|name| python_start(&text, name));
        assert_eq!(found, [1, 3, 6, 9, 10, 10, 1]);
    }

    #[test]
    fn a_javascript_function_ends_with_its_indentation() {
        let text = lines("function f(\n  a,\n) {\n  function g() {\n    a;\n  }\n\n  g();\n}\nf();\n");
        assert_eq!(
            [(1, 8), (4, 5), (4, 8), (1, 10), (1, 99), (0, 1)].map(|(start, line)| holds(&text, start, line)),
            [true, true, false, false, false, false]
        );
    }
}
