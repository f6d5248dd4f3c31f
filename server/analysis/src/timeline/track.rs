//! One lane's events in order of time, with a summary of each block of them, so that a picture costs
//! about the same however many events lie behind a pixel.

use std::ops::Range;

use dlight_experiment::{Picture, Shape, Time};

use super::level::Levels;
use super::source::Source;

pub const BLOCK: usize = 64;

#[derive(Default)]
pub struct Track {
    /// Events by time and then by index, once settled.
    pub order: Vec<u32>,
    pub levels: Option<Levels>,
    settled: usize,
    /// How many of `order` are known to be in order, and the latest time among all.
    ordered: usize,
    latest: Time,
    /// When each block's first event starts.
    firsts: Vec<Time>,
    blocks: Vec<Block>,
}

#[derive(Clone, Copy, Default)]
struct Block {
    /// Of the heights in this block and all before it.
    running: i64,
    latest_end: Time,
    longest: Time,
}

impl Track {
    #[inline]
    pub fn push(&mut self, event: u32, time: Time) {
        self.ordered += usize::from(self.ordered == self.order.len() && time >= self.latest);
        self.latest = self.latest.max(time);
        self.order.push(event);
    }

    /// Takes in what was added to `order`, working only from the earliest place that it changes.
    pub fn settle(&mut self, source: &Source) {
        let first = sort_tail(&mut self.order, self.ordered, |event| source.time(event)).min(self.settled);
        self.ordered = self.order.len();
        if std::mem::replace(&mut self.settled, self.order.len()) < self.order.len() {
            self.summarise(source, first / BLOCK);
        }
        if source.kind.shape == Shape::Lifetime && source.kind.lane.picture == Picture::Level {
            self.levels.get_or_insert_default().update(source, &self.order, first);
        }
    }

    /// Of the first event at `time` or later. The blocks' times are few enough to stay in the cache.
    pub fn position(&self, source: &Source, time: Time) -> usize {
        let start = self.firsts.partition_point(|&first| first < time).saturating_sub(1) * BLOCK;
        let block = &self.order[start..self.order.len().min(start + BLOCK)];
        start + block.partition_point(|&event| source.time(event) < time)
    }

    /// Of the heights before `position`.
    pub fn sum_before(&self, source: &Source, position: usize) -> i64 {
        let block = position / BLOCK;
        let before = block.checked_sub(1).map_or(0, |block| self.blocks[block].running);
        self.order[block * BLOCK..position]
            .iter()
            .fold(before, |sum, &event| sum.wrapping_add(source.height(event)))
    }

    /// The positions before `end` of the intervals that have not ended by `time`.
    pub fn open_at(&self, source: &Source, time: Time, end: usize) -> impl Iterator<Item = usize> {
        self.in_blocks(0..end, move |block| block.latest_end > time).filter(move |&position| {
            let event = self.order[position];
            source.time(event) + source.duration(event) > time
        })
    }

    /// The positions in the range of the intervals that last longer than `duration`.
    pub fn longer_than(
        &self,
        source: &Source,
        duration: Time,
        range: Range<usize>,
    ) -> impl Iterator<Item = usize> {
        self.in_blocks(range, move |block| block.longest > duration)
            .filter(move |&position| source.duration(self.order[position]) > duration)
    }

    fn in_blocks(&self, range: Range<usize>, wanted: impl Fn(&Block) -> bool) -> impl Iterator<Item = usize> {
        let Range { start, end } = range;
        let blocks = (start / BLOCK..end.div_ceil(BLOCK)).filter(move |&block| wanted(&self.blocks[block]));
        blocks.flat_map(move |block| start.max(block * BLOCK)..end.min((block + 1) * BLOCK))
    }

    fn summarise(&mut self, source: &Source, first_block: usize) {
        self.blocks.truncate(first_block);
        self.firsts.truncate(first_block);
        // A picture of points' stacks asks for no sums, and reading every event would delay it.
        let has_sums = source.kind.lane.picture != Picture::Stacks || source.kind.shape == Shape::Interval;
        for events in self.order[first_block * BLOCK..].chunks(BLOCK) {
            let mut block =
                Block { running: self.blocks.last().map_or(0, |last| last.running), ..Block::default() };
            self.firsts.push(source.time(events[0]));
            for &event in events.iter().take_while(|_| has_sums) {
                let duration = source.duration(event);
                block.running = block.running.wrapping_add(source.height(event));
                block.latest_end = block.latest_end.max(source.time(event) + duration);
                block.longest = block.longest.max(duration);
            }
            self.blocks.push(block);
        }
    }
}

/// Sorts events of which the first `sorted` are in order. Returns the first position that may have changed.
pub fn sort_tail(events: &mut [u32], sorted: usize, time: impl Fn(u32) -> Time) -> usize {
    let key = |&event: &u32| (time(event), event);
    let Some(earliest) = events[sorted..].iter().map(key).min() else { return sorted };
    let first = events[..sorted].partition_point(|event| key(event) < earliest);
    // The stable sort is the one that profits from long runs in order.
    events[first..].sort_by_key(key);
    first
}
