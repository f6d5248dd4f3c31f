//! Says whether a difference is more than noise. `docs/comparing.md` gives the reasons for each step.

use super::Verdict;

/// How much the times of identical runs differ on a shared machine, as a standard deviation.
const USUAL_SPREAD: f64 = 0.08;
/// The same for exact counts, which a program's inputs and threads can still move a little.
const COUNT_SPREAD: f64 = 0.0025;
/// The usual spread weighs as much as this many degrees of freedom of an observed one.
const TRUST_IN_USUAL: f64 = 8.0;
/// The other test guards few runs, so Student's need not grow without bound for them.
const FEWEST_DEGREES: f64 = 6.0;
/// A run counts as no further from its side's median than this many deviations.
const FURTHEST_RUN: f64 = 1.75;
/// The chance of a false `worse`, and of a false `better`, with repeats and without.
const RISK: f64 = 0.045;
const RISK_OF_SINGLE_RUNS: f64 = 0.005;
/// A row is the same if it cannot have changed by this much of itself, or of the whole.
const SAME_WITHIN: (f64, f64) = (0.1, 0.01);

/// What is known of the noise in two sets of runs. Each pair is the old side's, then the new one's.
#[derive(Clone, Debug)]
pub(crate) struct Noise {
    /// What one sample adds to a value; 0 if the metric is exact.
    pub sample: [f64; 2],
    /// The mean of the whole.
    pub whole: [f64; 2],
    /// Whether the machine's speed moves it.
    pub is_timing: bool,
    /// Whether it counts what the program itself executed, so that only its own runs can show any noise.
    pub is_exact: bool,
    /// Whether the old and new runs took turns, so that each has a partner under like conditions.
    pub is_interleaved: bool,
}

impl Noise {
    /// Whether a row holds enough samples for any outcome to count, and so is among those tested.
    pub fn is_testable(&self, [old, new]: [&[f64]; 2]) -> bool {
        old.iter().chain(new).sum::<f64>().abs() > 4.0 * self.sample[0].min(self.sample[1])
    }

    /// `runs` holds one row's value in each run, and `rows` is how many are tested.
    pub fn verdict(&self, runs: [&[f64]; 2], rows: usize) -> Verdict {
        let count_spread = if self.is_exact { 0.0 } else { COUNT_SPREAD };
        let usual = if self.is_timing { USUAL_SPREAD } else { count_spread };
        let scatter = runs.map(scatter).into_iter().fold(usual, f64::max);
        let runs = runs.map(|values| tamed(values, scatter));
        let (means, counts) =
            ([0, 1].map(|side| mean(&runs[side])), [0, 1].map(|side| runs[side].len() as f64));
        let (difference, level) = (means[1] - means[0], (means[0].abs() + means[1].abs()) / 2.0);
        let (observed, degrees) = self.spread(&runs);
        let reach = (1.0 / counts[0] + 1.0 / counts[1]).sqrt();

        // A few runs can agree by luck, so a spread below the usual one is believed only in part.
        let (usual, belief) = (usual * level, degrees / (degrees + TRUST_IN_USUAL));
        let spread = usual.powf(1.0 - belief) * observed.min(usual).powf(belief);
        let drift = if self.is_timing && !self.is_interleaved && degrees > 0.0 { usual / 2.0 } else { 0.0 };
        let sampling: f64 = (0..2).map(|side| self.sampling(side, level) / counts[side]).sum();
        let expected = (sampling + (spread * reach).powi(2) + drift.powi(2)).sqrt();

        // The whole is one question. The rows are many, and share a smaller risk.
        let is_whole = (0..2).all(|side| means[side].abs() >= 0.9 * self.whole[side].abs());
        let risk = if degrees > 0.0 { RISK } else { RISK_OF_SINGLE_RUNS };
        let risk = if is_whole { risk } else { risk / (2 * rows.max(1)) as f64 };
        let by_runs = student(risk, degrees.max(FEWEST_DEGREES)) * observed * reach;
        let least = by_runs.max(normal(risk / 2.0) * expected);

        let most = difference.abs() + 2.0 * expected.max(observed * reach);
        let whole = self.whole[0].abs().max(self.whole[1].abs());
        match difference {
            // Means are shown in whole numbers, and those of batches carry errors of rounding.
            _ if self.is_exact && difference.abs() < 0.5 => Verdict::Same,
            _ if difference > least => Verdict::Worse,
            _ if -difference > least => Verdict::Better,
            0.0 if !self.is_timing => Verdict::Same,
            _ if self.is_timing && most <= (SAME_WITHIN.0 * level).max(SAME_WITHIN.1 * whole) => {
                Verdict::Same
            }
            _ => Verdict::Unsure,
        }
    }

