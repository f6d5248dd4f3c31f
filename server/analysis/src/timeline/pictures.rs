//! Draws a lane as rectangles, whose number depends on its size in pixels and not on its events.

use std::cmp::Reverse;

use dlight_experiment::{Picture, Time};
use foldhash::HashMap;

use super::level::Levels;
use super::source::{Key, Source};
use super::track::Track;
use crate::{SymbolId, format};

/// A stretch of time, and the pixels that it is drawn on.
#[derive(Clone, Copy, Debug)]
pub struct Viewport {
    pub from: Time,
    pub to: Time,
    pub width: u16,
    pub height: u16,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Strip {
    /// In the order in which to paint them.
    pub tiles: Vec<Tile>,
    pub labels: Vec<String>,
    /// What the whole height stands for, where the height is a quantity.
    pub scale: Option<String>,
}

/// In pixels, from the lower left corner.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Tile {
    pub x: u16,
    pub width: u16,
    pub y: u16,
    pub height: u16,
    /// Among the strip's.
    pub label: u32,
}

/// Pixels.
const COLUMN: f64 = 2.0;
const STACK_COLUMN: f64 = 3.0;
const ROW_HEIGHTS: (u16, u16) = (3, 17);
/// How many of a column's events decide its colours. Its height is exact.
const PROBES: usize = 6;
const COLOURS_IN_A_COLUMN: usize = 4;

pub fn draw(track: &Track, source: &Source, view: Viewport) -> Strip {
    if view.from >= view.to || view.width == 0 || view.height == 0 {
        return Strip::default();
    }
    let mut canvas = Canvas::new(track, source, view);
    // Samples of states that flicker read better as each column's shares.
    let most = usize::from(view.width) / if source.kind.sampled { 4 } else { 1 };
    let is_sparse = canvas.starts[canvas.starts.len() - 1] - canvas.starts[0] <= most;
    match (source.kind.lane.picture, &track.levels) {
        (Picture::Stacks, _) => canvas.stacks(),
        (Picture::Spans, _) if is_sparse => canvas.spans(),
        (_, Some(levels)) => canvas.level(levels),
        _ => canvas.bars(),
    }
    canvas.strip
}

struct Canvas<'a> {
    track: &'a Track,
    source: &'a Source<'a>,
    view: Viewport,
    /// When each column starts, and the last ends. They are multiples of a column's duration, so that
    /// panning moves the picture without changing it.
    edges: Vec<Time>,
    /// For each edge, the position of the first event from then on.
    starts: Vec<usize>,
    labels: HashMap<Key<'a>, u32>,
    strip: Strip,
}

impl<'a> Canvas<'a> {
    fn new(track: &'a Track, source: &'a Source<'a>, view: Viewport) -> Self {
        let column = if source.kind.lane.picture == Picture::Stacks { STACK_COLUMN } else { COLUMN };
        let step = ((view.to - view.from) as f64 / f64::from(view.width) * column).max(1.0);
        let columns = (view.from as f64 / step) as u64..=(view.to as f64 / step).ceil() as u64;
        let edges: Vec<_> = columns.map(|column| (column as f64 * step) as Time).collect();
        let starts = edges.iter().map(|&edge| track.position(source, edge)).collect();
        Self { track, source, view, edges, starts, labels: HashMap::default(), strip: Strip::default() }
    }

