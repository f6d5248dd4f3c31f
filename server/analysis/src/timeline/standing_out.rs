//! What must not be lost among a timeline's bulk: rare values that the user looks for, and the program's own
//! threads among a runtime's.

use std::ops::Range;

use dlight_experiment::{Experiment, Picture, rows};

use super::source::{Key, Source};
use super::track::Track;
use super::{LaneId, Strip, Tile, Timeline, Viewport};
use crate::{FieldValue, Profile};

/// Pixels.
const MARK: (u16, u16) = (2, 6);
/// How many events one picture or one click looks through.
const SEARCH_LIMIT: usize = 1 << 20;

impl Timeline {
    /// Marks the foot of a lane of bars wherever an event has one of these labels, however small its share.
    pub fn mark(
        &mut self,
        (experiment, profile): (&Experiment, &Profile),
        (lane, view): (LaneId, Viewport),
        labels: &[String],
        strip: &mut Strip,
    ) -> Option<()> {
        let (track, source) = self.track(experiment, profile, lane)?;
        (source.kind.lane.picture == Picture::Bars && !strip.tiles.is_empty()).then_some(())?;
        let within = track.position(&source, view.from)..track.position(&source, view.to);
        let scale = f64::from(view.width) / (view.to - view.from) as f64;
        for label in labels {
            let mut places: Vec<_> = bearing(track, &source, within.clone(), label)
                .map(|position| ((source.time(track.order[position]) - view.from) as f64 * scale) as u16)
                .map(|x| (x / MARK.0 * MARK.0).min(view.width.saturating_sub(MARK.0)))
                .collect();
            places.dedup();
            let (width, height) = (MARK.0.min(view.width), MARK.1.min(view.height));
            let number = strip.labels.len() as u32;
            strip.labels.extend(places.first().map(|_| label.clone()));
            strip.tiles.extend(places.into_iter().map(|x| Tile { x, width, y: 0, height, label: number }));
        }
        Some(())
    }

    /// Whether the lane is of a thread that works for a runtime, such as a collector's.
    pub fn is_runtimes(&self, experiment: &Experiment, lane: LaneId) -> bool {
        let is_runtimes = |&event: &u32| {
            let stack = experiment.events[lane.kind.index()].stacks[event as usize];
            let root = experiment.locations[experiment.walk(stack).last()?].frames.first()?;
            let name = &experiment.functions[root.function].name;
            (name != rows::UNSAMPLED).then(|| name.starts_with(rows::RUNTIME))
        };
        let track = self.kinds.get(lane.kind.index()).zip(lane.thread);
        let track = track.and_then(|(kind, thread)| kind.tracks.get(thread.index()));
        let order = track.map_or(&[][..], |track| &track.order);
        let parts = order.chunks(order.len().div_ceil(8).max(1));
        let votes: Vec<_> = parts.filter_map(|part| part.iter().take(8).find_map(is_runtimes)).collect();
        2 * votes.iter().filter(|vote| **vote).count() > votes.len()
    }
}

/// The positions of the events that are coloured by this text.
pub fn bearing<'a>(
    track: &'a Track,
    source: &'a Source,
    within: Range<usize>,
    label: &'a str,
) -> impl Iterator<Item = usize> + 'a {
    let within = if source.kind.lane.color_by.is_some() { within } else { 0..0 };
    let stride = within.len().div_ceil(SEARCH_LIMIT).max(1);
    within
        .step_by(stride)
        .filter(move |&position| source.key(track.order[position]) == Key::Value(FieldValue::Text(label)))
}
