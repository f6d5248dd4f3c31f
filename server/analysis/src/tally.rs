//! Sums the selected events' metrics by any key, and keeps the sums by stack as an experiment grows.

use std::ops::Range;

use dlight_experiment::{Column, Events, Experiment, KindId, NEVER, Over, Shape, StackId, Time};
use foldhash::HashMap;

use crate::Filter;
use crate::metrics::{Metrics, Term};
use crate::peak::Peak;
use crate::selection::{Selection, Window};
use crate::table::Table;

#[derive(Default)]
pub(crate) struct Tally {
    pub metrics: Metrics,
    pub selection: Selection,
    /// By stack, for all shapes but aggregates.
    pub stacks: Table,
    /// By stack.
    pub aggregates: Table,
    /// For each kind.
    pub progress: Vec<Progress>,
    /// By kind and column.
    peaks: HashMap<(KindId, usize), Peak>,
    /// For each kind and each whole batch of its events: the times that they touch.
    spans: Vec<Vec<Window>>,
}

/// How far a kind's events have been read.
#[derive(Clone, Copy, Default)]
pub(crate) struct Progress {
    pub events: usize,
    ends: usize,
    pub selected: u64,
}

/// Events are summed a column at a time, in batches that stay in the nearest cache.
const BATCH: usize = 1024;

impl Tally {
    /// Reads only the new events, unless the selection has changed its mind about the old ones.
    pub fn update(&mut self, experiment: &Experiment, filter: &Filter, selection: Selection) {
        if self.progress.len() != experiment.kinds.len() {
            self.metrics = Metrics::of(experiment);
            self.progress.resize(experiment.kinds.len(), Progress::default());
            self.spans.resize(experiment.kinds.len(), vec![]);
        }
        if !selection.extends(&self.selection) {
            self.restart();
        }
        self.selection = selection;

        let windows: Vec<_> = experiment.runs.iter().map(|run| Window::of(run, filter)).collect();
        let (mut stacks, mut aggregates) =
            (std::mem::take(&mut self.stacks), std::mem::take(&mut self.aggregates));
        for (kind, events) in experiment.events.iter().enumerate() {
            extend_spans(&mut self.spans[kind], experiment.kinds[kind].shape, events);
            let kind = KindId::from(kind);
            if !self.selection.has_kind(kind) {
                continue;
            }
            let before = self.progress[kind.index()];
            let table =
                if experiment.kinds[kind].shape == Shape::Aggregate { &mut aggregates } else { &mut stacks };
            let by_stack = |event: usize| events.stacks[event].0;
            self.unleak(events, kind, before, table);
            let selected =
                self.add_events(experiment, kind, before.events..events.len(), |_| true, table, by_stack);
            self.progress[kind.index()] = Progress {
                events: events.len(),
                ends: events.ended.len(),
                selected: before.selected + selected,
            };
            for term in self.metrics.terms[kind.index()].iter().filter(|term| term.over == Over::Peak) {
                let peak = self.peaks.entry((kind, term.column)).or_default();
                peak.update(experiment, events, &events.columns[term.column], &windows);
            }
        }
        self.renew_peaks(experiment, &mut stacks);
        (self.stacks, self.aggregates) = (stacks, aggregates);
    }

    /// Forgets every sum. The stacks keep their rows, so that a tree made from them still fits.
    pub fn restart(&mut self) {
        self.stacks.clear(self.metrics.list.len());
        self.aggregates.clear(self.metrics.list.len());
        self.progress.fill(Progress::default());
        self.peaks.clear();
    }

    /// Adds all of a kind's selected cost to `table`. The edges of aggregates repeat cost, and are left out.
    pub fn sum_by(
        &self,
        experiment: &Experiment,
        kind: KindId,
        table: &mut Table,
        mut key: impl FnMut(usize) -> u32,
    ) {
        if !self.selection.has_kind(kind) {
            return;
        }
        let (events, all) = (&experiment.events[kind.index()], 0..self.progress[kind.index()].events);
        let has_edges = experiment.kinds[kind].shape == Shape::Aggregate;
        let is_own =
            |event: usize| !has_edges || experiment.stacks[events.stacks[event]].parent == StackId::EMPTY;
        self.add_events(experiment, kind, all, is_own, table, &mut key);
        self.add_peaks(experiment, kind, table, key);
    }

