//! Writes an experiment in another tool's format, with every frame, inlined ones too.

mod callgrind;
mod code;
mod collapsed;
mod firefox;
mod pprof;
mod sddf;
mod speedscope;

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::Path;

use dlight_analysis::{Group, Metric, Mode, Options, Profile};
use dlight_experiment::{Experiment, KindId, Shape, StackId, ThreadId, Time};
use foldhash::HashMap;

use code::Code;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Pprof,
    Firefox,
    Speedscope,
    Collapsed,
    Callgrind,
    Sddf,
}

/// An experiment made ready for one format.
pub struct Export<'a> {
    experiment: &'a Experiment,
    format: Format,
    profile: Profile,
    /// Indexes into the profile's metrics; never empty.
    chosen: Vec<usize>,
    code: Code<'a>,
}

#[derive(Debug, thiserror::Error)]
pub enum ExportError {
    #[error("the experiment has no events yet")]
    Empty,
    #[error("the experiment has no metric `{name}`; it has: {}", .known.join(", "))]
    UnknownMetric { name: String, known: Vec<String> },
    #[error("the {0} format holds one metric; name only one")]
    OneMetric(&'static str),
}

impl Format {
    pub const ALL: [Self; 6] =
        [Self::Pprof, Self::Firefox, Self::Speedscope, Self::Collapsed, Self::Callgrind, Self::Sddf];

    pub fn name(self) -> &'static str {
        match self {
            Self::Pprof => "pprof",
            Self::Firefox => "firefox",
            Self::Speedscope => "speedscope",
            Self::Collapsed => "collapsed",
            Self::Callgrind => "callgrind",
            Self::Sddf => "sddf",
        }
    }

    /// Whether the file is empty or in this format: all that an export may replace.
    pub fn may_replace(self, path: &Path) -> io::Result<bool> {
        let mut head = vec![];
        File::open(path)?.take(64).read_to_end(&mut head)?;
        let start = match self {
            _ if head.is_empty() => return Ok(true),
            Self::Firefox => firefox::START,
            Self::Speedscope => speedscope::START,
            Self::Sddf => sddf::START,
            _ => {
                return Ok(
                    crate::import::export_format_of(File::open(path)?).is_ok_and(|found| found == Some(self))
                );
            }
        };
        Ok(head.starts_with(start.as_bytes()))
    }

    fn holds_one_metric(self) -> bool {
        matches!(self, Self::Firefox | Self::Speedscope | Self::Collapsed)
    }
}

impl<'a> Export<'a> {
    /// Without `metrics`, it has all that the format can hold.
    pub fn new(experiment: &'a Experiment, format: Format, metrics: &[String]) -> Result<Self, ExportError> {
        let profile = Profile::new(experiment, Options { mode: Mode::Machine, ..Options::default() });
        let mut chosen = vec![];
        for name in metrics {
            let metric = profile.metric(name).ok_or_else(|| ExportError::UnknownMetric {
                name: name.clone(),
                known: profile.metrics().iter().map(|metric| metric.name.clone()).collect(),
            })?;
            chosen.extend((!chosen.contains(&metric)).then_some(metric));
        }
        match (chosen.len(), format.holds_one_metric()) {
            _ if profile.metrics().is_empty() => return Err(ExportError::Empty),
            (0, true) => chosen.push(0),
            (0, false) => chosen.extend(0..profile.metrics().len()),
            (2.., true) => return Err(ExportError::OneMetric(format.name())),
            _ => {}
        }
        Ok(Self { experiment, format, profile, chosen, code: Code::new(experiment) })
    }

    /// What the format leaves out, for people.
    pub fn notes(&self) -> Vec<String> {
        let keeps_edges = matches!(self.format, Format::Callgrind | Format::Sddf);
        let flat = self.metrics().filter(|metric| metric.aggregate && !keeps_edges);
        let names: Vec<_> = flat.map(|metric| metric.name.as_str()).collect();
        let note = format!(
            "there are no stacks for {}, so each function stands alone with its own cost",
            names.join(", ")
        );
        (!names.is_empty()).then_some(note).into_iter().collect()
    }

