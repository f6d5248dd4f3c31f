//! The events of all kinds in one order, by run and time, and the search for the next that passes a test.
//!
//! Nothing is sorted: events are written close to the order of time, so the bounds of each block of them
//! rule out all but a few blocks, and a step costs about the same however long the recording is.

use dlight_experiment::{Experiment, Frame, KindId, Line, Shape, StackId, ThreadId, Time};

use crate::ownership::Ownership;
use crate::{Profile, SelectedEvent};

/// Valid for the experiment as it was when this was made. The order is that of [`Profile::events`].
pub struct Sequence {
    blocks: Vec<Block>,
    /// By thread.
    runs: Vec<u32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    Forward,
    Backward,
}

/// Says of each stack whether one of its frames, inlined or not, is wanted.
pub struct Passing(Vec<bool>);

struct Block {
    kind: KindId,
    start: u32,
    end: u32,
    earliest: Key,
    latest: Key,
    /// A bit for each thread that has an event here, modulo 64.
    threads: u64,
}

type Key = (u32, Time, KindId, u32);

const BLOCK: usize = 1024;

impl Sequence {
    /// Aggregates have no times, and are left out.
    pub fn new(experiment: &Experiment, kinds: &[KindId]) -> Self {
        let runs = experiment.threads.iter().map(|thread| experiment.processes[thread.process].run.0);
        let mut sequence = Self { blocks: vec![], runs: runs.collect() };
        for &kind in kinds.iter().filter(|&&kind| experiment.kinds[kind].shape != Shape::Aggregate) {
            let events = &experiment.events[kind.index()];
            let chunks = events.times.chunks(BLOCK).zip(events.threads.chunks(BLOCK));
            for (start, (times, threads)) in (0..).step_by(BLOCK).zip(chunks) {
                let (mut earliest, mut latest, mut bits) = ((u32::MAX, Time::MAX), (0, 0), 0);
                for (&time, &thread) in times.iter().zip(threads) {
                    let moment = (sequence.runs[thread.index()], time);
                    (earliest, latest, bits) = (earliest.min(moment), latest.max(moment), bits | bit(thread));
                }
                let end = start + times.len() as u32;
                let (earliest, latest) =
                    ((earliest.0, earliest.1, kind, start), (latest.0, latest.1, kind, end - 1));
                sequence.blocks.push(Block { kind, start, end, earliest, latest, threads: bits });
            }
        }
        sequence.blocks.sort_by_key(|block| block.earliest);
        sequence
    }

    /// The nearest event beyond `from` that passes, of `thread` if one is given. Without `from` the search
    /// covers the whole experiment.
    pub fn find(
        &self,
        experiment: &Experiment,
        (from, direction): (Option<SelectedEvent>, Direction),
        thread: Option<ThreadId>,
        mut passes: impl FnMut(SelectedEvent) -> bool,
    ) -> Option<SelectedEvent> {
        let is_forward = direction == Direction::Forward;
        let precedes = |one: Key, other: Key| if is_forward { one < other } else { other < one };
        let in_turn =
            |position: usize, count: usize| if is_forward { position } else { count - 1 - position };
        let (from, mut best) = (from.map(|event| self.key(experiment, event)), None::<Key>);
        for block in (0..self.blocks.len()).map(|position| &self.blocks[in_turn(position, self.blocks.len())])
        {
            let (near, far) =
                if is_forward { (block.earliest, block.latest) } else { (block.latest, block.earliest) };
            if from.is_some_and(|from| !precedes(from, far))
                || best.is_some_and(|best| !precedes(near, best))
                || thread.is_some_and(|thread| block.threads & bit(thread) == 0)
            {
                continue;
            }
            let (events, count) =
                (&experiment.events[block.kind.index()], (block.end - block.start) as usize);
            for index in (0..count).map(|position| block.start + in_turn(position, count) as u32) {
                let (event, owner) =
                    (SelectedEvent { kind: block.kind, index }, events.threads[index as usize]);
                let key = (self.runs[owner.index()], events.times[index as usize], block.kind, index);
                if thread.is_none_or(|thread| thread == owner)
                    && from.is_none_or(|from| precedes(from, key))
                    && best.is_none_or(|best| precedes(key, best))
                    && passes(event)
                {
                    best = Some(key);
                }
            }
        }
        best.map(|(.., kind, index)| SelectedEvent { kind, index })
    }

