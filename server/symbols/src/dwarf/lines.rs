//! One unit's line table.

use std::ops::Range;

use super::units::UnitRef;
use crate::spans::Spans;

pub struct Lines {
    rows: Vec<(u64, Position)>,
    /// Runs of contiguous code, each with its part of `rows`.
    sequences: Spans<Range<usize>>,
}

/// A line in one of the unit's files. Line 0 stands for none.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Position {
    pub file: u32,
    pub line: u32,
}

/// How many rows to each side of an address still count as near it.
const NEARBY: usize = 16;

impl Lines {
    pub fn read(unit: UnitRef<'_>, code: &Range<u64>) -> Self {
        let (mut rows, mut sequences) = (Vec::<(u64, Position)>::new(), Vec::new());
        let mut first = 0;
        if let Some(mut program) = unit.line_program.clone().map(gimli::IncompleteLineProgram::rows) {
            while let Ok(Some((_, row))) = program.next_row() {
                // Of several rows for one address, the last describes the instruction.
                if rows[first..].last().is_some_and(|&(address, _)| address == row.address()) {
                    rows.pop();
                }
                if !row.end_sequence() {
                    rows.push((
                        row.address(),
                        Position::new(row.file_index(), row.line().map_or(0, u64::from)),
                    ));
                    continue;
                }
                match rows.get(first) {
                    Some(&(start, _)) if code.contains(&start) => {
                        sequences.push((start..row.address(), first..rows.len()));
                        first = rows.len();
                    }
                    _ => rows.truncate(first),
                }
            }
        }
        Self { rows, sequences: Spans::new(sequences) }
    }

    /// `address` and its position, then the rows before it, nearest first, then those after it.
    /// Empty if the table does not cover the address.
    pub fn around(&self, address: u64) -> impl Iterator<Item = (u64, Position)> {
        let rows =
            self.sequences.holding(address).next().map_or(&[][..], |span| &self.rows[span.value.clone()]);
        let (before, after) = rows.split_at(rows.partition_point(|&(start, _)| start <= address));
        let own = before.last().map(|&(_, position)| (address, position));
        own.into_iter().chain(before.iter().rev().take(NEARBY).chain(after.iter().take(NEARBY)).copied())
    }
}

impl Position {
    pub fn new(file: u64, line: u64) -> Self {
        match (file.try_into(), line.try_into()) {
            (Ok(file), Ok(line)) => Self { file, line },
            _ => Self { file: 0, line: 0 },
        }
    }
}
