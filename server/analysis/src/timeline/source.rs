//! A kind's events as its lane reads them: their times, heights and labels.

use std::fmt;

use dlight_experiment::{Column, Events, Experiment, Field, Kind, Metric, Shape, Time, Unit};

use super::LaneId;
use crate::{FieldValue, Profile, SymbolId, format};

pub struct Source<'a> {
    pub kind: &'a Kind,
    pub events: &'a Events,
    pub unit: Unit,
    lane: LaneId,
    is_sieved: bool,
    experiment: &'a Experiment,
    profile: &'a Profile,
    heights: Option<&'a Column>,
    color_by: Option<&'a Field>,
}

/// What a tile is coloured by.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Key<'a> {
    Function(SymbolId),
    Value(FieldValue<'a>),
    Kind,
}

impl<'a> Source<'a> {
    pub fn new(experiment: &'a Experiment, profile: &'a Profile, lane: LaneId, is_sieved: bool) -> Self {
        let (kind, events) = (&experiment.kinds[lane.kind], &experiment.events[lane.kind.index()]);
        let metric = lane_metric(kind);
        Self {
            kind,
            events,
            lane,
            is_sieved,
            unit: metric.map_or(Unit::Count, |metric| metric.unit),
            experiment,
            profile,
            heights: metric.map(|metric| &events.columns[metric.column as usize]),
            color_by: kind.fields.iter().find(|field| kind.lane.color_by.as_ref() == Some(&field.name)),
        }
    }

    #[inline]
    pub fn time(&self, event: u32) -> Time {
        self.events.times[event as usize]
    }

    #[inline]
    pub fn duration(&self, event: u32) -> Time {
        if self.kind.shape == Shape::Interval { self.events.durations.get(event as usize) as Time } else { 0 }
    }

    #[inline]
    pub fn height(&self, event: u32) -> i64 {
        self.heights.map_or(1, |heights| heights.get(event as usize).max(0))
    }

    /// A sample of time stands for the time before it.
    pub fn extent(&self, event: u32) -> (Time, Time) {
        let time = self.time(event);
        match self.kind.shape {
            Shape::Point if self.kind.sampled && self.unit == Unit::Ns => {
                (time.saturating_sub(self.height(event) as Time), time)
            }
            _ => (time, time + self.duration(event)),
        }
    }

    pub fn is_in_lane(&self, event: u32) -> bool {
        self.lane.thread.is_none_or(|thread| thread == self.events.threads[event as usize])
            && (!self.is_sieved || super::passes(self.profile, self.events, event as usize))
    }

    /// From the root.
    pub fn functions(&self, event: u32) -> impl DoubleEndedIterator<Item = SymbolId> + use<> {
        let frames = self.profile.frames(self.experiment, self.events.stacks[event as usize]);
        frames.into_iter().map(|(function, _)| function)
    }

    pub fn key(&self, event: u32) -> Key<'a> {
        match self.color_by {
            Some(field) => Key::Value(FieldValue::of(self.experiment, self.events, field, event as usize)),
            None => self.functions(event).next_back().map_or(Key::Kind, Key::Function),
        }
    }

    pub fn label(&self, key: Key) -> String {
        match key {
            Key::Function(function) => self.profile.symbol(function).name.clone(),
            Key::Value(value) => value.to_string(),
            Key::Kind => self.kind.name.clone(),
        }
    }

    /// Whether the event or one of its frames has this label.
    pub fn bears(&self, event: u32, label: &str) -> bool {
        self.label(self.key(event)) == label
            || self.functions(event).any(|function| self.profile.symbol(function).name == label)
    }
}

/// The metric that gives the height in the kind's lane.
pub fn lane_metric(kind: &Kind) -> Option<&Metric> {
    let named = kind.metrics.iter().find(|metric| kind.lane.height.as_ref() == Some(&metric.name));
    named.or(kind.metrics.first())
}

impl fmt::Display for FieldValue<'_> {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match *self {
            Self::Number(value, unit) => out.write_str(&format::value(value, unit)),
            Self::Address(address) => write!(out, "{address:#x}"),
            Self::Flag(flag) => write!(out, "{flag}"),
            Self::Text(text) => out.write_str(text),
        }
    }
}