    fn key(&self, experiment: &Experiment, SelectedEvent { kind, index }: SelectedEvent) -> Key {
        let events = &experiment.events[kind.index()];
        (self.runs[events.threads[index as usize].index()], events.times[index as usize], kind, index)
    }
}

impl Passing {
    pub fn new(experiment: &Experiment, is_wanted: impl Fn(&Frame) -> bool) -> Self {
        let wanted: Vec<_> =
            experiment.locations.iter().map(|location| location.frames.iter().any(&is_wanted)).collect();
        let mut stacks = vec![false];
        for node in &experiment.stacks[StackId::EMPTY.index() + 1..] {
            stacks.push(stacks[node.parent.index()] || wanted[node.location.index()]);
        }
        Self(stacks)
    }

    pub fn lines(experiment: &Experiment, lines: &[Line]) -> Self {
        Self::new(experiment, |frame| frame.line.is_some_and(|line| lines.contains(&line)))
    }

    /// The name may lack namespaces, type arguments and parameters.
    pub fn function(experiment: &Experiment, profile: &Profile, name: &str) -> Self {
        let named = profile.symbols.named(name);
        Self::new(experiment, |frame| {
            named.iter().any(|symbol| symbol.0 == profile.symbols.function(frame.function))
        })
    }

    #[inline]
    pub fn holds(&self, stack: StackId) -> bool {
        self.0[stack.index()]
    }

    pub fn is_empty(&self) -> bool {
        !self.0.contains(&true)
    }
}

/// For each file, whether it is the user's code.
pub fn users_files(experiment: &Experiment) -> Vec<bool> {
    let ownership = Ownership::new(experiment, &[]);
    let mut files = vec![false; experiment.files.len()];
    for location in &experiment.locations {
        for line in location.frames.iter().filter_map(|frame| frame.line) {
            files[line.file.index()] |= ownership.shows_file(location.module, line.file);
        }
    }
    files
}

fn bit(thread: ThreadId) -> u64 {
    1 << (thread.0 % 64)
}

#[cfg(test)]
mod tests {
    use dlight_experiment::*;

    use super::*;

    /// Two kinds in two runs, with many blocks of events that are out of order and share their times.
    fn untidy() -> Experiment {
        let mut builder = Builder::default();
        let kind = Kind {
            name: String::new(),
            description: String::new(),
            dlet: String::new(),
            shape: Shape::Point,
            sampled: false,
            columns: 0,
            fields: vec![],
            metrics: vec![],
            lane: Lane::default(),
        };
        let kinds = [builder.kind(kind.clone()), builder.kind(kind)];
        for _ in 0..2 {
            let run = builder.run(Run::default());
            let process = builder.process(Process { run, ..Process::default() });
            let threads: Vec<_> =
                (0..70).map(|_| builder.thread(Thread { process, ..Thread::default() })).collect();
            for step in 0..3000usize {
                let (time, thread) = ((step + step * step % 1499) as Time / 4, threads[step * 31 % 70]);
                builder.event(kinds[step % 5 / 4], Event { time, thread, ..Event::default() });
            }
        }
        builder.finish().unwrap()
    }

    #[test]
    fn steps_either_way_give_the_order_that_sorting_does() {
        let (experiment, kinds) = (untidy(), [KindId(0), KindId(1)]);
        let sequence = Sequence::new(&experiment, &kinds);
        let sorted = Profile::new(&experiment, Default::default()).events(&experiment, &kinds, usize::MAX);
        assert_eq!(sorted.len(), 6000);
        for thread in [None, Some(ThreadId(3))] {
            let owner =
                |event: &SelectedEvent| experiment.events[event.kind.index()].threads[event.index as usize];
            let passes = |event: SelectedEvent| !event.index.is_multiple_of(7);
            let is_wanted =
                |event: &&SelectedEvent| passes(**event) && thread.is_none_or(|it| it == owner(event));
            let mut expected: Vec<_> = sorted.iter().filter(is_wanted).copied().collect();
            for direction in [Direction::Forward, Direction::Backward] {
                let next = |from| sequence.find(&experiment, (from, direction), thread, passes);
                assert_eq!(
                    std::iter::successors(next(None), |&at| next(Some(at))).collect::<Vec<_>>(),
                    expected
                );
                expected.reverse();
            }
        }
    }
}
