//! What was recorded, and how far its figures can be trusted.

use std::collections::BTreeSet;

use dlight_experiment::{Exit, Experiment, Marked, Tail, Time, Unit};

use crate::{FunctionCost, Profile, format, runtimes};

/// Below this many samples, even a share of one half is uncertain by a tenth of the whole.
pub const FEW_SAMPLES: u64 = 100;

#[derive(Clone, Debug, PartialEq)]
pub struct Overview {
    /// The runs' distinct commands.
    pub command: String,
    pub runs: usize,
    /// Of all the runs together.
    pub duration: Time,
    /// Events that did not reach the recorder.
    pub lost: u64,
    /// Whether every run was recorded to its end, and all of it could be read.
    pub complete: bool,
    /// Empty under a filter, whose totals the system knows nothing of.
    pub accounts: Vec<Account>,
    pub warnings: Vec<String>,
    /// The named marks, run by run, each with its time in its run.
    pub marks: Vec<(Time, String)>,
}

/// A recorded total beside the system's own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Account {
    pub metric: usize,
    pub recorded: i64,
    pub system: i64,
}

impl Overview {
    /// `tails` has one for each file that the experiment was read from.
    pub fn new(experiment: &Experiment, profile: &Profile, tails: &[Tail]) -> Self {
        let runs = || experiment.runs.iter();
        let commands = distinct(runs().map(|run| format::command(&run.run.command)));
        let mut overview = Self {
            command: commands.join("; "),
            runs: runs().len(),
            duration: runs().map(|run| run.elapsed).fold(0, Time::saturating_add),
            lost: runs().map(|run| run.lost).fold(0, u64::saturating_add),
            complete: experiment.is_complete() && tails.iter().all(|tail| *tail == Tail::Clean),
            accounts: accounts(experiment, profile),
            warnings: vec![],
            marks: runs()
                .flat_map(|run| &run.marks)
                .filter_map(|mark| match &mark.what {
                    Marked::Named(name) => Some((mark.time, name.clone())),
                    _ => None,
                })
                .collect(),
        };
        let warnings = (Self::gaps(experiment, tails).into_iter())
            .chain(runs().filter_map(|run| death(run.end.as_ref()?.exit)))
            .chain(runs().flat_map(|run| run.warnings.clone()))
            .chain(overview.doubts(profile))
            .chain(Self::source_troubles(experiment, profile));
        overview.warnings = distinct(warnings);
        overview
    }

    /// Why the experiment ends early, if it does. These are among the warnings.
    pub fn gaps(experiment: &Experiment, tails: &[Tail]) -> Vec<String> {
        let gaps = distinct(tails.iter().filter_map(|tail| match tail {
            Tail::Clean => None,
            Tail::Growing => Some("the recording is still going on; this is what it holds so far".to_owned()),
            Tail::Cut => Some("the file is cut off; it was read up to its last whole chunk".to_owned()),
            Tail::Damaged { offset, cause } => Some(format!(
                "the file is damaged at byte {offset} ({cause}); only what comes before was read"
            )),
        }));
        if gaps.is_empty() && !experiment.is_complete() {
            return vec![
                "the recorder was killed or stopped early, so the end of the run is missing".to_owned(),
            ];
        }
        gaps
    }

