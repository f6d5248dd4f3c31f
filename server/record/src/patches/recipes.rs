//! Turns what a probe's expressions use into what the agent reads at one place.

use dlight_dlet::{Address, Point, Read, slot};
use dlight_symbols::{Binary, Usdt};
use dlight_wire::patch::{Fetch, Recipe, VARIABLES};

use super::arch::{self, ARGUMENT_REGISTERS, RESULT_REGISTER};

const _: () = assert!(slot::FIRST_READ + dlight_dlet::MAX_READS <= VARIABLES);

/// These return twice, or ask who called them, so nothing may stand between them and their callers.
const UNWRAPPABLE: [&str; 11] = [
    "setjmp",
    "sigsetjmp",
    "vfork",
    "clone",
    "getcontext",
    "swapcontext",
    "dlopen",
    "dlmopen",
    "dlsym",
    "dlvsym",
    "start",
];

/// The error completes "because".
pub fn for_function(point: &Point, symbol: &str) -> Result<Recipe, &'static str> {
    let plain = symbol.trim_start_matches('_');
    if point.awaits_return() && UNWRAPPABLE.contains(&plain) && symbol != "start" {
        return Err("it cannot have a `duration` or `retval`: it returns twice, or looks at its caller");
    }
    let has_own_ways =
        [".isra", ".constprop", ".part", ".specialized"].iter().any(|kind| symbol.contains(kind));
    if has_own_ways && slot::ARGUMENTS.chain([slot::RETVAL]).any(|variable| point.uses(variable)) {
        return Err(
            "it is a copy that the compiler has given other arguments; build with -fno-ipa-sra -fno-ipa-cp -fno-partial-inlining",
        );
    }
    let register = |base| Fetch { kind: Fetch::VALUE, base, size: 8, ..Fetch::default() };
    let mut recipe = Recipe { awaits_return: point.awaits_return().into(), ..Recipe::default() };
    recipe.fetches[slot::ARGUMENTS].copy_from_slice(&ARGUMENT_REGISTERS.map(register));
    recipe.fetches[slot::RETVAL] = Fetch { is_late: 1, ..register(RESULT_REGISTER) };
    Ok(with_reads(recipe, point))
}

pub fn for_usdt(point: &Point, usdt: &Usdt, binary: &Binary) -> Result<Recipe, &'static str> {
    let mut recipe = Recipe { semaphore: usdt.semaphore, ..Recipe::default() };
    for (variable, argument) in slot::ARGUMENTS.zip(usdt.arguments.split_whitespace()) {
        if point.uses(variable) {
            recipe.fetches[variable] = arch::usdt_argument(argument, |symbol| binary.address_of(symbol))
                .ok_or("one of its arguments is neither a whole number nor at a simple address")?;
        }
    }
    Ok(with_reads(recipe, point))
}

fn with_reads(mut recipe: Recipe, point: &Point) -> Recipe {
    for (variable, read) in (slot::FIRST_READ..).zip(&point.reads) {
        let (kind, Address { variable: base, offset }, length) = match *read {
            Read::Word(at) => (Fetch::MEMORY, at, 0),
            Read::Text { at, length } => (Fetch::TEXT, at, length.unwrap_or(0)),
            Read::TypeName(at) => (Fetch::TEXT, at, 0),
            Read::Field { .. } => continue,
        };
        let is_late = recipe.fetches[usize::from(base)].is_late | recipe.fetches[usize::from(length)].is_late;
        recipe.fetches[variable] =
            Fetch { kind, base: Fetch::VARIABLE + base, offset: offset.into(), length, size: 8, is_late };
    }
    for (variable, fetch) in recipe.fetches[..slot::FIRST_READ].iter_mut().enumerate() {
        fetch.kind *= u8::from(point.uses(variable));
    }
    recipe
}
