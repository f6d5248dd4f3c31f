//! When a run was being recorded, and when it was paused.

use std::ops::Range;

use dlight_experiment::Time;

/// The times at which recording went off, on, off again and so on.
#[derive(Default)]
pub struct Schedule(Vec<Time>);

impl Schedule {
    /// Whether this changed anything.
    pub fn switch(&mut self, on: bool, time: Time) -> bool {
        let changes = on != self.0.len().is_multiple_of(2);
        self.0.extend(changes.then_some(time.max(self.0.last().copied().unwrap_or(0))));
        changes
    }

    #[inline]
    pub fn is_on(&self, time: Time) -> bool {
        self.0.partition_point(|&switch| switch <= time).is_multiple_of(2)
    }

    pub fn is_unbroken(&self) -> bool {
        self.0.is_empty()
    }

    /// The parts of `span` that were recorded.
    pub fn parts(&self, span: Range<Time>) -> Vec<Range<Time>> {
        let starts = std::iter::once(0).chain(self.0.iter().copied().skip(1).step_by(2));
        let ends = self.0.iter().copied().step_by(2).chain([Time::MAX]);
        let parts = starts.zip(ends).map(|(start, end)| start.max(span.start)..end.min(span.end));
        parts.filter(|part| !part.is_empty()).collect()
    }
}

#[test]
fn a_span_loses_what_was_paused() {
    let mut schedule = Schedule::default();
    assert!(schedule.switch(false, 10) && !schedule.switch(false, 12) && schedule.switch(true, 20));
    assert_eq!(schedule.parts(5..30), [5..10, 20..30]);
    assert_eq!([9, 10, 19, 20].map(|time| schedule.is_on(time)), [true, false, false, true]);
}
