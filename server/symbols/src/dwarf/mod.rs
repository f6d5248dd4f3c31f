//! Frames from DWARF. An address costs the reading of one unit's outline and lines, and of one function.

mod body;
mod files;
mod function;
mod lines;
mod outline;
mod sections;
mod split;
mod units;

use std::sync::Arc;

use foldhash::HashMap;

use self::body::{Body, Call};
use self::files::Files;
use self::function::{Function, Functions};
use self::lines::Position;
use self::units::{Entry, UnitId, Units};
use crate::elf::Elf;
use crate::frame::{Frame, Place};
use crate::landmark::Landmark;
use crate::names::Names;

pub struct Dwarf {
    units: Units,
    files: Files,
    functions: Functions,
    bodies: HashMap<Entry, Arc<Body>>,
}

impl Dwarf {
    pub fn is_in(elf: &Elf) -> bool {
        elf.has(".debug_info") && elf.has(".debug_line")
    }

    pub fn load(names: &Names) -> Option<Self> {
        Self::is_in(names.debug_file()).then(|| Self {
            units: Units::new(names),
            files: Files::new(&names.elf),
            functions: Functions::default(),
            bodies: HashMap::default(),
        })
    }

    pub fn frames(&mut self, address: u64, names: &Names) -> Option<Vec<Frame>> {
        let unit = self.units.holding(address)?;
        let (physical, body) = self.body_at(unit, address);
        let calls = body.calls_at(address);
        let outermost = self.physical_function(unit, physical, &body, address, names)?;

        let mut frames: Vec<Frame> = Vec::with_capacity(calls.len() + 1);
        for depth in 0..=calls.len() {
            let function = match calls[..depth].last() {
                None => outermost.clone(),
                // An inlined function that cannot be named leaves its cost at the call site.
                Some(call) => match self.function(Entry { unit, offset: call.offset }, names) {
                    Some(function) => function,
                    None => break,
                },
            };
            let position = self.position(unit, &body, &calls[..depth], address);
            let place = position.and_then(|position| self.place(unit, position, &function));
            let Function { name, declared } = function;
            // gcc splits a function in two, and describes the part that it puts back as a call to itself.
            frames.pop_if(|caller| {
                caller.function == name && caller.declared == declared && caller.place == declared
            });
            frames.push(Frame { function: name, place: place.or_else(|| declared.clone()), declared });
        }
        Some(frames)
    }

    /// The compiler of the code at `address`, and the attributes of its function if that is described.
    pub fn origin(&mut self, address: u64) -> Option<(String, Option<Vec<gimli::DwAt>>)> {
        let unit = self.units.holding(address)?;
        let (entries, function) =
            (self.units[unit].entries(), self.units[unit].outline().function_at(address));
        let top = entries.entry(entries.header.root_offset()).ok()?;
        let producer = entries.attr_string(top.attr_value(gimli::DW_AT_producer)?).ok()?;
        let function = function.and_then(|offset| entries.entry(offset).ok());
        let names = function.map(|entry| entry.attrs().iter().map(gimli::Attribute::name).collect());
        Some((String::from_utf8_lossy(&producer).into_owned(), names))
    }

    /// The function that holds `address`. Assembly has none, nor has a function without inlined calls
    /// when only line tables were asked for.
    fn body_at(&mut self, unit: UnitId, address: u64) -> (Option<Entry>, Arc<Body>) {
        let Some(offset) = self.units[unit].outline().function_at(address) else { return Default::default() };
        let entry = Entry { unit, offset };
        let body =
            self.bodies.entry(entry).or_insert_with(|| Arc::new(Body::read(&self.units[unit], offset)));
        (Some(entry), body.clone())
    }

    fn function(&mut self, entry: Entry, names: &Names) -> Option<Function> {
        self.functions.get(entry, &mut self.units, &mut self.files, names)
    }

    fn physical_function(
        &mut self,
        unit: UnitId,
        entry: Option<Entry>,
        body: &Body,
        address: u64,
        names: &Names,
    ) -> Option<Function> {
        let described = entry.and_then(|entry| self.function(entry, names));
        if described.as_ref().is_some_and(|function| function.declared.is_some()) {
            return described;
        }
        // With line tables only, the symbol has the qualified name that DWARF lacks.
        let Some((name, start)) = names.function(address) else { return described };
        let mut function = Function { name: name.into(), declared: None };
        // If the two names agree, inlined copies have that name too, and they have no first line to go by.
        if described.is_none_or(|described| described.name != function.name) && function.name.contains("::") {
            let first = self.position(unit, body, &[], start);
            function.declared = first.and_then(|position| self.place(unit, position, &function));
        }
        Some(function)
    }

    /// Where the frame that `outer` leads to stands at `address`. Line 0 marks code that the compiler
    /// merged from several lines; that takes the line of the nearest code in the same frame.
    fn position(&self, unit: UnitId, body: &Body, outer: &[&Call], address: u64) -> Option<Position> {
        self.units[unit].lines().around(address).find_map(|(nearby, row)| {
            if nearby != address && !body.holds(nearby) {
                return None;
            }
            let calls = body.calls_at(nearby);
            let position = calls.strip_prefix(outer)?.first().map_or(row, |call| call.site);
            (position.line != 0).then_some(position)
        })
    }

    fn place(&mut self, unit: UnitId, position: Position, function: &Function) -> Option<Place> {
        let landmark =
            || Landmark::body(&function.name, position.line).filter(|_| function.declared.is_none());
        self.files.place(&self.units, unit, position, landmark)
    }
}