    /// The variance of a binomial count of samples, and one sample more for the ends.
    fn sampling(&self, side: usize, level: f64) -> f64 {
        let rest = 1.0 - 2.0 * level / (self.whole[0].abs() + self.whole[1].abs()).max(f64::MIN_POSITIVE);
        self.sample[side] * (level * rest.max(0.0) + self.sample[side])
    }

    /// One run's standard deviation, and its degrees of freedom.
    fn spread(&self, [old, new]: &[Vec<f64>; 2]) -> (f64, f64) {
        let degrees = (old.len() + new.len()).saturating_sub(2) as f64;
        let pooled = (squares(old) + squares(new)) / degrees.max(1.0);
        if self.is_interleaved && old.len() > 2 {
            let differences: Vec<_> = old.iter().zip(new).map(|(old, new)| new - old).collect();
            let paired = squares(&differences) / degrees;
            // Pairing halves the degrees of freedom, so it pays only where the machine's speed drifted.
            if paired < pooled / 4.0 {
                return (paired.sqrt(), degrees / 2.0);
            }
        }
        (pooled.sqrt(), degrees)
    }
}

/// A standard deviation as a part of the median, in an estimate that a stray run does not move.
fn scatter(values: &[f64]) -> f64 {
    let centre = median(values.to_vec());
    let deviation = 1.48 * median(values.iter().map(|value| (value - centre).abs()).collect());
    if centre == 0.0 { 0.0 } else { deviation / centre.abs() }
}

/// Draws in the runs that lie far from the others, as one does that met a busy moment.
fn tamed(values: &[f64], scatter: f64) -> Vec<f64> {
    let centre = median(values.to_vec());
    let furthest = FURTHEST_RUN * scatter * centre.abs();
    // What most runs lack altogether has no scale to be far by.
    let tame = |value: &f64| value.clamp(centre - furthest, centre + furthest);
    if values.len() >= 4 && furthest > 0.0 { values.iter().map(tame).collect() } else { values.to_vec() }
}

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    (values[(values.len() - 1) / 2] + values[values.len() / 2]) / 2.0
}

pub(super) fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len().max(1) as f64
}

fn squares(values: &[f64]) -> f64 {
    let mean = mean(values);
    values.iter().map(|value| (value - mean).powi(2)).sum()
}

/// What a standard normal variable exceeds with this chance, by Hastings's approximation.
fn normal(chance: f64) -> f64 {
    let t = (-2.0 * chance.ln()).sqrt();
    t - (2.515517 + t * (0.802853 + t * 0.010328)) / (1.0 + t * (1.432788 + t * (0.189269 + t * 0.001308)))
}

/// The same for Student's t, by Wallace's approximation.
fn student(chance: f64, degrees: f64) -> f64 {
    let z = normal(chance) * (8.0 * degrees + 3.0) / (8.0 * degrees + 1.0);
    (degrees * (z * z / degrees).exp_m1()).sqrt()
}

#[cfg(test)]
mod tests {
    use super::*;

    const TRIALS: usize = 4000;

    struct Dice(u64);

    impl Dice {
        fn uniform(&mut self) -> f64 {
            self.0 = self.0.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
            ((self.0 >> 11) as f64 + 0.5) / (1u64 << 53) as f64
        }

        fn normal(&mut self) -> f64 {
            (-2.0 * self.uniform().ln()).sqrt() * (std::f64::consts::TAU * self.uniform()).cos()
        }
    }

