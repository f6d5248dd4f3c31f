//! Lanes, their pictures and their events.

use serde::{Deserialize, Serialize};
use ts_rs::TS;

use super::Function;

#[derive(Serialize, TS)]
pub struct Lanes {
    /// The instruments that have one lane for all threads.
    pub shared: Vec<u32>,
    pub threads: Vec<ThreadLanes>,
}

#[derive(Serialize, TS)]
pub struct ThreadLanes {
    pub id: u32,
    pub tid: u32,
    pub name: String,
    pub pid: u32,
    pub process: String,
    /// From 1, where there are several.
    pub run: Option<u32>,
    pub instruments: Vec<u32>,
}

#[derive(Clone, Copy, Deserialize, Serialize, TS)]
pub struct LaneRef {
    pub instrument: u32,
    pub thread: Option<u32>,
}

#[derive(Deserialize, TS)]
pub struct StripQuery {
    pub lane: LaneRef,
    pub from: u64,
    pub to: u64,
    pub width: u16,
    pub height: u16,
    /// The labels that the user has given a colour of their own.
    #[serde(default)]
    pub chosen: Vec<String>,
}

#[derive(Serialize, TS)]
pub struct Strip {
    /// Base64 of five 16-bit numbers for each: x, width, y from the bottom, height and label. As JSON
    /// numbers they took longer to write than to draw.
    pub tiles: String,
    pub labels: Vec<String>,
    pub scale: Option<String>,
}

#[derive(Deserialize, TS)]
pub struct EventQuery {
    pub lane: LaneRef,
    pub seek: Seek,
}

#[derive(Serialize, TS)]
pub struct Picked {
    /// Grows with each event that is picked.
    pub turn: u32,
    pub lane: LaneRef,
    pub event: u32,
}

#[derive(Deserialize, TS)]
#[serde(untagged)]
pub enum Seek {
    Near { time: u64, slack: u64, label: Option<String> },
    From { event: u32, steps: i32 },
}

#[derive(Serialize, TS)]
#[serde(rename_all = "camelCase")]
pub struct EventDetails {
    pub lane: LaneRef,
    pub event: u32,
    pub position: usize,
    pub lane_length: usize,
    pub time: u64,
    pub extent: (u64, u64),
    pub thread: String,
    pub fields: Vec<(String, String)>,
    /// Innermost first, each placed at the line that it was running.
    pub stack: Vec<Function>,
    /// Of the outer frames, where the stack is too deep to send whole.
    pub omitted: usize,
}
