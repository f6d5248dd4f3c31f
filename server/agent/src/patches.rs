//! Carries out the recorder's plans for counting and probing, in modules whose code is not running yet.

use core::ops::Range;
use core::sync::atomic::Ordering::Relaxed;

use dlight_wire::arch::Site;
use dlight_wire::message::{Unpatched, Unplanned};
use dlight_wire::patch::{Fetch, Patch, Plan, Recipe, Redirect};
use dlight_wire::ring::Settings;

use crate::annex::Annex;
use crate::arch::{self, Entry, shims};
use crate::{arenas, counts, modules, probes, recorder};

#[derive(Clone, Copy)]
enum Role<'a> {
    Probe(&'a Recipe),
    Edges,
    /// The address of the shared one.
    Counter(u64),
}

/// Patches the modules that have been announced since the last call.
pub fn catch_up() {
    let ring = recorder::ring();
    if ring.settings.sources.load(Relaxed) & Settings::PATCHES == 0 || ring.is_closed() {
        return;
    }
    let done = Annex::open().and_then(|annex| {
        let plans = annex.read::<Plan>(annex.ask(|cell| Unplanned { cell })?)?;
        plans.iter().map(|plan| carry_out(&annex, plan)).reduce(Option::and).unwrap_or(Some(()))
    });
    if done.is_none() && !ring.is_closed() {
        recorder::notice(&[
            b"some of its code could not be patched, so calls in it are neither counted nor traced",
        ]);
    }
}

/// The module that lay there has been unloaded.
pub fn forget(module: Range<u64>) {
    arenas::release_those_of(&module, counts::forget);
    counts::forget(module);
}

fn carry_out(annex: &Annex, plan: &Plan) -> Option<()> {
    let (patches, redirects) = (annex.read::<Patch>(plan.patches)?, annex.read::<Redirect>(plan.redirects)?);
    let first = patches.first()?.address.wrapping_add(plan.bias);
    let recipe_sites = (plan.recipes.size as usize).div_ceil(size_of::<Site>());
    let arena = arenas::allocate(first, patches.len() + recipe_sites, first)?;
    let extent = arenas::extent(arena);
    let (sites, rest) = arena.split_at_mut(patches.len());
    let recipes = bytemuck::cast_slice_mut::<_, u8>(rest).get_mut(..plan.recipes.size as usize)?;
    let recipes: &mut [Recipe] = bytemuck::try_cast_slice_mut(recipes).ok()?;
    recipes.copy_from_slice(&annex.read(plan.recipes)?);
    recipes.iter_mut().for_each(|recipe| place(recipe, plan.bias));

    // Nothing may jump into the sites before they can run, and the agent itself calls into libc.
    let all = libc::PROT_READ | libc::PROT_WRITE | libc::PROT_EXEC;
    let code = || modules::code_around(first);
    let is_permitted = code().chain([extent.clone()]).all(|range| arenas::protect(range, all));
    let mut redirects = &redirects[..];
    let needs_numbers = !counts::has_edges() && patches.iter().any(|patch| patch.recipe == Patch::COUNT);
    let counters = needs_numbers.then(|| counts::number_patches(first, patches.len())).flatten();
    for (index, (patch, site)) in (0..).zip(patches.iter().zip(sites)).filter(|_| is_permitted) {
        let role = match recipes.get(patch.recipe as usize) {
            Some(recipe) => Some(Role::Probe(recipe)),
            None if !counts::is_on() => None,
            None if counts::has_edges() => Some(Role::Edges),
            None => counters.map(|first| Role::Counter(first + 8 * index)),
        };
        let own = redirects.split_off(..usize::from(patch.redirects)).unwrap_or_default();
        if role.and_then(|role| apply(patch, own, site, role, plan.bias)).is_none() {
            let address = patch.address.wrapping_add(plan.bias);
            recorder::send(recorder::process(), Unpatched { address, recipe: patch.recipe.into() });
        }
    }
    code().chain([extent]).for_each(|range| _ = arenas::protect(range, libc::PROT_READ | libc::PROT_EXEC));
    is_permitted.then_some(())
}

fn place(recipe: &mut Recipe, bias: u64) {
    for fetch in recipe.fetches.iter_mut().filter(|fetch| fetch.base == Fetch::BIAS) {
        (fetch.base, fetch.offset) = (Fetch::ZERO, fetch.offset.wrapping_add_unsigned(bias));
    }
    if recipe.semaphore != 0 {
        recipe.semaphore = recipe.semaphore.wrapping_add(bias);
    }
}

/// Changes the module's code only once nothing can fail any more.
fn apply(patch: &Patch, redirects: &[Redirect], site: &mut Site, role: Role, bias: u64) -> Option<()> {
    let placed = |address: u64| (address != 0).then(|| address.wrapping_add(bias));
    let (address, recipe) =
        (placed(patch.address)?, if let Role::Probe(recipe) = role { Some(recipe) } else { None });
    let (entry, shim, handler): (_, extern "C" fn(), shims::Handler) = match role {
        Role::Probe(_) if patch.is_amid != 0 => (Entry::Amid, shims::amid, probes::enter),
        Role::Probe(_) => (Entry::Before, shims::before, probes::enter),
        Role::Edges => (Entry::Before, shims::count, counts::first_call),
        Role::Counter(counter) => (Entry::Counter(counter), shims::count, counts::first_call),
    };
    (site.function, site.magic, site.handler) = (address, Site::MAGIC, handler as usize as u64);
    site.detail = recipe.map_or(0, |recipe| core::ptr::from_ref(recipe).addr() as u64);
    let start = arch::write_entry(site, entry, shim)?;
    let door = placed(patch.island).unwrap_or(address);

    // SAFETY: the recorder found these addresses in the module's code, which is mapped, writable for now, and
    // not running. A semaphore is in its data.
    unsafe {
        let leads_to_site = |at: u64| Some((at, arch::jump_target(at).filter(|&to| arenas::holds(to))?));
        if let Some((at, earlier)) = leads_to_site(address).or_else(|| leads_to_site(door)) {
            arch::chain(site, earlier)?;
            write(at, &arch::jump(at, start)?);
        } else {
            let code = core::slice::from_raw_parts(address as *const u8, patch.moved.into());
            let copy = arch::move_code(site, code, patch.is_amid != 0)?;
            let jump = arch::jump(door, start)?;
            let aim = |redirect: &Redirect| {
                let (end, target) = (placed(redirect.end)?, placed(redirect.target)?);
                arch::Aimed::new((end, target), placed(redirect.island), copy.address_of(target)?)
            };
            redirects.iter().all(|redirect| aim(redirect).is_some()).then_some(())?;
            redirects.iter().filter_map(aim).for_each(|aimed| aimed.write(|at, bytes| write(at, bytes)));
            write(door, &jump);
            if door != address {
                write(address, &arch::short_jump(address, door));
            }
        }
        if let Some(recipe) = recipe.filter(|recipe| recipe.semaphore != 0) {
            *(recipe.semaphore as *mut u16) += 1;
        }
    }
    Some(())
}

/// # Safety
/// The memory must be writable, and no thread may be running it.
unsafe fn write(address: u64, bytes: &[u8]) {
    // SAFETY: the caller's promise.
    unsafe { core::ptr::copy_nonoverlapping(bytes.as_ptr(), address as *mut u8, bytes.len()) };
}
