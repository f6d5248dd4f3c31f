//! Pairs the lines of a recorded text with those of the current one. A changed line has no partner.

use imara_diff::{Algorithm, Diff, InternedInput};

use crate::text::Text;

/// Lines count from 0.
pub struct LineMap {
    /// In order of their recorded lines.
    blocks: Vec<Block>,
}

/// Lines that are the same in both texts.
#[derive(Clone, Copy)]
struct Block {
    recorded: usize,
    current: usize,
    length: usize,
}

impl LineMap {
    pub fn new(recorded: &Text, current: &Text) -> Self {
        let (before, after) = (recorded.line_count(), current.line_count());
        let same = |old, new| content(recorded, old) == content(current, new);
        // Most of a file is untouched, and comparing lines is far cheaper than interning them.
        let head = (0..before.min(after)).take_while(|&line| same(line, line)).count();
        let tail =
            (1..=before.min(after) - head).take_while(|back| same(before - back, after - back)).count();

        let mut input = InternedInput::default();
        input.update_before((head..before - tail).map(|line| content(recorded, line)));
        input.update_after((head..after - tail).map(|line| content(current, line)));
        let mut diff = Diff::compute(Algorithm::Histogram, &input);
        diff.postprocess_lines(&input);

        let mut blocks = kept(&diff, &input);
        blocks.extend(moved(&diff, &input));
        for block in &mut blocks {
            (block.recorded, block.current) = (block.recorded + head, block.current + head);
        }
        blocks.push(Block { recorded: 0, current: 0, length: head });
        blocks.push(Block { recorded: before - tail, current: after - tail, length: tail });
        // Unrelated code shares its braces and blank lines.
        let says_something = |line| content(recorded, line).contains(char::is_alphanumeric);
        let borders = |block: &Block| block.recorded == 0 || block.recorded + block.length == before;
        blocks.retain(|block| {
            block.length > 0 && (borders(block) || (block.recorded..).take(block.length).any(says_something))
        });
        blocks.sort_unstable_by_key(|block| block.recorded);
        Self { blocks }
    }

    pub fn current(&self, recorded: usize) -> Option<usize> {
        let block = self.blocks[..self.blocks.partition_point(|block| block.recorded <= recorded)].last()?;
        (recorded - block.recorded < block.length).then(|| block.current + recorded - block.recorded)
    }

    pub fn recorded(&self, current: usize) -> Option<usize> {
        let holds = |block: &&Block| (block.current..block.current + block.length).contains(&current);
        self.blocks.iter().find(holds).map(|block| block.recorded + current - block.current)
    }

    /// How many lines have a partner.
    pub fn paired(&self) -> usize {
        self.blocks.iter().map(|block| block.length).sum()
    }
}

/// Editors differ on whether a byte order mark is part of the text.
fn content(text: &Text, line: usize) -> &str {
    text.line(line).trim_start_matches('\u{feff}')
}

fn kept(diff: &Diff, input: &InternedInput<&str>) -> Vec<Block> {
    let (mut blocks, mut recorded, mut current) = (vec![], 0, 0);
    for hunk in diff.hunks() {
        blocks.push(Block { recorded, current, length: hunk.before.start as usize - recorded });
        (recorded, current) = (hunk.before.end as usize, hunk.after.end as usize);
    }
    blocks.push(Block { recorded, current, length: input.before.len() - recorded });
    blocks
}

/// Code that was cut and pasted: the equal lines around one that was removed once and added once.
fn moved(diff: &Diff, input: &InternedInput<&str>) -> Vec<Block> {
    let (before, after) = (&input.before, &input.after);
    let mut removed: Vec<_> = (0..before.len()).map(|line| diff.is_removed(line as u32)).collect();
    let mut added: Vec<_> = (0..after.len()).map(|line| diff.is_added(line as u32)).collect();
    // For each distinct line: how often it was removed, how often added, and where.
    let mut uses = vec![(0, 0, 0); input.interner.num_tokens() as usize];
    (0..before.len()).filter(|&line| removed[line]).for_each(|line| uses[before[line].0 as usize].0 += 1);
    for line in (0..after.len()).filter(|&line| added[line]) {
        let (_, count, place) = &mut uses[after[line].0 as usize];
        (*count, *place) = (*count + 1, line);
    }
    let mut blocks = vec![];
    for (line, token) in before.iter().enumerate() {
        let (1, 1, place) = uses[token.0 as usize] else { continue };
        let pairs = |old: usize, new: usize| removed[old] && added[new] && before[old] == after[new];
        let room = (before.len() - line).min(after.len() - place);
        let ahead = (0..room).take_while(|step| pairs(line + step, place + step)).count();
        if ahead > 0 {
            let back = (1..=line.min(place)).take_while(|step| pairs(line - step, place - step)).count();
            removed[line - back..line + ahead].fill(false);
            added[place - back..place + ahead].fill(false);
            blocks.push(Block { recorded: line - back, current: place - back, length: back + ahead });
        }
    }
    blocks
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each word is a line. `expected` gives each recorded line's current one, or `-`.
    fn check(recorded: &str, current: &str, expected: &str) {
        let [recorded, current] = [recorded, current].map(|words| Text::new(words.replace(' ', "\n")));
        let map = LineMap::new(&recorded, &current);
        let found = (0..recorded.line_count()).map(|line| match map.current(line) {
            Some(now) => {
                assert_eq!(map.recorded(now), Some(line));
                now.to_string()
            }
            None => "-".to_owned(),
        });
        assert_eq!(found.collect::<Vec<_>>().join(" "), expected);
    }

    #[test]
    fn lines_follow_insertions_and_removals() {
        check("a b c", "new a b new c", "1 2 4");
        check("a b c d", "b d", "- 0 - 1");
        check("a b", "", "- -");
    }

    #[test]
    fn a_changed_line_has_no_partner() {
        check("a b c", "a B c", "0 - 2");
        check("a b c", "a \tb c", "0 - 2");
    }

    #[test]
    fn line_ends_and_a_byte_order_mark_are_no_change() {
        check("\u{feff}a\r b\r c", "a b c", "0 1 2");
    }

    #[test]
    fn a_moved_function_keeps_its_lines() {
        check("f{ x }f g{ y z w }g end", "g{ y z w }g f{ x }f end", "5 6 7 0 1 2 3 4 8");
    }

    #[test]
    fn unrelated_code_does_not_pair_by_its_braces() {
        check("a } b } c", "x } y } z", "- - - - -");
    }
}