    /// Each column shows the stack of an event near its middle.
    fn stacks(&mut self) {
        let (order, source) = (&self.track.order, self.source);
        let mut columns: Vec<(usize, u32, Vec<_>)> = vec![];
        for column in 0..self.edges.len() - 1 {
            let (start, end) = (self.starts[column], self.starts[column + 1]);
            let middle = self.edges[column].midpoint(self.edges[column + 1]);
            let here =
                if end - start > PROBES { start.midpoint(end) } else { self.track.position(source, middle) };
            let covers = |position: usize| {
                let (from, to) = source.extent(*order.get(position)?);
                (from..=to).contains(&middle).then_some(position)
            };
            let within = (start < end).then(|| here.min(end - 1));
            if let Some(position) = covers(here).or(within).or_else(|| covers(here.checked_sub(1)?)) {
                let functions = match columns.last() {
                    Some((_, event, functions)) if *event == order[position] => functions.clone(),
                    _ => source.functions(order[position]).collect(),
                };
                columns.push((column, order[position], functions));
            }
        }

        // Events from all over the lane have a say, so that rows keep their height while panning.
        let probes = order.iter().step_by(order.len() / 64 + 1);
        let probes: Vec<Vec<_>> = probes.map(|&event| source.functions(event).collect()).collect();
        let depths = columns.iter().map(|(.., functions)| functions).chain(&probes).map(Vec::len);
        let deepest = depths.max().unwrap_or(1);
        // Where stacks do not fit, the outer frames that nearly all share give way first.
        let excess = deepest.saturating_sub((self.view.height / ROW_HEIGHTS.0).into());
        let trunk = trunk(&probes, excess);
        let row = (usize::from(self.view.height) / deepest.max(1)) as u16;
        let row = row.clamp(ROW_HEIGHTS.0, ROW_HEIGHTS.1);
        // The tiles of the column before, from the root.
        let mut open: Vec<usize> = vec![];
        for (column, _, functions) in columns {
            let (x, right) = (self.x(self.edges[column]), self.x(self.edges[column + 1]));
            let functions =
                functions.strip_prefix(trunk).filter(|rest| !rest.is_empty()).unwrap_or(&functions);
            let depth = functions.len().min(self.view.height.div_ceil(row).into());
            open.truncate(depth);
            for (level, &function) in functions[..depth].iter().enumerate() {
                let label = self.label(Key::Function(function));
                match open.get(level).map(|&tile| &mut self.strip.tiles[tile]) {
                    Some(tile) if tile.label == label && tile.x + tile.width == x => {
                        tile.width = right - tile.x
                    }
                    _ => {
                        open.truncate(level);
                        open.push(self.strip.tiles.len());
                        self.strip.tiles.push(Tile {
                            x,
                            width: right - x,
                            y: level as u16 * row,
                            height: row,
                            label,
                        });
                    }
                }
            }
        }
    }

    /// Every interval by itself; those that overlap go in rows.
    fn spans(&mut self) {
        let (track, source) = (self.track, self.source);
        let within = self.starts[0]..self.starts[self.starts.len() - 1];
        let most_rows = usize::from(self.view.height / ROW_HEIGHTS.0).max(1);
        let (mut free_from, mut placed) = (vec![], vec![]);
        for position in track.open_at(source, self.edges[0], within.start).chain(within) {
            let event = track.order[position];
            let (start, end) = source.extent(event);
            let free = free_from.iter().position(|&free| free <= start);
            if let Some(row) = free.or((free_from.len() < most_rows).then_some(free_from.len())) {
                free_from.resize(free_from.len().max(row + 1), 0);
                free_from[row] = end;
                placed.push((row as u16, event, start, end));
            }
        }
        let height = self.view.height / free_from.len().max(1) as u16;
        // Samples tile a thread's life, and a short one must not look longer; a traced call must be seen.
        let narrowest = if source.kind.sampled { 0 } else { COLUMN as u16 };
        for (row, event, start, end) in placed {
            if end >= self.view.from && start < self.view.to {
                let (x, label) = (self.x(start), self.label(source.key(event)));
                self.add(Tile { x, width: (self.x(end) - x).max(narrowest), y: row * height, height, label });
            }
        }
    }

    /// The height's sum in each column. An interval that is longer than a column is spread over its time.
    fn bars(&mut self) {
        let (track, source) = (self.track, self.source);
        let count = self.edges.len() - 1;
        let sums: Vec<_> = self.starts.iter().map(|&start| track.sum_before(source, start)).collect();
        let mut short: Vec<_> = sums.windows(2).map(|pair| pair[1].wrapping_sub(pair[0]) as f64).collect();
        let mut columns = vec![vec![]; count];

        let column_of = |edges: &[Time], time| edges.partition_point(|&edge| edge <= time).saturating_sub(1);
        let step = (self.edges[count] - self.edges[0]) / count.max(1) as Time;
        let open = track.open_at(source, self.edges[0], self.starts[0]);
        for position in open.chain(track.longer_than(source, step, self.starts[0]..self.starts[count])) {
            let event = track.order[position];
            let (start, duration, height) =
                (source.time(event), source.duration(event), source.height(event) as f64);
            let (first, label) = (column_of(&self.edges, start), self.label(source.key(event)));
            if position >= self.starts[0] {
                short[first] -= height;
            }
            for column in (first..count).take_while(|&column| self.edges[column] < start + duration) {
                let overlap = self.edges[column + 1].min(start + duration) - self.edges[column].max(start);
                add_share(&mut columns[column], label, height * overlap as f64 / duration as f64);
            }
        }
        for (column, shares) in columns.iter_mut().enumerate() {
            let events = &track.order[self.starts[column]..self.starts[column + 1]];
            let probes = events.iter().step_by(events.len().div_ceil(PROBES).max(1)).copied();
            let mut probes: Vec<_> = probes.filter(|&event| source.duration(event) <= step).collect();
            probes.extend(events.first().filter(|_| probes.is_empty() && short[column] > 0.0));
            let weight = |event: u32| source.height(event) as f64 + 1.0;
            let probed: f64 = probes.iter().map(|&event| weight(event)).sum();
            for event in probes {
                add_share(shares, self.label(source.key(event)), short[column] * weight(event) / probed);
            }
        }
        // A thread is always in one state or another, so its columns differ in colour and not in height.
        let lane = &source.kind.lane;
        let is_states = source.kind.sampled && lane.per_thread && lane.picture == Picture::Spans;
        if is_states {
            for shares in &mut columns {
                let sum = shares.iter().map(|(_, share)| share).sum::<f64>().max(1.0);
                shares.iter_mut().for_each(|(_, share)| *share /= sum);
            }
        }
        let most = self.pile(columns);
        if !is_states {
            let per = format::value(step as i64, dlight_experiment::Unit::Ns);
            self.strip.scale = Some(format!("{} per {per}", format::value(most as i64, source.unit)));
        }
    }

