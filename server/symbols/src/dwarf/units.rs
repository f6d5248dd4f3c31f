//! Finds the unit that holds an address or an entry, and opens it on first use.

use std::cell::{OnceCell, RefCell};
use std::collections::hash_map;
use std::ops::{Index, Range};
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use gimli::{Abbreviations, AttributeValue, DebugAbbrevOffset, DebugInfoOffset, UnitOffset};

use super::lines::Lines;
use super::outline::Outline;
use super::sections::{self, Sections};
use super::split::Split;
use crate::mapping::Reader;
use crate::names::Names;
use crate::spans::Spans;

pub struct Units {
    main: Home,
    supplement: Option<Home>,
    split: Split,
    code: Range<u64>,
    /// From `.debug_aranges`, which some compilers do not write.
    listed: Spans<DebugInfoOffset>,
    /// From the other units' own first entries.
    unlisted: OnceCell<Spans<DebugInfoOffset>>,
    ids: HashMap<(Side, DebugInfoOffset), Option<UnitId>>,
    open: Vec<Unit>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct UnitId(usize);

/// A debugging information entry, in any unit.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Entry {
    pub unit: UnitId,
    pub offset: UnitOffset,
}

pub struct Unit {
    /// Has the line table.
    linked: (Arc<Sections>, gimli::Unit<Reader>),
    /// Has the entries, if `linked` is only a skeleton.
    split: Option<(Sections, gimli::Unit<Reader>)>,
    side: Side,
    code: Range<u64>,
    outline: OnceCell<Outline>,
    lines: OnceCell<Lines>,
}

pub type UnitRef<'a> = gimli::UnitRef<'a, Reader>;
pub type Die = gimli::DebuggingInformationEntry<Reader>;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Side {
    Main,
    Supplement,
}

/// One file's units.
struct Home {
    sections: Arc<Sections>,
    starts: OnceCell<Vec<DebugInfoOffset>>,
    /// Link-time optimisation and dwz make many units share one table.
    abbreviations: RefCell<HashMap<DebugAbbrevOffset, Arc<Abbreviations>>>,
}

impl Units {
    pub fn new(names: &Names) -> Self {
        let (file, cache) = (names.debug_file(), names.folders.open_cache());
        let mut main = sections::load(file, cache.as_ref());
        main.sup = names.folders.supplement(file).map(|file| Arc::new(sections::load(&file, cache.as_ref())));
        let code = names
            .elf
            .sections
            .iter()
            .filter(|section| section.is_code)
            .map(|section| section.addresses.clone());
        let code = code.reduce(|a, b| a.start.min(b.start)..a.end.max(b.end)).unwrap_or(1..u64::MAX);
        Self {
            listed: listed_ranges(&main, &code),
            supplement: main.sup.clone().map(Home::new),
            main: Home::new(Arc::new(main)),
            split: Split::new(&names.elf, file),
            code,
            unlisted: OnceCell::new(),
            ids: HashMap::default(),
            open: Vec::new(),
        }
    }

    /// Several units can claim an address when the linker has merged their copies of a function.
    pub fn holding(&mut self, address: u64) -> Option<UnitId> {
        let claims = |spans: &Spans<DebugInfoOffset>| spans.holding(address).map(|span| span.value).collect();
        let mut starts: Vec<_> = claims(&self.listed);
        if starts.is_empty() {
            starts = claims(self.unlisted.get_or_init(|| self.unlisted_ranges()));
        }
        starts.sort_unstable();
        starts.into_iter().find_map(|start| {
            self.at(Side::Main, start).filter(|&unit| self[unit].lines().around(address).next().is_some())
        })
    }

    /// The entry that an attribute of one in `from` refers to.
    pub fn follow(&mut self, from: UnitId, reference: &AttributeValue<Reader>) -> Option<Entry> {
        let (side, offset) = match *reference {
            AttributeValue::UnitRef(offset) => return Some(Entry { unit: from, offset }),
            AttributeValue::DebugInfoRef(offset) if self[from].split.is_some() => {
                return Some(Entry {
                    unit: from,
                    offset: offset.to_unit_offset(&self[from].entries().header)?,
                });
            }
            AttributeValue::DebugInfoRef(offset) => (self[from].side, offset),
            AttributeValue::DebugInfoRefSup(offset) => (Side::Supplement, offset),
            _ => return None,
        };
        let starts = self.home(side)?.starts();
        let start = *starts[..starts.partition_point(|&start| start <= offset)].last()?;
        Some(Entry { unit: self.at(side, start)?, offset: UnitOffset(offset.0 - start.0) })
    }

