//! Finds the files, lines and functions of one build in another.

use std::hash::Hash;
use std::sync::LazyLock;

use dlight_experiment::{Experiment, File, FileId, Line, Source};
use foldhash::HashMap;
use regex_lite::Regex;

use crate::format::file_name;
use crate::{LineMap, Symbol, Text};

/// For each old file that is among the new ones: which it is, and how their lines correspond.
#[derive(Default)]
pub(crate) struct FilePairs(HashMap<FileId, Pair>);

struct Pair {
    file: FileId,
    /// `None` where either text is missing.
    lines: Option<Lines>,
}

struct Lines {
    kept: LineMap,
    edited: HashMap<usize, usize>,
}

impl FilePairs {
    /// By path, else by the path below the root, else by the functions that the files declare.
    pub fn between(old: &Experiment, new: &Experiment) -> Self {
        let mut partners = vec![None; old.files.len()];
        let keys: [for<'a> fn(&'a Experiment, &'a File) -> Option<&'a str>; 2] =
            [|_, file| Some(&file.path), below_root];
        for key in keys {
            let known: HashMap<_, _> =
                new.files.iter().enumerate().filter_map(|(id, file)| Some((key(new, file)?, id))).collect();
            for (partner, file) in partners.iter_mut().zip(&old.files) {
                *partner = partner.or_else(|| Some(FileId::from(*known.get(key(old, file)?)?)));
            }
        }
        pair_by_functions(old, new, &mut partners);
        let pairs = partners.into_iter().enumerate().filter_map(|(id, partner)| {
            Some((id.into(), Pair::new(&old.files[id], partner?, &new.files[partner?])))
        });
        Self(pairs.collect())
    }

    /// In a merged experiment: the earlier texts of each path, paired with its last.
    pub fn within(experiment: &Experiment) -> Self {
        let files = || experiment.files.iter().enumerate();
        let last: HashMap<_, _> = files().map(|(id, file)| (&file.path, id)).collect();
        let earlier = files().filter(|(id, file)| last[&file.path] != *id).map(|(id, file)| {
            let last = last[&file.path];
            (id.into(), Pair::new(file, last.into(), &experiment.files[last]))
        });
        Self(earlier.collect())
    }

    pub fn file(&self, old: FileId) -> Option<FileId> {
        Some(self.0.get(&old)?.file)
    }

    pub fn has_texts(&self, old: FileId) -> bool {
        self.0.get(&old).is_some_and(|pair| pair.lines.is_some())
    }

    /// The new line that reads the same.
    pub fn kept(&self, old: Line) -> Option<Line> {
        self.follow(old, |lines, index| lines.kept.current(index))
    }

    /// The new line that reads the same, or that it was edited into.
    pub fn line(&self, old: Line) -> Option<Line> {
        self.kept(old).or_else(|| self.follow(old, |lines, index| lines.edited.get(&index).copied()))
    }

    fn follow(&self, old: Line, find: impl Fn(&Lines, usize) -> Option<usize>) -> Option<Line> {
        let pair = self.0.get(&old.file)?;
        let index = find(pair.lines.as_ref()?, (old.number as usize).checked_sub(1)?)?;
        Some(Line { file: pair.file, number: index as u32 + 1 })
    }

    /// For each old function, the index of the new one that it is. Each rule takes what the stricter
    /// ones before it left.
    pub fn functions(&self, old: &[Symbol], new: &[Symbol]) -> Vec<Option<usize>> {
        let mut pairing =
            Pairing { old, new, partners: vec![None; old.len()], taken: vec![false; new.len()] };
        // An old function's place, as the new build would give it.
        let line = |symbol: &Symbol, is_old| if is_old { self.line(symbol.line?) } else { symbol.line };
        let file = |symbol: &Symbol, is_old| match symbol.line {
            Some(line) if is_old => self.file(line.file),
            line => line.map(|line| line.file),
        };
        let any = |_: &Symbol| true;
        // An anonymous function whose line is still there would have been found at it.
        let may_have_moved =
            |symbol: &Symbol| line(symbol, true).is_none() || stable_name(&symbol.name) == symbol.name;
        // A template's copies for renumbered closures share a line, and keep only their order.
        pairing.by(any, |it, is_old| {
            Some((it.name.contains(['#', '$']).then(|| stable_name(&it.name))?, line(it, is_old)?))
        });
        pairing.by(any, |it, is_old| Some((&it.name, file_name(&it.module), line(it, is_old)?)));
        pairing.by(any, |it, is_old| Some((stable_name(&it.name), line(it, is_old)?)));
        pairing.by(may_have_moved, |it, is_old| Some((&it.name, file_name(&it.module), file(it, is_old))));
        pairing.by(may_have_moved, |it, is_old| Some((&it.name, file(it, is_old))));
        pairing.by(may_have_moved, |it, is_old| Some((stable_name(&it.name), file(it, is_old))));
        pairing.by(may_have_moved, |it, _| Some(&it.name));
        pairing.partners
    }
}

impl Pair {
    fn new(old: &File, id: FileId, new: &File) -> Self {
        let (Source::Text(old), Source::Text(new)) = (&old.source, &new.source) else {
            return Self { file: id, lines: None };
        };
        let (old, new) = (Text::new(old.clone()), Text::new(new.clone()));
        let kept = LineMap::new(&old, &new);
        Self { file: id, lines: Some(Lines { edited: crate::edits::pair(&kept, &old, &new), kept }) }
    }
}

