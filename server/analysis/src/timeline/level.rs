//! The sum of a lane's live lifetimes at any time, and its highest within any stretch.

use std::ops::Range;

use dlight_experiment::Time;

use super::source::Source;
use super::track::{BLOCK, sort_tail};

#[derive(Default)]
pub struct Levels {
    /// The lane's events that have ended, in order of their ends.
    ended: Vec<u32>,
    /// How many of the kind's ends have been read.
    read: usize,
    /// Just after each of the track's events started.
    after_start: Vec<i64>,
    /// For each block of `after_start`.
    highest: Vec<i64>,
    /// For each block of `ended`: the sum of it and all before it.
    freed: Vec<i64>,
}

impl Levels {
    /// `starts` is the track's order, which is as before up to `first`.
    pub fn update(&mut self, source: &Source, starts: &[u32], mut first: usize) {
        let end = |event: u32| source.events.ends[event as usize];
        let sorted = self.ended.len();
        let is_ours = |event: &&u32| source.is_in_lane(**event);
        self.ended.extend(source.events.ended[self.read..].iter().filter(is_ours));
        self.read = source.events.ended.len();
        let first_end = sort_tail(&mut self.ended, sorted, end);
        if let Some(&earliest) = self.ended.get(first_end) {
            first = first.min(starts.partition_point(|&event| source.time(event) < end(earliest)));
            self.freed.truncate(first_end / BLOCK);
            for events in self.ended[self.freed.len() * BLOCK..].chunks(BLOCK) {
                self.freed.push(sum(source, events).wrapping_add(self.freed.last().copied().unwrap_or(0)));
            }
        }
        if first == starts.len() {
            return;
        }

        self.after_start.truncate(first);
        let mut level = self.after_start.last().copied().unwrap_or(0);
        let mut gone =
            first.checked_sub(1).map_or(0, |before| self.ended_by(source, 0, source.time(starts[before])));
        for &event in &starts[first..] {
            while let Some(&ended) = self.ended.get(gone).filter(|&&ended| end(ended) <= source.time(event)) {
                level = level.wrapping_sub(source.height(ended));
                gone += 1;
            }
            level = level.wrapping_add(source.height(event));
            self.after_start.push(level);
        }
        self.highest.truncate(first / BLOCK);
        let blocks = self.after_start[self.highest.len() * BLOCK..].chunks(BLOCK);
        self.highest.extend(blocks.filter_map(|levels| levels.iter().max()));
    }

    /// How many have ended at `time` or before, looking from `from` on.
    pub fn ended_by(&self, source: &Source, from: usize, time: Time) -> usize {
        gallop(&self.ended, from, |event| source.events.ends[event as usize] <= time)
    }

    /// The sum of the first `count` to end.
    pub fn freed(&self, source: &Source, count: usize) -> i64 {
        let block = count / BLOCK;
        let before = block.checked_sub(1).map_or(0, |block| self.freed[block]);
        before.wrapping_add(sum(source, &self.ended[block * BLOCK..count]))
    }

    /// The highest level that the events at these positions bring about.
    pub fn highest(&self, Range { start, end }: Range<usize>) -> i64 {
        let (first, last) = (start.div_ceil(BLOCK), end / BLOCK);
        let parts = match first < last {
            true => [
                &self.after_start[start..first * BLOCK],
                &self.highest[first..last],
                &self.after_start[last * BLOCK..end],
            ],
            false => [&self.after_start[start..end], &[], &[]],
        };
        parts.into_iter().flatten().copied().max().unwrap_or(0)
    }
}

fn sum(source: &Source, events: &[u32]) -> i64 {
    events.iter().fold(0, |sum, &event| sum.wrapping_add(source.height(event)))
}

/// A `partition_point` that costs the less the nearer it lies to `from`.
fn gallop(events: &[u32], from: usize, is_before: impl Fn(u32) -> bool) -> usize {
    let (rest, mut bound) = (&events[from..], 1);
    while rest.get(bound).is_some_and(|&event| is_before(event)) {
        bound *= 2;
    }
    let start = bound / 2;
    from + start + rest[start..bound.min(rest.len())].partition_point(|&event| is_before(event))
}
