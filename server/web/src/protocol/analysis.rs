//! Tables, functions and the pictures of calls. Costs without a metric's name are of the chosen metric.

use serde::{Deserialize, Serialize};
use ts_rs::TS;

#[derive(Serialize, TS)]
pub struct Cost {
    pub text: String,
    pub percent: String,
    /// From 0 to 1.
    pub share: f32,
}

/// One metric of one function or row.
#[derive(Serialize, TS)]
pub struct Figures {
    pub metric: String,
    pub own: Option<Cost>,
    pub total: Cost,
}

#[derive(Clone, Deserialize, Serialize, TS)]
pub struct Place {
    pub file: u32,
    /// From 1, in the recorded text.
    pub line: u32,
    pub path: String,
}

#[derive(Serialize, TS)]
pub struct Function {
    pub key: u64,
    pub name: String,
    /// Its path; empty for a row such as `<truncated>`.
    pub module: String,
    pub place: Option<Place>,
}

#[derive(Clone, PartialEq, Deserialize, TS)]
#[serde(tag = "of", rename_all = "camelCase")]
pub enum Contents {
    Functions,
    Lines,
    Threads,
    Processes,
    Groups { field: String },
    Tree { upward: bool, opened: Vec<u64>, closed: Vec<u64> },
    Source { file: u32 },
    Disassembly { function: u64 },
}

#[derive(Deserialize, TS)]
pub struct TableQuery {
    pub contents: Contents,
    /// By name. The chosen metric is always among the columns.
    pub metrics: Vec<String>,
    /// Trees and listings keep their own order.
    pub sort: Option<Sort>,
    pub search: String,
    pub offset: usize,
    pub limit: usize,
    /// The id of a row whose position is wanted.
    pub find: Option<u64>,
}

#[derive(Clone, Deserialize, Serialize, TS)]
pub struct Sort {
    /// `name`, `note` or a column's key.
    pub column: String,
    pub descending: bool,
}

#[derive(Serialize, TS)]
pub struct Table {
    pub columns: Vec<Column>,
    pub sort: Option<Sort>,
    pub count: usize,
    pub offset: usize,
    pub rows: Vec<Row>,
    /// Of the row that was to be found; failing that, of a listing's costliest.
    pub found: Option<usize>,
    /// What a listing is of, or why there is none.
    pub caption: Option<String>,
}

#[derive(Serialize, TS)]
pub struct Column {
    pub key: String,
    pub metric: String,
    pub part: Part,
}

#[derive(Clone, Copy, PartialEq, Serialize, TS)]
pub enum Part {
    #[serde(rename = "self")]
    Own,
    #[serde(rename = "total")]
    Total,
    #[serde(rename = "per call")]
    PerCall,
}

#[derive(Serialize, TS)]
pub struct Row {
    /// 0 for `<Total>`.
    pub id: u64,
    pub name: String,
    pub note: String,
    pub function: Option<Function>,
    pub place: Option<Place>,
    pub depth: usize,
    pub open: Option<bool>,
    /// One for each column.
    pub costs: Vec<Option<Cost>>,
}

#[derive(Deserialize, TS)]
pub struct RowQuery {
    pub contents: Contents,
    pub search: String,
    pub id: u64,
}

#[derive(Deserialize, TS)]
pub struct FunctionQuery {
    pub key: u64,
    /// The percentage of its cost that the projection takes away.
    pub saving: u8,
}

#[derive(Serialize, TS)]
pub struct FunctionDetails {
    pub function: Function,
    pub figures: Vec<Figures>,
    pub own: Cost,
    pub total: Cost,
    /// The costliest first, each placed at the call. A caller with key 0 is `<Total>`.
    pub callers: Vec<Call>,
    /// The costliest first, each placed at its declaration.
    pub callees: Vec<Call>,
    /// What the run would save and what it would come to, for a saving on the total and on the own cost.
    pub projections: [(Cost, Cost); 2],
}

#[derive(Serialize, TS)]
pub struct Call {
    pub function: Function,
    pub cost: Cost,
}

#[derive(Deserialize, TS)]
pub struct FlameQuery {
    /// The functions' keys, from a root to the bar that fills the width.
    pub zoom: Vec<u64>,
    pub width: u16,
    pub search: String,
}

#[derive(Serialize, TS)]
pub struct Flame {
    pub functions: Vec<Function>,
    /// In depth-first order.
    pub bars: Vec<Bar>,
    pub total: Cost,
    pub matched: Cost,
}

#[derive(Serialize, TS)]
pub struct Bar {
    pub function: usize,
    /// 1 for a root.
    pub depth: usize,
    /// Parts of the width.
    pub left: f32,
    pub width: f32,
    /// `42% 1.3s`.
    pub total: String,
    pub own: String,
    pub change: Option<super::Change>,
}

#[derive(Deserialize, TS)]
pub struct GraphQuery {
    pub expanded: Vec<u64>,
    pub hidden: Vec<u64>,
}

#[derive(Serialize, TS)]
pub struct Graph {
    pub nodes: Vec<Node>,
    pub edges: Vec<Edge>,
}

#[derive(Serialize, TS)]
pub struct Node {
    pub function: Function,
    pub change: Option<super::Change>,
    pub own: Cost,
    pub total: Cost,
}

#[derive(Serialize, TS)]
pub struct Edge {
    pub caller: u64,
    pub callee: u64,
    pub cost: Cost,
    pub bridged: bool,
    pub critical: bool,
}