    /// How often a job of 1,000 samples is called worse. `speeds` gives the factors on a pair of runs.
    fn worse(runs: usize, growth: f64, speeds: impl Fn(&mut Dice) -> [f64; 2]) -> f64 {
        let mut dice = Dice(1);
        let trial = |_: &usize| {
            let pairs: Vec<_> = (0..runs).map(|_| speeds(&mut dice)).collect();
            let [old, new] = [(0, 1000.0), (1, 1000.0 * (1.0 + growth))]
                .map(|(side, size)| pairs.iter().map(|pair| pair[side] * size).collect::<Vec<_>>());
            let whole = [mean(&old), mean(&new)];
            let noise =
                Noise { sample: [1.0; 2], whole, is_timing: true, is_exact: false, is_interleaved: true };
            noise.verdict([&old, &new], 1) == Verdict::Worse
        };
        let share = (0..TRIALS).filter(trial).count() as f64 / TRIALS as f64;
        println!("{runs} runs, {growth} more: {share}");
        share
    }

    fn spread(size: f64) -> impl Fn(&mut Dice) -> [f64; 2] {
        move |dice| [(); 2].map(|()| (size * dice.normal()).exp())
    }

    #[test]
    fn five_runs_that_differ_by_8_percent_tell_a_fifth_more_from_no_more() {
        assert!(worse(5, 0.0, spread(0.08)) < 0.04);
        assert!(worse(5, 0.2, spread(0.08)) > 0.92);
    }

    #[test]
    fn a_wild_machine_raises_few_false_alarms_and_a_quiet_one_shows_small_changes() {
        assert!(worse(5, 0.0, spread(0.25)) < 0.08);
        assert!(worse(5, 0.05, spread(0.01)) > 0.95);
    }

    #[test]
    fn a_drifting_machine_and_busy_moments_hide_no_regression() {
        let drifting = |dice: &mut Dice| {
            let speed = (0.15 * dice.normal()).exp();
            spread(0.03)(dice).map(|own| own * speed)
        };
        let bursts = |dice: &mut Dice| {
            spread(0.03)(dice).map(|own| own * if dice.uniform() < 0.1 { 1.5 } else { 1.0 })
        };
        assert!(worse(5, 0.0, drifting) < 0.04 && worse(5, 0.0, bursts) < 0.04);
        assert!(worse(5, 0.2, drifting) > 0.9 && worse(5, 0.2, bursts) > 0.9);
    }

    #[test]
    fn single_runs_show_only_large_changes() {
        assert!(worse(1, 0.0, spread(0.08)) < 0.01);
        assert!(worse(1, 1.0, spread(0.08)) > 0.99);
    }

    #[test]
    fn a_hundred_unchanged_rows_seldom_have_one_verdict_among_them() {
        let mut dice = Dice(2);
        for runs in [1, 5] {
            let noise = Noise {
                sample: [1.0; 2],
                whole: [5050.0; 2],
                is_timing: true,
                is_exact: false,
                is_interleaved: true,
            };
            let trial = |_: &usize| {
                let speeds =
                    [(); 2].map(|()| (0..runs).map(|_| 1.0 + 0.08 * dice.normal()).collect::<Vec<_>>());
                (1..=100).map(f64::from).any(|size| {
                    let mut count =
                        |speed: &f64| (size * speed + size.sqrt() * dice.normal()).round().max(0.0);
                    let [old, new] =
                        [0, 1].map(|side| speeds[side].iter().map(&mut count).collect::<Vec<_>>());
                    noise.verdict([&old, &new], 100).is_change()
                })
            };
            let alarms = (0..400).filter(trial).count();
            assert!(alarms <= 20, "{alarms} of 400 with {runs} runs");
        }
    }

    #[test]
    fn the_quantiles_are_those_of_the_tables() {
        assert!((normal(0.025) - 1.960).abs() < 0.001 && (normal(1e-5) - 4.265).abs() < 0.001);
        assert!((student(0.05, 8.0) - 1.860).abs() < 0.01 && (student(0.001, 8.0) - 4.501).abs() < 0.05);
    }
}
