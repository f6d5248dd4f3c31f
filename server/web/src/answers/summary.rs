//! What the page shows at all times, and the overview.

use std::collections::BTreeMap;

use dlight_analysis::{format, key_of, lane_metric};
use dlight_experiment::{Exit, Form, Kind, Marked, Shape, Tail, Unit};
use dlight_workbench::{View, Workbench};

use super::sheet::Sheet;
use crate::protocol::{Cost, Mark, MetricTotal, Overview, RecordedInstrument, State, Summary};

/// More would not be told apart on a ruler.
const MARKS: usize = 500;

pub fn state(workbench: &mut Workbench) -> State {
    State {
        revision: workbench.revision(),
        activity: workbench.status().state,
        has_editor: workbench.has_editor(),
        scope: workbench.scope().clone(),
        picked: super::timeline::picked(workbench),
        baseline: workbench.status().baseline,
        experiment: workbench.view().map(summary),
    }
}

/// The field that names a thread's state, and the metric that says how long it lasted.
pub fn states_of(view: &View) -> Option<(String, usize)> {
    let kind = view.experiment.kinds.iter().find(|kind| is_states(kind))?;
    Some((kind.lane.color_by.clone()?, view.profile.metric(&lane_metric(kind)?.name)?))
}

/// `states` is the cost by the field of [`states_of`], and the metric to show of it.
pub fn overview(view: &View, states: Option<(&Sheet, usize)>) -> Overview {
    let (experiment, profile) = (view.experiment, view.profile);
    let overview = dlight_analysis::Overview::new(experiment, profile, std::slice::from_ref(view.tail));
    let run = experiment.runs.last();
    let exit = run.and_then(|run| match run.end.as_ref()?.exit {
        Exit::Code(code) => Some(format!("status {code}")),
        Exit::Signal(signal) => Some(format!("signal {signal}")),
        Exit::Stopped => Some("a stop".to_owned()),
        Exit::Unknown => None,
    });
    let events = experiment.events.iter().map(|events| events.len() as u64).sum();
    let facts = [
        ("Duration", Some(format::value(overview.duration as i64, Unit::Ns))),
        ("Runs", (overview.runs > 1).then(|| format::count(overview.runs as u64))),
        ("Ended with", exit),
        ("Processes", Some(format::count(experiment.processes.len() as u64))),
        ("Threads", Some(format::count(experiment.threads.len() as u64))),
        ("Events", Some(format::count(events))),
        ("Folder", run.map(|run| run.run.cwd.clone())),
        ("Host", run.map(|run| run.run.host.clone())),
        ("Experiment", Some(view.path.display().to_string())),
    ];
    let facts = facts
        .into_iter()
        .filter_map(|(name, value)| Some((name.to_owned(), value.filter(|v| !v.is_empty())?)));
    let accounts = overview.accounts.iter().map(|account| {
        let metric = &profile.metrics()[account.metric];
        let [recorded, system] =
            [account.recorded, account.system].map(|value| format::value(value, metric.unit));
        (metric.name.clone(), format!("{recorded} recorded; the system counted {system}"))
    });
    let mut states: Vec<_> = states
        .into_iter()
        .flat_map(|(sheet, metric)| {
            let state = move |row| {
                (sheet.name(view, row).into_owned(), Cost::of(view, metric, sheet.total(row)[metric]))
            };
            (0..sheet.entries.len()).map(state)
        })
        .collect();
    states.sort_by(|(_, a), (_, b)| b.share.total_cmp(&a.share));
    Overview {
        facts: facts.chain(accounts).collect(),
        command: overview.command,
        states,
        warnings: overview.warnings,
    }
}

fn summary(mut view: View) -> Summary {
    let (experiment, profile) = (view.experiment, view.profile);
    let metrics = profile.metrics().iter().enumerate().map(|(index, metric)| MetricTotal {
        name: metric.name.clone(),
        description: metric.description.clone(),
        total: format::value(profile.total()[index], metric.unit),
        samples: profile.samples(index),
    });
    let mut snapshots = 0;
    let marks = experiment.runs.iter().take(1).flat_map(|run| &run.marks).take(MARKS).map(|mark| {
        snapshots += usize::from(mark.what == Marked::Snapshot);
        let label = match &mark.what {
            Marked::Pause => "Paused".to_owned(),
            Marked::Resume => "Resumed".to_owned(),
            Marked::Snapshot => format!("Snapshot {snapshots}"),
            Marked::Named(name) => name.clone(),
        };
        Mark { time: mark.time, label, snapshot: mark.what == Marked::Snapshot }
    });
    Summary {
        id: key_of((view.path, experiment.runs.first().map(|run| run.run.started))),
        path: view.path.display().to_string(),
        size: experiment.resolved.len()
            + experiment.events.iter().map(|events| events.len() + events.ended.len()).sum::<usize>(),
        duration: experiment.runs.iter().map(|run| run.elapsed).max().unwrap_or(0),
        marks: marks.collect(),
        instruments: experiment.kinds.iter().map(instrument).collect(),
        metrics: metrics.collect(),
        metric: profile.metrics()[view.metric].name.clone(),
        threads: experiment.threads.len(),
        thread_states: if *view.tail == Tail::Growing { thread_states(&mut view) } else { vec![] },
        notes: profile.notes(),
    }
}

fn instrument(kind: &Kind) -> RecordedInstrument {
    let fields = kind.fields.iter().filter(|field| field.form != Form::Number(Unit::Ns));
    let mut fields: Vec<_> = fields.map(|field| field.name.clone()).collect();
    fields.sort_by_key(|name| kind.lane.color_by.as_ref() != Some(name));
    RecordedInstrument {
        name: kind.name.clone(),
        description: kind.description.clone(),
        picture: kind.lane.picture,
        is_states: is_states(kind),
        has_times: kind.shape != Shape::Aggregate,
        fields,
        metrics: kind.metrics.iter().map(|metric| metric.name.clone()).collect(),
    }
}

fn is_states(kind: &Kind) -> bool {
    kind.sampled && kind.shape == Shape::Interval && kind.lane.per_thread && kind.lane.color_by.is_some()
}

fn thread_states(view: &mut View) -> Vec<(String, usize)> {
    let (experiment, profile, timeline) = (view.experiment, view.profile, view.timeline());
    let states = experiment.kinds.iter().position(is_states);
    let mut counts = BTreeMap::new();
    for lane in timeline.lanes(experiment, profile) {
        let is_alive = lane.thread.is_some_and(|thread| experiment.threads[thread].end.is_none());
        if is_alive && Some(lane.kind.index()) == states {
            let state = timeline.latest(experiment, profile, lane);
            *counts.entry(state.unwrap_or_default()).or_default() += 1;
        }
    }
    counts.into_iter().collect()
}
