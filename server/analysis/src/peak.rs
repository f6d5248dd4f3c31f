//! Finds the lifetimes that were live when their process's sum was at its highest.

use dlight_experiment::{Column, Events, Experiment, Time};

use crate::selection::Window;

/// A sweep over one kind's starts and ends, which goes on from where it stopped.
#[derive(Default)]
pub(crate) struct Peak {
    starts: usize,
    ends: usize,
    processes: Vec<Level>,
    /// The events that are live at a peak, or may be at a later one.
    candidates: Vec<u32>,
}

#[derive(Clone, Copy, Default)]
struct Level {
    sum: i64,
    /// When its last lifetime started.
    latest: Time,
    has_started: bool,
    highest: Option<Moment>,
    /// The sum at the start of the window, until a lifetime starts within it.
    entry: Option<Moment>,
}

#[derive(Clone, Copy)]
struct Moment {
    sum: i64,
    time: Time,
    /// The last event to have started.
    event: usize,
}

impl Peak {
    /// `windows` has one for each run, and is the same at every call.
    pub fn update(&mut self, experiment: &Experiment, events: &Events, sizes: &Column, windows: &[Window]) {
        self.processes.resize(experiment.processes.len(), Level::default());
        let owners: Vec<_> = (experiment.threads.iter())
            .map(|thread| (thread.process.index(), experiment.processes[thread.process].run))
            .collect();
        let owner = |event: usize| owners[events.threads[event].index()];
        for event in self.starts..events.len() {
            let ((process, run), time) = (owner(event), events.times[event]);
            // Ends go first at equal times, so that a block that is resized does not count twice.
            while let Some(ended) = events.ended.get(self.ends).map(|&ended| ended as usize)
                && ended < event
                && (owner(ended).1, events.ends[ended]) <= (run, time)
            {
                let level = &mut self.processes[owner(ended).0];
                level.sum = level.sum.wrapping_sub(sizes.get(ended));
                if let Some(entry) = &mut level.entry
                    && events.ends[ended] <= entry.time
                {
                    entry.sum = level.sum;
                }
                self.ends += 1;
            }
            self.processes[process].start(event, time, sizes.get(event), windows[run.index()]);
        }

        let matters = |event: usize| {
            let level = &self.processes[owner(event).0];
            events.ends[event] > level.latest || level.holds(events, event)
        };
        self.candidates.retain(|&event| matters(event as usize));
        // Nearly all have ended before any process's latest start, and began after every peak.
        let earliest = self
            .processes
            .iter()
            .filter(|level| level.has_started)
            .map(|level| level.latest)
            .min()
            .unwrap_or(0);
        let last_peak = self
            .processes
            .iter()
            .filter_map(|level| Some(level.highest.or(level.entry)?.event))
            .max()
            .unwrap_or(0);
        for (event, &end) in events.ends.iter().enumerate().skip(self.starts) {
            if (end > earliest || event <= last_peak) && matters(event) {
                self.candidates.push(event as u32);
            }
        }
        self.starts = events.len();
    }

    /// The events that are live at their process's peak.
    pub fn members(&self, experiment: &Experiment, events: &Events) -> impl Iterator<Item = usize> {
        self.candidates.iter().map(|&event| event as usize).filter(|&event| {
            self.processes[experiment.threads[events.threads[event]].process.index()].holds(events, event)
        })
    }
}

impl Level {
    #[inline]
    fn start(&mut self, event: usize, time: Time, size: i64, window: Window) {
        self.sum = self.sum.wrapping_add(size);
        (self.latest, self.has_started) = (time, true);
        if time < window.start {
            self.entry = Some(Moment { sum: self.sum, time: window.start, event });
        } else if time < window.end {
            self.highest = self.highest.or(self.entry.take());
            if self.highest.is_none_or(|highest| self.sum > highest.sum) {
                self.highest = Some(Moment { sum: self.sum, time, event });
            }
        }
    }

    #[inline]
    fn holds(&self, events: &Events, event: usize) -> bool {
        self.highest.or(self.entry).is_some_and(|peak| event <= peak.event && events.ends[event] > peak.time)
    }
}