    fn at(&mut self, side: Side, start: DebugInfoOffset) -> Option<UnitId> {
        if let Some(&id) = self.ids.get(&(side, start)) {
            return id;
        }
        let id = self.read(side, start).map(|unit| {
            self.open.push(unit);
            UnitId(self.open.len() - 1)
        });
        self.ids.insert((side, start), id);
        id
    }

    fn read(&self, side: Side, start: DebugInfoOffset) -> Option<Unit> {
        let home = self.home(side)?;
        let unit = home.unit(start)?;
        Some(Unit {
            split: self.split.find(&home.sections, &unit),
            linked: (home.sections.clone(), unit),
            side,
            code: self.code.clone(),
            outline: OnceCell::new(),
            lines: OnceCell::new(),
        })
    }

    fn home(&self, side: Side) -> Option<&Home> {
        match side {
            Side::Main => Some(&self.main),
            Side::Supplement => self.supplement.as_ref(),
        }
    }

    fn unlisted_ranges(&self) -> Spans<DebugInfoOffset> {
        let listed: HashSet<_> = self.listed.up_to(u64::MAX).iter().map(|span| span.value).collect();
        let mut spans = Vec::new();
        for &start in self.main.starts().iter().filter(|start| !listed.contains(start)) {
            if let Some(unit) = self.main.unit(start)
                && let Ok(ranges) = self.main.sections.unit_ranges(&unit)
            {
                spans.extend(live(ranges, &self.code).map(|range| (range, start)));
            }
        }
        Spans::new(spans)
    }
}

impl Index<UnitId> for Units {
    type Output = Unit;

    fn index(&self, id: UnitId) -> &Unit {
        &self.open[id.0]
    }
}

impl Unit {
    pub fn entries(&self) -> UnitRef<'_> {
        self.split.as_ref().map_or_else(|| self.linked(), |(sections, unit)| unit.unit_ref(sections))
    }

    /// The unit as it is in the binary, with its line table and folder.
    pub fn linked(&self) -> UnitRef<'_> {
        self.linked.1.unit_ref(&self.linked.0)
    }

    pub fn outline(&self) -> &Outline {
        self.outline.get_or_init(|| Outline::read(self))
    }

    pub fn lines(&self) -> &Lines {
        self.lines.get_or_init(|| Lines::read(self.linked(), &self.code))
    }

    pub fn ranges(&self, entry: &Die) -> impl Iterator<Item = Range<u64>> {
        self.entries().die_ranges(entry).into_iter().flat_map(|ranges| live(ranges, &self.code))
    }
}

impl Home {
    fn new(sections: Arc<Sections>) -> Self {
        Self { sections, starts: OnceCell::new(), abbreviations: RefCell::default() }
    }

    fn starts(&self) -> &[DebugInfoOffset] {
        let headers = || self.sections.units().map_while(Result::ok);
        self.starts.get_or_init(|| headers().filter_map(|header| header.debug_info_offset()).collect())
    }

    fn unit(&self, start: DebugInfoOffset) -> Option<gimli::Unit<Reader>> {
        let header = self.sections.debug_info.header_from_offset(start).ok()?;
        let abbreviations = match self.abbreviations.borrow_mut().entry(header.debug_abbrev_offset()) {
            hash_map::Entry::Occupied(known) => known.get().clone(),
            hash_map::Entry::Vacant(new) => new.insert(self.sections.abbreviations(&header).ok()?).clone(),
        };
        gimli::Unit::new_with_abbreviations(&self.sections, header, abbreviations).ok()
    }
}

fn listed_ranges(sections: &Sections, code: &Range<u64>) -> Spans<DebugInfoOffset> {
    let mut spans = Vec::new();
    for header in sections.debug_aranges.headers().map_while(Result::ok) {
        let ranges = header.entries().map_while(Result::ok).map(|entry| entry.range());
        spans.extend(
            ranges.filter_map(|range| kept(range, code)).map(|range| (range, header.debug_info_offset())),
        );
    }
    Spans::new(spans)
}

fn live(mut ranges: gimli::RangeIter<Reader>, code: &Range<u64>) -> impl Iterator<Item = Range<u64>> {
    std::iter::from_fn(move || ranges.next().ok()?).filter_map(|range| kept(range, code))
}

/// A function that the linker dropped is left at or near address 0, from where it could reach into real code.
fn kept(range: gimli::Range, code: &Range<u64>) -> Option<Range<u64>> {
    code.contains(&range.begin).then_some(range.begin..range.end)
}
