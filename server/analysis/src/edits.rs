//! Pairs the lines that a diff calls changed with what they were edited into, so that a loop whose
//! bound was halved is one line that got faster, and not one that went and one that came.

use foldhash::{HashMap, HashSet};

use crate::{LineMap, Text};

/// Larger rewrites are not searched: that takes the product of their lengths.
const MOST_COMPARISONS: usize = 40_000;
/// The share of their words that two lines must have in common.
const LEAST_LIKENESS: f64 = 0.5;

/// From old lines to new ones, counted from 0. An edited line stays between the same unchanged neighbours.
pub(crate) fn pair(kept: &LineMap, old: &Text, new: &Text) -> HashMap<usize, usize> {
    let partners: Vec<_> = (0..old.line_count()).map(|line| kept.current(line)).collect();
    let mut is_free = vec![true; new.line_count()];
    partners.iter().flatten().for_each(|&line| is_free[line] = false);
    let (mut pairs, mut start) = (HashMap::default(), 0);
    for stretch in partners.chunk_by(|one, other| one.is_some() == other.is_some()) {
        if stretch[0].is_none() {
            let first = partners[..start].last().copied().flatten().map_or(0, |line| line + 1);
            let added = is_free[first..].iter().take_while(|is_free| **is_free).count();
            let (removed, added) = (code(old, start, stretch.len()), code(new, first, added));
            for (before, after) in likeliest(&removed, &added) {
                if !pairs.contains_key(&before) && std::mem::take(&mut is_free[after]) {
                    pairs.insert(before, after);
                }
            }
        }
        start += stretch.len();
    }
    pairs
}

type Words<'a> = (usize, HashSet<&'a str>);

/// The words of each line that has any before its comment.
fn code(text: &Text, first: usize, count: usize) -> Vec<Words<'_>> {
    let lines = (first..first + count).map(|line| {
        let whole = text.line(line);
        let end = ["//", "/*", "# "].iter().filter_map(|mark| whole.find(mark)).min().unwrap_or(whole.len());
        let words = whole[..end].split(|letter: char| !letter.is_alphanumeric() && letter != '_');
        (line, words.filter(|word| !word.is_empty()).collect::<HashSet<_>>())
    });
    lines.filter(|(_, words)| !words.is_empty()).collect()
}

/// The best first; equals in order. One line in place of one is an edit whatever it says.
fn likeliest(removed: &[Words], added: &[Words]) -> Vec<(usize, usize)> {
    let mut candidates = vec![];
    let comparisons = removed.len().saturating_mul(added.len());
    for (before, old) in removed.iter().filter(|_| comparisons <= MOST_COMPARISONS) {
        for (after, new) in added {
            let likeness = 2.0 * old.intersection(new).count() as f64 / (old.len() + new.len()) as f64;
            if likeness >= LEAST_LIKENESS || comparisons == 1 {
                candidates.push((likeness, (*before, *after)));
            }
        }
    }
    candidates.sort_by(|(one, _), (other, _)| other.total_cmp(one));
    candidates.into_iter().map(|(_, lines)| lines).collect()
}
