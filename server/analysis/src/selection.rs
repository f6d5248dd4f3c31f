//! A filter applied to one state of an experiment: which kinds, threads, times and stacks count.

use dlight_experiment::{Events, Experiment, KindId, Marked, RunState, Shape, StackId, Time};

use crate::Filter;
use crate::symbols::Symbols;

#[derive(Default)]
pub(crate) struct Selection {
    kinds: Vec<bool>,
    /// For each thread; empty for one that is left out.
    windows: Vec<Window>,
    /// For each stack, if there is a focus.
    stacks: Option<Vec<bool>>,
    /// Whether all events of the chosen kinds count in full.
    is_whole: bool,
    /// Holds every thread's window.
    widest: Window,
    /// Lies within every thread's window.
    narrowest: Window,
    /// The parts of the filter that match nothing or leave something out, for people.
    pub notes: Vec<String>,
}

/// From `start` up to, and without, `end`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Window {
    pub start: Time,
    pub end: Time,
}

impl Window {
    pub const ALL: Self = Self { start: 0, end: Time::MAX };

    pub fn of(run: &RunState, filter: &Filter) -> Self {
        if !filter.ranks.is_empty() && !run.run.rank.is_some_and(|rank| filter.ranks.contains(&rank)) {
            return Self::default();
        }
        let mut window = Self { start: filter.from.unwrap_or(0), end: filter.to.unwrap_or(Time::MAX) };
        if let Some(number) = filter.snapshot {
            let bounds = [0].into_iter().chain(snapshots(run)).chain([Time::MAX]).collect::<Vec<_>>();
            let (Some(&start), Some(&end)) = (bounds.get(number.wrapping_sub(1)), bounds.get(number)) else {
                return Self::default();
            };
            window = Self { start: window.start.max(start), end: window.end.min(end) };
        }
        window
    }

    #[inline]
    pub fn holds(self, time: Time) -> bool {
        (self.start <= time) & (time < self.end)
    }

    /// How much of an interval lies within.
    #[inline]
    pub fn overlap(self, time: Time, duration: Time) -> Time {
        (time + duration).min(self.end).saturating_sub(time.max(self.start))
    }
}

impl Selection {
    pub fn new(experiment: &Experiment, filter: &Filter, symbols: &mut Symbols) -> Self {
        let mut selection = Self { is_whole: !filter.narrows(), ..Self::default() };
        selection.choose_kinds(experiment, filter);
        selection.choose_threads(experiment, filter);
        if let Some(function) = &filter.focus {
            selection.choose_stacks(experiment, function, symbols);
        }
        selection
    }

    /// Whether it says the same as `earlier` of all that `earlier` knew.
    pub fn extends(&self, earlier: &Self) -> bool {
        self.kinds == earlier.kinds
            && self.windows.starts_with(&earlier.windows)
            && self.stacks.as_deref().unwrap_or(&[]).starts_with(earlier.stacks.as_deref().unwrap_or(&[]))
    }

    pub fn has_kind(&self, kind: KindId) -> bool {
        self.kinds[kind.index()]
    }

    /// Whether every event within these times counts in full.
    pub fn holds_all(&self, span: Window) -> bool {
        self.stacks.is_none() && self.narrowest.start <= span.start && span.end <= self.narrowest.end
    }

    /// Whether any event within these times can count.
    pub fn may_touch(&self, span: Window) -> bool {
        span.start < self.widest.end && self.widest.start < span.end
    }

    /// The times that count for this event; empty if its thread or stack is left out.
    #[inline]
    pub fn window(&self, events: &Events, event: usize) -> Window {
        match &self.stacks {
            Some(stacks) if !stacks[events.stacks[event].index()] => Window::default(),
            _ => self.windows[events.threads[event].index()],
        }
    }

    /// Whether any of the event counts.
    #[inline]
    pub fn touches(&self, shape: Shape, events: &Events, event: usize) -> bool {
        if self.is_whole {
            return true;
        }
        let (window, time) = (self.window(events, event), events.times[event]);
        match shape {
            Shape::Point | Shape::Lifetime => window.holds(time),
            Shape::Interval => {
                window.holds(time) || window.overlap(time, events.durations.get(event) as Time) > 0
            }
            // It is written when its period ends.
            Shape::Aggregate => window.holds(time.saturating_sub(1)),
        }
    }

