//! Plans the patches of one module: which functions and USDT probes, and how each gets room for its jump.

mod arch;
mod layout;
mod recipes;
mod survey;

use std::collections::BTreeMap;

use dlight_dlet::{self as dlet, Point};
use dlight_symbols::{Binary, Routine};
use dlight_unwind::{Rule, Tables};
use dlight_wire::patch::{Patch, Recipe, Redirect};

use self::layout::{Layout, Place};

/// In the order in which the agent takes them.
#[derive(Default)]
pub struct Planned {
    pub patches: Vec<Patch>,
    pub redirects: Vec<Redirect>,
    /// Each one's `probe` is a position in `matches`.
    pub recipes: Vec<Recipe>,
    pub matches: Vec<Match>,
    /// The starts of the functions that were to be counted, and cannot be.
    pub uncounted: Vec<u64>,
    pub counted: usize,
}

/// A place that a probe names.
pub struct Match {
    /// The probe's position among those that were given.
    pub point: usize,
    pub name: String,
    /// Why it is not traced, which completes "because".
    pub obstacle: Option<&'static str>,
}

pub const NO_ROOM: &str = "its first instructions cannot be moved safely";

/// What is to run at one address, the innermost first.
struct Wish {
    place: Place,
    probes: Vec<(usize, Recipe)>,
    is_counted: bool,
}

/// `points` are the probes that look in this module, with their positions.
pub fn plan(
    binary: &Binary,
    tables: Option<Tables>,
    points: &[(usize, &Point)],
    is_counted: bool,
) -> Planned {
    let (mut planned, mut wishes) = (Planned::default(), BTreeMap::new());
    let has = |place| points.iter().any(|(_, point)| point.place == place);
    let usdts = if has(dlet::Place::Usdt) { binary.usdt_probes() } else { vec![] };
    if !is_counted && !has(dlet::Place::Function) && usdts.is_empty() {
        return planned;
    }
    let routines = binary.routines();
    let functions = || routines.iter().enumerate().filter(|(_, routine)| is_function(routine));
    // Whatever its name, code that starts with a frame already made is a piece of some function.
    let starts_afresh = |routine: &Routine| {
        let rule = tables.as_ref().map_or(Rule::ABSENT, |tables| tables.rule(routine.extent.start));
        [Rule::simple(false, 8, 0), Rule::ROOT, Rule::ABSENT].contains(&rule)
    };
    let entry = |routine: usize| Place { address: routines[routine].extent.start, routine, is_amid: false };
    let mut wish = |place: Place, probe: Option<(usize, Recipe)>| {
        let wish = wishes.entry(place.address).or_insert(Wish { place, probes: vec![], is_counted: false });
        wish.is_counted |= probe.is_none();
        wish.probes.extend(probe);
    };

    let mut found = |point, name, place: Option<Place>, recipe: Result<Recipe, &'static str>| {
        let ready = place.ok_or(NO_ROOM).and_then(|place| Ok((place, recipe?)));
        ready.iter().for_each(|&(place, recipe)| wish(place, Some((planned.matches.len(), recipe))));
        planned.matches.push(Match { point, name, obstacle: ready.err() });
    };
    let matchers = |place| {
        let of_place = points.iter().filter(move |(_, point)| point.place == place);
        of_place.map(|&(position, point)| (position, point, point.names.matcher())).collect::<Vec<_>>()
    };
    for (position, point, matches) in matchers(dlet::Place::Usdt) {
        for usdt in usdts.iter().filter(|usdt| usdt_names(&usdt.name).any(|name| matches(&name))) {
            let routine = routines.partition_point(|routine| routine.extent.end <= usdt.address);
            let is_known =
                routines.get(routine).is_some_and(|routine| routine.extent.contains(&usdt.address));
            let place = is_known.then_some(Place { address: usdt.address, routine, is_amid: true });
            found(position, usdt.name.clone(), place, recipes::for_usdt(point, usdt, binary));
        }
    }
    let matchers = matchers(dlet::Place::Function);
    for (index, routine) in functions().filter(|_| !matchers.is_empty()) {
        let names: Vec<_> = binary.names_of(routine).collect();
        for (position, point, matches) in &matchers {
            if let Some(name) = names.iter().chain(&routine.symbols).find(|name| matches(name))
                && starts_afresh(routine)
            {
                let name = if names.contains(name) { name } else { &names[0] };
                found(
                    *position,
                    name.clone(),
                    Some(entry(index)),
                    recipes::for_function(point, &routine.symbols[0]),
                );
            }
        }
    }
    functions()
        .filter(|(_, routine)| is_counted && starts_afresh(routine))
        .for_each(|(index, _)| wish(entry(index), None));

    if !wishes.is_empty() {
        let mut layout = Layout::new(binary, &routines, &wishes.keys().copied().collect::<Vec<_>>());
        let mut wishes: Vec<_> = wishes.into_values().collect();
        wishes.sort_by_cached_key(|wish| layout.rank(wish.place));
        wishes.into_iter().for_each(|wish| planned.grant(layout.patch(wish.place), wish));
    }
    planned
}

/// Every name that a probe of this place could have matched in the binary.
pub fn names(binary: &Binary, place: dlet::Place) -> Vec<String> {
    if place == dlet::Place::Usdt {
        return binary.usdt_probes().into_iter().map(|usdt| usdt.name).collect();
    }
    let routines = binary.routines();
    routines
        .iter()
        .filter(|routine| is_function(routine))
        .flat_map(|routine| binary.names_of(routine))
        .collect()
}

impl Planned {
    fn grant(&mut self, room: Option<(Patch, Vec<Redirect>)>, Wish { place, probes, is_counted }: Wish) {
        let Some((mut patch, redirects)) = room else {
            probes.iter().for_each(|(found, _)| self.matches[*found].obstacle = Some(NO_ROOM));
            return self.uncounted.extend(is_counted.then_some(place.address));
        };
        self.redirects.extend(redirects);
        // The count comes last, so that it runs first and sees the real caller.
        for probe in probes.into_iter().map(Some).chain(is_counted.then_some(None)) {
            let recipe = if probe.is_some() { self.recipes.len() as u32 } else { Patch::COUNT };
            self.recipes.extend(probe.map(|(found, recipe)| Recipe { probe: found as u32, ..recipe }));
            self.patches.push(Patch { recipe, ..patch });
            // With nothing to move, a later patch can only go on to the first.
            (patch.redirects, patch.moved) = (0, 0);
        }
        self.counted += usize::from(is_counted);
    }
}

/// Whether it is entered as a function is, unlike the pieces that compilers set apart, and the code that a
/// signal handler returns to.
fn is_function(routine: &Routine) -> bool {
    let is_piece = |symbol: &str| {
        [".cold", ".warm", ".__part."].iter().any(|mark| symbol.contains(mark))
            || symbol.ends_with(".eh")
            || symbol.starts_with("OUTLINED_FUNCTION_")
            || symbol == "__restore_rt"
    };
    routine.symbols.first().is_some_and(|symbol| !is_piece(symbol))
}

/// With and without its provider, and with the `-` that DTrace writes for `__`.
fn usdt_names(name: &str) -> impl Iterator<Item = String> {
    let alone = name.split_once(':').map_or(name, |(_, alone)| alone);
    [name, alone].into_iter().flat_map(|name| [name.to_owned(), name.replace("__", "-")])
}
