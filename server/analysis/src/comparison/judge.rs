//! Gives rows their verdicts: by their own figures, or by those of the changed functions that they call.

use dlight_experiment::Unit;

use super::measure::{Measure, Sums, sample_weight};
use super::noise::{Noise, mean};
use super::{Change, Side, Verdict};
use crate::Profile;

pub(super) struct Judge {
    pub runs: [usize; 2],
    pub metrics: [usize; 2],
    noise: Noise,
    all: [Measure; 2],
    /// For better, then for worse: only the stacks that hold a function with that verdict.
    changed: Vec<[Measure; 2]>,
}

/// A row's key on each side, in the [`Sums`] of its view.
pub(super) type Keys = [Option<usize>; 2];

impl Judge {
    pub fn new(sides: [Side; 2], metrics: [usize; 2]) -> Self {
        let all = [0, 1].map(|side| Measure::new(sides[side].experiment, sides[side].profile, metrics[side]));
        let about = [0, 1].map(|side| &sides[side].profile.metrics()[metrics[side]]);
        let weight = |side: usize| sample_weight(sides[side].experiment, sides[side].profile, metrics[side]);
        let noise = Noise {
            sample: [0, 1].map(|side| weight(side) / all[side].runs_in_a_batch()),
            whole: [0, 1].map(|side| mean(&all[side].whole(sides[side].profile))),
            is_timing: about.iter().any(|metric| metric.sampled || metric.unit == Unit::Ns),
            is_exact: about.iter().all(|metric| metric.aggregate && metric.unit == Unit::Count),
            is_interleaved: took_turns(sides),
        };
        Self {
            runs: sides.map(|side| side.experiment.runs.len().max(1)),
            metrics,
            noise,
            all,
            changed: vec![],
        }
    }

    pub fn is_exact(&self) -> bool {
        self.noise.is_exact
    }

    /// From sums over all runs.
    pub fn change(&self, total: [i64; 2], own: [i64; 2], verdict: Verdict) -> Change {
        let means = |sums: [i64; 2]| {
            [0, 1].map(|side| {
                let runs = self.runs[side] as i64;
                sums[side].saturating_add(sums[side].signum() * (runs / 2)) / runs
            })
        };
        Change { total: means(total), own: means(own), verdict }
    }

    /// Finds the functions that changed beyond doubt, whose callers may then share their verdicts.
    pub fn learn(&mut self, sides: [Side; 2], functions: &[Keys]) {
        let verdicts = self.of_rows(sides, functions, Measure::by_function);
        for wanted in [Verdict::Better, Verdict::Worse].into_iter().filter(|it| verdicts.contains(it)) {
            self.changed.push([0, 1].map(|side| {
                let mut is_chosen = vec![false; sides[side].profile.symbols.list.len()];
                let chosen = functions.iter().zip(&verdicts).filter(|(_, verdict)| **verdict == wanted);
                chosen.filter_map(|(keys, _)| keys[side]).for_each(|symbol| is_chosen[symbol] = true);
                self.all[side].through(sides[side].profile, &is_chosen)
            }));
        }
    }

    pub fn of_rows(
        &self,
        sides: [Side; 2],
        rows: &[Keys],
        view: fn(&Measure, &Profile) -> Sums,
    ) -> Vec<Verdict> {
        let sums = self.each(|measure, side| view(measure, sides[side].profile));
        let values = |keys: &Keys| -> Vec<_> {
            sums.iter().map(|it| [0, 1].map(|side| it[side].get(keys[side]))).collect()
        };
        let tested = rows.iter().filter(|keys| self.noise.is_testable(values(keys)[0])).count();
        rows.iter().map(|keys| self.decide(&values(keys), tested)).collect()
    }

    pub fn of_whole(&self, sides: [Side; 2]) -> Verdict {
        self.of_one(|measure, side| measure.whole(sides[side].profile), 1)
    }

    pub fn of_nodes(&self, sides: [Side; 2], nodes: [&[u32]; 2], rows: usize) -> Verdict {
        self.of_one(|measure, side| measure.of_nodes(sides[side].profile, nodes[side]), rows)
    }

    fn of_one(&self, read: impl Fn(&Measure, usize) -> Vec<f64>, rows: usize) -> Verdict {
        let values = self.each(read);
        self.decide(&values.iter().map(|[old, new]| [&old[..], &new[..]]).collect::<Vec<_>>(), rows)
    }

    /// For all stacks, and then for each set of changed ones.
    fn each<T>(&self, read: impl Fn(&Measure, usize) -> T) -> Vec<[T; 2]> {
        let measures = [&self.all].into_iter().chain(&self.changed);
        measures.map(|pair| [0, 1].map(|side| read(&pair[side], side))).collect()
    }

    /// The rest of a caller only adds noise, so it has the verdict of a part that accounts for its change.
    fn decide(&self, values: &[[&[f64]; 2]], rows: usize) -> Verdict {
        let growth = |[old, new]: [&[f64]; 2]| mean(new) - mean(old);
        let own = self.noise.verdict(values[0], rows);
        let parts =
            values[1..].iter().filter(|part| (0.4..=2.5).contains(&(growth(values[0]) / growth(**part))));
        let mut verdicts = parts.map(|part| self.noise.verdict(*part, rows));
        if own == Verdict::Unsure { verdicts.find(|verdict| verdict.is_change()).unwrap_or(own) } else { own }
    }
}

/// Whether each side's nth run started after both sides' runs before it.
fn took_turns(sides: [Side; 2]) -> bool {
    let [old, new] = sides.map(|side| &side.experiment.runs);
    let starts: Vec<_> = old.iter().zip(new).map(|(old, new)| (old.run.started, new.run.started)).collect();
    old.len() == new.len() && starts.windows(2).all(|two| two[0].0.max(two[0].1) < two[1].0.min(two[1].1))
}