    /// The highest level in each column, so that no peak is lost between pixels.
    fn level(&mut self, levels: &Levels) {
        let (label, mut gone) = (self.label(Key::Kind), 0);
        let columns = (0..self.edges.len() - 1).map(|column| {
            gone = levels.ended_by(self.source, gone, self.edges[column].saturating_sub(1));
            let started = self.track.sum_before(self.source, self.starts[column]);
            let entry = started.wrapping_sub(levels.freed(self.source, gone));
            let highest = entry.max(levels.highest(self.starts[column]..self.starts[column + 1]));
            if highest > 0 { vec![(label, highest as f64)] } else { vec![] }
        });
        let most = self.pile(columns.collect());
        self.strip.scale = Some(format::value(most as i64, self.source.unit));
    }

    /// Piles up each column's shares, with the highest pile filling the lane. Returns that pile's sum.
    fn pile(&mut self, columns: Vec<Vec<(u32, f64)>>) -> f64 {
        let sum = |shares: &[(u32, f64)]| shares.iter().map(|(_, share)| share.max(0.0)).sum::<f64>();
        let most = columns.iter().map(|shares| sum(shares)).fold(1.0, f64::max);
        for (column, mut shares) in columns.into_iter().enumerate() {
            let top = (sum(&shares) / most * f64::from(self.view.height)).max(COLUMN);
            shares.sort_by(|a, b| b.1.total_cmp(&a.1));
            shares.truncate(COLOURS_IN_A_COLUMN);
            shares.sort_by_key(|&(label, _)| Reverse(&self.strip.labels[label as usize]));
            let (x, right) = (self.x(self.edges[column]), self.x(self.edges[column + 1]));
            let (whole, mut below, mut y) = (sum(&shares), 0.0, 0);
            for (label, share) in shares {
                below += share.max(0.0);
                let reach = if whole > 0.0 { top * below / whole } else { top }.round() as u16;
                self.add(Tile { x, width: right - x, y, height: reach.saturating_sub(y), label });
                y = reach;
            }
        }
        most
    }

    /// Widens the last tile instead, where that comes to the same.
    fn add(&mut self, tile: Tile) {
        match self.strip.tiles.last_mut() {
            _ if tile.width == 0 || tile.height == 0 => {}
            Some(last)
                if (last.y, last.height, last.label) == (tile.y, tile.height, tile.label)
                    && (last.x..=last.x + last.width).contains(&tile.x) =>
            {
                last.width = last.width.max(tile.x + tile.width - last.x);
            }
            _ => self.strip.tiles.push(tile),
        }
    }

    fn x(&self, time: Time) -> u16 {
        let Viewport { from, to, width, .. } = self.view;
        ((time.clamp(from, to) - from) as f64 / (to - from) as f64 * f64::from(width)).round() as u16
    }

    fn label(&mut self, key: Key<'a>) -> u32 {
        *self.labels.entry(key).or_insert_with(|| {
            self.strip.labels.push(self.source.label(key));
            self.strip.labels.len() as u32 - 1
        })
    }
}

/// The outer frames that four in five of the stacks share, less the innermost of them, and at most `limit`.
fn trunk(stacks: &[Vec<SymbolId>], limit: usize) -> &[SymbolId] {
    let Some(typical) = stacks.iter().max_by_key(|stack| stack.len()) else { return &[] };
    let is_shared = |&depth: &usize| {
        stacks.iter().filter(|stack| stack.starts_with(&typical[..=depth])).count() * 5 >= stacks.len() * 4
    };
    &typical[..(1..typical.len().min(limit + 1)).take_while(is_shared).count()]
}

fn add_share(shares: &mut Vec<(u32, f64)>, label: u32, share: f64) {
    const MOST: usize = 16;
    match shares.iter().position(|(known, _)| *known == label) {
        Some(known) => shares[known].1 += share,
        None if shares.len() < MOST => shares.push((label, share)),
        None => shares[label as usize % MOST].1 += share,
    }
}