struct Pairing<'a> {
    old: &'a [Symbol],
    new: &'a [Symbol],
    partners: Vec<Option<usize>>,
    taken: Vec<bool>,
}

impl<'a> Pairing<'a> {
    /// Where both builds have as many functions with one key, pairs them in the order of their lines.
    fn by<Key: Eq + Hash>(
        &mut self,
        is_open: impl Fn(&Symbol) -> bool,
        key: impl Fn(&'a Symbol, bool) -> Option<Key>,
    ) {
        let mut groups: HashMap<Key, [Vec<usize>; 2]> = HashMap::default();
        let old = (0..self.old.len()).filter(|&id| self.partners[id].is_none() && is_open(&self.old[id]));
        let new = (0..self.new.len()).filter(|&id| !self.taken[id]);
        let sides = [self.old, self.new];
        for (side, id) in old.map(|id| (0, id)).chain(new.map(|id| (1, id))) {
            if let Some(key) = key(&sides[side][id], side == 0) {
                groups.entry(key).or_default()[side].push(id);
            }
        }
        for mut group in groups.into_values().filter(|[old, new]| old.len() == new.len()) {
            for (ids, symbols) in group.iter_mut().zip(sides) {
                ids.sort_by_key(|&id| {
                    (symbols[id].line.map(|line| line.number), symbols[id].name.len(), &symbols[id].name)
                });
            }
            for (&old, &new) in group[0].iter().zip(&group[1]) {
                (self.partners[old], self.taken[new]) = (Some(new), true);
            }
        }
    }
}

fn below_root<'a>(experiment: &'a Experiment, file: &'a File) -> Option<&'a str> {
    let mut roots = experiment.runs.iter().flat_map(|run| &run.run.roots);
    roots.find_map(|root| file.path.strip_prefix(root.as_str())?.strip_prefix('/'))
}

/// A renamed or copied file is the one, among those left, that declares the most of its functions.
fn pair_by_functions(old: &Experiment, new: &Experiment, partners: &mut [Option<FileId>]) {
    fn declared(experiment: &Experiment) -> impl Iterator<Item = (&String, FileId)> {
        experiment.functions.iter().filter_map(|function| Some((&function.name, function.line?.file)))
    }
    let mut taken = vec![false; new.files.len()];
    partners.iter().flatten().for_each(|file| taken[file.index()] = true);
    let homes: HashMap<_, _> = declared(new).filter(|(_, file)| !taken[file.index()]).collect();
    let mut votes: HashMap<_, u32> = HashMap::default();
    for (name, file) in declared(old).filter(|(_, file)| partners[file.index()].is_none()) {
        if let Some(&home) = homes.get(name) {
            *votes.entry((file, home)).or_default() += 1;
        }
    }
    let mut votes: Vec<_> = votes.into_iter().collect();
    votes.sort_by_key(|&(files, count)| (std::cmp::Reverse(count), files));
    for ((file, home), _) in votes {
        if partners[file.index()].is_none() && !std::mem::replace(&mut taken[home.index()], true) {
            partners[file.index()] = Some(home);
        }
    }
}

/// A name without what a compiler chooses anew in each build.
fn stable_name(name: &str) -> String {
    static UNSTABLE: LazyLock<Option<Regex>> = LazyLock::new(|| {
        let parts = [
            // Rust's symbol and crate hashes.
            r"::h[0-9a-f]{16}|\[[0-9a-f]{8,16}\]",
            // An optimiser's copies.
            r" ?\[clone [^\]]*\]|\.(llvm|constprop|isra|part|lto_priv|__uniq)\.\d+",
            // The numbers of closures and lambdas in Rust, GCC, Clang, Java and Go, and Java's hidden classes.
            r"#\d+|\$_?\d+|[/.]0x[0-9a-f]+|\.(func|gowrap|deferwrap)\d+|'lambda\d*'|:\d+:\d+",
        ];
        Regex::new(&parts.join("|")).ok()
    });
    match UNSTABLE
        .as_ref()
        .filter(|_| name.contains(|letter: char| letter.is_ascii_digit() || letter == '\''))
    {
        Some(unstable) => unstable.replace_all(name, "").into_owned(),
        None => name.to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::stable_name;

    #[test]
    fn names_lose_what_changes_between_builds_and_nothing_else() {
        for (one, other) in [
            ("app::work::h0123456789abcdef", "app::work::hfedcba9876543210"),
            ("app[1a2b3c4d5e6f7a8b]::work", "app[8b7a6f5e4d3c2b1a]::work"),
            ("app::main::{closure#0}", "app::main::{closure#2}"),
            ("main::{lambda(int)#1}::operator()", "main::{lambda(int)#3}::operator()"),
            ("main::$_0::operator()", "main::$_1::operator()"),
            ("work.constprop.0", "work.llvm.8812"),
            ("work [clone .isra.0]", "work"),
            ("a.App.lambda$main$0", "a.App.lambda$main$4"),
            ("a.App$$Lambda$14/0x0000000800c01000.run", "a.App$$Lambda$15/0x0000000800c02a08.run"),
            ("main.main.func1", "main.main.func2"),
        ] {
            assert_eq!(stable_name(one), stable_name(other));
        }
        for (one, other) in [("sha1", "sha256"), ("Array<3>::sum", "Array<4>::sum"), ("app+0x10", "app+0x20")]
        {
            assert_ne!(stable_name(one), stable_name(other));
        }
    }
}
