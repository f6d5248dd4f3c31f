//! The calls that were inlined into one physical function.

use std::ops::Range;

use gimli::{UnitOffset, constants as dw};

use super::lines::Position;
use super::units::{Die, Unit};
use crate::spans::Spans;

pub struct Body {
    /// Callers come before their callees.
    calls: Vec<Call>,
    code: Spans<usize>,
    /// `None` if the function's extent is not known.
    extent: Option<Vec<Range<u64>>>,
}

#[derive(PartialEq, Eq)]
pub struct Call {
    pub offset: UnitOffset,
    pub site: Position,
    caller: Option<usize>,
}

impl Body {
    pub fn read(unit: &Unit, function: UnitOffset) -> Self {
        let extent = unit.entries().entry(function).ok().map(|entry| unit.ranges(&entry).collect());
        let (mut calls, mut code) = (Vec::new(), Vec::new());
        // What comes before any damage still holds.
        _ = scan(unit, function, &mut calls, &mut code);
        Self { calls, code: Spans::new(code), extent }
    }

    pub fn holds(&self, address: u64) -> bool {
        self.extent.as_ref().is_none_or(|ranges| ranges.iter().any(|range| range.contains(&address)))
    }

    /// Outermost first.
    pub fn calls_at(&self, address: u64) -> Vec<&Call> {
        let innermost = self.code.holding(address).map(|span| span.value).max();
        let outwards = std::iter::successors(innermost, |&call| self.calls[call].caller);
        let mut calls: Vec<_> = outwards.map(|call| &self.calls[call]).collect();
        calls.reverse();
        calls
    }
}

impl Default for Body {
    fn default() -> Self {
        Self { calls: Vec::new(), code: Spans::new([]), extent: None }
    }
}

fn scan(
    unit: &Unit,
    function: UnitOffset,
    calls: &mut Vec<Call>,
    code: &mut Vec<(Range<u64>, usize)>,
) -> gimli::Result<()> {
    let mut entries = unit.entries().unit.entries_raw(Some(function))?;
    let mut entry = Die::null();
    entries.read_entry(&mut entry)?;
    // The calls that have not ended yet, each with its depth.
    let mut open: Vec<(usize, isize)> = Vec::new();
    // The depth of a nested function that is being passed over: its calls are its own.
    let mut nested = None;
    while entries.next_depth() > 0 {
        let (offset, depth) = (entries.next_offset(), entries.next_depth());
        let Some(abbreviation) = entries.read_abbreviation()? else { continue };
        nested = nested.filter(|&nested| nested < depth);
        if abbreviation.tag() == dw::DW_TAG_subprogram {
            nested = nested.or(Some(depth));
        }
        while open.pop_if(|(_, opened)| *opened >= depth).is_some() {}
        if nested.is_some() || abbreviation.tag() != dw::DW_TAG_inlined_subroutine {
            entries.skip_attributes(abbreviation.attributes())?;
            continue;
        }
        entries.read_attributes(abbreviation.attributes(), &mut entry.attrs)?;
        let number = |name| entry.attr(name).and_then(gimli::Attribute::udata_value).unwrap_or(0);
        let site = Position::new(number(dw::DW_AT_call_file), number(dw::DW_AT_call_line));
        code.extend(unit.ranges(&entry).map(|range| (range, calls.len())));
        calls.push(Call { offset, site, caller: open.last().map(|&(call, _)| call) });
        open.push((calls.len() - 1, depth));
    }
    Ok(())
}
