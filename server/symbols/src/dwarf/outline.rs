//! One quick pass over a unit: where each function's code is, and which scopes hold which entries.

use gimli::{Abbreviation, UnitOffset, constants as dw};

use super::units::{Die, Unit};
use crate::spans::Spans;

pub struct Outline {
    functions: Spans<UnitOffset>,
    /// Namespaces, types and functions, in the order of their entries.
    scopes: Vec<Scope>,
}

struct Scope {
    start: UnitOffset,
    end: UnitOffset,
    parent: Option<usize>,
}

impl Outline {
    pub fn read(unit: &Unit) -> Self {
        let (mut functions, mut scopes) = (Vec::new(), Vec::new());
        // What comes before any damage still holds.
        _ = scan(unit, &mut scopes, |entry| {
            functions.extend(unit.ranges(entry).map(|range| (range, entry.offset)))
        });
        Self { functions: Spans::new(functions), scopes }
    }

    pub fn function_at(&self, address: u64) -> Option<UnitOffset> {
        self.functions.holding(address).next().map(|span| span.value)
    }

    /// The innermost scope that an entry is inside.
    pub fn scope_of(&self, entry: UnitOffset) -> Option<UnitOffset> {
        let last = self.scopes[..self.scopes.partition_point(|scope| scope.start < entry)].last();
        let mut outwards = std::iter::successors(last, |scope| Some(&self.scopes[scope.parent?]));
        outwards.find(|scope| entry < scope.end).map(|scope| scope.start)
    }
}

fn scan(unit: &Unit, scopes: &mut Vec<Scope>, mut found: impl FnMut(&Die)) -> gimli::Result<()> {
    let mut entries = unit.entries().unit.entries_raw(None)?;
    let mut entry = Die::null();
    // The scopes that have not ended yet, each with its depth.
    let mut open: Vec<(usize, isize)> = Vec::new();
    while !entries.is_empty() {
        let (offset, depth) = (entries.next_offset(), entries.next_depth());
        let Some(abbreviation) = entries.read_abbreviation()? else {
            if let Some((scope, _)) = open.pop_if(|(_, opened)| *opened == depth - 1) {
                scopes[scope].end = offset;
            }
            continue;
        };
        if abbreviation.has_children() && is_scope(abbreviation.tag()) {
            scopes.push(Scope { start: offset, end: offset, parent: open.last().map(|&(scope, _)| scope) });
            open.push((scopes.len() - 1, depth));
        }
        if abbreviation.tag() == dw::DW_TAG_subprogram && has_code(abbreviation) {
            entry.offset = offset;
            entries.read_attributes(abbreviation.attributes(), &mut entry.attrs)?;
            found(&entry);
        } else {
            entries.skip_attributes(abbreviation.attributes())?;
        }
    }
    Ok(())
}

fn is_scope(tag: gimli::DwTag) -> bool {
    matches!(
        tag,
        dw::DW_TAG_namespace
            | dw::DW_TAG_class_type
            | dw::DW_TAG_structure_type
            | dw::DW_TAG_union_type
            | dw::DW_TAG_subprogram
    )
}

fn has_code(abbreviation: &Abbreviation) -> bool {
    abbreviation
        .attributes()
        .iter()
        .any(|attribute| matches!(attribute.name(), dw::DW_AT_low_pc | dw::DW_AT_ranges))
}
