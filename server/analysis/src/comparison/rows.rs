//! Pairs the functions and the lines of the two sides into rows.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use dlight_experiment::Line;
use foldhash::HashMap;

use super::judge::{Judge, Keys};
use super::measure::Measure;
use super::{ChangedRow, Side, Verdict};
use crate::matching::FilePairs;
use crate::{LineCost, SymbolId, format};

pub(super) struct Builds<'a> {
    pub sides: [Side<'a>; 2],
    pub metrics: [usize; 2],
    pub files: &'a FilePairs,
    /// For each old symbol, the new one.
    pub partners: &'a [Option<usize>],
    /// For each new symbol, the old one.
    pub former: &'a [Option<SymbolId>],
}

/// A row before its verdict, with sums over all runs.
#[derive(Default)]
struct Draft {
    function: [Option<SymbolId>; 2],
    line: [Option<Line>; 2],
    keys: Keys,
    total: [i64; 2],
    own: [i64; 2],
}

impl Builds<'_> {
    pub fn functions(&self, judge: &mut Judge) -> Vec<ChangedRow> {
        let old = (0..self.partners.len() as u32).map(|id| self.both(0, SymbolId(id)));
        let added =
            (0..).zip(self.former).filter(|(_, old)| old.is_none()).map(|(id, _)| [None, Some(SymbolId(id))]);
        let drafts = old.chain(added).map(|function| {
            let mut draft = Draft { function, ..Draft::default() };
            for (side, id) in (0..2).filter_map(|side| Some((side, function[side]?))) {
                let profile = self.sides[side].profile;
                draft.line[side] = profile.symbol(id).line;
                if let Some(cost) = profile.function(id) {
                    self.fill(&mut draft, side, id.0 as usize, cost.own, cost.total);
                }
            }
            draft.line[1] = draft.line[1].or_else(|| self.files.kept(draft.line[0]?));
            draft
        });
        let drafts: Vec<_> = drafts.filter(|draft| draft.total != [0, 0]).collect();
        let keys: Vec<_> = drafts.iter().map(|draft| draft.keys).collect();
        let in_code = drafts.iter().filter(|draft| !self.is_stray(draft, judge)).map(|draft| draft.keys);
        judge.learn(self.sides, &in_code.collect::<Vec<_>>());
        self.finish(judge, drafts, judge.of_rows(self.sides, &keys, Measure::by_function))
    }

    pub fn lines(&self, judge: &Judge, functions: &[ChangedRow]) -> Vec<ChangedRow> {
        let (mut drafts, mut rows) = (vec![], HashMap::default());
        for side in [1, 0] {
            let profile = self.sides[side].profile;
            for cost in profile.lines().filter(|cost| cost.total[self.metrics[side]] != 0) {
                let function = self.both(side, cost.function);
                let line = if side == 1 { cost.line } else { self.moved(&cost, function[1]) };
                let name = if cost.line.is_some() { line.map(Ok) } else { function[1].map(Err) };
                let row = match name.and_then(|name| rows.remove(&name)) {
                    Some(row) => row,
                    None => {
                        rows.extend(name.filter(|_| side == 1).map(|name| (name, drafts.len())));
                        drafts.push(Draft { function, line: [None, line], ..Draft::default() });
                        drafts.len() - 1
                    }
                };
                let lineless = profile.symbols.lines.len() + cost.function.0 as usize;
                let key = cost.line.map_or(lineless, |line| profile.symbols.line_ids[&line] as usize);
                drafts[row].line[side] = cost.line;
                self.fill(&mut drafts[row], side, key, cost.own, cost.total);
            }
        }
        let keys: Vec<_> = drafts.iter().map(|draft| draft.keys).collect();
        let mut verdicts = judge.of_rows(self.sides, &keys, Measure::by_line);

        // Cost that left one line may just have gone to the next, as when a function is rewritten.
        let of_function: HashMap<_, _> =
            functions.iter().map(|row| (row.function, row.change.verdict)).collect();
        for (draft, verdict) in drafts.iter().zip(&mut verdicts).filter(|(_, verdict)| verdict.is_change()) {
            if !judge.is_exact()
                && draft.total.contains(&0)
                && of_function.get(&draft.function) != Some(verdict)
            {
                *verdict = Verdict::Unsure;
            }
        }
        self.finish(judge, drafts, verdicts)
    }

    pub fn notes(&self, lines: &[ChangedRow]) -> Vec<String> {
        let [old, new] = self.sides.map(|side| side.experiment);
        let is_rebuilt = |row: &&ChangedRow| {
            let module = &row.symbol(self.sides).module;
            let builds = [old, new].map(|it| it.modules.iter().rfind(|known| known.path == *module));
            builds[0] != builds[1]
        };
        let guessed =
            lines.iter().filter(|row| row.line[0].is_some_and(|line| !self.files.has_texts(line.file)));
        let mut seen = BTreeSet::new();
        let files =
            guessed.filter(|row| row.line[1].is_some_and(|line| seen.insert(line.file))).filter(is_rebuilt);
        let names: Vec<_> = files
            .filter_map(|row| Some(format::file_name(&new.files[row.line[1]?.file].path)))
            .take(3)
            .collect();
        let note = || {
            let names = names.join(", ");
            format!(
                "an experiment lacks the text of {names}, so lines there are paired by their place in the function"
            )
        };
        (!names.is_empty()).then(note).into_iter().collect()
    }

    /// Without texts to compare, a line keeps its distance from its function's declaration.
    fn moved(&self, cost: &LineCost, function: Option<SymbolId>) -> Option<Line> {
        let line = cost.line?;
        if self.files.has_texts(line.file) {
            return self.files.line(line);
        }
        let file = self.files.file(line.file)?;
        let shift = match (cost.symbol.line, function.and_then(|id| self.sides[1].profile.symbol(id).line)) {
            (Some(old), Some(new)) if old.file == line.file && new.file == file => {
                i64::from(new.number) - i64::from(old.number)
            }
            _ => 0,
        };
        Some(Line { file, number: u32::try_from(i64::from(line.number) + shift).ok().filter(|&it| it > 0)? })
    }

    fn both(&self, side: usize, id: SymbolId) -> [Option<SymbolId>; 2] {
        match side {
            0 => [Some(id), self.partners[id.0 as usize].map(|new| SymbolId(new as u32))],
            _ => [self.former[id.0 as usize], Some(id)],
        }
    }

    fn fill(&self, draft: &mut Draft, side: usize, key: usize, own: &[i64], total: &[i64]) {
        let metric = self.metrics[side];
        (draft.keys[side], draft.own[side], draft.total[side]) = (Some(key), own[metric], total[metric]);
    }

    /// Whether it is a small row such as `<unsampled>`, whose cost comes in lumps that no one run predicts.
    fn is_stray(&self, draft: &Draft, judge: &Judge) -> bool {
        let is_stray = |side: usize| {
            let profile = self.sides[side].profile;
            let is_named =
                |id| matches!(profile.symbol(id), it if it.module.is_empty() && it.name.starts_with('<'));
            draft.function[side].is_none_or(is_named)
                && draft.total[side] <= profile.total()[self.metrics[side]] / 10
        };
        !judge.is_exact() && judge.runs.contains(&1) && is_stray(0) && is_stray(1)
    }

    fn finish(&self, judge: &Judge, drafts: Vec<Draft>, verdicts: Vec<Verdict>) -> Vec<ChangedRow> {
        let rows = drafts.into_iter().zip(verdicts).map(|(draft, verdict)| {
            let verdict =
                if verdict.is_change() && self.is_stray(&draft, judge) { Verdict::Unsure } else { verdict };
            ChangedRow {
                function: draft.function,
                line: draft.line,
                change: judge.change(draft.total, draft.own, verdict),
            }
        });
        let mut rows: Vec<_> = rows.collect();
        rows.sort_by_key(|row| {
            let sizes = [row.change.own, row.change.total].map(|[old, new]| old.abs_diff(new));
            (Reverse((row.change.verdict.is_change(), sizes)), row.line[1], row.function)
        });
        rows
    }
}
