//! A source text that knows where its lines are, and takes edits.

use std::ops::Range;

/// Lines end in LF, CRLF or CR, and count from 0. There is always a last line, which has no end.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Text {
    text: String,
    starts: Vec<usize>,
}

impl Text {
    pub fn new(text: String) -> Self {
        let starts = std::iter::once(0).chain(starts_in(&text, 0..text.len())).collect();
        Self { text, starts }
    }

    pub fn as_str(&self) -> &str {
        &self.text
    }

    /// The line that holds this byte.
    pub fn line_at(&self, byte: usize) -> usize {
        self.starts.partition_point(|&start| start <= byte) - 1
    }

    pub fn line_count(&self) -> usize {
        self.starts.len()
    }

    /// Without its end; empty past the last line.
    pub fn line(&self, line: usize) -> &str {
        self.text[self.start(line)..self.start(line + 1)].trim_end_matches(['\r', '\n'])
    }

    /// The line's first byte; the text's length past the last line.
    pub fn start(&self, line: usize) -> usize {
        self.starts.get(line).copied().unwrap_or(self.text.len())
    }

    /// `bytes` must lie on character boundaries.
    pub fn replace(&mut self, bytes: Range<usize>, with: &str) {
        self.text.replace_range(bytes.clone(), with);
        let first = self.starts.partition_point(|&start| start < bytes.start).max(1);
        let kept = self.starts.partition_point(|&start| start <= bytes.end);
        self.starts[kept..].iter_mut().for_each(|start| *start = *start + with.len() - bytes.len());
        // The byte before is read again, because the edit may have joined or split a CRLF.
        let changed = bytes.start.saturating_sub(1)..bytes.start + with.len();
        self.starts.splice(first..kept, starts_in(&self.text, changed));
    }
}

/// The starts of the lines that follow the line ends in `range`.
fn starts_in(text: &str, range: Range<usize>) -> impl Iterator<Item = usize> {
    let bytes = text.as_bytes();
    let ends = memchr::memchr2_iter(b'\n', b'\r', &bytes[range.clone()]).map(move |at| range.start + at);
    ends.filter(|&at| !bytes[at..].starts_with(b"\r\n")).map(|at| at + 1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn all_three_line_ends_count() {
        let text = Text::new("a\r\nb\rc\n\nd".to_owned());
        assert_eq!((0..6).map(|line| text.line(line)).collect::<Vec<_>>(), ["a", "b", "c", "", "d", ""]);
        assert_eq!(text.line_count(), 5);
    }

    #[test]
    fn every_edit_leaves_the_lines_of_a_fresh_text() {
        let before = "\na\r\n\rb\n\r";
        for with in ["", "x", "\n", "\r", "\nx\r", "\r\n"] {
            for (start, end) in (0..=before.len()).flat_map(|end| (0..=end).map(move |start| (start, end))) {
                let mut text = Text::new(before.to_owned());
                text.replace(start..end, with);
                assert_eq!(text, Text::new([&before[..start], with, &before[end..]].concat()));
            }
        }
    }
}