    /// Returns how many of them are selected.
    pub fn add_events(
        &self,
        experiment: &Experiment,
        kind: KindId,
        range: Range<usize>,
        is_wanted: impl Fn(usize) -> bool,
        table: &mut Table,
        mut key: impl FnMut(usize) -> u32,
    ) -> u64 {
        let (shape, events) = (experiment.kinds[kind].shape, &experiment.events[kind.index()]);
        let mut batch = [(0, 0); BATCH];
        let mut count = 0;
        for index in range.start / BATCH..range.end.div_ceil(BATCH) {
            let candidates = range.start.max(index * BATCH)..range.end.min((index + 1) * BATCH);
            let span = self.spans[kind.index()].get(index).copied().unwrap_or(Window::ALL);
            let is_whole = self.selection.holds_all(span);
            if !is_whole && !self.selection.may_touch(span) {
                continue;
            }
            // Without a branch on the verdict, which a filter by thread makes unpredictable.
            let mut kept = 0;
            for event in candidates {
                batch[kept % BATCH].0 = event;
                kept += usize::from(
                    (is_whole || self.selection.touches(shape, events, event)) & is_wanted(event),
                );
            }
            let (batch, width) = (&mut batch[..kept], table.width);
            batch.iter_mut().for_each(|(event, place)| *place = table.row_of(key(*event)) * width);
            for &term in self.metrics.terms[kind.index()].iter().filter(|_| kept > 0) {
                let is_clipped = shape == Shape::Interval && !is_whole;
                self.add_term(is_clipped, events, term, batch, &mut table.values[term.metric..]);
            }
            count += kept as u64;
        }
        count
    }

    /// `batch` pairs each event with its place in `sums`.
    fn add_term(
        &self,
        is_clipped: bool,
        events: &Events,
        term: Term,
        batch: &[(usize, usize)],
        sums: &mut [i64],
    ) {
        fn add(batch: &[(usize, usize)], sums: &mut [i64], value: impl Fn(usize) -> i64) {
            batch.iter().for_each(|&(event, place)| sums[place] = sums[place].wrapping_add(value(event)));
        }
        let column = &events.columns[term.column];
        match (term.over, column) {
            (Over::Peak, _) | (_, Column::Constant { value: 0, .. }) => {}
            (Over::Leaked, _) => {
                add(batch, sums, |event| if events.ends[event] == NEVER { column.get(event) } else { 0 })
            }
            _ if is_clipped => {
                add(batch, sums, |event| self.part_within(events, event, column.get(event), term.clipped))
            }
            (_, Column::Constant { value, .. }) => add(batch, sums, |_| *value),
            (_, Column::Narrow(values)) => add(batch, sums, |event| values[event].into()),
            (_, Column::Wide(values)) => add(batch, sums, |event| values[event]),
        }
    }

    fn part_within(&self, events: &Events, event: usize, value: i64, clipped: bool) -> i64 {
        let window = self.selection.window(events, event);
        let (time, duration) = (events.times[event], events.durations.get(event) as Time);
        match window.overlap(time, duration) {
            overlap if clipped && overlap < duration => {
                (i128::from(value) * i128::from(overlap) / i128::from(duration)) as i64
            }
            _ if window.holds(time) => value,
            _ => 0,
        }
    }

    /// Takes back what was counted as leaked and has ended since.
    fn unleak(&self, events: &Events, kind: KindId, before: Progress, table: &mut Table) {
        for term in self.metrics.terms[kind.index()].iter().filter(|term| term.over == Over::Leaked) {
            for event in events.ended[before.ends..].iter().map(|&event| event as usize) {
                if event < before.events && self.selection.touches(Shape::Lifetime, events, event) {
                    let sum = &mut table.at(events.stacks[event].0)[term.metric];
                    *sum = sum.wrapping_sub(events.columns[term.column].get(event));
                }
            }
        }
    }

    /// A peak moves, so its sums are made anew from the lifetimes that it holds.
    fn renew_peaks(&self, experiment: &Experiment, stacks: &mut Table) {
        for term in self.metrics.terms.iter().flatten().filter(|term| term.over == Over::Peak) {
            stacks.clear_metric(term.metric);
        }
        for (kind, events) in experiment.events.iter().enumerate() {
            self.add_peaks(experiment, kind.into(), stacks, |event| events.stacks[event].0);
        }
    }

    pub fn add_peaks(
        &self,
        experiment: &Experiment,
        kind: KindId,
        table: &mut Table,
        mut key: impl FnMut(usize) -> u32,
    ) {
        let events = &experiment.events[kind.index()];
        for term in self.metrics.terms[kind.index()].iter().filter(|term| term.over == Over::Peak) {
            let Some(peak) = self.peaks.get(&(kind, term.column)) else { continue };
            for event in peak.members(experiment, events) {
                let window = self.selection.window(events, event);
                if window.start < window.end {
                    let sum = &mut table.at(key(event))[term.metric];
                    *sum = sum.wrapping_add(events.columns[term.column].get(event));
                }
            }
        }
    }
}

fn extend_spans(spans: &mut Vec<Window>, shape: Shape, events: &Events) {
    for (index, times) in events.times.chunks_exact(BATCH).enumerate().skip(spans.len()) {
        let (first, mut last) =
            times.iter().fold((Time::MAX, 0), |(first, last), &time| (first.min(time), last.max(time)));
        if shape == Shape::Interval {
            let ends =
                (index * BATCH..).zip(times).map(|(event, time)| time + events.durations.get(event) as Time);
            last = ends.fold(last, Time::max);
        }
        // An aggregate counts just before its time.
        spans.push(Window { start: first.saturating_sub(1), end: last + 1 });
    }
}
