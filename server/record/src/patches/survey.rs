//! Reads all of a module's code, to find what leads into the places that are to be patched, and unused bytes.

use std::collections::BTreeMap;
use std::ops::Range;

use dlight_symbols::{Binary, Routine};
use dlight_wire::arch::{JUMP_SIZE, MOVE_LIMIT};

use super::arch::{self, Instruction, Kind};

#[derive(Default)]
pub struct Survey {
    /// In order of their targets, which lie at or just after one of the places.
    arrivals: Vec<Arrival>,
    /// For each routine, the end of the padding after it that never runs.
    pub padded: Vec<u64>,
    /// Ends by starts.
    pub unused: BTreeMap<u64, u64>,
}

/// One way in which the code at `target` is reached, other than from the instruction before it.
pub struct Arrival {
    pub target: u64,
    /// The routine and its instruction; `None` where the way cannot be changed, as through a table.
    pub by: Option<(usize, Instruction)>,
}

const ALIGNMENT: u64 = 16;
/// A longer gap between routines may hide another.
const GAP_LIMIT: u64 = 64;
const TABLE_LIMIT: usize = 1 << 14;

impl Survey {
    /// `places` are in order.
    pub fn of(binary: &Binary, routines: &[Routine], places: &[u64]) -> Self {
        let is_near = |target: u64| {
            places[..places.partition_point(|&place| place <= target)]
                .last()
                .is_some_and(|place| target - place < MOVE_LIMIT as u64)
        };
        let mut survey = Self::default();
        let mut fixed: Vec<_> = binary.pointers().filter(|&target| is_near(target)).collect();
        // Every address that the code takes, and those of the routines that jump by a table.
        let (mut taken, mut tables) = (vec![], vec![]);
        for (index, Routine { extent, .. }) in routines.iter().enumerate() {
            let bytes = binary.bytes_at(extent.start);
            let bytes = bytes.as_deref().unwrap_or_default();
            let (code, after) = bytes.split_at(bytes.len().min((extent.end - extent.start) as usize));
            let (first_arrival, mut references) = (survey.arrivals.len(), vec![]);
            let (mut has_table, mut has_data, mut runs_on) = (false, false, true);
            for instruction in arch::decode(code, extent.start) {
                if instruction.target != 0 && is_near(instruction.target) {
                    let by = instruction.can_move.then_some((index, instruction));
                    survey.arrivals.push(Arrival { target: instruction.target, by });
                }
                references.extend((instruction.refers_to != 0).then_some(instruction.refers_to));
                has_table |= instruction.kind == Kind::Jump && instruction.target == 0;
                has_data |= instruction.kind == Kind::Invalid;
                // A call at the very end is of a function that does not return.
                runs_on = instruction.goes_on()
                    && instruction.kind != Kind::Call
                    && (runs_on || instruction.kind != Kind::Filler);
            }
            if has_data {
                survey.arrivals[first_arrival..].iter_mut().for_each(|arrival| arrival.by = None);
            }
            fixed.extend(references.iter().filter(|target| extent.contains(target) && is_near(**target)));
            tables.extend(references.iter().filter(|_| has_table).map(|&table| (table, extent)));
            taken.append(&mut references);
            let next = routines.get(index + 1).map_or(u64::MAX, |next| next.extent.start);
            let padded = if runs_on || has_data { extent.end } else { padding_end(after, extent.end, next) };
            survey.padded.push(padded);
            // A function shorter than a jump needs the start of its own padding.
            let spare = extent.end.max(extent.start + JUMP_SIZE as u64);
            survey.unused.extend((spare + JUMP_SIZE as u64 <= padded).then_some((spare, padded)));
        }
        taken.sort_unstable();
        let is_code = |address: u64| {
            let next = routines.get(routines.partition_point(|routine| routine.extent.end <= address));
            next.is_some_and(|routine| routine.extent.contains(&address))
        };
        for (table, routine) in tables.into_iter().filter(|(table, _)| !is_code(*table)) {
            let end = taken.get(taken.partition_point(|&address| address <= table)).copied();
            let entries = table_entries(binary, table..end.unwrap_or(u64::MAX), routine);
            fixed.extend(entries.into_iter().filter(|&target| is_near(target)));
        }
        survey.arrivals.extend(fixed.into_iter().map(|target| Arrival { target, by: None }));
        survey.arrivals.sort_by_key(|arrival| arrival.target);
        survey
    }

    pub fn arrivals(&self, targets: Range<u64>) -> &[Arrival] {
        let position = |address: u64| self.arrivals.partition_point(|arrival| arrival.target < address);
        &self.arrivals[position(targets.start)..position(targets.end)]
    }
}

fn padding_end(after: &[u8], start: u64, next: u64) -> u64 {
    let end = if next - start < GAP_LIMIT { next } else { start.next_multiple_of(ALIGNMENT) };
    let gap = after.get(..(end - start) as usize);
    let is_padding =
        gap.is_some_and(|gap| arch::decode(gap, start).all(|instruction| instruction.kind == Kind::Filler));
    if is_padding { end } else { start }
}

/// The places in a routine that would be named if a table of distances, or of addresses, lay at `table`.
fn table_entries(binary: &Binary, table: Range<u64>, routine: &Range<u64>) -> Vec<u64> {
    let Some(bytes) = binary.bytes_at(table.start) else { return vec![] };
    let bytes = &bytes[..bytes.len().min((table.end - table.start) as usize)];
    let distances = bytes.as_chunks().0.iter().map(|word| i32::from_le_bytes(*word).into());
    let addresses = bytes.as_chunks().0.iter().map(|word| u64::from_le_bytes(*word));
    let targets = distances.map(|distance| table.start.wrapping_add_signed(distance)).take(TABLE_LIMIT);
    targets.chain(addresses.take(TABLE_LIMIT)).filter(|target| routine.contains(target)).collect()
}
