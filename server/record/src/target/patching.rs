//! Tells each agent what to patch in its modules, and tells the user of what could not be.

use std::io;

use dlight_dlet::{Globs, Place, Point, Source};
use dlight_experiment::ModuleId;
use dlight_ingest::Stream;
use dlight_wire::message::{Unpatched, Unplanned};
use dlight_wire::patch::{Patch, Plan};
use dlight_wire::ring::Key;
use foldhash::{HashMap, HashSet};

use super::Target;
use crate::patches::{self, Match, NO_ROOM};
use crate::system::annex::Annex;

#[derive(Default)]
pub struct Patching<'a> {
    /// Only if there is anything to patch.
    pub annex: Option<Annex>,
    /// Each with its dlet's name.
    pub points: Vec<(Stream, &'a Point, &'a str)>,
    /// By the number that the agent knows each by.
    pub matches: Vec<Match>,
    /// The probes of each system call, by its number.
    pub syscalls: HashMap<i64, Vec<(Stream, &'a Point)>>,
    libraries: Vec<&'a Globs>,
    plans: HashMap<ModuleId, Planned>,
    /// The file names of all modules.
    seen: HashSet<String>,
    /// Those that were to be counted, and lack most of their symbols.
    stripped: Vec<String>,
    /// Each is listed once.
    uncounted: HashSet<(ModuleId, u64)>,
}

struct Planned {
    plan: Plan,
    name: String,
    /// Of each patch.
    addresses: Vec<u64>,
    /// For each recipe, its position in `matches`.
    probes: Vec<usize>,
}

/// A module that an agent has announced, and not yet been told about.
pub struct Announced {
    pub module: ModuleId,
    pub bias: u64,
    pub name: String,
    pub is_program: bool,
}

impl<'a> Patching<'a> {
    pub fn new(plan: &'a crate::Plan) -> Self {
        let libraries = |source: &'a Source| match source {
            Source::FunctionCalls { libraries, .. } => Some(libraries),
            _ => None,
        };
        let libraries = plan.sources().filter_map(libraries).collect();
        let mut syscalls = HashMap::<_, Vec<_>>::default();
        for (stream, point, _) in plan.points().filter(|(_, point, _)| point.place == Place::Syscall) {
            let numbers = crate::tracepoints::system_calls(point).into_iter();
            numbers.for_each(|number| syscalls.entry(number).or_default().push((stream, point)));
        }
        Self { points: plan.points().collect(), syscalls, libraries, ..Self::default() }
    }

    /// Where the module's patches are, in their order.
    pub fn addresses(&self, module: ModuleId) -> &[u64] {
        self.plans.get(&module).map_or(&[], |planned| &planned.addresses)
    }
}

