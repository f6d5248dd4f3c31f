//! A view's rows, before any format.

use std::borrow::Cow;

use dlight_analysis::FieldValue;
use dlight_experiment::{Time, Unit};

pub struct Sheet<'a> {
    pub labels: Vec<Label>,
    pub costs: Vec<CostColumn>,
    pub rows: Box<dyn Iterator<Item = Row<'a>> + 'a>,
    /// A line above a table.
    pub title: Option<String>,
    /// What a table says that it left out.
    pub omitted: Option<String>,
}

/// A column that says what a row is about.
pub struct Label {
    pub key: String,
    pub role: Role,
}

/// What a table makes of a label. Other formats treat all alike.
#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Plain,
    /// Loses its end when it is too long.
    Name,
    Function,
    /// Loses its start when it is too long.
    Trail,
    /// Shown where there is no file.
    Module,
    /// Shown with the line that follows it.
    File,
    FileLine,
    /// Indents the function.
    Depth,
}

#[derive(Clone)]
pub struct CostColumn {
    pub key: String,
    pub metric: usize,
    pub is_own: bool,
    /// Whether a narrow table may leave it out.
    pub is_optional: bool,
    /// Whether a row without any was not measured, and so has no figure.
    pub is_unknown_at_zero: bool,
}

#[derive(Default)]
pub struct Row<'a> {
    /// One for each label.
    pub cells: Vec<Cell<'a>>,
    /// By metric. Either may be empty, for no cost.
    pub own: Cow<'a, [i64]>,
    pub total: Cow<'a, [i64]>,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Cell<'a> {
    Empty,
    Text(Cow<'a, str>),
    /// An id, a line number or a depth.
    Whole(u64),
    Nanoseconds(i64),
    Bytes(i64),
    Count(i64),
    Moment(Time),
    Address(u64),
    Flag(bool),
}

impl<'a> Sheet<'a> {
    pub fn new(labels: Vec<Label>, costs: Vec<CostColumn>, rows: impl Iterator<Item = Row<'a>> + 'a) -> Self {
        Self { labels, costs, rows: Box::new(rows), title: None, omitted: None }
    }
}

pub fn labels(columns: &[(&str, Role)]) -> Vec<Label> {
    columns.iter().map(|&(key, role)| Label { key: key.to_owned(), role }).collect()
}

impl CostColumn {
    pub fn pick(&self, own: &[i64], total: &[i64]) -> i64 {
        (if self.is_own { own } else { total }).get(self.metric).copied().unwrap_or(0)
    }
}

impl Row<'_> {
    pub fn cost(&self, column: &CostColumn) -> i64 {
        column.pick(&self.own, &self.total)
    }
}

impl<'a> From<&'a str> for Cell<'a> {
    fn from(text: &'a str) -> Self {
        Self::Text(text.into())
    }
}

impl From<u32> for Cell<'_> {
    fn from(number: u32) -> Self {
        Self::Whole(number.into())
    }
}

impl<'a> From<FieldValue<'a>> for Cell<'a> {
    fn from(value: FieldValue<'a>) -> Self {
        match value {
            FieldValue::Number(value, Unit::Ns) => Self::Nanoseconds(value),
            FieldValue::Number(value, Unit::Bytes) => Self::Bytes(value),
            FieldValue::Number(value, Unit::Count) => Self::Count(value),
            FieldValue::Address(address) => Self::Address(address),
            FieldValue::Flag(flag) => Self::Flag(flag),
            FieldValue::Text(text) => text.into(),
        }
    }
}
