//! What a dlet declares, evaluated: enough to show a kind's events without the dlet language.
//!
//! These types are the file format. A change to one needs a new format version and a migration.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// One kind of event. Each event has a value in each of `columns` columns.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Kind {
    pub name: String,
    pub description: String,
    /// The text of the dlet that declared it; empty for imported data.
    pub dlet: String,
    pub shape: Shape,
    /// Whether each event stands for a share of the cost, so that totals are estimates.
    pub sampled: bool,
    pub columns: u32,
    pub fields: Vec<Field>,
    /// The first is the one to show by default. Kinds that name the same metric add up.
    pub metrics: Vec<Metric>,
    pub lane: Lane,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Shape {
    /// Happens at its time.
    Point,
    /// Lasts for its duration. A time range clips its metrics of [`Unit::Ns`] in proportion; the others
    /// count where it starts. An open one is written in pieces.
    Interval,
    /// Starts at its time and may be ended later. Within a run, starts come in order of time, and so do ends.
    Lifetime,
    /// A total up to its time, since the one before. A stack of one location holds that location's own
    /// cost; a stack of two holds what passes along that edge, callees included.
    Aggregate,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Field {
    pub name: String,
    pub form: Form,
    pub column: u32,
}

/// What a column's integers stand for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Form {
    Number(Unit),
    Address,
    /// 0 or 1.
    Flag,
    /// A [`TextId`](crate::TextId).
    Text,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Unit {
    /// A time, in nanoseconds.
    Ns,
    /// A size.
    Bytes,
    /// A plain number.
    Count,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Metric {
    pub name: String,
    pub description: String,
    pub unit: Unit,
    /// Holds each event's value. Fields and metrics may share a column.
    pub column: u32,
    pub over: Over,
}

/// Which events a metric sums. All but `All` are for [`Shape::Lifetime`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Over {
    /// Every event.
    #[default]
    All,
    /// Those never ended.
    Leaked,
    /// Those live when their process's sum was at its highest within the selection.
    Peak,
}

/// How the kind looks on the timeline.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Lane {
    pub picture: Picture,
    /// A field's name; by function if there is none.
    pub color_by: Option<String>,
    /// The metric that gives the height; the first if there is none.
    pub height: Option<String>,
    pub per_thread: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Picture {
    /// A bar for the metric's sum in each stretch of time.
    #[default]
    Bars,
    /// Each event's stack, a bar a frame.
    Stacks,
    /// Each interval from its start to its end.
    Spans,
    /// The sum of what is live.
    Level,
}
