//! Which of a location's frames show, given the mode, what is hidden, and the frames outside it.

use std::ops::Range;

use dlight_experiment::{Experiment, Frame, Location, LocationId, generated, rows};

use crate::ownership::Ownership;
use crate::symbols::Symbols;
use crate::table::NONE;
use crate::{Filter, Mode, Options};

/// Where a walk from a stack's root has got to. Outside user mode, all code counts as the user's.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) enum Zone {
    /// No frame of the user's yet.
    #[default]
    Outside,
    User,
    /// Below a library call that the user made.
    Library,
}

/// A frame that shows.
#[derive(Clone, Copy)]
pub(crate) struct Step {
    pub symbol: u32,
    /// Or `NONE`.
    pub line: u32,
}

#[derive(Default)]
pub(crate) struct Folding {
    steps: Vec<Step>,
    locations: Vec<Folded>,
    /// The patterns and roots that match nothing, for people.
    pub notes: Vec<String>,
    hidden_row: u32,
    stackless_row: u32,
}

struct Folded {
    /// For each zone that it may be entered in: what shows, and the zone after it.
    passes: [(Range<u32>, Zone); 3],
    /// Its physical function, or `NONE` if that is hidden.
    physical: u32,
    is_named_row: bool,
    is_java: bool,
}

/// What a stack comes to, as far as the stacks on top of it need to know.
#[derive(Clone, Copy)]
pub(crate) struct Walk {
    zone: Zone,
    /// The innermost physical function since the last named row, or `NONE`. A Java method goes before the
    /// native code that works for it.
    innermost: u32,
    is_java: bool,
    shows_any: bool,
}

impl Walk {
    pub const START: Self = Self { zone: Zone::Outside, innermost: NONE, is_java: false, shows_any: false };
}

#[derive(Clone, Copy, PartialEq)]
enum Class {
    User,
    Library,
    /// A runtime's own code, which neither shows nor leaves the zone.
    Engine,
    NamedRow,
    /// A named row that, in user mode, stands for everything below it.
    RuntimeRow,
}

impl Folding {
    pub fn new(experiment: &Experiment, options: &Options, symbols: &mut Symbols) -> Self {
        let mut folding = Self {
            hidden_row: symbols.named_row("<hidden>"),
            stackless_row: symbols.named_row("<no stack>"),
            ..Self::default()
        };
        let ownership = (options.mode == Mode::User).then(|| Ownership::new(experiment, &options.roots));
        let mut hiding = Hiding::new(&options.filter);
        let mut frames = vec![];
        for (id, location) in experiment.locations.iter().enumerate() {
            frames.clear();
            let count = if options.mode == Mode::Machine { 1 } else { location.frames.len().max(1) };
            for index in 0..count {
                let frame = location.frames.get(index).copied();
                let (class, step) =
                    classify(experiment, (id.into(), location), frame, ownership.as_ref(), symbols);
                let hidden =
                    matches!(class, Class::User | Class::Library) && hiding.hides(symbols, step.symbol);
                frames.push((class, (!hidden).then_some(step)));
            }
            let passes = [Zone::Outside, Zone::User, Zone::Library].map(|zone| folding.pass(&frames, zone));
            let (class, physical) = frames[0];
            let physical = physical.map_or(NONE, |step| step.symbol);
            let is_java =
                [generated::JAVA, generated::JDK].contains(&&*experiment.modules[location.module].path);
            folding.locations.push(Folded {
                passes,
                physical,
                is_named_row: class == Class::NamedRow,
                is_java,
            });
        }
        folding.notes = hiding.notes();
        if !options.roots.is_empty() && ownership.is_some_and(|ownership| !ownership.has_sources()) {
            let roots = options.roots.join(" or ");
            folding
                .notes
                .push(format!("no source is below {roots}, so the main program counts as your code"));
        }
        folding
    }

    /// The frames that `location` adds, outermost first.
    #[inline]
    pub fn steps(&self, outer: Walk, location: LocationId) -> &[Step] {
        let (steps, _) = &self.locations[location.index()].passes[outer.zone as usize];
        &self.steps[steps.start as usize..steps.end as usize]
    }

    #[inline]
    pub fn advance(&self, outer: Walk, location: LocationId) -> Walk {
        let folded = &self.locations[location.index()];
        let (steps, zone) = &folded.passes[outer.zone as usize];
        let (innermost, is_java) = match folded.physical {
            _ if folded.is_named_row => (NONE, false),
            physical if physical != NONE && (folded.is_java || !outer.is_java) => (physical, folded.is_java),
            _ => (outer.innermost, outer.is_java),
        };
        Walk { zone: *zone, innermost, is_java, shows_any: outer.shows_any || !steps.is_empty() }
    }