impl Target<'_> {
    pub fn open_annex(&mut self) -> io::Result<()> {
        if self.needs.sources & dlight_wire::ring::Settings::PATCHES != 0 {
            self.patching.annex = Some(Annex::new(self.ring)?);
        }
        Ok(())
    }

    /// The agent waits for an answer, so even one that is not followed gets it.
    pub(super) fn unplanned(&mut self, key: Key, question: &Unplanned) -> Option<()> {
        let image = self.images.get_mut(&key).filter(|image| image.id.is_some());
        let modules = image.map(|image| std::mem::take(&mut image.unplanned)).unwrap_or_default();
        let plans = modules.into_iter().filter_map(|module| self.plan_for(key, module));
        let plans: Vec<_> = plans.filter(|plan| plan.patches.size > 0).collect();
        self.patching.annex.as_mut()?.answer(question.cell, &plans).ok()
    }

    pub(super) fn unpatched(&mut self, key: Key, failure: &Unpatched) -> Option<()> {
        let (module, offset) = self.images.get(&key)?.space.place_of(failure.address)?;
        if failure.recipe == u64::from(Patch::COUNT) {
            return self.list_uncounted(key, module, offset);
        }
        let found = *self.patching.plans.get(&module)?.probes.get(failure.recipe as usize)?;
        self.patching.matches[found].obstacle = Some(NO_ROOM);
        Some(())
    }

    /// At the end of the run, when no more libraries can come.
    pub(super) fn review_patches(&mut self) {
        let Patching { points, matches, libraries, plans, seen, stripped, uncounted, .. } = &self.patching;
        let mut warnings = vec![];
        for (position, &(_, point, dlet)) in points.iter().enumerate() {
            let own: Vec<_> = matches.iter().filter(|found| found.point == position).collect();
            if own.is_empty() && is_native(point) {
                let modules: Vec<_> =
                    plans.iter().filter(|(_, planned)| looks_in(point, &planned.name)).collect();
                let binaries = modules.iter().filter_map(|(module, _)| self.ingest.binary(**module));
                let unmatched =
                    point.unmatched(binaries.flat_map(|binary| patches::names(binary, point.place)));
                let why = match point.place {
                    _ if modules.is_empty() => ". No such module was loaded",
                    Place::Function => ". One that is inlined or stripped of its name cannot be probed",
                    _ => "",
                };
                warnings.push(format!("{dlet}: {unmatched}{why}"));
            }
            let mut failed: Vec<_> =
                own.iter().filter_map(|found| Some((found.obstacle?, &found.name))).collect();
            failed.sort_unstable();
            failed.dedup();
            for alike in failed.chunk_by(|one, other| one.0 == other.0) {
                let names = listed(alike.iter().map(|(_, name)| format!("`{name}`")).collect());
                warnings.push(format!(
                    "{dlet}: some or all events of {names} are missing, because {}",
                    alike[0].0
                ));
            }
        }
        for glob in libraries.iter().flat_map(|globs| globs.each()) {
            let matches = Globs(glob.to_owned()).matcher();
            if !seen.iter().any(|name| is_called(&matches, name)) {
                let loaded = listed(seen.iter().filter(|name| name.contains(".so")).cloned().collect());
                warnings.push(format!("calls: no library matches `{glob}`; the program loaded {loaded}"));
            }
        }
        if !stripped.is_empty() {
            let names = listed(stripped.clone());
            warnings.push(format!("calls: only exported functions are counted in what is stripped: {names}"));
        }
        if !uncounted.is_empty() {
            warnings.push(format!(
                "calls: {} of the functions cannot be patched safely, and have no count; \
                 `dlight report functions --metric uncounted --mode expert` lists them",
                uncounted.len()
            ));
        }
        warnings.into_iter().for_each(|warning| self.ingest.warn(warning));
    }

    fn plan_for(
        &mut self,
        key: Key,
        Announced { module, bias, name, is_program }: Announced,
    ) -> Option<Plan> {
        // The dynamic linker runs while it is being patched.
        (name.as_bytes() != dlight_wire::arch::LINKER).then_some(())?;
        if let Some(planned) = self.patching.plans.get(&module) {
            return Some(Plan { bias, ..planned.plan });
        }
        let Patching { annex, points, matches, libraries, plans, seen, .. } = &mut self.patching;
        seen.insert(name.clone());
        let is_counted = libraries.iter().any(|globs| is_program || is_called(&globs.matcher(), &name));
        let points = points.iter().map(|(_, point, _)| *point).enumerate();
        let points: Vec<_> = points.filter(|(_, point)| is_native(point) && looks_in(point, &name)).collect();
        let mut planned = patches::plan(
            self.ingest.binary(module)?,
            self.ingest.unwind_tables(module),
            &points,
            is_counted,
        );
        planned.recipes.iter_mut().for_each(|recipe| recipe.probe += matches.len() as u32);
        matches.append(&mut planned.matches);
        let annex = annex.as_mut()?;
        let plan = Plan {
            bias,
            patches: annex.append(&planned.patches).ok()?,
            redirects: annex.append(&planned.redirects).ok()?,
            recipes: annex.append(&planned.recipes).ok()?,
        };
        let probes = planned.recipes.iter().map(|recipe| recipe.probe as usize).collect();
        let addresses = planned.patches.iter().map(|patch| patch.address).collect();
        plans.insert(module, Planned { plan, name: name.clone(), addresses, probes });
        if is_counted && !self.ingest.binary(module)?.has_all_symbols() {
            self.patching.stripped.push(name);
        }
        planned.uncounted.into_iter().for_each(|start| _ = self.list_uncounted(key, module, start));
        Some(plan)
    }

    fn list_uncounted(&mut self, key: Key, module: ModuleId, start: u64) -> Option<()> {
        self.patching.uncounted.insert((module, start)).then_some(())?;
        let stack = self.ingest.entry(Default::default(), module, start);
        self.ingest.uncounted(self.latest, self.threads.get(&key)?.id, stack);
        Some(())
    }
}

fn is_native(point: &Point) -> bool {
    matches!(point.place, Place::Function | Place::Usdt)
}

fn looks_in(point: &Point, module: &str) -> bool {
    point.modules.as_ref().is_none_or(|globs| is_called(&globs.matcher(), module))
}

/// `libz.so.1` is also called `libz.so` and `libz`.
fn is_called(matches: &impl Fn(&str) -> bool, file: &str) -> bool {
    let stem = file.find(".so").unwrap_or(file.len());
    [file.len(), stem, stem + 3].into_iter().filter_map(|end| file.get(..end)).any(matches)
}

pub fn listed(mut names: Vec<String>) -> String {
    const SHOWN: usize = 8;
    names.sort_unstable();
    let more = names.len().saturating_sub(SHOWN);
    names.truncate(SHOWN);
    names.join(", ") + &if more > 0 { format!(" and {more} more") } else { String::new() }
}