    /// Why costs cannot be shown on source text, where they cannot. These are among the warnings.
    pub fn source_troubles(experiment: &Experiment, profile: &Profile) -> Vec<String> {
        let files: BTreeSet<_> = profile.lines().filter_map(|cost| Some(cost.line?.file)).collect();
        if files.is_empty() && !profile.options().filter.narrows() {
            if experiment.modules.iter().any(runtimes::is_runtime) {
                return vec![];
            }
            // An imported run has no folder, and may lack lines because its format does.
            let recorded =
                experiment.processes.iter().filter(|it| !experiment.runs[it.run].run.cwd.is_empty());
            let programs = recorded.filter_map(|process| process.program);
            let programs: BTreeSet<_> = programs.map(|program| &experiment.modules[program].path).collect();
            let in_programs = profile.functions().filter(|cost| programs.contains(&cost.symbol.module));
            let advice = |cost: FunctionCost| {
                let name = format::file_name(&cost.symbol.module);
                format!(
                    "{name} has no line information; to get lines, build it with -g (in Cargo, debug = true)"
                )
            };
            return in_programs.max_by_key(|cost| cost.total).map(advice).into_iter().collect();
        }
        let stale =
            files.into_iter().filter(|&file| profile.is_stale(file)).map(|file| &experiment.files[file].path);
        stale.map(|path| format!("{path} differs from what was built, so its line numbers may not fit it; rebuild and record again")).collect()
    }

    /// The system's own total of the metric.
    pub fn account(&self, metric: usize) -> Option<i64> {
        self.accounts.iter().find(|account| account.metric == metric).map(|account| account.system)
    }

    fn doubts(&self, profile: &Profile) -> Vec<String> {
        let mut doubts = vec![];
        if self.lost > 0 {
            doubts.push(format!("{} did not reach the recorder", format::counted(self.lost, "event")));
        }
        for account in self.accounts.iter().filter(|account| account.is_off(profile)) {
            let metric = &profile.metrics()[account.metric];
            let [recorded, system] =
                [account.recorded, account.system].map(|value| format::value(value, metric.unit));
            doubts
                .push(format!("{recorded} of {} was recorded, but the kernel counted {system}", metric.name));
        }
        if let Some(samples) = profile.samples(0).filter(|&samples| samples < FEW_SAMPLES) {
            doubts.push(format!(
                "only {}, too few to trust the shares; record with --repeat N or a higher --rate",
                format::counted(samples, "sample")
            ));
        }
        doubts
    }
}

impl Account {
    /// By more than a twentieth, and for a time by more than starting and ending a process can take.
    fn is_off(&self, profile: &Profile) -> bool {
        let slack = if profile.metrics()[self.metric].unit == Unit::Ns { 20_000_000 } else { 0 };
        self.recorded.abs_diff(self.system) > (self.system.unsigned_abs() / 20).max(slack)
    }
}

/// Only where every run has the account, since the recorded total is that of all runs.
fn accounts(experiment: &Experiment, profile: &Profile) -> Vec<Account> {
    let filter = &profile.options().filter;
    if filter.narrows() || experiment.runs.is_empty() {
        return vec![];
    }
    let account = |(metric, known): (usize, &crate::Metric)| {
        let system = experiment.runs.iter().try_fold(0i64, |sum, run| {
            let (_, value) = run.end.as_ref()?.accounts.iter().find(|(name, _)| *name == known.name)?;
            Some(sum.saturating_add_unsigned(*value))
        })?;
        let is_shown = profile.tally.selection.has_kind(known.kind);
        is_shown.then_some(Account { metric, recorded: profile.total()[metric], system })
    };
    profile.metrics().iter().enumerate().filter_map(account).collect()
}

fn death(exit: Exit) -> Option<String> {
    let Exit::Signal(signal) = exit else { return None };
    // These numbers are the same on every Unix.
    let name = match signal {
        1 => " (SIGHUP)",
        2 => " (SIGINT)",
        3 => " (SIGQUIT)",
        4 => " (SIGILL)",
        6 => " (SIGABRT)",
        8 => " (SIGFPE)",
        9 => " (SIGKILL)",
        11 => " (SIGSEGV)",
        13 => " (SIGPIPE)",
        15 => " (SIGTERM)",
        _ => "",
    };
    Some(format!("the target was killed by signal {signal}{name}"))
}

/// In the order of their first appearance.
fn distinct(texts: impl Iterator<Item = String>) -> Vec<String> {
    let mut seen = foldhash::HashSet::default();
    texts.filter(|text| seen.insert(text.clone())).collect()
}
