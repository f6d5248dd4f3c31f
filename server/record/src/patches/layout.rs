//! Finds room for a jump at each place, without changing where any other jump leads.

use std::collections::BTreeMap;
use std::ops::Range;

use dlight_symbols::{Binary, Routine, without_clone_suffixes};
use dlight_wire::arch::{JUMP_SIZE, MOVE_LIMIT};
use dlight_wire::patch::{Patch, Redirect};

use super::arch::{self, Instruction, Kind, SHORT_JUMP_SIZE, SHORT_REACH};
use super::survey::{Arrival, Survey};

pub struct Layout<'a> {
    binary: &'a Binary,
    routines: &'a [Routine],
    survey: Survey,
    /// The code that earlier patches move, as ends by starts. The agent works in the same order.
    moved: BTreeMap<u64, u64>,
}

#[derive(Clone, Copy)]
pub struct Place {
    pub address: u64,
    pub routine: usize,
    pub is_amid: bool,
}

const JUMP: u64 = JUMP_SIZE as u64;

impl<'a> Layout<'a> {
    /// `addresses` are those of all places, in order.
    pub fn new(binary: &'a Binary, routines: &'a [Routine], addresses: &[u64]) -> Self {
        Self { binary, routines, survey: Survey::of(binary, routines, addresses), moved: BTreeMap::new() }
    }

    /// Places with a lower rank go first, so that a jump is redirected before the code that holds it moves.
    pub fn rank(&self, place: Place) -> impl Ord + use<> {
        let from_outside =
            |arrival: &&Arrival| arrival.by.is_some_and(|(routine, _)| routine != place.routine);
        (!place.is_amid, !self.to_redirect(place, JUMP).any(|arrival| from_outside(&arrival)))
    }

    /// `None` if the place cannot be patched safely.
    pub fn patch(&mut self, place: Place) -> Option<(Patch, Vec<Redirect>)> {
        // Overwriting more leaves room for islands.
        [JUMP, SHORT_JUMP_SIZE, 2 * JUMP, 3 * JUMP].into_iter().find_map(|size| self.overwrite(place, size))
    }

    fn overwrite(&mut self, place: Place, size: u64) -> Option<(Patch, Vec<Redirect>)> {
        let (address, instructions) = (place.address, self.instructions(place, size)?);
        let moved = address..instructions.last()?.end;
        (!self.has_moved(address..moved.end.max(address + size))).then_some(())?;

        let nearby = address.saturating_sub(4 * SHORT_REACH)..address + 4 * SHORT_REACH;
        let mut unused: BTreeMap<_, _> =
            self.survey.unused.range(nearby.clone()).map(|(&start, &end)| (start, end)).collect();
        unused.extend((size > JUMP).then_some((address + JUMP, address + size)));
        let island = if size < JUMP { take_island(&mut unused, address + size)? } else { 0 };
        let mut redirects: Vec<Redirect> = vec![];
        for &Arrival { target, by } in self.to_redirect(place, size) {
            let (_, jump) = by?;
            instructions.iter().find(|instruction| instruction.start == target)?;
            if moved.contains(&jump.start) {
                continue;
            }
            (!self.has_moved(jump.start..jump.end)).then_some(())?;
            let shared =
                |other: &&Redirect| other.target == target && other.island.abs_diff(jump.end) <= SHORT_REACH;
            let island = match redirects.iter().find(shared) {
                _ if !jump.is_short() => 0,
                Some(other) => other.island,
                None => take_island(&mut unused, jump.end)?,
            };
            redirects.push(Redirect { end: jump.end, target, island });
        }

        let patch = Patch {
            address,
            island,
            recipe: Patch::COUNT,
            redirects: redirects.len().try_into().ok()?,
            moved: (moved.end - address) as u8,
            is_amid: place.is_amid.into(),
        };
        // What the patch itself sets free is lost if the agent cannot carry it out.
        unused.retain(|start, _| !moved.contains(start));
        self.survey.unused.extract_if(nearby, |_, _| true).for_each(drop);
        self.survey.unused.extend(unused);
        self.moved.insert(address, moved.end.max(address + size));
        Some((patch, redirects))
    }

    /// Those that have to move for `size` bytes to be overwritten, if they can.
    fn instructions(&self, Place { address, routine, .. }: Place, size: u64) -> Option<Vec<Instruction>> {
        let (end, bytes) = (self.routines[routine].extent.end, self.binary.bytes_at(address)?);
        let code = bytes.get(..(end.checked_sub(address)? as usize).min(2 * MOVE_LIMIT))?;
        let mut instructions: Vec<_> = arch::decode(code, address)
            .take_while(|instruction| instruction.start < address + size)
            .collect();
        let has_room = instructions.last()?.end >= address + size
            || size <= JUMP && self.survey.padded[routine] >= address + size;
        let is_reached =
            |instruction: &Instruction| !self.survey.arrivals(instruction.start..instruction.end).is_empty();
        while let [.., before, last] = &instructions[..]
            && last.kind == Kind::Filler
            && (!before.goes_on()
                || before.kind == Kind::Filler && instructions.iter().any(|earlier| !earlier.goes_on()))
            && !is_reached(last)
        {
            instructions.pop();
        }
        // A call has to return to code that is still there. What follows a jump, and that no jump is known to
        // lead to, is reached in some other way.
        let is_sound = instructions
            .windows(2)
            .all(|pair| pair[0].kind != Kind::Call && (pair[0].goes_on() || is_reached(&pair[1])));
        let last = instructions.last()?;
        let returns_inside = last.kind == Kind::Call && last.end < address + size && last.end < end;
        let can_move = instructions.iter().all(|instruction| instruction.can_move)
            && last.end - address <= MOVE_LIMIT as u64;
        (has_room && is_sound && !returns_inside && can_move).then_some(instructions)
    }

    /// The ways into the overwritten bytes, and those to their start that are no new call.
    fn to_redirect(&self, place: Place, size: u64) -> impl Iterator<Item = &Arrival> {
        self.survey.arrivals(place.address..place.address + size).iter().filter(move |arrival| {
            arrival.target != place.address
                || !place.is_amid && arrival.by.is_some_and(|by| self.continues_call(by, place.routine))
        })
    }

    /// Whether a way to a function's start is a loop of its own, or leads from a function to a part that the
    /// compiler has split off it.
    fn continues_call(&self, (from, jump): (usize, Instruction), to: usize) -> bool {
        if from == to {
            return jump.kind == Kind::Branch;
        }
        let [Some(from), Some(to)] = [from, to].map(|routine| self.routines[routine].symbols.first()) else {
            return false;
        };
        let is_split = to.contains(".part.") && !from.contains(".part.");
        (is_split || from.contains(".cold") && jump.kind == Kind::Branch)
            && without_clone_suffixes(from) == without_clone_suffixes(to)
    }

    fn has_moved(&self, code: Range<u64>) -> bool {
        self.moved.range(..code.end).next_back().is_some_and(|(_, &end)| end > code.start)
    }
}

/// Room for a jump, within reach of a short one that ends at `from`.
fn take_island(unused: &mut BTreeMap<u64, u64>, from: u64) -> Option<u64> {
    let mut near = unused.range(from.saturating_sub(SHORT_REACH)..=from + SHORT_REACH);
    let (&start, &end) = near.find(|(start, end)| **start + JUMP <= **end)?;
    unused.remove(&start);
    unused.extend((start + 2 * JUMP <= end).then_some((start + JUMP, end)));
    Some(start)
}
