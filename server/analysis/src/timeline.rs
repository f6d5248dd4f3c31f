//! Events in order of time, lane by lane: what a lane looks like at any zoom, and the way from one event
//! to the next. Runs share the time axis, each counting from its own start.

mod level;
mod pictures;
mod source;
mod standing_out;
mod track;

use dlight_experiment::{Experiment, KindId, Line, Shape, StackId, ThreadId, Time};

use self::source::Source;
use self::track::Track;
use crate::folding::{Step, Walk};
use crate::{Filter, Profile, SelectedEvent, SymbolId};
pub use pictures::{Strip, Tile, Viewport};
pub use source::lane_metric;

/// Borrows nothing, so it can be kept beside an experiment that grows. A time range leaves it alone, and
/// so does a choice of threads for the lanes of single threads: that is where the next choice is made.
#[derive(Default)]
pub struct Timeline {
    kinds: Vec<Tracks>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LaneId {
    pub kind: KindId,
    /// `None` where the kind has one lane for all threads.
    pub thread: Option<ThreadId>,
}

/// Which event of a lane is wanted.
#[derive(Clone, Copy, Debug)]
pub enum Seek<'a> {
    /// The nearest, or rather one within `slack` that is drawn with `label`.
    Near { time: Time, slack: Time, label: Option<&'a str> },
    /// So many places after this event, or before it, stopping at the lane's ends.
    From { event: u32, steps: i32 },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FoundEvent {
    pub event: SelectedEvent,
    /// In its lane, from 0.
    pub position: usize,
    pub lane_length: usize,
    /// The stretch of time that it is drawn over.
    pub extent: (Time, Time),
}

/// One kind's lanes.
#[derive(Default)]
struct Tracks {
    /// By thread, or one for all.
    tracks: Vec<Track>,
    /// How many of the kind's events have been dealt out.
    dealt: usize,
    sieve: Option<Sieve>,
}

/// All that decides which events a lane leaves out.
#[derive(PartialEq)]
struct Sieve {
    focus: Option<String>,
    threads: Vec<String>,
    processes: Vec<String>,
    known: [usize; 2],
}

impl Timeline {
    /// Catches up with the experiment and the profile's filter. The other methods take the same two.
    pub fn update(&mut self, experiment: &Experiment, profile: &Profile) {
        self.kinds.resize_with(experiment.kinds.len(), Tracks::default);
        for ((kind, events), tracks) in experiment.kinds.iter().zip(&experiment.events).zip(&mut self.kinds) {
            if kind.shape == Shape::Aggregate {
                continue;
            }
            let per_thread = kind.lane.per_thread;
            let sieve = Sieve::of(experiment, &profile.options().filter, per_thread);
            if sieve != tracks.sieve {
                *tracks = Tracks { sieve, ..Tracks::default() };
            }
            tracks.tracks.resize_with(if per_thread { experiment.threads.len() } else { 1 }, Track::default);
            for event in tracks.dealt..events.len() {
                if tracks.sieve.is_none() || passes(profile, events, event) {
                    let track = if per_thread { events.threads[event].index() } else { 0 };
                    tracks.tracks[track].push(event as u32, events.times[event]);
                }
            }
            tracks.dealt = events.len();
        }
    }

    /// Those that have events, by kind and then by thread.
    pub fn lanes(&self, experiment: &Experiment, profile: &Profile) -> Vec<LaneId> {
        let mut lanes = vec![];
        for (kind, tracks) in self.kinds.iter().enumerate().map(|(id, tracks)| (KindId::from(id), tracks)) {
            let shown = |(_, track): &(usize, &Track)| !track.order.is_empty();
            let per_thread = experiment.kinds[kind].lane.per_thread;
            if profile.tally.selection.has_kind(kind) {
                let threads = tracks.tracks.iter().enumerate().filter(shown);
                lanes.extend(threads.map(|(id, _)| LaneId { kind, thread: per_thread.then(|| id.into()) }));
            }
        }
        lanes
    }

    /// Empty for a lane that does not exist.
    pub fn strip(
        &mut self,
        experiment: &Experiment,
        profile: &Profile,
        lane: LaneId,
        view: Viewport,
    ) -> Strip {
        match self.track(experiment, profile, lane) {
            Some((track, source)) => pictures::draw(track, &source, view),
            None => Strip::default(),
        }
    }

    pub fn find(
        &mut self,
        experiment: &Experiment,
        profile: &Profile,
        lane: LaneId,
        seek: Seek,
    ) -> Option<FoundEvent> {
        let (track, source) = self.track(experiment, profile, lane)?;
        let last = track.order.len().checked_sub(1)?;
        let position = match seek {
            Seek::From { event, steps } => {
                let key = (*source.events.times.get(event as usize)?, event);
                let here = track.order.partition_point(|&other| (source.time(other), other) < key);
                here.saturating_add_signed(steps as isize).min(last)
            }
            Seek::Near { time, slack, label } => {
                const NEIGHBOURS: usize = 32;
                let here = track.position(&source, time);
                let around = here.saturating_sub(NEIGHBOURS)..=last.min(here + NEIGHBOURS);
                let reach = [time.saturating_sub(slack), time.saturating_add(slack)];
                let [from, to] = reach.map(|time| track.position(&source, time));
                let rare = label.into_iter().flat_map(|label| {
                    standing_out::bearing(track, &source, from..to, label).take(NEIGHBOURS)
                });
                around.chain(track.open_at(&source, time, here)).chain(rare).min_by_key(|&position| {
                    let event = track.order[position];
                    let (start, end) = source.extent(event);
                    let distance = start.saturating_sub(time).max(time.saturating_sub(end));
                    let is_meant = distance <= slack && label.is_some_and(|label| source.bears(event, label));
                    (!is_meant, distance, source.time(event).abs_diff(time))
                })?
            }
        };
        let index = track.order[position];
        let event = SelectedEvent { kind: lane.kind, index };
        Some(FoundEvent { event, position, lane_length: last + 1, extent: source.extent(index) })
    }

    /// The label of the lane's latest event, such as a thread's present state.
    pub fn latest(&mut self, experiment: &Experiment, profile: &Profile, lane: LaneId) -> Option<String> {
        let (track, source) = self.track(experiment, profile, lane)?;
        Some(source.label(source.key(*track.order.last()?)))
    }

    /// A track is put in order when it is first looked at, since most of a thousand never are.
    fn track<'a>(
        &mut self,
        experiment: &'a Experiment,
        profile: &'a Profile,
        lane: LaneId,
    ) -> Option<(&Track, Source<'a>)> {
        let Tracks { tracks, sieve, .. } = self.kinds.get_mut(lane.kind.index())?;
        let track = tracks.get_mut(lane.thread.map_or(0, ThreadId::index))?;
        let source = Source::new(experiment, profile, lane, sieve.is_some());
        track.settle(&source);
        Some((track, source))
    }
}

impl Profile {
    /// The frames of any stack that show, selected or not, from the root: each function and its line.
    pub fn frames(&self, experiment: &Experiment, stack: StackId) -> Vec<(SymbolId, Option<Line>)> {
        let mut locations: Vec<_> = experiment.walk(stack).collect();
        locations.reverse();
        let frame =
            |step: &Step| (SymbolId(step.symbol), self.symbols.lines.get(step.line as usize).copied());
        let (mut walk, mut frames) = (Walk::START, Vec::with_capacity(locations.len()));
        for location in locations {
            frames.extend(self.folding.steps(walk, location).iter().map(frame));
            walk = self.folding.advance(walk, location);
        }
        frames.extend(self.folding.closing_step(walk, stack == StackId::EMPTY).as_ref().map(frame));
        frames
    }
}

impl Sieve {
    fn of(experiment: &Experiment, filter: &Filter, per_thread: bool) -> Option<Self> {
        let picks_threads = !filter.threads.is_empty() || !filter.processes.is_empty();
        (filter.focus.is_some() || (picks_threads && !per_thread)).then(|| Self {
            focus: filter.focus.clone(),
            threads: filter.threads.clone(),
            processes: filter.processes.clone(),
            known: [experiment.resolved.len(), experiment.threads.len()],
        })
    }
}

fn passes(profile: &Profile, events: &dlight_experiment::Events, event: usize) -> bool {
    let window = profile.tally.selection.window(events, event);
    window.start < window.end
}