    /// The row that takes a stack's own cost, where none of its shown frames should: a stack that never
    /// enters the user's code is known by its innermost function.
    pub fn closing_step(&self, walk: Walk, is_empty: bool) -> Option<Step> {
        let symbol = match walk {
            Walk { zone: Zone::Outside, innermost, .. } if innermost != NONE => innermost,
            Walk { shows_any: true, .. } => return None,
            _ if is_empty => self.stackless_row,
            _ => self.hidden_row,
        };
        Some(Step { symbol, line: NONE })
    }

    /// The location's physical function, unless it is hidden.
    pub fn physical(&self, location: LocationId) -> Option<u32> {
        Some(self.locations[location.index()].physical).filter(|&symbol| symbol != NONE)
    }

    /// Hiding comes after folding, so that hiding a library call does not lay bare what it calls.
    fn pass(&mut self, frames: &[(Class, Option<Step>)], mut zone: Zone) -> (Range<u32>, Zone) {
        let start = self.steps.len() as u32;
        for &(class, step) in frames.iter().filter(|(class, _)| *class != Class::Engine) {
            if class != Class::Library || zone == Zone::User {
                self.steps.extend(step);
            }
            zone = match (class, zone) {
                (Class::User, _) => Zone::User,
                (Class::RuntimeRow, _) => Zone::Library,
                (_, Zone::Outside) => Zone::Outside,
                _ => Zone::Library,
            };
        }
        (start..self.steps.len() as u32, zone)
    }
}

fn classify(
    experiment: &Experiment,
    (id, location): (LocationId, &Location),
    frame: Option<Frame>,
    ownership: Option<&Ownership>,
    symbols: &mut Symbols,
) -> (Class, Step) {
    let symbol = match frame {
        Some(frame) => symbols.function(frame.function),
        None => symbols.address(experiment, id),
    };
    let line = frame.and_then(|frame| frame.line);
    let module = frame.map_or(location.module, |frame| experiment.functions[frame.function].module);
    let known = &symbols.list[symbol as usize];
    let (class, line) = match ownership {
        Some(_) if known.module.is_empty() && known.name.starts_with(rows::RUNTIME) => {
            (Class::RuntimeRow, None)
        }
        _ if known.module.is_empty() && known.name.starts_with('<') && line.is_none() => {
            (Class::NamedRow, None)
        }
        None => (Class::User, line),
        Some(ownership) if ownership.engines[location.module.index()] => (Class::Engine, None),
        // Code that has no line of the user's stays in its function, at the declaration.
        Some(ownership) if ownership.is_users(experiment, location, frame) => (
            Class::User,
            line.into_iter().chain(known.line).find(|line| ownership.shows_file(module, line.file)),
        ),
        Some(_) => (Class::Library, None),
    };
    (class, Step { symbol, line: line.map_or(NONE, |line| symbols.line(line)) })
}

/// Tries the patterns once on each symbol.
struct Hiding<'a> {
    filter: &'a Filter,
    verdicts: Vec<Option<bool>>,
    /// For each name pattern, then each module pattern.
    matched: Vec<bool>,
}

impl<'a> Hiding<'a> {
    fn new(filter: &'a Filter) -> Self {
        Self { filter, verdicts: vec![], matched: vec![false; filter.hide.len() + filter.hide_modules.len()] }
    }

    fn hides(&mut self, symbols: &Symbols, id: u32) -> bool {
        if self.matched.is_empty() {
            return false;
        }
        self.verdicts.resize(symbols.list.len(), None);
        *self.verdicts[id as usize].get_or_insert_with(|| {
            let symbol = &symbols.list[id as usize];
            let by_name = self.filter.hide.iter().map(|pattern| pattern.0.is_match(&symbol.name));
            let by_module = self.filter.hide_modules.iter().map(|pattern| pattern.matches(&symbol.module));
            let mut hidden = false;
            for (matched, matches) in self.matched.iter_mut().zip(by_name.chain(by_module)) {
                *matched |= matches;
                hidden |= matches;
            }
            hidden
        })
    }

    fn notes(&self) -> Vec<String> {
        let unmatched = self.filter.hiding().zip(&self.matched).filter(|(_, matched)| !**matched);
        unmatched
            .map(|((what, pattern), _)| format!("no {what} matches `{pattern}`, so it hides nothing"))
            .collect()
    }
}