    pub fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        match self.format {
            Format::Pprof => pprof::write(self, out),
            Format::Firefox => firefox::write(self, out),
            Format::Speedscope => speedscope::write(self, out),
            Format::Collapsed => collapsed::write(self, out),
            Format::Callgrind => callgrind::write(self, out),
            Format::Sddf => sddf::write(self, out),
        }
    }

    fn metrics(&self) -> impl Iterator<Item = &Metric> {
        self.chosen.iter().map(|&metric| &self.profile.metrics()[metric])
    }

    fn first_metric(&self) -> &Metric {
        &self.profile.metrics()[self.chosen[0]]
    }

    /// The values of the chosen metrics, unless they are all zero.
    fn pick(&self, total: &[i64]) -> Option<Vec<i64>> {
        let values: Vec<_> = self.chosen.iter().map(|&metric| total[metric]).collect();
        values.iter().any(|&value| value != 0).then_some(values)
    }

    fn kinds(&self) -> impl Iterator<Item = KindId> {
        let is_chosen = |name: &String| self.metrics().any(|metric| metric.name == *name);
        let kinds = self.experiment.kinds.iter().enumerate();
        kinds
            .filter(move |(_, kind)| kind.metrics.iter().any(|metric| is_chosen(&metric.name)))
            .map(|(id, _)| id.into())
    }

    /// All cost, once. For an aggregate that is each location's own, as a stack of one.
    fn sums(&self) -> Vec<Sum> {
        let mut sums = vec![];
        for kind in self.kinds() {
            let (events, mut keys, mut rows) =
                (&self.experiment.events[kind.index()], vec![], HashMap::default());
            let groups = self.profile.sum_by(self.experiment, kind, |event| {
                *rows.entry((events.threads[event], events.stacks[event])).or_insert_with_key(|&key| {
                    keys.push(key);
                    keys.len() as u32 - 1
                })
            });
            sums.extend(groups.iter().filter_map(|Group { key, total }| {
                let (thread, stack) = keys[*key as usize];
                Some(Sum { thread, stack, values: self.pick(total)? })
            }));
        }
        sums
    }

    /// The calls that aggregates know, as stacks of two.
    fn edges(&self) -> impl Iterator<Item = (StackId, Vec<i64>)> {
        self.profile
            .aggregate_edges(self.experiment)
            .filter_map(|(stack, total)| Some((stack, self.pick(total)?)))
    }

    /// For each thread, the events that have any of the first metric, in order of time.
    fn weighted(&self) -> Vec<Vec<Weighted>> {
        let mut threads = vec![vec![]; self.experiment.threads.len()];
        for kind in self.kinds() {
            let events = &self.experiment.events[kind.index()];
            let has_times = self.experiment.kinds[kind].shape != Shape::Aggregate;
            for Group { key, total } in self.profile.sum_by(self.experiment, kind, |event| event as u32) {
                let (event, weight) = (key as usize, total[self.chosen[0]]);
                let time = if has_times { events.times[event] } else { 0 };
                let weighted = Weighted { time, stack: events.stacks[event], weight };
                threads[events.threads[event].index()].extend((weight != 0).then_some(weighted));
            }
        }
        threads.iter_mut().for_each(|events| events.sort_by_key(|event| event.time));
        threads
    }

    fn command(&self) -> String {
        self.experiment
            .runs
            .first()
            .map(|run| dlight_analysis::format::command(&run.run.command))
            .unwrap_or_default()
    }
}

struct Sum {
    thread: ThreadId,
    stack: StackId,
    /// For each chosen metric.
    values: Vec<i64>,
}

#[derive(Clone, Copy)]
struct Weighted {
    time: Time,
    stack: StackId,
    weight: i64,
}

const CREATOR: &str = concat!("dlight ", env!("CARGO_PKG_VERSION"));

/// Numbers things in the order that they are first met.
struct Numbering<Key> {
    keys: Vec<Key>,
    numbers: HashMap<Key, usize>,
}

impl<Key> Default for Numbering<Key> {
    fn default() -> Self {
        Self { keys: vec![], numbers: HashMap::default() }
    }
}

impl<Key: Clone + Eq + std::hash::Hash> Numbering<Key> {
    /// Counts from 0.
    fn of(&mut self, key: Key) -> usize {
        *self.numbers.entry(key).or_insert_with_key(|key| {
            self.keys.push(key.clone());
            self.keys.len() - 1
        })
    }
}

/// For formats made of lines, which have no way to escape.
fn on_one_line(text: &str) -> String {
    text.replace(char::is_control, " ").trim().to_owned()
}
