//! Holds a recording against the claims that its program made; `tests/programs/truth.h` gives their form.

use std::collections::{BTreeMap, HashMap};

use crate::recording::{Rows, number};
use crate::sandbox::Sandbox;

pub const TOTAL: &str = "<Total>";

/// Fewer than this say too little about any share.
const FEWEST_SAMPLES: usize = 50;

/// The costs of places, each view being read once.
pub struct Costs<'a> {
    sandbox: &'a Sandbox,
    views: HashMap<String, Rows>,
}

impl Sandbox {
    pub fn costs(&self) -> Costs<'_> {
        Costs { sandbox: self, views: HashMap::new() }
    }

    /// The claims on one metric, by place.
    #[track_caller]
    pub fn claims(&self, metric: &str) -> BTreeMap<String, i64> {
        let mut claims = BTreeMap::new();
        for line in self.read("truth.tsv").lines() {
            let [of, place, value] = line.split('\t').collect::<Vec<_>>()[..] else { panic!("{line}") };
            if of == metric {
                *claims.entry(place.to_owned()).or_default() += value.parse::<i64>().unwrap();
            }
        }
        assert!(!claims.is_empty(), "the program claimed nothing of {metric}");
        claims
    }

    /// Counts and bytes are exactly as claimed.
    #[track_caller]
    pub fn assert_exact(&self, metrics: &[&str]) {
        self.assert_claims(metrics, |_, truth, recorded| recorded == truth);
    }

    /// Times of waiting are within a tenth of those claimed.
    #[track_caller]
    pub fn assert_waits(&self, metrics: &[&str]) {
        self.assert_claims(metrics, |_, truth, recorded| (recorded - truth).abs() <= truth / 10);
    }

    /// Each share of CPU time is within four standard errors of the claim, the total is within a twentieth
    /// of the kernel's account where that is claimed, and nothing exceeds the total.
    #[track_caller]
    pub fn assert_cpu(&self) {
        let (samples, total) = (self.samples(), self.costs().total("cpu", TOTAL));
        assert!(samples >= FEWEST_SAMPLES, "only {samples} samples");
        let true_total = self.claims("cpu").get(TOTAL).copied().unwrap_or(total);
        self.assert_claims(&["cpu"], |place, truth, recorded| {
            let (true_share, share) = (truth as f64 / true_total as f64, recorded as f64 / total as f64);
            match place {
                TOTAL => is_within_a_twentieth(recorded, truth),
                _ => (share - true_share).abs() <= four_standard_errors(true_share, samples),
            }
        });
        for row in [self.rows("functions --mode expert").0, self.rows("lines --mode expert").0].concat() {
            assert!(number(&row, "cpu.self") <= number(&row, "cpu.total"), "{row}");
            assert!(number(&row, "cpu.total") <= total, "{row} exceeds {total}");
        }
    }

    /// For a recording that lacks some of the program's time, so that shares say nothing.
    #[track_caller]
    pub fn assert_has_its_cpu(&self, place: &str) {
        let (recorded, truth) = (self.costs().total("cpu", place), self.claims("cpu")[place]);
        assert!(
            is_within_a_twentieth(recorded, truth),
            "{place}: {recorded} of {truth}: {:#?}",
            self.rows("functions").0
        );
    }

    /// Moves each claim to the place that `place_for` gives, or withdraws it.
    pub fn restate(&self, place_for: impl Fn(&str) -> Option<&str>) {
        let restated = |line: &str| {
            let (metric, rest) = line.split_once('\t')?;
            let (place, value) = rest.split_once('\t')?;
            Some(format!("{metric}\t{}\t{value}\n", place_for(place)?))
        };
        self.write("truth.tsv", self.read("truth.tsv").lines().filter_map(restated).collect::<String>());
    }

    /// There are within a quarter as many samples as the program's CPU time calls for.
    #[track_caller]
    pub fn assert_rate(&self, rate: i64) {
        let (samples, expected) = (self.samples() as i64, self.claims("cpu")[TOTAL] * rate / 1_000_000_000);
        assert!((samples - expected).abs() <= expected / 4, "{samples} samples at {rate} Hz, not {expected}");
    }

    pub fn samples(&self) -> usize {
        self.rows("events --metric cpu").with("kind", "clock").0.len()
    }

    /// `holds` is given a place, the claim and what was recorded.
    #[track_caller]
    pub fn assert_claims(&self, metrics: &[&str], holds: impl Fn(&str, i64, i64) -> bool) {
        let (mut costs, mut wrong) = (self.costs(), 0);
        for metric in metrics {
            for (place, truth) in self.claims(metric) {
                let recorded = costs.total(metric, &place);
                let verdict = if holds(&place, truth, recorded) { "ok" } else { "WRONG" };
                wrong += usize::from(verdict != "ok");
                println!(
                    "{verdict:5} {metric:11} claimed {truth:>12} recorded {recorded:>12}  {}",
                    self.quote(&place)
                );
            }
        }
        assert!(
            wrong == 0,
            "as {:?}, {wrong} claims do not hold (see above); {:#}",
            self.way,
            self.overview()
        );
    }

    /// A place, with its text if it is a line.
    fn quote(&self, place: &str) -> String {
        let text =
            line_of(place).map(|(file, line)| self.read(file).lines().nth(line - 1).unwrap().to_owned());
        format!("{place} {}", text.unwrap_or_default().trim())
    }
}

impl Costs<'_> {
    #[track_caller]
    pub fn total(&mut self, metric: &str, place: &str) -> i64 {
        self.rows(place).sum(&format!("{metric}.total"))
    }

    #[track_caller]
    pub fn own(&mut self, metric: &str, place: &str) -> i64 {
        self.rows(place).sum(&format!("{metric}.self"))
    }

    /// The rows of a function, `FILE:LINE`, `process=NAME` or `FIELD=VALUE`.
    #[track_caller]
    fn rows(&mut self, place: &str) -> Rows {
        let sandbox = self.sandbox;
        match (line_of(place), place.split_once('=')) {
            (Some((file, line)), _) => self
                .view("lines")
                .with("file", sandbox.path(file).to_str().unwrap())
                .with("line", &line.to_string()),
            (_, Some(("process", name))) => self.view("processes").with("name", name),
            (_, Some((field, value))) => self.view(&format!("groups --by {field}")).with(field, value),
            _ => self.view("functions").with("function", place),
        }
    }

    fn view(&mut self, view: &str) -> &Rows {
        self.views.entry(view.to_owned()).or_insert_with(|| self.sandbox.rows(view))
    }
}

pub fn is_within_a_twentieth(recorded: i64, truth: i64) -> bool {
    (recorded - truth).abs() <= truth / 20
}

/// Near a share of 0 or 1 the formula gives less than one sample, which no sampler can meet; there, the
/// share is taken to be one sample away.
pub fn four_standard_errors(share: f64, samples: usize) -> f64 {
    let one_sample = 1.0 / samples as f64;
    let share = share.clamp(one_sample, 1.0 - one_sample);
    4.0 * (share * (1.0 - share) * one_sample).sqrt()
}

fn line_of(place: &str) -> Option<(&str, usize)> {
    let (file, line) = place.rsplit_once(':').filter(|_| !place.contains('='))?;
    Some((file, line.parse().ok()?))
}