    fn choose_kinds(&mut self, experiment: &Experiment, filter: &Filter) {
        let mut any_waiting = false;
        for kind in &experiment.kinds {
            let is_waiting = kind.sampled && kind.shape == Shape::Interval;
            let lacks = match kind.shape {
                Shape::Aggregate if filter.has_time_range() => Some("times"),
                Shape::Aggregate if filter.focus.is_some() => Some("whole stacks"),
                _ => None,
            };
            if let Some(what) = lacks {
                self.notes.push(format!("`{}` holds totals and no {what}, so it is left out", kind.name));
            }
            any_waiting |= is_waiting;
            self.kinds.push(lacks.is_none() && !(is_waiting && filter.hide_waiting));
        }
        if filter.hide_waiting && !any_waiting {
            self.notes.push("no waiting was recorded, so there is none to hide".to_owned());
        }
    }

    fn choose_threads(&mut self, experiment: &Experiment, filter: &Filter) {
        let threads = experiment.threads.iter().map(|thread| (thread.tid, thread.name.as_str()));
        let threads = self.choose("thread", &filter.threads, threads);
        let processes = experiment.processes.iter().map(|process| (process.pid, process.name.as_str()));
        let processes = self.choose("process", &filter.processes, processes);
        let windows: Vec<_> = experiment.runs.iter().map(|run| Window::of(run, filter)).collect();
        self.windows.extend(experiment.threads.iter().zip(threads).map(|(thread, chosen)| {
            let run = experiment.processes[thread.process].run;
            if chosen && processes[thread.process.index()] { windows[run.index()] } else { Window::default() }
        }));

        (self.widest, self.narrowest) = (Window { start: Time::MAX, end: 0 }, Window::ALL);
        for &Window { start, end } in &self.windows {
            self.narrowest =
                Window { start: self.narrowest.start.max(start), end: self.narrowest.end.min(end) };
            if start < end {
                self.widest = Window { start: self.widest.start.min(start), end: self.widest.end.max(end) };
            }
        }

        for &rank in &filter.ranks {
            if !experiment.runs.iter().any(|run| run.run.rank == Some(rank)) {
                self.notes.push(format!("no run has the rank {rank}"));
            }
        }
        let last = experiment.runs.iter().map(|run| snapshots(run).count() + 1).max().unwrap_or(1);
        if let Some(number) = filter.snapshot.filter(|number| !(1..=last).contains(number)) {
            self.notes.push(format!("there is no snapshot {number}; the last is {last}"));
        }
    }

    fn choose<'a>(
        &mut self,
        what: &str,
        wanted: &[String],
        candidates: impl ExactSizeIterator<Item = (u32, &'a str)> + Clone,
    ) -> Vec<bool> {
        let mut chosen = vec![wanted.is_empty(); candidates.len()];
        for wanted in wanted {
            let number = wanted.parse().ok();
            let mut found = false;
            for (chosen, (id, name)) in chosen.iter_mut().zip(candidates.clone()) {
                if number == Some(id) || name == wanted {
                    (*chosen, found) = (true, true);
                }
            }
            if !found {
                self.notes.push(format!("no {what} has the id or name `{wanted}`"));
            }
        }
        chosen
    }

    fn choose_stacks(&mut self, experiment: &Experiment, function: &str, symbols: &mut Symbols) {
        let locations = || experiment.locations.iter().enumerate();
        let addresses: Vec<_> = locations()
            .map(|(id, location)| location.frames.is_empty().then(|| symbols.address(experiment, id.into())))
            .collect();
        let mut wanted = vec![false; symbols.list.len()];
        symbols.named(function).into_iter().for_each(|symbol| wanted[symbol.0 as usize] = true);
        let in_function: Vec<_> = locations()
            .map(|(id, location)| {
                let functions = location.frames.iter().map(|frame| symbols.function(frame.function));
                functions.chain(addresses[id]).any(|symbol| wanted[symbol as usize])
            })
            .collect();

        let mut stacks = vec![false];
        for node in &experiment.stacks[StackId::EMPTY.index() + 1..] {
            stacks.push(stacks[node.parent.index()] || in_function[node.location.index()]);
        }
        if !stacks.contains(&true) {
            self.notes.push(format!("no stack holds a function named `{function}`"));
        }
        self.stacks = Some(stacks);
    }
}

fn snapshots(run: &RunState) -> impl Iterator<Item = Time> {
    run.marks.iter().filter(|mark| mark.what == Marked::Snapshot).map(|mark| mark.time)
}
